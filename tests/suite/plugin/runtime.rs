//! A container runtime, played by cnitool, in a node with podlease among its plugins.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Node, Pod, Program, Ran, peer_dir, podlease_bin, tool};

pub struct Runtime {
    pub node: Node,
    network: String,
    files: TempDir,
}

impl Runtime {
    /// The config is used as it is, so leases go to the node's own `/var/lib/cni`.
    pub fn new(conflist: &Value) -> Self {
        let files = TempDir::new().unwrap();
        fs::write(files.path().join("10-pods.conflist"), conflist.to_string()).unwrap();
        symlink(podlease_bin(), files.path().join("podlease")).unwrap();
        let node = Node::boot();
        // New IPv6 addresses would be unusable for a second or two.
        node.sh("echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad");
        Self {
            node,
            network: conflist["name"].as_str().unwrap().into(),
            files,
        }
    }

    pub fn cnitool(&self, verb: &str, pod: &Pod) -> Ran {
        self.program(verb, pod).run()
    }

    pub fn program(&self, verb: &str, pod: &Pod) -> Program {
        let plugins = std::env::join_paths([self.files.path(), &peer_dir()]).unwrap();
        Program::new(tool("cnitool"))
            .args([verb, &self.network, &pod.path()])
            .env("NETCONFPATH", self.files.path())
            .env("CNI_PATH", plugins)
            .on(&self.node)
    }

    /// Makes a pod and attaches it. Gives its addresses, having seen them on its interface.
    pub fn start(&self, name: &str) -> (Pod, Vec<String>) {
        let pod = self.node.pod(name);
        let result = self.cnitool("add", &pod).ok().json();
        let show = pod.program("ip").args(["address", "show", "dev", "eth0"]);
        let shown = show.run().ok().stdout;
        let address = |ip: &Value| {
            let cidr = ip["address"].as_str().unwrap();
            assert!(shown.contains(&format!(" {cidr} ")), "{cidr}: {shown}");
            cidr.split_once('/').unwrap().0.to_owned()
        };
        let addresses = result["ips"]
            .as_array()
            .unwrap()
            .iter()
            .map(address)
            .collect();
        (pod, addresses)
    }

    pub fn leased(&self) -> Vec<String> {
        let listing = self
            .node
            .sh(&format!("ls /var/lib/cni/networks/{}", self.network));
        let is_lease = |name: &&str| name.parse::<std::net::IpAddr>().is_ok();
        listing.lines().filter(is_lease).map(String::from).collect()
    }

    /// Two pods get these addresses, pass CHECK, reach each other and leave nothing behind.
    pub fn assert_two_pods_live_and_die(&self, expected: [&[&str]; 2]) {
        let (a, a_addresses) = self.start("a");
        let (b, b_addresses) = self.start("b");
        assert_eq!([&a_addresses, &b_addresses], expected);
        for (pod, others) in [(&a, &b_addresses), (&b, &a_addresses)] {
            others.iter().for_each(|address| ping(pod, address));
            self.cnitool("check", pod).ok();
        }
        self.cnitool("del", &a).ok();
        assert_eq!(self.leased(), b_addresses);
        for _ in 0..2 {
            self.cnitool("del", &b).ok();
            assert!(self.leased().is_empty());
        }
    }
}

/// Retries until one reply has come, since a new link may drop the first packets.
pub fn ping(from: &Pod, address: &str) {
    let args = ["-n", "-c", "1", "-i", "0.2", "-w", "30", address];
    from.program("ping").args(args).run().ok();
}
