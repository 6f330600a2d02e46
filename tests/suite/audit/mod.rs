//! `podlease audit`, on small made-up clusters, on real kubectl output and at scale.

mod claims;
mod cluster_info;
mod definitions;
mod endpoints;
mod families;
mod generate;
mod input;
mod leases;
mod nodes;
mod output;
mod plan;
mod pods;
mod scale;
mod services;
mod yaml;

use serde_json::{Value, json};

use crate::support::{Program, podlease};

fn node(name: &str, cidrs: &[&str]) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": name},
        "spec": {"podCIDR": cidrs.first(), "podCIDRs": cidrs},
        "status": {"capacity": {"pods": "110"}, "allocatable": {"pods": "110"}},
    })
}

/// A running pod in the namespace `shop`.
fn pod(name: &str, node: &str, addresses: &[&str]) -> Value {
    let listed: Value = addresses.iter().map(|ip| json!({"ip": ip})).collect();
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"namespace": "shop", "name": name, "uid": format!("uid-{name}")},
        "spec": {"nodeName": node},
        "status": {"phase": "Running", "podIP": addresses.first(), "podIPs": listed},
    })
}

fn host_pod(name: &str, node: &str, addresses: &[&str]) -> Value {
    with(pod(name, node, addresses), "spec.hostNetwork", true)
}

/// A pod on the node `n<number>`, with one more interface.
fn attached(name: &str, number: u8, network: &str, addresses: &[&str]) -> Value {
    let primary = format!("10.0.{number}.{}", name.as_bytes()[0]);
    let status = json!([
        {"name": "pods", "interface": "eth0", "ips": [primary], "default": true},
        {"name": network, "interface": "net1", "ips": addresses},
        {"name": "shop/no-ipam", "interface": "net2"},
    ]);
    let annotations = json!({"k8s.v1.cni.cncf.io/network-status": status.to_string()});
    let pod = pod(name, &format!("n{number}"), &[&primary]);
    with(pod, "metadata.annotations", annotations)
}

fn service(name: &str, addresses: &[&str]) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "shop", "name": name},
        "spec": {"clusterIP": addresses.first(), "clusterIPs": addresses},
    })
}

/// Sets the field at a dotted path.
fn with(mut object: Value, path: &str, value: impl Into<Value>) -> Value {
    *path.split('.').fold(&mut object, |at, key| &mut at[key]) = value.into();
    object
}

fn list(items: &[Value]) -> String {
    json!({"apiVersion": "v1", "items": items, "kind": "List"}).to_string()
}

fn audit_of(input: impl Into<Vec<u8>>) -> Program {
    podlease(["audit", "-"]).stdin(input)
}

/// The input is refused, with this in the error.
#[track_caller]
fn refuses(input: impl Into<Vec<u8>>, cause: &str) {
    let ran = audit_of(input).run().exits(2);
    assert!(
        ran.stderr.contains(cause) && ran.stdout.is_empty(),
        "{cause}: {ran:?}"
    );
}

fn audit(items: &[Value]) -> Report {
    Report::from(audit_of(list(items)))
}

/// The `--json` output of a run whose exit status agrees with its findings.
struct Report(Value);

impl From<Program> for Report {
    #[track_caller]
    fn from(audit: Program) -> Self {
        let ran = audit.arg("--json").run();
        let report = Self(ran.json());
        let problem = report
            .findings()
            .iter()
            .any(|finding| finding.starts_with("problem"));
        let read = &report.0["read"];
        let is_blind = ["nodes", "pods", "networkAttachmentDefinitions", "ipPools"]
            .map(|kind| &read[kind])
            == [0; 4];
        let status = if is_blind { 2 } else { problem.into() };
        assert_eq!(ran.exits(status).stderr, "");
        report
    }
}

impl Report {
    /// Each finding as "severity check: the names of its objects".
    fn findings(&self) -> Vec<String> {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let summary = |finding: &Value| {
            let objects = finding["objects"].as_array().unwrap().iter();
            let names: String = objects
                .map(|object| format!(" {}", text(&object["name"])))
                .collect();
            format!(
                "{} {}:{names}",
                text(&finding["severity"]),
                text(&finding["check"])
            )
        };
        self.0["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(summary)
            .collect()
    }

    #[track_caller]
    fn finds(self, expected: &[&str]) -> Self {
        assert_eq!(self.findings(), expected, "{:#}", self.0);
        self
    }

    #[track_caller]
    fn says(self, words: &str) -> Self {
        self.has("findings", words)
    }

    #[track_caller]
    fn could_not_check(self, words: &str) -> Self {
        self.has("notChecked", words)
    }

    #[track_caller]
    fn has(self, key: &str, words: &str) -> Self {
        assert!(
            self.0[key].to_string().contains(words),
            "no {words:?} in {:#}",
            self.0[key]
        );
        self
    }
}
