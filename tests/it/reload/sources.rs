//! Edits of `inputs`, `ingress` and `schemaRegistries`, with work under way.

use super::{config::wait_for_reloads, *};
use crate::{
    payloads::shop::{O_1, ORDER, allowing, event, framed, map, shop, version},
    registry::stand_in::Registry,
    support::{Proxy, Request, Response, http, setting},
};

/// Its session outlasts the test.
const STATIC_MEMBER: &str = "group.instance.id: one, session.timeout.ms: 280000";

fn ids(workspace: &Workspace, topic: &str) -> Vec<usize> {
    let records = Kafka::shared().read(&workspace.topic(topic));
    let mut ids: Vec<_> = records.iter().map(|record| record.attribute("id").unwrap().parse().unwrap()).collect();
    ids.sort_unstable();
    ids
}

fn edit_inputs_under_load(guarantee: &str, properties: &str) {
    let (kafka, workspace) = (Kafka::shared(), orders());
    let (first, second) = (workspace.topic("in"), workspace.topic("second"));
    kafka.create_topic(&second, 3);
    workspace.configure(&format!(
        "guarantee: {guarantee}\nworkers: 2\nkafka: {{brokers: '{}', properties: {{{properties}}}}}",
        setting("KAFKA")
    ));
    let mut service = workspace.start();
    let (done, mut sent) = (AtomicBool::new(false), 0);
    let routed = || service.metric("semroute_events_total", &[("outcome", "routed")]);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) && sent < 200_000 {
                let topic = |number: usize| if number.is_multiple_of(2) { &first } else { &second };
                kafka.produce(&(sent..sent + 20).map(|number| order(topic(number), number)).collect::<Vec<_>>());
                sent += 20;
                assert_eq!(service.get("/readyz").status, 200);
                std::thread::sleep(Duration::from_millis(20));
            }
        });
        let edits = [
            "[{topic: $PREFIX.in}, {topic: $PREFIX.second}]",
            "[{topic: $PREFIX.second, order: key}]",
            "[{topic: $PREFIX.in, dedupe: {within: 1h}}, {pattern: $PREFIX.sec}]",
        ];
        for (count, inputs) in (1..).zip(edits) {
            workspace.configure(&format!("inputs: {inputs}"));
            wait_for_reloads(&service, "accepted", count);
            let (before, offsets) = (routed(), kafka.committed(workspace.group(), &first));
            let ends = kafka.end_offsets(&second);
            eventually("the new readers to route", || {
                let committed = kafka.committed(workspace.group(), &second);
                routed() > before && committed.iter().zip(&ends).all(|(at, end)| at.unwrap_or(0) >= *end)
            });
            assert!(count != 2 || kafka.committed(workspace.group(), &first) == offsets, "a removed input is read");
        }
        done.store(true, Ordering::Relaxed);
    });
    kafka.produce(&[order(&first, sent), order(&first, sent)]);
    [&first, &second].into_iter().for_each(|topic| kafka.wait_until_consumed(workspace.group(), topic));
    eventually("no problem to be left", || service.get("/v1/status").json_body()["problems"] == json!([]));
    service.stop();
    assert_eq!(ids(&workspace, "out"), Vec::from_iter(0..=sent));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn inputs_are_edited_under_load_and_nothing_is_lost_or_repeated() {
    edit_inputs_under_load("at-least-once", "");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn inputs_are_edited_under_exactly_once_and_the_consumer_protocol() {
    edit_inputs_under_load("exactly-once", "group.protocol: consumer");
}

/// The group gives a static member that comes back its old partitions, and does not rebalance by itself.
#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_static_members_inputs_are_edited() {
    edit_inputs_under_load("exactly-once", STATIC_MEMBER);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_static_member_that_is_restarted_rebalances_only_for_other_inputs() {
    let (kafka, workspace) = (Kafka::shared(), orders());
    let (first, second) = (workspace.topic("in"), workspace.topic("second"));
    kafka.create_topic(&second, 1);
    workspace
        .configure(&format!("workers: 1\nkafka: {{brokers: '{}', properties: {{{STATIC_MEMBER}}}}}", setting("KAFKA")));
    let both = "{topic: $PREFIX.in}, {topic: $PREFIX.second}";
    let runs = [
        ("{topic: $PREFIX.in}", &first, false),
        (both, &second, true),
        (both, &first, false),
        ("{topic: $PREFIX.second}", &second, true),
    ];
    for (number, (inputs, topic, joins_anew)) in runs.into_iter().enumerate() {
        workspace.configure(&format!("inputs: [{inputs}]"));
        if !inputs.contains(".in") {
            kafka.produce(&[order(&first, 99)]);
        }
        kafka.produce(&[order(topic, number)]);
        let mut service = workspace.start();
        kafka.wait_until_consumed(workspace.group(), topic);
        service.stop();
        assert_eq!(service.log().contains("joins anew"), joins_anew, "{inputs}");
    }
    assert_eq!(ids(&workspace, "out"), [0, 1, 2, 3]);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn under_start_latest_no_event_that_the_ingress_has_accepted_is_skipped() {
    let (kafka, workspace) = (Kafka::shared(), orders());
    let path = |name| format!("{{path: /{name}, topic: $PREFIX.{name}, verify: {{scheme: none}}}}");
    workspace.configure(&format!("start: latest\ningress: [{}]", path("in")));
    let mut service = Service::spawn(&mut workspace.command(&["run"]));
    service.wait_for_log("serving HTTP");
    let post_until_accepted = |path: &str, numbers: std::ops::Range<usize>| {
        for number in numbers {
            let request =
                Request::new("POST", &service.url(path)).header("content-type", "application/cloudevents+json");
            let request = request.body(order("", number).json().to_string());
            eventually("a 202", || (0..50).any(|_| http::send(&request).status == 202));
        }
    };
    post_until_accepted("/in", 0..20);
    workspace
        .configure(&format!("ingress: [{}]\ninputs: [{{topic: $PREFIX.in}}, {{topic: $PREFIX.new}}]", path("new")));
    post_until_accepted("/new", 20..40);
    kafka.wait_for(&workspace.topic("out"), 40);
    assert_eq!(ids(&workspace, "out"), Vec::from_iter(0..40));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_edit_of_inputs_that_cannot_work_leaves_the_old_ones_read() {
    let (kafka, workspace) = (Kafka::shared(), orders());
    kafka.create_topic_with(&workspace.topic("identities"), 1, &[("cleanup.policy", "compact")]);
    let mut service = workspace.start();
    for (edit, cause) in [
        ("inputs: []", "there are no `inputs` left"),
        ("inputs: [{topic: $PREFIX.in, wrap: unheard-of}]", "unheard-of"),
        ("inputs: [{topic: $PREFIX.in}, {topic: $PREFIX.out}]", "is also an input"),
        ("inputs: [{topic: $PREFIX.in, dedupe: {within: 1h}}]", "cleanup.policy"),
    ] {
        workspace.configure(edit);
        service.wait_for_log(cause);
        send(&workspace, "out");
    }
    assert!(!service.log().contains("handed over"));
    // No file changes.
    kafka.delete_topic(&workspace.topic("identities"));
    wait_for_reloads(&service, "accepted", 1);

    workspace.configure("group: $PREFIX.next\ninputs: [{topic: $PREFIX.elsewhere}]");
    service.wait_for_log("`group`, `inputs` needs a restart");
    kafka.produce(&[order(&workspace.topic("in"), 7)]);
    eventually("the old input to be read", || ids(&workspace, "out").contains(&7));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn ingress_paths_and_their_secrets_change_while_requests_come() {
    let workspace = orders();
    workspace.write("api", "first-token\n");
    workspace.configure("http: {listen: '${TEST_LISTEN}', token: '${file:api}'}");
    let mut service = workspace.start();
    let post = |path: &str, secret: &str, number: usize| {
        let request = Request::new("POST", &service.url(path)).header("authorization", &format!("Bearer {secret}"));
        let body = order("", number).json().to_string();
        http::send(&request.header("content-type", "application/cloudevents+json").body(body)).status
    };
    assert_eq!(post("/a", "old-secret", 0), 404);
    workspace.write("secret", "\u{feff}old-secret\r\n");
    let steady = "{path: /steady, topic: $PREFIX.in, verify: {scheme: none}}";
    let bearer = "verify: {scheme: bearer, secrets: ['${file:secret}']}";
    workspace.configure(&format!("ingress: [{steady}, {{path: /a, topic: $PREFIX.in, {bearer}}}]"));
    eventually("the path to be served", || post("/a", "old-secret", 0) == 202);

    let (done, mut sent) = (AtomicBool::new(false), 3);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) && sent < 10_000 {
                assert_eq!(post("/steady", "", sent), 202);
                sent += 1;
                std::thread::sleep(Duration::from_millis(10));
            }
        });
        workspace.write("secret", "new-secret\n");
        eventually("the new secret to count", || post("/a", "new-secret", 1) == 202);
        assert_eq!(post("/a", "old-secret", 0), 401);
        // One edit brings a path, its topic, the input, and a producer that waits longer.
        let moved = format!("{{path: /b, topic: $PREFIX.new, answerWithin: 20s, {bearer}}}");
        workspace.configure(&format!(
            "ingress: [{steady}, {moved}]\ninputs: [{{topic: $PREFIX.in}}, {{topic: $PREFIX.new}}]"
        ));
        eventually("the new path to be served", || post("/b", "new-secret", 2) == 202);
        assert_eq!(post("/a", "new-secret", 0), 404);
        done.store(true, Ordering::Relaxed);
    });
    Kafka::shared().wait_for(&workspace.topic("out"), sent);

    std::fs::remove_file(workspace.path("secret")).unwrap();
    wait_for_reloads(&service, "refused", 1);
    assert_eq!(post("/b", "new-secret", sent), 202);
    workspace.write("secret", "new-secret");
    workspace.write("api", "second-token\n");
    let status = |token: &str| {
        http::send(&Request::new("GET", &service.url("/v1/status")).header("authorization", &format!("Bearer {token}")))
    };
    eventually("the API's new token to count", || status("second-token").status == 200);
    eventually("no problem to be left", || status("second-token").json_body()["problems"] == json!([]));
    assert_eq!(status("first-token").status, 401);
    Kafka::shared().wait_for(&workspace.topic("out"), sent + 1);
    service.stop();
    assert_eq!(ids(&workspace, "out"), Vec::from_iter(0..=sent));
    assert!(service.log().contains("there is no file `secret`") && !service.log().contains("-secret"));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_registry_is_pointed_elsewhere_added_and_given_a_new_password() {
    let (kafka, other_schema) = (Kafka::shared(), r#"{"type":"record","name":"Other","fields":[]}"#);
    let [right, wrong] =
        [("orders", ORDER), ("others", other_schema)].map(|(name, text)| Registry::start(&[version(name, 1, 1, text)]));
    let (gone, url) = Proxy::for_url(&wrong.url());
    let workspace = shop(json!({"main": {"url": url}}));
    map(&workspace, json!({"placed": allowing("orders", ">=1")}));
    kafka.create_topic(&workspace.topic("in"), 1);
    gone.cut();
    let mut service = workspace.start();
    let send_with_id = |id| kafka.produce(&[event(&workspace, "placed", framed(id, O_1))]);
    let problems = |service: &Service| service.get("/v1/status").json_body()["problems"].to_string();
    send_with_id(1);
    eventually("the status to tell of the registry", || problems(&service).contains("registry"));

    // The new one comes first, so that `main` has another place. Both have the id 1.
    let wants = |token: &'static str| {
        move |request: &Request| (request.header_text("authorization") != Some(token)).then(|| Response::new(401, ""))
    };
    right.fail(wants("Bearer one"));
    workspace.write("token", "one\n");
    let registries =
        json!({"added": {"url": wrong.url()}, "main": {"url": right.url(), "auth": {"token": "${file:token}"}}});
    workspace
        .configure(&format!("schemaRegistries: {registries}\ninputs: [{{topic: $PREFIX.in, schemaRegistry: main}}]"));
    assert_eq!(kafka.wait_for(&workspace.topic("json"), 1)[0].data(), json!({"orderId": "o-1"}));
    eventually("the old registry's problem to end", || problems(&service) == "[]");

    right.fail(wants("Bearer two"));
    right.register(version(
        "orders",
        2,
        2,
        &ORDER.replace("{\"type\":\"record\"", "{\"doc\":\"2\",\"type\":\"record\""),
    ));
    send_with_id(2);
    send_with_id(1);
    service.wait_for_log("401");
    workspace.write("token", "two\n");
    kafka.wait_for(&workspace.topic("json"), 3);
    service.stop();
    let fetches = right.server.requests().into_iter().filter(|request| request.url == "/schemas/ids/1").count();
    assert_eq!(fetches, 1, "a new password keeps the cache");
    assert_eq!(service.log().matches("`inputs` has changed").count(), 1);
    assert_eq!(["dead-letter", "quarantine"].map(|topic| kafka.read(&workspace.topic(topic)).len()), [0, 0]);
}
