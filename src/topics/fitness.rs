//! Whether a topic's settings suit its purpose.

use super::{
    Topics,
    disk_time::command_to_set,
    new_topic::{HEADROOM, Purpose},
};
use crate::kafka::{Admin, Error, Kind, Result, TopicInfo};

/// If the dead-letter topic, which has this `retention.ms`, differs from `deadLetter.retention`: a clause that says so,
/// and the command that mends it. semroute never sets it, since a slip in the config would delete entries at once.
pub fn retention_mismatch(topics: &Topics, retention_ms: Option<i64>) -> Option<(String, String)> {
    let (asked, topic) = (topics.config.dead_letter.retention?.0, topics.config.dead_letter_topic());
    let actual = retention_ms.filter(|actual| *actual != asked)?;
    let cause = format!("the topic {topic} has retention.ms={actual}, where `deadLetter.retention` asks for {asked}");
    let admin = topics.admin(topics.config.dead_letter.cluster);
    Some((cause, command_to_set(admin, &topic, &format!("retention.ms={asked}"))))
}

impl Purpose {
    pub(super) fn check(self, topic: &str, info: &TopicInfo, admin: &Admin) -> Result<()> {
        let Some(policy) = &info.cleanup_policy else { return Ok(()) };
        let harm = match self {
            Self::Quarantine if policy != "compact" => "held events would expire unseen",
            Self::State if policy != "compact" => "what the routers have to remember would expire",
            Self::DeadLetter { .. } if info.is_compacted() => "dead letters with the same key would replace each other",
            Self::Identities { .. } if info.is_compacted() => "all identities but a partition's latest would be lost",
            _ => return Ok(()),
        };
        let settings: Vec<_> = self.settings().iter().map(|(name, value)| format!("{name}={value}")).collect();
        let command = command_to_set(admin, topic, &settings.join(","));
        let message = format!("the topic {topic} has cleanup.policy={policy}, so {harm}. To mend it, run: {command}");
        Err(Error { kind: Kind::Fatal, message })
    }

    pub(super) fn warnings(self, topic: &str, info: &TopicInfo, admin: &Admin, topics: &Topics) -> Vec<String> {
        let mut warnings = Vec::new();
        if info.cleanup_policy.is_none() && !admin.is_mock() && self != Self::Audit {
            let why = match admin.topic_settings(topic) {
                Err(Error { kind: Kind::Denied, .. }) => {
                    format!("semroute's principal needs the ACL DescribeConfigs on topic {topic}")
                }
                _ => match self.settings().first() {
                    Some((name, value)) => {
                        format!("its brokers do not tell them. See to it that it has {name}={value}")
                    }
                    None => "its brokers do not tell them".to_owned(),
                },
            };
            warnings.push(format!("the cleanup.policy and size limit of {topic} are unchecked: {why}"));
        }
        if let Self::DeadLetter { retention_ms } = self {
            warnings.extend(match (retention_mismatch(topics, info.retention_ms), info.retention_ms) {
                (Some((cause, command)), _) => Some(format!("{cause}. To mend it, run: {command}")),
                (None, Some(retention @ 0..)) if retention != retention_ms => {
                    Some(format!("dead letters expire from {topic}, which has retention.ms={retention}: -1 keeps them"))
                }
                _ => None,
            });
        }
        if let (Self::Identities { within_ms }, Some(expiry)) = (self, info.expiry_ms())
            && expiry < within_ms
        {
            warnings.push(format!(
                "{topic} has retention.ms={expiry}, so after a restart `dedupe` forgets early: raise that past {within_ms}"
            ));
        }
        warnings
    }

    /// What follows if the topic's `max.message.bytes` leaves no room for the largest record of the inputs.
    pub(super) fn want_of_room(self, topic: &str, limit: Option<usize>, of_inputs: Option<usize>) -> Option<String> {
        let (limit, of_inputs) = limit.zip(of_inputs)?;
        let harm = match self {
            Self::Quarantine | Self::DeadLetter { .. } if limit < of_inputs + HEADROOM => {
                "an entry that does not fit stops its partition"
            }
            Self::Route if limit < of_inputs => "a copy that does not fit is dead-lettered",
            _ => return None,
        };
        Some(format!(
            "{topic} has max.message.bytes={limit} and an input has {of_inputs}, so {harm}. Raise that limit, or keep \
             the inputs' records {HEADROOM} bytes below it"
        ))
    }
}
