//! Replacing a file so that readers see the old content or the new, never a part.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

// Hidden and ending in .tmp: runtimes and collectors pick files up by their extension.
const PREFIX: &str = ".podlease-";
const SUFFIX: &str = ".tmp";

/// Writes `content` under a unique name beside `path`, syncs it and renames it over `path`.
pub fn replace(path: &Path, mut content: impl Read, mode: u32) -> io::Result<()> {
    let parent = path.parent().filter(|dir| !dir.as_os_str().is_empty());
    let dir = parent.unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new()
        .prefix(PREFIX)
        .suffix(SUFFIX)
        .tempfile_in(dir)?;
    io::copy(&mut content, &mut file)?;
    file.as_file()
        .set_permissions(Permissions::from_mode(mode))?;
    file.as_file().sync_all()?;
    // Closed before the rename: executing a file that is open for writing is "text file busy".
    file.into_temp_path().persist(path)?;
    File::open(dir)?.sync_all()
}

/// Whether this is the name of a file that [`replace`] has not finished.
pub fn is_unfinished(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    name.starts_with(PREFIX.as_bytes()) && name.ends_with(SUFFIX.as_bytes())
}
