//! It frees what the runtime has forgotten, and nothing else.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Answer, CONFIG, CONTAINERD, Runtime, Site, TINY, id_of, side_by_side};
use crate::support::{Fuse, Plugin, eventually, needs, old_notes};

const CRIO: &str = "/run/crio/crio.sock";
const K3S: &str = "/run/k3s/containerd/containerd.sock";
const K0S: &str = "/run/k0s/containerd.sock";
pub(super) const INFRA: &str = "K8S_POD_INFRA_CONTAINER_ID";

/// With a lease that host-local has leaked.
pub(super) fn leaky() -> Site {
    let site = Site::new(json!({"subnet": TINY}));
    site.add("leak").by(Plugin::HostLocal).run().ok();
    site
}

#[test]
fn a_lease_goes_only_if_it_is_unlisted_not_live_and_the_kubelets() {
    needs!(Node, HostLocal);
    let site = Site::new(json!({"subnet": "10.77.0.0/24"}));
    let mut second = site.net.clone();
    second.config["name"] = "second".into();
    second.config["ipam"]["subnet"] = "10.78.0.0/24".into();

    site.start_pod("running", Plugin::HostLocal);
    site.start_pod("unlisted-but-running", Plugin::HostLocal);
    site.start_pod("listed-and-stale", Plugin::Podlease)
        .delete();
    site.start_pod("stale", Plugin::Podlease).delete();
    for (id, plugin) in [
        ("leak", Plugin::HostLocal),
        ("listed", Plugin::HostLocal),
        ("cached-podman", Plugin::HostLocal),
        ("unseen", Plugin::Podlease),
        ("unseen-of-0.1.0", Plugin::Podlease),
    ] {
        site.add(id).by(plugin).run().ok();
    }
    site.cache("pods", "cached-podman", ["K8S_POD_NAME", "web"], json!({}));
    for id in ["podman", "podman-of-0.1.0"] {
        let add = site.net.add(&id_of(id));
        add.cni_args("K8S_POD_NAME=web").run().ok();
    }
    for id in ["podman3", "podman3-of-0.1.0"] {
        let id = &id_of(id);
        let args = format!("K8S_POD_NAMESPACE=web;K8S_POD_NAME=web;{INFRA}={id}");
        site.net.add(id).cni_args(args).run().ok();
    }
    let old_ids = ["unseen", "podman", "podman3"].map(|name| id_of(&format!("{name}-of-0.1.0")));
    let mut stripped = BTreeSet::new();
    old_notes::edit_records(&site.net, |record| {
        let owner = &record["holder"]["attachment"]["container"];
        if old_ids.iter().any(|id| owner == id) {
            stripped.insert(owner.to_string());
            old_notes::strip_to_0_1_0(record);
        }
    });
    assert_eq!(stripped.len(), old_ids.len());
    site.net.add(&id_of("nomad")).run().ok();
    site.net.add("dummy").by(Plugin::HostLocal).run().ok();
    second.add(&id_of("whose")).by(Plugin::HostLocal).run().ok();
    second
        .add(&id_of("cached"))
        .by(Plugin::HostLocal)
        .run()
        .ok();
    site.cache("second", "cached", [INFRA, &id_of("cached")], json!({}));
    second
        .add(&id_of("noted"))
        .cni_args(format!("{INFRA}={}", id_of("noted")))
        .run()
        .ok();
    let _runtime = site.runtime(&["running", "listed", "listed-and-stale"]);
    let agent = site.agent("--grace 0s");
    agent.await_sweep();

    let mut left = Site::owners(&site.net);
    left.sort();
    assert_eq!(
        left.join(" "),
        "cached-podman dummy listed listed-and-stale nomad podman podman-of-0.1.0 podman3 \
         podman3-of-0.1.0 running unlisted-but-running"
    );
    assert_eq!(Site::owners(&second), ["whose"]);
    assert_eq!(
        site.await_events("LeasesReclaimed", 1),
        ["Reclaimed 6 leases: \
          1 in network pods (namespace_gone: the pod's network namespace is gone), \
          3 in network pods (unlisted: the runtime does not list the sandbox), \
          2 in network second (unlisted: the runtime does not list the sandbox)"]
    );
    agent.shows(r#"podlease_reclaims_total{network="pods",cause="unlisted"} 3"#);
}

#[test]
fn a_failed_or_doubtful_answer_frees_nothing_and_a_good_one_then_does() {
    needs!(Node, HostLocal);
    let cases = [
        (Answer::Fails, "Unavailable"),
        (Answer::Hangs, "slow to answer"),
        (Answer::NoCri, "no CRI answers"),
        (Answer::List(vec!["running"]), "omits the agent's own pod"),
    ];
    side_by_side(cases, |(answer, complaint)| {
        let site = leaky();
        site.start_pod("running", Plugin::HostLocal);
        let runtime = Runtime::serve(&site.node, CONTAINERD, answer);
        let agent = site.agent("--grace 0s --pod-uid uid-agent");
        agent.await_log(complaint);
        agent.shows("podlease_runtime_list_trusted 0");
        assert_eq!(Site::owners(&site.net), ["leak", "running"], "{complaint}");

        runtime.answers(Answer::List(vec!["agent", "running"]));
        agent.await_sweep();
        assert_eq!(Site::owners(&site.net), ["running"], "{complaint}");
    });
}

#[test]
fn without_its_own_pod_every_runtime_must_answer_and_name_some_live_lease() {
    needs!(Node, HostLocal);
    let site = leaky();
    site.add("listed").by(Plugin::HostLocal).run().ok();
    site.start_pod("running", Plugin::HostLocal);
    let _idle = site.runtime(&[]);
    let real = Runtime::serve(&site.node, K3S, Answer::List(vec!["leak", "listed"]));
    let agent = site.agent("--grace 0s");
    agent.await_log("names none of the sandboxes");
    drop(real);
    agent.await_log("nothing listens there");
    assert_eq!(Site::owners(&site.net), ["leak", "listed", "running"]);

    let _real = Runtime::serve(&site.node, K3S, Answer::List(vec!["listed", "running"]));
    agent.await_log("Reclaimed");
    assert_eq!(Site::owners(&site.net), ["listed", "running"]);
}

#[test]
fn the_list_that_names_its_own_pod_counts_whatever_other_runtimes_do() {
    needs!(Node, HostLocal);
    let cases = [
        (Answer::List(vec![]), vec!["listed"]),
        (Answer::Fails, vec!["listed"]),
        (Answer::Hangs, vec!["listed"]),
        // The runtime that the kubelet used before.
        (Answer::List(vec!["agent", "old"]), vec!["listed", "old"]),
    ];
    side_by_side(cases, |(other, left)| {
        let site = leaky();
        for name in ["listed", "old"] {
            site.add(name).by(Plugin::HostLocal).run().ok();
        }
        let _other = Runtime::serve(&site.node, CONTAINERD, other);
        let _k0s = Runtime::serve(&site.node, K0S, Answer::List(vec!["agent", "listed"]));
        let agent = site.agent("--grace 0s --pod-uid uid-agent");
        agent.await_log("Reclaimed");
        assert_eq!(Site::owners(&site.net), left);
    });
}

#[test]
fn a_socket_that_is_given_is_the_only_one_asked() {
    needs!(Node, HostLocal);
    let site = leaky();
    let _given = site.runtime(&[]);
    let _other = Runtime::serve(&site.node, K3S, Answer::List(vec!["leak"]));
    let flags = format!("--grace 0s --runtime-endpoint unix://{CONTAINERD}");
    site.agent(&flags).await_log("Reclaimed 1 lease");
}

#[test]
fn the_socket_is_found_beside_dockers_a_dead_one_and_a_link() {
    needs!(Node, HostLocal);
    let site = leaky();
    let _dockers = Runtime::serve(&site.node, CONTAINERD, Answer::NoCri);
    drop(Runtime::serve(&site.node, CRIO, Answer::Fails));
    let _real = Runtime::serve(&site.node, K3S, Answer::List(Vec::new()));
    site.node.sh(&format!("ln -s {K3S} /run/cri-dockerd.sock"));
    site.agent("--grace 0s").await_sweep();
    assert_eq!(Site::owners(&site.net), [""; 0]);
}

#[test]
fn nothing_is_written_under_observe_or_where_the_config_may_forbid_it() {
    needs!(Node, HostLocal);
    let cases = [
        ("auto", "--observe"),
        ("never", ""),
        ("reboot", ""),
        ("nevr", ""),
    ];
    side_by_side(cases, |(reclaim, flag)| {
        let site = leaky();
        // The plugin's last call was made under "auto".
        site.start_pod("stale", Plugin::Podlease).delete();
        let mut config = site.net.config.clone();
        config["ipam"]["reclaim"] = reclaim.into();
        site.configure(CONFIG, config);
        let (_runtime, before) = (site.runtime(&[]), site.fingerprint());
        let agent = site.agent(&format!("--grace 0s {flag}"));
        agent.await_sweep();
        let says_so = agent
            .stop()
            .contains("without --observe, 2 leases would be freed");
        assert_eq!(site.fingerprint(), before, "{reclaim}");
        assert_eq!(says_so, reclaim == "auto");
    });
}

#[test]
fn with_nothing_to_free_it_leaves_the_store_alone() {
    needs!(Node, HostLocal);
    let site = leaky();
    site.start_pod("running", Plugin::Podlease);
    let (_runtime, before) = (site.runtime(&["leak", "running"]), site.fingerprint());
    site.agent("--grace 0s").await_sweep();
    assert_eq!(site.fingerprint(), before);
}

#[test]
fn a_lease_with_host_ports_is_marked_once_and_left_to_the_next_add() {
    needs!(Node, HostLocal);
    let site = Site::new(json!({"subnet": "10.77.0.0/30"}));
    site.add("leak").by(Plugin::HostLocal).run().ok();
    let portmap = json!({"type": "portmap", "runtimeConfig": {"portMappings": [{"hostPort": 80}]}});
    site.cache(
        "pods",
        "leak",
        [INFRA, &id_of("leak")],
        json!({"plugins": [portmap]}),
    );
    let _runtime = site.runtime(&[]);
    let agent = site.agent("--grace 0s");
    agent.await_log("host ports may still lead to them");
    agent.shows(r#"podlease_can_allocate{network="pods"} 1"#);
    agent.stop();
    assert_eq!(Site::owners(&site.net), ["leak"]);

    let marked = site.fingerprint();
    site.agent("--grace 0s").await_sweep();
    assert_eq!(site.fingerprint(), marked);

    // The real host-local would never free it, and the agent says so.
    let mut config = site.net.config.clone();
    config["ipam"]["type"] = "host-local".into();
    site.configure(CONFIG, config);
    site.name_host_local(Plugin::HostLocal);
    let agent = site.agent("--grace 0s");
    agent.await_log("only an ADD that podlease serves can remove them");
    agent.shows(r#"podlease_kept_attachments{network="pods",reason="host_ports"} 1"#);
    let message = site.await_reason("PoolExhausted")["message"].to_string();
    assert!(message.contains("host ports"), "{message}");
    agent.stop();

    site.node.sh("cp /bin/true /run/bin/portmap");
    assert_eq!(
        site.add("next").env("CNI_PATH", "/run/bin").run().address(),
        "10.77.0.2"
    );
}

#[test]
fn an_agent_that_cannot_enter_the_namespaces_frees_no_lease_of_host_locals() {
    needs!(Node, HostLocal, Tool("setpriv"));
    let site = leaky();
    site.start_pod("running", Plugin::HostLocal);
    let _runtime = site.runtime(&[]);
    let kept_out = ["setpriv", "--bounding-set=-sys_admin"];
    let agent = site.start(site.program("--grace 0s").under(kept_out));
    agent.await_log("may be live where the agent cannot see");
    assert_eq!(Site::owners(&site.net), ["leak", "running"]);
}

#[test]
fn a_mount_that_hangs_keeps_one_process_and_not_one_for_each_look() {
    needs!(Node, HostLocal, Fuse);
    let site = leaky();
    site.node.sh("mkdir -p /run/docker/netns");
    let fuse = Fuse::mount(&site.node, "/run/docker/netns");
    fuse.hang();
    let _runtime = site.runtime(&[]);
    let agent = site.agent("--grace 0s");
    agent.await_sweep();
    assert!(fuse.has_victim());
    assert_eq!(Site::owners(&site.net), [""; 0]);

    // They have been killed, and cannot die.
    let stuck = || {
        site.node
            .sh("grep -ls '^ShdPnd:.0*100$' /proc/[0-9]*/status || true")
    };
    let (before, metrics) = (stuck(), agent.metrics());
    assert_ne!(before, "");
    eventually("another look", || agent.metrics() != metrics);
    assert_eq!(stuck(), before);
}
