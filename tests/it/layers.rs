//! The order of modules, the order of files within one, and the purity of the core, as docs/architecture.md states them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use regex::Regex;

use crate::support::repository;

/// The modules whose files import one another in no circle.
const WITHOUT_CIRCLES: &[&str] = &[
    "config",
    "expr",
    "schema",
    "kafka",
    "backlog",
    "identities",
    "writer",
    "router",
    "holding",
    "quarantine",
    "erasure",
    "health",
];
/// The edge's state machines, and what they are made of.
const MACHINES: &[&str] = &[
    "router::assignment",
    "router::detour",
    "trigger::gate",
    "router::input_partition",
    "router::key_order",
    "router::recall",
    "identities::in_flight",
    "identities::table",
    "writer::ledger",
    "writer::machine",
    "writer::output_topic",
    "quarantine::release::held_partition",
    "trigger::cursor",
    "trigger::partition",
    "trigger::window",
];

/// Each module of the page's table, and whether it is of the core.
fn modules() -> Vec<(String, bool)> {
    let page = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let (row, mut layer) = (Regex::new(r"(?m)^\| (\w*) ?\| `(\w+)` \|").unwrap(), String::new());
    let module = |row: regex::Captures<'_>| {
        if !row[1].is_empty() {
            layer = row[1].to_owned();
        }
        (row[2].to_owned(), layer == "core")
    };
    row.captures_iter(&page).map(module).collect()
}

/// The code without its comment lines and its `#[cfg(test)]` items. As rustfmt writes it, an item at the top level
/// either takes one line or ends with a brace at the start of a line.
fn production_code(text: &str) -> String {
    let tests = r"(?m)^#\[cfg\(test\)\]\n(#\[.*\n)*(.*[;}]$|(?s:.*?)^\};?$)";
    let code = Regex::new(r"(?m)^\s*//.*\n").unwrap().replace_all(text, "");
    Regex::new(tests).unwrap().replace_all(&code, "").into_owned()
}

/// The path and the production code of a module's file, such as `schema::json`'s, and of all files that it declares.
fn code_of(module: &str) -> Vec<(String, String)> {
    let read = |file: String| fs::read_to_string(repository(&format!("src/{}", file.replace("::", "/"))));
    let code = production_code(&read(format!("{module}.rs")).or_else(|_| read(format!("{module}/mod.rs"))).unwrap());
    let declaration = Regex::new(r"(?m)^(?:pub\S* )?mod (\w+);").unwrap();
    let children = declaration.captures_iter(&code).flat_map(|child| code_of(&format!("{module}::{}", &child[1])));
    let mut files: Vec<_> = children.collect();
    files.push((module.to_owned(), code));
    files
}

/// The first name of each path that starts at `root`, in `root::a` and `root::{a::…, b}` alike.
fn names_under(root: &str, code: &str) -> Vec<String> {
    let mut names = Vec::new();
    for rest in code.split(&format!("{root}::")).skip(1) {
        let first_name =
            |text: &str| text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
        names.push(first_name(rest));
        let mut depth = 0;
        for (place, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (0, _) => break,
                (1, '{' | ',') => names.push(first_name(&rest[place + 1..])),
                _ => {}
            }
        }
    }
    names
}

#[test]
fn a_module_imports_only_those_before_it() {
    let modules: Vec<_> = modules().into_iter().map(|(name, _)| name).collect();
    let declared = fs::read_to_string(repository("src/lib.rs")).unwrap();
    let declared: Vec<_> =
        Regex::new(r"mod (\w+);").unwrap().captures_iter(&declared).map(|found| found[1].to_owned()).collect();
    assert_eq!(declared, modules);
    assert!(names_under("crate", "use crate::{a::{b, c}, d};").contains(&"d".to_owned()));
    for (place, module) in modules.iter().enumerate() {
        let files = code_of(module);
        assert!(!files.is_empty(), "{module} has no code");
        for (path, code) in files {
            let later: Vec<_> =
                names_under("crate", &code).into_iter().filter(|name| modules[place + 1..].contains(name)).collect();
            assert!(later.is_empty(), "{path} imports {later:?}");
        }
    }
}

#[test]
fn the_core_touches_no_socket_file_clock_or_thread() {
    let outside = Regex::new(
        r"(Timestamp|Instant|SystemTime|ZonedDateTime)::now|\b(tokio|reqwest|rdkafka|tracing|getrandom)::|println!",
    )
    .unwrap();
    for (path, code) in modules().into_iter().filter(|(_, is_core)| *is_core).flat_map(|(module, _)| code_of(&module)) {
        assert_eq!(outside.find(&code).map(|found| found.as_str()), None, "in {path}");
        let forbidden = ["fs", "net", "thread", "process", "env"];
        assert_eq!(names_under("std", &code).into_iter().find(|name| forbidden.contains(&&**name)), None, "in {path}");
    }
}

#[test]
fn a_state_machine_has_no_client_clock_log_or_thread() {
    let outside =
        r"::now\b|\.elapsed\(|\b(tokio|tracing|thread)::|\b(METRICS|Admin|Consumer|GroupMember|Producer|Stop|Writer)\b";
    let outside = Regex::new(outside).unwrap();
    for (path, code) in MACHINES.iter().flat_map(|machine| code_of(machine)) {
        assert_eq!(outside.find(&code).map(|found| found.as_str()), None, "in {path}");
    }
}

/// What one file imports, re-exports, defines and mentions. Paths are as written, such as `super::json::walk`.
#[derive(Default)]
struct Names {
    /// The path behind each name that a `use` or a `pub use` brings in.
    imported: BTreeMap<String, String>,
    /// The `a` of each `pub use a::*`.
    globs: Vec<String>,
    defined: BTreeSet<String>,
    /// The paths in private imports and in the code. A `pub use` alone makes no file depend on another.
    needed: BTreeSet<String>,
}

impl Names {
    fn of(code: &str, [import, definition, mention]: &[Regex; 3]) -> Self {
        let mut names = Self::default();
        for statement in import.captures_iter(code) {
            let is_re_export = statement.get(1).is_some();
            for entry in flatten(&statement[2]) {
                let (path, alias) = entry.split_once(" as ").unwrap_or((&entry, ""));
                let path = path.trim_end_matches("::self");
                match path.strip_suffix("::*") {
                    Some(module) => names.globs.extend(is_re_export.then(|| module.to_owned())),
                    None => {
                        let name = if alias.is_empty() { path.rsplit("::").next().unwrap() } else { alias };
                        names.imported.insert(name.to_owned(), path.to_owned());
                    }
                }
                names.needed.extend((!is_re_export).then(|| path.trim_end_matches("::*").to_owned()));
            }
        }
        names.defined = definition.captures_iter(code).map(|item| item[1].to_owned()).collect();
        for path in mention.find_iter(&import.replace_all(code, "")) {
            names.needed.insert(path.as_str().to_owned());
        }
        names
    }
}

/// The paths of a `use` tree: `a::{b, c::{d}}` gives `a::b` and `a::c::d`.
fn flatten(tree: &str) -> Vec<String> {
    let (mut paths, mut prefixes) = (Vec::new(), Vec::new());
    for piece in tree.split_inclusive(['{', '}', ',']) {
        let name = piece.trim_end_matches(['{', '}', ',']).trim();
        if piece.ends_with('{') {
            prefixes.push(name);
        } else if !name.is_empty() {
            paths.push(prefixes.concat() + name);
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    paths
}

/// The files of one module, by their paths.
struct Files(BTreeMap<String, Names>);

impl Files {
    fn new(files: &[(String, String)]) -> Self {
        let patterns = [
            r"(?m)^\s*(pub\S* )?use ([\w\s:{},*]+);",
            r"(?m)^(?:pub\S* )?(?:async |const |unsafe )*(?:struct|enum|trait|type|const|static|fn) (\w+)",
            r"\w+(::\w+)*",
        ];
        let patterns = patterns.map(|pattern| Regex::new(pattern).unwrap());
        Self(files.iter().map(|(path, code)| (path.clone(), Names::of(code, &patterns))).collect())
    }

    /// The file that defines what `path` names in `file`. None if that lies outside the module.
    fn resolve(&self, file: &str, path: &str) -> Option<String> {
        let (first, rest) = path.split_once("::").unwrap_or((path, ""));
        let child = if file.is_empty() { first.to_owned() } else { format!("{file}::{first}") };
        match first {
            "crate" => return self.resolve("", rest),
            "self" => return self.resolve(file, rest),
            "super" => return self.resolve(file.rsplit_once("::").map_or("", |(parent, _)| parent), rest),
            _ if self.0.contains_key(&child) => return self.resolve(&child, rest),
            _ => {}
        }
        let names = self.0.get(file)?;
        // `use thiserror::thiserror` names another crate, and not itself.
        if let Some(target) = names.imported.get(first).filter(|target| target.split("::").next() != Some(first)) {
            return self.resolve(file, &format!("{target}::{rest}"));
        }
        let mut globbed = names.globs.iter().filter_map(|module| self.resolve(file, module));
        Some(globbed.find(|module| self.0[module].defined.contains(first)).unwrap_or_else(|| file.to_owned()))
    }

    /// The other files that a file needs, each with one path that leads there.
    fn imports_of<'f>(&'f self, file: &str) -> BTreeMap<String, &'f str> {
        // A word that is also the name of a child module is its declaration, or a variable.
        let paths = self.0[file].needed.iter().filter(|path| !self.0.contains_key(&format!("{file}::{path}")));
        paths.filter_map(|path| Some((self.resolve(file, path).filter(|other| other != file)?, &**path))).collect()
    }

    /// Each import that is part of a circle.
    fn circles(&self) -> Vec<String> {
        let imports: BTreeMap<_, _> = self.0.keys().map(|file| (file, self.imports_of(file))).collect();
        let leads = |from: &String, to: &String| {
            let (mut pending, mut seen) = (vec![from], BTreeSet::new());
            while let Some(file) = pending.pop() {
                pending.extend(imports[file].keys().filter(|next| seen.insert(*next)));
            }
            seen.contains(to)
        };
        let all =
            imports.iter().flat_map(|(file, others)| others.iter().map(move |(other, path)| (*file, other, path)));
        let circular = all.filter(|(file, other, _)| leads(other, file));
        circular.map(|(file, other, path)| format!("{file} imports {other}, as `{path}`")).collect()
    }
}

#[test]
fn the_files_of_a_module_import_one_another_in_no_circle() {
    let circles: Vec<_> = WITHOUT_CIRCLES.iter().flat_map(|module| Files::new(&code_of(module)).circles()).collect();
    assert!(circles.is_empty(), "these imports form circles:\n{}", circles.join("\n"));
}

#[test]
fn a_circle_is_found_through_re_exports() {
    let circles = |root: &str, c: &str| {
        let root = format!("mod a;\nmod b;\nmod c;\npub use self::{{a::A, b::*}};\n{root}");
        let files = [
            ("m", &*root),
            ("m::a", "use super::B;\npub struct A(B);"),
            ("m::b", "use super::c;\npub struct B(c::C);"),
            ("m::c", c),
        ];
        Files::new(&files.map(|(path, code)| (path.to_owned(), production_code(code)))).circles()
    };
    assert_eq!(circles("", "pub struct C;"), [""; 0]);
    assert_eq!(
        circles("", "use crate::{\n    m::A,\n    other::D,\n};\npub struct C(Box<A>, D);"),
        ["m::a imports m::b, as `super::B`", "m::b imports m::c, as `super::c`", "m::c imports m::a, as `crate::m::A`"]
    );
    assert_eq!(circles("", "pub struct C;\n#[cfg(test)]\nmod tests {\n    use crate::m::A;\n}\n"), [""; 0]);
    // A mod.rs with code of its own is a file like any other.
    assert_eq!(circles("pub struct Root;", "pub struct C(super::Root);"), [""; 0]);
    assert_eq!(circles("pub struct Root(A);", "pub struct C(Box<super::Root>);").len(), 4);
}

#[test]
fn only_what_is_marked_as_a_test_is_skipped() {
    let text = "mod catalog_tests;\n#[cfg(test)]\nmod cases;\n#[cfg(test)]\nmod tests {\n    fn a() {}\n}\nfn b() {}\n";
    assert_eq!(production_code(text).split_whitespace().collect::<String>(), "modcatalog_tests;fnb(){}");
    let paths: Vec<_> = code_of("authoring").into_iter().chain(code_of("schema")).map(|(path, _)| path).collect();
    assert!(paths.contains(&"authoring::catalog_tests::sample".to_owned()));
    assert!(!paths.contains(&"schema::testing".to_owned()));
}
