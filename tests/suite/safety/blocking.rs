//! Whatever hangs, it is not under the lock.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;

use nix::libc::{O_NONBLOCK, SYS_write};

use super::tracing::{Trace, resume};
use super::{FIVE, FULL, Scene, impatient, until};
use crate::support::{Call, Fuse, needs};

const ON_THE_MOUNT: &str = "/run/remote/netns";

/// A mount on which a namespace is bound, at [`ON_THE_MOUNT`].
fn mount_with_namespace(scene: &Scene) -> Fuse {
    let mount = Fuse::mount(&scene.node, "/run/remote");
    scene.node.sh(&format!("unshare --net={ON_THE_MOUNT} true"));
    mount
}

/// Needs a free address, and a store that has been surveyed.
#[track_caller]
fn assert_serves_others(scene: &Scene) {
    impatient(scene.net.add("other")).run().ok();
    impatient(scene.net.del("other")).run().ok();
}

#[test]
fn a_hung_mount_stops_neither_del_nor_healing() {
    needs!(Node, Fuse);
    let scene = Scene::new();
    let pods = scene.fill(Scene::start_wired);
    let mount = mount_with_namespace(&scene);
    scene.leak(&pods[2]);
    mount.hang();

    let add = scene.net.add("heir").spawn();
    until("the survey meets the mount", || mount.has_victim());
    impatient(scene.net.del("unknown")).run().ok();
    // This also waits for its output to be closed, as a runtime does.
    assert_eq!(add.wait().address(), FIVE[2]);
    mount.assert_still_hangs();
}

#[test]
fn a_namespace_that_does_not_answer_keeps_its_own_lease_and_no_other() {
    needs!(Node, Fuse);
    for removed in [false, true] {
        let scene = Scene::new().set("rangeEnd", FIVE[1]);
        let mount = mount_with_namespace(&scene);
        scene.net.add("remote").netns(ON_THE_MOUNT).run().ok();
        scene.leak(&scene.start("dead").0);
        if removed {
            scene.remove_lease(FIVE[0]);
        }
        mount.hang();
        assert_eq!(scene.net.add("heir").run().address(), FIVE[1]);
        scene.net.add("late").run().fails_with(FULL);
        impatient(scene.net.del("remote")).run().ok();
        mount.assert_still_hangs();
    }
}

#[test]
fn the_commands_answer_despite_a_hung_mount() {
    needs!(Node, Fuse);
    let scene = Scene::new();
    let mount = mount_with_namespace(&scene);
    scene.net.add("remote").netns(ON_THE_MOUNT).run().ok();
    scene.leak(&scene.start("dead").0);
    mount.hang();
    assert_eq!(scene.listed(FIVE[1])["state"], "stale");
    scene.command("gc").run().ok();
    mount.assert_still_hangs();
    assert_eq!(scene.net.leased(), [FIVE[0]]);
}

#[test]
fn a_call_whose_own_input_is_on_a_hung_mount_stalls_no_other() {
    needs!(Node, Fuse);
    let inputs: [fn(Call) -> Call; 2] = [
        |add| add.netns(ON_THE_MOUNT),
        |add| add.with_ipam("resolvConf", ON_THE_MOUNT),
    ];
    for input in inputs {
        let scene = Scene::new();
        scene.start("first");
        let mount = mount_with_namespace(&scene);
        mount.hang();
        let stalled = input(scene.net.add("stalled")).spawn();
        until("the call meets the mount", || mount.has_victim());
        assert_serves_others(&scene);
        mount.assert_still_hangs();
        drop(mount);
        stalled.wait();
    }
}

#[test]
fn a_runtime_cache_on_a_hung_mount_stalls_no_other_call() {
    needs!(Node, Fuse);
    let scene = Scene::new();
    scene.leak(&scene.start("dead").0);
    let mount = Fuse::mount(&scene.node, "/var/lib/cni/results");
    mount.hang();
    let mut gc = scene.net.gc(&[]).spawn();
    until("it meets the mount or ends", || {
        mount.has_victim() || gc.process.has_exited()
    });
    assert_serves_others(&scene);
    assert_eq!(scene.net.leased(), [FIVE[0]], "it may have host ports");
    mount.assert_still_hangs();
    drop(mount);
    gc.wait();
}

#[test]
fn a_command_that_is_stopped_in_its_survey_delays_no_call() {
    needs!(Node, Tool("strace"));
    let scene = Scene::new();
    scene.start_wired("live");
    scene.leak(&scene.start("dead").0);
    for command in ["metrics", "list", "status", "doctor", "gc --dry-run", "gc"] {
        println!("{command}");
        let trace = Trace::stopping_in_survey();
        let mut process = scene.command(command).under(trace.wrapper()).spawn();
        assert!(trace.has_stopped(&mut process));
        assert_serves_others(&scene);
        resume(&mut process);
    }
}

#[test]
fn a_reader_that_is_stopped_anywhere_in_its_reading_delays_no_call() {
    needs!(Node, Tool("strace"));
    let scene = Scene::new();
    scene.start_wired("live");
    scene.leak(&scene.start("dead").0);
    let metrics = |trace: &Trace| scene.command("metrics").under(trace.wrapper());
    let rehearsal = Trace::of_steps();
    metrics(&rehearsal).run().ok();

    let mut stops = 0;
    let steps = rehearsal.steps_from("flock(");
    for step in steps.iter().filter(|(name, _)| name != "flock") {
        println!("{step:?}");
        let trace = Trace::stopping_at(step);
        let mut reader = metrics(&trace).spawn();
        stops += usize::from(trace.has_stopped(&mut reader));
        assert_serves_others(&scene);
        resume(&mut reader);
        reader.wait().ok();
    }
    assert!(stops >= 10, "{}", rehearsal.text());
}

#[test]
fn del_and_a_usual_add_do_not_wait_for_another_calls_survey() {
    needs!(Node, Tool("strace"));
    let scene = Scene::new();
    scene.leak(&scene.start("dead").0);
    let asks = scene.net.add("asks").requesting(FIVE[0]);
    let trace = Trace::stopping_in_survey();
    let mut surveying = asks.under(trace.wrapper()).spawn();
    assert!(trace.has_stopped(&mut surveying.process));
    assert_serves_others(&scene);
    resume(&mut surveying.process);
}

#[test]
fn output_that_nobody_reads_stalls_only_its_own_call() {
    needs!(Node);
    for stream in [2, 1] {
        let scene = Scene::new();
        scene.leak(&scene.start("dead").0);
        scene.node.sh("mkfifo /run/unread");
        let mut options = File::options();
        options.read(true).write(true).custom_flags(O_NONBLOCK);
        let mut pipe = scene.node.enter(|| options.open("/run/unread").unwrap());
        while pipe.write(&[b'.'; 4096]).is_ok() {}

        // A reclaim is reported on stderr.
        let script = format!("exec \"$0\" {stream}>/run/unread");
        let add = scene.net.add("heir").requesting(FIVE[0]);
        let mut add = add.under(["sh", "-c", &script]).spawn();
        let doing = format!("/proc/{}/syscall", add.process.pid());
        until("it blocks on its output", || {
            assert!(!add.process.has_exited());
            let doing = fs::read_to_string(&doing).unwrap();
            doing.starts_with(&format!("{SYS_write} {stream:#x} "))
        });
        assert_serves_others(&scene);

        while pipe.read(&mut [0; 4096]).is_ok() {}
        add.wait().ok();
        assert_eq!(scene.net.leases()[FIVE[0]], "heir\r\neth0");
    }
}

#[test]
fn two_hung_names_do_not_keep_the_others_in_their_directory_from_being_judged() {
    needs!(Node, Fuse);
    let scene = Scene::new();
    let pods = scene.fill(Scene::start);
    let mount = Fuse::mount(&scene.node, "/run/remote");
    for pod in &pods[..2] {
        let cover = format!("mount --bind {ON_THE_MOUNT} {}", pod.path());
        scene.node.sh(&cover);
    }
    scene.leak(&pods[4]);
    mount.hang();
    assert_eq!(scene.net.add("heir").run().address(), FIVE[4]);
    mount.assert_still_hangs();
}

/// Each process waits for its `nth` netlink request for longer than a path may take to answer.
#[track_caller]
fn add_on_a_slow_kernel(scene: &Scene, nth: usize) -> String {
    let delay = format!("--inject=sendto:delay_enter=4000000:when={nth}");
    let trace = Trace::new(&["--trace=sendto", &delay]);
    let address = scene.net.add("a").under(trace.wrapper()).run().address();
    assert!(trace.text().matches("sendto(").count() >= nth, "no delay");
    address
}

#[test]
fn a_slow_netlink_answer_does_not_refuse_an_add() {
    needs!(Node, Tool("strace"));
    assert_eq!(add_on_a_slow_kernel(&Scene::new(), 1), FIVE[0]);
}

#[test]
fn a_slow_netlink_answer_does_not_hide_a_namespaces_address() {
    needs!(Node, Tool("strace"));
    let scene = Scene::new();
    // Not in /run/netns, whose alias under /var would give a survey a second try.
    for address in &FIVE[..4] {
        scene.node.sh(&format!(
            "touch /run/{address}; unshare --net=/run/{address} sh -ec '
                ip link add eth0 up type veth; ip address add {address} dev eth0'"
        ));
    }
    // Only the process that enters the namespaces asks that often.
    assert_eq!(add_on_a_slow_kernel(&scene, 10), FIVE[4]);
}
