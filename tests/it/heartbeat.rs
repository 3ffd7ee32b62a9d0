//! A router behind a cache that keeps files back stops, where it would have gone by an old mapping.

use crate::{
    release::{audited, ids_on, listed, retyped},
    support::{Browser, Kafka, Process, Response, StandIn, Workspace, eventually, order},
};

const PUBLISHED: [&str; 4] = ["messaging.snapshot.json", "--revocations", "messaging.revocations.json", "--key"];

fn heartbeat<'a>(key: &'a str, rest: &[&'a str]) -> Vec<&'a str> {
    [&["heartbeat"], &PUBLISHED[..], &[key, "--out", "heartbeat.json"], rest].concat()
}

/// The router reads the snapshot from `cache/`, which passes it on only when told to.
fn behind_a_cache(within: &str) -> Workspace {
    let workspace = Workspace::orders();
    workspace.run(&["keygen", "oncall"]);
    workspace.write("catalog/pings.yaml", "mappings: [{id: pings, match: {type: ping}, ignore: true}]");
    workspace.sign();
    pass_on(&workspace);
    let keys = format!("revocationKeys: [oncall.pub]\n    heartbeat: {{file: heartbeat.json, within: {within}}}");
    workspace.edit("semroute.yaml", "snapshot: ", &format!("refresh: 100ms\n    {keys}\n    snapshot: cache/"));
    workspace.configure(
        "waitFor: 300ms
routes:
  - {name: placed, concept: shop:event/order-placed, topic: $PREFIX.out}
  - {name: counted, concept: shop:event/order-placed, topic: $PREFIX.stats, risk: read-only}",
    );
    workspace
}

fn pass_on(workspace: &Workspace) {
    workspace.copy(&workspace.path("messaging.snapshot.json"), "cache/messaging.snapshot.json");
}

#[test]
#[ignore = "needs Kafka, Node and Chromium: run scripts/test"]
fn only_read_only_routes_are_served_unless_a_fresh_heartbeat_vouches_for_the_files_in_force() {
    let (kafka, workspace) = (Kafka::shared(), behind_a_cache("4s"));
    let input = workspace.topic("in");
    kafka.create_topic(&input, 1);
    let mut service = workspace.start();
    let is_stale = || service.metric("semroute_trust_heartbeat_stale", &[]) == 1.0;
    let held = || listed(&workspace, "quarantine", &["--reason", "semantic_registry_stale"]);
    // The gauge lags by up to a second. Until it has fallen, its 1 says nothing of the next staleness.
    let recovers_with_routed = |count| {
        kafka.wait_for(&workspace.topic("out"), count);
        eventually("trust to be fresh", || !is_stale());
    };

    // With none at all. What the old snapshot would ignore is not dropped either.
    kafka.produce(&[order(&input, 1), retyped(order(&input, 2), "ping")]);
    eventually("both to be held", || held() == ["1", "2"]);
    assert_eq!((ids_on(&kafka, &workspace, "stats"), ids_on(&kafka, &workspace, "out").len()), (vec!["1".into()], 0));
    assert!(is_stale() && service.get("/v1/status").text().contains("heartbeat_stale"));
    let browser = Browser::at(&service.url("/"));
    browser.open("#trust");
    browser.sees("[aria-label=Heartbeat]", "no heartbeat of urn:example:registry:shop is verified");
    drop(browser);

    let mut writer = Process::spawn(&mut workspace.command(&heartbeat("oncall.key", &["--every", "200ms"])));
    recovers_with_routed(1);
    eventually("the quarantine to be empty", || held().is_empty());

    // The cache keeps a snapshot back, and passes the heartbeat on.
    workspace.sign();
    eventually("trust to be stale", is_stale);
    kafka.produce(&[order(&input, 3)]);
    eventually("the event to be held", || held() == ["3"]);
    workspace.run(&["quarantine", "show", "3"]).expect_text("asks for snapshot 3, and 2 is in force");
    pass_on(&workspace);
    recovers_with_routed(2);

    // Renewals bring no new policy, and their end is noticed by the clock alone.
    let generation = || service.get("/v1/status").json_body()["generation"].as_u64().unwrap();
    let before = generation();
    let signed_at = || service.get("/v1/authorities").json_body()["items"][0]["heartbeat"]["createdAt"].to_string();
    let first = signed_at();
    eventually("a renewal", || signed_at() != first);
    assert!(writer.terminate().success());
    eventually("the heartbeat to age", is_stale);
    kafka.produce(&[order(&input, 4)]);
    eventually("the event to be held", || held() == ["4"]);

    workspace.run(&["keygen", "stranger"]);
    workspace.run(&heartbeat("stranger.key", &[]));
    eventually("the refusal", || {
        audited(&kafka, &workspace, "heartbeat.refused").iter().any(|one| one["reason"] == "signature_invalid")
    });
    assert_eq!(held(), ["4"]);
    let _writer = Process::spawn(&mut workspace.command(&heartbeat("board.key", &["--every", "200ms"])));
    recovers_with_routed(3);
    assert_eq!(generation(), before);
    service.stop();
    for topic in ["out", "stats"] {
        assert_eq!(ids_on(&kafka, &workspace, topic), ["1", "3", "4"]);
    }
}

#[test]
fn the_writer_never_steps_back_and_check_and_explain_know_of_its_file() {
    let workspace = behind_a_cache("5m");
    let outcome = || workspace.explain(&[order(&workspace.topic("in"), 1)])[0]["outcome"].to_string();
    workspace.run(&["check"]).expect_text("no heartbeat of urn:example:registry:shop is verified");
    assert_eq!(outcome(), "\"waiting\"");
    let written = &workspace.run(&heartbeat("oncall.key", &["--json"])).json()[0];
    assert_eq!([&written["snapshotSequence"], &written["revocationsSequence"]], [2, 1]);
    assert_eq!(outcome(), "\"routed\"");

    workspace.sign();
    workspace.run(&heartbeat("oncall.key", &[]));
    let listless = ["heartbeat", "messaging.snapshot.json", "--key", "oncall.key", "--out", "heartbeat.json"];
    workspace.fail(&listless).expect_text("vouches for a revocation list too");
    let rolled_back =
        [&["heartbeat", "cache/messaging.snapshot.json"], &PUBLISHED[1..], &["oncall.key", "--out"]].concat();
    let onto = |out| workspace.fail(&[&rolled_back[..], &[out]].concat());
    onto("heartbeat.json").expect_text("has sequence 2, and heartbeat.json already asks for 3");
    for precious in ["board.key", "messaging.snapshot.json", "messaging.revocations.json"] {
        onto(precious).expect_text("is no heartbeat, and is not overwritten");
    }
    workspace.edit("semroute.yaml", "within: 5m", "within: 0s");
    workspace.fail(&["check"]).expect_text("`within` is at least 1s");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_trigger_that_changes_state_waits_while_a_revocation_may_be_kept_from_it() {
    let (kafka, workspace, receiver) =
        (Kafka::shared(), behind_a_cache("5m"), StandIn::start(|_| Response::new(200, "")));
    kafka.create_topic(&workspace.topic("in"), 1);
    kafka.produce(&[order(&workspace.topic("in"), 1)]);
    workspace.run(&heartbeat("oncall.key", &[]));
    workspace.run(&["run", "--until-end"]);
    workspace.sign();
    workspace.run(&heartbeat("oncall.key", &[]));
    let trigger = |route| {
        format!(
            "{{name: {route}, route: {route}, start: earliest, maxBackoff: 200ms, webhook: {{url: \"{}\"}}}}",
            receiver.url(&format!("/{route}"))
        )
    };
    workspace.configure(&format!("triggers: [{}, {}]", trigger("placed"), trigger("counted")));
    let service = workspace.start();
    let called = || Vec::from_iter(receiver.requests().into_iter().map(|request| request.url));
    eventually("one trigger to wait, and the other to deliver", || {
        service.metric("semroute_trigger_waiting", &[("trigger", "placed")]) == 1.0 && called() == ["/counted"]
    });
    pass_on(&workspace);
    eventually("the call", || called() == ["/counted", "/placed"]);
}
