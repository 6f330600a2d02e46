//! What the plugin and the agent share for claims, under `/run/podlease`. A claim of an earlier boot
//! goes with its lease, so none of this need outlast a reboot.

pub mod socket;
pub mod stores;
pub mod tombstones;

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use crate::config::Location;
use stores::ServedStore;

/// It exists from when an agent starts to serve claims, until none is to come.
pub const DIRECTORY: &str = "/run/podlease/claims";

pub fn are_served() -> bool {
    Path::new(DIRECTORY).is_dir()
}

/// Whether a `perNode` network has claims. One whose store the agent cannot see does without them.
pub fn are_served_for(location: &Location) -> bool {
    are_served() && ServedStore::at(&stores::path_of(location)).is_none_or(|store| store.is_seen)
}

pub fn begin_serving() -> io::Result<()> {
    crate::files::managed::create_dir(Path::new("/run/podlease"))?;
    let mut private = DirBuilder::new();
    private.recursive(true).mode(0o700);
    private.create(tombstones::DIRECTORY)?;
    private.create(stores::DIRECTORY)
}

/// Lets `perNode` networks do without claims again, unless another agent has begun to serve them.
pub fn end_serving() -> io::Result<()> {
    if socket::has_listener() {
        return Ok(());
    }
    let _ = fs::remove_file(socket::PATH);
    match fs::remove_dir_all(DIRECTORY) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
