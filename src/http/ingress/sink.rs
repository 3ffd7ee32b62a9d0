//! The way from the ingress to the `kafka` cluster.

use std::{sync::mpsc, thread, time::Duration};

use tokio::time::{Instant, timeout_at};

use super::{budget::Budget, records::Records, refusal::Refusal};
use crate::{
    config::{Config, IngressConfig},
    context::Context,
    kafka,
    kafka::{Admin, Kind, NewTopic, Sender},
    telemetry::{Part, Throttle},
};

/// The least time for which a record is tried, even after its 503: GitHub does not send it again.
const KEEP_TRYING_FOR: Duration = Duration::from_secs(8);
/// How long start-up waits for the topics, so that the router finds them. Without a broker, probes start after this.
const HEAD_START: Duration = Duration::from_secs(3);
/// How long a failed write stays in the status. A success on another path says nothing of it.
const FAILURE_TOLD: Duration = Duration::from_secs(30);
const CREATE_AGAIN_AFTER: Duration = Duration::from_secs(5);

pub struct Sink {
    sender: Sender,
    write_timeout: Duration,
    throttle: Throttle,
}

impl Sink {
    pub fn connect(config: &Config) -> kafka::Result<Self> {
        let write_timeout = write_timeout(config);
        Ok(Self { sender: Sender::new(&config.kafka, write_timeout)?, write_timeout, throttle: Throttle::default() })
    }

    /// Whether it is patient enough for these paths too.
    pub fn serves(&self, config: &Config) -> bool {
        write_timeout(config) <= self.write_timeout
    }

    pub fn vet(config: &Config) -> kafka::Result<()> {
        kafka::vet_client(&config.kafka, |cluster| Sender::new(cluster, write_timeout(config)))
    }

    /// Hands the records to librdkafka once the budget has room. The inner future ends when Kafka has acknowledged all.
    pub async fn queue<'s>(
        &'s self,
        records: Records<'_>,
        budget: &Budget,
        deadline: Instant,
    ) -> Result<impl Future<Output = Result<(), Refusal>> + use<'s>, Refusal> {
        let share = budget.room_for_records(records.queued_bytes(), deadline).await?;
        let acknowledged = self.sender.send_holding(&records.outgoing(), share);
        Ok(async move {
            // The producer's own time-out does not cover a request that a stalled broker has already been sent.
            let late = |_| Err(kafka::Error::other("Kafka has not acknowledged within the path's `answerWithin`"));
            timeout_at(deadline, acknowledged).await.unwrap_or_else(late).map_err(|error| self.refusal(&error))
        })
    }

    fn refusal(&self, error: &kafka::Error) -> Refusal {
        if error.kind == Kind::TooLarge {
            return Refusal::too_large("the event is larger than its topic's `max.message.bytes`");
        }
        Part::Ingress.report_for(FAILURE_TOLD, error);
        // The cause may name brokers and ACLs, which are not the sender's business.
        if let Some(left_out) = self.throttle.admit("write") {
            tracing::error!(left_out, "ingress cannot write: {error}");
        }
        Refusal::unavailable("Kafka has not taken the event; send it again")
    }
}

/// All paths share one producer, which must not give up before the most patient of them.
fn write_timeout(config: &Config) -> Duration {
    config.ingress.iter().map(IngressConfig::time_limit).fold(KEEP_TRYING_FOR, Duration::max)
}

/// Creates the missing topics of the paths in force, and waits a little for that.
pub fn create_topics_soon(context: &Context) -> std::io::Result<()> {
    if context.config.create_topics {
        let ((running, ended), context) = (mpsc::channel::<()>(), context.clone());
        thread::Builder::new().name("ingress-topics".into()).spawn(move || {
            keep_creating_topics(&context);
            drop(running);
        })?;
        let _ = ended.recv_timeout(HEAD_START);
    }
    Ok(())
}

fn keep_creating_topics(context: &Context) {
    let throttle = Throttle::default();
    while let Err(error) = create_topics(&context.live.load_full().config)
        && !context.stop.is_raised()
    {
        if throttle.admit("create").is_some() {
            tracing::warn!("the ingress topics are not ready: {error}");
        }
        thread::sleep(CREATE_AGAIN_AFTER);
    }
}

fn create_topics(config: &Config) -> kafka::Result<()> {
    let admin = Admin::connect(&config.kafka)?;
    for ingress in &config.ingress {
        // Asking first needs no right to create.
        if admin.partitions(&ingress.topic)?.is_empty() {
            let mut topic = NewTopic { name: ingress.topic.clone(), ..NewTopic::default() };
            config.topics.apply_to(&mut topic.replication, &mut topic.settings);
            admin.create(&topic)?;
        }
    }
    Ok(())
}
