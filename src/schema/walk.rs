//! Where a reader of any format ends up when it follows a path.

use super::Value;

/// How far a reader got along some steps.
#[derive(Debug)]
pub enum Walk<'a> {
    Ends(Option<Value<'a>>),
    /// The step at this place cannot enter what lies before it.
    Stops(usize, Stop<'a>),
}

impl<'a> Walk<'a> {
    /// What lies at the last step, if the reader got there.
    pub fn value(self) -> Option<Value<'a>> {
        if let Self::Ends(value) = self { value } else { None }
    }
}

#[derive(Debug)]
pub enum Stop<'a> {
    /// A scalar, or anything before `[base64]` or `[gzip]`.
    At(Value<'a>),
    /// A name was asked of a list that has elements.
    List,
    /// A selection met this element, which could hide the member that it compares.
    Element(usize),
    /// A Protobuf `Any`.
    Packed,
}
