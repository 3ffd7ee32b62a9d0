//! `semroute doctor`: tries a config against the live systems, and writes nothing.
//!
//! It has two rounds, whose checks run side by side. The first logs in and verifies the snapshots. The second needs
//! those connections, and the routes and triggers that the snapshots have let the teams add.

mod clock;
mod clusters;
mod finding;
mod groups;
mod job;
mod providers;
mod reach;
mod registries;
mod rights;
mod topics;
mod triggers;
mod trust;

use std::{sync::Arc, time::Duration};

use tokio::runtime::Handle;

pub use self::finding::{Check, Finding, Verdict};
use self::{clusters::Clusters, finding::Subject, job::Job};
use crate::{config::Config, service, store::InForce};

/// What the checks share. Cheap to clone.
#[derive(Clone)]
struct Exam {
    config: Arc<Config>,
    /// None until the snapshots are verified.
    in_force: Option<Arc<InForce>>,
    runtime: Handle,
    /// How long each round may take.
    patience: Duration,
}

/// Checks that are under way.
type Jobs = Vec<Job<Vec<Finding>>>;

impl Exam {
    fn start<T: Send + 'static>(&self, subject: Subject, work: impl FnOnce(&Self) -> T + Send + 'static) -> Job<T> {
        let exam = self.clone();
        Job::start(subject, self.patience, move || work(&exam))
    }

    /// For a request whose own error says more than that of a job which is late.
    fn request_timeout(&self) -> Duration {
        self.patience.mul_f32(0.8)
    }
}

/// Blocks for at most twice `patience`.
pub fn examine(config: Config, runtime: &Handle, patience: Duration) -> Vec<Finding> {
    let mut exam = Exam { config: Arc::new(config), in_force: None, runtime: runtime.clone(), patience };
    let mut findings = Vec::new();
    let (logins, verifying) = (Clusters::log_in(&exam), trust::verify(&exam));
    let clusters = Clusters::of(logins, &mut findings);
    let (in_force, of_trust) = verifying.wait().unwrap_or_else(|late| (None, vec![late]));
    findings.extend(of_trust);
    if let Some(in_force) = in_force {
        (exam.config, exam.in_force) = (Arc::new(in_force.config.clone()), Some(in_force));
    }

    let mut jobs = vec![exam.start(Check::Config.of(exam.config.path.display().to_string()), vet)];
    jobs.extend(topics::check(&exam, &clusters, &mut findings));
    jobs.extend(groups::check(&exam, &clusters));
    jobs.extend(registries::check(&exam));
    jobs.extend(triggers::check(&exam));
    jobs.extend(providers::check(&exam));
    jobs.extend(clock::check(&exam, &clusters));
    findings.extend(jobs.into_iter().flat_map(Job::findings));
    findings.sort_by_key(|finding| finding.check);
    findings
}

fn vet(exam: &Exam) -> Vec<Finding> {
    let file = exam.config.path.display().to_string();
    let faults = service::vet(&exam.config, &file);
    if faults.is_empty() {
        return vec![Check::Config.of(file).ok("it loads, and its files can be read")];
    }
    faults.into_iter().map(|fault| Finding::of_diagnostic(Check::Config, fault)).collect()
}
