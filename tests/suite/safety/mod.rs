//! Healing does no harm that host-local could not do. One file for each kind of harm.

mod absence;
mod blocking;
mod cost;
mod failed_looks;
mod host_ports;
mod in_use;
mod late_del;
mod many_directories;
mod neighbours;
mod outside_text;
mod races;
mod read_errors;
mod tracing;

use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::Value;

use crate::healing::{FIVE, FULL, Scene};
use crate::support::{Call, Node, Pod, Process, Program, podlease};

/// The address of a [`Scene::with_one_address`].
const ONLY: &str = FIVE[0];

/// Changes where, or on what kernel, a call runs.
type Caller = fn(Call) -> Call;

fn directly(call: Call) -> Call {
    call
}

/// From a new container that shares the node's `/run/netns`, as Multus has.
fn from_container(call: Call) -> Call {
    call.under(["unshare", "--mount", "--propagation=slave"])
}

/// From a container that has a `/run/netns` of its own.
fn without_names(call: Call) -> Call {
    let script = "umount --lazy /run/netns; mount -t tmpfs tmpfs /run/netns; exec \"$@\"";
    call.under(["unshare", "--mount", "sh", "-ec", script, "sh"])
}

/// Unable to enter a namespace, or to look into another user's process.
fn unprivileged(call: Call) -> Call {
    call.under(["setpriv", "--bounding-set=-sys_admin,-sys_ptrace"])
}

/// Root, but unable to read another user's private files.
fn bound_by_file_modes(call: Call) -> Call {
    call.under(["setpriv", "--bounding-set=-dac_override,-dac_read_search"])
}

/// Fails where it would wait for the lock.
fn impatient(call: Call) -> Call {
    call.with_ipam("lockTimeout", 1)
}

/// The deadline only turns a hang into a failure.
#[track_caller]
fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// A file of the node's, or nothing if there is none.
fn read_in(node: &Node, path: &str) -> String {
    node.enter(|| fs::read_to_string(path).unwrap_or_default())
}

/// A process that does nothing but keep a namespace. Dropping it ends it.
struct Keeper {
    _process: Process,
    /// As the node sees it.
    pid: String,
}

impl Keeper {
    /// `wrapper` is a command that runs its arguments, such as `unshare --net`.
    fn start(node: &Node, wrapper: &str) -> Self {
        node.sh(": >/run/keeper; chmod 666 /run/keeper");
        let script = format!("exec {wrapper} sh -c 'echo $$ >/run/keeper; exec sleep 3600'");
        let process = Program::new("sh").args(["-c", &script]).on(node).spawn();
        until("the keeper starts", || {
            read_in(node, "/run/keeper").ends_with('\n')
        });
        Self {
            _process: process,
            pid: read_in(node, "/run/keeper").trim().into(),
        }
    }

    fn inside(node: &Node, pod: &Pod) -> Self {
        Self::start(node, &format!("nsenter --net={}", pod.path()))
    }

    fn netns(&self) -> String {
        format!("/proc/{}/ns/net", self.pid)
    }
}

impl Scene {
    fn with_one_address() -> Self {
        Self::new().set("rangeEnd", ONLY)
    }

    /// Joins the namespace at `netns` to the node by the veth `to-<name>`, with `address` up.
    fn wire(&self, name: &str, netns: &str, address: &str) {
        let ip = format!("nsenter --net={netns} ip");
        self.node.sh(&format!(
            "{ip} link add eth0 type veth peer name to-{name} netns 1
            {ip} address add {address} dev eth0"
        ));
    }

    /// A pod as `ptp` leaves it.
    fn start_wired(&self, name: &str) -> (Pod, String) {
        let (pod, address) = self.start(name);
        self.wire(name, &pod.path(), &address);
        (pod, address)
    }

    /// The kernel takes a dead namespace apart in the background.
    fn await_unwired(&self, name: &str) {
        let link = format!("to-{name}:");
        until("the veth goes", || {
            !read_in(&self.node, "/proc/1/net/dev").contains(&link)
        });
    }

    /// Ends a pod with no DEL.
    fn leak(&self, pod: &Pod) {
        pod.delete();
        self.await_unwired(&pod.name);
    }

    #[track_caller]
    fn assert_heals(&self, caller: Caller, address: &str) {
        assert_eq!(caller(self.net.add("heir")).run().address(), address);
    }

    /// One of the operator's commands, whose arguments are split at spaces.
    fn command(&self, arguments: &str) -> Program {
        let mut config = self.net.config.clone();
        config["type"] = "bridge".into();
        self.net.scratch_file("pods.conf", config.to_string());
        let command = podlease(arguments.split(' ')).arg("--conf-dir");
        let command = command.arg(self.net.scratch()).arg("--data-dir");
        command.arg(self.net.data_dir()).on(&self.node)
    }

    /// What `list` says of an address.
    #[track_caller]
    fn listed(&self, address: &str) -> Value {
        let list = self.command("list --json").run().ok().json();
        let mut rows = list.as_array().unwrap().iter();
        let row = rows.find(|row| row["address"] == address);
        row.cloned().unwrap_or_default()
    }

    fn remove_store(&self) {
        fs::remove_dir_all(self.net.data_dir()).unwrap();
    }
}
