//! Finding the tests on which a registry has a bearing, by deciding them beside one that never answers.

use std::{cell::OnceCell, collections::BTreeSet};

use super::{
    batch::{Batch, Case},
    judge::{Judge, Verdict},
};
use crate::{
    decision,
    event::Event,
    ids::Reason,
    policy::Policy,
    record::OwnedRecord,
    schema::{Framing, GlueFrame, NoSchemas, Registries, Registry},
    trust::Authority,
};

/// Only a config tells a registry's framing. The others differ from these in the kind of id alone.
const FRAMINGS: [Framing; 4] = [Framing::Glue, Framing::Confluent, Framing::Apicurio, Framing::None];
/// Where the path of a schema starts in a registry's URL.
const SCHEMA_PATHS: [&str; 6] =
    ["/contexts/", "/schemas/ids/", "/schemas/guids/", "/subjects/", "/ids/globalIds/", "/ids/contentIds/"];

/// A test would be decided otherwise with a registry.
pub struct Need {
    /// The one that the test's mapping names.
    pub registry: Option<String>,
}

pub struct Probe<'p> {
    batch: &'p Batch,
    authorities: &'p [Authority],
    names: &'p BTreeSet<String>,
    urls: &'p BTreeSet<String>,
    /// One for each of `FRAMINGS`.
    policies: [OnceCell<Policy>; 4],
}

impl<'p> Probe<'p> {
    pub fn new(
        batch: &'p Batch,
        authorities: &'p [Authority],
        names: &'p BTreeSet<String>,
        urls: &'p BTreeSet<String>,
    ) -> Self {
        Self { batch, authorities, names, urls, policies: Default::default() }
    }

    /// The verdict if no registry turns up. `plain` is the batch's policy with no registries.
    pub fn judge(&self, judge: &Judge<'_>, case: &Case<'_>, plain: &Policy) -> (Verdict, Option<Need>) {
        let (alone, mut need) = (judge.judge(case.prepared, plain), None);
        let is_glues = case.prepared.records.iter().any(has_glues_frame);
        let framings = FRAMINGS.into_iter().zip(&self.policies);
        for (framing, policy) in framings.filter(|(framing, _)| (*framing == Framing::Glue) == is_glues) {
            let probed = judge.judge(case.prepared, policy.get_or_init(|| self.policy(framing)));
            if probed.reasons != alone.reasons {
                need = Some(Need { registry: probed.registry.clone() });
            }
            // A frame that is cut short stays one, until a config says that there are no frames.
            if !probed.outages.is_empty() && framing != Framing::None {
                return (probed, need);
            }
            let may_be_misframed = probed.lacks_schema || probed.reasons.contains(&Some(Reason::SchemaViolation));
            if !may_be_misframed {
                break;
            }
        }
        (alone, need)
    }

    fn policy(&self, framing: Framing) -> Policy {
        let urls: Vec<_> = self.urls.iter().cloned().collect();
        let registry = |name: String| Registry { name, urls: urls.clone(), framing, place: String::new() };
        let names = self.names.iter().cloned().chain(self.names.is_empty().then(String::new));
        self.batch.recompile(self.authorities, Registries(names.map(registry).collect()))
    }
}

fn has_glues_frame(record: &OwnedRecord) -> bool {
    let record = record.view();
    let data = Event::read(&record).ok().and_then(|event| event.data_bytes().ok()?);
    [record.key, record.value, data.as_deref()].into_iter().flatten().any(|bytes| GlueFrame::of(bytes).is_some())
}

pub fn registry_names(authorities: &[Authority]) -> BTreeSet<String> {
    let contents = authorities.iter().flat_map(|authority| &authority.snapshot).map(|snapshot| &snapshot.content);
    let entries = contents.flat_map(|content| {
        let of_concepts = content.concepts.iter().flat_map(|concept| &concept.allowed_schemas);
        of_concepts.chain(content.mappings.iter().flat_map(|mapping| &mapping.allowed_schemas))
    });
    entries.filter_map(|entry| entry.schema_registry.clone()).collect()
}

/// The base of each `dataschema` that has the form of a registry's URL.
pub fn registry_urls<'c>(policy: &Policy, cases: impl Iterator<Item = &'c Case<'c>>) -> BTreeSet<String> {
    let mut urls = BTreeSet::new();
    for record in cases.flat_map(|case| &case.prepared.records) {
        let input = policy.compiled_input(&record.topic);
        // The verdict tells of a record that makes no event.
        let _ = decision::with_events(policy, input, &NoSchemas, &record.view(), &mut |event, _| {
            let url = event.attribute("dataschema").unwrap_or_default();
            let end = SCHEMA_PATHS.iter().filter_map(|path| url.find(path)).min();
            urls.extend(end.map(|end| url[..end].trim_end_matches('/').to_owned()).filter(|base| !base.is_empty()));
        });
    }
    urls
}
