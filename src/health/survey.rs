//! Asks the clusters how they are, whether events flow or not. A quiet router would not notice that one has gone.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;
use jiff::Timestamp;

use super::{
    Problem,
    holding_topics::{self, ROLL_UNFINISHED},
};
use crate::{
    config::Side,
    context::Context,
    ids::closest,
    kafka::{self, Admin, Partition},
    telemetry::{self, OutOfReach},
    topics::Topics,
};

const EVERY: Duration = Duration::from_secs(3);
/// With many topics a survey is heavy, so it takes at most one part in this many of the time.
const SHARE: u32 = 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// The source cluster, and the destination if that is another.
pub type Survey = Vec<ClusterState>;

#[derive(Clone, Debug)]
pub struct ClusterState {
    pub side: Side,
    /// Why the cluster does not answer, and since when. All else is then empty.
    pub outage: Option<(String, Timestamp)>,
    pub findings: Findings,
}

/// Of the topics that the config reads or writes on one cluster.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The ids of brokers that should have a replica of one.
    pub brokers_down: BTreeSet<i32>,
    pub leaderless: Vec<Partition>,
    /// Each with the existing topic that its name may be a slip for.
    pub missing_inputs: BTreeMap<String, Option<String>>,
    /// Those that two surveys in a row have missed: a new route's topic takes a moment to be created.
    pub missing_outputs: Vec<String>,
    absent_outputs: Vec<String>,
    /// With the settings of the holding topics.
    pub settings: Vec<Problem>,
    /// The topics that a command is rolling. That takes a second, so it is a problem only at the next survey.
    rolling: Vec<Option<String>>,
}

pub fn keep_surveying(context: &Context, topics: &Topics, latest: &ArcSwap<Survey>) {
    let sides = [Side::Source].into_iter().chain(context.config.destination.as_ref().map(|_| Side::Destination));
    loop {
        let (started, before) = (Instant::now(), latest.load_full());
        let look = |side| {
            let before = before.iter().find(|cluster| cluster.side == side);
            let examine = || examine(context, topics, side, before.map(|cluster| &cluster.findings));
            // One broker of several may have gone just as it was asked.
            match examine().or_else(|_| examine()) {
                Ok(findings) => ClusterState { side, outage: None, findings },
                Err(error) => {
                    let since = before.and_then(|cluster| cluster.outage.as_ref()).map(|(_, since)| *since);
                    let outage = Some((error.message, since.unwrap_or_else(Timestamp::now)));
                    ClusterState { side, outage, findings: Findings::default() }
                }
            }
        };
        let survey: Survey = sides.clone().map(look).collect();
        let ClusterState { outage, findings, .. } = &survey[0];
        telemetry::set_out_of_reach(match outage {
            Some(_) => OutOfReach::All,
            None => OutOfReach::Some(findings.leaderless.iter().map(|one| (one.topic.clone(), one.number)).collect()),
        });
        let is_sound = survey.iter().chain(&*before).all(|cluster| cluster.outage.is_none());
        latest.store(Arc::new(survey));
        if context.stop.sleep(if is_sound { (started.elapsed() * SHARE).clamp(EVERY, LONGEST_PAUSE) } else { EVERY }) {
            return;
        }
    }
}

fn examine(context: &Context, topics: &Topics, side: Side, before: Option<&Findings>) -> kafka::Result<Findings> {
    let config = Arc::new(context.live.load().config.clone());
    let (admin, topics) = (topics.admin(side), &topics.under(&config));
    let is_here = |own: Side| own == side || config.destination.is_none();
    let named = config.inputs.iter().filter_map(|input| input.topic.clone()).filter(|_| is_here(Side::Source));
    let named: Vec<_> = named.collect();
    let read = telemetry::inputs_found().filter(|_| is_here(Side::Source)).unwrap_or_default();
    let written = topics.written(&config.routes).into_iter().filter(|(own, _)| is_here(*own));
    let written: Vec<_> = written.map(|(_, topic)| topic).collect();

    let all: BTreeSet<_> = named.iter().chain(&read).chain(&written).map(String::as_str).collect();
    let (live, layouts) = (admin.live_brokers(EVERY)?, admin.layouts(all.iter().copied())?);
    let mut findings = Findings::default();
    for (topic, layout) in all.iter().filter_map(|topic| Some((topic, layouts.get(topic)?))) {
        findings.brokers_down.extend(layout.brokers.iter().filter(|id| !live.contains(id)));
        findings.leaderless.extend(layout.leaderless.iter().map(|number| Partition::new(topic, *number)));
    }
    let is_missing = |topic: &String| layouts.get(topic).is_none();
    findings.absent_outputs = written.iter().filter(|topic| is_missing(topic)).cloned().collect();
    let was_absent = |topic: &&String| before.is_some_and(|before| before.absent_outputs.contains(topic));
    findings.missing_outputs = findings.absent_outputs.iter().filter(was_absent).cloned().collect();
    let missing: BTreeSet<_> = named.iter().filter(|topic| is_missing(topic)).collect();
    findings.missing_inputs = match before {
        Some(before) if before.missing_inputs.keys().eq(missing.iter().copied()) => before.missing_inputs.clone(),
        _ => with_likely_names(admin, &missing, &all),
    };
    for problem in holding_topics::problems(topics, is_here) {
        let is_roll = problem.code == ROLL_UNFINISHED;
        findings.rolling.extend(is_roll.then(|| problem.subject.clone()));
        if !is_roll || before.is_some_and(|before| before.rolling.contains(&problem.subject)) {
            findings.settings.push(problem);
        }
    }
    Ok(findings)
}

/// Listing all topics is heavy on a large cluster, so this is done once for each change in what is missing.
fn with_likely_names(
    admin: &Admin,
    missing: &BTreeSet<&String>,
    in_use: &BTreeSet<&str>,
) -> BTreeMap<String, Option<String>> {
    const MOST_SLIPS: usize = 2;
    let existing = if missing.is_empty() { Vec::new() } else { admin.topics().unwrap_or_default() };
    let likely = |topic: &str| {
        let unused = existing.iter().map(String::as_str).filter(|name| !in_use.contains(name));
        closest(topic, unused).filter(|name| strsim::damerau_levenshtein(topic, name) <= MOST_SLIPS).map(str::to_owned)
    };
    missing.iter().map(|&topic| (topic.clone(), likely(topic))).collect()
}
