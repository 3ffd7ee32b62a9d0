//! Which role each operation needs.

use axum::{
    Json,
    body::to_bytes,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{Answer, ApiError, Call, Operation, operation::NoQuery};
use crate::{config::Role, http::guard::Caller};

/// Any other operation needs the role `full`. Before you list one, see that it gives a viewer nothing of an event but
/// its `type`, `id` and origin, and has no filter on more.
///
/// `explain` is left out: it would hash a viewer's guesses with a route's secret.
const OPEN_TO_VIEWERS: &[&str] = &[
    // These read the config, the signed files and counters.
    "getAccess",
    "getOpenApi",
    "getFlow",
    "listAuthorities",
    "getAuthority",
    "getManifest",
    "getSnapshot",
    "getDelta",
    "getRevocations",
    "listConcepts",
    "getConcept",
    "listMappings",
    "resolve",
    "resolveBody",
    "negotiate",
    "validate",
    "listCapabilities",
    "matchCapability",
    // Through `for_viewer`.
    "getStatus",
    // Through `held::withheld`.
    "listQuarantine",
    "listCauses",
    "listBlockedKeys",
    "listDeadLetters",
    "listDeadLetterCauses",
];

pub fn operations() -> Vec<Operation> {
    vec![Operation::get("/v1/access", "getAccess", "The role of the token that was sent", access)]
}

#[derive(Serialize, JsonSchema)]
struct Access {
    /// `full` if the config sets no token.
    role: Role,
    /// The token's `name` in the config.
    name: Option<String>,
}

fn access(call: &Call, _: NoQuery) -> Answer<Access> {
    Ok(Access { role: call.caller.role, name: call.caller.name.clone() })
}

pub fn role_needed(operation: &Operation) -> Role {
    if OPEN_TO_VIEWERS.contains(&operation.name) { Role::Viewer } else { Role::Full }
}

pub fn admit(caller: &Caller, operation: &Operation) -> Answer<()> {
    let needed = role_needed(operation);
    if caller.role >= needed {
        return Ok(());
    }
    let token = caller.name.as_ref().map_or("this token".into(), |name| format!("the token `{name}`"));
    let message = format!("{token} has the role `{}`, which may not use {}", caller.role.code(), operation.path);
    Err(ApiError::new(StatusCode::FORBIDDEN, "forbidden", message)
        .recover(format!("Send a token that has the role `{}` in `http.token`.", needed.code())))
}

/// A failing trigger's cause quotes its target's answer, and a target may repeat the event that it was sent.
pub async fn for_viewer(operation: &str, answer: Response) -> Answer<Response> {
    if operation != "getStatus" {
        return Ok(answer);
    }
    let body = to_bytes(answer.into_body(), usize::MAX).await.unwrap_or_default();
    let mut status: Value = serde_json::from_slice(&body)
        .map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", error.to_string()))?;
    let problems = status["problems"].as_array_mut().into_iter().flatten();
    for problem in problems.filter(|problem| problem["code"] == "trigger_failing") {
        let trigger = problem["subject"].as_str().unwrap_or_default();
        let cause = format!("The trigger `{trigger}` cannot deliver. {DETAILS_WITHHELD}");
        problem["cause"] = cause.into();
    }
    Ok(Json(status).into_response())
}

pub const DETAILS_WITHHELD: &str = "The details may quote an event, so they need a token with the role `full`.";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operation_is_closed_to_viewers_until_it_is_listed() {
        let viewer = Caller { role: Role::Viewer, name: None };
        assert!(admit(&viewer, &Operation::get("/v1/new", "new", "", access)).is_err());
        let all = super::super::operations();
        for name in OPEN_TO_VIEWERS {
            assert_eq!(all.iter().filter(|operation| operation.name == *name).count(), 1, "{name}");
        }
    }
}
