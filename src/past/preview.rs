//! What another policy would make of held and recent events. It writes nothing.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{
    Hindsight, Stretch,
    routed::{Routed, Unread, looks_back},
    stretch::scan,
};
use crate::{
    backlog::{Backlog, Queued, Reading},
    catalog::EventRelation,
    config::{Config, Side},
    decision::{Decision, Decisions, Output},
    holding::{Filter, Held, Holding, HoldingTopic, LeftAlone, Redecider, is_held_as_before},
    ids::{Digest, Outcome, Reason, excerpt},
    policy::Policy,
    record::{Record, held::EntryKey},
    topics::Topics,
};

/// For each effect. A producer chooses its `type`, so there may be a group for each event.
const MAX_GROUPS: usize = 200;
const EXAMPLES: usize = 3;

/// A policy, with the config and the registries that go with it.
pub struct Setup<'a> {
    pub config: &'a Config,
    pub policy: &'a Policy,
    pub redecider: Redecider,
}

/// The gravest come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    /// It reached some routes, and would reach others, or with another meaning.
    SentElsewhere,
    NewlyHeld,
    NewlyIgnored,
    /// The same routes would get another key, payload, mode or timestamp.
    Reshaped,
    NewlyRouted,
    Released,
    PartlyReleased,
    DeadLettered,
    Ignored,
    HeldOtherwise,
    Unchanged,
}

#[derive(Default, Serialize)]
pub struct Preview {
    pub held: Forecast,
    pub recent: Forecast,
    /// The held events, and the recent ones, that would get another concept or be newly ignored. Empty unless asked for.
    #[serde(skip)]
    pub meanings: [Forecast; 2],
}

#[derive(Default, Serialize)]
pub struct Forecast {
    pub total: u64,
    #[serde(flatten)]
    pub counts: BTreeMap<Effect, u64>,
    #[serde(serialize_with = "as_list")]
    pub changes: BTreeMap<Change, Group>,
    #[serde(skip)]
    groups: BTreeMap<Effect, usize>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Change {
    pub effect: Effect,
    #[serde(rename = "type")]
    pub event_type: Option<String>,
    pub before: String,
    pub after: String,
}

#[derive(Default, Serialize)]
pub struct Group {
    pub count: u64,
    /// Origins.
    pub examples: Vec<String>,
}

fn as_list<S: serde::Serializer>(changes: &BTreeMap<Change, Group>, serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Both<'a> {
        #[serde(flatten)]
        change: &'a Change,
        #[serde(flatten)]
        group: &'a Group,
    }
    serializer.collect_seq(changes.iter().map(|(change, group)| Both { change, group }))
}

impl Forecast {
    fn of(effects: &[Effect]) -> Self {
        Self {
            counts: effects.iter().chain(&[Effect::Unchanged]).map(|effect| (*effect, 0)).collect(),
            ..Self::default()
        }
    }

    fn count(&mut self, effect: Effect) {
        self.total += 1;
        *self.counts.entry(effect).or_default() += 1;
    }

    fn note(&mut self, change: Change, record: &Record<'_>) {
        self.count(change.effect);
        let groups = self.groups.entry(change.effect).or_default();
        if *groups < MAX_GROUPS || self.changes.contains_key(&change) {
            let group = self.changes.entry(change).or_default();
            *groups += usize::from(group.count == 0);
            group.count += 1;
            group.examples.extend((group.examples.len() < EXAMPLES).then(|| record.origin().text()));
        }
    }
}

/// `inputs` are the topics that either set-up reads.
pub fn preview(
    topics: &Topics,
    inputs: &[String],
    recent: Stretch,
    now: &Setup<'_>,
    next: &Setup<'_>,
    with_meanings: bool,
) -> anyhow::Result<Preview> {
    use Effect::*;
    let mut preview = Preview {
        held: Forecast::of(&[Released, PartlyReleased, DeadLettered, Ignored, HeldOtherwise]),
        recent: Forecast::of(&[SentElsewhere, NewlyHeld, NewlyIgnored, Reshaped, NewlyRouted, HeldOtherwise]),
        meanings: Default::default(),
    };
    let (admin, minds_earlier) =
        (topics.admin(Side::Source), |topic: &str| looks_back(now.policy, topic) || looks_back(next.policy, topic));
    let (ranges, _) = recent.ranges(admin, inputs)?;
    let minded: Vec<_> = ranges.iter().filter(|range| minds_earlier(&range.partition.topic)).cloned().collect();
    let routed = Routed::load(topics, now.policy, &minded, Unread::Foreseen)?;
    let (mut seen_now, mut seen_next) =
        (Hindsight::new(now.policy, &routed), Hindsight::new(now.policy, &routed).under(next.policy));
    Holding::open(topics, HoldingTopic::Quarantine)?.for_each(&Filter::default(), &mut |held| {
        if !now.policy.compiled_input(held.entry.record.topic).order.is_none() {
            // A release that is due anyway is no change for the recent events behind it.
            let _ = now.release(held, &mut seen_now.backlog, |_| {});
        }
        foresee_held(held, next, &mut seen_next.backlog, &mut preview.held);
        if with_meanings {
            // An entry need not say what its event means, and a release passes some over.
            let [before, after] = [now, next].map(|one| one.redecider.decide_as_new(one.policy, &held.entry.record));
            compare_meanings(&before, &after, &mut preview.meanings[0]);
        }
        Ok(())
    })?;
    scan(admin, &ranges, &mut |record| {
        let (is_recent, is_minded) = (recent.has_time_of(record), minds_earlier(record.topic));
        if !is_recent && !is_minded {
            return Ok(());
        }
        let (before, after) = (now.decide(record, &seen_now), next.decide(record, &seen_next));
        let (before, after) = (before.as_deref().unwrap_or_default(), after.as_deref().unwrap_or_default());
        if is_minded {
            remember(routed.has_passed(record), (before, &mut seen_now), (after, &mut seen_next));
        }
        if is_recent {
            foresee_recent(record, (before, now), (after, next), &mut preview.recent);
            if with_meanings {
                compare_meanings(before, after, &mut preview.meanings[1]);
            }
        }
        Ok(())
    })?;
    Ok(preview)
}

/// Of an event that the router has held, the quarantine tells whether it still blocks its key: it may be discarded.
fn remember(
    is_passed: bool,
    (before, seen_now): (&[Decision<'_>], &mut Hindsight<'_>),
    (after, seen_next): (&[Decision<'_>], &mut Hindsight<'_>),
) {
    if !is_passed {
        seen_now.note(before);
        return seen_next.note(after);
    }
    seen_now.note_identities(before);
    seen_next.note_identities(after);
    for (place, decision) in after.iter().enumerate() {
        if before.get(place).or(before.first()).is_none_or(|before| before.outcome != Outcome::Quarantined) {
            seen_next.note_if_held(decision);
        }
    }
}

fn foresee_held(held: &Held<'_>, next: &Setup<'_>, backlog: &mut Backlog, forecast: &mut Forecast) {
    let entry = &held.entry;
    let change = |effect, after| Change {
        effect,
        event_type: entry.event_type.map(str::to_owned),
        before: format!("quarantined as {}", excerpt(entry.reason)),
        after,
    };
    let foreseen = next.release(held, backlog, |decisions| {
        if is_held_as_before(entry, decisions) {
            return forecast.count(Effect::Unchanged);
        }
        for decision in decisions {
            let effect = match decision.outcome {
                Outcome::Routed => Effect::Released,
                Outcome::Ignored => Effect::Ignored,
                Outcome::DeadLettered => Effect::DeadLettered,
                _ if !decision.outputs.is_empty() => Effect::PartlyReleased,
                _ => Effect::HeldOtherwise,
            };
            forecast.note(change(effect, fate(Some(decision))), &decision.record());
        }
    });
    match foreseen {
        Ok(Some(())) => {}
        Ok(None) | Err(LeftAlone::AwaitsApproval) => forecast.count(Effect::Unchanged),
        Err(cause) => forecast.note(change(Effect::HeldOtherwise, format!("left alone, as {cause}")), &entry.record),
    }
}

fn foresee_recent(
    record: &Record<'_>,
    (before, now): (&[Decision<'_>], &Setup<'_>),
    (after, next): (&[Decision<'_>], &Setup<'_>),
    forecast: &mut Forecast,
) {
    for (before, after) in side_by_side(before, after) {
        let (old_fate, mut new_fate) = (fate(before), fate(after));
        let effect = if old_fate == new_fate {
            let (old, new) = (now.copies(before), next.copies(after));
            let reshaped: Vec<_> = new.iter().filter(|copy| !old.contains(copy)).map(|(route, _)| *route).collect();
            if reshaped.is_empty() {
                forecast.count(Effect::Unchanged);
                continue;
            }
            new_fate += &format!(", with another copy for {}", reshaped.join(", "));
            Effect::Reshaped
        } else {
            effect_of(before, after)
        };
        let example = after.or(before).map_or(*record, |decision| decision.record());
        let event_type = type_of(before, after);
        forecast.note(Change { effect, event_type, before: old_fate, after: new_fate }, &example);
    }
}

/// Whatever the routes make of it, so also for an event that is held both now and then.
fn compare_meanings(before: &[Decision<'_>], after: &[Decision<'_>], forecast: &mut Forecast) {
    for (before, after) in side_by_side(before, after) {
        let Some(old) = before else { continue };
        let is_ignored = |decision: Option<&Decision<'_>>| decision.is_none_or(|one| one.outcome == Outcome::Ignored);
        let (effect, old_fate, new_fate) = match (concept_of(old), after.and_then(concept_of)) {
            (Some(was), Some(is)) if was != is => (Effect::SentElsewhere, was.to_owned(), is.to_owned()),
            _ if is_ignored(after) && !is_ignored(before) => (Effect::NewlyIgnored, fate(before), fate(after)),
            _ => continue,
        };
        let change = Change { effect, event_type: type_of(before, after), before: old_fate, after: new_fate };
        forecast.note(change, &after.unwrap_or(old).record());
    }
}

/// A claim that no `declared` record allows gives an event no concept.
fn concept_of<'a>(decision: &Decision<'a>) -> Option<&'a str> {
    let is_conflict = decision.finding.as_ref().is_some_and(|finding| finding.reason == Reason::ClaimConflict);
    decision.meaning.filter(|one| !is_conflict || one.relation != EventRelation::Declared).map(|one| one.concept)
}

/// A record that one set-up cannot take apart has one decision for all its elements.
fn side_by_side<'d, 'a>(
    before: &'d [Decision<'a>],
    after: &'d [Decision<'a>],
) -> impl Iterator<Item = (Option<&'d Decision<'a>>, Option<&'d Decision<'a>>)> {
    let pair = |place: usize| (before.get(place).or(before.first()), after.get(place).or(after.first()));
    (0..before.len().max(after.len())).map(pair)
}

fn type_of(before: Option<&Decision<'_>>, after: Option<&Decision<'_>>) -> Option<String> {
    let of = |decision: &Decision<'_>| Some(decision.event.as_ref()?.event_type.to_string());
    after.and_then(of).or_else(|| before.and_then(of))
}

impl Setup<'_> {
    /// None if it does not read that topic.
    fn decide<'a>(&'a self, record: &Record<'a>, hindsight: &Hindsight<'_>) -> Option<Decisions<'a>> {
        let is_read = self.config.inputs.iter().any(|input| input.reads(record.topic));
        is_read.then(|| self.redecider.decide_after(self.policy, record, hindsight))
    }

    /// Decides an entry as a release would, and files what stays held in `backlog`, for the entries after it.
    /// None for a follower whose turn does not come.
    fn release<T>(
        &self,
        held: &Held<'_>,
        backlog: &mut Backlog,
        then: impl FnOnce(&[Decision<'_>]) -> T,
    ) -> Result<Option<T>, LeftAlone> {
        let (Self { policy, redecider, .. }, entry) = (self, &held.entry);
        let is_ordered = !policy.compiled_input(entry.record.topic).order.is_none();
        let Some(key) = EntryKey::of(held.id.as_bytes()).filter(|_| is_ordered) else {
            return redecider.redecide(policy, held, None, then).map(Some);
        };
        backlog.note_entry(key, entry, held.partition, Reading { owner: entry.owner, policy, schemas: redecider });
        if backlog.is_waiting(key, policy) {
            return Ok(None);
        }
        let (left, answer) = redecider.redecide(policy, held, Some(&backlog.before(entry, held.partition)), |all| {
            // Nothing is written, so an element needs only a key that no other has.
            let keys = (0..).map(|number| EntryKey(key.0, key.1 ^ number));
            (keys.zip(all.iter().filter_map(Queued::of)).collect(), then(all))
        })?;
        backlog.replace(key, &entry.record, left, held.partition);
        Ok(Some(answer))
    }

    /// Each output's route and digest, without the snapshot's digest and the mapping's name, which say only why it is there.
    fn copies<'d>(&self, decision: Option<&'d Decision<'_>>) -> Vec<(&'d str, Digest)> {
        let Some((decision, meaning)) = decision.and_then(|one| Some((one, one.meaning?))) else { return Vec::new() };
        let digest = &self.policy.trust(self.policy.rules()[meaning.mapping_index].authority).digest;
        let copy = |output: &Output<'_>| {
            let record = output.to_record(&decision.record());
            let headers = record.headers.iter().flat_map(|header| [Some(&*header.name), header.value.as_deref()]);
            let parts: Vec<_> = headers.chain([record.key.as_deref(), record.value.as_deref()]).flatten().collect();
            Digest::of([digest, meaning.mapping].iter().fold(parts.join(&0), |bytes, name| without(&bytes, name)))
        };
        let mut copies: Vec<_> = decision.outputs.iter().map(|output| (&*output.route.name, copy(output))).collect();
        copies.sort();
        copies
    }
}

fn without(bytes: &[u8], name: &str) -> Vec<u8> {
    match memchr::memmem::rfind(bytes, name.as_bytes()) {
        Some(start) => [&bytes[..start], &bytes[start + name.len()..]].concat(),
        None => bytes.to_vec(),
    }
}

/// Of two decisions with different fates.
fn effect_of(before: Option<&Decision<'_>>, after: Option<&Decision<'_>>) -> Effect {
    let is_held = |decision: Option<&Decision<'_>>| {
        decision.is_some_and(|decision| matches!(decision.outcome, Outcome::Quarantined | Outcome::DeadLettered))
    };
    let (old, new) = (destinations(before), destinations(after));
    if !old.is_empty() && new.iter().any(|destination| !old.contains(destination)) && !is_held(before) {
        Effect::SentElsewhere
    } else if is_held(after) && (!is_held(before) || new.len() < old.len()) {
        Effect::NewlyHeld
    } else if old == new && is_held(after) {
        Effect::HeldOtherwise
    } else if new.is_empty() {
        Effect::NewlyIgnored
    } else if old.iter().all(|destination| new.contains(destination)) {
        Effect::NewlyRouted
    } else {
        Effect::SentElsewhere
    }
}

/// Each route's name and topic, with the event's concept.
fn destinations<'a>(decision: Option<&'a Decision<'_>>) -> Vec<(&'a str, &'a str, &'a str)> {
    let Some((decision, meaning)) = decision.and_then(|decision| Some((decision, decision.meaning?))) else {
        return Vec::new();
    };
    let mut all: Vec<_> =
        decision.outputs.iter().map(|output| (&*output.route.name, &*output.route.topic, meaning.concept)).collect();
    all.sort();
    all
}

/// What becomes of an event, in words that are equal for equal fates.
fn fate(decision: Option<&Decision<'_>>) -> String {
    let Some(decision) = decision else { return "not read".to_owned() };
    let destinations = destinations(Some(decision));
    let routed = destinations.first().map(|(.., concept)| {
        let routes: Vec<_> = destinations.iter().map(|(route, topic, _)| format!("{route} ({topic})")).collect();
        format!("routed to {} as {concept}", routes.join(", "))
    });
    let other = decision.finding.as_ref().map(|finding| format!("{} as {}", decision.outcome, finding.reason));
    routed.into_iter().chain(other).collect::<Vec<_>>().join(", and ")
}
