use serde_json::{Value, json};

use crate::kubectl::{Cluster, agent, node, with};
use crate::rows::{lease, pod};

const PODS: &str = "get pods --all-namespaces --output=json";
const DEFINITIONS: &str = "get network-attachment-definitions.k8s.cni.cncf.io --all-namespaces";

fn pods() -> [Value; 2] {
    [pod("web", "10.0.1.2"), pod("db", "10.0.1.3")]
}

/// Two nodes, and no Service, EndpointSlice or secondary network.
pub fn without_services() -> Cluster {
    let mut cluster = Cluster::of(2);
    for kind in ["get endpointslices", "get services", DEFINITIONS] {
        cluster.list(kind, []);
    }
    cluster
}

/// The pod `db` has no lease.
fn cluster() -> Cluster {
    let mut cluster = without_services();
    cluster.agents([agent(1)]);
    cluster.list(PODS, pods());
    cluster.serve("exec", json!([lease("10.0.1.2", "shop/web")]));
    cluster
}

#[test]
fn with_no_agent_it_is_the_offline_audit() {
    let mut cluster = cluster();
    let nodes = [node(1), with(node(2), json!({"spec": node(1)["spec"]}))];
    let service = json!({
        "kind": "Service", "metadata": {"name": "dns"}, "spec": {"clusterIP": "10.0.1.10"},
    });
    let config =
        json!({"type": "macvlan", "ipam": {"type": "host-local", "subnet": "10.62.0.0/24"}});
    let definition = json!({
        "kind": "NetworkAttachmentDefinition", "metadata": {"name": "storage"},
        "spec": {"config": config.to_string()},
    });
    let objects = json!([nodes, pods(), service, definition]);
    cluster.nodes(nodes);
    cluster.list("get services", [service]);
    cluster.list(DEFINITIONS, [definition]);
    let offline = podlease_audit::read(objects.to_string().as_bytes()).unwrap();
    let expected = serde_json::to_value(podlease_audit::check(&offline, None)).unwrap();
    assert_eq!(
        cluster.run("audit --json --no-leases").exits(1).json(),
        expected
    );
    assert_eq!(cluster.calls("").len(), 8);

    cluster.agents([]);
    cluster
        .run("audit")
        .exits(1)
        .prints("cidr-overlap")
        .prints("cidr-covers-service")
        .prints("node-local-range")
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
    let [web, db] = pods();
    let script = format!("echo '{web}'; [ -e listed ] || echo '{db}'; : >listed");
    cluster.on(PODS, &script);
    cluster
        .run("audit")
        .exits(0)
        .prints("2 Pods")
        .omits("unleased-address");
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
    cluster.serve_and(PODS, json!(pods()), "fails 'connection reset'");
    assert_eq!(
        cluster
            .run("audit")
            .exits(2)
            .warns("cannot list pods: connection reset")
            .stdout,
        ""
    );
}

#[test]
fn a_kind_that_is_absent_or_forbidden_is_named_and_the_rest_is_audited() {
    let absent = r#"fails 'error: the server doesn'"'"'t have a resource type "x"'"#;
    for (call, script, gap, status) in [
        (
            DEFINITIONS,
            absent,
            "NetworkAttachmentDefinitions: the server doesn't have",
            0,
        ),
        (
            DEFINITIONS,
            "forbidden x",
            "NetworkAttachmentDefinitions: Error from",
            0,
        ),
        (
            "get services",
            "forbidden x",
            "Services: Error from server (Forbidden)",
            0,
        ),
        (
            "get endpointslices",
            "forbidden x",
            "EndpointSlices: Error from",
            0,
        ),
        (PODS, "forbidden x", "Pods: Error from", 2),
        ("get nodes", "forbidden x", "Nodes: Error from", 2),
    ] {
        let mut cluster = cluster();
        cluster.on(call, script);
        (cluster.run("audit --no-leases").exits(status))
            .prints(&format!("Could not check {gap}"))
            .prints("0 problems");
    }
}
