//! Only addresses that have to do with the node are in use. Otherwise anyone could empty the pool.

use super::{FIVE, Keeper, ONLY, Scene, directly, unprivileged, without_names};
use crate::support::needs;

/// A namespace with no name and no link to the node, as a user's own or a nested cluster's is.
fn unconnected(scene: &Scene, addresses: &[&str]) -> Keeper {
    let keeper = Keeper::start(&scene.node, "unshare --net");
    put_on_inner_link(scene, &keeper.netns(), addresses);
    keeper
}

/// Both ends of the link are inside the namespace.
fn put_on_inner_link(scene: &Scene, netns: &str, addresses: &[&str]) {
    let ip = format!("nsenter --net={netns} ip");
    scene.node.sh(&format!(
        "{ip} link add inner up type veth
        for address in {}; do {ip} address add $address dev inner; done",
        addresses.join(" ")
    ));
}

fn lease_in_turn(scene: &Scene, count: usize) -> Vec<String> {
    let lease = |n| scene.start(&format!("new{n}")).1;
    (0..count).map(lease).collect()
}

#[test]
fn an_unconnected_namespace_cannot_block_the_pool() {
    needs!(Node);
    let scene = Scene::new();
    let _nested = unconnected(&scene, &FIVE);
    scene.net.status().run().ok();
    assert_eq!(scene.drain("new"), FIVE);
}

#[test]
fn what_an_unconnected_namespace_uses_is_leased_last() {
    needs!(Node);
    let scene = Scene::new();
    let _nested = unconnected(&scene, &[FIVE[0], FIVE[2]]);
    let mut leased = lease_in_turn(&scene, 5);
    leased[3..].sort();
    assert_eq!(leased, [1, 3, 4, 0, 2].map(|n| FIVE[n]));
}

#[test]
fn what_an_unconnected_namespace_uses_is_granted_on_request() {
    needs!(Node);
    let scene = Scene::new();
    let _nested = unconnected(&scene, &FIVE[..2]);
    for address in &FIVE[..2] {
        let add = scene.net.add(address).requesting(address);
        assert_eq!(add.run().address(), *address);
    }
}

#[test]
fn a_stale_lease_is_taken_before_what_an_unconnected_namespace_uses() {
    needs!(Node);
    let scene = Scene::new().set("rangeEnd", FIVE[1]);
    let _nested = unconnected(&scene, &[FIVE[0]]);
    let (pod, address) = scene.start("dead");
    scene.leak(&pod);
    assert_eq!(lease_in_turn(&scene, 2), [&address, FIVE[0]]);
}

#[test]
fn an_unconnected_namespace_does_not_keep_a_dead_lease_alive() {
    needs!(Node);
    let scene = Scene::new();
    let pods = scene.fill(Scene::start_wired);
    let _nested = unconnected(&scene, &FIVE);
    scene.leak(&pods[2]);
    assert_eq!(scene.listed(FIVE[2])["state"], "stale");
    assert_eq!(scene.drain("new"), [FIVE[2]]);
}

#[test]
fn doctor_minds_a_second_user_of_an_address_only_once_it_is_connected() {
    needs!(Node);
    let scene = Scene::new();
    scene.start_wired("a");
    let findings = || scene.command("doctor --json").run().json()["findings"].take();
    let before = findings();
    assert!(before.is_array());
    let nested = unconnected(&scene, &FIVE[..2]);
    assert_eq!(findings(), before);
    scene.wire("nested", &nested.netns(), FIVE[0]);
    assert_ne!(findings(), before);
}

#[test]
fn a_pod_cannot_take_addresses_by_putting_them_on_its_inner_links() {
    needs!(Node);
    let scene = Scene::new();
    let (greedy, _) = scene.start_wired("greedy");
    let (dead, _) = scene.start_wired("dead");
    put_on_inner_link(&scene, &greedy.path(), &FIVE[1..]);
    scene.leak(&dead);
    scene.net.gc(&["greedy"]).run().ok();
    assert_eq!(scene.drain("new"), FIVE[1..]);
}

#[test]
fn a_second_address_on_a_pods_link_to_the_node_is_in_use() {
    needs!(Node);
    let scene = Scene::new().set("rangeEnd", FIVE[1]);
    let (pod, _) = scene.start_wired("a");
    let (dead, address) = scene.start("dead");
    pod.add_address("eth0", &address);
    scene.leak(&dead);
    scene.assert_stays_full(directly);
    scene
        .node
        .sh(&format!("ip -n a address delete {address}/32 dev eth0"));
    scene.assert_heals(directly, &address);
}

#[test]
fn an_address_is_in_use_in_a_nameless_namespace_that_is_connected_to_the_node() {
    needs!(Node);
    for connect in [
        "ip link add uplink type veth peer name eth0 netns $pid",
        "ip link add uplink type veth; ip link add eth0 link uplink netns $pid type macvlan",
        "ip link add eth0 type vxlan id 7 dstport 4789; ip link set eth0 netns $pid",
    ] {
        println!("{connect}");
        let scene = Scene::with_one_address();
        let keeper = Keeper::start(&scene.node, "unshare --net");
        let ip = format!("nsenter --net={} ip", keeper.netns());
        scene.node.sh(&format!(
            "pid={}; {connect}; {ip} address add {ONLY} dev eth0",
            keeper.pid
        ));
        scene.assert_stays_full(directly);
        scene.net.add("asks").requesting(ONLY).run().failure();
        scene.node.sh(&format!("{ip} link delete eth0"));
        scene.assert_heals(directly, ONLY);
    }
}

#[test]
fn a_survey_without_privilege_does_not_stand_for_one_with_it() {
    needs!(Node, Tool("setpriv"));
    let scene = Scene::new();
    scene.node.pod("bound").add_address("eth0", FIVE[1]);
    let first = unprivileged(scene.net.add("first"));
    assert_eq!(first.run().address(), FIVE[0]);
    assert_eq!(scene.drain("new"), FIVE[2..]);
}

#[test]
fn a_survey_of_covered_names_does_not_stand_for_a_later_add() {
    needs!(Node);
    let scene = Scene::new();
    scene.node.pod("bound").add_address("eth0", FIVE[1]);
    scene.node.sh("mount -t tmpfs tmpfs /run/netns");
    assert_eq!(scene.start("first").1, FIVE[0]);
    scene.node.sh("umount --lazy /run/netns");
    assert_eq!(scene.drain("new"), FIVE[2..]);
}

#[test]
fn a_pods_inner_links_do_not_count_for_a_caller_that_sees_no_names() {
    needs!(Node);
    let scene = Scene::new().set("rangeEnd", FIVE[1]);
    let (greedy, _) = scene.start_wired("greedy");
    put_on_inner_link(&scene, &greedy.path(), &[FIVE[1]]);
    scene.assert_heals(without_names, FIVE[1]);
}
