//! Addresses that are in use with no lease file are not given out.

use std::fs::{self, File};

use super::{FIVE, FULL, Scene, blind};
use crate::support::{Call, Plugin, needs};

fn unprivileged(call: Call) -> Call {
    call.under(["setpriv", "--bounding-set=-sys_admin"])
}

#[test]
fn a_deleted_data_dir_costs_running_pods_nothing_whichever_call_comes_first() {
    needs!(Node);
    let firsts: [fn(&Scene) -> Option<Call>; 4] = [
        |_| None,
        |scene| Some(scene.net.del("gone-long-ago")),
        |scene| Some(scene.net.status()),
        |scene| Some(scene.net.gc(&[])),
    ];
    for first in firsts {
        let scene = Scene::new();
        let pods = ["a", "b", "c"].map(|name| scene.run(name).0);
        fs::remove_dir_all(scene.net.data_dir()).unwrap();
        first(&scene).map(|call| call.run().ok());

        assert_eq!(scene.drain("new"), FIVE[3..]);
        scene
            .net
            .add("wants")
            .requesting(FIVE[0])
            .run()
            .fails_with("/run/netns/a");
        pods[1].delete();
        assert_eq!(scene.drain("newer"), [FIVE[1]]);
    }
}

#[test]
fn a_live_lease_deleted_by_hand_is_held_until_its_del() {
    needs!(Node);
    for begin in [Scene::run, Scene::start] {
        let scene = Scene::new();
        let (pod, address) = begin(&scene, "a");
        scene.remove_lease(&address);
        assert_eq!(scene.drain("new"), FIVE[1..]);
        scene
            .net
            .add("wants")
            .requesting(&address)
            .run()
            .fails_with("pod shop/a");
        scene.net.check("a").run().failure();

        pod.program("ip")
            .args(["address", "flush", "scope", "global"])
            .run()
            .ok();
        scene.net.del("a").run().ok();
        assert_eq!(scene.drain("newer"), [address]);
    }
}

#[test]
fn a_deletion_that_the_stamp_misses_is_still_noticed() {
    needs!(Node);
    let scene = Scene::new();
    scene.fill(Scene::start);
    let directory = File::open(scene.net.lease_dir()).unwrap();
    let stamped = directory.metadata().unwrap().modified().unwrap();
    scene.remove_lease(FIVE[2]);
    directory.set_modified(stamped).unwrap();
    scene.assert_stays_full(|call| call);
}

#[test]
fn a_dead_lease_deleted_by_hand_is_free() {
    needs!(Node);
    let scene = Scene::new().set("reclaim", "never");
    scene.fill(Scene::start)[2].delete();
    scene.remove_lease(FIVE[2]);
    assert_eq!(scene.drain("new"), [FIVE[2]]);
}

#[test]
fn a_repeated_add_restores_a_deleted_lease() {
    needs!(Node);
    let scene = Scene::new();
    let (_, add) = scene.add("a");
    scene.remove_lease(&add.clone().run().address());
    assert_eq!(add.run().address(), FIVE[0]);
    assert_eq!(scene.net.leased(), [FIVE[0]]);
}

#[test]
fn only_the_mount_namespace_that_made_a_hold_ends_it() {
    needs!(Node);
    let scene = Scene::new();
    let (pod, _) = scene.run("a");
    fs::remove_dir_all(scene.net.data_dir()).unwrap();
    assert_eq!(scene.drain("new"), FIVE[1..]);
    scene.assert_stays_full(blind);
    scene.assert_stays_full(unprivileged);
    pod.delete();
    assert_eq!(scene.drain("newer"), [FIVE[0]]);
}

#[test]
fn a_reboot_ends_every_hold() {
    needs!(Node);
    let scene = Scene::new();
    scene.fill(Scene::run);
    fs::remove_dir_all(scene.net.data_dir()).unwrap();
    scene.assert_stays_full(|call| call);
    scene.node.reboot();
    let add = scene.net.add("new").under(["unshare", "--mount"]);
    assert_eq!(add.run().address(), FIVE[0]);
}

#[test]
fn a_caller_that_cannot_see_passes_over_a_vanished_lease() {
    needs!(Node);
    let scene = Scene::new().set("reuseDelay", 0);
    scene.remove_lease(&scene.run("a").1);
    scene.remove_lease("last_reserved_ip.0");
    assert_eq!(blind(scene.net.add("b")).run().address(), FIVE[1]);
    assert_eq!(scene.drain("new"), FIVE[2..]);
}

#[test]
fn rm_frees_the_unknown_leases_of_a_runtime_that_restarted_in_a_new_container() {
    needs!(Node);
    let scene = Scene::new();
    scene.fill(Scene::run).iter().for_each(|pod| pod.delete());
    scene.assert_stays_full(blind);
    scene.remove_lease(FIVE[3]);
    assert_eq!(blind(scene.net.add("next")).run().address(), FIVE[3]);
}

#[test]
fn an_address_that_host_local_doubled_is_not_leased_a_third_time() {
    needs!(Node, HostLocal);
    let scene = Scene::new();
    scene.fill(Scene::run);
    scene.remove_lease(FIVE[0]);
    assert_eq!(
        scene.net.add("twin").by(Plugin::HostLocal).run().address(),
        FIVE[0]
    );
    scene.net.add("late").run().fails_with(FULL);
    scene.net.del("twin").run().ok();
    scene.assert_stays_full(|call| call);
}

#[test]
fn the_nodes_own_addresses_are_passed_over() {
    needs!(Node);
    let scene = Scene::new();
    scene.node.add_address("uplink", FIVE[0]);
    assert_eq!(scene.start("a").1, FIVE[1]);
    // This one appears after the survey.
    scene.node.add_address("uplink", FIVE[2]);
    assert_eq!(scene.drain("new"), FIVE[3..]);
    scene.node.sh("ip link delete uplink");
    assert_eq!(scene.drain("newer"), [FIVE[0], FIVE[2]]);
}

#[test]
fn nonlocal_bind_does_not_make_every_address_the_nodes() {
    needs!(Node);
    let scene = Scene::new();
    scene.node.sh("echo 1 >/proc/sys/net/ipv4/ip_nonlocal_bind");
    scene.start("a");
    scene.node.add_address("uplink", FIVE[2]);
    assert_eq!(scene.drain("new"), [FIVE[1], FIVE[3], FIVE[4]]);
}

#[test]
fn an_ipv6_address_on_an_interface_that_is_down_is_found_by_the_survey() {
    needs!(Node);
    let scene = Scene::new().set("subnet", "fd00:1::/64");
    scene
        .node
        .sh("ip link add spare type veth; ip address add fd00:1::3/64 dev spare");
    assert_eq!(
        ["a", "b"].map(|name| scene.start(name).1),
        ["fd00:1::2", "fd00:1::4"]
    );
}

#[test]
fn another_networks_address_is_picked_last_and_granted_on_request() {
    needs!(Node);
    let old = Scene::new();
    old.run("a");
    old.run("b");
    let mut renamed = Scene {
        node: old.node.clone(),
        net: old.net.clone(),
    };
    renamed.net.config["name"] = "renamed".into();

    assert_eq!(renamed.start("c").1, FIVE[2]);
    assert_eq!(
        renamed.net.add("d").requesting(FIVE[1]).run().address(),
        FIVE[1]
    );
    assert_eq!(
        ["e", "f", "g"].map(|name| renamed.start(name).1),
        [FIVE[3], FIVE[4], FIVE[0]]
    );
}

#[test]
fn a_survey_by_a_caller_that_cannot_see_does_not_stand_for_one_that_can() {
    needs!(Node);
    let scene = Scene::new();
    scene.run("a");
    scene.run("b");
    fs::remove_dir_all(scene.net.data_dir()).unwrap();
    blind(scene.net.add("blind").requesting(FIVE[4])).run().ok();
    assert_eq!(scene.drain("new"), FIVE[2..4]);
}

#[test]
fn what_a_gc_that_cannot_see_frees_is_surveyed_before_it_is_leased() {
    needs!(Node);
    let scene = Scene::new();
    scene.fill(Scene::run);
    blind(scene.net.gc(&[])).run().ok();
    assert!(scene.net.leased().is_empty());
    scene.assert_stays_full(|call| call);
}

#[test]
fn a_caller_with_less_privilege_does_not_end_the_hold_on_host_locals_lease() {
    needs!(Node, HostLocal);
    let scene = Scene::new().set("rangeEnd", FIVE[0]);
    let (pod, add) = scene.add("a");
    pod.add_address("eth0", &add.by(Plugin::HostLocal).run().address());
    scene.assert_stays_full(|call| call);
    scene.remove_lease(FIVE[0]);
    scene.assert_stays_full(|call| call);
    scene.assert_stays_full(unprivileged);
}

#[test]
fn a_survey_for_a_later_set_protects_the_earlier_ones_too() {
    needs!(Node);
    let scene = Scene::new().set("ranges", serde_json::json!([[{"subnet": "fd00:1::/128"}]]));
    let (pod, add) = scene.add("dead");
    add.run().ok();
    pod.delete();
    scene.node.pod("stranger").add_address("eth0", FIVE[1]);
    assert_eq!(
        scene.net.add("next").run().addresses(),
        [FIVE[2], "fd00:1::"]
    );
}

#[test]
fn a_hold_follows_its_address_to_a_namespace_that_a_later_caller_cannot_enter() {
    needs!(Node);
    let scene = Scene::new().set("rangeEnd", FIVE[0]);
    let first = scene.node.pod("first");
    first.add_address("eth0", FIVE[0]);
    scene.assert_stays_full(|call| call);
    scene.node.pod("second").add_address("eth0", FIVE[0]);
    first.delete();
    scene.assert_stays_full(|call| call);
    scene.assert_stays_full(unprivileged);
}

#[test]
fn at_most_1024_vanished_leases_are_held_unseen() {
    needs!(Node);
    let scene = Scene::new().set("subnet", "fd00:1::/64");
    let pod = scene.node.pod("shared");
    for n in 0..1025 {
        let add = scene.net.add(&format!("c{n}"));
        add.netns(pod.path()).run().ok();
    }
    fs::remove_dir_all(scene.net.lease_dir()).unwrap();
    blind(scene.net.status()).run().ok();
    // Each has a record, and a link to it that is named for its address.
    let records = fs::read_dir(scene.net.notes_dir().join("v1/records")).unwrap();
    assert_eq!(records.count(), 2 * 1024);
}
