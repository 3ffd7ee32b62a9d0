//! An edit of `inputs` or `ingress`, which the running service has a say in before it is put in force.

use std::sync::mpsc::{Receiver, Sender, channel};

use crate::config::Config;

pub struct Proposal {
    pub config: Config,
    verdict: Sender<anyhow::Result<()>>,
    /// Nothing is sent: the other end is dropped.
    settled: Receiver<()>,
}

/// The service waits for as long as this is kept.
pub(super) struct Consent(#[expect(dead_code, reason = "it is kept for its drop")] Sender<()>);

impl Proposal {
    /// Blocks for the verdict. Where nobody listens, as under `serve`, nothing speaks against the edit.
    pub(super) fn put(config: &Config, to: &Sender<Self>) -> anyhow::Result<Consent> {
        let ((verdict, given), (consent, settled)) = (channel(), channel());
        let _ = to.send(Self { config: config.clone(), verdict, settled });
        given.recv().unwrap_or(Ok(())).map(|()| Consent(consent))
    }

    pub fn refuse(self, why: anyhow::Error) {
        let _ = self.verdict.send(Err(why));
    }

    /// Returns once the edit is in force, or has failed after all.
    pub fn accept(self) {
        let _ = self.verdict.send(Ok(()));
        let _ = self.settled.recv();
    }
}
