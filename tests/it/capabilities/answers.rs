//! Which answers of a tool are tried again.

use std::sync::{
    Mutex,
    atomic::{AtomicUsize, Ordering::SeqCst},
    mpsc,
};

use super::*;
use crate::support::{Request, Response, StandIn};

fn add_keys(chats: &Chats, keys: &str) {
    chats.ws.edit("semroute.yaml", "maxBackoff:", &format!("{keys}\n    maxBackoff:"));
}

fn dead_letters(chats: &Chats) -> Vec<String> {
    chats.kafka.read(&chats.ws.topic("dead-letter")).iter().map(|entry| entry.attribute("id").unwrap()).collect()
}

/// An OpenAPI service whose one operation gives these answers. Its document is first answered with a 404.
fn service_that(chats: &Chats, answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> StandIn {
    let operation = json!({
        "operationId": "archive",
        "x-semantic-capability": tool("archive", "archive", "id")["signature"],
        "parameters": [
            {"name": "id", "in": "path", "required": true, "x-concept": "urn:example:chat:property/id"},
            {"name": "note", "in": "query", "content": {"application/json": {"schema": {"type": "string"}}}},
        ],
    });
    let (document, asked) =
        (json!({"openapi": "3.1.0", "paths": {"/chats/{id}": {"post": operation}}}), AtomicUsize::new(0));
    let server = StandIn::start(move |request| match request.url.as_str() {
        "/openapi.json" if asked.fetch_add(1, SeqCst) == 0 => Response::new(404, ""),
        "/openapi.json" => Response::json(200, document.clone()),
        _ => answer(request),
    });
    let entry = json!({"name": "desk", "openapi": {"document": server.url("/openapi.json"), "url": server.url("")}});
    chats.configure_providers(&[&entry], true);
    server
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_404_that_is_listed_as_final_ends_a_call_and_not_a_listing() {
    let chats = Chats::new();
    let server =
        service_that(&chats, |request| Response::new(if request.url.contains("gone") { 404 } else { 200 }, ""));
    add_keys(&chats, "final: [404]");
    ["gone", "here"].into_iter().for_each(|chat| chats.close(chat));
    chats.ws.run(&["run", "--until-end"]);
    assert_eq!(dead_letters(&chats), ["gone"]);
    let mut calls: Vec<_> =
        server.requests().into_iter().filter(|one| one.method == "POST").map(|one| one.url).collect();
    calls.sort();
    assert_eq!(calls, ["/chats/gone?note=%22closed%3A%20gone%22", "/chats/here?note=%22closed%3A%20here%22"]);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_409_is_retried_while_an_unanswered_attempt_may_still_run() {
    let chats = Chats::new();
    let ((finish, finished), attempts) = (mpsc::channel(), AtomicUsize::new(0));
    let finished = Mutex::new(finished);
    let server = service_that(&chats, move |request| {
        if request.url.contains("taken") {
            return Response::new(409, "");
        }
        match attempts.fetch_add(1, SeqCst) {
            0 => drop(finished.lock().unwrap().recv_timeout(crate::support::PATIENCE)),
            1 | 2 => return Response::new(409, "the first request is outstanding"),
            _ => finish.send(()).unwrap(),
        }
        Response::new(200, "")
    });
    add_keys(&chats, "timeout: 3s");
    ["slow", "taken"].into_iter().for_each(|chat| chats.close(chat));
    chats.ws.run(&["run", "--until-end"]);
    assert_eq!(dead_letters(&chats), ["taken"]);
    let slow: Vec<_> = server.requests().into_iter().filter(|request| request.url.contains("slow")).collect();
    assert_eq!(slow.len(), 4);
    assert!(slow.iter().all(|one| one.header_text("idempotency-key") == slow[0].header_text("idempotency-key")));
}

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn is_error_can_be_listed_under_retry() {
    let chats = Chats::new();
    chats.configure_providers(&[&chats.stdio("crm", "both")], true);
    chats.offer("crm", &[tool("archive", "archive", "id")]);
    add_keys(&chats, "retry: [isError]");
    chats.ws.write("locked", "");
    let service = chats.ws.start();
    chats.close("c1");
    chats.wait_for_calls(2);
    std::fs::remove_file(chats.ws.path("locked")).unwrap();
    wait_for_finished(&service, 1);
    assert_eq!(dead_letters(&chats), [""; 0]);
}

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn a_task_that_waits_for_a_credential_is_polled_and_not_sent_again() {
    let chats = Chats::new();
    let (_a2a, agent) = chats.serve("agent", &["a2a_agent.py", "JSONRPC", "EdDSA"]);
    chats.configure_providers(&[&agent], true);
    chats.offer("agent", &[tool("archive", "archive", "id")]);
    chats.ws.write("unauthorized", "");
    let mut service = chats.ws.start();
    chats.close("c1");
    service.wait_for_log("the task waits in TASK_STATE_AUTH_REQUIRED: sign in at the desk");
    std::fs::remove_file(chats.ws.path("unauthorized")).unwrap();
    wait_for_finished(&service, 1);
    assert_eq!((chats.calls().len(), dead_letters(&chats).len()), (1, 0));
}
