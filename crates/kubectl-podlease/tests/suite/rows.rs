//! What nodes answer, and the pods that it is about.

use serde_json::{Value, json};

use crate::kubectl::{node, pool, with};

pub const FULL: &str = "network pods has no free address in 10.0.1.1-10.0.1.254";
pub const MOVE_PODS: &str =
    "every lease is live, so move pods off this node, or give it a larger range";

fn owner(pod: &str) -> Value {
    let (namespace, name) = pod.split_once('/').unwrap();
    json!({
        "network": "pods", "containerId": "3f9c0a71d52be3f9c0", "interface": "eth0",
        "pod": {"namespace": namespace, "name": name, "uid": "u1"},
    })
}

/// A row of `list`, or a current holder of `history`.
pub fn lease(address: &str, pod: &str) -> Value {
    with(
        owner(pod),
        json!({
            "address": address, "state": "live", "reason": "its network namespace exists",
            "held": false, "since": "2020-01-02T09:15:40.000Z",
        }),
    )
}

pub fn past_holder(address: &str, pod: &str) -> Value {
    with(
        lease(address, pod),
        json!({"state": null, "until": "2020-01-02T13:02:31.000Z", "reason": "released: DEL"}),
    )
}

pub fn refusal(pod: &str, message: &str) -> Value {
    with(
        owner(pod),
        json!({
            "cause": "exhausted", "count": 7, "message": message, "served": false,
            "first": "2020-01-02T09:00:00.000Z", "last": "2020-01-02T09:05:00.000Z",
        }),
    )
}

pub fn finding(severity: &str, check: &str, message: &str, advice: &str) -> Value {
    json!({"severity": severity, "check": check, "network": "pods", "message": message, "advice": advice})
}

/// `base`, advising to run a command.
pub fn advising(base: Value, command: &str, arguments: &str) -> Value {
    let parts = json!(["see ", {"command": command, "arguments": arguments}]);
    with(base, json!({"adviceParts": parts}))
}

/// A row of `status` for a pool that is full, of `LivePods` or `UnseenPods`.
pub fn full_pool(network: &str, crowding: &str) -> Value {
    let details = json!({
        "kind": "Exhausted", "network": network, "ranges": "10.0.1.1-10.0.1.254",
        "isShare": false, "crowding": {"kind": crowding},
    });
    let shortage =
        json!({"cause": "PoolExhausted", "fault": FULL, "cure": MOVE_PODS, "details": details});
    with(
        pool(253),
        json!({"network": network, "canAllocate": false, "shortage": shortage}),
    )
}

/// It is running on `n1`.
pub fn pod(name: &str, address: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"namespace": "shop", "name": name, "uid": "u1"},
        "spec": {"nodeName": "n1"},
        "status": {
            "phase": "Running", "podIPs": [{"ip": address}],
            "containerStatuses": [{"name": "app", "state": {"running": {}}}],
        },
    })
}

pub fn node_with_condition(index: usize, status: &str, reason: &str, message: &str) -> Value {
    let condition = json!({"type": "PodAddressesUnavailable", "status": status, "reason": reason, "message": message});
    with(node(index), json!({"status": {"conditions": [condition]}}))
}

pub fn full_node(index: usize) -> Value {
    node_with_condition(
        index,
        "True",
        "PoolExhausted",
        &format!("{FULL}; {MOVE_PODS}"),
    )
}
