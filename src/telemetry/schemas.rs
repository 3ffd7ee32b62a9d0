//! Metrics of the schema cache, for each registry, and of the schemas that routes write with.

use std::sync::LazyLock;

use prometheus::{
    Histogram, HistogramVec, IntCounter, IntCounterVec, IntGaugeVec, exponential_buckets, register_histogram_vec,
    register_int_counter_vec, register_int_gauge_vec,
};

const DISTINCT: &str = "each metric has a name of its own";

static HITS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Questions about schemas that the cache answered.";
    register_int_counter_vec!("semroute_schema_cache_hits_total", help, &["registry"]).expect(DISTINCT)
});

static MISSES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Questions about schemas that had to wait for a fetch.";
    register_int_counter_vec!("semroute_schema_cache_misses_total", help, &["registry"]).expect(DISTINCT)
});

static FETCHES: LazyLock<HistogramVec> = LazyLock::new(|| {
    let help = "Time to fetch and compile a schema with its references, by result: found, missing or unavailable.";
    let buckets = exponential_buckets(0.001, 4.0, 8).expect("the buckets grow");
    register_histogram_vec!("semroute_schema_fetch_seconds", help, &["registry", "result"], buckets).expect(DISTINCT)
});

pub static ROUTE_SCHEMAS: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    let help =
        "The schemas of each typed route, by state: registered, unregistered, incompatible, unavailable or invalid.";
    register_int_gauge_vec!("semroute_route_schemas", help, &["route", "state"]).expect(DISTINCT)
});

pub struct SchemaMetrics {
    pub hits: IntCounter,
    pub misses: IntCounter,
    pub found: Histogram,
    pub missing: Histogram,
    pub unavailable: Histogram,
}

impl SchemaMetrics {
    pub fn of(registry: &str) -> Self {
        let fetches = |result| FETCHES.with_label_values(&[registry, result]);
        Self {
            hits: HITS.with_label_values(&[registry]),
            misses: MISSES.with_label_values(&[registry]),
            found: fetches("found"),
            missing: fetches("missing"),
            unavailable: fetches("unavailable"),
        }
    }
}
