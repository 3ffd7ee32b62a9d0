//! Getting and searching concepts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Answer, Call, Operation,
    feeding::{RouteAnswer, answer_of, best_reaches},
    operation::NoQuery,
    page::{Cursor, Limit, Page},
    words::Words,
};
use crate::{
    catalog::{Concept, EventRelation, Kind, LinkRelation, Status},
    ids::ConceptId,
    policy::{Reach, Route},
    resolver::Reference,
    trust::Authority,
};

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/v1/concepts", "listConcepts", "Search the concepts in force", list),
        Operation::get("/v1/concepts/{id}", "getConcept", "Get a concept, with its links and routes", get)
            .may_answer(&[404]),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// Words that all occur in the id, notation, labels or expressions, in any letter case.
    q: Option<String>,
    kind: Option<Kind>,
    status: Option<Status>,
    /// The authority that defines them.
    authority: Option<String>,
    #[serde(default)]
    limit: Limit,
    cursor: Option<Cursor>,
}

/// A concept's record, as it was signed.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Concept", transform = open)]
struct Listed {
    #[serde(flatten)]
    record: Concept,
    authority: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ConceptDetail", transform = open)]
struct Detail {
    #[serde(flatten)]
    concept: Listed,
    /// The links in force from it, of any authority, those made of `relations` included.
    links: Vec<LinkFrom>,
    /// The routes that an exact mapping to it reaches.
    routes: Vec<String>,
    /// Every route that its events reach, also one that then holds or skips them.
    route_details: Vec<RouteDetail>,
    /// The path of each personal value, as in `lines.title`: also of those in a personal object, and of each `json`
    /// property that does not say `personal: false`.
    personal_properties: Vec<String>,
    /// The JSON Schema of its normalized payload.
    payload_schema: Value,
    /// The `dataschema` of its normalized events.
    dataschema: String,
}

/// A route as the config has it, and what it does with the events of an exact mapping.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = open)]
struct RouteDetail {
    #[serde(flatten)]
    config: Route,
    #[serde(flatten)]
    answer: RouteAnswer,
    /// The concept that the route names: this one, or one that it is linked to.
    through: ConceptId,
    triggers: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct LinkFrom {
    relation: LinkRelation,
    to: ConceptId,
}

/// A catalog's record refuses unknown keys, but an answer may gain some in a later release.
pub fn open(schema: &mut schemars::Schema) {
    schema.remove("additionalProperties");
    schema.remove("unevaluatedProperties");
}

fn listed((authority, concept): (&Authority, &Concept)) -> Listed {
    Listed { record: concept.clone(), authority: authority.id.clone() }
}

fn list(call: &Call, search: Search) -> Answer<Page<Listed>> {
    let words = Words::of(search.q.as_deref());
    let found = call.policy().concepts().filter(|(authority, concept)| {
        let names =
            concept.notation.iter().chain(concept.labels.values()).chain(concept.expressions.values().flatten());
        search.kind.is_none_or(|kind| kind == concept.kind)
            && search.status.is_none_or(|status| status == concept.status)
            && search.authority.as_ref().is_none_or(|id| *id == authority.id)
            && words.occur_in(|| {
                let short = call.in_force.config.prefixes.shorten(concept.id.as_str());
                names.fold(format!("{} {short}", concept.id), |text, name| text + " " + name)
            })
    });
    Ok(Page::of(found.map(|row| (row.1.id.as_str(), row)), search.cursor, search.limit, listed))
}

fn get(call: &Call, _: NoQuery) -> Answer<Detail> {
    let policy = call.policy();
    let (authority, concept) = call.vocabulary(None)?.concept(&Reference::Id(call.id.clone()))?;
    let id = concept.id.as_str();
    let detail = |reach: &Reach| {
        let route = &policy.settings().routes[reach.route];
        let triggers = call.in_force.config.triggers.iter().filter(|trigger| trigger.route == route.name);
        RouteDetail {
            config: route.clone(),
            answer: answer_of(policy, reach, EventRelation::ExactMatch),
            through: policy.node_at(reach.path.to).id.clone(),
            triggers: triggers.map(|trigger| trigger.name.clone()).collect(),
        }
    };
    let personal = concept.classification().into_iter().filter(|(_, is_personal)| *is_personal);
    Ok(Detail {
        route_details: policy.node(id).into_iter().flat_map(|node| best_reaches(policy, node)).map(detail).collect(),
        concept: listed((authority, concept)),
        links: policy.links_from(id).into_iter().map(|(relation, to)| LinkFrom { relation, to: to.clone() }).collect(),
        routes: policy.routes_of(id).into_iter().map(|index| policy.settings().routes[index].name.clone()).collect(),
        personal_properties: personal.map(|(path, _)| path).collect(),
        payload_schema: concept.payload_schema(),
        dataschema: concept.dataschema(),
    })
}
