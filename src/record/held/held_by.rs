//! The JSON of the header `semroute.held-by`.

use serde::{Deserialize, Serialize};

use super::{EntryError, HELD_BY};
use crate::ids::Digest;

/// The policy under which an entry was quarantined. Equal policies have equal texts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldBy {
    /// Of all in the config that can change a decision.
    pub routes: Digest,
    pub authorities: Vec<HeldByAuthority>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldByAuthority {
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Signed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revocations: Option<Signed>,
    /// Stands for what was on probation, if anything was. So the end of that is a change of policy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probation: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signed {
    pub sequence: u64,
    /// Key ids.
    pub signers: Vec<String>,
}

impl HeldBy {
    pub fn read(text: &str) -> Result<Self, EntryError> {
        serde_json::from_str(text).map_err(|error| EntryError::BadJson(HELD_BY, error))
    }

    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("it is plain data")
    }
}
