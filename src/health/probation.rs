//! Changes of meaning that are on probation, and so want a look.

use super::{Problem, Severity::Warning, problem::some_of};
use crate::{
    ids::excerpt,
    policy::{Policy, Trial},
};

pub fn problems(policy: &Policy) -> impl Iterator<Item = Problem> {
    policy.trials().iter().filter_map(|trial| problem(&policy.authorities()[trial.authority].id, trial))
}

fn problem(authority: &str, Trial { changes, probation, .. }: &Trial) -> Option<Problem> {
    let first = changes.first()?;
    let records = some_of(changes.iter().map(|change| format!("{} `{}`", change.record, excerpt(&change.id))));
    let end = match first.until {
        Some(end) if changes.iter().all(|change| change.until == Some(end)) => format!("until {end:.0}"),
        Some(end) => format!("until {end:.0} and later"),
        None if probation.is_abreast => "and no router has recorded since when".to_owned(),
        None => "until this instance has the files that others have".to_owned(),
    };
    let cause = format!("events whose meaning {authority} has changed are held, {end}: {records}");
    let remedy = match probation.is_abreast {
        true => {
            "Compare the meanings under Trust in the console. If a change is a mistake, revoke it or sign the catalog without it."
        }
        false => "Find out why this instance does not get the newest snapshot and revocation list.",
    };
    let problem = Problem::new(Warning, "change_pending", cause, remedy).about(authority);
    Some(first.since.into_iter().fold(problem, Problem::since))
}
