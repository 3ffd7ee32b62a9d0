//! How long deleted records stay in a broker's files, by the settings of their topic and of the brokers.

use std::time::Duration;

use super::{Topics, new_topic::MAX_COMPACTION_LAG_MS};
use crate::{
    config::Side,
    kafka::{Admin, Error, Kind, Result, Settings},
};

/// For the broker's own work, once that is due.
const ALLOWANCE_MS: i64 = 10_000;

/// Kafka's default is the largest number. False too if the setting is unknown.
pub fn lacks_compaction_lag(settings: &Settings) -> bool {
    settings.number("max.compaction.lag.ms") == Some(i64::MAX)
}

pub fn command_to_bound_lag(admin: &Admin, topic: &str) -> String {
    command_to_set(admin, topic, &format!("max.compaction.lag.ms={MAX_COMPACTION_LAG_MS}"))
}

/// `settings` are `NAME=VALUE`, separated by commas.
pub fn command_to_set(admin: &Admin, topic: &str, settings: &str) -> String {
    let brokers = &admin.cluster().brokers;
    format!("kafka-configs.sh --bootstrap-server {brokers} --alter --topic {topic} --add-config {settings}")
}

/// For records in closed segments that have a tombstone, or lie before their partition's beginning. Fails, saying what
/// to mend, if nothing bounds the time.
pub fn time_to_leave_disk(topics: &Topics, side: Side, topic: &str) -> Result<Duration> {
    let admin = topics.admin(side);
    let (settings, brokers) = (admin.topic_settings(topic)?, broker_settings(admin)?);
    let slowest = |name, default| brokers.iter().filter_map(|broker| broker.number(name)).max().unwrap_or(default);
    let own =
        |name| settings.number(name).ok_or_else(|| Error::other(format!("the cluster tells no {name} of {topic}")));
    let due_ms = if !settings.text("cleanup.policy").is_some_and(|policy| policy.contains("compact")) {
        slowest("log.retention.check.interval.ms", 300_000)
    } else if lacks_compaction_lag(&settings) {
        let command = command_to_bound_lag(admin, topic);
        return Err(Error::other(format!("{topic} has no max.compaction.lag.ms. To set one, run: {command}")));
    } else if brokers.iter().any(|broker| broker.text("log.cleaner.enable") == Some("false")) {
        return Err(Error::other(format!("a broker has log.cleaner.enable=false, so {topic} is not compacted")));
    } else {
        own("max.compaction.lag.ms")?.saturating_add(slowest("log.cleaner.backoff.ms", 15_000))
    };
    if settings.text("remote.storage.enable") == Some("true") {
        tracing::warn!("{topic} has tiered storage: the stated time holds for the brokers' own disks alone");
    }
    let millis = due_ms.saturating_add(own("file.delete.delay.ms")?).saturating_add(ALLOWANCE_MS);
    Ok(Duration::from_secs((millis.max(0) as u64).div_ceil(1000)))
}

/// None if they may not be read.
fn broker_settings(admin: &Admin) -> Result<Vec<Settings>> {
    let brokers = admin.live_brokers(Duration::from_secs(10))?;
    match brokers.into_iter().map(|broker| admin.broker_settings(broker)).collect() {
        Err(error @ Error { kind: Kind::Denied, .. }) => {
            tracing::warn!("the stated time takes the brokers to clean up as often as Kafka's defaults say: {error}");
            Ok(Vec::new())
        }
        all => all,
    }
}
