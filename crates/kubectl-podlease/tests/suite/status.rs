use serde_json::json;

use crate::kubectl::{Cluster, node, pool, with};
use crate::rows::{FULL, MOVE_PODS, full_node, full_pool, node_with_condition};

#[test]
fn the_fullest_node_comes_first() {
    let mut cluster = Cluster::of(4);
    for (node, used) in [("n1", 5), ("n2", 200), ("n3", 90)] {
        cluster.serve(&format!("exec pod/agent-{node}"), json!([pool(used)]));
    }
    cluster.serve(
        "exec pod/agent-n4",
        json!([with(pool(19), json!({"maxLeases": 20}))]),
    );
    let run = cluster
        .run("status")
        .exits(0)
        .prints("addresses to give: 4 of 4.");
    let first_words = run.stdout.lines().filter_map(|it| it.split(' ').next());
    assert_eq!(
        Vec::from_iter(first_words.take(5)),
        ["NODE", "n4", "n2", "n3", "n1"]
    );
}

#[test]
fn a_node_that_cannot_start_pods_is_named_once_with_the_cure() {
    let mut cluster = Cluster::of(4);
    let down = json!([{"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"}]);
    cluster.nodes([
        full_node(1),
        node(2),
        with(node(3), json!({"status": {"conditions": down}})),
        node(4),
    ]);
    cluster.serve("exec", json!([pool(1)]));
    cluster.serve("exec pod/agent-n1", json!([full_pool("pods", "LivePods")]));
    cluster.serve(
        "exec pod/agent-n2",
        json!([full_pool("pods", "UnseenPods")]),
    );
    let run = (cluster.run("status").exits(1))
        .prints(&format!("n1 cannot start pods: {FULL}; {MOVE_PODS}."))
        .prints(&format!(
            "n2 cannot start pods: {FULL}; some leases are of no pod that can be seen; \
             `kubectl podlease list --node n2` says why"
        ))
        .prints("n3 cannot start pods: it is not ready (NodeStatusUnknown)")
        .prints("addresses to give: 1 of 4.");
    assert_eq!(run.stdout.matches(FULL).count(), 2);
}

#[test]
fn a_full_secondary_network_stops_no_node() {
    let mut cluster = Cluster::of(1);
    cluster.nodes([node_with_condition(1, "False", "AddressesAvailable", "")]);
    cluster.serve("exec", json!([pool(1), full_pool("storage", "LivePods")]));
    cluster
        .run("status")
        .exits(0)
        .prints("n1, storage: no new pod can")
        .prints("addresses to give: 1 of 1.");
}

#[test]
fn json_has_every_node_and_a_silent_ones_condition_still_counts() {
    let mut cluster = Cluster::of(3);
    let last_seen_well = node_with_condition(3, "False", "AddressesAvailable", "");
    cluster.nodes([node(1), full_node(2), last_seen_well]);
    cluster
        .on("exec", "fails 'error: no route'")
        .serve("exec pod/agent-n1", json!([pool(9)]));
    let nodes = cluster.run("status -o json").exits(2).json();
    let fields = |it: &serde_json::Value| {
        json!([
            it["node"],
            it["canStartPods"],
            it["pools"][0]["used"],
            it["error"]
        ])
    };
    assert_eq!(
        Vec::from_iter(nodes.as_array().unwrap().iter().map(fields)),
        [
            json!(["n1", true, 9, null]),
            json!(["n2", false, null, "no route"]),
            json!(["n3", null, null, "no route"])
        ]
    );
}

#[test]
fn a_cause_of_a_later_version_is_shown_in_the_nodes_words() {
    let mut cluster = Cluster::of(2);
    cluster.nodes([
        node(1),
        node_with_condition(2, "True", "NoClaims", "no claims; wait"),
    ]);
    let shortage = json!({"cause": "NoClaims", "fault": "no claims", "cure": "wait", "details": {"kind": "NoClaims"}});
    cluster.serve(
        "exec",
        json!([with(pool(1), json!({"shortage": shortage}))]),
    );
    (cluster.run("status").exits(1))
        .prints("n1 cannot start pods: no claims; wait.")
        .prints("n2 cannot start pods: no claims; wait.");
    let nodes = cluster.run("status --json").json();
    assert_eq!(nodes[0]["pools"][0]["shortage"]["cause"], "NoClaims");
}

#[test]
fn a_condition_is_matched_to_its_own_network_or_else_shown_whole() {
    let mut cluster = Cluster::of(2);
    cluster.nodes([full_node(1), full_node(2)]);
    let other = json!({"shortage": {"fault": "storage is full"}});
    let pools = json!([
        with(full_pool("storage", "LivePods"), other),
        full_pool("pods", "LivePods")
    ]);
    cluster
        .on("exec", "fails 'error: no route'")
        .serve("exec pod/agent-n1", pools);
    (cluster.run("status").exits(2))
        .prints("n1, storage: no new pod can get an address: storage is full")
        .prints(&format!("n1 cannot start pods: {FULL}; {MOVE_PODS}."))
        .prints(&format!(
            "n2 cannot start pods: {FULL}; {MOVE_PODS}; `kubectl podlease doctor --node n2` says more."
        ));
}
