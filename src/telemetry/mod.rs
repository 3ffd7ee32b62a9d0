//! Logs, metrics, traces and audit events. Each area registers its metrics in `prometheus::default_registry()`, from a file of its own here.

pub mod counts;
pub mod ingress;
mod logs;
pub mod probation;
pub mod problems;
pub mod quarantine;
pub mod routing;
pub mod schemas;
mod status;
pub mod teams;
pub mod traces;
pub mod triggers;
mod troubles;
pub mod trust;

use std::sync::mpsc;

pub use logs::{Throttle, init_logs, progress};
pub use status::*;
pub use troubles::{Part, Trouble, troubles};

/// Something for the audit topic.
#[derive(Clone, Debug)]
pub struct AuditEvent {
    /// The end of its CloudEvents type, such as `snapshot.accepted`.
    pub kind: &'static str,
    pub subject: String,
    pub data: serde_json::Value,
}

/// Takes audit events from anywhere, without blocking. The service writes them to the audit topic.
#[derive(Clone, Default)]
pub struct Auditor(Option<mpsc::Sender<AuditEvent>>);

impl Auditor {
    pub fn channel() -> (Self, mpsc::Receiver<AuditEvent>) {
        let (sender, receiver) = mpsc::channel();
        (Self(Some(sender)), receiver)
    }

    pub fn record(&self, event: AuditEvent) {
        if let Some(sender) = &self.0 {
            let _ = sender.send(event);
        }
    }
}
