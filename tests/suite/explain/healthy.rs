//! Nodes as the usual tools set them up, with pods of the real plugins, have no finding.

use serde_json::{Value, json};

use super::{BIN_DIR, Host, SUBNET, bridged, finds, flannel, listed, pods, with};
use crate::support::{needs, podlease};

/// With an uplink, Docker's bridge, a service address and the loopback config that many nodes have.
fn machine() -> Host {
    let host = Host::new();
    host.node.add_address("eth0", "172.30.0.2/24");
    host.node.add_address("kube-ipvs0", "10.96.0.1/32");
    host.node.sh("
        ip route add default via 172.30.0.1
        ip link add docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0");
    let loopback = json!({"cniVersion": "0.3.1", "name": "lo", "type": "loopback"});
    host.configure("99-loopback.conf", loopback);
    host
}

/// `config` is what reaches the plugin that calls the IPAM.
fn run_pods(host: &Host, config: &Value) {
    for pod in ["a", "b"] {
        let name = format!("{}-{pod}", config["name"].as_str().unwrap());
        host.start(config, &name).ok();
    }
}

/// As podman and nerdctl write a network.
fn local(name: &str, bridge: &str, range: Value) -> Value {
    let ipam = json!({"subnet": null, "routes": [{"dst": "0.0.0.0/0"}], "ranges": [[range]]});
    let keys = json!({"cniVersion": "0.4.0", "bridge": bridge, "hairpinMode": true, "ipam": ipam});
    with(bridged(name, ""), keys)
}

fn chained(config: &Value) -> Value {
    listed(config, &["portmap", "firewall", "tuning"])
}

fn run_flannel(host: &Host) {
    host.start_flannel();
    host.node.add_address("flannel.1", "10.61.1.0/32");
    host.node
        .sh("ip route add 10.61.2.0/24 via 10.61.2.0 dev flannel.1 onlink");
    let routes = json!({"isDefaultGateway": true, "ipam": {"routes": [{"dst": "10.61.0.0/16"}]}});
    run_pods(host, &with(bridged("cbr0", SUBNET), routes));
}

#[test]
fn flannel_beside_stock_configs_and_then_behind_multus() {
    needs!(Node, Peer("bridge"));
    let host = machine();
    host.configure("10-flannel.conflist", flannel());
    host.configure(
        "11-crio.conflist",
        listed(&bridged("crio", "10.85.0.0/16"), &[]),
    );
    let podman = local("podman", "cni-podman0", json!({"subnet": "10.88.0.0/16"}));
    host.configure("87-podman-bridge.conflist", chained(&podman));
    run_flannel(&host);
    host.finds(&[]);

    host.install("multus");
    host.configure("multus.d/multus.kubeconfig", "");
    let multus = json!({
        "cniVersion": "0.3.1", "name": "multus-cni-network", "type": "multus",
        "kubeconfig": "/run/net.d/multus.d/multus.kubeconfig", "delegates": [flannel()],
    });
    host.configure("00-multus.conf", multus);
    host.finds(&[]);
}

#[test]
fn k3s_with_no_flags() {
    needs!(Node, Peer("bridge"));
    let (host, k3s) = (machine(), "/var/lib/rancher/k3s");
    let mut config = flannel();
    config["plugins"][0]["delegate"]["forceAddress"] = true.into();
    host.configure(
        &format!("{k3s}/agent/etc/cni/net.d/10-flannel.conflist"),
        config,
    );
    run_flannel(&host);
    host.node.sh(&format!(
        "mkdir {k3s}/data; mv {BIN_DIR} {k3s}/data/cni; mount -t tmpfs tmpfs /etc"
    ));
    let stock = listed(&bridged("containerd-net", "10.88.0.0/16"), &[]);
    host.configure("/etc/cni/net.d/10-containerd-net.conflist", stock);
    finds(podlease(["doctor"]).on(&host.node), &[]);
}

#[test]
fn kind() {
    needs!(Node, Peer("ptp"));
    let host = machine();
    let config = json!({
        "cniVersion": "0.3.1", "name": "kindnet", "type": "ptp", "ipMasq": false, "mtu": 1500,
        "ipam": {
            "type": "host-local", "dataDir": "/run/cni-ipam-state",
            "routes": [{"dst": "0.0.0.0/0"}, {"dst": "::/0"}],
            "ranges": [[{"subnet": SUBNET}], [{"subnet": "fd00:61:0:1::/64"}]],
        },
    });
    host.configure("10-kindnet.conflist", listed(&config, &["portmap"]));
    host.node.sh("ip route add 10.61.2.0/24 via 172.30.0.3");
    run_pods(&host, &config);
    host.finds(&[]);
}

#[test]
fn calico() {
    needs!(Node, Peer("ptp"));
    let host = machine();
    let config = json!({
        "cniVersion": "0.3.1", "name": "k8s-pod-network", "type": "calico", "log_level": "info",
        "log_file_path": "/var/log/calico/cni/cni.log", "datastore_type": "kubernetes", "mtu": 0,
        "ipam": {"type": "host-local", "subnet": "usePodCidr", "assign_ipv4": "true"},
        "policy": {"type": "k8s"}, "kubernetes": {"kubeconfig": "/run/net.d/calico-kubeconfig"},
    });
    host.install("calico");
    host.configure("calico-kubeconfig", "apiVersion: v1");
    host.configure(
        "10-calico.conflist",
        listed(&config, &["portmap", "bandwidth"]),
    );
    host.node.sh("ip route add blackhole 10.61.1.0/24");
    // ptp wires pods much as Calico does.
    run_pods(
        &host,
        &with(config, json!({"type": "ptp", "ipam": {"subnet": SUBNET}})),
    );
    host.finds(&[]);
}

#[test]
fn podman() {
    needs!(Node, Peer("bridge"));
    let host = machine();
    let range = |n| json!({"subnet": format!("10.8{n}.0.0/24"), "gateway": format!("10.8{n}.0.1")});
    let internal = json!({"isGateway": null, "ipam": {"routes": null}});
    for (file, config) in [
        ("87-podman-bridge", local("podman", "cni-podman0", range(7))),
        ("web", local("web", "cni-podman1", range(8))),
        (
            "inner",
            with(local("inner", "cni-podman2", range(9)), internal),
        ),
    ] {
        host.configure(&format!("{file}.conflist"), chained(&config));
        run_pods(&host, &config);
    }
    host.finds(&[]);
}

#[test]
fn nerdctl() {
    needs!(Node, Peer("bridge"));
    let host = machine();
    let part = json!({
        "subnet": "10.4.1.0/24", "gateway": "10.4.1.1",
        "ipRange": "10.4.1.128/25", "rangeStart": "10.4.1.129", "rangeEnd": "10.4.1.255",
    });
    for (file, config) in [
        (
            "nerdctl-bridge",
            local("bridge", "nerdctl0", json!({"subnet": "10.4.0.0/24"})),
        ),
        ("default/nerdctl-web", local("web", "br-4b5e57f6eb2f", part)),
    ] {
        let labels = json!({"nerdctlID": "4b5e57f6eb2f", "nerdctlLabels": {}});
        host.configure(&format!("{file}.conflist"), with(chained(&config), labels));
        run_pods(&host, &config);
    }
    host.node.sh("rm /run/net.d/99-loopback.conf");
    host.finds(&[]);
}

#[test]
fn the_keys_of_one_tool_excuse_no_others_config() {
    needs!(Node, Peer("bridge"));
    let ranges = json!([[{"subnet": SUBNET, "ipRange": "10.61.1.128/25"}]]);
    let ipam = json!({"subnet": null, "ranges": ranges, "assign_ipv4": "true"});
    Host::with(&with(pods(), json!({"ipam": ipam}))).finds(&["unknown-key"; 2]);
}

#[test]
fn a_pod_that_runs_a_cluster_with_the_nodes_subnet() {
    needs!(Node, Peer("bridge"));
    let host = Host::with(&pods());
    run_pods(&host, &pods());
    host.node.sh(
        "ip -n pods-a link add cni0 up type bridge; ip -n pods-a address add 10.61.1.3/24 dev cni0",
    );
    host.finds(&[]);
}
