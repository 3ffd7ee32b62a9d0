use std::{fmt::Write, path::PathBuf};

use super::{Global, Reported};
use crate::{
    catalog::Kind,
    config::Config,
    ids::printable,
    resolver::{MAX_TEXT, Query, Resolution, ResolutionStatus, Resolver},
    store,
};

/// Turn words into a concept
///
/// Only a label, notation, reviewed expression or id gives a result. Other words give candidates, and exit status 1.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  semroute resolve 'Archiva esta conversación'\n  \
    semroute resolve --catalog mappings/conversations --kind action put this chat away")]
pub struct Args {
    /// The words, in any language
    #[arg(required = true)]
    text: Vec<String>,
    /// Consider only concepts of this kind: action, entity, event, state, predicate, effect, risk or property
    #[arg(long, value_parser = kind)]
    kind: Option<Kind>,
    /// Take labels and expressions of this language alone as a result
    #[arg(long, value_name = "TAG")]
    language: Option<String>,
    /// The most candidates to show
    #[arg(long, value_name = "N", default_value_t = 5)]
    limit: usize,
    /// Look in this catalog or snapshot, unverified, instead of the config's authorities
    #[arg(long, value_name = "PATH")]
    catalog: Option<PathBuf>,
}

fn kind(text: &str) -> serde_json::Result<Kind> {
    serde_json::from_value(text.into())
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let text = args.text.join(" ");
    anyhow::ensure!(text.chars().count() <= MAX_TEXT, "the text is over {MAX_TEXT} characters");
    let resolver = match &args.catalog {
        Some(path) => {
            let catalog = store::read_content(path)?;
            Resolver::new(&catalog.content.concepts).with_prefixes(&catalog.prefixes)
        }
        None => {
            let in_force = global.runtime().block_on(store::load_once(Config::load(&global.config)?))?;
            Resolver::of_policy(&in_force.policy).with_prefixes(&in_force.config.prefixes)
        }
    };
    let resolution =
        resolver.resolve(Query { text: &text, kind: args.kind, language: args.language.as_deref(), limit: args.limit });
    global.print(&resolution, describe(&resolution)?)?;
    if resolution.status == ResolutionStatus::Resolved { Ok(()) } else { Err(Reported.into()) }
}

fn describe(resolution: &Resolution) -> Result<String, std::fmt::Error> {
    let mut text = match (&resolution.concept, resolution.status) {
        (Some(concept), _) => return Ok(printable(concept.as_str()).into_owned()),
        (None, ResolutionStatus::AmbiguousExpression) => {
            "ambiguous_expression: several concepts have this name. Try --kind or --language.".to_owned()
        }
        (None, _) => "unknown_expression: no concept has this name.".to_owned(),
    };
    if !resolution.candidates.is_empty() {
        text.push_str("\nCandidates, none of which is a result:");
    }
    let width =
        resolution.candidates.iter().map(|candidate| candidate.concept.as_str().len()).max().unwrap_or(0).min(100);
    for candidate in &resolution.candidates {
        let (concept, phrase) = (printable(candidate.concept.as_str()), printable(&candidate.resembles));
        write!(text, "\n  {:.2}  {concept:width$}  like \"{phrase}\"", candidate.score)?;
    }
    Ok(text)
}
