//! The pods of the leases that host-local wrote.

use serde_json::{Value, json};

use super::{Site, TINY};
use crate::support::{Plugin, needs};

/// Leases an address as host-local does under libcni, which then writes its cache.
fn lease(site: &Site, id: &str, cached_network: &str) {
    site.net.add(id).by(Plugin::HostLocal).run().ok();
    let cached = json!({
        "kind": "cniCacheV1", "containerId": id, "ifName": "eth0", "networkName": cached_network,
        "config": "e30=", "cniArgs": [["K8S_POD_NAMESPACE", "shop"], ["K8S_POD_NAME", format!("pod-{id}")]],
    });
    let dir = "/var/lib/cni/results";
    site.node.sh(&format!(
        "mkdir -p {dir}; echo '{cached}' >{dir}/{cached_network}-{id}-eth0"
    ));
}

fn pods(rows: &Value) -> Vec<&str> {
    let rows = rows.as_array().unwrap().iter();
    rows.map(|it| it["pod"]["name"].as_str().unwrap_or("-"))
        .collect()
}

#[test]
fn the_runtimes_cache_names_them_and_the_history_keeps_the_names() {
    needs!(Node, HostLocal);
    let site = Site::with_subnet(TINY);
    lease(&site, "a", "pods");
    lease(&site, "b", "pods");
    lease(&site, "c", "another");
    assert_eq!(pods(&site.json("list")), ["pod-a", "pod-b", "-"]);
    assert_eq!(pods(&site.json("history shop/pod-b")), ["pod-b"]);

    assert_eq!(pods(&site.json("release shop/pod-a")), ["pod-a"]);
    site.net.del("b").for_pod("shop", "pod-b").run().ok();
    site.node.sh("rm -r /var/lib/cni/results");
    assert_eq!(pods(&site.json("history")), ["pod-a", "pod-b", "-"]);
}
