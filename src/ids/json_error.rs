//! What a `serde_json::Error` says only in its message. `classify` gives one category for all faults of syntax and one
//! for all faults of data, so the message has to be read, and this is the one place that does so.

use serde_json::Error;

/// Whether the JSON nests deeper than the parser follows.
pub fn is_too_deep(error: &Error) -> bool {
    error.to_string().starts_with("recursion limit")
}

/// Whether the JSON has a field or a variant that the type does not know.
pub fn is_unknown_name(error: &Error) -> bool {
    error.to_string().starts_with("unknown ")
}

/// The message, without the line and column at its end.
pub fn without_position(error: &Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(&*message, |(start, _)| start).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::Outcome;

    #[test]
    fn serde_json_still_words_its_errors_so() {
        let deep = serde_json::from_str::<serde_json::Value>(&"[".repeat(200)).unwrap_err();
        let unknown = serde_json::from_str::<Outcome>(r#""lost""#).unwrap_err();
        assert_eq!([&deep, &unknown].map(is_too_deep), [true, false]);
        assert_eq!([&deep, &unknown].map(is_unknown_name), [false, true]);
        assert_eq!(without_position(&deep), "recursion limit exceeded");
    }
}
