//! Brokers of a test's own, for what would disturb the shared one: outages, security, a second cluster.

use std::path::{Path, PathBuf};
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use tempfile::TempDir;

use super::{Kafka, Process, free_port, java, repository, run, setting, unique};

/// Warnings, and the line that says that it has started.
const QUIET: [&str; 2] =
    ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info"];

/// One broker, which is a controller too. Its ports stay the same across restarts.
pub struct Node {
    /// From 1.
    pub id: usize,
    pub port: u16,
    pub controller_port: u16,
    dir: TempDir,
    process: Option<Process>,
    /// A folder of classes that the broker's properties name.
    plugins: Option<PathBuf>,
}

impl Node {
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// The default of the property `listeners`, to which a test may add its own.
    pub fn listeners(&self) -> String {
        format!("PLAINTEXT://{},CONTROLLER://127.0.0.1:{}", self.address(), self.controller_port)
    }

    /// It has a folder `TOPIC-PARTITION` of segment files for each replica.
    pub fn log_dir(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    /// To kill, pause or terminate it.
    pub fn process(&mut self) -> &mut Process {
        self.process.as_mut().expect("a started broker")
    }

    /// Starts it again on its old data, and waits until it serves.
    pub fn restart(&mut self) {
        self.spawn();
        self.wait_until_started();
    }

    /// Starts it again on its old data, without waiting: one node of three serves only once a second runs.
    pub fn spawn(&mut self) {
        self.process = None;
        self.process = Some(Process::spawn(self.java().args(QUIET).arg("kafka.Kafka").arg(self.properties())));
    }

    pub fn wait_until_started(&mut self) {
        self.process().wait_for_log("Kafka Server started");
    }

    fn java(&self) -> Command {
        let mut command = java("KAFKA_JARS");
        if let Some(plugins) = &self.plugins {
            command.args(["-cp", &format!("{}/*:{}", setting("KAFKA_JARS"), plugins.display())]);
        }
        command
    }

    fn properties(&self) -> PathBuf {
        self.dir.path().join("server.properties")
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // Before its folder is deleted.
        self.process = None;
    }
}

pub struct Cluster {
    pub nodes: Vec<Node>,
}

impl Cluster {
    /// Starts `size` brokers, on each of which every topic has a replica. `properties` are lines of
    /// `server.properties`, and override those of `tests/services/kafka`.
    pub fn start(size: usize, properties: &str) -> Self {
        Self::start_with(size, |_| properties.to_owned())
    }

    /// The same, with properties for each node.
    pub fn start_with(size: usize, properties: impl FnMut(&Node) -> String) -> Self {
        Self::start_with_plugins(size, None, properties)
    }

    /// The same, with a folder of classes for the brokers.
    pub fn start_with_plugins(
        size: usize,
        plugins: Option<&Path>,
        mut properties: impl FnMut(&Node) -> String,
    ) -> Self {
        let new = |id| Node {
            id,
            port: free_port(),
            controller_port: free_port(),
            dir: TempDir::new().unwrap(),
            process: None,
            plugins: plugins.map(Path::to_owned),
        };
        let mut nodes: Vec<_> = (1..=size).map(new).collect();
        let voters: Vec<_> =
            nodes.iter().map(|node| format!("{}@127.0.0.1:{}", node.id, node.controller_port)).collect();
        let base = std::fs::read_to_string(repository("tests/services/kafka/server.properties")).unwrap();
        let cluster_id = BASE64_URL_SAFE_NO_PAD.encode(unique("broker"));
        let majority = size / 2 + 1;
        for node in &mut nodes {
            let lines = [
                base.clone(),
                format!("node.id={}", node.id),
                format!("controller.quorum.voters={}", voters.join(",")),
                format!("listeners={}", node.listeners()),
                format!("log.dirs={}", node.log_dir().display()),
                format!("default.replication.factor={size}"),
                format!("offsets.topic.replication.factor={size}"),
                format!("transaction.state.log.replication.factor={size}"),
                format!("min.insync.replicas={majority}"),
                format!("transaction.state.log.min.isr={majority}"),
                properties(node),
            ];
            std::fs::write(node.properties(), lines.join("\n")).unwrap();
            let format = ["kafka.tools.StorageTool", "format", "-t", &cluster_id, "-c"];
            run(node.java().args(format).arg(node.properties())).expect_status(0);
        }
        nodes.iter_mut().for_each(Node::spawn);
        nodes.iter_mut().for_each(Node::wait_until_started);
        Self { nodes }
    }

    pub fn brokers(&self) -> String {
        self.nodes.iter().map(Node::address).collect::<Vec<_>>().join(",")
    }

    pub fn kafka(&self) -> Kafka {
        Kafka::at(&self.brokers(), &[])
    }
}
