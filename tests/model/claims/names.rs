//! The model numbers its addresses, pods, sandboxes and boots. These are the real values for them.

use std::net::IpAddr;

use podlease_report::Claim;

use crate::cni::AttachmentId;
use crate::facts::{BootId, Directory, Identity, MountNamespace, Recorder, Sandbox};

pub const NETWORK: &str = "net";
pub const STORE: &str = "/store";
pub const NODES: [&str; 2] = ["0", "1"];
pub const PODS: usize = 3;
pub const ADDRESSES: usize = 4;

pub const HERE: Recorder = Recorder {
    pids: 1,
    network: 1,
    network_id: Some(1),
};
pub const DIRECTORY: Option<Directory> = Some(Directory::Born(1, 2, 3));
pub const MOUNTS: Option<MountNamespace> = Some(MountNamespace::Id(1));

pub fn ip(address: usize) -> IpAddr {
    [10, 0, 0, 2 + address as u8].into()
}

pub fn number_of(address: IpAddr) -> usize {
    (0..ADDRESSES).find(|&n| ip(n) == address).unwrap()
}

pub fn owner(pod: usize) -> AttachmentId {
    AttachmentId::new(&pod.to_string(), "net1").unwrap()
}

pub fn pod_of(owner: &AttachmentId) -> usize {
    owner.container.parse().unwrap()
}

/// The node and the pod that hold it.
pub fn holder_of(claim: &Claim) -> Option<(usize, usize)> {
    let holder = claim.holder.as_ref()?;
    Some((holder.node.parse().ok()?, holder.container_id.parse().ok()?))
}

pub fn boot_id(boot: u8) -> BootId {
    BootId(boot.to_string())
}

pub fn sandbox(number: u8) -> Sandbox {
    let inode = 100 + u64::from(number);
    Sandbox {
        path: format!("/run/netns/{number}"),
        identity: Identity {
            inode,
            id: Some(inode),
            born: None,
        },
        mounts: MOUNTS,
        directory: DIRECTORY,
        parent: Some(Directory::Born(1, 1, 1)),
        recorder: Some(HERE),
    }
}
