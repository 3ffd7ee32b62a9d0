use base64::{Engine, engine::general_purpose::STANDARD};
use fastrand::Rng;
use prost::Message as _;
use prost_reflect::FileDescriptor;
use protox::file::{File, FileResolver, GoogleFileResolver};
use serde_json::json;

use super::{
    Plan, built_in, parse,
    plan::{Kind, Shape},
    tokens::Tokens,
};
use crate::{
    ids::Invalid,
    schema::{
        Source,
        testing::{as_json, damaged},
    },
};

const PROTO2: &str = r#"syntax = "proto2"; package shop.v1;
import "google/protobuf/descriptor.proto"; import public "google/protobuf/struct.proto";
option java_package = "a" 'b\n'; // A comment.
extend google.protobuf.FieldOptions { optional Order note = 5000; }
enum State { option allow_alias = true; NEW = 0; OLD = 0 [deprecated = true]; GONE = -0x2; reserved 7 to max; }
message Order {
  required string order_id = 1 [default = "é", json_name = "i\x64", (note) = { order_id: "}" rate: -1e-3 }];
  map<int32, Order> parts = 2; repeated .shop.v1.State states = 03 [packed = true]; optional double rate = 4;
  optional group Part = 5 { optional Order.Line line = 1; message State {} optional State state = 2; }
  oneof choice { bytes raw = 6; google.protobuf.Value any = 7; } /* Another. */
  message Line { optional v1.State state = 1; } extensions 100 to 200; reserved 9, 11 to 12; reserved "x";
}
service Shop { rpc Place (stream Order) returns (Order) { option deprecated = true; } }"#;

const PROTO3: &str = r#"syntax = "proto3";
message local { optional sint64 map = 1; local export = 2; map<string, Kind> by_name = 3; enum Kind { A = 0; } }
message B { repeated E e = 1; message E { option map_entry = true; bool key = 1; B value = 2; } fixed32 _a_1 = 2; }"#;

const EDITION: &str = r#"edition = "2024"; import option "x.proto";
option features = { field_presence: IMPLICIT [pb.java] { legacy_closed_enum: true } };
export message A {
  reserved old; A a = 1 [features.message_encoding = DELIMITED, features.(pb.go).api_level = API_OPAQUE];
  map<string, A> m = 2 [features.utf8_validation = NONE]; int32 n = 3 [features.field_presence = LEGACY_REQUIRED];
  local enum E { option features.enum_type = CLOSED; X = 1; } oneof o { E e = 4; }
}"#;

/// The text as an independent compiler reads it. That one knows no editions.
pub fn by_protox(text: &str) -> Option<FileDescriptor> {
    struct Imports(String);
    impl FileResolver for Imports {
        fn open_file(&self, name: &str) -> Result<File, protox::Error> {
            let text = if name == "main" { Some(self.0.clone()) } else { built_in::source(name) };
            text.map_or_else(|| GoogleFileResolver::new().open_file(name), |text| File::from_source(name, &text))
        }
    }
    let compile = || {
        let mut compiler = protox::Compiler::with_file_resolver(Imports(text.into()));
        compiler.open_file("main").ok()?.descriptor_pool().get_file_by_name("main")
    };
    std::panic::catch_unwind(compile).ok()?
}

fn compile(text: &str) -> Result<Plan, Invalid> {
    Plan::compile(Source { name: "", text }, &[])
}

/// The text with a token dropped, replaced or put in, or cut short.
fn mutated(text: &str, rng: &mut Rng) -> String {
    let mut tokens = Tokens::new(text);
    let mut all: Vec<_> = std::iter::from_fn(|| Some(tokens.advance()).filter(|token| !token.is_empty())).collect();
    let odd = ["\"", "'\\", "/*", "é", "99999999999999999999", "536870911", "0", "-", "\"\\777\"", "\"\\ud800\"", "\0"];
    let (at, other) = (rng.usize(..all.len()), *rng.choice(&[&all[..], &odd].concat()).unwrap());
    match rng.u8(..10) {
        0 => all.truncate(at),
        1..3 => drop(all.remove(at)),
        3..5 => all.insert(at, other),
        _ => all[at] = other,
    }
    all.join(" ")
}

/// Reads an empty payload and one with every low field number as each message, which must not panic either.
fn read_all(plan: &Plan) {
    for message in (0..plan.messages.len()).filter(|message| plan.messages[*message].is_own) {
        for bytes in (1..8).flat_map(|number| [vec![number << 3 | 2, 0], vec![number << 3, 1]]).chain([vec![]]) {
            if let Ok(offsets) = plan.check(message, &bytes) {
                plan.get(message, &bytes, &offsets, &[]).ok();
            }
        }
    }
}

fn assert_same_fields(plan: &Plan, theirs: &FileDescriptor, text: &str) {
    for message in theirs.parent_pool().all_messages().filter(|message| message.parent_file() == *theirs) {
        let ours = plan.messages.iter().find(|ours| ours.name == message.full_name()).expect(text);
        assert_eq!(ours.fields.len(), message.fields().len(), "{text}");
        for field in message.fields() {
            let own = &ours.fields[ours.place_of(field.number()).expect(text)];
            let inner = plan.message_of(own.kind).map(|inner| &*inner.name);
            assert_eq!(inner, field.kind().as_message().map(|inner| inner.full_name()), "{text}");
            assert_eq!((&*own.name, &*own.json_name), (field.name(), field.json_name()), "{text}");
            assert_eq!(own.shape == Shape::One, !field.is_list() && !field.is_map(), "{text}");
            assert_eq!(matches!(own.kind, Kind::Group(_)), field.is_group(), "{text}");
            assert!(message.is_map_entry() || own.has_presence == field.supports_presence(), "{text}");
        }
    }
}

#[test]
fn damaged_text_never_panics_and_what_protox_compiles_is_read_alike() {
    let (mut rng, mut compared, mut refused) = (Rng::with_seed(16), 0, 0);
    assert!(by_protox(PROTO2).is_some() && by_protox(PROTO3).is_some() && compile(EDITION).is_ok());
    for round in 0..3000 {
        let text = mutated([PROTO2, PROTO3, EDITION][round % 3], &mut rng);
        let (ours, theirs) = (compile(&text), by_protox(&text));
        ours.iter().for_each(read_all);
        match (ours, theirs) {
            (Ok(plan), Some(theirs)) => {
                compared += 1;
                assert_same_fields(&plan, &theirs, &text);
            }
            (Err(why), Some(_)) => panic!("{why}, in {text}"),
            (ours, None) => refused += usize::from(ours.is_err()),
        }
    }
    assert!(compared > 80 && refused > 2000, "{compared} compared, {refused} refused");
}

#[test]
fn a_damaged_descriptor_never_panics() {
    let (mut rng, mut compiled, mut refused) = (Rng::with_seed(16), 0, 0);
    let full = |text| by_protox(text).unwrap().file_descriptor_proto().encode_to_vec();
    let descriptors = [full(PROTO2), full(PROTO3), parse::file(EDITION).unwrap().encode_to_vec()];
    for round in 0..6000 {
        let once = damaged(&descriptors[round % 3], &mut rng);
        match compile(&STANDARD.encode(if rng.bool() { damaged(&once, &mut rng) } else { once })) {
            Ok(plan) => {
                compiled += 1;
                read_all(&plan);
            }
            Err(_) => refused += 1,
        }
    }
    assert!(compiled > 500 && refused > 500, "{compiled} compiled, {refused} refused");
}

#[test]
fn a_refusal_names_the_place_and_the_cause() {
    let proto3 = |body: &str| format!("syntax = \"proto3\";\r\n{body}");
    let edition = |body: &str| format!("edition = \"2023\";\n{body}");
    for (text, wanted) in [
        (proto3("message é {}"), "(schema):2:9: expected a name, found `é`"),
        (proto3("message A { int32 a = 1 }"), "2:25: expected `;`, found `}`"),
        (proto3("message A { /* "), "2:13: a comment does not end"),
        (proto3("option (a) = { b: [ };"), "2:21: expected `]`"),
        (proto3("option (a) = 1 message A {};"), "expected `;`, found `message`"),
        (proto3("message A { int32 a = 2147483648; }"), "expected an integer of 32 bits"),
        (proto3("message A { int32 a = 0; }"), "the field `A.a` has a number that is not from 1"),
        (proto3("message A { int32 a = 1; bool b = 1; }"), "`A.b` has the number of `a`"),
        (proto3("message A { int32 a = 1; bool a = 2; }"), "`A.a` is declared twice"),
        (proto3("message A {} enum A { X = 0; }"), "`A` is declared twice"),
        (proto3("enum E { X = 0; Y = 0; }"), "two names for 0"),
        (proto3("message A { map<A, A> a = 1; }"), "as a map's key"),
        (proto3("import \"b.proto\"; message A { B b = 1; }"), "`B`, which is not defined; of the imports, `b.proto`"),
        (proto3(&format!("package a{};", ".a".repeat(100))), "nests deeper"),
        (proto3(&format!("message {} {{}}", "A".repeat(1025))), "longer than 1024 bytes"),
        (format!("message A {{ {}", "optional group G = 1 {".repeat(20_000)), "nests deeper"),
        (format!("option (a) = {{ {}", "a < b [".repeat(20_000)), "the file ends"),
        ("message A { string a = 1; }".into(), "as the syntax is proto2"),
        (edition("message A { required string a = 1; }"), "features.field_presence"),
        (edition("option features.field_presense = IMPLICIT;"), "`field_presense = IMPLICIT` is no known feature"),
        ("edition = \"2031\";".into(), "1:11: it is of Protobuf edition 2031, and this semroute reads"),
        (STANDARD.encode(b"\x62\x08editions\x70\xea\x07"), "edition number 1002"),
        (STANDARD.encode(b"\x62\x06proto4"), "`proto4` is no Protobuf syntax"),
        (STANDARD.encode(b"\x22\x7f"), "no Protobuf descriptor"),
    ] {
        let why = compile(&text).err().map(String::from).unwrap_or_default();
        assert!(why.contains(wanted), "{why:?} lacks {wanted:?}");
    }
}

#[test]
fn a_map_entry_that_holds_itself_ends() {
    let plan = compile("message E { option map_entry = true; optional bool key = 1; optional E value = 2; }").unwrap();
    let offsets = plan.check(0, b"\x12\0").unwrap();
    assert_eq!(as_json(plan.get(0, b"\x12\0", &offsets, &[]).unwrap()), json!({"key": false, "value": {"key": false}}));
}

#[test]
fn a_type_is_seen_only_through_direct_and_public_imports() {
    let with_import = |manner: &str| {
        let between = format!("import {manner} \"inner.proto\";");
        let references = [("between.proto", &*between), ("inner.proto", "package a; message T {}")];
        let text = "package a; import \"between.proto\"; message M { optional T t = 1; }";
        Plan::compile(Source { name: "", text }, &references.map(|(name, text)| Source { name, text })).is_ok()
    };
    assert_eq!(["public", "", "option"].map(with_import), [true, false, false]);
}

#[test]
fn a_chain_of_imports_has_a_limit() {
    let files: Vec<_> = (0..3000).map(|n| (n.to_string(), format!("import public \"{}\";", n + 1))).collect();
    let sources: Vec<_> = files.iter().map(|(name, text)| Source { name, text }).collect();
    assert_eq!(Plan::compile(sources[0], &sources[1..2000]).err(), None);
    assert_eq!(Plan::compile(sources[0], &sources[1..]).err().unwrap(), "it imports more than 2000 files");
}
