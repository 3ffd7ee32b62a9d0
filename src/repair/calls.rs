//! What the triggers have made of a wrong copy, and will make of a correction.

use foldhash::HashMap;

use super::{
    Repair,
    copy::SentCopy,
    report::{Item, Kind},
};
use crate::{
    config::{Side, TriggerConfig, TriggerOn},
    context::Context,
    kafka::{GroupOffsets, Partition},
    record::Record,
    topics::StateStore,
    trigger,
};

/// The triggers that are called with events.
pub struct Calls<'a> {
    context: &'a Context,
    triggers: Vec<Caller<'a>>,
}

struct Caller<'a> {
    config: &'a TriggerConfig,
    /// Whether a trigger is called with its route's retractions.
    can_be_undone: bool,
    /// In each partition, the offsets from its start up to the first that it has not finished.
    passed: HashMap<Partition, std::ops::Range<i64>>,
}

impl<'a> Calls<'a> {
    pub fn load(Repair { context, topics, .. }: Repair<'a>, store: &StateStore) -> anyhow::Result<Self> {
        let (admin, all, mut triggers) = (topics.admin(Side::Destination), &context.config.triggers, Vec::new());
        let mut offsets = None;
        for (config, reading) in
            all.iter().zip(trigger::readings(topics, store)?).filter(|(one, _)| one.on == TriggerOn::Event)
        {
            let layouts = admin.layouts(reading.topics.iter().map(String::as_str))?;
            let partitions =
                reading.topics.iter().map(|topic| admin.partitions(topic)).collect::<Result<Vec<_>, _>>()?.concat();
            let offsets = offsets.get_or_insert_with(|| GroupOffsets::new(admin.cluster()));
            let committed =
                offsets.read(&[(&reading.group(topics), &partitions)]).pop().transpose()?.unwrap_or_default();
            let passed = partitions.into_iter().zip(committed).map(|(partition, committed)| {
                let (start, _) = (reading.start_of)(&partition, layouts.id(&partition.topic));
                (partition, start..committed.map_or(start, |committed| committed.offset))
            });
            let can_be_undone =
                context.config.routes.iter().any(|route| route.name == config.route && route.are_retractions_read);
            triggers.push(Caller { config, can_be_undone, passed: passed.collect() });
        }
        Ok(Self { context, triggers })
    }

    fn of_route(&self, route: &str) -> impl Iterator<Item = &Caller<'a>> {
        self.triggers.iter().filter(move |caller| caller.config.route == route)
    }

    pub fn idempotency_keys(&self, route: &str, copy: &Record<'_>) -> anyhow::Result<Vec<(String, Option<String>)>> {
        let key_for = |Caller { config, .. }: &Caller<'_>| {
            Ok((config.name.clone(), trigger::key_of_call(self.context, config, copy)?))
        };
        self.of_route(route).map(key_for).collect()
    }

    /// One item for each trigger that has had the copy, or will have it, but for those that have dead-lettered it.
    pub fn of_wrong(&self, copy: &SentCopy, route: &str, undelivered: &[&str]) -> Vec<Item> {
        let item = |Caller { config, can_be_undone, passed }: &Caller<'_>| {
            let passed = passed
                .get(&Partition::new(&copy.topic, copy.partition))
                .filter(|passed| copy.offset >= passed.start)?;
            let kind = match can_be_undone {
                _ if copy.offset >= passed.end => Kind::CallToCome,
                true => Kind::CallUndone,
                false => Kind::CallCannotBeUndone,
            };
            Some(Item::new(kind, Some(route), &copy.origin).of_trigger(&config.name))
        };
        self.of_route(route).filter(|caller| !undelivered.contains(&&*caller.config.name)).filter_map(item).collect()
    }

    pub fn of_correction(&self, route: &str, origin: &str) -> impl Iterator<Item = Item> {
        self.of_route(route)
            .map(move |caller| Item::new(Kind::CallMissing, Some(route), origin).of_trigger(&caller.config.name))
    }
}
