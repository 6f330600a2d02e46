//! The client of the API server that `podlease-sync` and `podlease-agent` share.

mod api;
mod backoff;
mod connection;
mod failure;
mod options;

pub use api::Api;
pub use backoff::{Backoff, jittered};
pub use failure::Rejection;
pub use options::{ApiOptions, parse_node_name};
