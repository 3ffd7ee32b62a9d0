//! What triggers read of a retraction.

use std::{collections::HashSet, ops::ControlFlow};

use serde_json::Value;

use super::{gate::Retracted, job::Job};
use crate::{
    config::{Side, TriggerConfig},
    event::Event,
    ids::{Digest, Finding, Reason},
    kafka::{self, At, Partition, Reader},
    record::{Origin, RETRACTS_HEADER, ROUTE_HEADER, Record},
    topics::Topics,
};

/// The error is for a record that is no retraction.
pub fn retracted_by(record: &Record<'_>) -> Result<Retracted, Finding> {
    let text = |name| record.header(name)?.value_text();
    let read = || {
        let Origin { topic, partition, offset, .. } = text(RETRACTS_HEADER)?.parse().ok()?;
        Some(Retracted { route: text(ROUTE_HEADER)?.to_owned(), copy: Partition::new(&topic, partition).at(offset) })
    };
    read().ok_or_else(|| {
        let cause = format!(
            "the trigger has `on: retraction`, and this record has no `{RETRACTS_HEADER}` with a copy's \
             TOPIC/PARTITION/OFFSET"
        );
        Reason::DeliveryRefused.because(cause).mended_by("Discard it, or redrive it to a trigger with `on: event`.")
    })
}

/// The copies of one trigger's route that have been taken back. A dead letter does not tell where its copy lay, so
/// each is known by its event, and by what gave that its meaning.
#[derive(Default)]
pub struct RetractedCopies(HashSet<Digest>);

impl RetractedCopies {
    /// Reads the whole topic of the route's retractions.
    pub fn read(topics: &Topics, trigger: &TriggerConfig, topic: &str) -> kafka::Result<Self> {
        let (admin, mut all) = (topics.admin(Side::Destination), HashSet::new());
        let identity = |record: &Record<'_>| {
            let data: Value = serde_json::from_slice(&Event::read(record).ok()?.data_bytes().ok()??).ok()?;
            // The route may have been renamed since.
            let is_own = data["route"] == *trigger.route || data["idempotencyKeys"].get(&trigger.name).is_some();
            let parts = ["origin", "source", "id", "mapping", "snapshot"].map(|name| data[name].as_str());
            is_own.then(|| identity(parts))
        };
        Reader::new(admin.cluster())?.scan(&admin.ranges(topic, At::Beginning, At::End)?, &mut |record| {
            all.extend(identity(record));
            ControlFlow::Continue(())
        })?;
        Ok(Self(all))
    }

    pub fn has(&self, job: &Job) -> bool {
        job.event().is_ok_and(|event| {
            let origin = event.record().origin().text();
            let [mapping, snapshot] = ["semanticmapping", "semanticsnapshot"].map(|name| event.attribute(name));
            self.0.contains(&identity([Some(&origin), Some(event.source()), Some(event.id()), mapping, snapshot]))
        })
    }
}

fn identity(parts: [Option<&str>; 5]) -> Digest {
    Digest::of_parts(parts.map(|part| part.unwrap_or_default().as_bytes()))
}
