//! The stores for which the agent has made claims in this boot. Under Multus no file on the node
//! names them, and after a restore of etcd no claim does.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;

use crate::files::managed;
use crate::text;

pub(super) const DIRECTORY: &str = "/run/podlease/claims/stores";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServedStore {
    /// The lease directory.
    pub path: String,
    /// The fingerprint of a `perNode` share in which no other node had a claim.
    pub checked_share: Option<u64>,
}

impl ServedStore {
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

fn file_of(path: &str) -> PathBuf {
    Path::new(DIRECTORY).join(format!("{:016x}", SipHasher13::new().hash(path.as_bytes())))
}

fn read(file: &Path) -> Option<ServedStore> {
    serde_json::from_str(&text::read_file(file, text::MAX_NAMED_FILE).ok()?).ok()
}
