use anyhow::ensure;

use super::{
    Global,
    discarding::{DiscardArgs, confirm, print_reasons, report_discarded},
    held::{self, Show, Which},
    queues::{KeyReader, followers_text},
    rate::RateFlag,
    run::stop_on_signal,
};
use crate::{
    config::Release,
    holding::{Filter, Holding, HoldingTopic, INTERRUPTED, Roll},
    pacing::Rate,
    quarantine::{Discard, release_now},
    telemetry::traces,
    topics::Topics,
};

/// List, show, release or discard held events
#[derive(clap::Args)]
#[command(after_help = "Example:\n  semroute quarantine list")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Count held events by reason and type, and show the blocked keys; with --json, print each entry
    #[command(after_help = "Example:\n  semroute quarantine list --reason semantic_mapping_missing --since 2h")]
    List(Which),
    /// Print entries in full, with their records
    #[command(after_help = "Example:\n  semroute quarantine show shop.events/0/42")]
    Show(Show),
    /// Decide held events again, and send on those that now pass
    ///
    /// A running router does this by itself, unless the config says `release: manual`. No event is forced through.
    #[command(after_help = "Example:\n  semroute quarantine release --type 'com.partner.*'")]
    Release {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        pace: RateFlag,
    },
    /// Delete held events for good, with an audit event
    ///
    /// It states the time within which their bytes leave the brokers.
    #[command(after_help = "Example:\n  semroute quarantine discard --type com.example.test.ping")]
    Discard(DiscardArgs),
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    match args.action {
        Action::List(which) => held::list(HoldingTopic::Quarantine, which, global),
        Action::Show(show) => held::show(HoldingTopic::Quarantine, show, global),
        Action::Release { which, pace } => release(&which.filter(), pace.rate, global),
        Action::Discard(DiscardArgs { which, yes }) => discard(&which.filter(), yes, global),
    }
}

fn release(filter: &Filter, rate: Option<Rate>, global: &Global) -> anyhow::Result<()> {
    traces::start()?;
    let context = held::interruptible(global)?;
    let released = release_now(&context, &Topics::connect(&context.config)?, filter, rate, held::user())?;
    let others = released.left_to_others;
    // Entries that match may lie in the partitions that this command has not read.
    let when_idle = if others > 0 { "0 routed by this command" } else { held::NOTHING_MATCHED };
    held::report(&released.tally, when_idle, global)?;
    ensure!(!context.stop.is_raised(), INTERRUPTED);
    if others > 0 {
        ensure!(
            context.config.quarantine.release == Release::Automatic,
            "another release owns {others} of the quarantine's partitions: run this one again once it has ended"
        );
        tracing::warn!("running routers own {others} of the quarantine's partitions, and release those by themselves");
    }
    Ok(())
}

fn followers_freed(topics: &Topics, filter: &Filter, global: &Global) -> anyhow::Result<usize> {
    if !topics.config().has_order() {
        return Ok(0);
    }
    let (keys, mut holding) =
        (KeyReader::new(topics.config(), global)?, Holding::open(topics, HoldingTopic::Quarantine)?);
    let reading = keys.reading(topics);
    Ok(Roll::read(&mut holding, filter, reading)?.line_up().freed_by_chosen(reading.policy))
}

fn discard(filter: &Filter, is_confirmed: bool, global: &Global) -> anyhow::Result<()> {
    let topics = held::connect(global)?;
    let mut found = Discard::survey(&topics, filter)?;
    let selected = found.selection.count();
    if selected > 0 && !is_confirmed {
        print_reasons(&found.selection.reasons);
        match followers_freed(&topics, filter, global)? {
            0 => {}
            count => eprintln!("{} will then go on, without these events.", followers_text(count)),
        }
        confirm(&format!("Discard these {selected} held events"), "discarded")?;
    }
    let count = if selected > 0 { found.carry_out(held::user().as_deref())? } else { 0 };
    // Ctrl-C must not leave the topic in the middle of its roll.
    stop_on_signal(global)?;
    report_discarded(count, || found.clear_disk(), global)
}
