use serde_json::{Value, json};

use crate::kubectl::{Cluster, Run, node, pool, with};
use crate::mutations;
use crate::rows::{
    FULL, MOVE_PODS, advising, finding, full_node, full_pool, lease, node_with_condition,
    past_holder, pod, refusal,
};

const NO_ADDRESS: &str =
    "failed to allocate for range 0: no IP addresses available in range set: 10.0.1.1-10.0.1.254";
const NOT_ADDRESSES: &str = "Addresses are not the cause.";

/// `shop/web`, on a sound node that has no record of it.
fn having(pod: Value, events: impl IntoIterator<Item = Value>) -> Cluster {
    let mut cluster = Cluster::of(2);
    cluster
        .serve("get pod/web *--namespace=shop", pod)
        .list("get events", events);
    cluster
        .serve("podlease history", json!([]))
        .serve("podlease status", json!([pool(3)]));
    cluster.serve("podlease doctor", json!({"findings": []}));
    cluster
}

fn running() -> Value {
    pod("web", "10.0.1.2")
}

fn waiting(reason: &str) -> Value {
    let statuses = json!([{"name": "app", "state": {"waiting": {"reason": reason}}}]);
    with(
        running(),
        json!({"status": {"phase": "Pending", "podIPs": null, "containerStatuses": statuses}}),
    )
}

pub fn pending() -> Value {
    waiting("ContainerCreating")
}

fn unscheduled(message: &str) -> Value {
    let conditions = json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}]);
    with(
        pending(),
        json!({"spec": {"nodeName": null}, "status": {"conditions": conditions}}),
    )
}

fn event(minute: u8, reason: &str, message: &str) -> Value {
    json!({
        "reason": reason, "message": message, "count": 2, "eventTime": null,
        "lastTimestamp": format!("2020-01-02T09:{minute:02}:00Z"),
        "involvedObject": {"uid": "u1"}, "source": {"host": "n1"},
    })
}

fn network_error(error: &str) -> Value {
    let message = format!(
        "failed to setup network for sandbox \"3f9c\": plugin type=\"ptp\" failed (add): {error}"
    );
    event(5, "FailedCreatePodSandBox", &message)
}

fn why(cluster: &Cluster) -> Run {
    cluster.run("why web -n shop")
}

#[test]
fn on_a_full_node_the_cause_and_the_cure_come_first() {
    let mut cluster = having(
        pending(),
        [network_error(NO_ADDRESS), network_error(NO_ADDRESS)],
    );
    cluster
        .nodes([full_node(1)])
        .serve("podlease status", json!([full_pool("pods", "LivePods")]))
        .serve("--refused", json!([refusal("shop/web", NO_ADDRESS)]));
    let findings = [
        advising(
            finding(
                "problem",
                "nearly-full",
                "all are taken",
                "see `podlease list`",
            ),
            "list",
            "",
        ),
        finding("note", "not-checked", "beside the point", ""),
    ];
    cluster.serve_and("podlease doctor", json!({"findings": findings}), "ends 1");
    (why(&cluster).exits(1))
        .prints(&format!(
            "because n1 has none to give.\nCause: {FULL}\nNext: {MOVE_PODS}\n"
        ))
        .prints("Node: n1 has had PodAddressesUnavailable=True (PoolExhausted)")
        .prints("Refused: 7 times, from ")
        .prints("Event: FailedCreatePodSandBox (4 times)")
        .prints("-> see `kubectl podlease list --node n1`")
        .omits("beside the point");
    let report = cluster.run("why shop/web --json").json();
    assert_eq!(
        json!([report["verdict"], report["node"], report["cause"]]),
        json!(["refused", "n1", FULL])
    );
}

#[test]
fn a_withheld_pod_cidr_names_the_rival() {
    let fault = "podCIDRFile /run/p holds no CIDR";
    let note =
        "podCIDR 10.0.1.0/24 overlaps that of the older node n2; delete that Node if it is gone";
    let message = format!("{fault}; {note}");
    let details = json!({"kind": "PodCidrWithheld", "error": fault, "note": note, "rival": "n2", "isRivalOlder": true});
    let shortage =
        json!({"cause": "PodCidrConflict", "fault": fault, "cure": note, "details": details});
    let mut cluster = having(pending(), [network_error(&message)]);
    cluster.nodes([node_with_condition(1, "True", "PodCIDRConflict", &message)]);
    cluster.serve(
        "podlease status",
        json!([with(pool(0), json!({"shortage": shortage}))]),
    );
    why(&cluster).exits(1).prints(&format!(
        "Cause: {fault}; its podCIDR overlaps that of the older node n2\nNext: delete that Node if it is gone"
    ));
}

#[test]
fn with_no_condition_the_node_itself_tells_whether_it_is_still_full() {
    let mut cluster = having(pending(), [network_error(NO_ADDRESS)]);
    why(&cluster)
        .exits(1)
        .prints("Next: wait: the node has room again");
    let shortage =
        json!({"cause": "PoolExhausted", "fault": FULL, "cure": "host-local leaks; swap it"});
    cluster.serve(
        "podlease status",
        json!([with(pool(253), json!({"shortage": shortage}))]),
    );
    why(&cluster)
        .exits(1)
        .prints(&format!("Cause: {FULL}\nNext: host-local leaks; swap it"));
}

#[test]
fn with_no_agent_or_no_right_to_events_the_rest_is_still_told() {
    let mut cluster = having(pending(), [network_error(NO_ADDRESS)]);
    cluster.agents([]);
    why(&cluster)
        .exits(2)
        .prints("was refused an address on n1")
        .warns("no answer from n1");
    cluster
        .nodes([full_node(1)])
        .on("get events", "forbidden events");
    why(&cluster)
        .exits(2)
        .prints(FULL)
        .warns("going on without its events");
}

#[test]
fn an_agent_that_fails_is_asked_once() {
    let mut cluster = having(pending(), [network_error(NO_ADDRESS)]);
    cluster.on("exec", "fails 'no route'");
    why(&cluster).exits(2).prints("no IP addresses available");
    assert_eq!(cluster.calls("exec pod/").len(), 1);
}

#[test]
fn a_full_node_is_not_blamed_for_another_error() {
    let mut cluster = having(pending(), [network_error("cni0 already has an IP address")]);
    let bridge = finding(
        "problem",
        "old-bridge-address",
        "cni0 has 10.9.0.1",
        "delete cni0",
    );
    let full = finding("problem", "nearly-full", FULL, "move pods");
    cluster.nodes([full_node(1)]).serve_and(
        "podlease doctor",
        json!({"findings": [full, bridge]}),
        "ends 1",
    );
    why(&cluster)
        .exits(1)
        .prints("cannot set up its network")
        .prints("Next: delete cni0")
        .omits(FULL);

    for before in [
        event(1, "FailedMount", "no such secret"),
        event(1, "FailedCreatePodSandBox", "no such image"),
    ] {
        cluster.list("get events", [before]);
        why(&cluster)
            .exits(0)
            .prints(NOT_ADDRESSES)
            .prints(": no such")
            .omits("cni0");
    }
}

#[test]
fn a_running_pod_shows_its_lease_and_only_the_findings_that_name_it() {
    let mut cluster = having(running(), [network_error(NO_ADDRESS)]);
    let elder = with(
        past_holder("10.0.1.9", "shop/web"),
        json!({"pod": {"uid": "u0"}}),
    );
    cluster.serve(
        "history --json -- shop/web",
        json!([elder, lease("10.0.1.2", "shop/web")]),
    );
    let duplicate = |address: &str| {
        let message = format!("{address} is up twice");
        let finding = finding("problem", "duplicate-address", &message, "delete both");
        json!({"findings": [with(finding, json!({"addresses": [address]}))]})
    };
    cluster.serve_and("podlease doctor", duplicate("10.0.1.20"), "ends 1");
    (why(&cluster)
        .exits(0)
        .prints("Pod shop/web has 10.0.1.2 on n1.\n"))
    .prints("Lease: 10.0.1.2 in network pods, since 2020-01-02 09:15, live")
    .omits("10.0.1.9")
    .omits("twice");
    cluster.serve_and("podlease doctor", duplicate("10.0.1.2"), "ends 1");
    why(&cluster)
        .exits(1)
        .prints("Cause: 10.0.1.2 is up twice\nNext: delete both");
}

#[test]
fn a_pod_that_waits_for_its_image_has_an_address_whatever_came_before() {
    let mut cluster = having(
        pending(),
        [
            event(9, "Pulling", "Pulling image \"big\""),
            network_error(NO_ADDRESS),
        ],
    );
    cluster.nodes([full_node(1)]).serve(
        "history --json -- shop/web",
        json!([lease("10.0.1.2", "shop/web")]),
    );
    why(&cluster)
        .exits(0)
        .prints("has 10.0.1.2 on n1")
        .prints(NOT_ADDRESSES)
        .prints("Cause: Pulling");

    let cluster = having(waiting("ImagePullBackOff"), [event(9, "BackOff", "")]);
    why(&cluster)
        .exits(0)
        .prints("Cause: container app: ImagePullBackOff");
}

#[test]
fn the_nodes_record_overrules_an_event_that_is_out_of_date() {
    let mut cluster = having(pending(), [network_error(NO_ADDRESS)]);
    cluster.nodes([full_node(1)]).serve(
        "history --json -- shop/web",
        json!([lease("10.0.1.2", "shop/web")]),
    );
    cluster.serve(
        "--refused",
        json!([with(
            refusal("shop/web", NO_ADDRESS),
            json!({"served": true})
        )]),
    );
    why(&cluster).exits(0).prints("has 10.0.1.2 on n1");
}

#[test]
fn an_address_from_before_a_reboot_does_not_hide_a_refusal() {
    let rebooted = with(
        pending(),
        json!({"status": {"phase": "Running", "podIPs": [{"ip": "10.0.1.2"}]}}),
    );
    let cluster = having(
        rebooted,
        [event(1, "Started", ""), network_error(NO_ADDRESS)],
    );
    why(&cluster).exits(1).prints("was refused an address");
}

#[test]
fn the_events_of_an_earlier_pod_of_that_name_do_not_count() {
    let earlier = with(
        network_error(NO_ADDRESS),
        json!({"involvedObject": {"uid": "u0"}}),
    );
    why(&having(pending(), [earlier.clone()]))
        .exits(0)
        .prints("nothing shows that it was refused");
    let mirror = with(
        pending(),
        json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "u0"}}}),
    );
    why(&having(mirror, [earlier])).exits(1);
}

#[test]
fn a_node_that_is_not_ready_is_told_from_one_with_no_network() {
    let mut cluster = having(pending(), []);
    for (message, status, summary) in [
        ("Kubelet stopped posting node status.", 0, "n1 is not ready"),
        (
            "NetworkReady=false: cni plugin not initialized",
            1,
            "n1 cannot set up its network",
        ),
    ] {
        let conditions = json!([{"type": "Ready", "status": "False", "message": message}]);
        cluster.nodes([with(node(1), json!({"status": {"conditions": conditions}}))]);
        why(&cluster).exits(status).prints(summary).prints(message);
    }
}

#[test]
fn host_network_and_finished_pods_need_no_address() {
    let cluster = having(with(running(), json!({"spec": {"hostNetwork": true}})), []);
    why(&cluster).exits(0).prints("has hostNetwork");
    assert_eq!(cluster.calls("exec pod/"), [""; 0]);
    let evicted = with(
        running(),
        json!({"status": {"phase": "Failed", "reason": "Evicted"}}),
    );
    why(&having(evicted, []))
        .exits(0)
        .prints("has ended on n1")
        .prints("Cause: Evicted");
}

#[test]
fn an_unscheduled_pod_is_blamed_on_addresses_only_for_the_agents_taint() {
    let tainted = with(
        full_node(2),
        json!({"spec": {"taints": [{"key": "podlease/pod-addresses-unavailable"}]}}),
    );
    let run = |pod| {
        let mut cluster = having(pod, []);
        cluster.serve("podlease status", json!([full_pool("pods", "LivePods")]));
        why(cluster.nodes([node(1), tainted.clone()]))
    };
    run(unscheduled("2 Insufficient cpu"))
        .exits(0)
        .prints(NOT_ADDRESSES)
        .prints("Next: lower the pod's resource requests");
    run(unscheduled("had untolerated taint {gpu: yes}"))
        .exits(0)
        .prints("give the pod a toleration");
    for message in [
        "had untolerated taint {podlease/pod-addresses-unavailable: }",
        "had untolerated taint(s)",
    ] {
        run(unscheduled(message))
            .exits(1)
            .prints("kept off n2")
            .prints(&format!("Cause: on n2, {FULL}\nNext: {MOVE_PODS}"));
    }
    let tolerant = json!({"spec": {"tolerations": [{"key": "podlease/pod-addresses-unavailable", "operator": "Exists"}]}});
    run(with(unscheduled("had untolerated taint(s)"), tolerant)).exits(0);
}

#[test]
fn a_deleted_pod_is_found_by_its_events_or_else_on_every_node() {
    let mut cluster = having(running(), [event(1, "Killing", "Stopping container")]);
    cluster.on("get pod/web", ":");
    cluster.serve(
        "agent-n1*history --json -- shop/web",
        json!([past_holder("10.0.1.2", "shop/web")]),
    );
    let lease = "Lease: 10.0.1.2 in network pods on n1, from 2020-01-02 09:15 to 2020-01-02 13:02: released: DEL";
    why(&cluster)
        .exits(0)
        .prints("Pod shop/web does not exist now")
        .prints(lease);
    assert_eq!(cluster.calls("agent-n2"), [""; 0]);
    cluster.list("get events", []);
    why(&cluster).exits(0).prints(lease);
    cluster
        .run("why typo")
        .exits(2)
        .warns("there is no pod default/typo");
}

#[test]
fn the_next_step_comes_only_from_a_problem_that_stops_pods() {
    let mut cluster = having(pending(), [network_error("cni0 already has an IP address")]);
    let problem = |check, advice| finding("problem", check, "it is so", advice);
    let mut findings = vec![
        problem("unknown-key", "remove it"),
        problem("outside-ranges", "recreate those pods"),
    ];
    cluster.serve_and("podlease doctor", json!({"findings": findings}), "ends 1");
    why(&cluster)
        .exits(1)
        .prints("Next: see to the network plugin's pods");
    findings.push(problem("invalid-config", "correct the file"));
    findings.push(problem("old-bridge-address", "mend cni0"));
    cluster.serve_and("podlease doctor", json!({"findings": findings}), "ends 1");
    why(&cluster)
        .exits(1)
        .prints("Next: mend cni0")
        .omits("recreate");
}

#[test]
fn an_old_network_error_does_not_count_once_the_pod_has_its_sandbox() {
    let old = [event(1, "NetworkNotReady", "cni plugin not initialized")];
    let having_status = |status| {
        having(
            with(waiting("ImagePullBackOff"), json!({"status": status})),
            old.clone(),
        )
    };
    let ready = json!([{"type": "PodReadyToStartContainers", "status": "True"}]);
    why(&having_status(json!({"conditions": ready})))
        .exits(0)
        .prints("ImagePullBackOff");

    let mut cluster = having_status(json!({"podIPs": [{"ip": "10.0.1.2"}]}));
    why(&cluster).exits(1);
    cluster.serve(
        "history --json -- shop/web",
        json!([lease("10.0.1.2", "shop/web")]),
    );
    why(&cluster).exits(0).prints("has 10.0.1.2 on n1");
}

#[test]
fn room_in_one_pool_says_nothing_of_another() {
    let error = NO_ADDRESS.replace("10.0.1.", "192.168.5.");
    why(&having(pending(), [network_error(&error)]))
        .exits(1)
        .omits("has room again");
}

#[test]
fn no_odd_value_in_an_object_causes_a_panic_or_reaches_the_terminal() {
    let situations = [
        json!({"pod": pending(), "event": network_error(NO_ADDRESS), "node": full_node(1)}),
        json!({"pod": running(), "event": event(1, "Started", "app"), "node": node(1)}),
        json!({"pod": unscheduled("0/2 nodes"), "event": event(1, "FailedScheduling", "no room")}),
    ];
    for odd in situations.iter().flat_map(mutations::of) {
        let mut cluster = having(odd["pod"].clone(), vec![odd["event"].clone(); 2]);
        if let Some(node) = odd.get("node") {
            cluster.serve("get node/n1 ", node.clone());
            cluster.list("get nodes ", [node.clone()]);
        }
        mutations::survived(&why(&cluster), &odd);
    }
}
