//! What is routed in a history, and under which policies.

use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use serde_json::json;

use crate::{
    config::{Config, Guarantee},
    policy::{Input, Policy, Settings},
    record::{Header, OwnedRecord},
    store::InForce,
    trust::{Authority, Snapshot},
};

/// Each snapshot after the first maps one more type.
pub const LAST_SNAPSHOT: usize = 2;
/// What the route `a`, which the trigger reads, is called in turn.
pub const NAMES_OF_A: [&str; 3] = ["a", "a-renamed", "a-renamed-again"];
/// The size limit of the topic `b`.
pub const LIMIT_OF_B: usize = 1500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    A,
    B,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    OneRoute,
    TwoRoutes,
    /// Quarantined until this snapshot, and then released to both routes.
    Late(usize),
    /// The route `a` takes it at once, and `b` from the last snapshot on.
    LateForB,
    /// Under an `order`, it is discarded once the faults have healed.
    Unmapped,
    Malformed,
    /// It has the identity of this earlier event, and its content.
    Resend(u8),
    /// The same with another type.
    Conflict(u8),
}

/// The keys that the input has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InputKeys {
    pub order: bool,
    pub dedupe: bool,
}

impl InputKeys {
    fn inputs(self) -> Vec<Input> {
        // A value is its event's number, which a resend does not share.
        let dedupe = self.dedupe.then(|| json!({"within": "1h", "ignoring": ["data", "dataschema"]}));
        let order = if self.order { "key" } else { "none" };
        serde_json::from_value(json!([{"topic": "input", "order": order, "dedupe": dedupe}])).unwrap()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    None,
    /// Its copy on the route `b` is refused, with its whole batch, for a cause that no setting foretells.
    Refused,
    /// It is over the size limit of the topic `b`.
    Large,
    NeedsRegistry,
}

#[derive(Clone, Copy, Debug)]
pub struct InputEvent {
    pub number: u8,
    pub key: u8,
    pub fate: Fate,
    pub quirk: Quirk,
    event_type: &'static str,
}

impl Fate {
    pub fn routes(self) -> &'static [Route] {
        match self {
            Self::OneRoute => &[Route::A],
            Self::TwoRoutes | Self::Late(_) | Self::LateForB => &[Route::A, Route::B],
            Self::Unmapped | Self::Malformed | Self::Resend(_) | Self::Conflict(_) => &[],
        }
    }
}

impl InputEvent {
    /// The one that comes after the `earlier` ones.
    pub fn random(earlier: &[Self], keys: InputKeys, has_refusals: bool, random: &mut fastrand::Rng) -> Self {
        let number = earlier.len() as u8;
        let first = earlier.get(random.usize(..=earlier.len())).filter(|first| !first.fate.routes().is_empty());
        match (first.filter(|_| keys.dedupe), random.u8(..8)) {
            (Some(first), 0..3) => return Self { number, fate: Fate::Resend(first.number), ..*first },
            (Some(first), 3) => {
                return Self { number, fate: Fate::Conflict(first.number), event_type: "other", ..*first };
            }
            _ => {}
        }
        let fate = match random.u8(..20) {
            0..2 if keys.order => Fate::LateForB,
            0..7 => Fate::OneRoute,
            7..14 => Fate::TwoRoutes,
            14..18 => Fate::Late(random.usize(1..=LAST_SNAPSHOT)),
            18 => Fate::Unmapped,
            _ => Fate::Malformed,
        };
        let quirk = match random.u8(..10) {
            0 if has_refusals => Quirk::Refused,
            1 if has_refusals => Quirk::Large,
            2 | 3 => Quirk::NeedsRegistry,
            _ => Quirk::None,
        };
        let event_type = match fate {
            Fate::TwoRoutes => "two",
            Fate::Late(snapshot) => ["late-1", "late-2"][snapshot - 1],
            Fate::LateForB => "late-for-b",
            Fate::Unmapped => "unmapped",
            _ => "one",
        };
        Self { number, key: random.u8(..4), fate, quirk, event_type }
    }

    /// Every byte of its value is its number.
    pub fn record(&self) -> OwnedRecord {
        let id = if let Fate::Resend(first) | Fate::Conflict(first) = self.fate { first } else { self.number };
        let mut headers = vec![
            Header::text("ce_specversion", "1.0"),
            Header::text("ce_source", "/s"),
            Header::text("ce_type", self.event_type),
        ];
        headers.extend((self.fate != Fate::Malformed).then(|| Header::text("ce_id", id.to_string())));
        let value = vec![self.number; if self.quirk == Quirk::Large { LIMIT_OF_B } else { 1 }];
        OwnedRecord { key: Some(vec![self.key]), value: Some(value), headers, ..OwnedRecord::default() }
    }
}

/// The snapshot and the config that an instance has loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Edition {
    pub snapshot: usize,
    /// A place in `NAMES_OF_A`.
    pub name_of_a: usize,
    /// Whether the route `b` writes to the topic `a`, among the trigger's events.
    pub has_moved_b: bool,
    pub keys: InputKeys,
}

impl Edition {
    pub fn in_force(self) -> Arc<InForce> {
        const COUNT: usize = 24 * (LAST_SNAPSHOT + 1);
        static ALL: [OnceLock<Arc<InForce>>; COUNT] = [const { OnceLock::new() }; COUNT];
        let flags = [self.has_moved_b, self.keys.order, self.keys.dedupe];
        let number =
            flags.iter().fold(self.snapshot * 3 + self.name_of_a, |number, flag| 2 * number + usize::from(*flag));
        ALL[number].get_or_init(|| Arc::new(self.compile(number as u64))).clone()
    }

    fn compile(self, generation: u64) -> InForce {
        let concept =
            |id| json!({"id": id, "kind": "event", "status": "stable", "properties": {"ok": {"type": "boolean"}}});
        let mapping = |(id, to)| {
            let is_bound = id != "late-for-b" || self.snapshot == LAST_SNAPSHOT;
            let bind = if is_bound { json!({"ok": {"const": true}}) } else { json!({}) };
            json!({"id": id, "match": {"type": id}, "concept": to, "relation": "exactMatch", "bind": bind})
        };
        let of_two = ["two", "late-for-b", "late-1", "late-2"].map(|id| (id, "urn:sim:two"));
        let mapped = [("one", "urn:sim:one")].into_iter().chain(of_two).take(3 + self.snapshot);
        let content = json!({
            "concepts": (["urn:sim:one", "urn:sim:two"].map(concept)),
            "mappings": mapped.map(mapping).collect::<Vec<_>>(),
        });
        let mut snapshot =
            Snapshot::unsigned("urn:sim", serde_json::from_value(content).unwrap(), Timestamp::UNIX_EPOCH);
        snapshot.manifest.sequence = self.snapshot as u64;
        let routes = json!([
            {"name": NAMES_OF_A[self.name_of_a], "concept": "urn:sim:*", "topic": "a"},
            {"name": "b", "concept": "urn:sim:two", "topic": if self.has_moved_b { "a" } else { "b" }, "where": {"property.ok": true}},
        ]);
        let (routes, inputs) = (serde_json::from_value(routes).unwrap(), self.keys.inputs());
        let settings = Settings { routes, inputs, ..Settings::default() };
        let policy = Policy::compile(vec![Authority::believed(snapshot)], settings).unwrap();
        // With no registry, it is never given a task.
        static IDLE: std::sync::LazyLock<tokio::runtime::Runtime> =
            std::sync::LazyLock::new(|| tokio::runtime::Builder::new_current_thread().build().unwrap());
        let in_force = crate::store::Verified { config: Config::default(), policy }.with_registries(IDLE.handle());
        InForce { generation, ..in_force.unwrap() }
    }
}

/// What a writer is made from. With `has_small_queue`, a few unacknowledged records fill it.
pub fn config(is_exactly_once: bool, keys: InputKeys, has_small_queue: bool) -> Config {
    let guarantee = if is_exactly_once { Guarantee::ExactlyOnce } else { Guarantee::AtLeastOnce };
    let mut config = Config { guarantee, inputs: keys.inputs(), ..Config::default() };
    config.kafka.properties.extend(has_small_queue.then(|| ("queue.buffering.max.messages".to_owned(), "3".into())));
    config
}
