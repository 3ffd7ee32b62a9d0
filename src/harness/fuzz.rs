//! Fuzz targets for the parsers that are ours. Each asserts what has to hold, so it finds wrong answers as well as panics.

use std::{borrow::Cow, collections::BTreeMap, sync::LazyLock};

use serde_json::{Value as Json, json};

use crate::{
    event::{Change, Event, Mode, NewData, is_own_attribute},
    expr::{Alternatives, Binding, Conditions, Field, PropertyType, RecordFields},
    http::webhook_fuzz,
    ids::{Reason, without_bom},
    record::{
        Header, OwnedRecord,
        held::{Entry, Owner},
    },
    schema::{
        Allowed, Answer, Framing, GlueFrame, NoSchemas, Payload, Registries, Registry, SchemaFiles, SchemaRef,
        SchemaSource, Step, Validation, read_frame,
    },
    trust,
};

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    /// Inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 6] = [
    Target { name: "event", run: event, seeds: event_seeds },
    Target { name: "framing", run: framing, seeds: framing_seeds },
    Target { name: "paths", run: paths, seeds: path_seeds },
    Target { name: "holding", run: holding, seeds: holding_seeds },
    Target { name: "envelope", run: trust::read_signed, seeds: envelope_seeds },
    Target { name: "webhooks", run: webhook_fuzz::read, seeds: webhook_fuzz::seeds },
];

/// Lines of `name=value`, or of a name alone for a null; then an empty line and the value.
fn record(mut input: &[u8]) -> OwnedRecord {
    let mut record = OwnedRecord { topic: "in".into(), ..OwnedRecord::default() };
    while let Some(end) = memchr::memchr(b'\n', input) {
        let line;
        (line, input) = (&input[..end], &input[end + 1..]);
        if line.is_empty() {
            record.value = Some(input.to_vec());
            break;
        }
        let mut parts = line.splitn(2, |byte| *byte == b'=').map(|part| Cow::Owned(part.to_vec()));
        record.headers.push(Header { name: parts.next().unwrap_or_default(), value: parts.next() });
    }
    record
}

const BINARY: &str = "ce_specversion=1.0\nce_id=e\nce_source=/s\nce_type=t\n";

/// Whatever is written of an event reads as the same event, with our one attribute.
fn event(input: &[u8]) {
    let record = record(input);
    let Ok(event) = Event::read(&record.view()) else { return };
    for (mode, replaces) in
        [None, Some(Mode::Binary), Some(Mode::Structured)].into_iter().flat_map(|mode| [(mode, false), (mode, true)])
    {
        let data = replaces.then(|| NewData::json(Some(b"{}".to_vec()), Some("urn:new")));
        let Ok(message) = event.rewrite(Change { mode, data, added: &[("ce_semantictype", "urn:c".into())] }) else {
            continue;
        };
        let message = message.detached(&record.headers);
        let written = OwnedRecord {
            value: message.value.map(Cow::into_owned),
            headers: message.headers,
            ..OwnedRecord::default()
        };
        let copy = match Event::read(&written.view()) {
            // The envelope adds a level to a payload that was at the limit.
            Err(finding) if finding.reason == Reason::EventTooLarge && event.mode() == Mode::Binary => continue,
            copy => copy.unwrap_or_else(|finding| panic!("as {mode:?}, replaced: {replaces}: {finding}")),
        };
        assert_eq!((copy.identity(), copy.mode()), (event.identity(), mode.unwrap_or(event.mode())));
        let ours: Vec<_> = copy.attributes().filter(|(name, _)| is_own_attribute(name.as_bytes())).collect();
        assert_eq!(ours, [("semantictype", "urn:c")]);
        let describes_payload = |name: &str| name.starts_with("data");
        for (name, text) in copy.attributes().filter(|(name, _)| *name != "semantictype" && !describes_payload(name)) {
            assert!(event.attributes().any(|had| had == (name, text)), "as {mode:?}, it gained {name}: {text}");
        }
        if replaces {
            assert_eq!(copy.data_bytes().ok().flatten().as_deref(), Some(&b"{}"[..]));
        } else if mode.is_none() {
            assert_eq!(copy.data(), event.data());
        }
    }
}

fn event_seeds() -> Vec<Vec<u8>> {
    let body = r#""specversion":"1.0","id":"e","source":"/s","type":"t""#;
    [
        format!("{BINARY}content-type=application/json\nce_semantictype=x\nsemroute.origin=a/0/1\nnull\n\n{{\"a\":1.10}}"),
        format!("{}contentType=\"text/plain\"\nspring_json_header_types={{}}\n\nhi", BINARY.replace('_', "-")),
        format!("content-type=application/cloudevents+json\nce_type=t\n\n{{\"semantictype\":\"x\", {body},\"data\":[\"\\u00e9\"]}}"),
        format!("\n\u{feff}{{{body},\"subject\":null,\"datacontenttype\":\"application/avro\",\"data_base64\":\"AAAAAAE=\"}}"),
        format!("\n\0\0\0\0\x07{{{body},\"data\":{{}}}}"),
        format!("content-type=text/xml\n\n{{{},\"datacontentencoding\":\"base64\",\"data\":\"AA==\"}}", body.replace("1.0", "0.3")),
    ]
    .map(String::into_bytes)
    .into()
}

/// Frames, and the Avro and Protobuf readers behind them: a payload that passes its check is JSON when decoded.
fn framing(input: &[u8]) {
    static SCHEMAS: LazyLock<[Allowed; 2]> = LazyLock::new(|| {
        let avro = json!({"type": "record", "name": "R", "fields": [
            {"name": "a", "type": "string"},
            {"name": "b", "type": ["null", "R", {"type": "map", "values": "double"}, {"type": "array", "items": "long"}]},
            {"name": "c", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
            {"name": "d", "type": {"type": "long", "logicalType": "timestamp-micros"}},
        ]});
        let proto = "syntax = 'proto3'; import 'google/protobuf/timestamp.proto';
            message R { string a = 1; repeated R b = 2; map<string, sint64> c = 3; google.protobuf.Timestamp d = 4; repeated float e = 5; }";
        let texts = BTreeMap::from([("r.avsc".to_owned(), avro.to_string()), ("r.proto".to_owned(), proto.to_owned())]);
        let allow =
            |file| SchemaFiles::new(&texts).allow(&[serde_json::from_value(json!({"file": file})).unwrap()]).unwrap();
        ["r.avsc", "r.proto"].map(allow)
    });
    let record = record(&[BINARY.as_bytes(), input].concat());
    let value = record.value.as_deref().unwrap_or_default();
    for framing in [Framing::Confluent, Framing::Apicurio, Framing::ApicurioAsConfluent, Framing::Glue, Framing::None] {
        if let Ok(Some(frame)) = read_frame(value, &record.headers, framing) {
            assert!(frame.length <= value.len());
        }
    }
    let (Ok(event), registries) = (Event::read(&record.view()), Registries::default()) else { return };
    for allowed in &*SCHEMAS {
        let payload = Payload::new(crate::schema::Carrier::Event(&event), &registries, None, &NoSchemas);
        for steps in [".a", ".b[0].a", ".b.b", ".c", ".d", ".b[a=x].d"] {
            let _ = payload.get(&crate::schema::Path::parse(steps).unwrap(), allowed);
        }
        if let (Ok(_), Ok(Some(json))) = (payload.check(allowed, Validation::Enforce), payload.to_json(allowed)) {
            serde_json::from_str::<&serde_json::value::RawValue>(&json).unwrap();
        }
        under_glue(value, allowed);
    }
}

/// Whatever follows Glue's frame is read the same once it is compressed. Each id names the file of `allowed`.
fn under_glue(value: &[u8], allowed: &Allowed) {
    struct OneFile<'a>(&'a Allowed);
    impl SchemaSource for OneFile<'_> {
        fn answer(&self, _: &SchemaRef) -> Option<Answer> {
            self.0.entries()[0].file().cloned().map(Answer::Schema)
        }
    }
    let registries = Registries(vec![Registry { framing: Framing::Glue, ..Registry::default() }]);
    let source = OneFile(allowed);
    let read = |value: &[u8]| {
        let payload = Payload::new(crate::schema::Carrier::Key(value, &[]), &registries, Some(0), &source);
        payload.to_json(&Allowed::default()).map(|json| json.map(Cow::into_owned)).map_err(|why| why.into_cause())
    };
    let as_it_is = read(value);
    if GlueFrame::of(value).is_some_and(|frame| !frame.is_compressed) {
        assert_eq!(read(&compressed_by_glue(&value[GlueFrame::LENGTH..])), as_it_is);
    }
}

fn compressed_by_glue(body: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::ZlibEncoder::new(b"\x03\x050123456789abcdef".to_vec(), flate2::Compression::fast());
    std::io::Write::write_all(&mut packer, body).unwrap();
    packer.finish().unwrap()
}

fn framing_seeds() -> Vec<Vec<u8>> {
    [
        &b"content-type=application/avro\n\n\x02x\x06\x04\x02\x04\x00\x02\x07\x02"[..],
        b"content-type=application/protobuf\n\n\x0a\x01x\x12\x03\x0a\x01x\x22\x02\x08\x01",
        b"\n\0\0\0\0\x0b\x04\x02\0\x0a\x01x",
        b"\n\x03\x000123456789abcdef\x02x",
        b"\n\x03\x000123456789abcdef\0\x0a\x01x",
        &[b"\n", &*compressed_by_glue(b"\x02x\x00\x02\x07\x02")].concat(),
        b"\n\xc3\x0101234567\x02x",
        b"__value_schema_id=\x010123456789abcdef\0\n\nx",
        b"apicurio.value.globalId=\0\0\0\0\0\0\0\x01\napicurio.value.msgType=R\n\nx",
    ]
    .map(<[u8]>::to_vec)
    .into()
}

/// A line with a field, a line with a condition or a binding, and a JSON payload. A path finds what `serde_json` finds.
fn paths(input: &[u8]) {
    let mut lines = input.splitn(3, |byte| *byte == b'\n').map(str::from_utf8);
    let (Some(Ok(field)), Some(Ok(expression)), Some(Ok(payload))) = (lines.next(), lines.next(), lines.next()) else {
        return;
    };
    let Ok(parsed) = field.parse::<Field>() else { return };
    assert_eq!(parsed.to_string().parse(), Ok(parsed.clone()));

    let read = |json: &str| serde_json::from_str::<Json>(json).ok();
    if let (Field::Data(path), Some(tree)) = (&parsed, read(payload))
        && let Ok(found) = crate::schema::json_value(payload, path)
        && !path.0.iter().any(|step| matches!(step, Step::Select { .. } | Step::Open(_) | Step::Each))
    {
        let expected = path.0.iter().try_fold(&tree, |json, step| match step {
            Step::Member(name) => json.get(name),
            Step::Index(index) => json.get(index),
            Step::Select { .. } | Step::Open(_) | Step::Each => None,
        });
        let as_json = |value| {
            let mut json = Vec::new();
            crate::expr::push_json(&mut json, &value);
            serde_json::from_slice::<Json>(&json).unwrap()
        };
        assert_eq!(found.map(as_json).as_ref(), expected.filter(|json| !json.is_null()));
    }

    let record = OwnedRecord { value: Some(without_bom(payload.as_bytes()).to_vec()), ..OwnedRecord::default() };
    let (record, Some(expression)) = (record.view(), read(expression)) else { return };
    if let Ok(conditions) = serde_json::from_value::<Alternatives>(json!({field: expression}))
        && matches!(conditions.hold(&RecordFields(&record)), Ok(true))
        && matches!(parsed, Field::Data(_))
    {
        assert!(conditions.iter().all(Conditions::satisfiable));
    }
    let Ok(binding) = serde_json::from_value::<Binding>(expression) else { return };
    assert!(Binding::try_from(json!(binding)).is_ok_and(|again| again.fields() == binding.fields()));
    if let Ok(Some(value)) = binding.value(&RecordFields(&record)) {
        use PropertyType::{Boolean, Decimal, Integer, Number, String, Timestamp};
        for property_type in [String, Integer, Number, Decimal, Boolean, Timestamp, PropertyType::Json] {
            let Ok(converted) = property_type.convert(value.clone()) else { continue };
            let mut json = Vec::new();
            property_type.push_json(&mut json, &converted);
            serde_json::from_slice::<&serde_json::value::RawValue>(&json).unwrap();
        }
    }
}

fn path_seeds() -> Vec<Vec<u8>> {
    let payload = r#"{"a":{"b":[1.5e3,{"c.d":"x\"y"}]},"p":[{"k":"x","v":"B8Y="}],"t":"2017-12-10 17:08:07 +0100"}"#;
    [
        ("data.a.b[1][\"c.d\"]", r#"{"prefix":["x"],"not":{"suffix":"z"}}"#),
        ("data.a.b[0]", r#"{"gt":1,"lte":1500}"#),
        ("data.p[k=x].v", r#"{"from":"data.p[k=x].v","decode":"base64-integer","scale":-2,"time":"epoch-seconds"}"#),
        ("data.p[*].k", r#"{"equals":["X",1],"not":{"suffix":"ſ"},"ignoreCase":true}"#),
        (
            "data.a.b[*]",
            r#"{"each":"data.p","bind":{"k":{"from":"item.k","values":{"y":1},"default":2},"b":{"each":"item.b"}}}"#,
        ),
        ("header.x", r#"[{"from":"data.t","time":"%Y-%m-%d %H:%M:%S %z"},{"join":[{"const":1},"kafka.key"]}]"#),
        ("type", r#"{"from":"data.t","after":"-","before":" ","decode":"form","case":"upper","values":{"12-10":1}}"#),
    ]
    .map(|(field, expression)| format!("{field}\n{expression}\n{payload}").into_bytes())
    .into()
}

/// Any record can be read as an entry without harm, and any record that is held comes back under its true origin.
fn holding(input: &[u8]) {
    let mut record = record(input);
    let _ = Entry::read(&record.view());
    (record.offset, record.key) = (7, input.last().filter(|last| *last % 2 == 0).map(|last| vec![*last]));
    for held_by in [None, Some("{}")] {
        let entry = Entry { held_by, ..entry(&record) };
        let stored = entry.to_record("held");
        let read = Entry::read(&stored.view()).unwrap();
        assert_eq!(
            (read.record, read.record.origin(), read.record.value),
            (entry.record, record.view().origin(), record.value.as_deref())
        );
        assert!(record.headers.starts_with(read.record.headers));
    }
}

fn entry(record: &OwnedRecord) -> Entry<'_> {
    Entry::new(Owner { group: "g", cluster: "c" }, record.view(), &Reason::MappingMissing.because("x"))
}

fn holding_seeds() -> Vec<Vec<u8>> {
    let original = record(format!("{BINARY}\n{{}}").as_bytes());
    let as_input = |held_by| {
        let stored = Entry { held_by, ..entry(&original) }.to_record("held");
        let lines = stored
            .headers
            .iter()
            .map(|header| [&header.name, &b"="[..], header.value.as_deref().unwrap_or_default(), b"\n"].concat());
        lines.flatten().chain(*b"\n{}").collect()
    };
    [None, Some("{}")].map(as_input).into()
}

fn envelope_seeds() -> Vec<Vec<u8>> {
    let frozen = glob::glob(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frozen/**/*.json")).unwrap();
    frozen.map(|path| std::fs::read(path.unwrap()).unwrap()).collect()
}

#[test]
fn the_seeds_and_all_that_fuzzing_has_found_pass() {
    for target in TARGETS {
        let found = glob::glob(&format!("{}/tests/fuzz/found/{}-*", env!("CARGO_MANIFEST_DIR"), target.name)).unwrap();
        let seeds = (target.seeds)();
        assert!(!seeds.is_empty(), "{} has no seeds", target.name);
        seeds
            .into_iter()
            .chain(found.map(|path| std::fs::read(path.unwrap()).unwrap()))
            .for_each(|input| (target.run)(&input));
    }
}
