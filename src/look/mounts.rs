//! Whether the directories that the agent's container was given are still the node's.
//!
//! A mount keeps its directory when that is deleted or renamed on the node, and only a new container
//! gets the one that has taken its place. The mount table tells, whatever the path on the node is.

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{LostMount, Question};
use crate::config::{DEFAULT_DATA_DIR, file};
use crate::inventory::Network;
use crate::kernel::mount_table::{self, Mount};

/// What the agent reads on any node, besides what its flags and the configs name.
const USUAL: [&str; 8] = [
    DEFAULT_DATA_DIR,
    file::DEFAULT_CONF_DIR,
    file::K3S_CONF_DIR,
    "/var/lib/cni/results",
    "/run/containerd",
    "/run/flannel",
    "/run/netns",
    "/run/podlease",
];

/// The mount point and the root of each directory that was bound at the first look.
#[derive(Default, Serialize, Deserialize)]
pub struct Mounts(Option<Vec<(OsString, OsString)>>);

impl Mounts {
    /// A table that cannot be read shows no loss.
    pub fn check(&mut self, question: &Question, networks: &[Network]) -> Result<(), LostMount> {
        let mut bound = mount_table::own().unwrap_or_default();
        if bound.is_empty() {
            return Ok(());
        }
        // The others are whole filesystems, or namespaces.
        bound.retain(|mount| Path::new(&mount.root).has_root() && mount.root != "/");
        let paths = |mount: &Mount| (mount.point.clone().into(), mount.root.clone());
        let first = self
            .0
            .get_or_insert_with(|| bound.iter().map(paths).collect());
        bound.retain(|mount| mount.is_deleted() || has_moved(mount, first));
        if bound.is_empty() {
            return Ok(());
        }
        // A mount that the node has too is as the node sees it, and a new container would get the
        // same. That is every mount, if the agent runs outside a container.
        let Ok(of_node) = mount_table::of_first_process() else {
            return Ok(());
        };
        let is_nodes = |own: &Mount| {
            let mut mounts = of_node.iter();
            mounts.any(|mount| (mount.device, &mount.root) == (own.device, &own.root))
        };
        let used = used_paths(question, networks);
        let is_used = |mount: &Mount| used.iter().any(|path| path.starts_with(&mount.point));
        match bound
            .iter()
            .find(|mount| is_used(mount) && !is_nodes(mount))
        {
            Some(mount) => Err(LostMount(mount.point.display().to_string())),
            None => Ok(()),
        }
    }
}

fn has_moved(mount: &Mount, first: &[(OsString, OsString)]) -> bool {
    let mut roots = first
        .iter()
        .filter(|(point, _)| *point == mount.point)
        .peekable();
    roots.peek().is_some() && roots.all(|(_, root)| *root != mount.root)
}

fn used_paths(question: &Question, networks: &[Network]) -> Vec<PathBuf> {
    let mut paths = Vec::from(USUAL.map(PathBuf::from));
    paths.extend(question.conf_dir.clone());
    paths.push(question.bin_dir.clone());
    for network in networks {
        paths.extend(network.range_files());
        paths.push(network.lease_dir());
    }
    paths.into_iter().flat_map(path::absolute).collect()
}
