//! Making corrections of a decision's copies: the same bytes under an identity that no consumer has seen.

use super::Decision;
use crate::{
    event::Event,
    ids::{Digest, Finding},
    record::{Header, ORIGIN_HEADER, held::Progress},
};

impl Decision<'_> {
    /// The `id` of the event's copies in this generation. It has the form of a UUID, which many consumers insist on.
    pub fn id_in(&self, generation: u32) -> Option<String> {
        let event = self.event.as_ref()?;
        let origin = self.record().origin().in_generation(generation).text();
        Some(if generation == 0 { event.id.to_string() } else { correction_id(&event.source, &event.id, &origin) })
    }

    /// Keeps the outputs to these routes alone, as corrections.
    pub fn correct(&mut self, generation: u32, routes: &[usize]) -> Result<(), Finding> {
        let (id, record) = (self.id_in(generation).unwrap_or_default(), self.part.record());
        let own_origin = record.origin().in_generation(generation).text();
        self.outputs.retain(|output| routes.contains(&output.route_index));
        for output in &mut self.outputs {
            let copy = output.to_record(&record);
            let added = [("ce_semanticcorrects", record.origin().text().into())];
            output.message = Event::read(&copy.view())?.reissued(&id, &added);
            output.message.headers.retain(|header| !header.is(ORIGIN_HEADER));
            output.message.headers.push(Header::text(ORIGIN_HEADER, own_origin.clone()));
        }
        // If a topic refuses its correction, the dead letter is owed to that route and no other.
        self.progress = Some(Box::new(Progress { owed_only: true, ..Progress::default() }));
        Ok(())
    }
}

/// A later repair knows a correction's original by this, so the way that it is made never changes.
pub fn correction_id(source: &str, original_id: &str, own_origin: &str) -> String {
    let hex = Digest::of_parts([source, original_id, own_origin].map(str::as_bytes)).hex();
    format!("{}-{}-8{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..32])
}
