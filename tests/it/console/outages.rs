//! What fails around a router whose brokers are up, and the router itself.

use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering::Relaxed},
};

use serde_json::json;

use super::*;
use crate::{
    payloads::shop::*,
    registry::apicurio::register,
    support::{Process, Proxy, Response, StandIn, certificate, free_port, order, setting},
    triggers::{orders_with, place},
};

#[test]
#[ignore = "needs Kafka, Apicurio, Node and Chromium: run scripts/test"]
fn a_registry_that_is_down_is_a_warning_until_it_is_back() {
    let (kafka, (proxy, url)) = (Kafka::shared(), Proxy::for_url(&setting("REGISTRY")));
    let workspace = shop(json!({"main": {"url": url, "timeout": "2s"}}));
    workspace.configure("waitFor: 20s");
    let subject = workspace.topic("orders");
    let events = |version: u32, count| {
        let schema = with(ORDER.parse().unwrap(), "doc", format!("{subject} {version}"));
        vec![event(&workspace, "placed", framed(register(&subject, json!({"schema": schema.to_string()})), O_1)); count]
    };
    map(&workspace, json!({"placed": with(allowing(&subject, ">=1"), "match", json!({"data.orderId": "o-1"}))}));
    kafka.create_topic(&workspace.topic("in"), 1);
    kafka.produce(&events(1, 5));
    let console = Watched::start(&workspace);
    kafka.wait_for(&workspace.topic("out"), 5);
    console.is_well();

    // All that is needed is cached, and no event comes.
    proxy.cut();
    console.tells("warning", "registry_unavailable", "registry main gave no answer");

    console.browser.open("#quarantine");
    kafka.produce(&events(2, 30));
    console.browser.sees("main .notice", "More events wait on their input partitions");
    console.tells("warning", "partitions_waiting", "registry main gave no answer");

    kafka.wait_for(&workspace.topic("quarantine"), 30);
    console.browser.sees(".choices li", "schema_registry_unavailable");
    assert_eq!(console.shows_what_the_topics_have(&kafka), [5, 30, 0]);
    eventually("the partition to go on", || console.browser.texts(BANNER).len() == 1);
    for view in ["flow", "quarantine", "dead-letters", "explain", "concepts", "trust"] {
        console.browser.open(&format!("#{view}"));
        console.browser.sees(&format!("main > .{view} h1"), "");
        assert!(console.browser.texts(BANNER)[0].contains("registry main"), "{view}");
        assert_eq!(console.browser.texts(BADGE), ["1 warning"]);
    }

    proxy.restore();
    console.is_well();
    kafka.wait_for(&workspace.topic("out"), 35);
    assert_eq!(console.shows_what_the_topics_have(&kafka), [35, 0, 0]);
    console.browser.sees(&tile("routed"), "35 in all, 30 released");
    console.browser.sees_only(&total_of("mapping urn:example:registry:shop#placed"), &["35"]);
    console.browser.click(&node("reason schema_registry_unavailable quarantined"));
    console.browser.sees(".empty", "No held events with the reason schema_registry_unavailable");
}

#[test]
#[ignore = "needs Kafka, Node and Chromium: run scripts/test"]
fn inputs_that_are_missing_mistyped_or_stopped_are_each_told() {
    let (workspace, kafka) = (Workspace::orders(), Kafka::shared());
    let input = workspace.topic("in");
    workspace.configure("inputs: [{topic: $PREFIX.in}, {topic: $PREFIX.retruns}]");
    kafka.create_topic(&workspace.topic("returns"), 1);
    let console = Watched::start(&workspace);
    console.tells("critical", "no_input", "Nothing is read");
    console.browser.sees(&tile("Lag"), "unknown no partition here");

    kafka.create_topic(&input, 2);
    let banner = console.tells("warning", "input_missing", "retruns` does not exist");
    assert!(banner.contains(&format!("The cluster has {}", workspace.topic("returns"))), "{banner}");
    place(&workspace, &kafka, 0..20);
    kafka.wait_until_consumed(workspace.group(), &input);

    kafka.delete_topic(&input);
    kafka.create_topic(&input, 2);
    place(&workspace, &kafka, 20..22);
    let banner = console.tells("critical", "partitions_stopped", &format!("Partitions 0, 1 of `{input}` have stopped"));
    assert!(banner.contains("semroute offsets resume"), "{banner}");
    console.browser.click(&tile("Lag"));
    console.browser.sees_only(".panel .badge", &["stopped", "stopped"]);
    assert_eq!(console.shows_what_the_topics_have(&kafka), [20, 0, 0]);
}

#[test]
#[ignore = "needs Kafka, Node and Chromium: run scripts/test"]
fn a_trigger_shows_its_lag_and_its_dead_letters_outlast_a_restart() {
    let answer = Arc::new(AtomicU16::new(503));
    let given = answer.clone();
    let receiver = StandIn::start(move |request| match given.load(Relaxed) {
        422 if !["7", "8"].contains(&request.json_body()["id"].as_str().unwrap()) => Response::new(200, ""),
        status => Response::new(status, ""),
    });
    let hook = format!("{{name: crm, route: placed, maxBackoff: 2s, webhook: {{url: '{}'}}}}", receiver.url("/"));
    let (workspace, kafka) = orders_with(&[&hook]);
    let mut console = Watched::start(&workspace);
    console.browser.click(&tile("Dead letters"));
    console.browser.sees(".empty", "No dead letters");
    console.browser.open("#flow");
    place(&workspace, &kafka, 0..200);
    console.tells("warning", "trigger_failing", "`crm` cannot deliver, and has a lag of 200");
    console.browser.sees(&format!("{}.warn", node("trigger crm")), "lag 200 · failing");

    answer.store(422, Relaxed);
    let broken = kafka.produce(&[order(&workspace.topic("in"), 0).value("{\"broken")]).remove(0);
    console.browser.sees(&node("trigger crm"), "lag 0");
    console.is_well();
    kafka.wait_for(&workspace.topic("dead-letter"), 3);
    assert_eq!(console.shows_what_the_topics_have(&kafka), [200, 0, 3]);
    console.browser.sees_only(&total_of("trigger crm"), &["198"]);

    console.restart();
    console.browser.reload();
    console.browser.sees_only(&figure_of("Dead letters"), &["3"]);
    console.browser.click(&node("reason event_malformed dead-lettered"));
    console.browser.sees(".entry", &broken.position());
    console.browser.sees(".entry pre", "{\"broken");
    console.browser.open("#flow");
    console.browser.click(&node("trigger crm"));
    console.browser.click("[aria-label=Entries] button:has(strong:text-is('7'))");
    console.browser.sees(".entry pre", "\"orderId\": \"o-7\"");
    let stored = kafka.read(&workspace.topic("dead-letter"));
    let stored = stored.iter().find(|entry| entry.header_text("semroute.event-id").as_deref() == Some("7")).unwrap();
    let [id, origin] = ["semroute.entry", "semroute.origin"].map(|name| stored.header_text(name).unwrap());
    let shown = console.browser.sees(".entry .facts", "the trigger crm");
    assert!(shown.contains(&id) && shown.contains(&origin), "{shown}");
    console.browser.sees(".detail .cause", "422");
    console.browser.screenshot("dead-letters");

    let listed = console.service.get("/v1/dead-letters?trigger=crm&limit=1").json_body();
    assert_eq!(
        (&listed["held"], &listed["total"], &listed["items"][0]["trigger"]),
        (&json!(3), &json!(2), &json!("crm"))
    );

    answer.store(200, Relaxed);
    console
        .paste(&console.browser.sees(".entry .command code", "redrive"))
        .expect_status(0)
        .expect_text("1  to the trigger crm");
    console.browser.sees_only("[aria-label=Entries] strong", &["8"]);
    console.paste(&console.browser.sees(".mending .command code", "redrive")).expect_status(0);
    console.browser.sees(".empty", "No dead letters with the trigger crm");
    console.browser.sees(".heading", "1 dead letter in the whole group");
}

#[test]
#[ignore = "needs Kafka, Node and Chromium: run scripts/test"]
fn behind_a_tls_proxy_a_router_that_hangs_or_is_gone_is_unreachable() -> anyhow::Result<()> {
    let (workspace, kafka) = orders_with(&[]);
    let with_token = |token| workspace.configure(&format!("http: {{listen: '${{TEST_LISTEN}}', token: {token}}}"));
    with_token("first");
    let ca = certificate("ca", None)?;
    let (cert, key) = certificate("proxy", Some(&ca))?;
    for (file, pem) in
        [("ca.pem", ca.0.to_pem()?), ("cert.pem", cert.to_pem()?), ("key.pem", key.private_key_to_pem_pkcs8()?)]
    {
        workspace.write_bytes(file, &pem);
    }
    let (mut service, port) = (workspace.start(), free_port());
    let arguments = [&port.to_string(), service.address.rsplit(':').next().unwrap(), "cert.pem", "key.pem"];
    let mut proxy = Process::spawn(crate::support::node("tls_proxy.cjs").args(arguments).current_dir(workspace.dir()));
    proxy.wait_for_port(port);
    let url = format!("https://127.0.0.1:{port}/router/");
    let status = |token: &str| {
        run(workspace.command(&["status", "--url", &url]).env("SEMROUTE_TOKEN", token).env("SSL_CERT_FILE", "ca.pem"))
    };
    let browser = Browser::at(&url);
    let sign_in = |token| {
        browser.fill("dialog[open] input", token);
        browser.press("Enter");
        browser.sees_only(BADGE, &["routing"]);
    };
    sign_in("first");
    status("first").expect_status(0).expect_text("with no problem");
    status("wrong").expect_status(1).expect_text("the token is wrong");

    let mut sent = 0;
    eventually("moving lines", || {
        place(&workspace, &kafka, sent..sent + 20);
        sent += 20;
        // A line that is level has no height, and so does not count as visible.
        !browser.texts(".canvas:has(.pulse)").is_empty()
    });
    service.pause();
    browser.sees_only(BADGE, &["unreachable"]);
    browser.sees(BANNER, "has not answered within 3 seconds. What is shown is old");
    assert_eq!(browser.texts(&format!("main.old {}", figure_of("routed"))), ["…"]);
    assert_eq!(browser.texts(&figure_of("Lag")), ["unknown"]);
    assert!(browser.texts(".canvas:has(.pulse)").is_empty());
    browser.screenshot("unreachable");
    status("first").expect_status(1).expect_text("unreachable");
    service.resume();
    browser.sees_only(BADGE, &["routing"]);
    // The group may have dropped the router meanwhile, which then writes some events again.
    kafka.wait_until_consumed(workspace.group(), &workspace.topic("in"));
    eventually("the tile to agree with the topic", || {
        let written = format!("{} in all", kafka.read(&workspace.topic("out")).len());
        browser.texts(&format!("main:not(.old) {} small", tile("routed"))).concat().replace(',', "") == written
    });

    service.stop();
    browser.sees(BANNER, "answers in its place, with the status 502");
    status("first").expect_status(1).expect_text("502");
    for view in ["quarantine", "dead-letters", "concepts", "trust"] {
        browser.open(&format!("#{view}"));
        browser.sees("main .notice", "502");
    }

    // The token has been changed while the page showed data.
    service.start_again(&mut workspace.command(&["run"]));
    browser.sees("main h2", "urn:example:registry:shop");
    service.stop();
    with_token("second");
    service.start_again(&mut workspace.command(&["run"]));
    browser.sees("#login-refused", "refused");
    let shows_no_data = || assert_eq!(browser.texts("main, #instance, #problems").concat(), "");
    shows_no_data();
    sign_in("second");
    browser.sees("main h2", "urn:example:registry:shop");
    browser.click("text=Sign out");
    shows_no_data();
    browser.reload();
    browser.sees("dialog[open]", "needs its token");
    shows_no_data();
    Ok(())
}
