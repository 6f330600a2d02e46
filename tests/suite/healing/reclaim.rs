//! Leases that are provably dead give way.

use std::fs;

use serde_json::json;

use super::{FIVE, FULL, Scene, on_old_kernel};
use crate::support::{Plugin, needs};

#[test]
fn after_a_reboot_five_new_pods_get_addresses_and_a_late_del_frees_none_of_them() {
    needs!(Node);
    let scene = Scene::new();
    scene.fill(Scene::run);
    scene.node.reboot();
    scene.net.status().run().ok();
    assert_eq!(scene.net.leased(), FIVE, "STATUS frees nothing");

    // The same pod names, as a StatefulSet's would be.
    let add = |n| {
        scene
            .add(&format!("new{n}"))
            .1
            .for_pod("shop", &format!("p{n}"))
            .run()
    };
    let mut addresses: Vec<_> = (0..5).map(|n| add(n).address()).collect();
    addresses.sort();
    assert_eq!(addresses, FIVE);

    let leases = scene.net.leases();
    for old in (0..5).map(|n| format!("p{n}")) {
        scene.net.del(&old).for_pod("shop", &old).run().ok();
    }
    assert_eq!(scene.net.leases(), leases);
    scene.assert_stays_full(|call| call);
}

#[test]
fn the_address_of_a_deleted_namespace_goes_to_the_next_pod_and_no_other_does() {
    needs!(Node);
    let scene = Scene::new();
    scene.fill(Scene::run)[2].delete();

    let reply = scene.add("next").1.run();
    assert_eq!(reply.address(), FIVE[2]);
    let said = "reclaimed 192.0.2.4 from pod shop/p2, sandbox p2 (eth0): its network namespace /run/netns/p2 is gone";
    assert!(reply.stderr.contains(said), "{reply:?}");
    let refusal = scene.add("after").1.run().fails_with(FULL);
    assert!(
        refusal.details.contains("5 live, 0 stale, 0 unknown"),
        "{refusal:?}"
    );
}

#[test]
fn a_new_namespace_at_the_same_path_does_not_keep_the_old_lease_alive() {
    needs!(Node);
    let scene = Scene::new();
    let pods = scene.fill(Scene::start);
    // Holding the old one open gives the new one another inode, whatever the kernel.
    let old = scene.node.enter(|| fs::File::open(pods[1].path()).unwrap());
    pods[1].delete();
    let pod = scene.node.pod("p1");
    drop(old);
    assert_eq!(
        scene.net.add("successor").netns(pod.path()).run().address(),
        FIVE[1]
    );
}

#[test]
fn a_kernel_without_namespace_ids_heals_too() {
    needs!(Node, Tool("strace"));
    let scene = Scene::new();
    let pods = scene.fill(|scene, name| {
        let (pod, add) = scene.add(name);
        (pod, on_old_kernel(add).run().address())
    });
    scene.assert_stays_full(on_old_kernel);
    pods[3].delete();
    scene.assert_stays_full(|call| super::blind(on_old_kernel(call)));
    assert_eq!(
        on_old_kernel(scene.net.add("next")).run().address(),
        FIVE[3]
    );
}

#[test]
fn a_namespace_named_by_its_process_dies_with_it() {
    needs!(Node);
    let scene = Scene::new().set("rangeEnd", FIVE[0]);
    let pid = scene.node.sh("mkfifo /run/ready
        unshare --net sh -c 'echo $$ >/run/ready; exec sleep 600' >/dev/null 2>&1 &
        cat /run/ready");
    let netns = format!("/proc/{}/ns/net", pid.trim());
    scene.net.add("a").netns(&netns).run().ok();
    scene.assert_stays_full(|call| call);
    scene.node.sh(&format!(
        "kill -9 {pid}while [ -e {netns} ]; do sleep 0.01; done"
    ));
    assert_eq!(scene.net.add("b").run().address(), FIVE[0]);
}

#[test]
fn lease_files_that_name_no_owner_give_way() {
    needs!(Node);
    for content in ["", "\0\0\0\0\0\0\0\0", "\r\n"] {
        let scene = Scene::new();
        FIVE.iter()
            .for_each(|address| scene.net.plant(address, content));
        assert_eq!(scene.drain("new"), FIVE);
    }
}

#[test]
fn a_power_cut_that_empties_every_file_heals() {
    needs!(Node);
    let scene = Scene::new();
    scene.fill(Scene::start);
    scene.node.reboot();
    for file in super::files_under(&scene.net.data_dir()) {
        fs::write(file, "").unwrap();
    }
    assert_eq!(scene.drain("new"), FIVE);
}

#[test]
fn a_container_that_returns_after_a_reboot_gets_its_address_back_and_keeps_it() {
    needs!(Node);
    let scene = Scene::new();
    scene.fill(Scene::run);
    scene.node.reboot();
    assert_eq!(scene.start("p3").1, FIVE[3]);
    assert_eq!(scene.drain("new"), [FIVE[0], FIVE[1], FIVE[2], FIVE[4]]);
}

#[test]
fn a_requested_address_is_taken_from_a_stale_holder_only() {
    needs!(Node);
    let scene = Scene::new();
    let [(first, _), (second, _)] = ["first", "second"].map(|name| scene.run(name));
    let request = scene.net.add("wants").requesting(FIVE[0]);
    let refusal = request
        .clone()
        .run()
        .fails_with("requested IP address 192.0.2.2 is not available");
    assert!(
        refusal.details.contains("pod shop/first, sandbox first"),
        "{refusal:?}"
    );

    first.delete();
    second.delete();
    assert_eq!(request.run().address(), FIVE[0]);
    assert_eq!(
        scene.net.leases()[FIVE[1]],
        "second\r\neth0",
        "it was not needed"
    );
}

#[test]
fn a_stale_lease_stays_until_it_is_needed() {
    needs!(Node);
    let scene = Scene::new();
    scene.start("dead").0.delete();
    assert_eq!(scene.start("next").1, FIVE[1]);
    scene
        .net
        .add("bad")
        .requesting("198.18.0.1")
        .run()
        .failure();
    assert_eq!(scene.net.leased(), FIVE[..2]);
}

#[test]
fn an_attachment_is_reclaimed_whole() {
    needs!(Node);
    let scene = Scene::new()
        .set("rangeEnd", FIVE[0])
        .set("ranges", json!([[{"subnet": "fd00:1::/64"}]]));
    let (pod, add) = scene.add("dead");
    assert_eq!(add.run().addresses(), [FIVE[0], "fd00:1::2"]);
    pod.delete();
    scene.net.add("next").run().ok();
    assert_eq!(scene.net.leased(), [FIVE[0], "fd00:1::3"]);
}

#[test]
fn max_leases_makes_room_by_reclaiming() {
    needs!(Node);
    let scene = Scene::new().set("maxLeases", 2);
    let [(first, _), _] = ["first", "second"].map(|name| scene.start(name));
    scene.net.add("third").run().fails_with("maxLeases");
    first.delete();
    scene.net.status().run().ok();
    assert_eq!(scene.net.add("third").run().address(), FIVE[2]);
    assert_eq!(scene.net.leased(), FIVE[1..3]);
}

#[test]
fn host_locals_leases_become_stale_at_the_reboot_after_the_takeover() {
    needs!(Node, HostLocal);
    let scene = Scene::new();
    for n in 0..5 {
        scene
            .net
            .add(&format!("old{n}"))
            .by(Plugin::HostLocal)
            .run()
            .ok();
    }
    scene.node.reboot();
    scene.assert_stays_full(|call| call);
    scene.node.reboot();
    assert_eq!(scene.drain("new"), FIVE);
}

#[test]
fn gc_frees_what_is_unlisted_and_not_live() {
    needs!(Node);
    let scene = Scene::new();
    scene.start("live");
    scene.start("stale").0.delete();
    scene.start("listed").0.delete();
    scene.net.add("unknown").run().ok();
    let owners = || {
        Vec::from_iter(
            scene
                .net
                .leases()
                .into_values()
                .map(|lease| lease.replace("\r\neth0", "")),
        )
    };

    scene
        .net
        .gc(&["listed"])
        .with_ipam("reclaim", "never")
        .run()
        .ok();
    scene
        .net
        .gc(&["listed"])
        .with_ipam("reclaim", "reboot")
        .run()
        .ok();
    assert_eq!(owners(), ["live", "stale", "listed", "unknown"]);
    scene.net.gc(&["listed"]).run().ok();
    assert_eq!(owners(), ["live", "listed"]);
    scene.net.call("GC").with("cniVersion", "1.1.0").run().ok();
    assert_eq!(owners(), ["live"]);
}

#[test]
fn status_takes_leases_over_even_where_it_ignores_a_full_pool() {
    needs!(Node);
    let scene = Scene::new().set("type", "host-local");
    FIVE.iter()
        .for_each(|address| scene.net.plant(address, format!("at-{address}\r\neth0")));
    let status = scene.net.status().with_ipam("statusWhenFull", "ready");
    status.run().ok();
    scene.node.reboot();
    assert_eq!(scene.drain("new"), FIVE);
}
