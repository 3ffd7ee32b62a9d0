//! What the first release with probation stored.

use super::*;
use crate::support::{repository, run};

/// `placed` has come to mean another concept, under a probation of a century.
fn sample() -> Workspace {
    let workspace = Workspace::new();
    workspace.copy(&repository("tests/frozen/probation-1"), ".");
    workspace
}

#[test]
fn the_state_folder_of_format_1_tells_what_an_event_meant() {
    let workspace = sample();
    workspace
        .run(&["explain", "event.json"])
        .expect_text("It meant urn:example:shop:placed, and now it means urn:example:shop:erased");
    workspace.run(&["explain", "unchanged.json"]).expect_text("): routed");

    let history = glob::glob(workspace.path("state/authorities/*/probation/history.json").to_str().unwrap());
    std::fs::write(history.unwrap().next().unwrap().unwrap(), r#"{"format": 1, "stages": []}"#).unwrap();
    workspace.run(&["explain", "event.json"]).expect_text("history.json is damaged");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn the_state_records_of_format_1_tell_which_mappings_have_changed() {
    let (workspace, kafka) = (sample(), Kafka::shared());
    let [input, state] = ["in", "state"].map(|name| workspace.topic(name));
    std::fs::remove_dir_all(workspace.path("state")).unwrap();
    workspace.configure(&format!(
        "kafka: {{brokers: '{}'}}\ngroup: $PREFIX\ninputs: [{{topic: {input}}}]",
        crate::support::setting("KAFKA")
    ));
    [&input, &state].iter().for_each(|topic| kafka.create_topic(topic, 1));
    let event = |file| Record::event(&input, serde_json::from_str(&workspace.read(file)).unwrap());
    kafka.produce(&[event("event.json"), event("unchanged.json")]);
    let client: rdkafka::consumer::BaseConsumer = kafka.config().create().unwrap();
    let cluster =
        rdkafka::consumer::Consumer::client(&client).fetch_cluster_id(std::time::Duration::from_secs(30)).unwrap();
    let record = |name: &str, value: String| {
        Record::to(&state).key(format!("{cluster}/{}/{name}", workspace.group())).value(value)
    };
    let frozen: serde_json::Map<_, _> = serde_json::from_str(&workspace.read("state-topic.json")).unwrap();
    kafka.produce(&frozen.iter().map(|(name, value)| record(name, value.to_string())).collect::<Vec<_>>());
    let explain = |offset| workspace.run(&["explain", "--at", &format!("{input}/0/{offset}")]);
    explain(0).expect_text("cannot tell what it meant under the earlier rules").expect_text("on probation until 21");
    explain(1).expect_text("): routed");

    kafka.produce(&[record(&format!("probation/{AUTHORITY}"), r#"{"format": 2}"#.into())]);
    run(&mut workspace.command(&["dead-letter", "redrive"])).expect_status(1).expect_text("needs a later semroute");
}
