use std::{collections::BTreeMap, fmt::Write as _, path::PathBuf};

use anyhow::ensure;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Global, discarding::confirm, held, rate::RateFlag, trace::warn_of_a_slip};
use crate::{
    ids::{Digest, Reason, printable},
    past::Stretch,
    policy::Policy,
    repair::{Item, Repair, Report, Request},
    store,
    telemetry::traces,
    topics::Topics,
};

/// Take back what a wrong mapping has sent, and send what it should have
///
/// Sign the corrected catalog first. The original of each copy that the mapping sent is decided again. If it now has
/// another concept or other property values, or is ignored, a retraction goes to the route's `retractions` topic, and
/// a correction to each route that lacks a right copy. What an `ignore` record has dropped is routed. It can be run again.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  semroute repair --mapping a-archived --dry-run
  semroute repair --mapping a-archived --since 6h --rate 200 --yes")]
pub struct Args {
    /// The mapping or `ignore` record that was wrong: ID, or AUTHORITY#ID
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    mapping: String,
    /// Only the copies that have this `semanticsnapshot`
    #[arg(long, value_name = "DIGEST")]
    snapshot: Option<Digest>,
    /// Only copies, or dropped input, from this Kafka timestamp on: a time, a date, or an age such as 2h
    #[arg(long, value_name = "TIME", value_parser = held::time)]
    since: Option<Timestamp>,
    /// Only those from before this time
    #[arg(long, value_name = "TIME", value_parser = held::time)]
    until: Option<Timestamp>,
    /// Also retract the copies whose originals have expired. They get no correction
    #[arg(long, requires = "snapshot")]
    expired: bool,
    /// Also repair the copies that differ in a way that a change of their route could explain, such as in a hash
    #[arg(long, requires = "snapshot")]
    doubtful: bool,
    /// A topic that a route wrote to, and that the config no longer has. It may be repeated
    #[arg(long, value_name = "TOPIC")]
    former_topic: Vec<String>,
    /// A snapshot that had the `ignore` record, if the state topic lacks that
    #[arg(long, value_name = "FILE")]
    former_snapshot: Option<PathBuf>,
    /// Tell what is wrong and what is missing, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Also print a line for each copy, correction and call
    #[arg(long, requires = "dry_run")]
    list: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    pace: RateFlag,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    ensure!(
        args.since.zip(args.until).is_none_or(|(since, until)| until > since),
        "--until has to be later than --since"
    );
    let request = &Request {
        mapping: args.mapping,
        snapshot: args.snapshot,
        stretch: Stretch { since: args.since, until: args.until, last: None },
        takes_expired: args.expired,
        takes_doubtful: args.doubtful,
        former_topics: args.former_topic,
        former_snapshot: args.former_snapshot.as_deref().map(store::read_snapshot).transpose()?,
    };
    traces::start()?;
    let context = global.context()?;
    let (topics, in_force) = (&Topics::connect(&context.config)?, context.live.load_full());
    let policy = &in_force.policy;
    ensure!(
        !(args.expired && is_in_force(request, policy)),
        "that mapping of that snapshot is in force: correct or revoke it before you retract its copies with --expired"
    );
    let print = |report: &Report, is_dry_run| {
        if report.found_nothing() {
            warn_of_a_false_all_clear(request, policy);
        }
        global.print(&json_of(report, (request, policy), is_dry_run), text_of(report, policy, is_dry_run))
    };

    if args.dry_run || !args.yes {
        let mut report = Report::default();
        Repair { context: &context, topics, request }.rehearse(&mut |item| {
            report.count(item);
            if args.list { global.print(item, line_of(item)) } else { Ok(()) }
        })?;
        if args.dry_run || !report.changes_anything() {
            return print(&report, args.dry_run);
        }
        eprintln!("{}", text_of(&report, policy, true));
        confirm("Send these retractions and corrections", "repaired")?;
    }
    // Only now, so that Ctrl-C ends the question at once.
    let context = crate::context::Context { stop: super::run::stop_on_signal(global)?, ..context };
    let mut report = Report::default();
    let repaired = Repair { context: &context, topics, request }.carry_out(args.pace.rate, &mut report);
    if repaired.is_err() && !report.changes_anything() {
        return repaired;
    }
    let audited =
        held::audit(topics, "mapping.repaired", request.mapping.clone(), json_of(&report, (request, policy), false));
    print(&report, false)?;
    repaired.and(audited)
}

fn warn_of_a_false_all_clear(request: &Request, policy: &Policy) {
    warn_of_a_slip(&request.mapping, policy);
    if policy.mappings().any(|mapping| mapping.record.ignore && !mapping.revoked && request.names(mapping.name)) {
        tracing::warn!(
            "that `ignore` record is in force, so what it matches today counts as rightly dropped. If it is wrong, \
             correct it, sign, and run this again"
        );
    }
    if let Some(digest) = request.snapshot {
        tracing::warn!("only copies of the snapshot {digest} were looked for");
    }
}

fn is_in_force(request: &Request, policy: &Policy) -> bool {
    policy.mappings().any(|mapping| {
        let digest = mapping.authority.snapshot.as_ref().map(|snapshot| snapshot.manifest.digest);
        !mapping.revoked && request.names(mapping.name) && digest == request.snapshot
    })
}

/// Told with each report, since a config that names an old snapshot would take right copies for wrong ones.
fn sequences(policy: &Policy) -> BTreeMap<&str, u64> {
    let snapshots = policy.authorities().iter().filter_map(|authority| authority.snapshot.as_deref());
    snapshots.map(|snapshot| (&*snapshot.manifest.registry, snapshot.manifest.sequence)).collect()
}

fn json_of(report: &Report, (request, policy): (&Request, &Policy), is_dry_run: bool) -> Value {
    let mut json = json!(report);
    json["judgedBy"] = json!(sequences(policy));
    (json["mapping"], json["snapshot"]) = (json!(request.mapping), json!(request.snapshot));
    (json["since"], json["until"], json["dryRun"]) =
        (json!(request.stretch.since), json!(request.stretch.until), json!(is_dry_run));
    json
}

fn line_of(item: &Item) -> String {
    let kind = json!(item.kind);
    let words = [kind.as_str(), Some(&*item.origin), item.route.as_deref(), item.trigger.as_deref(), item.reason];
    printable(&words.into_iter().flatten().collect::<Vec<_>>().join("  ")).into_owned()
}

fn text_of(report: &Report, policy: &Policy, is_dry_run: bool) -> String {
    let would_be = if is_dry_run { "would be " } else { "" };
    let mut text = format!("{} {would_be}retracted, {} {would_be}corrected", report.retracted, report.corrected);
    let mut section = |title: String, rows: Vec<(u64, String)>| {
        let rows: Vec<_> = rows.into_iter().filter(|(count, _)| *count > 0).collect();
        text.extend(rows.first().map(|_| format!("\n{}", printable(&title))));
        rows.into_iter().for_each(|(count, what)| _ = write!(text, "\n{count:>9}  {what}"));
    };
    let left_alone = |(reason, count): (&String, &u64)| (*count, format!("left alone: {}", why_left_alone(reason)));
    let mut of_no_route = report.left_alone.clone();
    for (name, counts) in &report.routes {
        let wrong = |(code, count): (&String, &u64)| {
            (*count, format!("wrongly sent, and {would_be}retracted: {}", why_wrong(code)))
        };
        let mut rows: Vec<_> = counts.causes.iter().map(wrong).collect();
        rows.extend([
            (counts.corrected, format!("missing, and {would_be}sent as corrections")),
            (counts.after_newer, "of those would follow a newer event of their key".into()),
            (counts.refused, "corrections refused by its topic, and dead-lettered".into()),
            (counts.right, "right".into()),
            (counts.already_retracted, "retracted before".into()),
        ]);
        rows.extend(counts.left_alone.iter().map(left_alone));
        section(format!("route {name}"), rows);
        counts.left_alone.iter().for_each(|(reason, count)| *of_no_route.entry(reason.clone()).or_default() -= count);
    }
    for (name, counts) in &report.triggers {
        let rows = vec![
            (
                counts.cannot_be_undone,
                "wrong calls that cannot be undone: the route has no trigger with `on: retraction`".into(),
            ),
            (counts.undone, "wrong calls, which the route's trigger with `on: retraction` is told of".into()),
            (counts.to_come, "wrong calls that are still to come, unless the mapping is revoked".into()),
            (counts.dead_letters_ended, format!("wrong copies among its dead letters, which {would_be}ended")),
            (counts.missing, "missing calls, which the corrections bring".into()),
        ];
        section(format!("trigger {name} of route {}", counts.route), rows);
    }
    section("dropped by the `ignore` record".into(), of_no_route.iter().map(left_alone).collect());
    if report.found_nothing() {
        text += "\nNothing to repair was found in what the topics still have.";
    }
    for (authority, sequence) in sequences(policy) {
        text += &format!("\nJudged by snapshot {sequence} of {}.", printable(authority));
    }
    text
}

fn why_wrong(code: &str) -> &str {
    match code {
        "other_concept" => "the event has another concept",
        "other_values" => "a property has another value",
        "ignored" => "the event is ignored",
        _ => "the original has expired",
    }
}

fn why_left_alone(reason: &str) -> String {
    match reason {
        "expired" => "the original has expired. With --snapshot, --expired retracts them".into(),
        "doubtful" => {
            "they differ, but a change of the route could be why. With --snapshot, --doubtful repairs them".into()
        }
        "narrowed" => "they have the same concept, and the route is gone or no longer takes them".into(),
        "erased" => "the event was erased".into(),
        "other_input" => "they come from a topic that is no input of this config".into(),
        _ => match reason.parse() {
            Ok(Reason::IgnoredByMapping | Reason::Filtered) | Err(_) => format!("today's decision is {reason}"),
            Ok(held) => format!("today's decision is {reason}. {} Then run this again", held.remedy()),
        },
    }
}
