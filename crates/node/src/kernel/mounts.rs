//! The network namespaces that are bound on the node.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Watchdog;
use super::mount_table::{self, Mount};
use crate::facts::OsError;

/// Where runtimes bind namespaces, or link to them. The mount table names those bound elsewhere.
const USUAL_DIRECTORIES: [&str; 3] = ["/run/netns", "/var/run/netns", "/run/docker/netns"];

pub fn is_usual(path: &Path) -> bool {
    USUAL_DIRECTORIES
        .iter()
        .any(|usual| path.parent() == Some(Path::new(usual)))
}

/// What each of the usual directories holds.
pub fn usual_paths(watchdog: &mut Watchdog) -> Vec<Result<Vec<String>, OsError>> {
    let directories = USUAL_DIRECTORIES.map(Path::new);
    watchdog.each(&directories, |index| {
        let path = |entry: fs::DirEntry| entry.path().to_string_lossy().into_owned();
        let entries = fs::read_dir(directories[index])?;
        entries.map(|entry| entry.map(path)).collect()
    })
}

/// The inode and the mount point of each network namespace in the mount table.
pub fn bound_namespaces() -> io::Result<Vec<(u64, PathBuf)>> {
    Ok(mount_table::own()?
        .into_iter()
        .filter_map(bound_namespace)
        .collect())
}

pub(super) fn bound_namespace(Mount { root, point, .. }: Mount) -> Option<(u64, PathBuf)> {
    let inode = root.to_str()?.strip_prefix("net:[")?.strip_suffix(']')?;
    Some((inode.parse().ok()?, point))
}
