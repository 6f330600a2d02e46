//! `list` and `doctor`.

use serde_json::json;

use crate::kubectl::{Cluster, with};
use crate::rows::{advising, finding, lease};

fn two_nodes() -> Cluster {
    let mut cluster = Cluster::of(2);
    cluster.serve_and(
        "exec pod/agent-n1",
        json!([lease("10.0.1.2", "shop/web-1")]),
        "sleep 0.2",
    );
    cluster.serve(
        "exec pod/agent-n2",
        json!([lease("10.0.2.2", "shop/web-10")]),
    );
    cluster
}

#[test]
fn leases_are_in_the_nodes_order_and_say_their_node() {
    let cluster = two_nodes();
    let run = cluster
        .run("list")
        .exits(0)
        .prints("NODE NETWORK ADDRESS POD SANDBOX");
    assert!(run.stdout.lines().nth(1).unwrap().starts_with("n1 "));
    cluster.run("list -o wide").prints("2 addresses of 2 pods");
    let expected = with(lease("10.0.2.2", "shop/web-10"), json!({"node": "n2"}));
    assert_eq!(cluster.run("list --json").json()[1], expected);
}

#[test]
fn filters_go_to_the_nodes_and_none_can_be_taken_for_a_flag() {
    let cluster = two_nodes();
    cluster
        .run("list -n shop --state stale,held --address 10.0.0.0/8 --network=-x -- --data-dir=/")
        .exits(0);
    let words = "podlease list --json --network=-x --address=10.0.0.0/8 --namespace=shop \
                 --state=stale --state=held -- --data-dir=/";
    assert_eq!(cluster.calls(words).len(), 2);
}

#[test]
fn a_whole_name_on_one_node_hides_longer_names_on_others() {
    let cluster = two_nodes();
    cluster
        .run("list web-1")
        .prints("shop/web-1 ")
        .omits("web-10");
    cluster
        .run("list --pod web")
        .prints("shop/web-1 ")
        .prints("web-10");
}

#[test]
fn a_state_that_a_newer_agent_has_is_unknown() {
    let mut cluster = Cluster::of(1);
    cluster.serve(
        "exec",
        json!([with(
            lease("10.0.1.2", "shop/web"),
            json!({"state": "resting"})
        )]),
    );
    cluster.run("list").exits(0).prints(" unknown ");
}

#[test]
fn with_no_answer_nothing_is_said_to_be_empty_or_healthy() {
    let mut cluster = Cluster::of(1);
    cluster.on("exec", "ends 2 'the lock is busy'");
    for command in ["list", "doctor"] {
        assert_eq!(
            cluster
                .run(command)
                .exits(2)
                .warns("n1: the lock is busy")
                .stdout,
            ""
        );
    }
}

#[test]
fn doctor_puts_problems_first_with_advice_that_works_from_here() {
    let mut cluster = Cluster::of(2);
    let note = finding("note", "a-later-check", "mind this", "do nothing");
    let problem = finding(
        "problem",
        "stale-leases",
        "1 stale lease",
        "see `podlease gc --dry-run`",
    );
    cluster.serve("exec pod/agent-n1", json!({"findings": [note]}));
    cluster.serve_and(
        "exec pod/agent-n2",
        json!({"findings": [advising(problem, "gc", "--dry-run")]}),
        "ends 1",
    );
    (cluster.run("doctor").exits(1))
        .prints("n2 problem stale-leases pods 1 stale lease")
        .prints("see `kubectl podlease gc --node n2 --dry-run`")
        .prints("Checked 2 nodes: 1 problem, 1 note.");
    let report = cluster.run("doctor --json").json();
    assert_eq!(report["nodes"], json!(["n1", "n2"]));
    assert_eq!(report["findings"][1]["check"], "a-later-check");
    cluster.run("doctor --node n1").exits(0);
}
