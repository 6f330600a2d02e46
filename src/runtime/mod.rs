//! What the container runtime keeps of an attachment, and the one part of a missed DEL that
//! podlease makes up for.

mod cache;
mod portmap;

#[cfg(any(fuzzing, test))]
pub use cache::Saved;
pub use cache::{has_cache, look_up, sees_no_cache};
pub use portmap::remove_host_ports;
