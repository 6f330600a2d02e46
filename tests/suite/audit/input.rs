//! The shapes that a dump comes in, and the things that get passed in its place.

use std::fs;

use serde_json::{Value, json};

use super::{Report, audit, audit_of, list, node, pod, refuses, with};
use crate::support::{podlease, repo_path, saved_forms};

/// `kubectl get nodes,pods,endpointslices,endpoints -A -o json` on a dual-stack Kubernetes 1.34.
pub const KUBECTL_GET: &str = "tests/fixtures/audit/kubectl-get.json";
/// `kubectl get --raw /api/v1/pods` on the same cluster.
const API_POD_LIST: &str = "tests/fixtures/audit/api-pod-list.json";

pub fn fixture(path: &str) -> String {
    fs::read_to_string(repo_path(path)).unwrap()
}

fn twins() -> [Value; 2] {
    ["a", "b"].map(|name| pod(name, "n", &["10.0.0.2"]))
}

#[test]
fn a_real_cluster_is_sound() {
    let report = Report::from(podlease(["audit"]).arg(repo_path(KUBECTL_GET)));
    let Report(report) = report.finds(&["note host-network: agent-a agent-b"]);
    let read = json!({"nodes": 1, "pods": 5, "endpointSlices": 3, "endpoints": 3,
 "services": 0, "networkAttachmentDefinitions": 0,
        "addressClaims": 0, "ipPools": 0, "reservations": 0, "other": 0});
    assert_eq!(
        (&report["read"], &report["notChecked"]),
        (&read, &json!(["cluster IPs: the input has no Services"]))
    );

    let report = Report::from(audit_of(fixture(API_POD_LIST)));
    report.finds(&["note host-network: agent-a agent-b"]);
}

#[test]
fn a_real_pod_that_moves_to_its_neighbours_address_is_found() {
    let mut dump: Value = serde_json::from_str(&fixture(KUBECTL_GET)).unwrap();
    let mut items = dump["items"].as_array_mut().unwrap().iter_mut();
    let moved = items
        .find(|item| item["status"]["podIP"] == "10.244.0.3")
        .unwrap();
    moved["status"]["podIP"] = json!("10.244.0.2");
    moved["status"]["podIPs"][0]["ip"] = json!("10.244.0.2");
    let report = Report::from(audit_of(dump.to_string()))
        .says("10.244.0.2 is shared by 2 pods")
        .says("Endpoints default/web lists 10.244.0.3");
    assert_eq!(report.0["problems"], 3);
}

#[test]
fn every_shape_of_dump_gives_the_same_findings() {
    let [a, b] = twins();
    let bare = twins().map(|mut pod| {
        pod.as_object_mut()
            .unwrap()
            .retain(|key, _| key != "kind" && key != "apiVersion");
        pod
    });
    let bare = json!(bare);
    for input in [
        format!(r#"{{"kind": "List", "items": [{a}, null, {b}]}}"#),
        format!(r#"{{"kind": "PodList", "apiVersion": "v1", "items": {bare}}}"#),
        format!(r#"{{"items": {bare}, "apiVersion": "v1", "kind": "PodList"}}"#),
        format!(r#"{{"kind": "NodeList", "items": null}}{a}{b}"#),
        format!("\n{a}\n{b}\n"),
        format!("[{a}, {b}]"),
        format!(r#"[{{"items": {bare}, "kind": "PodList"}}]"#),
        list(&twins()).repeat(2),
    ] {
        Report::from(audit_of(input)).finds(&["problem shared-address: a b"]);
    }
}

#[test]
fn an_object_given_twice_does_not_clash_with_itself() {
    let objects = [node("n", &["10.0.0.0/24"]), pod("a", "n", &["10.0.0.2"])];
    Report::from(audit_of(list(&objects).repeat(2))).finds(&[]);
}

#[test]
fn a_dump_reads_the_same_however_it_was_saved() {
    let clean = fixture(KUBECTL_GET);
    let expected = audit_of(clean.clone()).run().ok().stdout;
    let capital_addresses = clean.replace("fd00:", "FD00:");
    assert_ne!(capital_addresses, clean);
    for bytes in saved_forms(&clean)
        .into_iter()
        .chain([capital_addresses.into()])
    {
        assert_eq!(audit_of(bytes).run().ok().stdout, expected);
    }
    // Kubernetes' own keys have one spelling.
    let ran = audit_of(clean.replace("\"kind\"", "\"Kind\""))
        .run()
        .exits(2);
    assert!(ran.stderr.contains("has no \"kind\""), "{ran:?}");
}

#[test]
fn other_kinds_are_skipped_whatever_their_fields_hold() {
    let report = audit(&[
        node("n", &["10.0.0.0/24"]),
        with(
            node("storage", &["10.0.0.0/24"]),
            "apiVersion",
            "longhorn.io/v1beta2",
        ),
        json!({"kind": "Widget", "endpoints": 7, "spec": {"nodeName": {}, "podCIDR": []}, "status": "fine"}),
        json!({"kind": "Basket", "items": [{"sku": 1}], "spec": [1], "status": {"phase": 2}}),
        json!({"kind": "SecretList", "items": [{"metadata": {"name": "web"}}]}),
    ]);
    assert_eq!(report.finds(&[]).0["read"]["other"], 4);
}

#[test]
fn a_missing_kind_is_reported() {
    audit(&[node("n", &["10.0.0.0/24"])])
        .could_not_check("endpoint addresses: the input has no Pods");
    audit(&twins())
        .could_not_check("no Nodes")
        .could_not_check("no EndpointSlices or Endpoints");
}

#[test]
fn having_checked_nothing_is_no_success() {
    for objects in [vec![], vec![json!({"kind": "Secret"})]] {
        let ran = audit_of(list(&objects)).run().exits(2);
        assert!(ran.stdout.contains("nothing was checked"), "{ran:?}");
    }
}

#[test]
fn unreadable_input_is_refused_with_its_cause() {
    let dump = fixture(KUBECTL_GET);
    let [a, _] = twins();
    let bad_pod = |path, value: &str| with(a.clone(), path, value).to_string();
    let bad_node = |path, value: &str| with(node("n", &[]), path, value).to_string();
    for (input, cause) in [
        ("", "it is empty"),
        (" \r\n", "it is empty"),
        ("NAMESPACE   NAME   READY\n", "it is a table"),
        (
            "error: You must be logged in\n",
            "begins: error: You must be logged in",
        ),
        (
            r#"{"kind": "Status", "status": "Failure", "message": "forbidden"}"#,
            "from the API server: forbidden",
        ),
        (&dump[..dump.len() / 2], "it is cut short"),
        (
            &format!("{dump}Warning: deprecated"),
            "it is not valid JSON",
        ),
        (r#"{"cniVersion": "1.0.0"}"#, "has no \"kind\""),
        (r#"{"kind": "List", "items": [{}]}"#, "has no \"kind\""),
        (
            r#"{"kind": "List", "items": [1]}"#,
            "expected a Kubernetes object",
        ),
        (r#"{"kind": "Pod"}"#, "a Pod: metadata.name is missing"),
        (&"[".repeat(100_000), "recursion limit"),
        (
            &bad_pod("status.podIP", "10.0.0"),
            "Pod shop/a: \"10.0.0\" is not an IP address",
        ),
        (
            &bad_pod("spec.hostNetwork", "yes"),
            "Pod shop/a: spec.hostNetwork: invalid type",
        ),
        (
            &bad_node("spec.podCIDR", "10.0.0.0/33"),
            "Node n: \"10.0.0.0/33\" is not a CIDR",
        ),
        (
            &bad_node("status.allocatable.pods", "lots"),
            "Node n: \"lots\" is not a number of pods",
        ),
    ] {
        refuses(input, cause);
    }
    assert!(
        audit_of(*b"\x1f\x8b\x08\0")
            .run()
            .exits(2)
            .stderr
            .contains("gzip -dc")
    );
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    for (path, cause) in [
        ("missing.json", "No such file"),
        ("tests", "Is a directory"),
    ] {
        let ran = podlease(["audit"]).arg(repo_path(path)).run().exits(2);
        assert!(ran.stderr.contains(&format!("{path}: {cause}")), "{ran:?}");
    }
}
