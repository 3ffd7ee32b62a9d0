//! A worker's second thread, which runs jobs with a writer of its own.

use std::{
    cell::RefCell,
    collections::{HashMap, VecDeque},
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use crate::{
    context::STACK_BYTES,
    kafka::{Error, Generation, GroupOffsets, Partition, Result, TopicId},
    router::{
        job::{self, Item, Job, JobEnd, JobNumber, Written},
        shared::WorkerShared,
    },
    stop::Stop,
    writer::Writer,
};

pub struct Sidetrack {
    jobs: mpsc::Sender<Job<Generation>>,
    ends: mpsc::Receiver<(JobEnd, Written)>,
    cancellations: HashMap<JobNumber, Stop>,
}

impl Sidetrack {
    /// The thread ends when this is dropped. It connects when it gets its first job.
    pub fn start(shared: &Arc<WorkerShared>, worker: &str) -> Result<Self> {
        let ((jobs, queue), (report, ends)) = (mpsc::channel(), mpsc::channel());
        let (shared, name) = (shared.clone(), format!("{worker}-aside"));
        let spawned = thread::Builder::new().name(name.clone()).stack_size(STACK_BYTES).spawn(move || {
            let (_guard, mut writer) = (shared.context.stop.on_panic("a worker's second thread"), None);
            queue.into_iter().try_for_each(|job| report.send(run(job, &shared, &name, &mut writer)).map_err(drop))
        });
        spawned.map_err(|error| Error::other(format!("cannot start a thread: {error}")))?;
        Ok(Self { jobs, ends, cancellations: HashMap::new() })
    }

    pub fn queue(
        &mut self,
        number: JobNumber,
        (partition, topic_id): (Partition, Option<TopicId>),
        items: VecDeque<Item>,
        generation: Option<Generation>,
    ) -> Result<()> {
        let cancel = self.cancellations.entry(number).or_default().clone();
        let job = Job { number, partition, topic_id, items, generation, cancel };
        self.jobs.send(job).map_err(|_| Error::other("the worker's second thread has ended"))
    }

    pub fn cancel(&self, number: JobNumber) {
        self.cancellations.get(&number).into_iter().for_each(Stop::raise);
    }

    pub fn next_end(&mut self, wait: Duration) -> Option<(JobEnd, Written)> {
        self.ends.recv_timeout(wait).ok().inspect(|(end, _)| drop(self.cancellations.remove(&end.number)))
    }
}

impl Drop for Sidetrack {
    /// A worker that panics hands nothing over, and its jobs must not outlive its membership.
    fn drop(&mut self) {
        self.cancellations.values().for_each(Stop::raise);
    }
}

fn run(job: Job<Generation>, shared: &WorkerShared, name: &str, writer: &mut Option<Writer>) -> (JobEnd, Written) {
    let writer = match writer.take().map_or_else(|| Writer::new(&shared.topics, name), Ok) {
        Ok(connected) => writer.insert(connected),
        Err(error) => {
            return (JobEnd { probed_or_waited: true, ..JobEnd::unstarted(job.number, error) }, Written::default());
        }
    };
    let config = &shared.context.config;
    let offsets = RefCell::new(GroupOffsets::new(&config.kafka));
    job::run(job, writer, &|partition, cancel| {
        loop {
            if let Some(Ok(committed)) =
                offsets.borrow_mut().read(&[(&config.group, std::slice::from_ref(partition))]).pop()
            {
                return committed[0].as_ref().map(|committed| committed.offset);
            }
            if cancel.sleep(Duration::from_millis(200)) {
                return None;
            }
        }
    })
}
