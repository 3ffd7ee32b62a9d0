//! Agreeing on snapshots, and on short numbers for their concepts.
//!
//! An alias is a concept's place in its snapshot, from 1. So every instance that holds the snapshot reads it alike,
//! and none keeps a session.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    catalog::Concept,
    ids::{ConceptId, Digest, Prefixes, Reason, closest, excerpt},
    policy::Policy,
    trust::{Authority, Snapshot},
};

pub const PROFILE: &str = "urn:semantic-capabilities:profile:1";

/// Why a request's meaning cannot be known.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Refusal {
    pub code: &'static str,
    pub message: String,
    /// How to recover.
    pub recovery: String,
}

impl Refusal {
    pub fn new(code: &'static str, message: impl Into<String>, recovery: impl Into<String>) -> Self {
        Self { code, message: message.into(), recovery: recovery.into() }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Offer {
    /// The profiles that the client speaks. One has to be `urn:semantic-capabilities:profile:1`.
    profiles: Vec<String>,
    /// The authorities to agree on. Default: all that this server holds.
    #[serde(default)]
    registries: Vec<OfferedRegistry>,
    /// Ask for a number for each concept.
    #[serde(default)]
    compact_aliases: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OfferedRegistry {
    authority: String,
    /// The snapshot that the client holds. Without it, the one in force is agreed on.
    digest: Option<Digest>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Acceptance {
    profile: &'static str,
    /// Those of the offer that both sides hold. Others are left out.
    registries: Vec<AcceptedRegistry>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct AcceptedRegistry {
    authority: String,
    snapshot: String,
    digest: Digest,
    /// They mean nothing without `digest`.
    #[serde(skip_serializing_if = "Option::is_none")]
    aliases: Option<BTreeMap<usize, ConceptId>>,
}

/// A concept in full, with a prefix of the server's config, or as an alias.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a concept's id as text, or its alias as a whole number")]
pub enum Reference {
    Alias(u64),
    Id(String),
}

pub fn negotiate(policy: &Policy, offer: &Offer, now: Timestamp) -> Result<Acceptance, Refusal> {
    if !offer.profiles.iter().any(|profile| profile == PROFILE) {
        let recovery = format!("Offer {PROFILE}.");
        return Err(Refusal::new(
            "semantic_profile_unsupported",
            "none of the offered profiles is spoken here",
            recovery,
        ));
    }
    let is_offered = |authority: &Authority, digest: Option<Digest>| {
        let fits = |offered: &OfferedRegistry| digest.is_none() || offered.digest.is_none() || offered.digest == digest;
        offer.registries.is_empty()
            || offer.registries.iter().any(|offered| offered.authority == authority.id && fits(offered))
    };
    let (mut registries, mut refusal) = (Vec::new(), None);
    for (authority, snapshot) in held(policy).filter(|(authority, _)| is_offered(authority, None)) {
        let manifest = &snapshot.manifest;
        if !is_offered(authority, Some(manifest.digest)) {
            let message =
                format!("the snapshot of {} in force is {}, not the one offered", authority.id, manifest.digest);
            let recovery = "Download it from /v1/authorities/{id}/snapshot, and offer its digest.";
            refusal = Some(Refusal::new("semantic_snapshot_unknown", message, recovery));
        } else if let Err(unusable) = check_usable(authority, snapshot, now) {
            refusal = Some(unusable);
        } else {
            let numbered =
                (1..).zip(&snapshot.content.concepts).filter(|(_, concept)| is_in_force(policy, authority, concept));
            registries.push(AcceptedRegistry {
                authority: authority.id.clone(),
                snapshot: manifest.snapshot.clone(),
                digest: manifest.digest,
                aliases: offer
                    .compact_aliases
                    .then(|| numbered.map(|(alias, concept)| (alias, concept.id.clone())).collect()),
            });
        }
    }
    if registries.is_empty() {
        let message = "this server holds a snapshot of none of the offered authorities";
        let unknown = || Refusal::new("semantic_registry_unknown", message, "Offer one that /v1/authorities lists.");
        return Err(refusal.unwrap_or_else(unknown));
    }
    Ok(Acceptance { profile: PROFILE, registries })
}

/// Reads the concepts of one request.
pub struct Vocabulary<'p> {
    policy: &'p Policy,
    prefixes: &'p Prefixes,
    /// What the request's aliases are bound to.
    bound: Option<(&'p Authority, &'p Snapshot)>,
}

impl<'p> Vocabulary<'p> {
    /// Fails if the request names a digest that is not in force, whether or not it uses an alias.
    pub fn new(
        policy: &'p Policy,
        prefixes: &'p Prefixes,
        digest: Option<Digest>,
        now: Timestamp,
    ) -> Result<Self, Refusal> {
        let Some(digest) = digest else { return Ok(Self { policy, prefixes, bound: None }) };
        let (authority, snapshot) =
            held(policy).find(|(_, snapshot)| snapshot.manifest.digest == digest).ok_or_else(|| {
                let recovery = "Negotiate again at /v1/negotiate, or name the concepts in full and leave `r` out.";
                Refusal::new(
                    "semantic_snapshot_unknown",
                    format!("no snapshot in force has the digest {digest}"),
                    recovery,
                )
            })?;
        check_usable(authority, snapshot, now)?;
        Ok(Self { policy, prefixes, bound: Some((authority, snapshot)) })
    }

    /// The id that a reference stands for. Only an alias can fail.
    pub fn id(&self, reference: &Reference) -> Result<String, Refusal> {
        let alias = match reference {
            Reference::Id(written) => return Ok(self.prefixes.expand(written).unwrap_or_else(|_| written.clone())),
            Reference::Alias(alias) => *alias,
        };
        let (authority, snapshot) = self.bound.ok_or_else(|| {
            let message = format!("the alias {alias} means nothing without its snapshot's digest");
            Refusal::new("semantic_alias_unbound", message, "Send the digest from /v1/negotiate as `r`.")
        })?;
        let place = usize::try_from(alias).ok().and_then(|alias| alias.checked_sub(1));
        let concept = place.and_then(|place| snapshot.content.concepts.get(place)).filter(|concept| {
            is_in_force(self.policy, authority, concept) || self.policy.is_concept_revoked(concept.id.as_str())
        });
        concept.map(|concept| concept.id.to_string()).ok_or_else(|| {
            let message = format!("{} has no alias {alias}", snapshot.manifest.digest);
            Refusal::new("semantic_alias_unknown", message, "Use one that /v1/negotiate gives for this digest.")
        })
    }

    /// The concept, if it is in force.
    pub fn concept(&self, reference: &Reference) -> Result<(&'p Authority, &'p Concept), Refusal> {
        let id = self.id(reference)?;
        self.known(&id).map_err(|mut refusal| {
            // Likeness takes time with the square of the length.
            let ids = self.policy.concepts().map(|(_, concept)| concept.id.as_str()).filter(|_| id.len() <= 200);
            if let Some(near) = closest(&id, ids.take(5000)).filter(|_| refusal.code == Reason::ConceptUnknown.code()) {
                refusal.recovery = format!("Did you mean {near}? {}", refusal.recovery);
            }
            refusal
        })
    }

    /// As `concept`, for a full id and with no hint.
    pub fn known(&self, id: &str) -> Result<(&'p Authority, &'p Concept), Refusal> {
        self.policy.concept(id).ok_or_else(|| {
            if self.policy.is_concept_revoked(id) {
                let recovery = "Use another concept, or have its authority reinstate this one.";
                return Refusal::new(Reason::ConceptRevoked.code(), format!("{} is revoked", excerpt(id)), recovery);
            }
            let message = format!("`{}` is in no trusted snapshot", excerpt(id));
            Refusal::new(
                Reason::ConceptUnknown.code(),
                message,
                "/v1/concepts lists the concepts, and /v1/resolve finds one.",
            )
        })
    }
}

fn held(policy: &Policy) -> impl Iterator<Item = (&Authority, &Snapshot)> {
    policy.authorities().iter().filter_map(|authority| Some((authority, authority.snapshot.as_deref()?)))
}

fn is_in_force(policy: &Policy, authority: &Authority, concept: &Concept) -> bool {
    policy.concept(concept.id.as_str()).is_some_and(|(owner, _)| owner.id == authority.id)
}

fn check_usable(authority: &Authority, snapshot: &Snapshot, now: Timestamp) -> Result<(), Refusal> {
    let manifest = &snapshot.manifest;
    let cause = if authority.snapshot_revocation().is_some() {
        "is revoked".to_owned()
    } else if manifest.expires_at <= now {
        format!("expired at {}", manifest.expires_at)
    } else {
        return Ok(());
    };
    let message = format!("the snapshot of {} {cause}", authority.id);
    Err(Refusal::new(
        Reason::RegistryStale.code(),
        message,
        "Have the authority sign a fresh snapshot, then negotiate again.",
    ))
}
