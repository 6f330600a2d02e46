//! flannel's subnet files, against themselves and against other networks.

use serde_json::json;

use super::{Host, SUBNET_ENV, bridged, flannel, pods, with};
use crate::support::needs;

const FILE: &str = "/run/flannel/subnet.env";
const IPV6: &str = "FLANNEL_IPV6_NETWORK=fd00:61::/48\nFLANNEL_IPV6_SUBNET=fd00:61:0:1::1/64\n";

fn with_flannel() -> Host {
    let host = Host::new();
    host.start_flannel();
    host.configure("10-flannel.conflist", flannel());
    host
}

#[test]
fn a_file_that_contradicts_itself_or_that_the_plugin_refuses() {
    needs!(Node, Peer("bridge"));
    let (host, dual) = (with_flannel(), format!("{SUBNET_ENV}{IPV6}"));
    let (contradictory, refused) = ("contradictory-file", "no-pod-cidr");
    for (old, new, check, words) in [
        (
            "10.61.0.0/16",
            "10.244.0.0/16",
            contradictory,
            "10.61.1.0/24, which is outside its FLANNEL_NETWORK 10.244.0.0/16",
        ),
        (
            "fd00:61::/48",
            "fd00:62::/48",
            contradictory,
            "outside its FLANNEL_IPV6_NETWORK",
        ),
        (
            "FLANNEL_IPV6_NETWORK",
            "#",
            contradictory,
            "but no FLANNEL_IPV6_NETWORK",
        ),
        (
            "true\n",
            "true\nFLANNEL_SUBNET=10.61.2.1/24\n",
            contradictory,
            "more than once",
        ),
        ("FLANNEL_IPMASQ=true\n", "", refused, "FLANNEL_IPMASQ="),
        ("1450", "'1450'", refused, "invalid FLANNEL_MTU"),
        ("1450", "1230", "ipv6-disabled", "MTU 1230"),
    ] {
        host.configure(FILE, dual.replace(old, new).replace("#=fd00:61::/48\n", ""));
        host.finds(&[check]).says(words);
    }
    for healthy in [
        dual.replace('\n', "\r\n"),
        SUBNET_ENV.replace("=10.61.0.0/16", "=10.244.0.0/16,10.61.0.0/16"),
        format!("{IPV6}FLANNEL_MTU=1450\nFLANNEL_IPMASQ=false\n"),
        dual,
    ] {
        host.configure(FILE, healthy);
        host.finds(&[]);
    }
}

#[test]
fn as_a_pod_cidr_file_it_needs_only_the_subnet() {
    needs!(Node, Peer("bridge"));
    let ipam = json!({"type": "podlease", "subnet": null, "podCIDRFile": FILE});
    let host = Host::with(&with(pods(), json!({"ipam": ipam})));
    host.configure(FILE, "FLANNEL_SUBNET=10.61.1.1/24\n");
    host.finds(&[]);
    host.configure(FILE, SUBNET_ENV.replace("10.61.0.0", "10.244.0.0"));
    host.finds(&["contradictory-file"]);
}

#[test]
fn two_flannels_with_one_network() {
    needs!(Node, Peer("bridge"));
    let (host, file) = (with_flannel(), "/run/flannel/second.env");
    let second = json!({
        "cniVersion": "1.0.0", "name": "second", "type": "flannel", "subnetFile": file,
        "delegate": {"bridge": "cni1"},
    });
    host.configure("20-second.conf", second);
    let shadowed = "note shadowed-config";
    host.configure(file, SUBNET_ENV.replace("10.61.", "10.62."));
    host.finds(&[shadowed]);
    host.configure(file, SUBNET_ENV.replace("10.61.1.", "10.61.7."));
    host.finds(&[
        shadowed,
        "note contradictory-file",
        "note contradictory-file",
    ]);
    let delegate = with(bridged("second", "10.61.7.0/24"), json!({"bridge": "cni1"}));
    host.start(&delegate, "a").ok();
    host.finds(&["contradictory-file", "contradictory-file", shadowed])
        .says("but network second has 10.61.0.0/16");
}

#[test]
fn another_networks_pods_inside_flannels_network_are_a_note() {
    needs!(Node, Peer("bridge"));
    let host = with_flannel();
    let other = with(bridged("other", "10.61.7.0/24"), json!({"bridge": "cni1"}));
    host.configure("20-other.conf", &other);
    host.finds(&[]);
    host.start(&other, "a").ok();
    host.finds(&["note contradictory-file"])
        .says("network other has 10.61.7.0/24");
}
