//! A look at the node that fails, is denied or is answered in part never shows that something is
//! not there. Nor does it stop an ADD for good.

use std::fs::File;
use std::process::Command;

use super::tracing::{MOUNT_TABLE, Trace, failing};
use super::{FIVE, FULL, Keeper, ONLY, Scene, directly};
use crate::support::{Call, Fuse, Reply, needs};

/// In place of each answer, the end of a dump during which the links have changed.
const INCONSISTENT: &str = "poke_exit=@arg2=1400000003001200000000000000000000000000";
/// A message with no content, and then the end of the dump.
const MALFORMED: &str = "poke_exit=@arg2=\
    10000000140002000000000000000000\
    1400000003000200000000000000000000000000";
/// What may become of netlink's answers.
const BAD_ANSWERS: [&str; 6] = [
    "error=ENOBUFS",
    "error=EPERM",
    "error=EINVAL",
    "retval=40000",
    INCONSISTENT,
    MALFORMED,
];

fn without_netlink(call: Call) -> Call {
    failing(call, &["sendto:error=EPERM"])
}

fn on_a_busy_node(call: Call) -> Call {
    failing(call, &[&format!("recvfrom:{INCONSISTENT}")])
}

fn failing_at(call: Call, path: &str, fault: &str) -> Call {
    let strace = ["strace", "-f", "--quiet=all", "-o/dev/null", "-P", path];
    call.under(strace.into_iter().chain([&*format!("--inject={fault}")]))
}

/// Runs `check` for each way in which netlink can fail, from each of a call's answers on.
fn with_each_bad_answer(scene: fn() -> Scene, check: impl Fn(&Scene, Reply)) {
    for answer in BAD_ANSWERS {
        for first in 1.. {
            let (scene, fault) = (scene(), format!("--inject=recvfrom:{answer}:when={first}+"));
            println!("{fault}");
            let trace = Trace::new(&["--trace=recvfrom", &fault]);
            let reply = scene.net.add("new").under(trace.wrapper()).run();
            let is_served = reply.succeeded();
            check(&scene, reply);
            if !trace.text().contains("(INJECTED") {
                assert!(first > 1 && is_served, "{}", trace.text());
                break;
            }
        }
    }
}

fn surveys(call: Call) -> usize {
    let trace = Trace::of_surveys();
    call.under(trace.wrapper()).run().ok();
    trace.surveys()
}

#[test]
fn the_nodes_own_address_is_not_leased_whatever_netlink_answers() {
    needs!(Node, Tool("strace"));
    let at_first_add = || {
        let scene = Scene::new();
        scene.node.add_address("own", FIVE[0]);
        scene.net.plant(FIVE[1], "other\r\neth0");
        scene
    };
    let between_surveys = || {
        let scene = Scene::new();
        scene.net.add("first").run().ok();
        scene.node.add_address("own", FIVE[1]);
        scene
    };
    for scene in [at_first_add, between_surveys] {
        with_each_bad_answer(scene, |_, reply| match reply.succeeded() {
            true => assert_eq!(reply.address(), FIVE[2]),
            false => assert_eq!(reply.fails_with("No buffer space").code, 11),
        });
    }
}

#[test]
fn without_netlink_every_address_is_leased_but_the_nodes() {
    needs!(Node, Tool("strace"));
    for caller in [without_netlink, on_a_busy_node] {
        for (subnet, own, others) in [
            ("192.0.2.0/29", FIVE[1], 4),
            ("2001:db8:18::/125", "2001:db8:18::3", 5),
        ] {
            let scene = Scene::new().set("subnet", subnet);
            scene.node.add_address("own", own);
            scene
                .node
                .sh("cd /proc/sys/net; echo 1 | tee ipv4/ip_nonlocal_bind ipv6/ip_nonlocal_bind");
            for n in 0..others {
                assert_ne!(caller(scene.net.add(&format!("p{n}"))).run().address(), own);
            }
            caller(scene.net.add("late")).run().fails_with(FULL);
        }
    }
}

/// A pod that only its link shows.
fn with_a_nameless_pod() -> (Scene, File) {
    let scene = Scene::with_one_address();
    let (pod, _) = scene.start_wired("a");
    let descriptor = scene.node.enter(|| File::open(pod.path()).unwrap());
    pod.delete();
    (scene, descriptor)
}

#[test]
fn no_answer_of_netlinks_proves_a_sandbox_absent_or_ends_a_hold() {
    needs!(Node, Tool("strace"));
    for is_removed in [false, true] {
        let (scene, _descriptor) = with_a_nameless_pod();
        if is_removed {
            scene.remove_lease(ONLY);
        }
        for answer in BAD_ANSWERS {
            for first in 1..10 {
                let fault = format!("recvfrom:{answer}:when={first}+");
                let reply = failing(scene.net.add("late"), &[&fault]).run();
                assert!(
                    [11, 100].contains(&reply.failure().code),
                    "{fault}: {reply:?}"
                );
            }
        }
    }
}

#[test]
fn a_failed_look_does_not_end_the_hold_of_a_pod_whose_sandbox_was_never_seen() {
    needs!(Node, Tool("strace"));
    let scene = Scene::with_one_address();
    scene.net.add("a").run().ok();
    let pod = scene.node.pod("a");
    scene.wire("a", &pod.path(), ONLY);
    scene.remove_lease(ONLY);
    scene.assert_stays_full(without_netlink);
    scene.leak(&pod);
    scene.assert_heals(directly, ONLY);
}

#[test]
fn a_dump_is_made_again_until_the_links_hold_still() {
    needs!(Node, Tool("strace"));
    let scene = Scene::with_one_address();
    scene.leak(&scene.start("dead").0);
    // The first dump is that of the links. It is made inconsistent without being sent.
    let faults = [
        "sendto:retval=40:when=1..6",
        &format!("recvfrom:retval=20:{INCONSISTENT}:when=1..6"),
    ];
    assert_eq!(
        failing(scene.net.add("heir"), &faults).run().address(),
        ONLY
    );
}

#[test]
fn a_partial_survey_serves_its_own_add_and_stands_for_no_other() {
    needs!(Node, Tool("strace"));
    let callers: [fn(Call) -> Call; 5] = [
        without_netlink,
        on_a_busy_node,
        |call| failing_at(call, MOUNT_TABLE, "openat,?open:error=EACCES"),
        |call| failing_at(call, "/proc", "getdents64:error=EBADF"),
        |call| failing_at(call, "/run/netns", "getdents64:error=ESTALE"),
    ];
    for (index, caller) in callers.into_iter().enumerate() {
        let scene = Scene::new();
        scene.node.pod("other");
        assert_eq!(caller(scene.net.add("a")).run().address(), FIVE[0]);
        assert_eq!(surveys(scene.net.add("b")), 1, "caller {index}");
        assert_eq!(surveys(scene.net.add("c")), 0, "caller {index}");
    }
}

#[test]
fn a_survey_that_timed_out_does_not_stand_and_later_adds_wait_for_nothing() {
    needs!(Node, Fuse, Tool("strace"));
    let scene = Scene::new();
    let mount = Fuse::mount(&scene.node, "/run/remote");
    scene.node.sh(&format!(
        "unshare --net=/run/remote/netns sh -ec '
            ip link add eth0 up type veth; ip address add {} dev eth0'",
        FIVE[2]
    ));
    let descriptor = scene
        .node
        .enter(|| File::open("/run/remote/netns").unwrap());
    mount.hang();
    assert_eq!(scene.net.add("first").run().address(), FIVE[0]);

    let trace = Trace::new(&["--trace=%file"]);
    let second = scene.net.add("second").under(trace.wrapper()).run();
    assert_eq!(second.address(), FIVE[1]);
    assert!(!trace.text().contains("/run/remote"), "{}", trace.text());
    mount.assert_still_hangs();

    // The namespace comes into sight under another name.
    let script = "touch /run/found; mount --no-canonicalize --bind /proc/self/fd/0 /run/found";
    let mut bind = Command::new("sh");
    bind.args(["-ec", script]).stdin(descriptor);
    assert!(scene.node.enter(|| bind.status()).unwrap().success());
    assert_eq!(scene.net.add("third").run().address(), FIVE[3]);
}

#[test]
fn a_path_that_hung_before_is_tried_only_briefly() {
    needs!(Node, Tool("strace"));
    let scene = Scene::new();
    scene
        .node
        .sh("touch /run/slow; unshare --net=/run/slow true");
    // Unlike a FUSE server, this lets a child that waits be killed, as NFS does.
    let is_waited_for = |name, fault: &str| {
        let trace = Trace::new(&["-P", "/run/slow", &format!("--inject=%file:{fault}")]);
        scene.net.add(name).under(trace.wrapper()).run().ok();
        assert!(trace.text().contains("/run/slow"), "it was not tried");
        !trace.text().contains("killed by SIGKILL")
    };
    assert!(!is_waited_for("a", "signal=STOP"));
    // A path that has never hung is given three seconds.
    assert!(!is_waited_for("b", "delay_enter=2000000:when=1"));
    assert_eq!(surveys(scene.net.add("c")), 1);
}

#[test]
fn a_process_that_hidepid_hides_may_be_the_pod() {
    needs!(Node, Tool("setpriv"));
    let scene = Scene::with_one_address();
    let (pod, _) = scene.start("a");
    let keeper = Keeper::inside(&scene.node, &pod);
    pod.delete();
    scene.assert_stays_full(|call| {
        let script = "mount -t proc -o hidepid=2,gid=4321 proc /proc
            exec setpriv --bounding-set=-sys_ptrace \"$@\"";
        call.under(["unshare", "--mount", "sh", "-ec", script, "sh"])
    });
    drop(keeper);
    scene.assert_heals(directly, ONLY);
}

#[test]
fn a_sandbox_that_add_could_not_open_still_keeps_its_address() {
    needs!(Node, Tool("strace"));
    for path in ["/run/netns/a", "/proc/self/ns/net"] {
        let scene = Scene::with_one_address();
        // So that the ADD makes no survey, which the fault would fail.
        scene.net.add("first").run().ok();
        scene.net.del("first").run().ok();
        let (pod, add) = scene.add("a");
        failing_at(add, path, "openat,?open:error=EACCES:when=1")
            .run()
            .ok();
        assert_eq!(scene.listed(ONLY)["state"], "live", "{path}");
        scene.remove_lease(ONLY);
        scene.assert_stays_full(directly);
        scene.leak(&pod);
        scene.assert_heals(directly, ONLY);
    }
}

#[test]
fn a_part_of_the_boot_id_is_not_another_boot() {
    needs!(Node, Tool("strace"));
    let scene = Scene::with_one_address();
    scene.start("a");
    let boot_id = "/proc/sys/kernel/random/boot_id";
    scene.assert_stays_full(|call| failing_at(call, boot_id, "read:retval=8"));
}

#[test]
fn doctor_says_that_it_could_not_list_the_interfaces() {
    needs!(Node, Tool("strace"));
    let scene = Scene::new();
    scene.start_wired("a");
    let trace = Trace::new(&[&format!("--inject=recvfrom:{INCONSISTENT}")]);
    let report = scene.command("doctor").under(trace.wrapper()).run().stdout;
    assert!(
        report.contains("cannot read the node's interfaces"),
        "{report}"
    );
}
