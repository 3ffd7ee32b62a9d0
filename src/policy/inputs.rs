//! For each input, the registry that its schema ids belong to and the wrapper that it needs.

use std::{cell::LazyCell, collections::BTreeSet};

use foldhash::HashMap;

use super::{AuthorityTrust, CompileError, Dedupe, Input, Order, Route, Settings};
use crate::{
    catalog::{Mapping, Wrapper},
    expr::{Binding, Field},
    ids::closest,
    schema::{Path, Step},
    trust::Authority,
};

pub(super) struct Inputs {
    compiled_inputs: Vec<CompiledInput>,
    by_topic: HashMap<String, usize>,
    /// For a topic that is no input, as in `explain`.
    default: CompiledInput,
}

#[derive(Default)]
pub struct CompiledInput {
    pub registry: Option<usize>,
    pub wrapping: Option<Result<Wrapping, Unverified>>,
    pub order: Order,
    pub dedupe: Option<Dedupe>,
}

/// A wrapper that no snapshot has, and that may be an unverified authority's. The policy compiles all the same, as an
/// input's need of a wrapper must not keep a stolen key in force.
pub struct Unverified {
    pub authority: String,
    pub wrapper: String,
}

#[derive(Clone)]
pub struct Wrapping {
    pub authority: usize,
    pub record: Wrapper,
    /// `AUTHORITY#ID`.
    pub name: String,
    pub each: Vec<Path>,
    /// What it, any mapping or any route reads under `parent`, as far as the first `[*]`.
    pub parent_paths: Vec<Path>,
    /// Whether one of its attributes reads `schema.subject`.
    pub reads_subject: bool,
    pub revoked: bool,
}

impl Inputs {
    pub fn compile(
        settings: &Settings,
        authorities: &[Authority],
        trusts: &[AuthorityTrust],
    ) -> Result<Self, CompileError> {
        let parent_paths = LazyCell::new(|| {
            let mappings = authorities.iter().flat_map(|one| &one.snapshot).flat_map(|one| &one.content.mappings);
            let of_inputs = settings.inputs.iter().flat_map(Input::bindings).flat_map(Binding::fields);
            let of_config = settings.routes.iter().flat_map(Route::fields).chain(of_inputs);
            parent_paths(mappings.flat_map(Mapping::fields).chain(of_config))
        });
        let compiled_input = |input: &Input| {
            Ok(CompiledInput {
                registry: settings.registries.for_input(input.schema_registry.as_deref()),
                wrapping: input
                    .wrap
                    .as_deref()
                    .map(|wanted| wrapping(wanted, input, authorities, trusts, &|| &parent_paths))
                    .transpose()?,
                order: input.order.clone(),
                dedupe: input.dedupe.clone(),
            })
        };
        let topics =
            settings.inputs.iter().enumerate().rev().filter_map(|(place, input)| Some((input.topic.clone()?, place)));
        Ok(Self {
            compiled_inputs: settings.inputs.iter().map(compiled_input).collect::<Result<_, CompileError>>()?,
            by_topic: topics.collect(),
            default: compiled_input(&Input::default())?,
        })
    }

    pub fn all(&self) -> &[CompiledInput] {
        &self.compiled_inputs
    }

    /// Has elements take along what the same inputs read of their record under an earlier policy.
    pub fn note_also_for(&mut self, earlier: &Self) {
        for (ours, theirs) in self.compiled_inputs.iter_mut().zip(&earlier.compiled_inputs) {
            if let (Some(Ok(ours)), Some(Ok(theirs))) = (&mut ours.wrapping, &theirs.wrapping) {
                let paths: BTreeSet<_> = ours.parent_paths.iter().chain(&theirs.parent_paths).cloned().collect();
                ours.parent_paths = paths.into_iter().collect();
                ours.reads_subject |= theirs.reads_subject;
            }
        }
    }

    pub fn lack_a_wrapper(&self) -> bool {
        self.compiled_inputs.iter().any(|compiled_input| matches!(compiled_input.wrapping, Some(Err(_))))
    }

    /// An input that names the topic outranks a pattern.
    pub fn of(&self, topic: &str, settings: &Settings) -> &CompiledInput {
        let place =
            self.by_topic.get(topic).copied().or_else(|| settings.inputs.iter().position(|input| input.reads(topic)));
        place.map_or(&self.default, |place| &self.compiled_inputs[place])
    }
}

fn wrapping<'r>(
    wanted: &str,
    input: &Input,
    authorities: &[Authority],
    trusts: &[AuthorityTrust],
    read_elsewhere: &dyn Fn() -> &'r BTreeSet<Path>,
) -> Result<Result<Wrapping, Unverified>, CompileError> {
    let all = || {
        let snapshots = authorities.iter().enumerate().filter_map(|(place, one)| Some((place, one.snapshot.as_ref()?)));
        snapshots.flat_map(|(place, snapshot)| snapshot.content.wrappers.iter().map(move |record| (place, record)))
    };
    let full_name = |authority: usize, record: &Wrapper| format!("{}#{}", authorities[authority].id, record.id);
    let mut named: Vec<_> =
        all().filter(|(authority, record)| record.id == wanted || full_name(*authority, record) == wanted).collect();
    // An authority with no say on this topic must not be able to make the name ambiguous.
    let has_say = |(authority, _): &(usize, &Wrapper)| {
        input
            .topic
            .as_ref()
            .is_none_or(|topic| crate::ids::Pattern::any_matches(&authorities[*authority].scope.topics, topic))
    };
    if named.iter().any(has_say) {
        named.retain(has_say);
    }
    let (authority, record) = match named[..] {
        [one] => one,
        [] => {
            let may_have_it = |one: &&Authority| wanted.rsplit_once('#').is_none_or(|(owner, _)| owner == one.id);
            if let Some(authority) = authorities.iter().filter(may_have_it).find(|one| !one.is_verified()) {
                return Ok(Err(Unverified { authority: authority.id.clone(), wrapper: wanted.to_owned() }));
            }
            let closest = closest(wanted, all().map(|(_, record)| record.id.as_str())).map(str::to_owned);
            return Err(CompileError::UnknownWrapper { wanted: wanted.to_owned(), closest });
        }
        [first, second, ..] => {
            let (first, second) = (full_name(first.0, first.1), full_name(second.0, second.1));
            return Err(CompileError::AmbiguousWrapper { wanted: wanted.to_owned(), first, second });
        }
    };
    let name = full_name(authority, record);
    let path = |written: &String| match written.parse() {
        Ok(Field::Data(path)) if !path.0.contains(&Step::Each) => Ok(path),
        _ => Err(CompileError::EachOutsideData { wrapper: name.clone(), written: written.clone() }),
    };
    let each = record.each.as_slice().iter().map(path).collect::<Result<_, _>>()?;
    // Finding those paths means reading every mapping, and only elements have a parent.
    let read_elsewhere = if record.each.is_empty() { &BTreeSet::new() } else { read_elsewhere() };
    let revoked = trusts[authority].revokes(&record.id).is_some();
    Ok(Ok(Wrapping { revoked, ..Wrapping::new(authority, record.clone(), name, each, read_elsewhere) }))
}

impl Wrapping {
    /// `read_elsewhere` are the paths under `parent` of mappings and routes.
    pub fn new(
        authority: usize,
        record: Wrapper,
        name: String,
        each: Vec<Path>,
        read_elsewhere: &BTreeSet<Path>,
    ) -> Self {
        let fields: Vec<_> = record.attributes.values().flat_map(Binding::fields).collect();
        let reads_subject = fields.contains(&Field::SchemaSubject);
        let own = parent_paths(fields.into_iter());
        Self {
            reads_subject,
            authority,
            record,
            name,
            each,
            parent_paths: own.union(read_elsewhere).cloned().collect(),
            revoked: false,
        }
    }

    /// How it makes this field, if that is one of its attributes.
    pub fn binding_of(&self, field: &Field) -> Option<&Binding> {
        if let Field::Attribute(name) = field { self.record.attributes.get(name) } else { None }
    }
}

fn parent_paths(fields: impl Iterator<Item = Field>) -> BTreeSet<Path> {
    let of_parent = fields.filter(|field| matches!(field, Field::Parent(_)));
    of_parent.filter_map(|field| field.segments()[0].path().cloned()).collect()
}
