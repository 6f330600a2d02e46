//! Being unlisted is not enough: whose the lease is, signs of life and time must agree.

use std::fs;

use serde_json::json;

use super::freeing::{INFRA, leaky};
use super::{Agent, Answer, CONTAINERD, Runtime, Site, TINY, id_of, side_by_side};
use crate::support::{Plugin, Program, eventually, needs};

const AS_POD: &str = "--grace 0s --pod-uid uid-agent";

impl Site {
    fn date(&self, address: &str, date: &str) {
        let file = self.net.lease_dir().join(address);
        self.node
            .sh(&format!("touch -d '{date}' {}", file.display()));
    }

    /// With no API server.
    fn agent_at_uptime(&self, seconds: i64, flags: &str) -> Agent<'_> {
        let uptime = fs::read_to_string("/proc/uptime").unwrap();
        let uptime: i64 = uptime.split('.').next().unwrap().parse().unwrap();
        let offset = format!("--boottime={}", seconds - uptime);
        let unshare = ["unshare", "--time", &offset, "--kill-child"];
        self.start(self.program(flags).under(unshare))
    }

    /// A running pod of host-local's that does not show its address, as under gVisor.
    fn start_hidden(&self, name: &str) {
        let add = self.add(name).netns(self.node.pod(name).path());
        add.by(Plugin::HostLocal).run().ok();
    }
}

#[test]
fn an_old_leak_goes_soon_but_no_date_shortens_the_grace_of_a_lease_that_may_be_young() {
    needs!(Node, HostLocal);
    let [long_up, just_booted] = [leaky(), leaky()];
    long_up.add("recent").by(Plugin::HostLocal).run().ok();
    long_up.date("10.77.0.2", "-11 min");
    long_up.date("10.77.0.3", "-5 min");
    just_booted.date("10.77.0.2", "-1 year");
    let _runtimes = [&long_up, &just_booted].map(|site| site.runtime(&[]));
    let early = just_booted.agent_at_uptime(60, "");
    early.await_log("the runtime lists its sandboxes");
    let agent = long_up.agent_at_uptime(3600, "");
    agent.await_log("the runtime lists its sandboxes");
    assert_eq!(Site::owners(&long_up.net), ["leak", "recent"]);

    // It appears while the agent runs, and the clock then steps.
    long_up.add("stepped").by(Plugin::HostLocal).run().ok();
    long_up.date("10.77.0.4", "-1 year");
    agent.await_log("Reclaimed 1 lease");
    agent.await_look();
    agent.await_look();
    assert_eq!(Site::owners(&long_up.net), ["recent", "stepped"]);
    assert_eq!(Site::owners(&just_booted.net), ["leak"]);
    agent.shows("podlease_runtime_list_trusted 1");
    assert!(
        agent
            .log()
            .contains("there will be no condition, report or events")
    );
}

#[test]
fn a_lease_that_is_dated_in_the_future_goes_after_the_grace() {
    needs!(Node, HostLocal);
    let site = leaky();
    site.date("10.77.0.2", "1 year");
    let _runtime = site.runtime(&[]);
    site.agent("--grace 2s").await_log("Reclaimed 1 lease");
}

#[test]
fn a_hidden_pod_that_the_runtime_forgot_is_found_by_its_cached_result() {
    needs!(Node, HostLocal);
    let site = leaky();
    site.start_pod("shown", Plugin::HostLocal);
    site.start_hidden("hidden");
    let entry = json!({
        "cniArgs": [[INFRA, id_of("hidden")]],
        "result": {"interfaces": [{"name": "cni0"}, {"name": "eth0", "sandbox": "/run/netns/hidden"}]},
    });
    site.cache_with("pods", "hidden", entry, json!({}));
    let _runtime = site.runtime(&["agent"]);
    site.agent(AS_POD).await_log("Reclaimed");
    assert_eq!(Site::owners(&site.net), ["shown", "hidden"]);
}

#[test]
fn where_the_list_omits_a_running_pod_a_lease_goes_only_if_no_namespace_can_be_its_own() {
    needs!(Node, HostLocal);
    let site = leaky();
    site.start_pod("shown", Plugin::HostLocal);
    site.start_hidden("hidden");
    // Its own namespace is known, and is gone.
    site.add("known").by(Plugin::HostLocal).run().ok();
    let entry = json!({"cniArgs": [[INFRA, id_of("known")]], "netns": "/run/netns/known"});
    site.cache_with("pods", "known", entry, json!({}));
    let _runtime = site.runtime(&["agent"]);
    let agent = site.agent(AS_POD);
    agent.await_log("Reclaimed");
    assert_eq!(Site::owners(&site.net), ["leak", "shown", "hidden"]);
    agent.await_log("it omits pods that are running");
    agent.shows("podlease_runtime_list_trusted 0");

    site.node.sh("ip netns delete hidden");
    eventually("the rest go", || Site::owners(&site.net) == ["shown"]);
}

#[test]
fn a_sandbox_that_is_live_on_another_network_keeps_its_hidden_lease() {
    needs!(Node, HostLocal);
    let site = leaky();
    site.add("both").by(Plugin::HostLocal).run().ok();
    let mut second = site.net.clone();
    second.config["name"] = "second".into();
    second.config["ipam"]["subnet"] = "10.78.0.0/24".into();
    let pod = site.node.pod("both");
    second.add(&id_of("both")).netns(pod.path()).run().ok();
    let _runtime = site.runtime(&["agent"]);
    site.agent(AS_POD).await_log("Reclaimed");
    assert_eq!(Site::owners(&site.net), ["both"]);
}

#[test]
fn a_lease_whose_add_ran_on_another_node_stays_under_every_list() {
    needs!(Node, HostLocal);
    let site = leaky();
    let other = crate::support::Node::boot();
    let pod = other.pod("far");
    site.add("far").on(&other).netns(pod.path()).run().ok();
    site.add("far-unseen").on(&other).run().ok();
    let _runtime = site.runtime(&["agent"]);
    site.agent(AS_POD).await_log("Reclaimed");
    site.net.gc(&[]).run().ok();
    site.write("/run/keep", id_of("agent"));
    let gc = "gc --conf-dir /run/net.d --keep /run/keep --grace 0s";
    crate::support::podlease(gc.split(' '))
        .on(&site.node)
        .run()
        .ok();
    assert_eq!(Site::owners(&site.net), ["far", "far-unseen"]);
}

#[test]
fn under_cri_dockerd_a_pod_may_have_its_namespaces_name() {
    needs!(Node, HostLocal);
    let cases = [
        ("/run/cri-dockerd.sock", vec![]),
        (CONTAINERD, vec!["noted"]),
    ];
    side_by_side(cases, |(socket, left)| {
        let site = Site::new(json!({"subnet": TINY}));
        let args = |name| {
            format!(
                "K8S_POD_NAMESPACE=web;K8S_POD_NAME=web;{INFRA}={}",
                id_of(name)
            )
        };
        site.add("noted").cni_args(args("noted")).run().ok();
        site.add("cached").by(Plugin::HostLocal).run().ok();
        let entry = json!({
            "cniArgs": [["K8S_POD_NAMESPACE", "web"], ["K8S_POD_NAME", "web"], [INFRA, id_of("cached")]],
            "netns": "/proc/99999/ns/net",
        });
        site.cache_with("pods", "cached", entry, json!({}));
        let _runtime = Runtime::serve(&site.node, socket, Answer::List(vec!["agent"]));
        site.agent(AS_POD).await_log("Reclaimed");
        assert_eq!(Site::owners(&site.net), left);
    });
}

#[test]
fn it_removes_the_cached_result_with_which_a_late_del_would_reach_firewall() {
    needs!(Node, HostLocal);
    let site = leaky();
    let list = json!({"plugins": [{"type": "bridge"}, {"type": "firewall"}]});
    site.cache("pods", "leak", [INFRA, &id_of("leak")], list);
    let _runtime = site.runtime(&[]);
    site.agent("--grace 0s").await_log("Reclaimed 1 lease");
    let cache = Program::new("ls")
        .arg("/var/lib/cni/results")
        .on(&site.node);
    assert_eq!(cache.run().ok().stdout, "");
}
