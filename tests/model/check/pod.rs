//! A pod, and what is true of it whatever the store says.

use std::net::IpAddr;

use super::view::View;
use crate::cni::{self, AttachmentId};

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Kind {
    /// Its address comes up on a veth. It has no process.
    Wired,
    /// It has a process, and never shows its address, as under gVisor.
    Sealed,
}

/// What is at the pod's path.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Name {
    Bound,
    /// It is bound, but does not answer.
    Hung,
    /// The file on which it was bound.
    PlainFile,
    Gone,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Pod {
    pub kind: Kind,
    pub is_alive: bool,
    pub name: Name,
    /// How many sandboxes this container has had before.
    pub run: u8,
    pub inode: u64,
    /// What its ADD answered.
    pub addresses: Vec<IpAddr>,
    /// Whether the plugins after ours have done their work.
    pub is_set_up: bool,
    pub is_deleted: bool,
    /// Where its host ports lead.
    pub ports: Vec<IpAddr>,
    /// Whether the runtime's cache has it.
    pub is_cached: bool,
    /// Whether the runtime has had time to list it.
    pub is_listed: bool,
    /// Whether it got its addresses before `perNode` was edited.
    pub is_before_edit: bool,

    /// Who noted its sandbox. `None` if nobody has, or that note was lost.
    pub noted_by: Option<View>,
    /// Whether someone has removed one of its lease files.
    pub lost_file: bool,
    /// Whether a call that surveyed has found its sandbox since, and has finished.
    pub is_seen_live: bool,
    /// Whether a list or an operator has wrongly called it dead.
    pub is_disowned: bool,
    /// Whether one of the assumptions has failed for it.
    pub is_unprotected: bool,
}

impl Pod {
    pub fn new(kind: Kind, inode: u64, run: u8) -> Self {
        Self {
            kind,
            is_alive: true,
            name: Name::Bound,
            run,
            inode,
            addresses: Vec::new(),
            is_set_up: false,
            is_deleted: false,
            ports: Vec::new(),
            is_cached: false,
            is_listed: false,
            is_before_edit: false,
            is_disowned: false,
            noted_by: None,
            lost_file: false,
            is_seen_live: false,
            is_unprotected: false,
        }
    }

    pub fn shows_addresses(&self) -> bool {
        self.is_alive && self.is_set_up && self.kind == Kind::Wired
    }

    pub fn has(&self, address: IpAddr) -> bool {
        self.is_alive && self.addresses.contains(&address)
    }

    /// Forgets what no longer matters, so that fewer states differ.
    pub fn die(&mut self, name: Name) {
        (self.is_alive, self.name, self.is_set_up) = (false, name, false);
        (self.kind, self.inode) = (Kind::Wired, 0);
        self.addresses.clear();
        (self.is_seen_live, self.is_listed, self.is_before_edit) = Default::default();
    }
}

pub fn id_of(pod: usize) -> AttachmentId {
    AttachmentId {
        container: format!("{pod:064}"),
        ifname: Some("eth0".to_owned()),
    }
}

pub fn number_of(id: &AttachmentId) -> usize {
    id.container.parse().unwrap()
}

pub fn path_of(pod: usize, run: u8) -> String {
    format!("/{pod}{run}")
}

/// Every other pod has the same name, as one that comes back does.
pub fn name_of(pod: usize) -> usize {
    pod % 2
}

pub fn named(pod: usize) -> cni::Pod {
    cni::Pod {
        namespace: String::new(),
        name: name_of(pod).to_string(),
        uid: String::new(),
    }
}
