//! A snapshot's rules, told apart by what they say and not by what they are called.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    catalog::{Content, LinkRelation},
    ids::{Digest, Invalid},
    trust::Snapshot,
};

const PRINT_BYTES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum RecordKind {
    Concept = 1,
    Mapping = 2,
    Link = 3,
    /// An `incompatible` link, whose removal opens a way.
    Veto = 4,
    Wrapper = 5,
}

/// A record's kind, and a digest of all in it that bears on an event's meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Print([u8; PRINT_BYTES]);

impl Print {
    fn of(kind: RecordKind, decisive: impl Serialize) -> Self {
        let digest = Digest::of(serde_json::to_vec(&decisive).expect("a record is JSON"));
        Self(std::array::from_fn(|place| if place == 0 { kind as u8 } else { digest.0[place - 1] }))
    }

    pub fn is(self, kind: RecordKind) -> bool {
        self.0[0] == kind as u8
    }

    pub fn is_of_a_link(self) -> bool {
        self.is(RecordKind::Link) || self.is(RecordKind::Veto)
    }
}

impl TryFrom<String> for Print {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        let mut bytes = [0; PRINT_BYTES];
        hex::decode_to_slice(text, &mut bytes).map(|()| Self(bytes)).map_err(|_| "a print is 32 hex digits".into())
    }
}

impl From<Print> for String {
    fn from(print: Print) -> Self {
        hex::encode(print.0)
    }
}

/// The prints of a snapshot's records. It tells an instance without that snapshot which records have changed since.
#[derive(Debug)]
pub struct Outline {
    pub digest: Digest,
    /// Sorted.
    prints: Vec<[u8; PRINT_BYTES]>,
}

impl Outline {
    /// None unless these are the bytes of the outline with that digest.
    pub fn read(bytes: &[u8], digest: Digest) -> Option<Self> {
        (Digest::of(bytes) == digest).then(|| Self { digest, prints: bytes.as_chunks().0.to_vec() })
    }

    pub fn bytes(&self) -> &[u8] {
        self.prints.as_flattened()
    }

    pub fn has(&self, print: Print) -> bool {
        self.prints.binary_search(&print.0).is_ok()
    }

    pub fn prints(&self) -> impl Iterator<Item = Print> {
        self.prints.iter().copied().map(Print)
    }
}

/// A snapshot, with a print for each record of its lists.
#[derive(Debug)]
pub struct Rules {
    pub snapshot: Arc<Snapshot>,
    pub concepts: Vec<Print>,
    pub mappings: Vec<Print>,
    pub links: Vec<Print>,
    pub wrappers: Vec<Print>,
    pub outline: Arc<Outline>,
}

impl Rules {
    pub fn of(snapshot: Arc<Snapshot>) -> Self {
        fn each<T>(records: &[T], print: impl Fn(&T) -> Print) -> Vec<Print> {
            records.iter().map(print).collect()
        }
        let content = &snapshot.content;
        let concepts = each(&content.concepts, |one| {
            Print::of(RecordKind::Concept, (&one.id, one.status, &one.relations, &one.properties))
        });
        let mappings = each(&content.mappings, |one| {
            let effect = (&one.concept, one.relation, &one.declared, one.ignore);
            Print::of(RecordKind::Mapping, (&one.conditions, effect, &one.bind))
        });
        let links = each(&content.links, |one| {
            let kind = if one.relation == LinkRelation::Incompatible { RecordKind::Veto } else { RecordKind::Link };
            Print::of(kind, (&one.from, one.relation, &one.to))
        });
        // An input names its wrapper, so here the id counts.
        let wrappers = each(&content.wrappers, |one| {
            Print::of(RecordKind::Wrapper, (&one.id, one.each.as_slice(), &one.attributes))
        });
        let mut prints: Vec<_> =
            [&concepts, &mappings, &links, &wrappers].into_iter().flatten().map(|one| one.0).collect();
        prints.sort_unstable();
        prints.dedup();
        let outline = Arc::new(Outline { digest: Digest::of(prints.as_flattened()), prints });
        Self { snapshot, concepts, mappings, links, wrappers, outline }
    }

    /// Each record's id and print.
    pub fn records(&self) -> impl Iterator<Item = (&str, Print)> {
        let Content { concepts, mappings, links, wrappers, .. } = &self.snapshot.content;
        let ids = (concepts.iter().map(|one| one.id.as_str()))
            .chain(mappings.iter().map(|one| one.id.as_str()))
            .chain(links.iter().map(|one| one.id.as_str()))
            .chain(wrappers.iter().map(|one| one.id.as_str()));
        ids.zip([&self.concepts, &self.mappings, &self.links, &self.wrappers].into_iter().flatten().copied())
    }

    /// The prints that only revoked records have.
    pub fn revoked(&self, is_revoked: impl Fn(&str) -> bool) -> BTreeSet<Print> {
        let mut prints: BTreeSet<_> = self.records().filter(|(id, _)| is_revoked(id)).map(|(_, print)| print).collect();
        for (id, print) in self.records() {
            if prints.contains(&print) && !is_revoked(id) {
                prints.remove(&print);
            }
        }
        prints
    }

    /// The rules of an outline, put together from the records of other snapshots. None if those lack one.
    pub fn gather<'r>(outline: &Outline, others: impl Iterator<Item = &'r Self>) -> Option<Self> {
        fn take<T: Clone>(into: &mut Vec<T>, (records, prints): (&[T], &[Print]), wanted: &mut BTreeSet<Print>) {
            into.extend(
                records.iter().zip(prints).filter(|(_, print)| wanted.remove(print)).map(|(one, _)| one.clone()),
            );
        }
        let others: Vec<_> = others.collect();
        if !outline.prints().all(|print| others.iter().any(|other| other.outline.has(print))) {
            return None;
        }
        let (mut content, mut wanted) = (Content::default(), outline.prints().collect());
        for other in &others {
            let theirs = &other.snapshot.content;
            take(&mut content.concepts, (&theirs.concepts, &other.concepts), &mut wanted);
            take(&mut content.mappings, (&theirs.mappings, &other.mappings), &mut wanted);
            take(&mut content.links, (&theirs.links, &other.links), &mut wanted);
            take(&mut content.wrappers, (&theirs.wrappers, &other.wrappers), &mut wanted);
            for (name, text) in &theirs.schemas {
                content.schemas.entry(name.clone()).or_insert_with(|| text.clone());
            }
        }
        let manifest = others.first()?.snapshot.manifest.clone();
        Some(Self::of(Arc::new(Snapshot { manifest, content, signers: Vec::new(), file: Arc::default() })))
    }
}
