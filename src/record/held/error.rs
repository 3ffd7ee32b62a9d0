//! Why a record of a holding topic is no entry.

use crate::ids::{Invalid, excerpt};

/// Its text is a clause about the record.
#[derive(Debug, thiserror::Error)]
pub enum EntryError {
    #[error("semroute did not write it: it does not end with `semroute.originals`")]
    Foreign,
    #[error("it has format {}, which needs a later semroute", excerpt(.0))]
    LaterFormat(String),
    #[error("it is damaged: it lacks the header `{0}`")]
    MissingHeader(&'static str),
    #[error("it is damaged: `{0}` cannot be read: {1}")]
    BadJson(&'static str, serde_json::Error),
    #[error("it is damaged: {0}")]
    BadOrigin(Invalid),
    #[error("it is damaged: it has been changed since semroute wrote it")]
    Changed,
    #[error("it is damaged")]
    Damaged,
}
