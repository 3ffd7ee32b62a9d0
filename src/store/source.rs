//! One published file, at a path or a URL, read only when it may have changed.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use reqwest::{
    Client, StatusCode,
    header::{ETAG, HeaderMap, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED},
};

use super::{
    blocking,
    files::{Changes, Stamp, read_limited},
};
use crate::{
    config::{AuthorityConfig, Location},
    http_client::{Login, SendError, http_client, request_error},
    ids::Digest,
    trust::{Cause, Refusal},
};

pub struct Source {
    pub location: Location,
    limit: usize,
    reader: Reader,
    /// What the last read gave, so that the same file or failure is dealt with once.
    last: Option<Result<Digest, Refusal>>,
}

enum Reader {
    File { path: PathBuf, changes: Changes<Stamp> },
    Url(Download),
}

struct Download {
    url: url::Url,
    client: Client,
    login: Login,
    /// The headers that make the next request conditional.
    conditions: HeaderMap,
}

/// None if the file has not changed.
type Read = Result<Option<Arc<[u8]>>, Refusal>;

impl Source {
    pub fn new(location: &Location, limit: usize, authority: &AuthorityConfig) -> anyhow::Result<Self> {
        let reader = match location {
            Location::Path(path) => Reader::File { path: path.clone(), changes: Changes::new() },
            Location::Url(url) => {
                let client = http_client(&authority.tls, &authority.auth, &authority.headers)?.build()?;
                Reader::Url(Download {
                    url: url.clone(),
                    client,
                    login: Login::of(&authority.auth)?,
                    conditions: HeaderMap::new(),
                })
            }
        };
        Ok(Self { location: location.clone(), limit, reader, last: None })
    }

    /// The file, or why it cannot be had, if that is news. A download whose first line is that of `known` is broken
    /// off, and taken to be that file.
    pub async fn news(&mut self, timeout: Duration, known: Option<&Arc<[u8]>>) -> Option<Result<Arc<[u8]>, Refusal>> {
        let read = match &mut self.reader {
            Reader::File { path, changes } => read_file(path, changes, self.limit).await,
            Reader::Url(download) => download.get(self.limit, timeout, known).await,
        };
        let read = match read.transpose()? {
            Ok(file) => Ok(blocking(move || (Digest::of(&file), file)).await),
            Err(refusal) => {
                // Whatever comes next is read in full, so that the end of the failure is noticed.
                match &mut self.reader {
                    Reader::File { changes, .. } => *changes = Changes::new(),
                    Reader::Url(download) => download.conditions.clear(),
                }
                Err(refusal)
            }
        };
        let summary = Some(read.as_ref().map(|(digest, _)| *digest).map_err(Refusal::clone));
        (std::mem::replace(&mut self.last, summary) != self.last).then(|| read.map(|(_, file)| file))
    }
}

async fn read_file(path: &std::path::Path, changes: &mut Changes<Stamp>, limit: usize) -> Read {
    let (stamped, read) = (path.to_owned(), path.to_owned());
    let stamp = blocking(move || Stamp::of(&stamped)).await;
    let stamp = stamp.map_err(|error| Cause::Unreadable.because(format!("it cannot be read: {error}")))?;
    if !changes.is_due(stamp, Instant::now()) {
        return Ok(None);
    }
    blocking(move || read_limited(&read, limit).map(Arc::from)).await.map(Some)
}

impl Download {
    async fn get(&mut self, limit: usize, timeout: Duration, known: Option<&Arc<[u8]>>) -> Read {
        let unfetched = |why: String| Cause::Unreadable.because(format!("it cannot be fetched: {why}"));
        let late = || unfetched(format!("it took longer than {timeout:?}"));
        let failed = |error: reqwest::Error| if error.is_timeout() { late() } else { unfetched(request_error(error)) };
        let request = self.client.get(self.url.clone()).headers(self.conditions.clone()).timeout(timeout);
        let sent = tokio::time::timeout(timeout, self.login.send(request)).await;
        let mut response = match sent {
            Ok(Ok(response)) => response,
            Ok(Err(SendError::Request(error))) => return Err(failed(error)),
            Ok(Err(SendError::NoToken(why))) => return Err(unfetched(why)),
            Err(_) => return Err(late()),
        };
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_MODIFIED if !self.conditions.is_empty() => return Ok(None),
            status if status.is_redirection() => {
                return Err(Cause::Unreadable.because(format!("the server answered {status}: name the final URL")));
            }
            status => return Err(Cause::Unreadable.because(format!("the server answered {status}"))),
        }
        if response.content_length().is_some_and(|length| length > limit as u64) {
            return Err(Refusal::too_large(limit));
        }
        self.conditions = conditions(response.headers());
        let first_line = known.and_then(|file| file.split(|byte| *byte == b'\n').next());
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            if body.len() + chunk.len() > limit {
                return Err(Refusal::too_large(limit));
            }
            body.extend_from_slice(&chunk);
            if first_line.is_some_and(|line| body.starts_with(line)) {
                return Ok(known.cloned());
            }
        }
        Ok(Some(body.into()))
    }
}

fn conditions(answer: &HeaderMap) -> HeaderMap {
    let time = |name| jiff::fmt::rfc2822::parse(answer.get(name)?.to_str().ok()?).ok().map(|time| time.timestamp());
    // `Last-Modified` counts whole seconds: a file fetched in the second that it was written may change again unseen.
    let has_settled = time(LAST_MODIFIED).zip(time(reqwest::header::DATE)).is_some_and(|(written, now)| written < now);
    let condition = match answer.get(ETAG) {
        _ if answer.contains_key(LAST_MODIFIED) && answer.contains_key(reqwest::header::DATE) && !has_settled => None,
        Some(tag) => Some((IF_NONE_MATCH, tag.clone())),
        None => answer.get(LAST_MODIFIED).map(|time| (IF_MODIFIED_SINCE, time.clone())),
    };
    condition.into_iter().collect()
}
