//! Configs that lose to one that sorts before them.

use super::File;
use crate::config::file::{Object, object_at, text_at};
use crate::doctor::report::{Check, Findings, problem_if, quoted_path};
use crate::doctor::runtime::Runtime;
use crate::text::some_of;

/// The plugins of networks that span a cluster.
const CLUSTER_PLUGINS: [&str; 11] = [
    "antrea",
    "aws-cni",
    "azure-vnet",
    "calico",
    "cilium-cni",
    "flannel",
    "kube-ovn",
    "multus",
    "multus-shim",
    "ovn-k8s-cni-overlay",
    "weave-net",
];
/// Such networks that are made of the reference plugins, and the bridge of another.
const CLUSTER_NAMES: [&str; 3] = ["k8s-pod-network", "kindnet", "kubenet"];
const KUBE_ROUTERS_BRIDGE: &str = "kube-bridge";

/// Packages of runtimes bring configs of these plugins, with one subnet for every machine.
const STOCK_PLUGINS: [&str; 3] = ["bridge", "loopback", "ptp"];

/// A config that looks meant for pods is not the one that they use.
pub fn shadowed(files: &[File<'_>], runtime: &Runtime, findings: &mut Findings<'_>) {
    let Some(chosen) = &runtime.chosen else {
        return;
    };
    let Some(at) = files.iter().position(|it| it.path == chosen.file) else {
        return;
    };
    let winner = &files[at];
    let is_rival = |other: &&File<'_>| {
        let is_copied = |name| {
            winner
                .delegates
                .iter()
                .any(|it| it.name.as_ref().ok() == Some(name))
        };
        let is_unused = !runtime.picks_by_name(other.path) && other.path != chosen.first;
        let could_serve = other.own.main_type().is_some_and(|it| it != "loopback");
        let has_equal_claim = !spans_cluster(winner) && runtime.is_for_pods(winner.path);
        is_unused
            && could_serve
            && !other.own.name.as_ref().is_ok_and(is_copied)
            && (spans_cluster(other) || has_equal_claim)
    };
    let rivals = Vec::from_iter(files[at + 1..].iter().filter(is_rival));
    if rivals.is_empty() {
        return;
    }
    let is_stock = !spans_cluster(winner)
        && winner
            .own
            .main_type()
            .is_some_and(|it| STOCK_PLUGINS.contains(&&*it));
    findings.add(
        problem_if(is_stock && rivals.iter().any(|it| spans_cluster(it))),
        Check::ShadowedConfig,
        format!(
            "pods use {}, which comes first, and not {}",
            winner.path.display(),
            some_of(&rivals, |it| it.path.display())
        ),
        format!(
            "if that is not meant, move {} out of the directory, and recreate the node's pods",
            quoted_path(winner.path)
        ),
    );
}

fn spans_cluster(file: &File<'_>) -> bool {
    let is_clusters = |plugin: &Object<'_>| {
        text_at(plugin, "type").is_some_and(|it| CLUSTER_PLUGINS.contains(&&*it))
            || text_at(plugin, "bridge").is_some_and(|it| it == KUBE_ROUTERS_BRIDGE)
            || object_at(plugin, "ipam").is_some_and(|it| it.get("podCIDRFile").is_given())
    };
    file.own
        .name
        .as_deref()
        .is_ok_and(|it| CLUSTER_NAMES.contains(&it))
        || file.plugins().any(is_clusters)
}
