use serde_json::{Value, json};

use crate::kubectl::{Cluster, agent, node, with};
use crate::rows::{lease, pod};

const DUMP: &str = "get nodes,pods,endpointslices --all-namespaces";
const SECOND_DUMP: &str = "get pods --all-namespaces --output=json";

fn pods() -> [Value; 2] {
    [pod("web", "10.0.1.2"), pod("db", "10.0.1.3")]
}

/// The pod `db` has no lease.
fn cluster() -> Cluster {
    let mut cluster = Cluster::of(2);
    cluster.agents([agent(1)]);
    cluster.list(DUMP, [node(1), node(2)].into_iter().chain(pods()));
    cluster.list(SECOND_DUMP, pods());
    cluster.serve("exec", json!([lease("10.0.1.2", "shop/web")]));
    cluster
}

#[test]
fn with_no_agent_it_is_the_offline_audit() {
    let mut cluster = cluster();
    let objects = json!([
        node(1),
        with(node(2), json!({"spec": node(1)["spec"]})),
        pods()
    ]);
    cluster.serve(DUMP, objects.clone());
    let offline = podlease_audit::read(objects.to_string().as_bytes()).unwrap();
    let expected = serde_json::to_value(podlease_audit::check(&offline, None)).unwrap();
    assert_eq!(
        cluster.run("audit --json --no-leases").exits(1).json(),
        expected
    );
    assert_eq!(cluster.calls("").len(), 1);

    cluster.agents([]);
    cluster
        .run("audit")
        .exits(1)
        .prints("cidr-overlap")
        .prints("Could not check the leases of 2 nodes");
}

#[test]
fn pods_are_compared_with_their_nodes_leases() {
    (cluster().run("audit").exits(1))
        .prints("problem unleased-address shop/db")
        .prints("Could not check the leases of 1 node: no agent gave them on n2");
}

#[test]
fn a_pod_that_ends_meanwhile_raises_no_alarm() {
    let mut cluster = cluster();
    cluster.list(SECOND_DUMP, [pod("web", "10.0.1.2")]);
    cluster.run("audit").exits(0).omits("unleased-address");
}

#[test]
fn nor_does_a_node_that_could_read_only_some_of_its_leases() {
    let mut cluster = cluster();
    cluster.serve_and(
        "exec",
        json!([lease("10.0.1.2", "shop/web")]),
        "ends 2 'network b: the lock is busy'",
    );
    cluster
        .run("audit")
        .exits(2)
        .omits("unleased-address")
        .warns("n1: network b");
}

#[test]
fn a_dump_that_kubectl_did_not_finish_is_not_audited() {
    let mut cluster = cluster();
    cluster.serve_and(DUMP, json!([node(1)]), "forbidden pods");
    assert_eq!(
        cluster
            .run("audit")
            .exits(2)
            .warns("pods is forbidden")
            .stdout,
        ""
    );
}
