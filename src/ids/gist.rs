//! What can be told of a cause to someone who may see nothing of the event but its `type`.

use super::Reason;

/// Where the causes of these reasons go on to quote a value, a member's name or a target's answer.
const BEFORE_QUOTES: [&str; 5] = [": ", " at `", ", and that is ", ", the payload ", " The attribute `"];

impl Reason {
    /// The start of a cause, as far as it names only the policy, origins and the event's `type`. It may be empty.
    pub fn gist(self, cause: &str) -> &str {
        use Reason::*;
        match self {
            DuplicateConflict | MappingAmbiguous | MappingRevoked | MappingUntrusted | ConceptRevoked
            | RouteMissing | MappingInexact | RegistryStale | EarlierEventHeld | SchemaIncompatible => cause,
            MappingMissing | SchemaViolation | FilterFieldMissing | NormalizationFailed | DeliveryRefused => {
                let end = BEFORE_QUOTES.into_iter().filter_map(|start| cause.find(start)).min();
                end.map_or(cause, |end| cause[..end].trim_end_matches('.'))
            }
            // A typed route's own schema owes nothing to the event.
            SchemaUnknown if cause.starts_with("Route `") => cause,
            _ => "",
        }
    }
}
