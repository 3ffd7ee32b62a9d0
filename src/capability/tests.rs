use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::*;
use crate::{
    ids::Reason,
    policy::{Policy, Risk, Settings},
    trust::{Authority, Snapshot},
};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn policy(capabilities: Value) -> Policy {
    let action = |id: &str, relations| json!({"id": id, "kind": "action", "status": "stable", "relations": relations});
    let content = json!({
        "concepts": [
            action("urn:archive", json!({})),
            action("urn:hide", json!({"closeMatch": "urn:archive"})),
            action("urn:shelve", json!({"exactMatch": "urn:archive"})),
            {"id": "urn:archived", "kind": "event", "status": "stable", "properties": {
                "chat": {"type": "string", "concept": "urn:chat-id"},
                "count": {"type": "integer", "concept": "urn:count"},
                "from": {"type": "string", "concept": "urn:folder"},
                "to": {"type": "string", "concept": "urn:folder"},
            }},
        ],
        "capabilities": capabilities,
    });
    let mut snapshot = Snapshot::unsigned("urn:board", serde_json::from_value(content).unwrap(), NOW);
    snapshot.manifest.expires_at = NOW + SignedDuration::from_hours(1);
    Policy::compile(vec![Authority::believed(snapshot)], Settings::default()).unwrap()
}

/// A signature or requirement to archive a chat, with these keys changed.
fn archiving(changes: Value) -> Value {
    let mut all = json!({"action": "urn:archive", "object": "urn:chat"});
    all.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    all
}

fn tool(name: &str, declared: Value) -> Tool {
    let schema = json!({"type": "object", "properties": {"id": {"x-concept": "urn:chat-id"}}});
    Tool { provider: "crm".into(), trusted: true, ..Tool::new(name, "Archive", schema, Some(&archiving(declared))) }
}

fn record(tool: &Tool) -> Value {
    archiving(json!({"id": tool.name, "tool": {"provider": "crm", "name": tool.name, "digest": tool.digest}}))
}

fn select(policy: &Policy, requires: Value, risk: Risk, tools: &[&Tool]) -> Selection {
    let requires = serde_json::from_value(archiving(requires)).unwrap();
    match_tools(policy, &Need { requires: &requires, risk: Some(risk), now: NOW }, &["crm"], tools)
}

#[test]
fn each_shortfall_has_its_verdict_and_its_words() {
    use {Risk::*, Suitability::*};
    let policy = policy(json!([]));
    let (none, keeps, proven) = (json!({}), json!({"excludes": ["urn:erase"]}), json!({"conformance": "urn:p"}));
    let evidence = |profile, result| json!({"conformance": {"profile": profile, "result": result}});
    for (declared, requires, risk, verdict, words) in [
        (none.clone(), &none, StateChanging, Match, "exact"),
        (json!({"action": "urn:shelve"}), &none, StateChanging, Match, "exact"),
        (json!({"action": "urn:shelve"}), &none, Destructive, Close, "only close"),
        (json!({"action": "urn:hide"}), &none, StateChanging, Close, "only close"),
        (json!({"action": "urn:hide", "object": "urn:mail"}), &none, StateChanging, Different, "its object"),
        (json!({"action": "urn:retain"}), &none, StateChanging, Different, "its action is urn:retain"),
        (json!({"action": 7}), &none, StateChanging, Unsigned, "cannot be read"),
        (none.clone(), &keeps, StateChanging, Insufficient, "does not exclude"),
        (json!({"parameters": {"di": "urn:chat-id"}}), &none, StateChanging, Void, "no such parameter"),
        (keeps.clone(), &keeps, StateChanging, Match, "exact"),
        (json!({"effects": ["urn:erase"], "excludes": ["urn:erase"]}), &keeps, StateChanging, Insufficient, "it has"),
        (none.clone(), &json!({"effects": ["urn:e"]}), StateChanging, Insufficient, "does not state the effect"),
        (json!({"risk": "urn:risk/destructive"}), &none, StateChanging, Insufficient, "it is destructive"),
        (json!({"risk": "not-read-only"}), &none, Destructive, Insufficient, "unknown"),
        (none.clone(), &none, ReadOnly, Insufficient, "read-only"),
        (json!({"risk": "read-only"}), &none, ReadOnly, Match, "exact"),
        (none.clone(), &json!({"conformance": true}), StateChanging, Insufficient, "no conformance"),
        (evidence("urn:p", "fail"), &proven, StateChanging, Insufficient, "`fail`"),
        (evidence("urn:q", "pass"), &proven, StateChanging, Insufficient, "is for urn:q"),
        (evidence("urn:p", "pass"), &proven, StateChanging, Match, "exact"),
    ] {
        let selection = select(&policy, requires.clone(), risk, &[&tool("t", declared.clone())]);
        let one = &selection.considered[0];
        assert_eq!(one.verdict, verdict, "{declared}: {}", one.detail);
        assert!(one.detail.contains(words), "{declared}: {}", one.detail);
        assert_eq!(selection.chosen.is_some(), verdict == Match);
    }
}

#[test]
fn none_only_close_ones_and_several_each_have_their_reason() {
    let policy = policy(json!([]));
    let reason = |tools: &[&Tool]| select(&policy, json!({}), Risk::StateChanging, tools).reason;
    let (a, b, hide) = (tool("a", json!({})), tool("b", json!({})), tool("c", json!({"action": "urn:hide"})));
    assert_eq!(reason(&[]), Some(Reason::CapabilityUnsupported));
    assert_eq!(reason(&[&Tool { trusted: false, ..a.clone() }]), Some(Reason::CapabilityUnsupported));
    assert_eq!(reason(&[&hide]), Some(Reason::MappingInexact));
    assert_eq!(reason(&[&hide, &a]), None);
    assert_eq!(reason(&[&a, &b]), Some(Reason::CapabilityAmbiguous));
}

#[test]
fn a_changed_tool_is_void_whatever_it_declares() {
    let signed = tool("a", json!({}));
    let policy = policy(json!([record(&signed)]));
    let chosen = select(&policy, json!({}), Risk::StateChanging, &[&signed]).chosen.unwrap();
    assert_eq!(chosen.record.as_deref(), Some("urn:board#a"));

    let reworded = Tool::new("a", "Archive and erase", signed.input_schema.clone(), None);
    let changed = Tool { digest: reworded.digest, ..signed };
    let selection = select(&policy, json!({}), Risk::StateChanging, &[&changed]);
    assert_eq!(selection.reason, Some(Reason::CapabilityUnsupported));
    assert!(selection.detail.contains("has changed since it was signed"), "{}", selection.detail);
    assert!(select(&policy, json!({}), Risk::StateChanging, &[]).detail.contains("lists no tool of that name"));
}

#[test]
fn an_expired_record_chooses_nothing() {
    let policy = policy(json!([record(&tool("a", json!({})))]));
    let requires = serde_json::from_value(archiving(json!({}))).unwrap();
    let at = |now| match_records(&policy, &Need { requires: &requires, risk: None, now }).reason;
    assert_eq!(at(NOW), None);
    assert_eq!(at(NOW + SignedDuration::from_hours(2)), Some(Reason::RegistryStale));
}

/// Signed records hold these digests, so the way that they are made can never change.
#[test]
fn a_digest_is_of_the_canonical_description_and_schema() {
    let digest = Tool::new("any", "é", json!({"type": "object", "properties": {}}), None).digest;
    let text = r#"{"description":"é","inputSchema":{"properties":{},"type":"object"}}"#;
    assert_eq!(digest, crate::ids::Digest::of(text));
}

#[test]
fn arguments_come_by_concept_unless_the_trigger_gives_them() {
    let policy = policy(json!([]));
    let concept = policy.concept("urn:archived").unwrap().1;
    let fill = |parameters: Value, data: &str, given: &[(&'static str, Value)]| {
        let tool = tool("a", json!({"parameters": parameters}));
        let signature = tool.declared.clone().unwrap().unwrap();
        let given = BTreeMap::from_iter(given.iter().cloned());
        fill_arguments(&policy, (&tool, &signature), (concept, data), &given).map(Value::Object)
    };
    let data = r#"{"chat": "c1", "count": 9007199254740993, "from": "a", "to": "b"}"#;
    assert_eq!(fill(json!({"n": "urn:count"}), data, &[]), Ok(json!({"id": "c1", "n": 9007199254740993_u64})));
    let given = [("id", json!("x")), ("urn:state", json!("done")), ("urn:unused", json!(1))];
    assert_eq!(fill(json!({"s": "urn:state"}), data, &given), Ok(json!({"id": "x", "s": "done"})));
    assert!(fill(json!({"f": "urn:folder"}), data, &[]).unwrap_err().contains("both `from` and `to`"));
    let huge = r#"{"count": 12345678901234567890123}"#;
    assert!(fill(json!({"n": "urn:count"}), huge, &[]).unwrap_err().contains("cannot carry exactly"));
}

#[test]
fn only_a_number_that_would_be_rounded_is_refused() {
    assert!(exact_json(r#"[1.10, -0.0, 1e3, 100, true, "\\", "\"12345678901234567890123"]"#).is_ok());
    assert!(exact_json(r#"{"\\": [0.12345678901234567890123]}"#).is_err());
}
