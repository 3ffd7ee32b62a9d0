use std::{fmt::Write, time::Instant};

use anyhow::bail;
use futures_util::future::join_all;
use jiff::Timestamp;
use serde_json::json;

use super::{Global, global::Reported};
use crate::{
    capability::{Evidence, Need, Requirement, Selection, Tool, match_tools},
    config::Config,
    ids::{ConceptId, excerpt, printable},
    policy::{Policy, Risk},
    provider::Provider,
};

/// List tools, or find the one that has a capability
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  semroute capability list\n  semroute capability match --trigger sync-crm")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show each provider's tools, with all that a catalog record needs
    #[command(after_help = "Example:\n  semroute capability list --provider crm")]
    List {
        /// Ask only this provider (repeatable)
        #[arg(long, value_name = "NAME")]
        provider: Vec<String>,
    },
    /// Show which tool would be called, and why no other. Exits 1 unless exactly one matches
    #[command(after_help = "With no options, it does so for every capability trigger.\n\nExamples:\n  \
        semroute capability match --trigger sync-crm\n  \
        semroute capability match --action msg:action/archive --object msg:entity/conversation")]
    Match(Wanted),
}

#[derive(clap::Args)]
struct Wanted {
    /// Take the requirement and the risk from this trigger
    #[arg(long, value_name = "NAME", conflicts_with = "action")]
    trigger: Option<String>,
    /// What the tool has to do
    #[arg(long, value_name = "CONCEPT", requires = "object")]
    action: Option<String>,
    /// What it has to do it to
    #[arg(long, value_name = "CONCEPT", requires = "action")]
    object: Option<String>,
    /// An effect that it has to state (repeatable)
    #[arg(long, visible_alias = "effects", value_name = "CONCEPT", requires = "action")]
    effect: Vec<String>,
    /// An effect that it has to exclude (repeatable)
    #[arg(long, visible_alias = "excludes", value_name = "CONCEPT", requires = "action")]
    exclude: Vec<String>,
    /// Demand passing conformance evidence, for any profile or for this one
    #[arg(long, value_name = "PROFILE", requires = "action")]
    conformance: Option<Option<String>>,
    /// The highest risk that it may have: read-only, state-changing or destructive
    #[arg(long, requires = "action", value_parser = risk)]
    risk: Option<Risk>,
}

fn risk(text: &str) -> Result<Risk, serde_json::Error> {
    serde_json::from_value(text.into())
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let succeeded = match args.command {
        Command::List { provider } => list(&provider, global)?,
        Command::Match(wanted) => find(&wanted, global)?,
    };
    if succeeded { Ok(()) } else { Err(Reported.into()) }
}

/// What the providers list now.
#[derive(Default)]
struct Offer {
    tools: Vec<Tool>,
    answered: Vec<String>,
    failed: Vec<String>,
}

fn ask(config: &Config, only: Option<&[String]>, global: &Global) -> anyhow::Result<Offer> {
    let providers = Provider::all(config, only)?;
    let listings = global.runtime().block_on(async {
        let now = Instant::now();
        let listings = join_all(providers.iter().map(|provider| provider.list(now))).await;
        join_all(providers.iter().map(|provider| provider.close())).await;
        listings
    });
    let mut offer = Offer::default();
    for (provider, listing) in providers.iter().zip(listings) {
        let name = provider.config.name.clone();
        match listing {
            Ok(listing) => {
                offer.tools.extend_from_slice(&listing.tools);
                offer.answered.push(name);
            }
            Err(failure) => {
                eprintln!("error: the tools of `{name}` cannot be listed: {}", failure.cause());
                offer.failed.push(name);
            }
        }
    }
    Ok(offer)
}

fn list(only: &[String], global: &Global) -> anyhow::Result<bool> {
    let config = global.load_config()?;
    if let Some(name) = only.iter().find(|name| config.providers.iter().all(|provider| provider.name != **name)) {
        bail!("the config has no provider named `{}`", excerpt(name));
    }
    if config.providers.is_empty() {
        eprintln!("The config has no `providers`.");
    }
    // The first records are written from this list, so it works before anything is signed.
    let in_force = global.context_of(config.clone()).map(|context| context.live.load_full());
    let in_force = in_force.inspect_err(|error| eprintln!("warning: signed records are not shown: {error:#}")).ok();
    let offer = ask(&config, Some(only).filter(|only| !only.is_empty()), global)?;
    for tool in &offer.tools {
        show_tool(tool, in_force.as_ref().map(|in_force| &in_force.policy), global)?;
    }
    Ok(offer.failed.is_empty())
}

fn show_tool(tool: &Tool, policy: Option<&Policy>, global: &Global) -> anyhow::Result<()> {
    let Tool { provider, name, digest, .. } = tool;
    let mut text = format!("{provider}/{}\n", excerpt(name));
    if !tool.description.is_empty() {
        writeln!(text, "  {}", printable(&tool.description))?;
    }
    let quoted = json!(name).to_string();
    writeln!(text, "  tool: {{provider: {provider}, name: {}, digest: \"{digest}\"}}", printable(&quoted))?;
    for (parameter, schema) in tool.parameters() {
        let required = tool.input_schema["required"].as_array().is_some_and(|all| all.contains(&json!(parameter)));
        let notes = [
            schema["type"].as_str(),
            Some(if required { "required" } else { "optional" }),
            schema["x-concept"].as_str(),
        ];
        let notes: Vec<_> = notes.into_iter().flatten().map(excerpt).collect();
        writeln!(text, "  parameter {}: {}", excerpt(parameter), notes.join(", "))?;
    }
    let mut records = Vec::new();
    for (authority, record) in policy.into_iter().flat_map(Policy::capabilities) {
        if record.tool.provider == *provider && record.tool.name == *name {
            let (id, void) = (format!("{}#{}", authority.id, record.id), record.tool.digest != *digest);
            let note = if void { " (void: the tool has changed since)" } else { "" };
            let does = format!("{} on {} by {id}", record.action, record.object);
            writeln!(text, "  signed: {}{note}", printable(&does))?;
            records.push(json!({"record": id, "action": record.action, "object": record.object, "void": void}));
        }
    }
    match &tool.declared {
        Some(Ok(signature)) => {
            let note = if tool.trusted { "" } else { " (not trusted)" };
            let does = format!("{} on {}", signature.action, signature.object);
            writeln!(text, "  declares: {}{note}", printable(&does))?;
        }
        Some(Err(why)) => writeln!(text, "  declares something unreadable: {why}")?,
        None => {}
    }
    if let Some(flaw) = &tool.flaw {
        writeln!(text, "  cannot be called: {flaw}")?;
    }
    let json = json!({
        "provider": provider,
        "name": name,
        "digest": digest,
        "description": tool.description,
        "inputSchema": tool.input_schema,
        "records": records,
        "declared": tool.declared.as_ref().and_then(|declared| declared.as_ref().ok()),
        "trustDeclared": tool.trusted,
        "flaw": tool.flaw,
    });
    global.print(&json, text)
}

struct Question<'a> {
    trigger: Option<&'a str>,
    requires: Requirement,
    risk: Option<Risk>,
    providers: Option<&'a [String]>,
}

fn questions<'a>(wanted: &Wanted, config: &'a Config) -> anyhow::Result<Vec<Question<'a>>> {
    if let (Some(action), Some(object)) = (&wanted.action, &wanted.object) {
        let concepts = |texts: &[String]| texts.iter().map(|text| ConceptId::from(text.as_str())).collect();
        let mut requires = Requirement {
            action: action.as_str().into(),
            object: object.as_str().into(),
            effects: concepts(&wanted.effect),
            excludes: concepts(&wanted.exclude),
            conformance: match &wanted.conformance {
                Some(Some(profile)) => Evidence::Profile(profile.clone()),
                any => Evidence::Any(any.is_some()),
            },
        };
        requires.expand(&config.prefixes)?;
        return Ok(vec![Question { trigger: None, requires, risk: wanted.risk, providers: None }]);
    }
    let named =
        config.triggers.iter().filter(|trigger| wanted.trigger.as_ref().is_none_or(|name| *name == trigger.name));
    let questions: Vec<_> = named
        .filter_map(|trigger| {
            let capability = trigger.capability.as_ref()?;
            Some(Question {
                trigger: Some(&trigger.name),
                requires: capability.requires.clone(),
                risk: config.routes.iter().find(|route| route.name == trigger.route).map(|route| route.risk),
                providers: capability.providers.as_deref(),
            })
        })
        .collect();
    match &wanted.trigger {
        _ if !questions.is_empty() => Ok(questions),
        Some(name) => bail!("the config has no capability trigger named `{}`", excerpt(name)),
        None => bail!("the config has no capability trigger: give --action and --object"),
    }
}

fn find(wanted: &Wanted, global: &Global) -> anyhow::Result<bool> {
    let in_force = global.context_for_reading()?.live.load_full();
    let questions = questions(wanted, &in_force.config)?;
    let only: Option<Vec<_>> = questions.iter().map(|question| question.providers).collect();
    let offer = ask(&in_force.config, only.map(|lists| lists.concat()).as_deref(), global)?;
    let mut succeeded = offer.failed.is_empty();
    for question in questions {
        let asked = |provider: &String| question.providers.is_none_or(|names| names.contains(provider));
        let listed: Vec<_> = offer.answered.iter().filter(|name| asked(name)).map(String::as_str).collect();
        let tools: Vec<_> = offer.tools.iter().filter(|tool| asked(&tool.provider)).collect();
        let need = Need { requires: &question.requires, risk: question.risk, now: Timestamp::now() };
        let selection = match_tools(&in_force.policy, &need, &listed, &tools);
        succeeded &= selection.chosen.is_some();
        let mut json = json!(selection);
        json["trigger"] = question.trigger.into();
        json["unlisted"] = offer.failed.iter().filter(|name| asked(name)).map(String::as_str).collect();
        global.print(&json, describe(question.trigger, &selection))?;
    }
    Ok(succeeded)
}

fn describe(trigger: Option<&str>, selection: &Selection) -> String {
    let mut text = trigger.map(|name| format!("{name}: ")).unwrap_or_default();
    if let Some(reason) = selection.reason {
        text.push_str(&format!("{reason}: "));
    }
    text.push_str(&selection.detail);
    let width = selection.considered.iter().map(|one| one.name().chars().count()).max().unwrap_or(0);
    for one in &selection.considered {
        text.push_str(&format!("\n  {:12}  {:width$}  {}", one.verdict.code(), one.name(), one.detail));
    }
    text
}
