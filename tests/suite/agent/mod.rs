//! The real `podlease-agent` in a node, beside stand-ins for the runtime and the API server.

mod condition;
mod cri;
mod evidence;
mod freeing;
mod leaks;
mod lost_mounts;
mod node_report;
mod partial_sight;
mod plugins;
mod reporting;
mod scale;
mod setup;
mod succession;

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::{fs, thread};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::api_server::{Cluster, State, node};
use crate::support::{Call, Network, Node, Plugin, Pod, Process, Program, agent_bin, eventually};
use cri::{Answer, Runtime};

const CONTAINERD: &str = "/run/containerd/containerd.sock";
const CONDITION: &str = "PodAddressesUnavailable";
const CONFIG: &str = "10-pods.conf";

/// Five addresses, .2 to .6.
const TINY: &str = "10.77.0.0/29";

/// The id of the pod's sandbox: its name in hex, padded to the 64 digits that runtimes give.
fn id_of(name: &str) -> String {
    let digits = String::from_iter(name.bytes().map(|byte| format!("{byte:02x}")));
    format!("{digits:0<64}")
}

/// The reverse of [`id_of`]. Any other id stands for itself.
fn name_of(id: &str) -> String {
    if id.len() != 64 {
        return id.into();
    }
    let bytes = (0..32).map(|at| u8::from_str_radix(&id[2 * at..][..2], 16).unwrap());
    String::from_utf8(bytes.take_while(|&byte| byte != 0).collect()).unwrap()
}

/// The node `me`, whose pod network is `pods`.
struct Site {
    node: Node,
    net: Network,
    cluster: Cluster,
}

impl Site {
    fn new(ipam: Value) -> Self {
        let host = Node::boot();
        let listener = host.enter(|| TcpListener::bind("127.0.0.1:0").unwrap());
        let site = Self {
            net: Network::on(&host, ipam),
            cluster: Cluster::at(listener, "127.0.0.1"),
            node: host,
        };
        site.node.sh(&format!(
            "mkdir /run/net.d /run/bin; ln -s {} /run/bin/podlease",
            Plugin::Podlease.path().display()
        ));
        site.configure(CONFIG, &site.net.config);
        site.register();
        site
    }

    fn register(&self) {
        let mut me = node(
            "me",
            1,
            json!({"taints": [{"key": "other", "effect": "NoExecute"}]}),
        );
        me["status"]["conditions"] = json!([{"type": "Ready", "status": "True"}]);
        self.cluster.state().put(me);
    }

    fn write(&self, path: &str, content: impl ToString) {
        let content = content.to_string();
        self.node.enter(|| fs::write(path, content).unwrap());
    }

    fn read(&self, path: &str) -> String {
        self.node
            .enter(|| fs::read_to_string(path).unwrap_or_default())
    }

    fn configure(&self, file: &str, config: impl ToString) {
        self.write(&format!("/run/net.d/{file}"), config);
    }

    fn name_host_local(&self, plugin: Plugin) {
        self.node.sh(&format!(
            "ln -sf {} /run/bin/host-local",
            plugin.path().display()
        ));
    }

    fn runtime(&self, sandboxes: &[&'static str]) -> Runtime {
        Runtime::serve(&self.node, CONTAINERD, Answer::List(sandboxes.into()))
    }

    /// An ADD as the kubelet's runtime makes it.
    fn add(&self, name: &str) -> Call {
        let id = id_of(name);
        let args = format!(
            "IgnoreUnknown=1;K8S_POD_NAMESPACE=shop;K8S_POD_NAME={name};K8S_POD_INFRA_CONTAINER_ID={id}"
        );
        self.net.add(&id).cni_args(args)
    }

    fn start_pod(&self, id: &str, plugin: Plugin) -> Pod {
        let pod = self.node.pod(id);
        for address in self.add(id).by(plugin).netns(pod.path()).run().addresses() {
            pod.add_address("eth0", &address);
        }
        pod
    }

    /// Puts into the runtime's cache what libcni would, with this among the arguments.
    fn cache(&self, network: &str, name: &str, argument: [&str; 2], list: Value) {
        self.cache_with(network, name, json!({"cniArgs": [argument]}), list);
    }

    fn cache_with(&self, network: &str, name: &str, mut entry: Value, list: Value) {
        use base64::prelude::{BASE64_STANDARD, Engine};
        let id = id_of(name);
        (entry["containerId"], entry["ifName"]) = (id.as_str().into(), "eth0".into());
        entry["networkName"] = network.into();
        entry["config"] = BASE64_STANDARD.encode(list.to_string()).into();
        self.node.sh("mkdir -p /var/lib/cni/results");
        self.write(&format!("/var/lib/cni/results/{network}-{id}-eth0"), entry);
    }

    fn owners(net: &Network) -> Vec<String> {
        let owner = |lease: String| name_of(lease.lines().next().unwrap());
        net.leases().into_values().map(owner).collect()
    }

    /// The name, time and content of everything in `dataDir`.
    fn fingerprint(&self) -> String {
        let data_dir = self.net.data_dir();
        self.node.sh(&format!(
            "find {} -printf '%p %i %T@ %C@\\n' -type f -exec cksum {{}} ';' | sort",
            data_dir.display()
        ))
    }

    /// With flags that are split at spaces, and no API server.
    fn program(&self, flags: &str) -> Program {
        Program::new(agent_bin("podlease-agent"))
            .args("--conf-dir /run/net.d --bin-dir /run/bin --listen 127.0.0.1:9756".split(' '))
            .args(flags.split_whitespace())
            .env("NODE_NAME", "me")
            .on(&self.node)
    }

    fn start(&self, program: Program) -> Agent<'_> {
        self.node.sh("rm -f /run/stdout /run/stderr");
        let redirected = ["sh", "-c", r#"exec "$@" >/run/stdout 2>/run/stderr"#, "sh"];
        Agent {
            process: program.under(redirected).spawn(),
            site: self,
        }
    }

    fn agent(&self, flags: &str) -> Agent<'_> {
        self.start(self.cluster.called_by(self.program(flags)))
    }

    #[track_caller]
    fn await_reason(&self, reason: &str) -> Value {
        self.cluster
            .await_state(reason, |state| condition(state)["reason"] == reason);
        condition(&self.cluster.state())
    }

    /// The `status` of the node's report, once `holds` of it.
    #[track_caller]
    fn await_report(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let status = |state: &State| Some(state.reports.as_ref()?.get("me")?["status"].clone());
        (self.cluster).await_state(what, |state| status(state).is_some_and(|own| holds(&own)));
        status(&self.cluster.state()).unwrap()
    }

    /// The message of each event with this reason, once there are so many.
    #[track_caller]
    fn await_events(&self, reason: &str, count: usize) -> Vec<String> {
        let messages = |state: &State| {
            let events = state.events.iter().filter(|it| it["reason"] == reason);
            Vec::from_iter(events.map(|it| it["message"].as_str().unwrap().to_owned()))
        };
        self.cluster
            .await_state(reason, |state| messages(state).len() >= count);
        messages(&self.cluster.state())
    }
}

fn condition(state: &State) -> Value {
    let conditions = state.node("me")["status"]["conditions"].clone();
    let mut all = conditions.as_array().unwrap().iter();
    all.find(|it| it["type"] == CONDITION).cloned().into()
}

struct Agent<'a> {
    site: &'a Site,
    process: Process,
}

impl Agent<'_> {
    fn log(&self) -> String {
        self.site.read("/run/stderr")
    }

    /// A round logs what it has found only once it is over.
    #[track_caller]
    fn await_log(&self, text: &str) {
        eventually(text, || self.log().contains(text));
    }

    /// Waits for two rounds in which it had the runtime's list, since one alone frees nothing.
    #[track_caller]
    fn await_sweep(&self) {
        self.await_log("the runtime lists its sandboxes");
        self.await_look();
    }

    #[track_caller]
    fn await_look(&self) {
        let last = || {
            let metrics = self.metrics();
            let mut samples = metrics.lines();
            samples
                .find(|line| line.starts_with("podlease_last_look"))
                .map(String::from)
        };
        let before = last();
        eventually("another look", || last() != before);
    }

    fn history(&self) -> Vec<Value> {
        let stdout = self.site.read("/run/stdout");
        let whole = stdout.split_inclusive('\n').filter(|it| it.ends_with('\n'));
        whole.map(|it| serde_json::from_str(it).unwrap()).collect()
    }

    /// The status and the body.
    fn get(&self, path: &str) -> (u16, String) {
        self.await_log("listening on");
        let mut stream = self
            .site
            .node
            .enter(|| TcpStream::connect("127.0.0.1:9756").unwrap());
        let request = format!("GET {path} HTTP/1.1\r\nHost: me\r\n\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        let body = answer.split_once("\r\n\r\n").unwrap().1;
        (answer[9..12].parse().unwrap(), body.to_owned())
    }

    /// Once it has looked.
    fn metrics(&self) -> String {
        eventually("the first look", || self.get("/readyz").0 == 200);
        self.get("/metrics").1
    }

    #[track_caller]
    fn shows(&self, sample: &str) {
        let metrics = self.metrics();
        assert!(
            metrics.lines().any(|it| it == sample),
            "no {sample} in:\n{metrics}"
        );
    }

    #[track_caller]
    fn await_sample(&self, sample: &str) {
        eventually(sample, || self.metrics().lines().any(|line| line == sample));
    }

    /// Gives its log.
    #[track_caller]
    fn stop(self) -> String {
        self.process.signal(Signal::SIGTERM);
        self.process.wait().ok();
        self.site.read("/run/stderr")
    }
}

/// The agent takes its time, so the cases of one test run side by side.
fn side_by_side<T: Send>(cases: impl IntoIterator<Item = T>, test: impl Fn(T) + Sync) {
    thread::scope(|scope| {
        for case in cases {
            scope.spawn(|| test(case));
        }
    });
}
