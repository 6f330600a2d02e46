//! Telling one directory from another.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;
use std::{fs, io};

use nix::errno::Errno;
use nix::{NixPath, libc};

use crate::facts::Directory;

/// `None` on a filesystem that has neither times of birth nor file handles.
pub fn identify(path: &Path) -> io::Result<Option<Directory>> {
    let found = fs::metadata(path)?;
    let born = found
        .created()
        .ok()
        .and_then(|it| it.duration_since(UNIX_EPOCH).ok());
    Ok(match born.filter(|born| !born.is_zero()) {
        Some(born) => Some(Directory::Born(
            found.dev(),
            found.ino(),
            born.as_nanos() as u64,
        )),
        None => handle(path).map(|handle| Directory::Handle(found.dev(), handle)),
    })
}

#[expect(unsafe_code, reason = "no safe wrapper exists for name_to_handle_at")]
fn handle(path: &Path) -> Option<Vec<u8>> {
    const ROOM: usize = 128;
    #[repr(C)]
    struct FileHandle {
        length: u32,
        kind: i32,
        bytes: [u8; ROOM],
    }
    let mut handle = FileHandle {
        length: ROOM as u32,
        kind: 0,
        bytes: [0; ROOM],
    };
    let mut mount: i32 = 0;
    let result = path.with_nix_path(|path| {
        // SAFETY: the kernel writes one integer, and no more bytes of the handle than `length` says.
        unsafe {
            libc::syscall(
                libc::SYS_name_to_handle_at,
                libc::AT_FDCWD,
                path.as_ptr(),
                &raw mut handle,
                &raw mut mount,
                libc::AT_SYMLINK_FOLLOW,
            )
        }
    });
    result.and_then(Errno::result).ok()?;
    Some(handle.bytes.get(..handle.length as usize)?.to_vec())
}
