//! `dead-letter redrive` serves what is owed, once.

use serde_json::{Value, json};

use super::{NEW_TYPE, audited, check_released, ids_on, listed, sign_mapping, unmapped, with_unmapped, write_mapping};
use crate::support::{Kafka, Process, Record, Workspace, eventually, order};

/// Signs a mapping under which an [`unmapped`] event has to fit this schema.
fn sign_with_schema(workspace: &Workspace, schema: Value) {
    write_mapping(workspace, "exactMatch, allowedSchemas: [{file: schemas/partner.json, dataschema: \"urn:partner\"}]");
    workspace.write("catalog/schemas/partner.json", &schema.to_string());
    workspace.sign();
}

/// `count` events, all dead-lettered for a schema that is too strict.
pub fn with_violations(guarantee: &str, count: usize) -> (Kafka, Workspace) {
    let (kafka, workspace) = with_unmapped(2, 0);
    let naming_schema = |number| {
        let record = unmapped(&workspace.topic("in"), number);
        let mut event = record.json();
        event["dataschema"] = json!("urn:partner");
        record.value(event.to_string())
    };
    kafka.produce(&(0..count).map(naming_schema).collect::<Vec<_>>());
    workspace.configure(&format!("guarantee: {guarantee}"));
    workspace.run(&["run", "--until-end"]);
    sign_with_schema(&workspace, json!({"required": ["absent"]}));
    workspace.run(&["run", "--until-end"]).expect_text(&format!("{count} dead-lettered"));
    assert!(listed(&workspace, "quarantine", &[]).is_empty());
    (kafka, workspace)
}

/// The same config and snapshots, with no state folder.
fn another_machine(workspace: &Workspace) -> Workspace {
    let other = Workspace::new();
    other.copy(workspace.dir(), ".");
    std::fs::remove_dir_all(other.path(".semroute")).unwrap();
    other
}

fn redrive(workspace: &Workspace) -> Value {
    workspace.run(&["dead-letter", "redrive", "--json"]).json().remove(0)
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_second_redrive_sends_nothing_again_from_another_machine_either() {
    for guarantee in ["at-least-once", "exactly-once"] {
        let (kafka, workspace) = with_violations(guarantee, 4);
        workspace.run(&["dead-letter", "list"]).expect_text(&format!("schema_violation  {NEW_TYPE}"));
        sign_with_schema(&workspace, json!({"properties": {"isEven": {"const": true}}}));
        let first = redrive(&workspace);
        assert_eq!([&first["routed"], &first["unchanged"]], [2, 2]);
        assert_eq!([&redrive(&workspace)["routed"], &redrive(&another_machine(&workspace))["routed"]], [0, 0]);
        assert_eq!(listed(&workspace, "dead-letter", &[]), ["1", "3"]);

        sign_mapping(&workspace, "exactMatch");
        another_machine(&workspace).run(&["dead-letter", "redrive", "3"]).expect_text("1 routed");
        assert_eq!(ids_on(&kafka, &workspace, "out"), ["0", "2", "3"]);
        assert!(kafka.read(&workspace.topic("out")).iter().all(|copy| copy.attribute("semanticreleased").is_some()));
        let audits = audited(&kafka, &workspace, "dead-letter.redriven");
        assert_eq!(audits.iter().map(|audit| &audit["routed"]).collect::<Vec<_>>(), [2, 0, 0, 1]);
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn two_redrives_at_once_send_each_event_once() {
    const COUNT: usize = 2000;
    for guarantee in ["at-least-once", "exactly-once"] {
        let (kafka, workspace) = with_violations(guarantee, COUNT);
        sign_mapping(&workspace, "exactMatch");
        let other = another_machine(&workspace);
        let both =
            [&workspace, &other].map(|machine| Process::spawn(&mut machine.command(&["dead-letter", "redrive"])));
        for mut redrive in both {
            redrive.output().expect_status(0);
        }
        assert_eq!(check_released(&kafka, &workspace, COUNT), 0, "repeats under {guarantee}");
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_redrive_that_is_killed_or_interrupted_repeats_nothing_under_exactly_once() {
    const COUNT: usize = 20_000;
    let (kafka, workspace) = with_violations("exactly-once", COUNT);
    sign_mapping(&workspace, "exactMatch");
    let written = || kafka.end_offsets(&workspace.topic("out")).iter().sum::<i64>();
    let under_way = || {
        let (before, redrive) = (written(), Process::spawn(&mut workspace.command(&["dead-letter", "redrive"])));
        eventually("the redrive to write", || written() > before + 10);
        redrive
    };
    let mut interrupted = under_way();
    interrupted.signal("INT");
    interrupted.output().expect_status(1).expect_text("interrupted");
    let sent = kafka.read(&workspace.topic("out")).len();
    assert!(sent > 0 && sent < COUNT, "{sent} were sent");
    assert_eq!(audited(&kafka, &workspace, "dead-letter.redriven")[0]["routed"], sent);

    under_way().kill();
    redrive(&workspace);
    assert_eq!(check_released(&kafka, &workspace, COUNT), 0, "repeats");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn only_the_route_whose_topic_refused_an_event_gets_it_from_a_redrive() {
    let (kafka, workspace) = with_unmapped(1, 0);
    let (input, table) = (workspace.topic("in"), workspace.topic("table"));
    kafka.create_topic_with(&table, 1, &[("cleanup.policy", "compact")]);
    let route = |name| format!("{{name: {name}, concept: shop:event/order-placed, topic: $PREFIX.{name}}}");
    workspace.configure(&format!("routes: [{}]", route("out")));
    workspace.write("without.yaml", &workspace.read("semroute.yaml"));
    workspace.configure(&format!("routes: [{}, {}]", route("out"), route("table")));
    let forged = Record { key: None, ..order(&input, 7) }.header("semroute.owes-route", "out");
    let origin = kafka.produce(&[forged.header("semroute.origin", "payments/7/7")])[0].position();
    workspace.run(&["run", "--until-end"]);

    assert_eq!(redrive(&workspace)["deadLettered"], 1);
    assert_eq!(listed(&workspace, "dead-letter", &["--reason", "delivery_refused"]), ["7"]);
    workspace.fail(&["dead-letter", "redrive", "-c", "without.yaml"]).expect_text("`table`, which this config lacks");

    workspace.edit("semroute.yaml", ".table}", ".table, key: data.orderId}");
    assert_eq!(redrive(&workspace)["routes"], json!({"table": 1}));
    assert_eq!(redrive(&workspace)["routes"], json!({}));
    assert_eq!(ids_on(&kafka, &workspace, "out"), ["7"]);
    let origins: Vec<_> = kafka.read(&table).iter().map(|copy| copy.header_text("semroute.origin").unwrap()).collect();
    assert_eq!(origins, [origin]);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_dead_letter_that_now_lacks_a_mapping_moves_to_the_quarantine_and_is_released_from_there() {
    let (kafka, workspace) = with_violations("at-least-once", 1);
    std::fs::remove_file(workspace.path("catalog/partner.yaml")).unwrap();
    workspace.sign();
    assert_eq!(redrive(&workspace)["quarantined"], 1);
    assert_eq!(["dead-letter", "quarantine"].map(|shelf| listed(&workspace, shelf, &[]).len()), [0, 1]);
    sign_mapping(&workspace, "exactMatch");
    workspace.run(&["run", "--until-end"]);
    assert_eq!(ids_on(&kafka, &workspace, "out"), ["0"]);
}
