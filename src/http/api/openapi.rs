//! The OpenAPI document, made from the operations.

use std::sync::LazyLock;

use axum::{
    http::{StatusCode, header},
    response::IntoResponse,
};
use schemars::{SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::{ApiError, Operation, access::role_needed};

pub fn operations() -> Vec<Operation> {
    static DOCUMENT: LazyLock<String> = LazyLock::new(|| document(&super::operations()).to_string());
    let run = |_: &_| Ok(([(header::CONTENT_TYPE, "application/json")], DOCUMENT.as_str()).into_response());
    vec![Operation::raw("/v1/openapi.json", "getOpenApi", "This document", Box::new(run))]
}

fn document(operations: &[Operation]) -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut requests = settings.clone().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut answers = settings.for_serialize().into_generator();
    let mut paths = json!({});
    for operation in operations {
        let role = role_needed(operation).code();
        let mut described = json!({
            "operationId": operation.name,
            "summary": operation.summary,
            "description": format!("Needs the role `{role}`."),
            "security": [{"token": [role]}, {}],
            "parameters": parameters(operation, &mut requests),
            "responses": responses(operation, &mut answers),
        });
        if let Some(body) = operation.body {
            described["requestBody"] = json!({"required": true, "content": content(body(&mut requests).into())});
        }
        if let Some(example) = &operation.example {
            described["requestBody"]["content"]["application/json"]["example"] = example.clone();
        }
        paths[operation.path][operation.method.as_str().to_lowercase()] = described;
    }
    let token = "`http.token`, or one of its list, if the config sets any. Each operation names the role that it needs: \
                 `viewer`, or `full`, which includes `viewer`. A token that is a plain string has the role `full`.";
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "semroute",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Concepts, mappings and trust, as one instance holds them. No operation changes anything.",
        },
        "security": [{"token": []}, {}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "description": token}},
            "schemas": answers.take_definitions(true),
        },
    })
}

fn parameters(operation: &Operation, generator: &mut SchemaGenerator) -> Vec<Value> {
    let mut parameters = Vec::new();
    if operation.path.contains("{id}") {
        let schema = json!({"type": "string", "minLength": 1});
        parameters.push(json!({"name": "id", "in": "path", "required": true, "description": "A URI, percent-encoded.", "schema": schema}));
    }
    if operation.statuses.contains(&304) {
        parameters.push(json!({"name": "If-None-Match", "in": "header", "schema": {"type": "string"}}));
    }
    let query = Value::from((operation.query)(generator));
    for (name, schema) in query["properties"].as_object().into_iter().flatten() {
        let required = query["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        let mut schema = schema.clone();
        let description = schema.as_object_mut().and_then(|schema| schema.remove("description")).unwrap_or("".into());
        without_null(&mut schema);
        parameters.push(
            json!({"name": name, "in": "query", "required": required, "description": description, "schema": schema}),
        );
    }
    parameters
}

/// A query string cannot say null: an optional parameter is left out.
fn without_null(schema: &mut Value) {
    for key in ["type", "enum", "anyOf"] {
        if let Some(choices) = schema.get_mut(key).and_then(Value::as_array_mut) {
            choices.retain(|choice| !choice.is_null() && choice != "null" && choice["type"] != "null");
        }
    }
    if let Some([only]) = schema["type"].as_array().map(Vec::as_slice) {
        schema["type"] = only.clone();
    }
}

fn responses(operation: &Operation, generator: &mut SchemaGenerator) -> Map<String, Value> {
    let of_body: &[u16] = if operation.body.is_some() { &[408, 413] } else { &[] };
    let mut statuses = [&[200, 400, 401, 403, 429], of_body, operation.statuses].concat();
    statuses.sort_unstable();
    let describe = |status: u16| {
        let description = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
        let mut response = json!({"description": description});
        match status {
            200 => response["content"] = content((operation.answer)(generator).into()),
            304 => {}
            _ => response["content"] = content(generator.subschema_for::<ApiError>().into()),
        }
        if status < 400 && operation.statuses.contains(&304) {
            response["headers"] = json!({"ETag": {"required": true, "schema": {"type": "string"}}});
        }
        (status.to_string(), response)
    };
    statuses.into_iter().map(describe).collect()
}

fn content(schema: Value) -> Value {
    json!({"application/json": {"schema": schema}})
}
