use serde_json::json;

use crate::kubectl::{Cluster, Run, node, with};
use crate::rows::{lease, past_holder, refusal};

fn cluster() -> Cluster {
    let mut cluster = Cluster::of(3);
    cluster.serve("exec", json!([]));
    cluster.serve(
        "exec pod/agent-n2",
        json!([past_holder("10.0.2.7", "shop/db")]),
    );
    cluster.serve("exec*--refused", json!([]));
    cluster
}

#[test]
fn an_address_is_put_only_to_the_nodes_whose_pod_cidrs_have_it() {
    let mut cluster = cluster();
    cluster
        .run("history 10.0.2.7")
        .exits(0)
        .prints("n2 pods 10.0.2.7 shop/db");
    assert_eq!(cluster.calls("exec pod/").len(), 1);
    cluster.nodes([
        node(1),
        node(2),
        with(node(3), json!({"spec": {"podCIDR": "10.0.2.0/25"}})),
    ]);
    cluster.run("history 10.0.2.7").exits(0);
    assert_eq!(
        (
            cluster.calls("exec pod/").len(),
            cluster.calls("exec pod/agent-n3").len()
        ),
        (3, 1)
    );
}

#[test]
fn any_other_address_is_explained() {
    let cluster = cluster();
    cluster
        .run("history 10.0.2.256")
        .exits(2)
        .warns("not a valid IP address");
    cluster
        .run("history 172.16.0.3")
        .exits(0)
        .warns("is the address of node n3")
        .prints("No holder is on record on n3");
    assert_eq!(cluster.calls("exec pod/").len(), 1);
    cluster
        .run("history 192.0.2.1")
        .exits(0)
        .warns("in no node's podCIDR");
    assert_eq!(cluster.calls("exec pod/").len(), 4);
}

#[test]
fn times_are_read_and_shown_in_the_operators_zone() {
    let cluster = cluster();
    let mut command = cluster.command("history 10.0.2.7 --at 2020-01-02T18:32 --since 2020-01-02");
    let run = Run::of(command.env("TZ", "IST-5:30"), "").exits(0);
    run.prints("2020-01-02T18:32:31+05:30")
        .warns("--at is 2020-01-02T18:32:00+05:30");
    let flags =
        "--at=2020-01-02T13:02:00.000Z/2020-01-02T13:02:59.999Z --since=2020-01-01T18:30:00.000Z";
    assert_eq!(cluster.calls(flags).len(), 1);
    cluster
        .run("history 10.0.2.7 --at teatime")
        .exits(2)
        .warns("write 2026");
}

#[test]
fn a_deleted_pod_is_traced_over_every_node_with_its_refusals() {
    let mut cluster = cluster();
    let later = with(
        lease("10.0.1.4", "shop/db"),
        json!({"since": "2020-02-01T00:00:00Z"}),
    );
    cluster.serve(
        "exec pod/agent-n1*--json -- db",
        json!([later, lease("10.0.1.5", "lab/db")]),
    );
    cluster.serve(
        "exec pod/agent-n3*--refused",
        json!([refusal("shop/db", "the pool is full")]),
    );
    cluster
        .run("history db")
        .exits(0)
        .prints("lab/db")
        .prints("n3 pods shop/db 7x");
    let holders = cluster.run("history pod/db -n shop --json").json();
    assert_eq!(
        json!([holders[0]["node"], holders[1]["node"], holders[2]]),
        json!(["n2", "n1", null])
    );
    assert_eq!(
        cluster.run("history --refused --json").json()[0]["count"],
        7
    );
}

#[test]
fn a_node_that_does_not_answer_is_asked_once() {
    let mut cluster = cluster();
    cluster.on("exec pod/agent-n1", "fails 'no route'");
    cluster
        .run("history db")
        .exits(2)
        .prints("shop/db")
        .warns("no answer from n1");
    assert_eq!(cluster.calls("exec pod/agent-n1").len(), 1);
}

#[test]
fn of_many_nodes_those_that_never_had_the_address_are_not_heard() {
    let mut cluster = cluster();
    cluster.serve_and("exec", json!([]), "echo 'podlease: not mine' >&2");
    cluster.serve_and(
        "exec pod/agent-n2",
        json!([past_holder("192.0.2.1", "shop/db")]),
        "echo 'podlease: mind this' >&2",
    );
    cluster.on("exec pod/agent-n3", "ends 2 'cannot read'");
    let run = cluster.run("history 192.0.2.1").exits(2);
    let run = run.warns("n2: mind this").warns("n3: cannot read");
    assert!(!run.stderr.contains("not mine"));
    cluster
        .run("history 192.0.2.1 --node n1")
        .warns("n1: not mine");
}
