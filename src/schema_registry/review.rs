//! Holds a policy's mappings against the schemas that they allow.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::SchemaCache;
use crate::{
    expr::Field,
    ids::printable,
    policy::{MappingInfo, Policy},
    schema::{Allowed, Answer, Entry, Question, Schema, SchemaFiles, SchemaRef, Schemas, Subject, Versions},
};

/// For `check` on a config: `allowedSchemas` entries that the registry lacks, and paths that no allowed schema has.
/// Not for a tokio worker thread.
pub fn check_mappings(policy: &Policy, cache: &SchemaCache) -> Vec<String> {
    let mut review = Review { policy, cache, problems: Vec::new(), silent: BTreeSet::new() };
    each_allowed(policy, |mapping, allowed| review.mapping(mapping, allowed));
    review.problems
}

/// The subjects that mappings allow, by registry.
pub fn allowed_subjects(policy: &Policy) -> BTreeMap<String, BTreeSet<String>> {
    let mut subjects = BTreeMap::<_, BTreeSet<_>>::new();
    each_allowed(policy, |_, allowed| {
        for entry in allowed.entries() {
            if let Schemas::Registered { registry, subject } = &entry.schemas {
                subjects.entry(registry.clone()).or_default().insert(subject.name.clone());
            }
        }
    });
    subjects
}

/// Visits each mapping in force that is held to any schema.
fn each_allowed<'p>(policy: &'p Policy, mut visit: impl FnMut(&MappingInfo<'p>, &Allowed)) {
    let snapshots = policy.authorities().iter().filter_map(|own| Some((&own.id, own.snapshot.as_ref()?)));
    let mut files: BTreeMap<_, _> =
        snapshots.map(|(id, snapshot)| (id, SchemaFiles::new(&snapshot.content.schemas))).collect();
    for mapping in policy.mappings().filter(|mapping| mapping.trusted && !mapping.revoked) {
        let (owner, entries) = match mapping.record.concept.as_ref().and_then(|id| policy.concept(id.as_str())) {
            Some((owner, concept)) if mapping.record.allowed_schemas.is_empty() => (owner, &concept.allowed_schemas),
            _ => (mapping.authority, &mapping.record.allowed_schemas),
        };
        // The policy was compiled from the same entries, so none fails.
        let allowed = files.get_mut(&owner.id).and_then(|files| files.allow(entries).ok()).unwrap_or_default();
        if !allowed.is_empty() {
            visit(&mapping, &allowed);
        }
    }
}

struct Review<'a> {
    policy: &'a Policy,
    cache: &'a SchemaCache,
    problems: Vec<String>,
    /// Registries that gave no answer. Each is reported once, and not waited for again.
    silent: BTreeSet<usize>,
}

impl Review<'_> {
    fn mapping(&mut self, mapping: &MappingInfo<'_>, allowed: &Allowed) {
        let name = printable(mapping.name);
        let schemas: Vec<_> = allowed.entries().iter().map(|entry| self.schemas(&name, entry)).collect();
        // A schema that is not at hand might have any path.
        let Some(schemas) = schemas.into_iter().collect::<Option<Vec<_>>>() else { return };
        let matched = mapping.record.conditions.fields().map(|field| ("match", field.clone()));
        let bound =
            mapping.record.bind.iter().flatten().flat_map(|(_, binding)| binding.fields()).map(|field| ("bind", field));
        for (part, field) in matched.chain(bound).collect::<BTreeSet<_>>() {
            let Field::Data(path) = field else { continue };
            let has = |(entry, schemas): (&Entry, &Vec<Arc<Schema>>)| {
                schemas.iter().any(|schema| schema.has(&path, entry.message.as_deref()))
            };
            if !allowed.entries().iter().zip(&schemas).any(has) {
                self.problems.push(format!(
                    "mapping {name}: its `{part}` reads `{path}`, which no allowed schema has ({allowed})"
                ));
            }
        }
    }

    /// None if they are not all at hand.
    fn schemas(&mut self, mapping: &str, entry: &Entry) -> Option<Vec<Arc<Schema>>> {
        let (name, subject) = match &entry.schemas {
            Schemas::File(schema) => return Some(vec![schema.clone()]),
            Schemas::Registered { registry, subject } => (registry, subject),
        };
        let Some(registry) = self.policy.settings().registries.for_input(Some(name)) else {
            self.problems.push(format!("mapping {mapping}: `schemaRegistries` has no `{}`", printable(name)));
            return None;
        };
        let questions = match &subject.versions {
            Versions::Listed(all) => {
                all.iter().map(|one| Question::Version(subject.name.as_str().into(), *one)).collect()
            }
            _ => vec![Question::Versions(Arc::<Subject>::clone(subject))],
        };
        let (mut schemas, reported) = (Vec::new(), self.problems.len());
        for question in questions {
            if self.silent.contains(&registry) {
                return None;
            }
            match self.cache.ask(&SchemaRef { registry, question }) {
                Answer::Schema(schema) => schemas.push(schema),
                Answer::Versions(all) => schemas.extend_from_slice(&all),
                Answer::Listed(_) | Answer::Subjects(_) | Answer::Registered(_) | Answer::Refused(_) => {}
                Answer::Missing(why) => self.problems.push(format!("mapping {mapping}: {why}")),
                Answer::Unavailable(why) => {
                    self.silent.insert(registry);
                    self.problems.push(why.to_string());
                }
            }
        }
        if self.problems.len() > reported {
            return None;
        }
        if let Some(message) =
            entry.message.as_deref().filter(|own| !schemas.iter().any(|schema| schema.has_message(own)))
        {
            self.problems.push(format!("mapping {mapping}: {subject} has no message `{}`", printable(message)));
            return None;
        }
        Some(schemas)
    }
}
