use std::{
    io::Write,
    net::TcpStream,
    sync::atomic::{AtomicBool, Ordering},
    time::Instant,
};

use serde_json::json;

use super::*;
use crate::support::{Kafka, PATIENCE, Record, eventually, order};

pub fn unmapped(topic: &str, event_type: &str, number: usize) -> Record {
    Record::event(topic, json!({"specversion": "1.0", "id": number.to_string(), "source": "/shop", "type": event_type}))
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn the_quarantine_and_the_flow_show_what_was_routed_and_held() {
    let (workspace, kafka) = (Workspace::orders(), Kafka::shared());
    let input = workspace.topic("in");
    kafka.create_topic(&input, 1);
    let mut records: Vec<_> = (0..5).map(|number| order(&input, number)).collect();
    records.extend((5..17).map(|number| unmapped(&input, if number < 7 { "rare'; $(x)" } else { "common" }, number)));
    kafka.produce(&records);
    let service = workspace.start();
    kafka.wait_until_consumed(workspace.group(), &input);

    let causes = eventually("all that is held", || {
        Some(get(&service, "/v1/quarantine/causes")).filter(|page| page["held"] == 12)
    });
    assert_eq!(each(&causes["items"], "type"), ["common", "rare'; $(x)"]);
    let rare = &causes["items"][1];
    assert_eq!(rare["count"], 2);
    assert!(
        rare["commands"][0].as_str().unwrap().starts_with("semroute discover --held --type=<TYPE> --out <CATALOG>/")
    );
    assert!(!rare["commands"].to_string().contains("rare"));
    assert_eq!(ok(post(&service, "/v1/explain", rare["sample"].clone()))["decisions"][0]["reason"], rare["reason"]);

    let first = get(&service, "/v1/quarantine?type=common&limit=4");
    assert_eq!((each(&first["items"], "id"), &first["total"]), (vec!["7", "8", "9", "10"], &json!(10)));
    let next =
        get(&service, &format!("/v1/quarantine?type=common&limit=2&cursor={}", first["nextCursor"].as_str().unwrap()));
    assert_eq!(each(&next["items"], "id"), ["11", "12"]);
    assert_eq!(get(&service, "/v1/quarantine?reason=route_missing")["total"], 0);

    let flow = eventually("the counts", || {
        Some(get(&service, "/v1/flow")).filter(|flow| flow["outcomes"]["quarantined"] == 12)
    });
    assert_eq!([&flow["outcomes"]["routed"], &flow["mappings"][0]["events"], &flow["routes"][0]["events"]], [5, 5, 5]);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn events_flow_through_a_burst_and_past_slow_clients() {
    let (workspace, kafka) = (Workspace::orders(), Kafka::shared());
    let input = workspace.topic("in");
    kafka.create_topic(&input, 2);
    let service = workspace.start();
    let stalled = |_| {
        let mut socket = TcpStream::connect(&service.address).unwrap();
        socket.write_all(b"POST /v1/explain HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\n\r\n{").unwrap();
        socket
    };
    let _slow: Vec<_> = (0..50).map(stalled).collect();
    let (done, start) = (AtomicBool::new(false), Instant::now());
    std::thread::scope(|scope| {
        for path in ["/v1/quarantine", "/v1/flow", "/v1/resolve?text=an+order"].repeat(4) {
            let (url, done) = (service.url(path), &done);
            scope.spawn(move || {
                while !done.load(Ordering::Relaxed) && start.elapsed() < PATIENCE {
                    let answer = http::get(&url);
                    assert!([200, 429].contains(&answer.status), "{}", answer.text());
                }
            });
        }
        kafka.produce(&(0..2000).map(|number| order(&input, number)).collect::<Vec<_>>());
        assert_eq!(kafka.wait_for(&workspace.topic("out"), 2000).len(), 2000);
        assert!(start.elapsed() < PATIENCE, "they flowed only once the burst had ended");
        assert_eq!(ok(post(&service, "/v1/explain", order(&input, 0).to_json()))["decisions"][0]["outcome"], "routed");
        done.store(true, Ordering::Relaxed);
    });
}
