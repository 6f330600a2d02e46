//! Without proof, a full pool stays full.

use std::fs::{self, File};
use std::time::SystemTime;

use super::{FIVE, Scene, blind};
use crate::support::{Call, Plugin, needs};

fn as_it_is(call: Call) -> Call {
    call
}

#[test]
fn a_namespace_that_shows_no_address_is_alive() {
    needs!(Node);
    let scene = Scene::new();
    scene.fill(Scene::start);
    scene.assert_stays_full(as_it_is);
    scene.net.gc(&[]).run().ok();
    assert_eq!(scene.net.leased(), FIVE);
}

#[test]
fn a_netns_that_was_never_a_pods_namespace_proves_nothing() {
    needs!(Node);
    let scene = Scene::new();
    let file = scene.net.scratch_file("plain", "");
    let dummies = [
        "/dev/null",
        "dummy",
        "/run/netns/never-seen",
        &file,
        "/proc/1/ns/net",
    ];
    for (n, netns) in dummies.into_iter().enumerate() {
        scene.net.add(&format!("c{n}")).netns(netns).run().ok();
    }
    fs::remove_file(&file).unwrap();
    scene.assert_stays_full(as_it_is);
}

#[test]
fn a_namespace_passed_as_a_descriptor_is_not_gone_when_that_closes() {
    needs!(Node);
    let scene = Scene::new().set("rangeEnd", FIVE[0]);
    let pod = scene.node.pod("a");
    let with_descriptor = ["sh", "-c", "exec \"$0\" 7</run/netns/a"];
    scene
        .net
        .add("a")
        .netns("/proc/self/fd/7")
        .under(with_descriptor)
        .run()
        .ok();
    let _still_open = scene.node.enter(|| File::open(pod.path()).unwrap());
    pod.delete();
    scene.assert_stays_full(as_it_is);
}

#[test]
fn a_call_from_another_mount_namespace_can_judge_only_if_it_sees_the_directory() {
    needs!(Node);
    let scene = Scene::new();
    let pods = scene.fill(Scene::run);
    scene.assert_stays_full(blind);
    pods[0].delete();
    scene.assert_stays_full(blind);
    let sees_the_directory = scene.net.add("next").under(["unshare", "--mount"]);
    assert_eq!(sees_the_directory.run().address(), FIVE[0]);
}

#[test]
fn a_pod_that_outlives_its_bind_mount_is_alive() {
    needs!(Node);
    let scene = Scene::new();
    let pods = scene.fill(Scene::run);
    scene.node.sh("mkfifo /run/ready
        nsenter --net=/run/netns/p0 sh -c 'echo >/run/ready; exec sleep 600' >/dev/null 2>&1 &
        cat /run/ready");
    pods[0].delete();
    scene.assert_stays_full(as_it_is);
}

#[test]
fn an_address_that_is_up_outweighs_a_new_boot_id() {
    needs!(Node);
    let scene = Scene::new();
    scene.fill(Scene::run);
    let another_boot = scene
        .net
        .scratch_file("boot_id", "0f0e0d0c-0b0a-4908-8706-050403020100\n");
    scene.node.sh(&format!(
        "mount --bind {another_boot} /proc/sys/kernel/random/boot_id"
    ));
    scene.assert_stays_full(as_it_is);
}

#[test]
fn an_emptied_lease_file_does_not_free_a_running_pods_address() {
    needs!(Node);
    let scene = Scene::new();
    scene.fill(Scene::start);
    scene.net.plant(FIVE[1], "");
    scene.assert_stays_full(as_it_is);
}

#[test]
fn the_age_of_host_locals_leases_proves_nothing() {
    needs!(Node, HostLocal);
    let scene = Scene::new();
    for n in 0..5 {
        let address = scene
            .net
            .add(&format!("old{n}"))
            .by(Plugin::HostLocal)
            .run()
            .address();
        let lease = File::open(scene.net.lease_dir().join(address)).unwrap();
        lease.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    scene.assert_stays_full(as_it_is);
}

#[test]
fn a_note_does_not_count_against_a_lease_that_host_local_wrote_since() {
    needs!(Node, HostLocal);
    for successor in ["p0", "another"] {
        let scene = Scene::new();
        scene.fill(Scene::start)[0].delete();
        scene.net.del("p0").by(Plugin::HostLocal).run().ok();
        let add = scene
            .net
            .add(successor)
            .netns(scene.node.pod("second").path());
        assert_eq!(add.by(Plugin::HostLocal).run().address(), FIVE[0]);
        scene.assert_stays_full(as_it_is);
    }
}

#[test]
fn reclaim_never_keeps_everything() {
    needs!(Node);
    let scene = Scene::new().set("reclaim", "never");
    scene.fill(Scene::start)[0].delete();
    scene.net.plant(FIVE[1], "");
    scene.assert_stays_full(as_it_is);
    scene.node.reboot();
    scene.assert_stays_full(as_it_is);
}

#[test]
fn reclaim_reboot_waits_for_one() {
    needs!(Node);
    let scene = Scene::new().set("reclaim", "reboot");
    scene.fill(Scene::start)[0].delete();
    scene.assert_stays_full(as_it_is);
    scene.node.reboot();
    assert_eq!(scene.drain("new"), FIVE);
}

#[test]
fn nothing_is_stale_on_a_network_filesystem() {
    needs!(Node, Tool("strace"));
    let scene = Scene::new();
    scene.fill(Scene::start);
    scene.node.reboot();
    // The first word of the answer is the filesystem's type, and 0x6969 is NFS.
    let as_nfs = "--inject=fstatfs:poke_exit=@arg2=6969000000000000";
    let only_there = format!("--trace-path={}", scene.net.lease_dir().display());
    let on_nfs = |call: Call| call.under(["strace", "-qq", "-o/dev/null", &only_there, as_nfs]);
    scene.assert_stays_full(on_nfs);
    on_nfs(scene.net.gc(&[])).run().ok();
    assert_eq!(scene.net.leased(), FIVE);
    assert_eq!(
        scene.drain("new"),
        FIVE,
        "on a local filesystem they are stale"
    );
}

#[test]
fn a_repeated_add_does_not_copy_an_address_that_is_up_in_another_namespace() {
    needs!(Node, HostLocal);
    for first in [Plugin::Podlease, Plugin::HostLocal] {
        let scene = Scene::new();
        let (pod, add) = scene.add("a");
        pod.add_address("eth0", &add.by(first).run().address());
        let again = scene.net.add("a").netns(scene.node.pod("second").path());
        again
            .run()
            .fails_with("duplicate allocation is not allowed");
    }
}

#[test]
fn a_mount_over_the_namespaces_hides_them_but_does_not_end_them() {
    needs!(Node);
    for mount in ["--bind /run/netns", "-t tmpfs tmpfs"] {
        let scene = Scene::new();
        scene.fill(Scene::start);
        scene.node.sh(&format!("mount {mount} /run/netns"));
        scene.assert_stays_full(as_it_is);
    }
}

#[test]
fn a_repeated_add_that_names_no_namespace_keeps_the_sign_of_life() {
    needs!(Node);
    let scene = Scene::new();
    scene.start("a");
    scene.net.add("a").netns("dummy").run().ok();
    scene.net.gc(&[]).run().ok();
    assert_eq!(scene.net.leased(), [FIVE[0]]);
}

#[test]
fn gc_leaves_an_address_that_someone_reserved_by_calling_host_local() {
    needs!(Node, HostLocal);
    let scene = Scene::new();
    for id in ["dummy", &"ab".repeat(32)] {
        scene.net.add(id).by(Plugin::HostLocal).run().ok();
    }
    scene.net.gc(&[&"cd".repeat(32)]).run().ok();
    assert_eq!(scene.net.leased(), [FIVE[0]]);
}
