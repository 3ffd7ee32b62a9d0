//! The walk from bindings to a binary format. A list or an object that a binding builds never becomes JSON on the way.

use super::{
    layout::{Field, Shape},
    scalar::Scalar,
};
use crate::{
    catalog::{Decimals, Property},
    event::MAX_BYTES,
    expr::{BindError, Binding, Fields, PropertyType, each_scope, text_of},
    ids::{Invalid, excerpt, invalid},
    schema::{Path, Step, Trouble, Value, items_of, json_value},
};

/// Where a field's value comes from.
pub enum Source<'s> {
    Binding(&'s Binding, &'s dyn Fields),
    Value(Option<Value<'s>>),
}

/// Where a value stands: as a field, or as an element of that field's list.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub number: u32,
    pub is_required: bool,
    pub is_element: bool,
}

pub(super) type Written<T> = Result<T, BindError>;
pub(super) type Body<'b, T> = &'b mut dyn FnMut(&mut Vec<u8>, Slot) -> Written<T>;

/// What Avro and Protobuf each do their own way.
pub(super) trait Wire {
    /// Comes before an optional field's value, or stands for it.
    fn presence(out: &mut Vec<u8>, is_present: bool);
    fn scalar(out: &mut Vec<u8>, slot: Slot, property: &Property, value: Scalar<'_>) -> Result<(), Invalid>;
    fn object(out: &mut Vec<u8>, slot: Slot, members: Body<'_, ()>) -> Written<()>;
    /// `elements` writes them in the slot that it is given, and counts them.
    fn list(out: &mut Vec<u8>, slot: Slot, element: &Shape, elements: Body<'_, usize>) -> Written<()>;
}

/// Says whether the field is present. A caller has to refuse the absence of a required one.
pub(super) fn write_field<W: Wire>(out: &mut Vec<u8>, field: &Field, source: Source<'_>) -> Written<bool> {
    let (start, slot) = (out.len(), Slot { number: field.number, is_required: field.is_required, is_element: false });
    if !field.is_required {
        W::presence(out, true);
    }
    let is_present = write::<W>(out, slot, &field.shape, source)?;
    if !is_present {
        out.truncate(start);
        W::presence(out, false);
    }
    Ok(is_present)
}

fn write<W: Wire>(out: &mut Vec<u8>, slot: Slot, shape: &Shape, source: Source<'_>) -> Written<bool> {
    let value = match (source, shape) {
        (Source::Binding(binding, fields), Shape::Object(members)) if let Some(bound) = binding.members() => {
            let source =
                |name: &str| Ok(bound.get(name).map_or(Source::Value(None), |one| Source::Binding(one, fields)));
            // An element keeps its place even if nothing in it is present.
            return write_object::<W>(out, slot, members, slot.is_element, &source);
        }
        (Source::Binding(binding, fields), Shape::List(element))
            if let Some((list, bound)) = binding.list().zip(binding.element()) =>
        {
            let mut is_present = false;
            W::list(out, slot, element, &mut |out, slot| {
                let mut count = 0;
                is_present = each_scope(list, fields, &mut |scope| {
                    count += 1;
                    write_element::<W>(out, slot, element, Source::Binding(bound, scope))
                })?;
                Ok(count)
            })?;
            return Ok(is_present);
        }
        (Source::Binding(binding, fields), _) => binding.value(fields)?,
        (Source::Value(value), _) => value,
    };
    value.map_or(Ok(false), |value| write_value::<W>(out, slot, shape, value).map(|()| true))
}

fn write_value<W: Wire>(out: &mut Vec<u8>, slot: Slot, shape: &Shape, value: Value<'_>) -> Written<()> {
    match shape {
        Shape::Scalar(property) => (property.convert(value, Decimals::Numbers))
            .and_then(|value| W::scalar(out, slot, property, Scalar::of(property.property_type, value)?))
            .map_err(BindError::Failed)?,
        Shape::Object(members) => {
            let object = text_of(PropertyType::Object.convert(value).map_err(BindError::Failed)?);
            let member = |name: &str| json_value(&object, &Path(vec![Step::Member(name.to_owned())]));
            write_object::<W>(out, slot, members, true, &|name| member(name).map(Source::Value).map_err(unread))?;
        }
        Shape::List(element) => {
            let list = PropertyType::List.convert(value).map_err(BindError::Failed)?;
            W::list(out, slot, element, &mut |out, slot| {
                let (whole, mut count, mut result) = (Path::default(), 0, Ok(()));
                let listed = items_of("data", &whole, list.borrowed(), &mut |item| {
                    result = (item.get(&whole).map_err(unread))
                        .and_then(|value| write_element::<W>(out, slot, element, Source::Value(value)))
                        .map_err(|error| error.within(format_args!("element {count}")));
                    count += 1;
                    result.is_ok()
                });
                result.and(listed.map_err(unread)).map(|_| count)
            })?;
        }
    }
    within_limit(out)
}

/// Each of many elements may be given one large field, or have many that are absent.
fn within_limit(out: &[u8]) -> Written<()> {
    match out.len() {
        ..=MAX_BYTES => Ok(()),
        _ => Err(BindError::Failed(invalid!("the payload would be more than {} MiB", MAX_BYTES >> 20))),
    }
}

/// Says whether the object is present: unless `is_there`, only if one of its members is.
fn write_object<'s, W: Wire>(
    out: &mut Vec<u8>,
    slot: Slot,
    members: &[Field],
    mut is_there: bool,
    source_of: &dyn Fn(&str) -> Written<Source<'s>>,
) -> Written<bool> {
    let mut lacking = None;
    W::object(out, slot, &mut |out, _| {
        for member in members {
            let placed = |error: BindError| error.within(format_args!("`{}`", excerpt(&member.name)));
            let is_present = write_field::<W>(out, member, source_of(&member.name)?).map_err(placed)?;
            is_there |= is_present;
            lacking = lacking.or((member.is_required && !is_present).then_some(&member.name));
        }
        Ok(())
    })?;
    match lacking.filter(|_| is_there) {
        Some(name) => Err(BindError::Failed(invalid!("`{}` is required, and is absent", excerpt(name)))),
        None => Ok(is_there),
    }
}

fn write_element<W: Wire>(out: &mut Vec<u8>, slot: Slot, shape: &Shape, source: Source<'_>) -> Written<()> {
    match (write::<W>(out, slot, shape, source)?, shape) {
        (true, _) => within_limit(out),
        (false, Shape::Scalar(Property { property_type: PropertyType::Json, .. })) => {
            write_value::<W>(out, slot, shape, Value::Json("null".into()))
        }
        (false, _) => Err(BindError::Failed("it is absent".into())),
    }
}

fn unread(trouble: Trouble) -> BindError {
    BindError::Failed(Invalid::new(trouble.into_cause()))
}
