//! A dead pod's host ports never lead to whoever gets its address next.

use std::fs;
use std::os::unix::fs::symlink;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::{
    FIVE, FULL, ONLY, Scene, bound_by_file_modes, directly, impatient, read_in, until,
    without_names,
};
use crate::support::{
    Call, Plugin, Pod, Program, needs, peer_dir, podlease_bin, run_together, tool,
};

const CACHES: [&str; 3] = [
    "/var/lib/cni/results",
    "/var/lib/cni/multus/results",
    "/var/lib/cni/cache/results",
];

fn port_mappings() -> Value {
    json!([{"hostPort": 18443, "containerPort": 443, "protocol": "tcp"}])
}

fn conflist(scene: &Scene) -> Value {
    let bridge = json!({"type": "bridge", "isGateway": true, "ipam": scene.net.config["ipam"]});
    let portmap = json!({"type": "portmap", "capabilities": {"portMappings": true}});
    json!({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge, portmap]})
}

/// What libcni keeps of a whole ADD.
fn cache_entry(scene: &Scene, pod: &Pod, address: &str) -> Value {
    json!({
        "kind": "cniCacheV1",
        "containerId": pod.name,
        "ifName": "eth0",
        "networkName": "pods",
        "netns": pod.path(),
        "config": STANDARD.encode(conflist(scene).to_string()),
        "cniArgs": [["IgnoreUnknown", "1"]],
        "capabilityArgs": {"portMappings": port_mappings()},
        "result": {"cniVersion": "1.0.0", "ips": [{"address": format!("{address}/29")}]},
    })
}

fn cache(scene: &Scene, dir: &str, entry: &Value) {
    let name = format!("{dir}/pods-{}-eth0", entry["containerId"].as_str().unwrap());
    scene.node.enter(|| {
        fs::create_dir_all(dir).unwrap();
        fs::write(name, entry.to_string()).unwrap();
    });
}

/// Leases the next address to the pod `web`, which has a host port.
pub fn start_with_port(scene: &Scene) -> Pod {
    let (pod, address) = scene.start("web");
    cache(scene, CACHES[0], &cache_entry(scene, &pod, &address));
    pod
}

/// Installs a `portmap` that records its call, and then runs `script`.
pub fn stand_in(scene: &Scene, script: &str) {
    let program = format!(
        "#!/bin/sh
        cat >/run/replayed.json
        echo $CNI_COMMAND $CNI_CONTAINERID $CNI_IFNAME >>/run/replays
        {script}\n"
    );
    // A file that this process had written could still be open in another test's new child.
    let source = scene.net.scratch_file("portmap.sh", program);
    scene
        .node
        .sh(&format!("install -D {source} /run/plugins/portmap"));
}

pub fn with_stand_in(call: Call) -> Call {
    call.env("CNI_PATH", "/run/nothing:/run/plugins")
}

fn replays(scene: &Scene) -> String {
    read_in(&scene.node, "/run/replays")
}

const ONE_REPLAY: &str = "DEL web eth0\n";

/// The one address belongs to a dead pod with a host port.
fn leaked_with_port(portmap: &str) -> Scene {
    let scene = Scene::with_one_address();
    stand_in(&scene, portmap);
    scene.leak(&start_with_port(&scene));
    scene
}

/// Each of the five addresses belongs to a dead pod with a host port.
fn all_leaked_with_ports(portmap: &str) -> Scene {
    let scene = Scene::new();
    stand_in(&scene, portmap);
    for (pod, address) in scene.fill(Scene::start).iter().zip(FIVE) {
        cache(&scene, CACHES[0], &cache_entry(&scene, pod, address));
        scene.leak(pod);
    }
    scene
}

#[test]
fn the_real_portmaps_rules_go_before_the_address_is_reused() {
    needs!(
        Node,
        Peer("bridge"),
        Peer("portmap"),
        Tool("cnitool"),
        Tool("iptables")
    );
    let scene = Scene::new().set("rangeEnd", FIVE[1]);
    let files = scene.net.scratch();
    let config = conflist(&scene).to_string();
    scene.net.scratch_file("pods.conflist", config);
    symlink(podlease_bin(), files.join("podlease")).unwrap();
    let attach = |name: &str, host_port: Option<u16>| {
        let pod = scene.node.pod(name);
        let mapping = |port| json!({"hostPort": port, "containerPort": 443, "protocol": "tcp"});
        let mappings: Value = host_port.into_iter().map(mapping).collect();
        let plugins = std::env::join_paths([files, &peer_dir()]).unwrap();
        let add = Program::new(tool("cnitool"))
            .args(["add", "pods", &pod.path()])
            .env("NETCONFPATH", files)
            .env("CNI_PATH", plugins)
            .env("CAP_ARGS", json!({"portMappings": mappings}).to_string());
        let result = add.on(&scene.node).run().ok().json();
        (pod, result["ips"][0]["address"].clone())
    };
    let forwarded = || {
        let rules = scene.node.sh("iptables -t nat -S");
        [FIVE[0], FIVE[1]].map(|to| rules.contains(&format!("--to-destination {to}:443")))
    };
    let (dead, address) = attach("dead", Some(18443));
    attach("live", Some(28443));
    dead.delete();
    until("its veth goes", || {
        scene.node.sh("ip -o link show type veth").lines().count() == 1
    });
    assert_eq!(forwarded(), [true, true]);

    assert_eq!(attach("heir", None).1, address);
    assert_eq!(forwarded(), [false, true]);
}

#[test]
fn the_del_is_replayed_from_each_runtimes_cache() {
    needs!(Node);
    for dir in CACHES {
        let scene = Scene::with_one_address();
        stand_in(&scene, "");
        let (pod, _) = scene.start("web");
        cache(&scene, dir, &cache_entry(&scene, &pod, ONLY));
        scene.assert_stays_full(with_stand_in);
        assert_eq!(replays(&scene), "", "it lives");

        scene.leak(&pod);
        scene.assert_heals(with_stand_in, ONLY);
        assert_eq!(replays(&scene), ONE_REPLAY, "{dir}");
        let sent = read_in(&scene.node, "/run/replayed.json");
        let sent: Value = serde_json::from_str(&sent).unwrap();
        assert_eq!(sent["runtimeConfig"]["portMappings"], port_mappings());
        assert_eq!([&sent["name"], &sent["type"]], ["pods", "portmap"]);
    }
}

#[test]
fn every_way_in_which_the_plugin_frees_an_address_replays_first() {
    needs!(Node);
    let ways: [fn(&Scene) -> Call; 5] = [
        |scene| scene.net.add("heir").requesting(ONLY),
        |scene| {
            let roomy = scene.net.add("heir").with_ipam("rangeEnd", FIVE[4]);
            roomy.with_ipam("maxLeases", 1)
        },
        |scene| scene.net.gc(&[]),
        |scene| scene.net.call("GC").with("cniVersion", "1.1.0"),
        |scene| {
            scene.remove_lease(ONLY);
            scene.net.add("heir")
        },
    ];
    for (n, way) in ways.into_iter().enumerate() {
        let scene = leaked_with_port("");
        with_stand_in(way(&scene)).run().ok();
        assert_eq!(replays(&scene), ONE_REPLAY, "way {n}");
        assert!(!scene.net.leases().values().any(|it| it.starts_with("web")));
    }
}

#[test]
fn nothing_is_replayed_without_host_ports_or_after_a_del_or_a_reboot() {
    needs!(Node);
    let reasons: [fn(&Scene, &Pod); 3] = [
        |scene, pod| {
            let mut entry = cache_entry(scene, pod, ONLY);
            entry["capabilityArgs"]["portMappings"] = json!([]);
            cache(scene, CACHES[0], &entry);
            scene.leak(pod);
        },
        |scene, _| drop(with_stand_in(scene.net.del("web")).run().ok()),
        |scene, _| scene.node.reboot(),
    ];
    for (n, reason) in reasons.into_iter().enumerate() {
        let scene = Scene::with_one_address();
        stand_in(&scene, "exit 1");
        reason(&scene, &start_with_port(&scene));
        scene.assert_heals(with_stand_in, ONLY);
        assert_eq!(replays(&scene), "", "reason {n}");
    }
}

#[test]
fn a_stale_lease_without_host_ports_is_taken_first() {
    needs!(Node);
    let scene = Scene::new().set("rangeEnd", FIVE[1]);
    stand_in(&scene, "");
    scene.leak(&start_with_port(&scene));
    scene.leak(&scene.start("plain").0);
    scene.assert_heals(with_stand_in, FIVE[1]);
    assert_eq!(replays(&scene), "");
    assert_eq!(with_stand_in(scene.net.add("b")).run().address(), FIVE[0]);
    assert_eq!(replays(&scene), ONE_REPLAY);
}

#[test]
fn the_lease_stays_for_as_long_as_portmap_fails() {
    needs!(Node);
    for (script, words) in [
        (r#"echo '{"code":999,"msg":"no nat"}'; exit 1"#, "no nat"),
        ("echo table is busy >&2; exit 4", "table is busy"),
        ("kill -KILL $$", "portmap"),
        ("rm $0; exit 1", "portmap"),
    ] {
        let scene = leaked_with_port(script);
        for _ in 0..2 {
            let refusal = with_stand_in(scene.net.add("late")).run().fails_with(FULL);
            let says = |text| refusal.details.contains(text);
            assert!(says("host ports") && says(words), "{refusal:#?}");
        }
        let asks = scene.net.add("asks").requesting(ONLY);
        with_stand_in(asks).run().failure();
        with_stand_in(scene.net.gc(&[])).run();
        assert_eq!(scene.net.leases()[ONLY], "web\r\neth0");

        stand_in(&scene, "");
        scene.assert_heals(with_stand_in, ONLY);
    }
}

#[test]
fn the_operators_commands_leave_the_replay_to_the_next_add() {
    needs!(Node);
    let release = format!("release {ONLY}");
    let keep = "gc --keep - --grace 0s --force";
    for (command, noted) in [("gc", true), (&release, true), (keep, true), (keep, false)] {
        println!("{command}");
        let scene = Scene::with_one_address();
        stand_in(&scene, "");
        let (pod, add) = scene.add("web");
        if noted { add } else { add.netns("dummy") }.run().ok();
        cache(&scene, CACHES[0], &cache_entry(&scene, &pod, ONLY));
        scene.leak(&pod);

        let status = i32::from(command == release);
        let command = scene.command(command).env("CNI_PATH", "/run/plugins");
        let ran = command.run().exits(status);
        assert!(ran.stderr.contains("host ports"), "{ran:#?}");
        assert_eq!(scene.net.leased(), [ONLY]);
        assert_eq!(scene.listed(ONLY)["state"], "stale");
        assert_eq!(replays(&scene), "");

        scene.assert_heals(with_stand_in, ONLY);
        assert_eq!(replays(&scene), ONE_REPLAY);
    }
}

#[test]
fn a_forced_release_removes_the_file_but_does_not_skip_the_replay() {
    needs!(Node);
    let scene = leaked_with_port("exit 1");
    scene.command(&format!("release {ONLY} --force")).run().ok();
    assert!(scene.net.leased().is_empty());
    let late = with_stand_in(scene.net.add("late"));
    late.run().fails_with("host ports");
    stand_in(&scene, "");
    scene.assert_heals(with_stand_in, ONLY);
}

#[test]
fn only_the_container_that_returns_waits_for_its_replay() {
    needs!(Node);
    for deleted in [false, true] {
        let scene = Scene::new();
        scene.node.sh("mkfifo /run/gate");
        stand_in(&scene, "cat /run/gate");
        scene.leak(&start_with_port(&scene));
        let mut gc = with_stand_in(scene.net.gc(&[])).spawn();
        until("the replay begins", || {
            assert!(!gc.process.has_exited(), "no replay");
            replays(&scene) == ONE_REPLAY
        });
        if deleted {
            impatient(scene.net.del("web")).run().ok();
        }

        let mut returning = with_stand_in(scene.add("web").1).spawn();
        let stat = format!("/proc/{}/stat", returning.process.pid());
        for _ in 0..5 {
            until("it sleeps", || {
                assert!(!returning.process.has_exited(), "it did not wait");
                fs::read_to_string(&stat).unwrap().contains(") S ")
            });
            impatient(scene.net.add("other")).run().ok();
            impatient(scene.net.del("other")).run().ok();
        }
        assert!(!returning.process.has_exited(), "it did not wait");

        scene.node.sh(": >/run/gate");
        gc.wait().ok();
        let address = returning.wait().address();
        assert_eq!(scene.net.leases()[&address], "web\r\neth0");
        assert_eq!(replays(&scene), ONE_REPLAY);
    }
}

#[test]
fn the_cache_shows_that_host_locals_lease_is_live_but_never_that_it_is_dead() {
    needs!(Node, HostLocal);
    let scene = Scene::with_one_address();
    let (pod, add) = scene.add("web");
    add.by(Plugin::HostLocal).run().ok();
    let mut entry = cache_entry(&scene, &pod, ONLY);
    entry["capabilityArgs"] = json!({});
    cache(&scene, CACHES[0], &entry);
    assert_eq!(scene.listed(ONLY)["state"], "live");
    scene.net.gc(&[]).run().ok();
    assert_eq!(scene.net.leased(), [ONLY]);

    scene.leak(&pod);
    assert_eq!(scene.listed(ONLY)["state"], "unknown");
    scene.assert_stays_full(directly);
}

#[test]
fn a_gc_that_cannot_see_the_cache_marks_the_lease_for_the_next_add() {
    needs!(Node);
    let scene = Scene::with_one_address();
    stand_in(&scene, "");
    // The pod's own ADD must find that there is a cache.
    scene.node.sh(&format!("mkdir -p {}", CACHES[0]));
    scene.leak(&start_with_port(&scene));
    let script = "mount -t tmpfs tmpfs /var/lib/cni; exec \"$@\"";
    let without_cache = ["unshare", "--mount", "sh", "-ec", script, "sh"];
    scene.command("gc").under(without_cache).run().ok();
    assert_eq!(scene.net.leased(), [ONLY]);

    // Only the mark tells this caller that the pod is dead.
    scene.assert_heals(|add| without_names(with_stand_in(add)), ONLY);
    assert_eq!(replays(&scene), ONE_REPLAY);
}

#[test]
fn the_lease_stays_while_root_is_denied_the_cache() {
    needs!(Node, Tool("setpriv"));
    let scene = leaked_with_port("");
    let dir = CACHES[0];
    scene.node.sh(&format!("chown 4321 {dir}; chmod 700 {dir}"));
    let denied = bound_by_file_modes(with_stand_in(scene.net.add("late")));
    denied.run().fails_with(FULL);
    assert_eq!(scene.net.leases()[ONLY], "web\r\neth0");

    scene.assert_heals(with_stand_in, ONLY);
    assert_eq!(replays(&scene), ONE_REPLAY);
}

#[test]
fn a_forced_release_of_a_present_pod_does_not_skip_the_later_replay() {
    needs!(Node);
    let scene = Scene::with_one_address();
    stand_in(&scene, "");
    let pod = start_with_port(&scene);
    scene.command(&format!("release {ONLY} --force")).run().ok();
    scene.leak(&pod);
    scene.assert_heals(with_stand_in, ONLY);
    assert_eq!(replays(&scene), ONE_REPLAY);
}

#[test]
fn a_marked_lease_that_is_proved_dead_counts_as_namespace_gone() {
    needs!(Node);
    let scene = leaked_with_port("");
    scene.command("gc").run().ok();
    scene.assert_heals(with_stand_in, ONLY);
    let metrics = scene.command("metrics").run().ok().stdout;
    let counted = |line: &str| line.contains("cause=\"namespace_gone\"") && line.ends_with(" 1");
    assert!(metrics.lines().any(counted), "{metrics}");
}

#[test]
fn a_call_that_cannot_see_the_nodes_network_does_not_replay() {
    needs!(Node);
    let scene = leaked_with_port("");
    // Marked, so that only its host ports keep it.
    scene.command("gc").run().ok();
    let isolated = ["unshare", "--net", "--pid", "--fork", "--mount-proc"];
    let late = with_stand_in(scene.net.add("late")).under(isolated).run();
    assert_eq!(replays(&scene), "");
    late.fails_with(FULL);

    scene.assert_heals(with_stand_in, ONLY);
    assert_eq!(replays(&scene), ONE_REPLAY);
}

#[test]
fn a_portmap_that_hangs_for_one_container_keeps_only_its_lease() {
    needs!(Node);
    let scene = all_leaked_with_ports("[ $CNI_CONTAINERID != p0 ] || exec sleep 3600");
    scene.assert_heals(with_stand_in, FIVE[1]);
    assert_eq!(replays(&scene), "DEL p0 eth0\nDEL p1 eth0\n");
    assert_eq!(scene.net.leases()[FIVE[0]], "p0\r\neth0");
}

#[test]
fn a_burst_queues_for_portmap_and_replays_each_dead_pod_once() {
    needs!(Node);
    // Together the first two outlast the 10 s for which a call waits for another's survey.
    let scene = all_leaked_with_ports("[ $(wc -l </run/replays) -gt 2 ] || sleep 5.5");
    let adds = (0..5).map(|n| with_stand_in(scene.add(&format!("new{n}")).1));
    let mut leased = Vec::from_iter(run_together(adds).iter().map(|it| it.address()));
    leased.sort();
    assert_eq!(leased, FIVE);
    let each_once: String = (0..5).map(|n| format!("DEL p{n} eth0\n")).collect();
    assert_eq!(scene.node.sh("sort /run/replays"), each_once);
}

#[test]
fn a_sticky_pod_takes_another_address_rather_than_queue_for_portmap() {
    needs!(Node);
    let mut scene = Scene::new();
    scene.net.config["ipam"]["sticky"] = true.into();
    stand_in(&scene, "until [ -e /run/go ]; do sleep 0.05; done");
    let add = |id: &str, pod: &str| {
        let (sandbox, call) = scene.add(id);
        (sandbox, with_stand_in(call).for_pod("shop", pod))
    };
    for (pod, call) in ["a", "b"].map(|it| add(it, it)) {
        let address = call.run().address();
        cache(&scene, CACHES[0], &cache_entry(&scene, &pod, &address));
        scene.leak(&pod);
    }
    std::thread::scope(|scope| {
        let first = add("a2", "a").1;
        let first = scope.spawn(move || first.run());
        until("portmap runs", || !replays(&scene).is_empty());
        let second = add("b2", "b").1.with_ipam("lockTimeout", json!(1)).run();
        scene.node.sh("touch /run/go");
        assert_eq!(second.address(), FIVE[2]);
        assert_eq!(first.join().unwrap().address(), FIVE[0]);
    });
}
