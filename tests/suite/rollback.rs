//! One store, served in turn by podlease and the real host-local, or left by an older podlease.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;

use serde_json::json;

use crate::stored_format::{self, restore, resume_boot, rows_of};
use crate::support::Plugin::{self, HostLocal, Podlease};
use crate::support::{Call, Network, Node, Pod, Program, needs, old_notes, podlease};

const FULL: &str = "no IP addresses available in range set";

/// A command that a program runs through.
type Wrapper = &'static [&'static str];
const DIRECT: Wrapper = &[];
/// A kernel that has no ids for namespaces.
const OLD_KERNEL: Wrapper = &[
    "strace",
    "-fqq",
    "-o/dev/null",
    "--trace=ioctl",
    "--inject=ioctl:error=ENOTTY",
];
/// A mount namespace in which no pod's namespace has a name.
const BLIND: Wrapper = &[
    "unshare",
    "--mount",
    "sh",
    "-ec",
    "umount --lazy /run/netns; exec \"$@\"",
    "sh",
];

// The nine addresses of the pool, by what `Scene::populate` does with each.
const RECLAIMED: &str = "192.0.2.2";
const DELETED: &str = "192.0.2.3";
const WEB: &str = "192.0.2.4";
const QUIET: &str = "192.0.2.5";
const VANISHED: &str = "192.0.2.6";
const FORCED: &str = "192.0.2.7";
const NEIGHBOUR: &str = "192.0.2.8";
const UNLEASED: &str = "192.0.2.9";
const UNUSED: &str = "192.0.2.10";
const FREE: [&str; 3] = [RECLAIMED, DELETED, UNUSED];

struct Scene {
    node: Node,
    net: Network,
    wrapper: Wrapper,
    /// How many pods `lease` has named.
    serial: Cell<u32>,
}

impl Scene {
    fn new(wrapper: Wrapper) -> Self {
        let ipam = json!({"subnet": "192.0.2.0/28", "rangeEnd": UNUSED});
        Self::of(Network::new(ipam), wrapper)
    }

    fn of(net: Network, wrapper: Wrapper) -> Self {
        let node = Node::boot();
        Self {
            net: net.inside(&node),
            node,
            wrapper,
            serial: Cell::new(0),
        }
    }

    fn call(&self, plugin: Plugin, verb: &str, name: &str) -> Call {
        let call = self.net.call(verb).container(name).for_pod("shop", name);
        let call = call.netns(format!("/run/netns/{name}"));
        call.by(plugin).under(self.wrapper)
    }

    /// A GC with no list, which frees only what is stale.
    fn gc(&self) {
        let gc = self.net.call("GC").with("cniVersion", "1.1.0");
        gc.under(self.wrapper).run().ok();
    }

    fn command(&self, args: &[&str]) -> Program {
        let program = podlease(args);
        let program = program.args(["--network", "pods", "--data-dir"]);
        let program = program.arg(self.net.data_dir());
        program.under(self.wrapper).on(&self.node)
    }

    fn rows(&self, name: &str, pointers: &[&str]) -> Vec<String> {
        rows_of(self.command(&[name, "--json"]), pointers)
    }

    #[track_caller]
    fn assert_history(&self, expected: &[&str]) {
        let history = self.rows("history", &["/address", "/pod/name", "/reason"]);
        for start in expected {
            let is_shown = history.iter().any(|row| row.starts_with(start));
            assert!(is_shown, "no {start:?} in {history:#?}");
        }
    }

    #[track_caller]
    fn assert_counters(&self, expected: &[(&str, u32)]) {
        let metrics = self.command(&["metrics"]).run().ok().stdout;
        for (cause, count) in expected {
            let counter = format!("cause=\"{cause}\"}} {count}\n");
            assert!(metrics.contains(&counter), "no {counter:?} in {metrics}");
        }
    }

    /// A pod that has a lease but does not show its address.
    #[track_caller]
    fn start(&self, name: &str, address: &str) -> Pod {
        let pod = self.node.pod(name);
        assert_eq!(
            self.call(Podlease, "ADD", name).run().addresses()[0],
            address
        );
        pod
    }

    /// Gives the pod a veth to the node, and puts the address on it.
    fn wire(&self, pod: &Pod, address: &str) {
        let name = &pod.name;
        self.node.sh(&format!(
            "ip link add to-{name} up type veth peer name eth0 netns {name}
            ip -n {name} link set eth0 up"
        ));
        pod.add_address("eth0", address);
    }

    /// Ends a pod with no DEL. The kernel removes its veth a little later.
    fn kill(&self, name: &str) {
        self.node.sh(&format!(
            "ip netns delete {name}
            while ip link show to-{name} >/dev/null 2>&1; do sleep 0.01; done"
        ));
    }

    /// Starts one more pod, unless the pool is full. Gives its name and first address.
    #[track_caller]
    fn lease(&self, plugin: Plugin) -> Option<(String, String)> {
        let name = format!("p{}", self.serial.replace(self.serial.get() + 1));
        let pod = self.node.pod(&name);
        let reply = self.call(plugin, "ADD", &name).run();
        if !reply.succeeded() {
            reply.fails_with(FULL);
            pod.delete();
            return None;
        }
        Some((name, reply.addresses().remove(0)))
    }

    /// The next pods get these addresses, in any order. Gives the pods' names.
    #[track_caller]
    fn assert_next(&self, expected: &[&str]) -> Vec<String> {
        let pods = expected.iter().filter_map(|_| self.lease(Podlease));
        let (names, mut addresses): (_, Vec<_>) = pods.unzip();
        let mut expected = expected.to_vec();
        addresses.sort();
        expected.sort();
        assert_eq!(addresses, expected);
        names
    }

    /// As [`Self::assert_next`], and then the pool is full.
    #[track_caller]
    fn assert_left(&self, expected: &[&str]) -> Vec<String> {
        let names = self.assert_next(expected);
        assert_eq!(self.lease(Podlease), None);
        names
    }

    fn stop(&self, plugin: Plugin, names: &[impl AsRef<str>]) {
        for name in names {
            self.call(plugin, "DEL", name.as_ref()).run().ok();
            self.kill(name.as_ref());
        }
    }

    /// host-local fills the pool and empties it again, and keeps off every lease file.
    #[track_caller]
    fn assert_host_local_serves(&self, capacity: usize) {
        let before = self.net.leases();
        let (names, addresses): (Vec<_>, Vec<_>) =
            std::iter::from_fn(|| self.lease(HostLocal)).unzip();
        let taken = before.keys().filter(|address| address.contains('.'));
        assert_eq!(addresses.len(), capacity - taken.count());
        assert!(addresses.iter().all(|new| !before.contains_key(new)));
        self.stop(HostLocal, &names);
        assert_eq!(self.net.leases(), before);
    }

    fn remove_lease(&self, address: &str) {
        fs::remove_file(self.net.lease_dir().join(address)).unwrap();
    }

    /// Leaves a store with every kind of note.
    fn populate(&self) {
        let dead = self.start("dead", RECLAIMED);
        self.start("brief", DELETED);
        self.wire(&self.start("web", WEB), WEB);
        // These two hide their addresses, so that only the notes can protect them.
        self.start("quiet", QUIET);
        self.start("vanished", VANISHED);
        self.wire(&self.start("forced", FORCED), FORCED);

        let neighbour = self.node.pod("neighbour");
        let add = self
            .call(Podlease, "ADD", "neighbour")
            .with("name", "other");
        add.requesting(NEIGHBOUR).run().ok();
        self.wire(&neighbour, NEIGHBOUR);
        self.wire(&self.node.pod("unleased"), UNLEASED);

        let greedy = self.call(Podlease, "ADD", "greedy").requesting(WEB);
        greedy.run().failure();
        self.stop(Podlease, &["brief"]);
        dead.delete();
        self.remove_lease(VANISHED);
        self.gc();
        // Last, since any survey would turn the empty note that it leaves into a hold.
        self.command(&["release", "--force", FORCED]).run().ok();
        assert_eq!(self.net.leased(), [WEB, QUIET]);
    }

    /// The commands show all that [`Self::populate`] did.
    #[track_caller]
    fn assert_shown_whole(&self) {
        let list = self.rows("list", &["/address", "/pod/name", "/held", "/state"]);
        for row in [
            format!("{WEB} web false live"),
            format!("{QUIET} quiet false live"),
            format!("{VANISHED} vanished true live"),
            format!("{NEIGHBOUR} null true live"),
            format!("{UNLEASED} null true live"),
        ] {
            assert!(list.contains(&row), "no {row:?} in {list:#?}");
        }
        self.assert_history(&[
            &format!("{RECLAIMED} dead reclaimed"),
            &format!("{DELETED} brief released: DEL"),
            &format!("{FORCED} forced released"),
            &format!("{WEB} web"),
        ]);
        self.assert_counters(&[("namespace_gone", 1), ("request_refused", 1)]);
    }

    /// podlease leases what [`Self::populate`] left free, and the rest only as each pod dies.
    #[track_caller]
    fn assert_heals(&self) {
        self.assert_next(&FREE);
        // A neighbour's address is the last resort, so only without it can the pool be full.
        self.kill("neighbour");
        self.assert_left(&[NEIGHBOUR]);
        for (name, address) in [
            ("web", WEB),
            ("quiet", QUIET),
            ("vanished", VANISHED),
            ("forced", FORCED),
            ("unleased", UNLEASED),
        ] {
            self.kill(name);
            self.assert_left(&[address]);
        }
    }
}

fn upgrade(wrapper: Wrapper) {
    let scene = Scene::new(wrapper);
    scene.populate();
    let of_pods = old_notes::vantage_by_inode(&scene.node, "/run/netns");
    let of_survey = old_notes::vantage_by_inode(&scene.node, "/");
    // 0.1.0 noted the mount namespace's id wherever the kernel gave one.
    let mut own_id = None;
    old_notes::edit_records(&scene.net, |record| {
        let id = record
            .pointer("/sandbox/vantage")
            .filter(|id| !id.is_null());
        own_id = own_id.take().or(id.cloned());
    });
    old_notes::edit_records(&scene.net, |record| {
        old_notes::strip_to_0_1_0(record);
        for (key, by_inode) in [("sandbox", &of_pods), ("heldBy", &of_survey)] {
            if let Some(evidence) = record.get_mut(key) {
                evidence["vantage"] = own_id.as_ref().unwrap_or(by_inode).clone();
            }
        }
    });
    let empty_note = scene.net.notes_dir().join("v1/records").join(FORCED);
    assert_eq!(fs::read(empty_note).unwrap(), b"");

    scene.assert_shown_whole();
    scene.call(Podlease, "CHECK", "web").run().ok();
    scene.assert_heals();
    scene.assert_counters(&[("request_refused", 1), ("exhausted", 6)]);
}

#[test]
fn a_store_with_the_notes_of_0_1_0_is_served_whole_and_heals() {
    needs!(Node);
    upgrade(DIRECT);
}

#[test]
fn a_store_with_the_notes_of_0_1_0_on_an_old_kernel_is_served_whole_and_heals() {
    needs!(Node, Tool("strace"));
    upgrade(OLD_KERNEL);
}

#[test]
fn a_store_goes_back_to_host_local_and_forward_again() {
    needs!(Node, HostLocal);
    let scene = Scene::new(DIRECT);
    scene.populate();

    let pods = scene.assert_next(&FREE);
    scene.call(HostLocal, "CHECK", &pods[0]).run().ok();
    scene.stop(HostLocal, &pods);
    scene.call(HostLocal, "CHECK", &pods[0]).run().failure();
    assert_eq!(scene.net.leased(), [WEB, QUIET]);
    scene.assert_host_local_serves(9);

    scene.assert_shown_whole();
    scene.assert_heals();
}

#[test]
fn an_address_that_was_seen_only_through_a_veth_is_held_until_its_pod_dies() {
    needs!(Node);
    let mut scene = Scene::new(BLIND);
    scene.net.config["ipam"]["rangeEnd"] = "192.0.2.3".into();
    scene.wire(&scene.node.pod("wired"), "192.0.2.2");
    scene.assert_left(&["192.0.2.3"]);

    for wrapper in [BLIND, DIRECT] {
        scene.wrapper = wrapper;
        let list = scene.rows("list", &["/address", "/held"]);
        assert_eq!(list, ["192.0.2.2 true", "192.0.2.3 false"]);
        scene.assert_left(&[]);
    }

    scene.kill("wired");
    scene.assert_left(&["192.0.2.2"]);
}

#[test]
fn the_fixture_goes_forward_and_to_host_local_and_forward_again() {
    needs!(Node, HostLocal);
    let scene = Scene::of(stored_format::network(), DIRECT);
    restore(&scene.net);
    resume_boot(&scene.node);

    let lost = scene.start("lost", "203.0.113.6");
    scene.start("hidden", "203.0.113.7");
    scene.start("short", "203.0.113.3");
    scene.assert_left(&[]);
    lost.delete();
    scene.remove_lease("203.0.113.7");
    scene.start("heir", "203.0.113.6");
    scene.stop(Podlease, &["short"]);

    let mut list = scene.rows("list", &["/address", "/pod/name", "/held"]);
    list.retain(|row| row.starts_with("203."));
    assert_eq!(
        list,
        [
            "203.0.113.2 web false",
            "203.0.113.4 null false",
            "203.0.113.5 vanished true",
            "203.0.113.6 heir false",
            "203.0.113.7 hidden true",
            "203.0.113.8 null true",
        ]
    );
    scene.assert_history(&[
        "203.0.113.2 dead reclaimed: leased before the last reboot",
        "203.0.113.6 lost reclaimed",
        "203.0.113.3 short released: DEL",
    ]);
    let counters = [("reboot", 1), ("request_refused", 1), ("namespace_gone", 1)];
    scene.assert_counters(&counters);
    for plugin in [Podlease, HostLocal] {
        scene.call(plugin, "CHECK", "id-web").run().ok();
        scene.call(plugin, "CHECK", "heir").run().ok();
    }
    scene.assert_left(&["203.0.113.3"]);
    scene.stop(Podlease, &["heir"]);
    // It knows nothing of `exclude`, and so has the whole /28.
    scene.assert_host_local_serves(13);

    scene.assert_left(&["203.0.113.6"]);
    scene.assert_counters(&counters);
    scene.node.reboot();
    let pool = Vec::from_iter((2..=8).map(|host| format!("203.0.113.{host}")));
    scene.assert_left(&Vec::from_iter(pool.iter().map(String::as_str)));
}

struct RunningPod {
    name: String,
    /// Whether a note or a survey can find it once its lease file is gone.
    leaves_a_trace: bool,
}

fn alternate(seed: u64, wrapper: Wrapper) {
    let scene = Scene::of(Network::new(json!({"subnet": "192.0.2.0/29"})), wrapper);
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut running = BTreeMap::<String, RunningPod>::new();
    let mut leased_by = Vec::new();
    for step in 0..150 {
        let plugin = [Podlease, Podlease, HostLocal][rng.usize(..3)];
        let chosen = rng.choice(running.keys()).cloned();
        let files = scene.net.leases();
        let has_hold = running.keys().any(|address| !files.contains_key(address));
        match (rng.u8(..20), chosen) {
            // host-local knows nothing of holds.
            (0..9, _) if plugin != HostLocal || !has_hold => {
                let Some((name, address)) = scene.lease(plugin) else {
                    continue;
                };
                let is_shown = rng.bool();
                if is_shown {
                    let up = format!("ip -n {name} address add {address} dev lo");
                    scene.node.sh(&up);
                }
                let leaves_a_trace = is_shown || plugin != HostLocal;
                let pod = RunningPod {
                    name,
                    leaves_a_trace,
                };
                if let Some(other) = running.insert(address.clone(), pod) {
                    let name = other.name;
                    panic!("seed {seed}, step {step}: {plugin:?} leased {name}'s {address}");
                }
                leased_by.push(plugin);
            }
            (9..13, Some(address)) => scene.stop(plugin, &[running.remove(&address).unwrap().name]),
            (13..16, Some(address)) => scene.kill(&running.remove(&address).unwrap().name),
            (16, Some(address)) if running[&address].leaves_a_trace && !has_hold => {
                scene.remove_lease(&address);
            }
            (17..19, _) if plugin != HostLocal => scene.gc(),
            (19, _) => {
                scene.node.reboot();
                running.clear();
            }
            _ => {}
        }
    }
    for plugin in [Podlease, HostLocal] {
        assert!(leased_by.contains(&plugin), "seed {seed} spares {plugin:?}");
    }

    // host-local's leases must be noted in one boot to be stale in the next.
    scene.gc();
    scene.node.reboot();
    let pool = [
        "192.0.2.2",
        "192.0.2.3",
        "192.0.2.4",
        "192.0.2.5",
        "192.0.2.6",
    ];
    scene.assert_left(&pool);
}

#[test]
fn no_running_pods_address_is_leased_twice_whichever_program_serves_each_call() {
    needs!(Node, HostLocal);
    (1..=4).for_each(|seed| alternate(seed, DIRECT));
}

#[test]
fn no_running_pods_address_is_leased_twice_by_either_on_an_old_kernel() {
    needs!(Node, HostLocal, Tool("strace"));
    (5..=6).for_each(|seed| alternate(seed, OLD_KERNEL));
}
