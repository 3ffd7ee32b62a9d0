//! What the commands on held and past events share: filters, times, `list` and `show`.

use std::{
    cell::LazyCell,
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fmt::Write as _,
    io::{BufWriter, Write as _},
    sync::Arc,
};

use anyhow::ensure;
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde_json::{Value, json};

use super::{
    Global,
    queues::{KeyReader, followers_text, key_text, print_blocked},
    run::stop_on_signal,
    say,
};
use crate::{
    backlog::Reading,
    config::Span,
    context::Context,
    decision::lacking_routes,
    holding::{Causes, Filter, Held, Holding, HoldingTopic, KeyName, Queues, Roll, Standing, Summary, Tally},
    ids::{Invalid, Pattern, Reason, excerpt, printable},
    policy::Route,
    record::to_kcat,
    schema_registry::TypedCopy,
    telemetry::AuditEvent,
    topics::{Topics, write_audit},
};

/// The largest so many are listed.
const MAX_GROUPS: usize = 200;

#[derive(clap::Args)]
pub struct Which {
    /// Only these: an event's id, an origin (TOPIC/PARTITION/OFFSET), or an entry's id (8 digits are enough)
    #[arg(value_name = "ID")]
    names: Vec<String>,
    /// Only entries held for this reason. Each filter may be repeated
    #[arg(long, value_name = "CODE")]
    reason: Vec<Reason>,
    /// Only events of this type; a final * matches any rest
    #[arg(long = "type", value_name = "T")]
    event_type: Vec<String>,
    /// Only events from this topic; a final * matches any rest
    #[arg(long, value_name = "T")]
    topic: Vec<String>,
    /// Only entries held since then: a time, a date, or an age such as 2h
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    /// Only dead letters that are owed to this trigger
    #[arg(long, value_name = "NAME")]
    trigger: Vec<String>,
    /// Only entries that are owed to no trigger
    #[arg(long, conflicts_with = "trigger")]
    no_trigger: bool,
}

#[derive(clap::Args)]
pub struct Show {
    #[command(flatten)]
    which: Which,
    /// The most entries to show
    #[arg(long, value_name = "N", default_value_t = 10)]
    limit: u64,
}

impl Which {
    pub fn filter(self) -> Filter {
        let Self { names, reason, event_type, topic, since, trigger, no_trigger } = self;
        Filter {
            names,
            reasons: reason,
            types: patterns(&event_type),
            topics: patterns(&topic),
            since,
            triggers: trigger,
            no_trigger,
        }
    }
}

pub fn patterns(texts: &[String]) -> Vec<Pattern> {
    texts.iter().map(|text| text.as_str().into()).collect()
}

/// An RFC 3339 time, the start of a day in UTC, or a length of time before now.
pub fn time(text: &str) -> Result<Timestamp, Invalid> {
    // jiff would also take the date out of a time that lacks its offset.
    let day = || text.parse::<Date>().ok().filter(|_| text.len() == 10)?.to_zoned_datetime(TimeZone::UTC).ok();
    let ago = || Timestamp::now().checked_sub(text.parse::<Span>().ok()?.0).ok();
    (text.parse().ok().or_else(|| Some(day()?.timestamp())).or_else(ago)).ok_or_else(|| {
        "write a time with its offset (2026-08-15T09:00:00Z), a date (2026-08-15) or an age (2h, 7d)".into()
    })
}

/// The clusters, for a command that decides nothing and so needs no snapshot.
pub fn connect(global: &Global) -> anyhow::Result<Topics> {
    Ok(Topics::connect(&Arc::new(global.load_config()?))?)
}

/// For a command that writes. Ctrl-C lets it finish what it has begun, and report and audit that.
pub fn interruptible(global: &Global) -> anyhow::Result<Context> {
    let context = global.context()?;
    Ok(Context { stop: stop_on_signal(global)?, ..context })
}

pub const NOTHING_MATCHED: &str = "Nothing matched: 0 routed";

/// Prints what a release or redrive has done.
pub fn report(tally: &Tally, when_idle: &str, global: &Global) -> anyhow::Result<()> {
    let mut text = if *tally == Tally::default() { when_idle.to_owned() } else { tally.to_string() };
    for (kind, counts) in [("route", &tally.routes), ("trigger", &tally.triggers)] {
        counts.iter().try_for_each(|(name, count)| write!(text, "\n{count:>9}  to the {kind} {name}"))?;
    }
    global.print(tally, text)
}

pub fn user() -> Option<String> {
    std::env::var("USER").ok()
}

/// Records what a command has done, and who ran it.
pub fn audit(topics: &Topics, kind: &'static str, subject: String, mut data: Value) -> anyhow::Result<()> {
    data["user"] = json!(user());
    Ok(write_audit(topics, vec![AuditEvent { kind, subject, data }])?)
}

/// An entry, as `--json` prints it.
#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    #[serde(flatten)]
    summary: Summary,
    /// The owed routes that this config lacks, under any name.
    missing_routes: Vec<String>,
    #[serde(flatten)]
    standing: Standing,
    /// On a first event that has followers.
    #[serde(skip_serializing_if = "Option::is_none")]
    order: Option<KeyName>,
}

/// A holding topic, and what it takes to list its entries.
struct Listing<'a> {
    holding: Holding,
    routes: &'a [Route],
    /// None unless this is the quarantine and an input has an `order`.
    reading: Option<Reading<'a>>,
}

impl Listing<'_> {
    fn with<T>(
        shelf: HoldingTopic,
        global: &Global,
        then: impl FnOnce(Listing<'_>) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let topics = connect(global)?;
        let (config, holding) = (topics.config(), Holding::open(&topics, shelf)?);
        let has_queues = shelf == HoldingTopic::Quarantine && config.has_order();
        let keys = has_queues.then(|| KeyReader::new(config, global)).transpose()?;
        then(Listing { holding, routes: &config.routes, reading: keys.as_ref().map(|keys| keys.reading(&topics)) })
    }

    fn for_each(
        mut self,
        filter: &Filter,
        mut visit: impl FnMut(&Held<'_>, &dyn Fn() -> Listed) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let queues = match self.reading {
            Some(reading) => Roll::read(&mut self.holding, filter, reading)?.line_up().queues(reading.policy),
            None => Queues::default(),
        };
        self.holding.for_each(filter, &mut |held| {
            visit(held, &|| {
                let standing = queues.standing((held.partition, held.offset), held.entry.record.origin());
                let order =
                    self.reading.filter(|_| standing.followers.is_some()).map(|reading| KeyName::of(held, reading));
                Listed { summary: held.summary(), missing_routes: missing_routes(held, self.routes), standing, order }
            })
        })
    }
}

fn missing_routes(held: &Held<'_>, routes: &[Route]) -> Vec<String> {
    let Some(progress) = held.entry.known_progress() else { return Vec::new() };
    lacking_routes(routes, &progress).into_iter().map(str::to_owned).collect()
}

fn restoring(shelf: HoldingTopic) -> &'static str {
    match shelf {
        HoldingTopic::Quarantine => "Add a route with that name or topic, or run `semroute quarantine discard`.",
        HoldingTopic::DeadLetter => "Add a route with that name or topic, and redrive.",
    }
}

pub fn list(shelf: HoldingTopic, which: Which, global: &Global) -> anyhow::Result<()> {
    Listing::with(shelf, global, |listing| {
        if !global.json {
            return print_counts(shelf, listing, &which.filter());
        }
        let mut out = BufWriter::new(std::io::stdout());
        listing.for_each(&which.filter(), |_, listed| Ok(writeln!(out, "{}", serde_json::to_string(&listed())?)?))?;
        Ok(out.flush()?)
    })
}

fn print_counts(shelf: HoldingTopic, listing: Listing<'_>, filter: &Filter) -> anyhow::Result<()> {
    let Listing { mut holding, routes, reading } = listing;
    let (mut causes, mut reasons, mut lacking) =
        (Causes::keeping(MAX_GROUPS), BTreeSet::new(), BTreeMap::<_, u64>::new());
    let (mut entries, mut roll) = (0, Roll::default());
    holding.for_each(&Filter::default(), &mut |held| {
        let is_admitted = filter.admits(held);
        reading.into_iter().for_each(|reading| roll.note(held, is_admitted, reading));
        if !is_admitted {
            return Ok(());
        }
        for route in missing_routes(held, routes) {
            *lacking.entry(route).or_default() += 1;
        }
        let key = [held.entry.reason, held.entry.event_type.unwrap_or("-")];
        causes.count(key, held.since, || key.map(|text| excerpt(text).into_owned()));
        reasons.extend(held.entry.reason.parse::<Reason>());
        entries += 1;
        Ok(())
    })?;
    if entries == 0 {
        return Ok(say!("No entries.")?);
    }
    let (all_groups, mut rows) = (causes.len(), causes.largest());
    rows.sort_by(|a, b| (Reverse(a.0.count), &a.1).cmp(&(Reverse(b.0.count), &b.1)));
    let width = rows.iter().map(|(_, [reason, _])| reason.len()).max().unwrap_or_default();
    say!("{:>9}  {:>6}  {:>6}  {:width$}  TYPE", "COUNT", "OLDEST", "NEWEST", "REASON")?;
    for (size, [reason, event_type]) in &rows {
        say!("{:>9}  {:>6}  {:>6}  {reason:width$}  {event_type}", size.count, age(size.oldest()), age(size.newest()))?;
    }
    if all_groups > rows.len() {
        let rest = entries - rows.iter().map(|(size, _)| size.count).sum::<usize>();
        say!("{rest:>9}  in {} more groups, none larger than these: --type finds them", all_groups - rows.len())?;
    }
    if let Some(reading) = reading {
        let queues = roll.line_up().queues(reading.policy);
        print_blocked(&mut holding, &queues, reading)?;
    }
    say!()?;
    for reason in reasons {
        let remedy = match shelf {
            HoldingTopic::Quarantine => reason.remedy(),
            HoldingTopic::DeadLetter => reason.remedy_once_dead(),
        };
        say!("{reason}: {remedy}")?;
    }
    for (route, count) in lacking {
        say!("{count} owed to the route `{}`, which this config lacks: {}", excerpt(&route), restoring(shelf))?;
    }
    Ok(())
}

pub fn age(since: Timestamp) -> String {
    let seconds = Timestamp::now().duration_since(since).as_secs().max(0);
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds >= 2 * length).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / length)
}

pub fn show(shelf: HoldingTopic, Show { which, limit }: Show, global: &Global) -> anyhow::Result<()> {
    let (mut count, context) = (0, LazyCell::new(|| global.context_for_reading()));
    let print = |held: &Held<'_>, listed: &dyn Fn() -> Listed| {
        count += 1;
        if count > limit {
            return Ok(());
        }
        let listed = listed();
        let mut object = json!(listed);
        object["record"] = to_kcat(&held.entry.record).into();
        let mut text = describe(shelf, held, listed)?;
        // The entry is shown whether or not its snapshot and its registry are at hand.
        if let Some(typed) = TypedCopy::of(&held.entry.record)
            && let Ok(context) = &*context
            && let Ok(json) = typed.data(&context.live.load().policy, &context.schemas().blocking())
        {
            object["data"] = String::from_utf8_lossy(&json).into();
            writeln!(text, "{:<7} {}", "data", printable(&shown(Some(&json))))?;
        }
        global.print(&object, text)
    };
    Listing::with(shelf, global, |listing| listing.for_each(&which.filter(), print))?;
    ensure!(count > 0, "there is no such entry");
    if count > limit {
        tracing::warn!("{} more entries are not shown: raise --limit, or narrow the filter", count - limit);
    }
    Ok(())
}

fn describe(
    shelf: HoldingTopic,
    held: &Held<'_>,
    Listed { summary, missing_routes, standing, order }: Listed,
) -> Result<String, std::fmt::Error> {
    let (record, mut text) = (&held.entry.record, String::new());
    let owes = match (summary.trigger, &summary.owes[..]) {
        (Some(trigger), _) => format!("the trigger {trigger}"),
        (None, []) => "every route that takes it and has not had it".to_owned(),
        (None, routes) => routes.join(", "),
    };
    let mut lines = vec![
        ("entry", summary.entry),
        ("origin", summary.origin),
        ("held", format!("{} ({} ago)", summary.held_at, age(held.since))),
        ("reason", summary.reason),
        ("detail", summary.detail),
        ("owes", owes),
    ];
    let joined = |routes: &[String]| (!routes.is_empty()).then(|| routes.join(", "));
    let behind = standing.behind.map(|first| match (first.origin, first.reason) {
        (Some(origin), Some(reason)) => format!("{origin}, the first event of its queue, which is held as {reason}"),
        (Some(origin), None) => format!("{origin}, the first event of its queue"),
        (None, _) => "an event that has left, so a running router is letting its followers go on".to_owned(),
    });
    let blocks = standing
        .followers
        .map(|followers| format!("{}, since {}", followers_text(followers.count as usize), followers.since));
    let optional = [
        ("behind", behind),
        ("blocks", blocks),
        ("order", order.as_ref().map(key_text)),
        ("missing", joined(&missing_routes).map(|routes| format!("This config lacks {routes}. {}", restoring(shelf)))),
        ("served", joined(&summary.served)),
        ("concept", summary.concept),
        ("type", summary.event_type),
        ("id", summary.id),
    ];
    lines.extend(optional.into_iter().filter_map(|(name, value)| Some((name, value?))));
    lines.push(("key", shown(record.key)));
    let headers = record.headers.iter();
    lines.extend(
        headers.map(|header| ("header", format!("{}: {}", shown(Some(&header.name)), shown(header.value.as_deref())))),
    );
    lines.push(("value", shown(record.value)));
    for (name, value) in lines {
        writeln!(text, "{name:<7} {}", printable(&value))?;
    }
    Ok(text)
}

/// The start of a key, header or value: as text if it is that, and else with its bytes escaped.
fn shown(bytes: Option<&[u8]>) -> String {
    const MAX_BYTES: usize = 4096;
    let Some(bytes) = bytes else { return "(null)".to_owned() };
    let start = match str::from_utf8(bytes) {
        Ok(text) => text[..text.floor_char_boundary(MAX_BYTES)].to_owned(),
        Err(_) => bytes[..bytes.len().min(MAX_BYTES)].escape_ascii().to_string(),
    };
    if bytes.len() > MAX_BYTES { format!("{start}… ({} bytes: --json gives all)", bytes.len()) } else { start }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_an_instant_a_day_or_an_age_and_never_a_guess() {
        assert_eq!(time("2026-08-15T09:00:00+02:00").unwrap().to_string(), "2026-08-15T07:00:00Z");
        assert_eq!(time("2026-08-15").unwrap().to_string(), "2026-08-15T00:00:00Z");
        assert_eq!(age(time("5h").unwrap()), "5h");
        for unclear in ["2026-08-15T09:00:00", "yesterday", "-2h", ""] {
            assert!(time(unclear).is_err(), "{unclear}");
        }
    }
}
