//! Release. A consumer group gives each partition of the quarantine one `owner`, which follows it and decides again what
//! was held under another policy. `held_partition` says when, and `pass` decides and writes the `outcome`.

mod committed;
pub mod current;
pub mod held_partition;
pub mod horizon;
mod outcome;
mod owner;
pub mod pass;
mod report;
mod stranded;

use std::{
    cell::RefCell,
    thread::{self, JoinHandle},
};

use anyhow::anyhow;
use owner::Duty;
use serde_json::json;

use super::approve::approve_conflicts;
use crate::{
    config::Release,
    context::{Context, STACK_BYTES},
    holding::{Filter, Holding, HoldingTopic, Tally},
    ids::Reason,
    pacing::Rate,
    stop::Stop,
    telemetry::{AuditEvent, Auditor},
    topics::{Topics, write_audit},
};

/// Automatic release, on a thread of its own. Under `release: manual` it keeps the metrics, and releases followers.
pub struct Releaser {
    finishing: Stop,
    thread: JoinHandle<anyhow::Result<()>>,
}

impl Releaser {
    pub fn start(context: &Context) -> anyhow::Result<Self> {
        let (topics, finishing) = (Topics::connect(&context.config)?, Stop::default());
        let (context, signal) = (context.clone(), finishing.clone());
        let serve = move || {
            let _ending = EndsService(&context.stop, &signal);
            match context.config.quarantine.release {
                Release::Automatic => owner::serve(&context, &topics, &Duty::Release, &signal).map(drop),
                Release::Manual => serve_followers(&context, &topics, &signal),
            }
        };
        Ok(Self {
            finishing,
            thread: thread::Builder::new().name("release".into()).stack_size(STACK_BYTES).spawn(serve)?,
        })
    }

    /// Ends it. Unless `stop` is raised, it first makes a last pass over all that is held.
    pub fn finish(self) -> anyhow::Result<()> {
        self.finishing.raise();
        self.thread.join().unwrap_or_else(|_| Err(anyhow!("the thread that releases has panicked")))
    }
}

/// Watches, and leaves the group that releases to the command unless followers have their turn.
fn serve_followers(context: &Context, topics: &Topics, finishing: &Stop) -> anyhow::Result<()> {
    let stranded = RefCell::default();
    loop {
        owner::serve(context, topics, &Duty::Watch(&stranded), finishing)?;
        if context.stop.is_raised() || finishing.is_raised() && !context.config.has_order() && !has_followers(topics) {
            return Ok(());
        }
        owner::serve(context, topics, &Duty::Followers, finishing)?;
        if finishing.is_raised() {
            return Ok(());
        }
    }
}

/// An `order` that has been turned off may have left some, which a last pass has to release.
fn has_followers(topics: &Topics) -> bool {
    let (followers, mut has_any) = (Filter { reasons: vec![Reason::EarlierEventHeld], ..Filter::default() }, false);
    let read = Holding::open(topics, HoldingTopic::Quarantine).map_err(Into::into).and_then(|mut holding| {
        holding.for_each(&followers, &mut |_| {
            has_any = true;
            Ok(())
        })
    });
    if let Err(error) = read {
        tracing::warn!("cannot tell whether the quarantine has followers to release: {error}");
    }
    has_any
}

/// A service must not go on as if held events were still being released.
struct EndsService<'a>(&'a Stop, &'a Stop);

impl Drop for EndsService<'_> {
    fn drop(&mut self) {
        let Self(stop, finishing) = self;
        if !finishing.is_raised() {
            stop.raise();
        }
    }
}

/// What `release_now` has done.
pub struct Released {
    pub tally: Tally,
    /// The partitions that other members of the group own, and that it has therefore left to them.
    pub left_to_others: usize,
}

/// Joins the group that releases, and decides again all that `filter` admits, whatever policy held it.
pub fn release_now(
    context: &Context,
    topics: &Topics,
    filter: &Filter,
    rate: Option<Rate>,
    user: Option<String>,
) -> anyhow::Result<Released> {
    let (side, topic) = HoldingTopic::Quarantine.place(topics.config());
    let partitions = topics.admin(side).partitions(&topic)?.len();
    if partitions == 0 {
        return Ok(Released { tally: Tally::default(), left_to_others: 0 });
    }
    let approved = approve_conflicts(topics, filter, user.as_deref())?;
    let ((auditor, events), at_once) = (Auditor::channel(), Stop::default());
    at_once.raise();
    let duty = Duty::Command(filter.clone(), rate);
    let served = owner::serve(&Context { auditor, ..context.clone() }, topics, &duty, &at_once);
    let with_user = |mut event: AuditEvent| {
        (event.data["filter"], event.data["user"]) = (json!(filter), json!(user));
        event
    };
    let audited = write_audit(topics, events.try_iter().map(with_user).collect());
    let (tally, owned) = served?;
    audited?;
    Ok(Released { tally: Tally { approved, ..tally }, left_to_others: partitions.saturating_sub(owned) })
}
