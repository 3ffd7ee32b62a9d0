use std::{cmp::Reverse, fmt::Write, path::PathBuf, sync::Arc};

use anyhow::{bail, ensure};
use jiff::Timestamp;
use serde_json::json;

use super::{Global, gate::Gate, held, unsigned::once_signed};
use crate::{
    config::Config,
    context::Context,
    decision::SchemaIds,
    holding::Redecider,
    ids::{excerpt, printable},
    past::{
        Stretch,
        preview::{Change, Effect, Forecast, Group, Preview, Setup, preview},
    },
    policy::Policy,
    schema_registry::{Standing, State, route_schemas},
    store,
    topics::Topics,
};

/// For each effect.
const MAX_GROUPS_SHOWN: usize = 10;

/// Show what signing a catalog, or switching to a config, would change for held and recent events
///
/// It needs no private key, and writes nothing.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  semroute preview catalog
  semroute preview catalog --fail-on meaning,newlyHeld
  semroute preview next.yaml --since 1d")]
pub struct Args {
    /// A catalog's folder, or a config file to compare with the one in force
    #[arg(value_name = "CATALOG|CONFIG")]
    path: PathBuf,
    /// A catalog or snapshot that defines concepts which the catalog uses
    #[arg(long, value_name = "PATH")]
    with: Vec<PathBuf>,
    /// Take input since then as recent: a time, a date, or an age such as 2h
    #[arg(long, value_name = "TIME", value_parser = held::time)]
    since: Option<Timestamp>,
    /// Take the last N records of each input partition as recent. Default: 10000, unless --since is given
    #[arg(long, value_name = "N")]
    last: Option<u32>,
    /// Exit 1 if an event would change in this way. It may be repeated, or list kinds with commas
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    fail_on: Vec<Kind>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
#[value(rename_all = "camelCase")]
enum Kind {
    /// A held or recent event would get another concept, or be newly ignored
    Meaning,
    /// A recent event would reach other routes or topics, or reach them as another concept
    #[value(alias = "sent-elsewhere")]
    SentElsewhere,
    /// A recent event would be quarantined or dead-lettered
    #[value(alias = "newly-held")]
    NewlyHeld,
    /// A recent event would be ignored
    #[value(alias = "newly-ignored")]
    NewlyIgnored,
    /// A recent event would get another key, payload, mode or timestamp
    Reshaped,
    /// A recent event would be routed
    #[value(alias = "newly-routed")]
    NewlyRouted,
    /// A held event would reach all its owed routes
    Released,
    /// A held event would reach some of them
    #[value(alias = "partly-released")]
    PartlyReleased,
    /// A held event would be dead-lettered
    #[value(alias = "dead-lettered")]
    DeadLettered,
    /// A held event would be dropped as ignored
    Ignored,
    /// An event would be held for another reason
    #[value(alias = "held-otherwise")]
    HeldOtherwise,
}

impl Kind {
    fn effect(self) -> Option<Effect> {
        Some(match self {
            Self::Meaning => return None,
            Self::SentElsewhere => Effect::SentElsewhere,
            Self::NewlyHeld => Effect::NewlyHeld,
            Self::NewlyIgnored => Effect::NewlyIgnored,
            Self::Reshaped => Effect::Reshaped,
            Self::NewlyRouted => Effect::NewlyRouted,
            Self::Released => Effect::Released,
            Self::PartlyReleased => Effect::PartlyReleased,
            Self::DeadLettered => Effect::DeadLettered,
            Self::Ignored => Effect::Ignored,
            Self::HeldOtherwise => Effect::HeldOtherwise,
        })
    }
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    ensure!(args.path.exists(), "there is no catalog folder or config file {}", args.path.display());
    let context = global.context_for_reading()?;
    let recent = Stretch { since: args.since, until: None, last: args.last.or(args.since.is_none().then_some(10_000)) };
    let in_force = context.live.load();
    let compare = |next: &Context, policy: &Policy| {
        let topics = Topics::connect(&context.config)?;
        let mut inputs = topics.inputs()?.found;
        if !Arc::ptr_eq(&next.config, &context.config) {
            let on_this_cluster = Config { inputs: next.config.inputs.clone(), ..(*context.config).clone() };
            inputs.extend(Topics::connect(&Arc::new(on_this_cluster))?.inputs()?.found);
            inputs.sort();
            inputs.dedup();
        }
        let schemas: Vec<_> = route_schemas(policy, &next.schemas(), false, |_| true).collect();
        let foreseeing = |context: &Context| Redecider::new(&context.schemas()).with(SchemaIds::Foreseen);
        let now = Setup { config: &context.config, policy: &in_force.policy, redecider: foreseeing(&context) };
        let next = Setup { config: &next.config, policy, redecider: foreseeing(next) };
        let preview = preview(&topics, &inputs, recent, &now, &next, args.fail_on.contains(&Kind::Meaning))?;
        let mut json = serde_json::to_value(&preview)?;
        json["schemas"] = serde_json::to_value(&schemas)?;
        let printed = global.print(&json, describe(&preview, &schemas)?);
        let unanswered = || schemas.into_iter().find(|one| one.state == State::Unavailable)?.detail;
        let outage = next.redecider.outage().or_else(|| now.redecider.outage()).or_else(unanswered);
        if let Some(cause) = outage {
            bail!("this preview is incomplete, as schemas could not be had: {cause}");
        }
        if !args.fail_on.is_empty() && preview.recent.total == 0 {
            tracing::warn!("--fail-on has judged no recent event, as none was found");
        }
        // A reader that has closed the pipe must not open the gate.
        gate(&args.fail_on, &preview).verdict(global).and(printed)
    };
    if args.path.is_dir() {
        compare(&context, &once_signed(&args.path, &args.with, &context, &in_force.policy)?)
    } else {
        ensure!(
            !store::is_part_of_catalog(&args.path),
            "{} is part of a catalog: name its folder",
            args.path.display()
        );
        let next = global.context_of(Config::load(&args.path)?)?;
        let (a, b) = (&context.config, &next.config);
        if (&a.group, &a.kafka.brokers, a.quarantine_topic()) != (&b.group, &b.kafka.brokers, b.quarantine_topic()) {
            tracing::warn!(
                "that config names another group, cluster or quarantine, so it may not find what is held now"
            );
        }
        warn_of_opened_routes(a, b);
        compare(&next, &next.live.load().policy)
    }
}

fn gate(kinds: &[Kind], Preview { held, recent, meanings }: &Preview) -> Gate {
    let mut gate = Gate::default();
    for kind in Gate::kinds(kinds) {
        let forecasts = if *kind == Kind::Meaning { meanings.each_ref() } else { [held, recent] };
        for (among, forecast) in ["held", "recent"].into_iter().zip(forecasts) {
            let changes = forecast.changes.iter();
            for (change, group) in changes.filter(|(one, _)| kind.effect().is_none_or(|effect| effect == one.effect)) {
                let (Change { event_type, before, after, .. }, Group { count, examples }) = (change, group);
                let (of, such) = (excerpt(event_type.as_deref().unwrap_or("no event")), examples.join(", "));
                let line = format!("{count} {among} of {of}, such as {such}. Now: {before}. Then: {after}");
                let object = json!({
                    "among": among, "type": event_type, "before": before, "after": after, "count": count, "examples": examples,
                });
                gate.fail(kind, &line, &object);
            }
        }
    }
    gate
}

/// A route that is renamed is known by its topic.
fn warn_of_opened_routes(now: &Config, next: &Config) {
    for route in &next.routes {
        let by_name = now.routes.iter().find(|old| old.name == route.name);
        let old = by_name.or_else(|| now.routes.iter().find(|old| old.topic == route.topic));
        let after = route.personal.level();
        if let Some(before) = old.map(|old| old.personal.level()).filter(|before| *before < after) {
            let (name, before, after) = (&route.name, before.code(), after.code());
            tracing::warn!("route `{name}` would get more of personal data: `{after}` in place of `{before}`");
        }
    }
}

fn describe(Preview { held, recent, .. }: &Preview, schemas: &[Standing]) -> Result<String, std::fmt::Error> {
    let mut text = String::new();
    for (which, forecast) in [("held events", held), ("recent events, if they came again", recent)] {
        writeln!(text, "Of {} {which}:", forecast.total)?;
        list_effects(&mut text, forecast)?;
    }
    if !schemas.is_empty() {
        let (known, others): (Vec<_>, Vec<_>) = schemas.iter().partition(|one| one.state == State::Registered);
        writeln!(text, "Of {} schemas of typed routes:\n{:>9}  are registered already", schemas.len(), known.len())?;
        others.iter().try_for_each(|one| writeln!(text, "{:11}{}", "", printable(&one.to_string())))?;
    }
    Ok(text + "Nothing was written.")
}

fn list_effects(text: &mut String, forecast: &Forecast) -> std::fmt::Result {
    // That none would be is news too.
    let is_always_told = |effect| matches!(effect, Effect::Released | Effect::NewlyHeld | Effect::SentElsewhere);
    for (&effect, count) in forecast.counts.iter().filter(|(effect, count)| **count > 0 || is_always_told(**effect)) {
        let words = match effect {
            Effect::SentElsewhere => "would be sent somewhere else",
            Effect::NewlyHeld => "would be newly held",
            Effect::NewlyIgnored => "would now be ignored",
            Effect::Reshaped => "would get another key, payload, mode or timestamp",
            Effect::NewlyRouted => "would be newly routed",
            Effect::Released => "would be released",
            Effect::PartlyReleased => "would reach some routes, and stay held for others",
            Effect::DeadLettered => "would be dead-lettered",
            Effect::Ignored => "would be dropped as ignored",
            Effect::HeldOtherwise => "would be held for another reason",
            Effect::Unchanged => "would stay as they are",
        };
        writeln!(text, "{count:>9}  {words}")?;
        let mut groups: Vec<_> = forecast.changes.iter().filter(|(change, _)| change.effect == effect).collect();
        groups.sort_by_key(|(_, group)| Reverse(group.count));
        groups.truncate(MAX_GROUPS_SHOWN);
        for (change, group) in &groups {
            let (event_type, examples) =
                (change.event_type.as_deref().unwrap_or("no event"), group.examples.join(", "));
            writeln!(text, "{:11}{} of {}, such as {}", "", group.count, excerpt(event_type), printable(&examples))?;
            writeln!(text, "{:13}now:  {}\n{0:13}then: {}", "", printable(&change.before), printable(&change.after))?;
        }
        let rest = count - groups.iter().map(|(_, group)| group.count).sum::<u64>();
        if rest > 0 && effect != Effect::Unchanged {
            writeln!(text, "{:11}and {rest} more: see --json", "")?;
        }
    }
    Ok(())
}
