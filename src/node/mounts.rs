//! The network namespaces that are bound on the node.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Watchdog;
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
    let table = fs::read("/proc/self/mountinfo")?;
    Ok(table
        .split(|&b| b == b'\n')
        .filter_map(bound_namespace)
        .collect())
}

fn bound_namespace(line: &[u8]) -> Option<(u64, PathBuf)> {
    let mut fields = line.split(|&b| b == b' ').skip(3);
    let inode = fields.next()?.strip_prefix(b"net:[")?.strip_suffix(b"]")?;
    let inode = str::from_utf8(inode).ok()?.parse().ok()?;
    // White space and backslashes are written as a backslash and three octal digits.
    let mut pieces = fields.next()?.split(|&b| b == b'\\');
    let mut path = pieces.next()?.to_vec();
    for piece in pieces {
        let (code, rest) = piece.split_at_checked(3)?;
        path.push(u8::from_str_radix(str::from_utf8(code).ok()?, 8).ok()?);
        path.extend(rest);
    }
    Some((inode, OsString::from_vec(path).into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mount_table_names_namespaces_bound_anywhere() {
        let bound = br"91 28 0:4 net:[4026532281] /srv/my\040pods/a rw shared:5 - nsfs nsfs rw";
        assert_eq!(
            bound_namespace(bound),
            Some((4_026_532_281, "/srv/my pods/a".into()))
        );
        assert_eq!(
            bound_namespace(b"28 1 254:0 / / rw - ext4 /dev/vda rw"),
            None
        );
    }
}
