//! Which program has the name `host-local`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::files::occupant::{HOST_LOCAL, Occupant};
use crate::inventory::plugin_dirs;

#[derive(Default, Serialize, Deserialize)]
pub struct HostLocal {
    /// `None` if there is none that can be read.
    is_podlease: Option<bool>,
    /// The inode and change time of the file that was read, which can have tens of megabytes.
    file: Option<(u64, i64, i64)>,
}

impl HostLocal {
    pub fn refresh(&mut self, bin_dir: &Path) {
        let path = bin_dir.join(HOST_LOCAL);
        let file = path
            .metadata()
            .ok()
            .map(|it| (it.ino(), it.ctime(), it.ctime_nsec()));
        if file.is_none() || file != self.file || self.is_podlease.is_none() {
            let occupant = Occupant::of(&path)
                .ok()
                .filter(|&it| it != Occupant::Nothing);
            self.is_podlease = occupant.map(|it| it == Occupant::Podlease);
            self.file = file;
        }
    }

    pub fn is_podlease(&self) -> bool {
        self.is_podlease == Some(true)
    }

    /// What was found, under the name that the file has for the operator.
    pub fn at(&self, path: PathBuf) -> Option<plugin_dirs::HostLocal> {
        Some(match self.is_podlease? {
            true => plugin_dirs::HostLocal::Podlease,
            false => plugin_dirs::HostLocal::Real(path),
        })
    }
}
