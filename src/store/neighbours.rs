//! The networks that share a `dataDir`.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use super::address_named;
use crate::cni;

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
