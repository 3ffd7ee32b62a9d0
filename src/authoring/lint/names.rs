//! Ids, and references to concepts.

use std::collections::HashMap;

use super::{Lint, written};
use crate::{
    catalog::{Fault, MAX_ID_BYTES, Reference, Role, Site},
    ids::{Pattern, closest, excerpt},
};

/// Comparing names is slow, so suggestions end once this many pairs have been compared.
const COMPARISONS: usize = 50_000;
/// A name is compared with this many on each side of it, in sorted order.
const NEIGHBOURS: usize = 250;

impl Lint<'_> {
    pub(super) fn ids(&mut self) {
        let catalog = self.catalog;
        let records = (catalog.concepts.iter().map(|one| ("concept", one.record.id.as_str(), &one.site)))
            .chain(catalog.mappings.iter().map(|one| ("mapping", &*one.record.id, &one.site)))
            .chain(catalog.links.iter().map(|one| ("link", &*one.record.id, &one.site)))
            .chain(catalog.wrappers.iter().map(|one| ("wrapper", &*one.record.id, &one.site)))
            .chain(catalog.capabilities.iter().map(|one| ("capability", &*one.record.id, &one.site)));
        let mut seen = HashMap::<&str, (&str, &Site)>::new();
        for (kind, id, site) in records {
            let is_odd = id.contains(|c: char| c.is_whitespace() || c.is_control() || c == '#');
            if kind != "concept" && (is_odd || id.is_empty() || id.len() > MAX_ID_BYTES || id.starts_with("sha256:")) {
                let help = format!("use up to {MAX_ID_BYTES} bytes with no space or `#`, such as `vendor-a-archived`");
                self.error(site, &["id"], "this id cannot name a record in headers and revocation lists", help);
            }
            let Some((first_kind, first)) = seen.insert(id, (kind, site)) else { continue };
            let message =
                format!("a {first_kind} at {} has the id `{}` too", catalog.file_and_line(first), excerpt(id));
            if first_kind == kind {
                self.error(site, &["id"], message, "give one of them another id, or remove it");
            } else {
                self.warn(site, &["id"], message, "revoking one would revoke both: give one of them another id");
            }
        }
    }

    pub(super) fn references(&mut self) {
        let catalog = self.catalog;
        // A concept whose record has a fault is defined all the same.
        let defined = catalog.references.iter().filter(|one| one.role == Role::Definition).map(|one| &*one.name);
        let own_starts: Vec<_> = (catalog.prefixes.0.values())
            .filter(|start| defined.clone().any(|name| name.starts_with(*start)))
            .collect();
        let mut names: Vec<_> = defined.chain(self.known.keys().copied()).collect();
        names.sort_unstable();
        names.dedup();
        let mut comparisons = 0;
        for reference in &catalog.references {
            let Reference { name, role, file, place } = reference;
            let fault =
                |message: String, help: String| catalog.sources[*file].diagnose(Fault::new(*place, message).help(help));
            let start = if *role == Role::Pattern { name.trim_end_matches('*') } else { name };
            let position = names.partition_point(|known| *known < start);
            if names.get(position).is_some_and(|known| Pattern::from(&**name).matches(known)) {
                self.found.extend(self.misuse(reference).map(|(message, help)| fault(message, help)));
                continue;
            }
            let is_foreign = !own_starts.iter().any(|start| name.starts_with(*start));
            if catalog.partial || is_foreign && !matches!(role, Role::Known(_)) {
                continue;
            }
            let nearby = &names[position.saturating_sub(NEIGHBOURS)..names.len().min(position + NEIGHBOURS)];
            comparisons += nearby.len();
            let help = match (comparisons <= COMPARISONS).then(|| self.nearest(name, nearby)).flatten() {
                Some(near) => format!("did you mean `{near}`?"),
                None => {
                    "define it under `concepts`, or name the catalog or snapshot that does with `--with`".to_owned()
                }
            };
            self.found.push(match role {
                Role::Pattern => fault(format!("no concept matches `{}`", self.short(name)), help).warning(),
                Role::Claimed => fault(format!("unknown concept `{}`", self.short(name)), help).warning(),
                _ => fault(format!("unknown concept `{}`", self.short(name)), help),
            });
        }
    }

    /// Compares short forms, in which a long shared prefix does not make all names look alike.
    fn nearest(&self, name: &str, candidates: &[&str]) -> Option<String> {
        let candidates: Vec<_> = candidates.iter().map(|candidate| self.short(candidate)).collect();
        let near = closest(&excerpt(&self.short(name)), candidates.iter().map(String::as_str))?;
        let last = |name: &'_ str| name.rsplit(['/', ':', '#']).next().unwrap_or_default().to_owned();
        closest(&last(name), [last(near).as_str()]).map(|_| near.to_owned())
    }

    fn misuse(&self, reference: &Reference) -> Option<(String, String)> {
        let (Role::Known(kinds), Some(concept)) = (reference.role, self.known.get(&*reference.name)) else {
            return None;
        };
        let wanted = kinds.first().filter(|_| !kinds.contains(&concept.kind))?;
        Some((
            format!("`{}` is of kind `{}`", self.short(&reference.name), written(concept.kind)),
            format!("name a concept of kind `{}` here", written(wanted)),
        ))
    }
}
