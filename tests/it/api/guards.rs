use std::{
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::json;

use super::*;
use crate::support::{PATIENCE, Request};

fn with_http(keys: &str) -> Workspace {
    let workspace = Workspace::example();
    workspace.configure(&format!("http: {{listen: '${{TEST_LISTEN:-127.0.0.1:0}}', {keys}}}"));
    workspace
}

fn begin(service: &Service, text: &str) -> TcpStream {
    let mut socket = TcpStream::connect(&service.address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(text.as_bytes()).unwrap();
    socket
}

/// All that the server says until it closes the connection.
fn rest(mut socket: TcpStream) -> String {
    let mut answer = Vec::new();
    if let Err(error) = socket.read_to_end(&mut answer) {
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset, "the connection stayed open");
    }
    String::from_utf8_lossy(&answer).into_owned()
}

#[test]
fn off_loopback_no_token_means_no_start() {
    let workspace = Workspace::example();
    workspace.fail(&["serve", "--listen", "0.0.0.0:0"]).expect_text("`http.token`");
    workspace.configure("http: {listen: '0.0.0.0:0'}");
    for command in ["serve", "run"] {
        workspace.fail(&[command]).expect_text("`http.token`");
    }
    workspace.configure("http: {listen: '0.0.0.0:0', token: '${UNSET_TOKEN:-}'}");
    workspace.fail(&["serve"]).expect_text("empty");
    workspace.configure("http: false");
    workspace.fail(&["serve"]).expect_text("`http: false`");
}

#[test]
fn every_operation_needs_the_token_and_no_probe_does() {
    let workspace = with_http("token: open-sesame");
    let mut service = serve(&workspace);
    let ask = |method: &str, path: &str, credentials: &str| {
        http::send(&Request::new(method, &service.url(path)).header("authorization", credentials))
    };
    let document = ok(ask("GET", "/v1/openapi.json", "bearer open-sesame"));
    for (path, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            let path = path.replace("{id}", AUTHORITY);
            for wrong in ["", "Bearer", "Bearer open-sesam", "Bearer open-sesame2", "Basic open-sesame"] {
                refused(ask(&method, &path, wrong), 401, "unauthorized");
            }
            let answer = ask(&method, &path, "Bearer open-sesame");
            assert!(answer.status != 401 && !answer.text().contains("open-sesame"), "{path}");
        }
    }
    for path in ["/healthz", "/readyz", "/metrics", "/", "/console/main.js"] {
        assert_eq!(service.get(path).status, 200, "{path}");
    }
    service.stop();
    assert!(!service.log().contains("open-sesame"));
}

#[test]
fn on_loopback_a_foreign_host_is_refused() {
    let workspace = with_http("hosts: [console.example]");
    let service = serve(&workspace);
    let ask = |path: &str, host: &str| http::send(&Request::new("GET", &service.url(path)).header("host", host));
    for path in ["/", "/metrics", "/v1/status"] {
        for foreign in ["other.example", "localhost.other.example", "127.0.0.1.other.example:80", "192.0.2.1"] {
            refused(ask(path, foreign), 403, "host_refused");
        }
        for ours in ["localhost:9", "LOCALHOST", "127.0.0.1", "[::1]:8480", "console.example:443"] {
            assert_eq!(ask(path, ours).status, 200, "{ours}");
        }
    }
    assert!(service.get("/").header_text("content-security-policy").unwrap().starts_with("default-src 'none';"));
}

#[test]
fn a_wrong_request_is_told_its_fault() {
    let workspace = Workspace::example();
    let service = serve(&workspace);
    let send = |path: &str, body: &str| http::send(&Request::new("POST", &service.url(path)).body(body));
    let faults = [
        (service.get("/v1/concepts?knid=event"), "`knid`"),
        (service.get("/v1/concepts?limit=0"), "between 1 and 1000"),
        (service.get("/v1/resolve"), "`text`"),
        (post(&service, "/v1/resolve", json!({"text": "a".repeat(1001)})), "1000 characters"),
        (post(&service, "/v1/validate", json!({"concepts": ["msg:a", true]})), "concepts[1]"),
        (post(&service, "/v1/validate", json!({"concepts": vec!["msg:a"; 1001]})), "from 1 to 1000 concepts"),
        (send("/v1/validate", "{\n\"concepts\": [,"), "line 2"),
        (send("/v1/validate", &format!("{{\"concepts\": {}", "[".repeat(10_000))), "recursion limit"),
        (send("/v1/explain", &"{\"specversion\": \"1.0\"}\n".repeat(101)), "101 events"),
    ];
    for (answer, fault) in faults {
        let error = refused(answer, 400, "invalid_request");
        assert!(error["message"].as_str().unwrap().contains(fault), "{error} should name {fault}");
    }
    refused(service.get("/v1/nothing"), 404, "not_found");
    refused(send("/v1/concepts", ""), 405, "method_not_allowed");
}

#[test]
fn a_request_past_the_limits_is_refused_before_it_ends() {
    let workspace = with_http("timeout: 1h");
    let service = serve(&workspace);
    let start = "POST /v1/validate HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n";
    let declared = rest(begin(&service, &format!("{start}content-length: 1000000000\r\n\r\n")));
    let chunked =
        rest(begin(&service, &format!("{start}transfer-encoding: chunked\r\n\r\nfffff\r\n{}", " ".repeat(65_537))));
    for answer in [declared, chunked] {
        assert!(answer.starts_with("HTTP/1.1 413") && answer.contains("request_too_large"), "{answer}");
    }
    assert!(rest(begin(&service, &format!("{start}padding: {}", "x".repeat(65_536)))).starts_with("HTTP/1.1 431"));
}

#[test]
fn a_slow_client_is_cut_off() {
    let workspace = with_http("timeout: 1s");
    let service = serve(&workspace);
    let silent = begin(&service, "");
    let in_headers = begin(&service, "GET /v1/status HTTP/1.1\r\nhost: loc");
    let in_body = begin(&service, "POST /v1/explain HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\n\r\n{");
    assert_eq!((rest(silent), rest(in_headers)), Default::default());
    let answer = rest(in_body);
    assert!(answer.starts_with("HTTP/1.1 408") && answer.contains("request_timeout"), "{answer}");
}

#[test]
fn idle_connections_make_room_for_a_probe() {
    let workspace = with_http("timeout: 1h");
    let service = serve(&workspace);
    let mut idle: Vec<_> = (0..520).map(|_| begin(&service, "GET /")).collect();
    assert_eq!(service.get("/healthz").status, 200);
    assert_eq!(rest(idle.remove(0)), "");
}

#[test]
fn a_head_past_the_limit_gets_431_however_it_is_split() {
    let workspace = with_http("timeout: 1h");
    let service = serve(&workspace);
    let status = |head: &str, piece: usize| {
        let mut socket = begin(&service, "");
        socket.set_nodelay(true).unwrap();
        for piece in head.as_bytes().chunks(piece) {
            socket.write_all(piece).unwrap();
            // By the time that another connection is answered, the server has had its turn to read this piece.
            assert_eq!(service.get("/healthz").status, 200);
        }
        rest(socket)[9..12].to_owned()
    };
    let head = |query: &str, headers: &str| {
        format!("GET /healthz?{query} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n{headers}\r\n")
    };
    let padding = |bytes: usize| format!("padding: {}\r\n", "x".repeat(bytes - 11));
    let room = (64 << 10) - head("", "").len();
    for piece in [1 << 20, 60 << 10, 50 << 10, 8 << 10, 3000] {
        assert_eq!(status(&head("", &padding(room)), piece), "200", "in pieces of {piece}");
        for large in [
            head("", &padding(room + 1)),
            head("", &padding(100 << 10)),
            head("", &padding(2 << 10).repeat(50)),
            head(&"x".repeat(100 << 10), ""),
        ] {
            assert_eq!(status(&large, piece), "431", "{} bytes in pieces of {piece}", large.len());
        }
    }
}
