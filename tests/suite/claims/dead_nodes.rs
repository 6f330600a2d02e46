//! The controller. It sees every claim, so it has a server of its own, which lacks Whereabouts' CRDs.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::server::Server;
use super::{Member, Segment, slowly};
use crate::support::needs;

fn taint(member: &Member<'_>) {
    let taint = json!({"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"});
    member.patch_node("", json!({"spec": {"taints": [taint]}}));
}

#[test]
fn the_controller_returns_the_claims_of_nodes_that_are_dead_and_no_others() {
    needs!(ApiServer);
    let segment = Segment::on(
        Server::start(&[]),
        json!({"range": "10.62.0.0/24", "sticky": true}),
    );
    let mut members: [_; 5] = segment.members();
    let names = ["cut-off", "tainted", "off", "deleted", "reinstalled"];
    for ((member, name), host) in members.iter().zip(names).zip(1..) {
        member
            .add(name)
            .requesting(&format!("10.62.0.{host}"))
            .run()
            .ok();
    }
    let [cut_off, tainted, off, deleted, reinstalled] = &mut members;
    taint(tainted);
    slowly("the agent to see its taint", || {
        let reply = tainted.add("tainted").run();
        !reply.succeeded() && reply.fails_with("out-of-service").code == 11
    });
    for member in [&mut *cut_off, off, deleted, reinstalled] {
        member.stop_agent(Signal::SIGKILL);
        member.patch_node("/status", json!({"status": member.status(false)}));
    }
    taint(off);
    let path = format!("/api/v1/nodes/{}", deleted.name);
    segment.server.change("DELETE", &path, Value::Null);
    reinstalled.node.reboot();
    reinstalled.patch_node("/status", json!({"status": reinstalled.status(true)}));

    let await_pods = |pods: [&str; 5]| {
        let holders = Vec::from_iter(
            pods.iter()
                .zip(1..)
                .map(|(pod, host)| format!("10.62.0.{host} {pod}")),
        );
        segment.await_holders(&Vec::from_iter(holders.iter().map(String::as_str)));
    };
    let mut controller = segment.member(9);
    controller.start_program("--claims-controller --node-grace never");
    controller.await_sample("podlease_claims_of_absent_nodes 2");
    await_pods(["cut-off", "tainted", "free", "deleted", "reinstalled"]);
    let labels = format!(
        r#"{{network_name="{}",range="10.62.0.1-10.62.0.254"}}"#,
        segment.name
    );
    controller.await_sample(&format!("podlease_cluster_pool_used_addresses{labels} 4"));
    controller.await_sample(&format!(
        "podlease_cluster_pool_capacity_addresses{labels} 254"
    ));

    controller.stop_agent(Signal::SIGTERM);
    controller.start_program("--claims-controller --node-grace 3s");
    await_pods(["cut-off", "tainted", "free", "free", "free"]);
    cut_off.start_agent("");
    assert_eq!(cut_off.start("off"), "10.62.0.3");

    // The agent of a Node that is gone makes no claim, which the controller would take away.
    deleted.start_agent("");
    deleted.add("new").run().fails_with("there is no Node");
}
