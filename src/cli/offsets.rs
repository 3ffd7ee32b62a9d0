use std::sync::Arc;

use serde_json::json;

use super::{Global, held};
use crate::{
    topics::{StateStore, Topics},
    trigger,
};

/// Say where partitions go on that have stopped, since their offset is gone or their topic was recreated
#[derive(clap::Args)]
#[command(after_help = "Example:\n  semroute offsets resume --dry-run")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Go on from the last bookmark, or from the oldest record where that is gone or the topic is new
    ///
    /// It covers the inputs and every trigger, and leaves sound partitions alone. Stop the instances first.
    #[command(after_help = "Example:\n  semroute offsets resume")]
    Resume(Options),
    /// Start over from the oldest record, which routes and delivers again all that is retained
    ///
    /// It covers the inputs and every trigger, and leaves sound partitions alone. Stop the instances first.
    #[command(after_help = "Example:\n  semroute offsets restart --dry-run")]
    Restart(Options),
}

#[derive(clap::Args)]
struct Options {
    /// Print what would be set, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let (Action::Resume(Options { dry_run }) | Action::Restart(Options { dry_run })) = args.action;
    let topics = Topics::connect(&Arc::new(global.load_config()?))?;
    let store = StateStore::new(&topics)?;
    let mut readings = vec![crate::offsets::Reading::of_inputs(&topics, &store)?];
    readings.extend(trigger::readings(&topics, &store)?);
    let mut is_idle = true;
    for reading in readings {
        let resets = reading.resets(&topics, &store, matches!(args.action, Action::Restart(_)))?;
        if resets.is_empty() {
            continue;
        }
        let group = reading.group(&topics);
        if !dry_run {
            reading.commit(&topics, &resets)?;
            held::audit(&topics, "offsets.reset", group.clone(), json!({"partitions": resets}))?;
        }
        for reset in &resets {
            let mut line = json!(reset);
            (line["group"], line["dryRun"]) = (json!(group), json!(dry_run));
            global.print(&line, format!("{group}: {reset}{}", if dry_run { " (dry run)" } else { "" }))?;
        }
        is_idle = false;
    }
    if is_idle && !global.json {
        super::say!("no partition has stopped for its offset")?;
    }
    Ok(())
}
