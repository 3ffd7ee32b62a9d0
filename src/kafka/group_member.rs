//! Membership of a consumer group, for routing, release, triggers and the redrive lock alike: what is subscribed, which
//! partitions are owned, and joining again after the group has thrown the member out.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    thread,
    time::{Duration, Instant},
};

use super::{Consumer, END, Error, Kind, Partition, Polled, Position, Result};

const REJOIN_AFTER: Duration = Duration::from_secs(3);

/// After which failures of its consumer a member joins again with a new one. Any other is the caller's error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rejoin {
    Never,
    WhenExpelled,
    Always,
}

enum Standing {
    Inside,
    /// It is giving back a stale assignment, of which the caller never hears.
    Declining,
    /// The consumer has ended. `poll` gives this error next, and then the loss of all partitions.
    Ended(Error),
    LosingPartitions,
    Outside {
        rejoin_at: Instant,
    },
}

pub struct GroupMember {
    connect: Box<dyn Fn() -> Result<Consumer> + Send>,
    consumer: Consumer,
    rejoin: Rejoin,
    standing: RefCell<Standing>,
    subscription: Vec<String>,
    owned: RefCell<BTreeSet<Partition>>,
    /// The `metadata_count` of the consumers before this one.
    earlier_metadata: u64,
}

impl GroupMember {
    /// It joins the group at the first `subscribe` with a topic. Dropping it leaves the group.
    pub fn new(rejoin: Rejoin, connect: impl Fn() -> Result<Consumer> + Send + 'static) -> Result<Self> {
        let (subscription, owned, earlier_metadata) = Default::default();
        let (consumer, standing) = (connect()?, RefCell::new(Standing::Inside));
        Ok(Self { connect: Box::new(connect), consumer, rejoin, standing, subscription, owned, earlier_metadata })
    }

    /// For offsets, and for pausing and seeking.
    pub fn consumer(&self) -> &Consumer {
        &self.consumer
    }

    /// Call it in every round: it is also what joins again.
    pub fn subscribe(&mut self, topics: &[String]) -> Result<()> {
        match *self.standing.get_mut() {
            Standing::Inside => {}
            Standing::Outside { rejoin_at } if Instant::now() >= rejoin_at => {
                self.standing.replace(Standing::Outside { rejoin_at: Instant::now() + REJOIN_AFTER });
                (self.earlier_metadata, self.consumer) = (self.metadata_count(), (self.connect)()?);
                self.subscription.clear();
                self.standing.replace(Standing::Inside);
            }
            _ => return Ok(()),
        }
        if self.subscription != topics {
            self.rejoin_or_fail(self.consumer.subscribe(topics))?;
            self.subscription = topics.to_vec();
        }
        Ok(())
    }

    /// Has all partitions revoked and assigned again.
    pub fn start_over(&self) -> Result<()> {
        self.rejoin_or_fail(self.consumer.subscribe(&[]).and_then(|()| self.consumer.subscribe(&self.subscription)))
    }

    /// Call it every few seconds at least, even while all partitions are paused. None does not mean that `wait` has
    /// passed. Answer `Assigned` with `read_from` or `own_unread`, and `Revoked` with `give_up`.
    #[inline]
    pub fn poll(&self, wait: Duration) -> Result<Option<Polled<'_>>> {
        if !matches!(*self.standing.borrow(), Standing::Inside) {
            return self.poll_outside(wait);
        }
        let polled = self.consumer.poll(wait);
        if let Some(Polled::Assigned(partitions)) = &polled
            && self.consumer.is_stale(partitions, &self.subscription)
        {
            return self.decline(partitions).map(|()| None);
        }
        if matches!(polled, None | Some(Polled::Failed { .. }))
            && let Some(ending) = self.consumer.ending()
        {
            return self.rejoin_or_fail(Err(ending)).map(|()| None);
        }
        Ok(polled)
    }

    #[cold]
    fn decline(&self, partitions: &[Partition]) -> Result<()> {
        tracing::info!(group = self.consumer.group, "this static member reads other topics now, so it joins anew");
        let positions: Vec<_> = partitions.iter().map(|partition| partition.at(END)).collect();
        self.rejoin_or_fail(self.consumer.assign(&positions))?;
        self.start_over()?;
        if let standing @ Standing::Inside = &mut *self.standing.borrow_mut() {
            *standing = Standing::Declining;
        }
        Ok(())
    }

    /// Passes over all that comes of the stale assignment.
    fn poll_declining(&self, wait: Duration) -> Result<Option<Polled<'_>>> {
        let polled = self.consumer.poll(wait);
        if matches!(polled, Some(Polled::Assigned(_) | Polled::Revoked { .. })) || self.consumer.ending().is_some() {
            self.standing.replace(Standing::Inside);
        }
        match polled {
            Some(Polled::Revoked { partitions, .. }) => self.give_up(&partitions).map(|()| None),
            Some(Polled::Assigned(_) | Polled::Failed { partition: None, .. }) => Ok(polled),
            _ => Ok(None),
        }
    }

    #[cold]
    fn poll_outside(&self, wait: Duration) -> Result<Option<Polled<'_>>> {
        if matches!(*self.standing.borrow(), Standing::Declining) {
            return self.poll_declining(wait);
        }
        let (standing, polled) = match self.standing.replace(Standing::Inside) {
            Standing::Ended(error) => (Standing::LosingPartitions, Some(Polled::Failed { partition: None, error })),
            Standing::LosingPartitions => (
                Standing::Outside { rejoin_at: Instant::now() + REJOIN_AFTER },
                Some(Polled::Revoked { partitions: self.owned(), lost: true }),
            ),
            unchanged => {
                thread::sleep(wait);
                (unchanged, None)
            }
        };
        self.standing.replace(standing);
        Ok(polled)
    }

    /// Takes on partitions, and fetches each from its position.
    pub fn read_from(&self, positions: &[Position]) -> Result<()> {
        self.owned.borrow_mut().extend(positions.iter().map(|position| position.partition.clone()));
        self.rejoin_or_fail(self.consumer.assign(positions))
    }

    /// Takes on partitions whose records are of no interest: owning one only says who is in charge.
    pub fn own_unread(&self, partitions: &[Partition]) -> Result<()> {
        self.read_from(&partitions.iter().map(|partition| partition.at(END)).collect::<Vec<_>>())?;
        partitions.iter().for_each(|partition| self.consumer.pause(partition));
        Ok(())
    }

    pub fn give_up(&self, partitions: &[Partition]) -> Result<()> {
        self.owned.borrow_mut().retain(|partition| !partitions.contains(partition));
        self.rejoin_or_fail(self.consumer.unassign(partitions))
    }

    /// Sorted.
    pub fn owned(&self) -> Vec<Partition> {
        self.owned.borrow().iter().cloned().collect()
    }

    /// Whether the group may have given this member's partitions to others without asking.
    pub fn is_lost(&self) -> bool {
        !matches!(*self.standing.borrow(), Standing::Inside) || self.consumer.is_lost()
    }

    /// As `Consumer::metadata_count`, over all of this member's consumers.
    #[inline]
    pub fn metadata_count(&self) -> u64 {
        self.earlier_metadata + self.consumer.metadata_count()
    }

    /// Swallows an error after which the member joins again.
    fn rejoin_or_fail(&self, result: Result<()>) -> Result<()> {
        let Err(error) = result.map_err(|error| self.consumer.ending().unwrap_or(error)) else { return Ok(()) };
        let mut standing = self.standing.borrow_mut();
        match (&*standing, self.rejoin, error.kind) {
            (Standing::Inside, Rejoin::Always, _) | (Standing::Inside, Rejoin::WhenExpelled, Kind::Expelled) => {
                *standing = Standing::Ended(error)
            }
            (Standing::Inside, ..) => return Err(error),
            _ => {}
        }
        Ok(())
    }
}
