//! The counters, read back as tables for the API and for a run's summary.

use std::collections::{BTreeMap, HashMap};

use prometheus::{IntCounterVec, core::Collector};

use super::{quarantine, routing::METRICS};

/// Since this process started.
#[derive(Default)]
pub struct Counts {
    /// Input events by outcome.
    pub outcomes: BTreeMap<String, u64>,
    /// Input events that were not simply routed, by outcome and reason: the config decides which some reasons have.
    pub reasons: BTreeMap<(String, String), u64>,
    /// Entries that have left the quarantine, by their new outcome.
    pub released: BTreeMap<String, u64>,
    /// Events by mapping, as `AUTHORITY#ID`.
    pub mappings: HashMap<String, u64>,
    /// By mapping, and then by concept.
    pub paths: HashMap<String, BTreeMap<String, PathCount>>,
    /// Records written, by route.
    pub routes: BTreeMap<String, u64>,
}

#[derive(Default)]
pub struct PathCount {
    pub events: u64,
    /// Records written, by route.
    pub routes: BTreeMap<String, u64>,
}

impl Counts {
    pub fn now() -> Self {
        let mut counts = Self::default();
        for ([outcome, reason], count) in series(&METRICS.events, ["outcome", "reason"]) {
            *counts.outcomes.entry(outcome.clone()).or_default() += count;
            counts.reasons.extend((!reason.is_empty()).then_some(((outcome, reason), count)));
        }
        for ([mapping, concept], count) in series(&METRICS.concept_events, ["mapping", "concept"]) {
            *counts.mappings.entry(mapping.clone()).or_default() += count;
            counts.paths.entry(mapping).or_default().entry(concept).or_default().events = count;
        }
        for ([mapping, concept, route], count) in series(&METRICS.concept_outputs, ["mapping", "concept", "route"]) {
            counts.paths.entry(mapping).or_default().entry(concept).or_default().routes.insert(route, count);
        }
        let by_one =
            |counters, label| series(counters, [label]).into_iter().map(|([name], count)| (name, count)).collect();
        Self {
            released: by_one(&quarantine::METRICS.released, "outcome"),
            routes: by_one(&METRICS.outputs, "route"),
            ..counts
        }
    }
}

fn series<const N: usize>(counters: &IntCounterVec, labels: [&str; N]) -> Vec<([String; N], u64)> {
    let families = counters.collect();
    let each = families.iter().flat_map(|family| family.get_metric()).map(|counter| {
        let value =
            |label| counter.get_label().iter().find(|pair| pair.name() == label).map(|pair| pair.value().to_owned());
        (labels.map(|label| value(label).unwrap_or_default()), counter.get_counter().get_value() as u64)
    });
    each.collect()
}
