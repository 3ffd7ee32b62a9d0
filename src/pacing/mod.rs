//! How long to wait before the next try, and how often something may start.

mod backoff;
mod rate;
mod rate_limit;

pub use backoff::Backoff;
pub use rate::Rate;
pub use rate_limit::RateLimit;
