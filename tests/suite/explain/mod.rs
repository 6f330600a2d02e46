//! `doctor` finds what stops pods, and calls a healthy node healthy. Where a real plugin can show
//! that a fault is one, the test has it do so.

mod bridge;
mod cluster_wide;
mod false_alarms;
mod files;
mod healthy;
mod ipv6;
mod lan;
mod numbers;
mod output;
mod policy;
mod requests;
mod routes;
mod subnet_files;
mod subnets;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Call, Node, Program, Reply, peer_dir, podlease, podlease_bin};

const CONF_DIR: &str = "/run/net.d";
const BIN_DIR: &str = "/run/bin";
const SUBNET: &str = "10.61.1.0/24";
/// Five addresses, .2 to .6.
const TINY: &str = "10.61.1.0/29";
const SUBNET_ENV: &str = "FLANNEL_NETWORK=10.61.0.0/16\nFLANNEL_SUBNET=10.61.1.1/24\n\
    FLANNEL_MTU=1450\nFLANNEL_IPMASQ=true\n";

/// A node with the reference plugins, and podlease under both its names.
struct Host {
    node: Node,
}

impl Host {
    fn new() -> Self {
        let node = Node::boot();
        let (peers, own) = (peer_dir(), podlease_bin());
        node.sh(&format!(
            "mkdir {CONF_DIR} {BIN_DIR}; cd {BIN_DIR}; ln -s {}/* .
            for name in podlease host-local; do ln -sf {} $name; done",
            peers.display(),
            own.display()
        ));
        Self { node }
    }

    /// With this as its only config.
    fn with(config: &Value) -> Self {
        let host = Self::new();
        host.configure("10-pods.conf", config);
        host
    }

    /// `file` is in the config directory, unless it is a whole path.
    fn configure(&self, file: &str, config: impl ToString) {
        let (path, text) = (Path::new(CONF_DIR).join(file), config.to_string());
        self.node.enter(|| {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, text).unwrap();
        });
    }

    /// Stands in for plugins that are only looked for, and not run.
    fn install(&self, plugins: &str) {
        let script = format!("for it in {plugins}; do ln -sf bridge {BIN_DIR}/$it; done");
        self.node.sh(&script);
    }

    /// flannel's plugin, and the file that its daemon writes.
    fn start_flannel(&self) {
        self.install("flannel");
        self.configure("/run/flannel/subnet.env", SUBNET_ENV);
    }

    /// A call to the config's main plugin for the pod `shop/<name>`.
    fn call(&self, verb: &str, config: &Value, name: &str) -> Call {
        let plugin = Path::new(BIN_DIR).join(config["type"].as_str().unwrap());
        let call = Call::new(verb, config.clone())
            .binary(plugin)
            .on(&self.node);
        let call = call.container(name).netns(format!("/run/netns/{name}"));
        call.for_pod("shop", name).env("CNI_PATH", BIN_DIR)
    }

    /// Starts a pod as a runtime does, which clears up after a failure.
    fn start(&self, config: &Value, name: &str) -> Reply {
        let pod = self.node.pod(name);
        let reply = self.call("ADD", config, name).run();
        if !reply.succeeded() {
            self.call("DEL", config, name).run();
            pod.delete();
        }
        reply
    }

    fn doctor(&self) -> Program {
        podlease(["doctor", "--conf-dir", CONF_DIR, "--bin-dir", BIN_DIR]).on(&self.node)
    }

    /// Leaves the network with no file, as Multus keeps its definitions in the API server.
    fn hide_config(&self) {
        self.install("cilium-cni");
        let cilium = json!({"cniVersion": "1.0.0", "name": "cilium", "type": "cilium-cni"});
        self.configure("10-pods.conf", cilium);
    }

    /// It also finds the networks that have no config.
    fn doctor_of_all_leases(&self) -> Program {
        self.doctor().args(["--data-dir", "/var/lib/cni/networks"])
    }

    /// Asserts that these are all the findings. A note's check has `note ` in front.
    #[track_caller]
    fn finds(&self, expected: &[&str]) -> Report {
        finds(self.doctor(), expected)
    }
}

#[track_caller]
fn finds(doctor: Program, expected: &[&str]) -> Report {
    let ran = doctor.arg("--json").run();
    let report = ran.json();
    let name = |it: &Value| {
        let lead = if it["severity"] == "note" {
            "note "
        } else {
            ""
        };
        format!("{lead}{}", it["check"].as_str().unwrap())
    };
    let found = Vec::from_iter(report["findings"].as_array().unwrap().iter().map(name));
    assert_eq!(found, expected, "{report:#}");
    ran.exits(match report["problems"] == 0 {
        true if report["networks"] == json!([]) => 2,
        is_fine => (!is_fine).into(),
    });
    Report(report["findings"].to_string())
}

/// The findings' text.
struct Report(String);

impl Report {
    #[track_caller]
    fn says(self, words: &str) -> Self {
        assert!(self.0.contains(words), "no {words:?} in {}", self.0);
        self
    }

    #[track_caller]
    fn never_says(self, words: &str) -> Self {
        assert!(!self.0.contains(words), "{words:?} in {}", self.0);
        self
    }

    /// The first command in the advice that starts so.
    #[track_caller]
    fn command(&self, start: &str) -> &str {
        let command = self.0.split('`').find(|it| it.starts_with(start));
        command.unwrap_or_else(|| panic!("no {start:?} in {}", self.0))
    }
}

/// A network whose gateway is the bridge cni0.
fn bridged(name: &str, subnet: &str) -> Value {
    json!({
        "cniVersion": "1.0.0", "name": name, "type": "bridge", "bridge": "cni0", "isGateway": true,
        "ipam": {"type": "host-local", "subnet": subnet},
    })
}

fn pods() -> Value {
    bridged("pods", SUBNET)
}

fn dual_stack() -> Value {
    let ranges = json!([[{"subnet": SUBNET}], [{"subnet": "fd00:61::/64"}]]);
    with(pods(), json!({"ipam": {"subnet": null, "ranges": ranges}}))
}

fn flannel() -> Value {
    let delegate = json!({"hairpinMode": true, "isDefaultGateway": true});
    json!({"cniVersion": "1.0.0", "name": "cbr0", "plugins": [
        {"type": "flannel", "delegate": delegate},
        {"type": "portmap", "capabilities": {"portMappings": true}},
    ]})
}

/// Merges `change` into a config. A null removes its key.
fn with(mut config: Value, change: Value) -> Value {
    for (key, value) in change.as_object().unwrap() {
        let old = config.as_object_mut().unwrap().remove(key);
        match (old, value) {
            (_, Value::Null) => {}
            (Some(old), Value::Object(_)) => config[key] = with(old, value.clone()),
            _ => config[key] = value.clone(),
        }
    }
    config
}

/// The same network as a `.conflist`, with these plugins after its own.
fn listed(config: &Value, more: &[&str]) -> Value {
    let mut plugins = vec![with(
        config.clone(),
        json!({"cniVersion": null, "name": null}),
    )];
    plugins.extend(more.iter().map(|it| json!({"type": it})));
    json!({"cniVersion": config["cniVersion"], "name": config["name"], "plugins": plugins})
}
