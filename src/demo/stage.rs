//! The demo's folder, broker and running service.

use std::{
    fs,
    net::TcpListener,
    ops::ControlFlow,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use tokio::runtime::Handle;

use crate::{
    config::Config,
    kafka::{Admin, At, MockCluster, NewTopic, Outgoing, Reader, Sender},
    record::OwnedRecord,
    service::Service,
    stop::Stop,
    store,
    store::Signing,
};

const TIMEOUT: Duration = Duration::from_secs(60);
const CONSOLE: &str = "127.0.0.1:8480";

pub struct Stage {
    pub folder: PathBuf,
    /// What its topics' names start with. On a real cluster, that keeps them apart from those of others and of earlier demos.
    pub prefix: String,
    pub service: Service,
    admin: Admin,
    sender: Sender,
    _embedded: Option<MockCluster>,
}

impl Stage {
    /// `folder` gets the `conversations` pack. With no `brokers`, an embedded one is started.
    pub fn set(
        folder: &Path,
        brokers: Option<&str>,
        with_console: bool,
        runtime: &Handle,
        stop: &Stop,
    ) -> anyhow::Result<Self> {
        store::lay_out_pack("conversations", folder)?;
        let (embedded, brokers, prefix) = match brokers {
            Some(brokers) => (None, brokers.to_owned(), format!("semroute-demo-{:04x}.", fastrand::u16(..))),
            None => {
                let embedded = MockCluster::start()?;
                let brokers = embedded.brokers();
                (Some(embedded), brokers, String::new())
            }
        };
        let http = match with_console {
            true => format!("{{listen: \"{}\"}}", TcpListener::bind(CONSOLE).map_or("127.0.0.1:0", |_| CONSOLE)),
            false => "false".to_owned(),
        };
        let with_prefix = |text: String| text.replace("topic: ", &format!("topic: {prefix}"));
        for file in ["catalog/mappings.yaml", "catalog/tests.yaml"] {
            edit(&folder.join(file), with_prefix)?;
        }
        edit(&folder.join("semroute.yaml"), |text| {
            let text = text.replace("group: ", &format!("workers: 1\nhttp: {http}\ngroup: {prefix}"));
            with_prefix(text).replace("\"${KAFKA_BROKERS:-localhost:9092}\"", &serde_json::json!(brokers).to_string())
        })?;
        if !prefix.is_empty() {
            sign(folder)?;
        }

        let config = Config::load(&folder.join("semroute.yaml"))?;
        let admin = Admin::connect(&config.kafka)?;
        for name in config.inputs.iter().filter_map(|input| input.topic.clone()) {
            admin.create(&NewTopic { name, ..NewTopic::default() })?;
        }
        let sender = Sender::new(&config.kafka, TIMEOUT)?;
        let service = Service::start(config, runtime, stop, false)?;
        Ok(Self { folder: folder.to_owned(), prefix, service, admin, sender, _embedded: embedded })
    }

    pub fn config(&self) -> &Config {
        &self.service.context.config
    }

    pub fn send(&self, mut record: OwnedRecord) -> anyhow::Result<()> {
        record.topic.insert_str(0, &self.prefix);
        Ok(self.sender.send_blocking(&[Outgoing::of(&record.view())])?)
    }

    /// Reads a topic until `find` has found what it looks for in all its records.
    pub fn wait_for<T>(&self, topic: &str, find: impl Fn(&[OwnedRecord]) -> Option<T>) -> anyhow::Result<T> {
        let (mut reader, start) = (Reader::new(self.admin.cluster())?, Instant::now());
        while start.elapsed() < TIMEOUT && !self.service.context.stop.is_raised() {
            let mut records = Vec::new();
            reader.scan(&self.admin.ranges(topic, At::Beginning, At::End)?, &mut |record| {
                records.push(record.to_owned_record());
                ControlFlow::Continue(())
            })?;
            if let Some(found) = find(&records) {
                return Ok(found);
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        bail!("the demo's event did not arrive on the topic {topic}")
    }

    /// Adds a file to the catalog and signs it, as a board would.
    pub fn sign_with(&self, name: &str, text: &str) -> anyhow::Result<u64> {
        let path = self.folder.join("catalog").join(name);
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        sign(&self.folder)
    }

    /// Stops the service, and then the embedded broker.
    pub fn strike(self) -> anyhow::Result<()> {
        self.service.context.stop.raise();
        drop((self.admin, self.sender));
        self.service.wait()
    }
}

fn edit(path: &Path, change: impl FnOnce(String) -> String) -> anyhow::Result<()> {
    fs::read_to_string(path)
        .and_then(|text| fs::write(path, change(text)))
        .with_context(|| format!("cannot edit {}", path.display()))
}

/// Gives the new snapshot's sequence.
fn sign(folder: &Path) -> anyhow::Result<u64> {
    let (keys, out) = (store::read_private_keys(&[folder.join("board.key")])?, folder.join("catalog.snapshot.json"));
    let catalog = store::check_catalog(&folder.join("catalog"), &[])?;
    Ok(store::sign_catalog(&catalog, None, &Signing::new(&keys, &out))?.manifest.sequence)
}
