use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::{
    catalog::EventRelation,
    decision::{Options, decide, read_samples},
    ids::Reason,
    policy::Policy,
    record::OwnedRecord,
    schema::NoSchemas,
    trust::{Authority, Snapshot},
};

/// `effect` is the last part of a concept's id, a list of such to be declared, or null to ignore.
fn mapping(id: &str, conditions: Value, effect: Value) -> Value {
    let uri = |name: &Value| format!("urn:c:{}", name.as_str().unwrap());
    match &effect {
        Value::Null => json!({"id": id, "match": conditions, "ignore": true}),
        Value::Array(names) => {
            json!({"id": id, "match": conditions, "declared": Vec::from_iter(names.iter().map(uri))})
        }
        name => json!({"id": id, "match": conditions, "concept": uri(name), "relation": "exactMatch"}),
    }
}

/// Of rows of an id, a `match` and an effect.
fn content(rows: &Value) -> Content {
    let record = |row: &Value| mapping(row[0].as_str().unwrap(), row[1].clone(), row[2].clone());
    let concepts = ["x", "y"].map(|name| json!({"id": format!("urn:c:{name}"), "kind": "event", "status": "draft"}));
    let mappings: Vec<_> = rows.as_array().unwrap().iter().map(record).collect();
    serde_json::from_value(json!({"concepts": concepts, "mappings": mappings})).unwrap()
}

fn blamed(old: &Content, new: &Content) -> String {
    meaning_changes(old, new).iter().map(|change| change.id.as_str()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_change_counts_if_an_event_could_get_another_concept_or_be_newly_ignored() {
    let (a, b, both) = (json!({"type": "a"}), json!({"type": "b"}), json!({"type": ["a", "b"]}));
    let (rest, open) = (json!(["rest", {"type": {"prefix": ""}}, null]), json!({"type": "a", "data.s": "open"}));
    let cases = [
        (json!([["m", a, "x"]]), json!([["m", a, "y"]]), "m"),
        (json!([["m", a, "x"]]), json!([["n", a, "y"]]), "n"),
        (json!([["m", a, "x"]]), json!([["m", a, null]]), "m"),
        (json!([["m", a, "x"], ["n", b, "y"]]), json!([["m", both, "x"]]), "m"),
        (json!([["m", a, "x"], rest]), json!([rest]), "m"),
        (json!([["m", both, "x"], rest]), json!([["m", a, "x"], rest]), "m"),
        (json!([["m", a, "x"], ["d", a, ["*"]]]), json!([["d", a, ["*"]]]), "m"),
        (json!([["d", a, ["*"]]]), json!([["m", a, "x"], ["d", a, ["*"]]]), "m"),
        (json!([["d", a, ["x"]]]), json!([["d", a, ["x", "y"]]]), "d"),
        (json!([["d", a, ["x"]], rest]), json!([rest]), "d"),
        (json!([["m", a, "x"], rest]), json!([["d", a, ["x"]], rest]), "m"),
        (json!([]), json!([["i", a, null]]), "i"),
        (json!([["i", a, null]]), json!([["i", both, null]]), "i"),
        // Events with no `s` were held, since `m` wants it.
        (
            json!([["m", open, "x"], ["i", a, null]]),
            json!([["m", open, "x"], ["i", {"type": "a", "data.s": {"exists": false}}, null]]),
            "i",
        ),
        (json!([["m", a, "x"]]), json!([["m", a, "x"], ["n", b, "y"]]), ""),
        (json!([["m", a, "x"]]), json!([["m", both, "x"]]), ""),
        (json!([["m", a, "x"]]), json!([]), ""),
        (json!([rest]), json!([["m", a, "x"], rest]), ""),
        (json!([["m", a, "x"], rest]), json!([["n", a, "x"], ["others", rest[1], null]]), ""),
        (json!([["m", open, "x"], rest]), json!([["m", a, "x"], rest]), ""),
        (json!([["m", both, "x"], rest]), json!([["m", a, "x"], ["n", b, "x"], rest]), ""),
        (json!([["m", a, "x"]]), json!([["m", a, "x"], ["i", open, null]]), ""),
        (json!([["d", a, ["x"]]]), json!([["m", a, "x"]]), ""),
        (json!([["d", a, ["*"]], rest]), json!([["d", a, ["x"]], rest]), ""),
        (json!([rest]), json!([["rest", {"type": {"prefix": "a", "not": "ab"}}, null]]), ""),
        (json!([["i", {"type": {"not": "a"}}, null]]), json!([["i", {"type": {"not": ["a", "b"]}}, null]]), ""),
        (
            json!([["m", open, "x"], ["i", a, null]]),
            json!([["m", open, "x"], ["i", {"type": "a", "data.s": "shut"}, null]]),
            "",
        ),
    ];
    for (old, new, expected) in cases {
        assert_eq!(blamed(&content(&old), &content(&new)), expected, "{old} to {new}");
    }
}

#[test]
fn a_wrapper_or_a_schema_counts_if_a_match_could_see_something_else() {
    let base = json!({
        "mappings": [{
            "id": "m", "match": {"source": "/a", "data.s": 1}, "concept": "urn:c:x", "relation": "exactMatch",
            "allowedSchemas": [{"file": "order.proto"}, {"file": "order.json"}],
        }],
        "wrappers": [{"id": "w", "each": "data.all", "attributes": {"type": "data.t", "source": "data.o", "time": "data.at"}}],
        "schemas": {"order.proto": "import \"money.proto\"; s = 1", "money.proto": "cents", "order.json": "{}", "x.proto": "other"},
    });
    let edits = [
        ("data.t", "data.u", "w"),
        ("data.o", "data.u", "w"),
        ("data.all", "data.some", "w"),
        ("s = 1", "s = 2", "m"),
        ("cents", "euros", "m"),
        ("data.at", "data.u", ""),
        ("other", "another", ""),
        ("\"{}\"", "\"true\"", ""),
    ];
    for (from, to, expected) in edits {
        let [old, new] = [base.to_string(), base.to_string().replace(from, to)];
        let [old, new] = [old, new].map(|text| serde_json::from_str::<Content>(&text).unwrap());
        assert_eq!(blamed(&old, &new), expected, "{from} to {to}");
    }
}

#[test]
fn a_large_catalog_is_split_and_renamed_with_no_change_of_meaning() {
    let types: Vec<_> = (0..300).map(|number| format!("t{number}")).collect();
    let rest = json!(["rest", {"type": {"prefix": "t"}}, null]);
    let old = content(&json!([["all", {"type": types}, "x"], rest]));
    let split = |types: &[String]| {
        content(&types.iter().map(|one| json!([one, {"type": one}, "x"])).chain([rest.clone()]).collect())
    };
    assert_eq!([blamed(&old, &split(&types)), blamed(&old, &split(&types[1..]))], ["", "all"]);
}

fn random_rows(random: &mut fastrand::Rng) -> Vec<Value> {
    let types = [json!("a"), json!("ab"), json!(["a", "b"]), json!({"prefix": "a"}), json!({"not": "a"})];
    let states = [
        json!("p"),
        json!(["p", "q"]),
        json!(1),
        json!({"gt": 0}),
        json!({"not": "p"}),
        json!({"not": ["p", "q"]}),
        json!({"equals": "P", "ignoreCase": true}),
        json!({"exists": true}),
        json!({"exists": false}),
    ];
    let effects = [json!("x"), json!("x"), json!("y"), Value::Null, Value::Null, json!(["x"]), json!(["*"])];
    let row = |id: usize| {
        let mut conditions = json!({"type": random.choice(&types)});
        if random.bool() {
            conditions["data.s"] = json!(random.choice(&states));
        }
        json!([format!("m{id}"), conditions, random.choice(&effects)])
    };
    (0..4).map(row).collect()
}

/// For each event, its concept, `ignored`, or nothing.
fn meanings(content: &Content, events: &[OwnedRecord]) -> Vec<Option<String>> {
    let now = Timestamp::UNIX_EPOCH;
    let snapshot = Snapshot::unsigned("urn:a", content.clone(), now);
    let policy = Policy::compile(vec![Authority::believed(snapshot)], Default::default()).unwrap();
    let meaning = |record: &OwnedRecord| {
        let record = record.view();
        let decisions = decide(&policy, &NoSchemas, &record, &Options::at(now)).unwrap();
        match (decisions[0].finding.as_ref().map(|found| found.reason), decisions[0].meaning) {
            (Some(Reason::IgnoredByMapping), _) => Some("ignored".to_owned()),
            (Some(Reason::ClaimConflict), Some(meaning)) if meaning.relation == EventRelation::Declared => None,
            (_, meaning) => meaning.map(|meaning| meaning.concept.to_owned()),
        }
    };
    events.iter().map(meaning).collect()
}

#[test]
fn nothing_is_missed_that_the_decision_shows() {
    let mut events = String::new();
    for event_type in ["a", "ab", "ac", "b", "c"] {
        for state in
            [json!(null), json!("p"), json!("P"), json!("q"), json!("r"), json!(0), json!(1), json!(2), json!(true)]
        {
            for claim in [json!(null), json!("urn:c:x"), json!("urn:c:y")] {
                let mut event =
                    json!({"specversion": "1.0", "id": "1", "source": "/", "type": event_type, "data": {"s": state}});
                if !claim.is_null() {
                    event["semantictype"] = claim;
                }
                events += &format!("{event}\n");
            }
        }
    }
    let records = read_samples(events.as_bytes(), "in").unwrap();
    let (mut random, mut passed, mut shown) = (fastrand::Rng::with_seed(1), 0, 0);
    for _ in 0..400 {
        let (old, others) = (random_rows(&mut random), random_rows(&mut random));
        let mut new = old.clone();
        match random.usize(..4) {
            0 => drop(new.pop()),
            1 => new[0] = others[0].clone(),
            _ => new[0][1] = others[0][1].clone(),
        }
        let (old, new) = if random.bool() { (json!(old), json!(new)) } else { (json!(new), json!(old)) };
        let [before, after] = [&old, &new].map(content);
        let is_valid = |content: &Content| {
            let mappings = content.mappings.iter().filter(|mapping| mapping.concept.is_some());
            crate::expr::overlaps(&mappings.map(|mapping| &mapping.conditions).collect::<Vec<_>>(), 1).is_empty()
        };
        if !is_valid(&before) || !is_valid(&after) {
            continue;
        }
        let differs = |(was, is): (Option<String>, Option<String>)| match (was.as_deref(), is.as_deref()) {
            (was, Some("ignored")) => was != Some("ignored"),
            (Some(was), Some(is)) => was != "ignored" && was != is,
            _ => false,
        };
        let place = meanings(&before, &records).into_iter().zip(meanings(&after, &records)).position(differs);
        let is_passed = meaning_changes(&before, &after).is_empty();
        assert!(!is_passed || place.is_none(), "{old} to {new} changes {:?}", events.lines().nth(place.unwrap()));
        (passed, shown) = (passed + usize::from(is_passed), shown + usize::from(place.is_some()));
    }
    assert!(passed > 20 && shown > 20, "{passed} passed, and {shown} changed an event");
}
