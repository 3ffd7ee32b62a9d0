//! What a wrong mapping has sent is taken back, and nothing else is.

mod ignored;
mod kills;
mod page;
mod spared;
mod triggers;
mod values;

use serde_json::{Value, json};

use crate::support::{Kafka, Record, Workspace};

const CONCEPTS: &str = "concepts:
  - id: shop:event/order-cancelled
    notation: event.order-cancelled
    kind: event
    status: stable
    labels: {en: order cancelled}
    definition: {en: A customer withdrew an order.}
    properties:
      orderId: {type: string, required: true}
      total: {type: integer}
      buyer: {type: string, personal: true}
";

const ROUTES: &str = "
  - {name: placed, concept: shop:event/order-placed, topic: $PREFIX.placed}
  - {name: cancelled, concept: shop:event/order-cancelled, topic: $PREFIX.cancelled}";

/// Takes every event of the partner for a placed order.
const WRONG: &[(&str, &str, &str)] = &[("partner", "", "placed")];
const RIGHT: &[(&str, &str, &str)] =
    &[("partner", "placed", "placed"), ("partner-cancelled", "cancelled", "cancelled")];

struct Scene {
    kafka: Kafka,
    workspace: Workspace,
}

impl Scene {
    fn new(partitions: i32, config: &str) -> Self {
        let (kafka, workspace) = crate::release::with_unmapped(partitions, 0);
        workspace.write("catalog/cancelled.yaml", CONCEPTS);
        let scene = Self { kafka, workspace };
        scene.set_routes("");
        scene.workspace.configure(config);
        scene
    }

    fn set_routes(&self, more: &str) {
        self.workspace.configure(&format!("routes:{ROUTES}\n{more}"));
    }

    /// Each has its id, the state that it matches or else nothing, and its concept's last word or else nothing.
    fn sign(&self, mappings: &[(&str, &str, &str)]) -> String {
        let mapping = |(id, state, concept): &(&str, &str, &str)| {
            let mut mapping = json!({"id": id, "match": {"type": "partner.order"}, "ignore": true});
            if !concept.is_empty() {
                let (concept, bind) = (format!("shop:event/order-{concept}"), json!({"orderId": "data.order"}));
                mapping = json!({"id": id, "match": mapping["match"], "concept": concept, "relation": "exactMatch", "bind": bind});
            }
            if !state.is_empty() {
                mapping["match"]["data.state"] = json!(state);
            }
            mapping
        };
        self.sign_records(json!({"mappings": Vec::from_iter(mappings.iter().map(mapping))}))
    }

    /// Gives the snapshot's digest.
    fn sign_records(&self, records: Value) -> String {
        self.workspace.write("catalog/partner.json", &records.to_string());
        let sign = ["sign", "catalog", "--key", "board.key", "--out", "messaging.snapshot.json", "--json"];
        self.workspace.run(&sign).json()[0]["digest"].as_str().unwrap().to_owned()
    }

    /// Odd numbers are cancellations. Two numbers in a row, from an odd one, share a key.
    fn event(&self, number: usize) -> Record {
        let state = ["placed", "cancelled"][number % 2];
        let data = json!({"state": state, "order": format!("p-{number}"), "net": number, "gross": number / 2 * 2, "buyer": "ada@example.com"});
        let event = json!({"specversion": "1.0", "id": number.to_string(), "source": "/partner", "type": "partner.order", "data": data});
        Record::event(&self.workspace.topic("in"), event).key(format!("customer-{}", number.div_ceil(2) % 100))
    }

    fn route(&self, numbers: impl IntoIterator<Item = usize>) {
        self.kafka.produce(&Vec::from_iter(numbers.into_iter().map(|number| self.event(number))));
        self.workspace.run(&["run", "--until-end"]);
    }

    #[track_caller]
    fn repair(&self, mapping: &str, flags: &[&str]) -> Value {
        self.workspace.run(&[&["repair", "--mapping", mapping, "--yes", "--json"], flags].concat()).json().remove(0)
    }

    fn read(&self, topic: &str) -> Vec<Record> {
        let topic = self.workspace.topic(topic);
        if self.kafka.partitions(&topic) > 0 { self.kafka.read(&topic) } else { Vec::new() }
    }

    /// `OFFSET` for each first copy and `OFFSET~GENERATION` for each correction, of an input with one partition.
    fn copies(&self, topic: &str) -> String {
        Vec::from_iter(self.read(topic).iter().map(|copy| short(&copy.header_text("semroute.origin").unwrap())))
            .join(" ")
    }

    /// As `copies`, each with its cause.
    fn retracted(&self, topic: &str) -> String {
        let told =
            |data: Value| format!("{}:{}", short(data["origin"].as_str().unwrap()), data["reason"].as_str().unwrap());
        Vec::from_iter(self.read(&format!("{topic}.retractions")).iter().map(|one| told(one.data()))).join(" ")
    }
}

fn short(origin: &str) -> String {
    let (topic, place) = origin.split_once("/0/").unwrap();
    format!("{place}{}", topic.find('~').map_or("", |mark| &topic[mark..]))
}

/// How many were retracted and corrected, and what was left alone.
fn outcome(report: &Value) -> String {
    format!("{} {} {}", report["retracted"], report["corrected"], report["leftAlone"])
}
