//! Finds a path in well-formed JSON text without parsing the rest. On other text the answer means nothing.

use std::borrow::Cow;

use crate::{
    event::plain_end,
    ids::{Finding, Reason, excerpt},
    schema::{
        Layer, Path, Step, Value,
        encoded::could_hide,
        walk::{List, Place, Stop, Walk},
    },
};

/// Follows the steps in well-formed JSON text.
pub fn walk<'j>(json: &'j str, steps: &[Step]) -> Result<Walk<'j>, Finding> {
    let text = Text(json);
    let mut at = text.skip_space(0);
    for (place, step) in steps.iter().enumerate() {
        let next = match (step, text.byte(at)) {
            (Step::Member(name), b'{') => text.member(at, name),
            (Step::Member(_), b'[') if text.elements(at).next().is_some() => return Ok(Walk::Stops(place, Stop::List)),
            (Step::Index(index), b'[') => Ok(text.elements(at).nth(*index)),
            (Step::Select { member, equals }, b'[') => match text.select(at, member, equals) {
                Ok(Some(Err(index))) => return Ok(Walk::Stops(place, Stop::Element(index))),
                found => found.map(|found| found.and_then(Result::ok)),
            },
            (Step::Each, b'[') => return Ok(Walk::Stops(place, Stop::Elements(Box::new(Array(text, at))))),
            (Step::Each, b'{') if text.byte(text.skip_space(at + 1)) != b'}' => {
                return Ok(Walk::Stops(place, Stop::Object));
            }
            (Step::Open(Layer::Json), b'{' | b'[') => continue,
            (Step::Open(_), _) | (_, b'"') => {
                return Ok(value_of(text.value(at))?.map_or(Walk::Ends(None), |own| Walk::Stops(place, Stop::At(own))));
            }
            _ => Ok(None),
        };
        match next {
            Ok(Some(next)) => at = next,
            // This is how an `Any` that was not unpacked stands in JSON.
            Ok(None) if json.get(at..).is_some_and(|rest| rest.starts_with(r#"{"type_url":"#)) => {
                return Ok(Walk::Stops(place, Stop::Packed));
            }
            Ok(None) => return Ok(Walk::Ends(None)),
            Err(name) => {
                let (path, name) = (Path(steps.to_vec()), excerpt(name));
                let cause = format!("`{path}` is ambiguous: the payload has two different members named `{name}`");
                return Err(Reason::SchemaViolation.because(cause));
            }
        }
    }
    value_of(text.value(at)).map(Walk::Ends)
}

/// What the text of one JSON value holds. It fails for a string with half a surrogate pair.
pub fn value_of(json: &str) -> Result<Option<Value<'_>>, Finding> {
    Ok(Some(match json.as_bytes().first() {
        None | Some(b'n') => return Ok(None),
        Some(b't') => Value::Bool(true),
        Some(b'f') => Value::Bool(false),
        Some(b'{' | b'[') => Value::Json(json.into()),
        Some(b'"') => Value::Text(unquote(json).ok_or_else(|| {
            Reason::SchemaViolation
                .because("a string in the payload is not Unicode text, as it has half a surrogate pair")
        })?),
        Some(_) => Value::Number(json.into()),
    }))
}

/// The names and values of an object in well-formed text, in their order. A name that is no Unicode text is none.
pub fn members(object: &str) -> impl Iterator<Item = (Option<Cow<'_, str>>, &str)> {
    let text = Text(object);
    let mut next = Some(text.skip_space(1));
    std::iter::from_fn(move || {
        let key = next.filter(|key| text.byte(*key) == b'"')?;
        let value = text.skip_space(text.skip_space(text.string_end(key).0) + 1);
        next = text.after_comma(value);
        Some((unquote(text.value(key)), text.value(value)))
    })
}

/// With where it starts.
struct Array<'j>(Text<'j>, usize);

impl List for Array<'_> {
    fn visit(&self, visit: &mut dyn FnMut(&dyn Place) -> bool) -> Result<(), Finding> {
        self.0.elements(self.1).all(|at| visit(&Text(self.0.value(at))));
        Ok(())
    }
}

impl Place for Text<'_> {
    fn walk(&self, steps: &[Step]) -> Result<Walk<'_>, Finding> {
        walk(self.0, steps)
    }
}

/// How many levels of objects and arrays well-formed text has.
pub fn nesting(json: &str) -> usize {
    let (text, mut at, mut depth, mut deepest) = (Text(json), 0, 0_usize, 0);
    while at < json.len() {
        match text.byte(at) {
            b'"' => at = text.string_end(at).0 - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        (at, deepest) = (at + 1, deepest.max(depth));
    }
    deepest
}

fn unquote(string: &str) -> Option<Cow<'_, str>> {
    if string.contains('\\') {
        return serde_json::from_str::<String>(string).ok().map(Cow::Owned);
    }
    string.get(1..string.len().saturating_sub(1)).map(Cow::Borrowed)
}

/// Positions are byte offsets, each at the first character of a value.
#[derive(Clone, Copy)]
struct Text<'j>(&'j str);

impl<'j> Text<'j> {
    /// Fails with the name if two members have it and differ.
    fn member(self, object: usize, name: &str) -> Result<Option<usize>, &str> {
        if self.byte(object) != b'{' {
            return Ok(None);
        }
        let mut found = None;
        let mut key = self.skip_space(object + 1);
        while self.byte(key) == b'"' {
            let (key_end, escaped) = self.string_end(key);
            let value = self.skip_space(self.skip_space(key_end) + 1);
            let is_named = if escaped {
                self.0.get(key..key_end).and_then(unquote).is_some_and(|key| key == name)
            } else {
                self.0.as_bytes().get(key + 1..key_end - 1) == Some(name.as_bytes())
            };
            match found {
                None if is_named && !self.may_repeat(key, key_end, escaped) => return Ok(Some(value)),
                None if is_named => found = Some(value),
                Some(first) if is_named && self.value(first) != self.value(value) => return Err(name),
                _ => {}
            }
            key = self.after_comma(value).unwrap_or(self.0.len());
        }
        Ok(found)
    }

    /// A vectorized look ahead, which usually spares walking the rest of the object. It is bounded, so that a
    /// selection among many elements stays linear.
    fn may_repeat(self, key: usize, key_end: usize, escaped: bool) -> bool {
        const LOOK_AHEAD: usize = 4096;
        let Some((before, rest)) = self.0.as_bytes().split_at_checked(key_end) else { return true };
        escaped
            || rest.len() > LOOK_AHEAD
            || memchr::memchr(b'\\', rest).is_some()
            || memchr::memmem::find(rest, &before[key..]).is_some()
    }

    fn elements(self, array: usize) -> impl Iterator<Item = usize> {
        let first = (self.byte(array) == b'[').then(|| self.skip_space(array + 1)).filter(|at| self.byte(*at) != b']');
        let mut last = None;
        std::iter::from_fn(move || {
            let next = match last {
                None => first,
                Some(at) => self.after_comma(at),
            }?;
            last = Some(next);
            last
        })
    }

    /// The inner error is the index of an earlier element that could hide the member.
    fn select<'n>(self, array: usize, member: &'n str, equals: &str) -> Result<Option<Result<usize, usize>>, &'n str> {
        let value = |at| value_of(self.value(at)).ok().flatten();
        for (index, element) in self.elements(array).enumerate() {
            let hides = match self.byte(element) {
                b'[' => self.elements(element).next().is_some(),
                b'"' => value(element).is_some_and(|text| could_hide(&text)),
                _ => false,
            };
            if hides {
                return Ok(Some(Err(index)));
            }
            if self.member(element, member)?.and_then(value).is_some_and(|value| value.spells(equals)) {
                return Ok(Some(Ok(element)));
            }
        }
        Ok(None)
    }

    /// Where the item after this value starts, if there is one.
    fn after_comma(self, value: usize) -> Option<usize> {
        let end = self.skip_space(self.value_end(value));
        (self.byte(end) == b',').then(|| self.skip_space(end + 1))
    }

    fn value(self, at: usize) -> &'j str {
        self.0.get(at..self.value_end(at)).unwrap_or_default()
    }

    fn value_end(self, mut at: usize) -> usize {
        match self.byte(at) {
            b'"' => self.string_end(at).0,
            b'{' | b'[' => {
                let mut depth = 0_usize;
                loop {
                    match self.byte(at) {
                        b'"' => at = self.string_end(at).0 - 1,
                        b'{' | b'[' => depth += 1,
                        b'}' | b']' if depth == 1 => return at + 1,
                        b'}' | b']' => depth -= 1,
                        0 => return at,
                        _ => {}
                    }
                    at += 1;
                }
            }
            _ => {
                while !matches!(self.byte(at), b',' | b'}' | b']' | 0..=b' ') {
                    at += 1;
                }
                at
            }
        }
    }

    /// The position after the closing quote, and whether the string has an escape.
    fn string_end(self, quote: usize) -> (usize, bool) {
        let (mut at, mut escaped) = (quote + 1, false);
        loop {
            at = plain_end(self.0.as_bytes(), at);
            if self.byte(at) != b'\\' {
                return (at + 1, escaped);
            }
            (at, escaped) = (at + 2, true);
        }
    }

    #[inline]
    fn skip_space(self, mut at: usize) -> usize {
        while matches!(self.byte(at), b' ' | b'\n' | b'\r' | b'\t') {
            at += 1;
        }
        at
    }

    /// Zero past the end.
    #[inline]
    fn byte(self, at: usize) -> u8 {
        self.0.as_bytes().get(at).copied().unwrap_or(0)
    }
}
