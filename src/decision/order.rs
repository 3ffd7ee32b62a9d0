//! `order`: an event's key, and the routes that earlier held events of that key keep it from.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    Decision, Earlier,
    decider::Decider,
    owed::shares_a_concept,
    renames::{CurrentRoutes, recognize},
};
use crate::{
    ids::{Finding, Outcome, Reason, sentence},
    policy::{Order, Policy, Risk, Route},
    record::{
        Origin, Record,
        held::{Entry, OrderKey, Progress},
    },
    schema::{Allowed, SchemaRef, Trouble},
};

/// Stands for a whole partition, among the digests of keys. A clash of two digests only makes an event wait.
const WHOLE_PARTITION: u64 = u64::MAX;
const OWN_KEY_SEED: u64 = 0;
const KAFKA_KEY_SEED: u64 = 1;

/// An event's key under its input's `order`, and the Kafka key that stands in for one which cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OrderKeys {
    pub own: OrderKey,
    kafka: Option<u64>,
}

impl OrderKeys {
    pub const NONE: Self = Self { own: OrderKey::Absent, kafka: None };

    pub fn new(own: OrderKey, record: &Record<'_>) -> Self {
        Self { own, kafka: record.key.map(|key| xxh3_64_with_seed(key, KAFKA_KEY_SEED)) }
    }

    /// As far as they are known without reading the event.
    pub fn of_unread(order: &Order, record: &Record<'_>) -> Self {
        match order {
            Order::None => Self::NONE,
            Order::Key => Self { own: key_of(record.key), kafka: None },
            Order::By { .. } => Self::new(OrderKey::Unreadable, record),
        }
    }

    /// The name under which a held event blocks others. None if it has no order.
    pub fn filed_under(self) -> Option<u64> {
        match self.own {
            OrderKey::Absent => None,
            OrderKey::Unreadable => Some(self.kafka.unwrap_or(WHOLE_PARTITION)),
            OrderKey::Digest(digest) => Some(digest),
        }
    }

    /// The names under which held events block this one.
    pub fn blocked_by(self) -> impl Iterator<Item = u64> {
        let own = if let OrderKey::Digest(digest) = self.own { Some(digest) } else { None };
        [own, self.kafka, Some(WHOLE_PARTITION)].into_iter().flatten().filter(move |_| self.own != OrderKey::Absent)
    }
}

fn key_of(bytes: Option<&[u8]>) -> OrderKey {
    bytes.map_or(OrderKey::Absent, |bytes| OrderKey::Digest(xxh3_64_with_seed(bytes, OWN_KEY_SEED)))
}

/// What a held event may still owe.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Claim {
    /// It is held only because an earlier event is.
    pub is_follower: bool,
    /// None owes every route.
    progress: Option<Progress>,
}

impl Claim {
    fn new(reason: Option<Reason>, progress: impl FnOnce() -> Option<Progress>) -> Option<Self> {
        let holds_back = !matches!(reason, Some(Reason::RouteMissing | Reason::DuplicateConflict));
        holds_back.then(|| Self { is_follower: reason == Some(Reason::EarlierEventHeld), progress: progress() })
    }

    /// None for one that holds nothing back.
    pub fn of_entry(entry: &Entry<'_>) -> Option<Self> {
        Self::new(entry.reason.parse().ok(), || entry.known_progress())
    }

    pub fn of_decision(decision: &Decision<'_>) -> Option<Self> {
        let finding = decision.finding.as_ref().filter(|_| decision.outcome == Outcome::Quarantined)?;
        Self::new(Some(finding.reason), || decision.progress_when_held())
    }

    /// Whether any route that this follower owes is free of `blockers`.
    pub fn may_go_on(&self, policy: &Policy, blockers: &[Blocker]) -> bool {
        let barred: Vec<_> = blockers.iter().filter_map(|blocker| blocker.claim.barred(policy)).collect();
        let Some(progress) = self.progress.as_ref().filter(|_| !barred.is_empty()) else { return barred.is_empty() };
        let (_, owed) = recognize(&policy.settings().routes, &|name| policy.route_named(name), progress, &[]);
        owed.iter().flat_map(CurrentRoutes::places).any(|route| barred.iter().all(|one| !one.has(policy, *route)))
    }

    /// Whether a route that it names has another name or topic by now. After a second such change it would be unknown.
    pub fn is_outdated(&self, policy: &Policy) -> bool {
        let (routes, Some(progress)) = (&policy.settings().routes, &self.progress) else { return false };
        let (served, owed) = recognize(routes, &|name| policy.route_named(name), progress, &[]);
        progress.served.iter().zip(served).chain(progress.owed.iter().zip(owed)).any(|(known, today)| {
            let has_changed = |route: &Route| route.name != known.name || Some(&route.topic) != known.topic.as_ref();
            matches!(today.places(), [place] if has_changed(&routes[*place]))
        })
    }

    /// None if no route that it owes is left, which makes it a `route_missing` in all but name.
    fn barred(&self, policy: &Policy) -> Option<Barred> {
        let Some(progress) = &self.progress else { return Some(Barred::default()) };
        let (served, owed) = recognize(&policy.settings().routes, &|name| policy.route_named(name), progress, &[]);
        let places = |all: &[CurrentRoutes]| all.iter().flat_map(CurrentRoutes::places).copied().collect::<Vec<_>>();
        let (mut spared, owed) = (places(&served), places(&owed));
        if progress.concept.is_none() {
            // Format 1 names only the owed routes. Those of the same concept have had the event.
            let has_had_it = |other: &usize| {
                !owed.contains(other) && owed.iter().any(|route| shares_a_concept(policy, *route, *other))
            };
            spared.extend((0..policy.settings().routes.len()).filter(has_had_it));
        }
        (progress.owed.is_empty() || !owed.is_empty()).then_some(Barred { spared })
    }
}

/// If its meaning changes, a held event is owed to every route that has not had it. So it bars them all.
#[derive(Default)]
struct Barred {
    spared: Vec<usize>,
}

impl Barred {
    fn has(&self, policy: &Policy, route: usize) -> bool {
        policy.settings().routes[route].risk != Risk::ReadOnly && !self.spared.contains(&route)
    }
}

/// A held event that later ones of its key wait for. It lies in their partition.
#[derive(Clone, Debug, PartialEq)]
pub struct Blocker {
    pub offset: i64,
    pub element: Option<u32>,
    pub claim: Arc<Claim>,
    /// Where its entry lies, if that is known.
    pub quarantine_partition: Option<i32>,
}

/// Where an event of an ordered input stands in its key's queue.
pub struct Queue {
    keys: OrderKeys,
    /// Of the input's `by`.
    rule: Option<u32>,
    /// In source order.
    blockers: Vec<Blocker>,
    barred: Vec<Barred>,
    /// Why the key cannot be read.
    unreadable: Option<Finding>,
    quarantine_partition: Option<i32>,
}

impl Queue {
    pub(super) fn new(order: &Order, keys: OrderKeys, earlier: Option<&dyn Earlier>) -> Box<Self> {
        let rule = if let Order::By { rule, .. } = order { Some(*rule) } else { None };
        let quarantine_partition = earlier.and_then(Earlier::quarantine_partition);
        Box::new(Self { keys, rule, blockers: Vec::new(), barred: Vec::new(), unreadable: None, quarantine_partition })
    }

    /// Why a route that would take the event may not have it yet.
    pub(super) fn objection(&self, policy: &Policy, route: usize, record: &Record<'_>) -> Option<Finding> {
        if let Some(finding) = &self.unreadable {
            return Barred::default().has(policy, route).then(|| finding.clone());
        }
        let (blocker, _) = self.blockers.iter().zip(&self.barred).find(|(_, barred)| barred.has(policy, route))?;
        let origin = Origin { offset: blocker.offset, element: blocker.element, ..record.origin() };
        let name = &policy.settings().routes[route].name;
        Some(Reason::EarlierEventHeld.because(format!("Route `{name}` has yet to get {origin}, which is held")))
    }
}

impl<'a> Decider<'_, '_, 'a> {
    /// Gives an event of an ordered input its queue, unless it needs none. `allowed` is its mapping's, if it has one.
    pub(super) fn enqueue(&self, decision: &mut Decision<'a>, allowed: &Allowed) -> Result<(), SchemaRef> {
        let (order, record, earlier) = (&self.input.order, self.event.record(), self.options.earlier);
        let holding = earlier.filter(|earlier| earlier.holds_any());
        let (keys, unreadable) = match order.binding() {
            None if holding.is_none() => return Ok(()),
            None => (OrderKeys::of_unread(order, record), None),
            Some(binding) => match self.bound_bytes(binding, &self.reading(allowed)) {
                Ok(bytes) => (OrderKeys::new(key_of(bytes.as_deref()), record), None),
                Err(trouble) => (OrderKeys::of_unread(order, record), Some(unreadable("order", trouble)?)),
            },
        };
        let mut queue = Queue::new(order, keys, earlier);
        queue.unreadable = unreadable;
        let mut blockers = holding.map(|earlier| earlier.blockers(record, keys)).unwrap_or_default();
        blockers.sort_by_key(|blocker| (blocker.offset, blocker.element));
        (queue.barred, queue.blockers) =
            blockers.into_iter().filter_map(|blocker| Some((blocker.claim.barred(self.policy)?, blocker))).unzip();
        let behind_them = queue.blockers.last().and_then(|last| last.quarantine_partition);
        queue.quarantine_partition = behind_them.or(queue.quarantine_partition);
        decision.queue = Some(queue);
        Ok(())
    }
}

/// Why the `by` of an input's `order` or `dedupe` gives nothing. A broken payload is for the mapping to judge.
pub(super) fn unreadable(key: &str, trouble: Trouble) -> Result<Finding, SchemaRef> {
    let finding = trouble.into_finding()?;
    let reason = Some(finding.reason).filter(|reason| reason.outcome() != Outcome::DeadLettered);
    let cause = format!("The `by` of the input's `{key}` cannot be read. {}", sentence(&finding.cause));
    Ok(reason.unwrap_or(Reason::PayloadUnreadable).because(cause))
}

impl Decision<'_> {
    /// Known for every quarantined event of an ordered input.
    pub fn order_keys(&self) -> Option<OrderKeys> {
        self.queue.as_ref().map(|queue| queue.keys)
    }

    /// For an event of an ordered input.
    pub fn has_order_key(&self) -> bool {
        self.order_keys().map_or_else(|| self.record().key.is_some(), |keys| keys.own != OrderKey::Absent)
    }

    /// The earlier events of its key that are held, in source order.
    pub fn blockers(&self) -> &[Blocker] {
        self.queue.as_ref().map_or(&[], |queue| &queue.blockers)
    }

    /// Where its entry has to go, if that is known.
    pub fn quarantine_partition(&self) -> Option<i32> {
        self.queue.as_ref()?.quarantine_partition
    }

    pub(super) fn order_mark(&self) -> Option<(u32, OrderKey)> {
        self.queue.as_ref().and_then(|queue| Some((queue.rule?, queue.keys.own)))
    }
}
