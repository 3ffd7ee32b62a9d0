//! Personal data stays where it may.

mod commands;
mod running;

use serde_json::{Value, json};

use crate::support::{Record, Workspace};

const CATALOG: &str = "catalog/catalog.yaml";

const SHOP: &str = r#"authority: urn:example:shop
prefixes: {shop: "urn:example:shop:"}
concepts:
  - id: shop:event/paid
    kind: event
    status: stable
    labels: {en: paid}
    definition: {en: "An order was paid, in $PREFIX."}
    properties:
      order: {type: string, required: true, number: 1}
      email: {type: string, personal: true, number: 2}
      buyer:
        type: object
        number: 3
        properties:
          country: {type: string, number: 1}
          age: {type: integer, personal: true, number: 2}
      extra: {type: json, number: 4}
mappings:
  - id: paid
    match: {type: paid, data.state: done}
    concept: shop:event/paid
    relation: exactMatch
    bind: {order: data.order, email: data.to, buyer: data.buyer, extra: data.extra}
"#;

fn shop() -> Workspace {
    let ws = Workspace::new();
    ws.write(CATALOG, SHOP);
    ws.configure(
        r#"
        prefixes: {shop: "urn:example:shop:"}
        inputs: [{topic: $PREFIX.in}]
        authorities: [{id: "urn:example:shop", snapshot: messaging.snapshot.json, refresh: 100ms, keys: [board.pub], defines: ["shop:*"]}]
        "#,
    );
    ws.run(&["keygen", "board"]);
    ws.sign();
    ws
}

/// Each is a name, which is its topic's too, and further keys.
fn set_routes(ws: &Workspace, routes: &[(&str, &str)]) {
    let route = |(name, keys): &(&str, &str)| {
        format!("  - {{name: {name}, concept: shop:event/paid, topic: $PREFIX.{name}, {keys}}}\n")
    };
    ws.configure(&format!("routes:\n{}", routes.iter().map(route).collect::<String>()));
}

fn paid(ws: &Workspace, id: &str, email: &str) -> Record {
    let data = json!({"state": "done", "order": id, "to": email, "buyer": {"country": "DE", "age": 36}});
    Record::event(&ws.topic("in"), envelope(id, data)).key(email)
}

fn envelope(id: &str, data: Value) -> Value {
    json!({"specversion": "1.0", "id": id, "source": "/shop", "type": "paid", "data": data})
}
