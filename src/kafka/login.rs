//! Keeps what a running client logs in with current: its token, or its user name and password.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use anyhow::ensure;
use jiff::Timestamp;
use rdkafka::bindings as sys;

use super::{
    error::is_ok,
    ffi::{c_string, text},
    log::ClientLog,
    oauth::Tokens,
};
use crate::config::{Cluster, Secret};

/// While brokers refuse every token, a client asks for a new one only this often.
const AFTER_A_REFUSAL: Duration = Duration::from_secs(10);

pub(super) enum Login {
    Password { username: Secret, password: Secret },
    Token(TokenLogin),
}

pub(super) struct TokenLogin {
    tokens: Tokens,
    /// Names and values in turn.
    extensions: Vec<String>,
    /// When a refused token was last replaced.
    replaced_at: Mutex<Option<Instant>>,
}

impl Login {
    pub fn of(cluster: &Cluster) -> Option<Self> {
        let Some(tokens) = Tokens::of(cluster) else {
            let secret = |name| cluster.properties.get(name).cloned();
            return Some(Self::Password { username: secret("sasl.username")?, password: secret("sasl.password")? });
        };
        let pairs = cluster.property("sasl.oauthbearer.extensions").unwrap_or_default().split(',');
        let extensions = (pairs.filter_map(|pair| pair.split_once('=')))
            .flat_map(|(name, value)| [name.trim().to_owned(), value.trim().to_owned()])
            .collect();
        Some(Self::Token(TokenLogin { tokens, extensions, replaced_at: Mutex::default() }))
    }

    /// For the moment before a connection logs in, on that connection's thread. `client` has to be live.
    pub unsafe fn prepare(&self, client: *mut sys::rd_kafka_t, log: &ClientLog) {
        match self {
            Self::Password { username, password } => {
                let [username, password] = [username, password].map(|secret| c_string(secret.current().expose()));
                // SAFETY: the client is live, and both strings are copied. Only a null string gives an error.
                unsafe { sys::rd_kafka_sasl_set_credentials(client, username.as_ptr(), password.as_ptr()) };
            }
            Self::Token(login) => {
                let was_refused = log.take_refusal() && login.may_replace();
                if was_refused || login.tokens.is_file() {
                    // SAFETY: as the caller promises.
                    unsafe { login.renew(client, log, was_refused) }
                }
            }
        }
    }
}

impl TokenLogin {
    fn may_replace(&self) -> bool {
        let mut last = self.replaced_at.lock().unwrap_or_else(PoisonError::into_inner);
        let is_due = last.is_none_or(|last| last.elapsed() >= AFTER_A_REFUSAL);
        if is_due {
            *last = Some(Instant::now());
        }
        is_due
    }

    /// Gets a token and hands it, or the failure, to `client`, which has to be live.
    pub unsafe fn renew(&self, client: *mut sys::rd_kafka_t, log: &ClientLog, was_refused: bool) {
        let wanted = self.tokens.describe();
        log.note_token_awaited(format!("no {wanted} has come yet"));
        // SAFETY: as the caller promises.
        let set = self.tokens.get(was_refused).and_then(|(token, expiry)| unsafe { self.set(client, &token, expiry) });
        let trouble = set.err().map(|error| log.without_secrets(&format!("no {wanted}: {error:#}")));
        if let Some(trouble) = &trouble {
            log.warn("TOKEN", trouble);
            // SAFETY: the client is live, and the string is copied.
            unsafe { sys::rd_kafka_oauthbearer_set_token_failure(client, c_string(trouble).as_ptr()) };
        }
        log.note_token_fetch(trouble);
    }

    unsafe fn set(&self, client: *mut sys::rd_kafka_t, token: &str, expiry: Timestamp) -> anyhow::Result<()> {
        let extensions: Vec<_> = self.extensions.iter().map(|part| c_string(part)).collect();
        let mut extensions: Vec<_> = extensions.iter().map(|part| part.as_ptr()).collect();
        let mut cause = [0; 256];
        // SAFETY: the client is live, all strings are copied, and each length goes with its buffer.
        unsafe {
            let code = sys::rd_kafka_oauthbearer_set_token(
                client,
                c_string(token).as_ptr(),
                expiry.as_millisecond(),
                // The principal's name is only for librdkafka's log: a broker takes it from the token.
                c"semroute".as_ptr(),
                extensions.as_mut_ptr(),
                extensions.len(),
                cause.as_mut_ptr(),
                cause.len(),
            );
            ensure!(is_ok(code), "{}", text(cause.as_ptr()).replace(token, "[secret]"));
        }
        Ok(())
    }
}
