//! A full pool is blamed on what fills it, and refusals are shown.

use serde_json::{Value, json};

use super::{Host, TINY, bridged, pods, with};
use crate::support::{Plugin, needs, peer_dir, podlease_bin};

fn tiny() -> Value {
    bridged("pods", TINY)
}

#[test]
fn running_pods_alone_are_blamed_on_max_pods() {
    needs!(Node, Peer("bridge"));
    let host = Host::with(&tiny());
    for name in ["a", "b", "c", "d", "e"] {
        host.start(&tiny(), name).ok();
    }
    host.finds(&["nearly-full"])
        .says("maxPods")
        .never_says(" gc ");
}

#[test]
fn one_failing_pod_is_named() {
    needs!(Node, Peer("bridge"));
    let host = Host::with(&tiny());
    let retry = |sandbox| {
        host.node.pod(sandbox);
        host.call("ADD", &tiny(), sandbox)
            .for_pod("shop", "looper")
            .run()
    };
    for sandbox in ["s1", "s2"] {
        retry(sandbox).ok();
    }
    host.finds(&[]);
    retry("s3").ok();
    host.finds(&["many-sandboxes"])
        .says("pod shop/looper has 3 sandboxes");
    for sandbox in ["s4", "s5"] {
        retry(sandbox).ok();
    }
    host.finds(&["many-sandboxes", "nearly-full"])
        .never_says("maxPods");
    retry("s6").fails_with("pod shop/looper holds 5 leases");
}

#[test]
fn one_sandbox_with_many_interfaces_is_no_failing_pod() {
    needs!(Node, Peer("bridge"));
    let host = Host::with(&pods());
    host.node.pod("router");
    for ifname in ["eth0", "net1", "net2"] {
        host.call("ADD", &pods(), "router")
            .ifname(ifname)
            .run()
            .ok();
    }
    host.finds(&[]);
}

#[test]
fn a_pool_full_of_leaks_is_cured_by_the_advice() {
    needs!(Node, HostLocal, Peer("bridge"));
    let host = Host::with(&tiny());
    for name in ["a", "b", "c", "d", "e"] {
        host.node.pod(name);
        let add = host.call("ADD", &tiny(), name);
        match name {
            "a" => add.env("CNI_PATH", peer_dir()).run().ok(),
            _ => add.by(Plugin::HostLocal).run().ok(),
        };
    }
    host.node
        .sh("touch -d yesterday /var/lib/cni/networks/pods/10.*");
    let report = host.finds(&["nearly-full", "note unknown-leases"]);
    let report = report
        .says("4 of the holders may be leaks")
        .never_says("maxPods");
    let dry_run = (report.command("crictl")).replace(
        "crictl pods -q | podlease",
        &format!("echo a | {}", podlease_bin().display()),
    );
    host.node.sh(&dry_run);
    host.finds(&["nearly-full", "note unknown-leases"]);
    host.node.sh(dry_run.strip_suffix("--dry-run").unwrap());
    host.finds(&[]);
}

#[test]
fn refusals_are_a_problem_while_their_cause_lasts() {
    needs!(Node, Peer("bridge"));
    let config = with(pods(), json!({"ipam": {"maxLeases": 1}}));
    let host = Host::with(&config);
    host.start(&config, "a").ok();
    for name in ["b", "b", "c"] {
        host.start(&config, name).failure();
    }
    host.finds(&["nearly-full", "refused-adds"])
        .says("refused 3 ADDs of 2 pods (shop/c, shop/b) since 20")
        .says("ago: network pods has reached maxLeases (1)");
    host.call("DEL", &config, "a").run().ok();
    host.finds(&["note refused-adds"]);
}

#[test]
fn a_pod_that_keeps_asking_for_what_it_cannot_have() {
    needs!(Node, Peer("bridge"));
    let host = Host::with(&pods());
    host.start(&pods(), "other").ok();
    let asking = with(pods(), json!({"runtimeConfig": {"ips": ["10.99.0.2"]}}));
    host.start(&asking, "a").failure();
    host.finds(&["note refused-adds"]);
    host.start(&asking, "a").failure();
    host.finds(&["refused-adds"]).says("10.99.0.2 is outside");
    host.start(&pods(), "a").ok();
    host.finds(&["note refused-adds"]);
}

#[test]
fn the_kubelets_list_is_not_offered_for_podmans_leases() {
    needs!(Node, Peer("bridge"));
    let host = Host::with(&super::with(
        super::pods(),
        json!({"bridge": "cni-podman0"}),
    ));
    host.configure("/var/lib/cni/networks/pods/10.61.1.2", "gone\r\neth0");
    let report = host.finds(&["note unknown-leases"]);
    report.says("podman ps").never_says("crictl");
}
