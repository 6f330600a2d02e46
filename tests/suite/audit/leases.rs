//! Pods against their nodes' leases. Only the kubectl plugin has both, so these call the library.

use serde_json::{Value, json};

use super::{Report, host_pod, list, pod, with};

/// As `podlease list --json` prints it.
fn lease(address: &str, pod: Option<&str>) -> Value {
    let pod = pod.map(|name| json!({"namespace": "shop", "name": name, "uid": "other"}));
    json!({
        "network": "pods", "address": address, "pod": pod, "containerId": "3f9c0a71d52be0000",
        "interface": "eth0", "state": "live", "reason": "", "held": false,
    })
}

/// The node `n` has these leases, and the pods are dumped before and after they are listed.
fn compare_across(before: &[Value], leases: &[Value], after: &[Value]) -> Report {
    let read = |pods| podlease_audit::read(list(pods).as_bytes()).unwrap();
    let mut cluster = read(before);
    cluster.add_leases("n", serde_json::from_value(json!(leases)).unwrap());
    cluster.confirm_pods(&read(after));
    Report(json!(podlease_audit::check(&cluster, None)))
}

fn compare(pods: &[Value], leases: &[Value]) -> Report {
    compare_across(pods, leases, pods)
}

fn web_and_db() -> [Value; 2] {
    [
        pod("web", "n", &["10.0.0.2"]),
        pod("db", "n", &["10.0.0.3"]),
    ]
}

#[test]
fn each_running_pod_needs_a_lease_of_its_own() {
    let with_dbs = |db| compare(&web_and_db(), &[db, lease("10.0.0.2", Some("web"))]);
    let own = lease("10.0.0.3", Some("db"));
    with_dbs(own.clone()).finds(&[]);
    with_dbs(lease("10.0.0.3", None)).finds(&[]);
    with_dbs(lease("10.0.0.4", Some("db"))).finds(&["problem unleased-address: n db"]);
    with_dbs(with(own.clone(), "held", true)).finds(&["problem unleased-address: n db"]);
    with_dbs(with(own, "state", "stale")).finds(&["note lease-mismatch: n db"]);
    with_dbs(lease("10.0.0.3", Some("cart")))
        .finds(&["problem lease-mismatch: n db"])
        .says("has leased to pod shop/cart (sandbox 3f9c0a71d52be)");
}

#[test]
fn another_network_may_lease_the_same_address() {
    let other = with(lease("10.0.0.2", Some("cart")), "network", "podman");
    compare(&web_and_db()[..1], &[other, lease("10.0.0.2", Some("web"))]).finds(&[]);
}

#[test]
fn pods_that_need_no_lease_there_are_passed_over() {
    let [web, db] = web_and_db();
    let pods = [
        with(
            db.clone(),
            "metadata.deletionTimestamp",
            "2026-01-02T03:04:05Z",
        ),
        with(pod("job", "n", &["10.0.0.4"]), "status.phase", "Succeeded"),
        host_pod("proxy", "n", &["192.0.2.1"]),
        pod("far", "unasked", &["10.0.1.2", "fd00:1::2"]),
        pod("pending", "n", &[]),
        with(web, "status.podIPs", json!([{"ip": "fd00::2"}])),
    ];
    compare(&pods, &[lease("10.0.0.2", Some("web"))]).finds(&[]);
}

#[test]
fn a_pod_that_changed_while_the_leases_were_listed_is_passed_over() {
    let [web, db] = web_and_db();
    let leases = [lease("10.0.0.2", Some("web"))];
    for later in [
        pod("other", "n", &[]),
        pod("db", "n", &["10.0.0.9"]),
        with(db.clone(), "metadata.uid", "new"),
        with(db, "status.phase", "Failed"),
    ] {
        compare_across(&web_and_db(), &leases, &[web.clone(), later]).finds(&[]);
    }
}

#[test]
fn a_node_whose_pods_are_leased_elsewhere_is_named_as_unchecked() {
    let [web, db] = web_and_db();
    let pods = [web, db, pod("cart", "n", &["10.0.0.4"])];
    for leftovers in [vec![], vec![lease("10.0.0.2", Some("long-gone"))]] {
        compare(&pods, &leftovers)
            .finds(&[])
            .could_not_check("the leases of 1 node");
    }
}
