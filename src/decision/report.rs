//! A decision, for programs and for people.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{Decision, Output};
use crate::{
    ids::{Outcome, excerpt},
    record::{Header, Record, to_kcat},
};

impl Decision<'_> {
    /// The object that `explain --json` prints.
    pub fn to_json(&self) -> Value {
        let outputs = self.outputs.iter().map(|output| {
            let mut record = to_kcat(&output.to_record(&self.record()).view());
            output.foreseen.iter().for_each(|foreseen| foreseen.show_in(&mut record, output));
            record.shift_insert(0, "route".to_owned(), output.route.name.as_str().into());
            record
        });
        json!({
            "outcome": self.outcome,
            "reason": self.finding.as_ref().map(|finding| finding.reason),
            "detail": self.detail(),
            "concept": self.meaning.map(|meaning| meaning.concept),
            "mapping": self.meaning.map(|meaning| meaning.mapping),
            "relation": self.meaning.map(|meaning| meaning.relation.code()),
            "origin": self.record().origin().text(),
            "id": self.event.as_ref().map(|event| &event.id),
            "type": self.event.as_ref().map(|event| &event.event_type),
            "owes": self.owed(),
            "warning": self.warning.as_ref().map(|warning| &warning.cause),
            "outputs": outputs.collect::<Vec<_>>(),
            "steps": self.steps,
        })
    }

    /// About what `to_json` takes in memory. It spells out the bytes that the outputs only borrow.
    pub fn json_footprint(&self) -> usize {
        const OBJECT: usize = 512;
        let output = |Output { key, message, foreseen, .. }: &Output<'_>| {
            let kept = if message.keeps_headers { self.record().headers } else { &[] };
            let own = Record {
                key: key.as_deref(),
                value: message.value.as_deref(),
                headers: &message.headers,
                ..self.record()
            };
            let json = foreseen.as_ref().map_or(0, |foreseen| foreseen.json.len());
            2 * OBJECT + json + own.footprint() + kept.iter().map(Header::footprint).sum::<usize>()
        };
        let identity = self.event.as_ref().map_or(0, |event| event.id.len() + event.event_type.len());
        (4 + self.steps.len()) * OBJECT + identity + self.outputs.iter().map(output).sum::<usize>()
    }

    /// One or two sentences: the cause and what would mend it, or where it goes.
    pub fn detail(&self) -> String {
        match &self.finding {
            Some(finding) => finding.to_string(),
            None => format!(
                "Routed to {}.",
                self.outputs.iter().map(|output| &*output.route.name).collect::<Vec<_>>().join(", ")
            ),
        }
    }

    /// The outcome, each step on a line, and what to do about it.
    pub fn to_text(&self) -> String {
        let mut text = match &self.event {
            Some(event) => format!("{} (id {}): {}", excerpt(&event.event_type), excerpt(&event.id), self.outcome),
            None => format!("a record: {}", self.outcome),
        };
        if let Some(finding) = &self.finding {
            let _ = write!(text, " as {}", finding.reason);
        }
        for step in &self.steps {
            let mark = match (step.ok, step.skipped) {
                (_, true) => '–',
                (true, _) => '✓',
                (false, _) => '✗',
            };
            let _ = write!(text, "\n  {mark} {:<8} {}", step.step, step.detail);
        }
        for output in
            self.outputs.iter().filter(|output| output.route.payload != crate::policy::OutputPayload::Original)
        {
            let json = output.foreseen.as_ref().map(|foreseen| &foreseen.json[..]);
            let value = String::from_utf8_lossy(json.or(output.message.value.as_deref()).unwrap_or_default());
            let _ = write!(text, "\n  {} gets {}", output.route.topic, excerpt(&value));
        }
        if let Some(finding) = self.finding.as_ref().filter(|_| self.outcome != Outcome::Ignored) {
            let _ = write!(text, "\n  To mend it: {}", finding.remedy);
        }
        text
    }
}
