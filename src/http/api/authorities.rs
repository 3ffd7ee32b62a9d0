//! Whom this instance believes, and what it has verified of them.

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Answer, ApiError, Call, Operation,
    operation::NoQuery,
    page::{Cursor, Limit, Page},
    probation::Probation,
};
use crate::{
    health::stays_in_force,
    ids::{Digest, Pattern, excerpt},
    telemetry::{Part, trust::refused_files},
    trust::{Authority, PublicKey, Snapshot},
};

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::get(
            "/v1/authorities",
            "listAuthorities",
            "List the authorities, with their manifests and signers",
            list,
        ),
        Operation::get("/v1/authorities/{id}", "getAuthority", "Get an authority", get).may_answer(&[404]),
        Operation::get("/v1/authorities/{id}/manifest", "getManifest", "Get the manifest in force", manifest)
            .may_answer(&[404]),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Paging {
    #[serde(default)]
    limit: Limit,
    cursor: Option<Cursor>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "AuthorityPage")]
struct Authorities {
    #[serde(flatten)]
    page: Page<Described>,
    /// Why an edit of the config is refused, if one is. These authorities are then those of the config that last loaded.
    config_refused: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Authority")]
struct Described {
    id: String,
    state: State,
    /// The ids of all keys that the config trusts for it.
    keys: Vec<String>,
    /// Those that may sign a snapshot.
    signing_keys: Vec<String>,
    /// How many of those have to.
    threshold: usize,
    /// Those of which any one may sign a revocation list, and nothing else.
    revocation_keys: Vec<String>,
    scope: Scope,
    /// Null while its snapshot, or a configured revocation list, is not verified.
    manifest: Option<Manifest>,
    /// The trusted keys that signed the snapshot.
    signers: Vec<String>,
    records: RecordCounts,
    /// Null if the config names no list, and while that is not verified.
    revocations: Option<Revocations>,
    /// Whether the config names a revocation list.
    needs_revocations: bool,
    /// Null if the config asks for none, and while no snapshot is in force.
    heartbeat: Option<Heartbeat>,
    /// Why the snapshot is revoked as a whole, if it is.
    revoked_because: Option<String>,
    /// The published files that are refused or out of reach now.
    refused: Vec<Refused>,
    /// Null if the config gives it none.
    probation: Option<Probation>,
}

/// Of the snapshot in force.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "AuthorityState")]
enum State {
    Valid,
    Expired,
    Revoked,
    Unverified,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "RefusedFile")]
struct Refused {
    /// `snapshot`, `revocations`, `delta` or `heartbeat`.
    file: &'static str,
    source: String,
    reason: &'static str,
    detail: String,
    since: String,
    /// What this instance goes by meanwhile.
    in_force: String,
}

/// How far it is believed.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Scope {
    defines: Vec<Pattern>,
    maps_to: Vec<Pattern>,
    types: Vec<Pattern>,
    topics: Vec<Pattern>,
}

/// What the snapshot's signatures cover. The signed form is in the snapshot.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Manifest {
    format: u32,
    registry: String,
    snapshot: String,
    sequence: u64,
    digest: Digest,
    created_at: String,
    expires_at: String,
    concept_count: usize,
}

#[derive(Default, Serialize, JsonSchema)]
struct RecordCounts {
    concepts: usize,
    mappings: usize,
    links: usize,
    wrappers: usize,
    capabilities: usize,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Revocations {
    sequence: u64,
    expires_at: String,
    signers: Vec<String>,
    /// How many entries bind.
    count: usize,
    /// The first 1,000 of them.
    revoked: Vec<Revoked>,
}

#[derive(Serialize, JsonSchema)]
struct Revoked {
    id: String,
    reason: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Heartbeat {
    /// Of the newest that is verified, if any is.
    created_at: Option<String>,
    within_seconds: i64,
    /// Why only read-only routes are served, if that is so.
    stale_because: Option<String>,
}

fn list(call: &Call, paging: Paging) -> Answer<Authorities> {
    let rows = call.policy().authorities().iter().map(|authority| (authority.id.as_str(), authority));
    let page = Page::of(rows, paging.cursor, paging.limit, |authority| describe(call, authority));
    Ok(Authorities { page, config_refused: Part::Config.trouble().map(|trouble| trouble.cause) })
}

fn get(call: &Call, _: NoQuery) -> Answer<Described> {
    named(call).map(|authority| describe(call, authority))
}

fn manifest(call: &Call, _: NoQuery) -> Answer<Manifest> {
    snapshot_of(named(call)?).map(Manifest::of)
}

/// The authority of the path.
pub fn named(call: &Call) -> Answer<&Authority> {
    call.policy().authorities().iter().find(|authority| authority.id == call.id).ok_or_else(|| {
        let message = format!("the config names no authority `{}`", excerpt(&call.id));
        ApiError::new(StatusCode::NOT_FOUND, "semantic_registry_unknown", message)
            .recover("Use an id that /v1/authorities lists, percent-encoded.")
    })
}

pub fn snapshot_of(authority: &Authority) -> Answer<&Snapshot> {
    authority.snapshot.as_deref().ok_or_else(|| {
        ApiError::new(
            StatusCode::NOT_FOUND,
            "semantic_snapshot_unknown",
            format!("no snapshot of {} is verified", authority.id),
        )
        .recover("/v1/authorities says why its files were refused.")
    })
}

fn describe(call: &Call, authority: &Authority) -> Described {
    let (scope, snapshot) = (authority.scope.clone(), authority.snapshot.as_deref());
    let records = snapshot.map(|Snapshot { content, .. }| RecordCounts {
        concepts: content.concepts.len(),
        mappings: content.mappings.len(),
        links: content.links.len(),
        wrappers: content.wrappers.len(),
        capabilities: content.capabilities.len(),
    });
    let revocations = authority.revocations.as_deref().map(|list| Revocations {
        sequence: list.sequence,
        expires_at: list.expires_at.to_string(),
        signers: list.signers.clone(),
        count: list.revoked.len(),
        revoked: list
            .revoked
            .iter()
            .take(1000)
            .map(|(id, reason)| Revoked { id: id.clone(), reason: reason.clone() })
            .collect(),
    });
    let refused = refused_files(&authority.id).into_iter().map(|refused| Refused {
        in_force: stays_in_force(authority, &refused),
        file: refused.file,
        source: refused.source,
        reason: refused.reason,
        detail: refused.detail,
        since: refused.since.to_string(),
    });
    let state = match snapshot {
        None => State::Unverified,
        Some(_) if authority.snapshot_revocation().is_some() => State::Revoked,
        Some(snapshot) if call.now >= snapshot.manifest.expires_at => State::Expired,
        Some(_) => State::Valid,
    };
    let (keyring, configured) = (&authority.keyring, &call.in_force.config.authorities);
    Described {
        id: authority.id.clone(),
        state,
        keys: keyring.ids(),
        signing_keys: keyring.keys.iter().map(PublicKey::id).collect(),
        threshold: keyring.threshold,
        revocation_keys: keyring.revocation_keys.iter().map(PublicKey::id).collect(),
        needs_revocations: configured.iter().any(|one| one.id == authority.id && one.revocations.is_some()),
        heartbeat: authority.heartbeat.as_ref().map(|rule| Heartbeat {
            created_at: rule.newest.get().map(|newest| newest.created_at.to_string()),
            within_seconds: rule.within.as_secs(),
            stale_because: authority.heartbeat_staleness(call.now),
        }),
        revoked_because: authority.snapshot_revocation().map(str::to_owned),
        refused: refused.collect(),
        probation: Probation::of(call, authority),
        scope: Scope { defines: scope.defines, maps_to: scope.maps_to, types: scope.types, topics: scope.topics },
        manifest: snapshot.map(Manifest::of),
        signers: snapshot.map(|snapshot| snapshot.signers.clone()).unwrap_or_default(),
        records: records.unwrap_or_default(),
        revocations,
    }
}

impl Manifest {
    fn of(Snapshot { manifest, .. }: &Snapshot) -> Self {
        Self {
            format: manifest.format,
            registry: manifest.registry.clone(),
            snapshot: manifest.snapshot.clone(),
            sequence: manifest.sequence,
            digest: manifest.digest,
            created_at: manifest.created_at.to_string(),
            expires_at: manifest.expires_at.to_string(),
            concept_count: manifest.concept_count,
        }
    }
}
