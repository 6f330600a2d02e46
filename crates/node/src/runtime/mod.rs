//! What the container runtime keeps of an attachment, and the parts of a missed DEL that podlease
//! makes up for.

mod cache;
mod plugin;
mod portmap;
mod saved;

pub use cache::{has_cache, look_up, merge, remove_results, sees_no_cache};
pub use plugin::{complaint_in, supported_versions, versions_in};
pub use portmap::remove_host_ports;
#[cfg(any(fuzzing, test))]
pub use saved::Saved;
