//! What is erased or discarded leaves the broker's own files, and nothing else is harmed.

use std::path::Path;

use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::{Value, json};

use super::{MARKER, allow_dead, dead, erase, event, held, list, mend, workspace_on};
use crate::{
    release::{audited, ids_on},
    support::{Cluster, Kafka, PATIENCE, Workspace, eventually, order, unique},
};

/// The broker unpacks what it is sent, so that text can be found in its files.
const BROKER: &str = "compression.type=uncompressed
log.retention.check.interval.ms=700
log.initial.task.delay.ms=0
log.segment.delete.delay.ms=300";
/// With no dirty ratio that could be reached, only the lag has the cleaner run.
const TOPICS: &str = "topics: {config: {max.compaction.lag.ms: 4000, min.cleanable.dirty.ratio: 1}}";
const SHELVES: [&str; 2] = ["quarantine", "dead-letter"];

/// One test, since its broker is costly.
#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn erased_bytes_leave_the_segment_files_and_every_other_entry_is_served_once() {
    let cluster = Cluster::start(1, BROKER);
    let (own, shared, files) = (cluster.kafka(), Kafka::shared(), cluster.nodes[0].log_dir());
    let to = |kafka: &Kafka| format!("destination: {{brokers: '{}'}}", kafka.brokers);
    let on_source = format!("{}\nquarantine: {{cluster: source}}\ndeadLetter: {{cluster: source}}", to(&shared));
    let set_ups =
        [(&own, &own, "guarantee: exactly-once".to_owned()), (&own, &shared, on_source), (&shared, &own, to(&own))];
    std::thread::scope(|scope| {
        for (source, destination, config) in set_ups {
            let (holding, files) = (&own, &files);
            scope.spawn(move || {
                let inputs = "inputs: [{topic: $PREFIX.in, order: key, dedupe: {within: 1h}}]";
                let workspace = workspace_on(source, 4, &format!("{TOPICS}\n{inputs}\n{config}"));
                Scene { workspace, source, destination, holding, files }.play()
            });
        }
    });
}

struct Scene<'a> {
    workspace: Workspace,
    source: &'a Kafka,
    destination: &'a Kafka,
    holding: &'a Kafka,
    files: &'a Path,
}

impl Scene<'_> {
    fn play(&self) {
        let Self { workspace, source, destination, .. } = self;
        let mut router = workspace.start();
        let follower = order(&workspace.topic("in"), 7).key("held-erased").partition(0);
        source.produce(&[
            held(workspace, "held-1", "bystander"),
            dead(workspace, "dead-1", "bystander"),
            held(workspace, "held-erased", MARKER),
            follower,
            event(workspace, "dead", "dead-served", json!({"passes": true})),
            event(workspace, "dead", "dead-served-erased", json!({"passes": MARKER})),
            dead(workspace, "dead-erased", MARKER),
            dead(workspace, "dead-2", "bystander"),
            held(workspace, "held-2", "bystander").partition(1),
            dead(workspace, "dead-3", "bystander").partition(1),
            held(workspace, "held-discarded", "unwanted").partition(2),
            dead(workspace, "dead-discarded", "unwanted").partition(2),
            dead(workspace, "dead-4", "bystander").partition(2),
        ]);
        eventually("the entries", || SHELVES.map(|shelf| list(workspace, shelf).len()) == [5, 8]);
        allow_dead(workspace, json!({"required": ["passes"]}));
        workspace.run(&["dead-letter", "redrive"]).expect_text("2 routed");
        // After an older entry, the abort's own marker could roll the quarantine and have it compacted too soon.
        self.abort_a_write("quarantine", 3);
        self.abort_a_write("dead-letter", 1);
        let before = SHELVES.map(|shelf| list(workspace, shelf));
        assert_eq!([MARKER, "unwanted"].map(|text| self.partitions_with(text)), [4, 2]);

        let report = erase(workspace, &["--contains", MARKER, "--yes"]);
        let counts = ["quarantine", "deadLetters", "remnants", "undecoded"].map(|name| &report[name]);
        assert_eq!(counts, [1, 1, 3, 0], "{report}");
        // The lag, the cleaner's pause, the delay of a file's deletion and the allowance: 4 + 0.5 + 0.3 + 10 s.
        assert_eq!(report["goneWithinSeconds"], 15);
        for (shelf, id, seconds) in [("quarantine", "held-discarded", 15), ("dead-letter", "dead-discarded", 11)] {
            let told = workspace.run(&[shelf, "discard", id, "--yes", "--json"]).json();
            assert_eq!(told, [json!({"discarded": 1, "goneWithinSeconds": seconds})]);
        }
        // Nothing more is written to either topic, so only the rolls can have closed their segments.
        eventually("the bytes to leave", || [MARKER, "unwanted"].map(|text| self.partitions_with(text)) == [0, 0]);
        assert_eq!(self.partitions_with("bystander"), 5);
        assert_eq!(self.holding.topic_config(&workspace.topic("dead-letter"), "segment.ms").unwrap(), "604800000");

        eventually("the follower", || ids_on(destination, workspace, "out").contains(&"7".to_owned()));
        for (shelf, mut entries) in SHELVES.into_iter().zip(before) {
            let stays = |id: &str| id.ends_with(['1', '2', '3', '4']);
            entries.retain(|entry| stays(entry["id"].as_str().unwrap()));
            eventually(&format!("the {shelf} to have {entries:?}"), || list(workspace, shelf) == entries);
        }
        mend(workspace);
        workspace.run(&["dead-letter", "redrive"]).expect_text("4 routed");
        workspace.run(&["dead-letter", "redrive"]).expect_text("0 routed");
        eventually("the release", || list(workspace, "quarantine").is_empty());
        router.stop();
        let served = "7 dead-1 dead-2 dead-3 dead-4 dead-served dead-served-erased held-1 held-2";
        assert_eq!(ids_on(destination, workspace, "out").join(" "), served);

        let replayed = workspace.run(&["replay", "--route", "placed", "--since", "1h", "--json"]).json().remove(0);
        assert_eq!([&replayed["sent"], &replayed["notTaken"]], [&json!(10), &json!({"erased": 3})]);
        let erased = ids_on(destination, workspace, "out").into_iter().filter(|id| id.ends_with("erased"));
        assert_eq!(Vec::from_iter(erased), ["dead-served-erased"], "it was redriven before the erasure");
        self.check_traces(&report, &router.log());
    }

    fn check_traces(&self, report: &Value, log: &str) {
        let Self { workspace, destination, .. } = self;
        let audits = audited(destination, workspace, "entries.erased");
        assert_eq!((audits.len(), &audits[0]["origins"]), (1, &report["origins"]));
        assert_eq!(audited(destination, workspace, "dead-letter.discarded")[0]["discarded"], 1);
        let records = ["audit", "state"].map(|topic| destination.read(&workspace.topic(topic)));
        let traces = format!("{records:?} {report} {log}");
        assert!(!traces.contains(MARKER) && !traces.contains("-erased"), "{traces}");
        assert!(!log.contains("left alone"), "{log}");
    }

    /// In a partition that has nothing else to erase.
    fn abort_a_write(&self, shelf: &str, partition: i32) {
        let producer: BaseProducer =
            self.holding.config().set("transactional.id", unique("aborted-")).create().unwrap();
        producer.init_transactions(PATIENCE).unwrap();
        producer.begin_transaction().unwrap();
        let (topic, key) = (self.workspace.topic(shelf), "ab".repeat(32));
        producer.send(BaseRecord::to(&topic).partition(partition).key(&key).payload(MARKER)).unwrap();
        producer.flush(PATIENCE).unwrap();
        producer.abort_transaction(PATIENCE).unwrap();
    }

    /// How many partitions of the holding topics have the text in any file, those that await deletion too.
    fn partitions_with(&self, text: &str) -> usize {
        let has_text = |file: std::io::Result<std::fs::DirEntry>| {
            let path = file.unwrap().path();
            let is_log = path.file_name().unwrap().to_string_lossy().contains(".log");
            // A file that has just been renamed may still have it.
            is_log && std::fs::read(path).map_or(true, |bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
        };
        let folders =
            SHELVES.into_iter().flat_map(|shelf| [0, 1, 2, 3].map(|n| format!("{}-{n}", self.workspace.topic(shelf))));
        folders.filter(|folder| self.files.join(folder).read_dir().unwrap().any(has_text)).count()
    }
}
