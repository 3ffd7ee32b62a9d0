//! The running router, while its registry is away, slow, or asked too much.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{apicurio::register, stand_in::Registry};
use crate::{
    payloads::shop::*,
    support::{Kafka, Proxy, Record, Workspace, eventually, setting},
};

fn numbered(workspace: &Workspace, partition: i32, id: u32, numbers: std::ops::Range<usize>) -> Vec<Record> {
    let record = |number| event(workspace, "placed", framed(id, O_1)).header("number", format!("{partition}:{number}"));
    numbers.map(|number| record(number).key(format!("key-{partition}")).partition(partition)).collect()
}

#[test]
#[ignore = "needs Kafka and Apicurio: run scripts/test"]
fn an_outage_under_load_loses_reorders_and_dead_letters_nothing() {
    let (kafka, (proxy, url)) = (Kafka::shared(), Proxy::for_url(&setting("REGISTRY")));
    let workspace = shop(json!({"main": {"url": url, "timeout": "2s"}}));
    let (subject, out) = (workspace.topic("orders"), workspace.topic("out"));
    let next_version = |n: u32| {
        let schema = with(ORDER.parse().unwrap(), "doc", format!("{subject} {n}"));
        register(&subject, json!({"schema": schema.to_string()}))
    };
    let cached = next_version(1);
    map(&workspace, json!({"placed": allowing(&subject, ">=1")}));
    kafka.create_topic(&workspace.topic("in"), 2);
    let mut service = workspace.start();
    kafka.produce(&[numbered(&workspace, 0, cached, 0..500), numbered(&workspace, 1, cached, 0..500)].concat());
    kafka.wait_for(&out, 1000);

    for (round, fault) in [(1, Proxy::cut as fn(&Proxy)), (2, Proxy::stall)] {
        fault(&proxy);
        let failures = || service.metric("semroute_schema_fetch_seconds_count", &[("result", "unavailable")]);
        let (before, first, fresh) = (failures(), round * 500, next_version(round as u32 + 1));
        kafka.produce(&numbered(&workspace, 0, fresh, first..first + 1));
        kafka.produce(&numbered(&workspace, 0, cached, first + 1..first + 500));
        kafka.produce(&numbered(&workspace, 1, cached, first..first + 500));
        eventually("a fetch to fail, and fail again", || failures() >= before + 2.0);
        assert_eq!(kafka.wait_for(&out, 2 * first + 500).len(), 2 * first + 500, "only the other partition goes on");
        proxy.restore();
        kafka.wait_for(&out, 2 * first + 1000);
    }
    service.stop();
    let numbers: Vec<_> = kafka.read(&out).iter().map(|record| record.header_text("number").unwrap()).collect();
    for partition in ["0:", "1:"] {
        let own: Vec<usize> =
            numbers.iter().filter_map(|number| number.strip_prefix(partition)?.parse().ok()).collect();
        assert_eq!(own, (0..1500).collect::<Vec<_>>());
    }
    assert_eq!(["dead-letter", "quarantine"].map(|topic| kafka.read(&workspace.topic(topic)).len()), [0, 0]);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn workers_share_one_fetch_and_a_miss_is_remembered_briefly() {
    let (kafka, registry) = (Kafka::shared(), Registry::start(&[version("orders", 1, 1, ORDER)]));
    registry.fail(|_| {
        std::thread::sleep(Duration::from_millis(300));
        None
    });
    let workspace = shop(json!({"main": {"url": registry.url()}}));
    workspace.configure("workers: 2");
    map(&workspace, json!({"placed": allowing("orders", ">=1")}));
    kafka.create_topic(&workspace.topic("in"), 4);
    kafka.produce(&(0..4).flat_map(|partition| numbered(&workspace, partition, 1, 0..50)).collect::<Vec<_>>());
    let mut service = workspace.start();
    kafka.wait_for(&workspace.topic("out"), 200);
    let fetches = registry.server.requests().into_iter().filter(|request| request.url != "/schemas/types");
    assert_eq!(fetches.count(), 3, "the schema, the subject's versions, and its version 1");
    assert_eq!(service.metric("semroute_schema_cache_misses_total", &[("registry", "main")]), 2.0);
    assert!(service.metric("semroute_schema_cache_hits_total", &[("registry", "main")]) >= 200.0);

    kafka.produce(&numbered(&workspace, 0, 2, 0..50));
    kafka.wait_for(&workspace.topic("quarantine"), 50);
    assert!(registry.requests_for("/schemas/ids/2") < 5, "a miss is remembered");
    registry.register(version("orders", 2, 2, ORDER));
    eventually("the schema that came late to be found", || {
        kafka.produce(&numbered(&workspace, 0, 2, 50..51));
        kafka.end_offsets(&workspace.topic("out")).iter().sum::<i64>() > 200
    });
    eventually("what it held to be released", || kafka.live(&workspace.topic("quarantine")).is_empty());
    assert!(kafka.read(&workspace.topic("out")).len() > 250);
    service.stop();
}

#[test]
fn invented_ids_reach_the_registry_at_a_bounded_rate() {
    let registry = Registry::start(&[]);
    let workspace = shop(json!({"main": {"url": registry.url()}}));
    map(&workspace, json!({"placed": {}}));
    let invented =
        |id| (event(&workspace, "placed", framed(id, O_1)), Expect::Held("schema_unknown", "has no schema id"));
    let started = Instant::now();
    assert_decisions(&workspace, &(0..140).map(invented).collect::<Vec<_>>());
    let allowed = 101.0 + 20.0 * started.elapsed().as_secs_f64();
    assert!(registry.server.requests().len() as f64 <= allowed, "a burst of 100, and then 20 a second");
}
