//! Finding the concept for some words, and agreeing on aliases.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Answer, ApiError, Call, Operation, page::Limit};
use crate::{
    catalog::Kind,
    ids::Digest,
    resolver::{self, Acceptance, MAX_TEXT, MatchedBy, Offer, Query, Reference, Resolution, ResolutionStatus},
};

pub fn operations() -> Vec<Operation> {
    let summary = "Turn words into a concept, or abstain with candidates";
    vec![
        Operation::get("/v1/resolve", "resolve", summary, resolve).may_answer(&[404, 409]),
        Operation::post("/v1/resolve", "resolveBody", summary, resolve)
            .may_answer(&[404, 409])
            .example(json!({"text": "Archiva esta conversación"})),
        Operation::post("/v1/negotiate", "negotiate", "Agree on a profile, snapshots and compact aliases", negotiate)
            .may_answer(&[409])
            .example(json!({"semanticOffer": {"profiles": [resolver::PROFILE], "compactAliases": true}})),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Question {
    /// A label, notation, reviewed expression or id. With `r`, it may be a compact alias.
    #[serde(alias = "expression")]
    #[schemars(length(max = MAX_TEXT))]
    text: String,
    /// Consider only concepts of this kind.
    kind: Option<Kind>,
    /// Take labels and expressions of this language alone as a result.
    language: Option<String>,
    /// The digest that an alias is bound to.
    r: Option<Digest>,
    /// The most candidates to give.
    #[serde(default = "five")]
    limit: Limit,
}

fn five() -> Limit {
    Limit(5)
}

fn resolve(call: &Call, Question { text, kind, language, r, limit }: Question) -> Answer<Resolution> {
    if text.chars().count() > MAX_TEXT {
        return Err(ApiError::invalid(format!("`text` is over {MAX_TEXT} characters")));
    }
    let vocabulary = call.vocabulary(r)?;
    let resolve = |text| call.resolver().resolve(Query { text, kind, language: language.as_deref(), limit: limit.0 });
    // Under a digest a number is an alias. Without one it can only be a notation, or else an alias that lacks it.
    let resolution = resolve(&text);
    let Some(alias) =
        text.trim().parse().ok().filter(|_| r.is_some() || resolution.status == ResolutionStatus::UnknownExpression)
    else {
        return Ok(resolution);
    };
    let resolution = resolve(vocabulary.concept(&Reference::Alias(alias))?.1.id.as_str());
    Ok(Resolution { matched_by: resolution.matched_by.and(Some(MatchedBy::Alias)), ..resolution })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Offered {
    semantic_offer: Offer,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Accepted {
    semantic_accept: Acceptance,
}

fn negotiate(call: &Call, offered: Offered) -> Answer<Accepted> {
    Ok(Accepted { semantic_accept: resolver::negotiate(call.policy(), &offered.semantic_offer, call.now)? })
}
