//! Configs of the shapes that real runtimes and network plugins send.

use std::fs;

use serde_json::{Value, json};

use super::for_each;
use super::twins::Twins;
use crate::support::{Node, needs, repo_path};

const REFUSED: [(&str, &str); 3] = [
    ("calico-placeholder", "invalid CIDR address: usePodCidr"),
    ("host-bits-in-subnet", "Network has host bits set"),
    ("no-ranges-yet", "no IP ranges specified"),
];

#[test]
fn every_fixture_gives_what_host_local_gives() {
    needs!(Node, HostLocal);
    let node = Node::boot();
    node.sh("echo nameserver 10.96.0.10 >/run/resolv.conf");
    let files = fs::read_dir(repo_path("tests/fixtures/configs")).unwrap();
    for_each(files.map(|file| file.unwrap().path()), |path| {
        let mut config: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        // Not every host-local speaks 1.1.0, whose results are those of 1.0.0.
        if config["cniVersion"] == "1.1.0" {
            config["cniVersion"] = "1.0.0".into();
        }
        let twins = Twins::from_config(&node, config);
        let refused = REFUSED
            .iter()
            .find(|(name, _)| path.file_stem().unwrap() == *name);
        if let Some((_, text)) = refused {
            return twins.refuse(text, |net| net.add("a"));
        }
        // Calico sends this one on DEL alone.
        if path.ends_with("calico-whole-address-space.json") {
            let real = json!([[{"subnet": "10.1.0.0/24"}]]);
            twins.accept(|net| net.add("a").with_ipam("ranges", real.clone()));
            twins.accept(|net| net.del("a"));
            return assert!(twins.ours.leases().is_empty());
        }
        for id in ["a", "b", "c"] {
            twins.accept(|net| net.add(id).for_pod("default", id));
        }
        twins.accept(|net| net.del("b"));
        twins.accept(|net| net.add("d"));
    });
}
