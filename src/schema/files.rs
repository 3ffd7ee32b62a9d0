//! The schema files of a catalog.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use percent_encoding::percent_decode_str;

use super::{
    Allowed, AllowedSchema, Entry, Format, Identity, Origin, Schema, Schemas, Source, Subject, Versions, avro,
    compiled::Plan, json, protobuf,
};
use crate::ids::{Invalid, excerpt, invalid, printable};

/// A snapshot's schema files, each compiled once however many mappings name it.
pub struct SchemaFiles<'a> {
    texts: &'a BTreeMap<String, String>,
    compiled: HashMap<&'a str, Result<Arc<Schema>, Invalid>>,
    /// Mappings that allow the same schemas share them, and so read a payload once.
    lists: HashMap<String, Allowed>,
}

impl<'a> SchemaFiles<'a> {
    /// `texts` is keyed by path from the catalog's folder, with `/`.
    pub fn new(texts: &'a BTreeMap<String, String>) -> Self {
        Self { texts, compiled: HashMap::new(), lists: HashMap::new() }
    }

    /// The other files of the catalog that this one needs (`$ref`, `import`), so that they are embedded too.
    /// `exists` says whether the catalog has a file. The error starts with `path`.
    pub fn references(path: &str, text: &str, exists: &dyn Fn(&str) -> bool) -> Result<Vec<String>, Invalid> {
        let file = Source { name: path, text };
        let needed = needs(file, format_of(file), exists).map_err(|why| invalid!("{}: {why}", printable(path)))?;
        Ok(needed.into_iter().map(|(_, path)| path).collect::<BTreeSet<_>>().into_iter().collect())
    }

    /// Fails, in words for a catalog's author, if an entry is incomplete or its file is no schema.
    pub fn allow(&mut self, entries: &[AllowedSchema]) -> Result<Allowed, Invalid> {
        if entries.is_empty() {
            return Ok(Allowed::default());
        }
        let key = serde_json::to_string(entries).map_err(Invalid::new)?;
        if let Some(allowed) = self.lists.get(&key) {
            return Ok(allowed.clone());
        }
        let entries = entries.iter().map(|entry| self.entry(entry)).collect::<Result<Vec<_>, _>>()?;
        let contexts: BTreeSet<_> = entries.iter().filter_map(|entry| Some(entry.subject()?.context())).collect();
        if contexts.len() > 1 {
            return Err("the subjects of one mapping have to be in one context, since each has its own ids".into());
        }
        Ok(self.lists.entry(key).or_insert(Allowed::new(entries)).clone())
    }

    fn entry(&mut self, written: &AllowedSchema) -> Result<Entry, Invalid> {
        let mut dataschema = written.dataschema.clone();
        let schemas = match (&written.file, &written.schema_registry, &written.subject, &written.version) {
            (Some(path), None, None, None) => {
                let schema = self.compile(path)?;
                if let Some(message) = written.message.as_deref().filter(|message| !schema.has_message(message)) {
                    return Err(invalid!("{} has no message `{}`", schema.label, excerpt(message)));
                }
                if let (None, Plan::Json(validator)) = (&dataschema, &schema.plan) {
                    dataschema = validator.id().map(str::to_owned);
                }
                Schemas::File(schema)
            }
            (None, Some(registry), Some(name), Some(version)) => {
                let versions = Versions::parse(version).ok_or_else(|| {
                    invalid!("{} is no `version`: write 7, [7, 8] or \">=7\"", excerpt(&version.to_string()))
                })?;
                let subject = Arc::new(Subject { name: name.clone(), versions });
                Schemas::Registered { registry: registry.clone(), subject }
            }
            (None, Some(_), Some(_), None) => {
                return Err("an allowed `subject` needs a `version`: 7, [7, 8], or \">=1\" for all".into());
            }
            _ => {
                return Err(
                    "an allowed schema is either a `file`, or a `schemaRegistry`, `subject` and `version`".into()
                );
            }
        };
        Ok(Entry::new(schemas, dataschema, written.message.clone()))
    }

    fn compile(&mut self, path: &str) -> Result<Arc<Schema>, Invalid> {
        let texts = self.texts;
        let (path, text) = (texts.get_key_value(path).or_else(|| texts.get_key_value(path.trim_start_matches("./"))))
            .ok_or_else(|| invalid!("the catalog has no file `{}`", excerpt(path)))?;
        let compile = || {
            let schema = compile_file(Source { name: path, text }, texts);
            schema.map(Arc::new).map_err(|why| invalid!("{} is no usable schema: {why}", printable(path)))
        };
        self.compiled.entry(path).or_insert_with(compile).clone()
    }
}

fn compile_file(main: Source<'_>, texts: &BTreeMap<String, String>) -> Result<Schema, Invalid> {
    let format = format_of(main);
    let mut named = BTreeMap::new();
    let mut pending = vec![main];
    while let Some(file) = pending.pop() {
        for (name, path) in needs(file, format, &|path| texts.contains_key(path))? {
            if let Some((path, text)) = texts.get_key_value(&path).filter(|(path, _)| *path != main.name)
                && named.insert(name, text).is_none()
            {
                pending.push(Source { name: path, text });
            }
        }
    }
    let references: Vec<_> = named.iter().map(|(name, text)| Source { name, text }).collect();
    let identity = Identity::new(main.text, &[], None, None);
    Schema::compile(&printable(main.name), format, Origin::Catalog, identity, main, &references)
}

fn format_of(file: Source<'_>) -> Format {
    match file.name.rsplit('.').next().unwrap_or_default().to_ascii_lowercase().as_str() {
        "proto" => Format::Protobuf,
        "avsc" | "avro" => Format::Avro,
        _ if file.json().is_ok_and(|json| json["type"] == "record") => Format::Avro,
        _ => Format::Json,
    }
}

/// The name and the path of each file that this one refers to. What the catalog lacks is left for compiling to report.
fn needs(file: Source<'_>, format: Format, exists: &dyn Fn(&str) -> bool) -> Result<Vec<(String, String)>, Invalid> {
    let folders: Vec<_> = file.name.rmatch_indices('/').map(|(at, _)| &file.name[..=at]).chain([""]).collect();
    let find = |name: &str| folders.iter().map(|folder| format!("{folder}{name}")).find(|path| exists(path));
    let by_path = |path: String| (path.clone(), path);
    Ok(match format {
        Format::Protobuf => {
            let imports = protobuf::imports(file)?.into_iter().filter(|name| !name.split('/').any(|step| step == ".."));
            imports.filter_map(|name| find(&name).map(|path| (name, path))).collect()
        }
        Format::Avro => {
            let beside = |name: String| {
                find(&format!("{name}.avsc")).or_else(|| find(&format!("{}.avsc", name.rsplit('.').next()?)))
            };
            avro::Plan::foreign_names(&file.json()?)?.into_iter().filter_map(beside).map(by_path).collect()
        }
        Format::Json => {
            let (schema, base) = (file.json()?, json::base_uri(file.name));
            let path_of = |target: &str| {
                let uri = base.join(target).ok()?;
                let path = percent_decode_str(uri.path()).decode_utf8().ok()?;
                // A full URL may be the `$id` of a file of the same name beside this one.
                if uri.scheme() != base.scheme() {
                    return Some(format!("{}{}", folders[0], path.rsplit('/').next()?)).filter(|path| exists(path));
                }
                Some(path.trim_start_matches('/').to_owned()).filter(|path| exists(path))
            };
            json::reference_targets(&schema).into_iter().filter_map(path_of).map(by_path).collect()
        }
    })
}
