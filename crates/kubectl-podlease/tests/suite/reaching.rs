//! Finding agents, and running commands in them.

use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::kubectl::{Cluster, Run, agent, node, pool, with};

fn answering(size: usize) -> Cluster {
    let mut cluster = Cluster::of(size);
    cluster.serve("exec", json!([pool(3)]));
    cluster
}

fn pid_in(cluster: &Cluster, file: &str) -> Pid {
    Pid::from_raw(
        fs::read_to_string(cluster.path(file))
            .unwrap()
            .trim()
            .parse()
            .unwrap(),
    )
}

#[test]
fn every_call_has_the_cluster_flags_wherever_they_stood() {
    let cluster = answering(2);
    cluster
        .run("--context=-x status --kubeconfig k.conf --as ann -n shop")
        .exits(0);
    assert_eq!(cluster.calls("").len(), 8);
    assert_eq!(
        cluster
            .calls("--context=-x --kubeconfig=k.conf --as=ann ")
            .len(),
        8
    );
    let exec = "exec pod/agent-n2 --namespace=net --container=agent -- podlease status --json";
    assert_eq!(cluster.calls(exec).len(), 1);
}

#[test]
fn a_thousand_nodes_with_no_reports_take_one_call_each() {
    let cluster = answering(1000);
    cluster
        .run("status")
        .exits(0)
        .prints("addresses to give: 1000 of 1000.");
    let mut execs = cluster.calls("exec pod/");
    assert_eq!((cluster.calls("").len(), execs.len()), (1006, 1000));
    execs.dedup();
    assert_eq!(execs.len(), 1000);
}

#[test]
fn as_many_nodes_as_allowed_are_asked_at_once_and_no_more() {
    let mut cluster = Cluster::of(12);
    // None ends until four have begun, so asking fewer at a time would time out.
    let script = "mkdir -p busy begun; touch busy/$$ begun/$$; ls busy | wc -l >>counts
        until [ $(ls begun | wc -l) -ge 4 ]; do sleep 0.02; done; sleep 0.1; rm busy/$$";
    cluster.serve_and("exec pod/", json!([]), script);
    cluster.run("status --parallel 4").exits(0);
    let counts = fs::read_to_string(cluster.path("counts")).unwrap();
    assert_eq!(
        counts
            .lines()
            .map(|it| it.trim().parse::<u8>().unwrap())
            .max(),
        Some(4)
    );
}

#[test]
fn a_hung_kubectl_is_killed_and_the_other_nodes_are_shown() {
    let mut cluster = answering(3);
    // Its own child keeps the pipes open, as a credential helper would.
    cluster.on(
        "exec pod/agent-n2",
        "echo $$ >hung; sleep 600 & echo $! >helper; printf '['; wait",
    );
    let run = cluster.run("status --timeout 5s");
    kill(pid_in(&cluster, "helper"), Signal::SIGKILL).expect("the helper was not waited for");
    assert!(kill(pid_in(&cluster, "hung"), None).is_err());
    run.exits(2)
        .prints("n1 pods")
        .prints("n3 pods")
        .warns("no answer from n2: timed out after 5s");
}

#[test]
fn each_node_that_cannot_be_asked_is_named_with_the_reason() {
    let mut cluster = answering(5);
    let crashing = json!([{"name": "agent", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]);
    cluster.agents([
        agent(1),
        with(agent(3), json!({"status": {"containerStatuses": crashing}})),
        agent(4),
        agent(5),
    ]);
    for name in ["agent-n4", "agent-n5"] {
        cluster.on(
            &format!("exec pod/{name}"),
            &format!("forbidden 'pods \"{name}\"'"),
        );
    }
    (cluster.run("status").exits(2).prints("n1 pods"))
        .warns("no answer from n2: no podlease agent runs there")
        .warns("n3: its agent net/agent-n3 is not running (CrashLoopBackOff)")
        .warns("no answer from 2 nodes (n4, n5): Error from server (Forbidden)");
    assert_eq!(cluster.calls("exec pod/").len(), 3);
}

#[test]
fn of_several_pods_on_a_node_the_running_agent_is_asked() {
    let mut cluster = answering(1);
    let other = |name, changes| with(with(agent(1), json!({"metadata": {"name": name}})), changes);
    cluster.agents([
        agent(1),
        other(
            "leaving",
            json!({"metadata": {"deletionTimestamp": "2020-01-01T00:00:00Z"}}),
        ),
        other(
            "coming",
            json!({"status": {"phase": "Pending", "containerStatuses": null}}),
        ),
        other("tenants", json!({"spec": {"hostPID": null}})),
        other(
            "installer",
            json!({"spec": {"containers": [{"name": "sync"}]}}),
        ),
    ]);
    cluster.run("status").exits(0);
    assert_eq!(cluster.calls("exec pod/agent-n1").len(), 1);
}

#[test]
fn without_the_right_to_list_all_pods_likely_namespaces_are_tried() {
    let mut cluster = answering(1);
    cluster
        .on("get pods", "forbidden pods")
        .list("get pods*--namespace=net", [agent(1)]);
    cluster
        .run("status")
        .exits(2)
        .warns("none in kube-system or default; give --agent-namespace");
    cluster.run("status --agent-namespace net").exits(0);
    cluster.run("status -n net").exits(0);
    Run::of(
        cluster.command("status").env("PODLEASE_NAMESPACE", "net"),
        "",
    )
    .exits(0);
    cluster.list("get pods*--namespace=kube-system", [agent(1)]);
    cluster.run("status").exits(0);
}

#[test]
fn without_the_right_to_read_nodes_the_agents_name_them() {
    let mut cluster = answering(2);
    cluster
        .on("get node", "forbidden nodes")
        .on("/v1/nodes?", "forbidden nodes");
    cluster
        .run("status")
        .exits(0)
        .prints("n2 pods")
        .warns("you may not read Nodes");
    cluster.run("status -l a=b").exits(2).warns("Forbidden");
}

#[test]
fn nodes_are_chosen_by_name_or_label_and_windows_is_passed_over() {
    let mut cluster = answering(3);
    let windows = with(
        node(4),
        json!({"metadata": {"labels": {"kubernetes.io/os": "windows"}}}),
    );
    cluster.nodes([node(1), node(2), node(3), windows]);
    cluster
        .list("get nodes*--selector=a=b", [node(3)])
        .list("get nodes*--selector=no", []);
    cluster.run("status").exits(0).prints("to give: 3 of 3.");
    cluster
        .run("status --node node/n2")
        .exits(0)
        .prints("n2 pods")
        .omits("n1 pods");
    cluster
        .run("status --node n1,n3")
        .exits(0)
        .prints("to give: 2 of 2.")
        .omits("n2 pods");
    cluster
        .run("status -l a=b")
        .exits(0)
        .prints("n3 pods")
        .omits("n1 pods");
    cluster
        .run("status -l no")
        .exits(2)
        .warns("no Linux node matches no");
    cluster
        .run("status --node n9")
        .exits(2)
        .warns("there is no node n9");
}

#[test]
fn an_agent_of_another_version_is_understood_or_named() {
    let mut cluster = answering(4);
    let newer = with(pool(7), json!({"later": {"field": [1]}}));
    let older = with(
        pool(8),
        json!({"unused": null, "canAllocate": null, "attachments": null}),
    );
    cluster
        .serve("exec pod/agent-n1", json!([newer]))
        .serve("exec pod/agent-n2", json!([older]));
    cluster.on(
        "exec pod/agent-n3",
        "echo \"error: unexpected argument '--network' found\" >&2; ends 2",
    );
    cluster.on("exec pod/agent-n4", "echo '[{\"network\": '");
    (cluster
        .run("status --network pods")
        .exits(2)
        .prints("253 7")
        .prints("253 8"))
    .warns("n3: its podlease is older than this plugin")
    .warns("n4: its answer cannot be read");
}

#[test]
fn a_cluster_that_cannot_be_reached_gives_kubectls_last_word() {
    let mut cluster = answering(1);
    cluster.on("get", "echo 'E0102 10:00:00.1 7 memcache.go:265] retrying' >&2; fails 'The connection was refused'");
    let run = cluster.run("status").exits(2);
    assert_eq!(
        run.stderr,
        "podlease: cannot list the nodes: The connection was refused\n"
    );
    Run::of(cluster.command("status").env("PATH", "/nowhere"), "")
        .exits(2)
        .warns("cannot run kubectl");
}

#[test]
fn a_name_that_could_be_a_flag_reaches_no_kubectl() {
    let cluster = answering(1);
    for args in [
        "status --node=--all",
        "status -n=-A",
        "why -n shop -- --all",
        "why shop/a,b=c",
        "status --timeout 0s",
    ] {
        cluster.run(args).exits(2);
    }
    assert_eq!(cluster.calls(""), [""; 0]);
}

#[test]
fn nothing_from_the_cluster_steers_the_terminal() {
    let mut cluster = answering(2);
    let hostile = with(pool(1), json!({"network": "a\u{1b}[2J\u{9b}\u{202e}"}));
    cluster.serve_and(
        "exec pod/agent-n1",
        json!([hostile]),
        r"printf 'b\033[2J\n' >&2",
    );
    cluster.on("exec pod/agent-n2", r#"fails "$(printf 'c\033[2J')""#);
    for args in ["status", "status --json"] {
        let run = cluster
            .run(args)
            .exits(2)
            .prints("[2J")
            .warns(r"b\u{1b}[2J")
            .warns(r"c\u{1b}[2J");
        assert!(
            (run.stdout + &run.stderr)
                .chars()
                .all(|c| c == '\n' || c == ' ' || c.is_ascii_graphic())
        );
    }
}
