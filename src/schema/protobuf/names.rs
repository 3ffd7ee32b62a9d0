//! Which type a name means, by Protobuf's scopes.

use std::collections::HashMap;

use super::plan::Kind;

/// A package, a message or an enum. The default is the root.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Scope(usize);

/// A type, and the place of the file that declares it.
pub type Declared = (Kind, usize);

pub struct Names<'a> {
    members: HashMap<(Scope, &'a str), Scope>,
    /// Each scope's parent, and its type unless it is a package.
    scopes: Vec<(Option<Scope>, Option<Declared>)>,
}

impl<'a> Names<'a> {
    pub fn new() -> Self {
        Self { members: HashMap::new(), scopes: vec![(None, None)] }
    }

    /// None if the name is taken. Only a package, for which `declared` is None, may be added again.
    pub fn add(&mut self, parent: Scope, name: &'a str, declared: Option<Declared>) -> Option<Scope> {
        let fresh = Scope(self.scopes.len());
        let scope = *self.members.entry((parent, name)).or_insert(fresh);
        if scope == fresh {
            self.scopes.push((Some(parent), declared));
        }
        (scope == fresh || declared.or(self.scopes[scope.0].1).is_none()).then_some(scope)
    }

    /// The innermost type of this name around `scope`, among the files that are `seen`.
    pub fn find(&self, name: &str, scope: Scope, seen: &[bool]) -> Option<Kind> {
        let (name, scope) = name.strip_prefix('.').map_or((name, scope), |full| (full, Scope::default()));
        if name.len() > MAX_NAME_BYTES {
            return None;
        }
        std::iter::successors(Some(scope), |scope| self.scopes[scope.0].0).find_map(|outer| {
            let found = name.split('.').try_fold(outer, |scope, part| self.members.get(&(scope, part)).copied())?;
            self.scopes[found.0].1.filter(|(_, file)| seen[*file]).map(|(kind, _)| kind)
        })
    }
}

/// Of a type's full name, which each type in it repeats.
pub const MAX_NAME_BYTES: usize = 1024;
