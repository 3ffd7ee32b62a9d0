//! Triggers: from a route's records to a webhook, a workflow or a tool.
//!
//! All triggers share two threads. The `supervisor` follows the config, the group and the offsets, and the `pump` fetches.
//! Each trigger has a `share` of each partition: a state machine (`partition`), and a task for each key that has events under way.
//! A retraction first waits at its trigger's `gate`, until the other triggers' `backlogs` no longer have its copy.

mod backlogs;
mod budget;
mod call_limits;
mod changeover;
pub mod cursor;
mod dead_letter;
mod delivery;
mod drain;
mod edits;
mod fields;
mod gate;
mod group;
pub mod history;
mod job;
mod offsets;
pub mod partition;
mod personal;
mod pump;
mod redeliver;
mod retraction;
mod retry;
mod running;
mod secrets;
mod share;
mod shared_gate;
mod span;
mod supervisor;
mod target;
mod temporal;
mod tool;
mod webhook;
mod window;

use std::thread::{self, JoinHandle};

pub use edits::readings;
pub use fields::is_normalized;
pub use job::key_of_call;
pub use redeliver::redeliver;
use supervisor::Supervisor;
pub use target::vet;

use crate::{
    context::Context,
    stop::Stop,
    topics::{StateStore, Topics},
};

/// All running triggers. They follow the config as it reloads.
pub struct Triggers {
    finishing: Stop,
    supervisor: JoinHandle<anyhow::Result<()>>,
}

impl Triggers {
    /// Fixes where each new trigger starts before it returns, so call it before routing begins. It blocks.
    pub fn start(context: &Context, topics: &Topics, store: &StateStore) -> anyhow::Result<Self> {
        let finishing = Stop::default();
        let (supervisor, stop) = (Supervisor::start(context, topics, store, &finishing)?, context.stop.clone());
        let supervisor = thread::Builder::new().name("triggers".into()).spawn(move || {
            let _guard = stop.on_panic("the triggers' supervisor");
            supervisor.run()
        })?;
        Ok(Self { finishing, supervisor })
    }

    /// Ends them. Unless `stop` is raised, each first delivers up to its topic's end, and fails rather than wait past `waitFor`.
    pub fn finish(self) -> anyhow::Result<()> {
        self.finishing.raise();
        self.supervisor.join().unwrap_or_else(|_| Err(anyhow::anyhow!("the triggers' supervisor has panicked")))
    }
}
