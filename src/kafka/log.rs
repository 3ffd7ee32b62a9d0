//! What librdkafka logs for one client: it is scrubbed of secrets, throttled, and kept to explain a later failure.

use std::{
    ffi::c_int,
    sync::{
        LazyLock, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering},
    },
};

use crate::{ids::printable, telemetry::Throttle};

#[derive(Default)]
pub(super) struct ClientLog {
    pub brokers: String,
    secrets: Vec<String>,
    last_trouble: Mutex<Option<Trouble>>,
    was_disconnected: AtomicBool,
    was_refused: AtomicBool,
}

enum Trouble {
    Connection(String),
    /// A failed fetch of an OAuth token. It causes the failed logins that follow, so they do not replace it.
    Token(String),
}

impl ClientLog {
    pub fn new<'a>(brokers: &str, secrets: impl Iterator<Item = &'a str>) -> Self {
        Self { brokers: brokers.to_owned(), secrets: secrets.map(str::to_owned).collect(), ..Self::default() }
    }

    /// `level` is a syslog level.
    pub fn write(&self, level: c_int, facility: &str, line: &str) {
        const WARNING: c_int = 4;
        let line = line.split_once("]: ").filter(|_| line.starts_with("[thrd:")).map_or(line, |(_, rest)| rest);
        let line = self.without_secrets(line);
        // Brokers close idle connections too.
        if facility == "FAIL" && line.contains("Disconnected") {
            self.was_disconnected.store(true, Ordering::Relaxed);
            return tracing::debug!(target: "librdkafka", "{facility}: {line}");
        }
        let is_routine = || {
            // A new producer meets these on a sound cluster, and asks again.
            facility == "GETPID"
                && ["handle destroyed", "load in progress", "Not coordinator", "concurrent operation"]
                    .iter()
                    .any(|cause| line.contains(cause))
        };
        // One set of properties serves consumers and producers, and each warns of the other's. Failed writes and
        // transactions are reported by the caller, which knows what they mean.
        if level > WARNING || is_routine() || matches!(facility, "CONFWARN" | "FATAL" | "TXNERR" | "TERMINATE") {
            return tracing::debug!(target: "librdkafka", "{facility}: {line}");
        }
        self.was_refused.fetch_or(facility == "FAIL" && line.contains("authentication"), Ordering::Relaxed);
        let mut trouble = self.trouble();
        if facility == "FAIL" && !matches!(*trouble, Some(Trouble::Token(_))) {
            *trouble = Some(Trouble::Connection(line.clone()));
        }
        drop(trouble);
        self.warn(facility, &line);
    }

    /// All clients of a cluster have one throttle for each facility.
    pub fn warn(&self, facility: &str, line: &str) {
        static THROTTLE: LazyLock<Throttle> = LazyLock::new(Throttle::default);
        if let Some(left_out) = THROTTLE.admit(&format!("{facility} {}", self.brokers)) {
            tracing::warn!(left_out = (left_out > 0).then_some(left_out), "Kafka: {line}");
        }
    }

    pub fn without_secrets(&self, text: &str) -> String {
        self.secrets.iter().fold(printable(text).into_owned(), |text, secret| text.replace(secret, "[secret]"))
    }

    /// So that a token which is slow to come is not taken for a broker that is down.
    pub fn note_token_awaited(&self, cause: String) {
        self.trouble().get_or_insert(Trouble::Token(cause));
    }

    /// Records how the fetch of a token has ended. A success clears the failure of an earlier fetch.
    pub fn note_token_fetch(&self, failure: Option<String>) {
        let mut trouble = self.trouble();
        if failure.is_some() || matches!(*trouble, Some(Trouble::Token(_))) {
            *trouble = failure.map(Trouble::Token);
        }
    }

    /// Whether a broker has refused a login since this was last asked.
    pub fn take_refusal(&self) -> bool {
        self.was_refused.swap(false, Ordering::Relaxed)
    }

    /// The last failure to connect or log in.
    pub fn last_trouble(&self) -> Option<String> {
        self.trouble().as_ref().map(|(Trouble::Connection(cause) | Trouble::Token(cause))| cause.clone())
    }

    /// Whether a broker has ever closed a connection.
    pub fn was_disconnected(&self) -> bool {
        self.was_disconnected.load(Ordering::Relaxed)
    }

    fn trouble(&self) -> MutexGuard<'_, Option<Trouble>> {
        self.last_trouble.lock().expect("no panic holds it")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_token_fetch_explains_failed_logins_until_a_fetch_succeeds() {
        let log = ClientLog::new("broker:9092", ["hunter2"].into_iter());
        let fail_to_log_in = || log.write(3, "FAIL", "[thrd:main]: hunter2 is refused");
        log.note_token_fetch(Some("the endpoint is down".into()));
        fail_to_log_in();
        assert_eq!(log.last_trouble().as_deref(), Some("the endpoint is down"));
        log.note_token_fetch(None);
        fail_to_log_in();
        assert_eq!(log.last_trouble().as_deref(), Some("[secret] is refused"));
    }
}
