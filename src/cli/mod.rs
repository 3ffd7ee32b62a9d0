//! The command line. Each command has a file, with its arguments and a `run`.

mod capability;
mod check;
mod completions;
mod cosign;
mod dead_letter;
mod demo;
mod diff;
mod discarding;
mod discover;
mod doctor;
mod erase;
mod explain;
mod export;
mod export_schemas;
mod gate;
mod global;
mod heartbeat;
mod held;
mod import;
mod init;
mod keygen;
mod offsets;
mod preview;
mod quarantine;
mod queues;
mod rate;
mod repair;
mod replay;
mod resolve;
mod revoke;
mod run;
mod schemas;
mod serve;
mod sign;
mod status;
mod test_flags;
mod trace;
mod unsigned;

use std::{io::ErrorKind, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, parser::ValueSource};
use tracing::Level;

use self::global::{Global, Reported, say};
use crate::catalog::{Diagnostic, Diagnostics};

/// Routes CloudEvents on Kafka by their governed, signed meaning
#[derive(Parser)]
#[command(
    name = "semroute",
    version,
    after_help = "Example:\n  semroute demo\n  semroute init my-router && cd my-router && semroute run"
)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Init(init::Args),
    Check(check::Args),
    Doctor(doctor::Args),
    Keygen(keygen::Args),
    Sign(sign::Args),
    Revoke(revoke::Args),
    Cosign(cosign::Args),
    Heartbeat(heartbeat::Args),
    Diff(diff::Args),
    Run(run::Args),
    Serve(serve::Args),
    Status(status::Args),
    Explain(explain::Args),
    Trace(trace::Args),
    Discover(discover::Args),
    Preview(preview::Args),
    Quarantine(quarantine::Args),
    DeadLetter(dead_letter::Args),
    Erase(erase::Args),
    Replay(replay::Args),
    Repair(repair::Args),
    Offsets(offsets::Args),
    Schemas(schemas::Args),
    Resolve(resolve::Args),
    Capability(capability::Args),
    Import(import::Args),
    Export(export::Args),
    Completions(completions::Args),
}

pub fn main() -> ExitCode {
    let matches = Cli::command().get_matches();
    let Cli { mut global, command } = Cli::from_arg_matches(&matches).unwrap_or_else(|usage| usage.exit());
    global.names_config = matches.value_source("config") != Some(ValueSource::DefaultValue);
    let level = match command {
        Command::Run(_) | Command::Serve(_) => Level::INFO,
        // They show held events and failed connections themselves.
        Command::Demo(_) | Command::Doctor(_) => Level::ERROR,
        _ => Level::WARN,
    };
    crate::telemetry::init_logs(global.json, level);
    let result = match command {
        Command::Demo(args) => demo::run(args, &global),
        Command::Init(args) => init::run(args, &global),
        Command::Check(args) => check::run(args, &global),
        Command::Doctor(args) => doctor::run(args, &global),
        Command::Keygen(args) => keygen::run(args, &global),
        Command::Sign(args) => sign::run(args, &global),
        Command::Revoke(args) => revoke::run(args, &global),
        Command::Cosign(args) => cosign::run(args, &global),
        Command::Heartbeat(args) => heartbeat::run(args, &global),
        Command::Diff(args) => diff::run(args, &global),
        Command::Run(args) => run::run(args, &global),
        Command::Serve(args) => serve::run(args, &global),
        Command::Status(args) => status::run(args, &global),
        Command::Explain(args) => explain::run(args, &global),
        Command::Trace(args) => trace::run(args, &global),
        Command::Discover(args) => discover::run(args, &global),
        Command::Preview(args) => preview::run(args, &global),
        Command::Quarantine(args) => quarantine::run(args, &global),
        Command::DeadLetter(args) => dead_letter::run(args, &global),
        Command::Erase(args) => erase::run(args, &global),
        Command::Replay(args) => replay::run(args, &global),
        Command::Repair(args) => repair::run(args, &global),
        Command::Offsets(args) => offsets::run(args, &global),
        Command::Schemas(args) => schemas::run(args, &global),
        Command::Resolve(args) => resolve::run(args, &global),
        Command::Capability(args) => capability::run(args, &global),
        Command::Import(args) => import::run(args, &global),
        Command::Export(args) => export::run(args, &global),
        Command::Completions(args) => completions::run(args, &global),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => report(&error, &global),
    }
}

fn report(error: &anyhow::Error, global: &Global) -> ExitCode {
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        usage.exit();
    }
    // The reader has all that it wants, as with `| head`.
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    if !error.is::<Reported>() {
        let message = format!("{error:#}");
        if global.json {
            eprintln!("{}", serde_json::json!({"error": {"message": message}}));
        } else {
            // A diagnostic prints its own heading. `anyhow::Error::is` would also find one that lies under a context.
            let has_heading = error.chain().next().is_some_and(|top| top.is::<Diagnostics>() || top.is::<Diagnostic>());
            eprintln!("{}{message}", if has_heading { "" } else { "error: " });
        }
    }
    ExitCode::FAILURE
}
