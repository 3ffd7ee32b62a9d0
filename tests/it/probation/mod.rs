//! Probation. A scene that has to stay pending has an hour of it, which a reload cuts short.

mod alone;
mod fleet;
mod frozen;

use serde_json::{Value, json};

use crate::support::{Kafka, Record, Service, Workspace, eventually, eventually_equals};

pub const PENDING: &str = "semantic_change_pending";
const AUTHORITY: &str = "urn:example:registry:shop";

/// Events of the types `a` and `b` mean `placed` at first. The routes `placed` and `erased` change state, and `seen`
/// only reads.
pub struct Scene {
    pub workspace: Workspace,
    pub kafka: Kafka,
}

impl Scene {
    /// `input` has more keys of the input.
    pub fn new(config: &str, input: &str) -> Self {
        let scene = Self { workspace: Workspace::orders(), kafka: Kafka::shared() };
        let concept = "kind: event, status: stable, labels: {en: order erased}, definition: {en: It is gone.}";
        let properties = "properties: {orderId: {type: string, required: true}}";
        scene.workspace.write(
            "catalog/erased.yaml",
            &format!("concepts: [{{id: shop:event/order-erased, {concept}, {properties}}}]"),
        );
        scene.workspace.configure(&format!(
            "stateDir: '${{STATE:-.semroute}}'\ninputs: [{{topic: $PREFIX.in, {input}}}]\nroutes:
  - {{name: placed, concept: shop:event/order-placed, topic: $PREFIX.placed}}
  - {{name: erased, concept: shop:event/order-erased, topic: $PREFIX.erased}}
  - {{name: seen, concept: 'shop:event/*', topic: $PREFIX.seen, risk: read-only}}\n{config}"
        ));
        scene.workspace.write("catalog/schemas/list.json", r#"{"type": "array"}"#);
        scene.set_probation("1h");
        scene.kafka.create_topic(&scene.workspace.topic("in"), 1);
        scene.sign("a:placed b:placed");
        scene
    }

    /// None for an empty text.
    pub fn set_probation(&self, length: &str) {
        let probation = if length.is_empty() { String::new() } else { format!(", probation: {length}") };
        self.workspace.configure(&format!(
            "authorities: [{{id: '{AUTHORITY}', snapshot: '${{SNAPSHOT:-messaging.snapshot.json}}', keys: [board.pub], \
             revocations: messaging.revocations.json, defines: ['shop:*'], refresh: 100ms{probation}}}]"
        ));
    }

    /// Each word is `ID:MEANING`, and maps the events whose type is the first letter of `ID`. Under `refused` they mean
    /// `placed`, and break its schema.
    pub fn sign(&self, mappings: &str) {
        let mapping = |word: &str| {
            let (id, meaning) = word.split_once(':').unwrap();
            match meaning {
                "ignored" => json!({"id": id, "match": {"type": id[..1]}, "ignore": true}),
                "refused" => json!({
                    "id": id, "match": {"type": id[..1]}, "concept": "shop:event/order-placed", "relation": "exactMatch",
                    "bind": {"orderId": "id"}, "allowedSchemas": [{"file": "schemas/list.json", "dataschema": "urn:example:data"}],
                }),
                _ => json!({
                    "id": id, "match": {"type": id[..1]}, "concept": format!("shop:event/order-{meaning}"),
                    "relation": "exactMatch", "bind": {"orderId": "id"},
                }),
            }
        };
        let mappings: Vec<_> = mappings.split(' ').map(mapping).collect();
        self.workspace.write("catalog/mappings.yaml", &json!({"mappings": mappings}).to_string());
        self.workspace.sign();
    }

    /// Its type is the first letter of its id. All have one key.
    fn event(&self, id: &str) -> Record {
        let event = json!({"specversion": "1.0", "id": id, "source": "/shop", "type": id[..1], "dataschema": "urn:example:data", "data": {}});
        Record::event(&self.workspace.topic("in"), event).key("k")
    }

    pub fn send(&self, ids: &str) {
        self.kafka.produce(&ids.split(' ').map(|id| self.event(id)).collect::<Vec<_>>());
    }

    fn start_with(&self, variables: &[(&str, &str)]) -> Service {
        let mut service = Service::spawn(self.workspace.command(&["run"]).envs(variables.iter().copied()));
        service.wait_until_ready();
        service
    }

    /// Waits until the ids on `placed`, `erased` and `seen`, and then those in the quarantine, are these, with ` | ` between.
    #[track_caller]
    pub fn expect(&self, wanted: &str) {
        let routed = |route| {
            let records = self.kafka.read(&self.workspace.topic(route));
            records.iter().map(|record| record.attribute("id").unwrap()).collect::<Vec<_>>().join(" ")
        };
        let held = |entry: &Record| match &*entry.header_text("semroute.reason").unwrap() {
            PENDING => entry.attribute("id").unwrap(),
            reason => format!("{}:{reason}", entry.attribute("id").unwrap()),
        };
        eventually_equals("the routes and the quarantine", wanted, || {
            let mut entries: Vec<_> = self.kafka.live(&self.workspace.topic("quarantine")).iter().map(held).collect();
            entries.sort();
            let parts = [routed("placed"), routed("erased"), routed("seen"), entries.join(" ")];
            parts.map(|part| if part.is_empty() { "-".to_owned() } else { part }).join(" | ")
        });
    }

    /// The value of each of probation's records on the state topic whose name starts so.
    fn state(&self, start: &str) -> Vec<Value> {
        let is_wanted =
            |record: &&Record| record.key_text().unwrap().contains(&format!("/{}/{start}", self.workspace.group()));
        self.kafka.live(&self.workspace.topic("state")).iter().filter(is_wanted).map(Record::json).collect()
    }
}

fn probation(service: &Service) -> Value {
    service.get("/v1/authorities").json_body()["items"][0]["probation"].take()
}

/// Waits until exactly these records are pending, with their clocks running, and gives them.
#[track_caller]
pub fn pending(service: &Service, ids: &[&str]) -> Vec<Value> {
    eventually(&format!("{ids:?} to be pending"), || {
        let changes = probation(service)["pending"].as_array()?.clone();
        let are_running = changes.iter().all(|change| change["until"].is_string());
        (are_running && changes.iter().map(|change| change["id"].as_str().unwrap()).eq(ids.iter().copied()))
            .then_some(changes)
    })
}
