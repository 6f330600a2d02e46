//! Observe, decide, apply: runs the rules against the real store and the real node.

mod call;
mod observer;
mod refusal;
mod verbs;

pub use observer::{Observer, Subject};
pub use refusal::kept_for_ports;
pub use verbs::{check, collect_garbage, lease, release, status};
