use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{Global, held, say};
use crate::{
    ids::{Digest, Reason, closest, excerpt, printable},
    past::{
        Stretch,
        trace::{Place, Sighting, Subject, trace},
    },
    policy::Policy,
    topics::Topics,
};

/// Show where an event went, or what a mapping has sent
///
/// It reads the topics themselves, so it finds what they still have. With --json it prints each record that it finds.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  semroute trace --id evt-1042\n  semroute trace --mapping till-sale-confirmed --since 7d"
)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
pub struct Args {
    /// The event's `id`
    #[arg(long, group = "subject")]
    id: Option<String>,
    /// A mapping's id, AUTHORITY#ID, or a snapshot's digest for all its mappings
    #[arg(long, value_name = "ID", group = "subject")]
    mapping: Option<String>,
    /// Read inputs and routes from then on: a time, a date, or an age such as 2h. Default: all
    #[arg(long, value_name = "TIME", value_parser = held::time)]
    since: Option<Timestamp>,
    /// Also read this topic, of a route that the config no longer has. It may be repeated
    #[arg(long, value_name = "T")]
    former_topic: Vec<String>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let context = global.context_for_explaining(true)?;
    let subject = args.id.map_or_else(|| Subject::Mapping(args.mapping.unwrap_or_default()), Subject::EventId);
    let stretch = Stretch { since: args.since, ..Stretch::default() };
    let (mut found, mut sent, mut unaccounted) = (0, BTreeMap::new(), BTreeSet::new());
    trace(&context, &Topics::connect(&context.config)?, &subject, stretch, &args.former_topic, &mut |sighting| {
        found += 1;
        // Inputs are read first.
        let origin = sighting.corrects.clone().or(sighting.origin.clone()).unwrap_or_default();
        if sighting.place == Place::Input && sighting.reason.as_deref() != Some(Reason::Duplicate.code()) {
            unaccounted.insert(origin)
        } else {
            unaccounted.remove(&origin)
        };
        if global.json || matches!(subject, Subject::EventId(_)) {
            return global.print(&sighting, printable(&line(&sighting)));
        }
        let time = sighting.time.unwrap_or_default();
        let meaning = meaning(&sighting);
        let key = [sighting.route.unwrap_or_default(), sighting.topic, meaning];
        let (count, first, last) = sent.entry(key).or_insert((0_u64, time, time));
        (*count, *first, *last) = (*count + 1, time.min(*first), time.max(*last));
        Ok(())
    })?;
    for ([route, topic, concept], (count, first, last)) in sent {
        say!("{}", printable(&format!("{count:>9}  to {route} ({topic}) as {concept}, from {first:.0} to {last:.0}")))?;
    }
    for origin in unaccounted.iter().filter(|_| !global.json) {
        say!(
            "No route or holding topic has {origin}: it was ignored or discarded, has expired, or is yet to be read."
        )?;
        say!("For today's decision, run: semroute explain --at {origin}")?;
    }
    if found == 0 && !global.json {
        say!("Nothing was found in what the topics still have.")?;
    }
    if let (0, Subject::Mapping(name)) = (found, &subject) {
        warn_of_a_slip(name, &context.live.load().policy);
    }
    Ok(())
}

/// A mistyped id would otherwise look like a mapping that did no harm.
pub(super) fn warn_of_a_slip(name: &str, policy: &Policy) {
    let names = || policy.mappings().flat_map(|mapping| [&*mapping.record.id, mapping.name]);
    if name.parse::<Digest>().is_err() && !names().any(|known| known == name) {
        let hint = closest(name, names()).map(|near| format!(": did you mean `{}`?", excerpt(near)));
        tracing::warn!("no snapshot in force has a mapping `{}`{}", excerpt(name), hint.unwrap_or_default());
    }
}

fn meaning(sighting: &Sighting) -> String {
    let relation = sighting.relation.as_ref().map(|relation| format!(" ({relation})"));
    sighting.concept.iter().cloned().chain(relation).collect()
}

fn line(sighting: &Sighting) -> String {
    let Sighting { topic, partition, offset, .. } = sighting;
    let text = |text: &Option<String>| text.clone().unwrap_or_default();
    let origin = text(&sighting.origin);
    let owes = if sighting.owes.is_empty() { String::new() } else { format!(", owing {}", sighting.owes.join(", ")) };
    let resend = sighting.first_copy.as_ref().map(|first| format!(", as a {} of {first}", text(&sighting.reason)));
    let what = match sighting.place {
        Place::Input => format!(
            "came in at {origin}: {} from {}{}",
            text(&sighting.event_type),
            text(&sighting.source),
            text(&resend)
        ),
        Place::Route => format!(
            "{} from {origin} to {} at {topic}/{partition}/{offset}, as {} by {}{}",
            match (&sighting.corrects, &sighting.released) {
                (Some(_), _) => "corrected",
                (None, Some(_)) => "released",
                (None, None) => "routed",
            },
            text(&sighting.route),
            meaning(sighting),
            text(&sighting.mapping),
            text(&sighting.data.as_ref().map(|data| format!(", with {}", excerpt(data.get())))),
        ),
        Place::Retraction => format!(
            "retracted from {} at {topic}/{partition}/{offset}, as {}: it was sent from {origin} as {}",
            text(&sighting.route),
            text(&sighting.reason),
            meaning(sighting)
        ),
        Place::Quarantine => format!("quarantined from {origin} as {}{owes}", text(&sighting.reason)),
        Place::DeadLetter => format!("dead-lettered from {origin} as {}{owes}", text(&sighting.reason)),
    };
    format!("{:.0}  {what}", sighting.time.unwrap_or_default())
}
