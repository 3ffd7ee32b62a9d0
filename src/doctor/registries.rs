//! Whether each schema registry lets semroute in, has the schemas that mappings allow, and takes those of typed routes.

use super::{Check, Exam, Finding, Jobs};
use crate::{
    config::{Config, Span},
    policy::Policy,
    schema::{Answer, Question, SchemaRef},
    schema_registry::{SchemaCache, State, check_mappings, route_schemas},
};

const REMEDY: &str = "See that it runs, and mend its address, login or `tls` under `schemaRegistries`.";

pub fn check(exam: &Exam) -> Jobs {
    let mut config = Config::clone(&exam.config);
    for registry in config.schema_registries.values_mut() {
        registry.timeout =
            registry.timeout.or(Some(Span(exam.request_timeout().min(std::time::Duration::from_secs(10)))));
    }
    let all = Check::Registry.of("schemas");
    let cache = match SchemaCache::new(&config, exam.runtime.clone()) {
        Ok(cache) => cache,
        Err(error) => return vec![exam.start(all.clone(), move |_| vec![all.failed(format!("{error:#}"), REMEDY)])],
    };
    let mut jobs = Jobs::new();
    for (place, name) in config.schema_registries.keys().cloned().enumerate() {
        let cache = cache.clone();
        jobs.push(exam.start(Check::Registry.of(&name), move |exam| vec![reach(exam, &cache, place, &name)]));
    }
    if !jobs.is_empty() {
        jobs.push(exam.start(all.clone(), move |exam| match &exam.in_force {
            Some(in_force) => review(&in_force.policy, &cache),
            None => vec![all.unchecked("only a verified snapshot says which are needed")],
        }));
    }
    jobs
}

fn reach(exam: &Exam, cache: &SchemaCache, place: usize, name: &str) -> Finding {
    let (subject, registry) = (Check::Registry.of(name), &exam.config.schema_registries[name]);
    if registry.directory.is_some() {
        return subject.ok("it is a folder, which can be read");
    }
    let fault = exam.runtime.block_on(cache.registry_fault(name)).or_else(|| {
        // Any web server passes the probe. Only a registry that lets semroute read says that it lacks a schema.
        let unused = match registry.glue {
            Some(_) => Question::GlueVersion([0; 16]),
            None => Question::Id(i32::MAX as u32, None),
        };
        match cache.ask(&SchemaRef { registry: place, question: unused }) {
            Answer::Unavailable(why) => Some(why.to_string()),
            _ => None,
        }
    });
    fault.map_or_else(|| subject.ok("it answers, and lets semroute read"), |fault| subject.failed(fault, REMEDY))
}

fn review(policy: &Policy, cache: &SchemaCache) -> Vec<Finding> {
    let of_mappings = check_mappings(policy, cache).into_iter();
    let mut findings: Vec<_> = of_mappings.map(|doubt| Check::Registry.of("schemas").warning(doubt)).collect();
    for standing in route_schemas(policy, cache, false, |_| true) {
        let (subject, told) = (Check::Registry.of(format!("route {}", standing.route)), standing.to_string());
        findings.push(match standing.state {
            State::Registered => subject.ok(told),
            State::Unregistered if standing.only_looks_up => subject.failed(told, "Run `semroute schemas register`."),
            State::Unregistered => {
                subject.unchecked(format!("{told}; only registering shows that the login may do so"))
            }
            State::Unavailable => subject.unchecked(told),
            State::Incompatible | State::Invalid => {
                subject.failed(told, "Give the route another `subject` or `format`, or mend the concept.")
            }
        });
    }
    findings
}
