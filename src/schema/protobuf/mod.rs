//! Protobuf, read by a plan that is compiled once for each schema. No message is built unless a path asks for it.

mod built_in;
mod descriptor;
mod files;
mod link;
mod message;
mod names;
mod options;
mod parse;
mod plan;
mod tokens;
mod value;
mod wire;

pub use files::imports;
pub use plan::Plan;

#[cfg(test)]
mod compile_tests;
#[cfg(test)]
mod tests;
