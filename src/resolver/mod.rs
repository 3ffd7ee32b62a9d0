//! From words to a concept, and compact aliases for concepts.
//!
//! Only a name that an authority has signed gives a result. Likeness gives candidates, and a candidate is never one.

mod lexical;
mod negotiation;
mod words;

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::Serialize;

use self::lexical::Lexical;
pub use self::{
    negotiation::{Acceptance, Offer, PROFILE, Reference, Refusal, Vocabulary, negotiate},
    words::normalize,
};
use crate::{
    catalog::{Concept, Kind, LinkRelation, Status},
    ids::{ConceptId, Prefixes},
    policy::Policy,
};

/// The longest text worth resolving, in characters. Ranking reads no further.
pub const MAX_TEXT: usize = 1000;

/// Scores concepts by their likeness to a text. Whatever it says, hard negatives are still heeded.
pub trait CandidateSource: Send + Sync {
    /// Each concept at most once, with a score between 0 and 1 and the phrase that earned it.
    fn suggest(&self, text: &str) -> Vec<(ConceptId, f32, &str)>;
}

/// An index over some concepts. Build it once, and ask it often.
pub struct Resolver {
    entries: BTreeMap<ConceptId, Entry>,
    /// By normalized text.
    names: HashMap<String, Vec<Name>>,
    /// Other ids for a concept. Like all ids, they compare as written.
    aliases: HashMap<String, Vec<ConceptId>>,
    sources: Vec<Box<dyn CandidateSource>>,
}

struct Entry {
    kind: Kind,
    label: Option<String>,
    /// Normalized.
    hard_negatives: Vec<String>,
    /// Its successors that mean exactly the same.
    replaced_by: Vec<ConceptId>,
}

struct Name {
    concept: ConceptId,
    by: MatchedBy,
    language: Option<String>,
}

/// Which of a concept's names the text is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum MatchedBy {
    Id,
    Notation,
    Label,
    Expression,
    Alias,
}

/// What to look for, beyond the words.
#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    pub text: &'a str,
    pub kind: Option<Kind>,
    /// Labels and expressions of other languages give no result. `es` and `es-MX` count as one language.
    pub language: Option<&'a str>,
    /// The most candidates to give.
    pub limit: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Resolution {
    pub status: ResolutionStatus,
    /// Null unless the status is `resolved`.
    pub concept: Option<ConceptId>,
    pub matched_by: Option<MatchedBy>,
    /// The language of the label or expression that matched.
    pub language: Option<String>,
    /// The likeliest first, for a person to choose from. Empty when there is a result.
    pub candidates: Vec<Candidate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Verdict")]
pub enum ResolutionStatus {
    Resolved,
    UnknownExpression,
    AmbiguousExpression,
}

/// A concept that looks like the text. It is never a result.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Candidate {
    pub concept: ConceptId,
    pub kind: Kind,
    pub label: Option<String>,
    /// Between 0 and 1. It orders the candidates of one answer, and is no probability.
    pub score: f64,
    /// The concept's phrase that is most like the text.
    pub resembles: String,
}

impl Resolver {
    pub fn new<'a>(concepts: impl IntoIterator<Item = &'a Concept>) -> Self {
        let concepts: Vec<_> = concepts.into_iter().collect();
        let mut names: HashMap<_, Vec<_>> = HashMap::new();
        for concept in &concepts {
            let notation = concept.notation.iter().map(|text| (MatchedBy::Notation, None, text));
            let labels = concept.labels.iter().map(|(language, text)| (MatchedBy::Label, Some(language), text));
            let expressions = concept.expressions.iter().flat_map(|(language, texts)| {
                texts.iter().map(move |text| (MatchedBy::Expression, Some(language), text))
            });
            for (by, language, text) in notation.chain(labels).chain(expressions) {
                let name = Name { concept: concept.id.clone(), by, language: language.cloned() };
                names.entry(normalize(text)).or_default().push(name);
            }
        }
        names.remove("");
        Self {
            entries: concepts.iter().map(|concept| (concept.id.clone(), Entry::of(concept))).collect(),
            names,
            aliases: HashMap::new(),
            sources: vec![Box::new(Lexical::new(&concepts))],
        }
    }

    /// Takes each concept's prefixed ids as aliases.
    pub fn with_prefixes(mut self, prefixes: &Prefixes) -> Self {
        for id in self.entries.keys() {
            for (prefix, start) in &prefixes.0 {
                if let Some(rest) = id.as_str().strip_prefix(start) {
                    self.aliases.entry(format!("{prefix}:{rest}")).or_default().push(id.clone());
                }
            }
        }
        self
    }

    /// Over the concepts in force. An id that is exactly linked to one is its alias.
    pub fn of_policy(policy: &Policy) -> Self {
        let mut resolver = Self::new(policy.concepts().map(|(_, concept)| concept));
        for snapshot in policy.authorities().iter().filter_map(|authority| authority.snapshot.as_deref()) {
            let links = snapshot.content.links.iter().map(|link| (&link.from, link.relation, &link.to));
            let relations = snapshot.content.concepts.iter().flat_map(|concept| {
                concept.relations.iter().map(move |(relation, other)| (other, relation, &concept.id))
            });
            for (from, relation, to) in links.chain(relations) {
                if relation == LinkRelation::ExactMatch
                    && !policy.is_concept_revoked(from.as_str())
                    && policy.is_exactly(from.as_str(), to.as_str())
                {
                    resolver.aliases.entry(from.to_string()).or_default().push(to.clone());
                }
            }
        }
        resolver
    }

    pub fn resolve(&self, query: Query<'_>) -> Resolution {
        let mut hits = self.exact(query);
        if hits.len() > 1 {
            let named: Vec<_> = hits.iter().map(|hit| hit.0).collect();
            let replaced = |id: &ConceptId| self.entries[id].replaced_by.iter().any(|next| named.contains(&next));
            // In a cycle of successors all are replaced, and none is the answer.
            if !named.iter().all(|id| replaced(id)) {
                hits.retain(|hit| !replaced(hit.0));
            }
        }
        let abstain =
            |status, candidates| Resolution { status, concept: None, matched_by: None, language: None, candidates };
        match hits[..] {
            [] => abstain(ResolutionStatus::UnknownExpression, self.rank(query.text, query.kind, query.limit)),
            [(concept, by, language)] => Resolution {
                status: ResolutionStatus::Resolved,
                concept: Some(concept.clone()),
                matched_by: Some(by),
                language: language.map(str::to_owned),
                candidates: Vec::new(),
            },
            _ => {
                let candidates =
                    hits.iter().take(query.limit).map(|hit| self.candidate(hit.0.clone(), 1.0, query.text));
                abstain(ResolutionStatus::AmbiguousExpression, candidates.collect())
            }
        }
    }

    /// The concepts that look like the text, the likeliest first. The text may be a sentence or a name such as
    /// `vendorC.chat.putAway`. A concept that lists it as a hard negative is left out.
    pub fn rank(&self, text: &str, kind: Option<Kind>, limit: usize) -> Vec<Candidate> {
        let text = text.char_indices().nth(MAX_TEXT).map_or(text, |(end, _)| &text[..end]);
        let normalized = normalize(text);
        let mut scored: Vec<_> = self.sources.iter().flat_map(|source| source.suggest(text)).collect();
        scored.retain(|(id, ..)| self.admits(id, kind, &normalized));
        scored.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        let mut seen = std::collections::HashSet::new();
        let best = scored.into_iter().filter(|(id, ..)| seen.insert(id.clone())).take(limit);
        best.map(|(id, score, phrase)| self.candidate(id, score, phrase)).collect()
    }

    /// The concepts of which the text is a name, each once.
    fn exact(&self, query: Query<'_>) -> Vec<(&ConceptId, MatchedBy, Option<&str>)> {
        let (written, normalized) = (query.text.trim(), normalize(query.text));
        let spoken = |name: &&Name| match (query.language, &name.language) {
            (Some(wanted), Some(language)) => primary(wanted).eq_ignore_ascii_case(primary(language)),
            _ => true,
        };
        let names = self.names.get(&normalized).into_iter().flatten().filter(spoken);
        let in_order: [Vec<_>; 3] = [
            self.entries.get_key_value(written).map(|(id, _)| (id, MatchedBy::Id, None)).into_iter().collect(),
            names.map(|name| (&name.concept, name.by, name.language.as_deref())).collect(),
            self.aliases.get(written).into_iter().flatten().map(|id| (id, MatchedBy::Alias, None)).collect(),
        ];
        let admitted = in_order.into_iter().map(|mut hits| {
            hits.retain(|hit| self.admits(hit.0, query.kind, &normalized));
            hits.sort_by_key(|hit| hit.0);
            hits.dedup_by_key(|hit| hit.0);
            hits
        });
        admitted.into_iter().find(|hits| !hits.is_empty()).unwrap_or_default()
    }

    fn admits(&self, id: &ConceptId, kind: Option<Kind>, normalized: &str) -> bool {
        self.entries.get(id).is_some_and(|entry| {
            kind.is_none_or(|kind| kind == entry.kind) && !entry.hard_negatives.iter().any(|text| text == normalized)
        })
    }

    fn candidate(&self, concept: ConceptId, score: f32, resembles: &str) -> Candidate {
        let Entry { kind, label, .. } = &self.entries[&concept];
        let score = (f64::from(score) * 1000.0).round() / 1000.0;
        Candidate { kind: *kind, label: label.clone(), concept, score, resembles: resembles.to_owned() }
    }
}

impl Entry {
    fn of(concept: &Concept) -> Self {
        let relations = &concept.relations;
        let is_exact =
            |id: &&ConceptId| concept.status == Status::Deprecated && relations.exact_match.as_slice().contains(id);
        Self {
            kind: concept.kind,
            label: label(concept).map(str::to_owned),
            hard_negatives: concept.hard_negatives.values().flatten().map(|text| normalize(text)).collect(),
            replaced_by: relations.superseded_by.as_slice().iter().filter(is_exact).cloned().collect(),
        }
    }
}

/// The label to show: the English one, or else any.
pub fn label(concept: &Concept) -> Option<&str> {
    concept.labels.get("en").or_else(|| concept.labels.values().next()).map(String::as_str)
}

fn primary(language: &str) -> &str {
    language.split(['-', '_']).next().unwrap_or(language)
}

#[cfg(test)]
mod tests;
