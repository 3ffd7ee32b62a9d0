//! From a schema's JSON to its plan. Defaults and the spelling of names play no part in the encoding, so they are not
//! checked: registries hold schemas that break those rules.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value as Json};

use super::{
    ambiguity::tagged_branches,
    plan::{BytesType, IntegerType, Node, Plan},
};
use crate::{
    ids::{Invalid, excerpt, invalid},
    schema::scalar::MAX_SCALE,
};

/// Each name repeats its namespace, so full names can take far more room than the schema's text.
const MAX_NAME_BYTES: usize = 64 << 20;

impl Plan {
    /// `references` define the names that `schema` uses, in any order.
    pub fn compile(schema: &Json, references: &[Json]) -> Result<Self, Invalid> {
        let mut builder = Builder::default();
        // The schema's own definitions come first, since the first of a name stands.
        let root = builder.node(schema, "")?;
        for reference in references {
            builder.node(reference, "")?;
        }
        let plan = builder.link(root)?;
        Ok(Self { tagged: tagged_branches(&plan), ..plan })
    }

    /// The names that a schema uses and does not define.
    pub fn foreign_names(schema: &Json) -> Result<Vec<String>, Invalid> {
        let mut builder = Builder::default();
        builder.node(schema, "")?;
        let foreign = builder.uses.iter().filter(|(_, names)| builder.defined(names).is_none());
        Ok(foreign.map(|(_, [full, _])| full.clone()).collect())
    }
}

#[derive(Default)]
struct Builder {
    nodes: Vec<Node>,
    names: HashMap<String, usize>,
    full_names: HashMap<usize, String>,
    name_bytes: usize,
    /// Placeholders, each with the full and the written name of the type that it stands for.
    uses: Vec<(usize, [String; 2])>,
}

impl Builder {
    fn node(&mut self, schema: &Json, namespace: &str) -> Result<usize, Invalid> {
        let node = match schema {
            Json::String(name) => match primitive(name, &Map::new()) {
                Some(node) => node,
                None => return self.use_name(name, namespace),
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
                        None => return self.use_name(name, namespace),
                    },
                },
                inner => return self.node(inner, namespace),
            },
            other => return Err(invalid!("`{other}` is no Avro type")),
        };
        Ok(self.add(node))
    }

    fn named(&mut self, kind: &str, object: &Map<String, Json>, enclosing: &str) -> Result<usize, Invalid> {
        let name = part(object, "name")?.as_str().ok_or("a `name` is not a string")?;
        let full = self.full_name(name, object.get("namespace").and_then(Json::as_str).unwrap_or(enclosing))?;
        let namespace = full.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        let place = self.add(Node::Null);
        self.names.entry(full.clone()).or_insert(place);
        self.full_names.insert(place, full.clone());
        let wrong = |key: &str| invalid!("`{}` has no proper `{key}`", excerpt(name));
        let list = |key: &str| object.get(key).and_then(Json::as_array).ok_or_else(|| wrong(key));
        self.nodes[place] = match kind {
            "fixed" => {
                let size = object.get("size").and_then(Json::as_u64).ok_or_else(|| wrong("size"))?;
                let is_uuid = size == 16 && logical_type(object) == "uuid";
                Node::Fixed(size, if is_uuid { BytesType::Uuid } else { decimal(object) })
            }
            "enum" => {
                let symbols = list("symbols")?.iter().map(|symbol| symbol.as_str().map(str::to_owned));
                Node::Enum(symbols.collect::<Option<_>>().ok_or_else(|| wrong("symbols"))?)
            }
            _ => {
                let mut fields = Vec::new();
                let mut seen = HashSet::new();
                for field in list("fields")? {
                    let (Some(field_name), Some(schema)) = (field["name"].as_str(), field.get("type")) else {
                        return Err(invalid!("a field of `{}` lacks its `name` or `type`", excerpt(name)));
                    };
                    if !seen.insert(field_name) {
                        return Err(invalid!("`{}` has two fields named `{}`", excerpt(name), excerpt(field_name)));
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

    fn use_name(&mut self, name: &str, namespace: &str) -> Result<usize, Invalid> {
        let (placeholder, full) = (self.add(Node::Null), self.full_name(name, namespace)?);
        self.uses.push((placeholder, [full, name.to_owned()]));
        Ok(placeholder)
    }

    fn full_name(&mut self, name: &str, namespace: &str) -> Result<String, Invalid> {
        let full = match name.contains('.') || namespace.is_empty() {
            true => name.trim_start_matches('.').to_owned(),
            false => format!("{namespace}.{name}"),
        };
        self.name_bytes += full.len();
        match self.name_bytes {
            ..=MAX_NAME_BYTES => Ok(full),
            _ => Err(invalid!("the full names of its types come to more than {} MiB", MAX_NAME_BYTES >> 20)),
        }
    }

    fn defined(&self, names: &[String; 2]) -> Option<usize> {
        names.iter().find_map(|name| self.names.get(name).copied())
    }

    /// Points each use of a name at its definition.
    fn link(mut self, root: usize) -> Result<Plan, Invalid> {
        let mut target: Vec<usize> = (0..self.nodes.len()).collect();
        for (placeholder, names) in &self.uses {
            target[*placeholder] =
                self.defined(names).ok_or_else(|| invalid!("the type `{}` is not defined", excerpt(&names[0])))?;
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
        Ok(Plan { nodes: self.nodes, root: target[root], full_names: self.full_names, ..Plan::default() })
    }
}

fn part<'j>(object: &'j Map<String, Json>, key: &str) -> Result<&'j Json, Invalid> {
    object.get(key).ok_or_else(|| invalid!("an Avro type lacks its `{key}`"))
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
        ("bytes", "big-decimal") => Node::Bytes(BytesType::BigDecimal),
        ("bytes", _) => Node::Bytes(decimal(object)),
        ("int", "date") => Node::Int(IntegerType::Date),
        ("int", "time-millis") => Node::Int(IntegerType::TimeOfDay(1000)),
        ("int", _) => Node::Int(IntegerType::Nothing),
        ("long", logical) => Node::Long(match logical {
            "time-micros" => IntegerType::TimeOfDay(1_000_000),
            "timestamp-millis" => IntegerType::Instant(1000),
            "timestamp-micros" => IntegerType::Instant(1_000_000),
            "timestamp-nanos" => IntegerType::Instant(1_000_000_000),
            "local-timestamp-millis" => IntegerType::WallClock(1000),
            "local-timestamp-micros" => IntegerType::WallClock(1_000_000),
            "local-timestamp-nanos" => IntegerType::WallClock(1_000_000_000),
            _ => IntegerType::Nothing,
        }),
        _ => return None,
    })
}

fn decimal(object: &Map<String, Json>) -> BytesType {
    match object.get("scale").map_or(Some(0), Json::as_i64) {
        Some(scale @ 0..=MAX_SCALE) if logical_type(object) == "decimal" => BytesType::Decimal { scale },
        _ => BytesType::Bytes,
    }
}
