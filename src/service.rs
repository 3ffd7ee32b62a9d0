//! Wires the parts into a running service.

mod intake;
pub mod probation;
mod registrar;
pub mod teams;
mod vet;

use std::{
    net::SocketAddr,
    sync::Arc,
    thread::{self, JoinHandle},
};

use anyhow::{anyhow, bail};
use tokio::runtime::Handle;
pub use vet::vet;

use self::intake::Intake;
use crate::{
    config::Config,
    context::Context,
    health::Health,
    http,
    kafka::Kind,
    repair::PolicyKeeper,
    stop::Stop,
    store,
    telemetry::Auditor,
    topics::{AuditLog, StateStore, Topics},
    trigger::Triggers,
};

/// `semroute run`. Its calls block, so they are not for a thread of the runtime.
pub struct Service {
    pub context: Context,
    /// Where HTTP is served, if it is.
    pub address: Option<SocketAddr>,
    intake: JoinHandle<anyhow::Result<()>>,
    triggers: Triggers,
    policies: PolicyKeeper,
    state: StateStore,
    audit: AuditLog,
}

impl Service {
    /// Returns once events are being routed. They are until `stop` is raised or, with `until_end`, until all that the
    /// inputs hold now is done. If the start fails, `stop` is raised to end the parts that had started.
    pub fn start(config: Config, runtime: &Handle, stop: &Stop, until_end: bool) -> anyhow::Result<Self> {
        Self::start_parts(config, runtime, stop, until_end).inspect_err(|_| stop.raise())
    }

    fn start_parts(config: Config, runtime: &Handle, stop: &Stop, until_end: bool) -> anyhow::Result<Self> {
        if config.inputs.is_empty() {
            bail!("{} has no `inputs`: add one, such as `inputs: [{{topic: orders}}]`", config.path.display());
        }
        let (auditor, audit_events) = Auditor::channel();
        let teams = Arc::new(teams::Routing::new(&config));
        let keeping = store::keep_current(config, teams.clone(), auditor.clone(), stop.clone(), store::Role::Router);
        let (live, keeper, proposals) = runtime.block_on(keeping)?;
        let config = live.load().config.clone();
        let context = Context { live, config: Arc::new(config), auditor, stop: stop.clone(), runtime: runtime.clone() };
        registrar::keep_registered(&context);
        // First, so that probes are answered while Kafka is being set up.
        let health = Health::new(&context, true);
        let listener = runtime.block_on(http::start(&context, &health))?;
        let address = listener.as_ref().map(|listener| listener.address);
        let topics = Topics::connect(&context.config)?;
        let (topics_of_teams, state) = teams.state(Some(&topics))?;
        prepare_topics(&topics, until_end)?;
        if !context.config.has_teams() {
            teams.forget_all();
        }
        let audit = AuditLog::start(&topics, audit_events, stop)?;
        probation::start(&context, keeper, &state)?;
        // A new trigger starts at the end of its topic, which has to be fixed before anything is routed or released.
        let triggers = Triggers::start(&context, &topics, &state)?;
        let lasting = [topics.clone(), topics_of_teams];
        let intake =
            Intake { context: context.clone(), topics: lasting, state: state.clone(), listener, proposals, until_end };
        let readers = intake.start_readers()?;
        let policies = PolicyKeeper::start(&context, &state)?;
        // Without a listener, nobody can ask.
        if address.is_some() {
            health.watch(&topics)?;
        }
        let guard = stop.clone();
        let intake = thread::Builder::new().name("intake".into()).spawn(move || {
            let _guard = guard.on_panic("the thread that looks after routing");
            intake.run(readers)
        })?;
        Ok(Self { context, address, intake, triggers, policies, state, audit })
    }

    /// Blocks until the service has ended, with all that is done committed. `stop` is raised by then.
    pub fn wait(self) -> anyhow::Result<()> {
        let Self { context, intake, triggers, policies, state, audit, .. } = self;
        // Triggers finish what routing and release have left, unless `stop` is raised.
        let ended = [intake.join().unwrap_or_else(|_| Err(anyhow!("routing has panicked"))), triggers.finish()];
        context.stop.raise();
        policies.finish();
        state.flush();
        drop(audit);
        context.stop.outcome().and(ended.into_iter().collect())
    }
}

/// A service outlives a missing topic: the partitions that need it stop until it is there. So it does whatever
/// is wrong with a team's topic.
fn prepare_topics(topics: &Topics, until_end: bool) -> anyhow::Result<()> {
    let (of_teams, own): (Vec<_>, Vec<_>) =
        topics.config().routes.iter().cloned().partition(|route| route.team.is_some() && !until_end);
    let mut faults = topics.prepare(&own);
    if faults.iter().any(|fault| until_end || fault.kind != Kind::Missing) {
        bail!("{}", faults.iter().map(|fault| &*fault.message).collect::<Vec<_>>().join("\n"));
    }
    if !of_teams.is_empty() {
        faults = topics.prepare(&[own, of_teams].concat());
    }
    for fault in faults {
        tracing::error!("{fault}");
    }
    Ok(())
}
