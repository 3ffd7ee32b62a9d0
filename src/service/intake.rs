//! Routing and release, which are built on the config's `inputs`, and start anew when those are edited.
//!
//! They end before the edit is put in force, so no record is ever decided under inputs that its reader does not know.

use std::{
    sync::{Arc, mpsc::Receiver},
    time::Duration,
};

use anyhow::{Context as _, bail, ensure};

use crate::{
    config::Config,
    context::Context,
    http::{self, Listener},
    kafka::Kind,
    quarantine::Releaser,
    router::Router,
    store::Proposal,
    telemetry::{self, NotReady, Throttle},
    topics::{StateStore, Topics},
};

const START_AGAIN_AFTER: Duration = Duration::from_secs(2);

pub struct Intake {
    pub context: Context,
    /// The clones that outlive an edit, which have to follow it.
    pub topics: [Topics; 2],
    pub state: StateStore,
    pub listener: Option<Listener>,
    pub proposals: Receiver<Proposal>,
    pub until_end: bool,
}

pub struct Readers {
    /// Its `config` has these readers' inputs, and its `stop` ends them alone.
    context: Context,
    router: Router,
    releaser: Releaser,
}

impl Intake {
    pub fn start_readers(&self) -> anyhow::Result<Readers> {
        let in_force = self.context.live.load_full();
        let (config, stop) = (Arc::new(in_force.config.clone()), self.context.stop.for_a_part());
        let context = Context { config, stop, ..self.context.clone() };
        let releaser = Releaser::start(&context)?;
        if self.until_end {
            super::registrar::await_registered(&in_force);
        }
        match Router::start(&context, &self.topics[0].under(&context.config), &self.state, self.until_end) {
            Ok(router) => {
                self.listener.iter().for_each(|listener| listener.note_started(&context.config.inputs));
                Ok(Readers { context, router, releaser })
            }
            Err(error) => {
                context.stop.raise();
                let _ = releaser.finish();
                Err(error)
            }
        }
    }

    /// Blocks until the service stops, its end is reached or a reader fails, and all that is done has been committed.
    pub fn run(mut self, readers: Readers) -> anyhow::Result<()> {
        let (mut running, throttle) = (Some(readers), Throttle::default());
        loop {
            let proposal = match &mut running {
                Some(readers) => match readers.router.watch_until(|| self.proposals.try_recv().ok()) {
                    Ok(Some(proposal)) => Some(proposal),
                    ended => return running.expect("they have run").finish(ended.map(drop), &self.context),
                },
                None if self.context.stop.sleep(START_AGAIN_AFTER) => return Ok(()),
                None => self.proposals.try_recv().ok(),
            };
            if let Some(proposal) = proposal {
                self.consider(proposal, &mut running);
            }
            if running.is_none() && !self.context.stop.is_raised() {
                let started = self.start_readers().inspect_err(|error| {
                    if throttle.admit("start").is_some() {
                        tracing::error!("cannot read the new `inputs` yet: {error:#}");
                    }
                    telemetry::set_readiness(Err(NotReady::Kafka(format!("{error:#}"))));
                });
                running = started.ok();
            }
        }
    }

    fn consider(&mut self, proposal: Proposal, running: &mut Option<Readers>) {
        let has_new_inputs = proposal.config.inputs != self.context.live.load().config.inputs;
        let vetted = http::vet_ingress(&proposal.config).context("`ingress`");
        let vetted = vetted.and_then(|()| if has_new_inputs { self.prepare_inputs(&proposal.config) } else { Ok(()) });
        if let Err(why) = vetted {
            return proposal.refuse(why);
        }
        if let Some(readers) = running.take_if(|_| has_new_inputs) {
            tracing::info!("`inputs` has changed, so the partitions are handed over and taken on anew");
            readers.make_way();
        }
        proposal.accept();
        let config = &self.context.live.load_full().config;
        self.topics.iter().for_each(|topics| topics.follow(config));
        if let Some(Err(error)) = self.listener.as_mut().map(|listener| listener.follow_ingress(&self.context)) {
            tracing::error!("the ingress goes on as it was: {error:#}");
        }
    }

    /// Finds what would fail a start, while the old inputs are still read.
    fn prepare_inputs(&self, config: &Config) -> anyhow::Result<()> {
        ensure!(!self.until_end, "`run --until-end` keeps the `inputs` that it has started with");
        ensure!(!config.inputs.is_empty(), "there are no `inputs` left: stop the router instead");
        let topics = self.topics[0].under(&Arc::new(config.clone()));
        topics.inputs().context("the new `inputs` cannot be read")?;
        // semroute's own, among which `dedupe` brings a new one.
        if let Some(fault) = topics.prepare(&[]).into_iter().find(|fault| fault.kind != Kind::Missing) {
            bail!("the new `inputs` cannot be read: {fault}");
        }
        Ok(())
    }
}

impl Readers {
    /// After a failure the whole service ends at once. Else release finishes what routing has left.
    fn finish(self, watched: anyhow::Result<()>, service: &Context) -> anyhow::Result<()> {
        let or_stop = |ended: anyhow::Result<()>| ended.inspect_err(|_| service.stop.raise());
        let ended = or_stop(watched.and(self.router.finish())).and(or_stop(self.releaser.finish()));
        if self.context.stop.is_raised() {
            service.stop.raise();
        }
        ended
    }

    /// What they have not committed is read again by their successors.
    fn make_way(self) {
        self.context.stop.raise();
        if let Err(error) = self.router.make_way().and(self.releaser.finish()) {
            tracing::warn!("{error:#}");
        }
    }
}
