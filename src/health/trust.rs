//! Problems with an authority's signed files.

use jiff::{SignedDuration, Timestamp};

use super::{
    Problem,
    Severity::{Critical, Warning},
};
use crate::{
    ids::excerpt,
    policy::{Policy, Risk},
    telemetry::trust::{RefusedFile, refused_files},
    trust::Authority,
};

/// A file is told of in the last quarter of its life, but no earlier than this.
const LONGEST_NOTICE: SignedDuration = SignedDuration::from_hours(7 * 24);

pub fn problems(policy: &Policy, now: Timestamp) -> Vec<Problem> {
    let has_destructive_route = policy.settings().routes.iter().any(|route| route.risk == Risk::Destructive);
    let of_one = |authority: &Authority| {
        // A delta is only a short cut to the snapshot.
        let refused = refused_files(&authority.id).into_iter().filter(|refused| refused.file != "delta");
        let mut problems: Vec<_> = refused.map(|refused| refusal(authority, &refused)).collect();
        problems.extend(snapshot_in_force(authority, now));
        problems.extend(list_in_force(authority, has_destructive_route, now));
        problems.extend(heartbeat(authority, now));
        problems.into_iter().map(|problem| problem.about(&authority.id)).collect::<Vec<_>>()
    };
    policy.authorities().iter().flat_map(of_one).collect()
}

/// What a router goes by while it refuses this file, as a sentence.
pub fn stays_in_force(authority: &Authority, refused: &RefusedFile) -> String {
    let (noun, kept) = match refused.file {
        "heartbeat" => {
            let newest = authority.heartbeat.as_ref().and_then(|rule| rule.newest.get());
            return newest
                .map_or("None is verified.".into(), |one| format!("The newest is from {:.0}.", one.created_at));
        }
        "revocations" => {
            ("Revocation list", authority.revocations.as_ref().map(|list| (list.sequence, list.expires_at)))
        }
        _ => ("Snapshot", authority.snapshot.as_ref().map(|one| (one.manifest.sequence, one.manifest.expires_at))),
    };
    match kept {
        Some((sequence, expires_at)) => format!("{noun} {sequence} stays in force, and expires at {expires_at:.0}."),
        None => format!("No {} is in force.", noun.to_lowercase()),
    }
}

fn refusal(authority: &Authority, refused: &RefusedFile) -> Problem {
    let RefusedFile { file, source, reason, detail, since } = refused;
    let (code, noun) = match *file {
        "snapshot" => ("snapshot_refused", "snapshot"),
        "heartbeat" => ("heartbeat_refused", "heartbeat"),
        _ => ("revocations_refused", "revocation list"),
    };
    let (id, kept) = (&authority.id, stays_in_force(authority, refused));
    let cause = format!("the {noun} of {id} at {source} is refused as `{reason}`: {detail}. {kept}");
    let remedy = match *reason {
        "unreadable" => "Put the file back, or mend its path or URL in the config.",
        "signature_invalid" | "threshold_not_met" | "digest_mismatch" => {
            "Find out who changed the file. Publish one that the config's `keys` have signed, or mend `keys`."
        }
        _ => "Publish the right file, or sign a new one.",
    };
    Problem::new(Warning, code, cause, remedy).since(*since)
}

fn snapshot_in_force(authority: &Authority, now: Timestamp) -> Option<Problem> {
    let id = &authority.id;
    let Some(manifest) = authority.snapshot.as_ref().map(|snapshot| &snapshot.manifest) else {
        let cause = format!("the snapshot or the revocation list of {id} is not verified, so its events are held");
        let remedy = "Publish files that the config's keys have signed, or mend the keys.";
        return Some(Problem::new(Critical, "authority_unverified", cause, remedy));
    };
    let (sequence, expires_at) = (manifest.sequence, manifest.expires_at);
    if let Some(why) = authority.snapshot_revocation() {
        let why = if why.is_empty() { String::new() } else { format!(" ({})", excerpt(why)) };
        let cause = format!("snapshot {sequence} of {id} is revoked as a whole{why}, so its events are held");
        let remedy = format!(
            "Correct the catalog and sign it, or take the entry back with `semroute revoke` and `--reinstate {}`.",
            manifest.digest
        );
        return Some(Problem::new(Critical, "snapshot_revoked", cause, remedy));
    }
    let remedy = "Sign the catalog again with `semroute sign`.";
    if now >= expires_at {
        let cause = format!("snapshot {sequence} of {id} has expired, so events for routes that change state wait");
        return Some(Problem::new(Critical, "snapshot_expired", cause, remedy).since(expires_at));
    }
    let cause = format!("snapshot {sequence} of {id} expires at {expires_at:.0}");
    is_expiring(manifest.created_at, expires_at, now).then(|| Problem::new(Warning, "snapshot_expiring", cause, remedy))
}

fn list_in_force(authority: &Authority, has_destructive_route: bool, now: Timestamp) -> Option<Problem> {
    let (id, list) = (&authority.id, authority.revocations.as_ref()?);
    let remedy = "Renew the list with `semroute revoke`.";
    if now >= list.expires_at {
        let cause = format!("the revocation list of {id} has expired, so events for destructive routes wait");
        let severity = if has_destructive_route { Critical } else { Warning };
        return Some(Problem::new(severity, "revocations_expired", cause, remedy).since(list.expires_at));
    }
    let cause = format!("the revocation list of {id} expires at {:.0}", list.expires_at);
    is_expiring(list.created_at, list.expires_at, now)
        .then(|| Problem::new(Warning, "revocations_expiring", cause, remedy))
}

fn heartbeat(authority: &Authority, now: Timestamp) -> Option<Problem> {
    let cause = format!("{}, so events for routes that change state wait", authority.heartbeat_staleness(now)?);
    let remedy = "See that `semroute heartbeat` runs, and that no cache keeps its file, the snapshot or the list back.";
    Some(Problem::new(Critical, "heartbeat_stale", cause, remedy))
}

fn is_expiring(created_at: Timestamp, expires_at: Timestamp, now: Timestamp) -> bool {
    expires_at.duration_since(now) < (expires_at.duration_since(created_at) / 4).min(LONGEST_NOTICE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expiry_is_told_in_the_last_quarter_and_at_most_a_week_ahead() {
        let hour = |hours| Timestamp::UNIX_EPOCH + SignedDuration::from_hours(hours);
        let told = |life, now| is_expiring(hour(0), hour(life), hour(now));
        assert_eq!([told(100, 74), told(100, 76), told(2400, 2200), told(2400, 2240)], [false, true, false, true]);
    }
}
