//! Polls the files that an authority publishes, and verifies each new one against those accepted before.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use jiff::Timestamp;

use super::{
    blocking,
    report::{FileKind, FileOutcome},
    source::Source,
};
use crate::{
    config::AuthorityConfig,
    trust::{Accepted, Cause, MAX_DELTA_BYTES, MAX_HEARTBEAT_BYTES, MAX_LIST_BYTES, MAX_SNAPSHOT_BYTES, Refusal},
};

/// Polls an authority's snapshot, revocation list or heartbeat. Each has its own poller, so none waits for another.
pub struct FilePoller {
    /// The authority's place in the config.
    pub authority: usize,
    pub kind: FileKind,
    pub refresh: Duration,
    pub timeout: Duration,
    source: Source,
    delta: Option<Source>,
    /// The delta last published. It may come to apply when its base arrives.
    last_delta: Option<Arc<[u8]>>,
    /// The snapshot that a delta gave. Its first line is its manifest, so a download that starts alike adds nothing.
    rebuilt: Option<Arc<[u8]>>,
}

impl FilePoller {
    pub fn all(authorities: &[AuthorityConfig]) -> anyhow::Result<Vec<Self>> {
        let mut pollers = Vec::new();
        for (index, authority) in authorities.iter().enumerate() {
            let source = |location, limit| {
                Source::new(location, limit, authority).with_context(|| format!("the authority {}", authority.id))
            };
            let poller = |kind, source: Source, delta: Option<Source>| Self {
                authority: index,
                kind,
                refresh: authority.refresh_of(&source.location),
                timeout: authority.download_timeout(),
                source,
                delta,
                last_delta: None,
                rebuilt: None,
            };
            let delta = authority.delta.as_ref().map(|delta| source(delta, MAX_DELTA_BYTES)).transpose()?;
            pollers.push(poller(FileKind::Snapshot, source(&authority.snapshot, MAX_SNAPSHOT_BYTES)?, delta));
            if let Some(list) = &authority.revocations {
                pollers.push(poller(FileKind::Revocations, source(list, MAX_LIST_BYTES)?, None));
            }
            if let Some(heartbeat) = &authority.heartbeat {
                let poller = poller(FileKind::Heartbeat, source(&heartbeat.file, MAX_HEARTBEAT_BYTES)?, None);
                // Whatever suits the snapshot, one slow answer must not use up the heartbeat's life.
                let (refresh, timeout) = (heartbeat.within.0 / 4, heartbeat.within.0 / 2);
                pollers.push(Self {
                    refresh: poller.refresh.min(refresh),
                    timeout: poller.timeout.min(timeout),
                    ..poller
                });
            }
        }
        Ok(pollers)
    }

    /// Polls once. Gives an outcome for each file that has changed, and updates `accepted` with the files that verify.
    pub async fn poll(&mut self, accepted: &mut Accepted, timeout: Duration) -> Vec<FileOutcome> {
        let mut outcomes = Vec::new();
        if let Some(delta) = &mut self.delta
            && let Some(news) = delta.news(timeout, None).await
        {
            self.last_delta = news.as_ref().ok().cloned();
            match news {
                // Publishing a delta is optional.
                Err(refusal) if refusal.cause == Cause::Unreadable => {
                    let source = delta.location.to_string();
                    tracing::info!(authority = accepted.id, source, "there is no delta: {}", refusal.detail);
                    outcomes.push(FileOutcome::new(accepted, FileKind::Delta, source, Ok(false)));
                }
                news => outcomes.extend(self.offer_delta(accepted, news).await),
            }
            if outcomes.iter().any(FileOutcome::is_change) {
                return outcomes;
            }
        }
        if let Some(news) = self.source.news(timeout, self.rebuilt.as_ref()).await {
            let outcome = offer(accepted, self.kind, &self.source, news).await;
            let is_change = outcome.is_change();
            outcomes.push(outcome);
            if is_change {
                self.rebuilt = None;
                if let Some(delta) = self.last_delta.clone() {
                    outcomes.extend(self.offer_delta(accepted, Ok(delta)).await.filter(FileOutcome::is_change));
                }
            }
        }
        outcomes
    }

    async fn offer_delta(&mut self, accepted: &mut Accepted, news: Result<Arc<[u8]>, Refusal>) -> Option<FileOutcome> {
        let outcome = offer(accepted, FileKind::Delta, self.delta.as_ref()?, news).await;
        if outcome.is_change() {
            self.rebuilt = Some(accepted.snapshot.as_ref()?.file.clone());
        }
        Some(outcome)
    }
}

async fn offer(
    accepted: &mut Accepted,
    kind: FileKind,
    source: &Source,
    news: Result<Arc<[u8]>, Refusal>,
) -> FileOutcome {
    let mut trial = accepted.clone();
    let result;
    (result, *accepted) = blocking(move || {
        let now = Timestamp::now();
        let result = news.and_then(|file| match kind {
            FileKind::Snapshot => trial.offer_snapshot(file, now),
            FileKind::Delta => trial.offer_delta(&file, now),
            FileKind::Revocations => trial.offer_revocations(&file, now),
            // The policy in force sees it, and need not be replaced.
            FileKind::Heartbeat => trial.offer_heartbeat(&file, now).map(|()| false),
        });
        (result, trial)
    })
    .await;
    FileOutcome::new(accepted, kind, source.location.to_string(), result)
}
