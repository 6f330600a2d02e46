//! The nodes on which the pages' commands are run.

use std::fs;
use std::hash::Hasher;

use serde_json::{Value, json};
use siphasher::sip::SipHasher13;

use super::page::Page;
use crate::support::{Call, Node, Program, Reply, peer_dir, podlease_bin, repo_path};

/// Stands in for a checkout, and is where commands are typed.
const HOME: &str = "/run/checkout";
const LEASES: &str = "/var/lib/cni/networks/pods";
const HISTORY: &str = "/var/lib/cni/networks/.podlease/pods/v1/history";

/// The pages use the real paths, so the node gets its own `/etc/cni` and `/opt/cni`. An overlay
/// takes the mount points, which the machine may lack and must not be given.
const DISK: &str = r#"
    for dir in /etc /opt; do
        scratch=/run/overlay$dir
        mkdir -p $scratch/upper $scratch/work
        mount -t overlay -o lowerdir=$dir,upperdir=$scratch/upper,workdir=$scratch/work overlay $dir
        mkdir -p $dir/cni
        mount -t tmpfs tmpfs $dir/cni
    done
    mkdir -p /etc/cni/net.d /opt/cni/bin /var/lib/cni/results /run/sandboxes
    cp /run/peers/* /opt/cni/bin"#;

/// The two scripts that have built this suite and are running it cannot be run from it.
const STAND_INS: [(&str, &str); 3] = [
    (
        "dist/bin/crictl",
        r#"[ "$*" = "pods -q" ] && ls -1 /run/sandboxes"#,
    ),
    ("scripts/build.sh", r#"[ "$*" = --plugin ]"#),
    ("scripts/test.sh", "[ $# = 0 ]"),
];

pub struct Scene {
    node: Node,
    config: Value,
}

impl Scene {
    pub fn set(name: &str) -> Self {
        let mut scene = Self::with_host_local();
        match name {
            "checkout" => {}
            "leaky" => scene.leak_under_host_local(),
            "healed" => scene.heal_a_leak(),
            "mixed" => scene.have_one_of_each_state(),
            "full" => scene.refuse_a_pod(),
            "share" => scene.join_the_secondary_network(),
            _ => panic!("there is no scene {name}"),
        }
        scene
    }

    /// The exit status, and both streams as a terminal of 100 columns shows them.
    pub fn type_in(&self, command: &str) -> (i32, String) {
        let script = format!("stty cols 100 rows 24; cd {HOME}; PATH=$PWD/dist/bin:$PATH");
        let script = format!(r#"{script}; bash -euo pipefail -c "$TYPED""#);
        let terminal = Program::new("script").args(["-qec", &script, "/dev/null"]);
        let terminal = terminal.env("TYPED", command).env("NO_COLOR", "1");
        let ran = terminal.env("TZ", "UTC").on(&self.node).run();
        (ran.status.code().unwrap(), ran.stdout.replace('\r', ""))
    }

    /// Its pod network has five addresses.
    fn with_host_local() -> Self {
        let node = Node::boot();
        let [own, peers, root] = [podlease_bin(), peer_dir(), repo_path("")];
        let [own, peers, root] = [own.display(), peers.display(), root.display()];
        node.sh(&format!(
            "mkdir -p {HOME}/scripts {HOME}/dist/bin /run/peers; cd {HOME}
            cp '{own}' dist/bin/podlease
            cp '{root}/scripts/demo.sh' scripts
            cp '{root}/tests/fixtures/audit/kubectl-get.json' cluster.json
            for name in bridge macvlan loopback host-local; do cp '{peers}'/$name /run/peers; done
            {DISK}"
        ));
        let ipam = json!({"type": "host-local", "subnet": "10.244.1.0/29"});
        let config = json!({
            "cniVersion": "1.0.0", "name": "pods", "type": "bridge", "isGateway": true, "ipam": ipam,
        });
        let scene = Self { node, config };
        scene.write("/etc/cni/net.d/10-pods.conf", &scene.config);
        for (path, body) in STAND_INS {
            scene.write(&format!("{HOME}/{path}"), format!("#!/bin/sh\n{body}\n"));
            scene.node.sh(&format!("chmod +x {HOME}/{path}"));
        }
        scene
    }

    fn leak_under_host_local(&self) {
        self.start(&["web-0", "db-0", "report-1", "report-2", "report-3"]);
        for pod in ["report-1", "report-2", "report-3"] {
            self.leak(pod);
        }
        self.node
            .sh(&format!("touch -d '3 hours ago' {LEASES}/10.*"));
    }

    fn heal_a_leak(&self) {
        self.swap();
        self.start(&["web-0", "db-0", "web-1", "web-2", "web-3"]);
        self.leak("db-0");
        self.start(&["api-0"]);
    }

    fn have_one_of_each_state(&self) {
        self.start(&["report-1"]);
        self.leak("report-1");
        self.node
            .sh(&format!("touch -d '12 days ago' {LEASES}/10.*"));
        self.swap();
        self.start(&["api-0", "web-0", "db-0"]);
        self.leak("db-0");
        self.call("DEL", "api-0").ok();
        self.node.sh(&format!("ip netns delete {}", netns("api-0")));
        // 09:15:40 to 14:02:31 on 2 January 2026.
        self.backdate("api-0", 1_767_345_340_000, 1_767_362_551_000);
    }

    fn refuse_a_pod(&self) {
        self.swap();
        self.start(&["web-0", "web-1", "web-2", "web-3", "web-4"]);
        self.node.pod(&netns("api-0"));
        for _ in 0..3 {
            self.call("ADD", "api-0").failure();
            self.call("DEL", "api-0").ok();
        }
    }

    /// With the config that the guide gives to Multus.
    fn join_the_secondary_network(&mut self) {
        let blocks = Page::read("docs/pools.md").blocks;
        let ipam: Value = serde_json::from_str(&blocks[0].text).unwrap();
        self.config = json!({
            "cniVersion": "1.0.0", "name": "storage", "type": "macvlan", "master": "eth1", "ipam": ipam,
        });
        self.swap();
        self.node
            .sh("ip link add eth1 up type veth; mkdir /run/podlease");
        self.write("/run/podlease/pod-cidrs", "10.244.7.0/24\n");
        self.start(&["db-0"]);
    }

    fn swap(&self) {
        assert_eq!(self.type_in("podlease install --as-host-local").0, 0);
    }

    /// As a runtime does, which also keeps a list of sandboxes and a cache of their ADDs.
    fn start(&self, pods: &[&str]) {
        for pod in pods {
            let (id, name) = (sandbox_id(pod), self.config["name"].as_str().unwrap());
            self.node.pod(&netns(pod));
            self.call("ADD", pod).ok();
            let saved = json!({
                "containerId": id, "ifName": "eth0", "networkName": name, "config": "",
                "cniArgs": [["K8S_POD_NAMESPACE", "shop"], ["K8S_POD_NAME", pod]],
            });
            self.write(&format!("/var/lib/cni/results/{name}-{id}-eth0"), saved);
            self.write(&format!("/run/sandboxes/{id}"), "");
        }
    }

    /// The runtime forgets the pod, and sends no DEL.
    fn leak(&self, pod: &str) {
        let (netns, id) = (netns(pod), sandbox_id(pod));
        self.node.sh(&format!(
            "ip -n {netns} link delete eth0; ip netns delete {netns}; rm /run/sandboxes/{id}"
        ));
    }

    fn call(&self, verb: &str, pod: &str) -> Reply {
        let plugin = format!("/opt/cni/bin/{}", self.config["type"].as_str().unwrap());
        let call = Call::new(verb, self.config.clone()).binary(plugin);
        let call = call.container(sandbox_id(pod)).for_pod("shop", pod);
        let call = call.netns(format!("/run/netns/{}", netns(pod)));
        call.env("CNI_PATH", "/opt/cni/bin").on(&self.node).run()
    }

    /// Moves the lease and the release of a pod, so that a page can ask about a fixed time.
    fn backdate(&self, pod: &str, from: u64, until: u64) {
        let history = self.node.sh(&format!("cat {HISTORY}"));
        let moved = |line: &str| {
            let event: Value = serde_json::from_str(line).unwrap();
            let mut line = format!("{line}\n");
            if event["pod"]["name"] == pod {
                let time = if event["action"] == "lease" {
                    from
                } else {
                    until
                };
                for (key, time) in [("time", time), ("since", from)] {
                    let field = |value: &Value| format!("\"{key}\":{value}");
                    line = line.replace(&field(&event[key]), &field(&time.into()));
                }
            }
            line
        };
        self.write(HISTORY, String::from_iter(history.lines().map(moved)));
    }

    fn write(&self, path: &str, content: impl ToString) {
        let content = content.to_string();
        self.node.enter(|| fs::write(path, content).unwrap());
    }
}

/// It looks like a runtime's, and is the same in every run.
fn sandbox_id(pod: &str) -> String {
    let mut hasher = SipHasher13::new();
    hasher.write(pod.as_bytes());
    format!("{:016x}", hasher.finish()).repeat(4)
}

fn netns(pod: &str) -> String {
    format!("cni-{}", &sandbox_id(pod)[..4])
}
