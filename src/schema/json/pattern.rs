//! The `pattern` keyword in JavaScript's dialect, and the bounds on what matching may cost.

use std::cell::Cell;

use jsonschema::{
    Keyword, PatternCache, PatternOptions, ValidationError,
    error::ValidationErrorKind,
    json::{Array, Json as Representation, JsonText, Node, Object},
};
use serde_json::json;

use super::ecmascript::{Counting, Effort, Translation, in_code_units};
use crate::ids::{Invalid, excerpt, invalid};

/// Only patterns with look-around or back-references backtrack at all. Past this many steps a match is undecided.
pub const MAX_BACKTRACKING: usize = 100_000;
/// One step can scan the rest of a string. So, for the strings of one payload that meet a pattern which may do that at
/// each place, this is the most that the squares of their lengths may add up to.
const MAX_RESCANNING: u64 = 1 << 30;

type TextNode<'i> = <JsonText as Representation>::Node<'i>;

thread_local! {
    /// What is left of `MAX_RESCANNING`, or none once a match is undecided. `jsonschema` gives a keyword no context.
    static ALLOWANCE: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Runs one validation, and says whether all its matches were decided. If not, a pass means nothing: `not` may have
/// turned an undecided match into it.
pub fn metered<T>(validate: impl FnOnce() -> T) -> (T, bool) {
    ALLOWANCE.set(Some(MAX_RESCANNING));
    (validate(), ALLOWANCE.get().is_some())
}

/// Whether the names of all members are within `MAX_RESCANNING`. The library matches `patternProperties` unmetered.
pub fn has_short_names(payload: TextNode<'_>) -> bool {
    let (mut pending, mut cost) = (vec![payload], 0_u64);
    while let Some(value) = pending.pop() {
        pending.extend(value.as_array().iter().flat_map(|array| array.elements()));
        for (name, member) in value.as_object().iter().flat_map(|object| object.members()) {
            cost += (name.len() as u64).pow(2);
            pending.push(member);
        }
    }
    cost <= MAX_RESCANNING
}

pub struct Pattern {
    written: String,
    /// A schema of the translated pattern alone, for the sake of the library's short cuts, as for `^.{1,100000}$`.
    matcher: jsonschema::Validator<JsonText>,
    counting: Counting,
    effort: Effort,
}

impl Pattern {
    /// What JavaScript refuses, such as `(?i)`, is left for the library to read in its own way.
    pub fn compile(written: &str, cache: &PatternCache) -> Result<Self, Invalid> {
        let build = |Translation { text, counting, effort }| {
            let options = jsonschema::options_for::<JsonText>().with_pattern_cache(cache.clone());
            let options = match effort {
                Effort::Linear => options.with_pattern_options(PatternOptions::regex()),
                _ => options.with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKING)),
            };
            let matcher = options.build(&json!({"pattern": text})).ok()?;
            Some(Self { written: excerpt(written).into_owned(), matcher, counting, effort })
        };
        let as_written = |effort| build(Translation { text: written.into(), counting: Counting::CodePoints, effort });
        // The backtracking engine reads these either way. The linear one only tells whether they need it.
        let untranslated = || {
            as_written(if as_written(Effort::Linear).is_some() { Effort::LooksAheadOnce } else { Effort::Quadratic })
        };
        (Translation::of(written, Counting::CodeUnits).and_then(build).or_else(untranslated))
            .ok_or_else(|| invalid!("the pattern is no regular expression, or is too large: {}", excerpt(written)))
    }

    /// None if that is undecided.
    fn takes(&self, value: TextNode<'_>) -> Option<bool> {
        let Some(text) = value.as_string() else { return Some(true) };
        let verdict = |value: TextNode<'_>| {
            if self.effort == Effort::Linear {
                return Some(self.matcher.is_valid(value));
            }
            let cost = if self.effort == Effort::Quadratic { (text.len() as u64).saturating_pow(2) } else { 0 };
            let left = ALLOWANCE.take()?.checked_sub(cost)?;
            let error = self.matcher.validate(value).err();
            if let Some(ValidationErrorKind::BacktrackLimitExceeded { .. }) = error.as_ref().map(|error| error.kind()) {
                return None;
            }
            ALLOWANCE.set(Some(left));
            Some(error.is_none())
        };
        match (self.counting == Counting::CodeUnits).then(|| in_code_units(&text)).flatten() {
            Some(units) => JsonText::with_string_node(&mut Default::default(), &units, verdict),
            None => verdict(value),
        }
    }
}

impl<'i> Keyword<'i, JsonText> for Pattern {
    fn is_valid(&self, value: TextNode<'i>) -> bool {
        self.takes(value) == Some(true)
    }

    fn validate(&self, value: TextNode<'i>) -> Result<(), ValidationError<'i>> {
        let failure = match self.takes(value) {
            Some(true) => return Ok(()),
            Some(false) => "does not match",
            None => "takes too long to match with",
        };
        Err(ValidationError::custom(format!("the value {failure} \"{}\"", self.written)))
    }
}
