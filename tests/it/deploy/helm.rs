//! The chart: what it renders, what it refuses, and its pods as plain processes.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use super::pod::{Pod, follow_the_page, objects_in, of_kind, send_order, template_of};
use super::{each, read, text};
use crate::support::*;

const CHART: &str = "deploy/helm/semroute";

/// Runs `helm WORDS… CHART` with the page's values, then `values`, and the config that `semroute init` has written.
fn helm(workspace: &Workspace, words: &[&str], values: &str) -> Output {
    workspace.write("more.yaml", values);
    let mut command = Command::new(setting("HELM"));
    command.args(words).args([CHART, "-f=values.yaml", "-f=more.yaml", "--set-file=config=orders/semroute.yaml"]);
    run(command.current_dir(workspace.dir()))
}

#[track_caller]
fn render(workspace: &Workspace, values: &str) -> Vec<Value> {
    objects_in(&helm(workspace, &["template", "orders"], values).expect_status(0).stdout)
}

fn router_pods(objects: &[Value]) -> &Value {
    template_of(of_kind(objects, "StatefulSet"))
}

#[test]
#[ignore = "needs Kafka, Helm: run scripts/test"]
fn the_chart_routes_an_order_and_takes_an_upgrade_and_a_new_token_with_no_restart() {
    let (kafka, workspace) = (Kafka::shared(), follow_the_page());
    let objects = objects_in(&workspace.read("rendered.yaml"));
    let pod = Pod::of(&workspace, of_kind(&objects, "StatefulSet"));
    pod.sync(&objects);
    let mut service = pod.start();
    send_order(&workspace, "1");
    let routed = kafka.wait_for(&workspace.topic("orders.placed"), 1);
    assert_eq!(routed[0].data(), json!({"orderId": "A-1001", "total": "24.95"}));
    run(&mut pod.exec(["status"])).expect_status(0);

    let answer_to = |token: &str| {
        let request = Request::new("GET", &service.url("/v1/authorities"));
        http::try_send(&request.header("authorization", &format!("Bearer {token}"))).unwrap().status
    };
    let token = workspace.read("secret/semroute/api-token");
    assert_eq!([answer_to(&token), answer_to("renewed")], [200, 401]);

    workspace.edit("orders/semroute.yaml", "topic: orders.placed", "topic: orders.moved");
    workspace.write("secret/semroute/api-token", "renewed");
    let upgraded = render(&workspace, "");
    assert_eq!(router_pods(&upgraded), router_pods(&objects));
    pod.sync(&upgraded);
    eventually("the new token to count", || answer_to("renewed") == 200);
    assert_eq!(answer_to(&token), 401);
    eventually("an order to take the new route", || {
        send_order(&workspace, &unique("order-"));
        kafka.partitions(&workspace.topic("orders.moved")) > 0
    });
    kafka.wait_for(&workspace.topic("orders.moved"), 1);

    service.stop();
    for line in service.log().lines() {
        let entry: Value = serde_json::from_str(line).unwrap();
        assert!(["timestamp", "level", "message"].iter().all(|key| entry[key].is_string()), "{line}");
    }
}

#[test]
#[ignore = "needs Kafka, Helm: run scripts/test"]
fn the_heartbeat_job_publishes_what_the_routers_wait_for() {
    let workspace = follow_the_page();
    for file in ["catalog.snapshot.json", "catalog.revocations.json"] {
        workspace.copy(&workspace.path(&format!("orders/{file}")), &format!("claim/published/{file}"));
    }
    workspace.run(&["keygen", "oncall"]);
    workspace.copy(&workspace.path("oncall.key"), "secret/oncall/oncall.key");
    workspace.copy(&workspace.path("oncall.pub"), "configmap/semroute-trust/oncall.pub");
    workspace.edit("orders/semroute.yaml", ": catalog.", ": /srv/published/catalog.");
    let heartbeat = "heartbeat: {file: /srv/published/catalog.heartbeat.json}\n    revocationKeys: [oncall.pub]";
    workspace.edit("orders/semroute.yaml", "# probation: 15m", heartbeat);
    let objects = render(&workspace, &workspace.read("heartbeat.yaml"));
    assert!(!router_pods(&objects).to_string().contains("oncall"), "the routers have no private key");

    let [job, router] = ["CronJob", "StatefulSet"].map(|kind| Pod::of(&workspace, of_kind(&objects, kind)));
    job.sync(&[]);
    router.sync(&objects);
    let check = || run(&mut router.exec(["check"]));
    check().expect_text("no heartbeat of urn:example:registry:orders is verified");
    let beat = run(&mut job.command()).expect_status(0).json().remove(0);
    assert_eq!([&beat["snapshotSequence"], &beat["revocationsSequence"]], [1, 1]);

    let mut service = router.start();
    send_order(&workspace, "1");
    Kafka::shared().wait_for(&workspace.topic("orders.placed"), 1);
    service.stop();
}

#[test]
#[ignore = "needs Helm: run scripts/test"]
fn pods_are_rolled_for_just_the_keys_that_need_a_restart() {
    let workspace = follow_the_page();
    let base = json!({"stateDir": "/var/lib/semroute", "http": {"listen": "0.0.0.0:8480"}, "workers": 2});
    let pods_with = |config: &Value| {
        workspace.write("orders/semroute.yaml", &config.to_string());
        router_pods(&render(&workspace, "")).clone()
    };
    let schema: Value = serde_json::from_str(&workspace.read("orders/editor/config.schema.json")).unwrap();
    let before = pods_with(&base);
    let rolls = |key: &&String| {
        let mut config = base.clone();
        config[key] = match key.as_str() {
            "stateDir" => json!("/var/lib/semroute/"),
            "http" => json!({"listen": "[::]:8480"}),
            _ => json!("changed"),
        };
        pods_with(&config) != before
    };
    let rolling: BTreeSet<_> = schema["properties"].as_object().unwrap().keys().filter(rolls).cloned().collect();

    let source = read("src/store/config_watch.rs");
    let compared = regex::Regex::new(r#"\("(\w+)", a\."#).unwrap();
    let fixed: BTreeSet<_> = compared.captures_iter(&source).map(|found| found[1].to_owned()).collect();
    assert_eq!(rolling, fixed, "`semroute.restartDigest` of the chart, then the keys that semroute does not reload");
}

/// Every value that adds to what is rendered.
const ALL_VALUES: &str = r#"
image: {digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000", pullSecrets: [pull]}
env: {QUOTED: "a: \"b\"\n# c", PASSWORD: {secretKeyRef: {name: login, key: password}}}
state: {storageClass: fast}
serviceAccount: {annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/router"}}
service: {type: LoadBalancer, port: 80, annotations: {a: b}}
disruptionBudget: {maxUnavailable: 25%}
serviceMonitor: {enabled: true, labels: {release: monitoring}}
prometheusRule: {enabled: true, labels: {release: monitoring}}
<<: &pod
  files: [{serviceAccountToken: {path: token, audience: kafka}}]
  envFrom: [{secretRef: {name: more}}]
  volumes: [{name: more, secret: {secretName: more}}]
  volumeMounts: [{name: more, mountPath: /srv/more}]
  podLabels: {azure.workload.identity/use: "true", app.kubernetes.io/component: other}
  podAnnotations: {a: b}
  nodeSelector: {disk: ssd}
  tolerations: [{operator: Exists}]
  affinity: {nodeAffinity: {}}
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]
  priorityClassName: high
heartbeat: {<<: *pod, enabled: true, claim: published, signer: "vault:transit/oncall@1"}
"#;

fn has_labels(object: &Value, selector: &Value) -> bool {
    selector.as_object().unwrap().iter().all(|(name, value)| object["metadata"]["labels"][name] == *value)
}

#[test]
#[ignore = "needs Helm, Python: run scripts/test"]
fn the_chart_passes_the_lint_and_its_objects_fit_kubernetes_and_each_other() {
    let workspace = follow_the_page();
    run(Command::new(setting("HELM")).args(["lint", "--strict"]).arg(repository(CHART))).expect_status(0);
    helm(&workspace, &["lint", "--strict"], ALL_VALUES).expect_status(0);
    let chart: Value = serde_saphyr::from_str(&read(&format!("{CHART}/Chart.yaml"))).unwrap();
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);

    // The longest name that Helm allows.
    let rendered = helm(&workspace, &["template", &"n".repeat(53)], ALL_VALUES).expect_status(0).stdout;
    let objects = objects_in(&rendered);
    workspace.write("all.yaml", &rendered);
    let files = ["all.yaml", "rendered.yaml", "deploy/kubernetes/sidecar.yaml"];
    let oldest = text(&chart["kubeVersion"]).trim_start_matches(">=").trim_end_matches(".0-0");
    let mut validate = Command::new(setting("PYTHON"));
    validate.args(["-m", "kubernetes_validate", "--strict", "-k", oldest]).args(files).current_dir(workspace.dir());
    let report = run(&mut validate).expect_status(0).stdout;
    let own_kinds = objects.iter().filter(|object| object["apiVersion"] != "monitoring.coreos.com/v1");
    assert_eq!(report.matches("INFO all.yaml passed").count(), own_kinds.count(), "{report}");
    assert!(objects.iter().all(|object| text(&object["metadata"]["name"]).len() <= 52));

    let [routers, job] = ["StatefulSet", "CronJob"].map(|kind| template_of(of_kind(&objects, kind)));
    let services: Vec<_> = objects.iter().filter(|object| object["kind"] == "Service").collect();
    let matched = ["StatefulSet", "PodDisruptionBudget"].map(|kind| &of_kind(&objects, kind)["spec"]["selector"]);
    let selectors = services.iter().map(|service| &service["spec"]["selector"]);
    for selector in selectors.chain(matched.map(|selector| &selector["matchLabels"])) {
        assert!(has_labels(routers, selector) && !has_labels(job, selector), "{selector}");
    }
    let monitored = &of_kind(&objects, "ServiceMonitor")["spec"]["selector"]["matchLabels"];
    let scraped = services.iter().filter(|service| has_labels(service, monitored));
    let names: Vec<_> = scraped.map(|service| &service["metadata"]["name"]).collect();
    assert_eq!(names, [&of_kind(&objects, "StatefulSet")["spec"]["serviceName"]]);

    let accounts = objects.iter().filter(|object| object["kind"] == "ServiceAccount");
    let accounts: BTreeSet<_> = accounts.map(|account| text(&account["metadata"]["name"])).collect();
    assert_eq!(accounts.len(), 2);
    assert_eq!(accounts, [routers, job].map(|pods| text(&pods["spec"]["serviceAccountName"])).into());
    let mut variables = each(&routers["spec"]["containers"][0]["env"]);
    assert!(variables.any(|variable| variable["value"] == "a: \"b\"\n# c"));

    let alone = render(&workspace, "heartbeat: {enabled: true, only: true, claim: published, signer: vault:oncall@1}");
    assert_eq!(alone.iter().map(|object| &object["kind"]).collect::<Vec<_>>(), ["ServiceAccount", "CronJob"]);
}

#[test]
#[ignore = "needs Helm, promtool: run scripts/test"]
fn a_release_has_the_alert_rules_for_its_own_job_alone() {
    let workspace = follow_the_page();
    let objects = render(&workspace, "{serviceMonitor: {enabled: true}, prometheusRule: {enabled: true}}");
    let job = text(&of_kind(&objects, "ServiceMonitor")["spec"]["endpoints"][0]["relabelings"][0]["replacement"]);
    workspace.write("alerts.yml", &of_kind(&objects, "PrometheusRule")["spec"].to_string());
    let passes = |tests: &str| {
        workspace.write("alerts.test.yml", tests);
        let mut promtool = Command::new(setting("PROMTOOL"));
        run(promtool.args(["test", "rules", "alerts.test.yml"]).current_dir(workspace.dir())).expect_status(0);
    };

    let tests = read("deploy/prometheus/alerts.test.yml");
    passes(
        &tests.replace("job=\"semroute\"", &format!("job={job:?}")).replace("job: semroute", &format!("job: {job}")),
    );

    let mut quiet: Value = serde_saphyr::from_str(&tests).unwrap();
    for test in quiet["tests"].as_array_mut().unwrap() {
        test["alert_rule_test"].as_array_mut().unwrap().iter_mut().for_each(|case| case["exp_alerts"] = json!([]));
    }
    passes(&quiet.to_string());
}

#[test]
#[ignore = "needs Helm: run scripts/test"]
fn the_config_arrives_as_it_was_written_and_wrong_values_are_named() {
    let workspace = follow_the_page();
    let config = workspace.read("orders/semroute.yaml");
    // As Helm's own values, `on` would be `true`, 1.10 would be 1.1, and 007 would be 7.
    let delicate =
        format!("{config}# Café\n\ntriggers: [{{on: retraction, a: 1.10, b: 007, c: \"{{{{ .Values }}}}\"}}]");
    for text_of_file in [delicate.clone(), format!("\u{feff}{}\r\n", delicate.replace('\n', "\r\n"))] {
        workspace.write("orders/semroute.yaml", &text_of_file);
        let objects = render(&workspace, "");
        let mounted = text(&of_kind(&objects, "ConfigMap")["data"]["semroute.yaml"]);
        assert!(mounted.starts_with(&text_of_file), "{mounted:?}");
    }

    let refuses = |config: &str, values: &str, message: &str| {
        workspace.write("orders/semroute.yaml", config);
        helm(&workspace, &["template", "orders"], values).expect_status(1).expect_text(message);
    };
    for (config, message) in [
        ("", "give semroute's config with --set-file"),
        ("group: [", "config is no YAML mapping"),
        ("{group: orders}", "cannot add `http`"),
        ("stateDir: .semroute", "stateDir has to be /var/lib/semroute"),
        ("http: false", "http.listen has to be 0.0.0.0:8480"),
        ("http: {token: x}", "http.listen has to be 0.0.0.0:8480"),
    ] {
        refuses(config, "", message);
    }
    let job = |keys: &str| format!("heartbeat: {{enabled: true, {keys}}}");
    for (values, message) in [
        ("replica: 3", "'replica' not allowed"),
        ("replicas: many", "/replicas"),
        ("env: {OTEL_TRACES_SAMPLER_ARG: 0.01}", "/env/OTEL_TRACES_SAMPLER_ARG"),
        ("files: [{secret: {secretName: login}}]", "missing property 'name'"),
        ("image: {repository: ''}", "image.repository is empty"),
        ("image: {repository: 'r.example.com:5000/semroute:1'}", "/image/repository"),
        ("resources: {limit: {memory: 2Gi}}", "'limit'"),
        ("env: {POD_NAME: x}", "sets POD_NAME itself"),
        ("volumes: [{name: tmp, emptyDir: {}}]", "a volume named tmp already"),
        (&job("claim: c, key: k"), "nothing is mounted"),
        ("apiToken: {secret: ''}", "apiToken.secret is empty"),
        ("serviceAccount: {create: false}", "serviceAccount.name is empty"),
        ("prometheusRule: {enabled: true}", "needs serviceMonitor.enabled"),
        ("heartbeat: {only: true}", "set heartbeat.enabled too"),
        (&job("key: k"), "heartbeat.claim is empty"),
        (&job("claim: c"), "either `key` or `signer`"),
        (&job("claim: c, key: k, signer: s"), "either `key` or `signer`"),
        (&job("claim: c, key: k, serviceAccount: {name: orders-semroute}"), "would let a router sign"),
    ] {
        refuses(&config, values, message);
    }
}
