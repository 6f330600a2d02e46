//! An address that another network on the node has leased is leased last, and never refused.

use std::collections::BTreeSet;
use std::fs;

use super::tracing::{Trace, resume};
use super::{FIVE, Scene};
use crate::support::{Call, Fuse, Network, Plugin, needs, run_together};

/// Another network with the same subnet, in the same `dataDir`.
fn sibling(scene: &Scene) -> Network {
    let mut sibling = scene.net.clone();
    sibling.config["name"] = "second".into();
    sibling
}

/// The same in a `dataDir` of its own.
fn stranger(scene: &Scene) -> Network {
    Network::from_config(sibling(scene).config).inside(&scene.node)
}

/// Its pod does not show the address, so that only the lease tells.
fn add(scene: &Scene, net: &Network, name: &str) -> Call {
    net.add(name).netns(scene.node.pod(name).path())
}

#[test]
fn two_networks_take_turns_and_then_each_fills_its_own_pool() {
    needs!(Node);
    for other in [sibling, stranger] {
        let scene = Scene::new();
        let nets = [scene.net.clone(), other(&scene)];
        let lease = |n: usize| add(&scene, &nets[n % 2], &format!("p{n}")).run().address();
        assert_eq!(Vec::from_iter((0..5).map(lease)), FIVE);
        (5..10).for_each(|n| _ = lease(n));
        assert_eq!(nets.map(|net| net.leased()), [FIVE; 2]);
    }
}

#[test]
fn an_address_that_is_up_in_another_data_dirs_pod_is_no_reason_to_refuse() {
    needs!(Node);
    let scene = Scene::with_one_address();
    scene.start_wired("first");
    let second = add(&scene, &stranger(&scene), "second").run();
    assert_eq!(second.address(), FIVE[0]);
}

#[test]
fn a_resting_or_stale_address_comes_before_another_networks_and_a_request_is_granted() {
    needs!(Node);
    let scene = Scene::new().set("rangeEnd", FIVE[2]);
    scene.start("resting");
    scene.start("stale").0.delete();
    scene.net.del("resting").run().ok();
    let other = add(&scene, &sibling(&scene), "other").requesting(FIVE[2]);
    other.run().ok();
    assert_eq!([scene.start("a").1, scene.start("b").1], FIVE[..2]);
    assert_eq!(
        scene.add("c").1.requesting(FIVE[2]).run().address(),
        FIVE[2]
    );
}

#[test]
fn a_sticky_pod_gives_way_to_another_network_that_has_its_address() {
    needs!(Node);
    let scene = Scene::new().set("sticky", true);
    scene.start("db");
    scene.net.del("db").run().ok();
    let other = add(&scene, &sibling(&scene), "other").run();
    assert_eq!(other.address(), FIVE[0]);
    let again = scene.add("db-again").1.for_pod("shop", "db").run();
    assert_eq!(again.address(), FIVE[1]);
}

#[test]
fn host_locals_leases_count_too_even_among_many_networks() {
    needs!(Node, HostLocal);
    let by_host_local = |scene: &Scene, address: &str| {
        let add = sibling(scene).add(address).requesting(address);
        add.by(Plugin::HostLocal).run().ok();
    };
    // Its network is newer than the last survey.
    let scene = Scene::new();
    scene.start("a");
    by_host_local(&scene, FIVE[1]);
    assert_eq!(scene.start("b").1, FIVE[2]);

    let scene = Scene::new();
    for n in 0..2000 {
        fs::create_dir_all(scene.net.data_dir().join(format!("old{n}"))).unwrap();
    }
    by_host_local(&scene, FIVE[0]);
    assert_eq!(scene.start("a").1, FIVE[1]);
    by_host_local(&scene, FIVE[2]);
    assert_eq!(scene.start("b").1, FIVE[3]);
}

#[test]
fn an_add_that_is_about_to_write_its_lease_keeps_the_address_and_holds_nobody_up() {
    needs!(Node, Tool("strace"));
    for other in [sibling, stranger] {
        let scene = Scene::new();
        let other = other(&scene);
        let paused = Trace::new(&["--inject=linkat:error=EIO:signal=STOP:when=1"]);
        let mut first = scene.add("first").1.under(paused.wrapper()).spawn();
        assert!(paused.has_stopped(&mut first.process));
        assert!(scene.net.leased().is_empty());
        assert_eq!(add(&scene, &other, "second").run().address(), FIVE[1]);
        resume(&mut first.process);
        assert_eq!(first.wait().address(), FIVE[0]);
    }
}

#[test]
fn simultaneous_adds_on_three_networks_get_distinct_addresses() {
    needs!(Node);
    let scene = Scene::new().set("subnet", "192.0.2.0/24");
    let nets = [scene.net.clone(), sibling(&scene), stranger(&scene)];
    let adds = Vec::from_iter((0..60).map(|n| add(&scene, &nets[n % 3], &format!("p{n}"))));
    let replies = run_together(adds);
    let addresses = BTreeSet::from_iter(replies.iter().map(|reply| reply.address()));
    assert_eq!(addresses.len(), 60);
}

#[test]
fn the_usual_add_touches_no_hung_network_and_not_every_other() {
    needs!(Node, Fuse, Tool("strace"));
    let scene = Scene::new();
    scene.start("first");
    let hung = scene.net.data_dir().join("hung");
    let fuse = Fuse::mount(&scene.node, hung.to_str().unwrap());
    fuse.hang();
    assert_eq!(scene.start("second").1, FIVE[1]);
    assert!(!fuse.has_victim());

    for n in 0..1000 {
        fs::create_dir(scene.net.data_dir().join(format!("old{n}"))).unwrap();
    }
    let trace = Trace::new(&[]);
    scene.add("third").1.under(trace.wrapper()).run().ok();
    assert!(trace.text().lines().count() < 300, "{}", trace.text());
}

#[test]
fn an_address_that_another_network_only_holds_comes_last_too() {
    needs!(Node);
    for other in [sibling, stranger] {
        let scene = Scene::new();
        let other = other(&scene);
        assert_eq!(add(&scene, &other, "surveyor").run().address(), FIVE[0]);
        assert_eq!(scene.start("held").1, FIVE[1]);
        scene.remove_lease(FIVE[1]);
        assert_eq!(add(&scene, &other, "next").run().address(), FIVE[2]);
    }
}

#[test]
fn a_network_on_the_same_subnet_that_begins_to_hang_stops_no_add() {
    needs!(Node, Fuse);
    for other in [sibling, stranger] {
        let scene = Scene::new();
        let other = other(&scene);
        add(&scene, &other, "theirs").run().ok();
        assert_eq!(scene.start("first").1, FIVE[1]);
        let lease_dir = other.data_dir().join("second");
        let fuse = Fuse::mount(&scene.node, lease_dir.to_str().unwrap());
        fuse.hang();
        assert_eq!([scene.start("a").1, scene.start("b").1], FIVE[2..4]);
        fuse.assert_still_hangs();
    }
}

#[test]
fn host_locals_leases_count_on_a_kernel_without_openat2() {
    needs!(Node, HostLocal, Tool("strace"));
    let scene = Scene::new();
    scene.start("a");
    let theirs = sibling(&scene).add("theirs").requesting(FIVE[1]);
    theirs.by(Plugin::HostLocal).run().ok();
    let old_kernel = Trace::new(&["--inject=openat2:error=ENOSYS"]);
    let add = scene.add("b").1.under(old_kernel.wrapper());
    assert_eq!(add.run().address(), FIVE[2]);
}

#[test]
fn what_another_network_has_only_seen_of_our_pods_is_ours_again_after_their_dels() {
    needs!(Node);
    let scene = Scene::new();
    let ours = ["a", "b", "c"].map(|name| scene.start_wired(name).0);
    let theirs = ["x", "y"].map(|name| add(&scene, &sibling(&scene), name).run().address());
    assert_eq!(theirs, FIVE[3..]);
    for pod in ours {
        scene.net.del(&pod.name).run().ok();
        scene.leak(&pod);
    }
    assert_eq!(["d", "e", "f"].map(|name| scene.start(name).1), FIVE[..3]);
}
