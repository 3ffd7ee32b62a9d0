//! This instance's place in the group that shares out the partitions of all triggers' topics. It fetches nothing.

use std::{
    cell::Cell,
    collections::BTreeSet,
    time::{Duration, Instant},
};

use crate::{
    kafka::{Admin, Consumer, Error, GroupMember, Kind, Membership, Partition, Polled, Rejoin, Result},
    telemetry::{Part, Throttle},
};

/// How often a topic that does not exist is looked for.
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub struct TriggerGroup {
    admin: Admin,
    name: String,
    /// None while there is no topic.
    member: Option<GroupMember>,
    /// Of the triggers' topics.
    existing: Vec<String>,
    /// Whether the group has answered the member, with partitions or with none.
    is_assigned: Cell<bool>,
    next_look: Instant,
    throttle: Throttle,
}

/// Partitions that have to be closed before `TriggerGroup::give_up` is called.
pub struct Revoked {
    pub partitions: Vec<Partition>,
    /// Others may have them already, so nothing is to be committed.
    pub lost: bool,
}

impl TriggerGroup {
    pub fn new(admin: &Admin, group: &str) -> Self {
        let (admin, name) = (admin.clone(), format!("{group}.triggers"));
        Self {
            admin,
            name,
            member: None,
            existing: Vec::new(),
            is_assigned: Cell::new(false),
            next_look: Instant::now(),
            throttle: Throttle::default(),
        }
    }

    pub fn is_lost(&self) -> bool {
        self.member.as_ref().is_none_or(GroupMember::is_lost)
    }

    /// None while they may be lost.
    pub fn owned(&self) -> Vec<Partition> {
        self.member.as_ref().filter(|member| !member.is_lost()).map(GroupMember::owned).unwrap_or_default()
    }

    pub fn subscribe(&mut self, topics: &BTreeSet<&str>) {
        if topics.is_empty() && !self.existing.is_empty() {
            Part::TriggerReading.clear();
        }
        // Before the member joins again too, since a topic may have been deleted meanwhile.
        let may_differ = !self.existing.iter().eq(topics) || self.member.as_ref().is_some_and(GroupMember::is_lost);
        if may_differ && Instant::now() >= self.next_look {
            self.look_for(topics).unwrap_or_else(|error| self.report(error));
            self.next_look = Instant::now() + LOOK_EVERY;
        }
        if let Some(Err(error)) = self.member.as_mut().map(|member| member.subscribe(&self.existing)) {
            self.report(error);
        }
    }

    /// A consumer that subscribes to a missing topic can take minutes to notice it appear.
    fn look_for(&mut self, topics: &BTreeSet<&str>) -> Result<()> {
        let (layouts, mut existing) = (self.admin.layouts(topics.iter().copied())?, Vec::new());
        for topic in topics {
            match layouts.get(topic) {
                Some(_) => existing.push(topic.to_string()),
                None => self.admin.partitions(topic).map_or_else(|error| self.report(error), drop),
            }
        }
        if self.member.is_none() && !existing.is_empty() {
            let (cluster, group) = (self.admin.cluster().clone(), self.name.clone());
            let connect =
                move || Consumer::new(&cluster, &Membership { group: &group, name: "triggers", transactional: false });
            self.member = Some(GroupMember::new(Rejoin::Always, connect)?);
        }
        self.existing = existing;
        Ok(())
    }

    /// Answers the group, and waits for up to `wait`.
    pub fn poll(&self, wait: Duration) -> Option<Revoked> {
        let Some(member) = &self.member else {
            std::thread::sleep(wait);
            return None;
        };
        match member.poll(wait).transpose()? {
            Ok(Polled::Assigned(partitions)) => {
                self.is_assigned.set(true);
                Part::TriggerReading.clear();
                member.own_unread(&partitions).unwrap_or_else(|error| self.report(error))
            }
            Ok(Polled::Revoked { partitions, lost }) => return Some(Revoked { partitions, lost }),
            Ok(Polled::Failed { error, .. }) | Err(error) => self.report(error),
            Ok(Polled::Record(_) | Polled::End(_)) => {}
        }
        None
    }

    pub fn give_up(&mut self, Revoked { partitions, lost }: Revoked) {
        self.is_assigned.set(!lost);
        if let Some(Err(error)) = self.member.as_ref().map(|member| member.give_up(&partitions)) {
            self.report(error);
        }
        self.member.take_if(|member| self.existing.is_empty() && member.owned().is_empty());
    }

    fn report(&self, error: Error) {
        if matches!(error.kind, Kind::Denied | Kind::Expelled) {
            Part::TriggerReading.report_denial(self.is_assigned.get() || self.member.is_none(), &error);
        }
        if let Some(left_out) = self.throttle.admit(&error.message) {
            tracing::error!(left_out, "triggers wait: {error}");
        }
    }
}
