//! The checks that run once all files are read: each section's own, and those that span sections.

use super::{
    Cluster, Config, Guarantee, Problem, Side, authority, http, include, ingress, provider, retractions, routes,
    schema_registry, trigger,
};

/// Runs once while loading. Some checks also expand prefixes and make paths absolute.
pub(super) fn check(config: &mut Config) -> Vec<Problem> {
    let mut problems = check_routes_and_triggers(config);
    config.note_read_retractions();
    problems.extend(include::check(&mut config.include, &config.prefixes, &config.providers));
    problems.extend(authority::check(&mut config.authorities, &config.prefixes));
    problems.extend(schema_registry::check(&mut config.schema_registries));
    problems.extend(check_clusters(config));
    problems.extend(http::check(&config.http, !config.ingress.is_empty()));
    let own_topics: Vec<_> = config.own_topics().into_iter().map(|(_, _, topic)| topic).collect();
    problems.extend(ingress::check(&config.ingress, &own_topics));
    problems.extend(provider::check(&config.providers));
    // A trigger's route may be a team's, so with teams this waits for their files.
    if !config.has_teams() {
        for (index, trigger) in config.triggers.iter().enumerate() {
            let fault = trigger::route_fault(trigger, config.routes.iter());
            problems.extend(fault.map(|message| Problem { at: format!("/triggers/{index}/route"), message }));
        }
    }
    problems
}

/// All but whether each trigger's route is there.
pub(super) fn check_routes_and_triggers(config: &mut Config) -> Vec<Problem> {
    let mut problems = routes::check(config);
    problems.extend(topic_clashes(config));
    problems.extend(retractions::check(config));
    problems.extend(trigger::check(&mut config.triggers, &config.providers, &config.prefixes));
    problems
}

/// Refused properties, and exactly-once with a destination.
fn check_clusters(config: &mut Config) -> Vec<Problem> {
    let folder =
        std::path::absolute(&config.path).ok().and_then(|path| Some(path.parent()?.to_owned())).unwrap_or_default();
    config.kafka.anchor_paths(&folder);
    // A config with no inputs serves commands that need no Kafka.
    let is_unused = config.kafka == Cluster::default() && config.inputs.is_empty();
    let mut problems = if is_unused { Vec::new() } else { config.kafka.problems("kafka") };
    if let Some(destination) = &mut config.destination {
        destination.anchor_paths(&folder);
        problems.extend(destination.problems("destination"));
        if config.guarantee == Guarantee::ExactlyOnce {
            let message = "a transaction cannot span two clusters: drop `destination`, or use `at-least-once`";
            problems.push(Problem { at: "/guarantee".into(), message: message.into() });
        }
    }
    problems.extend(config.topics.problem());
    problems
}

fn topic_clashes(config: &Config) -> Vec<Problem> {
    let is_source = |side| config.cluster(side).brokers == config.kafka.brokers;
    let own = config.own_topics();
    let routes = config.routes.iter().enumerate();
    let written = (own.iter().map(|(section, side, topic)| (format!("/{section}/topic"), *side, topic)))
        .chain(routes.map(|(index, route)| (format!("/routes/{index}/topic"), Side::Destination, &route.topic)));
    let mut problems = Vec::new();
    for (place, (at, side, topic)) in written.enumerate() {
        let shares =
            |(_, other_side, other): &&(_, Side, String)| other == topic && is_source(*other_side) == is_source(side);
        if is_source(side) && config.inputs.iter().any(|input| input.reads(topic)) {
            let message = format!(
                "`{topic}` is also an input, so its events would go round for ever: narrow the input, or write elsewhere"
            );
            problems.push(Problem { at, message });
        } else if let Some((section, ..)) = own.iter().take(place).find(shares) {
            problems.push(Problem {
                at,
                message: format!("`{topic}` is already the `{section}` topic: give each its own"),
            });
        }
    }
    problems
}
