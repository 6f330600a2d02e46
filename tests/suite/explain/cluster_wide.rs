//! A node that has a cluster-wide network.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::thread;

use serde_json::{Value, json};

use super::lan::{hear, let_leases_age, on_lan};
use super::{CONF_DIR, Host, SUBNET, finds, pods, with};
use crate::support::{needs, podlease};

/// The runtime uses only the first file of a directory, whatever its IPAM plugin.
const TWO_FILES: &str = "note shadowed-config";

fn side() -> Value {
    json!({
        "cniVersion": "1.0.0", "name": "side", "type": "macvlan", "master": "uplink",
        "ipam": {"type": "podlease", "range": SUBNET, "range_end": "10.61.1.29", "log_level": "debug"},
    })
}

fn serve_claims(host: &Host) {
    answer_claims(host, []);
}

/// Stands in for the agent, and gives each claim the next of `answers`.
fn answer_claims<const N: usize>(host: &Host, answers: [Value; N]) {
    host.node.sh("mkdir -p /run/podlease/claims");
    let bind = || UnixListener::bind("/run/podlease/agent.sock").unwrap();
    let (listener, mut answers) = (host.node.enter(bind), answers.into_iter());
    thread::spawn(move || {
        for stream in listener.incoming().map(Result::unwrap) {
            let mut line = String::new();
            // A nudge has no text.
            let _ = BufReader::new(&stream).read_line(&mut line);
            if line.contains("claimant") {
                writeln!(&stream, "{}", answers.next().unwrap()).unwrap();
            }
        }
    });
}

#[test]
fn a_refusal_records_the_addresses_for_which_the_pod_waits() {
    needs!(Node, Peer("macvlan"));
    let (host, _) = on_lan(&side());
    let full = json!({"full": {"set": 0, "holders": [], "hasOwnClaims": false}});
    let taken = json!({"taken": {"address": "10.61.1.7", "holder": "another", "others": []}});
    answer_claims(&host, [full, taken]);
    host.start(&side(), "any").failure();
    host.node.pod("picky");
    (host.call("ADD", &side(), "picky").requesting("10.61.1.7"))
        .run()
        .failure();
    let history = podlease(["history", "--refused", "--json", "--conf-dir", CONF_DIR]);
    let rows = history.on(&host.node).run().json();
    assert_eq!(
        json!([rows[0]["awaited"], rows[1]["awaited"]]),
        json!([
            {"networkName": "", "first": "10.61.1.1", "last": "10.61.1.29", "size": 29},
            {"networkName": "", "first": "10.61.1.7", "last": "10.61.1.7", "size": 1},
        ])
    );
}

#[test]
fn a_claimed_lease_may_lie_outside_an_edited_range_but_no_other_host_may_have_it() {
    needs!(Node, Peer("macvlan"));
    let (host, device) = on_lan(&side());
    answer_claims(&host, [json!({"granted": ["10.61.1.21"]})]);
    host.start(&side(), "web").ok();
    host.finds(&[]);
    let narrowed = with(side(), json!({"ipam": {"range_end": "10.61.1.9"}}));
    host.configure("10-pods.conf", narrowed);
    host.finds(&["note outside-ranges"]);
    host.configure("10-pods.conf", side());
    let_leases_age();
    hear(&host, device, "10.61.1.21", "02:00:00:00:00:21");
    host.finds(&["address-on-lan"]);
}

#[test]
fn with_no_agent_it_is_a_problem_once_the_network_is_used() {
    needs!(Node, Peer("macvlan"), Peer("bridge"));
    let host = Host::with(&side());
    host.finds(&["no-claims"]).says("clusterPools.enabled");
    host.configure(
        "05-pods.conf",
        with(pods(), json!({"ipam": {"subnet": "10.70.0.0/24"}})),
    );
    host.finds(&[TWO_FILES, "note no-claims"]);
    // What a killed agent leaves.
    host.node.sh("mkdir -p /run/podlease/claims");
    host.finds(&[TWO_FILES, "note no-claims"]);
    serve_claims(&host);
    host.finds(&[TWO_FILES]);
}

#[test]
fn under_multus_a_refusal_shows_that_it_is_used() {
    needs!(Node, Peer("macvlan"));
    let (host, _) = on_lan(&side());
    host.hide_config();
    host.start(&side(), "web").failure();
    let expected = ["no-claims", "note not-checked", "note refused-adds"];
    finds(host.doctor_of_all_leases(), &expected);
}

#[test]
fn other_nodes_pods_and_other_definitions_of_the_range_are_no_fault() {
    needs!(Node, Peer("macvlan"));
    let (host, device) = on_lan(&side());
    serve_claims(&host);
    hear(&host, device, "10.61.1.20", "00:1b:21:00:00:20");
    let twin = with(side(), json!({"name": "twin"}));
    host.configure("20-twin.conf", &twin);
    host.finds(&[TWO_FILES]);
    host.configure(
        "20-twin.conf",
        with(twin, json!({"ipam": {"network_name": "blue"}})),
    );
    host.finds(&[TWO_FILES, "note shared-subnet"]);
}

#[test]
fn nor_is_a_route_to_another_nodes_pod_or_a_pod_that_whereabouts_served() {
    needs!(Node, Peer("ptp"));
    let routed = json!({"type": "ptp", "master": null, "ipam": {"gateway": "10.61.1.1"}});
    let host = Host::with(&with(side(), routed));
    serve_claims(&host);
    host.node.sh(
        "ip link add uplink up type veth peer name wire; ip link set wire up
        ip address add 192.0.2.1/24 dev uplink; ip route add 10.61.1.20 via 192.0.2.2",
    );
    host.finds(&[]);
    host.node.pod("old");
    host.node
        .sh("ip link add old up type veth peer name net1 netns old
        ip -n old link set net1 up; ip -n old address add 10.61.1.21/24 dev net1");
    host.finds(&["note unleased-address"]).says("Whereabouts");
}
