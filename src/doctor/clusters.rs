//! Logging in to each cluster.

use super::{Check, Exam, Finding, Job};
use crate::{
    config::{Cluster, Config, Guarantee, Side},
    kafka::Admin,
};

/// Those that have let semroute in.
#[derive(Clone)]
pub struct Clusters {
    source: Option<Admin>,
    destination: Option<Admin>,
}

type Login = Job<(Option<Admin>, Vec<Finding>)>;

/// The config's key for the cluster.
pub fn section(config: &Config, side: Side) -> &'static str {
    if side == Side::Destination && config.destination.is_some() { "destination" } else { "kafka" }
}

/// One side for each cluster.
pub fn sides(config: &Config) -> impl Iterator<Item = Side> + use<> {
    [Side::Source].into_iter().chain(config.destination.as_ref().map(|_| Side::Destination))
}

impl Clusters {
    pub fn log_in(exam: &Exam) -> Vec<Login> {
        let start =
            |side| exam.start(Check::Login.of(section(&exam.config, side)), move |exam| log_in(&exam.config, side));
        sides(&exam.config).map(start).collect()
    }

    pub fn of(logins: Vec<Login>, findings: &mut Vec<Finding>) -> Self {
        let mut admins = Vec::new();
        for (admin, found) in logins.into_iter().map(|login| login.wait().unwrap_or_else(|late| (None, vec![late]))) {
            admins.push(admin);
            findings.extend(found);
        }
        Self { source: admins[0].clone(), destination: admins.pop().flatten() }
    }

    pub fn admin(&self, side: Side) -> Option<&Admin> {
        if side == Side::Source { self.source.as_ref() } else { self.destination.as_ref() }
    }
}

fn log_in(config: &Config, side: Side) -> (Option<Admin>, Vec<Finding>) {
    let (cluster, subject) = (config.cluster(side), Check::Login.of(section(config, side)));
    if cluster.brokers.is_empty() {
        return (None, vec![subject.unchecked("the config names no brokers")]);
    }
    let admin = match Admin::connect(cluster) {
        Ok(admin) => admin,
        Err(error) => return (None, vec![subject.refused(&error)]),
    };
    let mut findings = vec![subject.ok(format!("{} answers over {}", cluster.brokers, manner(cluster)))];
    let has_login = cluster.properties.keys().any(|name| name.starts_with("sasl."));
    if has_login && !cluster.security_protocol().starts_with("sasl_") {
        let unused = subject.warning("the `sasl.` properties are not used");
        findings.push(unused.mended_by("Set `security.protocol` to sasl_ssl."));
    }
    if cluster.is_event_hubs() {
        if let Some(codec) = cluster.compression().filter(|codec| !["none", "gzip"].contains(codec)) {
            let remedy = "Leave `compression.type` out of the cluster's `properties`.";
            findings
                .push(subject.failed(format!("Event Hubs refuses records that are compressed with {codec}"), remedy));
        }
        if config.guarantee == Guarantee::ExactlyOnce {
            findings.push(subject.warning("Event Hubs has transactions only on its Premium and Dedicated tiers"));
        }
    }
    (Some(admin), findings)
}

fn manner(cluster: &Cluster) -> String {
    let protocol = cluster.security_protocol();
    match cluster.mechanism().filter(|_| protocol.starts_with("sasl_")) {
        Some(_) if cluster.iam.is_some() => format!("{protocol}, with IAM"),
        Some(mechanism) => format!("{protocol}, with {mechanism}"),
        None => protocol,
    }
}
