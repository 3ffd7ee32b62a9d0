//! A router on Apache Kafka, with routes and triggers that leave personal data out.

use fastrand::Rng;
use serde_json::json;

use super::{CATALOG, envelope, paid, set_routes, shop};
use crate::support::{Kafka, Record, Response, Service, StandIn, Workspace, eventually, setting};

const MARKER: &str = "zq7marker";

/// Some are sound, and the others are held or dead-lettered for what has the marker. Says whether it is sound.
fn planted(ws: &Workspace, rng: &mut Rng, id: usize) -> (Record, bool) {
    let buyer = json!({"country": "DE", "age": 36, MARKER: MARKER});
    let data =
        json!({"state": "done", "order": "o", "to": MARKER, "buyer": buyer, "extra": {MARKER: MARKER}, MARKER: MARKER});
    let mut event = envelope(&id.to_string(), data);
    for name in ["subject", "time", "dataschema", "traceparent", "tracestate", "partitionkey", MARKER] {
        event[name] = MARKER.into();
    }
    let flaws = ["/specversion", "/data/state", "/data/buyer/age", "/data/buyer"];
    let flaw = flaws.get(rng.usize(..12));
    flaw.iter().for_each(|place| *event.pointer_mut(place).unwrap() = MARKER.into());
    let record = match rng.bool() {
        true => Record::event(&ws.topic("in"), event),
        false => {
            event.as_object().unwrap().iter().fold(Record::to(&ws.topic("in")), |record, (name, value)| {
                match value.as_str() {
                    Some(text) => record.header(&format!("ce_{name}"), text),
                    None => record
                        .value(value.to_string())
                        .header("content-type", format!("application/json; who={MARKER}")),
                }
            })
        }
    };
    let trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    (
        record.key(MARKER).header(MARKER, MARKER).header("traceparent", trace).header("tracestate", MARKER),
        flaw.is_none(),
    )
}

fn has_marker(record: &Record) -> bool {
    let headers = record.headers.iter().flat_map(|(name, value)| [Some(name.as_bytes()), value.as_deref()]);
    let mut parts = headers.chain([record.key.as_deref(), record.value.as_deref()]).flatten();
    parts.any(|bytes| String::from_utf8_lossy(bytes).contains(MARKER))
}

#[test]
#[ignore = "needs Kafka and Apicurio: run scripts/test"]
fn a_marker_in_every_place_reaches_no_copy_call_or_log_of_a_closed_route() {
    let (ws, kafka, receiver) = (shop(), Kafka::shared(), StandIn::start(|_| Response::new(200, "")));
    kafka.create_topic(&ws.topic("in"), 2);
    let routes = [
        ("omit", "payload: normalized, personal: omit"),
        ("hash", "payload: normalized, personal: {hash: \"${JOIN_SECRET}\"}, key: property.email, mode: binary"),
        ("avro", "payload: normalized, personal: {hash: \"${JOIN_SECRET}\"}, format: avro"),
        ("protobuf", "payload: normalized, personal: omit, format: protobuf"),
    ];
    set_routes(&ws, &[&routes[..], &[("all", "")]].concat());
    let trigger = |(name, _): (&str, &str)| {
        format!("{{name: {name}, route: {name}, webhook: {{url: \"{}\"}}}}", receiver.url(&format!("/{name}")))
    };
    ws.configure(&format!("triggers: [{}]", routes.map(trigger).join(", ")));
    ws.configure(&format!("guarantee: exactly-once\nschemaRegistries: {{main: {{url: \"{}\"}}}}", setting("REGISTRY")));
    let rng = &mut Rng::with_seed(22);
    let (records, is_sound): (Vec<_>, Vec<_>) = (0..120).map(|id| planted(&ws, rng, id)).unzip();
    let sound = is_sound.iter().filter(|is_sound| **is_sound).count();

    let secret = "a secret of many more than sixteen bytes";
    let mut service =
        Service::spawn(ws.command(&["run"]).env("JOIN_SECRET", secret).env("SEMROUTE_LOG", "semroute=trace,info"));
    service.wait_until_ready();
    kafka.produce(&records);
    kafka.wait_until_consumed(ws.group(), &ws.topic("in"));
    assert!(kafka.wait_for(&ws.topic("all"), sound).iter().all(has_marker));
    let mut count = 0;
    for (name, _) in routes {
        let copies = kafka.wait_for(&ws.topic(name), sound);
        assert!(!copies.iter().any(has_marker), "{name}");
        count += copies.len();
    }
    let calls = eventually("a call for each copy", || Some(receiver.requests()).filter(|calls| calls.len() >= count));
    for call in &calls {
        assert!(!format!("{:?}{}", call.headers, String::from_utf8_lossy(&call.body)).contains(MARKER), "{}", call.url);
    }
    let data = |path: &str| calls.iter().find(|call| call.url == path).unwrap().json_body()["data"].take();
    assert_eq!([data("/omit"), data("/protobuf")], [0, 1].map(|_| json!({"order": "o", "buyer": {"country": "DE"}})));
    assert_eq!(data("/avro"), data("/hash"));
    assert_eq!(kafka.read(&ws.topic("hash"))[0].key_text().as_deref(), data("/hash")["email"].as_str());

    let told = ["/metrics", "/v1/status"].map(|path| service.get(path).text()).concat();
    service.stop();
    let log = service.log();
    for reason in ["event_malformed", "semantic_mapping_missing", "normalization_failed"] {
        assert!(log.contains(reason), "{log}");
    }
    assert!([log, told].iter().all(|text| !text.contains(MARKER) && !text.contains(secret)), "{}", service.log());
    assert!(!["audit", "state"].iter().any(|topic| kafka.read(&ws.topic(topic)).iter().any(has_marker)));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_property_that_becomes_personal_stops_at_once_and_a_targets_echo_is_masked() {
    let echo = StandIn::start(|request| Response::new(400, format!("no such person: {}", request.json_body()["data"])));
    let (ws, kafka) = (shop(), Kafka::shared());
    kafka.create_topic(&ws.topic("in"), 1);
    set_routes(&ws, &[("stats", "payload: normalized, personal: omit, key: property.buyer.country"), ("crm", "")]);
    ws.configure(&format!(
        "triggers: [{{name: crm, route: crm, maxBackoff: 100ms, giveUpAfter: 200ms, webhook: {{url: \"{}\"}}}}]",
        echo.url("/")
    ));
    let mut service = ws.start();
    kafka.produce(&[paid(&ws, "o-1", "ada@example.com")]);
    assert_eq!(kafka.wait_for(&ws.topic("stats"), 1)[0].key_text().unwrap(), "DE");
    let cause = kafka.wait_for(&ws.topic("dead-letter"), 1)[0].header_text("__dlq.errors.message").unwrap();
    assert!(cause.contains(r#""order":"o-1","to":"***""#), "{cause}");

    ws.edit(CATALOG, "country: {", "country: {personal: true, ");
    ws.sign();
    eventually("the new snapshot", || service.metric("semroute_trust_sequence", &[("file", "snapshot")]) == 2.0);
    kafka.produce(&[paid(&ws, "o-2", "ada@example.com")]);
    let held = kafka.wait_for(&ws.topic("quarantine"), 1).remove(0);
    assert!(held.header_text("__dlq.errors.message").unwrap().contains("Route `stats` would leak"), "{held:?}");
    kafka.wait_for(&ws.topic("crm"), 2);

    ws.edit("semroute.yaml", "key: property.buyer.country", "key: property.order");
    let released = kafka.wait_for(&ws.topic("stats"), 2).remove(1);
    assert_eq!((released.key_text().unwrap().as_str(), released.data()), ("o-2", json!({"order": "o-2"})));
    service.stop();
    assert!(!service.log().contains("ada@"), "{}", service.log());
    assert_eq!(kafka.read(&ws.topic("crm")).len(), 2);
}
