//! What other people's readers make of a typed route's copies.

use super::*;
use crate::{
    registry::apicurio::{map_formats, serialize},
    support::{java, python, run},
};

/// With the schemas in the folder `exported` as the consumer's own.
#[track_caller]
pub fn deserialized(workspace: &Workspace, format: &str, count: usize) -> Vec<Value> {
    let file =
        workspace.path(if format == "avro" { "exported/order-placed.avsc" } else { "exported/order_placed.proto" });
    let arguments = [&setting("KAFKA"), &setting("REGISTRY"), &workspace.topic(format), format, &count.to_string()];
    run(python("confluent_deserializers.py").args(arguments).arg(file)).expect_status(0).json()
}

pub fn export(workspace: &Workspace) {
    for format in ["avro", "protobuf"] {
        workspace.run(&["export", "catalog", "--format", format, "--out", "exported"]);
    }
}

#[test]
#[ignore = "needs Kafka, Apicurio, Python and Avro: run scripts/test"]
fn confluents_deserializers_and_javas_reader_read_every_type_from_every_producer() {
    let (workspace, kafka) = running_ledger(&setting("REGISTRY"), &FORMATS);
    workspace.configure("guarantee: exactly-once");
    kafka.produce(&[placed(&workspace, "1", everything())]);
    serialize(&workspace, "1");
    map_formats(&workspace, json!(1));
    export(&workspace);
    workspace.run(&["run", "--until-end"]);

    let from_each = |full: Value, order: &dyn Fn(String) -> Value| {
        [vec![full], ["avro-1", "protobuf-1", "json-1"].map(|id| order(id.into())).to_vec()].concat()
    };
    let with = |mut object: Value, changes: Value| {
        object.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        object
    };
    let paid = |id| json!({"orderId": id, "total": "19.9", "paidAt": "2025-03-09T08:15:42.5Z"});
    assert_eq!(deserialized(&workspace, "json-schema", 4), from_each(everything(), &paid));

    let extra = r#"{"a":[null,1]}"#;
    let full = with(
        everything(),
        json!({"extra": extra, "grid": [{"values": ["1", "-2"]}, {}], "lines": [{"sku": "té", "price": "0.125"}, {}]}),
    );
    let order = |id| with(paid(id), json!({"paidAt": "2025-03-09T08:15:42.500Z"}));
    assert_eq!(deserialized(&workspace, "protobuf", 4), from_each(full, &order));

    let lines = json!([{"price": "0.125", "sku": "té"}, {"price": null, "sku": ""}]);
    let full = with(everything(), json!({"extra": extra, "lines": lines}));
    let nulls: Value = everything().as_object().unwrap().keys().map(|name| (name.clone(), Value::Null)).collect();
    let typed = |total, time| json!({"total": {"Decimal": total}, "paidAt": {"time": time}});
    let order = |id| with(with(nulls.clone(), paid(id)), typed("19.90", "2025-03-09T08:15:42.500000+00:00"));
    let expected = from_each(with(full.clone(), typed("-19.90", "1969-12-31T23:59:59.000001+00:00")), &order);
    assert_eq!(deserialized(&workspace, "avro", 4), expected);

    let copies = kafka.read(&workspace.topic("avro"));
    let mut reader = java("AVRO_JARS");
    reader.arg("-Dfile.encoding=UTF-8").arg("-Dstdout.encoding=UTF-8").arg(repository("tests/peers/AvroReader.java"));
    reader.arg(workspace.path("exported/order-placed.avsc"));
    let read = run(reader.args(copies.iter().map(|copy| hex::encode(copy.value.as_ref().unwrap())))).expect_status(0);
    let order = |id| with(with(nulls.clone(), paid(id)), json!({"total": 19.9, "paidAt": "2025-03-09T08:15:42.500Z"}));
    assert_eq!(read.json(), from_each(with(full, json!({"total": -19.9})), &order));

    let headers = ["content-type", "ce_id", "semroute.registry"].map(|name| copies[0].header_text(name).unwrap());
    assert_eq!(headers, ["application/avro", "1", "main"]);
    let registered = http::get(&format!("{}/schemas/ids/{}", setting("REGISTRY"), schema_id(&copies[0]))).json_body();
    assert_eq!(registered["schema"], workspace.read("exported/order-placed.avsc"));
}
