//! IPv6 that is switched off is a problem just when the real plugin refuses the pod for it.

use serde_json::json;

use super::{Host, dual_stack, pods, with};
use crate::support::needs;

fn switch_off(interface: &str) -> String {
    format!("echo 1 >/proc/sys/net/ipv6/conf/{interface}/disable_ipv6")
}

#[test]
fn doctor_and_the_plugins_agree_on_each_setting() {
    needs!(Node, Peer("bridge"), Peer("ptp"));
    let bridge = "ip link add cni0 type bridge";
    let changed = |change| with(dual_stack(), change);
    for (config, script, is_refused) in [
        (dual_stack(), switch_off("all"), true),
        (
            dual_stack(),
            format!("{bridge}; {}", switch_off("cni0")),
            true,
        ),
        (
            dual_stack(),
            format!("{bridge}; {}", switch_off("default")),
            false,
        ),
        (dual_stack(), switch_off("lo"), false),
        (changed(json!({"type": "ptp"})), switch_off("default"), true),
        (
            changed(json!({"isGateway": false})),
            switch_off("all"),
            false,
        ),
        (changed(json!({"mtu": 1279})), String::new(), true),
        (changed(json!({"mtu": 1280})), String::new(), false),
        (with(pods(), json!({"mtu": 1200})), switch_off("all"), false),
    ] {
        println!("{config} {script}");
        let host = Host::with(&config);
        host.node.sh(&script);
        host.finds(if is_refused { &["ipv6-disabled"] } else { &[] });
        assert_eq!(host.start(&config, "a").succeeded(), !is_refused);
    }
}

#[test]
fn the_advice_lets_pods_start() {
    needs!(Node, Peer("bridge"));
    let host = Host::with(&dual_stack());
    host.node.sh(&switch_off("all"));
    host.start(&dual_stack(), "a").failure();
    host.node.sh(host.finds(&["ipv6-disabled"]).command("echo"));
    host.start(&dual_stack(), "b").ok();
    host.finds(&[]);
}

#[test]
fn hidden_settings_are_not_taken_for_a_kernel_without_ipv6() {
    needs!(Node, Peer("bridge"));
    let host = Host::with(&dual_stack());
    host.node.sh("mount -t tmpfs tmpfs /proc/sys/net");
    host.finds(&["note not-checked"]).says("IPv6 settings");
    host.node.sh("mkdir -p /proc/sys/net/ipv4/conf");
    host.finds(&["ipv6-disabled"])
        .says("the kernel has no IPv6");
}

#[test]
fn the_helper_of_eks_needs_no_ipv6() {
    needs!(Node, Peer("bridge"));
    let host = Host::new();
    host.install("aws-cni egress-cni");
    let ipam = json!({
        "type": "host-local", "ranges": [[{"subnet": "fd00::ac:00/118"}]],
        "routes": [{"dst": "::/0"}], "dataDir": "/run/cni/v4pd/egress-v6-ipam",
    });
    let plugins =
        json!([{"type": "aws-cni"}, {"type": "egress-cni", "enabled": "false", "ipam": ipam}]);
    let config = json!({"cniVersion": "0.4.0", "name": "aws-cni", "plugins": plugins});
    host.configure("10-aws.conflist", config);
    host.node.sh(&switch_off("all"));
    host.finds(&[]);
}
