//! Routes that write Avro, Protobuf and JSON with a registered schema, and the contracts behind them.

mod changes;
mod commands;
mod contracts;
mod outages;
mod readers;

use serde_json::{Value, json};

use crate::support::{Kafka, Record, Request, Workspace, eventually_equals, http, repository, setting};

pub const FORMATS: [&str; 3] = ["avro", "protobuf", "json-schema"];
const CATALOG: &str = "catalog/catalog.yaml";

/// `tests/frozen/typed-1`, signed. Each of these formats has a route and a topic of its name.
pub fn ledger(registry: Value, formats: &[&str]) -> Workspace {
    let workspace = Workspace::orders();
    std::fs::remove_dir_all(workspace.path("catalog")).unwrap();
    std::fs::remove_file(workspace.path("messaging.snapshot.json")).unwrap();
    workspace.copy(&repository("tests/frozen/typed-1/catalog"), "catalog");
    workspace.sign();
    workspace.edit("semroute.yaml", "    keys:", "    refresh: 100ms\n    keys:");
    workspace.configure(&format!("workers: 1\nschemaRegistries: {{main: {registry}}}"));
    set_routes(&workspace, formats, "");
    workspace
}

/// The same on the shared broker, with an input of one partition.
pub fn running_ledger(url: &str, formats: &[&str]) -> (Workspace, Kafka) {
    let (workspace, kafka) = (ledger(json!({"url": url}), formats), Kafka::shared());
    kafka.create_topic(&workspace.topic("in"), 1);
    // Apicurio stalls on one text from two tests at once.
    workspace.edit(CATALOG, "      de: Ein", "      la: $PREFIX\n      de: Ein");
    workspace.sign();
    (workspace, kafka)
}

/// `more` holds further keys for the first route.
fn set_routes(workspace: &Workspace, formats: &[&str], more: &str) {
    let route = |(place, format): (usize, &&str)| {
        let start = format!("name: {format}, topic: $PREFIX.{format}, concept: shop:event/order-placed");
        format!("{{{start}, payload: normalized, format: {format}, {}}}", if place == 0 { more } else { "" })
    };
    workspace.configure(&format!("routes: [{}]", formats.iter().enumerate().map(route).collect::<Vec<_>>().join(", ")));
}

/// A value for each property, as the normalized JSON has it.
pub fn everything() -> Value {
    json!({
        "extra": {"a": [null, 1]},
        "gift": false,
        "grid": [[1, -2], []],
        "lines": [{"price": "0.125", "sku": "té"}, {"sku": ""}],
        "method": "card",
        "orderId": "o-1",
        "paidAt": "1969-12-31T23:59:59.000001Z",
        "shipTo": {"city": "Köln"},
        "total": "-19.9",
        "weight": 0.1,
    })
}

/// All have one key.
pub fn placed(workspace: &Workspace, id: &str, data: Value) -> Record {
    let event =
        json!({"specversion": "1.0", "id": id, "source": "/shop", "type": "com.example.order.placed", "data": data});
    Record::event(&workspace.topic("in"), event).key("customer")
}

fn send(workspace: &Workspace, kafka: &Kafka, ids: &str) {
    let event = |id| placed(workspace, id, json!({"orderId": id, "gift": true}));
    kafka.produce(&ids.split(' ').map(event).collect::<Vec<_>>());
}

/// Waits until each topic has these ids in this order, and the quarantine these entries, as `ID:REASON`.
#[track_caller]
fn expect_soon(workspace: &Workspace, kafka: &Kafka, routed: &[(&str, &str)], held: &str) {
    let ids = |topic: &str| {
        let topic = workspace.topic(topic);
        let copies = if kafka.partitions(&topic) > 0 { kafka.read(&topic) } else { Vec::new() };
        copies.iter().map(|copy| copy.attribute("id").unwrap()).collect::<Vec<_>>().join(" ")
    };
    eventually_equals("the events' fates", &format!("{routed:?} {held}"), || {
        let word =
            |entry: &Record| ["semroute.event-id", "semroute.reason"].map(|name| entry.header_text(name).unwrap());
        let mut entries: Vec<_> =
            kafka.live(&workspace.topic("quarantine")).iter().map(|one| word(one).join(":")).collect();
        entries.sort();
        format!("{:?} {}", routed.iter().map(|(topic, _)| (topic, ids(topic))).collect::<Vec<_>>(), entries.join(" "))
    });
}

fn subject(workspace: &Workspace, format: &str) -> String {
    format!("{}-value", workspace.topic(format))
}

fn versions(subject: &str) -> usize {
    let answer = http::get(&format!("{}/subjects/{subject}/versions", setting("REGISTRY"))).json_body();
    answer.as_array().map_or(0, Vec::len)
}

fn set_rule(subject: &str, rule: &str) {
    let request = Request::new("PUT", &format!("{}/config/{subject}", setting("REGISTRY")));
    let request = request.header("content-type", "application/json").body(json!({"compatibility": rule}).to_string());
    assert_eq!(http::send(&request).status, 200);
}

fn schema_id(copy: &Record) -> u32 {
    u32::from_be_bytes(copy.value.as_ref().unwrap()[1..5].try_into().unwrap())
}

/// Makes `gift` a string, which a higher revision allows and a registry's rule does not.
fn retype(workspace: &Workspace) {
    workspace.edit(CATALOG, "gift: {type: boolean", "gift: {type: string");
    workspace.edit(CATALOG, "    contract: true", "    contract: true\n    governance: {recordRevision: 1}");
}
