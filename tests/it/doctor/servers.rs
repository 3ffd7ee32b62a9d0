//! Snapshots, registries, targets and providers.

use std::{
    io::Read,
    net::TcpListener,
    process::Command,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use jiff::{SignedDuration, Timestamp};
use openssl::ssl::{SslAcceptor, SslMethod, SslVerifyMode};
use serde_json::json;

use super::{Report, listing};
use crate::support::{
    Process, Request, Response, StandIn, Workspace, certificate, eventually, free_port, http, setting,
};

/// A config that needs no Kafka.
fn workspace_with(yaml: &str) -> Workspace {
    let workspace = Workspace::orders();
    workspace.configure(&format!("kafka: {{}}\ninputs: []\n{yaml}"));
    workspace
}

/// A TLS server that asks for a client certificate, with its address and all that it has been sent.
fn tls_server(workspace: &Workspace) -> (String, Arc<Mutex<Vec<u8>>>) {
    let ca = certificate("ca", None).unwrap();
    let (own, key) = certificate("own", Some(&ca)).unwrap();
    for (file, pem) in
        [("ca.pem", ca.0.to_pem()), ("own.pem", own.to_pem()), ("own.key", key.private_key_to_pem_pkcs8())]
    {
        workspace.write_bytes(file, &pem.unwrap());
    }
    let mut acceptor = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap();
    acceptor.set_certificate(&own).and(acceptor.set_private_key(&key)).unwrap();
    acceptor.cert_store_mut().add_cert(ca.0).unwrap();
    acceptor.set_verify(SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT);
    let (acceptor, listener) = (acceptor.build(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (address, received) = (listener.local_addr().unwrap().to_string(), Arc::new(Mutex::new(Vec::new())));
    let kept = received.clone();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten().filter_map(|stream| acceptor.accept(stream).ok()) {
            let _ = stream.read_to_end(&mut kept.lock().unwrap());
        }
    });
    (address, received)
}

#[test]
fn a_webhook_is_reached_and_its_token_fetched_and_it_is_sent_nothing() {
    let receiver = StandIn::start(|_| Response::new(204, ""));
    let issuer = StandIn::start(|request| match request.url.as_str() {
        "/good" => Response::json(200, json!({"access_token": "hunter2-token"})),
        _ => Response::json(401, json!({"error": "invalid_client"})),
    });
    let workspace = workspace_with("");
    let (secured, received) = tls_server(&workspace);
    let oauth =
        |path| format!("auth: {{oauth: {{tokenUrl: '{}', clientId: a, clientSecret: hunter2}}}}", issuer.url(path));
    let hooks = [
        ("open", format!("url: '{}', headers: {{x-key: hunter2}}", receiver.url("/?key=hunter2"))),
        ("granted", format!("url: '{}', {}", receiver.url("/"), oauth("/good"))),
        ("denied", format!("url: '{}', {}", receiver.url("/"), oauth("/bad"))),
        ("down", format!("url: 'http://127.0.0.1:{}/?key=hunter2'", free_port())),
        ("mutual", format!("url: 'https://{secured}', tls: {{ca: ca.pem, cert: own.pem, key: own.key}}")),
        ("nameless", format!("url: 'https://{secured}', tls: {{ca: ca.pem}}")),
        ("untrusted", format!("url: 'https://{secured}'")),
    ];
    let triggers = hooks.map(|(name, hook)| format!("{{name: {name}, route: placed, webhook: {{{hook}}}}}"));
    workspace.configure(&format!("triggers: [{}]", triggers.join(", ")));
    let before = listing(workspace.dir());
    Report::of(&workspace, &[])
        .expect("ok", "trigger open", "takes a connection")
        .expect("unchecked", "trigger open", "`headers`")
        .expect("ok", "trigger granted", "gives a token")
        .expect("failed", "trigger denied", "401 Unauthorized (invalid_client)")
        .expect("failed", "trigger down", "Connection refused")
        .expect("ok", "trigger mutual", "TLS is verified")
        .expect("failed", "trigger untrusted", "certificate verify failed");
    assert_eq!((receiver.requests().len(), received.lock().unwrap().len()), (0, 0));
    assert_eq!(listing(workspace.dir()), before);

    // Alone, since the server takes one connection at a time, and its refusal is waited for only briefly.
    workspace.configure(&format!("triggers: [{}]", triggers[5]));
    Report::of(&workspace, &[]).expect("failed", "trigger nameless", "certificate");
}

#[test]
fn systems_that_never_answer_cost_two_time_outs_and_stop_no_other_check() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (silent, workspace) = (listener.local_addr().unwrap(), Workspace::orders());
    workspace.edit(
        "semroute.yaml",
        "snapshot: messaging.snapshot.json",
        &format!("snapshot: 'http://{silent}/s.json'"),
    );
    workspace.configure(&format!(
        "kafka: {{brokers: '{silent}'}}
destination: {{brokers: '{silent}'}}
schemaRegistries: {{main: {{url: 'http://{silent}', timeout: 1h}}}}
providers: [{{name: tools, mcp: {{url: 'http://{silent}'}}}}]
triggers:
  - {{name: hook, route: placed, webhook: {{url: 'https://{silent}'}}}}
  - {{name: flow, route: placed, temporal: {{url: 'http://{silent}', taskQueue: q, workflowType: W}}}}"
    ));
    let (started, report) = (Instant::now(), Report::of(&workspace, &["--timeout", "1s"]));
    // Any one of these systems has a time-out of its own of at least ten seconds.
    assert!(started.elapsed() < Duration::from_secs(9), "{:?}", started.elapsed());
    for about in
        ["login kafka", "login destination", "snapshot authorities", "registry main", "trigger hook", "trigger flow"]
    {
        report.expect("failed", about, "");
    }
    assert!(report.with_result("failed").iter().any(|line| line.starts_with("provider ")));
}

#[test]
fn a_snapshot_server_is_asked_for_its_files_and_its_time() {
    let workspace = workspace_with("");
    let (snapshot, lead) = (workspace.read("messaging.snapshot.json"), Arc::new(Mutex::new((0, 0))));
    let told = lead.clone();
    let server = StandIn::start(move |request| {
        let (seconds, age) = *told.lock().unwrap();
        let date = (Timestamp::now() + SignedDuration::from_secs(seconds)).strftime("%a, %d %b %Y %T GMT").to_string();
        let status = if request.header_text("authorization") == Some("Bearer hunter2") { 200 } else { 401 };
        Response::new(status, snapshot.clone()).header("date", &date).header("age", &age.to_string())
    });
    let (clock, place) = (
        format!("clock {}", server.url("")),
        format!("snapshot: '{}'\n    auth: {{token: hunter2}}", server.url("/s")),
    );
    workspace.edit("semroute.yaml", "snapshot: messaging.snapshot.json", &place);
    Report::of(&workspace, &[])
        .expect("ok", "snapshot urn:example:registry:shop", "snapshot 1 is verified")
        .expect("ok", &clock, "")
        .expect_failures(0);
    for (seconds_and_age, result, words) in
        [((100, 0), "warning", "ahead of"), ((-900, 0), "failed", "behind"), ((-900, 900), "ok", "within")]
    {
        *lead.lock().unwrap() = seconds_and_age;
        Report::of(&workspace, &[]).expect(result, &clock, words);
    }
    workspace.edit(
        "semroute.yaml",
        "auth: {token: hunter2}",
        "auth: {token: hunter2}\n    heartbeat: {file: absent.json}",
    );
    Report::of(&workspace, &[]).expect("failed", "snapshot urn:example:registry:shop", "semroute heartbeat");
    workspace.edit("semroute.yaml", "token: hunter2", "token: wrong");
    Report::of(&workspace, &[]).expect("failed", "snapshot authorities", "401 Unauthorized");
}

#[test]
#[ignore = "needs Apicurio: run scripts/test"]
fn a_registry_is_tried_and_a_routes_schema_is_not_registered() {
    let (registry, website) = (setting("REGISTRY"), StandIn::start(|_| Response::new(404, "<html>")));
    let locked = StandIn::start(|_| Response::json(401, json!({"error_code": 401})));
    let workspace = workspace_with(&format!(
        "schemaRegistries: {{main: {{url: '{registry}'}}}}
routes:
  - {{name: placed, concept: 'shop:event/order-placed', topic: $PREFIX.out, payload: normalized, format: avro}}
  - {{name: strict, concept: 'shop:event/order-placed', topic: $PREFIX.strict, payload: normalized, format: avro, register: false}}"
    ));
    Report::of(&workspace, &[])
        .expect("ok", "registry main", "lets semroute read")
        .expect("unchecked", "registry route placed", "would take")
        .expect("failed", "registry route strict", "semroute schemas register")
        .expect_failures(1);
    assert!(!http::get(&format!("{registry}/subjects")).text().contains(&workspace.prefix));
    workspace.run(&["schemas", "register"]);
    Report::of(&workspace, &[]).expect("ok", "registry route strict", "with schema id").expect_failures(0);

    let login = "auth: {username: me, password: hunter2}";
    let (website, locked) = (website.url(""), locked.url(""));
    let workspace = workspace_with(&format!(
        "schemaRegistries: {{site: {{url: '{website}'}}, locked: {{url: '{locked}', {login}}}}}"
    ));
    Report::of(&workspace, &[]).expect("failed", "registry site", "404").expect("failed", "registry locked", "401");
}

#[test]
fn a_provider_lists_its_tools_and_none_is_called() {
    let operation = json!({"post": {"operationId": "ship", "responses": {"204": {"description": "done"}}}});
    let document = json!({"openapi": "3.1.0", "info": {"title": "t", "version": "1"}, "paths": {"/ship": operation}});
    let service = StandIn::start(move |_| Response::json(200, document.clone()));
    let requires = "requires: {action: 'shop:action/ship', object: 'shop:entity/order'}";
    let workspace = workspace_with(&format!(
        "routes: [{{name: placed, concept: 'shop:event/order-placed', topic: out, payload: normalized}}]
providers:
  - {{name: api, openapi: {{document: '{}', url: '{}'}}}}
  - {{name: gone, mcp: {{url: 'http://127.0.0.1:{}'}}}}
triggers:
  - {{name: lost, route: placed, capability: {{{requires}, providers: [api]}}}}
  - {{name: blind, route: placed, capability: {{{requires}}}}}",
        service.url("/openapi.json"),
        service.url(""),
        free_port()
    ));
    Report::of(&workspace, &[])
        .expect("ok", "provider api", "it lists 1 tool(s)")
        .expect("failed", "provider gone", "cannot be listed")
        .expect("failed", "trigger lost", "semroute capability match")
        .expect("unchecked", "trigger blind", "the tools of gone are unknown");
    let requests: Vec<_> =
        service.requests().into_iter().map(|request| format!("{} {}", request.method, request.url)).collect();
    assert_eq!(requests, ["GET /openapi.json"]);
}

#[test]
#[ignore = "needs Temporal: run scripts/test"]
fn temporal_is_asked_for_the_namespace() {
    let [grpc, port] = [free_port(), free_port()].map(|port| port.to_string());
    let arguments = ["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", &grpc, "--http-port", &port];
    let _server = Process::spawn(Command::new(setting("TEMPORAL")).args(arguments));
    let workflows = Request::new("GET", &format!("http://127.0.0.1:{port}/api/v1/namespaces/default/workflows"));
    eventually("Temporal", || http::try_send(&workflows).is_ok_and(|answer| answer.status == 200));
    let triggers = [("right", &port, "default"), ("typo", &port, "defualt"), ("grpc", &grpc, "default")].map(
        |(name, port, namespace)| {
            let target =
                format!("url: 'http://127.0.0.1:{port}', namespace: {namespace}, taskQueue: q, workflowType: W");
            format!("{{name: {name}, route: placed, temporal: {{{target}}}}}")
        },
    );
    Report::of(&workspace_with(&format!("triggers: [{}]", triggers.join(", "))), &[])
        .expect("ok", "trigger right", "has the namespace default")
        .expect("failed", "trigger typo", "has no namespace defualt")
        .expect("failed", "trigger grpc", "gRPC port")
        .expect("ok", &format!("clock http://127.0.0.1:{port}"), "within");
}
