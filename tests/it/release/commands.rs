//! `quarantine list`, `show`, `release` and `discard`.

use serde_json::json;

use super::{NEW_TYPE, audited, check_released, ids_on, listed, retyped, sign_mapping, unmapped, with_unmapped};
use crate::support::{Record, Workspace, eventually, order, run_with_input};

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn list_groups_and_filters_and_show_gives_a_record_that_explain_reads() {
    let (kafka, workspace) = with_unmapped(1, 3);
    let input = workspace.topic("in");
    workspace.run(&["quarantine", "list"]).expect_text("No entries.");
    let other = kafka.produce(&[retyped(unmapped(&input, 3), "org.other.ping")]).remove(0);
    sign_mapping(&workspace, "closeMatch");
    workspace.run(&["run", "--until-end"]);

    let table = workspace.run(&["quarantine", "list"]).expect_text("`semroute discover` drafts one").stdout;
    let rows: Vec<Vec<_>> = table.lines().skip(1).take(2).map(|row| row.split_whitespace().collect()).collect();
    assert_eq!([rows[0][0], rows[0][3], rows[0][4]], ["3", "semantic_mapping_inexact", NEW_TYPE]);
    assert_eq!([rows[1][0], rows[1][3], rows[1][4]], ["1", "semantic_mapping_missing", "org.other.ping"]);

    let shown = workspace.run(&["quarantine", "show", "--json", &other.position()]).json().remove(0);
    assert_eq!([&shown["origin"], &shown["type"], &shown["id"]], [&other.position(), "org.other.ping", "3"]);
    let record = Record::from_json(&shown["record"]);
    assert_eq!((&record.key, &record.headers, &record.value), (&other.key, &other.headers, &other.value));
    assert_eq!(workspace.explain(&[record])[0]["reason"], shown["reason"]);

    let filters: [(&[&str], &[&str]); 8] = [
        (&["--reason", "semantic_mapping_missing"], &["3"]),
        (&["--type", "com.partner.*"], &["0", "1", "2"]),
        (&["--type", "com.partner.*", "--reason", "semantic_mapping_missing"], &[]),
        (&["--topic", &input, "--since", "1h"], &["0", "1", "2", "3"]),
        (&["--topic", "elsewhere"], &[]),
        (&["--since", "2999-01-01"], &[]),
        (&["2", "0"], &["0", "2"]),
        (&[&shown["entry"].as_str().unwrap()[..8]], &["3"]),
    ];
    for (filter, ids) in filters {
        assert_eq!(listed(&workspace, "quarantine", filter), ids, "{filter:?}");
    }
    workspace.run(&["quarantine", "show", "--limit", "1"]).expect_text("owes    placed").expect_text("3 more entries");
    workspace.fail(&["quarantine", "show", "9"]).expect_text("no such entry");
    (workspace.try_run(&["quarantine", "list", "--reason", "schema_unknow"]).expect_status(2))
        .expect_text("did you mean `schema_unknown`");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn no_listing_lets_a_producer_steer_the_terminal() {
    const STEERING: &str = "\u{1b}[2J\r\u{9b}\u{202e}";
    let (kafka, workspace) = with_unmapped(1, 0);
    let (input, name) = (workspace.topic("in"), format!("order{STEERING}"));
    let event =
        json!({"specversion": "1.0", "id": name, "source": name, "type": name, "data": {&name: {"status": name}}});
    let held = Record::event(&input, event).key(STEERING).header(STEERING, STEERING);
    let dead = Record::to(&input).value([STEERING.as_bytes(), &[0xff; 9000]].concat());
    let origin = kafka.produce(&[held, dead])[0].position();
    workspace.run(&["run", "--until-end"]);
    workspace.write("catalog/all.yaml", "mappings: [{id: all, match: {type: {prefix: order}}, ignore: true}]");

    let commands: [&[&str]; 7] = [
        &["quarantine", "list"],
        &["quarantine", "show"],
        &["dead-letter", "show"],
        &["discover"],
        &["preview", "catalog"],
        &["trace", "--id", &name],
        &["explain", "--at", &origin],
    ];
    for command in commands {
        let output = workspace.run(command).expect_text("[2J");
        let text = output.stdout + &output.stderr;
        assert!(!text.contains(['\u{1b}', '\r', '\u{9b}', '\u{202e}']), "{command:?} printed {text:?}");
    }
    workspace.run(&["dead-letter", "show"]).expect_text("\\xff… (9010 bytes: --json gives all)");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn inspecting_moves_no_offset_and_writes_nothing() {
    let (kafka, workspace) = with_unmapped(1, 2);
    let input = workspace.topic("in");
    kafka.produce(&[order(&input, 2), Record::to(&input).value("no event")]);
    workspace.run(&["run", "--until-end"]);
    let unread = kafka.produce(&[order(&input, 4)])[0].position();
    sign_mapping(&workspace, "exactMatch");
    let ends =
        || ["out", "quarantine", "dead-letter", "audit", "state"].map(|name| kafka.end_offsets(&workspace.topic(name)));
    let before = ends();

    let commands: [&[&str]; 10] = [
        &["quarantine", "list"],
        &["quarantine", "show"],
        &["dead-letter", "list"],
        &["dead-letter", "show"],
        &["discover"],
        &["preview", "catalog"],
        &["trace", "--id", "4"],
        &["trace", "--mapping", "placed"],
        &["explain", "--at", &unread],
        &["replay", "--route", "placed", "--since", "1h", "--dry-run"],
    ];
    for command in commands {
        workspace.run(command);
    }
    assert_eq!((kafka.committed(workspace.group(), &input), ends()), (vec![Some(4)], before));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn under_manual_release_only_the_command_releases() {
    for guarantee in ["at-least-once", "exactly-once"] {
        let (kafka, workspace) = with_unmapped(2, 6);
        workspace.configure(&format!("guarantee: {guarantee}\nquarantine: {{release: manual}}"));
        let mut service = workspace.start();
        eventually("the entries to be counted", || service.metric("semroute_quarantine_entries", &[]) == 6.0);
        workspace.run(&["quarantine", "release"]).expect_text("0 routed, 6 held as before");

        sign_mapping(&workspace, "exactMatch");
        eventually("the snapshot to be accepted", || audited(&kafka, &workspace, "snapshot.accepted").len() == 2);
        assert_eq!(workspace.run(&["quarantine", "release", "--json", "4"]).json()[0]["routes"], json!({"placed": 1}));
        assert_eq!(ids_on(&kafka, &workspace, "out"), ["4"]);
        workspace.run(&["quarantine", "release"]).expect_text("5 routed\n        5  to the route placed");
        eventually("the metric to fall", || service.metric("semroute_quarantine_entries", &[]) == 0.0);
        service.stop();

        assert_eq!(check_released(&kafka, &workspace, 6), 0, "repeats");
        let passes = audited(&kafka, &workspace, "quarantine.released");
        let passes: Vec<_> = passes.iter().map(|pass| json!([pass["routed"], pass["filter"]["names"]])).collect();
        assert_eq!(passes, [json!([0, []]), json!([1, ["4"]]), json!([5, []])]);
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn discard_asks_first_and_is_audited_and_what_it_took_is_never_released() {
    let (kafka, workspace) = with_unmapped(2, 4);
    workspace.run(&["run", "--until-end"]);
    let answer = |text| run_with_input(workspace.command(&["quarantine", "discard", "1"]).env("USER", "ada"), text);
    for refusal in ["", "\n", "no\n"] {
        answer(refusal).expect_status(1).expect_text("[y/N]").expect_text("nothing was discarded");
    }
    assert_eq!(listed(&workspace, "quarantine", &[]).len(), 4);
    let origin = workspace.run(&["quarantine", "list", "--json", "1"]).json()[0]["origin"].clone();
    answer("Yes\r\n").expect_status(0).expect_text("1 discarded");
    assert_eq!(
        workspace.run(&["quarantine", "discard", "--yes", "--json", "1", "2", "3"]).json(),
        [json!({"discarded": 2, "goneWithinSeconds": 86_471})]
    );

    let audits = audited(&kafka, &workspace, "quarantine.discarded");
    assert_eq!(audits.len(), 2);
    let first = ["user", "origins", "reasons"].map(|name| &audits[0][name]);
    assert_eq!(json!(first), json!(["ada", [origin], {"semantic_mapping_missing": 1}]));
    sign_mapping(&workspace, "exactMatch");
    workspace.run(&["run", "--until-end"]);
    assert_eq!(ids_on(&kafka, &workspace, "out"), ["0"]);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn commands_report_foreign_records_on_either_topic_and_leave_them_alone() {
    let (kafka, workspace) = with_unmapped(1, 1);
    kafka.produce(&[Record::to(&workspace.topic("in")).value("no event")]);
    workspace.run(&["run", "--until-end"]);
    let actions: [(_, &[&str]); 2] = [("quarantine", &["discard", "--yes"]), ("dead-letter", &["redrive"])];
    for (shelf, action) in actions {
        let topic = workspace.topic(shelf);
        let stray = kafka.produce(&[Record::to(&topic).key("note").value("not ours")])[0].position();
        let report = format!("{stray} is left alone: semroute did not write it");
        assert_eq!(workspace.run(&[shelf, "list", "--json"]).expect_text(&report).json().len(), 1);
        workspace.run(&[&[shelf], action].concat()).expect_text(&report);
        assert!(kafka.live(&topic).iter().any(|record| record.position() == stray));
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_event_larger_than_a_fetch_is_listed_and_released() {
    for properties in ["", "message.max.bytes: \"9000000\""] {
        let (kafka, workspace) = with_unmapped(1, 0);
        let input = workspace.topic("large");
        kafka.create_topic_with(&input, 1, &[("max.message.bytes", "9000000")]);
        let cluster = format!("{{brokers: \"{}\", properties: {{{properties}}}}}", kafka.brokers);
        workspace.configure(&format!("kafka: {cluster}\ninputs: [{{topic: {input}}}]"));
        let mut event = unmapped(&input, 1).json();
        event["data"]["noise"] =
            std::iter::repeat_with(fastrand::alphanumeric).take(3 << 20).collect::<String>().into();
        kafka.produce(&[unmapped(&input, 0), Record::event(&input, event), unmapped(&input, 2)]);
        workspace.run(&["run", "--until-end"]);
        assert_eq!(listed(&workspace, "quarantine", &[]), ["0", "1", "2"]);
        sign_mapping(&workspace, "exactMatch");
        workspace.run(&["run", "--until-end"]);
        assert_eq!(check_released(&kafka, &workspace, 3), 0, "repeats");
    }
}

#[test]
fn each_command_shows_an_example_of_itself() {
    let commands = "discover,preview,trace,replay,quarantine list,quarantine show,quarantine release,\
                    quarantine discard,dead-letter list,dead-letter show,dead-letter redrive";
    let workspace = Workspace::new();
    for command in commands.split(',') {
        let help = workspace.run(&command.split(' ').chain(["--help"]).collect::<Vec<_>>()).stdout;
        let examples: Vec<_> = help.lines().filter_map(|line| line.strip_prefix("  semroute ")).collect();
        assert!(!examples.is_empty() && examples.iter().all(|example| example.starts_with(command)), "{help}");
        for example in examples {
            // Its arguments are understood, and only its files are missing.
            workspace.fail(&example.replace('\'', "").split(' ').collect::<Vec<_>>()).expect_text("there is no");
        }
    }
}
