//! SIGKILL, ENOSPC and EIO at each system call that changes a file, and other troubles of a disk.

use std::collections::BTreeMap;
use std::fs;

use serde_json::json;

use super::{FIVE, FULL, Scene, assert_empty};
use crate::support::{Call, Network, Plugin, Pod, needs};

const CHANGING: &str =
    "?open,openat,?mkdir,mkdirat,write,pwrite64,ftruncate,linkat,unlinkat,/^rename,utimensat";
const FAULTS: [&str; 3] = ["signal=KILL", "error=ENOSPC", "error=EIO"];

/// The container that the faulty call is about.
const SUBJECT: &str = "subject";

struct Trial {
    scene: Scene,
    pod: Pod,
}

impl Trial {
    fn add(&self, id: &str) -> Call {
        self.scene.net.add(id).netns(self.pod.path())
    }

    fn lease(&self, id: &str) {
        self.add(id).run().ok();
    }

    fn lease_and_die(&self, id: &str) {
        let (pod, add) = self.scene.add(id);
        add.run().ok();
        pod.delete();
    }
}

/// Runs the call that `prepare` returns once for each fault at each of its system calls. Containers
/// named `live…` must keep their leases throughout.
fn try_every_fault(prepare: fn(&Trial) -> Call) {
    let ranges = json!([[{"subnet": "fd00:1::/64"}]]);
    let scene = Scene::new().set("rangeEnd", FIVE[2]).set("ranges", ranges);
    let mut trial = Trial {
        pod: scene.node.pod("pod"),
        scene,
    };
    let log = trial.scene.net.scratch_file("trace", "");
    let strace = ["strace", "-qq", "-o", &log];
    prepare(&trial)
        .under(strace.into_iter().chain(["--trace", CHANGING]))
        .run()
        .ok();
    let trace = fs::read_to_string(&log).unwrap();
    let config = trial.scene.net.clone();

    let mut seen: BTreeMap<&str, usize> = BTreeMap::new();
    let mut points = 0;
    for line in trace.lines() {
        let (name, _) = line.split_once('(').unwrap();
        let nth = seen.entry(name).or_default();
        *nth += 1;
        if name.starts_with("open") && !line.contains("O_WRONLY") && !line.contains("O_RDWR") {
            continue;
        }
        points += 1;
        for fault in FAULTS {
            println!("{fault} at {line}");
            trial.scene.net = Network::from_config(config.config.clone()).inside(&trial.scene.node);
            trial.scene.node.sh("rm -rf /run/podlease");
            let call = prepare(&trial);
            let inject = format!("--inject={name}:{fault}:when={nth}");
            check_recovery(&trial, call.under(strace.into_iter().chain([&*inject])));
            let injected = fs::read_to_string(&log).unwrap();
            assert!(injected.contains("(INJECTED)") || injected.contains("killed by SIGKILL"));
        }
    }
    assert!(points >= 10, "{trace}");
}

fn check_recovery(trial: &Trial, faulty: Call) {
    let net = &trial.scene.net;
    let mut promised = net.leases();
    promised.retain(|_, owner| owner.starts_with("live"));

    let reply = faulty.run();
    if reply.status.code().is_some_and(|code| code != 0)
        && !reply.stderr.contains("cannot write to stdout")
    {
        assert_eq!(reply.failure().code, 5, "{reply:?}");
    }
    if reply.succeeded() && !reply.json.is_null() {
        let leases = net.leases();
        promised.extend(
            reply
                .addresses()
                .into_iter()
                .map(|address| (address.clone(), leases[&address].clone())),
        );
    }
    for (address, lease) in net.leases() {
        assert!(lease.ends_with("\r\neth0"), "{address} is torn: {lease:?}");
    }

    let others: Vec<_> = (0..trial.scene.drain("other").len())
        .map(|n| format!("other{n}"))
        .collect();
    let leases = net.leases();
    for (address, owner) in &promised {
        assert_eq!(
            leases.get(address),
            Some(owner),
            "{address} was lost or doubled"
        );
    }

    for id in others
        .iter()
        .map(String::as_str)
        .chain([SUBJECT, "live1", "live2", "dead"])
    {
        net.del(id).run().ok();
    }
    assert_empty(net);
    // Nor is any address still held in the notes.
    ["x", "y", "z"].into_iter().for_each(|id| trial.lease(id));
}

#[test]
fn in_the_first_add() {
    needs!(Node, Tool("strace"));
    try_every_fault(|trial| trial.add(SUBJECT));
}

#[test]
fn in_add() {
    needs!(Node, Tool("strace"));
    try_every_fault(|trial| {
        trial.lease("live1");
        trial.add(SUBJECT)
    });
}

#[test]
fn in_a_repeated_add() {
    needs!(Node, Tool("strace"));
    try_every_fault(|trial| {
        trial.lease("live1");
        trial.add("live1")
    });
}

#[test]
fn in_an_add_that_revives_a_stale_lease() {
    needs!(Node, Tool("strace"));
    try_every_fault(|trial| {
        trial.lease_and_die(SUBJECT);
        trial.add(SUBJECT)
    });
}

#[test]
fn in_an_add_that_reclaims() {
    needs!(Node, Tool("strace"));
    try_every_fault(|trial| {
        trial.lease("live1");
        trial.lease_and_die("dead");
        trial.lease("live2");
        trial.add(SUBJECT)
    });
}

#[test]
fn in_del() {
    needs!(Node, Tool("strace"));
    try_every_fault(|trial| {
        trial.lease("live1");
        trial.lease(SUBJECT);
        trial.scene.net.del(SUBJECT)
    });
}

#[test]
fn in_gc() {
    needs!(Node, Tool("strace"));
    try_every_fault(|trial| {
        trial.lease("live1");
        trial.lease_and_die("dead");
        trial.scene.net.gc(&[])
    });
}

#[test]
fn in_reconcile() {
    needs!(Node, Tool("strace"));
    try_every_fault(|trial| {
        trial.lease("live1");
        trial.lease_and_die("dead");
        trial.scene.remove_lease(FIVE[1]);
        trial.scene.net.plant(FIVE[2], "live2\r\neth0");
        trial.add(SUBJECT)
    });
}

#[test]
fn a_del_that_cannot_remove_or_open_its_lease_says_so() {
    needs!(Node, Tool("strace"));
    for syscall in ["unlinkat", "openat"] {
        let scene = Scene::new();
        scene.start("a");
        let path = format!("--trace-path={}", FIVE[0]);
        let inject = format!("--inject={syscall}:error=EIO");
        let strace = ["strace", "-qq", "-o/dev/null", &path, &inject];
        assert_eq!(
            scene
                .net
                .del("a")
                .under(strace)
                .run()
                .fails_with(FIVE[0])
                .code,
            5
        );
        scene.net.del("a").run().ok();
        assert_empty(&scene.net);
    }
}

#[test]
fn a_lease_that_cannot_be_read_keeps_no_pod_from_ending() {
    needs!(Node, Tool("strace"));
    let scene = Scene::new();
    scene.start("own");
    scene.net.plant(FIVE[1], "unnoted\r\neth0");
    let [own, unnoted] = [FIVE[0], FIVE[1]].map(|name| {
        format!(
            "--trace-path={}",
            scene.net.lease_dir().join(name).display()
        )
    });
    let strace = [
        "strace",
        "-qq",
        "-o/dev/null",
        "--inject=pread64:error=EIO",
        &own,
        &unnoted,
    ];
    for id in ["never-leased", "unnoted", "own"] {
        scene.net.del(id).under(strace).run().ok();
    }
    assert_eq!(scene.net.leased(), [FIVE[1]]);
}

#[test]
fn an_unreadable_lease_fails_no_other_pods_calls() {
    needs!(Node, Tool("strace"));
    let scene = Scene::new();
    scene.net.plant(FIVE[0], "a\r\neth0");
    let only_there = format!(
        "--trace-path={}",
        scene.net.lease_dir().join(FIVE[0]).display()
    );
    let strace = [
        "strace",
        "-qq",
        "-o/dev/null",
        &only_there,
        "--inject=pread64:error=EIO",
    ];
    for call in [
        scene.net.add("b"),
        scene.net.check("b"),
        scene.net.del("b"),
        scene.net.gc(&[]),
    ] {
        call.under(strace).run().ok();
    }
    assert_eq!(scene.net.leased(), [FIVE[0]]);
}

#[test]
fn a_filesystem_without_hard_links_still_leases() {
    needs!(Node, Tool("strace"));
    let scene = Scene::new();
    let strace = [
        "strace",
        "-qq",
        "-o/dev/null",
        "--inject=linkat:error=EPERM",
    ];
    for (id, address) in ["a", "b"].into_iter().zip(FIVE) {
        assert_eq!(scene.net.add(id).under(strace).run().address(), address);
    }
    ["a", "b"]
        .into_iter()
        .for_each(|id| _ = scene.net.del(id).under(strace).run().ok());
    assert_empty(&scene.net);
}

#[test]
fn the_same_kill_makes_host_local_leak_and_podlease_heals_that() {
    needs!(Node, HostLocal, Tool("strace"));
    let scene = Scene::new();
    let only_there = format!(
        "--trace-path={}",
        scene.net.lease_dir().join(FIVE[0]).display()
    );
    let strace = [
        "strace",
        "-fqq",
        "-o/dev/null",
        &only_there,
        "--inject=write:signal=KILL",
    ];
    let killed = scene.net.add("a").by(Plugin::HostLocal).under(strace).run();
    assert_eq!(killed.status.code(), None, "{killed:?}");
    scene.net.del("a").by(Plugin::HostLocal).run().ok();
    assert_eq!(scene.net.leased(), [FIVE[0]]);
    assert_eq!(scene.drain("new"), FIVE);
}

#[test]
fn on_a_full_filesystem_add_succeeds_or_fails_cleanly_and_del_works() {
    needs!(Node);
    // Bytes run out, or inodes, at each point of the calls in turn.
    let limits = (1..12)
        .map(|n| format!("size={}k", 4 * n))
        .chain((1..20).map(|n| format!("size=256k,nr_inodes={n}")));
    let scene = Scene::new().set("ranges", json!([[{"subnet": "fd00:1::/64"}]]));
    let (pod, data) = (
        scene.node.pod("pod"),
        scene.net.data_dir().display().to_string(),
    );
    let mut outcomes = [0, 0];
    for limit in limits {
        scene.node.sh(&format!(
            "mkdir -p {data}; mount -t tmpfs -o {limit} small {data}"
        ));
        let mut expected = Vec::new();
        for id in ["a", "b", "c"] {
            let reply = scene.net.add(id).netns(pod.path()).run();
            outcomes[usize::from(reply.succeeded())] += 1;
            if reply.succeeded() {
                expected.extend(reply.addresses());
            } else {
                let failure = reply.fails_with("no space left on device");
                assert_eq!(failure.code, 5, "{limit}");
                // As host-local's, it names the range set once the store is open.
                let has_lock = scene
                    .node
                    .enter(|| scene.net.lease_dir().join("lock").exists());
                assert_eq!(
                    failure.msg.starts_with("failed to allocate for range "),
                    has_lock,
                    "{limit}"
                );
            }
            expected.sort();
            assert_eq!(scene.net.leased(), expected, "{limit}");
        }
        for id in ["a", "b", "c"] {
            scene
                .node
                .sh(&format!("cat /dev/zero >>{data}/filler || true"));
            scene.net.del(id).run().ok();
        }
        assert_empty(&scene.net);
        scene.node.sh(&format!("umount {data}"));
    }
    assert!(outcomes.iter().all(|&count| count >= 10), "{outcomes:?}");
}

#[test]
fn calls_that_wait_while_the_directory_is_removed_share_the_new_one() {
    needs!(Node);
    let scene = Scene::new();
    scene.run("running");
    let lock = scene.net.hold_lock();
    let mut waiting: Vec<_> = (0..4)
        .map(|n| scene.net.add(&format!("c{n}")).spawn())
        .collect();
    waiting
        .iter_mut()
        .for_each(|call| call.process.await_blocked(&lock));

    fs::remove_dir_all(scene.net.data_dir()).unwrap();
    let mut addresses = vec![scene.net.add("newcomer").run().address()];
    drop(lock);
    let (served, refused): (Vec<_>, Vec<_>) = waiting
        .into_iter()
        .map(|call| call.wait())
        .partition(|reply| reply.succeeded());
    addresses.extend(served.iter().map(|reply| reply.address()));
    addresses.sort();
    assert_eq!(addresses, FIVE[1..]);
    assert_eq!(scene.net.leased(), addresses);
    refused[0].fails_with(FULL);
}
