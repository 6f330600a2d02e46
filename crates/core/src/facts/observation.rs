//! What one call has seen of the node. All of it was seen outside the store's lock.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Attachment, BootId, Cached, Directory, Entries, Identity, Ledger, MountNamespace, Neighbours,
    OsError, Place, Recorder, Sandbox, Time,
};
use crate::cni::{AttachmentId, Pod};

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Observation {
    pub caller: Caller,
    /// The ledger as it was when the looking began. Only what is still the same can be judged.
    pub before: Option<Ledger>,
    /// What is at the paths that the ledger names.
    pub paths: BTreeMap<String, Result<AtPath, OsError>>,
    pub survey: Option<Arc<Survey>>,
    /// How many surveys this call has made, this one included.
    pub surveys_made: u8,
    pub cache: BTreeMap<AttachmentId, Cached>,
    pub neighbours: Neighbours,
}

impl Observation {
    /// What it takes to judge the entries at `addresses`.
    pub fn only(&self, addresses: &BTreeSet<IpAddr>) -> Self {
        let before = self.before.as_ref().map(|before| before.only(addresses));
        let (mut cache, mut paths) = (BTreeMap::new(), BTreeMap::new());
        for attachment in before.iter().flat_map(Ledger::each_attachment) {
            let cached = self.cache.get(&attachment.id);
            cache.extend(cached.map(|cached| (attachment.id.clone(), cached.clone())));
            let seen = attachment.seen.iter().flat_map(|seen| &seen.sandbox);
            let noted = attachment
                .sandbox
                .as_deref()
                .into_iter()
                .chain(seen)
                .map(|sandbox| &sandbox.path);
            for path in noted.chain(cached.and_then(|cached| cached.netns.as_ref())) {
                paths.extend(
                    self.paths
                        .get(path)
                        .map(|found| (path.clone(), found.clone())),
                );
            }
        }
        Self {
            caller: self.caller.clone(),
            before,
            paths,
            survey: self.survey.clone(),
            surveys_made: self.surveys_made,
            cache,
            neighbours: self.neighbours.clone(),
        }
    }

    /// host-local notes no pod, but the runtime's cache does.
    pub fn pod_of<'a>(&'a self, attachment: &'a Attachment) -> Option<&'a Pod> {
        let cached = || self.cache.get(&attachment.id)?.pod.as_deref();
        attachment.pod.as_ref().or_else(cached)
    }

    /// All that has been seen, if that is a bound namespace at each path of just these entries.
    pub fn as_bound_namespaces(&self, entries: &Entries) -> Option<Vec<BoundNamespace>> {
        let is_whole = (self.before.as_ref()).is_none_or(|before| before.entries == *entries);
        if !is_whole || self.survey.is_some() || !self.cache.is_empty() {
            return None;
        }
        let bound = |(path, found): (&String, &Result<AtPath, OsError>)| match found
            .as_ref()
            .ok()?
            .namespaces[..]
        {
            [Identity { inode, born, .. }] if !path.starts_with("/proc/") => {
                Some(BoundNamespace(path.clone(), inode, born?))
            }
            _ => None,
        };
        self.paths.iter().map(bound).collect()
    }

    pub fn is_at_its_path(&self, sandbox: &Sandbox) -> bool {
        let at_path = self.paths.get(&sandbox.path).into_iter().flatten();
        let mut found = at_path.flat_map(|it| &it.namespaces);
        found.any(|it| it.may_be(sandbox.identity))
    }
}

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Caller {
    /// The runtime's calls are the authority on which boot this is, and run where its own do.
    /// A command may be in a container with a boot id of its own, so it goes by the runtime's last.
    pub is_runtime: bool,
    pub boot: Option<BootId>,
    /// Whether other hosts, whose pods cannot be seen from here, may use the store.
    pub may_share_filesystem: bool,
    /// Whether the runtime has a cache, so that a caller which finds none must be blind to it.
    pub expects_cache: bool,
    pub now: Time,
}

impl Caller {
    pub fn is_after(&self, boot: Option<&BootId>) -> bool {
        boot.zip(self.boot.as_ref())
            .is_some_and(|(then, now)| then != now)
    }
}

/// A path, and the inode and [`Identity::born`] of the namespace that is bound there.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct BoundNamespace(pub String, pub u64, pub u64);

/// What was found at a sandbox's path.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub struct AtPath {
    /// One at most, unless the path names a process whose threads are in several.
    pub namespaces: Vec<Identity>,
    /// Something else has the name, such as the empty file on which a namespace was bound.
    pub is_plain_file: bool,
    pub directory: Option<Directory>,
    /// Only if the directory is missing.
    pub parent: Option<Directory>,
    pub mounts: Option<MountNamespace>,
}

/// Every network namespace that could be found, and the addresses in it.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Survey {
    pub recorder: Option<Recorder>,
    pub mounts: Option<MountNamespace>,
    /// The addresses on the node's own interfaces.
    pub node: Vec<IpAddr>,
    pub namespaces: Vec<Namespace>,
    /// The inodes of those that are in the mount table, but are covered or do not answer.
    pub hidden: BTreeSet<u64>,
    /// Whether a mount hid some of the runtime's. A later caller may find it gone.
    pub was_covered: bool,
    /// Whether a look failed, timed out or was answered in part. A later one may see more.
    pub had_fault: bool,
    pub saw_all_processes: bool,
    /// Whether the addresses of the node, and at the far ends of all its links, were listed.
    pub saw_all_links: bool,
}

impl Survey {
    /// Whether every process, every link and the addresses in every namespace were seen.
    pub fn is_complete(&self) -> bool {
        self.saw_all_processes && self.saw_all_links && self.closed_namespaces() == 0
    }

    /// How many namespaces the caller lacks the privilege to look into.
    pub fn closed_namespaces(&self) -> usize {
        let namespaces = self.namespaces.iter();
        namespaces.filter(|it| it.addresses.is_none()).count()
    }
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub struct Namespace {
    /// `None` if only the node's links lead to it.
    pub sandbox: Option<Sandbox>,
    /// Whether it is bound on the node, or at a path that a note or the call names.
    pub has_name: bool,
    /// The node's number for it. It has one for each namespace that it shares a link with.
    pub nsid: Option<i32>,
    /// Whether one of its interfaces is connected to the node's.
    pub is_connected: bool,
    /// `None` if the caller may not look.
    pub addresses: Option<Vec<Address>>,
}

impl Namespace {
    pub fn place(&self) -> Place {
        match &self.sandbox {
            Some(Sandbox { path, identity, .. }) => Place::Namespace {
                path: path.clone(),
                inode: identity.inode,
            },
            None => Place::at_far_end(self.nsid.unwrap_or_default()),
        }
    }
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub ip: IpAddr,
    /// Whether its interface is connected to the node's.
    pub is_connected: bool,
}
