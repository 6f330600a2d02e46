//! Telling one directory from another.

use std::io;
use std::path::Path;
use std::time::UNIX_EPOCH;

use nix::errno::Errno;
use nix::{NixPath, libc};

use super::Inode;
use crate::facts::Directory;

/// Fails with `EOPNOTSUPP` on a filesystem that has neither times of birth nor file handles.
pub fn identify(path: &Path) -> io::Result<Directory> {
    let found = Inode::at(path)?;
    let born = found.born.and_then(|it| it.duration_since(UNIX_EPOCH).ok());
    Ok(match born.filter(|born| !born.is_zero()) {
        Some(born) => Directory::Born(found.device, found.number, born.as_nanos() as u64),
        None => Directory::Handle(found.device, handle(path)?),
    })
}

/// Whether the two were told by different means on one filesystem, and so may be one directory.
pub fn are_incomparable(a: &Directory, b: &Directory) -> bool {
    use Directory::{Born, Handle};
    matches!((a, b), (Born(a, ..), Handle(b, _)) | (Handle(a, _), Born(b, ..)) if a == b)
}

#[expect(unsafe_code, reason = "no safe wrapper exists for name_to_handle_at")]
fn handle(path: &Path) -> io::Result<Vec<u8>> {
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
    result.and_then(Errno::result)?;
    Ok(handle.bytes[..ROOM.min(handle.length as usize)].to_vec())
}
