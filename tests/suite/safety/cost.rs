//! A busy node does not make a call dear. Counted in surveys, system calls and bytes.

use super::tracing::Trace;
use super::{FIVE, FULL, Keeper, Scene};
use crate::support::{Call, Plugin, Pod, Reply, needs, run_together};

/// Runs the calls at once, and counts their surveys.
fn surveys(calls: impl IntoIterator<Item = Call>) -> (usize, Vec<Reply>) {
    let traced = |call: Call| {
        let trace = Trace::of_surveys();
        (call.under(trace.wrapper()), trace)
    };
    let (calls, traces): (Vec<_>, Vec<_>) = calls.into_iter().map(traced).unzip();
    let replies = run_together(calls);
    (traces.iter().map(Trace::surveys).sum(), replies)
}

/// Gives the node as many addresses as kube-proxy does in IPVS mode.
fn add_service_addresses(scene: &Scene, count: u16) {
    let line = |n: u16| {
        let [high, low] = n.to_be_bytes();
        format!("address add 10.200.{high}.{low} dev services\n")
    };
    let lines: String = (0..count).map(line).collect();
    let batch = scene.net.scratch_file("batch", lines);
    scene.node.sh(&format!(
        "ip link add services type bridge; ip -batch {batch}"
    ));
}

#[test]
fn a_pool_full_of_present_pods_refuses_without_a_survey() {
    needs!(Node, Tool("strace"));
    let scene = Scene::new();
    let pods = scene.fill(Scene::start_wired);
    let (count, replies) = surveys((0..20).map(|n| scene.net.add(&format!("late{n}"))));
    for reply in replies {
        reply.fails_with(FULL);
    }
    assert_eq!(count, 0);
    let (count, replies) = surveys([scene.net.status()]);
    assert_eq!((count, replies[0].failure().code), (0, 50));

    scene.leak(&pods[4]);
    let (count, replies) = surveys([scene.net.add("heir")]);
    assert_eq!((count, &*replies[0].address()), (1, FIVE[4]));
}

/// How many records a refused ADD reads.
fn records_read(call: Call) -> usize {
    let trace = Trace::new(&["-s64", "--trace=pread64"]);
    call.under(trace.wrapper()).run().fails_with(FULL);
    trace.text().matches("holder").count()
}

#[test]
fn a_refusal_that_rests_on_a_hold_is_worked_out_anew() {
    needs!(Node, Tool("strace"));
    let scene = Scene::new();
    let pods = scene.fill(Scene::start_wired);
    std::fs::remove_file(scene.net.lease_dir().join(FIVE[4])).unwrap();
    for id in ["first", "second", "third"] {
        assert!(records_read(scene.net.add(id)) >= pods.len());
    }
}

#[test]
fn a_retry_reads_no_record_and_is_served_as_soon_as_anything_makes_room() {
    needs!(Node, Tool("strace"));
    let changes: [fn(&Scene, &Pod, Call) -> Call; 5] = [
        |scene, pod, add| {
            scene.leak(pod);
            add
        },
        // Another namespace may get the same name and the same inode.
        |scene, pod, add| {
            scene.leak(pod);
            scene
                .node
                .sh(&format!("ip netns add $(basename {})", pod.path()));
            add
        },
        |scene, _, add| {
            scene.node.reboot();
            add
        },
        |scene, pod, add| {
            pod.delete();
            let lease = scene.net.lease_dir().join(FIVE[4]);
            let id = scene.node.sh(&format!("head -n 1 {}", lease.display()));
            scene.net.del(id.trim()).run().ok();
            add
        },
        |_, _, add| add.with_ipam("subnet", "192.0.2.0/28"),
    ];
    for change in changes {
        let scene = Scene::new();
        let pods = scene.fill(Scene::start_wired);
        assert!(records_read(scene.net.add("first")) >= pods.len());
        assert_eq!(records_read(scene.net.add("retry")), 0);
        change(&scene, &pods[4], scene.net.add("next"))
            .run()
            .address();
    }
}

#[test]
fn a_retry_is_served_once_a_lease_of_host_locals_is_emptied_or_the_limit_is_raised() {
    needs!(Node, HostLocal, Tool("strace"));
    let scene = Scene::new();
    for name in ["a", "b", "c", "d"] {
        scene.net.add(name).by(Plugin::HostLocal).run().ok();
    }
    for name in ["first", "second", "third"] {
        let limited = scene.net.add(name).with_ipam("maxLeases", 4).run();
        assert!(limited.failure().msg.contains("maxLeases"));
    }
    scene.start("e");
    records_read(scene.net.add("first"));
    assert_eq!(records_read(scene.net.add("retry")), 0);
    let lease = scene.net.lease_dir().join(FIVE[1]);
    scene
        .node
        .sh(&format!("sleep 0.02; : >{}", lease.display()));
    assert_eq!(scene.net.add("next").run().address(), FIVE[1]);
}

#[test]
fn leases_that_no_survey_could_make_stale_call_for_none() {
    needs!(Node, HostLocal, Tool("strace"));
    let scene = Scene::new();
    for name in ["a", "b", "c", "d"] {
        scene.net.add(name).by(Plugin::HostLocal).run().ok();
    }
    scene.start("e");
    let (count, replies) = surveys([scene.net.add("late")]);
    replies[0].fails_with(FULL);
    assert_eq!(count, 0);
    let (count, replies) = surveys([scene.net.status()]);
    assert_eq!((count, replies[0].failure().code), (0, 50));
}

#[test]
fn a_refusal_costs_the_same_however_many_processes_there_are() {
    needs!(Node, Tool("strace"));
    let scene = Scene::new();
    scene.fill(Scene::start_wired);
    let system_calls = || {
        let trace = Trace::new(&[]);
        let add = scene.net.add("late").under(trace.wrapper());
        add.run().fails_with(FULL);
        trace.text().lines().count()
    };
    let quiet = system_calls();
    let crowd = "sh -c 'for n in $(seq 200); do sleep 3600 & done; exec \"$@\"' sh";
    let _crowd = Keeper::start(&scene.node, crowd);
    let busy = system_calls();
    assert!(busy <= quiet + 50, "{quiet}, and then {busy}");
}

#[test]
fn a_burst_on_a_new_store_shares_its_survey() {
    needs!(Node, Tool("strace"));
    let scene = Scene::new().set("subnet", "192.0.2.0/26");
    scene.wire("squatter", &scene.node.pod("squatter").path(), FIVE[3]);
    let (count, replies) = surveys((0..30).map(|n| scene.add(&format!("p{n}")).1));
    assert!(replies.iter().all(|reply| reply.address() != FIVE[3]));
    assert!((1..=2).contains(&count), "{count} surveys");
    assert_eq!(surveys([scene.net.add("next"), scene.net.del("p0")]).0, 0);
}

#[test]
fn nonlocal_bind_does_not_make_an_add_list_the_nodes_addresses() {
    needs!(Node, Tool("strace"));
    let scene = Scene::new();
    add_service_addresses(&scene, 2_000);
    scene.start("first");
    let cost = |name| {
        let trace = Trace::new(&["-s0", "--verbose=none"]);
        let reply = scene.add(name).1.under(trace.wrapper()).run();
        let text = trace.text();
        let received = text.lines().filter(|line| line.contains("recv"));
        let size = |line: &str| line.rsplit_once(" = ")?.1.parse::<usize>().ok();
        let bytes: usize = received.filter_map(size).sum();
        (reply.address(), text.lines().count(), bytes)
    };
    let (_, usual_calls, usual_bytes) = cost("off");
    scene.node.sh("echo 1 >/proc/sys/net/ipv4/ip_nonlocal_bind");
    scene.node.add_address("services", FIVE[2]);
    let (address, calls, bytes) = cost("on");
    assert_eq!(address, FIVE[3], "the node's own is still passed over");
    assert!(bytes <= usual_bytes + 8_192, "{bytes} bytes");
    assert!(calls <= usual_calls * 2, "{usual_calls}, and then {calls}");
}

/// Each of the networks has one live lease, and no config.
fn with_networks(count: usize) -> Scene {
    let scene = Scene::new();
    let pod = scene.node.pod("shared");
    for n in 0..count {
        let add = scene.net.add("a").with("name", format!("net{n}"));
        let add = add.with_ipam("subnet", format!("10.1.{n}.0/24"));
        add.netns(pod.path()).run().ok();
    }
    scene
}

#[test]
fn a_command_makes_one_survey_for_all_networks() {
    needs!(Node, Tool("strace"));
    let scene = with_networks(6);
    scene.node.sh("ip netns delete shared");
    for command in ["metrics", "list", "status", "doctor", "gc --dry-run", "gc"] {
        let trace = Trace::of_surveys();
        let ran = scene.command(command).under(trace.wrapper()).run();
        assert!(ran.stdout.contains("net5"), "{ran:#?}");
        // These read the mount table once more, to tell whether the disk is read-only.
        let for_the_disk = usize::from(matches!(command, "metrics" | "status"));
        assert_eq!(trace.surveys() - for_the_disk, 1, "{command}");
    }
}

#[test]
fn metrics_on_many_networks_fit_in_50_mb() {
    needs!(Node, Tool("prlimit"));
    let scene = with_networks(250);
    add_service_addresses(&scene, 10_000);
    let capped = ["prlimit", "--data=50000000"];
    let metrics = scene.command("metrics").under(capped).run().ok().stdout;
    let is_live = |line: &&str| line.contains("\"live\"") && line.ends_with(" 1");
    assert_eq!(metrics.lines().filter(is_live).count(), 250, "{metrics}");
}
