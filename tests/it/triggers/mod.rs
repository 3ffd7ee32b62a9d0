//! The delivery engine, through webhook triggers.

mod delivery;
mod edits;
mod lifecycle;
mod offsets;
mod refusals;
pub mod retractions;

use std::{collections::BTreeMap, ops::Range};

use serde_json::Value;

use crate::support::{Kafka, Request, Service, StandIn, Workspace, eventually, order};

/// The orders workspace with these triggers, and an input topic of two partitions.
pub fn orders_with(triggers: &[&str]) -> (Workspace, Kafka) {
    let (ws, kafka) = (Workspace::orders(), Kafka::shared());
    kafka.create_topic(&ws.topic("in"), 2);
    kafka.create_topic(&ws.topic("out"), 2);
    set_triggers(&ws, triggers);
    (ws, kafka)
}

pub fn set_triggers(ws: &Workspace, triggers: &[&str]) {
    ws.configure(&format!("triggers: [{}]", triggers.join(", ")));
}

/// A trigger on the route `placed` that retries quickly. `more` holds further keys.
fn hook(name: &str, url: &str, more: &str) -> String {
    format!("{{name: {name}, route: placed, backoff: 20ms, maxBackoff: 200ms, webhook: {{url: \"{url}\"}}, {more}}}")
}

pub fn place(ws: &Workspace, kafka: &Kafka, numbers: Range<usize>) {
    kafka.produce(&numbers.map(|number| order(&ws.topic("in"), number)).collect::<Vec<_>>());
}

fn number(event: &Value) -> usize {
    event["id"].as_str().unwrap().parse().unwrap()
}

fn numbers(requests: &[Request]) -> Vec<usize> {
    requests.iter().map(|request| number(&request.json_body())).collect()
}

/// The orders that were posted to this path, sorted.
fn to(receiver: &StandIn, path: &str) -> Vec<usize> {
    sorted(numbers(&receiver.requests().into_iter().filter(|request| request.url == path).collect::<Vec<_>>()))
}

fn sorted(mut numbers: Vec<usize>) -> Vec<usize> {
    numbers.sort_unstable();
    numbers
}

#[track_caller]
fn wait_for_requests(receiver: &StandIn, count: usize) -> Vec<Request> {
    eventually(&format!("{count} requests"), || Some(receiver.requests()).filter(|requests| requests.len() >= count))
}

#[track_caller]
pub fn wait_for_delivered(service: &Service, trigger: &str, count: usize) {
    let labels = [("trigger", trigger), ("outcome", "delivered")];
    eventually(&format!("{count} deliveries"), || {
        service.metric("semroute_trigger_events_total", &labels) >= count as f64
    });
}

/// Orders whose numbers end alike share a key. A repeat may follow only itself.
#[track_caller]
fn assert_each_key_in_order(numbers: &[usize]) {
    let mut last = BTreeMap::new();
    for number in numbers {
        assert!(last.insert(number % 100, number) <= Some(number), "{number} came after a later order of its key");
    }
}
