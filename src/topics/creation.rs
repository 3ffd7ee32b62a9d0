//! Creating a topic, with as much of what it should have as its cluster grants.

use std::time::Instant;

use super::{
    FRESH_FOR, Inputs, Topics,
    new_topic::{InputShape, Purpose},
};
use crate::kafka::{Admin, Error, Kind, NewTopic, Result, TopicInfo};

impl Topics {
    pub(super) fn create(&self, admin: &Admin, topic: &str, purpose: Purpose) -> Result<TopicInfo> {
        let (info, warnings) = self.first_granted(admin, topic, purpose, |wish| admin.create(wish))?;
        tracing::info!(partitions = info.partitions, "created the topic {topic}");
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(info)
    }

    /// Puts the wishes to `ask` until the cluster grants one, and tells what the topic then lacks.
    pub(super) fn first_granted<T>(
        &self,
        admin: &Admin,
        topic: &str,
        purpose: Purpose,
        ask: impl Fn(&NewTopic) -> Result<T>,
    ) -> Result<(T, Vec<String>)> {
        let (shape, mut refusals) = (self.input_shape()?, Vec::new());
        let wishes = shape.wishes(topic, purpose, &self.config.topics, admin.broker_count()?);
        for wish in &wishes {
            match ask(wish) {
                Ok(granted) => {
                    let mut warnings = Vec::from_iter(left_out(&wishes[0], wish, &refusals));
                    if limit_of(wish) != limit_of(&wishes[0]) {
                        warnings.extend(purpose.want_of_room(topic, limit_of(wish), shape.max_message_bytes));
                    }
                    if purpose == Purpose::Route && !admin.is_mock() {
                        warnings.extend(self.doubt_of_retention(topic, &shape));
                    }
                    return Ok((granted, warnings));
                }
                Err(error) if error.kind == Kind::Invalid => refusals.push(error),
                Err(error) if error.kind == Kind::Unsupported => {
                    let command = self.command_to_create(admin, topic, purpose)?;
                    let message = format!("{error}. Create it with the service's own tools, to match: {command}");
                    return Err(Error { kind: Kind::Missing, message });
                }
                Err(error) => return Err(error),
            }
        }
        // The last wish has only what the topic cannot do without, so its refusal is the one to mend.
        let mut refusal = refusals.pop().expect("there is a wish");
        let is_of_retention = refusal.message.contains("retention") && !refusal.message.contains("Unknown");
        if matches!(purpose, Purpose::DeadLetter { .. }) && is_of_retention {
            refusal.message += ". Set `deadLetter.retention` to what the cluster allows, or create the topic yourself";
        }
        Err(refusal)
    }

    pub(super) fn command_to_create(&self, admin: &Admin, topic: &str, purpose: Purpose) -> Result<String> {
        let wish = self.input_shape()?.wishes(topic, purpose, &self.config.topics, admin.broker_count()?).remove(0);
        let counts =
            [("partitions", wish.partitions.map(|count| count as usize)), ("replication-factor", wish.replication)];
        let counts = counts.into_iter().filter_map(|(flag, count)| Some(format!(" --{flag} {}", count?)));
        let settings = wish.settings.iter().map(|(name, value)| format!(" --config {name}={value}"));
        let (brokers, settings) = (&admin.cluster().brokers, counts.chain(settings).collect::<String>());
        Ok(format!("kafka-topics.sh --bootstrap-server {brokers} --create --topic {topic}{settings}"))
    }

    fn doubt_of_retention(&self, topic: &str, shape: &InputShape) -> Option<String> {
        let unknown = &shape.undescribed;
        let first = unknown.first().filter(|_| !self.config.topics.config.contains_key("retention.ms"))?;
        Some(format!(
            "{topic} may keep records for less long than the inputs do, since the retention of {} cannot be read: \
             check the retention.ms of {topic}. To read it, an input has to exist, its brokers have to serve \
             DescribeConfigs, and semroute's principal needs the ACL DescribeConfigs on topic {first}",
            unknown.join(", ")
        ))
    }

    pub(super) fn input_shape(&self) -> Result<InputShape> {
        let mut known = self.input_shape.lock().expect("no panic holds it");
        if let Some((_, shape)) = known.as_ref().filter(|(at, _)| at.elapsed() < FRESH_FOR) {
            return Ok(shape.clone());
        }
        let (Inputs { found, missing }, mut shape) = (self.inputs()?, InputShape::default());
        shape.undescribed = missing;
        let layouts = self.source.layouts(found.iter().map(String::as_str))?;
        let shares_defaults = self.source.cluster_id() == self.destination.cluster_id();
        for topic in &found {
            if let Some(info) = self.source.describe(topic)? {
                shape.add(topic, &info, layouts.get(topic).map(|layout| layout.replication), shares_defaults);
            }
        }
        *known = Some((Instant::now(), shape.clone()));
        Ok(shape)
    }
}

fn limit_of(topic: &NewTopic) -> Option<usize> {
    topic.settings.get("max.message.bytes")?.parse().ok()
}

fn left_out(best: &NewTopic, granted: &NewTopic, refusals: &[Error]) -> Option<String> {
    let replication = best.replication.filter(|_| granted.replication.is_none());
    let settings = best.settings.iter().filter(|(name, _)| !granted.settings.contains_key(*name));
    let lacking = replication.map(|replicas| format!("{replicas} replicas")).into_iter();
    let lacking: Vec<_> = lacking.chain(settings.map(|(name, value)| format!("{name}={value}"))).collect();
    let names_one =
        |refusal: &&Error| lacking.iter().any(|one| refusal.message.contains(one.split('=').next().unwrap_or(one)));
    let (topic, refusal) = (&best.name, refusals.iter().find(names_one).or(refusals.first())?);
    (!lacking.is_empty())
        .then(|| format!("{topic} gets the broker's defaults in place of {}: {refusal}", lacking.join(", ")))
}
