//! A cluster-wide pool beside Whereabouts, on one real API server, with ten nodes and their agents.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Barrier;
use std::time::Duration;
use std::{env, thread};

use nix::sched::{CloneFlags, setns, unshare};
use serde_json::{Map, Value, json};

use crate::NETNS;
use crate::harness::{Network, Program, Samples, finish, ip};

const NODES: usize = 10;
const CALLS: usize = 200;
const BURSTS: usize = 5;
const BURST_SIZE: usize = 100;
const LEAKS: usize = 5;
const IDLE: Duration = Duration::from_secs(60);
/// For the work that follows a call, so that it is not counted against the next part.
const SETTLING: Duration = Duration::from_secs(2);

const CLAIM_KINDS: &[&str] = &["addressclaims", "ippools", "overlappingrangeipreservations"];
const KUBECONFIG: &str = "/run/api/kubeconfig";
const POOLS: &str = "/apis/whereabouts.cni.cncf.io/v1alpha1/namespaces/kube-system/ippools";

/// An agent in a mount namespace of its own.
struct Node(Child);

impl Node {
    fn start(index: usize) -> Self {
        let name = format!("node{index}");
        api(
            "POST",
            "/api/v1/nodes",
            &json!({"metadata": {"name": name}}),
        );
        let script = "mount -t tmpfs tmpfs /run/podlease; exec \"$@\"";
        let agent = Command::new("unshare")
            .args(["--mount", "--propagation=slave", "sh", "-ec", script, "sh"])
            .arg(Program::Podlease.path().with_file_name("podlease-agent"))
            .args([
                "--cluster-pools",
                "--conf-dir=/run/podlease",
                "--node-name",
                &name,
            ])
            .arg(format!("--listen=127.0.0.1:{}", 9800 + index))
            .env("KUBECONFIG", KUBECONFIG)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        Self(agent.unwrap())
    }

    fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let mounts = File::open(format!("/proc/{}/ns/mnt", self.0.id())).unwrap();
        let entered = || {
            unshare(CloneFlags::CLONE_FS).unwrap();
            setns(&mounts, CloneFlags::empty()).unwrap();
            work()
        };
        thread::scope(|scope| scope.spawn(entered).join().unwrap())
    }

    /// Without the looks that it runs.
    fn peak(&self) -> String {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        crate::harness::largest(line.unwrap().split_whitespace().next().unwrap().parse())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// One of the two programs, each of which has addresses of its own.
struct Allocator {
    whereabouts: Option<PathBuf>,
}

impl Allocator {
    fn subnet(&self, index: usize, prefix: u8) -> String {
        format!(
            "{}.{index}.0.0/{prefix}",
            10 + u8::from(self.whereabouts.is_some())
        )
    }

    fn network(&self, index: usize, prefix: u8) -> Network {
        let mut ipam =
            json!({"range": self.subnet(index, prefix), "network_name": format!("net{index}")});
        match &self.whereabouts {
            None => Network::new(Program::Podlease, ipam),
            Some(program) => {
                ipam["configuration_path"] = "/run/api/whereabouts.conf".into();
                Network::of_other(program, "whereabouts", ipam)
            }
        }
    }

    fn calls(&self) -> usize {
        if self.whereabouts.is_some() {
            CALLS / 10
        } else {
            CALLS
        }
    }

    /// The times of ADD and of DEL, the requests for each ADD, and the times of a node-local DEL.
    fn one_by_one(
        &self,
        nodes: &[Node],
        index: usize,
        held: usize,
    ) -> (Samples, Samples, f64, Samples) {
        let prefix = if held == 0 { 24 } else { 16 };
        self.fill(&nodes[1], index, held);
        let network = self.network(index, prefix);
        let local = Network::new(Program::Podlease, json!({"subnet": "12.0.0.0/24"}));
        nodes[0].enter(|| {
            let [mut add, mut del, mut local_del]: [Samples; 3] = Default::default();
            let pods = || held + 1..=held + self.calls();
            // The agent has then served the pool.
            network.call("ADD", held, NETNS);
            pods().for_each(|pod| drop(local.call("ADD", pod, NETNS)));
            thread::sleep(SETTLING);
            let before = requests();
            pods().for_each(|pod| drop(add.time(|| network.call("ADD", pod, NETNS))));
            let each = (requests() - before) as f64 / self.calls() as f64;
            for pod in pods() {
                local_del.time(|| local.call("DEL", pod, NETNS));
                del.time(|| network.call("DEL", pod, NETNS));
            }
            thread::sleep(SETTLING);
            (add, del, each, local_del)
        })
    }

    fn fill(&self, node: &Node, index: usize, held: usize) {
        if self.whereabouts.is_none() {
            let network = self.network(index, 16);
            node.enter(|| (0..held).for_each(|pod| drop(network.call("ADD", pod, NETNS))));
            // Or the agent would write its leases again.
            std::mem::forget(network);
        } else if held > 0 {
            // Its own ADDs would take hours.
            let entry = |pod: usize| {
                let podref = format!("default/web-5d4f8c7b9-{pod:05}");
                (
                    (pod + 1).to_string(),
                    json!({"id": format!("{pod:064x}"), "podref": podref, "ifname": "eth0"}),
                )
            };
            let range = self.subnet(index, 16);
            let pool = json!({
                "apiVersion": "whereabouts.cni.cncf.io/v1alpha1", "kind": "IPPool",
                "metadata": {"name": format!("net{index}-{}", range.replace('/', "-"))},
                "spec": {"range": range, "allocations": Map::from_iter((0..held).map(entry))},
            });
            api("POST", POOLS, &pool);
        }
    }

    /// Each is on a range that no agent has served. Also gives the requests for each burst.
    fn bursts(&self, nodes: &[Node]) -> (Samples, u64) {
        let (mut samples, before) = (Samples::default(), requests());
        for burst in 0..BURSTS {
            let networks = Vec::from_iter(nodes.iter().map(|_| self.network(100 + burst, 24)));
            let barrier = Barrier::new(NODES + 1);
            thread::scope(|scope| {
                for (index, (node, network)) in nodes.iter().zip(&networks).enumerate() {
                    let (barrier, first) = (&barrier, 10_000 + burst * BURST_SIZE + index);
                    let pods = (first..).step_by(NODES).take(BURST_SIZE / NODES);
                    scope.spawn(move || {
                        node.enter(|| {
                            barrier.wait();
                            let calls =
                                Vec::from_iter(pods.map(|pod| network.start("ADD", pod, NETNS)));
                            calls.into_iter().for_each(|call| drop(finish(call)));
                            barrier.wait();
                        })
                    });
                }
                barrier.wait();
                samples.time(|| barrier.wait());
            });
            std::mem::forget(networks);
            thread::sleep(SETTLING);
        }
        (samples, (requests() - before) / BURSTS as u64)
    }
}

pub fn run() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut server = Command::new(repository.join("scripts/api-server.sh"));
    server
        .arg("/run/api")
        .arg(repository.join("tests/fixtures/whereabouts-crds.yaml"));
    assert!(server.status().unwrap().success());
    let flat = json!({"datastore": "kubernetes", "kubernetes": {"kubeconfig": KUBECONFIG}, "log_level": "error"});
    fs::write("/run/api/whereabouts.conf", flat.to_string()).unwrap();
    fs::create_dir_all("/run/podlease").unwrap();
    let nodes = Vec::from_iter((0..NODES).map(Node::start));
    thread::sleep(3 * SETTLING);

    let ours = Allocator { whereabouts: None };
    let theirs = env::var_os("BENCH_WHEREABOUTS").map(|path| Allocator {
        whereabouts: Some(path.into()),
    });
    println!("\n| A cluster-wide pool | podlease | Whereabouts | Speed-up |\n|---|---|---|---|");
    let row = |label: &str, ours: &Samples, theirs: Option<&Samples>| {
        let none = Samples::default();
        let theirs = theirs.unwrap_or(&none);
        println!(
            "| {label} | {ours} | {theirs} | {} |",
            theirs.ratio_to(ours)
        );
    };
    let count = |label: &str, ours: f64, theirs: Option<f64>| {
        let theirs = theirs.map_or("-".to_owned(), |count| format!("{count:.1}"));
        println!("| {label} | {ours:.1} | {theirs} | |");
    };
    let both = |index, held| {
        let own = ours.one_by_one(&nodes, index, held);
        (
            own,
            theirs
                .as_ref()
                .map(|theirs| theirs.one_by_one(&nodes, index, held)),
        )
    };
    let ((add, del, each, local_del), other) = both(0, 0);
    row("ADD", &add, other.as_ref().map(|other| &other.0));
    count("Its requests", each, other.as_ref().map(|other| other.2));
    row("DEL", &del, other.as_ref().map(|other| &other.1));
    let own = ours.bursts(&nodes);
    let other = theirs.as_ref().map(|theirs| theirs.bursts(&nodes));
    row(
        &format!("{BURST_SIZE} ADDs at once from {NODES} nodes"),
        &own.0,
        other.as_ref().map(|other| &other.0),
    );
    count(
        "Their requests",
        own.1 as f64,
        other.map(|other| other.1 as f64),
    );
    let mut growth = Vec::new();
    for (index, held) in [(1, 1_000), (2, 5_000)] {
        let (own, other) = both(index, held);
        row(
            &format!("ADD with {held} held"),
            &own.0,
            other.as_ref().map(|other| &other.0),
        );
        growth.push(own.0.ratio_to(&add));
    }
    row("A leak serves another node", &leaks(&nodes), None);

    println!(
        "\nADD with 1000 and 5000 held ÷ on an empty pool: {}",
        growth.join(", ")
    );
    println!(
        "DEL ÷ a node-local DEL of {local_del}: {}",
        del.ratio_to(&local_del)
    );
    println!(
        "Peak of an agent that knows 6000 claims: {}",
        nodes[0].peak()
    );
    println!("Peak of the agent that holds them: {}", nodes[1].peak());
    thread::sleep(SETTLING);
    // The API server renews Leases of its own.
    let before = requests_for(CLAIM_KINDS);
    thread::sleep(IDLE);
    println!(
        "Requests of {NODES} idle agents in {IDLE:?}: {}",
        requests_for(CLAIM_KINDS) - before
    );
}

/// The pod dies just after its ADD, and the other node tries again as soon as it is refused.
fn leaks(nodes: &[Node]) -> Samples {
    let network = || Network::new(Program::Podlease, json!({"range": "13.0.0.1/32"}));
    let (one, other) = (network(), network());
    let mut samples = Samples::default();
    for pod in 0..LEAKS {
        ip(&[], "netns add dying");
        let is_served = |network: &Network, netns| {
            thread::sleep(Duration::from_millis(100));
            network.start("ADD", pod, netns).wait().unwrap().success()
        };
        nodes[2].enter(|| while !is_served(&one, "dying") {});
        ip(&[], "netns delete dying");
        nodes[3].enter(|| {
            samples.time(|| while !is_served(&other, NETNS) {});
            other.call("DEL", pod, NETNS);
        });
    }
    samples
}

/// How many the server has answered for either program, apart from watches and reports.
fn requests() -> u64 {
    requests_for(&[CLAIM_KINDS, &["leases", "pods"]].concat())
}

fn requests_for(kinds: &[&str]) -> u64 {
    let is_counted = |line: &&str| {
        line.starts_with("apiserver_request_total{")
            && !line.contains("verb=\"WATCH\"")
            && kinds
                .iter()
                .any(|kind| line.contains(&format!("resource=\"{kind}\"")))
    };
    let metrics = api("GET", "/metrics", &Value::Null);
    let count = |line: &str| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
    metrics.lines().filter(is_counted).map(count).sum()
}

fn api(method: &str, path: &str, body: &Value) -> String {
    fs::write("/run/api/body", body.to_string()).unwrap();
    let curl = Command::new("curl")
        .args([
            "-fsS",
            "--noproxy",
            "*",
            "--cacert",
            "/run/api/ca",
            "-X",
            method,
        ])
        .args([
            "-H",
            "Authorization: Bearer admin",
            "-H",
            "Content-Type: application/json",
        ])
        .args([
            "--data-binary",
            "@/run/api/body",
            &format!("https://127.0.0.1:6443{path}"),
        ])
        .stdout(Stdio::piped())
        .spawn();
    String::from_utf8(finish(curl.unwrap())).unwrap()
}
