//! The kernel's table of mounts. Reading it waits for no filesystem.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::{fs, io};

use nix::errno::Errno;
use nix::sys::stat::makedev;

#[derive(Debug, PartialEq)]
pub struct Mount {
    pub device: u64,
    /// What is mounted, by its present path in its filesystem. If it has none, `//deleted` follows.
    pub root: OsString,
    pub point: PathBuf,
    /// Whether the filesystem itself is, and not just this mount of it.
    pub is_read_only: bool,
}

impl Mount {
    pub fn is_deleted(&self) -> bool {
        self.root.as_encoded_bytes().ends_with(b"//deleted")
    }
}

/// The node's, for a caller in the node's PID namespace. It takes no privilege.
pub fn of_first_process() -> io::Result<Vec<Mount>> {
    read("/proc/1/mountinfo")
}

pub fn own() -> io::Result<Vec<Mount>> {
    read("/proc/self/mountinfo")
}

/// A line that cannot be read fails the whole table, since it could be any mount.
fn read(path: &str) -> io::Result<Vec<Mount>> {
    let table = fs::read(path)?;
    let lines = table.strip_suffix(b"\n").ok_or(Errno::EBADMSG)?;
    let mounts: Option<_> = lines.split(|&byte| byte == b'\n').map(parse).collect();
    Ok(mounts.ok_or(Errno::EBADMSG)?)
}

pub(crate) fn parse(line: &[u8]) -> Option<Mount> {
    let mut fields = line.split(|&byte| byte == b' ').skip(2);
    let (major, minor) = str::from_utf8(fields.next()?).ok()?.split_once(':')?;
    Some(Mount {
        device: makedev(major.parse().ok()?, minor.parse().ok()?),
        root: unescaped(fields.next()?)?,
        point: unescaped(fields.next()?)?.into(),
        is_read_only: (fields.last()?.split(|&byte| byte == b','))
            .any(|option| matches!(option, b"ro" | b"emergency_ro")),
    })
}

/// White space and backslashes are written as a backslash and three octal digits.
fn unescaped(field: &[u8]) -> Option<OsString> {
    let mut pieces = field.split(|&byte| byte == b'\\');
    let mut path = pieces.next()?.to_vec();
    for piece in pieces {
        let (code, rest) = piece.split_at_checked(3)?;
        path.push(u8::from_str_radix(str::from_utf8(code).ok()?, 8).ok()?);
        path.extend(rest);
    }
    Some(OsString::from_vec(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_gives_its_paths_unescaped_and_the_filesystems_own_options() {
        let line = br"91 28 0:4 net:[4026532281] /srv/my\040pods/a ro shared:5 - nsfs nsfs rw";
        let mount = Mount {
            device: makedev(0, 4),
            root: "net:[4026532281]".into(),
            point: "/srv/my pods/a".into(),
            is_read_only: false,
        };
        assert_eq!(parse(line), Some(mount));
        assert_eq!(parse(b"28 1 254:0 /"), None);
    }
}
