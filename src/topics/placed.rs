use std::time::Duration;

use super::Topics;
use crate::{
    config::Side,
    kafka::{Outgoing, Placement, Result, Sender},
    record::OwnedRecord,
};

/// Writes records to the partitions that they name, for a command that waits for each write.
#[derive(Clone)]
pub struct PlacedSender(Sender);

impl PlacedSender {
    pub fn new(topics: &Topics, side: Side) -> Result<Self> {
        Sender::new(topics.admin(side).cluster(), Duration::from_secs(30)).map(Self)
    }

    pub fn send(&self, records: &[OwnedRecord]) -> Result<()> {
        let placed = records.iter().map(|record| Outgoing {
            placement: Placement::Following(record.partition),
            ..Outgoing::of(&record.view())
        });
        self.0.send_blocking(&placed.collect::<Vec<_>>())
    }
}
