//! The one thread that fetches for all triggers.
//!
//! A client for each trigger would take five threads and eight descriptors. So there are two. In each partition, the
//! first serves whichever triggers are furthest, and the second those that have fallen behind, in turn, until they have
//! caught up. A target that is slow or down therefore delays no trigger that keeps up.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;

use super::{
    partition::{Command, Event},
    share::Share,
};
use crate::{
    kafka,
    kafka::{Admin, FetchPurpose, Fetcher, Kind, Partition, Polled, TopicId},
    offsets::Obstacle,
    stop::Stop,
    telemetry::{Part, Throttle},
};

const TICK: Duration = Duration::from_millis(50);
/// How long one trigger that is behind may keep the others that are behind waiting.
const TURN: Duration = Duration::from_millis(250);
/// How long a partition that cannot be fetched is left alone.
const REST: Duration = Duration::from_secs(1);
const BURST: usize = 256;

/// Every open share, by its partition.
pub type Shares = BTreeMap<Partition, Vec<Arc<Share>>>;

pub struct Pump {
    admin: Admin,
    shares: Arc<ArcSwap<Shares>>,
    ending: Stop,
    front: Line,
    rear: Line,
}

/// A fetcher, and where it is in each partition.
struct Line {
    fetcher: Fetcher,
    /// The next offset, and since when it has been fetching on from one start.
    positions: HashMap<Partition, (i64, Instant)>,
    resting: HashMap<Partition, Instant>,
    /// The fetcher's `metadata_count` when the topics' ids were last checked.
    checked_metadata: u64,
    throttle: Throttle,
}

impl Pump {
    pub fn new(admin: &Admin, shares: &Arc<ArcSwap<Shares>>, ending: &Stop) -> kafka::Result<Self> {
        let line = |purpose| {
            let (fetcher, (positions, resting, throttle)) =
                (Fetcher::new(admin.cluster(), purpose)?, Default::default());
            kafka::Result::Ok(Line { fetcher, positions, resting, checked_metadata: 0, throttle })
        };
        let (front, rear) = (line(FetchPurpose::Follow)?, line(FetchPurpose::CatchUp)?);
        Ok(Self { admin: admin.clone(), shares: shares.clone(), ending: ending.clone(), front, rear })
    }

    pub fn run(mut self) {
        let mut next_steering = Instant::now();
        while !self.ending.is_raised() {
            let now = Instant::now();
            if now >= next_steering {
                self.steer(now);
                next_steering = now + TICK;
            }
            let surroundings = Surroundings { admin: &self.admin, shares: &self.shares, ending: &self.ending };
            // Only one of the two can be waited for, and not for long while the other is in use.
            let (front_wait, rear_wait) =
                if self.rear.positions.is_empty() { (TICK, Duration::ZERO) } else { (Duration::ZERO, TICK / 25) };
            let front_is_used = self.front.serve(front_wait, &surroundings, &HashMap::new());
            let rear_is_used = self.rear.serve(rear_wait, &surroundings, &self.front.positions);
            if !(front_is_used && rear_is_used) {
                next_steering = now;
            }
        }
    }

    fn steer(&mut self, now: Instant) {
        let shares = self.shares.load_full();
        for line in [&mut self.front, &mut self.rear] {
            line.resting.retain(|_, until| *until > now);
            let gone = line.positions.extract_if(|partition, _| !shares.contains_key(partition));
            gone.for_each(|(partition, _)| line.fetcher.stop(&partition));
        }
        for (partition, shares) in shares.iter() {
            let offset = |command| if let Command::Fetch(offset) = command { Some(offset) } else { None };
            let mut wanted: Vec<_> = shares.iter().filter_map(|share| offset(share.tell(Event::Steer)?)).collect();
            wanted.sort_unstable();
            wanted.dedup();
            self.front.move_to(partition, wanted.pop(), now);
            let next_behind = match self.rear.positions.get(partition) {
                Some(&(at, since)) if wanted.contains(&at) && now < since + TURN => Some(at),
                Some(&(at, _)) => wanted.iter().find(|offset| **offset > at).or(wanted.first()).copied(),
                None => wanted.first().copied(),
            };
            self.rear.move_to(partition, next_behind, now);
            if let Some(end) =
                self.front.fetcher.known_end(partition).filter(|_| self.front.positions.contains_key(partition))
            {
                shares.iter().for_each(|share| share.state().end = end);
            }
        }
    }
}

struct Surroundings<'a> {
    admin: &'a Admin,
    shares: &'a ArcSwap<Shares>,
    ending: &'a Stop,
}

impl Line {
    fn move_to(&mut self, partition: &Partition, offset: Option<i64>, now: Instant) {
        let offset = offset.filter(|_| !self.resting.contains_key(partition));
        if self.positions.get(partition).map(|(at, _)| *at) == offset {
            return;
        }
        self.fetcher.stop(partition);
        self.positions.remove(partition);
        match offset.map(|offset| self.fetcher.start(&partition.at(offset)).map(|()| offset)) {
            Some(Ok(offset)) => drop(self.positions.insert(partition.clone(), (offset, now))),
            Some(Err(_)) => drop(self.resting.insert(partition.clone(), now + REST)),
            None => {}
        }
    }

    /// Hands out what has been fetched, but nothing at or past the `ceilings`, where the other line takes over.
    /// False if it has met a partition in which it serves nobody any more.
    fn serve(
        &mut self,
        wait: Duration,
        around: &Surroundings<'_>,
        ceilings: &HashMap<Partition, (i64, Instant)>,
    ) -> bool {
        let Self { fetcher, positions, resting, checked_metadata, throttle } = self;
        let rest = std::iter::from_fn(|| fetcher.poll(Duration::ZERO));
        for polled in fetcher.poll(wait).into_iter().chain(rest).take(BURST) {
            let count = fetcher.metadata_count();
            if std::mem::replace(checked_metadata, count) != count {
                around.halt_recreated();
            }
            let partition = match &polled {
                Polled::Record(received) => Partition::new(received.topic(), received.partition()),
                Polled::End(end) => end.partition.clone(),
                Polled::Failed { partition: Some(partition), .. } => partition.clone(),
                _ => continue,
            };
            let (all, ceiling) = (around.shares.load(), ceilings.get(&partition).map_or(i64::MAX, |(at, _)| *at));
            let Some((at, _)) = positions.get_mut(&partition) else { continue };
            let Some(shares) = all.get(&partition) else {
                // This record is gone from the fetch, so a share that opens at the same offset needs a new one.
                *at = i64::MAX;
                return false;
            };
            let reach = |from, to: i64| {
                shares.iter().for_each(|share| _ = share.tell(Event::Gap { from, to: to.min(ceiling) }))
            };
            match polled {
                Polled::Record(received) if received.offset() < *at => {}
                Polled::Record(received) if received.offset() >= ceiling => {
                    reach(std::mem::replace(at, i64::MAX), ceiling);
                    return false;
                }
                Polled::Record(received) => {
                    let (headers, mut job, now) = (received.headers(), None, Instant::now());
                    let (record, from) = (received.record(&headers), std::mem::replace(at, received.offset() + 1));
                    if shares.iter().filter(|share| share.offer(from, &record, &mut job, now)).count() == 0 {
                        return false;
                    }
                }
                Polled::End(end) => reach(std::mem::replace(at, end.offset.max(*at)), end.offset),
                Polled::Failed { error, .. } => {
                    if error.kind == Kind::Denied {
                        Part::TriggerReading.report_for(5 * REST, &error);
                    }
                    if error.kind == Kind::OutOfRange {
                        shares
                            .iter()
                            .for_each(|share| _ = share.tell(Event::Obstructed(Obstacle::OutOfRange { offset: *at })));
                    } else if let Some(left_out) = throttle.admit(&partition.topic) {
                        tracing::error!(left_out, "triggers wait: {error}");
                    }
                    *at = i64::MAX;
                    resting.insert(partition, Instant::now() + REST);
                    return false;
                }
                Polled::Assigned(_) | Polled::Revoked { .. } => {}
            }
        }
        true
    }
}

impl Surroundings<'_> {
    /// librdkafka reads on at the old offset when a topic is made anew. Nothing is handed out until this is known.
    fn halt_recreated(&self) {
        let shares = self.shares.load_full();
        let layouts = loop {
            match self.admin.layouts(shares.keys().map(|partition| partition.topic.as_str())) {
                Ok(layouts) => break layouts,
                Err(_) if self.ending.sleep(REST / 4) => return,
                Err(_) => {}
            }
        };
        for share in shares.values().flatten() {
            if TopicId::differ(share.topic_id.as_ref(), layouts.id(&share.partition.topic)) {
                share.tell(Event::Obstructed(Obstacle::Recreated));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        config::Cluster,
        kafka::{MockCluster, NewTopic, Outgoing, Placement, Sender},
    };

    /// One trigger has left and the next has not opened its share yet, all between two steerings.
    #[test]
    fn a_record_that_is_fetched_while_no_trigger_has_its_partition_is_fetched_again() -> anyhow::Result<()> {
        let mock = MockCluster::start()?;
        let admin = Admin::connect(&Cluster { brokers: mock.brokers(), ..Cluster::default() })?;
        admin.create(&NewTopic { name: "t".into(), ..NewTopic::default() })?;
        let record = Outgoing { placement: Placement::Following(0), ..Outgoing::new("t", None, Some(b"event")) };
        Sender::new(admin.cluster(), Duration::from_secs(30))?.send_blocking(&[record])?;
        let (shares, ending, partition) = (Arc::default(), Stop::default(), Partition::new("t", 0));
        let mut line = Pump::new(&admin, &shares, &ending)?.front;

        line.move_to(&partition, Some(0), Instant::now());
        let nobody = Surroundings { admin: &admin, shares: &shares, ending: &ending };
        (0..200).take_while(|_| line.serve(TICK, &nobody, &HashMap::new())).for_each(drop);

        line.move_to(&partition, Some(0), Instant::now());
        let is_the_record = |polled| matches!(polled, Polled::Record(received) if received.offset() == 0);
        assert!((0..200).any(|_| line.fetcher.poll(TICK).is_some_and(is_the_record)));
        Ok(())
    }
}
