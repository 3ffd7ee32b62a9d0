//! Each topic that the config reads or writes: whether it is there or can be created, its settings, and its ACLs.

use super::{
    Check, Clusters, Exam, Finding, Jobs, Subject,
    clusters::{section, sides},
    rights::{self, Need},
};
use crate::{
    config::{Config, Side},
    kafka::{self, Admin, Kind, NewTopic},
    topics::{Topics, command_to_bound_lag, lacks_compaction_lag},
};

const AT_A_TIME: usize = 16;

/// The named inputs, and with `source` the topics that the patterns match.
pub fn inputs(config: &Config, source: Option<&Admin>) -> Vec<String> {
    let mut topics: Vec<_> = config.inputs.iter().filter_map(|input| input.topic.clone()).collect();
    let patterns = || config.inputs.iter().filter(|input| input.pattern.is_some());
    let all = source.filter(|_| patterns().next().is_some()).and_then(|admin| admin.topics().ok());
    let matches = |topic: &String| !topic.starts_with("__") && patterns().any(|input| input.reads(topic));
    topics.extend(all.into_iter().flatten().filter(matches));
    topics.sort();
    topics.dedup();
    topics
}

pub fn check(exam: &Exam, clusters: &Clusters, findings: &mut Vec<Finding>) -> Jobs {
    let config = &exam.config;
    for side in sides(config).filter(|side| clusters.admin(*side).is_none() && !config.kafka.brokers.is_empty()) {
        let why = "its topics, ACLs and groups need a login";
        findings.push(Check::Topic.of(section(config, side)).unchecked(why));
    }
    findings.extend(rights::on_transactions(config));
    let clusters = clusters.clone();
    vec![exam.start(Check::Topic.of("the topics"), move |exam| check_all(exam, &clusters))]
}

fn check_all(exam: &Exam, clusters: &Clusters) -> Vec<Finding> {
    let (config, source) = (&exam.config, clusters.admin(Side::Source));
    let both = source.zip(clusters.admin(Side::Destination));
    let topics = both.map(|(source, destination)| Topics::of(config, source.clone(), destination.clone()));
    let (inputs, mut findings) = (inputs(config, source), Vec::new());
    for input in config.inputs.iter().filter(|input| input.pattern.is_some() && source.is_some()) {
        if !inputs.iter().any(|topic| input.reads(topic)) {
            let idle =
                Check::Topic.of(input.name()).warning("the pattern matches no topic that the principal may describe");
            findings.push(idle.mended_by("Mend the pattern, or grant Read on the topics that it is for."));
        }
    }
    for some in rights::on_topics(config, &inputs).chunks(AT_A_TIME) {
        std::thread::scope(|scope| {
            let start = |need| {
                let topics = topics.as_ref();
                scope.spawn(move || check_one(config, clusters, topics, need))
            };
            let asked: Vec<_> = some.iter().map(start).collect();
            findings.extend(asked.into_iter().flat_map(|asked| asked.join().expect("it does not panic")));
        });
    }
    findings
}

fn check_one(config: &Config, clusters: &Clusters, topics: Option<&Topics>, need: &Need) -> Vec<Finding> {
    let Some(admin) = clusters.admin(need.side) else { return Vec::new() };
    let (subject, acl) = (Check::Topic.of(&need.name), Check::Acl.of(format!("topic {}", need.name)));
    let (mut findings, exists) = match admin.rights_on_topic(&need.name) {
        Ok(rights) if rights.allow("Describe") == Some(false) => {
            let hidden = subject.unchecked("the principal may not describe it");
            return need.judge("topic", &rights).into_iter().chain([hidden]).collect();
        }
        Ok(rights) => (need.judge("topic", &rights), true),
        Err(error) if error.kind == Kind::Missing => {
            (vec![acl.unchecked(format!("{} can be asked about only once the topic exists", need.listed()))], false)
        }
        Err(error) => return vec![subject.refused(&error), acl.unchecked("the topic cannot be looked up")],
    };
    let topic = Topic { config, admin, need, subject, exists };
    findings.extend(topic.judge(topics).unwrap_or_else(|error| vec![topic.subject.refused(&error)]));
    findings
}

struct Topic<'a> {
    config: &'a Config,
    admin: &'a Admin,
    need: &'a Need,
    subject: Subject,
    exists: bool,
}

impl Topic<'_> {
    fn judge(&self, topics: Option<&Topics>) -> kafka::Result<Vec<Finding>> {
        let Self { config, admin, need: Need { name, side, .. }, subject, exists } = self;
        let is_ingress = *side == Side::Source && config.ingress.iter().any(|ingress| ingress.topic == *name);
        let is_input = *side == Side::Source && config.inputs.iter().any(|input| input.reads(name));
        let warnings = match topics {
            _ if !exists && is_input && !is_ingress => {
                let waits = subject.warning("this input does not exist, and semroute waits for it");
                return Ok(vec![waits.mended_by("Create it, or mend its name under `inputs`.")]);
            }
            _ if !exists && is_ingress && !config.create_topics => {
                return Ok(vec![
                    subject.failed("the ingress's topic does not exist", "Create it, or set `createTopics: true`."),
                ]);
            }
            // Its docs do not say that it heeds a request to validate only.
            _ if !exists && config.create_topics && admin.cluster().is_event_hubs() => {
                return Ok(vec![
                    subject.unchecked("it does not exist, and Event Hubs is not asked whether it would create it"),
                ]);
            }
            _ if !exists && is_ingress => {
                let mut topic = NewTopic { name: name.clone(), ..NewTopic::default() };
                config.topics.apply_to(&mut topic.replication, &mut topic.settings);
                admin.rehearse_creation(&topic).map(|()| Vec::new())?
            }
            _ if is_input || is_ingress => Vec::new(),
            None => return Ok(vec![subject.unchecked("its settings are judged by those of the other cluster")]),
            Some(topics) => match topics.rehearse(self.written_side(), name) {
                // The ACLs of an input are told with that input.
                Err(error) if error.kind == Kind::Denied && !error.message.ends_with(&format!(" {name}")) => {
                    return Ok(vec![subject.unchecked(format!("a new topic takes after the inputs: {error}"))]);
                }
                warnings => warnings?,
            },
        };
        let mut findings: Vec<_> = warnings.into_iter().map(|warning| subject.warning(warning)).collect();
        if *exists {
            findings.extend(self.faults_of_existing()?);
        }
        if findings.is_empty() {
            findings.push(subject.ok(if *exists {
                "it exists"
            } else {
                "it does not exist, and the cluster would create it"
            }));
        }
        Ok(findings)
    }

    /// With one cluster, needs have the source's side, and `Topics` takes either.
    fn written_side(&self) -> Side {
        if self.config.destination.is_some() { self.need.side } else { Side::Destination }
    }

    fn faults_of_existing(&self) -> kafka::Result<Vec<Finding>> {
        let (Self { config, admin, subject, .. }, name) = (self, self.need.name.as_str());
        let mut findings = Vec::new();
        if let Some(layout) = admin.layouts([name])?.get(name).filter(|layout| !layout.leaderless.is_empty()) {
            let cause = format!("the partitions {:?} have no leader", layout.leaderless);
            findings.push(subject.failed(cause, "Bring back a broker that has their replicas."));
        }
        if name == config.quarantine_topic() && admin.topic_settings(name).is_ok_and(|all| lacks_compaction_lag(&all)) {
            let unbounded =
                subject.warning("it has no max.compaction.lag.ms, so an erased payload can stay on disk for ever");
            findings.push(unbounded.mended_by(format!("Run: {}", command_to_bound_lag(admin, name))));
        }
        Ok(findings)
    }
}
