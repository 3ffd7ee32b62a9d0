//! Why snapshots and settings make no policy.

use crate::ids::{ConceptId, Invalid};

#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    #[error("concept {id} of {authority}: {cause}")]
    Concept { id: ConceptId, authority: String, cause: Invalid },
    #[error("mapping {name}: {cause}")]
    Mapping { name: String, cause: Invalid },
    #[error(
        "an input has `wrap: {wanted}`, and no snapshot has such a wrapper{}",
        closest.as_ref().map(|near| format!(": did you mean `{near}`?")).unwrap_or_default()
    )]
    UnknownWrapper { wanted: String, closest: Option<String> },
    #[error("`wrap: {wanted}` is ambiguous: write `{first}` or `{second}`")]
    AmbiguousWrapper { wanted: String, first: String, second: String },
    #[error("wrapper {wrapper}: `each` takes a path into `data`, not `{written}`")]
    EachOutsideData { wrapper: String, written: String },
}
