//! The operator's commands. Every test runs in a node, whose defaults are not the machine's.

mod discovery;
mod doctor;
mod gc;
mod history;
mod list;
mod manners;
mod metrics;
mod names;
mod refusals;
mod release;
mod shortage;
mod terminal;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Network, Node, Plugin, Pod, Program, podlease};

/// Five addresses, .2 to .6.
const TINY: &str = "10.77.0.0/29";
const V4: &str = "10.77.0.0/24";
const V6: &str = "fd00:77::/64";

/// Runs a command that can find namespaces, but not enter them. Needs `Tool("setpriv")`.
const KEPT_OUT: [&str; 2] = ["setpriv", "--bounding-set=-sys_admin"];

/// Runs a command as in a container that has the leases mounted, and nothing else of the node's.
const IN_CONTAINER: [&str; 9] = [
    "unshare",
    "--net",
    "--pid",
    "--fork",
    "--mount-proc",
    "sh",
    "-ec",
    r#"mount -t tmpfs tmpfs /run; exec "$@""#,
    "sh",
];

/// A node with one bridge network, whose config is in a directory of its own.
struct Site {
    node: Node,
    net: Network,
}

impl Site {
    fn new(ipam: Value) -> Self {
        let node = Node::boot();
        let mut net = Network::on(&node, ipam);
        net.config["type"] = "bridge".into();
        net.config["isGateway"] = true.into();
        let site = Self { node, net };
        fs::create_dir(site.conf_dir()).unwrap();
        site.configure(&site.net);
        site
    }

    fn with_subnet(subnet: &str) -> Self {
        Self::new(json!({"subnet": subnet}))
    }

    fn dual_stack() -> Self {
        Self::new(json!({"ranges": [[{"subnet": V4}], [{"subnet": V6}]]}))
    }

    fn conf_dir(&self) -> PathBuf {
        self.net.scratch().join("net.d")
    }

    fn configure(&self, net: &Network) {
        let file = self.conf_dir().join(format!("{}.conf", net.name()));
        fs::write(file, net.config.to_string()).unwrap();
    }

    /// Changes the config, for later calls and in its file.
    fn edit(&mut self, change: impl FnOnce(&mut Value)) {
        change(&mut self.net.config);
        self.configure(&self.net);
    }

    /// Adds a network in the same `dataDir`.
    fn second(&self, subnet: &str) -> Network {
        let mut other = self.net.clone();
        other.config["name"] = "second".into();
        other.config["bridge"] = "cni1".into();
        other.config["ipam"]["subnet"] = subnet.into();
        self.configure(&other);
        other
    }

    /// A command, whose arguments are split at spaces.
    fn podlease(&self, arguments: &str) -> Program {
        let command = podlease(arguments.split(' ')).arg("--conf-dir");
        command.arg(self.conf_dir()).on(&self.node)
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        self.podlease(arguments).arg("--json").run().ok().json()
    }

    /// Starts the pod `shop/<name>`, whose container is `id-<name>`, and puts its addresses up.
    fn start(&self, name: &str, plugin: Plugin) -> Pod {
        let pod = self.node.pod(name);
        let add = self.net.add(&format!("id-{name}")).by(plugin);
        for address in add
            .netns(pod.path())
            .for_pod("shop", name)
            .run()
            .addresses()
        {
            pod.add_address("eth0", &address);
        }
        pod
    }

    /// Leases .2 to a live pod, .3 to one that is gone, and .4 with no evidence.
    fn one_of_each_state(&self) {
        self.start("web", Plugin::Podlease);
        self.start("gone", Plugin::Podlease).delete();
        self.net.add("id-vague").run().ok();
    }

    /// Sets the time of every lease file, to a date that `touch` understands.
    fn date_leases(&self, date: &str) {
        let dir = self.net.lease_dir();
        self.node
            .sh(&format!("touch -d '{date}' {}/10.*", dir.display()));
    }

    /// The name, time and content of everything in `dataDir`.
    fn fingerprint(&self) -> String {
        self.node.sh(&format!(
            "cd {}; find . -path './data*' -printf '%p %i %m %T@ %C@\\n' -type f -exec cksum {{}} ';' | sort",
            self.net.scratch().display()
        ))
    }
}

/// The values of `keys` in each object of an array, joined by spaces.
fn columns(rows: &Value, keys: &[&str]) -> Vec<String> {
    let cell = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let line = |row: &Value| {
        let cells: Vec<_> = keys.iter().map(|key| cell(&row[key])).collect();
        cells.join(" ")
    };
    rows.as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
