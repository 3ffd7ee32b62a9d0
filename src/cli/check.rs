use std::{
    io::{IsTerminal, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use annotate_snippets::Renderer;
use jiff::Timestamp;
use serde_json::json;

use super::{Global, Reported, test_flags::TestFlags};
use crate::{
    catalog::{Diagnostic, Diagnostics},
    config::{Config, Include, TeamAlone},
    ids::printable,
    policy::Input,
    schema_registry::{self, Outage, RegistrySearch, State},
    service::{
        self,
        teams::{WithoutKafka, WithoutProviders},
    },
    store::{self, CatalogReport, FoundList, InForce},
    telemetry,
};

/// Lint catalogs and run their tests, or check a config and its snapshots
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  semroute check catalog\n  \
    semroute check catalog --schemas registry --deny-warnings\n  \
    semroute check vendor-catalog --with messaging.snapshot.json\n  semroute check semroute.yaml\n  \
    semroute check --team teams/analytics/routes.yaml")]
pub struct Args {
    /// Catalog folders and config files [default: the config]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Catalogs or snapshots that supply concepts defined elsewhere
    #[arg(long, value_name = "CATALOG|SNAPSHOT", num_args = 1..)]
    with: Vec<PathBuf>,
    /// Check only this file of a team against its bounds. That needs no variable, secret or sound file of anyone else's
    #[arg(long, value_name = "FILE", conflicts_with_all = ["with", "schemas"])]
    team: Vec<PathBuf>,
    #[command(flatten)]
    flags: TestFlags,
}

/// What was found at one path.
struct Checked {
    diagnostics: Vec<Diagnostic>,
    /// For `--json`.
    counts: serde_json::Value,
    summary: Vec<String>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let paths = if args.paths.is_empty() { vec![global.config.clone()] } else { args.paths };
    let is_config = |path: &&PathBuf| path.is_file() && !store::is_part_of_catalog(path);
    let configs: Vec<_> = paths.iter().filter(is_config).cloned().collect();
    let search = args.flags.search(global, &configs)?;
    let is_for_teams = !args.team.is_empty();
    anyhow::ensure!(!is_for_teams || paths.len() == 1, "give each file its own `--team`, and name at most one config");
    let wanted = if is_for_teams { args.team } else { paths.iter().cloned().flat_map(parts).collect() };
    let mut passed = true;
    for path in wanted {
        let progress = telemetry::progress(&format!("checking {}", path.display()), None);
        let checked = match path.is_dir() {
            _ if is_for_teams => check_team(&paths[0], &path, global),
            true => check_catalog(&path, &args.with, &search, global),
            false if path.exists() || path.extension().is_some() => check_config(&path, global),
            false => Err(anyhow::anyhow!("there is no such catalog folder or config file")),
        };
        progress.finish_and_clear();
        let mut checked = checked.unwrap_or_else(|error| {
            let whole = |error| vec![Diagnostic::error(&path.display().to_string(), format!("{error:#}"))];
            let diagnostics = error.downcast().map_or_else(whole, |Diagnostics(all)| all);
            Checked { diagnostics, counts: json!({}), summary: Vec::new() }
        });
        checked.diagnostics.extend(args.flags.denial(&path, &checked.diagnostics));
        passed &= report(&path, checked, global)?;
    }
    if passed { Ok(()) } else { Err(Reported.into()) }
}

/// A folder as `init` makes it stands for its catalog and its config, and a catalog's file for the whole catalog.
fn parts(path: PathBuf) -> Vec<PathBuf> {
    let (catalog, config) = (path.join("catalog"), path.join("semroute.yaml"));
    match path.parent() {
        _ if catalog.is_dir() && config.is_file() => vec![catalog, config],
        Some(folder) if store::is_part_of_catalog(&path) => {
            vec![if folder.as_os_str().is_empty() { ".".into() } else { folder.to_owned() }]
        }
        _ => vec![path],
    }
}

fn check_catalog(
    folder: &Path,
    with: &[PathBuf],
    search: &RegistrySearch<'_>,
    global: &Global,
) -> anyhow::Result<Checked> {
    let CatalogReport { catalog, mut diagnostics, tests } =
        store::examine_catalog(folder, with, search, Outage::Fails)?;
    let list = FoundList::near(&[&folder.canonicalize()?], &global.config, &catalog.authority);
    diagnostics.0.extend(list.into_iter().flat_map(|list| list.warnings(&catalog, None)));
    let content = &catalog.content;
    let mut checked = counted(
        diagnostics.0,
        &[
            ("concept", "concepts", content.concepts.len()),
            ("mapping", "mappings", content.mappings.len()),
            ("link", "links", content.links.len()),
            ("wrapper", "wrappers", content.wrappers.len()),
            ("capability", "capabilities", content.capabilities.len()),
        ],
    );
    checked.counts["tests"] = json!(tests);
    for (count, verb) in [(tests.passed, "passed"), (tests.failed, "failed"), (tests.skipped, "skipped")] {
        checked.summary.extend(quantity("test", "tests", count).map(|tests| format!("{tests} {verb}")));
    }
    Ok(checked)
}

/// The summary counts them all.
const MOST_PENDING_TOLD: usize = 20;

fn check_config(path: &Path, global: &Global) -> anyhow::Result<Checked> {
    let (verified, mut found) =
        global.runtime().block_on(store::examine_config(Config::load(path)?, Arc::new(WithoutKafka)))?;
    let mut in_force = verified.with_registries(global.runtime().handle())?;
    // Where no router has run, as in CI, knowing nothing of the probation is no fault.
    service::probation::heed_folder(&mut in_force);
    let InForce { config, policy, schemas, .. } = in_force;
    found.extend(config.teams.refused().flat_map(|file| file.refusal.clone()));
    found.extend(service::vet(&config, &path.display().to_string()));
    let mut warnings = policy.warnings();
    warnings.extend(config.warnings(&policy));
    warnings.extend(policy.expired_files(Timestamp::now()));
    warnings.extend(policy.pending_in_words().take(MOST_PENDING_TOLD));
    warnings.extend(schema_registry::check_mappings(&policy, &schemas));
    for standing in schema_registry::route_schemas(&policy, &schemas, false, |_| true) {
        match standing.state {
            _ if standing.is_refused() => {
                found.push(Diagnostic::error(&path.display().to_string(), standing.to_string()))
            }
            State::Registered => {}
            State::Unregistered if !standing.only_looks_up => {}
            _ => warnings.push(standing.to_string()),
        }
    }
    found.extend(warnings.into_iter().map(|message| Diagnostic::error(&path.display().to_string(), message).warning()));
    let mut checked = counted(
        found,
        &[
            ("authority", "authorities", config.authorities.len()),
            ("input", "inputs", config.inputs.len()),
            ("route", "routes", config.routes.len()),
            ("trigger", "triggers", config.triggers.len()),
            ("team", "teams", config.include.iter().filter_map(Include::bounds).count()),
        ],
    );
    let inputs_with = |has: fn(&&Input) -> bool| config.inputs.iter().filter(has).map(Input::name).collect::<Vec<_>>();
    let (ordered, deduped) = (inputs_with(|one| !one.order.is_none()), inputs_with(|one| one.dedupe.is_some()));
    for (key, names) in [("order", ordered), ("dedupe", deduped)] {
        checked.summary.extend((!names.is_empty()).then(|| format!("{key} ({})", printable(&names.join(", ")))));
        checked.counts[key] = json!(names);
    }
    let mut probations = Vec::new();
    for (authority, known) in config.authorities.iter().zip(policy.authorities()) {
        let Some(length) = authority.probation.map(String::from) else { continue };
        let pending = known.probation.as_ref().map(|_| policy.pending_changes(&authority.id).len());
        let state =
            pending.map_or("only a router knows what is pending".to_owned(), |count| format!("{count} pending"));
        checked.summary.push(format!("probation ({} for {length}: {state})", printable(&authority.id)));
        probations.push(json!({"authority": authority.id, "length": length, "pending": pending}));
    }
    if !probations.is_empty() {
        checked.counts["probation"] = json!(probations);
    }
    Ok(checked)
}

fn check_team(config: &Path, file: &Path, global: &Global) -> anyhow::Result<Checked> {
    let TeamAlone { mut config, path, clashes: mut found, lacks_authorities } = TeamAlone::load(config, file)?;
    let examined = match lacks_authorities {
        true => Err(anyhow::anyhow!("`authorities` reads a variable that is not set")),
        false => global.runtime().block_on(store::examine_config(config.clone(), Arc::new(WithoutProviders))),
    };
    let (name, mut warnings) = (file.display().to_string(), Vec::new());
    match examined {
        Ok((store::Verified { config: judged, policy }, _)) => {
            config = judged;
            warnings = [policy.warnings(), config.warnings(&policy)].concat();
            let own = config.teams.files.iter().filter(|one| one.path == path).flat_map(|one| &one.names);
            let quoted: Vec<_> = own.map(|name| format!("`{name}`")).collect();
            warnings.retain(|warning| quoted.iter().any(|name| warning.contains(name)));
            for named in policy.named_by_typed_routes().filter(|one| quoted.contains(&format!("`{}`", one.route.name)))
            {
                let message = |why| format!("route `{}` cannot write {}: {why}", named.route.name, named.concept.id);
                found.extend(policy.typed_output(&named).err().map(|why| Diagnostic::error(&name, message(why))));
            }
        }
        Err(error) => {
            warnings.push(format!("this file is not checked against the catalog, as for personal data: {error:#}"));
        }
    }
    let own = config.teams.files.iter().find(|one| one.path == path).expect("a file on disk has an outcome");
    found.extend(own.refusal.iter().cloned());
    found.extend(warnings.into_iter().map(|message| Diagnostic::error(&name, message).warning()));
    let (team, summary) = (&own.team, vec![format!("team {}", printable(&own.team))]);
    Ok(Checked { diagnostics: Diagnostics::sorted(found).0, counts: json!({"team": team}), summary })
}

fn counted(diagnostics: Vec<Diagnostic>, counts: &[(&str, &str, usize)]) -> Checked {
    Checked {
        diagnostics,
        counts: counts.iter().map(|&(_, many, count)| (many, count)).collect(),
        summary: counts.iter().filter_map(|&(one, many, count)| quantity(one, many, count)).collect(),
    }
}

pub(super) fn quantity(one: &str, many: &str, count: usize) -> Option<String> {
    (count > 0).then(|| format!("{count} {}", if count == 1 { one } else { many }))
}

/// Says whether the path passed.
fn report(path: &Path, Checked { diagnostics, counts, summary }: Checked, global: &Global) -> anyhow::Result<bool> {
    let errors = diagnostics.iter().filter(|one| one.is_error()).count();
    let warnings = diagnostics.len() - errors;
    let in_colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let renderer = if in_colour { Renderer::styled() } else { Renderer::plain() };
    let name = path.display().to_string();
    let mut result = json!({"path": name, "ok": errors == 0, "errors": errors, "warnings": warnings});
    for (key, count) in counts.as_object().into_iter().flatten() {
        result[key] = count.clone();
    }
    let verdict = quantity("error", "errors", errors).unwrap_or("ok".to_owned());
    let parts: Vec<_> = [verdict].into_iter().chain(quantity("warning", "warnings", warnings)).chain(summary).collect();
    let printed = diagnostics.iter().try_for_each(|one| match global.json {
        true => global.print(one, ""),
        false => Ok(writeln!(std::io::stderr(), "{}\n", one.render(&renderer))?),
    });
    let printed = printed.and_then(|()| global.print(&result, format!("{}: {}", printable(&name), parts.join(", "))));
    // A reader that stops early, as `head` does, must not turn a failed check into a success.
    if errors > 0 { Ok(false) } else { printed.map(|()| true) }
}
