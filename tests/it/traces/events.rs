//! The spans of routed events, and what their copies carry.

use serde_json::json;

use super::{Collector, ENDPOINT, Span, event, parent, start};
use crate::{
    operational::GUARANTEES,
    run::orders_on_kafka,
    support::{Kafka, Record, Workspace, eventually, run},
};

const PERSONAL: &str = "ada@example.com";

fn copy_of(kafka: &Kafka, topic: &str, id: &str) -> Record {
    eventually("a copy", || kafka.read(topic).into_iter().rfind(|copy| copy.attribute("id").as_deref() == Some(id)))
}

/// Each `traceparent` and `tracestate`.
fn trace_headers(record: &Record) -> Vec<String> {
    let headers = record.headers.iter().filter(|(name, _)| name.to_lowercase().starts_with("trace"));
    headers.map(|(_, value)| String::from_utf8_lossy(value.as_deref().unwrap_or_default()).into()).collect()
}

fn set_routes(ws: &Workspace, routes: &[(&str, &str)]) {
    let route = |(name, more): &(&str, &str)| {
        format!("{{name: {name}, concept: shop:event/order-placed, topic: $PREFIX.{name}, {more}}}")
    };
    ws.configure(&format!("routes: [{}]", routes.iter().map(route).collect::<Vec<_>>().join(", ")));
}

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn a_copy_continues_from_its_events_span_where_its_route_allows_the_header() {
    let ((kafka, ws, input), collector) = (orders_on_kafka(1), Collector::start());
    let closed = "payload: normalized, personal: omit";
    let routes = [
        ("out", ""),
        ("narrow", "headers: [tenant]"),
        ("closed", closed),
        ("listed", &format!("{closed}, headers: [traceparent, tracestate]")),
    ];
    set_routes(&ws, &routes);
    let order = |id: &str, more| Record::event(&input, event(id, more)).key(PERSONAL);
    let binary = [("specversion", "1.0"), ("id", "binary"), ("source", "/shop"), ("type", "com.example.order.placed")]
        .into_iter()
        .fold(Record::to(&input).value(r#"{"orderId": "o"}"#), |all, (name, text)| {
            all.header(&format!("ce_{name}"), text)
        });
    let unsampled = parent(6).replace("-01", "-00");
    let inputs = kafka.produce(&[
        order("hop", json!({"subject": PERSONAL})).header("traceparent", parent(1)).header("tracestate", PERSONAL),
        order("member", json!({"traceparent": parent(2), "tracestate": "own=1"})),
        binary.header("ce_traceparent", parent(3)),
        order("junk", json!({"traceparent": parent(4)})).header("traceparent", [0xff; 55]).header("tracestate", "x=1"),
        order("twice", json!({})).header("traceparent", parent(0)).header("TraceParent", parent(5)),
        order("root", json!({"traceparent": 7})),
        order("unsampled", json!({"traceparent": parent(7)})).header("traceparent", unsampled.clone()),
        order("unfit", json!({"data": {"orderId": [PERSONAL]}})),
        order(&"long".repeat(10_000), json!({})),
        Record::to(&input).value(format!("{{{PERSONAL}")).header("traceparent", parent(8)),
    ]);
    let before = jiff::Timestamp::now().as_nanosecond();
    run(&mut collector.command(&ws, &["run", "--until-end"])).expect_status(0);

    let cases = [
        ("hop", parent(1), Some(PERSONAL)),
        ("member", parent(2), Some("own=1")),
        ("binary", parent(3), None),
        ("junk", parent(4), None),
        ("twice", parent(5), None),
        ("root", String::new(), None),
    ];
    let copies = routes.map(|(name, _)| kafka.read(&ws.topic(name)));
    for (place, (id, parent, state)) in cases.into_iter().enumerate() {
        let (span, [out, narrow, closed, listed]) =
            (collector.one("process", id), copies.each_ref().map(|all| &all[place]));
        assert_eq!(span.parents_traceparent(), parent, "{id}");
        let continued =
            |state: Option<&str>| Vec::from_iter(state.map(str::to_owned).into_iter().chain([span.traceparent()]));
        assert_eq!(trace_headers(out), continued(state), "{id}");
        assert_eq!(out.attribute("traceparent"), inputs[place].attribute("traceparent"), "{id}");
        assert_eq!([trace_headers(narrow), trace_headers(closed)].concat(), [""; 0], "{id}");
        // That route lists the header, and not the attribute.
        assert_eq!(trace_headers(listed), continued(state.filter(|_| id == "hop")), "{id}");
    }
    assert_eq!(trace_headers(&copies[0][6]), [unsampled]);

    let (routed, spans) = (collector.one("process", "hop"), collector.spans());
    assert_eq!((&routed.name, &*routed.kind, routed.failed), (&format!("process {input}"), "CONSUMER", false));
    assert!(before < routed.start && routed.start < routed.end && routed.end < jiff::Timestamp::now().as_nanosecond());
    assert_eq!(routed.resource["service.name"], "semroute");
    assert_eq!(
        routed.attributes,
        json!({
            "messaging.system": "kafka", "messaging.operation.name": "process", "messaging.operation.type": "process",
            "messaging.destination.name": input, "messaging.destination.partition.id": "0", "messaging.kafka.offset": 0,
            "messaging.consumer.group.name": ws.group(), "messaging.message.id": "hop", "cloudevents.event_id": "hop",
            "cloudevents.event_source": "/shop", "cloudevents.event_type": "com.example.order.placed",
            "semroute.origin": inputs[0].position(), "semroute.outcome": "routed",
            "semroute.concept": "urn:example:shop:event/order-placed", "semroute.mapping": "urn:example:registry:shop#placed",
            "semroute.routes": ["out", "narrow", "closed", "listed"],
        })
    );
    collector.one("process", "unfit").expect(json!({
        "semroute.outcome": "quarantined", "semroute.reason": "normalization_failed", "semroute.routes": ["out", "narrow"],
    }));
    let dead = spans.iter().find(|span| span.parents_traceparent() == parent(8)).unwrap();
    dead.expect(json!({"semroute.outcome": "dead-lettered", "error.type": "event_malformed", "semroute.routes": []}));
    assert_eq!(trace_headers(&kafka.read(&ws.topic("dead-letter"))[0]), [parent(8)], "an entry is the original");
    let exported = collector.process.log();
    assert!(dead.failed && spans.len() == inputs.len() - 1, "{spans:#?}");
    assert!(!exported.contains(PERSONAL) && !exported.contains(&"long".repeat(100)));
}

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn unless_an_event_is_sampled_its_copy_is_as_without_traces() {
    let ((kafka, ws, input), collector) = (orders_on_kafka(1), Collector::start());
    kafka.produce(&[
        Record::event(&input, event("1", json!({}))).header("traceparent", parent(1)).header("tracestate", "a=1"),
        Record::event(&input, event("2", json!({"traceparent": parent(2)}))).header("traceparent", "junk"),
        Record::event(&input, event("3", json!({}))),
    ]);
    let route_with = |(name, value): (&str, &str)| {
        ws.configure(&format!("group: $PREFIX.{name}"));
        run(collector.command(&ws, &["run", "--until-end"]).env(name, value)).expect_status(0);
        let copies = kafka.read(&ws.topic("out"));
        Vec::from_iter(copies[copies.len() - 3..].iter().map(|copy| (copy.headers.clone(), copy.value.clone())))
    };
    let untraced = route_with((ENDPOINT, ""));
    for off in [("OTEL_SDK_DISABLED", "TRUE"), ("OTEL_TRACES_EXPORTER", "none"), ("OTEL_TRACES_SAMPLER", "always_off")]
    {
        assert_eq!(route_with(off), untraced, "{off:?}");
    }
    let copies = kafka.read(&ws.topic("out"));
    assert_eq!((copies.len(), collector.spans().len()), (12, 0));
    assert_eq!(Vec::from_iter(copies[..3].iter().flat_map(trace_headers)), [&parent(1), "a=1", "junk"]);
}

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn what_is_released_or_sent_again_links_to_its_first_span() {
    let ((kafka, ws, input), collector) = (orders_on_kafka(1), Collector::start());
    let out = ws.topic("out");
    kafka.create_topic_with(&out, 1, &[("cleanup.policy", "compact")]);
    let new =
        |id, traceparent| Record::event(&input, event(id, json!({"type": "new", "traceparent": traceparent}))).key("k");
    let unsampled = parent(3).replace("-01", "-00");
    kafka.produce(&[
        new("hop", "").header("traceparent", parent(1)).header("tracestate", "a=1"),
        new("member", &parent(2)),
        new("root", ""),
        new("unsampled", "").header("traceparent", unsampled.clone()),
        Record::event(&input, event("keyless", json!({}))),
    ]);
    let mut service = start(&mut collector.command(&ws, &["run"]));
    collector.one("process", "root").expect(json!({"semroute.reason": "semantic_mapping_missing"}));
    ws.edit("catalog/mappings.yaml", "type: com.example.order.placed", "type: [com.example.order.placed, new]");
    ws.sign();
    let expect_link = |operation: &str, id: &str| {
        let (later, first) = (collector.one(operation, id), collector.one("process", id));
        later.expect(json!({"semroute.outcome": "routed", "semroute.routes": ["placed"]}));
        assert_eq!(later.links, [(first.trace.clone(), first.id)], "{operation} of {id}");
        assert!(later.trace != first.trace && later.parent.is_empty());
        assert_eq!(trace_headers(&copy_of(&kafka, &out, id)), [later.traceparent()]);
    };
    ["hop", "member", "root"].into_iter().for_each(|id| expect_link("release", id));
    assert_eq!(trace_headers(&copy_of(&kafka, &out, "unsampled")), [unsampled]);
    service.stop();

    collector.one("process", "keyless").expect(json!({"error.type": "delivery_refused", "semroute.routes": []}));
    kafka.set_topic_configs(&out, &[("cleanup.policy", "delete")]);
    run(&mut collector.command(&ws, &["dead-letter", "redrive"])).expect_status(0);
    expect_link("redrive", "keyless");
    run(&mut collector.command(&ws, &["replay", "--route", "placed", "--since", "1h"])).expect_status(0);
    expect_link("replay", "root");
    assert!(!collector.process.log().contains("unsampled"));
}

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn each_element_has_one_span_and_the_header_gets_no_copy_refused() {
    const LIMIT: usize = 3000;
    for guarantee in GUARANTEES {
        let ((kafka, ws, input), collector) = (orders_on_kafka(1), Collector::start());
        let wrapper = "wrappers: [{id: list, each: data.all, attributes: \
                       {id: data.orderId, type: {const: com.example.order.placed}, source: {const: /shop}}}]\n";
        ws.write("catalog/mappings.yaml", &(ws.read("catalog/mappings.yaml") + "\n" + wrapper));
        ws.sign();
        ws.configure(&format!("guarantee: {guarantee}\ninputs: [{{topic: {input}, wrap: list}}]"));
        ws.edit("semroute.yaml", "kafka: {", "kafka: {properties: {compression.type: none}, ");
        kafka.create_topic_with(&ws.topic("out"), 1, &[("max.message.bytes", &LIMIT.to_string())]);
        // The copies grow from well below the limit to past it, so the last go by the sidetrack.
        let element =
            |number: usize| json!({"orderId": number.to_string(), "pad": "x".repeat(LIMIT - 900 + 25 * number)});
        let list = |numbers: &[usize]| {
            Record::to(&input).value(json!({"all": Vec::from_iter(numbers.iter().copied().map(element))}).to_string())
        };
        kafka.produce(&Vec::from_iter(Vec::from_iter(0..30).chunks(2).map(list)));
        run(&mut collector.command(&ws, &["run", "--until-end"])).expect_status(0);

        let spans = Vec::from_iter((0..30).map(|number| collector.one("process", &number.to_string())));
        assert!(spans.chunks(2).all(|two| two[0].trace == two[1].trace && two[0].id != two[1].id), "{guarantee}");
        let copies = kafka.read(&ws.topic("out"));
        let headers = Vec::from_iter(copies.iter().flat_map(trace_headers));
        assert_eq!(headers, Vec::from_iter(spans[..headers.len()].iter().map(Span::traceparent)), "{guarantee}");
        // The header takes 68 bytes, or two to three steps.
        assert!(!headers.is_empty() && (2..=3).contains(&(copies.len() - headers.len())), "{guarantee}: {headers:?}");
        let outcomes = Vec::from_iter(spans.iter().map(|span| span.failed));
        assert_eq!(outcomes, Vec::from_iter((0..30).map(|number| number >= copies.len())), "{guarantee}");
        assert!(spans[29].failed);
    }
}

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn a_record_that_is_read_again_after_a_failed_write_has_one_span() {
    for guarantee in GUARANTEES {
        let ((kafka, ws, input), collector) = (orders_on_kafka(1), Collector::start());
        ws.configure(&format!("guarantee: {guarantee}"));
        set_routes(&ws, &[("out", ""), ("strict", "")]);
        kafka.create_topic(&ws.topic("strict"), 1);
        let mut service = start(&mut collector.command(&ws, &["run"]));
        kafka.produce(&[Record::event(&input, event("first", json!({})))]);
        collector.one("process", "first");
        // The router still goes by the old limit, so the broker refuses a batch.
        kafka.set_topic_configs(&ws.topic("strict"), &[("max.message.bytes", "2000")]);
        let noise = String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(10_000));
        kafka.produce(&[Record::event(&input, event("large", json!({"noise": noise})))]);
        collector.one("process", "large");
        assert!(service.metric("semroute_write_failures_total", &[]) > 0.0);
        service.stop();

        let span = collector.one("process", "large");
        span.expect(json!({"semroute.reason": "delivery_refused", "semroute.routes": ["out"]}));
        let copies = kafka.wait_for(&ws.topic("out"), 2);
        assert!(copies[1..].iter().all(|copy| trace_headers(copy) == [span.traceparent()]), "{guarantee}");
    }
}
