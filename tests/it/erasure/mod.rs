//! Erasure from the holding topics.

mod content;
mod disk;
mod kills;
mod settings;
mod triggers;

use serde_json::{Value, json};

use crate::support::{Kafka, Record, Workspace, order};

/// A telephone number, so that Avro can hold it as no text at all.
const MARKER: &str = "4915112345678";

/// The orders set-up, in which [`held`] events are quarantined and [`dead`] ones dead-lettered until [`mend`].
fn workspace_on(kafka: &Kafka, partitions: i32, config: &str) -> Workspace {
    let workspace = Workspace::orders();
    let session = "session.timeout.ms: '3000', heartbeat.interval.ms: '300'";
    workspace.configure(&format!("workers: 1\nkafka: {{brokers: '{}', properties: {{{session}}}}}", kafka.brokers));
    workspace.configure(config);
    kafka.create_topic(&workspace.topic("in"), partitions);
    let rest = "concept: shop:event/order-placed, relation: exactMatch, allowedSchemas: [{file: schemas/strict.json, dataschema: 'urn:s'}]";
    workspace.write("catalog/strict.yaml", &format!("mappings: [{{id: strict, match: {{type: dead}}, {rest}}}]"));
    allow_dead(&workspace, json!({"required": ["absent"]}));
    workspace
}

fn allow_dead(workspace: &Workspace, schema: Value) {
    workspace.write("catalog/schemas/strict.json", &schema.to_string());
    workspace.sign();
}

fn mend(workspace: &Workspace) {
    let rest = "concept: shop:event/order-placed, relation: exactMatch";
    workspace.write("catalog/held.yaml", &format!("mappings: [{{id: held, match: {{type: held}}, {rest}}}]"));
    allow_dead(workspace, json!({}));
}

/// Its key is its id.
fn event(workspace: &Workspace, event_type: &str, id: &str, data: Value) -> Record {
    let mut event = order(&workspace.topic("in"), 0).json();
    (event["type"], event["id"], event["data"]) = (json!(event_type), json!(id), data);
    if event_type == "dead" {
        event["dataschema"] = json!("urn:s");
    }
    Record::event(&workspace.topic("in"), event).key(id).partition(0)
}

fn held(workspace: &Workspace, id: &str, note: &str) -> Record {
    event(workspace, "held", id, json!({"note": note}))
}

fn dead(workspace: &Workspace, id: &str, note: &str) -> Record {
    event(workspace, "dead", id, json!({"note": note}))
}

fn list(workspace: &Workspace, shelf: &str) -> Vec<Value> {
    workspace.run(&[shelf, "list", "--json"]).json()
}

fn erase(workspace: &Workspace, flags: &[&str]) -> Value {
    workspace.run(&[&["erase", "--json"], flags].concat()).json().remove(0)
}
