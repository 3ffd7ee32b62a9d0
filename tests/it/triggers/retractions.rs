//! Triggers with `on: retraction`.

use std::sync::{Arc, Mutex};

use serde_json::json;

use super::{edits::reload, *};
use crate::support::{Browser, Record, Response, eventually_equals};

/// What `repair` writes for a copy on the route of this name.
pub fn retraction(copy: &Record, route: &str, topic: &str) -> Record {
    let (id, origin) = (copy.attribute("id").unwrap(), copy.header_text("semroute.origin").unwrap());
    let data = json!({
        "route": route, "source": copy.attribute("source"), "id": id, "origin": origin,
        "concept": copy.attribute("semantictype"), "mapping": copy.attribute("semanticmapping"),
        "snapshot": copy.attribute("semanticsnapshot"), "copy": copy.position(), "idempotencyKeys": {},
        "reason": "other_concept", "cause": "it means something else", "correctionId": null,
    });
    let event = json!({
        "specversion": "1.0", "type": "semroute.event.retracted", "source": "urn:semroute:router:c:g",
        "id": format!("{route}-{id}"), "subject": id, "datacontenttype": "application/json", "data": data,
    });
    let record = Record::event(topic, event)
        .header("semroute.route", route)
        .header("semroute.retracts", copy.position())
        .header("semroute.origin", origin.replacen('/', "~r/", 1));
    Record { key: copy.key.clone(), ..record }
}

/// A receiver whose paths each give the status that is set for them, or 200.
struct Targets {
    receiver: StandIn,
    statuses: Arc<Mutex<BTreeMap<String, u16>>>,
    /// Each call that was answered with 200, as `PATH ORDER`, in order.
    taken: Arc<Mutex<Vec<String>>>,
}

impl Targets {
    fn start() -> Self {
        let (statuses, taken) = (Arc::<Mutex<BTreeMap<_, _>>>::default(), Arc::<Mutex<Vec<_>>>::default());
        let (answers, takes) = (statuses.clone(), taken.clone());
        let receiver = StandIn::start(move |request| {
            let (path, event) = (&request.url[1..], request.json_body());
            let status = answers.lock().unwrap().get(path).copied().unwrap_or(200);
            let order = event["subject"].as_str().or(event["id"].as_str()).unwrap_or_default();
            takes.lock().unwrap().extend((status == 200).then(|| format!("{path} {order}")));
            Response::new(status, "")
        });
        Self { receiver, statuses, taken }
    }

    fn answer(&self, path: &str, status: u16) {
        self.statuses.lock().unwrap().insert(path.to_owned(), status);
    }

    /// A trigger that posts to the path of its name.
    fn hook(&self, name: &str, route: &str, more: &str) -> String {
        hook(name, &self.receiver.url(&format!("/{name}")), more).replace("route: placed", &format!("route: {route}"))
    }

    fn taken(&self) -> Vec<String> {
        self.taken.lock().unwrap().clone()
    }

    fn orders(&self, path: &str) -> Vec<usize> {
        sorted(
            self.taken().iter().filter_map(|call| call.strip_prefix(path)?.strip_prefix(' ')?.parse().ok()).collect(),
        )
    }

    #[track_caller]
    fn wait_for(&self, path: &str, orders: Range<usize>) {
        eventually_equals(path, &format!("{:?}", Vec::from_iter(orders)), || format!("{:?}", self.orders(path)));
    }

    #[track_caller]
    fn assert_before(&self, first: &str, then: &str, orders: Range<usize>) {
        let taken = self.taken();
        for order in orders {
            let is = |path: &str, call: &String| *call == format!("{path} {order}");
            let done = taken.iter().rposition(|call| is(first, call)).unwrap();
            assert!(done < taken.iter().position(|call| is(then, call)).unwrap(), "{order} in {taken:?}");
        }
    }
}

/// Retracts the route's copies of these orders on `out`, each from the partition that its copy is not in.
fn retract(ws: &Workspace, (written_as, route): (&str, &str), topic: &str, orders: Range<usize>) {
    let kafka = Kafka::shared();
    let is_wrong = |copy: &&Record| {
        copy.header_text("semroute.route").unwrap() == written_as && orders.contains(&number(&copy.json()))
    };
    let copies = eventually("the copies", || {
        Some(kafka.read(&ws.topic("out"))).filter(|all| all.iter().filter(is_wrong).count() == orders.len())
    });
    let elsewhere = |copy: &Record| 1 - copy.partition.unwrap();
    let each =
        copies.iter().filter(is_wrong).map(|one| retraction(one, route, &ws.topic(topic)).partition(elsewhere(one)));
    kafka.produce(&each.collect::<Vec<_>>());
}

#[track_caller]
fn wait_until_behind(services: &[&Service], trigger: &str, other: &str, count: usize) {
    let reason = format!("behind:{other}");
    let waiting = |one: &&Service| one.metric("semroute_trigger_waiting", &[("trigger", trigger), ("reason", &reason)]);
    eventually_equals(&reason, &count.to_string(), || (services.iter().map(waiting).sum::<f64>() as usize).to_string());
}

fn route(name: &str, topic: &str, more: &str) -> String {
    format!("{{name: {name}, concept: shop:event/order-placed, topic: $PREFIX.{topic}, {more}}}")
}

fn config(routes: &[&str], triggers: &[&str]) -> String {
    format!("routes: [{}]\ntriggers: [{}]", routes.join(", "), triggers.join(", "))
}

#[test]
#[ignore = "needs Kafka, Node and Chromium: run scripts/test"]
fn an_undo_waits_for_its_routes_triggers_on_any_instance_and_for_no_other() {
    let (targets, (ws, kafka)) = (Targets::start(), orders_with(&[]));
    let routes = [&*route("placed", "out", ""), &route("twin", "out", ""), &route("idle", "idle", "")];
    let [act, dropped, late] = ["act", "dropped", "late"].map(|name| targets.hook(name, "placed", ""));
    let undo = targets.hook("undo", "placed", "on: retraction");
    let [other, undo_twin] = [targets.hook("other", "twin", ""), targets.hook("undo-twin", "twin", "on: retraction")];
    ["act", "dropped", "late", "other"].into_iter().for_each(|path| targets.answer(path, 503));
    ws.configure(&format!("workers: 1\n{}", config(&routes, &[&act, &dropped, &other, &undo, &undo_twin])));
    let (first, second) = (ws.start(), ws.start());
    let both = [&first, &second];
    assert_eq!(["out", "idle"].map(|topic| kafka.partitions(&ws.topic(&format!("{topic}.retractions")))), [2, 0]);
    place(&ws, &kafka, 0..8);
    retract(&ws, ("placed", "placed"), "out.retractions", 0..8);
    retract(&ws, ("twin", "twin"), "out.retractions", 0..3);
    wait_until_behind(&both, "undo", "act", 8);
    wait_until_behind(&both, "undo", "dropped", 8);
    wait_until_behind(&both, "undo-twin", "other", 3);

    let (service, problem) = eventually("the problem", || {
        both.iter().find_map(|service| {
            let status = service.get("/v1/status").json_body();
            let problem = status["problems"].as_array()?.iter().find(|problem| problem["subject"] == "undo")?;
            Some((service, problem.clone()))
        })
    });
    assert_eq!(problem["code"], "trigger_waiting");
    assert!(problem["cause"].as_str().unwrap().contains("for the trigger `act` to pass their copies"), "{problem}");
    let note = Browser::at(&service.url("/")).sees(".node.warn", "waits for act, dropped");
    assert!(note.contains("on retraction"), "{note}");

    // `late` starts after the copies, and is down with later ones.
    ws.configure(&config(&routes, &[&act, &late, &other, &undo, &undo_twin]));
    wait_until_behind(&both, "undo", "dropped", 0);
    place(&ws, &kafka, 8..16);
    assert_eq!(targets.taken(), [""; 0]);
    targets.answer("act", 200);
    targets.wait_for("undo", 0..8);
    targets.assert_before("act", "undo", 0..8);
    wait_until_behind(&both, "undo", "act", 0);
    assert_eq!(targets.orders("undo-twin"), [0; 0]);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_undo_follows_its_route_through_edits_and_outlives_the_routes_topic() {
    let (targets, (ws, kafka)) = (Targets::start(), orders_with(&[]));
    targets.answer("act", 503);
    let with = |route_name: &str, route: &str, act: &str| {
        config(&[route], &[&targets.hook("act", route_name, act), &targets.hook("undo", route_name, "on: retraction")])
    };
    ws.configure(&with("placed", &route("placed", "out", ""), ""));
    let mut service = ws.start();
    place(&ws, &kafka, 0..6);
    retract(&ws, ("placed", "placed"), "out.retractions", 0..2);
    wait_until_behind(&[&service], "undo", "act", 2);

    let moved = route("sold", "new", "retractions: $PREFIX.undone");
    reload(&ws, &service, &with("sold", &moved, ""));
    eventually("the new topic", || kafka.partitions(&ws.topic("undone")) == 2);
    retract(&ws, ("placed", "sold"), "undone", 2..4);
    wait_until_behind(&[&service], "undo", "act", 2);
    assert_eq!(targets.taken(), [""; 0]);
    targets.answer("act", 200);
    targets.wait_for("undo", 0..4);
    targets.assert_before("act", "undo", 0..4);

    // With another `on`, a trigger gets none of the backlog that it had.
    targets.answer("act", 503);
    place(&ws, &kafka, 6..7);
    eventually("a backlog", || service.metric("semroute_trigger_waiting", &[("trigger", "act")]) == 1.0);
    reload(&ws, &service, &with("sold", &moved, "on: retraction"));
    service.wait_for_log("leaves a backlog of up to 1 events");
    service.wait_for_log("starts after the retractions");
    targets.answer("act", 200);
    let copy = kafka.read(&ws.topic("out")).into_iter().find(|copy| number(&copy.json()) == 4).unwrap();
    reload(&ws, &service, &with("sold", &moved, ""));
    targets.wait_for("act", 0..7);

    kafka.delete_topic(&ws.topic("out"));
    kafka.produce(&[retraction(&copy, "sold", &ws.topic("undone"))]);
    targets.wait_for("undo", 0..5);
    assert_eq!(targets.orders("act"), Vec::from_iter(0..7));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_drain_ends_when_an_undo_is_stranded_and_a_redrive_never_calls_after_an_undo() {
    let (targets, (ws, kafka)) = (Targets::start(), orders_with(&[]));
    let (act, undo) = (targets.hook("act", "placed", ""), targets.hook("undo", "placed", "on: retraction"));
    let closed = route("placed", "out", "payload: normalized, personal: omit");
    ws.configure(&format!("waitFor: 1s\n{}", config(&[&closed], &[&act, &undo])));
    targets.answer("act", 503);
    let mut service = ws.start();
    place(&ws, &kafka, 0..3);
    retract(&ws, ("placed", "placed"), "out.retractions", 0..2);
    service.stop();
    ws.fail(&["run", "--until-end"]).expect_text("trigger `undo`: retractions wait for the trigger `act`");

    kafka.produce(&[order(&ws.topic("out.retractions"), 9).header("semroute.route", "placed")]);
    ["act", "undo"].into_iter().for_each(|path| targets.answer(path, 422));
    ws.run(&["run", "--until-end"]);
    let entries = kafka.read(&ws.topic("dead-letter"));
    let causes: Vec<_> = entries.iter().filter_map(|entry| entry.header_text("__dlq.errors.message")).collect();
    assert_eq!((causes.len(), causes.iter().filter(|one| one.contains("no `semroute.retracts`")).count()), (6, 1));

    ["act", "undo"].into_iter().for_each(|path| targets.answer(path, 200));
    set_triggers(&ws, &[&targets.hook("undo", "placed", "")]);
    ws.try_run(&["dead-letter", "redrive", "--trigger", "undo"]).expect_text("the trigger has `on: event` now");
    // Only the record that is no retraction suits it.
    assert_eq!(targets.taken(), ["undo 9"]);
    set_triggers(&ws, &[&act, &undo]);
    ws.try_run(&["dead-letter", "redrive"]).expect_text("has been retracted since");
    assert_eq!([targets.orders("act"), targets.orders("undo")], [vec![2], vec![0, 1, 9]]);
    let requests = targets.receiver.requests();
    let of_first = requests.iter().filter(|request| request.json_body()["subject"] == "0");
    let keys: Vec<_> = of_first.map(|request| request.header_text("idempotency-key").unwrap()).collect();
    assert!(keys.len() == 2 && keys[0] == keys[1], "{keys:?}");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_workflow_is_started_with_a_retraction_although_its_mapping_is_revoked() {
    let (receiver, (ws, kafka)) = (StandIn::start(|_| Response::new(200, r#"{"runId": "r"}"#)), orders_with(&[]));
    let temporal = format!("temporal: {{url: '{}', taskQueue: q, workflowType: Undo}}", receiver.url("/"));
    place(&ws, &kafka, 0..2);
    ws.run(&["run", "--until-end"]);
    let keys = "on: retraction, start: earliest, idempotencyKey: data.source";
    set_triggers(&ws, &[&format!("{{name: undo, route: placed, {keys}, {temporal}}}")]);
    ws.configure("createTopics: false");
    ws.fail(&["run", "--until-end"]).expect_text(&format!("--create --topic {}", ws.topic("out.retractions")));

    kafka.create_topic(&ws.topic("out.retractions"), 2);
    retract(&ws, ("placed", "placed"), "out.retractions", 0..2);
    let mapping = kafka.read(&ws.topic("out"))[0].attribute("semanticmapping").unwrap();
    ws.revoke(&[mapping.split_once('#').unwrap().1]);
    ws.run(&["run", "--until-end"]);
    let urls: Vec<_> = receiver.requests().into_iter().map(|request| request.url).collect();
    assert!(urls.len() == 2 && urls[0] == urls[1] && urls[0].contains("/workflows/undo-"), "{urls:?}");
}

#[test]
fn a_retractions_topic_is_checked_once_it_is_named_or_read() {
    let ws = Workspace::orders();
    let (undo, long) = (hook("undo", "http://127.0.0.1/", "on: retraction"), "t".repeat(245));
    let placed = |more: &str| route("placed", "out", more);
    let (plain, clashing) = (placed(""), route("other", "out.retractions", ""));
    let too_long = format!("{{name: placed, concept: shop:event/order-placed, topic: {long}}}");
    ws.configure(r"inputs: [{topic: $PREFIX.in}, {pattern: '.*\.loop\.retractions'}]");
    for (routes, wanted) in [
        (vec![&*plain, &clashing], "which is the topic of the route `other`"),
        (vec![&route("placed", "loop", "")], "which is also an input"),
        (vec![&too_long], "a shorter name under `retractions`"),
    ] {
        ws.configure(&config(&routes, &[]));
        ws.run(&["check"]);
        ws.configure(&config(&routes, &[&undo]));
        ws.fail(&["check"]).expect_text(wanted);
    }
    for (topic, wanted) in [
        ("a b", "is no topic name"),
        ("$PREFIX.in", "also an input"),
        ("$PREFIX.out", "the topic of the route `placed`"),
        ("$PREFIX.state", "the `state` topic"),
    ] {
        ws.configure(&config(&[&placed(&format!("retractions: {topic}"))], &[]));
        ws.fail(&["check"]).expect_text(wanted);
    }
    for (keys, wanted) in [
        ("on: retraction, idempotencyKey: property.orderId", "a retraction has no `property.orderId`"),
        ("on: retractions", "did you mean `retraction`"),
    ] {
        ws.configure(&config(&[&plain], &[&hook("undo", "http://127.0.0.1/", keys)]));
        ws.fail(&["check"]).expect_text(wanted);
    }
}
