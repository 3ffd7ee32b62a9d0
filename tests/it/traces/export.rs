//! The `OTEL_*` variables, and collectors that fail.

use serde_json::json;

use super::{Collector, ENDPOINT, event, start};
use crate::{
    run::orders_on_kafka,
    support::{Proxy, Record, Workspace, certificate, eventually, order, run},
};

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn spans_arrive_by_each_protocol_with_its_headers_and_certificates() {
    let (kafka, ws, input) = orders_on_kafka(1);
    let (ca, other_ca) = (certificate("ca", None).unwrap(), certificate("other", None).unwrap());
    let [server, client] = ["server", "client"].map(|name| certificate(name, Some(&ca)).unwrap());
    for (name, (cert, key)) in [("ca", &ca), ("other", &other_ca), ("server", &server), ("client", &client)] {
        // As an editor on Windows saves them.
        let saved = |pem: Vec<u8>| match name {
            "client" => format!("\u{feff}{}", String::from_utf8(pem).unwrap().replace('\n', "\r\n")).into_bytes(),
            _ => pem,
        };
        ws.write_bytes(&format!("{name}.pem"), &saved(cert.to_pem().unwrap()));
        ws.write_bytes(&format!("{name}-key.pem"), &saved(key.private_key_to_pem_pkcs8().unwrap()));
    }
    let collector = Collector::with_tls(&["ca.pem", "server.pem", "server-key.pem"].map(|file| ws.path(file)));
    let export = |id: &str, variables: &[(&str, &str)]| {
        kafka.produce(&[Record::event(&input, event(id, json!({})))]);
        let mut command = ws.command(&["run", "--until-end"]);
        let shared = [
            ("HEADERS", "Authorization=Basic%20c2VjcmV0==, x-team = shop,"),
            ("TRACES_HEADERS", ""),
            ("CERTIFICATE", "ca.pem"),
            ("CLIENT_CERTIFICATE", "client.pem"),
            ("CLIENT_KEY", "client-key.pem"),
        ];
        command.envs(shared.iter().chain(variables).map(|(end, value)| (format!("OTEL_EXPORTER_OTLP_{end}"), value)));
        command
            .env("OTEL_SERVICE_NAME", "router")
            .env("OTEL_RESOURCE_ATTRIBUTES", "service.name=x,site=K%C3%B6ln%2C 1");
        let output = run(command.env("SEMROUTE_LOG", "debug")).expect_status(0);
        assert!(!output.stderr.contains("c2VjcmV0"), "{}", output.stderr);
        output
    };
    let [http, https, grpc, grpcs] = ["http", "https", "grpc", "grpcs"].map(|name| &*collector.urls[name]);
    let (own_path, bare) = (format!("{https}/own"), grpc.trim_start_matches("http://"));
    let cases: [(_, _, &[_]); 4] = [
        ("json", "/base/v1/traces", &[("ENDPOINT", &*format!("{http}/base/")), ("PROTOCOL", "http/json")]),
        ("https", "/own", &[("ENDPOINT", http), ("TRACES_ENDPOINT", &own_path), ("COMPRESSION", "gzip")]),
        ("grpc", "grpc", &[("ENDPOINT", bare), ("INSECURE", "true"), ("PROTOCOL", "grpc"), ("COMPRESSION", "gzip")]),
        ("grpcs", "grpc", &[("ENDPOINT", grpcs), ("PROTOCOL", "http/json"), ("TRACES_PROTOCOL", "grpc")]),
    ];
    for (id, path, variables) in cases {
        let output = export(id, variables);
        // The command has waited for its last spans, well within the default delay.
        assert!(
            collector.spans().iter().any(|span| span.attributes["messaging.message.id"] == id),
            "{}",
            output.stderr
        );
        let span = collector.one("process", id);
        span.expect(json!({"semroute.routes": ["placed"], "messaging.destination.name": input}));
        assert_eq!(
            [&span.path, &span.headers["authorization"], &span.headers["x-team"]],
            [path, "Basic c2VjcmV0==", "shop"]
        );
        assert_eq!([&span.resource["service.name"], &span.resource["site"]], ["router", "Köln, 1"]);
        assert_eq!(kafka.read(&ws.topic("out")).last().unwrap().header_text("traceparent"), Some(span.traceparent()));
    }
    assert_eq!(collector.one("process", "json").headers["content-type"], "application/json");
    assert_eq!(collector.one("process", "https").headers["content-encoding"], "gzip");
    for (endpoint, protocol) in [(https, "http/protobuf"), (grpcs, "grpc")] {
        let variables =
            [("ENDPOINT", endpoint), ("PROTOCOL", protocol), ("CERTIFICATE", "other.pem"), ("TIMEOUT", "700")];
        let log = export("untrusted", &variables).stderr;
        assert!(log.lines().any(|line| line.contains("cannot export spans") && line.contains("certificate")), "{log}");
    }
    assert_eq!(collector.spans().len(), 4);
}

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn a_collector_that_is_down_or_silent_holds_up_neither_routing_nor_the_end() {
    let ((kafka, ws, input), collector) = (orders_on_kafka(1), Collector::start());
    let (proxy, url) = Proxy::for_url(&collector.urls["http"]);
    let mut command = collector.command(&ws, &["run"]);
    // With no time limits, a router that waited for the collector would never go on.
    let limits =
        [("OTEL_BSP_MAX_QUEUE_SIZE", "20"), ("OTEL_EXPORTER_OTLP_TIMEOUT", "0"), ("OTEL_BSP_EXPORT_TIMEOUT", "0")];
    let mut service = start(command.env(ENDPOINT, &url).envs(limits));
    let spans =
        |service: &crate::support::Service, result| service.metric("semroute_spans_total", &[("result", result)]);
    let route = |numbers: std::ops::Range<usize>| {
        kafka.produce(&Vec::from_iter(numbers.clone().map(|number| order(&input, number))));
        kafka.wait_for(&ws.topic("out"), numbers.end);
    };

    proxy.cut();
    for number in 0..2 {
        route(number..number + 1);
        eventually("a failed export", || spans(&service, "failed") > number as f64);
    }
    service.wait_for_log("cannot export spans: error sending request");
    proxy.restore();
    route(2..3);
    eventually("an export", || spans(&service, "exported") == 1.0);

    proxy.stall();
    route(3..503);
    // All but one batch and one queue.
    eventually("dropped spans", || spans(&service, "dropped") >= 460.0);
    service.stop();
    assert!(service.log().contains("the last spans are lost") && service.log().contains("are dropped"));
}

#[test]
fn a_bad_value_is_named_before_anything_starts_and_a_secret_is_not() {
    let ws = Workspace::orders();
    let with = |command: &str, name: &str, value: &str| {
        let base = [(ENDPOINT, "http://127.0.0.1:4318"), ("OTEL_TRACES_SAMPLER", "traceidratio")];
        run(ws.command(&[command]).envs(base).env(format!("OTEL_{name}"), value))
    };
    for (name, value, words) in [
        ("EXPORTER_OTLP_ENDPOINT", "localhost:4318", "has to be an http or https URL"),
        ("EXPORTER_OTLP_TRACES_ENDPOINT", "https://me:hunter2@127.0.0.1", "holds a login"),
        ("EXPORTER_OTLP_PROTOCOL", "http", "one of `http/protobuf`, `http/json`, `grpc`"),
        ("EXPORTER_OTLP_HEADERS", "a=b,Bearer hunter2", "item 2 of"),
        ("EXPORTER_OTLP_HEADERS", "a=hunter2%0Ab", "the value of item 1"),
        ("EXPORTER_OTLP_HEADERS", "key: hunter2==", "the name of item 1"),
        ("EXPORTER_OTLP_CERTIFICATE", "absent.pem", "cannot read absent.pem"),
        ("EXPORTER_OTLP_CERTIFICATE", "semroute.yaml", "holds no PEM certificate"),
        ("EXPORTER_OTLP_CLIENT_KEY", "board.key", "go together"),
        ("EXPORTER_OTLP_COMPRESSION", "zstd", "one of `none`, `gzip`"),
        ("EXPORTER_OTLP_TIMEOUT", "10s", "in milliseconds"),
        ("BSP_MAX_QUEUE_SIZE", "0", "a whole number from 1 to"),
        ("RESOURCE_ATTRIBUTES", "site", "is not NAME=VALUE"),
        ("TRACES_SAMPLER", "xray", "`parentbased_traceidratio`"),
        ("TRACES_SAMPLER_ARG", "1%", "from 0 to 1"),
        ("TRACES_SAMPLER_ARG", "NaN", "from 0 to 1"),
        ("TRACES_EXPORTER", "zipkin", "one of `otlp`, `none`"),
        ("SDK_DISABLED", "1", "one of `false`, `true`"),
    ] {
        let output = with("run", name, value).expect_status(1).expect_text(&format!("OTEL_{name}")).expect_text(words);
        assert!(!output.stderr.contains("hunter2"), "{}", output.stderr);
    }
    with("check", "TRACES_SAMPLER_ARG", "2").expect_status(1).expect_text("from 0 to 1");
    with("check", "EXPORTER_OTLP_PROTOCOL", " GRPC\r\n").expect_status(0);
    let ratio_alone = [(ENDPOINT, "http://127.0.0.1:4318"), ("OTEL_TRACES_SAMPLER_ARG", "0.01")];
    run(ws.command(&["check"]).envs(ratio_alone)).expect_status(0).expect_text("has no effect unless");
    // Without an endpoint, they are another program's.
    run(ws.command(&["check"]).env("OTEL_TRACES_SAMPLER", "xray")).expect_status(0);
}
