//! What is routed in a history, and under which policies.

use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use serde_json::json;

use crate::{
    config::{Config, Guarantee},
    policy::{Policy, Settings},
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
    Unmapped,
    Malformed,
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
}

impl Fate {
    pub fn routes(self) -> &'static [Route] {
        match self {
            Self::OneRoute => &[Route::A],
            Self::TwoRoutes | Self::Late(_) => &[Route::A, Route::B],
            Self::Unmapped | Self::Malformed => &[],
        }
    }
}

impl InputEvent {
    pub fn random(number: u8, has_refusals: bool, random: &mut fastrand::Rng) -> Self {
        let fate = match random.u8(..20) {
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
        Self { number, key: random.u8(..4), fate, quirk }
    }

    /// Every byte of its value is its number.
    pub fn record(&self) -> OwnedRecord {
        let event_type = match self.fate {
            Fate::OneRoute | Fate::Malformed => "one",
            Fate::TwoRoutes => "two",
            Fate::Late(snapshot) => ["late-1", "late-2"][snapshot - 1],
            Fate::Unmapped => "unmapped",
        };
        let mut headers = vec![
            Header::text("ce_specversion", "1.0"),
            Header::text("ce_source", "/s"),
            Header::text("ce_type", event_type),
        ];
        headers.extend((self.fate != Fate::Malformed).then(|| Header::text("ce_id", self.number.to_string())));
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
}

impl Edition {
    pub fn in_force(self) -> Arc<InForce> {
        static ALL: LazyLock<Vec<Arc<InForce>>> = LazyLock::new(|| {
            let edition =
                |number| Edition { snapshot: number / 6, name_of_a: number / 2 % 3, has_moved_b: number % 2 == 1 };
            (0..6 * (LAST_SNAPSHOT + 1)).map(|number| Arc::new(edition(number).compile(number as u64))).collect()
        });
        ALL[self.snapshot * 6 + self.name_of_a * 2 + usize::from(self.has_moved_b)].clone()
    }

    fn compile(self, generation: u64) -> InForce {
        let concept = |id| json!({"id": id, "kind": "event", "status": "stable"});
        let mapping = |(id, to)| json!({"id": id, "match": {"type": id}, "concept": to, "relation": "exactMatch"});
        let mapped =
            [("one", "urn:sim:one"), ("two", "urn:sim:two"), ("late-1", "urn:sim:two"), ("late-2", "urn:sim:two")];
        let content = json!({
            "concepts": (["urn:sim:one", "urn:sim:two"].map(concept)),
            "mappings": mapped[..2 + self.snapshot].iter().copied().map(mapping).collect::<Vec<_>>(),
        });
        let mut snapshot =
            Snapshot::unsigned("urn:sim", serde_json::from_value(content).unwrap(), Timestamp::UNIX_EPOCH);
        snapshot.manifest.sequence = self.snapshot as u64;
        let routes = json!([
            {"name": NAMES_OF_A[self.name_of_a], "concept": "urn:sim:*", "topic": "a"},
            {"name": "b", "concept": "urn:sim:two", "topic": if self.has_moved_b { "a" } else { "b" }},
        ]);
        let settings = Settings { routes: serde_json::from_value(routes).unwrap(), ..Settings::default() };
        let policy = Policy::compile(vec![Authority::believed(snapshot)], settings).unwrap();
        InForce { config: Config::default(), policy, generation }
    }
}

/// What a writer is made from. With `has_small_queue`, a few unacknowledged records fill it.
pub fn config(is_exactly_once: bool, has_small_queue: bool) -> Config {
    let guarantee = if is_exactly_once { Guarantee::ExactlyOnce } else { Guarantee::AtLeastOnce };
    let mut config = Config { guarantee, ..Config::default() };
    config.kafka.properties.extend(has_small_queue.then(|| ("queue.buffering.max.messages".to_owned(), "3".into())));
    config
}
