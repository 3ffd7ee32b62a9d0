use std::{
    collections::{BTreeMap, BTreeSet},
    io::{IsTerminal, Read},
    ops::ControlFlow,
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Context as _, bail};
use jiff::Timestamp;

use super::Global;
use crate::{
    config::Config,
    decision::{Options, SchemaIds, read_samples},
    holding::{Filter, Held, Holding, HoldingTopic, Redecider},
    kafka,
    kafka::{Admin, At, Range, Reader},
    past::{Hindsight, Routed, explain::with_hindsight, looks_back},
    policy::Policy,
    record::{Origin, OwnedRecord, held::Owes},
    schema_registry::SchemaCache,
    topics::Topics,
};

/// Show the decision for each event, step by step
///
/// Reads a CloudEvent, a record as `kcat -J` prints it, an array of them, or JSON Lines. Nothing is written.
/// For an input's `order` and `dedupe`, the records before one in the file count as earlier. What is on probation is
/// read from Kafka with --at, and otherwise from the state folder.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  semroute explain event.json --topic vendor-a.events
  kcat -C -b localhost:9092 -t vendor-a.events -e -J | semroute explain --json
  semroute explain --at vendor-a.events/0/42")]
pub struct Args {
    /// The file to read. Default: standard input
    file: Option<PathBuf>,
    /// The topic of events that name none. Default: the config's input, if it has only one
    #[arg(long, value_name = "T")]
    topic: Option<String>,
    /// Read the record from Kafka instead, at TOPIC/PARTITION/OFFSET. If that has expired, its held copy is read
    #[arg(long, value_name = "ORIGIN", conflicts_with_all = ["file", "topic"])]
    at: Option<Origin<'static>>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let context = global.context_for_explaining(args.at.is_some())?;
    // A correction or a retraction is explained by its original.
    let args = Args { at: args.at.map(|origin| origin.in_generation(0)), ..args };
    let records = match &args.at {
        Some(origin) => find(&context.config, origin)?,
        None => read(&args, &context.config)?,
    };
    let policy = &context.live.load().policy;
    match args.at {
        Some(Origin { topic, element, .. }) if looks_back(policy, &topic) => {
            let (topics, redecider) = (Topics::connect(&context.config)?, Redecider::new(&context.schemas()));
            with_hindsight(&topics, (policy, &redecider), &records[0].view(), |hindsight| {
                explain(&records, element, (policy, &context.schemas()), hindsight, global)
            })
        }
        at => {
            let (element, nothing) = (at.and_then(|origin| origin.element), Routed::default());
            explain(&records, element, (policy, &context.schemas()), Hindsight::new(policy, &nothing), global)
        }
    }
}

/// A record counts as earlier for those after it at higher offsets. So samples without offsets each stand alone.
fn explain(
    records: &[OwnedRecord],
    element: Option<u32>,
    (policy, schemas): (&Policy, &SchemaCache),
    mut hindsight: Hindsight<'_>,
    global: &Global,
) -> anyhow::Result<()> {
    let (now, mut separator) = (Timestamp::now(), "");
    let mut last_places = BTreeMap::new();
    for record in records {
        let place = (record.offset, record.element);
        if last_places.insert((&record.topic, record.partition), place).is_some_and(|last| last >= place) {
            hindsight.forget_partition_of(&record.view());
        }
        let options =
            Options { explain: true, schema_ids: SchemaIds::Foreseen, earlier: Some(&hindsight), ..Options::at(now) };
        let decisions = schemas.decide(policy, &record.view(), &options);
        hindsight.note(&decisions);
        let mut wanted =
            decisions.iter().filter(|decision| element.is_none() || decision.record().element == element).peekable();
        if let (None, Some(index)) = (wanted.peek(), element) {
            bail!("the record at {} has no element {index}", record.view().origin());
        }
        for decision in wanted {
            global
                .print(&global.json.then(|| decision.to_json()), format_args!("{separator}{}", decision.to_text()))?;
            separator = "\n";
        }
    }
    Ok(())
}

fn read(args: &Args, config: &Config) -> anyhow::Result<Vec<OwnedRecord>> {
    let (name, text) = match args.file.as_ref().filter(|file| file.as_os_str() != "-") {
        Some(file) => (file.display().to_string(), std::fs::read(file)),
        None => {
            if std::io::stdin().is_terminal() {
                eprintln!("Paste an event, then press Ctrl-D.");
            }
            let mut text = Vec::new();
            ("standard input".to_owned(), std::io::stdin().read_to_end(&mut text).map(|_| text))
        }
    };
    let only_input = if let [input] = &config.inputs[..] { input.topic.as_deref() } else { None };
    let topic = args.topic.as_deref().or(only_input).unwrap_or_default();
    let records = text.map_err(anyhow::Error::from).and_then(|text| Ok(read_samples(&text, topic)?));
    let records = records.with_context(|| format!("cannot read {name}"))?;
    if records.is_empty() {
        bail!("{name} holds no event");
    }
    let (settings, topics) = (config.settings(), records.iter().map(|record| &record.topic).collect::<BTreeSet<_>>());
    let named = topics.into_iter().filter(|topic| !topic.is_empty());
    named.filter_map(|topic| settings.doubt_about(topic)).for_each(|doubt| tracing::warn!("{doubt}"));
    Ok(records)
}

/// The record at this origin. Holding topics outlast the inputs, so they may have it, or its elements, if it is gone.
fn find(config: &Arc<Config>, origin: &Origin<'_>) -> anyhow::Result<Vec<OwnedRecord>> {
    let gone = match fetch(config, origin) {
        Err(error) if !error.is::<kafka::Error>() => error,
        fetched => return fetched.map(|record| vec![record]),
    };
    let (topics, mut copies) = (Topics::connect(config)?, BTreeMap::new());
    let filter = Filter { names: vec![origin.text()], ..Filter::default() };
    for shelf in [HoldingTopic::Quarantine, HoldingTopic::DeadLetter] {
        Holding::open(&topics, shelf)?.for_each(&filter, &mut |Held { entry, .. }| {
            // A trigger's entry has the routed copy.
            if entry.record.topic == origin.topic && !matches!(entry.owes, Owes::Trigger(_)) {
                copies.insert(entry.record.element, entry.record.to_owned_record());
            }
            Ok(())
        })?;
    }
    if copies.is_empty() { Err(gone) } else { Ok(copies.into_values().collect()) }
}

fn fetch(config: &Config, origin: &Origin<'_>) -> anyhow::Result<OwnedRecord> {
    let Origin { topic, partition, offset, .. } = origin;
    let ranges = Admin::connect(&config.kafka)?.ranges(topic, At::Beginning, At::End)?;
    let Some(kept) = ranges.iter().find(|range| range.partition.number == *partition) else {
        bail!("the cluster has no topic {topic} with a partition {partition}");
    };
    if !(kept.from..kept.to).contains(offset) {
        bail!("{topic}/{partition} has no offset {offset}: it starts at {} and ends before {}", kept.from, kept.to);
    }
    let mut found = None;
    Reader::new(&config.kafka)?.scan(&[Range { from: *offset, to: offset + 1, ..kept.clone() }], &mut |record| {
        found = Some(record.to_owned_record());
        ControlFlow::Break(())
    })?;
    found.with_context(|| {
        format!("there is no record at {origin}: it was compacted away, aborted, or is a transaction's marker")
    })
}
