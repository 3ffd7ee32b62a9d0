//! What a viewer is told of an entry.

use crate::{
    config::Role,
    holding::{BlockedKey, KeyName, Summary},
    http::api::access::DETAILS_WITHHELD,
    ids::Reason,
};

// These name every field, so that a new one does not compile until someone has judged it.

pub fn summary(role: Role, entry: &Summary) -> Summary {
    let Summary { entry, origin, reason, detail: told, event_type, id, owes, served, concept, trigger, held_at } =
        entry.clone();
    let detail = detail(role, reason.parse().ok(), told);
    Summary { entry, origin, reason, detail, event_type, id, owes, served, concept, trigger, held_at }
}

pub fn blocked_key(role: Role, blocked: &BlockedKey) -> BlockedKey {
    let BlockedKey { name: KeyName { key, blocks }, first, draining, followers, since } = blocked.clone();
    let name = KeyName { key: key.filter(|_| role == Role::Full), blocks };
    BlockedKey { name, first: summary(role, &first), draining, followers, since }
}

/// The causes of the listed reasons name only parts of the policy, and origins. Any other may quote the record, as
/// what a condition found, what broke a schema or what a target answered.
pub fn detail(role: Role, reason: Option<Reason>, detail: String) -> String {
    use Reason::*;
    match reason {
        _ if role == Role::Full => detail,
        Some(
            DuplicateConflict | MappingAmbiguous | MappingRevoked | MappingUntrusted | ConceptRevoked | RouteMissing
            | MappingInexact | RegistryStale | EarlierEventHeld,
        ) => detail,
        _ => DETAILS_WITHHELD.to_owned(),
    }
}
