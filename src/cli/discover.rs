use std::{collections::BTreeSet, fmt::Write as _, fs::File, io::Write as _, path::PathBuf};

use anyhow::Context as _;
use jiff::Timestamp;

use super::{Global, held, say};
use crate::{
    authoring::draft::{Discovery, PlainSurvey, Survey},
    config::Side,
    decision::with_events,
    event::Event,
    holding::{Filter, Holding, HoldingTopic, Redecider},
    ids::{Pattern, Reason, excerpt},
    past::Stretch,
    record::Record,
    topics::Topics,
};

/// Find the event types on the inputs that have no mapping, and draft mappings for them
///
/// A draft leaves `relation` open, so it cannot be signed until a person has judged it. Without --out the drafts are
/// printed, with the findings as comments. A topic of Avro, Protobuf or JSON that is no CloudEvents gets a wrapper too.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  semroute discover\n  semroute discover --type 'com.partner.*' --out catalog/partner.yaml"
)]
pub struct Args {
    /// Write the drafts to this new file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Only events of this type; a final * matches any rest. It may be repeated
    #[arg(long = "type", value_name = "T")]
    event_type: Vec<String>,
    /// Only events from this topic; a final * matches any rest. It may be repeated
    #[arg(long, value_name = "T")]
    topic: Vec<String>,
    /// Only events since then: a time, a date, or an age such as 2h
    #[arg(long, value_name = "TIME", value_parser = held::time)]
    since: Option<Timestamp>,
    /// Read the last N records of each partition. Default: 100000, unless --since is given
    #[arg(long, value_name = "N")]
    last: Option<u32>,
    /// Read the quarantine instead, which keeps what the inputs no longer have
    #[arg(long, conflicts_with = "last")]
    held: bool,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let found = discover(&args, global)?;
    if found.is_empty() {
        if !global.json {
            say!("No event that was read lacks a mapping.")?;
        }
        return Ok(());
    }
    let drafts = Discovery::file_of(&found);
    if let Some(out) = &args.out {
        let written = File::create_new(out).and_then(|mut file| file.write_all(drafts.as_bytes()));
        written.with_context(|| format!("cannot write the drafts to {}, which has to be a new file", out.display()))?;
    }
    for discovery in &found {
        let margin = if args.out.is_some() { "" } else { "# " };
        let text: String = describe(discovery)?.lines().flat_map(|line| [margin, line, "\n"]).collect();
        global.print(discovery, text)?;
    }
    let wrapped: BTreeSet<_> =
        found.iter().filter_map(|one| Some((one.topics.first()?, one.wrapper.as_ref()?))).collect();
    match &args.out {
        _ if global.json => {}
        Some(out) if !wrapped.is_empty() => {
            say!("The drafts are in {}. Finish each one's `relation`, and sign. Then, in the config:", out.display())?;
            wrapped.iter().try_for_each(|(topic, id)| say!("  give the input {topic} the key `wrap: {id}`"))?;
        }
        Some(out) => {
            say!("The drafts are in {}. Finish each one's `relation`, then run `semroute preview`.", out.display())?
        }
        None => say!("{}", drafts.trim_end())?,
    }
    Ok(())
}

fn discover(args: &Args, global: &Global) -> anyhow::Result<Vec<Discovery>> {
    let context = global.context_for_reading()?;
    let (topics, in_force, redecider) =
        (Topics::connect(&context.config)?, context.live.load(), Redecider::new(&context.schemas()));
    let filter = Filter {
        types: held::patterns(&args.event_type),
        topics: held::patterns(&args.topic),
        since: args.since,
        ..Filter::default()
    };
    let admits = |patterns: &[Pattern], name: &str| patterns.is_empty() || Pattern::any_matches(patterns, name);
    let (policy, mut survey) = (&in_force.policy, Survey::new(&in_force.policy));
    let mut plain = PlainSurvey::new(policy);
    let mut look_at = |record: &Record<'_>| {
        let decisions = redecider.decide_as_new(policy, record);
        let reasons = || decisions.iter().map(|decision| decision.finding.as_ref().map(|finding| finding.reason));
        plain.note(record, decisions.iter().any(|decision| decision.event.is_some()), &redecider);
        if reasons().any(|reason| reason == Some(Reason::MappingMissing)) {
            let mut reasons = reasons();
            // It has been read once already.
            let _ =
                with_events(policy, policy.compiled_input(record.topic), &redecider, record, &mut |event, payload| {
                    if reasons.next().flatten() == Some(Reason::MappingMissing)
                        && admits(&filter.types, event.event_type())
                    {
                        survey.note(event, payload, None);
                    }
                });
        }
        Ok(())
    };
    let mut has_unread_topic = false;
    if args.held {
        Holding::open(&topics, HoldingTopic::Quarantine)?.for_each(&filter, &mut |held| look_at(&held.entry.record))?;
    } else {
        let inputs = topics.inputs()?;
        for topic in inputs.missing {
            tracing::warn!("the input {topic} does not exist");
        }
        let inputs: Vec<_> = inputs.found.into_iter().filter(|topic| admits(&filter.topics, topic)).collect();
        let stretch =
            Stretch { since: args.since, until: None, last: args.last.or(args.since.is_none().then_some(100_000)) };
        let left_out = stretch.read(topics.admin(Side::Source), &inputs, &mut look_at)?;
        if left_out > 0 && args.last.is_none() {
            tracing::warn!("up to {left_out} earlier records were not read: --since, --last or --held reaches them");
        }
        let plain = plain.finish();
        plain.undecoded.iter().chain(&plain.unused).for_each(|warning| tracing::warn!("{warning}"));
        has_unread_topic = !plain.undecoded.is_empty();
        // What a record's type is can be told only once its whole topic has been seen.
        for wrapper in &plain.wrappers {
            let compiled_input = wrapper.compiled_input(policy);
            stretch.read(topics.admin(Side::Source), std::slice::from_ref(&wrapper.topic), &mut |record| {
                if Event::read(record).is_err() {
                    // A record that does not fit has no type to be drafted for.
                    let _ = with_events(policy, &compiled_input, &redecider, record, &mut |event, payload| {
                        if admits(&filter.types, event.event_type()) {
                            survey.note(event, payload, Some(wrapper));
                        }
                    });
                }
                Ok(())
            })?;
        }
    }
    if let Some(cause) = redecider.outage() {
        tracing::warn!("some payloads could not be read, so types or fields may be missing: {cause}");
    }
    if survey.left_out > 0 {
        tracing::warn!("there are too many types, so {} events are left out: narrow it with --type", survey.left_out);
    }
    let found = survey.finish();
    anyhow::ensure!(!found.is_empty() || !has_unread_topic, "nothing was drafted, and a topic could not be read");
    Ok(found)
}

fn describe(discovery: &Discovery) -> Result<String, std::fmt::Error> {
    let names = |names: &[String]| names.iter().map(|name| excerpt(name)).collect::<Vec<_>>().join(", ");
    let mut text = format!("{}: {} seen\n", excerpt(&discovery.event_type), discovery.count);
    writeln!(text, "  topics      {}\n  sources     {}", names(&discovery.topics), names(&discovery.sources))?;
    if let Some(wrapper) = &discovery.wrapper {
        writeln!(text, "  wrapper     {wrapper}")?;
    }
    if let Some(data) = discovery.sample.get("data") {
        writeln!(text, "  sample      {}", excerpt(&data.to_string()))?;
    }
    for field in &discovery.discriminators {
        let values: Vec<_> = field.values.iter().map(|state| format!("{} ({})", state.value, state.count)).collect();
        let label = if field.splits { "states in" } else { "few values" };
        writeln!(text, "  {label:<11} {}: {}", excerpt(&field.field), names(&values))?;
    }
    for candidate in &discovery.candidates {
        writeln!(text, "  candidate   {:.2}  {}", candidate.score, excerpt(candidate.concept.as_str()))?;
    }
    if discovery.candidates.is_empty() {
        writeln!(text, "  candidate   no concept looks like it")?;
    }
    Ok(text)
}
