//! The bindings that make lists and objects. Their values are plain JSON, which the property's type then converts.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
};

use super::{BindError, Binding, Field, Fields, closed, push_json, reading::Visit, shown};
use crate::{
    event::{MAX_BYTES, push_json_string},
    ids::{excerpt, invalid},
    schema::{Trouble, Value},
};

type Bound = Result<Option<Value<'static>>, BindError>;

impl Binding {
    /// None if all its members are absent.
    pub(super) fn object_of(members: &BTreeMap<String, Binding>, fields: &dyn Fields) -> Bound {
        let mut json = Vec::new();
        for (name, binding) in members {
            let placed = |error: BindError| error.within(format_args!("`{}`", excerpt(name)));
            let Some(value) = binding.value(fields).map_err(placed)? else { continue };
            json.push(if json.is_empty() { b'{' } else { b',' });
            push_json_string(&mut json, name);
            json.push(b':');
            push_within_limit(&mut json, &value)?;
        }
        Ok((!json.is_empty()).then(|| closed(json, b'}')))
    }

    /// Its value for each element of `list`. None if the list is absent.
    pub(super) fn for_each_of(&self, list: &Field, fields: &dyn Fields) -> Bound {
        // An element keeps its place even if nothing in it is present.
        let absent = Value::Json(if self.members().is_some() { "{}" } else { "null" }.into());
        let mut json = vec![b'['];
        let is_present = each_scope(list, fields, &mut |scope| {
            json.extend((json.len() > 1).then_some(b','));
            push_within_limit(&mut json, self.value(scope)?.as_ref().unwrap_or(&absent))
        })?;
        Ok(is_present.then(|| closed(json, b']')))
    }
}

/// Visits what the `bind` of an `each` reads, for each element of `list`. False if the list is absent.
pub fn each_scope(
    list: &Field,
    fields: &dyn Fields,
    visit: &mut dyn FnMut(&dyn Fields) -> Result<(), BindError>,
) -> Result<bool, BindError> {
    let outer = Remembered { fields, values: RefCell::default() };
    let (mut index, mut result) = (0, Ok(()));
    let is_list = fields.each(list, &mut |item| {
        result = visit(&Scope { item, outer: &outer }).map_err(|error| error.within(format_args!("element {index}")));
        index += 1;
        result.is_ok()
    });
    result?;
    if is_list.map_err(BindError::Payload)? {
        return Ok(true);
    }
    match fields.get(list).map_err(BindError::Payload)? {
        None => Ok(false),
        Some(other) => Err(BindError::Failed(invalid!("`{list}` is {}, and `each` takes a list", shown(&other)))),
    }
}

/// Each of many elements may be given one large field.
fn push_within_limit(json: &mut Vec<u8>, value: &Value<'_>) -> Result<(), BindError> {
    push_json(json, value);
    match json.len() {
        ..=MAX_BYTES => Ok(()),
        _ => Err(BindError::Failed(invalid!("it would be more than {} MiB", MAX_BYTES >> 20))),
    }
}

/// Finding a field may mean passing over the whole list, so each is found once for all elements.
struct Remembered<'f> {
    fields: &'f dyn Fields,
    values: RefCell<HashMap<Field, Result<Option<Value<'f>>, Trouble>>>,
}

/// What a binding reads inside `each`.
struct Scope<'s, 'f> {
    item: &'s dyn Fields,
    outer: &'s Remembered<'f>,
}

impl Fields for Scope<'_, '_> {
    fn get(&self, field: &Field) -> Result<Option<Value<'_>>, Trouble> {
        if let Field::Item(_) = field {
            return self.item.get(field);
        }
        let Remembered { fields, values } = self.outer;
        let known = values.borrow().get(field).cloned();
        known.unwrap_or_else(|| values.borrow_mut().entry(field.clone()).or_insert(fields.get(field)).clone())
    }

    /// An inner list always starts at `item`.
    fn each(&self, list: &Field, visit: Visit<'_>) -> Result<bool, Trouble> {
        self.item.each(list, visit)
    }
}
