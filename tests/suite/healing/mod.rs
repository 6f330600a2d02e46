//! The pool heals itself and never frees a live address, on nodes with real namespaces.

mod faults;
mod history;
mod holds;
mod kills;
mod model;
mod reclaim;
mod restraint;
mod reuse_delay;
mod torn_notes;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Call, Network, Node, Pod};

pub(crate) const FIVE: [&str; 5] = [
    "192.0.2.2",
    "192.0.2.3",
    "192.0.2.4",
    "192.0.2.5",
    "192.0.2.6",
];
pub(crate) const FULL: &str = "no IP addresses available in range set";

/// A node whose network has five addresses.
pub(crate) struct Scene {
    pub node: Node,
    pub net: Network,
}

impl Scene {
    pub fn new() -> Self {
        let node = Node::boot();
        let net = Network::on(&node, json!({"subnet": "192.0.2.0/29"}));
        Self { node, net }
    }

    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.net.config["ipam"][key] = value.into();
        self
    }

    /// Makes a namespace, and the ADD for it.
    pub fn add(&self, name: &str) -> (Pod, Call) {
        let pod = self.node.pod(name);
        let call = self.net.add(name).netns(pod.path()).for_pod("shop", name);
        (pod, call)
    }

    /// A pod that has a lease but does not show its address, as under gVisor.
    pub fn start(&self, name: &str) -> (Pod, String) {
        let (pod, add) = self.add(name);
        (pod, add.run().address())
    }

    /// A pod with its address up.
    fn run(&self, name: &str) -> (Pod, String) {
        let (pod, address) = self.start(name);
        pod.add_address("eth0", &address);
        (pod, address)
    }

    /// Pods `p0` to `p4`, each begun by `begin`, which hold [`FIVE`] in order.
    pub fn fill(&self, begin: fn(&Self, &str) -> (Pod, String)) -> Vec<Pod> {
        let (pods, addresses): (_, Vec<_>) = (0..5).map(|n| begin(self, &format!("p{n}"))).unzip();
        assert_eq!(addresses, FIVE);
        pods
    }

    /// ADDs until one is refused, and gives the first address of each, sorted.
    pub fn drain(&self, prefix: &str) -> Vec<String> {
        let mut addresses = Vec::new();
        loop {
            let reply = self.net.add(&format!("{prefix}{}", addresses.len())).run();
            if !reply.succeeded() {
                reply.fails_with(FULL);
                addresses.sort();
                return addresses;
            }
            addresses.push(reply.addresses().remove(0));
        }
    }

    /// Neither ADD, STATUS nor a GC with no list finds anything to free.
    #[track_caller]
    pub fn assert_stays_full(&self, wrap: impl Fn(Call) -> Call) {
        let before = self.net.leases();
        wrap(self.net.add("late")).run().fails_with(FULL);
        assert_eq!(wrap(self.net.status()).run().failure().code, 50);
        wrap(self.net.call("GC").with("cniVersion", "1.1.0"))
            .run()
            .ok();
        assert_eq!(self.net.leases(), before);
    }

    pub fn remove_lease(&self, address: &str) {
        fs::remove_file(self.net.lease_dir().join(address)).unwrap();
    }
}

/// The call, from a container that has a `/run/netns` of its own.
fn blind(call: Call) -> Call {
    call.under([
        "unshare",
        "--mount",
        "sh",
        "-ec",
        "umount --lazy /run/netns; mount -t tmpfs tmpfs /run/netns; exec \"$@\"",
        "sh",
    ])
}

/// The call, on a kernel that has no ids for namespaces.
fn on_old_kernel(call: Call) -> Call {
    call.under([
        "strace",
        "-fqq",
        "-o/dev/null",
        "--trace=ioctl",
        "--inject=ioctl:error=ENOTTY",
    ])
}

fn files_under(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files = |path: PathBuf| {
        if path.is_dir() {
            files_under(&path)
        } else {
            vec![path]
        }
    };
    let mut files: Vec<_> = paths.flat_map(files).collect();
    files.sort();
    files
}

/// The bound that docs/store.md gives for the notes of a network with no leases.
#[track_caller]
fn assert_notes_within_bound(net: &Network) {
    let files = files_under(&net.notes_dir());
    let bytes: u64 = files
        .iter()
        .map(|file| file.metadata().unwrap().len())
        .sum();
    assert!(bytes <= (3 << 20) + (56 << 10), "{bytes} bytes");
    assert!(files.len() <= 5, "{files:?}");
}

/// Nothing but what host-local would leave after the last DEL.
#[track_caller]
fn assert_empty(net: &Network) {
    let is_cursor = |name: &str| {
        name.strip_prefix("last_reserved_ip.")
            .is_some_and(|n| n.parse::<u8>().is_ok())
    };
    let mut left = net.files();
    left.retain(|name, _| name != "lock" && !is_cursor(name));
    assert!(left.is_empty(), "{left:?}");
}
