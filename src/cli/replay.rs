use anyhow::ensure;
use jiff::Timestamp;
use serde_json::json;

use super::{Global, held, rate::RateFlag};
use crate::{
    ids::Reason,
    past::{Replay, Stretch},
    telemetry::traces,
    topics::Topics,
};

const REPEATS: &str = "These copies have the origin, id and idempotency keys of the first ones, so they count as repeats \
                       wherever those have arrived. To correct what a wrong mapping has sent, use `semroute repair`.";

/// Send past input to one route again, under today's policy
///
/// The copies are marked `semanticreleased`. What the route does not take is counted, and nothing is quarantined.
/// What an input's `dedupe` took for a resend is left out, and so is what was erased.
///
/// A copy has the origin, the id and the idempotency keys of the event's first copy, so a consumer that has had the event
/// takes it for a repeat. To correct what a wrong mapping has sent, use `semroute repair`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  semroute replay --route placed --since 2d --dry-run
  semroute replay --route placed --since 2026-08-15 --until 2026-08-16 --type 'com.partner.*'")]
pub struct Args {
    /// The route to send to
    #[arg(long, value_name = "NAME")]
    route: String,
    /// From this Kafka timestamp on: a time, a date, or an age such as 2h
    #[arg(long, value_name = "TIME", value_parser = held::time)]
    since: Timestamp,
    /// Only records from before this time
    #[arg(long, value_name = "TIME", value_parser = held::time)]
    until: Option<Timestamp>,
    /// Only events of this type; a final * matches any rest. It may be repeated
    #[arg(long = "type", value_name = "T")]
    event_type: Vec<String>,
    /// Count what would be sent, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    pace: RateFlag,
}

pub fn run(Args { route, since, until, event_type, dry_run, pace }: Args, global: &Global) -> anyhow::Result<()> {
    ensure!(until.is_none_or(|until| until > since), "--until has to be later than --since");
    traces::start()?;
    let context = held::interruptible(global)?;
    let (topics, types) = (Topics::connect(&context.config)?, held::patterns(&event_type));
    let stretch = Stretch { since: Some(since), until, last: None };
    let mut replay =
        Replay { route: &route, stretch, types: &types, dry_run, rate: pace.rate, counts: Default::default() };
    let (replayed, counts) = (replay.run(&context, &topics), replay.counts);
    if replayed.is_err() && counts.sent + counts.refused == 0 {
        return replayed;
    }

    let mut report = json!(counts);
    let asked = [("route", json!(route)), ("since", json!(since)), ("until", json!(until)), ("types", json!(types))];
    for (name, value) in asked.into_iter().chain([("dryRun", json!(dry_run))]) {
        report[name] = value;
    }
    let audited = if dry_run { Ok(()) } else { held::audit(&topics, "route.replayed", route.clone(), report.clone()) };
    let mut text = format!("{} {} to {route}", counts.sent, if dry_run { "would be sent" } else { "sent" });
    if counts.refused > 0 {
        text += &format!("\n{:>9}  refused by its topic, and dead-lettered", counts.refused);
    }
    for (reason, count) in &counts.not_taken {
        // Only this route was asked, so that says nothing of the others.
        let why = if reason == Reason::RouteMissing.code() { "of a concept that it does not name" } else { reason };
        text += &format!("\n{count:>9}  not taken: {why}");
    }
    if counts.sent > 0 {
        report["note"] = json!(REPEATS);
        text += &format!("\n{REPEATS}");
    }
    global.print(&report, text)?;
    replayed.and(audited)
}
