//! The marks on the state topic by which a repair, or a replay, knows what earlier repairs have done for an event.

use anyhow::{Context as _, ensure};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::{
    ids::excerpt,
    kafka::State,
    policy::{Policy, Route},
    record::{Origin, OwnedRecord, Record},
    topics::state_value,
};

const PREFIX: &str = "repaired/";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mark {
    pub format: u32,
    /// Of the input record, in milliseconds. It tells an input that has been created anew, whose offsets start again.
    pub timestamp: Option<i64>,
    /// The lowest in which no copy has been retracted.
    pub generation: u32,
    /// Whether the event was routed anew, as opposed to only retracted.
    pub corrected: bool,
    /// The `TOPIC/PARTITION/OFFSET` of each copy.
    pub retracted: Vec<String>,
    /// The routes whose right copy is a correction, or would have to be one.
    pub routes: Vec<RouteGeneration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RouteGeneration {
    pub name: String,
    pub topic: String,
    pub generation: u32,
}

/// The generation in which one route has had each repaired event, by its origin and with its timestamp.
#[derive(Default)]
pub struct Generations(HashMap<Origin<'static>, (u32, Option<i64>)>);

impl Generations {
    /// A route is known by its name or, if the config has lost the name in a mark, by its topic.
    pub fn load(state: &State, policy: &Policy, route: &Route) -> anyhow::Result<Self> {
        let mut all = Self::default();
        let is_it = |one: &&RouteGeneration| {
            one.name == route.name || one.topic == route.topic && policy.route_named(&one.name).is_none()
        };
        scan(state, &mut |origin, mark| {
            all.0.extend(mark.routes.iter().find(is_it).map(|one| (origin, (one.generation, mark.timestamp))));
            Ok(())
        })?;
        Ok(all)
    }

    pub fn of(&self, record: &Record<'_>) -> Option<u32> {
        let (generation, timestamp) = (!self.0.is_empty()).then(|| self.0.get(&record.origin().in_generation(0)))??;
        (*timestamp == record.timestamp).then_some(*generation)
    }
}

impl Mark {
    pub fn record(&self, state: &State, original: &Origin<'_>) -> OwnedRecord {
        state.record(&format!("{PREFIX}{original}"), Some(&state_value(self)))
    }
}

/// Visits each mark that an event has had, the oldest first.
pub fn scan(state: &State, visit: &mut dyn FnMut(Origin<'static>, Mark) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let mut visited = Ok(());
    state.scan(PREFIX, &mut |key, value| {
        if let (Ok(()), Some(value)) = (&visited, value) {
            visited = read(key, value).and_then(|(origin, mark)| visit(origin, mark));
        }
    })?;
    visited
}

/// To pass over a mark would repeat its retractions.
fn read(key: &str, value: &[u8]) -> anyhow::Result<(Origin<'static>, Mark)> {
    let fault = || format!("the state record `{}` is damaged, or of a later semroute", excerpt(key));
    let mark: Mark = serde_json::from_slice(value).with_context(fault)?;
    ensure!(mark.format == 1, fault());
    Ok((key[PREFIX.len()..].parse().ok().with_context(fault)?, mark))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decision::correction_id;

    #[test]
    fn the_frozen_mark_opens_and_a_correction_gets_the_id_that_it_had() {
        let frozen: serde_json::Value =
            serde_json::from_str(include_str!("../../tests/frozen/state-repaired.v1.json")).unwrap();
        let (origin, mark) = read(frozen["key"].as_str().unwrap(), frozen["value"].to_string().as_bytes()).unwrap();
        let routes = vec![RouteGeneration { name: "archived".into(), topic: "archive".into(), generation: 1 }];
        let retracted = vec!["deletions/1/17".to_owned()];
        assert_eq!(
            mark,
            Mark { format: 1, timestamp: Some(1_790_000_000_000), generation: 1, corrected: true, retracted, routes }
        );
        let own = origin.in_generation(mark.generation).text();
        assert_eq!([&own, &correction_id("/shop", "1042", &own)], [&frozen["origin"], &frozen["id"]]);
        assert!(read("repaired/in/0/1", frozen["value"].to_string().replace(":1,", ":2,").as_bytes()).is_err());
    }
}
