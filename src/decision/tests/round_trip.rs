//! Generated concepts and values, written by typed routes and read by `apache-avro`, `prost-reflect` and ourselves.

use apache_avro::types::Value as Avro;
use fastrand::Rng;
use num_bigint::BigInt;
use prost_reflect::{DynamicMessage, ReflectMessage, Value as Protobuf};
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};

use super::{
    typed::{paid, registered},
    *,
};
use crate::{
    schema::{Format, Identity, Origin, Schema, Source, UtcTime, decode_framed},
    typed::as_normalized,
};

/// With keywords of both formats, and names that an inner type's could clash with.
const NAMES: [&str; 10] =
    ["a", "Paid", "message", "optional", "values", "google", "ship_to", "_x1", "string", "Timestamp"];
const TEXTS: [&str; 5] = ["", "a", "é\u{1f600}\0", "\"\\\n", "null"];

/// A property, and a binding that fills it from the field `from`, by building it or by taking it whole.
fn generate_property(rng: &mut Rng, depth: u32, from: &str) -> (Json, Json) {
    let scalars = ["string", "integer", "number", "decimal", "boolean", "timestamp", "json"];
    let (property, built) = match rng.usize(..if depth < 3 { 12 } else { 8 }) {
        kind @ 0..7 => (json!({"type": scalars[kind]}), json!(from)),
        7 => {
            let precision = rng.u16(1..50);
            (json!({"type": "decimal", "precision": precision, "scale": rng.u16(..=precision)}), json!(from))
        }
        8 | 9 => {
            let (items, bind) = generate_property(rng, depth + 1, "item");
            (json!({"type": "list", "items": items}), json!({"each": from, "bind": bind}))
        }
        _ => {
            let (properties, bind) = generate_members(rng, depth + 1, from);
            (json!({"type": "object", "properties": properties}), json!({"bind": bind}))
        }
    };
    (property, if rng.u8(..3) == 0 { json!(from) } else { built })
}

fn generate_members(rng: &mut Rng, depth: u32, from: &str) -> (Json, Json) {
    let (mut names, mut numbers) = (NAMES, [1, 2, 15, 16, 2047, 2048, 20_000, 536_870_911]);
    rng.shuffle(&mut names);
    rng.shuffle(&mut numbers);
    let (mut properties, mut bind) = (json!({}), json!({}));
    for (place, (name, number)) in names.into_iter().zip(numbers).take(rng.usize(1..5)).enumerate() {
        let (property, binding) = generate_property(rng, depth, &format!("{from}.{name}"));
        // An object that a binding builds is absent if all its members are.
        properties[name] = merged(property, json!({"number": number, "required": place == 0 || rng.bool()}));
        bind[name] = binding;
    }
    (properties, bind)
}

/// What a producer writes, and what `from_avro` and `from_protobuf` are to give of it.
fn generate_value(rng: &mut Rng, property: &Json) -> [Json; 3] {
    let same = |value: Json| [value.clone(), value.clone(), value];
    match property["type"].as_str().unwrap() {
        "string" => same(json!(rng.choice(TEXTS).unwrap().repeat(rng.usize(1..90)))),
        "integer" => same(json!(rng.i64(..) >> rng.u8(..64))),
        "boolean" => same(json!(rng.bool())),
        "number" => {
            same(json!(Some(f64::from_bits(rng.u64(..))).filter(|any| any.is_finite() && rng.bool()).unwrap_or(0.0)))
        }
        "json" => {
            let value = rng.choice([json!("1"), json!(1.5), json!({"a": [null]}), json!([]), json!(false)]).unwrap();
            [value.clone(), json!(value.to_string()), json!(value.to_string())]
        }
        "timestamp" => {
            let micros = rng.i64(-62_135_596_800_000_000..253_402_300_800_000_000) >> rng.choice([0, 40, 63]).unwrap();
            let time = UtcTime::since_epoch(SignedDuration::from_micros(micros)).unwrap().to_string();
            let (seconds, nanos) = (micros.div_euclid(1_000_000), micros.rem_euclid(1_000_000) * 1000);
            [json!(time), json!({"micros": micros}), json!({"seconds": seconds, "nanos": nanos})]
        }
        "decimal" => {
            let digits: String =
                (0..rng.u64(1..=property["precision"].as_u64().unwrap_or(30))).map(|_| rng.digit(10)).collect();
            let unscaled = digits.parse::<BigInt>().unwrap() * if rng.bool() { -1 } else { 1 };
            let written = format!("{unscaled}e-{}", property["scale"].as_u64().unwrap_or(4));
            let plain = json!(crate::expr::Decimal::parse(&written).unwrap().plain());
            let avro =
                if property["scale"].is_null() { plain.clone() } else { json!({"unscaled": format!("{unscaled}")}) };
            [json!(written), avro, plain]
        }
        "list" => {
            let mut elements: Vec<_> = (0..rng.usize(..4)).map(|_| generate_value(rng, &property["items"])).collect();
            for [.., protobuf] in elements.iter_mut().filter(|_| property["items"]["type"] == "list") {
                *protobuf = json!({"values": protobuf});
            }
            [0, 1, 2].map(|side| elements.iter().map(|element| element[side].clone()).collect())
        }
        _ => {
            let mut object = same(json!({}));
            for (name, member) in property["properties"].as_object().unwrap() {
                let absent = [Json::Null, Json::Null, if member["type"] == "list" { json!([]) } else { Json::Null }];
                let value = if member["required"] == true || rng.bool() { generate_value(rng, member) } else { absent };
                object.iter_mut().zip(value).for_each(|(side, value)| side[name] = value);
            }
            object
        }
    }
}

fn from_avro(value: Avro) -> Json {
    match value {
        Avro::Record(fields) => fields.into_iter().map(|(name, value)| (name, from_avro(value))).collect(),
        Avro::Array(elements) => elements.into_iter().map(from_avro).collect(),
        Avro::Union(_, inner) => from_avro(*inner),
        Avro::TimestampMicros(micros) => json!({"micros": micros}),
        Avro::Decimal(decimal) => {
            json!({"unscaled": BigInt::from_signed_bytes_be(&Vec::try_from(decimal).unwrap()).to_string()})
        }
        plain => plain.try_into().unwrap(),
    }
}

fn from_protobuf(value: &Protobuf) -> Json {
    match value {
        Protobuf::Message(message) => (message.descriptor().fields())
            .map(|field| {
                let is_absent = field.supports_presence() && !message.has_field(&field);
                (
                    field.name().to_owned(),
                    if is_absent { Json::Null } else { from_protobuf(&message.get_field(&field)) },
                )
            })
            .collect(),
        Protobuf::List(elements) => elements.iter().map(from_protobuf).collect(),
        Protobuf::String(text) => json!(text),
        Protobuf::I64(whole) => json!(whole),
        Protobuf::I32(whole) => json!(whole),
        Protobuf::F64(number) => json!(number),
        Protobuf::Bool(truth) => json!(truth),
        other => panic!("{other:?}"),
    }
}

fn compile_protobuf(text: &str) -> prost_reflect::MessageDescriptor {
    struct Only(String);
    impl FileResolver for Only {
        fn open_file(&self, name: &str) -> Result<File, protox::Error> {
            File::from_source(name, &self.0)
        }
    }
    let mut files = ChainFileResolver::new();
    files.add(GoogleFileResolver::new());
    files.add(Only(text.to_owned()));
    let mut compiler = protox::Compiler::with_file_resolver(files);
    compiler.open_file("paid.proto").unwrap_or_else(|error| panic!("{error:?} in {text}"));
    compiler.descriptor_pool().get_message_by_name("Paid").unwrap()
}

/// Protobuf cannot tell an optional list that is empty from one that is absent.
fn without_empty_lists(json: Json, property: &Json) -> Json {
    match (json, &property["properties"]) {
        (Json::Object(members), of) if of.is_object() => (members.into_iter())
            .filter(|(name, value)| *value != json!([]) || of[name]["required"] == true || of[name]["type"] != "list")
            .map(|(name, value)| (name.clone(), without_empty_lists(value, &of[&name])))
            .collect(),
        (Json::Array(all), _) => all.into_iter().map(|one| without_empty_lists(one, &property["items"])).collect(),
        (other, _) => other,
    }
}

#[test]
fn other_readers_and_our_own_get_back_every_value() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let (properties, bind) = generate_members(rng, 0, "data");
        let policy = paid(properties.clone(), bind);
        let plans: Vec<_> =
            policy.named_by_typed_routes().map(|named| policy.typed_output(&named).unwrap().plan).collect();
        let avro_schema = apache_avro::Schema::parse_str(&plans[0].schema).unwrap();
        let message = compile_protobuf(&plans[1].schema);
        let validator = jsonschema::validator_for(&serde_json::from_str(&plans[2].schema).unwrap()).unwrap();
        let read_back = |format, place: usize, value: &[u8]| {
            let (text, identity) = (&plans[place].schema, Identity::new("", &[], None, None));
            let schema =
                Schema::compile("", format, Origin::Registry, identity, Source { name: "", text }, &[]).unwrap();
            let decoded = decode_framed(&Arc::new(schema), value, "Paid").unwrap().unwrap();
            serde_json::from_slice::<Json>(&as_normalized(
                &decoded,
                format,
                &policy.concept("c:paid").unwrap().1.properties,
            ))
            .unwrap()
        };
        for _ in 0..4 {
            let [data, avro, protobuf] = generate_value(rng, &json!({"type": "object", "properties": properties}));
            let record = event("paid", json!({"data": data, "datacontenttype": "application/json"}));
            let decisions = decide(&policy, &registered(), &record.view(), &Options::for_writing(NOW)).unwrap();
            assert_eq!(decisions[0].finding, None, "seed {seed}");
            let [in_avro, in_protobuf, in_json, structured] =
                [0, 1, 2, 3].map(|place| decisions[0].outputs[place].message.value.as_deref().unwrap());
            let json = serde_json::from_slice::<Json>(structured).unwrap()["data"].take();

            let mut body = in_avro.strip_prefix(b"\0\0\0\0\x07").unwrap();
            let reader = apache_avro::reader::datum::GenericDatumReader::builder(&avro_schema).build().unwrap();
            assert_eq!((from_avro(reader.read_value(&mut body).unwrap()), body.len()), (avro, 0), "seed {seed}");
            assert_eq!(read_back(Format::Avro, 0, in_avro), json, "seed {seed}");

            let body = in_protobuf.strip_prefix(b"\0\0\0\0\x07\0").unwrap();
            let decoded = DynamicMessage::decode(message.clone(), body).unwrap();
            assert_eq!(prost::Message::encode_to_vec(&decoded), body, "seed {seed}");
            assert_eq!(from_protobuf(&Protobuf::Message(decoded)), protobuf, "seed {seed}");
            let own = read_back(Format::Protobuf, 1, in_protobuf);
            assert_eq!(own, without_empty_lists(json.clone(), &json!({"properties": properties})), "seed {seed}");

            assert_eq!(serde_json::from_slice::<Json>(in_json.strip_prefix(b"\0\0\0\0\x07").unwrap()).unwrap(), json);
            assert!(validator.is_valid(&json), "seed {seed}");
        }
    }
}
