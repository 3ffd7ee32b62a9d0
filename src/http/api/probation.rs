//! What an authority has on probation.

use schemars::JsonSchema;
use serde::Serialize;

use super::Call;
use crate::{ids::Span, policy::Change, trust::Authority};

const MOST_LISTED: usize = 1000;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Probation {
    length: Span,
    /// False if this instance has no broker, and no router has left the history in its state folder.
    known: bool,
    /// Other instances have newer files, so nothing passes here.
    behind: bool,
    /// How many records may give events another meaning, and have yet to pass.
    count: usize,
    /// The first 1,000 of them. Those that end first come first.
    pending: Vec<PendingChange>,
}

#[derive(Serialize, JsonSchema)]
struct PendingChange {
    /// `mapping`, `concept`, `link` or `wrapper`.
    record: &'static str,
    id: String,
    /// In words. Null if this instance lacks the earlier rules.
    before: Option<String>,
    after: String,
    /// Null until a router has recorded the change, and while the fleet's newest files lack it.
    since: Option<String>,
    until: Option<String>,
}

impl Probation {
    pub fn of(call: &Call, authority: &Authority) -> Option<Self> {
        let configured = call.in_force.config.authorities.iter().find(|one| one.id == authority.id);
        let changes = call.policy().pending_changes(&authority.id);
        let told = |change: &Change| PendingChange {
            record: change.record,
            id: change.id.clone(),
            before: change.before.clone(),
            after: change.after.clone(),
            since: change.since.map(|time| time.to_string()),
            until: change.until.map(|time| time.to_string()),
        };
        Some(Self {
            length: configured?.probation?,
            known: authority.probation.is_some(),
            behind: authority.is_verified() && authority.probation.as_ref().is_some_and(|one| !one.is_abreast),
            count: changes.len(),
            pending: changes.iter().take(MOST_LISTED).map(told).collect(),
        })
    }
}
