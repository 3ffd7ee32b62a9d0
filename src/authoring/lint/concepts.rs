//! Concepts, and the claims that relate them.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Lint, written};
use crate::{
    catalog::{LinkRelation, Site, Status, Written},
    ids::excerpt,
};

/// A link, or one entry of a concept's `relations`.
struct Claim<'c> {
    from: &'c str,
    relation: LinkRelation,
    to: &'c str,
    site: &'c Site,
}

impl<'c> Lint<'c> {
    pub(super) fn concepts(&mut self) {
        let mut notations = HashMap::new();
        for Written { record: concept, site } in &self.catalog.concepts {
            if let Some(notation) = &concept.notation
                && let Some(first) = notations.insert(notation, site)
            {
                let first = self.catalog.file_and_line(first);
                let message = format!("the concept at {first} has the notation `{}` too", excerpt(notation));
                self.warn(site, &["notation"], message, "`resolve` cannot tell them apart: change one");
            }
            if concept.status == Status::Stable && concept.definition.values().all(|text| text.trim().is_empty()) {
                self.warn(site, &["id"], "this stable concept has no definition", "add `definition: {en: …}`");
            }
            if concept.status != Status::Deprecated && !concept.relations.superseded_by.is_empty() {
                let help = "only a deprecated concept is replaced: say `status: deprecated`";
                self.warn(site, &["status"], "this concept is superseded and not deprecated", help);
            }
            for (name, property) in &concept.properties {
                self.property(property, site, &["properties", name]);
                self.classification(property, site, &["properties", name], false);
            }
            self.encoding(concept, site);
            let revision = concept.governance.as_ref().and_then(|governance| governance.get("recordRevision"));
            if revision.is_some_and(|revision| !revision.is_u64()) {
                let help = "write a whole number with no quotes, such as `2`";
                self.error(site, &["governance", "recordRevision"], "`sign` cannot compare this revision", help);
            }
        }
    }

    pub(super) fn claims(&mut self) {
        let relations = self.catalog.concepts.iter().flat_map(|Written { record, site }| {
            let from = record.id.as_str();
            record.relations.iter().map(move |(relation, to)| Claim { from, relation, to: to.as_str(), site })
        });
        let links = self.catalog.links.iter().map(|Written { record, site }| Claim {
            from: record.from.as_str(),
            relation: record.relation,
            to: record.to.as_str(),
            site,
        });
        let claims: Vec<_> = relations.chain(links).collect();
        let of = |relation| claims.iter().filter(move |claim| claim.relation == relation && claim.from != claim.to);
        for claim in claims.iter().filter(|claim| claim.from == claim.to) {
            self.refuse(claim, "this relates a concept to itself".to_owned(), "name the other concept, or remove it");
        }
        let incompatible: HashSet<_> =
            of(LinkRelation::Incompatible).flat_map(|claim| [(claim.from, claim.to), (claim.to, claim.from)]).collect();
        for claim in of(LinkRelation::ExactMatch) {
            let kind = |id| self.known.get(id).map(|concept| concept.kind);
            if let (Some(from), Some(to)) = (kind(claim.from), kind(claim.to))
                && from != to
            {
                let message =
                    format!("concepts of the kinds `{}` and `{}` cannot be the same", written(from), written(to));
                self.refuse(claim, message, "say `closeMatch`, or mend a kind");
            } else if incompatible.contains(&(claim.from, claim.to)) {
                let help = "`incompatible` wins: remove the claim that is wrong";
                self.warn(claim.site, &["relations", "exactMatch"], "these two are also called incompatible", help);
            }
        }
        let forward = |claim: &'_ Claim<'c>| (claim.from, claim.to);
        self.cycles("supersedes", of(LinkRelation::SupersededBy).map(|claim| (forward(claim), claim)).collect());
        let broader = of(LinkRelation::Broader).map(|claim| (forward(claim), claim));
        let narrower = of(LinkRelation::Narrower).map(|claim| ((claim.to, claim.from), claim));
        self.cycles("is broader than", broader.chain(narrower).collect());
    }

    fn refuse(&mut self, claim: &Claim<'_>, message: String, help: &str) {
        let relation = written(claim.relation);
        let path: &[&str] = if claim.site.node.get("to").is_some() { &["to"] } else { &["relations", &relation] };
        self.error(claim.site, path, message, help);
    }

    /// Refuses each claim that closes a cycle. The walk keeps its own stack, as a chain may be of any length.
    fn cycles(&mut self, verb: &str, edges: Vec<((&'c str, &'c str), &Claim<'c>)>) {
        let mut unwalked = BTreeMap::<_, Vec<_>>::new();
        for &((from, to), claim) in &edges {
            unwalked.entry(from).or_default().push((to, claim));
        }
        let mut on_path = HashSet::new();
        while let Some((start, next)) = unwalked.pop_first() {
            let mut path = vec![(start, next)];
            on_path.insert(start);
            while let Some((current, next)) = path.last_mut() {
                match next.pop() {
                    Some((to, claim)) if on_path.contains(to) => {
                        let (this, other) = (self.short(current), self.short(to));
                        let message = format!("this closes a cycle: `{this}` already {verb} `{other}`");
                        self.refuse(claim, message, "remove one claim of the cycle");
                    }
                    Some((to, _)) => {
                        if let Some(next) = unwalked.remove(to) {
                            on_path.insert(to);
                            path.push((to, next));
                        }
                    }
                    None => {
                        on_path.remove(*current);
                        path.pop();
                    }
                }
            }
        }
    }
}
