//! `semroute doctor`.
