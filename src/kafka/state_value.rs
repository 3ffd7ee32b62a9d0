//! A value on the state topic: a JSON object with a `format`.

use serde::{Deserialize, de::DeserializeOwned};

/// Its message follows the record's name.
#[derive(Debug, thiserror::Error)]
pub(super) enum UnreadableValue {
    #[error("is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error("has format {0}, which needs a later semroute")]
    LaterFormat(u32),
}

pub(super) fn read_value<T: DeserializeOwned>(value: &[u8]) -> Result<T, UnreadableValue> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    match serde_json::from_slice::<Versioned>(value)?.format {
        1 => Ok(serde_json::from_slice(value)?),
        format => Err(UnreadableValue::LaterFormat(format)),
    }
}
