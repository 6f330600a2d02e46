//! The networks that share a `dataDir`.

use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::cni;

/// The names of the directories in `data_dir` that could be networks.
pub fn networks_in(data_dir: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(data_dir)? {
        let entry = entry?;
        let name = entry.file_name().into_string().ok();
        names.extend(name.filter(|name| cni::is_valid_name(name) && entry.path().is_dir()));
    }
    names.sort();
    Ok(names)
}

/// The other networks in a `dataDir`.
pub struct Neighbours(Vec<(String, PathBuf)>);

impl Neighbours {
    pub(super) fn of(lease_dir: &Path, data_dir: &Path) -> Self {
        // By identity, since a symlink can give one network two names.
        let identity = |path: &Path| {
            fs::metadata(path)
                .map(|found| (found.dev(), found.ino()))
                .ok()
        };
        let own = identity(lease_dir);
        let names = networks_in(data_dir).unwrap_or_default().into_iter();
        let networks = names.map(|name| (name.clone(), data_dir.join(name)));
        Self(networks.filter(|(_, path)| identity(path) != own).collect())
    }

    /// The names of those that lease `address`.
    pub fn leasing(&self, address: IpAddr) -> Vec<&str> {
        let leasing = self
            .0
            .iter()
            .filter(|(_, path)| path.join(address.to_string()).is_file());
        leasing.map(|(name, _)| name.as_str()).collect()
    }
}
