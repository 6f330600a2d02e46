use serde_json::json;

use crate::kubectl::{Cluster, node, pool, with};
use crate::rows::{FULL, full_node, node_with_condition};

fn short_pool(network: &str) -> serde_json::Value {
    let shortage = json!({"cause": "PoolExhausted", "fault": FULL, "cure": "see `podlease list`"});
    with(
        pool(253),
        json!({"network": network, "canAllocate": false, "shortage": shortage}),
    )
}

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
    cluster.serve("exec pod/agent-n1", json!([short_pool("pods")]));
    cluster.serve("exec pod/agent-n2", json!([short_pool("pods")]));
    let run = (cluster.run("status").exits(1))
        .prints(&format!(
            "n1 cannot start pods: {FULL}; move pods off this node."
        ))
        .prints(&format!(
            "n2 cannot start pods: {FULL}; see `kubectl podlease list --node n2`."
        ))
        .prints("n3 cannot start pods: it is not ready (NodeStatusUnknown)")
        .prints("addresses to give: 1 of 4.");
    assert_eq!(run.stdout.matches(FULL).count(), 2);
}

#[test]
fn a_full_secondary_network_stops_no_node() {
    let mut cluster = Cluster::of(1);
    cluster.nodes([node_with_condition(1, "False", "AddressesAvailable", "")]);
    cluster.serve("exec", json!([pool(1), short_pool("storage")]));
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
