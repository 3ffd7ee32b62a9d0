//! The metric of the problems that `/v1/status` lists.

use std::sync::LazyLock;

use prometheus::{IntGaugeVec, register_int_gauge_vec};

pub static PROBLEMS: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    let gauge =
        register_int_gauge_vec!("semroute_problems", "The problems that /v1/status lists now.", &["code", "severity"]);
    gauge.expect("it is registered once")
});
