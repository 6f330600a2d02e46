//! What stays on a Node when its agent stops, and what the chart's hooks clear.

use serde_json::{Value, json};

use super::{CONDITION, Site, TINY, side_by_side};
use crate::api_server::{Cluster, State, node, status};
use crate::support::{Program, agent_bin, needs};

const TAINT: &str = "podlease/pod-addresses-unavailable";
const SETS: &str = "--daemon-set system/main --daemon-set system/canary";

fn daemon_set(command: &str, selector: Value) -> Value {
    let command = Vec::from_iter(command.split(' '));
    let pod = json!({"containers": [{"command": command}], "nodeSelector": selector});
    json!({"metadata": {}, "spec": {"template": {"spec": pod}}})
}

/// One that has been full for years.
fn tainted(name: &str, labels: Value) -> Value {
    let taints = [TAINT, "other"].map(|key| json!({"key": key, "effect": "NoSchedule"}));
    let mut node = node(name, 1, json!({"taints": taints}));
    node["metadata"]["labels"] = labels;
    node["status"]["conditions"] = json!([
        {"type": "Ready", "status": "True"},
        {"type": CONDITION, "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"},
    ]);
    node
}

/// The types of its conditions and the keys of its taints.
fn marks(state: &State, name: &str) -> String {
    let node = state.node(name);
    let of = |list: &Value, key: &str| {
        let entries = list.as_array().unwrap().iter();
        Vec::from_iter(entries.map(|entry| entry[key].as_str().unwrap().to_owned()))
    };
    let conditions = of(&node["status"]["conditions"], "type");
    let all = [conditions, of(&node["spec"]["taints"], "key")].concat();
    (all.join(" ").replace(TAINT, "taint")).replace(CONDITION, "condition")
}

#[test]
fn a_shortage_stays_only_as_far_as_the_next_agent_will_keep_it() {
    needs!(Node);
    let tainting = || daemon_set("/podlease-agent --taint", json!({"pool": "a"}));
    let mut deleted = tainting();
    deleted["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z".into();
    let cases = [
        (Some(tainting()), "Ready condition taint other"),
        (
            Some(daemon_set("/podlease-agent", json!({}))),
            "Ready condition other",
        ),
        (
            Some(daemon_set("/podlease-agent --taint", json!({"pool": "b"}))),
            "Ready other",
        ),
        (
            Some(daemon_set("/podlease ensure", json!({}))),
            "Ready other",
        ),
        (Some(deleted), "Ready other"),
        (None, "Ready other"),
    ];
    side_by_side(cases, |(set, expected)| {
        let site = Site::new(json!({"podCIDRFile": "/run/cidrs"}));
        site.cluster
            .state()
            .put(tainted("me", json!({"pool": "a"})));
        let agent = site.agent(&format!("--taint {SETS}"));
        site.await_reason("NoPodCIDR");
        let named = set.map(|set| ("canary".to_owned(), set));
        site.cluster.state().daemon_sets.extend(named);
        agent.stop();
        assert_eq!(marks(&site.cluster.state(), "me"), expected);
    });
}

#[test]
fn good_news_goes_with_the_agent_and_so_does_all_if_it_cannot_ask() {
    needs!(Node);
    let cases = [
        (json!({"subnet": TINY}), "AddressesAvailable", false),
        (json!({"podCIDRFile": "/run/cidrs"}), "NoPodCIDR", true),
    ];
    side_by_side(cases, |(ipam, reason, is_forbidden)| {
        let site = Site::new(ipam);
        let set = daemon_set("/podlease-agent --taint", json!({}));
        site.cluster.state().daemon_sets.insert("main".into(), set);
        site.cluster.intercept(move |request| {
            let is_refused = is_forbidden && request.path().contains("daemonsets");
            is_refused.then(|| status(403, "Forbidden", json!(null)))
        });
        let agent = site.agent(&format!("--taint {SETS}"));
        site.await_reason(reason);
        agent.stop();
        assert_eq!(marks(&site.cluster.state(), "me"), "Ready other");
    });
}

fn clear_nodes(cluster: &Cluster) -> Program {
    let program = Program::new(agent_bin("podlease-agent")).arg("--clear-nodes");
    cluster.called_by(program.args(SETS.split(' ')))
}

#[test]
fn a_hook_clears_only_what_no_daemon_set_will_keep() {
    let cluster = Cluster::new();
    for pool in ["a", "b", "c"] {
        cluster.state().put(tainted(pool, json!({"pool": pool})));
    }
    let left = || ["a", "b", "c"].map(|name| marks(&cluster.state(), name));
    cluster.state().daemon_sets.extend([
        (
            "main".into(),
            daemon_set("/podlease-agent --taint", json!({"pool": "a"})),
        ),
        (
            "canary".into(),
            daemon_set("/podlease-agent", json!({"pool": "b"})),
        ),
    ]);
    clear_nodes(&cluster).run().ok();
    let kept = [
        "Ready condition taint other",
        "Ready condition other",
        "Ready other",
    ];
    assert_eq!(left(), kept);

    // An error is not the absence of a DaemonSet.
    cluster.intercept(|request| {
        let is_for_set = request.path().contains("daemonsets");
        is_for_set.then(|| status(503, "ServiceUnavailable", json!(null)))
    });
    clear_nodes(&cluster).run().exits(2);
    assert_eq!(left(), kept);

    cluster.state().daemon_sets.clear();
    cluster.intercept(|request| {
        let is_refused = request.method == "PATCH" && request.path().ends_with("/a");
        is_refused.then(|| status(403, "Forbidden", json!(null)))
    });
    let stderr = clear_nodes(&cluster).run().exits(2).stderr;
    assert!(
        stderr.contains("cannot change the taint of node a"),
        "{stderr}"
    );
    assert_eq!(left(), ["Ready taint other", "Ready other", "Ready other"]);

    cluster.intercept(|_| None);
    clear_nodes(&cluster).run().ok();
    assert_eq!(left(), ["Ready other"; 3]);
}
