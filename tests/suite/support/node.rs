//! A private machine for one test: its own network, mounts, processes, `/run` and `/var/lib`.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::IpAddr;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::thread;

use nix::sched::{CloneFlags, setns, unshare};

use super::peers::search_path;
use super::{Program, subnets, tool};

/// The node's first process. It ends when its stdin closes, as it does however the test ends,
/// and the kernel then kills everything else in the node.
const INIT: &str = "
    mount -t tmpfs tmpfs /run
    mount -t tmpfs tmpfs /var/lib
    # Some CI systems keep the checkout there.
    case $PWD in /var/lib/*) mkdir -p \"$PWD\"; mount --no-canonicalize --rbind . \"$PWD\" ;; esac
    ip link set lo up
    echo up
    read -r _";

/// Needs `needs!(Node)`. A clone is the same node; it stops when the last one is dropped.
#[derive(Clone)]
pub struct Node(Arc<Machine>);

struct Machine {
    init: Child,
    namespaces: [File; 3],
}

impl Node {
    pub fn boot() -> Self {
        let mut init = Command::new(tool("unshare"))
            .args(["--net", "--mount", "--pid", "--mount-proc", "--kill-child"])
            .args(["sh", "-ec", INIT])
            .env("PATH", search_path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let said = BufReader::new(init.stdout.take().unwrap()).lines().next();
        assert!(said.is_some(), "the node did not boot");
        let namespaces = ["net", "pid_for_children", "mnt"]
            .map(|kind| File::open(format!("/proc/{}/ns/{kind}", init.id())).unwrap());
        Self(Arc::new(Machine { init, namespaces }))
    }

    /// Runs `work` on a thread that sees the node's files and network, and whose child processes
    /// live in the node. That thread cannot start threads, so use [`Program::on`] for programs.
    pub fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let entered = || {
            // A thread that shares its root directory may not change mount namespace.
            unshare(CloneFlags::CLONE_FS).unwrap();
            for namespace in &self.0.namespaces {
                setns(namespace, CloneFlags::empty()).unwrap();
            }
            work()
        };
        thread::scope(|scope| scope.spawn(entered).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// Runs a shell script in the node, asserts that it succeeds, and gives its stdout.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let shell = Program::new("/bin/sh").args(["-ec", script]);
        shell.on(self).run().ok().stdout
    }

    /// Makes a pod's network namespace, as a runtime does before ADD.
    pub fn pod(&self, name: &str) -> Pod {
        self.sh(&format!("ip netns add {name}"));
        Pod {
            node: self.clone(),
            name: name.into(),
        }
    }

    /// Puts an address, with or without a prefix length, on one of the node's own interfaces.
    /// The interface is made if need be.
    pub fn add_address(&self, ifname: &str, address: &str) {
        self.sh(&address_script("ip", ifname, address));
    }

    /// Ends every pod without a DEL, and gives the node a new boot id.
    pub fn reboot(&self) {
        self.sh("
            ip -all netns delete
            id=$(mktemp /run/boot_id.XXXXXX)
            cat /proc/sys/kernel/random/uuid >$id
            chmod 444 $id
            mount --bind $id /proc/sys/kernel/random/boot_id");
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        let _ = self.init.kill();
        let _ = self.init.wait();
    }
}

/// A named network namespace. It outlives this value: only `delete` and `reboot` end it.
#[derive(Clone)]
pub struct Pod {
    node: Node,
    pub name: String,
}

impl Pod {
    /// The value for `CNI_NETNS`.
    pub fn path(&self) -> String {
        format!("/run/netns/{}", self.name)
    }

    /// See [`Node::add_address`].
    pub fn add_address(&self, ifname: &str, address: &str) {
        let ip = format!("ip -n {}", self.name);
        self.node.sh(&address_script(&ip, ifname, address));
    }

    /// A program that runs in the pod's network namespace.
    pub fn program(&self, name: &str) -> Program {
        let wrapper = ["ip", "netns", "exec", &self.name];
        Program::new(tool(name)).under(wrapper).on(&self.node)
    }

    /// Removes the namespace without telling any plugin.
    pub fn delete(&self) {
        self.node.sh(&format!("ip netns delete {}", self.name));
    }
}

fn address_script(ip: &str, ifname: &str, address: &str) -> String {
    let bare: IpAddr = address.split('/').next().unwrap().parse().unwrap();
    assert!(
        !subnets::is_reserved(bare),
        "tests outside a node would see {address} in use: take another subnet"
    );
    let at_once = if bare.is_ipv6() { "nodad" } else { "" };
    format!(
        "{ip} link show dev {ifname} >/dev/null 2>&1 || {ip} link add {ifname} up type veth
        {ip} address add {address} dev {ifname} {at_once}"
    )
}
