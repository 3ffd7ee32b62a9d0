//! Logins from files that something else keeps fresh.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use serde_json::json;

use super::broker::{Broker, stop_without_showing};
use crate::{
    secured::admin::administer,
    support::{Response, StandIn, Workspace, free_port},
};

const OAUTHBEARER: &str = "security.protocol: sasl_ssl, sasl.mechanism: OAUTHBEARER";
const URL: &str = "sasl.oauthbearer.token.endpoint.url";
const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";

fn jwt(id: &str, seconds: i64) -> String {
    let claims = json!({"jti": id, "exp": Timestamp::now().as_second() + seconds});
    [json!({"alg": "none"}), claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".")
        + ".signature"
}

pub fn a_token_file_is_read_for_each_login(broker: &Broker) {
    let workspace = broker.workspace(&format!("{OAUTHBEARER}, {URL}: 'file:tokens/kafka jeton é'"), "");
    let [first, second] = ["first", "second"].map(|id| jwt(id, 3600));
    workspace.write("tokens/kafka jeton é", &format!("\u{feff}{first}\r\n\r\n"));
    // It takes any token, so that no refusal prompts the reading.
    broker.judge_by(|_| Ok(()));
    let service = workspace.start();
    broker.expect_routed(&workspace, 0);
    assert_eq!(broker.tokens().last(), Some(&first));

    workspace.write("tokens/kafka jeton é", &second);
    broker.cut_connections();
    let before = broker.tokens().len();
    broker.cut_connections();
    broker.expect_routed(&workspace, 1);
    assert_eq!(broker.tokens()[before..].last(), Some(&second));
    stop_without_showing(service, &[&first, &second]);
}

pub fn an_assertion_is_exchanged_in_both_ways(broker: &Broker) {
    let assertion = jwt("assertion", 3600);
    let as_client = json!({
        "grant_type": "client_credentials",
        "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
        "client_assertion": assertion,
        "client_id": "router",
        "scope": "https://shop.example/.default",
    });
    let as_grant = json!({"grant_type": JWT_BEARER, "assertion": assertion});
    let cases = [
        (
            "sasl.oauthbearer.client.id: router, sasl.oauthbearer.scope: 'https://shop.example/.default'".to_owned(),
            as_client,
        ),
        (format!("sasl.oauthbearer.grant.type: '{JWT_BEARER}'"), as_grant),
    ];
    broker.judge_by(|token| if token == "granted" { Ok(()) } else { Err("invalid_token".to_owned()) });
    for (properties, form) in cases {
        let issuer = StandIn::start(move |request| {
            let sent: BTreeMap<_, _> = url::form_urlencoded::parse(&request.body).collect();
            match json!(sent) == form && request.header_text("authorization").is_none() {
                true => Response::json(200, json!({"access_token": "granted", "expires_in": 3599})),
                false => Response::json(400, json!({"error": "invalid_request"})),
            }
        });
        let endpoint = format!("{URL}: '{}', sasl.oauthbearer.assertion.file: identity", issuer.url("/token"));
        let workspace = broker.workspace(&format!("{OAUTHBEARER}, {endpoint}, {properties}"), "");
        workspace.write("identity", &format!("{assertion}\n"));
        let service = workspace.start();
        broker.expect_routed(&workspace, 0);
        stop_without_showing(service, &[&assertion, "granted"]);
    }
}

pub fn a_rotated_password_counts_for_the_next_connection(broker: &Broker) {
    let scram = "security.protocol: sasl_ssl, sasl.mechanism: SCRAM-SHA-512";
    let workspace =
        broker.workspace(&format!("{scram}, sasl.username: '${{file:user}}', sasl.password: '${{file:password}}'"), "");
    let set = |users: &[(&str, &str)]| {
        let each = users
            .iter()
            .map(|(user, password)| json!({"user": user, "mechanism": "SCRAM-SHA-512", "password": password}));
        administer(&broker.kafka, "scram", &each.collect::<Vec<_>>());
        workspace.write("user", users[0].0);
        workspace.write("password", &format!("{}\n", users[0].1));
    };
    set(&[("blue", "first-password")]);
    let service = workspace.start();
    broker.expect_routed(&workspace, 0);
    set(&[("green", "second-password"), ("blue", "withdrawn")]);
    broker.cut_connections();
    broker.expect_routed(&workspace, 1);
    stop_without_showing(service, &["first-password", "second-password"]);
}

#[test]
fn a_token_file_that_is_no_use_is_named_and_never_quoted() {
    let expired = jwt("old", -60);
    let large = "x".repeat(100_000);
    let cases = [
        (None, "cannot read"),
        (Some(&*expired), "expired at"),
        (Some(" \n"), "is empty"),
        (Some("hunter2\nhunter3"), "one token"),
        (Some(&large), "limit"),
    ];
    std::thread::scope(|scope| {
        for (content, cause) in cases {
            scope.spawn(move || {
                let workspace = Workspace::orders();
                let url = url::Url::from_file_path(workspace.path("the token")).unwrap();
                workspace.configure(&format!(
                    "kafka: {{brokers: '127.0.0.1:{}', properties: {{{OAUTHBEARER}, {URL}: '{url}'}}}}",
                    free_port()
                ));
                content.inspect(|content| workspace.write("the token", content));
                let shown = workspace.fail(&["run"]).stderr;
                let error = shown.lines().last().unwrap();
                assert!(error.contains(cause) && error.contains("/the token"), "{error}");
                assert!(!shown.contains("hunter") && !shown.contains("signature"), "{shown}");
            });
        }
    });
}
