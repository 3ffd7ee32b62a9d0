//! Classifications that contradict one another.

use std::collections::BTreeMap;

use super::Lint;
use crate::{
    catalog::{BoundPart, Concept, Property, Site},
    expr::{Binding, Field},
    ids::excerpt,
};

impl Lint<'_> {
    /// `at` leads to the property within its concept.
    pub(super) fn classification(&mut self, property: &Property, site: &Site, at: &[&str], is_in_personal: bool) {
        let place = [at, &["personal"]].concat();
        if property.personal == Some(false) && is_in_personal {
            let help = "take `personal: true` off the whole, and say it of each part that is";
            self.error(site, &place, "this is a part of a property that is personal as a whole", help);
        } else if property.personal == Some(false) && property.has_personal() {
            let help = "a `json` part is personal unless it says `personal: false` itself";
            self.error(site, &place, "this says `personal: false`, and a part of it is personal", help);
        }
        let is_personal = is_in_personal || property.personal == Some(true);
        for items in property.items.iter() {
            self.classification(items, site, &[at, &["items"]].concat(), is_personal);
        }
        for (name, member) in &property.properties {
            self.classification(member, site, &[at, &["properties", name]].concat(), is_personal);
        }
    }

    /// A second name for a personal value would pass every route that omits the first.
    pub(super) fn personal_by_another_name(
        &mut self,
        bind: &BTreeMap<String, Binding>,
        concept: &Concept,
        site: &Site,
    ) {
        let (personal, open): (Vec<_>, Vec<_>) =
            concept.bound_parts(bind).into_iter().partition(|one| one.part.is_personal());
        let stated = personal.iter().filter(|one| one.part.personal.is_some());
        let personal: BTreeMap<&Field, String> = stated.map(|one| (&one.field, one.path())).collect();
        for bound @ BoundPart { field, name, part, .. } in &open {
            // Fields are sorted by their paths, so the next one lies inside this field if any does.
            let Some((source, owner)) = personal.range::<&Field, _>(field..).next() else { continue };
            let (message, help) = match *source == field {
                true if part.personal.is_none() => (
                    format!(
                        "`{}` is not personal, and reads `{field}`, as the personal `{owner}` does",
                        excerpt(&bound.path())
                    ),
                    "say `personal: true` of that property, or `personal: false` if what it takes is not",
                ),
                false if source.lies_in(field) => (
                    format!(
                        "`{}` is not personal, and has `{source}` in it, which is the personal `{owner}`",
                        excerpt(&bound.path())
                    ),
                    "say `personal: true` of that property, or bind only what is not personal",
                ),
                _ => continue,
            };
            self.warn(site, &["bind", name], message, help);
        }
    }
}
