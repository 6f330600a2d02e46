//! What someone who may only read is told, from the NodeReports and the agents' logs.

use std::fs;
use std::time::{Duration, SystemTime};

use podlease_text::time;
use serde_json::{Value, json};

use crate::kubectl::{Cluster, pool, with};
use crate::rows::{FULL, finding, full_pool, lease, pod, refusal};

fn ago(seconds: u64) -> String {
    time::rfc3339_seconds(SystemTime::now() - Duration::from_secs(seconds)).to_string()
}

/// Of a healthy node, but for `changes`.
pub fn report(node: &str, changes: Value) -> Value {
    let pools = [with(pool(3), json!({"leaked": 0}))];
    let status = json!({"time": ago(125), "podNetwork": "pods", "leaked": 0, "pools": pools});
    json!({"metadata": {"name": node}, "status": with(status, changes)})
}

pub fn on_call(size: usize, reports: impl IntoIterator<Item = Value>) -> Cluster {
    let (mut cluster, reports) = (Cluster::of(size), Vec::from_iter(reports));
    cluster
        .on("auth can-i", "echo no; exit 1")
        .on("exec pod/", "forbidden 'pods/exec'")
        .on("logs pod/", ":");
    for report in &reports {
        let node = report["metadata"]["name"].as_str().unwrap();
        cluster.serve(&format!("/nodereports/{node}"), report.clone());
    }
    cluster.list("/nodereports?", reports);
    cluster
}

fn problem(check: &str) -> Value {
    json!({"findings": [finding("problem", check, "it is broken", "mend it")]})
}

#[test]
fn status_has_each_nodes_figures_and_their_age_with_no_exec() {
    let leaky = with(pool(50), json!({"live": 10, "unknown": 40, "leaked": 38}));
    let reports = [
        report("n1", json!({})),
        report("n2", json!({"leaked": 38, "pools": [leaky]})),
    ];
    let cluster = on_call(2, reports);
    (cluster.run("status").exits(0))
        .prints("UNKNOWN LEAKED FREE")
        .prints("253 50 0 40 38 203")
        .prints(
            "to give: 2 of 2. Leaked addresses: 38 on 1 node. The nodes' reports are up to 2m old.",
        );
    let nodes = cluster.run("status --json").json();
    assert_eq!(nodes[0]["pools"][0]["leaked"], 38);
    assert!(nodes[0]["reportTime"].is_string());
    assert_eq!(cluster.calls("exec"), [""; 0]);
}

#[test]
fn a_node_with_no_usable_report_is_unknown_and_neither_full_nor_well() {
    let reports = [
        report("n1", json!({})),
        report("n2", json!({"time": ago(3600)})),
        report("n3", json!({"time": "2999-01-01T00:00:00Z"})),
        report("n4", json!({"error": "it hangs", "pools": []})),
        report("n5", json!({"pools": "many"})),
        report("gone", json!({})),
    ];
    let cluster = on_call(6, reports);
    (cluster.run("status").exits(2))
        .prints("to give: 1 of 6, and unknown on 5 nodes. Leaked addresses: none, and unknown on 5 nodes.")
        .omits("gone")
        .warns("n2: the NodeReport is overdue")
        .warns("n3: the NodeReport is overdue")
        .warns("n4: the agent cannot look at the node: it hangs")
        .warns("n5: the NodeReport cannot be read")
        .warns("n6: there is no NodeReport");
    cluster.run("doctor").exits(2).prints("Checked 1 node");
}

#[test]
fn with_neither_reports_nor_exec_nothing_is_counted_as_zero() {
    let mut cluster = on_call(2, []);
    cluster.on("/nodereports", "forbidden nodereports");
    (cluster.run("status").exits(2))
        .prints("Whether any node has addresses to give is unknown. Leaked addresses: unknown.")
        .omits("0 of 2")
        .warns("there is no NodeReport that you may read, and you may not exec");
    for command in ["doctor", "list", "status --node n1"] {
        cluster.run(command).exits(2).warns("no NodeReport");
    }
    assert_eq!(cluster.calls("exec pod/"), [""; 0]);
}

#[test]
fn a_count_of_leaks_that_the_node_cannot_tell_is_shown_as_unknown() {
    let cluster = on_call(
        1,
        [report("n1", json!({"leaked": null, "pools": [pool(3)]}))],
    );
    (cluster.run("status").exits(0))
        .prints("253 3 0 0 ? 250")
        .prints("Leaked addresses: unknown.");
}

#[test]
fn status_fails_for_a_duplicate_address_and_for_what_stops_pods() {
    let of_storage = with(
        finding("problem", "missing-plugin", "no macvlan", "add it"),
        json!({"network": "storage"}),
    );
    for (changes, status, expected) in [
        (
            problem("duplicate-address"),
            1,
            "n1 has the problem duplicate-address: it is broken; mend it.\nNodes with addresses to give: 1 of 1",
        ),
        (
            problem("old-bridge-address"),
            1,
            "n1 cannot start pods: it is broken; mend it.\nNodes with addresses to give: 0 of 1",
        ),
        (
            json!({"findings": [of_storage]}),
            1,
            "missing-plugin: no macvlan; add it.\nNodes with addresses to give: 1 of 1",
        ),
        (problem("nearly-full"), 0, "give: 1 of 1"),
    ] {
        let cluster = on_call(1, [report("n1", changes)]);
        cluster.run("status").exits(status).prints(expected);
    }
}

#[test]
fn a_report_that_has_nothing_on_the_pods_network_shows_no_green() {
    let healthy = on_call(1, [report("n1", json!({}))]);
    for command in ["status", "doctor"] {
        let run = healthy.run(&format!("{command} --network typo"));
        run.exits(2)
            .warns("n1: the report has no readable network typo")
            .omits("none");
    }
    let locked = on_call(1, [report("n1", json!({"pools": [], "leaked": null}))]);
    locked
        .run("status")
        .exits(2)
        .prints("Leaked addresses: unknown.");
    let left_behind = on_call(1, [report("n1", json!({"podNetwork": null}))]);
    left_behind
        .run("status")
        .prints("addresses to give is unknown");
    let crowded = on_call(
        1,
        [report("n1", json!({"leaked": 7, "omitted": {"pools": 3}}))],
    );
    crowded
        .run("status")
        .prints("7 on 1 node")
        .warns("leave out 3 rows");
}

#[test]
fn live_asks_the_nodes_although_there_are_reports() {
    let mut cluster = on_call(1, [report("n1", json!({}))]);
    cluster.serve("podlease status", json!([pool(77)]));
    cluster
        .run("status --live")
        .exits(0)
        .prints("253 77")
        .omits(" old");
    assert_eq!(cluster.calls("nodereports"), [""; 0]);
}

#[test]
fn lists_are_read_by_pages_and_under_the_servers_own_path() {
    let mut cluster = on_call(2, []);
    let page =
        |node, next| json!({"metadata": {"continue": next}, "items": [report(node, json!({}))]});
    cluster
        .on(
            "config view*server",
            "echo https://rancher.example/k8s/clusters/c-1/",
        )
        .serve("=/k8s/clusters/c-1/apis/*/nodereports?", page("n1", "a&"))
        .serve("/nodereports?*continue=%61%26", page("n2", ""));
    cluster.run("status").exits(0).prints("2 of 2");
    cluster.serve("/nodereports?*continue=%61%26", page("n2", "a&"));
    cluster.run("status").exits(2).warns("repeats one page");
}

#[test]
fn doctor_shows_the_reported_findings_and_counts_those_left_out() {
    let crowded = with(
        problem("duplicate-address"),
        json!({"omitted": {"findings": 4}}),
    );
    let cluster = on_call(2, [report("n1", json!({})), report("n2", crowded)]);
    (cluster.run("doctor").exits(1))
        .prints("n2 problem duplicate-address")
        .prints("Checked 2 nodes: 1 problem, 0 notes. The nodes' reports are up to 2m old.")
        .warns("leave out 4 more findings");
    cluster
        .run("doctor --node n1")
        .exits(0)
        .prints("The node's report is 2m old.");
}

#[test]
fn list_shows_what_the_reports_have_and_says_what_they_lack() {
    let stale = |address, pod| with(lease(address, pod), json!({"state": "stale"}));
    let leases = [stale("10.0.1.7", "shop/web"), stale("10.0.1.8", "bank/db")];
    let cluster = on_call(
        1,
        [report(
            "n1",
            json!({"leases": leases, "omitted": {"leases": 9}}),
        )],
    );
    (cluster.run("list -n shop").exits(0))
        .prints("shop/web")
        .omits("bank/db")
        .warns("leave out 3 live leases and 9 others");
    (cluster.run("list 10.0.1.2").exits(0)).prints("No such leases are in the reports");
}

/// `seconds` after 2020-01-02T09:00:00Z.
fn at(seconds: u64) -> u64 {
    (1_577_955_600 + seconds) * 1000
}

fn line(action: &str, pod: &str, time: u64, since: u64) -> Value {
    json!({
        "action": action, "time": at(time), "since": at(since), "addresses": ["10.0.1.7"], "reason": "DEL",
        "owner": {"container": format!("id-{pod}"), "ifname": "eth0"},
        "pod": {"namespace": "shop", "name": pod, "uid": "u1"}, "node": "n1", "network": "pods",
    })
}

fn logging(cluster: &mut Cluster, lines: &[Value]) {
    // The agent's own remarks are among them.
    let mut log = b"podlease-agent: listening\n\xff{\n".to_vec();
    log.extend(
        lines
            .iter()
            .flat_map(|line| format!("{line}\n").into_bytes()),
    );
    fs::write(cluster.path("log"), log).unwrap();
    cluster.on("logs pod/agent-n1", "cat log");
}

#[test]
fn history_is_read_from_the_log_for_podleases_leases_and_host_locals() {
    let mut cluster = on_call(2, []);
    let unnamed = with(line("seen", "old", 5, 0), json!({"pod": null}));
    let lines = [
        unnamed,
        line("seen", "old", 15, 0),
        line("gone", "old", 600, 0),
        line("lease", "web", 1200, 1200),
        line("release", "web", 1800, 1200),
        line("lease", "db", 2400, 2400),
    ];
    logging(&mut cluster, &lines);
    let holders = |args: &str| {
        let rows = cluster
            .run(&format!("history --json {args}"))
            .exits(0)
            .json();
        let rows = rows.as_array().unwrap().iter();
        json!(Vec::from_iter(
            rows.map(|row| [&row["pod"]["name"], &row["until"]])
        ))
    };
    let (old, web) = (
        json!(["old", "2020-01-02T09:10:00.000Z"]),
        json!(["web", "2020-01-02T09:30:00.000Z"]),
    );
    assert_eq!(holders("10.0.1.7"), json!([old, web, ["db", null]]));
    assert_eq!(holders("10.0.1.7 --at 2020-01-02T09:05:00Z"), json!([old]));
    assert_eq!(holders("web"), json!([web]));
    (cluster.run("history 10.0.1.9").exits(0))
        .prints("No holder is in the log of n1.")
        .warns("from the agents' logs");
    cluster.on("auth can-i", "echo yes");
    cluster
        .run("history old --logs")
        .exits(0)
        .prints("shop/old");
    assert_eq!(cluster.calls("exec pod/"), [""; 0]);
}

#[test]
fn refusals_are_read_from_the_log() {
    let mut cluster = on_call(1, []);
    let refused = |count| {
        let fields = json!({"first": at(0), "last": at(count), "count": count, "cause": "exhausted", "message": FULL});
        with(line("refused", "web", count, 0), fields)
    };
    logging(&mut cluster, &[refused(1), refused(24)]);
    let rows = cluster.run("history --refused --json").exits(0).json();
    assert_eq!(rows.as_array().unwrap().len(), 1);
    assert_eq!(
        json!([rows[0]["count"], rows[0]["node"]]),
        json!([24, "n1"])
    );
}

#[test]
fn why_finds_the_refusal_in_the_report() {
    let full =
        json!({"pools": [full_pool("pods", "LivePods")], "refusals": [refusal("shop/web", FULL)]});
    let mut cluster = on_call(1, [report("n1", full)]);
    let stuck = json!({"status": {"phase": "Pending", "podIPs": null, "containerStatuses": null}});
    cluster
        .serve("get pod/web ", with(pod("web", ""), stuck))
        .list("get events", []);
    (cluster.run("why shop/web").exits(1))
        .prints("because n1 has none to give")
        .prints("Refused: 7 times")
        .prints("2m old");
    assert_eq!(cluster.calls("exec pod/"), [""; 0]);
}
