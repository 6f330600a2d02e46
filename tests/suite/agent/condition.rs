//! The Node says whether it can start pods.

use serde_json::{Value, json};

use super::{Answer, CONDITION, CONFIG, Runtime, Site, TINY, condition, side_by_side};
use crate::api_server::{Response, State};
use crate::support::{Plugin, needs};

const ONLY: &str = "10.77.0.0/30";

fn taints(state: &State) -> Vec<Value> {
    let taints = state.node("me")["spec"]["taints"].clone();
    taints
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["key"].clone())
        .collect()
}

fn patches(state: &State) -> usize {
    state
        .requests
        .iter()
        .filter(|it| it.method == "PATCH" && it.path().contains("/nodes/"))
        .count()
}

#[test]
fn it_follows_the_pool_both_ways_with_one_write_each_and_goes_with_the_agent() {
    needs!(Node);
    let site = Site::new(json!({"subnet": ONLY}));
    let agent = site.agent("");
    assert_eq!(site.await_reason("AddressesAvailable")["status"], "False");

    site.start_pod("web", Plugin::Podlease);
    let full = site.await_reason("PoolExhausted");
    assert_eq!(full["status"], "True");
    assert_eq!(
        site.await_events("PoolExhausted", 1),
        [full["message"].as_str().unwrap()]
    );
    agent.shows(r#"podlease_can_allocate{network="pods"} 0"#);
    assert_eq!(
        [agent.get("/healthz").0, agent.get("/readyz").0],
        [200, 200]
    );

    site.net.del("web").run().ok();
    site.node.sh("ip netns delete web");
    site.await_events("AddressesAvailable", 1);
    agent.shows(r#"podlease_can_allocate{network="pods"} 1"#);
    assert_eq!(patches(&site.cluster.state()), 3);

    agent.stop();
    let state = site.cluster.state();
    let conditions = &state.node("me")["status"]["conditions"];
    assert_eq!(*conditions, json!([{"type": "Ready", "status": "True"}]));
    assert_eq!(
        Vec::from_iter(state.events.iter().map(|it| &it["type"])),
        ["Warning", "Normal"]
    );
}

type Case = (Value, fn(&Site), &'static str, &'static str);

/// Each case gives an `ipam`, what happens on the node, the reason and a part of the message.
fn assert_conditions(cases: impl IntoIterator<Item = Case>, status: &str, gauge: Option<u8>) {
    side_by_side(cases, |(ipam, prepare, reason, message)| {
        let site = Site::new(ipam);
        prepare(&site);
        let agent = site.agent("--observe");
        site.cluster
            .await_state(message, |state| !condition(state).is_null());
        let found = condition(&site.cluster.state());
        assert_eq!(
            [&found["status"], &found["reason"]],
            [status, reason],
            "{found}"
        );
        assert!(
            found["message"].as_str().unwrap().contains(message),
            "{found}"
        );
        gauge
            .inspect(|it| agent.shows(&format!(r#"podlease_can_allocate{{network="pods"}} {it}"#)));
    });
}

fn on_small_disk(site: &Site, script: &str) {
    let dir = site.net.data_dir();
    let dir = dir.display();
    site.node.sh(&format!(
        "mkdir {dir}; mount -t tmpfs -o size=64k tmpfs {dir}; cd {dir}; {script}"
    ));
}

fn leave_stale(site: &Site) {
    site.start_pod("gone", Plugin::Podlease).delete();
}

#[test]
fn each_reason_for_which_an_add_would_fail_is_named_with_its_cure() {
    needs!(Node, HostLocal);
    let from_file = || json!({"podCIDRFile": "/run/cidrs"});
    let cases: [Case; 14] = [
        (
            json!({"subnet": TINY, "resolvConf": "/run/none"}),
            |_| {},
            "InvalidConfig",
            "/run/none does not exist",
        ),
        (
            json!({"subnet": TINY}),
            |site| on_small_disk(site, "head -c 1M /dev/zero >big || true"),
            "StoreUnwritable",
            "is full",
        ),
        (
            json!({"subnet": TINY}),
            |site| on_small_disk(site, "mount -o remount,ro $PWD"),
            "StoreUnwritable",
            "is read-only",
        ),
        (
            json!({"subnet": ONLY}),
            |site| {
                leave_stale(site);
                let portmap = json!({"type": "portmap", "runtimeConfig": {"portMappings": [{"hostPort": 80}]}});
                site.cache(
                    "pods",
                    "gone",
                    ["IgnoreUnknown", "1"],
                    json!({"plugins": [portmap]}),
                );
                site.node.sh("cp /bin/false /run/bin/portmap");
                site.add("next")
                    .env("CNI_PATH", "/run/bin")
                    .run()
                    .fails_with("host ports");
            },
            "PoolExhausted",
            "podlease list",
        ),
        (
            json!({"subnet": ONLY}),
            |site| _ = site.start_pod("web", Plugin::Podlease),
            "PoolExhausted",
            "every lease is live, so move pods off",
        ),
        (
            json!({"subnet": ONLY}),
            |site| _ = site.add("leak").by(Plugin::HostLocal).run().ok(),
            "PoolExhausted",
            "no pod that can be seen",
        ),
        (
            json!({"type": "host-local", "subnet": ONLY}),
            |site| {
                leave_stale(site);
                site.name_host_local(Plugin::HostLocal);
            },
            "PoolExhausted",
            "modes heal and swap free them",
        ),
        (
            json!({"subnet": TINY, "maxLeases": 1}),
            |site| _ = site.start_pod("web", Plugin::Podlease),
            "MaxLeasesReached",
            "raise maxLeases",
        ),
        (
            from_file(),
            |_| {},
            "NoPodCIDR",
            "podlease-sync or flannel writes the file",
        ),
        (
            from_file(),
            |site| {
                site.cluster.register("me-too", 0, &[TINY]);
                site.cluster.register("twin", 5, &[TINY]);
                let sync = crate::support::agent_bin("podlease-sync");
                let sync = site.cluster.called_by(crate::support::Program::new(sync));
                let flags = ["--once", "--output", "/run/cidrs", "--node-name", "twin"];
                sync.args(flags).on(&site.node).run().exits(1);
            },
            "PodCIDRConflict",
            "older node me-too; delete that Node",
        ),
        (
            json!({}),
            |site| site.configure(CONFIG, json!({"name": "pods", "type": "flannel"})),
            "NoPodCIDR",
            "subnet.env",
        ),
        (
            json!({"subnet": "10.77.0.0/33"}),
            |_| {},
            "InvalidConfig",
            CONFIG,
        ),
        (
            json!({"type": "host-local", "podCIDRFile": "/run/cidrs"}),
            |site| site.name_host_local(Plugin::HostLocal),
            "InvalidConfig",
            "needs podlease, but host-local is called",
        ),
        (
            json!({"subnet": TINY}),
            |site| {
                site.add("web").run().ok();
                std::mem::forget(site.net.hold_lock());
            },
            "StoreUnreadable",
            "lslocks",
        ),
    ];
    assert_conditions(cases, "True", Some(0));
}

#[test]
fn a_node_that_can_start_a_pod_raises_no_alarm() {
    needs!(Node, HostLocal);
    let fine = |ipam, prepare: fn(&Site)| (ipam, prepare, "AddressesAvailable", "network pods");
    let cases: [Case; 7] = [
        fine(json!({"subnet": ONLY}), leave_stale),
        fine(json!({"type": "host-local", "subnet": ONLY}), |site| {
            leave_stale(site);
            site.name_host_local(Plugin::Podlease);
        }),
        // host-local reads none of these keys.
        fine(
            json!({"type": "host-local", "subnet": TINY, "maxLeases": 1, "reclaim": "?"}),
            |site| {
                site.start_pod("web", Plugin::HostLocal);
                site.name_host_local(Plugin::HostLocal);
            },
        ),
        // The limit has been raised since the last call.
        fine(json!({"subnet": TINY, "maxLeases": 2}), |site| {
            site.add("web").with_ipam("maxLeases", 1).run().ok();
        }),
        fine(
            json!({"type": "host-local", "subnet": "usePodCidr"}),
            |site| site.name_host_local(Plugin::HostLocal),
        ),
        fine(json!({"subnet": TINY}), |site| {
            site.configure(
                "00-multus.conf",
                json!({"name": "multus", "type": "multus-shim"}),
            );
            site.node.sh("ln -s podlease /run/bin/multus-shim");
        }),
        // Only the first config is the pods'.
        fine(json!({"subnet": TINY}), |site| {
            site.configure("20-broken.conf", "{");
            site.configure(
                "30-empty.conf",
                json!({"name": "other", "ipam": {"type": "podlease"}}),
            );
        }),
    ];
    assert_conditions(cases, "False", Some(1));
}

#[test]
fn a_node_whose_pods_use_another_plugin_is_not_judged() {
    needs!(Node);
    let other: fn(&Site) = |site| site.configure("05-other.conf", json!({"type": "cilium-cni"}));
    let none: fn(&Site) = |site| _ = site.node.sh("rm /run/net.d/*");
    let cases = [
        (other, "05-other.conf uses neither"),
        (none, "has no CNI config"),
    ];
    let cases = cases.map(|(prepare, message)| (json!({}), prepare, "NoPodNetwork", message));
    assert_conditions(cases, "Unknown", None);
}

#[test]
fn a_first_file_that_is_no_json_stops_containerd_but_not_cri_o() {
    needs!(Node);
    let cases = [
        (super::CONTAINERD, "InvalidConfig", 0),
        ("/run/crio/crio.sock", "AddressesAvailable", 1),
    ];
    side_by_side(cases, |(socket, reason, gauge)| {
        let site = Site::new(json!({"subnet": TINY}));
        let _runtime = Runtime::serve(&site.node, socket, Answer::List(Vec::new()));
        let agent = site.agent("");
        agent.await_sweep();
        site.configure("05-torn.conf", "{");
        for _ in 0..2 {
            let before = agent.metrics();
            crate::support::eventually("another look", || agent.metrics() != before);
        }
        site.await_reason(reason);
        agent.shows(&format!(
            r#"podlease_can_allocate{{network="pods"}} {gauge}"#
        ));
    });
}

#[test]
fn only_with_the_flag_does_a_lasting_condition_taint_and_a_stop_takes_both_off() {
    needs!(Node);
    side_by_side([true, false], |may_taint| {
        let site = Site::new(json!({"podCIDRFile": "/run/cidrs"}));
        // As an agent that died would have left it.
        let mut me = site.cluster.state().node("me");
        let since = "2020-01-01T00:00:00Z";
        me["status"]["conditions"] =
            json!([{"type": CONDITION, "status": "True", "lastTransitionTime": since}]);
        let taint = json!({"key": "podlease/pod-addresses-unavailable", "effect": "NoSchedule"});
        if !may_taint {
            me["spec"]["taints"]
                .as_array_mut()
                .unwrap()
                .push(taint.clone());
        }
        site.cluster.state().put(me);

        let agent = site.agent(if may_taint { "--taint" } else { "" });
        let is_settled = |state: &State| taints(state).contains(&taint["key"]) == may_taint;
        site.cluster.await_state("the taint", is_settled);
        assert_eq!(site.await_reason("NoPodCIDR")["lastTransitionTime"], since);
        agent.stop();
        let state = site.cluster.state();
        assert_eq!(
            (taints(&state), condition(&state)),
            (vec!["other".into()], Value::Null)
        );
    });
}

#[test]
fn an_outage_of_the_api_server_is_logged_once_and_a_new_node_gets_the_condition_back() {
    needs!(Node, HostLocal);
    let site = Site::new(json!({"subnet": TINY}));
    site.add("leak").by(Plugin::HostLocal).run().ok();
    site.cluster.intercept(|_| Some(Response::new(503, "")));
    let _runtime = site.runtime(&[]);
    let agent = site.agent("--grace 0s");
    agent.await_sweep();
    site.cluster
        .await_state("some retries", |state| state.requests.len() > 5);
    assert_eq!(Site::owners(&site.net), [""; 0]);
    // One for the condition, and one for the report.
    assert_eq!(agent.log().matches("cannot get node me").count(), 2);
    assert_eq!(agent.get("/readyz").0, 200);

    site.cluster.intercept(|_| None);
    site.await_events("LeasesReclaimed", 1);
    site.cluster
        .await_state("a watch", |state| !state.watches.is_empty());
    site.register();
    site.await_reason("AddressesAvailable");

    site.cluster.intercept(|_| Some(Response::new(503, "")));
    assert!(agent.stop().contains("may still have the condition"));
}

#[test]
fn outside_a_pod_it_goes_by_kubeconfig() {
    needs!(Node);
    let site = Site::new(json!({"subnet": TINY}));
    let _agent = site.start(
        site.program("")
            .env("KUBECONFIG", site.cluster.kubeconfig()),
    );
    site.await_reason("AddressesAvailable");
}

#[test]
fn a_file_that_its_container_lacks_is_not_taken_for_a_missing_one() {
    needs!(Node);
    side_by_side([true, false], |hides_leases| {
        let site = Site::new(json!({"podCIDRFile": "/run/podlease/cidrs"}));
        site.node.sh(&format!(
            "mkdir /run/podlease; echo {ONLY} >/run/podlease/cidrs"
        ));
        site.add("web").run().ok();
        let hidden = if hides_leases {
            site.net.data_dir()
        } else {
            "/run/podlease".into()
        };
        let cover = format!(r#"mount -t tmpfs tmpfs {}; exec "$@""#, hidden.display());
        let program = site.cluster.called_by(site.program(""));
        let agent = site.start(program.under(["unshare", "--mount", "sh", "-ec", &cover, "sh"]));
        let message = site.await_reason("LookFailed")["message"].to_string();
        assert!(message.contains(hidden.to_str().unwrap()), "{message}");
        assert!(!agent.metrics().contains("podlease_can_allocate"));
    });
}

#[test]
fn a_config_that_was_left_behind_is_not_in_use() {
    needs!(Node);
    let site = Site::new(json!({"subnet": TINY}));
    site.configure(
        "20-flannel.conf",
        json!({"name": "cbr0", "type": "flannel"}),
    );
    let agent = site.agent("");
    agent.shows(r#"podlease_can_allocate{network="cbr0"} 0"#);
    agent.shows(r#"podlease_network_in_use{network="cbr0"} 0"#);
    agent.shows(r#"podlease_network_in_use{network="pods"} 1"#);
}
