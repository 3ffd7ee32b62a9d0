//! Finding the events that an `ignore` record has dropped.

use anyhow::{Context as _, bail};

use super::{
    Repair, Request,
    ignore_records::{IgnoreRecord, PREFIX},
};
use crate::{
    config::Side,
    decision::with_events,
    expr::Reading,
    holding::Redecider,
    ids::Reason,
    kafka::Range,
    offsets,
    past::{Routed, Unread},
    policy::Policy,
    record::Record,
    schema::Allowed,
    topics::StateStore,
};

pub struct Dropped<'a> {
    request: &'a Request,
    /// Each form that the record under repair has had. None if it is no `ignore` record.
    forms: Vec<IgnoreRecord>,
    /// The input since `--since` that the router has read.
    ranges: Vec<Range>,
    routed: Routed,
}

impl<'a> Dropped<'a> {
    pub fn load(
        Repair { topics, request, .. }: Repair<'a>,
        policy: &Policy,
        store: &StateStore,
    ) -> anyhow::Result<Self> {
        let mut dropped = Self {
            request,
            forms: former_forms(request, policy, store)?,
            ranges: Vec::new(),
            routed: Routed::default(),
        };
        if dropped.forms.is_empty() {
            return Ok(dropped);
        }
        if request.stretch.since.is_none() {
            bail!(
                "`{}` has been an `ignore` record, so the input has to be read: say from when, with --since",
                request.mapping
            );
        }
        let (admin, inputs) = (topics.admin(Side::Source), offsets::Reading::of_inputs(topics, store)?);
        (dropped.ranges, _) = request.stretch.ranges(admin, &inputs.topics)?;
        dropped.routed = Routed::load(topics, policy, &dropped.ranges, Unread::LeftOpen)?;
        let layouts = admin.layouts(inputs.topics.iter().map(String::as_str))?;
        for Range { partition, from, to } in &mut dropped.ranges {
            let (start, _) = (inputs.start_of)(partition, layouts.id(&partition.topic));
            (*from, *to) = (start.max(*from), dropped.routed.committed(partition).min(*to));
        }
        dropped.ranges.retain(|range| range.span() > 0);
        Ok(dropped)
    }

    pub fn ranges(&self) -> &[Range] {
        &self.ranges
    }

    /// The elements of the record that some form matches, and that were no resends.
    pub fn events_of(&self, policy: &Policy, redecider: &Redecider, record: &Record<'_>) -> Vec<Option<u32>> {
        let has_it = |Range { partition, from, to }: &Range| {
            (*from..*to).contains(&record.offset)
                && partition.number == record.partition
                && partition.topic == record.topic
        };
        if !self.ranges.iter().any(has_it) || !self.request.stretch.has_time_of(record) {
            return Vec::new();
        }
        let (decisions, mut elements) = (redecider.decide_after(policy, record, &self.routed), Vec::new());
        // What is no event was never ignored.
        let _ = with_events(policy, policy.compiled_input(record.topic), redecider, record, &mut |event, payload| {
            let element = event.record().element;
            let place = decisions.binary_search_by_key(&element, |decision| decision.record().element);
            let Ok(today) = place.map(|place| &decisions[place]) else { return };
            let is_resend = today
                .finding
                .as_ref()
                .is_some_and(|one| matches!(one.reason, Reason::Duplicate | Reason::DuplicateConflict));
            // A payload that does not name its schema is read by that of the mapping which takes it now.
            let none = Allowed::default();
            let allowed = today.meaning.map_or(&none, |meaning| &policy.rules()[meaning.mapping_index].allowed);
            let fields = Reading { record: event.record(), payload, allowed };
            if !is_resend && self.forms.iter().any(|form| form.drops(&fields)) {
                elements.push(element);
            }
        });
        elements
    }
}

/// Those that routers have kept, and those of the snapshots at hand. A form that is in force has dropped nothing wrongly.
fn former_forms(request: &Request, policy: &Policy, store: &StateStore) -> anyhow::Result<Vec<IgnoreRecord>> {
    let (state, mut forms) = (store.read()?, Vec::new());
    let is_named = |key: &&str| key.rsplit_once('/').is_some_and(|(name, _)| request.names(name));
    for key in state.names_under(PREFIX).filter(is_named) {
        forms.extend(state.get::<IgnoreRecord>(&format!("{PREFIX}{key}"))?);
    }
    if let Some(snapshot) = &request.former_snapshot {
        let all = IgnoreRecord::all_of(snapshot).context("the mappings of --former-snapshot overlap too often")?;
        let before = forms.len();
        forms.extend(all.into_iter().filter(|record| request.names(&record.name)));
        anyhow::ensure!(forms.len() > before, "--former-snapshot has no `ignore` record `{}`", request.mapping);
    }
    for mapping in policy.mappings().filter(|mapping| mapping.record.ignore && request.names(mapping.name)) {
        let all = mapping.authority.snapshot.as_deref().and_then(IgnoreRecord::all_of).unwrap_or_default();
        let Some(current) = all.into_iter().find(|record| record.name == mapping.name) else { continue };
        forms.retain(|form| *form != current);
        forms.extend(mapping.revoked.then_some(current));
    }
    Ok(forms)
}
