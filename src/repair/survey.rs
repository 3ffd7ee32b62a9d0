//! Gathering what Kafka knows of the events in question: their copies on every route, their entries and their marks.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    Guard, Repair, Tell,
    calls::Calls,
    copy::{SentCopy, origin_of, original_timestamp},
    late::Lateness,
    report::{Item, Kind},
    sorted::{Sorted, Unsorted},
};
use crate::{
    config::Side,
    event::Event,
    holding::{self, Filter, Held, Holding, HoldingTopic, Redecider},
    kafka::{At, Partition, Range},
    past::{
        Stretch,
        repaired::{self, Mark},
        scan,
    },
    policy::Policy,
    record::{Header, Origin, ROUTE_HEADER, Record, held::Owes},
};

/// Something that is known of one input record, or of an element of it.
#[derive(Serialize, Deserialize)]
pub enum Fact {
    Copy(Box<SentCopy>),
    Marked(Option<u32>, Mark),
    /// An entry still owes it to some route.
    Held(Option<u32>),
    Undelivered(Undelivered),
}

/// A copy that waits among the dead letters for a trigger.
#[derive(Serialize, Deserialize)]
pub struct Undelivered {
    pub trigger: String,
    /// As the copy has them.
    pub origin: String,
    pub route: String,
    pub snapshot: String,
    /// The key and value of the state record that would keep a redrive from sending it.
    pub served_mark: (Option<Vec<u8>>, Option<Vec<u8>>),
}

/// The stretch of each input partition in which the events in question lie.
pub struct Scope {
    /// Sorted by partition.
    pub ranges: Vec<Range>,
}

impl Scope {
    /// Facts are sorted by this.
    pub fn key(range: usize, offset: i64) -> u128 {
        (range as u128) << 64 | offset as u128
    }

    fn place_of(&self, original: &Origin<'_>) -> Option<usize> {
        let wanted = (&*original.topic, original.partition);
        self.ranges.binary_search_by(|range| (&*range.partition.topic, range.partition.number).cmp(&wanted)).ok()
    }

    fn key_of(&self, original: &Origin<'_>) -> Option<u128> {
        let has_it = |place: &usize| (self.ranges[*place].from..self.ranges[*place].to).contains(&original.offset);
        self.place_of(original).filter(has_it).map(|place| Self::key(place, original.offset))
    }
}

pub struct Survey<'a> {
    pub repair: Repair<'a>,
    pub policy: &'a Policy,
    pub redecider: &'a Redecider,
    pub calls: &'a Calls<'a>,
}

impl Survey<'_> {
    /// `dropped` is where an `ignore` record may have dropped events.
    pub fn take(
        &self,
        dropped: &[Range],
        lateness: Option<&mut Lateness>,
        guard: &mut Guard<'_>,
        tell: &mut Tell<'_>,
    ) -> anyhow::Result<(Scope, Sorted<Fact>)> {
        let (scope, mut facts) = (self.find_scope(dropped, guard, tell)?, Unsorted::new());
        if !scope.ranges.is_empty() {
            // Entries come first: one that has left by now has its copies below the watermarks that are asked for next.
            self.gather_entries(&scope, &mut facts, guard)?;
            self.gather_copies(&scope, &mut facts, lateness, guard)?;
            repaired::scan(&self.repair.topics.state(), &mut |origin, mark| {
                guard.go_on()?;
                scope.key_of(&origin).map_or(Ok(()), |key| facts.push(key, &Fact::Marked(origin.element, mark)))
            })?;
        }
        Ok((scope, facts.sort()?))
    }

    /// Up to the high watermarks, so that a transaction which another writer has open hides nothing after it.
    fn read_routes(&self, from: At, visit: &mut dyn FnMut(&Record<'_>) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let (admin, former) = (self.repair.topics.admin(Side::Destination), &self.repair.request.former_topics);
        let names: BTreeSet<_> = self.policy.settings().routes.iter().map(|route| &route.topic).chain(former).collect();
        let mut ranges = Vec::new();
        for name in names {
            let of_topic = admin.ranges(name, from, At::HighWatermark)?;
            anyhow::ensure!(!of_topic.is_empty() || !former.contains(name), "the topic {name} does not exist");
            ranges.extend(of_topic);
        }
        scan(admin, &ranges, visit)
    }

    fn is_suspect(&self, copy: &Event<'_>) -> bool {
        let request = self.repair.request;
        copy.attribute("semanticmapping").is_some_and(|mapping| request.names(mapping))
            && request.stretch.has_time_of(copy.record())
            && request.snapshot.is_none_or(|digest| copy.attribute("semanticsnapshot") == Some(&digest.to_string()))
    }

    fn find_scope(&self, dropped: &[Range], guard: &mut Guard<'_>, tell: &mut Tell<'_>) -> anyhow::Result<Scope> {
        let mut spans: BTreeMap<_, _> = dropped.iter().map(|one| (one.partition.clone(), (one.from, one.to))).collect();
        self.read_routes(self.repair.request.stretch.start(), &mut |record| {
            guard.go_on()?;
            let is_suspect = || Event::read(record).is_ok_and(|copy| self.is_suspect(&copy));
            let Some(origin) = origin_of(record).filter(|_| is_suspect()) else { return Ok(()) };
            let Origin { topic, partition, offset, .. } = origin.original();
            if !self.policy.settings().inputs.iter().any(|input| input.reads(&topic)) {
                // Another router may write to the same topic, and have another mind.
                let route = record.header(ROUTE_HEADER).and_then(Header::value_text);
                return tell(&Item::new(Kind::LeftAlone, route, &origin.text()).because("other_input"));
            }
            let next = offset.saturating_add(1);
            let (from, to) = spans.entry(Partition::new(&topic, partition)).or_insert((offset, next));
            (*from, *to) = (offset.min(*from), next.max(*to));
            Ok(())
        })?;
        Ok(Scope { ranges: spans.into_iter().map(|(partition, (from, to))| Range { partition, from, to }).collect() })
    }

    fn gather_entries(&self, scope: &Scope, facts: &mut Unsorted<Fact>, guard: &mut Guard<'_>) -> anyhow::Result<()> {
        for shelf in [HoldingTopic::Quarantine, HoldingTopic::DeadLetter] {
            Holding::open(self.repair.topics, shelf)?.for_each(&Filter::default(), &mut |held| {
                guard.go_on()?;
                let key = scope.key_of(&held.entry.record.origin().original());
                key.zip(self.fact_of(held)).map_or(Ok(()), |(key, fact)| facts.push(key, &fact))
            })?;
        }
        Ok(())
    }

    fn fact_of(&self, held: &Held<'_>) -> Option<Fact> {
        let record = &held.entry.record;
        let Owes::Trigger(trigger) = held.entry.owes else { return Some(Fact::Held(record.element)) };
        let mark = holding::marks::mark(&self.repair.topics.state(), held);
        Some(Fact::Undelivered(Undelivered {
            trigger: trigger.to_owned(),
            origin: record.origin().text(),
            route: record.header(ROUTE_HEADER)?.value_text()?.to_owned(),
            snapshot: Event::read(record).ok()?.attribute("semanticsnapshot")?.to_owned(),
            served_mark: (mark.key, mark.value),
        }))
    }

    /// From the topics' beginnings, since an event's right copy may be much older than a wrong one that was released.
    fn gather_copies(
        &self,
        scope: &Scope,
        facts: &mut Unsorted<Fact>,
        mut lateness: Option<&mut Lateness>,
        guard: &mut Guard<'_>,
    ) -> anyhow::Result<()> {
        let routes = &self.policy.settings().routes;
        let faults: Vec<_> = routes.iter().map(|route| self.repair.context.config.retractions_fault(route)).collect();
        let from_then_on = Stretch { until: None, ..self.repair.request.stretch };
        self.read_routes(At::Beginning, &mut |record| {
            guard.go_on()?;
            let Some(origin) = origin_of(record) else { return Ok(()) };
            let Some(key) = scope.key_of(&origin.original()) else {
                let lateness = lateness.as_mut().filter(|_| from_then_on.has_time_of(record));
                let place = (record.topic, record.key);
                return lateness
                    .map_or(Ok(()), |one| one.note_copy(place, &origin.original(), original_timestamp(record)));
            };
            let Ok(event) = Event::read(record) else { return Ok(()) };
            let Some(mut copy) = SentCopy::read(&event, &origin, self.policy, self.redecider) else { return Ok(()) };
            if self.is_suspect(&event) {
                if let Some(fault) = copy.route.and_then(|place| faults[place].as_ref()) {
                    anyhow::bail!("{fault}");
                }
                copy.idempotency_keys = self.calls.idempotency_keys(copy.route_name(self.policy), record)?;
                copy.is_suspect = true;
            }
            facts.push(key, &Fact::Copy(Box::new(copy)))
        })
    }
}
