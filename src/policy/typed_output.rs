//! What a route with a `format` writes for each of its concepts, and under which subject.

use std::{collections::BTreeMap, sync::Arc};

use super::{ConceptNode, Policy, Reach, Risk, Route};
use crate::{
    catalog::{Kind, Status},
    ids::{Invalid, excerpt, invalid},
    schema::{Format, Framing, Question, RouteSchema, SchemaRef},
    typed::Plan,
};

pub struct TypedOutput {
    pub plan: Plan,
    pub schema: Arc<RouteSchema>,
    pub registry_name: String,
    pub is_in_glue: bool,
    /// The questions about `schema`, made once for all records.
    pub registration: SchemaRef,
    pub prospect: SchemaRef,
}

/// A concept that a typed route can get events of.
pub struct Named<'p> {
    pub route: &'p Route,
    pub concept: &'p ConceptNode,
    /// Whether only a `*` names it.
    pub is_by_pattern: bool,
    format: Format,
}

impl Policy {
    /// None for a route with no `format`.
    #[inline]
    pub fn typed_output_of<'p>(&self, reach: &'p Reach) -> Option<Result<&'p TypedOutput, &'p Invalid>> {
        let route = &self.settings.routes[reach.route];
        let format = route.format.registered()?;
        let compile = || self.compile_typed(route, format, self.node_at(reach.path.to)).map(Box::new);
        Some(reach.typed.get_or_init(compile).as_deref())
    }

    /// In the order of the routes.
    pub fn named_by_typed_routes(&self) -> impl Iterator<Item = Named<'_>> {
        let typed = self.settings.routes.iter().filter_map(|route| Some((route, route.format.registered()?)));
        typed.flat_map(move |(route, format)| {
            let patterns = || route.concept.as_slice().iter().map(|pattern| pattern.as_str());
            let mut concepts: Vec<_> = match patterns().any(|named| named.ends_with('*')) {
                true => self.concepts.nodes.iter().filter(|node| route.names(node.id.as_str())).collect(),
                false => patterns().filter_map(|named| self.node(named)).collect(),
            };
            concepts.sort_by_key(|node| node.place);
            concepts.dedup_by_key(|node| node.place);
            concepts.retain(|node| {
                node.record().is_some_and(|concept| matches!(concept.kind, Kind::Event | Kind::Action | Kind::State))
                    && !node.revoked
                    && (route.risk == Risk::ReadOnly || !node.has_status(Status::Draft))
            });
            let is_by_pattern = move |concept: &ConceptNode| patterns().all(|named| named != concept.id.as_str());
            concepts.into_iter().map(move |concept| Named {
                route,
                concept,
                is_by_pattern: is_by_pattern(concept),
                format,
            })
        })
    }

    pub fn typed_output(&self, named: &Named<'_>) -> Result<TypedOutput, Invalid> {
        self.compile_typed(named.route, named.format, named.concept)
    }

    fn compile_typed(&self, route: &Route, format: Format, node: &ConceptNode) -> Result<TypedOutput, Invalid> {
        let (concept, catalog) = node.record().zip(node.catalog()).ok_or_else(|| invalid!("{} is unknown", node.id))?;
        let registries = &self.settings.registries;
        let registry = registries.for_input(route.schema_registry.as_deref()).ok_or("the route has no registry")?;
        let plan = Plan::compile(&route.as_written(concept), catalog, format)?;
        let subject = self.subject_of(route, &plan.full_name);
        let schema = Arc::new(RouteSchema::new(subject, format, plan.schema.clone(), route.register != Some(false)));
        Ok(TypedOutput {
            plan,
            registry_name: registries.0[registry].name.clone(),
            is_in_glue: self.writes_to_glue(route),
            registration: SchemaRef { registry, question: Question::Registration(schema.clone()) },
            prospect: SchemaRef { registry, question: Question::Prospect(schema.clone()) },
            schema,
        })
    }

    fn writes_to_glue(&self, route: &Route) -> bool {
        let registries = &self.settings.registries;
        let registry = registries.for_input(route.schema_registry.as_deref());
        registry.is_some_and(|registry| registries.0[registry].framing == Framing::Glue)
    }

    /// Confluent's `TopicNameStrategy` where a topic can have one schema only, and else its `TopicRecordNameStrategy`.
    /// Glue's serializers name a topic's one schema after the topic alone.
    fn subject_of(&self, route: &Route, full_name: &str) -> String {
        let is_alone = || self.settings.routes.iter().filter(|other| other.topic == route.topic).count() == 1;
        match (&route.subject, route.concept.as_slice()) {
            (Some(subject), _) => subject.clone(),
            (None, [only]) if !only.as_str().ends_with('*') && is_alone() => {
                format!("{}{}", route.topic, if self.writes_to_glue(route) { "" } else { "-value" })
            }
            (None, _) => format!("{}-{full_name}", route.topic),
        }
    }

    /// A warning for each subject that would get the schemas of several concepts or formats, as if they were versions.
    pub(super) fn shared_subjects(&self) -> Vec<String> {
        let mut users = BTreeMap::<_, Vec<Named<'_>>>::new();
        for named in self.named_by_typed_routes() {
            let Ok(full_name) = crate::typed::full_name(named.concept.id.as_str()) else { continue };
            let registry = self.settings.registries.for_input(named.route.schema_registry.as_deref());
            users.entry((registry, self.subject_of(named.route, &full_name))).or_default().push(named);
        }
        let warning = |((_, subject), users): ((_, String), Vec<Named<'_>>)| {
            let first = users.first()?;
            let other =
                users.iter().find(|one| (one.concept.place, one.format) != (first.concept.place, first.format))?;
            let [first, other] = [first, other]
                .map(|one| format!("{} as {} from route `{}`", one.concept.id, one.format, one.route.name));
            Some(format!("the subject {} gets {first} and {other}, and a registry may refuse one", excerpt(&subject)))
        };
        users.into_iter().filter_map(warning).collect()
    }
}
