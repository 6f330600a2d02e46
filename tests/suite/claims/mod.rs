//! Cluster-wide pools and claims: the real plugin and agents on several nodes, with a real API server.

mod config;
mod dead_nodes;
mod faults;
mod pools;
mod repair;
mod server;
mod shares;
mod socket;
mod stored_format;
mod whereabouts;

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{Call, Node, Process, Program, agent_bin, eventually, podlease, tool};
use server::{CLAIMS, Link, Server};

const SOCKET: &str = "/run/podlease/agent.sock";
const STORE: &str = "/var/lib/cni/networks";

/// A test's own address space and nodes, in a server that other tests may use too.
struct Segment {
    server: Server,
    name: String,
    config: Value,
}

fn one_address() -> Value {
    json!({"range": "10.62.0.0/24", "range_start": "10.62.0.30", "range_end": "10.62.0.30"})
}

impl Segment {
    fn new(ipam: Value) -> Self {
        Self::on(Server::shared(), ipam)
    }

    fn on(server: Server, ipam: Value) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("net{}", COUNT.fetch_add(1, Ordering::Relaxed));
        Self::named(name, server, ipam)
    }

    fn named(name: String, server: Server, mut ipam: Value) -> Self {
        ipam["type"] = "podlease".into();
        if ipam.get("perNode").is_none() {
            ipam["network_name"] = name.as_str().into();
        }
        let config = json!({"cniVersion": "1.1.0", "name": name, "type": "macvlan", "ipam": ipam});
        Self {
            server,
            name,
            config,
        }
    }

    /// Each has an agent, and the podCIDR 10.244.N.0/24, where N counts from 0.
    fn members<const N: usize>(&self) -> [Member<'_>; N] {
        std::array::from_fn(|index| {
            let mut member = self.member(index);
            member.start_agent("");
            member
        })
    }

    /// With no agent yet.
    fn member(&self, index: usize) -> Member<'_> {
        let (node, name) = (Node::boot(), format!("{}-n{index}", self.name));
        node.sh(&format!(
            "mount -t tmpfs tmpfs /etc; echo machine-of-{name} >/etc/machine-id
            mkdir /run/podlease /run/net.d; echo 10.244.{index}.0/24 >/run/podlease/pod-cidrs"
        ));
        node.reboot();
        let member = Member {
            segment: self,
            link: self.server.link_to(&node),
            node,
            name,
            agent: None,
        };
        let object = json!({"metadata": {"name": member.name}, "status": member.status(true)});
        self.server.change("POST", "/api/v1/nodes", object);
        member
    }

    fn claims(&self) -> Vec<Value> {
        let path = format!(
            "{CLAIMS}?labelSelector=podlease.io/network-name%3D{}",
            self.name
        );
        self.server.get(&path)["items"].as_array().unwrap().clone()
    }

    /// Each as its address and its pod's name, or "free".
    fn holders(&self) -> Vec<String> {
        let words = |claim: &Value| {
            let (address, pod) = (
                &claim["spec"]["address"],
                &claim["spec"]["holder"]["pod"]["name"],
            );
            format!(
                "{} {}",
                address.as_str().unwrap(),
                pod.as_str().unwrap_or("free")
            )
        };
        self.claims().iter().map(words).collect()
    }

    #[track_caller]
    fn await_holders(&self, expected: &[&str]) {
        slowly(&format!("the claims {expected:?}"), || {
            self.holders() == expected
        });
    }

    fn delete_claim(&self, address: &str) {
        let path = format!("{CLAIMS}/{}-{address}", self.name);
        self.server.change("DELETE", &path, Value::Null);
    }
}

/// For what takes a program to find out.
#[track_caller]
fn slowly(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || {
        holds() || {
            std::thread::sleep(Duration::from_millis(250));
            false
        }
    });
}

struct Member<'a> {
    segment: &'a Segment,
    node: Node,
    name: String,
    link: Link,
    agent: Option<Process>,
}

impl Member<'_> {
    fn status(&self, is_ready: bool) -> Value {
        let boot = self.node.sh("cat /proc/sys/kernel/random/boot_id");
        let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "Unknown" }});
        json!({"nodeInfo": {"bootID": boot.trim()}, "conditions": [ready]})
    }

    fn patch_node(&self, subresource: &str, patch: Value) {
        let path = format!("/api/v1/nodes/{}{subresource}", self.name);
        self.segment.server.change("PATCH", &path, patch);
    }

    /// In the place of the agent. Flags are split at spaces.
    fn start_program(&mut self, flags: &str) {
        self.agent = Some(
            Program::new(agent_bin("podlease-agent"))
                .args(flags.split_whitespace())
                .args(["--listen", "127.0.0.1:9756"])
                .env("KUBECONFIG", "/run/api/kubeconfig")
                .under([
                    "sh",
                    "-c",
                    r#"exec "$@" >>/run/stdout 2>>/run/stderr"#,
                    "sh",
                ])
                .on(&self.node)
                .spawn(),
        );
    }

    fn start_agent(&mut self, flags: &str) {
        let name = &self.name;
        self.start_program(&format!(
            "--cluster-pools --conf-dir /run/net.d --node-name {name} {flags}"
        ));
        self.await_sample("podlease_claims_watched 1");
    }

    fn stop_agent(&mut self, signal: Signal) {
        let agent = self.agent.take().unwrap();
        agent.signal(signal);
        agent.wait();
    }

    fn metrics(&self) -> String {
        let curl = Program::new(tool("curl")).args(["-s", "127.0.0.1:9756/metrics"]);
        curl.on(&self.node).run().stdout
    }

    #[track_caller]
    fn await_sample(&self, sample: &str) {
        slowly(sample, || self.metrics().lines().any(|line| line == sample));
    }

    /// Waits until the agent has begun and ended a look at the node.
    fn await_look(&self) {
        let last = || {
            let metrics = self.metrics();
            let line = metrics
                .lines()
                .find(|line| line.starts_with("podlease_last_look"));
            line.map(String::from)
        };
        for _ in 0..2 {
            let before = last();
            slowly("another look", || last() != before);
        }
    }

    /// The sandbox `web.2` is the pod `web`'s.
    fn call(&self, verb: &str, sandbox: &str) -> Call {
        Call::new(verb, self.segment.config.clone())
            .container(sandbox)
            .netns(format!("/run/netns/{sandbox}"))
            .for_pod("shop", sandbox.split('.').next().unwrap())
            .on(&self.node)
    }

    /// Makes the sandbox first.
    fn add(&self, sandbox: &str) -> Call {
        self.node.sh(&format!(
            "[ -e /run/netns/{sandbox} ] || ip netns add {sandbox}"
        ));
        self.call("ADD", sandbox)
    }

    #[track_caller]
    fn start(&self, sandbox: &str) -> String {
        self.add(sandbox).run().address()
    }

    /// The sandbox stays, so that only the DEL can return the claim.
    #[track_caller]
    fn del(&self, sandbox: &str) {
        self.call("DEL", sandbox).run().ok();
    }

    fn kill(&self, sandbox: &str) {
        self.node.sh(&format!("ip netns delete {sandbox}"));
    }

    fn leased(&self) -> Vec<String> {
        let directory = format!("{STORE}/{}", self.segment.name);
        let list = || {
            let entries = fs::read_dir(&directory).into_iter().flatten();
            Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()))
        };
        let mut names = self.node.enter(list);
        names.retain(|name| name.parse::<std::net::IpAddr>().is_ok());
        names.sort();
        names
    }

    fn command(&self, words: &str) -> Program {
        podlease(words.split(' '))
            .args(["--data-dir", STORE])
            .on(&self.node)
    }
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.node.enter(|| fs::read_to_string("/run/stderr"));
            eprintln!("the log of {}:\n{}", self.name, log.unwrap_or_default());
        }
    }
}
