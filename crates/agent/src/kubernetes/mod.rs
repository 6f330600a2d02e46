//! The client of the API server that `podlease-sync` and `podlease-agent` share.

mod api;
mod backoff;
mod connection;
mod failure;
mod mirror;
mod objects;
mod options;

pub use api::Api;
pub use backoff::{Backoff, jittered};
pub use failure::Rejection;
#[cfg(any(fuzzing, test))]
pub use failure::fuzz;
pub use mirror::{Mirror, Sighting};
pub use objects::{Object, Objects, Version};
pub use options::{ApiOptions, parse_node_name};
