//! The state topic as probation's ledger, and the thread that keeps a service in step with it.

use std::{collections::BTreeSet, sync::Arc, thread, time::Duration};

use anyhow::{Context as _, ensure};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};

use crate::{
    config::Config,
    context::Context,
    ids::Digest,
    kafka::{self, StateView},
    repair,
    store::{self, InForce, Ledger, ProbationKeeper, Role},
    telemetry::{Part, Throttle},
    topics::{StateRecords, StateStore, Topics, state_value},
    trust::{History, Outline},
};

const HISTORIES: &str = "probation/";
const OUTLINES: &str = "probation-outline/";
/// In base64 it stays well below a broker's usual limit on a record.
const PART_BYTES: usize = 384 << 10;
/// How soon a change of policy is recorded.
const TICK: Duration = Duration::from_millis(100);
/// Between two looks at the ledger.
const TICKS_OF_REST: u32 = 10;
const UNREAD: &str = "what is on probation cannot be read from the state topic";

#[derive(Serialize, Deserialize)]
struct OutlinePart {
    format: u32,
    prints: String,
}

fn key_of_part(authority: &str, digest: Digest, part: usize) -> String {
    format!("{OUTLINES}{authority}#{}/{part}", digest.hex())
}

impl Ledger for StateView {
    fn history(&self, authority: &str) -> anyhow::Result<Option<History>> {
        let key = format!("{HISTORIES}{authority}");
        let history: Option<History> = self.get(&key)?;
        ensure!(history.as_ref().is_none_or(History::is_sound), "the record `{key}` is damaged: its stages are amiss");
        Ok(history)
    }

    fn outline(&self, authority: &str, digest: Digest) -> Option<Outline> {
        let part = |part| {
            let OutlinePart { prints, .. } = self.get(&key_of_part(authority, digest, part)).ok()??;
            BASE64_STANDARD.decode(prints).ok()
        };
        Outline::read(&(0..).map_while(part).collect::<Vec<_>>().concat(), digest)
    }
}

impl Ledger for StateStore {
    fn history(&self, authority: &str) -> anyhow::Result<Option<History>> {
        self.read()?.history(authority)
    }

    fn outline(&self, authority: &str, digest: Digest) -> Option<Outline> {
        self.as_last_read().outline(authority, digest)
    }

    fn keep(&self, authority: &str, news: Option<&History>, outlines: &[&Outline]) -> anyhow::Result<()> {
        let (view, prefix) = (self.as_last_read(), format!("{OUTLINES}{authority}#"));
        let stored: BTreeSet<_> = view.names_under(&prefix).map(|name| format!("{prefix}{name}")).collect();
        drop(view);
        let mut parts = StateRecords::new();
        for outline in outlines {
            for (part, bytes) in outline.bytes().chunks(PART_BYTES).enumerate() {
                let key = key_of_part(authority, outline.digest, part);
                if !stored.contains(&key) {
                    parts.insert(key, state_value(&OutlinePart { format: 1, prints: BASE64_STANDARD.encode(bytes) }));
                }
            }
        }
        // First, so that whoever reads the history finds them.
        if !parts.is_empty() {
            self.write(&parts)?;
        }
        if let Some(history) = news {
            self.write(&[(format!("{HISTORIES}{authority}"), state_value(history))].into())?;
            let is_needed = |key: &String| history.stages.iter().any(|stage| key.contains(&stage.rules.hex()));
            stored.into_iter().filter(|key| !is_needed(key)).for_each(|key| self.delete_later(key));
        }
        Ok(())
    }
}

/// For a router, before it decides anything: it cannot go without knowing what the fleet holds back.
pub fn start(context: &Context, keeper: ProbationKeeper, state: &StateStore) -> anyhow::Result<()> {
    let has_met = match keeper.meet(state) {
        Err(error) if context.live.load().config.has_probation() => {
            return Err(error.context("probation cannot be kept on the state topic"));
        }
        met => met.is_ok(),
    };
    Ok(keep_meeting(context, keeper, state.clone(), has_met)?)
}

/// For `serve`, which follows a router that shares its state folder.
pub fn look_on(context: &Context, keeper: ProbationKeeper) -> std::io::Result<()> {
    keep_meeting(context, keeper, store::folder_ledger(&context.config), false)
}

/// The thread is not waited for: it may be waiting for a broker, and the next start takes up what it leaves.
fn keep_meeting(
    context: &Context,
    keeper: ProbationKeeper,
    ledger: impl Ledger + Send + 'static,
    has_met: bool,
) -> std::io::Result<()> {
    let (live, stop) = (context.live.clone(), context.stop.clone());
    let run = move || {
        let _guard = stop.on_panic("the thread that keeps probation");
        // A reload may have come since the first meeting, unless this is still the first policy.
        let (throttle, mut seen, mut is_owed, mut ticks) = (Throttle::default(), 0, !has_met, 0);
        while !stop.is_raised() {
            let (generation, has_probation) = (live.load().generation, live.load().config.has_probation());
            ticks += 1;
            if std::mem::replace(&mut seen, generation) != generation
                || ticks >= TICKS_OF_REST && (has_probation || is_owed)
            {
                let failure = keeper.meet(&ledger).err().map(|error| format!("{error:#}"));
                (is_owed, ticks) = (failure.is_some(), 0);
                let failure = failure.filter(|_| has_probation);
                if let Some(failure) = failure.as_ref().filter(|_| throttle.admit("probation").is_some()) {
                    tracing::warn!("no change can pass its probation: {failure}");
                }
                Part::Probation.set(failure);
            }
            stop.sleep(TICK);
        }
    };
    thread::Builder::new().name("probation".into()).stack_size(crate::context::STACK_BYTES).spawn(run).map(drop)
}

/// For a command: puts its policy on the fleet's probation.
pub fn heed_fleet(in_force: &mut InForce) -> anyhow::Result<()> {
    if !in_force.config.has_probation() {
        return Ok(());
    }
    let topics = Topics::connect(&Arc::new(Config::clone(&in_force.config))).context(UNREAD)?;
    let mut view = StateView::new(topics.state(), &[HISTORIES, OUTLINES]);
    view.refresh().context(UNREAD)?;
    store::heed_probation(in_force, &view, Role::Command).context(UNREAD)
}

/// For a command that sends events on. A state topic that cannot be read stops only one whose config has a probation.
pub fn heed_routers(in_force: &mut InForce) -> anyhow::Result<()> {
    if in_force.config.authorities.iter().any(|authority| authority.probation.is_none()) {
        let topics = Topics::connect(&Arc::new(Config::clone(&in_force.config)))?;
        match repair::ensure_same_probation(in_force, topics.state()) {
            Err(error) if !error.is::<kafka::Error>() => return Err(error),
            _ => {}
        }
    }
    heed_fleet(in_force)
}

/// For a command without a broker. It gives a sentence on each authority of whose probation it knows nothing.
pub fn heed_folder(in_force: &mut InForce) -> Vec<String> {
    let folder = store::folder_ledger(&in_force.config);
    let damage = store::heed_probation(in_force, &folder, Role::Onlooker).err().map(|error| format!("{error:#}"));
    let each = in_force.config.authorities.iter().zip(in_force.policy.authorities());
    let unknown = each.filter(|(config, authority)| config.probation.is_some() && authority.probation.is_none());
    let told = unknown.map(|(config, _)| {
        format!(
            "{} has a `probation`, and no router has left its history in the state folder, so every change is taken to \
             have passed here: `semroute status` tells what is pending",
            config.id
        )
    });
    damage.into_iter().chain(told).collect()
}
