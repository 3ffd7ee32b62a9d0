//! Which branches of a union would read alike as JSON, and so are written under their type's name.

use std::collections::{HashMap, HashSet};

use super::plan::{BytesType, IntegerType, Node, Plan};

/// Comparisons for one schema, and their depth. What is still undecided past either counts as alike.
const MAX_STEPS: usize = 1 << 22;
const MAX_DEPTH: usize = 64;

/// The pairs of a union and its branch that need the name.
pub(super) fn tagged_branches(plan: &Plan) -> HashSet<(usize, usize)> {
    let mut comparison = Comparison { plan, steps_left: MAX_STEPS, depth: 0, known: HashMap::new() };
    let mut tagged = HashSet::new();
    for (union, node) in plan.nodes.iter().enumerate() {
        if let Node::Union(branches) = node
            && is_a_choice(plan, branches)
        {
            tagged.extend(comparison.tagged_among(branches).into_iter().map(|branch| (union, branch)));
        }
    }
    tagged
}

/// False for a union that only makes one type optional.
fn is_a_choice(plan: &Plan, branches: &[usize]) -> bool {
    branches.iter().filter(|branch| !matches!(plan.nodes[**branch], Node::Null)).nth(1).is_some()
}

/// What a type's values look like as JSON.
#[derive(Clone, Copy, PartialEq)]
enum JsonShape<'p> {
    Null,
    Boolean,
    Number,
    Text,
    /// Text of a logical type, whose form no other logical type has.
    Formatted(&'static str),
    /// With the number of bytes, if that is fixed.
    Base64(Option<u64>),
    Symbol(&'p [String]),
    Array,
    Map(usize),
    Record(&'p [(String, usize)]),
    AnyOf(&'p [usize]),
}

fn look(node: &Node) -> JsonShape<'_> {
    match node {
        Node::Null => JsonShape::Null,
        Node::Boolean => JsonShape::Boolean,
        Node::Int(counts) | Node::Long(counts) => match counts {
            IntegerType::Nothing => JsonShape::Number,
            IntegerType::Date => JsonShape::Formatted("date"),
            IntegerType::TimeOfDay(_) => JsonShape::Formatted("time"),
            IntegerType::Instant(_) => JsonShape::Formatted("instant"),
            IntegerType::WallClock(_) => JsonShape::Formatted("wall clock"),
        },
        Node::String => JsonShape::Text,
        Node::Bytes(BytesType::Bytes) => JsonShape::Base64(None),
        Node::Fixed(size, BytesType::Bytes) => JsonShape::Base64(Some(*size)),
        Node::Fixed(_, BytesType::Uuid) => JsonShape::Formatted("uuid"),
        Node::Float | Node::Double | Node::Bytes(_) | Node::Fixed(..) => JsonShape::Number,
        Node::Enum(symbols) => JsonShape::Symbol(symbols),
        Node::Array(_) => JsonShape::Array,
        Node::Map(values) => JsonShape::Map(*values),
        Node::Record(fields) => JsonShape::Record(fields),
        Node::Union(branches) => JsonShape::AnyOf(branches),
    }
}

struct Comparison<'p> {
    plan: &'p Plan,
    steps_left: usize,
    depth: usize,
    /// Records that have been compared. A pair that is being compared stands as alike, which ends recursive types.
    known: HashMap<(usize, usize), bool>,
}

impl<'p> Comparison<'p> {
    fn look(&self, node: usize) -> JsonShape<'p> {
        look(&self.plan.nodes[node])
    }

    fn is_exhausted_after(&mut self, steps: usize) -> bool {
        self.steps_left = self.steps_left.saturating_sub(steps);
        self.steps_left == 0
    }

    fn tagged_among(&mut self, branches: &[usize]) -> Vec<usize> {
        let (mut tagged, mut plain): (Vec<_>, Vec<_>) = branches.iter().partition(|own| {
            // A string stays plain, since whatever reads like it gets the name.
            !matches!(self.look(**own), JsonShape::Null | JsonShape::Text)
                && branches.iter().any(|other| self.is_exhausted_after(1) || self.are_confused(**own, *other))
        });
        // The object around a tagged branch may in turn read like a map, or like a record of one field.
        plain.retain(|branch| matches!(self.look(*branch), JsonShape::Map(_) | JsonShape::Record([_])));
        let mut next = 0;
        while let Some(&branch) = tagged.get(next) {
            tagged
                .extend(plain.extract_if(.., |other| self.is_exhausted_after(1) || self.reads_as_tag(*other, branch)));
            next += 1;
        }
        tagged
    }

    /// A number or a time means the same whichever branch carried it, unless both are types with names of their own.
    fn are_confused(&mut self, a: usize, b: usize) -> bool {
        let speaks_for_itself =
            |node| matches!(self.look(node), JsonShape::Number | JsonShape::Text | JsonShape::Formatted(_));
        let is_named = |node: usize| matches!(self.plan.nodes[node], Node::Fixed(..));
        let means_the_same = speaks_for_itself(a) && speaks_for_itself(b) && !(is_named(a) && is_named(b));
        a != b && !means_the_same && self.are_alike(a, b)
    }

    /// Whether a value of `other` can be `{"NAME": value of branch}`.
    fn reads_as_tag(&mut self, other: usize, branch: usize) -> bool {
        match self.look(other) {
            JsonShape::Map(inner) => self.are_alike(inner, branch),
            JsonShape::Record([(name, inner)]) => name == self.plan.type_name(branch) && self.are_alike(*inner, branch),
            _ => false,
        }
    }

    /// Whether some value of one type has the JSON of some value of the other.
    fn are_alike(&mut self, a: usize, b: usize) -> bool {
        if a == b || self.depth == MAX_DEPTH || self.is_exhausted_after(1) {
            return true;
        }
        self.depth += 1;
        let alike = self.compare(a, b).or_else(|| self.compare(b, a)).unwrap_or(false);
        self.depth -= 1;
        alike
    }

    /// None if the pair has no rule in this order.
    fn compare(&mut self, a: usize, b: usize) -> Option<bool> {
        Some(match (self.look(a), self.look(b)) {
            (JsonShape::AnyOf(branches), _) => {
                let may_tag = is_a_choice(self.plan, branches);
                branches.iter().any(|branch| self.are_alike(*branch, b) || may_tag && self.reads_as_tag(b, *branch))
            }
            (JsonShape::Text, JsonShape::Formatted(_) | JsonShape::Base64(_) | JsonShape::Symbol(_)) => true,
            (JsonShape::Base64(own), JsonShape::Base64(other)) => own.is_none() || other.is_none() || own == other,
            (JsonShape::Symbol(symbols), JsonShape::Base64(size)) => {
                let is_base64 =
                    |length: u64| length.is_multiple_of(4) && size.is_none_or(|size| size == length / 4 * 3);
                self.is_exhausted_after(symbols.len()) || symbols.iter().any(|symbol| is_base64(symbol.len() as u64))
            }
            (JsonShape::Symbol(own), JsonShape::Symbol(other)) => {
                self.is_exhausted_after(own.len() + other.len())
                    || !own.iter().collect::<HashSet<_>>().is_disjoint(&other.iter().collect())
            }
            (JsonShape::Record(fields), JsonShape::Map(values)) => {
                fields.iter().all(|(_, field)| self.are_alike(*field, values))
            }
            (JsonShape::Record(own), JsonShape::Record(other)) => {
                own.len() == other.len() && self.records([a, b], own, other)
            }
            // Both can be empty.
            (JsonShape::Map(_), JsonShape::Map(_)) => true,
            (own, other) => (own == other).then_some(true)?,
        })
    }

    fn records(&mut self, [a, b]: [usize; 2], own: &[(String, usize)], other: &[(String, usize)]) -> bool {
        let pair = (a.min(b), a.max(b));
        if let Some(alike) = self.known.get(&pair) {
            return *alike;
        }
        let mut fields = Vec::new();
        for (name, field) in own {
            self.is_exhausted_after(1);
            let Some(place) = self.plan.position(b, name) else { return false };
            fields.push((*field, other[place].1));
        }
        self.known.insert(pair, true);
        let alike = fields.into_iter().all(|(own, other)| self.are_alike(own, other));
        self.known.insert(pair, alike);
        alike
    }
}
