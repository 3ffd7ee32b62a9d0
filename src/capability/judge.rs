//! One signature against one requirement.

use super::{Evidence, Need, Signature, Suitability};
use crate::{
    catalog::LinkRelation,
    ids::{ConceptId, excerpt},
    policy::{Policy, Risk},
    trust::Authority,
};

/// The verdict, and a clause that says why.
pub(super) fn judge(policy: &Policy, need: &Need<'_>, signature: &Signature) -> (Suitability, String) {
    let required = need.requires;
    // As on a destructive route, a destructive call rests on no link.
    let same = |stated: &ConceptId, wanted: &ConceptId| {
        stated == wanted || need.risk != Some(Risk::Destructive) && policy.is_exactly(stated.as_str(), wanted.as_str())
    };
    let mut close = None;
    for (part, stated, wanted) in
        [("action", &signature.action, &required.action), ("object", &signature.object, &required.object)]
    {
        let shown = excerpt(stated.as_str());
        if policy.is_concept_revoked(stated.as_str()) || policy.is_concept_revoked(wanted.as_str()) {
            return (Suitability::Different, format!("the concept of its {part}, or of the required one, is revoked"));
        }
        if same(stated, wanted) {
            continue;
        }
        if !is_close(policy, stated, wanted) {
            return (Suitability::Different, format!("its {part} is {shown}, not {wanted}"));
        }
        close = Some(format!("its {part} {shown} is only close to {wanted}"));
    }
    if let Some(why) = close {
        return (Suitability::Close, why);
    }

    let states = |list: &[ConceptId], wanted: &ConceptId| list.iter().any(|stated| same(stated, wanted));
    let has = |unwanted: &ConceptId| {
        signature
            .effects
            .iter()
            .any(|stated| stated == unwanted || policy.is_exactly(stated.as_str(), unwanted.as_str()))
    };
    let shortfall = (required.excludes.iter().find(|effect| has(effect)))
        .map(|effect| format!("it has the excluded effect {effect}"))
        .or_else(|| {
            let missing = required.effects.iter().find(|effect| !states(&signature.effects, effect))?;
            Some(format!("it does not state the effect {missing}"))
        })
        .or_else(|| {
            let missing = required.excludes.iter().find(|effect| !states(&signature.excludes, effect))?;
            Some(format!("it does not exclude {missing}"))
        })
        .or_else(|| too_risky(signature, need.risk?))
        .or_else(|| lacks_evidence(signature, &required.conformance));
    match shortfall {
        Some(why) => (Suitability::Insufficient, why),
        None => (Suitability::Match, "its action and object are exact, and it states all that is required".into()),
    }
}

fn is_close(policy: &Policy, stated: &ConceptId, wanted: &ConceptId) -> bool {
    use LinkRelation::*;
    let linked = |from: &ConceptId, to: &ConceptId| {
        policy.links_from(from.as_str()).into_iter().any(|(relation, other)| {
            other == to && matches!(relation, CloseMatch | Broader | Narrower | ExactMatch | SupersededBy)
        })
    };
    linked(stated, wanted) || linked(wanted, stated)
}

fn too_risky(signature: &Signature, allowed: Risk) -> Option<String> {
    match (signature.stated_risk(), &signature.risk) {
        (Some(risk), _) if risk <= allowed => None,
        (Some(risk), Some(_)) => Some(format!("it is {}, and the route only {}", risk.code(), allowed.code())),
        (None, Some(written)) => Some(format!("its risk `{}` is unknown", excerpt(written))),
        (_, None) => Some("it does not state that it is read-only, as the route is".into()),
    }
}

fn lacks_evidence(signature: &Signature, demanded: &Evidence) -> Option<String> {
    match (demanded, &signature.conformance) {
        (Evidence::Any(false), _) => None,
        (_, None) => Some("it has no conformance evidence".into()),
        (Evidence::Profile(profile), Some(evidence)) if *profile != evidence.profile => {
            Some(format!("its conformance evidence is for {}, not {profile}", excerpt(&evidence.profile)))
        }
        (_, Some(evidence)) if matches!(evidence.result.as_str(), "pass" | "passed") => None,
        (_, Some(evidence)) => Some(format!("its conformance result is `{}`, not `pass`", excerpt(&evidence.result))),
    }
}

/// Why an authority's records are too old for a call of this risk, by the rules that routes follow.
pub(super) fn staleness(policy: &Policy, need: &Need<'_>, authority: &Authority) -> Option<String> {
    let risk = need.risk.unwrap_or_default();
    let expires_at = authority.snapshot.as_ref()?.manifest.expires_at;
    let grace = if risk == Risk::ReadOnly { policy.settings().stale_for } else { jiff::SignedDuration::ZERO };
    if need.now.duration_since(expires_at) >= grace {
        return Some(format!("the snapshot with its record expired at {expires_at}"));
    }
    if let Some(staleness) = authority.heartbeat_staleness(need.now).filter(|_| risk != Risk::ReadOnly) {
        return Some(staleness);
    }
    let listed = authority.revocations.as_ref().is_some_and(|list| need.now < list.expires_at);
    (risk == Risk::Destructive && !listed).then(|| format!("{} has no unexpired revocation list", authority.id))
}
