//! semroute routes CloudEvents on Kafka by their governed, signed meaning.
//!
//! The product is the `semroute` command; this library holds its code. Each module imports only those above it.
#![deny(unsafe_code)]

// The core: no socket, file, clock or thread.
mod ids;

mod record;

mod event;

mod schema;

mod expr;

mod catalog;

mod typed;

mod trust;

mod policy;

mod decision;

mod capability;

mod resolver;

mod authoring;

// The edge.
mod stop;

mod pacing;

mod config;

mod http_client;

#[cfg(feature = "aws")]
mod aws;

mod telemetry;

mod schema_registry;

mod store;

#[allow(unsafe_code)]
mod kafka;

mod provider;

mod context;

mod topics;

mod offsets;

mod backlog;

mod identities;

mod writer;

mod router;

mod holding;

mod quarantine;

mod redrive;

mod erasure;

mod past;

mod trigger;

mod repair;

mod health;

mod http;

// The top.
mod service;

mod doctor;

mod demo;

mod cli;

#[doc(hidden)]
pub mod harness;

/// Runs the command line on this process's arguments.
pub fn main() -> std::process::ExitCode {
    let status = cli::main();
    telemetry::traces::finish();
    status
}
