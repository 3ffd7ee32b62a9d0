//! JSON Schema, checked on the payload's text.

use std::sync::Arc;

use jsonschema::{
    PatternCache, PatternOptions, ValidationError,
    json::{JsonText, JsonTextDocument},
};
use serde_json::Value as Json;
use url::Url;

use super::{
    cost::{Cost, MAX_LAYERS},
    dialect::{Defaults, PATTERN_KEYWORD, translate_patterns},
    documents::{Documents, base_uri, written_id},
    outline::Outline,
    pattern::{MAX_BACKTRACKING, Pattern, has_short_names, metered},
    plan::Plan,
    scan::nesting,
};
use crate::{
    event::{MAX_NESTING, SKIM_DEPTH, Skim, nests_too_deep},
    ids::{Finding, Invalid, Reason, excerpt, invalid, json_error},
    schema::{Origin, Step},
};

/// The most that a schema's layers times a payload's nesting may come to.
const MAX_RECURSION: usize = 8 * MAX_NESTING;
/// The most that its unfolded size times a payload's length may come to, for a violation to be explained.
const MAX_EXPLAINING: usize = 1 << 22;

pub struct Validator {
    cost: Cost,
    plan: Plan,
    validator: jsonschema::Validator<JsonText>,
    /// Whether a key of `patternProperties` can take time that is quadratic in the length of a name.
    rescans_names: bool,
    documents: Documents,
    base: Url,
}

impl Validator {
    /// Each reference has the name by which a `$ref` gives it: a URI, or a path from the top.
    pub fn compile(
        name: &str,
        mut schema: Json,
        mut references: Vec<(&str, Json)>,
        origin: Origin,
    ) -> Result<Self, Invalid> {
        let rescans_names =
            translate_patterns(references.iter_mut().map(|(_, document)| document).chain([&mut schema]));
        let (patterns, (preferred, others)) = (PatternCache::default(), Defaults::of(origin));
        let build = |defaults| Self::build(name, &schema, &references, defaults, origin, &patterns);
        let built = build(preferred).or_else(|why| others.iter().find_map(|other| build(*other).ok()).ok_or(why))?;
        Ok(Self { rescans_names, ..built })
    }

    fn build(
        name: &str,
        schema: &Json,
        references: &[(&str, Json)],
        defaults: Defaults,
        origin: Origin,
        patterns: &PatternCache,
    ) -> Result<Self, Invalid> {
        let (schema, base) = (Arc::new(defaults.applied_to(schema)), base_uri(name));
        let references =
            references.iter().rev().map(|(name, document)| (base_uri(name), Arc::new(defaults.applied_to(document))));
        let documents = Documents::new(references.chain([(base.clone(), schema.clone())]).collect());
        let cost = Cost::of(&documents, &base).ok_or_else(|| {
            invalid!("its references and combinations stack more than {MAX_LAYERS} subschemas on one value")
        })?;
        let patterns = patterns.clone();
        let mut options = jsonschema::options_for::<JsonText>()
            .with_base_uri(base.as_str())
            .with_retriever(documents.clone())
            .should_validate_formats(false)
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKING))
            .with_keyword(PATTERN_KEYWORD, move |_, written, _| {
                let pattern = Pattern::compile(written.as_str().unwrap_or_default(), &patterns);
                Ok(Box::new(pattern.map_err(ValidationError::schema)?))
            });
        if schema.get("$schema").is_none() {
            options = options.with_draft(defaults.unnamed);
            // Draft 7 leaves it open whether these are asserted, and this schema has not even asked for draft 7.
            if origin == Origin::Registry {
                let encodings = ["base64", "base64url", "base32", "base32hex", "base16"];
                options = encodings.into_iter().fold(options, |all, one| all.without_content_encoding_support(one));
                options = options.without_content_media_type_support("application/json");
            }
        }
        let validator = options
            .build(&schema)
            .map_err(|error| Invalid::new(complaint(&error).replace(PATTERN_KEYWORD, "pattern")))?;
        Ok(Self { cost, plan: Plan::compile(&schema), validator, rescans_names: false, documents, base })
    }

    /// The schema's own `$id`.
    pub fn id(&self) -> Option<&str> {
        written_id(self.documents.get(&self.base)?)
    }

    /// If so, `parse` and `check` would pass it. This is far quicker, and knows only the usual keywords.
    pub fn vouches_for(&self, text: &str) -> bool {
        MAX_RECURSION / self.cost.layers >= SKIM_DEPTH && self.plan.vouches_for(text)
    }

    /// `document` is `text`, parsed. `schema` is this one's name.
    pub fn check(&self, text: &str, document: &JsonTextDocument<'_>, schema: &str) -> Result<(), Finding> {
        let max_nesting = MAX_RECURSION / self.cost.layers;
        if max_nesting < MAX_NESTING && nesting(text) > max_nesting {
            let cause =
                format!("the payload nests deeper than the {max_nesting} levels to which {schema} can be checked");
            return Err(Reason::EventTooLarge.because(cause));
        }
        let broken = |why: &str| Err(Reason::SchemaViolation.because(format!("the payload breaks {schema}: {why}")));
        if self.rescans_names && !has_short_names(document.root()) {
            return broken("the names of its members take too long to match with `patternProperties`");
        }
        let (is_valid, is_decided) = metered(|| self.validator.is_valid(document.root()));
        if is_valid && is_decided {
            return Ok(());
        }
        let is_affordable = self.cost.unfolded.as_ref().is_none_or(|counts| {
            counts.get(nesting(text)).is_some_and(|count| count.saturating_mul(text.len()) <= MAX_EXPLAINING)
        });
        let error = is_affordable.then(|| metered(|| self.validator.validate(document.root())).0.err()).flatten();
        match error {
            Some(error) => broken(&complaint(&error)),
            None if is_decided => broken("the two are too large to search for the place"),
            None => broken("one of its strings takes too long to match with a pattern"),
        }
    }

    /// Whether the schema leaves room for a value at these steps.
    pub fn has(&self, steps: &[Step]) -> bool {
        Outline(&self.documents).has(&self.base, steps)
    }
}

/// It names the place and leaves out the value, since causes end up in logs.
fn complaint(error: &ValidationError<'_>) -> String {
    let what = error.masked_with("the value").to_string();
    match error.instance_path().as_str() {
        "" => excerpt(&what).into_owned(),
        place => format!("at `{}`, {}", excerpt(place), excerpt(&what)),
    }
}

/// Checks that text is well-formed JSON within the nesting limit.
pub fn check_syntax(text: &str) -> Result<(), Finding> {
    if Skim::whole(text, |skim| skim.value(SKIM_DEPTH)) {
        return Ok(());
    }
    if nests_too_deep(text.as_bytes()) {
        return Err(too_deep());
    }
    serde_json::from_str::<serde::de::IgnoredAny>(text).map(drop).map_err(not_json)
}

/// Checks the same, and prepares the text for validation.
pub fn parse(text: &str) -> Result<JsonTextDocument<'_>, Finding> {
    JsonText::parse(text.as_bytes())
        .map_err(|error| if json_error::is_too_deep(&error) { too_deep() } else { not_json(error) })
}

fn too_deep() -> Finding {
    Reason::EventTooLarge.because(format!("the payload reaches the limit of {MAX_NESTING} levels of nesting"))
}

fn not_json(error: serde_json::Error) -> Finding {
    Reason::SchemaViolation.because(format!("the payload is not JSON: {error}"))
}
