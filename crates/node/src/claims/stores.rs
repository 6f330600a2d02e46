//! The stores for which the agent has made claims in this boot. Under Multus no file on the node
//! names them, and after a restore of etcd no claim does.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;

use crate::config::Location;
use crate::files::managed;
use crate::{store, text};

pub(super) const DIRECTORY: &str = "/run/podlease/claims/stores";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServedStore {
    /// The lease directory.
    pub path: String,
    /// Whether the agent has the same directory at that path.
    #[serde(rename = "seen")]
    pub is_seen: bool,
    /// The fingerprint of a `perNode` share in which no other node had a claim.
    pub checked_share: Option<u64>,
}

impl ServedStore {
    pub fn seen_at(path: &str) -> Self {
        Self {
            path: path.to_owned(),
            is_seen: true,
            checked_share: None,
        }
    }

    /// The next ADD there asks the agent again.
    pub fn forget_if_unseen(path: &str) {
        if Self::at(path).is_some_and(|store| !store.is_seen) {
            let _ = fs::remove_file(file_of(path));
        }
    }

    pub fn all() -> Vec<Self> {
        let entries = fs::read_dir(DIRECTORY).into_iter().flatten();
        let files = entries.map_while(Result::ok);
        files.filter_map(|file| read(&file.path())).collect()
    }

    pub fn at(path: &str) -> Option<Self> {
        read(&file_of(path))
    }

    pub fn save(&self) -> anyhow::Result<()> {
        let content = serde_json::to_vec(self)?;
        managed::ensure(&file_of(&self.path), &content, 0o600).map(drop)
    }
}

/// The path by which the plugin and the agent both know a store.
pub fn path_of(location: &Location) -> String {
    let lease_dir = store::lease_dir(location);
    let absolute = std::path::absolute(&lease_dir).unwrap_or(lease_dir);
    absolute.to_string_lossy().into_owned()
}

fn file_of(path: &str) -> PathBuf {
    Path::new(DIRECTORY).join(format!("{:016x}", SipHasher13::new().hash(path.as_bytes())))
}

fn read(file: &Path) -> Option<ServedStore> {
    serde_json::from_str(&text::read_file(file, text::MAX_NAMED_FILE).ok()?).ok()
}
