//! A route with `personal: omit` gets none of what people wrote into the packs' events.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::started_from;
use crate::support::{Record, Workspace, repository};

const EMAIL: &str = "ana@example.org";
const PHONE: &str = "555-0142";

/// The vendors' members that hold what a person has typed or named, or a link that may.
const FREE_TEXT: &str = "key name title subject note reason ref head_branch source_branch target_branch html_url url \
    BRANCH_NAME merchantReference invoice_id custom_id order_id participantId folderId location";

/// Adds a customer to every object, and the same address and number to each member with free text.
fn plant(value: &mut Value, parent: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| plant(item, parent)),
        Value::Object(members) => {
            if parent == "line_item" {
                members.entry("title").or_insert("Engraving".into());
            }
            for (name, member) in members.iter_mut() {
                let is_free = FREE_TEXT.split(' ').any(|free| free == name) && !is_assigned(parent, name);
                match member {
                    Value::String(text) if is_free => *text += &format!("/{EMAIL}/{PHONE}"),
                    other => plant(other, name),
                }
            }
            if !members.contains_key("specversion") {
                members.insert("customer".into(), json!({"email": EMAIL, "phone": PHONE}));
            }
        }
        _ => {}
    }
}

/// Members of those names that name infrastructure, which docs/packs.md says is not classified.
fn is_assigned(parent: &str, name: &str) -> bool {
    matches!(
        (parent, name),
        ("bucket" | "workflow" | "workflow_run" | "object_attributes" | "metadata", "name") | ("repository", "url")
    )
}

/// The tests that expect a concept, and events with the properties that no test of the pack has.
fn cases(pack: &str) -> Vec<Value> {
    let folder = repository(&format!("mappings/{pack}"));
    let sample = |file: &str| serde_json::from_slice::<Value>(&std::fs::read(folder.join(file)).unwrap()).unwrap();
    let mut cases = Vec::new();
    for file in folder.read_dir().unwrap().map(Result::unwrap) {
        if file.file_name().to_string_lossy().starts_with("tests") {
            let written: Value = serde_saphyr::from_str(&std::fs::read_to_string(file.path()).unwrap()).unwrap();
            cases.extend(written["tests"].as_array().unwrap().iter().cloned());
        }
    }
    cases.retain(|case| case["expect"]["concept"].is_string());
    for case in &mut cases {
        if let Some(file) = case["event"].as_str() {
            case["event"] = sample(file);
        }
    }
    let declared = |concept: &str, property: &str| {
        let concept = format!("urn:example:concept:event/conversation-{concept}");
        let event = json!({
            "specversion": "1.0", "id": "1", "source": "/corp", "type": "corp", "semantictype": concept,
            "data": {"conversationId": "c_1", property: "x"},
        });
        json!({"topic": "corp.records", "event": event, "expect": {"concept": concept}})
    };
    match pack {
        "conversations" => cases.extend([
            declared("hidden", "participantId"),
            declared("moved", "folderId"),
            declared("exported", "location"),
        ]),
        "delivery" => cases.push(json!({
            "wrap": "gitlab", "event": sample("samples/gitlab-merged.json"),
            "expect": {"concept": "delivery:event/change-merged"},
        })),
        _ => {}
    }
    cases
}

/// Each wrapper gets a topic of its name.
fn topic_of(case: &Value) -> &str {
    case["topic"].as_str().or(case["wrap"].as_str()).unwrap_or("cloudevents")
}

fn planted(case: &Value) -> Record {
    let (topic, event) = (topic_of(case), &case["event"]);
    let headers = event["headers"].as_array().map(Vec::as_slice).unwrap_or_default();
    let mut payload = if headers.is_empty() { event.clone() } else { event["payload"].clone() };
    plant(&mut payload, "");
    let record = match payload["specversion"] {
        Value::Null => Record::to(topic).value(payload.to_string()),
        _ => Record::event(topic, payload),
    };
    let text = |part: &Value| part.as_str().unwrap().to_owned();
    let record = headers.chunks(2).fold(record, |record, pair| record.header(&text(&pair[0]), text(&pair[1])));
    record.key(EMAIL).header("x-caller", PHONE)
}

fn route_both_ways(workspace: &Workspace, cases: &[Value]) {
    let input = |case: &Value| match case["wrap"].as_str() {
        Some(wrapper) => format!("{{topic: {}, wrap: {wrapper}}}", topic_of(case)),
        None => format!("{{topic: {}}}", topic_of(case)),
    };
    let inputs = Vec::from_iter(BTreeSet::from_iter(cases.iter().map(input))).join(", ");
    let concepts = json!(BTreeSet::from_iter(cases.iter().map(|case| case["expect"]["concept"].as_str())));
    let [keep, omit] = ["keep", "omit"].map(|way| {
        format!(
            "{{name: {way}, concept: {concepts}, topic: {way}, risk: read-only, accept: [closeMatch], \
             payload: normalized, personal: {way}}}"
        )
    });
    workspace.configure(&format!("inputs: [{inputs}]\nroutes: [{keep}, {omit}]"));
}

#[test]
fn a_route_that_omits_personal_data_gets_no_address_or_number_from_any_pack() {
    for (pack, with_free_text) in [
        ("conversations", &["folderId", "location", "participantId"][..]),
        ("delivery", &["ref", "sourceBranch", "targetBranch", "title", "url"]),
        ("payments", &["lines", "reason", "reference", "refundedLines"]),
        ("storage", &["key"]),
    ] {
        let (workspace, cases) = (started_from(pack), cases(pack));
        route_both_ways(&workspace, &cases);
        let checked = workspace.run(&["check"]);
        assert!(!format!("{}{}", checked.stdout, checked.stderr).contains("personal"), "{checked:?}");
        let (mut reached, mut copies) = (BTreeSet::new(), 0);
        for decision in workspace.explain(&Vec::from_iter(cases.iter().map(planted))) {
            // Some mappings match on a `reason`, which no longer fits.
            if decision["outcome"] != "routed" {
                continue;
            }
            let [kept, omitted] = &decision["outputs"].as_array().unwrap()[..] else { panic!("{decision}") };
            assert!(![EMAIL, PHONE].iter().any(|planted| omitted.to_string().contains(planted)), "{omitted}");
            let data = Record::from_json(kept).data();
            let properties = data.as_object().unwrap().iter();
            reached.extend(
                properties.filter(|(_, value)| value.to_string().contains(EMAIL)).map(|(name, _)| name.clone()),
            );
            copies += 1;
        }
        assert!(copies * 10 >= cases.len() * 9, "{pack}: {copies} of {} are routed", cases.len());
        assert_eq!(Vec::from_iter(reached), with_free_text, "{pack}, on the route that keeps all");
    }
}
