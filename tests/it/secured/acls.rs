//! The table of ACLs in `docs/security.md` is enough, and has none to spare.

use serde_json::json;

use super::admin::{Acl, administer};
use super::broker::{Broker, LEAST, PASSWORD};
use super::{logins, try_each};
use crate::run::numbered::{ids, unmapped};
use crate::support::{Record, Service, Workspace, eventually, order, repository};

const GUARANTEES: [&str; 2] = ["at-least-once", "exactly-once"];

const IDENTITIES: &str = "GROUP.identities";
const ORDER_AND_DEDUPE: &str = "inputs: [{topic: $PREFIX.in, order: key, dedupe: {within: 1h}}]";

/// With the page's own names: `INPUT`, `ROUTE` and `GROUP`.
pub fn documented(guarantee: &str) -> Vec<Acl> {
    documented_under("## The least ACLs", guarantee)
}

fn documented_under(heading: &str, guarantee: &str) -> Vec<Acl> {
    let page = std::fs::read_to_string(repository("docs/security.md")).unwrap();
    let (mut acls, lines) = (Vec::new(), page.split_once(heading).unwrap().1.lines());
    for row in lines.skip_while(|line| !line.starts_with("|---")).skip(1).take_while(|line| !line.is_empty()) {
        let cells: Vec<_> = row.split('|').map(|cell| cell.trim_matches([' ', '`'])).collect();
        if guarantee == "exactly-once" || cells[4] != "only under exactly-once" {
            acls.extend(cells[3].split(", ").map(|operation| Acl::new(LEAST, operation, cells[1], cells[2])));
        }
    }
    assert!(!acls.is_empty(), "the page has its table");
    acls
}

pub fn name_in(workspace: &Workspace, acl: &Acl) -> String {
    acl.name.replace("INPUT", "GROUP.in").replace("ROUTE", "GROUP.out").replace("GROUP", workspace.group())
}

fn change(broker: &Broker, command: &str, workspace: &Workspace, acls: &[Acl]) {
    let named: Vec<_> = acls.iter().map(|acl| Acl { name: name_in(workspace, acl), ..acl.clone() }).collect();
    administer(&broker.kafka, command, &named);
}

/// Starting at the end uses the state topic.
fn workspace_with(broker: &Broker, guarantee: &str, acls: &[Acl]) -> Workspace {
    let workspace = broker.workspace(&broker.sasl, &logins::password("PLAIN", LEAST, PASSWORD));
    workspace.configure(&format!("guarantee: {guarantee}\nstart: latest"));
    change(broker, "grant", &workspace, acls);
    workspace
}

/// One to route, one to quarantine and one to dead-letter.
fn produce_each_outcome(broker: &Broker, workspace: &Workspace) {
    let input = workspace.topic("in");
    let unmapped = json!({"specversion": "1.0", "id": "1", "source": "/shop", "type": "new", "data": {"orderId": "o"}});
    broker.kafka.produce(&[order(&input, 0), Record::event(&input, unmapped), Record::to(&input).value("broken")]);
}

fn problems(service: &Service) -> String {
    service.get("/v1/status").json_body()["problems"].to_string()
}

pub fn the_documented_acls_are_enough(broker: &Broker) {
    try_each(1, GUARANTEES.map(|guarantee| (guarantee.to_owned(), guarantee)).into(), |guarantee| {
        let without_dedupe: Vec<_> = documented(guarantee).into_iter().filter(|acl| acl.name != IDENTITIES).collect();
        let workspace = workspace_with(broker, guarantee, &without_dedupe);
        let mut service = workspace.start();
        produce_each_outcome(broker, &workspace);
        for topic in ["out", "quarantine", "dead-letter", "audit", "state"] {
            broker.kafka.wait_for(&workspace.topic(topic), 1);
        }
        workspace.edit("catalog/mappings.yaml", "type: com.example.order.placed", "type: new");
        workspace.sign();
        assert!(broker.kafka.wait_for(&workspace.topic("out"), 2)[1].attribute("semanticreleased").is_some());
        eventually("the entry to end", || broker.kafka.live(&workspace.topic("quarantine")).is_empty());
        broker.kafka.wait_until_consumed(workspace.group(), &workspace.topic("in"));
        assert_eq!(problems(&service), "[]");
        service.stop();
        assert!(!service.log().contains("ACL"), "{}", service.log());
        assert_eq!(workspace.run(&["dead-letter", "list", "--json"]).json().len(), 1);
        workspace.run(&["dead-letter", "redrive"]);
    });
}

pub fn the_documented_acls_are_enough_for_order_and_dedupe(broker: &Broker) {
    try_each(1, GUARANTEES.map(|guarantee| (guarantee.to_owned(), guarantee)).into(), |guarantee| {
        let workspace = workspace_with(broker, guarantee, &documented(guarantee));
        workspace.configure(&format!("start: earliest\n{ORDER_AND_DEDUPE}"));
        let (input, output) = (workspace.topic("in"), workspace.topic("out"));
        let [first, second] = [0, 100].map(|number| order(&input, number));
        broker.kafka.produce(&[unmapped(&input, 0), second.clone(), second.clone()]);
        let until_end = workspace.run(&["run", "--until-end"]);
        assert_eq!(broker.kafka.read(&output), []);

        let mut service = workspace.start();
        workspace.run(&["quarantine", "discard", "--yes", "0"]);
        assert_eq!(ids(&broker.kafka.wait_for(&output, 1)), [100]);
        assert_eq!(problems(&service), "[]");
        service.stop();
        broker.kafka.produce(&[second, first]);
        let log = until_end.stderr + &service.log() + &workspace.run(&["run", "--until-end"]).stderr;
        assert_eq!(ids(&broker.kafka.read(&output)), [100, 0]);
        assert!(!log.contains("ACL"), "{log}");
    });
}

pub fn erasure_names_each_acl_that_it_lacks_and_needs_no_other(broker: &Broker) {
    let workspace = workspace_with(broker, GUARANTEES[0], &documented(GUARANTEES[0]));
    workspace.configure("start: earliest");
    let input = workspace.topic("in");
    broker.kafka.produce(&[unmapped(&input, 0), order(&input, 0).value("broken"), order(&input, 1).value("broken")]);
    workspace.run(&["run", "--until-end"]);
    let erase = ["erase", "--key", "customer-0", "--yes"];
    for acl in documented_under("### For erasure", GUARANTEES[0]) {
        workspace.fail(&erase).expect_text(&format!(
            "the ACL {} on topic {}",
            acl.operation,
            name_in(&workspace, &acl)
        ));
        change(broker, "grant", &workspace, &[acl]);
    }
    workspace.run(&erase).expect_text("1 from the dead letters").expect_text("DescribeConfigs on the cluster");
    assert_eq!(broker.kafka.read(&workspace.topic("dead-letter")).len(), 1);
}

pub fn each_missing_acl_is_named(broker: &Broker) {
    let mut cases = Vec::new();
    for guarantee in GUARANTEES {
        // Topics are described and created alike under both.
        let differs = |acl: &Acl| guarantee == GUARANTEES[0] || matches!(&*acl.operation, "Read" | "Write");
        for acl in documented(guarantee).into_iter().filter(differs) {
            cases.push((
                format!("{guarantee} without {} on {} {}", acl.operation, acl.resource, acl.name),
                (guarantee, acl),
            ));
        }
    }
    try_each(3, cases, |(guarantee, missing)| {
        let others: Vec<_> = documented(guarantee).into_iter().filter(|acl| *acl != missing).collect();
        let workspace = workspace_with(broker, guarantee, &others);
        if missing.name == IDENTITIES {
            workspace.configure(ORDER_AND_DEDUPE);
        }
        let name = name_in(&workspace, &missing);
        let wanted =
            format!("needs the ACL {} on {} {}", missing.operation, missing.resource, name.trim_end_matches('*'));
        let mut service = Service::spawn(&mut workspace.command(&["run"]));
        eventually("the start to end", || !service.is_running() || service.log().contains(" routing group="));
        produce_each_outcome(broker, &workspace);
        if (&*missing.operation, &*missing.name) == ("Read", "GROUP.dead-letter") {
            broker.kafka.wait_for(&name, 1);
            workspace.fail(&["dead-letter", "list"]).expect_text(&wanted);
        } else if (&*missing.operation, &*missing.name) == ("Read", "GROUP.state") {
            // The first start finds the topic empty.
            service.stop();
            workspace.fail(&["run"]).expect_text(&wanted);
        } else {
            service.wait_for_log(&wanted);
        }
    });
}

/// Under KIP-848, librdkafka's consumer ends for good when its group is denied.
pub fn routing_goes_on_once_a_withdrawn_acl_is_back(broker: &Broker) {
    let cases = [("at-least-once", "classic"), ("exactly-once", "consumer")];
    try_each(2, cases.map(|case| (format!("{case:?}"), case)).into(), |(guarantee, protocol)| {
        let login = logins::password("PLAIN", LEAST, PASSWORD);
        let workspace = broker.workspace(&broker.sasl, &format!("{login}, group.protocol: {protocol}"));
        workspace.configure(&format!("guarantee: {guarantee}"));
        let (acls, output) = (documented(guarantee), workspace.topic("out"));
        change(broker, "grant", &workspace, &acls);
        let mut service = workspace.start();
        produce_each_outcome(broker, &workspace);
        broker.kafka.wait_until_consumed(workspace.group(), &workspace.topic("in"));

        let on_groups: Vec<_> = acls.into_iter().filter(|acl| acl.resource == "group").collect();
        change(broker, "withdraw", &workspace, &on_groups);
        service.wait_for_log(&format!("needs the ACL Read on group {}\n", workspace.group()));
        service.wait_for_log(&format!("needs the ACL Read on group {}.release", workspace.group()));
        eventually("the status to tell of both", || {
            ["inputs_unreadable", "release_failing"].iter().all(|code| problems(&service).contains(code))
        });
        change(broker, "grant", &workspace, &on_groups);
        broker.kafka.produce(&[order(&workspace.topic("in"), 2)]);
        broker.kafka.wait_for(&output, 2);
        workspace.edit("catalog/mappings.yaml", "type: com.example.order.placed", "type: new");
        workspace.sign();
        assert_eq!(ids(&broker.kafka.wait_for(&output, 3)), [0, 2, 1]);
        eventually("the problems to end", || problems(&service) == "[]");
        service.stop();
    });
}
