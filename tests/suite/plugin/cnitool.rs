//! Real pods, attached by cnitool through the reference plugins.

use serde_json::{Value, json};

use super::for_each;
use super::runtime::{Runtime, ping};
use crate::support::needs;

const PLUGINS: [&str; 2] = ["bridge", "ptp"];

fn runtime(plugin: &str, mut ipam: Value) -> Runtime {
    ipam["type"] = "podlease".into();
    let plugin = json!({"type": plugin, "isGateway": true, "ipam": ipam});
    Runtime::new(&json!({"cniVersion": "1.0.0", "name": "pods", "plugins": [plugin]}))
}

#[test]
fn two_pods_reach_each_other() {
    needs!(
        Node,
        Peer("bridge"),
        Peer("ptp"),
        Tool("cnitool"),
        Tool("ping")
    );
    for_each(PLUGINS, |plugin| {
        let runtime = runtime(plugin, json!({"subnet": "10.1.0.0/24"}));
        runtime.assert_two_pods_live_and_die([&["10.1.0.2"], &["10.1.0.3"]]);
    });
}

#[test]
fn two_dual_stack_pods_reach_each_other() {
    needs!(
        Node,
        Peer("bridge"),
        Peer("ptp"),
        Tool("cnitool"),
        Tool("ping")
    );
    for_each(PLUGINS, |plugin| {
        let ranges = json!([[{"subnet": "10.1.0.0/24"}], [{"subnet": "fd01::/64"}]]);
        runtime(plugin, json!({"ranges": ranges}))
            .assert_two_pods_live_and_die([&["10.1.0.2", "fd01::2"], &["10.1.0.3", "fd01::3"]]);
    });
}

/// ptp asks for an address before it notices that `eth0` exists, and then sends a DEL.
#[test]
fn a_second_add_does_not_cost_a_running_pod_its_lease() {
    needs!(
        Node,
        Peer("bridge"),
        Peer("ptp"),
        Tool("cnitool"),
        Tool("ping")
    );
    for_each(PLUGINS, |plugin| {
        let runtime = runtime(plugin, json!({"subnet": "10.1.0.0/24", "reuseDelay": 0}));
        let (running, addresses) = runtime.start("running");

        runtime.cnitool("add", &running).exits(1);
        assert_eq!(runtime.leased(), addresses);
        runtime.cnitool("check", &running).ok();
        ping(&runtime.start("next").0, &addresses[0]);
    });
}

#[test]
fn the_runtime_hears_of_a_lost_lease_and_of_a_full_pool() {
    needs!(Node, Peer("bridge"), Peer("ptp"), Tool("cnitool"));
    for_each(PLUGINS, |plugin| {
        let runtime = runtime(plugin, json!({"subnet": "10.1.0.0/30"}));
        let (only, _) = runtime.start("only");

        let refused = runtime.cnitool("add", &runtime.node.pod("late")).exits(1);
        assert!(
            refused.stderr.contains("no IP addresses available"),
            "{refused:#?}"
        );

        runtime.node.sh("rm /var/lib/cni/networks/pods/10.1.0.2");
        let failed = runtime.cnitool("check", &only).exits(1);
        assert!(
            failed.stderr.contains("Failed to find address"),
            "{failed:#?}"
        );
    });
}
