//! Where the programs are that the tests run beside podlease.

use std::env;
use std::path::PathBuf;

/// Where the reference plugins are: `$PODLEASE_PEERS`, or where a distribution puts them.
pub fn peer_dir() -> PathBuf {
    let packaged = ["/usr/lib/cni", "/usr/libexec/cni"].map(PathBuf::from);
    env::var_os("PODLEASE_PEERS")
        .map(PathBuf::from)
        .or_else(|| packaged.iter().find(|dir| dir.is_dir()).cloned())
        .unwrap_or_else(|| packaged[0].clone())
}

pub fn peer(name: &str) -> PathBuf {
    peer_dir().join(name)
}

/// The full path of a program, or its bare name if it is not installed.
pub fn tool(name: &str) -> PathBuf {
    env::split_paths(&search_path())
        .map(|dir| dir.join(name))
        .find(|path| path.is_absolute() && path.is_file())
        .unwrap_or_else(|| name.into())
}

/// `PATH`, and the directories that it lacks for ordinary users.
pub(super) fn search_path() -> String {
    format!("{}:/usr/sbin:/sbin", env::var("PATH").unwrap_or_default())
}
