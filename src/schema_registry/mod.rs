//! Schema registries, and the cache in front of them.

mod answers;
mod cache;
mod client;
mod directory;
mod document;
mod for_tests;
#[cfg_attr(not(feature = "aws"), path = "glue/absent.rs")]
mod glue;
mod probe;
mod pull;
mod registry;
mod review;
mod route_schemas;
mod test_registries;
mod typed_copies;

pub use cache::SchemaCache;
pub use directory::folder_name;
pub use for_tests::RegistrySearch;
pub use pull::Pull;
pub use review::{allowed_subjects, check_mappings};
pub use route_schemas::{Standing, State, route_schemas};
pub use test_registries::*;
pub use typed_copies::TypedCopy;
