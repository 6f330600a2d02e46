//! A read that fails may fail its call. It frees nothing, and costs no evidence.

use std::collections::BTreeSet;

use super::tracing::{Trace, failing};
use super::{FIVE, FULL, Keeper, ONLY, Scene, bound_by_file_modes, directly};
use crate::support::{Call, Network, Plugin, needs};

const READING: &str = "?open,openat,read,pread64,getdents64,%%stat,fstatfs,readlinkat,?readlink,\
    name_to_handle_at,ioctl,setns,socket,getsockopt,recvfrom,recvmsg";
const ERRORS: [&str; 4] = ["EIO", "ENFILE", "EMFILE", "ENOMEM"];

/// Its lease file was removed and it shows no address, so only its note keeps it.
const NOTED: &str = FIVE[0];
/// It has lost its name and shows no address, so only its process keeps it.
const NAMELESS: &str = FIVE[1];
const DEAD: &str = FIVE[2];
/// It dies after the fault, which only its note can show.
const MORTAL: &str = FIVE[3];
/// It is up in a pod that never had a lease.
const SQUATTED: &str = FIVE[4];

struct Trial {
    scene: Scene,
    keeper: Keeper,
    /// Whether a call has already taken in the removal of [`NOTED`].
    reconciled: bool,
    call: fn(&Network) -> Call,
}

impl Trial {
    /// Makes a new store, and the call under `trace`, and checks what is left.
    fn run(&mut self, trace: &Trace) {
        let scene = &mut self.scene;
        scene.net = Network::from_config(scene.net.config.clone()).inside(&scene.node);
        let Scene { node, net } = &*scene;
        node.sh(&format!(
            "ip netns attach nameless {}; ip netns add dead; ip netns add mortal",
            self.keeper.pid
        ));
        for name in ["noted", "nameless", "dead", "mortal"] {
            net.add(name).netns(format!("/run/netns/{name}")).run().ok();
        }
        net.add("counted").requesting(NOTED).run().failure();
        node.sh("ip netns delete nameless; ip netns delete dead");
        scene.remove_lease(NOTED);
        if self.reconciled {
            net.del("nobody").run().ok();
        }

        let reply = (self.call)(net).under(trace.wrapper()).run();
        if !reply.succeeded() {
            let failure = reply.failure();
            let refused = failure.msg.contains(FULL) || failure.code == 50;
            assert!(refused || [5, 11].contains(&failure.code), "{failure:#?}");
        } else if !reply.json.is_null() {
            assert_eq!(reply.address(), DEAD);
        }
        let leases = net.leases();
        assert!(leases.contains_key(NAMELESS) && leases.contains_key(MORTAL));

        net.del("subject").run().ok();
        assert_eq!(scene.drain("first"), [DEAD]);
        node.sh("ip netns delete mortal");
        assert_eq!(scene.drain("second"), [MORTAL]);
        let metrics = scene.command("metrics").run().ok().stdout;
        let counted = |line: &str| line.contains("request_refused") && line.ends_with(" 1");
        assert!(metrics.lines().any(counted), "{metrics}");
    }
}

/// The paths that a trace shows being opened, from the reading of the config on.
fn opened(trace: &Trace) -> BTreeSet<String> {
    let text = trace.text();
    let lines = text.lines().skip_while(|line| !line.contains("read(0,"));
    let opens = lines.filter(|line| line.contains("O_RDONLY"));
    opens
        .filter_map(|line| Some(line.split('"').nth(1)?.to_owned()))
        .collect()
}

fn fail_every_read(reconciled: bool, call: fn(&Network) -> Call) {
    let scene = Scene::new();
    scene.node.pod("noted");
    scene.wire("squatter", &scene.node.pod("squatter").path(), SQUATTED);
    let mut trial = Trial {
        keeper: Keeper::start(&scene.node, "unshare --net"),
        scene,
        reconciled,
        call,
    };
    let rehearsal = Trace::new(&[&format!("--trace={READING}")]);
    trial.run(&rehearsal);

    let mut errors = ERRORS.iter().cycle();
    let mut inject = |calls: &str| format!("--inject={calls}:error={}", errors.next().unwrap());
    let mut faults = Vec::new();
    for (name, nth) in rehearsal.steps_from("read(0,") {
        faults.push(vec![format!("{}:when={nth}", inject(&name))]);
    }
    // A number fails in every process, so a parent's failure hides its child's. A path does not.
    for path in opened(&rehearsal) {
        for calls in ["?open,openat", "read,getdents64,ioctl,setns"] {
            faults.push(vec![inject(calls), format!("--trace-path={path}")]);
        }
    }

    let mut injected = 0;
    for fault in faults {
        println!("{fault:?}");
        let trace = Trace::new(&fault.iter().map(String::as_str).collect::<Vec<_>>());
        trial.run(&trace);
        injected += usize::from(trace.injected());
    }
    assert!(injected >= 10, "{}", rehearsal.text());
}

#[test]
fn any_read_may_fail_in_an_add_on_a_full_pool() {
    needs!(Node, Tool("strace"));
    fail_every_read(true, |net| net.add("subject"));
}

#[test]
fn any_read_may_fail_in_an_add_that_finds_a_lease_removed() {
    needs!(Node, Tool("strace"));
    fail_every_read(false, |net| net.add("subject"));
}

#[test]
fn any_read_may_fail_in_a_del() {
    needs!(Node, Tool("strace"));
    fail_every_read(false, |net| net.del("dead"));
}

#[test]
fn any_read_may_fail_in_a_gc() {
    needs!(Node, Tool("strace"));
    fail_every_read(true, |net| net.call("GC").with("cniVersion", "1.1.0"));
}

fn unable_to_fork(call: Call) -> Call {
    failing(call, &["clone,?clone3,?fork,?vfork:error=EAGAIN"])
}

#[test]
fn an_add_that_cannot_survey_serves_a_free_address_and_leaves_the_survey_to_the_next() {
    needs!(Node, Tool("strace"));
    let scene = Scene::new();
    scene.wire("squatter", &scene.node.pod("squatter").path(), FIVE[1]);
    let first = unable_to_fork(scene.add("first").1);
    assert_eq!(first.run().address(), FIVE[0]);
    assert_eq!(scene.drain("new"), FIVE[2..]);
}

#[test]
fn an_add_that_cannot_survey_frees_nothing() {
    needs!(Node, Tool("strace"));
    let scene = Scene::with_one_address();
    let (pod, _) = scene.start("a");
    let keeper = Keeper::inside(&scene.node, &pod);
    pod.delete();
    unable_to_fork(scene.net.add("late")).run().failure();
    assert_eq!(scene.net.leases()[ONLY], "a\r\neth0");
    drop(keeper);
    scene.assert_heals(directly, ONLY);
}

#[test]
fn an_unreadable_note_does_not_block_an_address_that_was_freed() {
    needs!(Node, HostLocal, Tool("setpriv"));
    let scene = Scene::with_one_address();
    // The DEL of a lease of host-local's leaves an empty note, which asks for a survey.
    let (pod, add) = scene.add("a");
    add.by(Plugin::HostLocal).run().ok();
    scene.net.del("nobody").run().ok();
    let note = scene
        .net
        .notes_dir()
        .join("v1/records")
        .join("0f".repeat(16));
    scene.node.sh(&format!(
        "note={}; echo x >$note; chown 4321 $note; chmod 600 $note",
        note.display()
    ));
    bound_by_file_modes(scene.net.del("a")).run().ok();
    scene.leak(&pod);
    scene.assert_heals(bound_by_file_modes, ONLY);
}
