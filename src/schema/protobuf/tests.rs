use fastrand::Rng;
use prost::Message as _;
use prost_reflect::{DynamicMessage, Kind, MapKey, MessageDescriptor, ReflectMessage, Value as Theirs};
use serde_json::{Value as Json, json};

use super::{Plan, compile_tests::by_protox};
use crate::schema::{Path, Source, framing::MessageHint, scalar, testing::*};

const EVERYTHING: &str = r#"syntax = "proto3";
enum State { NEW = 0; DONE = 1; }
message All {
  double a = 1; float b = 2; int32 c = 3; int64 d = 4; uint32 e = 5; uint64 f = 6; sint32 g = 7; sint64 h = 8;
  fixed32 i = 9; fixed64 j = 10; sfixed32 k = 11; sfixed64 l = 12; bool m = 13; string n = 14; bytes o = 15;
  State state = 16; All inner = 17; optional int32 maybe = 18;
  repeated sint32 numbers = 19; repeated float floats = 20; repeated string texts = 21; repeated Line lines = 22;
  map<string, Line> by_name = 23; map<int32, State> by_number = 24;
  oneof choice { string text = 30; Line line = 31; }
  message Line { string sku = 1; repeated int32 sizes = 2; }
}"#;

fn source(text: &str) -> Source<'_> {
    Source { name: "", text }
}

fn put_delimited(number: u32, bytes: &[u8], out: &mut Vec<u8>) {
    put_varint(u64::from(number) << 3 | 2, out);
    put_varint(bytes.len() as u64, out);
    out.extend(bytes);
}

/// Fields in any order, repeated, packed or not.
fn any_message(message: &MessageDescriptor, rng: &mut Rng, depth: u8) -> Vec<u8> {
    let (fields, mut out): (Vec<_>, _) = (message.fields().collect(), Vec::new());
    for _ in 0..rng.usize(..=fields.len().min(4 * usize::from(depth))) {
        let field = rng.choice(&fields).unwrap();
        let varint = |number| {
            let mut bytes = Vec::new();
            put_varint(number, &mut bytes);
            bytes
        };
        let (wire, bytes) = match field.kind() {
            Kind::Message(inner) => (2, any_message(&inner, rng, depth - 1)),
            Kind::String | Kind::Bytes => (2, any_text(rng).into()),
            Kind::Double | Kind::Fixed64 | Kind::Sfixed64 => (1, rng.u64(..).to_le_bytes().into()),
            Kind::Float | Kind::Fixed32 | Kind::Sfixed32 => (5, rng.u32(..).to_le_bytes().into()),
            Kind::Enum(_) | Kind::Bool => (0, varint(rng.u64(..3))),
            _ => (0, varint(rng.u64(..) >> rng.u8(..64))),
        };
        if wire == 2 || (field.is_list() && rng.bool()) {
            put_delimited(field.number(), &bytes.repeat(if wire == 2 { 1 } else { rng.usize(..3) }), &mut out);
        } else {
            put_varint(u64::from(field.number()) << 3 | wire, &mut out);
            out.extend(bytes);
        }
    }
    out
}

fn plain(theirs: &Theirs, kind: &Kind) -> Json {
    match theirs {
        Theirs::Bool(truth) => json!(truth),
        Theirs::I32(number) => json!(number),
        Theirs::I64(number) => json!(number),
        Theirs::U32(number) => json!(number),
        Theirs::U64(number) => json!(number),
        Theirs::F32(number) => as_json(Some(scalar::float(*number))),
        Theirs::F64(number) => as_json(Some(scalar::float(*number))),
        Theirs::String(text) => json!(text),
        Theirs::Bytes(bytes) => as_json(Some(crate::schema::Value::Bytes(bytes.to_vec().into()))),
        Theirs::EnumNumber(number) => {
            kind.as_enum().unwrap().get_value(*number).map_or(json!(number), |own| json!(own.name()))
        }
        Theirs::List(items) => items.iter().map(|item| plain(item, kind)).collect(),
        Theirs::Map(entries) => {
            let kind = kind.as_message().unwrap().map_entry_value_field().kind();
            let name = |key: &MapKey| key.as_str().map_or_else(|| key.as_i32().unwrap().to_string(), str::to_owned);
            entries.iter().map(|(key, value)| (name(key), plain(value, &kind))).collect()
        }
        Theirs::Message(message) => (message.descriptor().fields())
            .filter(|field| !field.supports_presence() || message.has_field(field))
            .map(|field| (field.name().to_owned(), plain(&message.get_field(&field), &field.kind())))
            .collect(),
    }
}

fn is_about_a_maps_tag(cause: &str) -> bool {
    cause.contains("another type") && (cause.ends_with("by_name`") || cause.ends_with("by_number`"))
}

#[test]
fn it_agrees_with_prost_reflect_on_whole_and_broken_payloads() {
    let plan = Plan::compile(source(EVERYTHING), &[]).unwrap();
    let descriptor = by_protox(EVERYTHING).unwrap().messages().next().unwrap();
    let (all, mut rng, mut accepted, mut refused) = (plan.message_named("All").unwrap(), Rng::with_seed(3), 0, 0);
    for _ in 0..300 {
        let whole = any_message(&descriptor, &mut rng, 4);
        for round in 0..8 {
            let bytes = if round == 0 { whole.clone() } else { damaged(&whole, &mut rng) };
            match (
                plan.check(all, &bytes).map_err(|flaw| flaw.finding("it").cause),
                DynamicMessage::decode(descriptor.clone(), &*bytes),
            ) {
                (Ok(offsets), Ok(theirs)) => {
                    accepted += 1;
                    let get = |steps: &[_]| as_json(plan.get(all, &bytes, &offsets, steps).unwrap());
                    assert_every_path(&plain(&Theirs::Message(theirs), &Kind::Bool), &mut Vec::new(), &get);
                }
                (Err(_), Err(_)) if round > 0 => refused += 1,
                // The library reads a map's entry whatever wire type its tag states.
                (Err(why), Ok(_)) if round > 0 && is_about_a_maps_tag(&why) => {}
                (ours, theirs) => panic!("{}: {ours:?} against {:?}", hex::encode(bytes), theirs.map(drop)),
            }
        }
    }
    assert!(accepted > 600 && refused > 600, "{accepted} accepted, {refused} refused");
}

#[test]
fn a_field_is_read_from_all_its_occurrences_wherever_it_is_declared() {
    for spare in [0, 200] {
        let before: String = (1..=spare).map(|number| format!("int32 spare{number} = {number};")).collect();
        let text = format!(
            "syntax = \"proto3\"; message M {{ {before} int32 last = 301; repeated int32 all = 302; M merged = 303;
             oneof one {{ int32 cleared = 304; int32 chosen = 305; }} int32 unwritten = 306; }}"
        );
        let descriptor = by_protox(&text).unwrap().messages().next().unwrap();
        let parts = [
            json!({"last": 1, "all": [1], "merged": {"last": 1}, "cleared": 1}),
            json!({"last": 2, "all": [2], "merged": {"all": [2]}, "chosen": 2}),
        ];
        let encode = |part| DynamicMessage::deserialize(descriptor.clone(), part).unwrap().encode_to_vec();
        let (plan, bytes) = (Plan::compile(source(&text), &[]).unwrap(), parts.map(encode).concat());
        let message = plan.message_named("M").unwrap();
        let offsets = plan.check(message, &bytes).unwrap();
        let get = |path| as_json(plan.get(message, &bytes, &offsets, &Path::parse(path).unwrap().0).unwrap());
        let found = [".last", ".all", ".merged.last", ".merged.all", ".cleared", ".chosen", ".unwritten"].map(get);
        assert_eq!(json!(found), json!([2, [1, 2], 1, [2], null, 2, 0]), "{spare}");
    }
}

#[test]
fn well_known_types_are_read_as_what_they_mean() {
    let imports =
        "protobuf/timestamp protobuf/duration protobuf/wrappers protobuf/struct type/date type/decimal type/money";
    let imports: String = imports.split(' ').map(|name| format!("import \"google/{name}.proto\";")).collect();
    let text = format!(
        "syntax = \"proto3\"; {imports} import \"confluent/type/decimal.proto\"; import \"confluent/meta.proto\";
        message M {{
          google.protobuf.Timestamp paid_at = 1; google.protobuf.Duration took = 2; google.protobuf.Int64Value count = 3;
          google.protobuf.Struct extra = 4; google.type.Date day = 5; google.type.Decimal rate = 6;
          confluent.type.Decimal total = 7;
          google.protobuf.StringValue note = 8; google.type.Money price = 9;
        }}"
    );
    let written = json!({
        "paid_at": "2025-03-09T08:15:42.5Z", "took": "-1.5s", "count": 0, "extra": {"a": [1.5, null, {"b": true}]},
        "day": {"year": 2025, "month": 3, "day": 9}, "rate": {"value": "0.25"}, "total": {"value": "B8Y=", "scale": 2},
    });
    let descriptor = by_protox(&text).unwrap().messages().next().unwrap();
    let bytes = DynamicMessage::deserialize(descriptor, &written).unwrap().encode_to_vec();
    let plan = Plan::compile(source(&text), &[]).unwrap();
    let message = plan.message_named("M").unwrap();
    let mut expected = written;
    (expected["day"], expected["rate"], expected["total"]) = (json!("2025-03-09"), json!(0.25), json!(19.9));
    let offsets = plan.check(message, &bytes).unwrap();
    let get = |steps: &[_]| as_json(plan.get(message, &bytes, &offsets, steps).unwrap());
    assert_every_path(&expected, &mut Vec::new(), &get);
    assert_eq!(get(&Path::parse(".paidAt").unwrap().0), expected["paid_at"]);
    let has = |path| plan.has(&Path::parse(path).unwrap().0, None);
    assert_eq!(
        [".paidAt", ".extra.a[0].b", ".price.units", ".paid_at.seconds", ".x"].map(has),
        [true, true, true, false, false]
    );
}

#[test]
fn every_built_in_import_compiles() {
    let names = "calendar_period color date datetime dayofweek decimal expr fraction interval latlng localized_text money \
                 month phone_number postal_address quaternion timeofday";
    let imports: String = names.split(' ').map(|name| format!("import \"google/type/{name}.proto\";")).collect();
    assert_eq!(Plan::compile(source(&format!("syntax = \"proto3\"; {imports}")), &[]).err(), None);
}

#[test]
fn a_message_is_chosen_by_indexes_or_by_apicurios_reference() {
    let plan = Plan::compile(source(EVERYTHING), &[]).unwrap();
    let chosen = |bytes: &[u8]| {
        plan.choose_message(MessageHint::Follows, bytes).ok().map(|(own, used)| (plan.message_name(own), used))
    };
    assert_eq!(chosen(b"\x00\x0a"), Some(("All", 1)));
    assert_eq!(chosen(b"\x04\x00\x00"), Some(("All.Line", 3)), "the types behind maps are not counted");
    assert_eq!(chosen(b"\x06\x0a\x04Line\x0a"), Some(("All.Line", 7)));
    assert_eq!([&b""[..], b"\x01", b"\x02\x02", b"\xfe\xff\xff\xff\x0f\x00"].map(chosen), [None; 4]);
}

#[test]
fn proto2_has_required_fields_and_groups() {
    let text = "message M { required string id = 1; optional group Part = 2 { optional int32 n = 1; } }";
    let plan = Plan::compile(source(text), &[]).unwrap();
    let (message, bytes) = (plan.message_named("M").unwrap(), b"\x13\x08\x07\x14\x0a\x01a");
    let offsets = plan.check(message, bytes).unwrap();
    assert_eq!(as_json(plan.get(message, bytes, &offsets, &[]).unwrap()), json!({"id": "a", "part": {"n": 7}}));
    let cause = |bytes: &[u8]| plan.check(message, bytes).unwrap_err().finding("it").cause;
    assert!(cause(&bytes[..4]).ends_with("lacks a required field at `id`"));
    assert!(cause(&[0x1b; 100_000]).contains("nests deeper"));
}
