use std::io;

use apache_avro::{reader::datum::GenericDatumReader, types::Value as Theirs};
use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::Plan;
use crate::schema::{Path, Value, scalar, testing::*};

fn any_schema(rng: &mut Rng, depth: u8) -> Json {
    let name = format!("N{}", rng.u64(..));
    match rng.u8(..if depth == 0 { 9 } else { 18 }) {
        kind @ 0..7 => json!(["boolean", "int", "long", "float", "double", "string", "bytes"][usize::from(kind)]),
        7 => json!({"type": "enum", "name": name, "symbols": ["A", "B", "C"]}),
        8 => json!({"type": "fixed", "name": name, "size": 3}),
        9 | 10 => json!({"type": "array", "items": any_schema(rng, depth - 1)}),
        11 => json!({"type": "map", "values": any_schema(rng, depth - 1)}),
        12 | 13 => match any_schema(rng, depth - 1) {
            union @ Json::Array(_) => union,
            other if rng.bool() => json!(["null", other]),
            other => json!([other, "null"]),
        },
        _ => {
            let fields =
                (0..rng.u8(1..5)).map(|n| json!({"name": format!("f{n}"), "type": any_schema(rng, depth - 1)}));
            json!({"type": "record", "name": name, "fields": fields.collect::<Json>()})
        }
    }
}

fn put_long(number: i64, out: &mut Vec<u8>) {
    put_varint(((number << 1) ^ (number >> 63)).cast_unsigned(), out);
}

fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    put_long(bytes.len() as i64, out);
    out.extend(bytes);
}

fn put_any(schema: &Json, rng: &mut Rng, out: &mut Vec<u8>) {
    match schema.as_str().or(schema["type"].as_str()).unwrap_or("union") {
        "null" => {}
        "boolean" => out.push(rng.u8(..2)),
        "int" => put_long((rng.i32(..) >> rng.u8(..32)).into(), out),
        "long" => put_long(rng.i64(..) >> rng.u8(..64), out),
        "float" => out.extend(rng.u32(..).to_le_bytes()),
        "double" => out.extend(rng.u64(..).to_le_bytes()),
        "string" | "bytes" => put_bytes(any_text(rng).as_bytes(), out),
        "enum" => put_long(rng.i64(0..3), out),
        "fixed" => out.extend([rng.u8(..); 3]),
        "record" => schema["fields"].as_array().unwrap().iter().for_each(|field| put_any(&field["type"], rng, out)),
        "union" => {
            let branch = rng.usize(..2);
            put_long(branch as i64, out);
            put_any(&schema[branch], rng, out);
        }
        kind => {
            for _ in 0..rng.u8(..3) {
                let (count, mut block) = (rng.i64(1..3), Vec::new());
                for _ in 0..count {
                    if kind == "map" {
                        put_bytes(rng.u64(..).to_string().as_bytes(), &mut block);
                    }
                    put_any(schema.get("items").unwrap_or(&schema["values"]), rng, &mut block);
                }
                if rng.bool() {
                    put_long(count, out);
                    out.extend(block);
                } else {
                    put_long(-count, out);
                    put_bytes(&block, out);
                }
            }
            out.push(0);
        }
    }
}

/// `apache-avro` reads the end of its input as null in places, unless reaching it is an error of another kind.
struct NoEnd<'a>(&'a [u8]);

impl io::Read for NoEnd<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.0.is_empty() && !buffer.is_empty() { Err(io::Error::other("the end")) } else { self.0.read(buffer) }
    }
}

fn plain(theirs: Theirs) -> Json {
    match theirs {
        Theirs::Union(_, inner) => plain(*inner),
        Theirs::Float(number) => as_json(Some(scalar::float(number))),
        Theirs::Double(number) => as_json(Some(scalar::float(number))),
        Theirs::Bytes(bytes) | Theirs::Fixed(_, bytes) => as_json(Some(Value::Bytes(bytes.into()))),
        Theirs::Array(items) => items.into_iter().map(plain).collect(),
        Theirs::Map(members) => members.into_iter().map(|(name, value)| (name, plain(value))).collect(),
        Theirs::Record(fields) => fields.into_iter().map(|(name, value)| (name, plain(value))).collect(),
        other => other.try_into().unwrap(),
    }
}

#[test]
fn it_agrees_with_apache_avro_on_whole_and_broken_payloads() {
    apache_avro::util::max_allocation_bytes(1 << 20);
    let (mut rng, mut accepted, mut refused) = (Rng::with_seed(2), 0, 0);
    for _ in 0..400 {
        let schema = any_schema(&mut rng, 3);
        let (plan, theirs) =
            (Plan::compile(&schema, &[]).unwrap(), apache_avro::Schema::parse(schema.clone()).unwrap());
        let reader = GenericDatumReader::builder(&theirs).build().unwrap();
        let mut whole = Vec::new();
        put_any(&schema, &mut rng, &mut whole);
        for round in 0..12 {
            let bytes = if round == 0 { whole.clone() } else { damaged(&whole, &mut rng) };
            let mut input = NoEnd(&bytes);
            let expected = reader.read_value(&mut input).ok().filter(|_| input.0.is_empty()).map(plain);
            match (plan.check(&bytes).map_err(|flaw| flaw.finding("it").cause), expected) {
                (Ok(offsets), Some(expected)) => {
                    accepted += 1;
                    let get = |steps: &[_]| as_json(plan.get(&bytes, &offsets, steps).unwrap());
                    assert_every_path(&expected, &mut Vec::new(), &get);
                    assert_eq!(plan.to_json(&bytes).unwrap().parse::<Json>().unwrap(), expected);
                }
                (Err(_), None) if round > 0 => refused += 1,
                // The library ignores a block's size, and the bits of a number past the 64th.
                (Err(why), Some(_)) if round > 0 && (why.contains("stated size") || why.contains("64 bits")) => {}
                (ours, theirs) => panic!("{schema} {}: {ours:?} against {theirs:?}", hex::encode(bytes)),
            }
        }
    }
    assert!(accepted > 1000 && refused > 1000, "{accepted} accepted, {refused} refused");
}

#[test]
fn logical_types_are_read_as_what_they_mean() {
    let read = |kind: &str, logical: &str, bytes: &[u8]| {
        let schema = json!({"type": kind, "logicalType": logical, "name": "F", "size": 16, "scale": 2});
        let plan = Plan::compile(&schema, &[]).unwrap();
        plan.get(bytes, &plan.check(bytes).unwrap(), &[]).unwrap().value().map(Value::into_owned).unwrap()
    };
    let counted = |kind, logical, number| {
        let mut bytes = Vec::new();
        put_long(number, &mut bytes);
        read(kind, logical, &bytes)
    };
    let (text, time) = (|own: &'static str| Value::Text(own.into()), |own: &str| Value::Time(own.parse().unwrap()));
    assert_eq!(counted("int", "date", 20_000), text("2024-10-04"));
    assert_eq!(counted("int", "time-millis", 3_723_500), text("01:02:03.5"));
    assert_eq!(counted("long", "timestamp-millis", -1), time("1969-12-31T23:59:59.999Z"));
    assert_eq!(counted("long", "timestamp-nanos", 1), time("1970-01-01T00:00:00.000000001Z"));
    assert_eq!(counted("long", "local-timestamp-micros", 1_000_000), text("1970-01-01T00:00:01"));
    assert_eq!(counted("long", "timestamp-millis", i64::MAX), Value::Number(i64::MAX.to_string().into()));
    assert_eq!(read("fixed", "uuid", &[0xab; 16]), text("abababab-abab-abab-abab-abababababab"));
    assert_eq!(read("fixed", "decimal", &[0xff; 16]), Value::Number("-0.01".into()));
    assert_eq!(read("bytes", "big-decimal", &[8, 4, 0x07, 0xc6, 4]), Value::Number("19.90".into()));
}

#[test]
fn a_payload_cannot_ask_for_more_work_than_its_length_allows() {
    let cause =
        |schema: Json, bytes: &[u8]| Plan::compile(&schema, &[]).unwrap().check(bytes).unwrap_err().finding("it").cause;
    let mut huge = Vec::new();
    put_long(i64::MAX, &mut huge);
    assert!(cause(json!({"type": "array", "items": "null"}), &huge).contains("far more values"));
    assert!(cause(json!("string"), &huge).contains("ends early"));
    let endless = json!({"type": "record", "name": "A", "fields": [{"name": "a", "type": "A"}]});
    assert!(cause(endless, &[]).contains("nests deeper"));
    let doubling = (1..40).fold(json!({"type": "record", "name": "R0", "fields": []}), |inner, n| {
        let fields = json!([{"name": "a", "type": inner}, {"name": "b", "type": format!("R{}", n - 1)}]);
        json!({"type": "record", "name": format!("R{n}"), "fields": fields})
    });
    assert!(cause(doubling, &[]).contains("far more values"));
}

#[test]
fn a_schema_has_the_paths_of_any_branch() {
    let line = json!({"type": "record", "name": "Line", "fields": [{"name": "sku", "type": "string"}]});
    let fields = json!([
        {"name": "lines", "type": ["null", {"type": "array", "items": line}]},
        {"name": "byName", "type": {"type": "map", "values": "Line"}},
    ]);
    let plan = Plan::compile(&json!({"type": "record", "name": "Order", "fields": fields}), &[]).unwrap();
    let has = |path| plan.has(&Path::parse(path).unwrap().0);
    assert_eq!([".lines[0].sku", ".lines[sku=a]", ".byName.x.sku"].map(has), [true; 3]);
    assert_eq!([".line", ".lines.sku", ".lines[qty=1]", ".byName.x.sku.y"].map(has), [false; 4]);
}

fn record(name: &str, fields: &[(&str, Json)]) -> Json {
    let fields: Json = fields.iter().map(|(name, schema)| json!({"name": name, "type": schema})).collect();
    json!({"type": "record", "name": name, "fields": fields})
}

#[test]
fn only_branches_that_could_be_taken_for_another_are_tagged() {
    let with_id = |name, schema: Json| record(name, &[("id", schema)]);
    let [a, b] = ["A", "B"].map(|name| with_id(name, json!("string")));
    let symbols = |name, symbols: &[&str]| json!({"type": "enum", "name": name, "symbols": symbols});
    let fixed = |name, size| json!({"type": "fixed", "name": name, "size": size});
    let money = |name| json!({"type": "fixed", "name": name, "size": 8, "logicalType": "decimal"});
    let map = |values: &Json| json!({"type": "map", "values": values});
    let list = |items| json!({"type": "array", "items": items});
    let chain = |name, value| record(name, &[("next", json!(["null", name])), ("value", json!(value))]);
    let (x, y) = (("x", json!("int")), ("y", json!("int")));
    for (union, expected) in [
        (json!(["null", a, b, record("C", &[("sku", json!("string"))])]), "A B"),
        (json!([record("A", &[]), record("B", &[])]), "A B"),
        (json!([record("A", &[x.clone(), y.clone()]), record("B", &[y, x])]), "A B"),
        (json!([a, with_id("B", json!("long"))]), ""),
        (json!([a, with_id("B", json!(["null", "string"]))]), "A B"),
        (json!([with_id("A", json!("int")), with_id("B", json!("double"))]), "A B"),
        (json!([with_id("A", symbols("E", &["X"])), with_id("B", symbols("F", &["Y"]))]), ""),
        (json!([with_id("A", list("int")), with_id("B", list("string"))]), "A B"),
        (json!([chain("A", "int"), chain("B", "int")]), "A B"),
        (json!([chain("A", "int"), chain("B", "string")]), ""),
        (json!([a, map(&json!("string"))]), "A map"),
        (json!([a, b, map(&json!("int"))]), "A B"),
        (json!([a, b, map(&json!("A"))]), "A B map"),
        (json!([a, b, record("C", &[("A", json!("A"))])]), "A B C"),
        (json!(["string", symbols("E", &["X"])]), "E"),
        (json!([symbols("E", &["X", "Y"]), symbols("F", &["Y"]), symbols("G", &["Z"])]), "E F"),
        (json!(["null", "string", "bytes"]), "bytes"),
        (json!(["bytes", symbols("E", &["PAID"]), symbols("F", &["NEW"])]), "E bytes"),
        (json!([fixed("A", 4), fixed("B", 4), fixed("C", 5)]), "A B"),
        (json!([money("Euros"), money("Yen"), "long"]), "Euros Yen"),
        (json!(["null", "boolean", "int", "long", "float", "double", "string", list("int"), a]), ""),
        (json!(["string", {"type": "long", "logicalType": "timestamp-millis"}]), ""),
    ] {
        let plan = Plan::compile(&union, &[]).unwrap();
        let mut tagged: Vec<_> = plan.tagged.iter().map(|(_, branch)| plan.type_name(*branch)).collect();
        tagged.sort_unstable();
        assert_eq!(tagged.join(" "), expected, "{union}");
    }
}

#[test]
fn outlandish_schemas_compile_or_are_refused() {
    // Each record holds the next, which nests the schema deeper than any stack without nesting its text.
    let link = |chain: &str, n: u32| record(&format!("{chain}{n}"), &[("next", json!(format!("{chain}{}", n + 1)))]);
    let ends = [record("A20000", &[]), record("B20000", &[])];
    let links: Vec<_> = (0..20_000).flat_map(|n| [link("A", n), link("B", n)]).chain(ends).collect();
    let plan = Plan::compile(&json!(["A0", "B0"]), &links).unwrap();
    assert_eq!(plan.tagged.len(), 2);
    assert_ne!(plan.fingerprint(), Plan::compile(&json!(["B0", "A0"]), &links).unwrap().fingerprint());

    let namespace = "n".repeat(1 << 20);
    let fields: Json = (0..100).map(|n| json!({"name": format!("f{n}"), "type": "R"})).collect();
    let wide = json!({"type": "record", "name": "R", "namespace": namespace, "fields": fields});
    assert!(Plan::compile(&wide, &[]).err().unwrap().contains("full names"));
}

/// Replaces one value somewhere in a schema.
fn garble(schema: &mut Json, rng: &mut Rng) {
    let mut children: Vec<_> = match schema {
        Json::Array(items) => items.iter_mut().collect(),
        Json::Object(members) => members.values_mut().collect(),
        _ => Vec::new(),
    };
    if !children.is_empty() && rng.u8(..5) > 0 {
        return garble(children.swap_remove(rng.usize(..children.len())), rng);
    }
    let odd = json!([null, -1, 1e300, u64::MAX, "", ".", "R", "record", [], {}, [[]], ["R", "R"], {"type": "R"}]);
    *schema = if rng.bool() { odd[rng.usize(..13)].clone() } else { any_schema(rng, 2) };
}

#[test]
fn no_garbled_schema_panics() {
    let (mut rng, mut compiled) = (Rng::with_seed(3), 0);
    for _ in 0..3000 {
        let mut schema = record("R", &[("a", any_schema(&mut rng, 2))]);
        let mut bytes = Vec::new();
        put_any(&schema, &mut rng, &mut bytes);
        garble(&mut schema, &mut rng);
        let Ok(plan) = Plan::compile(&schema, &[]) else { continue };
        compiled += 1;
        assert!(plan.reads_like(&plan));
        if plan.check(&bytes).is_ok() {
            let json = plan.to_json(&bytes).unwrap();
            assert!(json.parse::<Json>().is_ok(), "{schema}: {json}");
            // Whatever the transcoder accepts has to be a value of the schema.
            assert!(
                plan.json_to_binary(&json).ok().is_none_or(|binary| plan.check(&binary).is_ok()),
                "{schema}: {json}"
            );
        }
    }
    assert!((500..2500).contains(&compiled), "{compiled} compiled");
}

#[test]
fn names_are_found_in_long_lists_too() {
    let symbols: Vec<_> = (0..40).map(|n| format!("S{n}")).collect();
    let plan = Plan::compile(&json!({"type": "enum", "name": "E", "symbols": symbols}), &[]).unwrap();
    assert_eq!(["\"S39\"", "\"S40\""].map(|json| plan.json_to_binary(json).ok()), [Some(vec![78]), None]);
}
