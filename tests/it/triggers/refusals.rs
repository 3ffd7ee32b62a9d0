use std::{
    io::{Read, Write},
    net::TcpListener,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use super::*;
use crate::support::{Proxy, Record, Response};

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_final_refusal_is_dead_lettered_and_its_redrive_calls_only_that_trigger() {
    let mended = Arc::new(AtomicBool::new(false));
    let receiver = StandIn::start({
        let mended = mended.clone();
        move |request| match request.url.as_str() {
            _ if mended.load(SeqCst) || number(&request.json_body()) != 1 => Response::new(200, ""),
            "/picky" => Response::new(422, format!("no\u{1b}[2J\n{}", "x".repeat(100_000))),
            "/moved" => Response::new(307, "").header("location", "/elsewhere"),
            _ => Response::new(200, ""),
        }
    });
    let triggers = ["picky", "moved", "content"].map(|name| hook(name, &receiver.url(&format!("/{name}")), ""));
    let (ws, kafka) = orders_with(&triggers.each_ref().map(String::as_str));
    let inputs = kafka.produce(&[1, 101].map(|number| order(&ws.topic("in"), number)));
    ws.run(&["run", "--until-end"]);
    let first = receiver.requests();
    assert_eq!(sorted(numbers(&first)), [1, 1, 1, 101, 101, 101]);

    let entries = kafka.read(&ws.topic("dead-letter"));
    assert_eq!(entries.len(), 2);
    for (trigger, words) in
        [("picky", "422 Unprocessable Entity: no\\u{1b}[2J\\nxxx"), ("moved", "redirects are not followed")]
    {
        let entry =
            entries.iter().find(|entry| entry.header_text("semroute.owes-trigger").unwrap() == trigger).unwrap();
        assert_eq!(entry.header_text("semroute.reason").unwrap(), "delivery_refused");
        assert_eq!(entry.header_text("semroute.origin").unwrap(), inputs[0].position());
        let detail = entry.header_text("__dlq.errors.message").unwrap();
        assert!(detail.contains(words) && detail.len() < 400, "{detail}");
    }

    mended.store(true, SeqCst);
    ws.run(&["dead-letter", "redrive"]);
    ws.run(&["dead-letter", "redrive"]);
    let again = &receiver.requests()[first.len()..];
    let mut paths: Vec<_> = again.iter().map(|request| request.url.as_str()).collect();
    paths.sort_unstable();
    assert_eq!(paths, ["/moved", "/picky"]);
    for request in again {
        let before = first.iter().find(|before| before.url == request.url && before.body == request.body).unwrap();
        assert_eq!(before.header_text("webhook-id"), request.header_text("webhook-id"));
    }
    assert_eq!(kafka.read(&ws.topic("out")).len(), 2);
}

/// Answers every request with this head, and then with a body that goes on for a minute.
fn endless(head: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten().take(100) {
            std::thread::spawn(move || {
                let _ = stream.read(&mut [0; 4096]).and_then(|_| stream.write_all(head.as_bytes()));
                for _ in (0..600).take_while(|_| stream.write_all(&[b'x'; 100]).is_ok()) {
                    std::thread::sleep(Duration::from_millis(100));
                }
            });
        }
    });
    url
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_target_that_is_silent_garbled_or_endless_delays_only_its_own_trigger() {
    let receiver = StandIn::start(|request| Response::new(if request.url == "/busy" { 409 } else { 200 }, "<html>"));
    let (silent, silent_url) = Proxy::for_url(&receiver.url("/"));
    silent.stall();
    let temporal = format!("{{url: \"{}\", taskQueue: q, workflowType: W}}", receiver.url("/"));
    let (ws, kafka) = orders_with(&[
        &hook("healthy", &receiver.url("/"), ""),
        &hook("endless", &endless("HTTP/1.1 200 OK\r\n\r\n"), ""),
        &hook("garbled", &endless("\u{0}\u{1}"), ""),
        &hook("silent", &silent_url, "timeout: 300ms"),
        &hook("busy", &receiver.url("/busy"), ""),
        &format!("{{name: impostor, route: placed, temporal: {temporal}}}"),
    ]);
    let mut service = ws.start();
    place(&ws, &kafka, 0..2);
    for trigger in ["healthy", "endless"] {
        wait_for_delivered(&service, trigger, 2);
    }
    for trigger in ["garbled", "silent", "busy", "impostor"] {
        eventually(trigger, || service.metric("semroute_trigger_waiting", &[("trigger", trigger)]) == 2.0);
    }
    assert_eq!(service.metric("semroute_trigger_events_total", &[]), 4.0);
    service.stop();

    ws.configure("waitFor: 1s");
    ws.fail(&["run", "--until-end"]).expect_text("trigger `silent`").expect_text("no complete answer within 300ms");
    assert!(kafka.read(&ws.topic("dead-letter")).is_empty());
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_event_whose_mapping_is_revoked_while_it_waits_or_whose_key_is_absent_is_dead_lettered() {
    let receiver = StandIn::start(|_| Response::new(503, ""));
    let keyless = hook("keyless", &receiver.url("/keyless"), "idempotencyKey: data.absent");
    let (ws, kafka) = orders_with(&[&hook("hook", &receiver.url("/"), ""), &keyless]);
    let _service = ws.start();
    place(&ws, &kafka, 0..1);
    let detail = kafka.wait_for(&ws.topic("dead-letter"), 1)[0].header_text("__dlq.errors.message").unwrap();
    assert!(detail.contains("`idempotencyKey`") && detail.contains("data.absent"), "{detail}");
    wait_for_requests(&receiver, 2);
    ws.revoke(&["placed"]);
    let entries = kafka.wait_for(&ws.topic("dead-letter"), 2);
    assert_eq!(entries[1].header_text("semroute.reason").unwrap(), "semantic_mapping_revoked");
    assert!(receiver.requests().iter().all(|request| request.url == "/"));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_refusal_that_repeats_the_request_shows_no_secret() {
    let receiver = StandIn::start(|request| {
        Response::new(422, format!("{} with {}", request.url, request.header_text("authorization").unwrap()))
    });
    let url = receiver.url("/hook?code=hunter22");
    let hook =
        format!("{{name: t, route: placed, webhook: {{url: '{url}', headers: {{Authorization: Bearer hunter33}}}}}}");
    let (ws, kafka) = orders_with(&[&hook]);
    place(&ws, &kafka, 0..1);
    let log = ws.run(&["run", "--until-end"]).stderr;
    let detail = kafka.read(&ws.topic("dead-letter"))[0].header_text("__dlq.errors.message").unwrap().to_owned();
    assert!(detail.contains("/hook?*** with ***") && !log.contains("hunter"), "{detail}\n{log}");
    ws.try_run(&["dead-letter", "redrive"]).expect_text("refused again").expect_text("with ***");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_trigger_says_what_is_final_what_to_retry_and_when_to_give_up_and_a_redrive_obeys() {
    let picky_calls = AtomicUsize::new(0);
    let receiver = StandIn::start(move |request| match request.url.as_str() {
        _ if number(&request.json_body()) != 1 => Response::new(200, ""),
        "/picky" if picky_calls.fetch_add(1, SeqCst) < 2 => Response::new(422, ""),
        "/picky" => Response::new(200, ""),
        "/throttled" => Response::new(503, "").header("retry-after", "3600"),
        _ => Response::new(404, "no such chat"),
    });
    let keys = [
        ("gone", "final: [404]"),
        ("picky", "retry: [422], final: [4xx]"),
        ("patient", "giveUpAfter: 1s"),
        ("throttled", "giveUpAfter: 1s"),
    ];
    let triggers = keys.map(|(name, keys)| hook(name, &receiver.url(&format!("/{name}")), keys));
    let (ws, kafka) = orders_with(&triggers.each_ref().map(String::as_str));
    kafka.produce(&[1, 101].map(|number| order(&ws.topic("in"), number)));
    ws.run(&["run", "--until-end"]);
    let calls = |path: &str| numbers(&Vec::from_iter(receiver.requests().into_iter().filter(|one| one.url == path)));
    assert_eq!(
        [calls("/gone"), calls("/picky"), calls("/throttled")],
        [vec![1, 101], vec![1, 1, 1, 101], vec![1, 101]]
    );
    assert_eq!(calls("/patient").last(), Some(&101));
    let describe = |entry: &Record| {
        assert_eq!(entry.header_text("semroute.reason").unwrap(), "delivery_refused");
        (entry.header_text("semroute.owes-trigger").unwrap(), entry.header_text("__dlq.errors.message").unwrap())
    };
    let entries: BTreeMap<_, _> = kafka.read(&ws.topic("dead-letter")).iter().map(describe).collect();
    assert_eq!(Vec::from_iter(entries.keys()), ["gone", "patient", "throttled"]);
    assert!(entries["patient"].contains("`giveUpAfter`") && entries["patient"].contains("no such chat"), "{entries:?}");

    let redrive = ws.try_run(&["dead-letter", "redrive"]).expect_text("refused again").expect_text("`giveUpAfter`");
    assert!(!redrive.stderr.contains("cannot deliver now"), "{}", redrive.stderr);
    assert_eq!([calls("/gone"), calls("/throttled")], [[1, 101, 1], [1, 101, 1]]);
    assert_eq!(ws.run(&["dead-letter", "list", "--json"]).json().len(), 3);
}
