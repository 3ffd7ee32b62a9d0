//! What routes and inputs have to meet, beyond their own shapes.

use std::collections::HashSet;

use super::{
    Config, Problem,
    problem::{is_name, topic_fault},
};
use crate::{
    event::{unlistable_attribute, unlistable_header},
    expr::{Binding, Field},
    ids::{closest, excerpt},
    policy::{Dedupe, OutputMode, OutputPayload, Risk, Route},
    schema::is_askable,
};

/// Also expands the prefixes in routes.
pub(super) fn check(config: &mut Config) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut report = |at: String, message: String| problems.push(Problem { at, message });
    for (name, message) in crate::catalog::prefix_faults(&config.prefixes) {
        report(format!("/prefixes/{name}"), message);
    }
    check_own_topics(config, &mut report);
    check_inputs(config, &mut report);
    check_routes(config, &mut report);
    for (index, route) in config.routes.iter().enumerate() {
        let report = &mut |key: &str, message| report(format!("/routes/{index}/{key}"), message);
        check_format(config, route, report);
        check_what_is_kept(route, report);
    }
    problems
}

fn check_own_topics(config: &Config, report: &mut dyn FnMut(String, String)) {
    let named = [
        ("quarantine", &config.quarantine.topic),
        ("deadLetter", &config.dead_letter.topic),
        ("audit", &config.audit.topic),
        ("state", &config.state.topic),
        ("identities", &config.identities.topic),
    ];
    for (section, topic) in named {
        if let Some(message) = topic.as_deref().and_then(topic_fault) {
            report(format!("/{section}/topic"), message);
        }
    }
    let names_topics = (named.iter())
        .any(|(section, topic)| topic.is_none() && (*section != "identities" || config.dedupes_within().is_some()));
    if config.group.is_empty() || names_topics && !is_name(&format!("{}.dead-letter", config.group)) {
        report("/group".into(), "the group names semroute's own topics: use a-z, A-Z, 0-9, `.`, `_` and `-`".into());
    }
}

pub(super) fn check_inputs(config: &Config, report: &mut dyn FnMut(String, String)) {
    let mut topics = HashSet::new();
    for (index, input) in config.inputs.iter().enumerate() {
        let at = |key: &str| format!("/inputs/{index}/{key}");
        match (&input.topic, &input.pattern) {
            (Some(topic), None) => match topic_fault(topic) {
                Some(message) => report(at("topic"), message),
                None if !topics.insert(topic) => {
                    report(at("topic"), format!("`{topic}` is an input twice: remove one"))
                }
                None => {}
            },
            (None, Some(_)) => {}
            _ => report(at("pattern"), "an input has either `topic` or `pattern`".into()),
        }
        if let Some(message) = input.schema_registry.as_ref().and_then(|name| unknown_registry(config, name)) {
            report(at("schemaRegistry"), message);
        }
        let dedupe = input.dedupe.as_ref();
        for (key, by) in [("order/by", input.order.binding()), ("dedupe/by", dedupe.and_then(|one| one.by.as_ref()))] {
            let Some(by) = by else { continue };
            let fields = by.fields();
            if fields.iter().any(|field| matches!(field, Field::Property(..))) {
                report(at(key), "an event has no `property.…` until it is mapped; use a `data.…` path".into());
            } else if fields.is_empty() && key == "dedupe/by" {
                report(at(key), "this reads no field, so every event would be a resend of the first".into());
            } else if let [first, _, ..] = by.alternatives()[..]
                && let Some(Field::Attribute(name)) = first.as_field()
                && ["source", "type", "id"].contains(&name.as_str())
            {
                let cause = format!("a list gives the first that is present, and every event has `{name}`");
                report(at(key), format!("{cause}: to combine fields, write `{{join: […]}}`"));
            }
        }
        if dedupe.is_some_and(|dedupe| dedupe.within.millis() == 0) {
            report(at("dedupe/within"), "no resend comes within no time: give a span such as `24h`".into());
        }
        if dedupe.is_some_and(|dedupe| dedupe.at_most.get() > Dedupe::HIGHEST_LIMIT) {
            report(at("dedupe/atMost"), format!("a partition remembers at most {} identities", Dedupe::HIGHEST_LIMIT));
        }
    }
}

fn check_routes(config: &mut Config, report: &mut dyn FnMut(String, String)) {
    let mut names = HashSet::new();
    for (index, route) in config.routes.iter_mut().enumerate() {
        let at = |key: &str| format!("/routes/{index}/{key}");
        if !is_name(&route.name) {
            report(at("name"), "a route's name is 1 to 249 of a-z, A-Z, 0-9, `.`, `_` and `-`".into());
        } else if !names.insert(route.name.clone()) {
            report(at("name"), format!("two routes are named `{}`: rename one", route.name));
        }
        if let Some(message) = topic_fault(&route.topic) {
            report(at("topic"), message);
        }
        if route.concept.is_empty() {
            report(at("concept"), "a route names at least one concept".into());
        }
        for (position, concept) in route.concept.as_mut_slice().iter_mut().enumerate() {
            match crate::catalog::expand_pattern(&config.prefixes, concept.as_str()) {
                Ok(full) => *concept = full.as_str().into(),
                Err(message) => report(at(&format!("concept/{position}")), message.into()),
            }
        }
        if !route.accept.is_empty() && route.risk != Risk::ReadOnly {
            let risk = route.risk.code();
            report(
                at("accept"),
                format!("a {risk} route takes exact matches only: remove `accept`, or say `risk: read-only`"),
            );
        }
        if route.filter.iter().any(|one| !one.is_empty() && !one.satisfiable()) {
            report(at("where"), "no event can meet all of these conditions: loosen or remove one".into());
        }
    }
}

fn unknown_registry(config: &Config, name: &str) -> Option<String> {
    (!config.schema_registries.contains_key(name)).then(|| {
        let next = closest(name, config.schema_registries.keys().map(String::as_str))
            .map_or("add it under `schemaRegistries`".to_owned(), |near| format!("did you mean `{near}`?"));
        format!("no schema registry is named `{}`: {next}", excerpt(name))
    })
}

fn check_format(config: &Config, route: &Route, report: &mut dyn FnMut(&str, String)) {
    let Some(format) = route.format.registered() else {
        let keys = [
            ("schemaRegistry", route.schema_registry.is_some()),
            ("subject", route.subject.is_some()),
            ("register", route.register.is_some()),
        ];
        for (key, _) in keys.into_iter().filter(|(_, is_given)| *is_given) {
            report(key, format!("`{key}` is for a route whose `format` is `avro`, `protobuf` or `json-schema`"));
        }
        return;
    };
    if route.payload != OutputPayload::Normalized {
        report("format", format!("only a concept's properties are written as {format}: add `payload: normalized`"));
    }
    if route.mode == OutputMode::Structured {
        report("mode", format!("an event with {format} in a registry's framing is in binary mode: remove `mode`"));
    }
    if route.subject.as_deref().is_some_and(|subject| !is_askable(subject)) {
        report("subject", "a subject has 1 to 512 bytes, no control character, and no step `.` or `..`".into());
    }
    match (&route.schema_registry, config.schema_registries.len()) {
        (Some(name), _) => unknown_registry(config, name).into_iter().for_each(|why| report("schemaRegistry", why)),
        (None, 0) => report("format", format!("{format} needs a registry: add one under `schemaRegistries`")),
        (None, 1) => {}
        (None, _) => report("format", "there are several registries: name this route's with `schemaRegistry`".into()),
    }
}

/// What needs no catalog. `Policy::leaks` has the rest.
fn check_what_is_kept(route: &Route, report: &mut dyn FnMut(&str, String)) {
    if route.payload != OutputPayload::Normalized && route.is_closed() {
        let cause = "the whole payload would pass, with any personal data in it";
        report("personal", format!("{cause}: add `payload: normalized`"));
    } else if route.payload != OutputPayload::Normalized && route.properties.is_some() {
        report("properties", "only a normalized payload has properties: add `payload: normalized`".into());
    }
    let mut key_fields = route.key.iter().filter(|_| route.is_closed()).flat_map(Binding::fields);
    if let Some(field) = key_fields.find(|field| !route.passes_on(field)) {
        let cause = format!("the `key` reads `{field}`, which is not known to be free of personal data");
        report("key", format!("{cause}: bind the key from a property, as in `key: property.NAME`"));
    }
    let mut check_list = |key: &str, names: &Option<Vec<String>>, unlistable: fn(&str) -> Option<&'static str>| {
        for (position, name) in names.iter().flatten().enumerate() {
            let is_no_name = name.is_empty() || name.contains('*');
            if let Some(why) = unlistable(name).or(is_no_name.then_some("is no name: list each in full")) {
                report(&format!("{key}/{position}"), format!("`{}` {why}", excerpt(name)));
            }
        }
    };
    check_list("headers", &route.headers, unlistable_header);
    check_list("attributes", &route.attributes, unlistable_attribute);
}
