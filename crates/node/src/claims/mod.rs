//! What the plugin and the agent share for claims, under `/run/podlease`. A reboot ends every claim
//! of the node, so none of it need outlast one.

pub mod socket;
pub mod stores;
pub mod tombstones;

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

/// It exists from when an agent starts to serve claims, until none is to come.
pub const DIRECTORY: &str = "/run/podlease/claims";

pub fn are_served() -> bool {
    Path::new(DIRECTORY).is_dir()
}

pub fn begin_serving() -> io::Result<()> {
    crate::files::managed::create_dir(Path::new("/run/podlease"))?;
    let mut private = DirBuilder::new();
    private.recursive(true).mode(0o700);
    private.create(tombstones::DIRECTORY)?;
    private.create(stores::DIRECTORY)
}

/// Lets `perNode` networks do without claims again.
pub fn end_serving() -> io::Result<()> {
    let _ = fs::remove_file(socket::PATH);
    match fs::remove_dir_all(DIRECTORY) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
