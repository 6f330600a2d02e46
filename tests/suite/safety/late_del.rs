//! `firewall` knows its rules by address alone, so a dead pod's late DEL must find no cached result.

use std::fs;
use std::os::unix::fs::symlink;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::{FIVE, ONLY, Scene, until};
use crate::support::{Program, needs, peer_dir, podlease_bin, tool};

const RESULTS: &str = "/var/lib/cni/results";

fn cache(scene: &Scene, name: &str, last_plugin: &str) {
    let list = json!({"plugins": [{"type": "bridge"}, {"type": last_plugin}]});
    let entry = json!({
        "containerId": name, "ifName": "eth0", "networkName": "pods",
        "config": STANDARD.encode(list.to_string()),
    });
    scene.node.enter(|| {
        fs::create_dir_all(RESULTS).unwrap();
        fs::write(format!("{RESULTS}/pods-{name}-eth0"), entry.to_string()).unwrap();
    });
}

fn cached(scene: &Scene) -> String {
    scene.node.sh(&format!("ls {RESULTS}"))
}

/// The one address belongs to a dead pod whose chain has `firewall`.
fn leaked() -> Scene {
    let scene = Scene::with_one_address();
    scene.start("dead").0.delete();
    cache(&scene, "dead", "firewall");
    scene
}

#[test]
fn the_next_pod_keeps_the_real_firewalls_rules() {
    needs!(
        Node,
        Peer("bridge"),
        Peer("firewall"),
        Tool("cnitool"),
        Tool("iptables")
    );
    let scene = Scene::with_one_address();
    let plugins = json!([
        {"type": "bridge", "isGateway": true, "ipam": scene.net.config["ipam"]},
        {"type": "firewall", "backend": "iptables"},
    ]);
    let list = json!({"cniVersion": "1.0.0", "name": "pods", "plugins": plugins});
    scene.net.scratch_file("pods.conflist", list.to_string());
    let files = scene.net.scratch();
    symlink(podlease_bin(), files.join("podlease")).unwrap();
    let call = |verb: &str, netns: &str| {
        let call = Program::new(tool("cnitool"))
            .args([verb, "pods", netns])
            .env("NETCONFPATH", files)
            .env(
                "CNI_PATH",
                std::env::join_paths([files, &peer_dir()]).unwrap(),
            );
        call.on(&scene.node).run().ok();
    };
    let rules = || {
        scene
            .node
            .sh("iptables -S CNI-FORWARD")
            .matches(ONLY)
            .count()
    };
    let [dead, heir] = ["dead", "heir"].map(|name| scene.node.pod(name));
    call("add", &dead.path());
    dead.delete();
    until("its veth goes", || {
        scene.node.sh("ip link show type veth").is_empty()
    });
    call("add", &heir.path());
    call("del", &dead.path());
    assert_eq!(rules(), 2);
    call("del", &heir.path());
    assert_eq!(rules(), 0);
}

#[test]
fn whoever_frees_the_address_without_a_del_removes_the_result_first() {
    needs!(Node);
    let ways: [fn(&Scene); 6] = [
        |scene| _ = scene.net.add("heir").run().ok(),
        |scene| _ = scene.net.gc(&[]).run().ok(),
        |scene| _ = scene.command("gc").run().ok(),
        |scene| _ = scene.command(&format!("release {ONLY}")).run().ok(),
        |scene| {
            scene.node.reboot();
            scene.net.add("heir").run().ok();
        },
        |scene| {
            scene.remove_lease(ONLY);
            scene.net.add("heir").run().ok();
        },
    ];
    for (index, free) in ways.into_iter().enumerate() {
        let scene = leaked();
        free(&scene);
        assert_eq!(cached(&scene), "", "{index}");
        assert!(
            !scene
                .net
                .leases()
                .values()
                .any(|lease| lease.starts_with("dead"))
        );
    }
}

#[test]
fn no_other_result_is_removed() {
    needs!(Node);
    let scene = leaked();
    scene.command("gc --dry-run").run().ok();
    scene
        .net
        .status()
        .with_ipam("statusWhenFull", "fail")
        .run()
        .ok();
    assert_eq!(cached(&scene), "pods-dead-eth0\n");

    let scene = Scene::new().set("rangeEnd", FIVE[1]);
    scene.start("plain").0.delete();
    scene.start_wired("running");
    cache(&scene, "plain", "bandwidth");
    cache(&scene, "running", "firewall");
    scene
        .command(&format!("release --force {}", FIVE[1]))
        .run()
        .ok();
    assert_eq!(scene.net.add("heir").run().address(), FIVE[0]);
    assert_eq!(cached(&scene), "pods-plain-eth0\npods-running-eth0\n");
}

#[test]
fn a_result_that_cannot_be_removed_keeps_its_lease() {
    needs!(Node);
    let scene = leaked();
    scene
        .node
        .sh(&format!("mount --bind -o ro {RESULTS} {RESULTS}"));
    let failure = scene.net.add("heir").run().failure();
    let cause = "firewall rules: cannot remove /var/lib/cni/results/pods-dead-eth0";
    assert!(format!("{failure:?}").contains(cause), "{failure:?}");
    scene.node.sh(&format!("umount {RESULTS}"));
    assert_eq!(scene.net.add("heir").run().address(), ONLY);
}

#[test]
fn on_a_slow_disk_an_add_reads_only_as_much_of_the_cache_as_it_needs() {
    needs!(Node, Tool("strace"));
    for requested in [None, Some(FIVE[4])] {
        let scene = Scene::new();
        let mut strace = ["strace", "-fqq", "-o/dev/null"].map(String::from).to_vec();
        strace.push("--inject=?open,openat:delay_exit=1100000".into());
        for pod in scene.fill(Scene::start) {
            pod.delete();
            cache(&scene, &pod.name, "firewall");
            strace.push(format!("--trace-path={RESULTS}/pods-{}-eth0", pod.name));
        }
        let add = scene.net.add("heir").under(strace);
        let add = requested
            .into_iter()
            .fold(add, |add, address| add.requesting(address));
        assert_eq!(add.run().address(), requested.unwrap_or(FIVE[0]));
        assert_eq!(scene.net.leased().len(), 5);
        assert_eq!(cached(&scene).lines().count(), 4);
    }
}

#[test]
fn a_cache_that_once_gave_no_answer_gets_its_full_time_before_an_add_is_refused() {
    needs!(Node, Tool("strace"));
    let scene = Scene::with_one_address();
    scene.start("dead").0.delete();
    cache(&scene, "dead", "firewall");
    let add = |micros: u32| {
        let mut strace = ["strace", "-fqq", "-o/dev/null"].map(String::from).to_vec();
        strace.push(format!("--inject=?open,openat:delay_exit={micros}"));
        strace.push(format!("--trace-path={RESULTS}/pods-dead-eth0"));
        scene.net.add("heir").under(strace).run()
    };
    add(6_000_000).failure();
    assert_eq!(add(400_000).address(), ONLY);
}
