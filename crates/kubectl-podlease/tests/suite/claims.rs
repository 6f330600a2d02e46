//! What the commands make of AddressClaims and of Whereabouts' IPPools.

use std::fs;

use serde_json::{Value, json};

use crate::audit::without_services;
use crate::kubectl::{Cluster, node, pool, with};
use crate::reports::{on_call, report};
use crate::rows::{lease, past_holder, pod, refusal};
use crate::{mutations, why};

const CLAIMS: &str = "/addressclaims?";
const IP_POOLS: &str = "/ippools?";
const TAINT: &str =
    "`kubectl taint node n2 node.kubernetes.io/out-of-service=nodeshutdown:NoExecute`";

/// Of 10.62.0.`host`, in a range of ten addresses.
fn claim(host: u8, pod: &str, node: &str) -> Value {
    let address = format!("10.62.0.{host}");
    json!({
        "apiVersion": "podlease.io/v1", "kind": "AddressClaim",
        "metadata": {"name": address, "uid": "claim-uid", "resourceVersion": "77"},
        "spec": {
            "networkName": "", "address": address, "since": "2020-01-02T14:00:00Z",
            "range": {"first": "10.62.0.1", "last": "10.62.0.10", "size": 10},
            "holder": {
                "node": node, "network": "side", "store": "/s", "containerId": "c1", "interface": "net1",
                "pod": {"namespace": "shop", "name": pod, "uid": "u"}, "nonce": "1", "evidence": "{}",
            },
        },
    })
}

fn kept(host: u8) -> Value {
    let spec = json!({"holder": null, "stickyFor": "shop/db-0/net1"});
    with(claim(host, "", ""), json!({"spec": spec}))
}

fn ip_pool(name: &str, entries: &[(&str, &str)]) -> Value {
    let entries = entries
        .iter()
        .map(|&(key, pod)| (key, json!({"id": "c1", "podref": pod})));
    json!({
        "apiVersion": "whereabouts.cni.cncf.io/v1alpha1", "kind": "IPPool",
        "metadata": {"namespace": "kube-system", "name": name},
        "spec": {"range": "10.62.0.0/24", "allocations": Value::from_iter(entries)},
    })
}

fn unready(index: usize) -> Value {
    let conditions = json!([{"type": "Ready", "status": "Unknown"}]);
    with(node(index), json!({"status": {"conditions": conditions}}))
}

fn reporting() -> Cluster {
    let mut cluster = on_call(2, ["n1", "n2"].map(|node| report(node, json!({}))));
    cluster.list(CLAIMS, [claim(1, "a", "n1"), claim(2, "b", "n2"), kept(3)]);
    cluster
}

#[test]
fn status_counts_a_pools_claims_and_what_whereabouts_has_given_out() {
    let mut cluster = reporting();
    let row = "10.62.0.1-10.62.0.10 - side 10";
    (cluster.run("status").exits(0)).prints(&format!("{row} 2 1 7 2\n"));
    assert_eq!(cluster.run("status --json").json()[1]["node"], "n2");

    let shared = ip_pool(
        "10.62.0.0-24",
        &[("1", ""), ("5", "shop/x"), ("99", "shop/y")],
    );
    let slice = ip_pool("n1-10.62.0.0-24", &[("6", "shop/z")]);
    let of_another_network = ip_pool("blue-10.62.0.0-24", &[("7", "shop/z")]);
    cluster.list(IP_POOLS, [shared, slice, of_another_network]);
    (cluster.run("status").exits(0))
        .prints(&format!("{row} 4 1 5 2\n"))
        .prints("has 2 addresses that Whereabouts gave out")
        .omits("safe to delete");
    cluster.list(IP_POOLS, [ip_pool("10.62.0.0-24", &[("1", "")])]);
    (cluster.run("status --pools").exits(0)).prints(
        "IPPool kube-system/10.62.0.0-24 has only podlease's entries, so it is safe to delete",
    );
    assert_eq!(
        cluster.run("status --pools --json").json(),
        json!([{
            "networkName": "", "networks": ["side"], "first": "10.62.0.1", "last": "10.62.0.10",
            "size": 10, "used": 2, "kept": 1, "free": 7, "nodes": 2,
            "ipPools": [{"name": "kube-system/10.62.0.0-24", "whereaboutsEntries": 0}],
        }])
    );
}

#[test]
fn a_size_that_is_only_a_lower_bound_says_so() {
    let range = json!({"first": "fd00::1", "last": "fd00::ffff:0:0", "size": u32::MAX});
    let vast = json!({"metadata": {"name": "fd00-0000-0000-0000-0000-0000-0000-0001"},
        "spec": {"address": "fd00::1", "range": range}});
    let mut cluster = reporting();
    cluster.list(CLAIMS, [with(claim(1, "a", "n1"), vast)]);
    (cluster.run("status --pools").exits(0)).prints("side 4294967295+ 1 0 4294967294+ 1\n");
}

#[test]
fn what_may_not_be_read_is_unknown_unless_the_cluster_lacks_the_kind() {
    let mut cluster = reporting();
    let resources = json!({"resources": [{"name": "ippools"}, {"name": "addressclaims"}]});
    cluster.serve("--raw=/apis/whereabouts", resources.clone());
    cluster.on(IP_POOLS, "forbidden ippools");
    (cluster.run("status").exits(0))
        .prints("10 2 1 ? 2")
        .warns("IPPools");

    let forbid = |resources: Value| {
        let mut cluster = reporting();
        fs::write(cluster.path("group"), resources.to_string()).unwrap();
        let script = "case $2 in */v1) cat group ;; *) forbidden addressclaims ;; esac";
        cluster.on("--raw=/apis/podlease.io/v1", script);
        cluster.list(
            "/nodereports?",
            ["n1", "n2"].map(|node| report(node, json!({}))),
        );
        cluster
    };
    let cluster = forbid(resources);
    for command in ["status", "list", "history 10.0.1.2"] {
        (cluster.run(command).exits(0)).warns("cluster-wide pools is unknown");
    }
    assert_eq!(cluster.run("status --pools --json").exits(2).stdout, "");
    let cluster = forbid(json!({"resources": [{"name": "nodereports"}]}));
    assert_eq!(cluster.run("status").exits(0).stderr, "");
}

#[test]
fn a_cluster_wide_network_tells_nothing_of_its_node_unless_it_is_the_pods() {
    let idle = json!({"network": "side", "clusterWide": true, "free": null, "canAllocate": null});
    let idle = with(pool(0), idle);
    let shortage = json!({"cause": "PoolExhausted", "fault": "it is full", "cure": "widen it"});
    let full = with(
        idle.clone(),
        json!({"canAllocate": false, "shortage": shortage}),
    );
    for (pod_network, pools, can_start) in [
        (json!("pods"), json!([pool(3), idle]), json!(true)),
        (json!("pods"), json!([pool(3), full]), json!(true)),
        (json!(null), json!([full]), json!(null)),
        (json!("side"), json!([full]), json!(false)),
    ] {
        let changes = json!({"podNetwork": pod_network, "pools": pools});
        let cluster = on_call(1, [report("n1", changes)]);
        assert_eq!(
            cluster.run("status --json").json()[0]["canStartPods"],
            can_start
        );
        cluster.run("status").prints("- (cluster-wide)");
    }
}

/// `shop/web` on n1 has been refused, and the user may only read.
fn refused(changes: Value) -> Cluster {
    let refusal = with(refusal("shop/web", "the plugin's words"), changes);
    let mut cluster = on_call(2, [report("n1", json!({"refusals": [refusal]}))]);
    cluster
        .serve("get pod/web", why::pending())
        .list("get events", []);
    cluster
}

fn awaiting(last: u8) -> Cluster {
    let awaited = json!({"networkName": "", "first": "10.62.0.1", "last": format!("10.62.0.{last}"), "size": last});
    refused(json!({"network": "side", "cause": "cluster_pool_full", "awaited": awaited}))
}

#[test]
fn why_names_the_holder_and_what_frees_a_dead_nodes_address() {
    let mut cluster = awaiting(1);
    let why = |cluster: &Cluster| cluster.run("why shop/web").exits(1);
    let of_another_network = with(
        claim(1, "x", "n1"),
        json!({"metadata": {"name": "blue-10.62.0.1"}, "spec": {"networkName": "blue"}}),
    );
    cluster.list(
        CLAIMS,
        [
            claim(1, "db", "n2"),
            claim(2, "y", "n1"),
            of_another_network,
        ],
    );
    why(&cluster)
        .prints("in network side, because 10.62.0.1 was taken.\nCause: 10.62.0.1 is held by pod shop/db on node n2\n")
        .prints("if it is gone already, `kubectl podlease release 10.62.0.1`")
        .omits("taint");
    cluster.nodes([node(1), unready(2)]);
    why(&cluster)
        .prints("on node n2, which is not Ready")
        .prints(&format!(
            "only once that machine is really off, run {TAINT}"
        ));
    assert_eq!(
        cluster.run("why shop/web --json").json()["holders"],
        json!([{"address": "10.62.0.1", "pod": "shop/db", "node": "n2", "nodeState": "not-ready"}])
    );
    cluster.on("get node/n2", ":");
    why(&cluster)
        .prints("n2, which is gone")
        .prints("if it runs and that is not never")
        .prints("`kubectl podlease release 10.62.0.1 --force`");
    cluster.list(CLAIMS, [kept(1)]);
    why(&cluster).prints("Next: wait: the claims show room again");
    cluster.on(CLAIMS, "forbidden addressclaims");
    (cluster.run("why shop/web").exits(2))
        .prints("Cause: the plugin's words\nNext: who has it now is unknown");
}

#[test]
fn why_names_those_who_fill_a_range_with_the_doubtful_first() {
    let mut cluster = awaiting(3);
    cluster.nodes([node(1), unready(2)]);
    cluster.list(CLAIMS, [claim(1, "a", "n1"), claim(3, "c", "n2")]);
    cluster.list(IP_POOLS, [ip_pool("10.62.0.0-24", &[("2", "shop/b")])]);
    (cluster.run("why shop/web").exits(1))
        .prints("range 10.62.0.1-10.62.0.3 was full.\nCause: 10.62.0.3 is held by pod shop/c on node n2, which")
        .prints("10.62.0.2 is held by pod shop/b through Whereabouts")
        .prints(TAINT);
}

#[test]
fn why_explains_that_no_claim_could_be_made() {
    let mut cluster = refused(json!({"cause": "no_claim"}));
    (cluster.run("why shop/web").exits(1))
        .prints("because n1 cannot claim one")
        .prints("clusterPools.enabled");
    let taints = json!([{"key": "node.kubernetes.io/out-of-service"}]);
    cluster.nodes([with(node(1), json!({"spec": {"taints": taints}}))]);
    cluster
        .run("why shop/web")
        .prints("take its taint node.kubernetes.io/out-of-service off");
}

#[test]
fn list_has_a_claim_where_its_node_does_not_tell_of_the_lease() {
    let cluster = reporting();
    (cluster.run("list 10.62.0.2 10.62.0.3").exits(0))
        .prints("n2 side 10.62.0.2 shop/b")
        .omits("shop/a")
        .warns("10.62.0.3 is free, and is kept for shop/db-0/net1");
    for narrowing in ["--state unknown", "--node n1", "--network pods", "-n lab"] {
        cluster.run(&format!("list {narrowing}")).omits("shop/b");
    }

    let mut cluster = Cluster::of(2);
    cluster.list(CLAIMS, [claim(1, "a", "n1"), claim(2, "b", "n2")]);
    cluster.on("exec pod/", "fails 'no route to host'");
    cluster
        .run("list")
        .exits(2)
        .prints("shop/a")
        .prints("shop/b");
    cluster.serve("exec pod/agent-n1", json!([lease("10.62.0.1", "shop/a")]));
    let rows = cluster.run("list --json").exits(2).json();
    let states = Vec::from_iter(rows.as_array().unwrap().iter().map(|row| &row["state"]));
    assert_eq!(states, ["live", "unknown"]);
}

#[test]
fn history_asks_every_node_about_a_cluster_wide_address_even_in_a_pod_cidr() {
    let mut cluster = Cluster::of(3);
    let covering = with(node(3), json!({"spec": {"podCIDRs": ["10.62.0.0/24"]}}));
    cluster.nodes([node(1), node(2), covering]);
    cluster.list(CLAIMS, [claim(1, "heir", "n2")]);
    cluster.serve("exec pod/", json!([]));
    cluster.serve(
        "exec pod/agent-n1",
        json!([past_holder("10.62.0.1", "shop/old")]),
    );
    cluster.on("exec pod/agent-n2", "fails 'no route to host'");
    (cluster.run("history 10.62.0.1").exits(2))
        .prints("n1 pods 10.62.0.1 shop/old")
        .prints("n2 side 10.62.0.1 shop/heir");
    cluster
        .run("history 10.62.0.1 --at 2020-01-02T10:00:00Z")
        .omits("heir");
    cluster.run("history 10.62.0.1 --node n1").omits("heir");
    cluster.run("history 10.62.0.9");
    assert_eq!(cluster.calls("-- 10.62.0.9").len(), 3);
}

fn releasing() -> Cluster {
    let mut cluster = Cluster::of(2);
    cluster.nodes([node(1), unready(2)]);
    let claims = [
        claim(1, "a", "n1"),
        claim(2, "b", "n2"),
        kept(3),
        claim(4, "d", "n9"),
    ];
    cluster
        .list(CLAIMS, claims)
        .on("delete --raw", "cat >options");
    cluster.serve("exec pod/agent-n1", json!([lease("10.62.0.1", "shop/a")]));
    cluster.on("exec pod/agent-n2", "fails 'no route to host'");
    cluster
}

#[test]
fn release_goes_to_the_claims_node_and_deletes_only_a_free_claim_unasked() {
    let mut cluster = releasing();
    cluster
        .run("release 10.62.0.1 --force")
        .exits(0)
        .prints("Freed 1 address");
    assert_eq!(
        cluster.calls("release --json --force -- 10.62.0.1").len(),
        1
    );
    cluster.run("release 10.62.0.2").exits(1).warns(TAINT);
    cluster
        .run("release 10.62.0.4")
        .exits(1)
        .warns("n9, which is gone");
    (cluster
        .run("release 10.62.0.2 10.62.0.3 --force --dry-run")
        .exits(0))
    .prints("Would free 2");
    assert_eq!(cluster.calls("delete"), [""; 0]);

    cluster
        .run("release 10.62.0.3")
        .exits(0)
        .prints("kept for shop/db-0");
    assert_eq!(
        cluster
            .calls("delete --raw=/apis/podlease.io/v1/addressclaims/10.62.0.3 ")
            .len(),
        1
    );
    let options: Value =
        serde_json::from_slice(&fs::read(cluster.path("options")).unwrap()).unwrap();
    assert_eq!(
        options["preconditions"],
        json!({"uid": "claim-uid", "resourceVersion": "77"})
    );
    cluster.on(
        "delete --raw",
        "fails 'Error from server (Conflict): it has changed'",
    );
    cluster.run("release 10.62.0.3").exits(2).omits("Freed");
}

#[test]
fn force_deletes_a_silent_nodes_claim_unless_something_is_in_doubt() {
    let force = "release 10.62.0.2 --force";
    let mut cluster = releasing();
    cluster.on("auth can-i", "echo no; exit 1");
    cluster.run(force).exits(2).warns("you may not exec");
    cluster.on("auth can-i", "echo yes");
    let twin = with(
        claim(2, "x", "n1"),
        json!({"metadata": {"name": "blue-10.62.0.2"}, "spec": {"networkName": "blue", "holder": {"network": "blue"}}}),
    );
    cluster.list(CLAIMS, [claim(2, "b", "n2"), twin]);
    cluster
        .run(force)
        .exits(2)
        .warns("give --network or --node");
    assert_eq!(cluster.calls("delete"), [""; 0]);

    cluster
        .run(&format!("{force} --network side"))
        .exits(0)
        .prints("n2 side 10.62.0.2 shop/b");
    assert_eq!(cluster.calls("delete").len(), 1);
}

#[test]
fn force_spares_a_claim_while_its_silent_node_is_ready_or_cannot_be_read() {
    let mut cluster = releasing();
    cluster.nodes([node(1), node(2)]);
    (cluster.run("release 10.62.0.2 --force").exits(1)).warns("is Ready but does not answer");
    cluster
        .on("get node/", "forbidden nodes")
        .on("/api/v1/nodes?", "forbidden nodes");
    for addresses in ["10.62.0.2", "10.62.0.4", "10.62.0.2 10.62.0.4"] {
        let run = cluster.run(&format!("release {addresses} --force"));
        let run = run.exits(1).warns("may not read Nodes");
        assert!(!run.stderr.contains("gone"), "{}", run.stderr);
    }
    assert_eq!(cluster.calls("delete"), [""; 0]);
    (cluster.run("release 10.62.0.1").exits(0)).prints("Freed 1 address");
}

#[test]
fn force_deletes_a_claim_of_which_its_node_surely_has_no_lease() {
    let mut cluster = releasing();
    for unsure in [
        "echo []; ends 2 'the lock is busy'",
        "ends 2 'the lock is busy'",
    ] {
        cluster.on("exec pod/agent-n1", unsure);
        (cluster.run("release 10.62.0.1 --force").exits(1)).warns("the lock is busy");
    }
    cluster.serve("exec pod/agent-n1", json!([]));
    (cluster.run("release 10.62.0.1").exits(1)).warns("n1, which has no lease of it. --force");
    assert_eq!(cluster.calls("delete"), [""; 0]);
    (cluster.run("release 10.62.0.1 --force").exits(0)).prints("Freed 1 address");
    assert_eq!(cluster.calls("delete").len(), 1);
    assert_eq!(cluster.calls("podlease release"), [""; 0]);
}

#[test]
fn a_gone_nodes_claim_is_released_by_its_address() {
    let cluster = releasing();
    (cluster.run("release shop/d").exits(2)).warns("the address whose claim to release");
    for pod in ["shop/d --node n9", "shop/b --node n2"] {
        (cluster.run(&format!("release {pod}")).exits(2)).warns("released by its address");
    }
    (cluster.run("release 10.62.0.1 --node n9 --force").exits(2)).warns("there is no node n9");
    assert_eq!(cluster.calls("delete"), [""; 0]);
    (cluster.run("release 10.62.0.4 --node n9 --force").exits(0)).prints("n9 side 10.62.0.4");
    assert_eq!(cluster.calls("delete").len(), 1);
}

/// The gone node's 10.62.0.4 has an entry and a reservation like this. Each write is noted in `writes`.
fn entered(id: &str, pod: &str) -> Cluster {
    let pool = with(
        ip_pool("10.62.0.0-24", &[("1", "")]),
        json!({"metadata": {"resourceVersion": "5"}, "spec": {"allocations": {"4": {"id": id, "podref": pod}}}}),
    );
    let reservation = json!({
        "metadata": {"uid": "r", "resourceVersion": "6"}, "spec": {"containerid": id, "podref": pod},
    });
    let mut cluster = releasing();
    cluster
        .list(IP_POOLS, [pool.clone()])
        .serve("get*/namespaces/kube-system/ippools/10.62.0.0-24", pool)
        .serve(
            "get*/kube-system/overlappingrangeipreservations/10.62.0.4",
            reservation,
        )
        .serve("get*/addressclaims/10.62.0.4", claim(4, "d", "n9"))
        .on("delete --raw", r#"echo "${2#*/v1*/} $(cat)" >>writes"#)
        .on("patch ippools", r#"echo "$*" >>writes"#);
    cluster
}

#[test]
fn force_first_removes_the_claims_own_reservation_and_entry() {
    let force = "release 10.62.0.4 --force";
    let writes = |cluster: &Cluster| {
        let text = fs::read_to_string(cluster.path("writes")).unwrap_or_default();
        Vec::from_iter(text.lines().map(str::to_owned))
    };
    let cluster = entered("c1", "");
    cluster.run(&format!("{force} --dry-run")).exits(0);
    cluster.run(force).exits(0).prints("Freed 1 address");
    let [reservation, entry, last] = writes(&cluster).try_into().unwrap();
    let options = reservation
        .strip_prefix("namespaces/kube-system/overlappingrangeipreservations/10.62.0.4 ");
    let options: Value = serde_json::from_str(options.unwrap()).unwrap();
    assert_eq!(
        options["preconditions"],
        json!({"uid": "r", "resourceVersion": "6"})
    );
    let patch = json!({"metadata": {"resourceVersion": "5"}, "spec": {"allocations": {"4": null}}});
    assert_eq!(
        entry,
        format!(
            "patch ippools.whereabouts.cni.cncf.io/10.62.0.0-24 --namespace=kube-system --type=merge --patch={patch}"
        )
    );
    assert!(last.starts_with("addressclaims/10.62.0.4 "), "{last}");

    for cluster in [entered("reserved", ""), entered("c1", "shop/d")] {
        cluster.run(force).exits(0);
        let [only] = writes(&cluster).try_into().unwrap();
        assert_eq!(only, last);
    }

    let mut cluster = entered("c1", "");
    cluster.on("patch ippools", "forbidden ippools");
    cluster
        .run(force)
        .exits(2)
        .warns("IPPool kube-system/10.62.0.0-24");
    assert_eq!(writes(&cluster), [reservation]);

    let mut cluster = entered("c1", "");
    let changed = with(
        claim(4, "d", "n9"),
        json!({"metadata": {"resourceVersion": "78"}}),
    );
    cluster.serve("get*/addressclaims/10.62.0.4", changed);
    cluster.run(force).exits(2).warns("has changed");
    assert_eq!(writes(&cluster), [""; 0]);
}

#[test]
fn an_entry_is_podleases_only_if_it_mirrors_a_held_claim() {
    let mut cluster = reporting();
    for (key, id, counts) in [
        ("5", "c1", "3 1 6"),
        ("3", "c1", "3 0 7"),
        ("1", "reserved", "2 1 7"),
    ] {
        let entry = json!({"spec": {"allocations": {key: {"id": id, "podref": ""}}}});
        cluster.list(
            IP_POOLS,
            [with(ip_pool("10.62.0.0-24", &[("2", "")]), entry)],
        );
        (cluster.run("status --pools").exits(0))
            .prints(&format!("side 10 {counts} 2\n"))
            .prints("has 1 address that")
            .omits("safe to delete");
    }
    let mut cluster = awaiting(1);
    cluster.list(IP_POOLS, [ip_pool("10.62.0.0-24", &[("1", "")])]);
    (cluster.run("why shop/web").exits(1)).prints(
        "10.62.0.1 is reserved by an IPPool's entry that names no pod\nNext: remove that entry",
    );
}

#[test]
fn an_unreadable_claim_is_named_and_spoils_only_what_depends_on_it() {
    let odd = |host: u8| {
        with(
            claim(host, "x", "n1"),
            json!({"spec": {"address": "10.62.0.1/24"}}),
        )
    };
    let named = "1 AddressClaim cannot be read: 10.62.0.5";
    let mut cluster = releasing();
    cluster.list(CLAIMS, [claim(1, "a", "n1"), odd(5)]);
    cluster.serve("exec*history", json!([]));
    cluster.nodes([node(1)]);
    (cluster.run("status --pools").exits(2).warns(named)).prints("side 10 2 0 8 1\n");
    for command in ["list", "history", "release"] {
        cluster
            .run(&format!("{command} 10.62.0.5"))
            .exits(2)
            .warns(named);
        assert_eq!(cluster.calls("podlease release"), [""; 0]);
        (cluster
            .run(&format!("{command} 10.62.0.1"))
            .exits(0)
            .warns(named))
        .prints("shop/a");
    }
    let elsewhere = json!({"metadata": {"name": "blue-10.62.0.1"}});
    cluster.list(CLAIMS, [claim(1, "a", "n1"), elsewhere]);
    (cluster.run("release 10.62.0.1").exits(2)).warns("has a claim that cannot be read");

    let mut cluster = awaiting(1);
    cluster.list(CLAIMS, [claim(1, "a", "n1"), odd(5)]);
    cluster.run("why shop/web").exits(1).prints("pod shop/a");
    cluster.list(CLAIMS, [odd(1)]);
    (cluster.run("why shop/web").exits(2))
        .prints("by AddressClaim 10.62.0.1, which cannot be read");
}

#[test]
fn audit_blames_only_the_records_that_are_in_both_dumps() {
    let mut cluster = without_services();
    cluster.list("get pods --all", [pod("old", "10.0.1.2")]);
    cluster.list("get addressclaims", [claim(3, "heir", "n1")]);
    let mut audit = |first: &[(&str, &str)], second: &[(&str, &str)]| {
        let [first, second] = [first, second].map(|entries| ip_pool("10.62.0.0-24", entries));
        let script =
            format!("if rm listed 2>&-; then echo '{second}'; else echo '{first}'; : >listed; fi");
        cluster.on("get ippools", &script).run("audit --no-leases")
    };
    audit(&[("2", "")], &[]).exits(0).omits("leaked-entry");
    let passing = [("1", "shop/brief"), ("2", ""), ("3", "shop/old")];
    audit(&passing, &[("1", "shop/next"), ("3", "")])
        .exits(0)
        .omits("-entry");
    (audit(&passing, &passing).exits(1))
        .prints("10.62.0.1 is kept for pod shop/brief")
        .prints("10.62.0.2 is kept for no pod")
        .prints("doubled-entry");
}

#[test]
fn audit_takes_no_entry_of_a_pod_that_has_just_begun_for_a_leak() {
    let mut cluster = without_services();
    let entries = [("1", "shop/new"), ("2", "shop/gone"), ("3", "")];
    cluster.list("get ippools", [ip_pool("10.62.0.0-24", &entries)]);
    let (old, new) = (pod("old", "10.0.1.2"), pod("new", "10.0.1.3"));
    cluster.on(
        "get pods --all",
        &format!("echo '{old}'; [ ! -e listed ] || echo '{new}'; : >listed"),
    );
    (cluster.run("audit --no-leases").exits(1))
        .prints("10.62.0.2 is kept for pod shop/gone")
        .prints("10.62.0.3 is kept for no pod")
        .omits("shop/new")
        .omits("Could not check AddressClaims");
    cluster.on("get addressclaims", "forbidden addressclaims");
    (cluster.run("audit --no-leases").exits(1))
        .prints("Could not check AddressClaims")
        .omits("10.62.0.3");
}

#[test]
fn no_odd_claim_breaks_a_command() {
    for odd in mutations::of(&claim(1, "db", "n2")["spec"]) {
        let mut cluster = awaiting(1);
        cluster.list(
            CLAIMS,
            [json!({"metadata": {"name": "10.62.0.1"}, "spec": odd})],
        );
        for command in ["status --pools", "list", "why shop/web"] {
            mutations::survived(&cluster.run(command), &odd);
        }
    }
}
