use serde_json::{Value, json};

use super::{Scene, outcome};
use crate::support::{Record, setting};

fn binding(total: &str) -> Value {
    let bind = json!({"orderId": "data.order", "total": total, "buyer": "data.buyer"});
    let concept = "shop:event/order-cancelled";
    json!({"id": "partner", "match": {"type": "partner.order"}, "concept": concept, "relation": "exactMatch", "bind": bind})
}

#[test]
#[ignore = "needs Kafka and Apicurio: run scripts/test"]
fn other_values_are_repaired_on_each_route_that_has_them_under_its_rules_on_personal_data() {
    let scene = Scene::new(1, &format!("schemaRegistries: {{main: {{url: \"{}\"}}}}", setting("REGISTRY")));
    let workspace = &scene.workspace;
    workspace.edit("catalog/cancelled.yaml", "withdrew an order.", "withdrew an order of $PREFIX.");
    let routes = [
        ("binary", "mode: binary"),
        ("avro", "format: avro"),
        ("hashed", "personal: {hash: a123456789abcdef0123456789abcdef}, key: property.orderId"),
        ("narrow", "properties: [orderId]"),
        ("filtered", "where: {property.total: {not: 1}}"),
        ("closing", "personal: keep"),
        ("rekeyed", "personal: omit, key: property.total"),
        ("deleted", "mode: structured"),
    ];
    let route = |(name, keys)| {
        format!(
            "  - {{name: {name}, topic: $PREFIX.{name}, concept: shop:event/order-cancelled, payload: normalized, {keys}}}\n"
        )
    };
    scene.set_routes(&String::from_iter(routes.map(route)));
    // The two fields differ in odd events alone.
    let wrong = scene.sign_records(json!({"mappings": [binding("data.gross")]}));
    scene.kafka.produce(&[0, 1].map(|number| scene.event(number).key("ada@example.com")));
    scene.route([]);
    scene.sign_records(json!({"mappings": [binding("data.net")]}));
    workspace.edit("semroute.yaml", "personal: keep", "personal: omit");
    workspace.edit("semroute.yaml", &route(routes[7]).replace("$PREFIX", &workspace.prefix), "");
    workspace.edit("semroute.yaml", "{hash: a", "{hash: b");
    // What a replay sends is a repeat of the wrong copy, and so no right one.
    workspace.run(&["replay", "--route", "binary", "--since", "1h"]);

    assert_eq!(
        outcome(&scene.repair("partner", &["--snapshot", &wrong, "--former-topic", &workspace.topic("deleted")])),
        r#"7 5 {"doubtful":1,"narrowed":1}"#
    );
    for route in ["binary", "avro", "hashed", "filtered", "closing", "rekeyed", "deleted"] {
        assert_eq!(scene.retracted(route), "1:other_values", "{route}");
    }
    let copies =
        ["cancelled", "binary", "avro", "hashed", "narrow", "filtered", "closing"].map(|route| scene.copies(route));
    assert_eq!(copies, ["0 1", "0 1 0 1 1~1", "0 1 1~1", "0 1 1~1", "0 1", "0 1", "0 1 1~1"]);
    let last = |topic: &str| scene.read(topic).pop().unwrap();
    assert_eq!(last("binary").json()["total"], 1);
    assert_eq!(
        [last("hashed.retractions").key_text(), last("closing.retractions").key_text()],
        [Some("p-1".into()), None]
    );
    assert_eq!(last("rekeyed.retractions").key, None, "a key that was bound wrongly may be anything");
    for topic in ["hashed", "hashed.retractions", "closing", "closing.retractions"] {
        assert!(!last(topic).to_json().to_string().contains("ada@"), "{topic}");
    }
    assert_eq!(outcome(&scene.repair("partner", &["--snapshot", &wrong, "--doubtful"])), "1 1 {}");
    assert_eq!(scene.copies("hashed"), "0 1 1~1 0~1");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn the_elements_of_a_wrapped_record_are_judged_one_by_one_and_an_erased_one_is_left_alone() {
    let scene = Scene::new(1, "inputs: [{topic: $PREFIX.in, wrap: batch}]");
    scene.set_routes(
        "  - {name: picky, concept: shop:event/order-placed, topic: $PREFIX.picky, where: {data.gift: true}}",
    );
    let sign = |cancellations: &str| {
        let mapping = |id, state, concept| {
            let (concept, conditions) =
                (format!("shop:event/order-{concept}"), json!({"type": "partner.order", "data.state": state}));
            json!({"id": id, "match": conditions, "concept": concept, "relation": "exactMatch"})
        };
        let wrapper = json!({"id": "batch", "each": "data.orders", "attributes": {"type": {"const": "partner.order"}, "source": {"const": "/partner"}}});
        scene.sign_records(json!({"wrappers": [wrapper], "mappings": [mapping("a", "placed", "placed"), mapping("b", "cancelled", cancellations)]}))
    };
    sign("placed");
    let orders = json!([{"state": "placed", "gift": false}, {"state": "cancelled", "gift": false}, {"state": "cancelled", "note": "forget-me"}]);
    scene.kafka.produce(&[Record::to(&scene.workspace.topic("in")).value(json!({"orders": orders}).to_string())]);
    scene.route([]);
    scene.workspace.run(&["erase", "--contains", "forget-me", "--yes"]);
    sign("cancelled");
    assert_eq!(outcome(&scene.repair("b", &[])), r#"1 1 {"erased":1}"#);
    assert_eq!([scene.retracted("placed"), scene.copies("cancelled")], ["0/1:other_concept", "0/1~1"]);
}
