//! Fields, conditions and bindings. There is no regex and no script, so whether two matches overlap can be decided.

mod alternatives;
mod binding;
mod binding_syntax;
mod candidates;
mod case;
mod condition;
mod condition_syntax;
mod convert;
mod decimal;
mod example;
mod field;
mod overlap;
mod reading;
mod reshape;
mod steps;
mod time_format;
mod time_text;
mod unroll;
mod wildcard;
mod withheld;
mod witness;

#[cfg(test)]
mod overlap_tests;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod time_tests;

pub use alternatives::Alternatives;
pub use binding::{BindError, Binding};
pub use case::Case;
pub use condition::{Condition, ConditionResult, Conditions, Literal, Test};
pub use convert::{PropertyType, closed, json_of, push_json, shown, text_of};
pub use decimal::{Decimal, same_number};
pub use field::Field;
pub use overlap::overlaps;
pub use reading::{AtFaceValue, EventFields, Fields, Reading, RecordFields, Visit, each_of_value};
pub use reshape::each_scope;
pub use time_text::is_rfc_3339;
pub use withheld::{failing_discreetly, withholding};
