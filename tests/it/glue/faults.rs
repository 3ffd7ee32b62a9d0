//! Which of Glue's answers hold an event, and which make it wait.

use serde_json::{Value, json};

use super::stand_in::{Glue, compressed, explain, log_in, plain, registries};
use crate::{payloads::shop::*, support::free_port};

#[track_caller]
fn expect(decision: &Value, reason: &str, words: &str) {
    assert_eq!(decision["reason"], reason, "{decision}");
    assert!(decision["detail"].as_str().unwrap().contains(words), "{} lacks {words:?}", decision["detail"]);
}

#[test]
#[ignore = "needs Python: run scripts/test"]
fn only_available_versions_of_the_configured_registry_count() {
    let (glue, workspace) = (Glue::start(), shop(registries()));
    let ids = ["AVAILABLE", "AVAILABLE", "FAILURE", "PENDING", "DELETING"]
        .map(|status| glue.add("shop", "orders", ORDER, status));
    let foreign = glue.add("other", "orders", ORDER, "AVAILABLE");
    glue.add("shop", "$a#1.b", ORDER, "AVAILABLE");
    glue.add("shop", "last", ORDER, "AVAILABLE");
    let lacking = json!({"allowedSchemas": ([("gone", 1), ("no/name", 1), ("orders", 3), ("orders", 100_001)]
        .map(|(subject, version)| json!({"schemaRegistry": "main", "subject": subject, "version": version})))});
    map(&workspace, json!({"new": allowing("orders", ">=2"), "any": {}, "lacking": lacking}));
    let record = |kind, id: &str| event(&workspace, kind, compressed(id, O_1));
    let cases = [
        (record("new", &ids[0]), "schema_not_allowed", "names orders version 1"),
        (record("any", &ids[2]), "schema_unknown", "orders version 3, which Glue has refused"),
        (record("any", &ids[3]), "schema_unknown", "still checking"),
        (record("any", &ids[4]), "schema_unknown", "has no schema version id"),
        (record("any", &"f".repeat(32)), "schema_unknown", "has no schema version id ffffffff-"),
        (record("any", &foreign), "schema_unknown", "in the Glue registry `other` and not in `shop`"),
        (record("lacking", &ids[1]), "schema_not_allowed", "names orders version 2"),
    ];
    let mut records: Vec<_> = cases.iter().map(|case| case.0.clone()).collect();
    records.extend([record("new", &ids[1]), event(&workspace, "new", O_1)]);
    let decisions = glue.explain(&workspace, &records);
    cases.iter().zip(&decisions).for_each(|((_, reason, words), decision)| expect(decision, reason, words));
    assert_eq!([7, 8].map(|place| &decisions[place]["outcome"]), ["routed"; 2], "the last is bare, and fits");

    let checked = glue.run(&workspace, &["check"]).expect_status(0).expect_text("has no gone version 1");
    checked
        .expect_text("has no no/name version 1")
        .expect_text("has no orders version 3")
        .expect_text("version 100001");
    glue.run(&workspace, &["schemas", "pull", "all"]).expect_status(0).expect_text("4 version(s) of 3 subject(s)");
    assert!(workspace.read("all/orders/2.json").contains(&ids[1]) && workspace.path("all/$a#1.b/1.json").exists());
}

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn doctor_tries_whether_a_schema_may_be_read() {
    let (glue, workspace) = (Glue::start(), shop(registries()));
    map(&workspace, json!({"any": {}}));
    glue.add("shop", "orders", ORDER, "AVAILABLE");
    glue.run(&workspace, &["doctor"]).expect_status(0).expect_text("main: it answers, and lets semroute read");
    glue.control(json!({"denied": ["GetSchemaVersion"]}));
    glue.run(&workspace, &["doctor"]).expect_status(1).expect_text("glue:GetSchemaVersion");
}

#[test]
#[ignore = "needs Python: run scripts/test"]
fn whatever_is_not_about_the_schema_makes_the_event_wait() {
    let (glue, workspace) = (Glue::start(), shop(registries()));
    map(&workspace, json!({"any": {}}));
    let records = [event(&workspace, "any", plain(&glue.add("shop", "orders", ORDER, "AVAILABLE"), O_1))];
    let decide = || glue.explain(&workspace, &records).remove(0);
    let waits = |words: &str| expect(&decide(), "schema_registry_unavailable", words);
    let configure = |keys: Value| {
        let mut all = registries();
        all["main"]["glue"].as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        workspace.configure(&format!("schemaRegistries: {all}"));
    };

    glue.control(json!({"fault": {"times": 2, "status": 400, "type": "com.amazonaws.glue#ThrottlingException"}}));
    assert_eq!(decide()["outcome"], "routed");
    assert_eq!(glue.take_calls(), ["AKIAFIRST GetSchemaVersion"; 3]);
    for (status, kind, words) in [
        (400, Some("ThrottlingException"), "ThrottlingException"),
        (500, Some("InternalServiceException"), "InternalServiceException"),
        (404, None, "404 Not Found"),
        (200, None, "did not answer as Glue does"),
    ] {
        glue.control(json!({"fault": {"times": 99, "status": status, "type": kind}}));
        waits(words);
    }
    glue.control(json!({"fault": null, "denied": ["GetSchemaVersion"]}));
    waits("not authorized to perform: glue:GetSchemaVersion");
    glue.control(json!({"denied": ["GetRegistry"]}));
    let unknown = [event(&workspace, "any", plain(&"f".repeat(32), O_1))];
    expect(&glue.explain(&workspace, &unknown)[0], "schema_unknown", "has no schema version id");
    glue.control(json!({"denied": []}));

    configure(json!({"registry": "shpo"}));
    waits("Glue has no registry `shpo`");
    glue.run(&workspace, &["schemas", "pull", "none"]).expect_status(1).expect_text("Glue has no registry `shpo`");
    configure(json!({"region": "us-east-1"}));
    waits("Glue has no registry `shop` in this account and region");
    configure(json!({"region": null}));
    waits("no AWS region is known");
    let closed = format!("http://127.0.0.1:{}", free_port());
    configure(json!({"endpoint": closed}));
    waits(&closed);
    configure(json!({}));
    let mut command = glue.command(&workspace, &["explain", "--json"]);
    expect(
        &explain(command.env("AWS_ENDPOINT_URL_GLUE", &closed), &records)[0],
        "schema_registry_unavailable",
        &closed,
    );

    log_in(&workspace, "AKIAFIRST", "wrong");
    waits("InvalidSignatureException");
    log_in(&workspace, "AKIAOTHER", "first-secret");
    waits("UnrecognizedClientException");
    workspace
        .write("aws-credentials", "[team]\r\naws_access_key_id=AKIAFIRST\r\naws_secret_access_key=first-secret\r\n");
    waits("gave no credentials");

    workspace.write("aws-config", "[profile team]\nregion=eu-west-1\n");
    configure(json!({"region": null, "profile": "team", "roleArn": "arn:aws:iam::123456789012:role/schemas"}));
    glue.take_calls();
    assert_eq!(decide()["outcome"], "routed");
    assert_eq!(glue.take_calls(), ["ASIAROLE GetSchemaVersion"]);
    glue.control(json!({"keys": {"AKIAFIRST": "first-secret", "ASIAROLE": "another"}}));
    let refused = decide();
    expect(&refused, "schema_registry_unavailable", "InvalidSignatureException");
    assert!(!refused.to_string().contains("token-of-the-role"), "{refused}");
    configure(json!({"profile": "team", "roleArn": "arn:aws:iam::123456789012:role/other"}));
    waits("role/other cannot be assumed");
}
