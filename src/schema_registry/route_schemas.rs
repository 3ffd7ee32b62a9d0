//! How the schemas of typed routes stand in their registries.

use std::{fmt, sync::Arc};

use serde::Serialize;

use super::SchemaCache;
use crate::{
    ids::{ConceptId, Invalid, excerpt},
    policy::{Named, OutputFormat, Policy, TypedOutput},
    schema::{Answer, Question, RouteSchema, SchemaId, SchemaRef},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Registered,
    /// The registry lacks it, and would take it as far as it tells.
    Unregistered,
    Incompatible,
    Unavailable,
    /// The format cannot carry the concept.
    Invalid,
}

impl State {
    pub const ALL: [Self; 5] =
        [Self::Registered, Self::Unregistered, Self::Incompatible, Self::Unavailable, Self::Invalid];

    pub fn code(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// One concept's schema on one route.
#[derive(Serialize)]
pub struct Standing {
    pub route: String,
    pub concept: ConceptId,
    pub format: OutputFormat,
    pub registry: Option<String>,
    pub subject: Option<String>,
    pub state: State,
    pub id: Option<SchemaId>,
    /// Why it has no id, as a clause.
    pub detail: Option<String>,
    /// Whether the route leaves registering to `semroute schemas register`.
    #[serde(skip)]
    pub only_looks_up: bool,
    /// Glue cannot say whether it would take a schema.
    #[serde(skip)]
    is_in_glue: bool,
}

impl Standing {
    pub fn new(named: &Named<'_>, asked: Result<(&TypedOutput, Answer), &Invalid>) -> Self {
        let typed = asked.as_ref().ok().map(|(typed, _)| *typed);
        let (state, id, detail) = match asked {
            Ok((_, Answer::Registered(id))) => (State::Registered, Some(id), None),
            Ok((_, Answer::Missing(why))) => (State::Unregistered, None, Some(why.to_string())),
            Ok((_, Answer::Refused(why))) => (State::Incompatible, None, Some(why.to_string())),
            Ok((_, Answer::Unavailable(why))) => (State::Unavailable, None, Some(why.to_string())),
            Ok(_) => (State::Unavailable, None, None),
            Err(why) => (State::Invalid, None, Some(why.to_string())),
        };
        Self {
            route: named.route.name.clone(),
            concept: named.concept.id.clone(),
            format: named.route.format,
            registry: typed.map(|typed| typed.registry_name.clone()),
            subject: typed.map(|typed| typed.schema.subject.clone()),
            state,
            id,
            detail,
            only_looks_up: named.route.register == Some(false),
            is_in_glue: typed.is_some_and(|typed| typed.is_in_glue),
        }
    }

    /// Whether the route cannot write the concept, whoever registers.
    pub fn is_refused(&self) -> bool {
        matches!(self.state, State::Incompatible | State::Invalid)
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { route, concept, .. } = self;
        let (subject, detail) = (excerpt(self.subject.as_deref().unwrap_or_default()), self.detail.as_deref());
        match (self.state, self.id, detail.unwrap_or_default()) {
            (_, Some(id), _) => {
                write!(f, "route `{route}` writes {concept} with {} of the subject {subject}", id.question())
            }
            (State::Unregistered, ..) if !self.only_looks_up && self.is_in_glue => {
                write!(f, "route `{route}` writes {concept} with a new schema, ")?;
                write!(f, "whose compatibility with {subject} Glue checks only when it is registered")
            }
            (State::Unregistered, ..) if !self.only_looks_up => {
                write!(f, "route `{route}` writes {concept} with a new schema, which the subject {subject} would take")
            }
            (State::Unregistered, _, why) => {
                write!(f, "route `{route}` holds {concept} until `semroute schemas register` is run, as {why}")
            }
            (State::Unavailable, _, why) => write!(f, "route `{route}` has no id for {concept}, as {why}"),
            (.., why) => write!(f, "route `{route}` cannot write {concept}: {why}"),
        }
    }
}

/// Asks about each schema that `is_wanted` picks by its route's name. Not for a tokio worker thread.
///
/// With `registers`, it registers those that are missing, whatever their routes' `register` says.
pub fn route_schemas<'a>(
    policy: &'a Policy,
    cache: &'a SchemaCache,
    registers: bool,
    is_wanted: impl Fn(&str) -> bool + 'a,
) -> impl Iterator<Item = Standing> + 'a {
    policy.named_by_typed_routes().filter(move |named| is_wanted(&named.route.name)).map(move |named| {
        let typed = policy.typed_output(&named);
        let asked = typed.as_ref().map(|typed| {
            let wanted = if registers { &forced_registration(typed) } else { &typed.prospect };
            (typed, cache.ask(wanted))
        });
        Standing::new(&named, asked)
    })
}

fn forced_registration(typed: &TypedOutput) -> SchemaRef {
    let RouteSchema { subject, format, text, .. } = &*typed.schema;
    let schema = Arc::new(RouteSchema::new(subject.clone(), *format, text.clone(), true));
    SchemaRef { registry: typed.registration.registry, question: Question::Registration(schema) }
}
