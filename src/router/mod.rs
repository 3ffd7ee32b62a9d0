//! The loop from input topics to routes.

mod goal;
mod supervisor;
mod watch;
mod worker;

pub use supervisor::Router;
