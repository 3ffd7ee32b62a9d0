//! A writer's schema, reduced to what the encoding depends on. Defaults and the spelling of names play no part in
//! that, so they are not checked: registries hold schemas that break those rules.

use std::collections::HashMap;

use serde_json::{Map, Value as Json};

use crate::{
    ids::excerpt,
    schema::{Step, scalar::MAX_SCALE},
};

pub struct Plan {
    pub(super) nodes: Vec<Node>,
    pub(super) root: usize,
    /// The full name of each node that has one.
    pub(super) names: HashMap<usize, String>,
}

/// Nodes name each other by their place in the plan.
pub(super) enum Node {
    Null,
    Boolean,
    Int(Counts),
    Long(Counts),
    Float,
    Double,
    String,
    Bytes(Holds),
    Fixed(u64, Holds),
    Enum(Box<[String]>),
    Array(usize),
    Map(usize),
    Union(Box<[usize]>),
    Record(Box<[(String, usize)]>),
}

/// The logical type of an integer. Each time has the number of its units in a second.
#[derive(Clone, Copy)]
pub(super) enum Counts {
    Nothing,
    Date,
    TimeOfDay(i64),
    Instant(i64),
    WallClock(i64),
}

/// The logical type of bytes.
#[derive(Clone, Copy)]
pub(super) enum Holds {
    Bytes,
    Decimal { scale: i64 },
    BigDecimal,
    Uuid,
}

impl Plan {
    /// `references` define the names that `schema` uses, in any order.
    pub fn compile(schema: &Json, references: &[Json]) -> Result<Self, String> {
        let mut builder = Builder::default();
        // The schema's own definitions come first, since the first of a name stands.
        let root = builder.node(schema, "")?;
        for reference in references {
            builder.node(reference, "")?;
        }
        builder.link(root)
    }

    /// The names that a schema uses and does not define.
    pub fn foreign_names(schema: &Json) -> Result<Vec<String>, String> {
        let mut builder = Builder::default();
        builder.node(schema, "")?;
        let foreign = builder.uses.iter().filter(|(_, names)| builder.defined(names).is_none());
        Ok(foreign.map(|(_, [full, _])| full.clone()).collect())
    }

    /// Whether some payload has a value at these steps.
    pub fn has(&self, steps: &[Step]) -> bool {
        let mut reached = vec![self.root];
        for step in steps {
            if let Step::Select { member, .. } = step {
                reached = self.children(&reached, &Step::Index(0));
                reached.retain(|item| !self.children(&[*item], &Step::Member(member.clone())).is_empty());
            } else {
                reached = self.children(&reached, step);
            }
        }
        !reached.is_empty()
    }

    fn children(&self, nodes: &[usize], step: &Step) -> Vec<usize> {
        let branches = nodes.iter().flat_map(|node| match &self.nodes[*node] {
            Node::Union(branches) => branches,
            _ => std::slice::from_ref(node),
        });
        let child = |node: &usize| match (&self.nodes[*node], step) {
            (Node::Record(fields), Step::Member(name)) => Some(fields.iter().find(|(own, _)| own == name)?.1),
            (Node::Map(child), Step::Member(_)) | (Node::Array(child), Step::Index(_)) => Some(*child),
            _ => None,
        };
        let mut children: Vec<_> = branches.filter_map(child).collect();
        children.sort_unstable();
        children.dedup();
        children
    }
}

#[derive(Default)]
struct Builder {
    nodes: Vec<Node>,
    names: HashMap<String, usize>,
    /// Placeholders, each with the full and the written name of the type that it stands for.
    uses: Vec<(usize, [String; 2])>,
}

impl Builder {
    fn node(&mut self, schema: &Json, namespace: &str) -> Result<usize, String> {
        let node = match schema {
            Json::String(name) => match primitive(name, &Map::new()) {
                Some(node) => node,
                None => return Ok(self.use_name(name, namespace)),
            },
            Json::Array(branches) if branches.iter().any(Json::is_array) => return Err("a union holds a union".into()),
            Json::Array(branches) => {
                Node::Union(branches.iter().map(|branch| self.node(branch, namespace)).collect::<Result<_, _>>()?)
            }
            Json::Object(object) => match part(object, "type")? {
                Json::String(kind) => match kind.as_str() {
                    "array" => Node::Array(self.node(part(object, "items")?, namespace)?),
                    "map" => Node::Map(self.node(part(object, "values")?, namespace)?),
                    "record" | "error" | "enum" | "fixed" => return self.named(kind, object, namespace),
                    name => match primitive(name, object) {
                        Some(node) => node,
                        None => return Ok(self.use_name(name, namespace)),
                    },
                },
                inner => return self.node(inner, namespace),
            },
            other => return Err(format!("`{other}` is no Avro type")),
        };
        Ok(self.add(node))
    }

    fn named(&mut self, kind: &str, object: &Map<String, Json>, enclosing: &str) -> Result<usize, String> {
        let name = part(object, "name")?.as_str().ok_or("a `name` is not a string")?;
        let full = full_name(name, object.get("namespace").and_then(Json::as_str).unwrap_or(enclosing));
        let namespace = full.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        let place = self.add(Node::Null);
        self.names.entry(full.clone()).or_insert(place);
        let wrong = |key: &str| format!("`{}` has no proper `{key}`", excerpt(name));
        let list = |key: &str| object.get(key).and_then(Json::as_array).ok_or_else(|| wrong(key));
        self.nodes[place] = match kind {
            "fixed" => {
                let size = object.get("size").and_then(Json::as_u64).ok_or_else(|| wrong("size"))?;
                let is_uuid = size == 16 && logical_type(object) == "uuid";
                Node::Fixed(size, if is_uuid { Holds::Uuid } else { decimal(object) })
            }
            "enum" => {
                let symbols = list("symbols")?.iter().map(|symbol| symbol.as_str().map(str::to_owned));
                Node::Enum(symbols.collect::<Option<_>>().ok_or_else(|| wrong("symbols"))?)
            }
            _ => {
                let mut fields = Vec::new();
                let mut seen = std::collections::HashSet::new();
                for field in list("fields")? {
                    let (Some(field_name), Some(schema)) = (field["name"].as_str(), field.get("type")) else {
                        return Err(format!("a field of `{}` lacks its `name` or `type`", excerpt(name)));
                    };
                    if !seen.insert(field_name) {
                        return Err(format!("`{}` has two fields named `{}`", excerpt(name), excerpt(field_name)));
                    }
                    fields.push((field_name.to_owned(), self.node(schema, namespace)?));
                }
                Node::Record(fields.into())
            }
        };
        Ok(place)
    }

    fn add(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn use_name(&mut self, name: &str, namespace: &str) -> usize {
        let placeholder = self.add(Node::Null);
        self.uses.push((placeholder, [full_name(name, namespace), name.to_owned()]));
        placeholder
    }

    fn defined(&self, names: &[String; 2]) -> Option<usize> {
        names.iter().find_map(|name| self.names.get(name).copied())
    }

    /// Points each use of a name at its definition.
    fn link(mut self, root: usize) -> Result<Plan, String> {
        let mut target: Vec<usize> = (0..self.nodes.len()).collect();
        for (placeholder, names) in &self.uses {
            target[*placeholder] =
                self.defined(names).ok_or_else(|| format!("the type `{}` is not defined", excerpt(&names[0])))?;
        }
        for node in &mut self.nodes {
            match node {
                Node::Array(child) | Node::Map(child) => *child = target[*child],
                Node::Union(branches) => branches.iter_mut().for_each(|branch| *branch = target[*branch]),
                Node::Record(fields) => fields.iter_mut().for_each(|(_, field)| *field = target[*field]),
                _ => {}
            }
        }
        let is_union = |node: &usize| matches!(self.nodes[*node], Node::Union(_));
        if self.nodes.iter().any(|node| matches!(node, Node::Union(branches) if branches.iter().any(is_union))) {
            return Err("a union holds a union".into());
        }
        let names = self.names.into_iter().map(|(name, node)| (node, name)).collect();
        Ok(Plan { nodes: self.nodes, root: target[root], names })
    }
}

fn part<'j>(object: &'j Map<String, Json>, key: &str) -> Result<&'j Json, String> {
    object.get(key).ok_or_else(|| format!("an Avro type lacks its `{key}`"))
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        return name.trim_start_matches('.').to_owned();
    }
    format!("{namespace}.{name}")
}

fn logical_type(object: &Map<String, Json>) -> &str {
    object.get("logicalType").and_then(Json::as_str).unwrap_or_default()
}

/// A logical type that is unknown, or on the wrong type, is ignored.
fn primitive(name: &str, object: &Map<String, Json>) -> Option<Node> {
    Some(match (name, logical_type(object)) {
        ("null", _) => Node::Null,
        ("boolean", _) => Node::Boolean,
        ("float", _) => Node::Float,
        ("double", _) => Node::Double,
        ("string", _) => Node::String,
        ("bytes", "big-decimal") => Node::Bytes(Holds::BigDecimal),
        ("bytes", _) => Node::Bytes(decimal(object)),
        ("int", "date") => Node::Int(Counts::Date),
        ("int", "time-millis") => Node::Int(Counts::TimeOfDay(1000)),
        ("int", _) => Node::Int(Counts::Nothing),
        ("long", logical) => Node::Long(match logical {
            "time-micros" => Counts::TimeOfDay(1_000_000),
            "timestamp-millis" => Counts::Instant(1000),
            "timestamp-micros" => Counts::Instant(1_000_000),
            "timestamp-nanos" => Counts::Instant(1_000_000_000),
            "local-timestamp-millis" => Counts::WallClock(1000),
            "local-timestamp-micros" => Counts::WallClock(1_000_000),
            "local-timestamp-nanos" => Counts::WallClock(1_000_000_000),
            _ => Counts::Nothing,
        }),
        _ => return None,
    })
}

fn decimal(object: &Map<String, Json>) -> Holds {
    match object.get("scale").map_or(Some(0), Json::as_i64) {
        Some(scale @ 0..=MAX_SCALE) if logical_type(object) == "decimal" => Holds::Decimal { scale },
        _ => Holds::Bytes,
    }
}
