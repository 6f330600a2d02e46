//! The report as people and programs get it.

use std::io::{self, Write};
use std::process::{Command, Stdio};

use serde_json::json;

use super::{audit, audit_of, host_pod, list, node, pod};
use crate::support::podlease_bin;

#[test]
fn the_table_puts_problems_first_and_ends_with_a_summary() {
    let objects = [
        host_pod("dns", "n", &["192.0.2.1"]),
        host_pod("proxy", "n", &["192.0.2.1"]),
        pod("web", "n", &["10.0.1.2"]),
        node("n", &["10.0.0.0/24"]),
    ];
    assert_eq!(
        audit_of(list(&objects)).run().exits(1).stdout,
        "\
SEVERITY  CHECK             FINDING
problem   pod-outside-cidr  n (10.0.0.0/24) has 1 pod outside its podCIDR: shop/web (10.0.1.2)
note      host-network      2 hostNetwork pods use their node's address, which is normal: shop/dns (192.0.2.1), shop/proxy (192.0.2.1)

Could not check endpoint addresses: the input has no EndpointSlices or Endpoints
Could not check cluster IPs: the input has no Services
Read 1 Node, 3 Pods: 1 problem, 1 note.
"
    );
}

#[test]
fn json_has_the_documented_fields() {
    assert_eq!(
        audit(&[node("n", &["10.0.0.0/24"]), pod("web", "n", &["10.0.1.2"])]).0,
        json!({
            "read": {"nodes": 1, "pods": 1, "endpointSlices": 0, "endpoints": 0,
                "services": 0, "networkAttachmentDefinitions": 0,
                "addressClaims": 0, "ipPools": 0, "reservations": 0, "other": 0},
            "problems": 1,
            "notes": 0,
            "findings": [{
                "severity": "problem",
                "check": "pod-outside-cidr",
                "network": null,
                "message": "n (10.0.0.0/24) has 1 pod outside its podCIDR: shop/web (10.0.1.2)",
                "objects": [{"kind": "Node", "name": "n"}, {"kind": "Pod", "namespace": "shop", "name": "web"}],
            }],
            "notChecked": [
                "endpoint addresses: the input has no EndpointSlices or Endpoints",
                "cluster IPs: the input has no Services",
            ],
            "moreNodes": null,
        })
    );
}

#[test]
fn names_cannot_steer_the_terminal() {
    let name = "a\x1b[2J\u{9b}\u{202e}\nforged";
    let objects = [
        node(name, &[]),
        pod(name, name, &["10.0.0.2"]),
        pod("b", name, &["10.0.0.2"]),
    ];
    for run in [
        audit_of(list(&objects)),
        audit_of(list(&objects)).arg("--json"),
        audit_of(name),
    ] {
        let ran = run.run();
        let shown = ran.stdout + &ran.stderr;
        assert!(shown.contains("[2J") && shown.is_ascii(), "{shown}");
        assert!(
            !shown.contains('\x1b') && !shown.contains("\nforged"),
            "{shown}"
        );
    }
    assert_eq!(audit(&objects).0["findings"][0]["objects"][0]["name"], name);
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_exit_status() {
    let (_, closed) = io::pipe().unwrap();
    let mut audit = Command::new(podlease_bin());
    audit
        .args(["audit", "-"])
        .stdin(Stdio::piped())
        .stdout(closed)
        .stderr(Stdio::piped());
    let mut audit = audit.spawn().unwrap();
    let input = list(&[node("a", &["10.0.0.0/24"]), node("b", &["10.0.0.0/24"])]);
    audit
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    let ran = audit.wait_with_output().unwrap();
    assert_eq!((ran.status.code(), &ran.stderr[..]), (Some(1), &b""[..]));
}
