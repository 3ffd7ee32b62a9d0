//! Which of a catalog's records a revocation list names.

use std::collections::BTreeMap;

use crate::{catalog::Content, ids::excerpt};

const MAX_REVOKED_NAMED: usize = 20;

/// A warning for each record of an authority that its list revokes. A list goes by ids, so a correction is revoked too.
pub fn revoked_in(
    authority: &str,
    content: &Content,
    digest: Option<&str>,
    revoked: &BTreeMap<String, String>,
) -> Vec<String> {
    if revoked.is_empty() {
        return Vec::new();
    }
    let warn = |(kind, id): (&str, &str)| {
        let (entry, reason) =
            revoked.get_key_value(id).or_else(|| revoked.get_key_value(&format!("{authority}#{id}")))?;
        let (entry, reason) = (excerpt(entry), excerpt(reason));
        let remedy = if kind == "snapshot" { "change the catalog" } else { "give a corrected one a new id" };
        Some(format!(
            "the {kind} `{}` of {authority} is revoked ({reason}), and has no force: {remedy}, \
             or take the entry back with `semroute revoke --reinstate {entry}`",
            excerpt(id)
        ))
    };
    let mut all = digest.map(|digest| ("snapshot", digest)).into_iter().chain(ids_in(content)).filter_map(warn);
    let mut warnings: Vec<_> = all.by_ref().take(MAX_REVOKED_NAMED).collect();
    match all.count() {
        0 => {}
        more => warnings.push(format!("{more} more records of {authority} are revoked")),
    }
    warnings
}

/// The kind and id of all that a list can revoke.
pub fn ids_in(content: &Content) -> impl Iterator<Item = (&'static str, &str)> {
    (content.concepts.iter().map(|concept| ("concept", concept.id.as_str())))
        .chain(content.mappings.iter().map(|mapping| ("mapping", &*mapping.id)))
        .chain(content.links.iter().map(|link| ("link", &*link.id)))
        .chain(content.wrappers.iter().map(|wrapper| ("wrapper", &*wrapper.id)))
        .chain(content.capabilities.iter().map(|capability| ("capability", &*capability.id)))
}
