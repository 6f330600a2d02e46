//! Observe, decide, apply: runs the rules against the real store and the real node.

pub(crate) mod claim_refusal;
mod claimed;
mod driver;
mod neighbours;
mod observer;
mod ports;
mod queue;
mod refusal;
mod status;
mod verbs;

pub use claimed::{end_claims, lease_and_claim};
pub use observer::{Observer, Target};
pub use refusal::{Hoard, hoards, kept_for_leftovers};
pub use status::{Unready, status};
pub use verbs::{check, collect_garbage, lease, release};
