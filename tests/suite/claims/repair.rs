//! Leases and claims that lose each other, and pods that die with no DEL.

use nix::sys::signal::Signal;
use serde_json::json;

use super::server::{CLAIMS, Quality};
use super::{STORE, Segment, one_address, slowly};
use crate::support::needs;

#[test]
fn a_dead_pods_address_serves_another_node_unless_reclaim_forbids_it() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"range": "10.62.0.0/30"}));
    let [one, two] = segment.members();
    one.start("dead");
    let spared = one.add("spared").with("name", "other");
    spared.with_ipam("reclaim", "never").run().ok();
    one.kill("spared");
    one.kill("dead");
    segment.await_holders(&["10.62.0.2 spared"]);
    assert_eq!(two.start("heir"), "10.62.0.1");
    assert!(one.leased().is_empty());
}

#[test]
fn a_lost_disk_frees_no_live_pods_address_and_its_lease_comes_back() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"range": "10.62.0.0/24"}));
    let [mut one] = segment.members();
    for sandbox in ["live", "dead", "deleted"] {
        one.start(sandbox);
    }
    one.call("ADD", "unseen").run().ok();
    one.stop_agent(Signal::SIGTERM);
    one.node.sh("rm -rf /var/lib/cni");
    one.kill("dead");
    one.del("deleted");
    one.start_agent("");

    segment.await_holders(&["10.62.0.1 live", "10.62.0.4 unseen"]);
    slowly("the leases", || one.leased() == ["10.62.0.1", "10.62.0.4"]);
    let leases = one.command("list --json").run().json();
    assert_eq!(
        [&leases[0]["state"], &leases[0]["pod"]["name"]],
        ["live", "live"]
    );
    one.kill("live");
    segment.await_holders(&["10.62.0.4 unseen"]);
}

#[test]
fn lost_notes_and_a_removed_lease_file_come_back_too() {
    needs!(ApiServer);
    let segment = Segment::new(one_address());
    let [one] = segment.members();
    one.start("a");
    one.node.sh(&format!("rm {STORE}/*/10.62.0.30"));
    slowly("the lease", || one.leased() == ["10.62.0.30"]);
    one.node.sh(&format!("rm -r {STORE}/.podlease"));
    slowly("the note", || {
        one.command("list --json").run().json()[0]["state"] == "live"
    });
    assert_eq!(segment.holders(), ["10.62.0.30 a"]);
}

#[test]
fn a_deleted_claim_is_made_again_and_one_that_another_node_took_is_a_conflict() {
    needs!(ApiServer);
    let segment = Segment::new(one_address());
    let [one, two] = segment.members();
    one.start("first");
    segment.delete_claim("10.62.0.30");
    segment.await_holders(&["10.62.0.30 first"]);

    one.link.make(Quality::Cut);
    segment.delete_claim("10.62.0.30");
    two.start("second");
    one.link.make(Quality::Sound);
    one.await_sample("podlease_claim_conflicts 1");
    let network = &segment.name;
    one.await_sample(&format!(
        r#"podlease_problems{{check="duplicate-address",network="{network}"}} 1"#
    ));
    assert_eq!(segment.holders(), ["10.62.0.30 second"]);

    two.del("second");
    segment.await_holders(&["10.62.0.30 first"]);
    one.await_sample("podlease_claim_conflicts 0");
}

#[test]
fn a_reboot_ends_the_machines_claims_but_a_namesake_cannot_end_them() {
    needs!(ApiServer);
    let segment = Segment::new(one_address());
    let [mut one] = segment.members();
    one.start("old");

    let mut namesake = segment.member(1);
    namesake.name.clone_from(&one.name);
    namesake.start_agent("");
    namesake.del("old");
    namesake.await_look();
    assert_eq!(namesake.add("new").run().failure().code, 100);
    assert!(namesake.leased().is_empty());
    drop(namesake);

    one.stop_agent(Signal::SIGKILL);
    one.node.reboot();
    one.node.sh("rm -r /run/podlease");
    one.start_agent("");
    segment.await_holders(&[]);
    // The lease of the last boot is still there, and gets no claim.
    one.await_look();
    assert!(segment.claims().is_empty());
    assert_eq!(one.start("new"), "10.62.0.30");
}

#[test]
fn a_dead_pods_claim_goes_even_if_a_later_pod_here_has_its_address() {
    needs!(ApiServer);
    let share = json!({"subnet": "10.62.0.0/26", "clusterCIDR": "10.244.0.0/21"});
    let segment = Segment::new(json!({"perNode": share}));
    let [mut one] = segment.members();
    one.start("old");
    one.stop_agent(Signal::SIGKILL);
    one.node.sh("rm -r /run/podlease/claims");
    one.del("old");
    one.kill("old");
    one.add("new").requesting("10.62.0.2").run().ok();
    one.node
        .sh("ip -n new link add eth0 up type veth; ip -n new address add 10.62.0.2/26 dev eth0");
    one.start_agent("");
    segment.await_holders(&["10.62.0.2 new"]);
}

#[test]
fn under_reclaim_never_a_reboot_ends_only_the_claims_whose_leases_are_gone() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"range": "10.62.0.0/24", "reclaim": "never"}));
    let [mut one] = segment.members();
    one.start("kept");
    one.start("deleted");
    one.stop_agent(Signal::SIGKILL);
    one.node.reboot();
    one.node.sh("rm -r /run/podlease");
    one.del("deleted");
    one.start_agent("");
    segment.await_holders(&["10.62.0.1 kept"]);
    assert_eq!(one.leased(), ["10.62.0.1"]);
}

#[test]
fn where_a_pod_may_outlive_its_namespace_a_lost_disk_frees_nothing() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"range": "10.62.0.0/24", "reclaim": "reboot"}));
    let [one] = segment.members();
    one.start("machine");
    one.kill("machine");
    one.node.sh("mv /var/lib/cni /var/lib/lost");
    slowly("the lease", || one.leased() == ["10.62.0.1"]);
    assert_eq!(segment.holders(), ["10.62.0.1 machine"]);
}

#[test]
fn an_earlier_boots_claim_does_not_take_the_same_containers_new_lease_with_it() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"range": "10.62.0.0/24", "reclaim": "never"}));
    let [one] = segment.members();
    one.start("same");
    let mut old = segment.claims().remove(0);
    let name = format!("{}-10.62.0.9", segment.name);
    old["metadata"] = json!({"name": name, "labels": old["metadata"]["labels"]});
    old["spec"]["address"] = json!("10.62.0.9");
    let holder = &mut old["spec"]["holder"];
    (holder["bootId"], holder["agentBootId"]) = (json!("earlier"), json!(null));
    holder["nonce"] = json!((i64::MAX / 2).to_string());
    segment.server.change("POST", CLAIMS, old);

    segment.await_holders(&["10.62.0.1 same"]);
    one.await_look();
    assert_eq!(one.leased(), ["10.62.0.1"]);
    assert_eq!(segment.holders(), ["10.62.0.1 same"]);
}

#[test]
fn a_claim_gets_its_labels_again_and_the_agent_its_socket() {
    needs!(ApiServer);
    let segment = Segment::new(one_address());
    let [one] = segment.members();
    one.node.sh("rm -r /run/podlease/*");
    one.start("a");
    let path = format!("{CLAIMS}/{}-10.62.0.30", segment.name);
    segment
        .server
        .change("PATCH", &path, json!({"metadata": {"labels": null}}));
    segment.await_holders(&["10.62.0.30 a"]);
    one.del("a");
    slowly("the return", || segment.server.get(&path)["code"] == 404);
}
