//! A catalog as its authors wrote it: its records, each with its place.

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    Capability, Concept, Content, Diagnostic, Fault, Folder, Link, Mapping, Node, Reference, Source, TestCase, Wrapper,
    folder::Embedder, inner_path, prefix_faults, references,
};
use crate::ids::Prefixes;

pub const MAX_RECORDS: usize = 1_000_000;

/// One file of a semroute catalog.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct CatalogFile {
    /// For editors. semroute does not read it.
    #[serde(rename = "$schema")]
    schema: Option<String>,
    /// The URI of whoever signs this catalog. Exactly one file has it.
    authority: Option<String>,
    /// Short names for the starts of concept URIs, in the file that has `authority`.
    prefixes: Option<Prefixes>,
    // Records are read one by one, so that a fault in one hides nothing in the others.
    #[schemars(with = "Vec<Concept>")]
    concepts: Vec<IgnoredAny>,
    #[schemars(with = "Vec<Mapping>")]
    mappings: Vec<IgnoredAny>,
    #[schemars(with = "Vec<Link>")]
    links: Vec<IgnoredAny>,
    #[schemars(with = "Vec<Wrapper>")]
    wrappers: Vec<IgnoredAny>,
    #[schemars(with = "Vec<Capability>")]
    capabilities: Vec<IgnoredAny>,
    #[schemars(with = "Vec<TestCase>")]
    tests: Vec<IgnoredAny>,
}

const LISTS: [&str; 6] = ["concepts", "mappings", "links", "wrappers", "capabilities", "tests"];

/// A record, and where it stands.
pub struct Written<T> {
    pub record: T,
    pub site: Site,
}

pub struct Site {
    pub file: usize,
    pub node: Node,
}

/// Prefixes are expanded, and records stand in the order of their files. Those with a fault are left out.
#[derive(Default)]
pub struct Catalog {
    pub authority: String,
    pub prefixes: Prefixes,
    pub concepts: Vec<Written<Concept>>,
    pub mappings: Vec<Written<Mapping>>,
    pub links: Vec<Written<Link>>,
    pub wrappers: Vec<Written<Wrapper>>,
    pub capabilities: Vec<Written<Capability>>,
    pub tests: Vec<Written<TestCase>>,
    pub schemas: std::collections::BTreeMap<String, String>,
    pub references: Vec<Reference>,
    /// Whether some file could not be read, so that a concept which seems unknown may be defined after all.
    pub partial: bool,
    pub sources: Vec<Source>,
}

impl Catalog {
    /// Reads what it can of the files directly in the folder called `name`, and says what it cannot.
    pub fn read(name: &str, files: Vec<Result<Source, Diagnostic>>, folder: &dyn Folder) -> (Self, Vec<Diagnostic>) {
        let mut reading = Reading::default();
        let roots: Vec<_> = files.into_iter().filter_map(|file| reading.parse(file)).collect();
        let records: usize = roots.iter().flat_map(|root| root.entries()).map(|(_, list)| list.items().len()).sum();
        if records > MAX_RECORDS {
            let message = format!("a catalog holds at most {MAX_RECORDS} records: split it among authorities");
            reading.found.push(Diagnostic::error(name, message));
        } else if reading.read_heads(name, &roots) {
            let size: usize = reading.catalog.sources.iter().map(|source| source.text().len()).sum();
            let mut embedder = Embedder::new(folder, Source::MAX_BYTES.saturating_sub(size));
            for (file, mut root) in roots.into_iter().enumerate() {
                for list in LISTS {
                    for node in root.get_mut(list).map(Node::take_items).unwrap_or_default() {
                        reading.read_record(list, Site { file, node }, &mut embedder);
                    }
                }
            }
            reading.catalog.schemas = embedder.texts;
        }
        (reading.catalog, reading.found)
    }

    /// Whether a file has keys that only a catalog's files have.
    pub fn claims(root: &Node) -> bool {
        root.get("routes").is_none() && LISTS.iter().chain(&["authority"]).any(|key| root.get(key).is_some())
    }

    /// An error at the value that `path` leads to within a record.
    pub fn error(&self, site: &Site, path: &[&str], message: impl Into<String>) -> Diagnostic {
        self.sources[site.file].diagnose(Fault::new(site.node.locate(path), message))
    }

    /// `FILE:LINE` of a record.
    pub fn file_and_line(&self, site: &Site) -> String {
        format!("{}:{}", self.sources[site.file].name(), site.node.place.line)
    }

    /// Takes out what a snapshot signs. The tests stay.
    pub fn take_content(&mut self) -> Content {
        fn sorted<T>(written: &mut Vec<Written<T>>, id: fn(&T) -> &str) -> Vec<T> {
            let mut records: Vec<_> = std::mem::take(written).into_iter().map(|written| written.record).collect();
            records.sort_unstable_by(|a, b| id(a).cmp(id(b)));
            records
        }
        Content {
            concepts: sorted(&mut self.concepts, |concept| concept.id.as_str()),
            mappings: sorted(&mut self.mappings, |mapping| &mapping.id),
            links: sorted(&mut self.links, |link| &link.id),
            wrappers: sorted(&mut self.wrappers, |wrapper| &wrapper.id),
            capabilities: sorted(&mut self.capabilities, |capability| &capability.id),
            schemas: std::mem::take(&mut self.schemas),
        }
    }
}

#[derive(Default)]
struct Reading {
    catalog: Catalog,
    found: Vec<Diagnostic>,
}

impl Reading {
    fn report(&mut self, file: usize, faults: impl IntoIterator<Item = Fault>) {
        self.found.extend(faults.into_iter().map(|fault| self.catalog.sources[file].diagnose(fault)));
    }

    fn parse(&mut self, file: Result<Source, Diagnostic>) -> Option<Node> {
        let parsed = file.and_then(|source| match source.parse() {
            Ok(root) => match stray_kind(&root) {
                Some(kind) => {
                    Err(Diagnostic::error(source.name(), format!("this looks like {kind}, not part of a catalog"))
                        .help(
                            "every YAML or JSON file directly in the folder is read: move it out, or into a subfolder",
                        ))
                }
                None => Ok((source, root)),
            },
            Err(fault) => Err(source.diagnose(fault)),
        });
        match parsed {
            Ok((source, root)) => {
                if source.text().trim().is_empty() {
                    self.found.push(
                        Diagnostic::error(source.name(), "this file is empty").help("fill or remove it").warning(),
                    );
                }
                self.catalog.sources.push(source);
                Some(root)
            }
            Err(error) => {
                self.catalog.partial = true;
                self.found.push(error);
                None
            }
        }
    }

    /// Checks each file's keys, and finds the authority. False if the prefixes may be lost, and every name with them.
    fn read_heads(&mut self, name: &str, roots: &[Node]) -> bool {
        let mut head = None;
        for (file, root) in roots.iter().enumerate() {
            if let Err(faults) = root.read::<CatalogFile>() {
                self.catalog.partial = true;
                self.report(file, faults);
            }
            let fault = |key, message: String| Some(Fault::new(root.locate(&[key]), message));
            let fault = match (root.get("authority").filter(|authority| !authority.is_null()), head) {
                (Some(_), None) => {
                    head = Some(file);
                    None
                }
                (Some(_), Some(first)) => fault(
                    "authority",
                    format!("{} names the authority already: remove one", self.catalog.sources[first].name()),
                ),
                (None, _) if root.get("prefixes").is_some() && !self.catalog.partial => {
                    fault("prefixes", "`prefixes` belongs in the file that has `authority`: move it there".to_owned())
                }
                (None, _) => None,
            };
            self.report(file, fault);
        }
        let Some(file) = head else {
            if !self.catalog.partial {
                let help = "add `authority: urn:…` to one file; `semroute init DIR` makes a catalog to start from";
                self.found.push(Diagnostic::error(name, "no file of this catalog names its `authority`").help(help));
            }
            return false;
        };
        self.read_head(file, &roots[file])
    }

    fn read_head(&mut self, file: usize, root: &Node) -> bool {
        let authority = root.get("authority").and_then(Node::text).unwrap_or_default();
        let is_uri = authority.contains(':') && !authority.contains(|c: char| c.is_whitespace() || c.is_control());
        if !is_uri || authority.contains('#') || authority.len() > super::MAX_ID_BYTES {
            let message = "an authority is a URI with no space and no `#`, such as `urn:example:registry:orders`";
            self.report(file, [Fault::new(root.locate(&["authority"]), message)]);
        }
        self.catalog.authority = authority.to_owned();
        let Some(prefixes) = root.get("prefixes") else { return !self.catalog.partial };
        let Ok(prefixes) = prefixes.read::<Prefixes>() else { return false };
        let faults = prefix_faults(&prefixes).into_iter();
        self.report(file, faults.map(|(name, message)| Fault::new(root.locate(&["prefixes", name]), message)));
        self.catalog.prefixes = prefixes;
        true
    }

    fn read_record(&mut self, list: &str, mut site: Site, embedder: &mut Embedder<'_>) {
        let Self { catalog, .. } = self;
        let (file, node) = (site.file, &mut site.node);
        let mut faults = references::expand(list, node, &catalog.prefixes, file, &mut catalog.references);
        let faulty_match = node.get_mut("match").map(Node::prepare_conditions).unwrap_or_default();
        let has_match = faulty_match.is_empty();
        faults.extend(faulty_match);
        for entry in node.get_mut("allowedSchemas").map(Node::items_mut).unwrap_or_default() {
            faults.extend(entry.get_mut("file").and_then(|path| embed(path, embedder).err()));
        }
        let added = match list {
            "concepts" => add(&mut catalog.concepts, site.node.read(), site),
            "mappings" if has_match => add(&mut catalog.mappings, site.node.read(), site),
            "mappings" => site.node.read::<Mapping>().map(drop),
            "links" => add(&mut catalog.links, site.node.read(), site),
            "wrappers" => add(&mut catalog.wrappers, site.node.read(), site),
            "capabilities" => add(&mut catalog.capabilities, site.node.read(), site),
            _ => add(&mut catalog.tests, TestCase::read(&site.node), site),
        };
        self.report(file, faults.into_iter().chain(added.err().unwrap_or_default()));
    }
}

fn add<T>(records: &mut Vec<Written<T>>, read: Result<T, Vec<Fault>>, site: Site) -> Result<(), Vec<Fault>> {
    read.map(|record| records.push(Written { record, site }))
}

fn embed(node: &mut Node, embedder: &mut Embedder<'_>) -> Result<(), Fault> {
    let place = node.place;
    let super::Shape::Scalar(written, _) = &mut node.shape else { return Ok(()) };
    *written = inner_path(written).map_err(|message| Fault::new(place, message))?.into();
    embedder.embed(written).map_err(|message| Fault::new(place, message))
}

/// Files that end up beside a catalog's own by mistake.
fn stray_kind(root: &Node) -> Option<&'static str> {
    let kinds = [
        ("manifest", "a snapshot"),
        ("payloadType", "a revocation list"),
        ("kafka", "a config"),
        ("specversion", "a sample event"),
        ("properties", "a schema"),
    ];
    kinds.into_iter().find(|(key, _)| root.get(key).is_some() && !Catalog::claims(root)).map(|(_, kind)| kind)
}
