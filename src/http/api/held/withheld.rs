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

/// A cause may quote the record, as what a condition found, what broke a schema or what a target answered.
pub fn detail(role: Role, reason: Option<Reason>, detail: String) -> String {
    match reason.map_or("", |reason| reason.gist(&detail)) {
        gist if role == Role::Full || gist.len() == detail.len() => detail,
        "" => DETAILS_WITHHELD.to_owned(),
        gist => format!("{gist}. {DETAILS_WITHHELD}"),
    }
}
