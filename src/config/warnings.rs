//! What looks like a slip in a config that can run.

use super::{Config, Include, TriggerConfig, key_warnings};
use crate::{
    expr::Binding,
    ids::Pattern,
    policy::{Input, Policy},
};

impl Config {
    pub fn warnings(&self, policy: &Policy) -> Vec<String> {
        let mut warnings = Vec::new();
        for ingress in self.ingress.iter().filter(|one| !self.inputs.iter().any(|input| input.reads(&one.topic))) {
            warnings.push(format!("ingress {} writes to `{}`, which no input reads", ingress.path, ingress.topic));
        }
        for ingress in self.ingress.iter().filter(|one| one.verify.webhook_id.as_deref() == Some("WEBHOOK_ID")) {
            warnings.push(format!(
                "ingress {} has the `webhookId` of PayPal's simulator, which signs events for anyone",
                ingress.path
            ));
        }
        for authority in policy.authorities().iter().filter(|one| !one.scope.topics.is_empty()) {
            let covers = |topic: &str| Pattern::any_matches(&authority.scope.topics, topic);
            if !self.inputs.is_empty() && !self.inputs.iter().any(|input| input.topic.as_deref().is_none_or(covers)) {
                warnings.push(format!("no input is among the `topics` of {}", authority.id));
            }
        }
        for bounds in self.include.iter().filter_map(Include::bounds) {
            let team = &bounds.team;
            if bounds.topics.is_none() {
                warnings.push(format!("the team `{team}` has no `topics`, so its routes may write to anyone's"));
            }
            if self.teams.files.iter().all(|file| file.team != *team) {
                warnings.push(format!("the team `{team}` has no file: its `files` match none, or an earlier team's"));
            }
        }
        warnings.extend(key_warnings::warnings(self, policy));
        warnings.extend(self.routes.iter().filter_map(|route| self.retractions_fault(route)));
        warnings.extend(self.triggers.iter().flat_map(|trigger| self.trigger_warnings(trigger, policy)));
        for (format, help) in self.bindings().flat_map(Binding::useless_time_formats) {
            warnings.push(format!("the `time` format `{format}` can read no time, as {help}"));
        }
        warnings
    }

    fn bindings(&self) -> impl Iterator<Item = &Binding> {
        let capabilities = self.triggers.iter().flat_map(|trigger| &trigger.capability);
        (self.ingress.iter().flat_map(|ingress| &ingress.key))
            .chain(self.inputs.iter().flat_map(Input::bindings))
            .chain(self.routes.iter().flat_map(|route| &route.key))
            .chain(self.triggers.iter().flat_map(|trigger| &trigger.idempotency_key))
            .chain(capabilities.flat_map(|capability| capability.arguments.values()))
    }

    fn trigger_warnings(&self, trigger: &TriggerConfig, policy: &Policy) -> Vec<String> {
        let (name, mut warnings) = (&trigger.name, Vec::new());
        for requires in trigger.capability.iter().map(|capability| &capability.requires) {
            let required =
                [&requires.action, &requires.object].into_iter().chain(&requires.effects).chain(&requires.excludes);
            let unknown = required.filter(|id| policy.concept(id.as_str()).is_none());
            warnings
                .extend(unknown.map(|id| format!("trigger `{name}` requires {id}, which is in no trusted snapshot")));
        }
        let Some(route) = self.routes.iter().find(|route| route.name == trigger.route) else { return warnings };
        if route.is_closed() && route.key.is_none() && self.has_order() {
            warnings.push(format!(
                "trigger `{name}` calls in no order, since the copies of route `{}` have no key: give the route a `key`",
                route.name
            ));
        }
        for field in trigger.bindings().flat_map(|(_, binding)| binding.fields()) {
            let mut lacking = policy
                .concepts()
                .map(|(_, concept)| concept)
                .filter(|concept| route.names(concept.id.as_str()) && route.as_written(concept).lacks(&field));
            if let Some(concept) = lacking.next() {
                warnings.push(match concept.lacks(&field) {
                    true => format!("trigger `{name}` reads `{field}`, and {} has no such property", concept.id),
                    false => format!("trigger `{name}` reads `{field}`, which route `{}` leaves out", route.name),
                });
            }
        }
        warnings
    }
}
