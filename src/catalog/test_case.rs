//! A catalog's own tests, as they are written.

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value};

use super::{EventRelation, Fault, Node, OneOrMany, Shape};
use crate::ids::{ConceptId, Outcome, Reason};

/// An event, and what the catalog should make of it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestCase {
    pub name: String,
    /// A file in the catalog's folder, a CloudEvent, or a record as `kcat -J` prints it.
    // This and `data` are taken from the tree, where numbers keep their spelling.
    #[schemars(with = "Value")]
    #[serde(rename = "event")]
    _event: IgnoredAny,
    /// The topic that it arrives on.
    pub topic: Option<String>,
    /// The wrapper that makes CloudEvents of it.
    pub wrap: Option<String>,
    /// One expectation, or one for each event that it holds.
    #[schemars(with = "OneOrMany<Expectation>")]
    #[serde(rename = "expect")]
    _expect: IgnoredAny,
    #[serde(skip)]
    pub expectations: Vec<Expectation>,
}

/// What to expect of one event. Without `reason` or `outcome`, it has to be routed.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    pub concept: Option<ConceptId>,
    /// Properties of the normalized payload. Others may be there too; `null` means absent.
    #[schemars(with = "Option<Map<String, Value>>")]
    pub data: Option<std::collections::BTreeMap<String, IgnoredAny>>,
    pub reason: Option<Reason>,
    pub relation: Option<EventRelation>,
    /// The id of the mapping that gives the concept.
    pub mapping: Option<String>,
    pub outcome: Option<Outcome>,
}

impl TestCase {
    pub(super) fn read(node: &Node) -> Result<Self, Vec<Fault>> {
        let (mut expectations, mut faults) = (Vec::new(), Vec::new());
        for written in Self::expectation_nodes(node) {
            match written.read() {
                Ok(_) if written.entries().iter().all(|(_, value)| value.is_null()) => faults.push(
                    Fault::new(written.place, "this expects nothing").help("give a `concept`, `data` or `reason`"),
                ),
                Ok(expectation) => expectations.push(expectation),
                Err(more) => faults.extend(more),
            }
        }
        match node.read() {
            Ok(test) if faults.is_empty() => Ok(Self { expectations, ..test }),
            read => Err(read.err().into_iter().flatten().chain(faults).collect()),
        }
    }

    /// Where each expectation of the test at `node` is written.
    pub fn expectation_nodes(node: &Node) -> &[Node] {
        match node.get("expect") {
            Some(Node { shape: Shape::List(many), .. }) => many,
            one => one.map(std::slice::from_ref).unwrap_or_default(),
        }
    }
}
