//! Triggers: from a route's records to a webhook, a workflow or a tool.
//!
//! Each trigger has a thread that reads its topic (`reader`), and a task for each key with events under way (`share`).

mod courier;
mod dead_letter;
mod fields;
mod job;
mod pace;
mod reader;
mod redeliver;
mod secrets;
mod share;
mod supervisor;
mod target;
mod temporal;
mod tool;
mod verdict;
mod webhook;
mod window;

use std::thread::{self, JoinHandle};

pub use redeliver::redeliver;
use supervisor::Supervisor;
pub use target::vet;

use crate::{router::Context, telemetry::Stop};

/// All running triggers. They follow the config as it reloads.
pub struct Triggers {
    finishing: Stop,
    supervisor: JoinHandle<anyhow::Result<()>>,
}

impl Triggers {
    /// Fixes where each new trigger starts before it returns, so call it before routing begins. It blocks.
    pub fn start(context: &Context) -> anyhow::Result<Self> {
        let finishing = Stop::default();
        let supervisor = Supervisor::start(context, &finishing)?;
        Ok(Self { finishing, supervisor: thread::Builder::new().name("triggers".into()).spawn(|| supervisor.run())? })
    }

    /// Ends them. Unless `stop` is raised, each first delivers up to its topic's end, and fails rather than wait past `waitFor`.
    pub fn finish(self) -> anyhow::Result<()> {
        self.finishing.raise();
        join(self.supervisor)
    }
}

fn join(thread: JoinHandle<anyhow::Result<()>>) -> anyhow::Result<()> {
    thread.join().unwrap_or_else(|_| Err(anyhow::anyhow!("a trigger's thread has panicked")))
}
