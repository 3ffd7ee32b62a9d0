//! Fields, conditions and bindings. There is no regex and no script, so whether two matches overlap can be decided.

mod binding;
mod condition;
mod convert;
mod decimal;
mod example;
mod field;
mod overlap;
mod reading;
mod steps;
mod time_format;
mod time_text;
mod witness;

#[cfg(test)]
mod tests;
#[cfg(test)]
mod time_tests;

pub use binding::{BindError, Binding};
pub use condition::{Condition, ConditionResult, Conditions, Literal, Test};
pub use convert::{PropertyType, push_json, shown, text_of};
pub use decimal::{Decimal, same_number};
pub use field::Field;
pub use overlap::overlaps;
pub use reading::{AtFaceValue, EventFields, Fields, Reading, RecordFields};
pub use time_text::is_rfc_3339;
