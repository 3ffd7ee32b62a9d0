use std::path::PathBuf;

use anyhow::{bail, ensure};
use serde_json::json;

use super::{Global, unsigned::once_signed};
use crate::{
    ids::printable,
    schema_registry::{Pull, SchemaCache, State, allowed_subjects, folder_name, route_schemas},
    telemetry::progress,
};

const EXAMPLE: &str = "Example:
  semroute schemas pull registry
  # then, in the config: schemaRegistries: {prod-events: {directory: registry}}";

const REGISTER_EXAMPLE: &str = "Examples:
  semroute schemas register
  semroute schemas register --catalog catalog --dry-run";

/// Copy the schemas in use for offline work, or register those of typed routes
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  semroute schemas pull registry\n  semroute schemas register")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Copy the config's registries into a folder that can stand in for them
    #[command(after_help = EXAMPLE)]
    Pull(PullArgs),
    /// Register the schemas of the routes that have a `format`, also of those with `register: false`
    #[command(after_help = REGISTER_EXAMPLE)]
    Register(RegisterArgs),
}

#[derive(clap::Args)]
struct RegisterArgs {
    /// Only this route's. Repeat it for several
    #[arg(long, value_name = "NAME")]
    route: Vec<String>,
    /// Take the concepts from this catalog, as they will be once it is signed
    #[arg(long, value_name = "DIR")]
    catalog: Option<PathBuf>,
    /// A catalog or snapshot that defines concepts which the catalog uses
    #[arg(long, value_name = "PATH", requires = "catalog")]
    with: Vec<PathBuf>,
    /// Only ask whether the registries would take them
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
struct PullArgs {
    /// The folder to write. With several registries, each gets a folder of its name inside it
    dir: PathBuf,
    /// Copy only this one of the config's registries
    #[arg(long, value_name = "NAME")]
    registry: Option<String>,
    /// Copy only the subjects that mappings allow, and their references. Other schemas are then unknown offline
    #[arg(long)]
    allowed_only: bool,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    match args.command {
        Command::Pull(args) => pull(args, global),
        Command::Register(args) => register(args, global),
    }
}

fn register(args: RegisterArgs, global: &Global) -> anyhow::Result<()> {
    let context = global.context_for_reading()?;
    let in_force = context.live.load();
    let next = args.catalog.map(|folder| once_signed(&folder, &args.with, &context, &in_force.policy)).transpose()?;
    let typed = context.config.routes.iter().filter(|route| !route.format.is_json());
    let typed: Vec<_> = typed.map(|route| route.name.as_str()).collect();
    ensure!(!typed.is_empty(), "no route of {} has a `format` with a schema", context.config.path.display());
    if let Some(name) = args.route.iter().find(|name| !typed.contains(&name.as_str())) {
        bail!("no route with a `format` is named `{}`; the config has {}", printable(name), typed.join(", "));
    }
    let is_wanted = |route: &str| args.route.is_empty() || args.route.iter().any(|name| name == route);
    let (mut total, mut failed) = (0, 0);
    for standing in
        route_schemas(next.as_ref().unwrap_or(&in_force.policy), &context.schemas(), !args.dry_run, is_wanted)
    {
        global.print(&standing, printable(&standing.to_string()))?;
        total += 1;
        failed += usize::from(!matches!(standing.state, State::Registered | State::Unregistered));
    }
    ensure!(total > 0, "those routes name no concept whose events they can get: `semroute check` says why");
    ensure!(failed == 0, "{failed} of {total} schema(s) cannot be registered");
    Ok(())
}

fn pull(args: PullArgs, global: &Global) -> anyhow::Result<()> {
    let config = global.load_config()?;
    let mut names: Vec<_> = config.schema_registries.keys().cloned().collect();
    ensure!(!names.is_empty(), "{} has no `schemaRegistries`", config.path.display());
    if let Some(name) = args.registry {
        ensure!(
            names.contains(&name),
            "no schema registry is named `{}`; the config has {}",
            printable(&name),
            names.join(", ")
        );
        names = vec![name];
    }
    // A subject in another context is found only through its mapping, but a copy is also of use before any is signed.
    let mut allowed = match global.context_of(config.clone()) {
        Ok(context) => allowed_subjects(&context.live.load().policy),
        Err(error) if args.allowed_only => return Err(error),
        Err(_) => Default::default(),
    };
    let cache = SchemaCache::new(&config, global.runtime().handle().clone())?;
    let mut missing = Vec::new();
    for name in &names {
        let into = if names.len() > 1 { args.dir.join(folder_name(name)) } else { args.dir.clone() };
        let subjects = allowed.remove(name).unwrap_or_default();
        let pull = Pull { registry: name, subjects, everything: !args.allowed_only, into: &into };
        let bar = progress("subjects", Some(0));
        let pulled = global.runtime().block_on(pull.run(&cache, &bar));
        bar.finish_and_clear();
        let pulled = pulled?;
        let (subjects, versions) = (pulled.subjects, pulled.versions);
        global.print(
            &json!({"registry": name, "directory": into.to_string_lossy(), "subjects": subjects, "versions": versions, "missing": pulled.missing}),
            format_args!("{name}: copied {versions} version(s) of {subjects} subject(s) to {}", into.display()),
        )?;
        missing.extend(pulled.missing.iter().map(|subject| format!("{name} has no subject {}", printable(subject))));
    }
    for lack in missing {
        tracing::warn!("the registry {lack}");
    }
    Ok(())
}
