//! The node's other networks.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::address_named;
use super::roster::Roster;
use crate::cni;
use crate::pool::Pool;

/// The names in `data_dir` that could be networks'. None of them is followed.
pub fn names_in(data_dir: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(data_dir)? {
        let name = entry?.file_name().into_string().ok();
        names.extend(name.filter(|name| cni::is_valid_name(name)));
    }
    names.sort();
    Ok(names)
}

/// Those that have served a pod since the node booted, in whatever `dataDir`. With a `pool`, only
/// those that overlap it.
pub fn lease_dirs_in_roster(pool: Option<&Pool>) -> impl Iterator<Item = PathBuf> {
    let mut lines = Roster::lines_of_node().unwrap_or_default();
    if let Some(pool) = pool {
        lines.retain(|line| {
            pool.extents()
                .any(|own| own.intersection(&line.span).is_some())
        });
    }
    lines.into_iter().map(|line| line.lease_dir)
}

/// A lease directory, by whatever name. A symlink can give one network two.
pub type DirectoryId = (u64, u64);

pub fn directory_id(lease_dir: &Path) -> io::Result<DirectoryId> {
    fs::metadata(lease_dir).map(|found| (found.dev(), found.ino()))
}

/// The addresses that have a lease file. It takes no lock, and opens none of them.
pub fn leases_in(lease_dir: &Path) -> io::Result<BTreeSet<IpAddr>> {
    let mut addresses = BTreeSet::new();
    for entry in fs::read_dir(lease_dir)? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            addresses.extend(entry.file_name().to_str().and_then(address_named));
        }
    }
    Ok(addresses)
}
