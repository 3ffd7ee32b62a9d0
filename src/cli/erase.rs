use std::{fmt::Write as _, sync::Arc};

use serde_json::json;

use super::{
    Global, Reported,
    discarding::{confirm, gone_within, print_reasons},
    held,
    queues::policy_of_config,
    run::stop_on_signal,
};
use crate::{
    erasure::{Erasure, Matcher, Report, Wanted},
    ids::{Invalid, printable},
    schema_registry::SchemaCache,
    topics::Topics,
};

/// So many origins, and entries that could not be decoded, are shown as text.
const MAX_SHOWN: usize = 10;

/// Remove someone's entries from the quarantine and the dead letters, and from the brokers' disks
///
/// It states the time within which their bytes are gone, and no replay sends their events again. Inputs, route topics
/// and backups are out of its reach. It exits 1 if something that matches stays, or if no time can be stated.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  semroute erase --contains ann@example.com --dry-run
  semroute erase --key customer-7")]
pub struct Args {
    #[command(flatten)]
    wanted: Selector,
    /// Tell what would be erased, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Selector {
    /// The entries whose Kafka key is this, as it lies or decoded
    #[arg(long, value_name = "K", value_parser = not_blank)]
    key: Option<String>,
    /// The entries that have this text in their value, key, headers or cause, as it lies or decoded. Letter case counts
    #[arg(long, value_name = "TEXT", value_parser = not_blank)]
    contains: Option<String>,
}

fn not_blank(text: &str) -> Result<String, Invalid> {
    match text.trim() {
        "" => Err("it is empty: name what to erase".into()),
        _ => Ok(text.to_owned()),
    }
}

pub fn run(Args { wanted, dry_run, yes }: Args, global: &Global) -> anyhow::Result<()> {
    let wanted = wanted.key.map_or_else(|| Wanted::text(&wanted.contains.expect("clap asks for one")), Wanted::Key);
    let config = Arc::new(global.load_config()?);
    let (topics, schemas) = (Topics::connect(&config)?, SchemaCache::new(&config, global.runtime().handle().clone())?);
    let verified = global.context_of((*config).clone()).map(|context| context.live.load_full());
    let policy = match &verified {
        Ok(in_force) => &in_force.policy,
        // An erasure cannot wait for a snapshot, and most payloads need none.
        Err(error) => {
            tracing::warn!("{error:#}. So a payload that needs a catalog's schema is not decoded");
            &policy_of_config(&config)?
        }
    };
    let mut erasure = Erasure::survey(&topics, Matcher::new(wanted, policy, &schemas))?;
    if !dry_run {
        let counts = erasure.counts();
        if counts.total() > 0 && !yes {
            print_reasons(&counts.reasons);
            let (held, dead, remnants) = (counts.quarantine, counts.dead_letters, counts.remnants);
            confirm(&format!("Erase {held} held events, {dead} dead letters and {remnants} remnants"), "erased")?;
        }
        erasure.carry_out(&stop_on_signal(global)?, held::user().as_deref())?;
    }
    let report = erasure.report();
    let mut object = json!(report);
    object["dryRun"] = json!(dry_run);
    global.print(&object, describe(&report, dry_run)?)?;
    if report.incomplete.is_empty() { Ok(()) } else { Err(Reported.into()) }
}

fn describe(report: &Report, is_dry_run: bool) -> Result<String, std::fmt::Error> {
    let Report { counts, undecoded, undecoded_entries, incomplete, gone_within_seconds } = report;
    let (held, dead, remnants) = (counts.quarantine, counts.dead_letters, counts.remnants);
    let verb = if is_dry_run { "would be erased" } else { "erased" };
    let mut text = format!("{} {verb}: {held} from the quarantine, {dead} from the dead letters", held + dead);
    if remnants > 0 {
        write!(text, "\n{remnants:>9}  remnants too: earlier versions, and what was released, redriven or aborted")?;
    }
    for origin in counts.origins.iter().take(MAX_SHOWN) {
        write!(text, "\n{:>9}  {}", "from", printable(origin))?;
    }
    if counts.origins.len() > MAX_SHOWN {
        text += "\n           and more origins: --json gives the first 1,000";
    }
    if let Some(seconds) = gone_within_seconds {
        write!(text, "\n{}", gone_within(*seconds, is_dry_run))?;
    }
    if *undecoded > 0 {
        write!(text, "\n\n{undecoded} could not be decoded, so only their bytes were searched. They stay:")?;
        for entry in undecoded_entries.iter().take(MAX_SHOWN) {
            write!(text, "\n  {}: {}", printable(entry.origin.as_ref().unwrap_or(&entry.at)), printable(&entry.cause))?;
        }
    }
    if *undecoded > MAX_SHOWN {
        text += "\n  and more: --json gives them";
    }
    incomplete.iter().try_for_each(|why| write!(text, "\n\nIncomplete: {}", printable(why)))?;
    Ok(text)
}
