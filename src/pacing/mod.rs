//! How long to wait before the next try, and how often something may start.

mod backoff;

pub use backoff::Backoff;
