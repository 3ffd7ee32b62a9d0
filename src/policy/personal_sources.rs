//! The fields of events from which personal properties are bound. Their values are personal before any mapping matches.

use foldhash::HashMap;

use super::{ConceptNode, Policy, Rule, RuleKind, Wrapping};
use crate::{
    catalog::{Concept, Property, personal_fields},
    event::attribute_name,
    expr::{Binding, Field},
    ids::Pattern,
    schema::Step,
};

/// Empty unless a concept has the key `personal`, or a route leaves personal data out.
#[derive(Default)]
pub struct PersonalSources {
    by_type: HashMap<String, FieldTree>,
    /// Those of mappings that list no `type`.
    of_any_type: FieldTree,
    all: FieldTree,
    /// By the place of the mapping's concept.
    by_concept: HashMap<usize, FieldTree>,
}

/// Fields by the names in their paths. Indexes and layers are passed over, so it errs towards personal.
#[derive(Default)]
struct FieldTree {
    is_source: bool,
    below: HashMap<String, FieldTree>,
}

fn names(field: &Field) -> impl Iterator<Item = &str> {
    let root = match field {
        Field::Attribute(name) => ["attribute", name],
        Field::Header(name) => match attribute_name(name.as_bytes()) {
            Some(attribute) => ["attribute", &name[name.len() - attribute.len()..]],
            None => ["header", name],
        },
        Field::Key(_) => ["kafka", "key"],
        Field::Topic => ["kafka", "topic"],
        Field::SchemaName | Field::SchemaSubject => ["schema", ""],
        Field::Property(name, _) => ["property", name],
        Field::Data(_) | Field::Parent(_) | Field::Item(_) => ["data", ""],
    };
    let steps = field.path().into_iter().flat_map(|path| &path.0);
    root.into_iter().chain(steps.filter_map(|step| if let Step::Member(name) = step { Some(&**name) } else { None }))
}

impl FieldTree {
    fn add(&mut self, field: &Field) {
        names(field).fold(self, |tree, name| tree.below.entry(name.to_owned()).or_default()).is_source = true;
    }

    /// Whether the field lies in one of these, or one of these in it.
    fn overlaps(&self, field: &Field) -> bool {
        names(field)
            .try_fold(self, |tree, name| if tree.is_source { Some(tree) } else { tree.below.get(name) })
            .is_some()
    }
}

impl PersonalSources {
    /// For an event of this `type`, or for a record that has none yet.
    pub fn has(&self, event_type: Option<&str>, field: &Field) -> bool {
        let Some(event_type) = event_type else { return self.all.overlaps(field) };
        self.of_any_type.overlaps(field) || self.by_type.get(event_type).is_some_and(|tree| tree.overlaps(field))
    }

    pub fn are_read_by(&self, event_type: Option<&str>, binding: &Binding) -> bool {
        binding.fields().iter().any(|field| self.has(event_type, field))
    }

    pub(super) fn fills_personal_of(&self, concept: usize, field: &Field) -> bool {
        self.by_concept.get(&concept).is_some_and(|tree| tree.overlaps(field))
    }

    fn add(&mut self, rule: &Rule, concept: usize, mut fields: Vec<Field>, wrappings: &[&Wrapping]) {
        // What a wrapper makes an attribute of is as personal as the attribute, and the other way round.
        let mut own = FieldTree::default();
        fields.iter().for_each(|field| own.add(field));
        let attributes = wrappings.iter().flat_map(|wrapping| &wrapping.record.attributes);
        for (name, binding) in attributes.filter(|_| !own.below.is_empty()) {
            let (attribute, sources) = (Field::Attribute(name.to_ascii_lowercase()), binding.fields());
            if own.overlaps(&attribute) {
                fields.extend(sources);
            } else if sources.iter().any(|source| own.overlaps(source)) {
                fields.push(attribute);
            }
        }
        let types = rule.record().conditions.types();
        for field in &fields {
            self.all.add(field);
            self.by_concept.entry(concept).or_default().add(field);
            types.iter().for_each(|listed| self.by_type.entry((*listed).to_owned()).or_default().add(field));
            if types.is_empty() {
                self.of_any_type.add(field);
            }
        }
    }
}

impl Policy {
    pub fn personal_sources(&self) -> &PersonalSources {
        self.personal_sources.get_or_init(|| {
            let mut sources = PersonalSources::default();
            if !self.has_closed_route() && !self.concepts().any(|(_, concept)| concept.states_personal()) {
                return sources;
            }
            let wrappings = self.compiled_inputs().iter().filter_map(|input| input.wrapping.as_ref()?.as_ref().ok());
            let wrappings: Vec<_> = wrappings.collect();
            for rule in &self.rules {
                for node in self.concepts_of(rule) {
                    sources.add(rule, node.place, self.personal_fields_of(rule, node), &wrappings);
                }
            }
            sources
        })
    }

    /// Those that a mapping can give an event.
    fn concepts_of(&self, rule: &Rule) -> Vec<&ConceptNode> {
        match (rule.kind, &rule.record().declared) {
            (RuleKind::Concept(place, _), _) => vec![self.node_at(place)],
            (_, Some(declared)) => {
                self.concepts.nodes.iter().filter(|node| Pattern::any_matches(declared, node.id.as_str())).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Properties cross a link by name, so a concept that the event can go to has a say too.
    fn personal_fields_of(&self, rule: &Rule, node: &ConceptNode) -> Vec<Field> {
        let paths = if node.edges.is_empty() { &[] } else { self.paths_from(node) };
        let concepts = paths.iter().map(|path| self.node_at(path.to)).chain([node]).filter_map(ConceptNode::record);
        let properties = concepts.flat_map(|concept: &Concept| &concept.properties);
        let fields = |(name, property): (&String, &Property)| {
            rule.binding_of(node, name).map(|binding| personal_fields(property, binding)).unwrap_or_default()
        };
        properties.filter(|(_, property)| property.has_personal()).flat_map(fields).collect()
    }
}
