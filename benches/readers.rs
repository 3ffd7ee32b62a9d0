//! semroute's own JSON validator and Protobuf reader, each beside the library that could replace it.
//!
//! The schemas are those of `scripts/bench`, and the payloads have the shape and size of its `json` and `protobuf` rows.

use std::hint::black_box;

use fastrand::Rng;
use jsonschema::json::JsonText;
use prost::Message as _;
use prost_reflect::{DescriptorPool, DynamicMessage};
use semroute::harness::{Format, Reader};
use serde_json::{Value as Json, json};

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

const JSON_SCHEMA: &str = include_str!("speed/thread.schema.json");
const PROTO: &str = include_str!("speed/thread.proto");
/// What the `protobuf` row's mapping matches on and binds.
const FIELDS: [&str; 3] = ["state", "thread_id", "at_ms"];
/// Too many for the branch predictor to learn, and few enough to stay in the cache, as a record that was just fetched is.
const PAYLOADS: usize = 256;
const PASSES_PER_TURN: usize = 10;
const TURNS: usize = 201;

/// A name, and a function that checks a payload, reads the wanted fields, and says whether the payload passed.
type Contender<'a> = (&'a str, &'a dyn Fn(&[u8]) -> bool);

fn words(rng: &mut Rng, count: usize) -> String {
    let word = |_| (0..rng.usize(2..=9)).map(|_| rng.lowercase()).collect::<String>();
    (0..count).map(word).collect::<Vec<_>>().join(" ")
}

fn threads(words_per_message: usize) -> impl Iterator<Item = Json> {
    let mut rng = Rng::with_seed(1);
    (0..PAYLOADS).map(move |_| {
        let message = |_| {
            let author = format!("user-{}", rng.u32(..100_000));
            json!({"author": author, "text": words(&mut rng, words_per_message), "size": rng.u32(..10_000)})
        };
        let messages: Vec<_> = (0..5).map(message).collect();
        json!({
            "threadId": format!("thread-{:012x}", rng.u64(..1 << 48)),
            "state": "archived",
            "atMs": 1_787_000_000_000 + rng.u64(..1_000_000_000),
            "actor": format!("user-{}", rng.u32(..100_000)),
            "pinned": rng.bool(),
            "score": f64::from(rng.u32(..1000)) / 1000.0,
            "summary": words(&mut rng, 14),
            "messages": messages,
            "queue": "queue-000001",
        })
    })
}

/// This thread's time on a core, which other programs on the machine do not add to.
fn cpu_nanoseconds() -> f64 {
    // Linux brings the count up to date when a thread yields.
    std::thread::yield_now();
    let counts = std::fs::read_to_string("/proc/thread-self/schedstat").expect("this benchmark needs Linux");
    counts.split(' ').next().unwrap().parse().unwrap()
}

fn spread(mut values: Vec<f64>) -> String {
    values.sort_by(f64::total_cmp);
    let [low, median, high] = [1, 2, 3].map(|quarter| values[values.len() * quarter / 4]);
    format!("{median:.2} µs ({low:.2}–{high:.2})")
}

/// The first contender is semroute. They take short turns, so that a change in the machine's load falls on all alike.
fn race(title: &str, payloads: &[Vec<u8>], broken: &[u8], contenders: &[Contender<'_>]) {
    let microseconds = |(name, passes): &Contender<'_>| {
        assert!(!passes(broken), "{name} passes a broken payload");
        let start = cpu_nanoseconds();
        for payload in payloads.iter().cycle().take(PASSES_PER_TURN * PAYLOADS) {
            assert!(passes(black_box(payload)), "{name} refuses a good payload");
        }
        (cpu_nanoseconds() - start) / 1e3 / (PASSES_PER_TURN * PAYLOADS) as f64
    };
    let turns: Vec<Vec<f64>> = (0..TURNS).map(|_| contenders.iter().map(microseconds).collect()).collect();
    let size = payloads.iter().map(Vec::len).sum::<usize>() / PAYLOADS;
    println!("{title}, {size} bytes: CPU for each payload, as the median of {TURNS} turns and the quartiles");
    for (place, (name, _)) in contenders.iter().enumerate() {
        print!("  {name:<28} {}", spread(turns.iter().map(|turn| turn[place]).collect()));
        if place > 0 {
            print!(", of which semroute saves {}", spread(turns.iter().map(|turn| turn[place] - turn[0]).collect()));
        }
        println!();
    }
}

fn race_json() {
    let payloads: Vec<_> = threads(10).map(|thread| thread.to_string().into_bytes()).collect();
    let broken = String::from_utf8_lossy(&payloads[0]).replace("queue-000001", "");
    let (ours, schema) = (Reader::new(Format::Json, JSON_SCHEMA, &[]), serde_json::from_str(JSON_SCHEMA).unwrap());
    let on_text = jsonschema::options_for::<JsonText>().build(&schema).unwrap();
    let on_value = jsonschema::validator_for(&schema).unwrap();
    let contenders: [Contender<'_>; _] = [
        ("semroute", &|bytes| ours.passes(bytes)),
        ("jsonschema, on the text", &|bytes| JsonText::parse(bytes).is_ok_and(|text| on_text.is_valid(text.root()))),
        ("jsonschema, on a JSON value", &|bytes| {
            serde_json::from_slice::<Json>(bytes).is_ok_and(|value| on_value.is_valid(&value))
        }),
    ];
    race("Validate JSON", &payloads, broken.as_bytes(), &contenders);
}

fn race_protobuf() {
    let file = protox::file::File::from_source("thread.proto", PROTO).unwrap().file_descriptor_proto().clone();
    let mut pool = DescriptorPool::new();
    pool.add_file_descriptor_proto(file).unwrap();
    let message = pool.get_message_by_name("Thread").unwrap();
    let encode = |thread| DynamicMessage::deserialize(message.clone(), thread).unwrap().encode_to_vec();
    let payloads: Vec<_> = threads(18).map(encode).collect();
    let ours = Reader::new(Format::Protobuf, PROTO, &FIELDS);
    let fields = FIELDS.map(|name| message.get_field_by_name(name).unwrap());
    let theirs = |bytes: &[u8]| {
        let Ok(thread) = DynamicMessage::decode(message.clone(), bytes) else { return false };
        black_box(fields.each_ref().map(|field| thread.get_field(field)));
        true
    };
    let contenders: [Contender<'_>; _] = [("semroute", &|bytes| ours.passes(bytes)), ("prost-reflect", &theirs)];
    race("Check Protobuf and read three fields", &payloads, &payloads[0][..payloads[0].len() - 1], &contenders);
}

fn main() {
    race_json();
    race_protobuf();
}
