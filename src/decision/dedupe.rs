//! The `dedupe` step: an event's identity and content, and whether an earlier record has had them.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

use super::{
    Decision,
    decider::{Decider, NO_SCHEMAS},
    order::unreadable,
};
use crate::{
    expr::Field,
    ids::{Outcome, Reason},
    policy::{Dedupe, Differing, Ignored},
    record::{
        Origin,
        held::Marks,
        identity::{IdentityDigest, Seen, Short, Sighting},
    },
    schema::{Step, Trouble},
};

/// What lies deeper in a payload counts as it is written.
const COMPARED_DEPTH: usize = 16;

/// Of parts in a row. These digests are stored, so how they are made never changes.
#[derive(Clone, Copy, Default)]
struct Digest(u64);

impl Digest {
    #[inline]
    fn and(self, part: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64_with_seed(part.as_ref(), self.0))
    }

    #[inline]
    fn identity_with(self, last: &[u8]) -> IdentityDigest {
        IdentityDigest(*xxh3_128_with_seed(last, self.0).to_be_bytes().first_chunk().expect("it has sixteen bytes"))
    }

    /// Adds a JSON value without what lies at these paths. White space, escapes and the order of members do not count.
    fn and_json(self, json: &str, ignored: &[&[Step]], depth: usize) -> Self {
        // Each level reads its text again, so only the way to what is ignored is followed to any depth.
        let first = json.trim_start().bytes().next().filter(|_| depth < COMPARED_DEPTH || !ignored.is_empty());
        let parts: Option<Vec<(Step, &RawValue)>> = match first {
            Some(b'{') => serde_json::from_str::<BTreeMap<_, _>>(json)
                .ok()
                .map(|members| members.into_iter().map(|(name, value)| (Step::Member(name), value)).collect()),
            Some(b'[') => {
                serde_json::from_str::<Vec<_>>(json).ok().map(|elements| (0..).map(Step::Index).zip(elements).collect())
            }
            Some(b'"') if json.contains('\\') => {
                return serde_json::from_str::<String>(json)
                    .map_or_else(|_| self.and(json), |text| self.and(format!("\"{text}\"")));
            }
            _ => None,
        };
        let Some(parts) = parts else { return self.and(json) };
        let whole = parts.into_iter().fold(self.and(first.as_slice()), |digest, (step, value)| {
            let leads_here = |first: &Step| *first == step || *first == Step::Each && matches!(step, Step::Index(_));
            let below: Vec<_> = ignored.iter().filter(|path| leads_here(&path[0])).map(|path| &path[1..]).collect();
            match &step {
                _ if below.iter().any(|rest| rest.is_empty()) => digest,
                Step::Member(name) => digest.and(name).and_json(value.get(), &below, depth + 1),
                _ => digest.and(",").and_json(value.get(), &below, depth + 1),
            }
        });
        whole.and("}")
    }
}

impl<'a> Decider<'_, '_, 'a> {
    /// Fails for a resend, and for an event whose identity cannot be read.
    pub(super) fn check_identity(&self, dedupe: &Dedupe, decision: &mut Decision<'a>) -> Result<(), Trouble> {
        let (event, record, fields) = (self.event, self.event.record(), self.reading(&NO_SCHEMAS));
        let bound = match dedupe.by.as_ref().map(|by| self.bound_bytes(by, &fields)).transpose() {
            Ok(Some(None)) => {
                self.note(decision, "dedupe", || "It has no identity, so it is no duplicate".into());
                return Ok(());
            }
            Ok(bound) => bound.flatten(),
            Err(trouble) => return Err(unreadable("dedupe", trouble).map_or_else(Trouble::Needs, Trouble::Found)),
        };
        let content = self.content(dedupe)?;
        let seed = if dedupe.differing == Differing::Route { content } else { Digest::default() };
        let identity = match bound {
            Some(bytes) => seed.identity_with(&bytes),
            None => seed.and(event.source()).identity_with(event.id().as_bytes()),
        };
        let time = Short::new(record.timestamp.unwrap_or_else(|| self.options.now.as_millisecond()));
        let (offset, content) = (Short::new(record.offset), content.0.to_be_bytes());
        let is_recent = |seen: &Seen| (seen.time.get() - time.get()).abs() <= dedupe.within.millis();
        let Some(seen) = self.options.earlier.and_then(|earlier| earlier.seen(record, identity)).filter(is_recent)
        else {
            decision.sighting = Some(Sighting { seen: Seen { identity, content, first: offset, time }, offset });
            self.note(decision, "dedupe", || "No earlier record is known to have its identity".into());
            return Ok(());
        };
        decision.sighting = Some(Sighting { seen: Seen { time: time.max(seen.time), ..seen }, offset });
        let first = Origin { offset: seen.first.get(), element: None, ..record.origin() };
        Err(Trouble::Found(if seen.content == content || dedupe.differing == Differing::Skip {
            Reason::Duplicate.because(format!("It is a resend of {first}"))
        } else {
            let cause = format!("It has the identity of {first}, but another `type`, `dataschema` or payload");
            Reason::DuplicateConflict.because(cause)
        }))
    }

    fn content(&self, dedupe: &Dedupe) -> Result<Digest, Trouble> {
        let ignored = || dedupe.ignoring.as_slice().iter().map(|Ignored(field)| field);
        let attribute = |name: &str, text: Option<&'_ str>| {
            let is_ignored = ignored().any(|field| matches!(field, Field::Attribute(own) if own == name));
            Digest::default().and(text.filter(|_| !is_ignored).unwrap_or_default()).0.to_le_bytes()
        };
        let envelope = (Digest::default().and(attribute("type", Some(self.event.event_type()))))
            .and(attribute("dataschema", self.event.attribute("dataschema")));
        let paths: Vec<_> = ignored().filter_map(Field::path).map(|path| &path.0[..]).collect();
        if paths.iter().any(|path| path.is_empty()) {
            return Ok(envelope);
        }
        if !paths.is_empty() {
            match self.payload.to_untagged_json(&NO_SCHEMAS) {
                Ok(Some(json)) => return Ok(envelope.and_json(&json, &paths, 0)),
                Err(Trouble::Found(finding)) if self.options.outcome_of(finding.reason) == Outcome::Waiting => {
                    return Err(Trouble::Found(finding));
                }
                Err(needs @ Trouble::Needs(_)) => return Err(needs),
                // A payload that is no JSON counts by its bytes, which at worst makes a conflict of a duplicate.
                Ok(None) | Err(_) => {}
            }
        }
        let payload = self.event.data_bytes().unwrap_or_else(|_| self.event.body().map(Into::into));
        Ok(envelope.and(payload.unwrap_or_default()))
    }
}

impl Decision<'_> {
    /// The identity of an event that is no resend.
    pub fn first_identity(&self) -> Option<IdentityDigest> {
        let is_resend = |reason| matches!(reason, Reason::Duplicate | Reason::DuplicateConflict);
        let is_first = self.finding.as_ref().is_none_or(|finding| !is_resend(finding.reason));
        self.sighting.filter(|_| is_first).map(|sighting| sighting.seen.identity)
    }

    /// For its entry in quarantine.
    pub fn marks(&self) -> Marks {
        Marks { order_key: self.order_mark(), identity: self.first_identity(), is_approved: false }
    }
}
