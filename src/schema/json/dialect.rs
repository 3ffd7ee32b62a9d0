//! Which draft a schema is in, and its rewriting into what `jsonschema` reads as its author meant.

use std::collections::{HashMap, HashSet};

use jsonschema::Draft;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Map, Value as Json};

use super::ecmascript::{Counting, Effort, Translation};
use crate::schema::Origin;

/// What `pattern` is renamed to. Under its own name, the older drafts' meta-schemas would refuse `[\w-.]`.
pub const PATTERN_KEYWORD: &str = "semroute:pattern";

/// A way to read what does not name its draft.
#[derive(Clone, Copy)]
pub struct Defaults {
    /// For a schema with no `$schema`. A document that it refers to follows it.
    pub unnamed: Draft,
    /// What `http://json-schema.org/schema#` stands for.
    versionless: &'static str,
}

impl Defaults {
    /// The way to read a schema, and those to try in turn if the schema is not valid when read so.
    pub fn of(origin: Origin) -> (Self, &'static [Self]) {
        const LATEST: Defaults =
            Defaults { unnamed: Draft::Draft202012, versionless: "https://json-schema.org/draft/2020-12/schema" };
        const DRAFT_7: Defaults = Defaults { unnamed: Draft::Draft7, ..LATEST };
        const CONFLUENT: Defaults = Defaults { versionless: "http://json-schema.org/draft-04/schema#", ..DRAFT_7 };
        match origin {
            Origin::Catalog => (LATEST, &[DRAFT_7]),
            Origin::Registry => (CONFLUENT, &[DRAFT_7, LATEST]),
        }
    }

    /// A copy in which each `$schema` has a version.
    pub fn applied_to(self, document: &Json) -> Json {
        let mut document = document.clone();
        for_each_subschema(&mut document, &mut |schema| {
            let uri = schema.get("$schema").and_then(Json::as_str).unwrap_or_default().trim_end_matches('#');
            if matches!(uri, "http://json-schema.org/schema" | "https://json-schema.org/schema") {
                schema["$schema"] = self.versionless.into();
            }
        });
        document
    }
}

/// Has the patterns of a schema and its references read as JavaScript does. Says whether one for names takes
/// quadratic effort.
pub fn translate_patterns<'a>(documents: impl Iterator<Item = &'a mut Json>) -> bool {
    let mut names = NamePatterns::default();
    for document in documents {
        for_each_subschema(document, &mut |schema| {
            if schema.get("pattern").is_some_and(Json::is_string) {
                let rename = |(key, value)| (if key == "pattern" { PATTERN_KEYWORD.into() } else { key }, value);
                *schema = std::mem::take(schema).into_iter().map(rename).collect();
            }
            if let Some(Json::Object(all)) = schema.get_mut("patternProperties") {
                *all = std::mem::take(all).into_iter().map(|(key, value)| (names.spelling(&key), value)).collect();
            }
            if let Some(Json::String(target)) = schema.get_mut("$ref") {
                names.redirect(target);
            }
        });
    }
    names.has_quadratic
}

/// The keys of `patternProperties`. Other keywords depend on them, so the library has to match them itself.
#[derive(Default)]
struct NamePatterns {
    spellings: HashMap<String, String>,
    taken: HashSet<String>,
    has_quadratic: bool,
}

impl NamePatterns {
    fn spelling(&mut self, written: &str) -> String {
        if let Some(known) = self.spellings.get(written) {
            return known.clone();
        }
        let mut spelling = Translation::of(written, Counting::CodePoints).map_or(written.into(), |mut translation| {
            translation.fit_for_backtracking();
            self.has_quadratic |= translation.effort == Effort::Quadratic;
            translation.text
        });
        // `a` and `\x61` have to stay two keys. The added alternative matches nothing.
        while !self.taken.insert(spelling.clone()) {
            spelling = format!(r"{spelling}|[^\s\S]{}", self.spellings.len());
        }
        self.spellings.insert(written.into(), spelling.clone());
        spelling
    }

    /// Keeps a `$ref` that leads through such a key pointing at the same subschema.
    fn redirect(&mut self, target: &mut String) {
        let Some((document, pointer)) = target.split_once("#/").filter(|_| target.contains("patternProperties/"))
        else {
            return;
        };
        let mut redirected = format!("{document}#");
        let (mut keyword, pointer) = ("", percent_decode_str(pointer).decode_utf8_lossy());
        for step in pointer.split('/') {
            let renamed = (keyword == "patternProperties").then(|| {
                self.spelling(&step.replace("~1", "/").replace("~0", "~")).replace('~', "~0").replace('/', "~1")
            });
            redirected.push('/');
            redirected.extend(utf8_percent_encode(renamed.as_deref().unwrap_or(step), NON_ALPHANUMERIC));
            keyword = if holds_named_subschemas(keyword) { "" } else { step };
        }
        *target = redirected;
    }
}

fn holds_named_subschemas(keyword: &str) -> bool {
    matches!(
        keyword,
        "properties" | "patternProperties" | "$defs" | "definitions" | "dependentSchemas" | "dependencies"
    )
}

/// A `$ref` can point into any keyword, so all count but those that hold data.
fn for_each_subschema(json: &mut Json, visit: &mut impl FnMut(&mut Map<String, Json>)) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(|item| for_each_subschema(item, visit)),
        Json::Object(schema) => {
            visit(schema);
            for (keyword, value) in schema {
                match value {
                    _ if matches!(keyword.as_str(), "const" | "enum" | "default" | "examples") => {}
                    Json::Object(named) if holds_named_subschemas(keyword) => {
                        named.values_mut().for_each(|own| for_each_subschema(own, visit));
                    }
                    _ => for_each_subschema(value, visit),
                }
            }
        }
        _ => {}
    }
}
