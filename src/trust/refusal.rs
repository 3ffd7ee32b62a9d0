//! Why a signed file was not accepted.

use serde_json::error::Category;

use crate::ids::excerpt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Unreadable,
    TooLarge,
    Truncated,
    Malformed,
    WrongType,
    SignatureInvalid,
    ThresholdNotMet,
    FormatUnknown,
    WrongAuthority,
    DigestMismatch,
    Rollback,
    SequenceConflict,
    Expired,
    Premature,
    Unusable,
}

impl Cause {
    pub fn code(self) -> &'static str {
        match self {
            Self::Unreadable => "unreadable",
            Self::TooLarge => "too_large",
            Self::Truncated => "truncated",
            Self::Malformed => "malformed",
            Self::WrongType => "wrong_type",
            Self::SignatureInvalid => "signature_invalid",
            Self::ThresholdNotMet => "threshold_not_met",
            Self::FormatUnknown => "format_unknown",
            Self::WrongAuthority => "wrong_authority",
            Self::DigestMismatch => "digest_mismatch",
            Self::Rollback => "rollback",
            Self::SequenceConflict => "sequence_conflict",
            Self::Expired => "expired",
            Self::Premature => "premature",
            Self::Unusable => "unusable",
        }
    }

    pub fn because(self, detail: impl Into<String>) -> Refusal {
        Refusal { cause: self, detail: detail.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{detail} ({})", cause.code())]
pub struct Refusal {
    pub cause: Cause,
    pub detail: String,
}

impl Refusal {
    /// For JSON that is not the `expected` kind of thing.
    pub(super) fn of_json(expected: &str, error: &serde_json::Error) -> Self {
        match error.classify() {
            Category::Eof => {
                Cause::Truncated.because("it is empty or ends early: it was cut short, or is being written")
            }
            _ => Cause::Malformed.because(format!("it is no {expected}: {}", excerpt(&error.to_string()))),
        }
    }

    pub fn too_large(limit: usize) -> Self {
        Cause::TooLarge.because(format!("it is larger than the limit of {} MiB", limit >> 20))
    }

    /// Whether other keys might have accepted the file.
    pub fn is_about_keys(&self) -> bool {
        matches!(self.cause, Cause::SignatureInvalid | Cause::ThresholdNotMet)
    }
}
