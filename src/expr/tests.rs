use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value as Json, json};

use super::*;
use crate::{
    event::Event,
    ids::Invalid,
    record::{OwnedRecord, from_kcat},
    schema::{Trouble, Value, json_value},
};

fn record(attributes: &Json, data: &str) -> OwnedRecord {
    let mut event = json!({"specversion": "1.0", "id": "e", "source": "/s", "type": "t"});
    event.as_object_mut().unwrap().extend(attributes.as_object().unwrap().clone());
    let text = event.to_string();
    OwnedRecord {
        topic: "in".into(),
        value: Some(format!("{},\"data\":{data}}}", &text[..text.len() - 1]).into()),
        ..Default::default()
    }
}

fn conditions(written: Json) -> Conditions {
    serde_json::from_value(written).unwrap()
}

fn verdict(conditions: &Conditions, record: &OwnedRecord) -> ConditionResult {
    let event = Event::read(&record.view()).unwrap();
    conditions.objection(&EventFields(&event)).unwrap().map_or(ConditionResult::Holds, |(verdict, _)| verdict)
}

pub(super) fn bound(binding: Json, property_type: PropertyType, data: &str) -> Result<Option<String>, Invalid> {
    let (binding, record) = (serde_json::from_value::<Binding>(binding).unwrap(), record(&json!({}), data));
    assert_eq!(serde_json::from_value::<Binding>(json!(binding)).unwrap(), binding);
    let event = Event::read(&record.view()).unwrap();
    let fields = EventFields(&event);
    let Some(value) = binding.value(&fields).map_err(Invalid::new)? else { return Ok(None) };
    let mut json = Vec::new();
    property_type.push_json(&mut json, &property_type.convert(value)?);
    Ok(Some(String::from_utf8(json).unwrap()))
}

#[test]
fn payload_values_compare_by_type_and_attributes_as_text() {
    let event = record(&json!({"count": 5}), r#"{"n":1.0,"big":9007199254740993,"s":"true","nil":null}"#);
    for (written, expected) in [
        (json!({"data.n": 1}), ConditionResult::Holds),
        (json!({"data.n": "1.0"}), ConditionResult::Unjudged),
        (json!({"data.big": {"gt": 9007199254740992u64}}), ConditionResult::Holds),
        (json!({"data.s": true}), ConditionResult::Unjudged),
        (json!({"data.s": {"not": true}}), ConditionResult::Unjudged),
        (json!({"data.s": {"not": {"prefix": ["x", "tr"]}}}), ConditionResult::Fails),
        (json!({"data.nil": {"not": "x"}}), ConditionResult::Unjudged),
        (json!({"data.nil": {"exists": false}}), ConditionResult::Holds),
        (json!({"data.nil": {"exists": true}}), ConditionResult::Missing),
        (json!({"data.nil": 1, "data.s": "false"}), ConditionResult::Fails),
        (json!({"count": [4, "5"], "kafka.topic": {"suffix": "n"}}), ConditionResult::Holds),
        (json!({"count": {"gte": 5, "lt": 5.5}}), ConditionResult::Holds),
    ] {
        assert_eq!(verdict(&conditions(written.clone()), &event), expected, "{written}");
    }
}

#[test]
fn a_condition_that_cannot_mean_what_it_says_is_refused() {
    for (field, written, cause) in [
        ("specversion", json!(1.0), "put 1.0 in quotes"),
        ("data.a", json!(null), "exists: false"),
        ("data.a", json!({"prefx": "a"}), "did you mean `prefix`"),
        ("date.a", json!(1), "Did you mean `data.a`"),
        ("header.Semroute.Origin", json!("a"), "semroute's own"),
    ] {
        let error = Conditions::check_entry(field, &written).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn bindings_convert_exactly() {
    use PropertyType::*;
    let data = r#"{"cents":1990,"places":-2,"connect":"B8Y=","key":"/b/a+b%C3%A9/x","ms":1787502000120,"size":"12","at":"2017-12-10 17:08:07 UTC","fx":1.10}"#;
    for (binding, property_type, expected) in [
        (json!({"from": "data.cents", "scale": -2}), Decimal, r#""19.9""#),
        (json!({"from": "data.connect", "decode": "base64-integer", "scale": "data.places"}), Decimal, r#""19.9""#),
        (
            json!({"from": "data.key", "case": "upper", "decode": "form", "before": "/", "after": "/b/"}),
            String,
            r#""A BÉ""#,
        ),
        (json!({"from": "data.ms", "time": "epoch-millis"}), Timestamp, r#""2026-08-23T16:20:00.12Z""#),
        (json!({"from": "data.at", "time": ["%F %T %z", "%F %T UTC"]}), Timestamp, r#""2017-12-10T17:08:07Z""#),
        (json!(["data.none", "data.size"]), Integer, "12"),
        (json!("data.fx"), Number, "1.10"),
        (json!({"join": [{"const": "n-"}, "data.cents"]}), String, r#""n-1990""#),
        (json!({"from": "data.size", "values": {"12": true}}), Boolean, "true"),
    ] {
        assert_eq!(bound(binding.clone(), property_type, data), Ok(Some(expected.to_owned())), "{binding}");
    }
    assert_eq!(bound(json!({"join": ["data.size", "data.none"]}), String, data), Ok(None));
    for (binding, property_type, cause) in [
        (json!("data.fx"), Integer, "1.10 is no integer"),
        (json!({"from": "data.at", "before": " UTC"}), Timestamp, "is no RFC 3339 time"),
        (json!({"from": "data.at", "time": ["%Y-%m-%d %T UTC", "%Y-%d-%m %T UTC"]}), Timestamp, "each of two formats"),
        (json!("data"), String, "is no string"),
        (json!({"from": "data.key", "after": "?"}), String, "has no `?`"),
        (json!({"from": "data.size", "values": {"1": 2}}), Json, "not in the `values` table"),
        (json!({"from": "data.ms", "time": "epoch-seconds"}), Timestamp, "no time in that unit"),
        (json!({"from": "data.cents", "scale": 2000000000}), Decimal, "is no decimal"),
    ] {
        let error = bound(binding, property_type, data).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_number_in_text_is_read_in_every_spelling_that_has_one_meaning() {
    use PropertyType::*;
    let read = |property_type, text: &str| bound(json!("data"), property_type, &json!(text).to_string()).ok().flatten();
    for (text, integer, number, decimal) in [
        ("0089", Some("89"), "89", "89"),
        ("+89", Some("89"), "89", "89"),
        (" -007\r\n", Some("-7"), "-7", "-7"),
        ("\u{a0}−7", Some("-7"), "-7", "-7"),
        ("000", Some("0"), "0", "0"),
        ("5.", Some("5"), "5", "5"),
        ("05.E+02", Some("500"), "5E+02", "500"),
        (".5", None, "0.5", "0.5"),
        ("-.50", None, "-0.50", "-0.5"),
        ("+019.90", None, "19.90", "19.9"),
        ("009007199254740993", Some("9007199254740993"), "9007199254740993", "9007199254740993"),
    ] {
        assert_eq!(read(Integer, text).as_deref(), integer, "{text}");
        assert_eq!(read(Number, text).as_deref(), Some(number), "{text}");
        assert_eq!(read(Decimal, text), Some(format!("\"{decimal}\"")), "{text}");
    }
    let unclear =
        ["", " ", ".", "+", "e5", ".e5", "1e", "1,234", "1 234", "1_0", "1.2.3", "0x10", "+-1", "- 1", "NaN", "٣"];
    for (text, property_type) in unclear.into_iter().flat_map(|text| [Integer, Number, Decimal].map(|one| (text, one)))
    {
        assert_eq!(read(property_type, text), None, "{text}");
    }
    let data = r#"{"cents":"+001990","places":" -02","at":"01741508142."}"#;
    assert_eq!(bound(json!({"from": "data.cents", "scale": "data.places"}), Number, data), Ok(Some("19.9".into())));
    let at = bound(json!({"from": "data.at", "time": "epoch-seconds"}), Timestamp, data);
    assert_eq!(at, Ok(Some(r#""2025-03-09T08:15:42Z""#.into())));
}

#[test]
fn only_text_is_decoded() {
    for encoding in ["percent", "form", "base64", "base64-integer"] {
        for data in ["1999", "1e+5", "true", r#"{"a":"%41"}"#, "[1]"] {
            let error = bound(json!({"from": "data", "decode": encoding}), PropertyType::Json, data).unwrap_err();
            assert!(error.contains("`decode` takes only text"), "{encoding} of {data}: {error}");
        }
        let time = json!({"from": {"from": "data", "time": "epoch-seconds"}, "decode": encoding});
        assert!(bound(time, PropertyType::Json, "0").unwrap_err().contains("`decode` takes only text"));
    }
}

#[test]
fn paths_that_contradict_each_other_do_not_overlap() {
    for (first, second, overlap) in [
        (json!({"data.a": 1}), json!({"data.a.b": 2}), false),
        (json!({"data.a": {"exists": false}}), json!({"data.a.b": 2}), false),
        (json!({"data.a": {"exists": true}}), json!({"data.a[1]": 2}), true),
        (json!({"data.a.b": 1}), json!({"data.a[0]": 1}), false),
        (json!({"data.p[k=x].v": 1}), json!({"data.p[k=y].v": 2}), true),
        (json!({"data.p[k=x].v": 1}), json!({"data.p[0].k": "x", "data.p[0].v": 2}), false),
        (json!({"rank": {"gt": 5000}}), json!({"rank": {"prefix": "1"}}), true),
        (json!({"type": {"exists": false}}), json!({}), false),
    ] {
        let found = overlaps(&[&conditions(first.clone()), &conditions(second.clone())], 1);
        assert_eq!(!found.is_empty(), overlap, "{first} and {second}");
    }
}

fn any_condition(in_payload: bool) -> BoxedStrategy<Json> {
    let text = || "[ab]{1,2}".prop_map(Json::from);
    let number = || (0..3).prop_map(Json::from);
    let literal = if in_payload {
        prop_oneof![text(), number(), any::<bool>().prop_map(Json::from)].boxed()
    } else {
        text().boxed()
    };
    let literals = prop::collection::vec(literal, 1..3).prop_map(Json::from);
    let affix = ("prefix|suffix", prop::collection::vec(text(), 1..3)).prop_map(|(name, texts)| json!({name: texts}));
    let range = prop::collection::btree_map("gt|gte|lt|lte", number(), 1..3).prop_map(|bounds| json!(bounds));
    let plain =
        if in_payload { prop_oneof![literals, affix, range].boxed() } else { prop_oneof![literals, affix].boxed() };
    prop_oneof![
        4 => plain.clone(),
        2 => plain.prop_map(|condition| json!({"not": condition})),
        1 => any::<bool>().prop_map(|wanted| json!({"exists": wanted})),
    ]
    .boxed()
}

fn any_match() -> impl Strategy<Value = Conditions> {
    let some = |in_payload| prop::option::weighted(0.6, any_condition(in_payload));
    (some(false), some(true), prop::option::weighted(0.3, any_condition(true))).prop_map(|(event_type, a, below_a)| {
        let entries = [("type", event_type), ("data.a", a), ("data.a.b", below_a)];
        conditions(entries.into_iter().filter_map(|(field, condition)| Some((field, condition?))).collect())
    })
}

/// Events of every class that `any_match` can tell apart, made with no help from the code under test.
fn universe() -> (Vec<String>, Vec<String>) {
    let short = ["", "a", "b", "aa", "ab", "ba", "bb"];
    let mut texts: Vec<String> = short[1..].iter().map(|text| text.to_string()).collect();
    texts.extend(short.iter().flat_map(|start| short.map(|end| format!("{start}-{end}"))));
    let scalars = ["null", "true", "false", "{}", "-1", "0", "0.5", "1", "1.5", "2", "3"].map(str::to_owned);
    let values: Vec<String> = scalars.into_iter().chain(texts.iter().map(|text| format!("\"{text}\""))).collect();
    let payloads =
        values.iter().flat_map(|value| [format!(r#"{{"a":{value}}}"#), format!(r#"{{"a":{{"b":{value}}}}}"#)]);
    (texts, payloads.collect())
}

/// Whether some event of the universe meets both. The type and the payload are independent.
fn meet_somewhere(pair: [&Conditions; 2]) -> bool {
    let (types, payloads) = universe();
    let all_hold = |envelope: bool, value: &dyn Fn(&Field) -> Result<Option<Value<'static>>, Trouble>| {
        let mut asked =
            pair.iter().flat_map(|conditions| conditions.iter()).filter(|one| one.field.is_envelope() == envelope);
        asked.all(|one| value(&one.field).is_ok_and(|value| one.judge(value.as_ref()) == ConditionResult::Holds))
    };
    let in_payload = |payload: &str, field: &Field| match field {
        Field::Data(path) => json_value(payload, path).map(|value| value.map(Value::into_owned)),
        _ => Ok(None),
    };
    types.iter().any(|text| all_hold(true, &|_| Ok(Some(Value::Text(text.clone().into())))))
        && payloads.iter().any(|payload| all_hold(false, &|field| in_payload(payload, field)))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, cases: 128, ..Default::default() })]

    #[test]
    fn overlap_is_found_exactly_when_some_event_meets_both(all in prop::collection::vec(any_match(), 2..7)) {
        let found = overlaps(&all.iter().collect::<Vec<_>>(), usize::MAX);
        for overlap in &found {
            let witness = from_kcat(overlap.witness.as_object().unwrap()).unwrap();
            prop_assert_eq!([verdict(&all[overlap.first], &witness), verdict(&all[overlap.second], &witness)], [ConditionResult::Holds; 2]);
        }
        let pairs = (0..all.len()).flat_map(|first| (first + 1..all.len()).map(move |second| (first, second)));
        let expected: Vec<_> = pairs.filter(|(first, second)| meet_somewhere([&all[*first], &all[*second]])).collect();
        prop_assert_eq!(found.iter().map(|overlap| (overlap.first, overlap.second)).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn text_becomes_the_json_number_that_a_float_parser_sees(text in "[+-]?[0-9]{0,3}\\.?[0-9]{0,3}([eE][+-]?[0-9]?)?") {
        let number = bound(json!("data"), PropertyType::Number, &json!(text).to_string()).ok().flatten();
        prop_assert_eq!(number.map(|json| serde_json::from_str::<f64>(&json).unwrap()), text.parse().ok());
    }

    #[test]
    fn conditions_read_back_as_they_were_written(written in any_match()) {
        prop_assert_eq!(conditions(json!(written)), written);
    }
}
