//! A network config with a `dataDir` of its own.

use std::collections::BTreeMap;
use std::fs;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Call, Node};

/// A clone shares the `dataDir`, so it can stand for an edited config or a second network.
#[derive(Clone)]
pub struct Network {
    /// What calls send. It starts at version 1.0.0, the newest that every host-local speaks.
    pub config: Value,
    scratch: Arc<TempDir>,
    node: Option<Node>,
}

impl Network {
    /// The network `pods`, with this `ipam` object. Take its subnets from [`super::subnets`].
    pub fn new(mut ipam: Value) -> Self {
        if ipam.get("type").is_none() {
            ipam["type"] = "podlease".into();
        }
        Self::from_config(json!({"cniVersion": "1.0.0", "name": "pods", "ipam": ipam}))
    }

    /// As [`Self::new`], with every call made in `node`.
    pub fn on(node: &Node, ipam: Value) -> Self {
        Self::new(ipam).inside(node)
    }

    /// A whole config, of which only `dataDir` is changed.
    pub fn from_config(mut config: Value) -> Self {
        let scratch = Arc::new(TempDir::with_prefix("podlease-test-").unwrap());
        config["ipam"]["dataDir"] = json!(scratch.path().join("data"));
        Self {
            config,
            scratch,
            node: None,
        }
    }

    pub fn inside(mut self, node: &Node) -> Self {
        self.node = Some(node.clone());
        self
    }

    /// Does not exist until a call makes it.
    pub fn data_dir(&self) -> PathBuf {
        self.config["ipam"]["dataDir"].as_str().unwrap().into()
    }

    pub fn name(&self) -> &str {
        self.config["name"].as_str().unwrap()
    }

    pub fn lease_dir(&self) -> PathBuf {
        self.data_dir().join(self.name())
    }

    pub fn notes_dir(&self) -> PathBuf {
        self.data_dir().join(".podlease").join(self.name())
    }

    /// The temporary directory around `dataDir`, for a test's other files.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Writes a file in the scratch directory, and gives its path as a config would hold it.
    pub fn scratch_file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.scratch().join(name);
        fs::write(&path, content).unwrap();
        path.to_str().unwrap().to_owned()
    }

    /// Writes a file in the lease directory behind the plugin's back.
    pub fn plant(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.lease_dir()).unwrap();
        fs::write(self.lease_dir().join(name), content).unwrap();
    }

    /// Every entry of the lease directory with its content, which is empty unless it is a file.
    pub fn files(&self) -> BTreeMap<String, String> {
        let read = |entry: fs::DirEntry| {
            let mut content = Vec::new();
            if entry.file_type().unwrap().is_file() {
                content = fs::read(entry.path()).unwrap();
            }
            let name = entry.file_name().to_string_lossy().into();
            (name, String::from_utf8_lossy(&content).into())
        };
        let list = || match fs::read_dir(self.lease_dir()) {
            Ok(entries) => entries.map(|entry| read(entry.unwrap())).collect(),
            Err(_) => BTreeMap::new(),
        };
        // The node may have mounted something there.
        self.node
            .as_ref()
            .map_or_else(list, |node| node.enter(list))
    }

    /// The entries of [`Self::files`] that are named for an address.
    pub fn leases(&self) -> BTreeMap<String, String> {
        let mut files = self.files();
        files.retain(|name, _| name.parse::<IpAddr>().is_ok());
        files
    }

    /// The leased addresses, in numeric order.
    pub fn leased(&self) -> Vec<String> {
        let mut addresses: Vec<_> = self.leases().into_keys().collect();
        addresses.sort_by_key(|address| address.parse::<IpAddr>().unwrap());
        addresses
    }

    /// Takes the store's lock, as another call would.
    pub fn hold_lock(&self) -> fs::File {
        let lock = fs::File::open(self.lease_dir().join("lock")).unwrap();
        lock.lock().unwrap();
        lock
    }

    pub fn call(&self, verb: &str) -> Call {
        let call = Call::new(verb, self.config.clone());
        match &self.node {
            Some(node) => call.on(node),
            None => call,
        }
    }

    pub fn add(&self, container: &str) -> Call {
        self.call("ADD").container(container)
    }

    pub fn del(&self, container: &str) -> Call {
        self.call("DEL").container(container)
    }

    pub fn check(&self, container: &str) -> Call {
        self.call("CHECK").container(container)
    }

    /// A STATUS that asks to hear of a full pool, and so looks as an ADD would.
    pub fn status(&self) -> Call {
        let status = self.call("STATUS").with("cniVersion", "1.1.0");
        status.with_ipam("statusWhenFull", "fail")
    }

    /// A GC that lists `eth0` of these containers as valid.
    pub fn gc(&self, valid: &[&str]) -> Call {
        let attachment = |id| json!({"containerID": id, "ifname": "eth0"});
        let valid: Value = valid.iter().map(attachment).collect();
        self.call("GC")
            .with("cniVersion", "1.1.0")
            .with("cni.dev/valid-attachments", valid)
    }
}
