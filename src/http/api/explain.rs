//! The decision for a pasted event.

use std::collections::BTreeSet;

use axum::{Json, response::IntoResponse};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Answer, ApiError, Call, Operation, WorkQueue};
use crate::{
    decision::{MAX_BYTES_MADE, Options, SchemaIds, read_samples},
    ids::{Outcome, Reason, excerpt},
};

const MAX_BYTES: usize = 1024 * 1024;
const MAX_RECORDS: usize = 100;

pub fn operations() -> Vec<Operation> {
    let run = |call: &Call| Ok(Json(explain(call, call.query()?)?).into_response());
    let samples = |_: &mut _| {
        let description =
            "A CloudEvent, a record as `kcat -J` prints it, or an array of either. JSON Lines are read too.";
        json_schema!({"type": ["object", "array"], "items": {"type": "object"}, "maxItems": MAX_RECORDS, "description": description})
    };
    let mut operation = Operation::raw("/v1/explain", "explain", "Decide some events, and write nothing", Box::new(run))
        .with_body(samples, MAX_BYTES)
        .in_queue(WorkQueue::Explain)
        .example(json!({"specversion": "1.0", "id": "1", "source": "/vendor-a", "type": "vendorA.thread.archived", "data": {"threadId": "c_42"}}));
    (operation.query, operation.answer) = (Place::json_schema, SchemaGenerator::subschema_for::<Explanation>);
    vec![operation]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Place {
    /// The input topic, for events that name none. Default: the config's input, if it has only one.
    topic: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Explanation {
    /// One for each event, as `semroute explain --json` prints it.
    #[schemars(schema_with = "decisions")]
    decisions: Vec<Value>,
    /// Why the router might decide otherwise, as for a topic that is no input.
    warnings: Vec<String>,
}

fn decisions(generator: &mut SchemaGenerator) -> Schema {
    let (text, optional) = (json!({"type": "string"}), json!({"type": ["string", "null"]}));
    let step =
        json!({"step": text, "route": text, "ok": {"type": "boolean"}, "skipped": {"type": "boolean"}, "detail": text});
    let typed = json!({"format": text, "registry": text, "subject": text, "id": {"type": ["integer", "string", "null"]}, "base64": optional});
    let output = json!({
        "route": text, "topic": text, "key": optional, "headers": {"type": "array"}, "payload": optional,
        "typed": {"type": "object", "properties": typed},
    });
    json_schema!({"type": "array", "items": {
        "type": "object",
        "required": ["outcome", "reason", "detail", "concept", "mapping", "relation", "outputs", "steps"],
        "properties": {
            "outcome": generator.subschema_for::<Outcome>(),
            "reason": generator.subschema_for::<Option<Reason>>(),
            "detail": optional, "concept": optional, "mapping": optional, "relation": optional,
            "outputs": {"type": "array", "items": {"type": "object", "required": ["route", "topic"], "properties": output}},
            "steps": {"type": "array", "items": {"type": "object", "required": ["step", "ok", "detail"], "properties": step}},
        },
    }})
}

fn explain(call: &Call, place: Place) -> Answer<Explanation> {
    let only_input = if let [input] = &call.policy().settings().inputs[..] { input.topic.clone() } else { None };
    let records =
        read_samples(&call.body, &place.topic.or(only_input).unwrap_or_default()).map_err(ApiError::invalid)?;
    if !(1..=MAX_RECORDS).contains(&records.len()) {
        let message = format!("the body holds {} events, and has to hold from 1 to {MAX_RECORDS}", records.len());
        return Err(ApiError::invalid(message).recover("`semroute explain` takes any number."));
    }
    let options = Options { explain: true, schema_ids: SchemaIds::Foreseen, ..Options::at(call.now) };
    let (mut decisions, mut bytes) = (Vec::new(), 0);
    for record in &records {
        let decided = call.in_force.schemas.decide(call.policy(), &record.view(), &options);
        bytes += decided.iter().map(|decision| decision.json_footprint()).sum::<usize>();
        if bytes > MAX_BYTES_MADE {
            let message = format!("the answer would take more than {} MiB", MAX_BYTES_MADE >> 20);
            return Err(ApiError::invalid(message).recover("Send fewer events, or use `semroute explain`."));
        }
        decisions.extend(decided.iter().map(|decision| decision.to_json()));
    }
    let topics: BTreeSet<_> = records.iter().map(|record| &record.topic).collect();
    let doubts = |topic: &String| [call.policy().settings().doubt_about(topic), doubt_about_earlier(call, topic)];
    Ok(Explanation { decisions, warnings: topics.into_iter().flat_map(doubts).flatten().collect() })
}

fn doubt_about_earlier(call: &Call, topic: &str) -> Option<String> {
    let input = call.policy().compiled_input(topic);
    let fate = match (input.order.is_none(), input.dedupe.is_none()) {
        (true, true) => return None,
        (true, false) => "be a duplicate",
        (false, true) => "wait behind a held event",
        (false, false) => "be a duplicate, or wait behind a held event",
    };
    Some(format!("no earlier record of `{}` is looked at, and on that input the event might {fate}", excerpt(topic)))
}
