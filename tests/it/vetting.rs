//! `check` fails on what `run` would refuse, and touches nothing to find out.

use std::net::TcpListener;

use crate::support::{Workspace, unique};

const SASL: &str = "security.protocol: sasl_plaintext";
const OAUTH: &str = "sasl.oauthbearer.client.id: me, sasl.oauthbearer.client.secret: hunter2, \
                     sasl.oauthbearer.token.endpoint.url: 'http://SERVER/token'";

/// A workspace whose config has `yaml`, in which `SERVER` is a listener that never answers.
fn with(yaml: &str) -> (Workspace, TcpListener) {
    let (workspace, server) = (Workspace::orders(), TcpListener::bind("127.0.0.1:0").unwrap());
    server.set_nonblocking(true).unwrap();
    for yaml in ["kafka: {brokers: SERVER}", yaml] {
        workspace.configure(&yaml.replace("SERVER", &server.local_addr().unwrap().to_string()));
    }
    (workspace, server)
}

fn kafka(properties: &str) -> String {
    format!("kafka: {{brokers: SERVER, properties: {{{properties}}}}}")
}

#[test]
fn properties_that_no_client_can_be_made_of_fail_check_and_run_alike() {
    for (yaml, words) in [
        (kafka(&format!("{SASL}, sasl.mechanism: GSSAPI")), "GSSAPI"),
        (kafka(&format!("{SASL}, sasl.mechanism: PLAIN, sasl.password: hunter2")), "sasl.username"),
        (kafka("security.protocol: ssl, ssl.ca.location: absent.pem"), "ssl.ca.location"),
        (kafka("security.protocol: ssl, ssl.key.location: board.pub"), "ssl.key.location"),
        (kafka(OAUTH), "OAUTHBEARER"),
        ("inputs: []".into(), "no `inputs`"),
        ("stateDir: board.pub/state".into(), "`stateDir`"),
    ] {
        let (workspace, server) = with(&yaml);
        let checked = workspace.fail(&["check"]).expect_text(words).expect_text("1 error");
        assert!(server.accept().is_err() && !checked.stderr.contains("hunter2"), "{yaml}");
        workspace.fail(&["run"]).expect_text(words);
    }
}

#[test]
fn every_kind_of_client_and_every_file_is_tried() {
    let trigger = |target: &str| format!("triggers: [{{name: t, route: placed, {target}}}]");
    for (yaml, words) in [
        (kafka("max.in.flight: 10"), "max.in.flight"),
        (kafka("max.poll.interval.ms: 1000"), "max.poll.interval.ms"),
        (kafka("group.protocol: consumer, session.timeout.ms: 9000"), "session.timeout.ms"),
        (kafka("socket.timeout.ms: 60000") + "\nguarantee: exactly-once", "transaction.timeout.ms"),
        (kafka("linger.ms: 9000") + "\ningress: [{path: /in, topic: $PREFIX.in, verify: {scheme: none}}]", "linger.ms"),
        (kafka(&format!("{SASL}, sasl.mechanism: OAUTHBEARER, {OAUTH}, https.ca.location: absent.pem")), "absent.pem"),
        (kafka(SASL).replace("kafka", "destination"), "`destination`"),
        ("kafka: {brokers: 'SSL://SERVER'}".into(), "`security.protocol`"),
        (trigger("webhook: {url: 'https://SERVER', tls: {ca: absent.pem}}"), "trigger `t`: cannot read"),
        (trigger("webhook: {url: 'https://SERVER', tls: {cert: board.pub}}"), "go together"),
        (trigger("temporal: {url: 'https://SERVER', taskQueue: q, workflowType: W, tls: {ca: board.pub}}"), "no PEM"),
        ("providers: [{name: p, a2a: {url: 'http://SERVER', cardKeys: [absent.pub]}}]".into(), "provider `p`"),
        ("providers: [{name: p, mcp: {url: 'https://SERVER', tls: {ca: absent.pem}}}]".into(), "provider `p`"),
        ("schemaRegistries: {r: {url: 'https://SERVER', tls: {ca: absent.pem}}}".into(), "absent.pem"),
        // An address for documentation, which no machine has. Binding sends nothing.
        ("http: {listen: '192.0.2.1:8480', token: hunter2}".into(), "`http.listen`"),
    ] {
        let (workspace, server) = with(&yaml);
        let checked = workspace.fail(&["check"]).expect_text(words).expect_text("1 error");
        assert!(server.accept().is_err() && !checked.stderr.contains("hunter2"), "{yaml}");
    }
}

#[test]
fn a_sound_config_passes_with_nobody_contacted_and_nothing_started() {
    let marker = unique("started");
    let (workspace, server) = with(&format!(
        "{}
guarantee: exactly-once
http: {{listen: SERVER}}
ingress: [{{path: /in, topic: $PREFIX.in, verify: {{scheme: none}}}}]
providers: [{{name: p, mcp: {{command: [touch, {marker}]}}}}, {{name: q, a2a: {{url: 'http://SERVER'}}}}]
triggers: [{{name: t, route: placed, webhook: {{url: 'http://SERVER'}}}}]",
        kafka(&format!("{SASL}, sasl.mechanism: OAUTHBEARER, {OAUTH}"))
    ));
    let checked = workspace.run(&["check"]).expect_text("semroute.yaml: ok");
    assert_eq!(checked.stderr, "");
    assert!(server.accept().is_err() && !workspace.path(&marker).exists() && !workspace.path(".semroute").exists());
}

#[test]
fn nonsense_under_retry_or_final_is_refused_with_its_line() {
    for (keys, words) in [
        ("retry: [200]", "counts as delivered"),
        ("retry: [600]", "`600` is no answer"),
        ("final: [iserror]", "`iserror` is no answer"),
        ("final: [4.5]", "`4.5` is no answer"),
        ("retry: [isError]", "only an MCP tool"),
        ("retry: [404], final: [410, '404']", "`404` is under both"),
        ("retry: [5xx], final: [5XX]", "`5xx` is under both"),
        ("giveUpAfter: 0s", "more than zero"),
        ("giveUpAfter: 10", "a length of time"),
    ] {
        let (workspace, _) =
            with(&format!("triggers: [{{name: t, route: placed, {keys}, webhook: {{url: 'http://SERVER'}}}}]"));
        workspace.fail(&["check"]).expect_text(words).expect_text("semroute.yaml:");
    }
}
