//! The dead letters of triggers, which are a route's copies and may be in its own format.

use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering},
};

use serde_json::json;

use super::{MARKER, erase, list};
use crate::{
    support::{Response, StandIn, setting},
    typed::{placed, running_ledger},
};

#[test]
#[ignore = "needs Kafka and Apicurio: run scripts/test"]
fn typed_copies_are_searched_decoded_and_each_trigger_gets_its_other_dead_letters_once() {
    let (workspace, kafka) = running_ledger(&setting("REGISTRY"), &["avro", "protobuf"]);
    let status = Arc::new(AtomicU16::new(400));
    let answer = status.clone();
    let receiver = StandIn::start(move |_| Response::new(answer.load(Ordering::Relaxed), ""));
    let triggers = [("first", "avro"), ("second", "avro"), ("third", "protobuf")].map(|(name, route)| {
        json!({"name": name, "route": route, "start": "earliest", "webhook": {"url": receiver.url(&format!("/{name}"))}})
    });
    workspace.configure(&format!("triggers: {}", json!(triggers)));
    let order = |id: &str, number: &str| {
        placed(&workspace, id, json!({"orderId": id, "grid": [[number.parse::<i64>().unwrap()]]}))
    };
    kafka.produce(&[order("a", "1"), order("erased", MARKER), order("b", "2")]);
    workspace.run(&["run", "--until-end"]);
    assert!(!format!("{:?}", kafka.read(&workspace.topic("dead-letter"))).contains(MARKER), "the number is no text");
    let mut entries = list(&workspace, "dead-letter");
    assert_eq!(entries.len(), 9);
    entries.retain(|entry| entry["id"] != "erased");

    let report = erase(&workspace, &["--contains", MARKER, "--yes"]);
    assert_eq!([&report["deadLetters"], &report["undecoded"]], [3, 0], "{report}");
    assert_eq!(list(&workspace, "dead-letter"), entries);

    let refused = receiver.requests().len();
    status.store(200, Ordering::Relaxed);
    workspace.run(&["dead-letter", "redrive"]).expect_text("6 routed");
    workspace.run(&["dead-letter", "redrive"]).expect_text("0 routed");
    let mut calls: Vec<_> = (receiver.requests()[refused..].iter())
        .map(|call| format!("{}:{}", &call.url[1..], call.json_body()["id"].as_str().unwrap()))
        .collect();
    calls.sort();
    assert_eq!(calls.join(" "), "first:a first:b second:a second:b third:a third:b");
}
