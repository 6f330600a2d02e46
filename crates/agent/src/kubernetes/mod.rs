//! The client of the API server that `podlease-sync` and `podlease-agent` share.
//!
//! Nothing else in the crate may import this module: that keeps TLS and HTTP out of `podlease`.

mod api;
mod backoff;
mod connection;
mod options;
mod refusal;
mod watch;

pub use api::{Api, Metadata, NodeView};
pub use backoff::{Backoff, jittered};
pub use options::{ApiOptions, parse_node_name};
pub use refusal::Refusal;
pub use watch::Watcher;
