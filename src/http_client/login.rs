//! Keeps a client's OAuth token current, and sends it with each request.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::{Duration, Instant},
};

use reqwest::{RequestBuilder, Response, StatusCode};

use super::{http_client, oauth, request_error};
use crate::{
    config::{Auth, OAuthConfig, Secret, shown_url},
    pacing::Backoff,
};

/// The share of a token's life after which the next is fetched, and that after which it is no longer sent.
const RENEWED_AT: f64 = 0.7;
const SENT_UNTIL: f64 = 0.95;
/// Between requests to an endpoint that fails. Also the least age of a token that is given up since a server refuses
/// it: a wrong scope must not cost a token for each call.
const BACKOFF: Backoff = Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(30) };

static ALL: Mutex<Vec<Weak<Source>>> = Mutex::new(Vec::new());

/// Without `auth.oauth` it adds nothing: other credentials are among the client's default headers. Cheap to clone.
#[derive(Clone, Default)]
pub struct Login(Option<Arc<Source>>);

pub enum SendError {
    /// The server has not been asked.
    NoToken(String),
    Request(reqwest::Error),
}

impl SendError {
    /// The chain of causes, without the request's URL.
    pub fn cause(self) -> String {
        match self {
            Self::NoToken(why) => why,
            Self::Request(error) => request_error(error),
        }
    }
}

struct Source {
    config: OAuthConfig,
    client: reqwest::Client,
    state: Mutex<State>,
    /// Held during a fetch, so that all who wait share it.
    fetching: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct State {
    token: Option<(oauth::Token, Instant)>,
    /// The one before, which a call under way may still have sent.
    former: Option<Secret>,
    /// Why the last fetch failed, and when the next may start.
    failure: Option<(String, Instant)>,
    failures: u32,
    /// Tokens in a row that the server has refused.
    refusals: u32,
}

impl Login {
    /// Nothing is contacted yet.
    pub fn of(auth: &Auth) -> anyhow::Result<Self> {
        let Some(config) = auth.oauth.as_deref() else { return Ok(Self(None)) };
        let client = http_client(&config.tls, &Auth::default(), &Default::default())?.build()?;
        let source =
            Arc::new(Source { config: config.clone(), client, state: Mutex::default(), fetching: Arc::default() });
        let mut all = lock(&ALL);
        all.retain(|source| source.strong_count() > 0);
        all.push(Arc::downgrade(&source));
        Ok(Self(Some(source)))
    }

    /// A request that is answered with 401 is sent once more, if there is a newer token to be had.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, SendError> {
        let Some(mut token) = self.token().await.map_err(SendError::NoToken)? else {
            return request.send().await.map_err(SendError::Request);
        };
        let (mut request, mut spare) = (request.try_clone(), Some(request));
        loop {
            let next = request.take().or_else(|| spare.take()).expect("the loop ends with the spare");
            let response = next.bearer_auth(token.expose()).send().await.map_err(SendError::Request)?;
            let is_refused = response.status() == StatusCode::UNAUTHORIZED;
            self.note_answer(&token, is_refused);
            if !is_refused || spare.is_none() {
                return Ok(response);
            }
            match self.token().await {
                Ok(Some(newer)) if newer != token => token = newer,
                _ => return Ok(response),
            }
        }
    }

    /// None without `auth.oauth`. A token that is due is renewed in the background, and sent meanwhile.
    pub async fn token(&self) -> Result<Option<Secret>, String> {
        let Some(source) = &self.0 else { return Ok(None) };
        let usable = lock(&source.state).younger_than(SENT_UNTIL);
        let Some(token) = usable else {
            let turn = source.fetching.clone().lock_owned().await;
            // In a task, so that a caller's short time-out does not waste the fetch.
            let _ = tokio::spawn(source.clone().renew(turn)).await;
            let state = lock(&source.state);
            let failure = || state.failure.as_ref().map_or("the token has expired at once", |(why, _)| why).to_owned();
            return state.younger_than(1.0).map(Some).ok_or_else(failure);
        };
        if lock(&source.state).is_due()
            && let Ok(turn) = source.fetching.clone().try_lock_owned()
        {
            tokio::spawn(source.clone().renew(turn));
        }
        Ok(Some(token))
    }

    /// A token that the server refuses may have been revoked, and is given up.
    pub fn note_answer(&self, sent: &Secret, is_refused: bool) {
        let Some(mut state) = self.0.as_ref().map(|source| lock(&source.state)) else { return };
        let least_age = BACKOFF.after(state.refusals);
        if !is_refused {
            state.refusals = 0;
        } else if state.token.as_ref().is_some_and(|(own, at)| own.access_token == *sent && at.elapsed() >= least_age) {
            state.replace(None);
            state.refusals = state.refusals.saturating_add(1);
        }
    }
}

/// All that a server may have been sent lately, and so may repeat in an answer.
pub fn tokens_in_use() -> Vec<Secret> {
    let of = |source: Arc<Source>| {
        let state = lock(&source.state);
        [state.token.as_ref().map(|(token, _)| token.access_token.clone()), state.former.clone()]
    };
    lock(&ALL).iter().filter_map(Weak::upgrade).flat_map(of).flatten().collect()
}

impl Source {
    async fn renew(self: Arc<Self>, _turn: tokio::sync::OwnedMutexGuard<()>) {
        if !lock(&self.state).is_due() {
            return;
        }
        let fetched = oauth::client_credentials(&self.client, &self.config).await;
        let mut state = lock(&self.state);
        match fetched {
            Ok(token) => {
                state.replace(Some(token));
                (state.failure, state.failures) = (None, 0);
            }
            Err(error) => {
                let why = format!("no OAuth token from {}: {error:#}", shown_url(&self.config.token_url));
                // With no token left, the caller tells of it.
                if state.failures == 0 && state.younger_than(SENT_UNTIL).is_some() {
                    tracing::warn!("{why}. The last one is sent until it expires");
                }
                state.failures = state.failures.saturating_add(1);
                state.failure = Some((why, Instant::now() + BACKOFF.after(state.failures)));
            }
        }
    }
}

impl State {
    fn younger_than(&self, share: f64) -> Option<Secret> {
        let (token, at) = self.token.as_ref()?;
        (at.elapsed() < token.lifetime.mul_f64(share)).then(|| token.access_token.clone())
    }

    fn is_due(&self) -> bool {
        self.younger_than(RENEWED_AT).is_none() && self.failure.as_ref().is_none_or(|(_, next)| *next <= Instant::now())
    }

    fn replace(&mut self, token: Option<oauth::Token>) {
        if let Some((old, _)) = std::mem::replace(&mut self.token, token.map(|token| (token, Instant::now()))) {
            self.former = Some(old.access_token);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
