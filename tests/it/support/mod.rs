//! What end-to-end tests share. Every helper blocks, and panics with the cause when it fails.

mod browser;
mod certificates;
mod cluster;
pub mod http;
mod issuer;
mod kafka;
mod page;
mod process;
mod programs;
mod proxy;
mod record;
mod service;
mod wait;
pub mod webhooks;
mod workspace;

pub use browser::Browser;
pub use certificates::certificate;
pub use cluster::Cluster;
pub use http::{Request, Response, StandIn};
pub use issuer::Issuer;
pub use kafka::Kafka;
pub use page::{run_page, run_starter_page};
pub use process::{Output, Process, run, run_with_input};
pub use programs::{corpus, fixture, java, node, python, repository, setting};
pub use proxy::Proxy;
pub use record::Record;
pub use service::Service;
pub use wait::{PATIENCE, eventually, eventually_equals};
pub use workspace::{Workspace, order};

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::sync::Mutex;

/// A name for a topic, group or subject that no other test or run has used.
pub fn unique(stem: &str) -> String {
    format!("{stem}{:010x}", fastrand::u64(..1 << 40))
}

/// A loopback port that is free, and is given to no other test of this run.
pub fn free_port() -> u16 {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    // Below the ephemeral range, so that no outgoing connection takes it before its server starts.
    std::iter::repeat_with(|| fastrand::u16(12_000..32_000))
        .take(1000)
        .find(|&port| GIVEN.lock().unwrap().insert(port) && TcpListener::bind(("127.0.0.1", port)).is_ok())
        .expect("a free port")
}
