//! What every test stands on.
//!
//! ```ignore
//! needs!(Node);
//! let node = Node::boot();
//! let net = Network::on(&node, json!({"subnet": "192.0.2.0/29"}));
//! let pod = node.pod("web");
//! let leased = net.add("web").netns(pod.path()).run().addresses();
//! pod.add_address("eth0", &leased[0]);
//! ```
//!
//! podlease passes over addresses that it finds on any interface in sight. A test that runs
//! outside a [`Node`] therefore takes its subnets from [`subnets`], and no other test does.

mod call;
mod fuse;
pub mod limits;
mod network;
mod node;
pub mod old_notes;
mod peers;
mod program;
mod reply;
mod saved;
mod self_test;
pub mod subnets;

pub use call::{Call, Plugin, Running, run_together};
pub use fuse::Fuse;
pub use network::Network;
pub use node::{Node, Pod};
pub use peers::{peer, peer_dir, tool};
pub(crate) use podlease_needs::needs;
pub use program::{Process, Program, Ran, agent_bin, eventually, podlease, podlease_bin};
pub use reply::{Failure, Reply};
pub use saved::saved_forms;

/// A path in the repository.
pub fn repo_path(relative: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}
