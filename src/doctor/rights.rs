//! The ACLs that a config needs, as the table in `docs/security.md` has them, and which of those are missing.

use super::{Check, Finding, Verdict};
use crate::{
    config::{Config, Guarantee, Release, Side, TriggerOn},
    kafka::Rights,
    offsets::OffsetOwner,
};

/// The operations on one topic or group.
#[derive(Clone)]
pub struct Need {
    pub side: Side,
    pub name: String,
    /// Each with what lacking it costs, if the router can do without.
    operations: Vec<(&'static str, Option<&'static str>)>,
}

const READ: (&str, Option<&str>) = ("Read", None);
const WRITE: (&str, Option<&str>) = ("Write", None);
const SETTINGS: (&str, Option<&str>) = ("DescribeConfigs", Some("its settings go unread"));

#[derive(Default)]
struct Needs(Vec<Need>);

impl Needs {
    fn add(&mut self, config: &Config, side: Side, name: &str, operations: &[(&'static str, Option<&'static str>)]) {
        let side = if config.destination.is_some() { side } else { Side::Source };
        let place = self.0.iter().position(|need| need.side == side && need.name == name).unwrap_or_else(|| {
            self.0.push(Need { side, name: name.to_owned(), operations: Vec::new() });
            self.0.len() - 1
        });
        let known = &mut self.0[place].operations;
        known.extend(operations);
        known.sort_unstable();
        known.dedup_by_key(|(operation, _)| *operation);
    }
}

pub fn on_topics(config: &Config, inputs: &[String]) -> Vec<Need> {
    let mut needs = Needs::default();
    inputs.iter().for_each(|topic| needs.add(config, Side::Source, topic, &[READ, SETTINGS]));
    config.ingress.iter().for_each(|ingress| needs.add(config, Side::Source, &ingress.topic, &[WRITE]));
    config.routes.iter().for_each(|route| needs.add(config, Side::Destination, &route.topic, &[WRITE, SETTINGS]));
    for trigger in &config.triggers {
        let operations: &[_] = match trigger.on {
            TriggerOn::Event => &[READ],
            TriggerOn::Retraction => &[READ, SETTINGS, ("Write", Some("`semroute repair` fails"))],
        };
        needs.add(config, Side::Destination, &config.topic_read_by(trigger), operations);
    }
    for (section, side, topic) in config.own_topics() {
        let operations: &[_] = match section {
            "audit" => &[WRITE],
            "deadLetter" => &[WRITE, SETTINGS, ("Read", Some("the `dead-letter` commands fail"))],
            _ => &[READ, WRITE, SETTINGS],
        };
        needs.add(config, side, &topic, operations);
    }
    needs.0
}

/// Two of the groups are named after the id of the source cluster.
pub fn on_groups(config: &Config, source_id: Option<&str>) -> Vec<Need> {
    let (mut needs, group) = (Needs::default(), &config.group);
    needs.add(config, Side::Source, group, &[READ]);
    if let Some(id) = source_id {
        let releases = config.quarantine.release == Release::Automatic || config.has_order();
        let release = if releases { READ } else { ("Read", Some("`semroute quarantine release` fails")) };
        needs.add(config, config.quarantine.cluster, &format!("{group}.release.{id}"), &[release]);
        let redrive = ("Read", Some("`semroute dead-letter redrive` fails"));
        needs.add(config, Side::Destination, &format!("{group}.redrive.{id}"), &[redrive]);
    }
    for trigger in &config.triggers {
        needs.add(config, Side::Destination, &format!("{group}.triggers"), &[READ]);
        needs.add(config, Side::Destination, &OffsetOwner::Trigger(&trigger.name).group(config), &[READ]);
    }
    needs.0
}

pub fn on_transactions(config: &Config) -> Option<Finding> {
    let subject = Check::Acl.of(format!("transactional id {}.*", config.group));
    (config.guarantee == Guarantee::ExactlyOnce)
        .then(|| subject.unchecked("Write cannot be tried without taking an id, which is a write"))
}

impl Need {
    /// As in "Read, Write".
    pub fn listed(&self) -> String {
        self.operations.iter().map(|(operation, _)| *operation).collect::<Vec<_>>().join(", ")
    }

    /// `resource` is `topic` or `group`.
    pub fn judge(&self, resource: &str, rights: &Rights) -> Vec<Finding> {
        let (name, mut findings) = (format!("{resource} {}", self.name), Vec::new());
        let subject = Check::Acl.of(&name);
        for (operation, cost) in &self.operations {
            let Some(is_allowed) = rights.allow(operation) else {
                return vec![
                    subject.unchecked(format!("the brokers do not tell whether they allow {}", self.listed())),
                ];
            };
            let remedy = format!("Grant semroute's principal the ACL {operation} on {name}.");
            findings.extend((!is_allowed).then(|| match cost {
                Some(cost) => subject.warning(format!("{operation} is denied, so {cost}")).mended_by(remedy),
                None => subject.failed(format!("{operation} is denied"), remedy),
            }));
        }
        findings.sort_by_key(|finding| finding.result != Verdict::Failed);
        if findings.is_empty() { vec![subject.ok(self.listed())] } else { findings }
    }
}
