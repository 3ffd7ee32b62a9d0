//! Which parts of a property are personal, and what is left of it for a route that may not see them.

use std::collections::{BTreeMap, BTreeSet};

use super::{Concept, Content, Mapping, Property};
use crate::{
    expr::{Binding, Field, PropertyType},
    schema::Step,
};

impl Property {
    /// Whether all of it is. Nobody can tell what a `json` value holds, so it is unless its author says otherwise.
    pub fn is_personal(&self) -> bool {
        self.personal.unwrap_or(self.property_type == PropertyType::Json)
    }

    /// Whether any part of it is.
    pub fn has_personal(&self) -> bool {
        self.has_part(&Self::is_personal)
    }

    /// Whether it, or any part of it, has the key `personal`.
    pub fn states_personal(&self) -> bool {
        self.has_part(&|part| part.personal.is_some())
    }

    /// Whether the value at these steps has anything personal in it, or is selected by a personal one.
    pub fn has_personal_at(&self, steps: &[Step]) -> bool {
        let selects_by_personal = |(count, step): (usize, &Step)| {
            let Step::Select { member, .. } = step else { return false };
            self.at(&steps[..=count]).and_then(|item| item.properties.get(member)).is_some_and(Self::has_personal)
        };
        (0..=steps.len()).any(|count| self.at(&steps[..count]).is_some_and(Self::is_personal))
            || self.at(steps).is_some_and(Self::has_personal)
            || steps.iter().enumerate().any(selects_by_personal)
    }

    /// The names that lead to this very part, each after a dot.
    fn path_to(&self, part: &Self) -> Option<String> {
        let in_member = |(name, member): (&String, &Self)| Some(format!(".{name}{}", member.path_to(part)?));
        match &self.items {
            _ if std::ptr::eq(self, part) => Some(String::new()),
            Some(items) => items.path_to(part),
            None => self.properties.iter().find_map(in_member),
        }
    }

    /// Whether this holds of it, or of a part of it at any depth.
    pub fn has_part(&self, holds: &dyn Fn(&Self) -> bool) -> bool {
        holds(self) || self.parts().any(|part| part.has_part(holds))
    }

    /// A list's elements, or an object's members.
    fn parts(&self) -> impl Iterator<Item = &Self> {
        self.items.as_deref().into_iter().chain(self.properties.values())
    }

    fn is_single_value(&self) -> bool {
        self.parts().next().is_none()
    }

    /// With each part replaced by what `change` makes of it. None if it had parts, and none is left.
    fn with_parts(&self, change: impl Fn(&Self) -> Option<Self>) -> Option<Self> {
        let members = self.properties.iter().filter_map(|(name, member)| Some((name.clone(), change(member)?)));
        let (items, properties) = (self.items.as_deref().and_then(&change).map(Box::new), members.collect());
        let Self { property_type, required, number, precision, scale, personal, .. } = *self;
        let (concept, one_of) = (self.concept.clone(), self.one_of.clone());
        Some(Self { property_type, required, concept, one_of, items, properties, number, precision, scale, personal })
            .filter(|changed| changed.is_single_value() == self.is_single_value())
    }

    /// None if nothing is left.
    pub fn without_personal(&self) -> Option<Self> {
        if self.is_personal() { None } else { self.with_parts(Self::without_personal) }
    }

    /// The same, with `personal` stated on each single value and on no list or object.
    pub fn marked_by_value(&self) -> Self {
        self.marked_within(false)
    }

    fn marked_within(&self, is_in_personal: bool) -> Self {
        let is_personal = is_in_personal || self.is_personal();
        let marked = self.with_parts(|part| Some(part.marked_within(is_personal))).expect("no part is left out");
        Self { personal: self.is_single_value().then_some(is_personal), ..marked }
    }

    /// As a copy has it once its personal values are hashed. A hash means nothing, so it loses its `concept` too.
    pub fn as_hashed(&self) -> Self {
        let marked = self.marked_by_value();
        if marked.is_personal() {
            return Self { required: self.required, number: self.number, ..PropertyType::String.into() };
        }
        let hashed = marked.with_parts(|part| Some(part.as_hashed())).expect("no part is left out");
        Self { concept: hashed.concept.clone().filter(|_| !self.has_personal()), ..hashed }
    }

    /// Whether a value that is personal in `own` would stand in the clear as this property.
    pub fn lays_open(&self, own: &Self) -> bool {
        let open_members =
            |(name, member): (&String, &Self)| own.properties.get(name).is_some_and(|o| member.lays_open(o));
        match (&self.items, &own.items) {
            _ if self.without_personal().is_none() => false,
            _ if own.is_personal() => true,
            (Some(items), Some(own_items)) => items.lays_open(own_items),
            _ if !self.properties.is_empty() && !own.properties.is_empty() => self.properties.iter().any(open_members),
            _ => own.has_personal(),
        }
    }

    /// With only the members at these paths, each of which is names with dots between.
    fn only(&self, paths: &[&str]) -> Option<Self> {
        match &self.items {
            Some(_) => self.with_parts(|items| items.only(paths)),
            None => Some(Self { properties: only(&self.properties, paths), ..self.clone() })
                .filter(|left| !left.is_single_value()),
        }
    }
}

/// The properties that these paths name, whole or in part.
pub fn only(properties: &BTreeMap<String, Property>, paths: &[&str]) -> BTreeMap<String, Property> {
    let named = |(name, property): (&String, &Property)| {
        let below: Vec<_> = paths.iter().filter_map(|path| path.strip_prefix(&**name)?.strip_prefix('.')).collect();
        let kept = if paths.contains(&name.as_str()) { Some(property.clone()) } else { property.only(&below) };
        Some((name.clone(), kept?))
    };
    properties.iter().filter_map(named).collect()
}

/// The event's fields from which a binding fills the personal parts of a property.
pub fn personal_fields(property: &Property, binding: &Binding) -> Vec<Field> {
    fields_of_parts(property, binding)
        .into_iter()
        .filter(|(_, part)| part.is_personal())
        .map(|(field, _)| field)
        .collect()
}

/// Each field that a binding reads, with the part of the property that it fills: a single value, or a personal whole.
pub fn fields_of_parts<'p>(property: &'p Property, binding: &Binding) -> Vec<(Field, &'p Property)> {
    let of_one = |one: &Binding| match (one.list().zip(one.element()), one.members(), one.as_field()) {
        _ if property.is_personal() || property.is_single_value() => {
            one.fields().into_iter().map(|field| (field, property)).collect()
        }
        (Some((list, element)), ..) => {
            let inner = property.items.iter().flat_map(|items| fields_of_parts(items, element));
            inner.map(|(field, part)| (field.within_each_of(list), part)).collect()
        }
        (_, Some(members), _) => {
            let bound = members.iter().filter_map(|(name, one)| Some((property.properties.get(name)?, one)));
            bound.flat_map(|(member, one)| fields_of_parts(member, one)).collect()
        }
        (.., Some(field)) if let Some(path) = field.path() => {
            let members = property.properties.iter().map(|(name, member)| (Step::Member(name.clone()), member));
            let parts = property.items.iter().map(|items| (Step::Each, &**items)).chain(members);
            parts.flat_map(|(step, part)| fields_of_parts(part, &field.with_steps(path.and(step).0).into())).collect()
        }
        _ => property.parts().flat_map(|part| fields_of_parts(part, one)).collect::<Vec<_>>(),
    };
    binding.alternatives().into_iter().flat_map(of_one).collect()
}

/// A field that a mapping reads, and the part of a property that it fills.
pub struct BoundPart<'c> {
    pub field: Field,
    /// The whole property's.
    pub name: &'c str,
    whole: &'c Property,
    pub part: &'c Property,
}

impl BoundPart<'_> {
    /// As in `lines.note`.
    pub fn path(&self) -> String {
        format!("{}{}", self.name, self.whole.path_to(self.part).unwrap_or_default())
    }
}

impl Content {
    /// Each changed mapping's id, with the fields that it has laid open, if there are any.
    pub fn fields_laid_open_since<'c>(&'c self, old: &'c Self) -> impl Iterator<Item = (&'c str, Vec<String>)> {
        let earlier = if old.concepts.iter().any(Concept::states_personal) { &old.mappings[..] } else { &[] };
        let earlier: BTreeMap<_, _> = earlier.iter().map(|mapping| (&mapping.id, mapping)).collect();
        self.mappings.iter().filter_map(move |after| {
            let before = earlier.get(&after.id).filter(|before| **before != after)?;
            Some((&*after.id, fields_laid_open([(before, old), (after, self)]))).filter(|(_, all)| !all.is_empty())
        })
    }
}

/// The fields from which a mapping filled only what is personal, and now fills what is not. What its concept has
/// declassified is not told again.
fn fields_laid_open(versions: [(&Mapping, &Content); 2]) -> Vec<String> {
    let [Some((old, before)), Some((new, after))] = versions.map(|(mapping, content)| {
        let concept = content.concept(mapping.concept.as_ref()?)?;
        Some((concept, concept.bound_parts(mapping.bind.as_ref()?)))
    }) else {
        return Vec::new();
    };
    let declassified = if old.id == new.id { new.no_longer_personal(old) } else { Vec::new() };
    let was_personal = |field: &Field| {
        let sources = before.iter().filter(|one| one.part.personal == Some(true));
        sources.map(|one| &one.field).any(|source| source.lies_in(field) || field.lies_in(source))
            && !before.iter().any(|one| !one.part.is_personal() && field.lies_in(&one.field))
    };
    let open = after.iter().filter(|one| !one.part.is_personal() && was_personal(&one.field));
    let fields: BTreeSet<_> = open.filter(|one| !declassified.contains(&one.path())).map(|one| &one.field).collect();
    fields.into_iter().map(Field::to_string).collect()
}

impl Concept {
    pub fn bound_parts(&self, bind: &BTreeMap<String, Binding>) -> Vec<BoundPart<'_>> {
        let bound = bind.iter().filter_map(|(name, binding)| Some((self.properties.get_key_value(name)?, binding)));
        let parts = bound.flat_map(|((name, property), binding)| {
            fields_of_parts(property, binding).into_iter().map(move |(field, part)| BoundPart {
                field,
                name,
                whole: property,
                part,
            })
        });
        parts.collect()
    }

    pub fn states_personal(&self) -> bool {
        self.properties.values().any(Property::states_personal)
    }

    /// The paths of what was personal in an earlier version, and is in the clear now.
    pub fn no_longer_personal(&self, before: &Self) -> Vec<String> {
        let before = before.classification();
        let lies_in = |inner: &str, outer: &str| inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('.'));
        let was_personal = |path: &String| match before.get(path) {
            Some(was) => *was,
            None => before.iter().any(|(old, was)| *was && (lies_in(old, path) || lies_in(path, old))),
        };
        let now = self.classification().into_iter();
        now.filter(|(path, is_personal)| !is_personal && was_personal(path)).map(|(path, _)| path).collect()
    }

    /// The path of each single value, as in `lines.note`, and whether it is personal.
    pub fn classification(&self) -> BTreeMap<String, bool> {
        fn note(path: String, marked: &Property, found: &mut BTreeMap<String, bool>) {
            if marked.members().is_empty() {
                found.insert(path.clone(), marked.has_personal());
            }
            marked.members().iter().for_each(|(name, member)| note(format!("{path}.{name}"), member, found));
        }
        let mut found = BTreeMap::new();
        self.properties.iter().for_each(|(name, one)| note(name.clone(), &one.marked_by_value(), &mut found));
        found
    }
}
