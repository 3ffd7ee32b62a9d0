//! This host's clock, beside those of brokers and HTTP servers.

use std::{ops::ControlFlow, thread, time::Duration};

use jiff::{SignedDuration, Timestamp};
use reqwest::header::{AGE, DATE};
use url::Url;

use super::{
    Check, Clusters, Exam, Finding, Jobs, Subject,
    clusters::{section, sides},
    rights, topics,
};
use crate::{
    config::{Auth, Location, Side, Tls},
    http_client::{http_client, request_error},
    kafka::{self, Admin, At, Range, Reader},
};

const TOLERATED: SignedDuration = SignedDuration::from_secs(30);
/// AWS's signatures and Standard Webhooks' receivers allow this much, and a heartbeat is this old by default.
const FATAL: SignedDuration = SignedDuration::from_mins(5);
/// How long to wait for a broker to stamp a record.
const WATCH: Duration = Duration::from_secs(1);
const MOST_TOPICS: usize = 50;

pub fn check(exam: &Exam, clusters: &Clusters) -> Jobs {
    let (config, mut jobs) = (&exam.config, Jobs::new());
    for side in sides(config).filter(|side| clusters.admin(*side).is_some()) {
        let (subject, clusters) = (Check::Clock.of(section(config, side)), clusters.clone());
        jobs.push(exam.start(subject.clone(), move |exam| {
            vec![of_brokers(exam, &subject, &clusters, side).unwrap_or_else(|error| subject.unchecked(error.message))]
        }));
    }
    // No webhook and no provider: a request to those could be taken for a call.
    let registries =
        config.schema_registries.values().filter_map(|one| Some((one.url.as_ref()?.parse().ok()?, &one.tls)));
    let snapshots = config.authorities.iter().filter_map(|one| match &one.snapshot {
        Location::Url(url) => Some((url.clone(), &one.tls)),
        Location::Path(_) => None,
    });
    let temporals = config.triggers.iter().filter_map(|trigger| trigger.temporal.as_ref());
    let temporals = temporals.filter_map(|one| Some((one.url.parse().ok()?, &one.tls)));
    let mut servers: Vec<(Url, &Tls)> = registries.chain(snapshots).chain(temporals).collect();
    servers.sort_by_key(|(url, _)| url.origin().ascii_serialization());
    servers.dedup_by_key(|(url, _)| url.origin());
    for (url, tls) in servers {
        let (subject, tls) = (Check::Clock.of(url.origin().ascii_serialization()), tls.clone());
        jobs.push(exam.start(subject.clone(), move |exam| {
            let lead = exam.runtime.block_on(lead_of_server(url, &tls, exam.request_timeout()));
            vec![lead.map_or_else(|error| subject.unchecked(format!("{error:#}")), |lead| judge(&subject, lead))]
        }));
    }
    jobs
}

/// `lead` is how far the other clock is ahead.
fn judge(subject: &Subject, lead: SignedDuration) -> Finding {
    let way = if lead.is_positive() { "ahead of" } else { "behind" };
    let cause = format!("its clock is {} s {way} this host's", lead.abs().as_secs());
    let remedy = "Set the clock that is wrong: tokens, signatures, heartbeats and expiries go by it.";
    match lead.abs() {
        skew if skew >= FATAL => subject.failed(cause, remedy),
        skew if skew >= TOLERATED => subject.warning(cause).mended_by(remedy),
        _ => subject.ok(format!("its clock is within {} s of this host's", TOLERATED.as_secs())),
    }
}

/// Any answer has a `Date`, so the request needs no login.
async fn lead_of_server(url: Url, tls: &Tls, timeout: Duration) -> anyhow::Result<SignedDuration> {
    let (client, asked) = (http_client(tls, &Auth::default(), &Default::default())?.build()?, Timestamp::now());
    let response =
        client.head(url).timeout(timeout).send().await.map_err(|error| anyhow::anyhow!(request_error(error)))?;
    let header = |name| response.headers().get(name)?.to_str().ok();
    let date = header(DATE).and_then(|date| jiff::fmt::rfc2822::parse(date).ok());
    let date = date.ok_or_else(|| anyhow::anyhow!("its answer has no `Date`"))?.timestamp();
    let lead = date.duration_since(date.clamp(asked, Timestamp::now().max(asked)));
    // Some caches keep the date of the first answer, and others give their own.
    let age = SignedDuration::from_secs(header(AGE).and_then(|age| age.parse::<u32>().ok()).unwrap_or(0).into());
    Ok(if lead.is_negative() { (lead + age).min(SignedDuration::ZERO) } else { lead })
}

/// A broker tells its time only in the records of a topic with `message.timestamp.type=LogAppendTime`.
fn of_brokers(exam: &Exam, subject: &Subject, clusters: &Clusters, side: Side) -> kafka::Result<Finding> {
    let admin = clusters.admin(side).expect("it has let semroute in");
    let needs = rights::on_topics(&exam.config, &topics::inputs(&exam.config, clusters.admin(Side::Source)));
    let is_stamped =
        |topic: &&String| admin.describe(topic).is_ok_and(|info| info.is_some_and(|info| info.stamps_on_append));
    let is_readable =
        |topic: &&String| admin.rights_on_topic(topic).is_ok_and(|rights| rights.allow("Read") != Some(false));
    let names = needs.iter().filter(|need| need.side == side).map(|need| &need.name).take(MOST_TOPICS);
    let mut partitions = Vec::new();
    for topic in names.filter(is_stamped).filter(is_readable) {
        partitions.extend(admin.partitions(topic)?);
    }
    if partitions.is_empty() {
        return Ok(
            subject.unchecked("brokers tell their time only on a topic with message.timestamp.type=LogAppendTime")
        );
    }
    let (starts, since) = (admin.offsets(&partitions, At::Beginning)?, Timestamp::now());
    let before = admin.offsets(&partitions, At::End)?;
    thread::sleep(WATCH);
    let (after, until) = (admin.offsets(&partitions, At::End)?, Timestamp::now());
    let last_of = |place: usize, least: i64| {
        // The very last may be a transaction's marker.
        Range { partition: partitions[place].clone(), from: least.max(after[place] - 2), to: after[place] }
    };
    let new: Vec<_> = (0..partitions.len()).map(|place| last_of(place, before[place])).collect();
    if let Some(stamp) = latest_stamp(admin, &new)? {
        return Ok(judge(subject, stamp.duration_since(stamp.clamp(since, until.max(since)))));
    }
    let old: Vec<_> = (0..partitions.len()).map(|place| last_of(place, starts[place])).collect();
    Ok(match latest_stamp(admin, &old)?.map(|stamp| stamp.duration_since(until)) {
        Some(lead) if lead >= TOLERATED => judge(subject, lead),
        _ => subject.unchecked("no record came while it watched, and none is stamped later than this host's time"),
    })
}

fn latest_stamp(admin: &Admin, ranges: &[Range]) -> kafka::Result<Option<Timestamp>> {
    let mut latest = None;
    Reader::new(admin.cluster())?.scan(ranges, &mut |record| {
        latest = latest.max(record.timestamp);
        ControlFlow::Continue(())
    })?;
    Ok(latest.and_then(|millis| Timestamp::from_millisecond(millis).ok()))
}
