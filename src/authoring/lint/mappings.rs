//! Mappings: each alone, and against each other.

use std::collections::HashSet;

use super::Lint;
use crate::{
    catalog::{Concept, Effect, Mapping, Site, Status, Written},
    expr::{self, Condition, Conditions, Field, Literal, Test},
    schema::SchemaFiles,
};

/// Pairs grow with the square of the mappings that overlap.
const MAX_OVERLAPS: usize = 100;
const PROPERTY_HELP: &str = "only routes and triggers have `property.` fields: use the path under `data.`";

impl Lint<'_> {
    pub(super) fn mappings(&mut self) {
        for Written { record: mapping, site } in &self.catalog.mappings {
            self.alternatives(mapping, site);
            match mapping.effect() {
                Err(message) => self.found.push(self.catalog.error(site, &["id"], message)),
                Ok(Effect::Concept(id, _)) => {
                    if let Some(concept) = self.known.get(id.as_str()).copied() {
                        self.target(mapping, site, concept);
                    }
                }
                Ok(Effect::Declared([])) => self.error(site, &["declared"], "this list is empty", "name a concept"),
                Ok(Effect::Declared(_)) => {}
                Ok(Effect::Ignore) => {
                    for key in ["bind", "allowedSchemas"].into_iter().filter(|key| site.node.get(key).is_some()) {
                        self.warn(site, &[key], format!("`{key}` does nothing for ignored events"), "remove it");
                    }
                }
            }
            for (name, binding) in mapping.bind.iter().flatten() {
                self.binding(binding, site, &["bind", name]);
                if let Some(field) = binding.fields().into_iter().find(|field| matches!(field, Field::Property(..))) {
                    self.error(site, &["bind", name], format!("a mapping cannot read `{field}`"), PROPERTY_HELP);
                }
            }
        }
    }

    fn alternatives(&mut self, mapping: &Mapping, site: &Site) {
        let is_list = site.node.get("match").is_some_and(|written| !written.items().is_empty());
        let is_bounded = |conditions: &Conditions| conditions.fields().any(Field::is_envelope);
        let has_a_type = mapping.conditions.fields().any(|field| *field == Field::event_type());
        for (index, conditions) in mapping.conditions.iter().enumerate() {
            let index = index.to_string();
            if has_a_type && !conditions.is_empty() && !is_bounded(conditions) {
                let help = "each `-` starts an alternative: give this one a `type`, or join it to the one before";
                self.warn(site, &["match", &index], "this alternative matches events of every type", help);
            }
            self.conditions(conditions, site, &["match", &index][..1 + usize::from(is_list)]);
        }
    }

    fn conditions(&mut self, conditions: &Conditions, site: &Site, at: &[&str]) {
        for condition in conditions.iter() {
            let field = condition.field.to_string();
            let place = [at, &[&field]].concat();
            if let Field::Property(..) = condition.field {
                self.error(site, &place, format!("a mapping cannot read `{field}`"), PROPERTY_HELP);
            }
            self.likely_slips(condition, site, &place);
        }
        if conditions.is_empty() {
            self.warn(site, at, "this matches every event", "add a condition, such as `type: …`");
        } else if !conditions.satisfiable() {
            self.error(site, at, "no event can meet all of these conditions", "loosen or remove one");
        }
    }

    fn likely_slips(&mut self, Condition { field, tests }: &Condition, site: &Site, place: &[&str]) {
        if let Field::Attribute(name) = field
            && let Some(bare) = name.strip_prefix("ce_").or(name.strip_prefix("ce-"))
        {
            self.warn(site, place, "this is a header's name, and no attribute's", format!("write `{bare}`"));
        }
        if matches!(field, Field::Attribute(name) if name == "ignoreCase") {
            let help = "put it into a field's condition, as in `{equals: paid, ignoreCase: true}`";
            self.warn(site, place, "here `ignoreCase` is an attribute's name", help);
        }
        let has_star = |literal: &Literal| matches!(literal, Literal::Text(text) if text.ends_with('*'));
        if field.is_text() && tests.iter().any(|test| matches!(test, Test::OneOf(all, _) if all.iter().any(has_star))) {
            self.warn(site, place, "in a condition, `*` matches only a star", "use `{prefix: …}`");
        }
    }

    fn target(&mut self, mapping: &Mapping, site: &Site, concept: &Concept) {
        let name = self.short(concept.id.as_str());
        if concept.status == Status::Deprecated {
            let help = match concept.relations.superseded_by.as_slice() {
                [successor] => format!("see whether these events mean `{}`", self.short(successor.as_str())),
                _ => "see whether a stable concept fits these events".to_owned(),
            };
            self.warn(site, &["concept"], format!("`{name}` is deprecated"), help);
        }
        let Some(bind) = &mapping.bind else { return };
        self.bound_members((bind, &concept.properties), &name, site, &["bind"]);
        self.personal_by_another_name(bind, concept, site);
    }

    pub(super) fn overlaps(&mut self) {
        let mappings: Vec<_> = self.catalog.mappings.iter().filter(|one| one.record.concept.is_some()).collect();
        let conditions: Vec<_> = mappings.iter().map(|one| &one.record.conditions).collect();
        for overlap in expr::overlaps(&conditions, MAX_OVERLAPS) {
            let (first, second) =
                (mappings[overlap.first.min(overlap.second)], mappings[overlap.first.max(overlap.second)]);
            let message = format!(
                "the mappings `{}` and `{}` ({}) overlap: both can match the same event",
                second.record.id,
                first.record.id,
                self.catalog.file_and_line(&first.site),
            );
            let help = "add a condition that tells them apart, such as `{not: …}` on a field that the other tests";
            let mut error = self.catalog.error(&second.site, &["match"], message).help(help);
            error.witness = Some(Box::new(overlap.witness));
            self.found.push(error);
        }
    }

    pub(super) fn schemas(&mut self) {
        let catalog = self.catalog;
        let mut files = SchemaFiles::new(&catalog.schemas);
        let mut tried = HashSet::new();
        let lists = (catalog.concepts.iter().map(|one| (&one.record.allowed_schemas, &one.site)))
            .chain(catalog.mappings.iter().map(|one| (&one.record.allowed_schemas, &one.site)));
        for (entries, site) in lists {
            for (index, entry) in entries.iter().enumerate() {
                // A file that is missing has been reported, and an entry that many records share is reported once.
                let is_missing = entry.file.as_ref().is_some_and(|file| !catalog.schemas.contains_key(file));
                if !is_missing
                    && tried.insert(serde_json::json!(entry).to_string())
                    && let Err(message) = files.allow(std::slice::from_ref(entry))
                {
                    self.found.push(catalog.error(site, &["allowedSchemas", &index.to_string()], message));
                }
            }
        }
    }
}
