use serde_json::json;

use super::{
    Global, Reported,
    discarding::{DiscardArgs, confirm, print_reasons, report_discarded},
    held::{self, Show, Which},
    rate::RateFlag,
    run::stop_on_signal,
};
use crate::{
    erasure::DeadLetterDiscard,
    holding::{Filter, HoldingTopic, Tally},
    pacing::Rate,
    redrive,
    telemetry::traces,
    topics::{Topics, time_to_leave_disk},
    trigger::redeliver,
};

/// List, show, redrive or discard dead letters
#[derive(clap::Args)]
#[command(after_help = "Example:\n  semroute dead-letter list")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Count the dead letters that no redrive has served, by reason and type; with --json, print each entry
    #[command(after_help = "Example:\n  semroute dead-letter list --reason schema_violation --since 7d")]
    List(Which),
    /// Print dead letters in full, with their records
    #[command(after_help = "Example:\n  semroute dead-letter show shop.events/0/42")]
    Show(Show),
    /// Send dead letters to the routes or the trigger that they owe, under today's policy
    ///
    /// One that is served is marked, so no later redrive sends it again. One that still fails stays. It exits 1 if any
    /// could not be tried, as when a trigger's target is down.
    #[command(after_help = "Example:\n  semroute dead-letter redrive --reason delivery_refused")]
    Redrive {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        pace: RateFlag,
    },
    /// Delete dead letters for good, with an audit event
    ///
    /// The other entries of their partitions are copied forward, and keep their ids, their order and their redrive
    /// marks. It states the time within which the deleted bytes leave the brokers.
    #[command(after_help = "Example:\n  semroute dead-letter discard --reason event_malformed")]
    Discard(DiscardArgs),
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    match args.action {
        Action::List(which) => held::list(HoldingTopic::DeadLetter, which, global),
        Action::Show(show) => held::show(HoldingTopic::DeadLetter, show, global),
        Action::Redrive { which, pace } => redrive(&which.filter(), pace.rate, global),
        Action::Discard(DiscardArgs { which, yes }) => discard(&which.filter(), yes, global),
    }
}

fn discard(filter: &Filter, is_confirmed: bool, global: &Global) -> anyhow::Result<()> {
    let topics = held::connect(global)?;
    let found = DeadLetterDiscard::survey(&topics, filter)?;
    let count = found.selection.count();
    if count > 0 {
        if !is_confirmed {
            print_reasons(&found.selection.reasons);
            confirm(&format!("Discard these {count} dead letters"), "discarded")?;
        }
        found.carry_out(&stop_on_signal(global)?, held::user().as_deref())?;
    }
    let (side, topic) = HoldingTopic::DeadLetter.place(topics.config());
    report_discarded(count, || time_to_leave_disk(&topics, side, &topic), global)
}

fn redrive(filter: &Filter, rate: Option<Rate>, global: &Global) -> anyhow::Result<()> {
    traces::start()?;
    let context = held::interruptible(global)?;
    let (topics, mut tally) = (Topics::connect(&context.config)?, Tally::default());
    let redriven = redrive::redrive(
        &context,
        &topics,
        filter,
        rate,
        &|trigger, routed| redeliver(&context, trigger, routed),
        &mut tally,
    );
    let mut data = json!(tally);
    data["filter"] = json!(filter);
    let audited = held::audit(&topics, "dead-letter.redriven", context.config.dead_letter_topic(), data);
    held::report(&tally, held::NOTHING_MATCHED, global)?;
    redriven.and(audited)?;
    if tally.skipped.is_empty() { Ok(()) } else { Err(Reported.into()) }
}
