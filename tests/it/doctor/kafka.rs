//! Logins, ACLs, topics and offsets, and that none of it is written to.

use std::thread;

use jiff::Timestamp;

use super::{Report, listing};
use crate::{
    secured::{
        acls::{documented, name_in},
        admin::{Acl, administer},
    },
    support::{Cluster, Kafka, Workspace, free_port, order},
};

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn each_missing_acl_and_a_wrong_password_are_named_and_the_broker_is_not_written_to() {
    let sasl = format!("127.0.0.1:{}", free_port());
    let cluster = Cluster::start_with(1, |node| {
        format!(
            r#"listeners={},SASL://{sasl}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_PLAINTEXT
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
auto.create.topics.enable=true
sasl.enabled.mechanisms=PLAIN
listener.name.sasl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_least="hunter2";"#,
            node.listeners()
        )
    });
    let kafka = cluster.kafka();
    let login = |password| {
        let plain = "security.protocol: sasl_plaintext, sasl.mechanism: PLAIN, sasl.username: least";
        format!("{{brokers: '{sasl}', properties: {{{plain}, sasl.password: {password}}}}}")
    };
    let table = documented("at-least-once");
    let workspace_with = |acls: &dyn Fn(&Acl) -> bool| {
        let workspace = Workspace::orders();
        workspace.configure(&format!(
            "kafka: {}\ninputs: [{{topic: $PREFIX.in, dedupe: {{within: 1h}}}}]",
            login("hunter2")
        ));
        let named =
            table.iter().filter(|acl| acls(acl)).map(|acl| Acl { name: name_in(&workspace, acl), ..acl.clone() });
        administer(&kafka, "grant", &named.collect::<Vec<_>>());
        kafka.create_topic(&workspace.topic("in"), 1);
        workspace
    };
    let fresh = workspace_with(&|_| true);
    let used = workspace_with(&|_| true);
    kafka.produce(&[order(&fresh.topic("in"), 0), order(&used.topic("in"), 0)]);
    used.run(&["run", "--until-end"]);
    let uncreatable = workspace_with(&|acl| acl.operation != "Create");
    // A topic that exists and may only be described.
    let bare = workspace_with(&|acl| acl.operation == "Create");
    let names = ["in", "out", "quarantine", "dead-letter", "state", "identities", "audit"];
    for name in &names[1..] {
        let policy = if ["quarantine", "state"].contains(name) { "compact" } else { "delete" };
        kafka.create_topic_with(&bare.topic(name), 1, &[("cleanup.policy", policy)]);
    }
    administer(
        &kafka,
        "grant",
        &[
            Acl::new("least", "Describe", "topic", &bare.topic("*")),
            Acl::new("least", "Describe", "group", bare.group()),
        ],
    );
    let bridge = workspace_with(&|_| true);
    bridge.configure(&format!("destination: {}", login("hunter2-mistyped")));

    // The broker's own metadata log grows by itself, and its checkpoints are rewritten.
    let logs = || {
        let mut files = listing(&cluster.nodes[0].log_dir());
        files.retain(|path, _| path.ends_with(".log") && !path.contains("__cluster_metadata"));
        (files, [&fresh, &used].map(|workspace| listing(workspace.dir())))
    };
    let before = logs();
    assert!(before.0.iter().any(|(path, size)| path.contains("__consumer_offsets") && *size > 0));
    thread::scope(|scope| {
        scope.spawn(|| {
            Report::of(&bridge, &[])
                .expect("failed", "login destination", "Invalid username or password")
                .expect("ok", "login kafka", "with PLAIN")
                .expect("ok", &format!("acl topic {}", bridge.topic("in")), "Read")
                .expect("unchecked", "topic destination", "need a login")
                .expect_failures(1);
        });
        let report = Report::of(&fresh, &[]);
        report.expect_failures(0).expect("ok", &format!("acl group {}", fresh.group()), "Read");
        report.expect("ok", &format!("topic {}", fresh.topic("state")), "the cluster would create it");
        report.expect("unchecked", &format!("acl topic {}", fresh.topic("state")), "once the topic exists");
        let report = Report::of(&used, &[]);
        report.expect_failures(0).expect("ok", &format!("offsets {}", used.group()), "in 1 of 1 partitions");
        assert_eq!(report.with_result("warning"), [""; 0]);
        assert_eq!(report.with_result("unchecked").len(), 1, "the clock alone");

        let (of_creation, of_use) = (Report::of(&uncreatable, &[]), Report::of(&bare, &[]));
        for acl in &table {
            let (report, workspace) =
                if acl.operation == "Create" { (&of_creation, &uncreatable) } else { (&of_use, &bare) };
            let name = name_in(workspace, acl);
            let wanted = format!("the ACL {} on {} {}", acl.operation, acl.resource, name.replace('*', "release."));
            let goes_on =
                acl.operation == "DescribeConfigs" || (&*acl.operation, &*acl.name) == ("Read", "GROUP.dead-letter");
            let found = report.with_result(if goes_on { "warning" } else { "failed" });
            assert!(found.iter().any(|line| line.contains(&wanted)), "{wanted} is not in {found:#?}");
        }
    });
    assert_eq!(logs(), before);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn topics_and_offsets_that_would_stop_the_router_are_all_named_at_once() {
    let (kafka, workspace) = (Kafka::shared(), Workspace::orders());
    let (input, about) = (workspace.topic("in"), |name| format!("topic {}", workspace.topic(name)));
    workspace.configure(
        "guarantee: exactly-once
topics: {config: {retension.ms: 5}}
inputs: [{topic: $PREFIX.in}, {topic: $PREFIX.typo}, {pattern: '$PREFIX.none.*'}]
ingress: [{path: /in, topic: $PREFIX.posted, verify: {scheme: none}}]",
    );
    kafka.create_topic_with(&input, 1, &[("max.message.bytes", "4000000")]);
    ["quarantine", "out"].iter().for_each(|name| kafka.create_topic(&workspace.topic(name), 1));
    kafka.produce(&[order(&input, 0), order(&input, 1), order(&input, 2)]);
    kafka.set_offset(workspace.group(), &input, 0, 1);
    kafka.delete_records(&input, 0, 2);
    Report::of(&workspace, &[])
        .expect("failed", &about("quarantine"), "--add-config cleanup.policy=compact")
        .expect("failed", &about("state"), "retension.ms")
        .expect("failed", &about("posted"), "retension.ms")
        .expect("warning", &about("out"), "a copy that does not fit is dead-lettered")
        .expect("warning", &about("typo"), "does not exist")
        .expect("warning", &about("none.*"), "matches no topic")
        .expect("failed", &format!("offsets {}", workspace.group()), "semroute offsets resume")
        .expect("unchecked", &format!("acl transactional id {}.*", workspace.group()), "Write");
    workspace.configure("createTopics: false");
    workspace
        .fail(&["doctor"])
        .expect_text("FAILED       topic")
        .expect_text("To mend it: Set `createTopics: true`, or run: kafka-topics.sh");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_brokers_clock_is_read_from_the_records_that_it_stamps() {
    let (kafka, workspace) = (Kafka::shared(), Workspace::orders());
    let input = workspace.topic("in");
    kafka.create_topic(&input, 1);
    // As a broker whose clock is ten minutes ahead would have stamped it.
    kafka.produce(&[order(&input, 0).timestamp(Timestamp::now().as_millisecond() + 600_000)]);
    Report::of(&workspace, &[]).expect("unchecked", "clock kafka", "LogAppendTime");
    kafka.set_topic_configs(&input, &[("message.timestamp.type", "LogAppendTime")]);
    Report::of(&workspace, &[]).expect("failed", "clock kafka", "s ahead of this host's");
    let report = thread::scope(|scope| {
        let examining = scope.spawn(|| Report::of(&workspace, &[]));
        while !examining.is_finished() {
            kafka.produce(&[order(&input, 1)]);
        }
        examining.join().unwrap()
    });
    report.expect("ok", "clock kafka", "within 30 s");
}
