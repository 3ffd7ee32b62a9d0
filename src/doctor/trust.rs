//! The authorities' signed files, fetched and verified as a start would.

use std::sync::Arc;

use arc_swap::ArcSwap;
use jiff::Timestamp;

use super::{Check, Exam, Finding, Job};
use crate::{
    config::{Config, Span},
    context::Context,
    health::{Health, Severity},
    schema_registry::SchemaCache,
    service::teams::WithoutKafka,
    store::{self, InForce},
};

type Verified = (Option<Arc<InForce>>, Vec<Finding>);

pub fn verify(exam: &Exam) -> Job<Verified> {
    let subject = Check::Snapshot.of("authorities");
    exam.start(subject.clone(), move |exam| {
        examine(exam).unwrap_or_else(|error| {
            let remedy = "Publish files that the config's `keys` have signed, or mend their place or the login for it.";
            (None, format!("{error:#}").lines().map(|fault| subject.failed(fault, remedy)).collect())
        })
    })
}

fn examine(exam: &Exam) -> anyhow::Result<Verified> {
    let mut config = Config::clone(&exam.config);
    for authority in &mut config.authorities {
        authority.timeout = Some(Span(authority.download_timeout().min(exam.request_timeout())));
    }
    let (store::Verified { config, policy }, faults) =
        exam.runtime.block_on(store::examine_config(config, Arc::new(WithoutKafka)))?;
    let mut findings: Vec<_> = faults.into_iter().map(|fault| Finding::of_diagnostic(Check::Snapshot, fault)).collect();
    let of_teams = config.teams.refused().flat_map(|file| file.refusal.clone());
    findings.extend(of_teams.map(|fault| Finding::of_diagnostic(Check::Config, fault)));
    // A registry that cannot be set up is no fault of the snapshots, and has a check of its own.
    let schemas = SchemaCache::new(&Config::default(), exam.runtime.clone())?;
    let in_force = Arc::new(InForce { config, policy, schemas, generation: 0 });
    let problems = health_under(exam, &in_force).problems(Timestamp::now());
    for authority in in_force.policy.authorities() {
        let (subject, before) = (Check::Snapshot.of(&authority.id), findings.len());
        let own = problems.iter().filter(|problem| problem.subject.as_ref() == Some(&authority.id));
        findings.extend(own.map(|problem| match problem.severity {
            Severity::Critical => subject.failed(&problem.cause, &problem.remedy),
            Severity::Warning => subject.warning(&problem.cause).mended_by(&problem.remedy),
        }));
        if let Some(manifest) =
            authority.snapshot.as_ref().map(|one| &one.manifest).filter(|_| findings.len() == before)
        {
            findings.push(
                subject.ok(format!(
                    "snapshot {} is verified, and expires at {:.0}",
                    manifest.sequence, manifest.expires_at
                )),
            );
        }
    }
    Ok((Some(in_force), findings))
}

/// What `semroute serve` would say of this policy.
fn health_under(exam: &Exam, in_force: &Arc<InForce>) -> Health {
    let context = Context {
        config: exam.config.clone(),
        live: Arc::new(ArcSwap::new(in_force.clone())),
        auditor: Default::default(),
        stop: Default::default(),
        runtime: exam.runtime.clone(),
    };
    Health::new(&context, false)
}
