//! What `erase` finds, and what it says that it cannot read.

use std::io::Write;

use base64::prelude::*;
use serde_json::{Value, json};

use super::{MARKER, erase, event, held, list, workspace_on};
use crate::{
    registry::apicurio::register,
    support::{Kafka, Record, Workspace, free_port, run_with_input, setting},
};

fn gzip(text: &str) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    packer.write_all(text.repeat(9).as_bytes()).unwrap();
    packer.finish().unwrap()
}

fn varint(number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::encode_varint(number, &mut bytes);
    bytes
}

fn framed(id: u32, body: &[u8]) -> Vec<u8> {
    [&[0], &id.to_be_bytes()[..], body].concat()
}

fn binary(workspace: &Workspace, event_type: &str, value: Vec<u8>) -> Record {
    let attributes = [("ce_specversion", "1.0"), ("ce_id", "b"), ("ce_source", "/shop"), ("ce_type", event_type)];
    attributes
        .into_iter()
        .fold(Record::to(&workspace.topic("in")).value(value), |record, (name, text)| record.header(name, text))
}

fn origins(records: &[Record]) -> Value {
    let mut origins: Vec<_> = records.iter().map(Record::position).collect();
    origins.sort();
    json!(origins)
}

const CATALOG: &str = "
wrappers:
  - {id: lines, each: data.lines, attributes: {type: {const: held}, source: parent.shop}}
mappings:
  - {id: bare, match: {type: bare}, concept: shop:event/order-placed, relation: closeMatch, allowedSchemas: [{file: schemas/phone.avsc}]}";

#[test]
#[ignore = "needs Kafka and Apicurio: run scripts/test"]
fn text_is_found_in_every_encoding_and_what_cannot_be_decoded_is_told_of() {
    let registry = |url: &str| format!("schemaRegistries: {{main: {{url: '{url}'}}}}");
    let kafka = Kafka::shared();
    let workspace = &workspace_on(&kafka, 1, &registry(&setting("REGISTRY")));
    workspace.configure("inputs: [{topic: $PREFIX.in}, {topic: $PREFIX.batches, wrap: lines}]");
    kafka.create_topic(&workspace.topic("batches"), 1);
    let record = json!({"type": "record", "name": "Phone", "fields": [{"name": "number", "type": "long"}]}).to_string();
    workspace.write("catalog/schemas/phone.avsc", &record);
    workspace.write("catalog/more.yaml", CATALOG);
    workspace.sign();
    let avro = register(&workspace.topic("avro"), json!({"schema": record}));
    let message = "syntax = \"proto3\"; message Phone { int64 number = 1; }";
    let proto = register(&workspace.topic("proto"), json!({"schemaType": "PROTOBUF", "schema": message}));

    let in_every_form = |text: &str| {
        let (number, plain) = (text.parse::<u64>().unwrap(), held(workspace, "e", text));
        let escaped = plain.json().to_string().replace(text, &format!("\\u0034{}", &text[1..]));
        let with_base64 = |bytes: Vec<u8>| {
            let event = json!({"specversion": "1.0", "id": "e", "source": "/shop", "type": "held", "data_base64": BASE64_STANDARD.encode(bytes)});
            Record::event(&plain.topic, event)
        };
        let folded = (0..99_990).fold(held(workspace, "e", ""), |record, _| record.header("h", ""));
        vec![
            plain.clone().value(&escaped[..escaped.len() - 2]),
            plain.clone().value(escaped),
            held(workspace, "e", "").key(text),
            held(workspace, "e", "").key(framed(avro, &varint(2 * number))),
            folded.header("last", BASE64_STANDARD.encode(text)),
            event(
                workspace,
                "held",
                "e",
                json!({"inner": json!({"zip": BASE64_STANDARD.encode(gzip(text))}).to_string()}),
            ),
            with_base64(text.into()),
            with_base64(framed(avro, &varint(2 * number))),
            binary(workspace, "held", gzip(text)),
            binary(workspace, "held", framed(avro, &varint(2 * number))),
            binary(workspace, "held", framed(proto, &[&[0, 8], &varint(number)[..]].concat())),
            binary(workspace, "bare", varint(2 * number)),
            Record::to(&plain.topic).value(framed(avro, &varint(2 * number))),
            Record::to(&workspace.topic("batches"))
                .value(json!({"shop": "/shop", "phone": text, "lines": [{}]}).to_string()),
        ]
    };
    let (marked, others) = (kafka.produce(&in_every_form(MARKER)), kafka.produce(&in_every_form("4915100000000")));
    let opaque = [b"\xff\xfe\x01".to_vec(), framed(2_000_000_000, b"\x02"), gzip(MARKER)[..12].to_vec()];
    let opaque = kafka.produce(&opaque.map(|value| binary(workspace, "held", value)));
    workspace.run(&["run", "--until-end"]);
    let ends =
        || ["quarantine", "dead-letter", "state", "audit"].map(|topic| kafka.end_offsets(&workspace.topic(topic)));
    let ends_before = ends();

    let report = erase(workspace, &["--contains", MARKER, "--dry-run"]);
    let element = format!("{}/0", marked.last().unwrap().position());
    let expected = origins(&marked).to_string().replace(&element[..element.len() - 2], &element);
    assert_eq!(report["origins"].to_string(), expected, "{report}");
    let undecoded = report["undecodedEntries"].as_array().unwrap().iter().map(|entry| &entry["origin"]);
    assert_eq!((json!(Vec::from_iter(undecoded)), &report["undecoded"]), (origins(&opaque), &json!(3)), "{report}");
    // A day's lag, and Kafka's defaults but for the test broker's `log.cleaner.backoff.ms`.
    assert_eq!(report["goneWithinSeconds"], 86_400 + 1 + 60 + 10);
    assert_eq!(erase(workspace, &["--key", MARKER, "--dry-run"])["origins"], origins(&marked[2..3]));
    let as_json = format!("{{ \"number\": {MARKER} }}");
    assert_eq!(erase(workspace, &["--key", &as_json, "--dry-run"])["origins"], origins(&marked[3..4]));

    for flags in
        [&["--contains", ""][..], &["--contains", " "], &["--key", ""], &[], &["--key", "a", "--contains", "b"]]
    {
        workspace.try_run(&[&["erase", "--yes"], flags].concat()).expect_status(2);
    }
    let declined = run_with_input(&mut workspace.command(&["erase", "--key", MARKER]), "n\n");
    declined.expect_status(1).expect_text("Erase 1 held events").expect_text("nothing was erased");
    assert_eq!(ends(), ends_before);

    // With no registry to ask and no snapshot, it erases what it can find, and fails.
    workspace.configure(&registry(&format!("http://127.0.0.1:{}", free_port())));
    std::fs::remove_file(workspace.path("messaging.snapshot.json")).unwrap();
    std::fs::remove_dir_all(workspace.path(".semroute")).unwrap();
    let told = workspace.fail(&["erase", "--contains", MARKER, "--yes"]).expect_text("8 erased");
    let told = told.expect_text("Incomplete: some entries could not be decoded").expect_text("15 could not be decoded");
    assert!(!format!("{told:?}").replacen(MARKER, "", 1).contains(MARKER), "only its command line has the text");
    let left = list(workspace, "quarantine").len() + list(workspace, "dead-letter").len();
    assert_eq!(left, marked.len() - 8 + others.len() + opaque.len());
}
