//! Keeps values that may be personal out of causes.

use std::cell::Cell;

use crate::schema::Value;

thread_local! {
    /// A cause is worded deep inside a step or a conversion, which knows nothing of whose value it has.
    static IS_WITHHOLDING: Cell<bool> = const { Cell::new(false) };
}

/// If `is_personal`, the causes that `work` words name the kind of each value, and quote none.
#[inline]
pub fn withholding<T>(is_personal: bool, work: impl FnOnce() -> T) -> T {
    if !is_personal {
        return work();
    }
    let before = IS_WITHHOLDING.replace(true);
    let result = work();
    IS_WITHHOLDING.set(before);
    result
}

/// The same for work that seldom fails, and is then done again: only a failure asks `is_personal`.
#[inline]
pub fn failing_discreetly<T, E>(is_personal: impl FnOnce() -> bool, work: impl Fn() -> Result<T, E>) -> Result<T, E> {
    match work() {
        Err(_) if is_personal() => withholding(true, work),
        result => result,
    }
}

/// What stands for the value in a cause, if it may not be quoted.
pub(super) fn stand_in(value: &Value<'_>) -> Option<&'static str> {
    IS_WITHHOLDING.get().then(|| match value {
        Value::Number(_) => "a withheld number",
        Value::Bool(_) => "a withheld boolean",
        Value::Time(_) => "a withheld time",
        Value::Json(json) if json.starts_with('[') => "a withheld list",
        Value::Json(_) => "a withheld object",
        Value::Text(_) | Value::Bytes(_) | Value::Aliases(_) => "a withheld text",
    })
}
