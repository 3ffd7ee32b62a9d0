//! Catalogs and snapshots, in files and at URLs.

mod catalog;
mod config_watch;
mod file_poller;
mod files;
mod heartbeat;
mod keys;
mod live;
mod load;
mod pack;
mod policy_publisher;
mod probation;
mod proposal;
mod reload;
mod report;
mod revoked;
mod signer;
mod signing;
mod source;
mod state;
mod teams;
mod workflows;

pub use catalog::*;
pub use files::{read_limited, write_atomically, write_new};
pub use heartbeat::sign_heartbeat;
pub use keys::{make_key, read_private_keys, save_public_key};
pub use live::*;
pub use pack::{STARTER_PACK, is_laid_out, lay_out_pack, pack_names};
pub use probation::{Ledger, ProbationKeeper, Role, folder_ledger, heed_probation};
pub use proposal::Proposal;
pub use revoked::FoundList;
pub use signer::{RemoteKey, SigningKey, warnings_of_new_keys};
pub use signing::{
    ListChange, Signing, cosign, read_snapshot, sign_catalog, sign_catalog_after, sign_revocations,
    would_endorse_another,
};
pub use teams::{TeamBackend, recall_teams, require_all_teams};
pub use workflows::Workflows;

/// Runs slow work off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and is about to drop this task.
        Err(_) => std::future::pending().await,
    }
}
