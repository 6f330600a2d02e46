//! Files that are put in place again and again, and should change only when they must.

use std::fs::{self, DirBuilder, Metadata};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

use anyhow::Context;

use crate::files::atomic;

/// Makes `path` a regular file with this content and mode. False if it was that already.
pub fn ensure(path: &Path, content: &[u8], mode: u32) -> anyhow::Result<bool> {
    if has(path, content, mode) {
        return Ok(false);
    }
    create_dir(path.parent().unwrap_or(path))
        .and_then(|()| atomic::replace(path, content, mode))
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(true)
}

pub fn has(path: &Path, content: &[u8], mode: u32) -> bool {
    let alike = |file: Metadata| {
        file.is_file() && file.mode() & 0o7777 == mode && file.len() == content.len() as u64
    };
    fs::symlink_metadata(path).is_ok_and(alike) && fs::read(path).is_ok_and(|read| read == content)
}

/// Never writable by others, whatever the umask: root runs what is in such a directory.
pub fn create_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o755).create(path)
}
