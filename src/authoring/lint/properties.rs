//! Properties, and whether the bindings that fill them can.

use std::collections::{BTreeMap, HashSet};

use super::{Lint, written};
use crate::{
    catalog::{Decimals, Property, Site},
    expr::{Binding, PropertyType},
    ids::{closest, excerpt},
};

impl Lint<'_> {
    /// `at` leads to the property within its concept.
    pub(super) fn property(&mut self, property: &Property, site: &Site, at: &[&str]) {
        let Property { property_type, one_of, items, properties, .. } = property;
        let under = |steps: &[&'static str]| [at, steps].concat();
        let keys = [
            ("items", PropertyType::List, items.is_some()),
            ("properties", PropertyType::Object, !properties.is_empty()),
        ];
        for (key, owner, is_given) in keys {
            let owner_name = written(owner);
            if is_given && *property_type != owner {
                self.error(
                    site,
                    &under(&[key]),
                    format!("only the type `{owner_name}` has `{key}`"),
                    "remove it, or mend the type",
                );
            } else if !is_given && *property_type == owner {
                let help = format!("add `{key}`, or use the type `json` for a value of any shape");
                self.error(site, &under(&["type"]), format!("the type `{owner_name}` needs `{key}`"), help);
            }
        }
        if let Some((message, help)) = one_of.as_deref().and_then(|allowed| property.flaw_of_one_of(allowed)) {
            self.error(site, &under(&["oneOf"]), message, help);
        }
        items.iter().for_each(|items| self.property(items, site, &under(&["items"])));
        properties.iter().for_each(|(name, member)| self.property(member, site, &[at, &["properties", name]].concat()));
    }

    /// The bindings at `at` in a mapping, which fill the properties of `owner`: a concept, or an object.
    pub(super) fn bound_members(
        &mut self,
        (bind, properties): (&BTreeMap<String, Binding>, &BTreeMap<String, Property>),
        owner: &str,
        site: &Site,
        at: &[&str],
    ) {
        let mut meant = HashSet::new();
        for (name, binding) in bind {
            if let Some(property) = properties.get(name) {
                self.bound(binding, property, name, site, &[at, &[name]].concat());
                continue;
            }
            let unbound = properties.keys().filter(|key| !bind.contains_key(*key));
            let near = closest(&excerpt(name), unbound.map(String::as_str));
            let help = near.map_or("remove it, or add it to the concept's `properties`".to_owned(), |near| {
                meant.insert(near);
                format!("did you mean `{near}`?")
            });
            let message = format!("`{owner}` has no property `{}`", excerpt(name));
            match at.iter().try_fold(&site.node, |node, key| node.get(key)).and_then(|bind| bind.entry(name)) {
                Some((key, _)) => self.error(&Site { file: site.file, node: key.clone() }, &[], message, help),
                None => self.error(site, at, message, help),
            }
        }
        for (key, property) in properties {
            if property.required && !bind.contains_key(key) && !meant.contains(key.as_str()) {
                let message = format!("`bind` leaves out `{key}`, which `{owner}` requires");
                let root = if at.len() > 1 { "…" } else { "data.…" };
                self.error(site, at, message, format!("add `{key}: {root}`"));
            }
        }
    }

    fn bound(&mut self, binding: &Binding, property: &Property, name: &str, site: &Site, at: &[&str]) {
        let (name, inner) = (excerpt(name), [at, &["bind"]].concat());
        for one in binding.alternatives().into_iter().filter(|_| property.property_type != PropertyType::Json) {
            let made = match (one.element(), one.members(), &property.items) {
                (Some(element), _, Some(items)) => {
                    // An element's members stand directly under the `bind` of its `each`.
                    let at = if element.members().is_some() { at } else { &inner };
                    self.bound(element, items, &format!("{name}[*]"), site, at);
                    continue;
                }
                (_, Some(members), _) if property.property_type == PropertyType::Object => {
                    self.bound_members((members, &property.properties), &name, site, &inner);
                    continue;
                }
                (Some(_), ..) => "a list",
                (_, Some(_), _) => "an object",
                _ => {
                    self.fixed_values(one, property, &name, site, at);
                    continue;
                }
            };
            let message =
                format!("this makes {made}, and `{name}` is of the type `{}`", written(property.property_type));
            self.error(site, at, message, "mend the binding, or the property");
        }
    }

    /// Format 1 has no such check, and a catalog that passed has to go on passing.
    fn fixed_values(&mut self, binding: &Binding, property: &Property, name: &str, site: &Site, at: &[&str]) {
        let mut values = binding.fixed_values().into_iter().filter(|_| property.has_shape());
        if let Some(cause) = values.find_map(|value| property.convert(value.borrowed(), Decimals::Quoted).err()) {
            self.error(site, at, format!("`{name}` cannot take this: {cause}"), "mend the value, or the property");
        }
    }
}
