//! A cluster of any size, written as kubectl writes it. The benchmark uses it too.

use std::io::{self, Write};
use std::net::Ipv4Addr;

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

pub const PODS_PER_NODE: u32 = 30;
/// It holds 8,192 podCIDRs, and not the nodes' own address.
pub const CLUSTER_CIDR: &str = "10.0.0.0/11";

#[derive(Clone, Copy, PartialEq)]
pub enum Health {
    Sound,
    /// Every node has one podCIDR, every pod has one address outside it, and every endpoint is stale.
    Broken,
}

/// Writes the nodes, their pods, and a Service with an endpoint for each. Returns the size in bytes.
pub fn write_cluster(mut out: impl Write, nodes: u32, health: Health) -> io::Result<usize> {
    let block = |node: u32| 10 << 24 | node << 8;
    let node_name = |node: u32| format!("worker-{node:05}.eu-west-1.compute.internal");
    let pod_name = |pod: u32| format!("checkout-frontend-75864d6b9f-{pod:06}");
    let uid = |pod: u32| format!("7bcb8c97-e583-452a-ac88-{pod:012}");
    let address =
        |pod: u32| Ipv4Addr::from(block(pod / PODS_PER_NODE) + 2 + pod % PODS_PER_NODE).to_string();

    let mut written = 0;
    let mut write = |text: &str| {
        written += text.len();
        out.write_all(text.as_bytes())
    };
    write("{\n    \"apiVersion\": \"v1\",\n    \"items\": [")?;
    let (node_text, pod_text) = (item(&node()), item(&pod()));
    for node in 0..nodes {
        let cidr = Ipv4Addr::from(block(if health == Health::Sound { node } else { 0 }));
        write(if node == 0 { "" } else { "," })?;
        write(
            &node_text
                .replace("$node", &node_name(node))
                .replace("$cidr", &format!("{cidr}/24")),
        )?;
    }
    let pods = nodes * PODS_PER_NODE;
    for pod in 0..pods {
        let ip = if health == Health::Sound {
            address(pod)
        } else {
            "192.0.2.1".to_owned()
        };
        let mut pieces = pod_text.split('$');
        write(",")?;
        write(pieces.next().unwrap())?;
        for piece in pieces {
            let (variable, rest) = piece.split_at(piece.find('"').unwrap());
            write(&match variable {
                "pod" => pod_name(pod),
                "uid" => uid(pod),
                "node" => node_name(pod / PODS_PER_NODE),
                _ => ip.clone(),
            })?;
            write(rest)?;
        }
    }
    for first in (0..pods).step_by(100) {
        let endpoints = (first..pods.min(first + 100)).map(|pod| {
            json!({
                "addresses": [address(pod)],
                "conditions": {"ready": true, "serving": true, "terminating": false},
                "nodeName": node_name(pod / PODS_PER_NODE),
                "targetRef": {"kind": "Pod", "namespace": "production", "name": pod_name(pod), "uid": uid(pod)},
            })
        });
        write(",")?;
        write(&item(&json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
            "metadata": {"namespace": "production", "name": format!("checkout-frontend-{first}")},
            "endpoints": endpoints.collect::<Value>(),
        })))?;
    }
    write(",")?;
    write(&item(&json!({
        "apiVersion": "v1", "kind": "Service", "spec": {"clusterIPs": ["10.96.0.7"]},
        "metadata": {"namespace": "production", "name": "checkout-frontend"},
    })))?;
    write("\n    ],\n    \"kind\": \"List\"\n}\n")?;
    out.flush()?;
    Ok(written)
}

/// A real object from the test cluster's dump.
fn captured(kind: &str) -> Value {
    let dump: Value =
        serde_json::from_str(include_str!("../../fixtures/audit/kubectl-get.json")).unwrap();
    let mut items = dump["items"].as_array().unwrap().iter();
    items.rfind(|item| item["kind"] == kind).unwrap().clone()
}

/// With the 50 images that a busy node reports.
fn node() -> Value {
    let mut node = captured("Node");
    node["metadata"]["name"] = json!("$node");
    node["spec"] = json!({"podCIDR": "$cidr", "podCIDRs": ["$cidr"]});
    let image = |n| json!({"names": [format!("registry.example/shop/app@sha256:{n:064}")], "sizeBytes": 123_456_789});
    node["status"]["images"] = (0..50).map(image).collect();
    node
}

/// With a sidecar, settings and mounts, as an application's pod has.
fn pod() -> Value {
    let mut pod = captured("Pod");
    pod["metadata"]["name"] = json!("$pod");
    pod["metadata"]["namespace"] = json!("production");
    pod["metadata"]["uid"] = json!("$uid");
    pod["spec"]["nodeName"] = json!("$node");
    pod["status"]["podIP"] = json!("$ip");
    pod["status"]["podIPs"] = json!([{"ip": "$ip"}]);

    let mut container = pod["spec"]["containers"][0].take();
    let setting = |n| json!({"name": format!("SHOP_SETTING_{n}"), "value": "https://payments.shop.example/v2"});
    let mount = |n| json!({"name": format!("config-{n}"), "mountPath": format!("/etc/shop/{n}"), "readOnly": true});
    container["env"] = (0..12).map(setting).collect();
    container["volumeMounts"] = (0..3).map(mount).collect();
    pod["spec"]["containers"] = json!([container, container]);
    let status = pod["status"]["containerStatuses"][0].take();
    pod["status"]["containerStatuses"] = json!([status, status]);
    pod
}

/// Indented as an element of `items`.
fn item(object: &Value) -> String {
    let mut text = b"\n".to_vec();
    let mut json = Serializer::with_formatter(&mut text, PrettyFormatter::with_indent(b"    "));
    object.serialize(&mut json).unwrap();
    String::from_utf8(text).unwrap().replace('\n', "\n        ")
}
