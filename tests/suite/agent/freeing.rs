//! It frees what the runtime has forgotten, and nothing else.

use serde_json::json;

use super::{Answer, CONFIG, CONTAINERD, Runtime, Site, TINY, side_by_side};
use crate::support::{Fuse, Plugin, eventually, needs};

const CRIO: &str = "/run/crio/crio.sock";
const K3S: &str = "/run/k3s/containerd/containerd.sock";
const INFRA: &str = "K8S_POD_INFRA_CONTAINER_ID";

/// With a lease that host-local has leaked.
fn leaky() -> Site {
    let site = Site::new(json!({"subnet": TINY}));
    site.add("leak").by(Plugin::HostLocal).run().ok();
    site
}

#[test]
fn a_lease_goes_only_if_it_is_old_unlisted_not_live_and_the_kubelets() {
    needs!(Node, HostLocal, Released);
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
        ("unseen-of-0.1.0", Plugin::Released),
    ] {
        site.add(id).by(plugin).run().ok();
    }
    site.cache("pods", "cached-podman", ["K8S_POD_NAME", "web"], json!({}));
    for (id, plugin) in [
        ("podman", Plugin::Podlease),
        ("podman-of-0.1.0", Plugin::Released),
    ] {
        site.net
            .add(id)
            .by(plugin)
            .cni_args("K8S_POD_NAME=web")
            .run()
            .ok();
    }
    for (id, plugin) in [
        ("podman3", Plugin::Podlease),
        ("podman3-of-0.1.0", Plugin::Released),
    ] {
        let args = format!("K8S_POD_NAMESPACE=web;K8S_POD_NAME=web;{INFRA}={id}");
        site.net.add(id).by(plugin).cni_args(args).run().ok();
    }
    site.net.add("nomad").run().ok();
    second.add("whose").by(Plugin::HostLocal).run().ok();
    second.add("cached").by(Plugin::HostLocal).run().ok();
    site.cache("second", "cached", [INFRA, "cached"], json!({}));
    second
        .add("noted")
        .cni_args(format!("{INFRA}=noted"))
        .run()
        .ok();
    site.add("young").by(Plugin::HostLocal).run().ok();

    // Changing a file's time would part it from its note, so the young one's is moved instead.
    let young = site
        .net
        .leases()
        .into_iter()
        .find(|it| it.1.starts_with("young"));
    let young = site.net.lease_dir().join(young.unwrap().0);
    site.node
        .sh(&format!("touch -d '1 hour' {}", young.display()));
    let _runtime = site.runtime(&["running", "listed", "listed-and-stale"]);
    let agent = site.agent("--grace 0s");
    agent.await_sweep();

    let mut left = Site::owners(&site.net);
    left.sort();
    assert_eq!(
        left.join(" "),
        "cached-podman listed listed-and-stale nomad podman podman-of-0.1.0 podman3 \
         podman3-of-0.1.0 running unlisted-but-running young"
    );
    assert_eq!(Site::owners(&second), ["whose"]);
    assert_eq!(
        site.await_events("LeasesReclaimed", 1),
        ["Reclaimed 6 leases: \
          1 in network pods (namespace_gone: the pod's network namespace is gone), \
          3 in network pods (unlisted: the runtime does not list the sandbox), \
          2 in network second (unlisted: the runtime does not list the sandbox)"]
    );
    agent.shows(r#"podlease_reclaims_total{cause="unlisted",network="pods"} 3"#);
}

#[test]
fn an_empty_list_is_an_answer_the_grace_is_ten_minutes_and_no_api_server_is_needed() {
    needs!(Node, HostLocal);
    let site = leaky();
    site.add("recent").by(Plugin::HostLocal).run().ok();
    let dir = site.net.lease_dir();
    site.node.sh(&format!(
        "cd {}; touch -d '-11 min' 10.77.0.2; touch -d '-5 min' 10.77.0.3",
        dir.display()
    ));
    let _runtime = site.runtime(&[]);
    let agent = site.start(site.program(""));
    agent.await_sweep();
    assert_eq!(Site::owners(&site.net), ["recent"]);
    agent.shows("podlease_runtime_list_trusted 1");
    assert!(
        agent
            .stop()
            .contains("there will be no condition and no events")
    );
}

#[test]
fn a_failed_or_doubtful_answer_frees_nothing_and_a_good_one_then_does() {
    needs!(Node, HostLocal);
    let cases = [
        (Answer::Fails, "Unavailable"),
        (Answer::Hangs, "slow to answer"),
        (Answer::NoCri, "no CRI answers"),
        (Answer::List(vec!["running"]), "omits the agent's own pod"),
        (Answer::List(vec!["agent"]), "names none of the sandboxes"),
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
fn of_two_runtimes_neither_is_believed_even_while_one_restarts() {
    needs!(Node, HostLocal);
    let site = leaky();
    let _idle = site.runtime(&[]);
    let real = Runtime::serve(&site.node, K3S, Answer::List(vec!["leak"]));
    let agent = site.agent("--grace 0s");
    agent.await_log("several sockets may serve the CRI");
    drop(real);
    // The round under way may have asked already.
    for _ in 0..2 {
        let before = agent.metrics();
        eventually("another look", || agent.metrics() != before);
    }
    agent.stop();
    assert_eq!(Site::owners(&site.net), ["leak"]);

    site.agent(&format!(
        "--grace 0s --runtime-endpoint unix://{CONTAINERD}"
    ))
    .await_sweep();
    assert_eq!(Site::owners(&site.net), [""; 0]);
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
        [INFRA, "leak"],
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

    let stuck = || {
        site.node
            .sh("grep -ls 'State:.D' /proc/[0-9]*/status || true")
    };
    let (before, metrics) = (stuck(), agent.metrics());
    assert_ne!(before, "");
    eventually("another look", || agent.metrics() != metrics);
    assert_eq!(stuck(), before);
}
