//! Metrics of snapshots, revocation lists and reloads, and the files that stand refused.
//! `file` is `snapshot`, `revocations`, `delta` or `heartbeat`.

use std::{
    collections::BTreeMap,
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use prometheus::{
    IntCounter, IntCounterVec, IntGauge, IntGaugeVec, register_int_counter, register_int_counter_vec,
    register_int_gauge, register_int_gauge_vec,
};

pub struct TrustMetrics {
    pub expiry: IntGaugeVec,
    pub sequence: IntGaugeVec,
    refusing: IntGaugeVec,
    pub heartbeat_stale: IntGaugeVec,
    pub refusals: IntCounterVec,
    pub reloads: IntCounterVec,
    pub config_refused: IntGauge,
    pub state_failures: IntCounter,
}

pub static TRUST: LazyLock<TrustMetrics> = LazyLock::new(|| register().expect("each metric is registered once"));

fn register() -> prometheus::Result<TrustMetrics> {
    Ok(TrustMetrics {
        expiry: register_int_gauge_vec!(
            "semroute_trust_expiry_seconds",
            "Time until the file in force expires. Negative once it has, and zero if none is in force.",
            &["authority", "file"]
        )?,
        sequence: register_int_gauge_vec!(
            "semroute_trust_sequence",
            "The sequence of the file in force, or zero if there is none.",
            &["authority", "file"]
        )?,
        refusing: register_int_gauge_vec!(
            "semroute_trust_refusing",
            "1 while the published file is refused or cannot be read.",
            &["authority", "file"]
        )?,
        heartbeat_stale: register_int_gauge_vec!(
            "semroute_trust_heartbeat_stale",
            "1 while the heartbeat is missing or too old, or asks for newer files than those in force.",
            &["authority"]
        )?,
        refusals: register_int_counter_vec!(
            "semroute_trust_refusals_total",
            "Files refused. One that stays published counts once.",
            &["authority", "file", "reason"]
        )?,
        reloads: register_int_counter_vec!(
            "semroute_reloads_total",
            "Changes to the config or to a signed file, by whether they were accepted or refused.",
            &["file", "result"]
        )?,
        config_refused: register_int_gauge!(
            "semroute_config_refused",
            "1 while the config's files are refused, and an older config is in force."
        )?,
        state_failures: register_int_counter!(
            "semroute_state_write_failures_total",
            "Failed attempts to keep an accepted file in the state folder."
        )?,
    })
}

/// A published file that is refused, or out of reach.
#[derive(Clone, Debug)]
pub struct RefusedFile {
    pub file: &'static str,
    pub source: String,
    pub reason: &'static str,
    pub detail: String,
    pub since: Timestamp,
}

/// By authority and file.
fn refused() -> MutexGuard<'static, BTreeMap<(String, &'static str), RefusedFile>> {
    static REFUSED: Mutex<BTreeMap<(String, &str), RefusedFile>> = Mutex::new(BTreeMap::new());
    REFUSED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn refused_files(authority: &str) -> Vec<RefusedFile> {
    refused().iter().filter(|((id, _), _)| id == authority).map(|(_, file)| file.clone()).collect()
}

pub fn set_refusal(authority: &str, file: &'static str, refusal: Option<RefusedFile>) {
    TRUST.refusing.with_label_values(&[authority, file]).set(refusal.is_some().into());
    let key = (authority.to_owned(), file);
    match refusal {
        Some(refusal) => refused().insert(key, refusal),
        None => refused().remove(&key),
    };
}

/// For a file that the config no longer names.
pub fn forget_file(authority: &str, file: &'static str) {
    refused().remove(&(authority.to_owned(), file));
    for gauge in [&TRUST.expiry, &TRUST.sequence, &TRUST.refusing] {
        let _ = gauge.remove_label_values(&[authority, file]);
    }
    if file == "heartbeat" {
        let _ = TRUST.heartbeat_stale.remove_label_values(&[authority]);
    }
}
