//! Problems that the parts of the service report of themselves.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{
    Problem,
    Severity::{Critical, Warning},
};
use crate::telemetry::{Part, Trouble};

/// A rebalance takes some seconds.
const JOINING_TOLD_AFTER: SignedDuration = SignedDuration::from_secs(10);

/// `can_join` is false while there is no cluster or no input, which another problem then says.
pub fn problems(troubles: &BTreeMap<Part, Trouble>, can_join: bool, now: Timestamp) -> Vec<Problem> {
    let is_told = |(part, trouble): &(&Part, &Trouble)| match part {
        Part::Joining(_) => can_join && now.duration_since(trouble.since) >= JOINING_TOLD_AFTER,
        _ => true,
    };
    troubles.iter().filter(is_told).map(|(part, trouble)| problem(part, &trouble.cause).since(trouble.since)).collect()
}

fn problem(part: &Part, cause: &str) -> Problem {
    match part {
        Part::Config => Problem::new(
            Warning,
            "config_refused",
            format!("an edit of the config is refused: {cause}. The config that last loaded stays in force"),
            "Mend what the cause names, with the help of `semroute check` and `semroute doctor`. A restart before that would fail.",
        ),
        Part::TeamFile { team, file } => Problem::new(
            Warning,
            "team_file_refused",
            format!("a file of the team `{team}` is refused: {cause}"),
            format!("Mend it, with the help of `semroute check --team {file}`. Other teams' changes take effect meanwhile."),
        )
        .about(file),
        Part::FixedKeys => Problem::new(
            Warning,
            "restart_needed",
            format!("an edit of {cause} in the config is not in force"),
            "Restart the instance, or undo the edit.",
        ),
        Part::StateFolder => Problem::new(
            Warning,
            "state_folder_failing",
            format!("the state folder cannot be written, so a restart could be rolled back: {cause}"),
            "Free its disk, or mend its permissions. The write is tried again each second.",
        ),
        Part::Probation => Problem::new(
            Warning,
            "probation_stalled",
            format!("no change can pass its probation: {cause}"),
            "Mend what the cause names. It is tried again each second.",
        ),
        Part::Registry(name) | Part::SchemaFetch(name) => Problem::new(
            Warning,
            "registry_unavailable",
            cause,
            "Bring the registry back, or mend its URL or credentials. Cached schemas serve meanwhile. \
             Other events wait for `waitFor`, and then in the quarantine.",
        )
        .about(name),
        Part::RouteSchema(route) => Problem::new(
            Warning,
            "route_schema_unusable",
            cause,
            "Run `semroute schemas register --dry-run`, and mend what it names. The events are then released by themselves.",
        )
        .about(route),
        Part::Joining(_) => Problem::new(
            Warning,
            "group_not_joined",
            cause,
            "Wait for the session of a member that has died to end, or look at the group's coordinator.",
        ),
        Part::Reading(_) => Problem::new(Critical, "inputs_unreadable", cause, "Mend what the cause names."),
        Part::Ingress => Problem::new(
            Warning,
            "ingress_failing",
            format!("the ingress has answered 503, since it cannot write: {cause}"),
            "Mend what the cause names. A sender that does not try again has to be asked for those events.",
        ),
        Part::Release => Problem::new(
            Warning,
            "release_failing",
            format!("held events cannot be released: {cause}"),
            "Mend what the cause names. The release is tried again by itself.",
        ),
        Part::TriggerStart => Problem::new(
            Critical,
            "trigger_not_started",
            format!("a trigger cannot start as configured: {cause}"),
            "Mend the trigger. One that was running goes on with its old target.",
        ),
        Part::TriggerReading => Problem::new(
            Critical,
            "trigger_stopped",
            format!("triggers cannot read their topics: {cause}"),
            "Mend what the cause names. Nothing is skipped meanwhile.",
        ),
    }
}
