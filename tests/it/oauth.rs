//! OAuth client credentials for registries, snapshot URLs and triggers. `capabilities::logins` has the providers.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use serde_json::json;

use crate::{
    payloads::shop::{O_1, ORDER, allowing, event, framed, map, shop, version},
    registry::stand_in::Registry,
    support::{Issuer, Kafka, Response, StandIn, Workspace, eventually},
    triggers::{orders_with, place, wait_for_delivered},
};

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_registry_and_a_snapshot_url_get_tokens_that_are_renewed_before_they_expire() {
    let (kafka, issuer) = (Kafka::shared(), Issuer::start(Duration::from_secs(3)));
    let registry = Registry::start(&[version("orders", 1, 1, ORDER)]);
    registry.fail(issuer.guard());
    let mut in_body = issuer.auth(Issuer::SECRET);
    in_body["oauth"]["secretIn"] = json!("body");
    in_body["oauth"]["parameters"] = json!({"audience": "schemas"});
    let workspace = shop(json!({"main": {"url": registry.url(), "auth": in_body}}));
    map(&workspace, json!({"placed": allowing("orders", ">=1")}));

    static REFUSED: AtomicUsize = AtomicUsize::new(0);
    let (guard, file) = (issuer.guard(), workspace.read("messaging.snapshot.json"));
    let files = StandIn::start(move |request| {
        let refusal = guard(request).inspect(|_| _ = REFUSED.fetch_add(1, Ordering::Relaxed));
        refusal.unwrap_or_else(|| Response::new(200, file.clone()))
    });
    let keys = format!("{}\n    refresh: 50ms\n    auth: {}", files.url("/snapshot"), issuer.auth(Issuer::SECRET));
    workspace.edit("semroute.yaml", "messaging.snapshot.json", &keys);
    kafka.create_topic(&workspace.topic("in"), 1);
    let mut service = workspace.start();
    let tokens_sent = || {
        let mut sent: Vec<_> =
            files.requests().iter().map(|one| one.header_text("authorization").map(str::to_owned)).collect();
        sent.dedup();
        sent.len()
    };
    eventually("the first token to have expired", || tokens_sent() >= 3);
    kafka.produce(&[event(&workspace, "placed", framed(1, O_1))]);
    kafka.wait_for(&workspace.topic("json"), 1);
    service.stop();
    assert_eq!(REFUSED.load(Ordering::Relaxed), 0);
    assert!(files.requests().len() > 2 * tokens_sent(), "a token serves many requests");
    let forms: Vec<_> =
        issuer.server.requests().into_iter().map(|request| String::from_utf8(request.body).unwrap()).collect();
    assert!(forms.iter().all(|form| form.contains("scope=a+b")));
    assert!(forms.iter().any(|form| form.contains("audience=schemas") && form.contains("client_secret=")));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_trigger_outlives_a_revoked_token_and_a_rotated_secret_and_shows_neither() {
    let issuer = Issuer::start(Duration::from_secs(3600));
    let guard = issuer.guard();
    let receiver = StandIn::start(move |request| match request.json_body()["id"].as_str() {
        Some("41") => Response::new(400, format!("you sent {:?}", request.header_text("authorization"))),
        _ => guard(request).unwrap_or_else(|| Response::new(204, "")),
    });
    let webhook = json!({"url": receiver.url("/"), "auth": issuer.auth("${file:secret}")});
    let (workspace, kafka) =
        orders_with(&[&format!("{{name: t, route: placed, maxBackoff: 200ms, backoff: 50ms, webhook: {webhook}}}")]);
    workspace.write("secret", Issuer::SECRET);
    let mut service = workspace.start();
    place(&workspace, &kafka, 0..20);
    wait_for_delivered(&service, "t", 20);
    assert_eq!(issuer.issued(), 1, "calls at once share a fetch");

    issuer.revoke_all();
    place(&workspace, &kafka, 20..40);
    wait_for_delivered(&service, "t", 40);
    assert_eq!(issuer.issued(), 2);
    assert_eq!(service.metric("semroute_trigger_attempts_total", &[("result", "failed")]), 0.0);

    issuer.set_secret("the-next-secret");
    issuer.revoke_all();
    place(&workspace, &kafka, 40..42);
    service.wait_for_log("401 Unauthorized (invalid_client): check the client id, secret and scope");
    workspace.write("secret", "the-next-secret\n");
    wait_for_delivered(&service, "t", 41);
    let cause = kafka.wait_for(&workspace.topic("dead-letter"), 1)[0].header_text("__dlq.errors.message").unwrap();
    assert!(cause.contains("Bearer ***"), "{cause}");
    service.stop();
    assert!(["access-token", "s3cret", "next-secret"].iter().all(|secret| !service.log().contains(secret)));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_target_that_refuses_every_token_does_not_cost_one_for_each_call() {
    let (issuer, receiver) = (Issuer::start(Duration::from_secs(3600)), StandIn::start(|_| Response::new(401, "")));
    let webhook = json!({"url": receiver.url("/"), "auth": issuer.auth(Issuer::SECRET)});
    let (workspace, kafka) =
        orders_with(&[&format!("{{name: t, route: placed, backoff: 5ms, maxBackoff: 5ms, webhook: {webhook}}}")]);
    let _service = workspace.start();
    place(&workspace, &kafka, 0..10);
    eventually("many calls", || receiver.requests().len() >= 200);
    assert!(issuer.issued() <= 10, "{}", issuer.issued());
}

#[test]
fn check_names_what_is_wrong_with_a_login_and_not_its_secret() {
    let workspace = Workspace::orders();
    let oauth = "tokenUrl: 'https://id.example/token', clientId: a, clientSecret: hunter2";
    for (keys, cause) in [
        (format!("auth: {{token: hunter2, oauth: {{{oauth}}}}}"), "either"),
        (format!("auth: {{oauth: {{{oauth}}}}}, headers: {{Authorization: hunter2}}"), "is set twice"),
        (format!("auth: {{oauth: {{{}}}}}", oauth.replace("https://", "")), "`oauth.tokenUrl` is no URL"),
        (format!("auth: {{oauth: {{{oauth}, parameters: {{client_secret: hunter2}}}}}}"), "keys of their own"),
        (format!("auth: {{oauth: {{{oauth}, tls: {{ca: none.pem}}}}}}"), "none.pem"),
        ("auth: {token: '${file:none}'}".into(), "there is no file `none`"),
    ] {
        workspace.configure(&format!(
            "triggers: [{{name: t, route: placed, webhook: {{url: 'https://a.example', {keys}}}}}]"
        ));
        let refused = workspace.fail(&["check"]).expect_text(cause);
        assert!(!(refused.stdout + &refused.stderr).contains("hunter2"), "{cause}");
    }
}
