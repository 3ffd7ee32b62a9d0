use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::closest;

use super::{Invalid, invalid};

/// What became of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Routed,
    Ignored,
    Waiting,
    Quarantined,
    DeadLettered,
}

impl Outcome {
    pub const ALL: [Outcome; 5] = [Self::Routed, Self::Ignored, Self::Waiting, Self::Quarantined, Self::DeadLettered];

    pub fn code(self) -> &'static str {
        match self {
            Self::Routed => "routed",
            Self::Ignored => "ignored",
            Self::Waiting => "waiting",
            Self::Quarantined => "quarantined",
            Self::DeadLettered => "dead-lettered",
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.code())
    }
}

macro_rules! reasons {
    ($($name:ident $code:literal $outcome:ident $remedy:literal)*) => {
        /// Why an event was not simply routed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        pub enum Reason {
            $(#[serde(rename = $code)] $name,)*
        }

        impl Reason {
            pub const ALL: &[Reason] = &[$(Self::$name),*];

            pub fn code(self) -> &'static str {
                match self { $(Self::$name => $code,)* }
            }

            /// The outcome that it leads to, unless the config says to skip such events.
            pub fn outcome(self) -> Outcome {
                match self { $(Self::$name => Outcome::$outcome,)* }
            }

            /// What would mend it.
            pub fn remedy(self) -> &'static str {
                match self { $(Self::$name => $remedy,)* }
            }
        }
    };
}

reasons! {
    Tombstone "tombstone" Ignored "Nothing needs mending."
    EventTooLarge "event_too_large" DeadLettered "Have the producer send a smaller or flatter event."
    EventMalformed "event_malformed" DeadLettered "Mend the producer, or give this input a `wrap`."
    Duplicate "duplicate" Ignored "If it is an event of its own, mend the producer's `id` or the input's `dedupe`."
    DuplicateConflict "duplicate_conflict" Quarantined "Route it with `semroute quarantine release ID`, or discard it. List what may differ under `dedupe.ignoring`."
    MappingAmbiguous "semantic_mapping_ambiguous" Quarantined "Narrow one authority's `types` or `topics`, or withdraw one mapping."
    MappingRevoked "semantic_mapping_revoked" Quarantined "Sign a mapping with a new id, or reinstate this one."
    IgnoredByMapping "ignored_by_mapping" Ignored "To route such events, sign a concept mapping for them."
    MappingUntrusted "semantic_mapping_untrusted" Quarantined "Widen that authority's `mapsTo`, `types` or `topics`, or have a trusted one sign the mapping."
    MappingMissing "semantic_mapping_missing" Quarantined "Sign a mapping for it; `semroute discover` drafts one."
    ConceptUnknown "semantic_concept_unknown" Quarantined "Sign the concept, or add the authority that defines it to the config."
    ConceptRevoked "semantic_concept_revoked" Quarantined "Map the event to another concept, or reinstate this one."
    ClaimConflict "semantic_claim_conflict" Quarantined "Mend the producer's `semantictype`, or sign a mapping or exact link that agrees with it."
    ChangePending "semantic_change_pending" Quarantined "Wait for the end of the probation. If the change is a mistake, sign the catalog without it."
    SchemaRegistryUnavailable "schema_registry_unavailable" Waiting "Bring the registry back, or mend its URL or credentials."
    SchemaUnknown "schema_unknown" Quarantined "Register the schema, or mend the input's `schemaRegistry` or its `framing`."
    SchemaMismatch "schema_mismatch" Quarantined "Have the producer name the schema that it writes with."
    SchemaNotAllowed "schema_not_allowed" Quarantined "Review the schema, add it to `allowedSchemas` and sign."
    SchemaViolation "schema_violation" DeadLettered "Mend the producer; if the schema is what is wrong, mend that and redrive."
    PayloadUnreadable "payload_unreadable" Quarantined "Use the path that reads the field, or mend the producer."
    RouteMissing "route_missing" Quarantined "Add a route for the concept, or set `unrouted: skip`."
    FilterFieldMissing "filter_field_missing" Quarantined "Mend the route's `where`, or set `absent: skip` on it."
    Filtered "filtered" Ignored "To route such events, widen the route's `where` or `since`."
    MappingInexact "semantic_mapping_inexact" Quarantined "Sign an exact mapping, or set `inexact: skip` on the route."
    RegistryStale "semantic_registry_stale" Waiting "Renew the snapshot, the revocation list or the heartbeat, and see that no cache keeps one back."
    SchemaIncompatible "schema_incompatible" Quarantined "Take the change to the concept back, give the route another `topic` or `subject`, or have the registry allow it."
    NormalizationFailed "normalization_failed" Quarantined "Mend the mapping's `bind` or the route's `key`."
    EarlierEventHeld "earlier_event_held" Quarantined "Have the first held event of its key released or discarded; `semroute quarantine list` names it."
    DeliveryRefused "delivery_refused" DeadLettered "Mend the target, then run `semroute dead-letter redrive`."
    CapabilityUnsupported "semantic_capability_unsupported" Waiting "Sign a capability record for a tool that does this, or add its provider."
    CapabilityAmbiguous "semantic_capability_ambiguous" Waiting "Require more of the tool, or withdraw all capability records but one."
}

impl Reason {
    /// Whether a change in a registry, of which nobody tells us, can end it.
    pub fn rests_on_registry(self) -> bool {
        use Reason::*;
        matches!(
            self,
            SchemaRegistryUnavailable | SchemaUnknown | SchemaMismatch | SchemaNotAllowed | SchemaIncompatible
        )
    }

    /// As `remedy`, for a dead letter. Of these, only a trigger's has a revoked mapping, and its call may be a wrong one.
    pub fn remedy_once_dead(self) -> &'static str {
        match self {
            Self::MappingRevoked => {
                "If it was wrong, sign a correction and run `semroute repair` until that leaves nothing alone. Then \
                 reinstate it and redrive."
            }
            _ => self.remedy(),
        }
    }

    pub fn because(self, cause: impl Into<String>) -> Finding {
        Finding { reason: self, cause: cause.into(), remedy: self.remedy() }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.code())
    }
}

impl FromStr for Reason {
    type Err = Invalid;

    fn from_str(code: &str) -> Result<Self, Invalid> {
        let codes = || Self::ALL.iter().map(|reason| reason.code());
        Self::ALL.iter().copied().find(|reason| reason.code() == code).ok_or_else(|| match closest(code, codes()) {
            Some(near) => invalid!("there is no such reason: did you mean `{near}`?"),
            None => invalid!("the reasons are {}", codes().collect::<Vec<_>>().join(", ")),
        })
    }
}

/// A reason, and its cause in this event. It displays as the cause followed by the remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub reason: Reason,
    /// A clause with no final stop. Producers' text in it has gone through `excerpt`.
    pub cause: String,
    pub remedy: &'static str,
}

impl Finding {
    /// For a cause that its reason's usual remedy would not mend.
    pub fn mended_by(self, remedy: &'static str) -> Self {
        Self { remedy, ..self }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}. {}", super::sentence(&self.cause), self.remedy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runbook_has_every_reason_with_its_outcome_and_remedy() {
        let page = include_str!("../../docs/reasons.md");
        let sections: Vec<_> = page.split("\n### ").skip(1).map(|section| section.replace('\n', " ")).collect();
        assert_eq!(sections.len(), Reason::ALL.len());
        for (reason, section) in Reason::ALL.iter().zip(sections) {
            let start = format!("`{reason}`  **{}.** ", crate::ids::sentence(reason.outcome().code()));
            assert!(section.starts_with(&start), "{section:?} should start with {start:?}");
            assert!(section.contains(reason.remedy()), "{reason} lacks {:?}", reason.remedy());
            assert!(page.contains(&format!("[`{reason}`](#{reason})")), "no step leads to {reason}");
        }
    }
}
