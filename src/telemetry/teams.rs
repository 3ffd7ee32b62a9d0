//! Whose each route and trigger is, and whose files stand refused.

use std::{
    collections::HashMap,
    sync::{LazyLock, Mutex, PoisonError},
};

use prometheus::{IntGaugeVec, core::Collector, register_int_gauge_vec};
use schemars::JsonSchema;
use serde::Serialize;

use super::Part;

/// A file that `include` bounds.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "TeamFile")]
pub struct FileStatus {
    pub team: String,
    /// From the config's folder.
    pub file: String,
    /// Why it is refused, and what is in force in its place. Null if it is in force.
    pub refusal: Option<String>,
}

struct TeamMetrics {
    routes: IntGaugeVec,
    triggers: IntGaugeVec,
    refused: IntGaugeVec,
}

static METRICS: LazyLock<TeamMetrics> = LazyLock::new(|| register().expect("each metric is registered once"));
static FILES: Mutex<Vec<FileStatus>> = Mutex::new(Vec::new());

fn register() -> prometheus::Result<TeamMetrics> {
    Ok(TeamMetrics {
        routes: register_int_gauge_vec!(
            "semroute_route_team",
            "1 for each route in force that comes from a team's file.",
            &["route", "team"]
        )?,
        triggers: register_int_gauge_vec!(
            "semroute_trigger_team",
            "1 for each trigger in force that comes from a team's file.",
            &["trigger", "team"]
        )?,
        refused: register_int_gauge_vec!(
            "semroute_team_file_refused",
            "1 while a team's file is refused, and else 0.",
            &["team", "file"]
        )?,
    })
}

pub fn files() -> Vec<FileStatus> {
    FILES.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

/// Routes and triggers come as their names, each with its team.
pub fn publish(files: Vec<FileStatus>, routes: Vec<(&str, &str)>, triggers: Vec<(&str, &str)>) {
    for (gauge, name, all) in [(&METRICS.routes, "route", routes), (&METRICS.triggers, "trigger", triggers)] {
        replace(gauge, [name, "team"], all.into_iter().map(|labels| (labels.into(), 1)).collect());
    }
    let refused = files.iter().map(|one| ([&*one.team, &*one.file], one.refusal.is_some().into()));
    replace(&METRICS.refused, ["team", "file"], refused.collect());

    let part = |one: &FileStatus| Part::TeamFile { team: one.team.clone(), file: one.file.clone() };
    let mut published = FILES.lock().unwrap_or_else(PoisonError::into_inner);
    published.iter().map(part).filter(|old| files.iter().all(|one| part(one) != *old)).for_each(Part::clear);
    files.iter().for_each(|one| part(one).set(one.refusal.as_ref()));
    *published = files;
}

/// Unlike after a reset, no scrape finds a series missing that stays, which would restart an alert's clock.
fn replace(gauge: &IntGaugeVec, names: [&str; 2], series: HashMap<[&str; 2], i64>) {
    for old in gauge.collect().iter().flat_map(|family| family.get_metric()) {
        let value_of =
            |name| old.get_label().iter().find(|label| label.name() == name).map_or("", |label| label.value());
        let labels = names.map(value_of);
        if !series.contains_key(&labels) {
            let _ = gauge.remove_label_values(&labels);
        }
    }
    series.iter().for_each(|(labels, value)| gauge.with_label_values(labels).set(*value));
}
