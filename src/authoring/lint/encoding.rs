//! What properties say of their form in Avro and Protobuf.

use std::collections::{BTreeMap, HashMap};

use super::Lint;
use crate::{
    catalog::{Concept, Content, Property, Site},
    expr::PropertyType,
    ids::excerpt,
    schema::Format,
    typed::{FIELD_NUMBERS, MAX_PRECISION, Plan, is_field_number, is_identifier},
};

impl Lint<'_> {
    pub(super) fn encoding(&mut self, concept: &Concept, site: &Site) {
        fn has_numbers(members: &BTreeMap<String, Property>) -> bool {
            members.values().any(|member| member.number.is_some() || has_numbers(member.members()))
        }
        let (is_numbered, found) = (has_numbers(&concept.properties), self.found.len());
        self.encoded_members(&concept.properties, is_numbered, site, &[]);
        // What is left has no one place, such as two names that are too alike.
        if is_numbered
            && self.found.len() == found
            && let Err(flaw) = Plan::compile(concept, &Content::default(), Format::Protobuf)
        {
            self.warn(site, &["id"], flaw.to_string(), "until then, a Protobuf route holds its events");
        }
    }

    /// `at` leads to the concept or object that has these members.
    fn encoded_members(&mut self, members: &BTreeMap<String, Property>, is_numbered: bool, site: &Site, at: &[&str]) {
        let mut owners = HashMap::new();
        for (name, member) in members {
            let (at, shown) = ([at, &["properties", name]].concat(), excerpt(name));
            let at_number = [&at[..], &["number"]].concat();
            match member.number {
                None if is_numbered => {
                    let message = format!("`{shown}` has no `number`, so no Protobuf route can write its concept");
                    self.warn(site, &at, message, "give it one that this concept has never used");
                }
                None => {}
                Some(number) if !is_field_number(number) => {
                    self.error(site, &at_number, format!("Protobuf has no field number {number}"), FIELD_NUMBERS);
                }
                Some(number) => {
                    if let Some(first) = owners.insert(number, name) {
                        let message = format!("`{shown}` has the number {number}, and so has `{}`", excerpt(first));
                        self.error(site, &at_number, message, "give the newer one a number that was never used");
                    }
                }
            }
            if is_numbered && !is_identifier(name) {
                let message = format!("Avro and Protobuf forbid the name `{shown}`");
                self.warn(site, &at, message, "use A-Z, a-z, 0-9 and `_`, and start with no digit");
            }
            self.encoded(member, is_numbered, site, &at);
        }
    }

    fn encoded(&mut self, property: &Property, is_numbered: bool, site: &Site, at: &[&str]) {
        let under = |steps: &[&'static str]| [at, steps].concat();
        let key = if property.precision.is_some() { "precision" } else { "scale" };
        let flaw = match (property.precision, property.scale) {
            (None, None) => None,
            _ if property.property_type != PropertyType::Decimal => {
                Some((format!("only the type `decimal` has `{key}`"), "remove it, or mend the type"))
            }
            (Some(precision), Some(_)) if !(1..=MAX_PRECISION).contains(&precision) => Some((
                format!("a `precision` is from 1 to {MAX_PRECISION}"),
                "count the digits on both sides of the point",
            )),
            (Some(precision), Some(scale)) => (scale > precision).then(|| {
                let message = format!("a `scale` of {scale} is more than the `precision` of {precision}");
                (message, "the precision counts the digits on both sides of the point")
            }),
            _ => Some(("`precision` and `scale` go together".to_owned(), "give both, as in `precision: 18, scale: 2`")),
        };
        if let Some((message, help)) = flaw {
            self.error(site, &under(&[key]), message, help);
        }
        if let Some(items) = &property.items {
            if items.number.is_some() {
                self.error(site, &under(&["items", "number"]), "an element has no `number`", "put it on the list");
            }
            self.encoded(items, is_numbered, site, &under(&["items"]));
        }
        self.encoded_members(&property.properties, is_numbered, site, at);
    }
}
