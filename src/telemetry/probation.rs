//! Metrics of the changes that are on probation.

use std::{
    collections::BTreeSet,
    sync::{LazyLock, Mutex, PoisonError},
};

use jiff::Timestamp;
use prometheus::{IntGaugeVec, register_int_gauge_vec};

static CHANGES: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    let help = "Records that may give events another meaning, and have yet to pass their probation.";
    register_int_gauge_vec!("semroute_probation_changes", help, &["authority"]).expect("it is registered once")
});

static REMAINING: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    let help = "Time until the next change passes. Negative if that is overdue, and zero if none has an end.";
    register_int_gauge_vec!("semroute_probation_remaining_seconds", help, &["authority"])
        .expect("it is registered once")
});

/// For each authority that has a probation: how many changes are pending, and when the first ends.
pub fn publish(authorities: Vec<(&str, usize, Option<Timestamp>)>, now: Timestamp) {
    static PUBLISHED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut published = PUBLISHED.lock().unwrap_or_else(PoisonError::into_inner);
    for gone in published.extract_if(.., |id| authorities.iter().all(|(authority, ..)| authority != id)) {
        [&CHANGES, &REMAINING].iter().for_each(|gauge| _ = gauge.remove_label_values(&[&gone]));
    }
    for (authority, changes, end) in authorities {
        CHANGES.with_label_values(&[authority]).set(changes as i64);
        REMAINING.with_label_values(&[authority]).set(end.map_or(0, |end| end.duration_since(now).as_secs()));
        published.insert(authority.to_owned());
    }
}
