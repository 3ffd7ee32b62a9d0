//! The thread that keeps a `BacklogView` up to date. It reads every partition of the quarantine, so that the view
//! holds whichever input partitions come to this instance, and wherever their entries lie.

use std::{
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

use super::{BacklogView, Reading, Ticket};
use crate::{
    context::{Context, STACK_BYTES},
    kafka::{At, BEGINNING, Error, FetchPurpose, Fetcher, Kind, Partition, Polled, Result, TopicId},
    telemetry::Throttle,
    topics::Topics,
};

/// How soon a worker's question is noticed.
const WAIT: Duration = Duration::from_millis(50);
const BURST: usize = 1024;
const AFTER_FAILURE: Duration = Duration::from_millis(500);

/// The thread ends when the view is dropped.
pub fn follow_in_background(context: &Context, topics: &Topics) -> Result<Arc<BacklogView>> {
    let view = Arc::new(BacklogView::default());
    let fetcher = Fetcher::new(context.config.cluster(context.config.quarantine.cluster), FetchPurpose::Watch)?;
    let (context, topics, weak) = (context.clone(), topics.clone(), Arc::downgrade(&view));
    let reader = ViewReader { context, topics, fetcher, topic_id: None, positions: Vec::new(), goal: None };
    // Read ahead of the first worker's question.
    view.ask();
    let spawned =
        thread::Builder::new().name("backlog".into()).stack_size(STACK_BYTES).spawn(move || reader.run(&weak));
    spawned.map(|_| view).map_err(|error| Error::other(format!("cannot start a thread: {error}")))
}

struct ViewReader {
    context: Context,
    topics: Topics,
    fetcher: Fetcher,
    topic_id: Option<TopicId>,
    /// By partition. All before each is in the view.
    positions: Vec<i64>,
    /// The high watermarks at which a ticket is reached.
    goal: Option<(Ticket, Vec<i64>)>,
}

impl ViewReader {
    fn run(mut self, view: &Weak<BacklogView>) {
        let (_guard, throttle) = (self.context.stop.on_panic("the reader of the quarantine"), Throttle::default());
        let mut checked_metadata = 0;
        while let Some(view) = view.upgrade() {
            if std::mem::replace(&mut checked_metadata, self.fetcher.metadata_count()) != checked_metadata {
                // The topic may have been made anew, or have more partitions.
                self.goal = None;
                view.ask();
            }
            if let Err(error) = self.set_goal(&view).and_then(|()| self.read(&view)) {
                if throttle.admit(&error.message).is_some() {
                    tracing::warn!("inputs with an `order` cannot tell what is held: {error}");
                }
                view.set_trouble(Some(error.of_another_topic()));
                self.goal = None;
                view.ask();
                thread::sleep(AFTER_FAILURE);
            }
        }
    }

    fn set_goal(&mut self, view: &BacklogView) -> Result<()> {
        let Some(ticket) = view.open_ticket().filter(|_| self.goal.is_none()) else { return Ok(()) };
        let (side, topic) = (self.context.config.quarantine.cluster, self.context.config.quarantine_topic());
        let layouts = self.topics.admin(side).layouts([topic.as_str()])?;
        let Some(layout) = layouts.get(&topic) else {
            // A topic that may not be described looks like one that is missing, and must not pass for empty.
            return self.topics.describe_anew(side, &topic).map(|_| thread::sleep(WAIT));
        };
        if TopicId::differ(self.topic_id.as_ref(), layout.id.as_ref()) {
            self.start_over(view);
        }
        self.topic_id = layout.id.clone();
        let count = layout.partitions.max(self.positions.len() as i32);
        let partitions: Vec<_> = (0..count).map(|number| Partition::new(&topic, number)).collect();
        for partition in &partitions[self.positions.len()..] {
            self.fetcher.start(&partition.at(BEGINNING))?;
            self.positions.push(0);
        }
        self.goal = Some((ticket, self.topics.admin(side).offsets(&partitions, At::HighWatermark)?));
        Ok(())
    }

    fn start_over(&mut self, view: &BacklogView) {
        self.fetcher.stop_all();
        self.positions.clear();
        view.backlog().clear();
    }

    fn read(&mut self, view: &BacklogView) -> Result<()> {
        let in_force = self.context.live.load_full();
        let schemas = in_force.schemas.blocking();
        let reading = Reading { owner: self.topics.owner(), policy: &in_force.policy, schemas: &schemas };
        let (mut wait, mut failure) = (if self.has_reached_goal() { Duration::ZERO } else { WAIT }, None);
        for polled in std::iter::from_fn(|| self.fetcher.poll(std::mem::take(&mut wait))).take(BURST) {
            let (partition, next) = match polled {
                Polled::Record(received) => {
                    view.backlog().follow(&received.record(&received.headers()), reading);
                    (received.partition(), received.offset() + 1)
                }
                Polled::End(end) => (end.partition.number, end.offset),
                Polled::Failed { error, .. } => {
                    failure = Some(error);
                    break;
                }
                Polled::Assigned(_) | Polled::Revoked { .. } => continue,
            };
            self.positions.get_mut(partition as usize).into_iter().for_each(|position| *position = next);
        }
        drop(schemas);
        if failure.as_ref().is_some_and(|error| error.kind == Kind::OutOfRange) {
            self.start_over(view);
        } else if let Some((ticket, _)) = self.goal.as_ref().filter(|_| self.has_reached_goal()) {
            view.reach(*ticket, self.positions.len() as i32);
            self.goal = None;
        }
        failure.map_or(Ok(()), Err)
    }

    fn has_reached_goal(&self) -> bool {
        let is_reached = |(position, watermark): (&i64, &i64)| position >= watermark;
        self.goal.as_ref().is_some_and(|(_, watermarks)| self.positions.iter().zip(watermarks).all(is_reached))
    }
}
