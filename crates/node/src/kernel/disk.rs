//! What a caller that may not write, or runs in a container, can still tell of the node's files.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;

use nix::sys::statvfs::{Statvfs, statvfs};

use super::mount_table;

/// Whether the node has `path`, although this caller does not see it there. That takes the node's
/// PID namespace, and the right to look into its first process.
pub fn is_out_of_sight(path: &Path) -> bool {
    let on_node = path
        .strip_prefix("/")
        .map(|it| Path::new("/proc/1/root").join(it));
    let is_missing = path.try_exists().is_ok_and(|exists| !exists);
    is_missing && on_node.is_ok_and(|it| it.symlink_metadata().is_ok())
}

/// Why nobody could make a file in `dir`, which need not exist yet.
pub fn why_unwritable(dir: &Path) -> Option<&'static str> {
    let (dir, found) = dir
        .ancestors()
        .find_map(|it| Some((it, it.metadata().ok()?)))?;
    let read_only = || is_read_only(found.dev()).then_some("read-only");
    why_full(&statvfs(dir).ok()?).or_else(read_only)
}

/// A filesystem with no fixed size has totals of zero.
pub fn why_full(space: &Statvfs) -> Option<&'static str> {
    if space.blocks() > 0 && space.blocks_free() == 0 {
        Some("full")
    } else {
        (space.files() > 0 && space.files_free() == 0).then_some("out of inodes")
    }
}

/// The filesystem itself, and not just the mount through which this caller sees it.
fn is_read_only(device: u64) -> bool {
    // Once for all networks. Each command, and each look of the agent's, is a process of its own.
    static READ_ONLY: LazyLock<BTreeSet<u64>> = LazyLock::new(|| {
        let mounts = mount_table::own().into_iter().flatten();
        let read_only = mounts.filter(|mount| mount.is_read_only);
        read_only.map(|mount| mount.device).collect()
    });
    READ_ONLY.contains(&device)
}
