//! What a catalog's tests ask of whoever can reach schema registries.

use std::{collections::BTreeSet, path::Path};

use crate::{
    catalog::Diagnostics,
    policy::Input,
    schema::{Registries, SchemaSource},
};

/// A catalog with a test that needs a registry.
pub struct RegistryNeed<'n> {
    pub folder: &'n Path,
    pub authority: &'n str,
    /// The registries that its `allowedSchemas` name.
    pub names: &'n BTreeSet<String>,
    /// The bases of the registry URLs that its events have as `dataschema`.
    pub urls: &'n BTreeSet<String>,
}

pub struct TestRegistries {
    pub registries: Registries,
    /// None where no config tells them.
    pub inputs: Option<Vec<Input>>,
    /// It blocks until it has an answer.
    pub source: Box<dyn SchemaSource>,
}

pub trait RegistryFinder {
    /// None if no registry is at hand. The inner error tells why one that is at hand cannot be used.
    fn find(&self, need: &RegistryNeed<'_>) -> anyhow::Result<Result<Option<TestRegistries>, Diagnostics>>;
}

/// What a registry does to a check if it is at hand, and cannot be used or does not answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outage {
    Fails,
    SkipsTests,
}

/// For the packs, whose tests need no registry.
pub struct NoRegistries;

impl RegistryFinder for NoRegistries {
    fn find(&self, _: &RegistryNeed<'_>) -> anyhow::Result<Result<Option<TestRegistries>, Diagnostics>> {
        Ok(Ok(None))
    }
}
