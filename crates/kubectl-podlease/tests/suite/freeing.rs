//! `gc` and `release`.

use std::fs;

use serde_json::json;

use crate::kubectl::{Cluster, Run, node, with};
use crate::rows::{lease, pod};

fn cluster() -> Cluster {
    let mut cluster = Cluster::of(2);
    cluster.serve_and("exec", json!([lease("10.0.1.2", "shop/web")]), "cat >input");
    cluster
}

#[test]
fn gc_must_be_told_its_nodes_and_a_list_is_for_one() {
    let cluster = cluster();
    cluster.run("gc").exits(2).warns("--node or -l");
    for nodes in ["-l a=b", "--node n1,n2"] {
        cluster
            .run(&format!("gc --keep - {nodes}"))
            .exits(2)
            .warns("--keep needs one --node");
    }
    cluster
        .run("gc --node n1 --keep missing")
        .exits(2)
        .warns("cannot read --keep missing");
    assert_eq!(cluster.calls(""), [""; 0]);
    cluster
        .run("gc -l a=b --dry-run -n shop")
        .warns("-n does not narrow gc")
        .exits(0)
        .prints("Would free 2 addresses of ");
    assert_eq!(cluster.calls("-- podlease gc --json --dry-run").len(), 2);
}

#[test]
fn the_list_reaches_the_node_whole_from_a_pipe_or_a_file() {
    let cluster = cluster();
    let ids = String::from_iter((0..5000).map(|it| format!("{it:064x}\n")));
    Run::of(
        &mut cluster.command("gc --node n1 --keep - --grace 1h"),
        &ids,
    )
    .exits(0)
    .prints("Freed 1 address of 1 pod.");
    assert_eq!(fs::read_to_string(cluster.path("input")).unwrap(), ids);
    assert_eq!(
        cluster
            .calls("--stdin -- podlease gc --json --grace=1h --keep=-")
            .len(),
        1
    );

    fs::write(cluster.path("ids"), "abc\n").unwrap();
    cluster.run("gc --node n1 --keep ids").exits(0);
    assert_eq!(fs::read_to_string(cluster.path("input")).unwrap(), "abc\n");
}

#[test]
fn a_nodes_refusal_keeps_its_words_and_its_status() {
    let mut cluster = cluster();
    cluster.on("exec", "ends 1 '10.0.1.2 is live'");
    let run = cluster.run("release 10.0.1.2").exits(1);
    assert_eq!(
        (&*run.stdout, &*run.stderr),
        ("", "podlease: n1: 10.0.1.2 is live\n")
    );
}

#[test]
fn a_broken_connection_is_not_taken_for_a_refusal() {
    let mut cluster = cluster();
    cluster.on("exec", "fails 'error: unexpected EOF'");
    cluster
        .run("release 10.0.1.2")
        .exits(2)
        .warns("shows whether anything was freed");
}

#[test]
fn each_argument_goes_to_its_own_node() {
    let mut cluster = cluster();
    cluster
        .on("config view", "printf shop")
        .serve("get pod/web *--namespace=shop", pod("web", "10.0.1.2"));
    cluster
        .run("release 10.0.2.9 web 10.0.1.3/24 --dry-run --force")
        .exits(0)
        .prints("Would free");
    let command =
        "--namespace=net --container=agent -- podlease release --json --dry-run --force --";
    assert_eq!(
        cluster.calls("exec "),
        [
            format!("exec pod/agent-n1 {command} shop/web 10.0.1.3"),
            format!("exec pod/agent-n2 {command} 10.0.2.9")
        ]
    );
}

#[test]
fn nothing_is_freed_while_any_arguments_node_is_in_doubt() {
    let mut cluster = cluster();
    cluster
        .run("release 10.0.1.2 192.0.2.1")
        .exits(2)
        .warns("in no node's podCIDR");
    cluster
        .run("release 10.0.1.2 shop/gone")
        .exits(2)
        .warns("there is no pod shop/gone");
    cluster
        .run("release shop/web -n lab --node n1")
        .exits(2)
        .warns("not in the namespace that -n names");
    cluster.nodes([
        node(1),
        with(node(2), json!({"spec": {"podCIDRs": ["10.0.1.0/24"]}})),
    ]);
    cluster
        .run("release 10.0.1.2")
        .exits(2)
        .warns("podCIDRs of n1, n2; give --node");
    assert_eq!(cluster.calls("exec "), [""; 0]);
    cluster.run("release 10.0.1.2 shop/gone --node n2").exits(0);
    assert_eq!(cluster.calls("exec pod/agent-n2").len(), 1);
}

#[test]
fn no_argument_is_taken_for_a_pod_of_another_namespace() {
    let cluster = cluster();
    let run = |arguments: &str| cluster.run(&format!("release {arguments}"));
    run("10.0.1.2 -n lab").exits(2).warns("-n cannot narrow");
    run("3f9c0a1b2c3d").exits(2).warns("give --node");
    assert_eq!(cluster.calls("exec "), [""; 0]);
    run("pods/web 3f9c0a1b2c3d --node n1").exits(0);
    assert_eq!(cluster.calls("-- pods/web 3f9c0a1b2c3d").len(), 1);
}
