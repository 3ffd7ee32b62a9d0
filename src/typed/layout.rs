//! A concept's properties, as the fields of a record.

use std::collections::BTreeMap;

use super::names::is_identifier;
use crate::{
    catalog::{Concept, Content, Property},
    expr::PropertyType,
    ids::{ConceptId, Invalid, excerpt, invalid},
};

pub struct Field {
    pub name: String,
    /// Zero if the property states none.
    pub(super) number: u32,
    pub(super) is_required: bool,
    pub(super) concept: Option<ConceptId>,
    /// That of `concept`.
    pub(super) definition: Option<String>,
    pub(super) shape: Shape,
}

pub(super) enum Shape {
    Scalar(Property),
    List(Box<Shape>),
    Object(Vec<Field>),
}

impl Shape {
    fn of(property: &Property, catalog: &Content) -> Self {
        match (property.property_type, &property.items) {
            (PropertyType::List, Some(items)) => Self::List(Box::new(Self::of(items, catalog))),
            (PropertyType::List, None) => Self::List(Box::new(Self::Scalar(PropertyType::Json.into()))),
            (PropertyType::Object, _) => Self::Object(fields_of(&property.properties, catalog)),
            _ => Self::Scalar(property.clone()),
        }
    }

    /// Itself, or what its lists hold at last.
    fn innermost(&mut self) -> &mut Self {
        if let Self::List(element) = self { element.innermost() } else { self }
    }
}

/// In the order of their names. Only the concept's own catalog gives definitions, so that no config changes a schema.
pub(super) fn fields_of(properties: &BTreeMap<String, Property>, catalog: &Content) -> Vec<Field> {
    let field = |(name, property): (&String, &Property)| Field {
        name: name.clone(),
        number: property.number.unwrap_or(0),
        is_required: property.required,
        concept: property.concept.clone(),
        definition: definition_of(property, catalog).map(str::to_owned),
        shape: Shape::of(property, catalog),
    };
    properties.iter().map(field).collect()
}

pub(super) fn definition_of<'c>(property: &Property, catalog: &'c Content) -> Option<&'c str> {
    catalog.concept(property.concept.as_ref()?).and_then(Concept::main_definition)
}

/// Visits the fields of a record and of each object in it, with the path that leads to them, such as `lines.`.
pub(super) fn each_record(fields: &mut [Field], path: &str, visit: &mut dyn FnMut(&mut [Field], &str)) {
    visit(fields, path);
    for field in fields {
        if let Shape::Object(members) = field.shape.innermost() {
            each_record(members, &format!("{path}{}.", excerpt(&field.name)), visit);
        }
    }
}

/// Fails with the paths of all fields, at any depth, that `is_meant` picks, between these words.
pub(super) fn refuse_any(
    fields: &mut [Field],
    is_meant: fn(&Field) -> bool,
    (start, end): (&str, &str),
) -> Result<(), Invalid> {
    const MOST_NAMED: usize = 20;
    let mut paths = Vec::new();
    each_record(fields, "", &mut |fields, path| {
        paths.extend(fields.iter().filter(|one| is_meant(one)).map(|one| format!("`{path}{}`", excerpt(&one.name))));
    });
    if paths.len() > MOST_NAMED {
        let more = paths.drain(MOST_NAMED..).count();
        paths.push(format!("and {more} more"));
    }
    if paths.is_empty() { Ok(()) } else { Err(invalid!("{start} {}: {end}", paths.join(", "))) }
}

pub(super) fn check_names(fields: &mut [Field]) -> Result<(), Invalid> {
    let words = ("it forbids the name", "a name has only A-Z, a-z, 0-9 and `_`, and starts with no digit");
    refuse_any(fields, |field| !is_identifier(&field.name), words)
}
