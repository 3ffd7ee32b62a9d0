//! Edits to a trigger and its route, with events under way.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use super::*;
use crate::support::Response;

/// A receiver that answers 503 while it is down.
struct Flaky {
    receiver: StandIn,
    is_down: Arc<AtomicBool>,
    taken: Arc<Mutex<Vec<usize>>>,
}

impl Flaky {
    fn down() -> Self {
        let (is_down, taken) = (Arc::new(AtomicBool::new(true)), Arc::new(Mutex::new(Vec::new())));
        let (refuses, takes) = (is_down.clone(), taken.clone());
        let receiver = StandIn::start(move |request| {
            if refuses.load(Ordering::SeqCst) {
                return Response::new(503, "");
            }
            takes.lock().unwrap().push(number(&request.json_body()));
            Response::new(200, "")
        });
        Self { receiver, is_down, taken }
    }

    fn recover(&self) {
        self.is_down.store(false, Ordering::SeqCst);
    }

    fn taken(&self) -> Vec<usize> {
        self.taken.lock().unwrap().clone()
    }
}

/// The routes, by name and topic, and the trigger `hook` on the first of them.
fn config(routes: &[(&str, &str)], url: &str) -> String {
    let route = |(name, topic): &(&str, &str)| {
        format!("{{name: {name}, concept: shop:event/order-placed, topic: $PREFIX.{topic}}}")
    };
    let trigger = hook("hook", url, "").replace("route: placed", &format!("route: {}", routes[0].0));
    format!("routes: [{}]\ntriggers: [{trigger}]", routes.iter().map(route).collect::<Vec<_>>().join(", "))
}

pub fn reload(ws: &Workspace, service: &Service, config: &str) {
    let reloads = || service.log().matches("config reloaded").count();
    let before = reloads();
    ws.configure(config);
    eventually("the reload", || reloads() > before);
}

/// Two hundred events wait at each of the edits, which give the route these names and topics.
fn the_backlog_comes_first(edits: &[(&str, &str)], is_running: bool, guarantee: &str) {
    let (flaky, (ws, kafka)) = (Flaky::down(), orders_with(&[]));
    let url = flaky.receiver.url("/");
    ws.configure(&format!("guarantee: {guarantee}\n{}", config(&[("placed", "out")], &url)));
    let mut service = ws.start();
    let route = |round: usize| {
        place(&ws, &kafka, round * 200..(round + 1) * 200);
        kafka.wait_until_consumed(ws.group(), &ws.topic("in"));
    };
    route(0);
    for (round, edit) in edits.iter().enumerate() {
        if is_running {
            reload(&ws, &service, &config(&[*edit], &url));
            // Each edit takes effect by itself, and not with the next.
            eventually("the history", || history(&ws, &kafka)["sources"].as_array().unwrap().len() == round + 2);
        } else {
            service.stop();
            ws.configure(&config(&[*edit], &url));
            service = ws.start();
        }
        route(round + 1);
    }
    flaky.recover();
    let count = (edits.len() + 1) * 200;
    wait_for_delivered(&service, "hook", count);
    service.stop();
    ws.run(&["run", "--until-end"]);
    assert_each_key_in_order(&flaky.taken());
    assert_eq!(sorted(flaky.taken()), Vec::from_iter(0..count));
}

fn history(ws: &Workspace, kafka: &Kafka) -> Value {
    let is_history = |record: &&crate::support::Record| {
        record.key_text().unwrap().ends_with(&format!("{}/trigger/hook", ws.group()))
    };
    kafka.live(&ws.topic("state")).iter().find(is_history).unwrap().json()
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_renamed_routes_backlog_is_delivered_first() {
    the_backlog_comes_first(&[("sold", "out"), ("placed", "out")], true, "at-least-once");
    the_backlog_comes_first(&[("sold", "out")], false, "exactly-once");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_moved_routes_backlog_is_delivered_first() {
    the_backlog_comes_first(&[("placed", "new"), ("sold", "newer"), ("placed", "out")], true, "exactly-once");
    the_backlog_comes_first(&[("placed", "new")], false, "at-least-once");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_rename_that_one_instance_loads_long_before_the_other_loses_and_repeats_nothing() {
    let (receiver, (ws, kafka)) = (StandIn::start(|_| Response::new(200, "")), orders_with(&[]));
    ws.configure(&format!("workers: 1\n{}", config(&[("placed", "out")], &receiver.url("/"))));
    let behind = Workspace::new();
    behind.copy(ws.dir(), ".");
    let (mut first, mut second) = (ws.start(), behind.start());
    let mut placed = 0;
    let mut place_more = || {
        place(&ws, &kafka, placed..placed + 100);
        placed += 100;
        wait_for_requests(&receiver, placed);
    };
    let is_at_work = |service: &Service| {
        ["semroute_outputs_total", "semroute_trigger_events_total"].iter().all(|name| service.metric(name, &[]) > 0.0)
    };
    eventually("both instances to route and deliver", || {
        place_more();
        is_at_work(&first) && is_at_work(&second)
    });
    // With another key, a copy is delivered by the instance that has not routed it.
    let renamed = config(&[("sold", "out")], &receiver.url("/")).replace(".out}", ".out, key: id}");
    reload(&ws, &first, &renamed);
    (0..3).for_each(|_| place_more());
    second.stop();
    first.stop();
    ws.run(&["run", "--until-end"]);
    assert_eq!(to(&receiver, "/"), Vec::from_iter(0..placed));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_trigger_that_is_pointed_at_another_route_finishes_its_backlog_and_starts_at_the_end() {
    for (topic, is_running) in [("other", true), ("other", false), ("out", true)] {
        let (flaky, (ws, kafka)) = (Flaky::down(), orders_with(&[]));
        let (url, routes) = (flaky.receiver.url("/"), [("placed", "out"), ("other", topic)]);
        ws.configure(&format!("{}\n", config(&routes, &url).lines().next().unwrap()));
        place(&ws, &kafka, 0..50);
        ws.run(&["run", "--until-end"]);
        ws.configure(&config(&routes, &url));
        let mut service = ws.start();
        place(&ws, &kafka, 50..60);
        kafka.wait_until_consumed(ws.group(), &ws.topic("in"));
        if !is_running {
            service.stop();
        }
        ws.configure(&config(&[routes[1], routes[0]], &url));
        if !is_running {
            service = ws.start();
        }
        service.wait_for_log("route=\"other\"");
        place(&ws, &kafka, 60..70);
        flaky.recover();
        wait_for_delivered(&service, "hook", 20);
        service.stop();
        ws.run(&["run", "--until-end"]);
        assert_eq!(sorted(flaky.taken()), Vec::from_iter(50..70), "{topic}");
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn every_instance_goes_on_when_a_trigger_is_pointed_elsewhere_after_its_route_has_moved() {
    let (flaky, (ws, kafka)) = (Flaky::down(), orders_with(&[]));
    // So many partitions that each instance gets some.
    kafka.create_topic(&ws.topic("other"), 8);
    let (url, moved, other) = (flaky.receiver.url("/"), ("placed", "new"), ("other", "other"));
    ws.configure(&config(&[("placed", "out"), other], &url));
    ws.run(&["run", "--until-end"]);
    ws.configure(&config(&[moved, other], &url));
    let mut alone = ws.start();
    place(&ws, &kafka, 0..100);
    kafka.wait_until_consumed(ws.group(), &ws.topic("in"));
    alone.stop();

    ws.configure(&config(&[other, moved], &url));
    let _services = [ws.start(), ws.start()];
    place(&ws, &kafka, 100..200);
    // Nothing shows that both are past the first topic. Only one can then be the first to finish the second.
    std::thread::sleep(Duration::from_secs(6));
    flaky.recover();
    eventually("every order", || BTreeSet::from_iter(flaky.taken()).len() == 200);
    assert_each_key_in_order(&flaky.taken());
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_trigger_that_is_taken_out_tells_of_its_backlog_and_delivers_it_when_it_is_put_back() {
    let (flaky, (ws, kafka)) = (Flaky::down(), orders_with(&[]));
    let trigger = hook("hook", &flaky.receiver.url("/"), "");
    set_triggers(&ws, &[&trigger]);
    let mut service = ws.start();
    place(&ws, &kafka, 0..20);
    eventually("the backlog", || service.metric("semroute_trigger_lag", &[]) == 20.0);
    reload(&ws, &service, "triggers: []");
    service.wait_for_log("a backlog of up to 20 events");
    reload(&ws, &service, &format!("triggers: [{trigger}]"));
    eventually("the backlog again", || service.metric("semroute_trigger_lag", &[]) == 20.0);
    service.stop();

    set_triggers(&ws, &[]);
    ws.run(&["run", "--until-end"]).expect_text("a backlog of up to 20 events");
    flaky.recover();
    set_triggers(&ws, &[&trigger]);
    ws.run(&["run", "--until-end"]);
    assert_eq!(sorted(flaky.taken()), Vec::from_iter(0..20));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_former_topic_that_is_deleted_holds_up_the_new_one_no_longer() {
    let (flaky, (ws, kafka)) = (Flaky::down(), orders_with(&[]));
    ws.configure(&config(&[("placed", "out")], &flaky.receiver.url("/")));
    let mut service = ws.start();
    place(&ws, &kafka, 0..5);
    kafka.wait_until_consumed(ws.group(), &ws.topic("in"));
    service.stop();
    ws.configure(&config(&[("placed", "new")], &flaky.receiver.url("/")));
    kafka.delete_topic(&ws.topic("out"));
    flaky.recover();
    place(&ws, &kafka, 5..10);
    ws.run(&["run", "--until-end"]).expect_text("has been deleted, with whatever the trigger had not delivered");
    assert_eq!(sorted(flaky.taken()), Vec::from_iter(5..10));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_route_can_move_back_to_a_topic_that_was_deleted_meanwhile() {
    for is_running in [true, false] {
        let (receiver, (ws, kafka)) = (StandIn::start(|_| Response::new(200, "")), orders_with(&[]));
        let on = |topic| config(&[("placed", topic)], &receiver.url("/"));
        ws.configure(&on("out"));
        let mut service = ws.start();
        let deliver = |round: usize| {
            place(&ws, &kafka, round * 20..(round + 1) * 20);
            wait_for_requests(&receiver, (round + 1) * 20);
        };
        deliver(0);
        reload(&ws, &service, &on("new"));
        deliver(1);
        if is_running {
            kafka.delete_topic(&ws.topic("out"));
            eventually("the end of the wait for late copies", || {
                history(&ws, &kafka)["sources"][0]["left"]["isDone"] == true
            });
            reload(&ws, &service, &on("out"));
        } else {
            service.stop();
            kafka.delete_topic(&ws.topic("out"));
            ws.configure(&on("out"));
            service = ws.start();
        }
        deliver(2);
        service.stop();
        assert_eq!(to(&receiver, "/"), Vec::from_iter(0..60));
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn the_first_copies_of_a_route_that_moves_back_wait_for_the_topic_between() {
    let (flaky, (ws, kafka)) = (Flaky::down(), orders_with(&[]));
    let on = |topic| config(&[("placed", topic)], &flaky.receiver.url("/"));
    ws.configure(&on("out"));
    let (mut service, mut placed) = (ws.start(), 0);
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::SeqCst) && placed < 20_000 {
                place(&ws, &kafka, placed..placed + 2);
                placed += 2;
                std::thread::sleep(Duration::from_millis(10));
            }
        });
        for topic in ["new", "out"] {
            std::thread::sleep(Duration::from_secs(6));
            reload(&ws, &service, &on(topic));
        }
        eventually("the history", || history(&ws, &kafka)["sources"].as_array().unwrap().len() == 3);
        is_over.store(true, Ordering::SeqCst);
    });
    flaky.recover();
    wait_for_delivered(&service, "hook", placed);
    service.stop();
    assert_each_key_in_order(&flaky.taken());
    assert_eq!(sorted(flaky.taken()), Vec::from_iter(0..placed));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_state_topic_that_is_deleted_under_a_router_gets_its_histories_back() {
    let (flaky, (ws, kafka)) = (Flaky::down(), orders_with(&[]));
    ws.configure(&config(&[("placed", "out")], &flaky.receiver.url("/")));
    let mut service = ws.start();
    place(&ws, &kafka, 0..20);
    eventually("the backlog", || service.metric("semroute_trigger_lag", &[]) == 20.0);
    kafka.delete_topic(&ws.topic("state"));
    service.stop();
    ws.configure(&config(&[("sold", "new")], &flaky.receiver.url("/")));
    flaky.recover();
    ws.run(&["run", "--until-end"]);
    assert_eq!(sorted(flaky.taken()), Vec::from_iter(0..20));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn two_hundred_triggers_run_within_1024_descriptors_and_those_that_are_down_delay_no_other() {
    let is_down = Arc::new(AtomicBool::new(true));
    let refuses = is_down.clone();
    let receiver = StandIn::start(move |request| {
        Response::new(if request.url.ends_with('7') && refuses.load(Ordering::SeqCst) { 503 } else { 200 }, "")
    });
    let triggers: Vec<_> = (0..200)
        .map(|n| hook(&format!("t{n}"), &receiver.url(&format!("/{n}")), &format!("window: {}", 2 + n % 9)))
        .collect();
    let (ws, kafka) = orders_with(&triggers.iter().map(String::as_str).collect::<Vec<_>>());
    let mut limited = std::process::Command::new("bash");
    limited.args(["-c", "ulimit -n 1024 && exec \"$0\" run", env!("CARGO_BIN_EXE_semroute")]).current_dir(ws.dir());
    let mut service = Service::spawn(limited.env("NO_COLOR", "1"));
    service.wait_until_ready();
    place(&ws, &kafka, 0..30);
    let delivered = || service.metric("semroute_trigger_events_total", &[("outcome", "delivered")]);
    eventually("the triggers whose target is up", || delivered() == 180.0 * 30.0);
    is_down.store(false, Ordering::SeqCst);
    eventually("the others", || delivered() == 200.0 * 30.0);
    service.stop();
    assert!(!service.log().contains("Too many open files"), "{}", service.log());
    assert_eq!(to(&receiver, "/123"), Vec::from_iter(0..30));
    assert_eq!(
        kafka.committed(&format!("{}.trigger.t7", ws.group()), &ws.topic("out")).into_iter().flatten().sum::<i64>(),
        30
    );
}
