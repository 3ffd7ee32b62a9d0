use super::*;
use crate::{policy::Input, record::Header};

fn wrapping(revoked: &[&str]) -> Policy {
    let attributes = json!({"type": "data.name", "source": "header.X-Source", "time": "data.at"});
    let content = json!({
        "concepts": [concept("c:made", json!({}))],
        "mappings": [mapping("made", "c:made", json!({}))],
        "wrappers": [{"id": "w", "each": ["data.Records", "data"], "attributes": attributes}],
    });
    let inputs = vec![Input { topic: Some("in".into()), wrap: Some("w".into()), ..Default::default() }];
    let settings = Settings { inputs, ..settings(json!([route("r", "c:made", json!({}))])) };
    Policy::compile(vec![revoking(authority("a", content), revoked)], settings).unwrap()
}

fn native(value: &str) -> OwnedRecord {
    let headers = vec![Header::text("x-source", "/s"), Header::text("ce_semantictype", "c:forged")];
    OwnedRecord { topic: "in".into(), offset: 7, value: Some(value.into()), headers, ..Default::default() }
}

#[test]
fn each_element_has_its_own_outcome_and_is_decided_again_alone() {
    let (policy, record) =
        (wrapping(&[]), native(r#"{"Records": [{"name":"new"}, {"name":"made","at":"soon","n":1.10}]}"#));
    assert_eq!(summary(&policy, &record), "quarantined semantic_mapping_missing | routed > r");

    let options = Options::at(NOW);
    let element = decide(&policy, &NoSchemas, &record.view(), &options).unwrap()[1].record().to_owned_record();
    assert_eq!(element.value.as_deref(), Some(&br#"{"name":"made","at":"soon","n":1.10}"#[..]));
    let copy = first_copy(&policy, &element, &options);
    assert_eq!(
        (&copy["id"], &copy["semantictype"], &copy["time"]),
        (&json!("in/0/7/1"), &json!("c:made"), &Json::Null)
    );
}

#[test]
fn a_record_that_does_not_fit_is_dead_lettered_whole_with_the_field_named() {
    let (policy, options) = (wrapping(&[]), Options::at(NOW));
    for (value, cause) in [
        (r#"{"Records": [{"name":"made"}, {}]}"#, "the `type` of element 1 cannot be made, as `data.name` is absent"),
        (r#"{"Records": []}"#, "`data.Records` is empty"),
        (r#"{"Records": 5}"#, "`data.Records` is no list"),
        ("hello", "the value is not JSON"),
    ] {
        let record = native(value);
        let decisions = decide(&policy, &NoSchemas, &record.view(), &options).unwrap();
        let [decision] = &decisions[..] else { panic!("{value} gave several decisions") };
        assert_eq!((decision.outcome, decision.record()), (Outcome::DeadLettered, record.view()));
        assert!(decision.detail().contains(cause), "{}", decision.detail());
    }
}

#[test]
fn a_revoked_wrapper_holds_its_records_and_no_cloudevent() {
    assert_eq!(summary(&wrapping(&["w"]), &native(r#"{"name":"made"}"#)), "quarantined semantic_mapping_revoked");
    assert_eq!(summary(&wrapping(&["w"]), &event("made", json!({}))), "routed > r");
}
