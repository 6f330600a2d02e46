//! Finding the network namespaces that this process can name.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::{fs, io};

use nix::errno::Errno;

/// Where runtimes bind namespaces. The mount table names these and any others, if it can be read.
const USUAL_DIRECTORIES: [&str; 3] = ["/run/netns", "/var/run/netns", "/run/docker/netns"];

/// Turns what is forbidden, unsupported or gone into `None`, and keeps passing faults as errors.
pub fn possible<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use Errno::{EAGAIN, EINTR, EIO, EMFILE, ENFILE, ENOBUFS, ENOMEM, ENOSPC};
    match result
        .as_ref()
        .err()
        .and_then(io::Error::raw_os_error)
        .map(Errno::from_raw)
    {
        Some(EAGAIN | EINTR | EIO | EMFILE | ENFILE | ENOBUFS | ENOMEM | ENOSPC) => {
            result.map(Some)
        }
        _ => Ok(result.ok()),
    }
}

/// Every path that may name a network namespace, the most telling first.
pub fn candidates<'a>(bound: impl Iterator<Item = &'a PathBuf>) -> io::Result<Vec<PathBuf>> {
    let entries = |directory| -> io::Result<Vec<fs::DirEntry>> {
        Ok(possible(fs::read_dir(directory).and_then(Iterator::collect))?.unwrap_or_default())
    };
    let mut paths = Vec::new();
    for directory in USUAL_DIRECTORIES {
        paths.extend(entries(directory)?.iter().map(fs::DirEntry::path));
    }
    paths.extend(bound.cloned());

    let is_process = |entry: &&fs::DirEntry| {
        entry
            .file_name()
            .as_encoded_bytes()
            .iter()
            .all(u8::is_ascii_digit)
    };
    paths.extend(
        entries("/proc")?
            .iter()
            .filter(is_process)
            .map(|entry| entry.path().join("ns/net")),
    );
    Ok(paths)
}

/// The inode and the mount point of each network namespace in the mount table.
pub fn bound_namespaces() -> io::Result<Vec<(u64, PathBuf)>> {
    let table = possible(fs::read("/proc/self/mountinfo"))?.unwrap_or_default();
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
