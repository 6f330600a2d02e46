//! The condition goes by the plugins that a pod's ADD would run, and not only by its addresses.

use landlock::{AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr};
use podlease_report::CHECKS_THAT_STOP_PODS;
use serde_json::{Value, json};

use super::{Agent, Answer, CONFIG, CONTAINERD, Runtime, Site, TINY, side_by_side};
use crate::support::{Plugin, eventually, needs};

const CRI_O: &str = "/run/crio/crio.sock";
const GAUGE: &str = r#"podlease_can_allocate{network="pods"}"#;

/// The pod network is a chain of `main` and `extra`, of which only the first is installed.
fn site() -> Site {
    let site = Site::new(json!({"subnet": TINY}));
    site.node.sh(&format!("rm /run/net.d/{CONFIG}"));
    let plugins = json!([{"type": "main", "ipam": site.net.config["ipam"]}, {"type": "extra"}]);
    let list = json!({"cniVersion": "1.0.0", "name": "pods", "plugins": plugins});
    site.configure("10-pods.conflist", list);
    install(&site, "/run/bin/main", "1.0.0");
    site
}

/// A plugin that supports one version, and tries to write a log when it is run.
fn install(site: &Site, path: &str, version: &str) {
    let answer = json!({"supportedVersions": [version]});
    let script = format!("#!/bin/sh\necho $0 >>/run/plugin.log\necho '{answer}'\n");
    site.write("/run/new", script);
    site.node.sh(&format!(
        "chmod +x /run/new; mkdir -p $(dirname {path}); mv /run/new {path}"
    ));
}

/// containerd names its directories, and CRI-O does not.
fn serve(site: &Site, socket: &str) -> Runtime {
    let runtime = Runtime::serve(&site.node, socket, Answer::List(Vec::new()));
    if socket == CONTAINERD {
        runtime.uses(json!({"PluginDirs": ["/run/bin"], "PluginConfDir": "/run/net.d"}));
    }
    runtime
}

fn gauge(agent: &Agent<'_>) -> Option<u8> {
    let metrics = agent.metrics();
    let mut samples = metrics.lines();
    samples.find_map(|line| line.strip_prefix(GAUGE)?.trim().parse().ok())
}

type Change = fn(&Site);

/// The runtime, what happens on the node, the reason and a part of the message.
type Case = (&'static str, Change, &'static str, &'static str);

fn assert_reasons(cases: impl IntoIterator<Item = Case>) {
    side_by_side(cases, |(socket, prepare, reason, words)| {
        let site = site();
        prepare(&site);
        let _runtime = serve(&site, socket);
        let agent = site.agent("--observe");
        agent.await_log("the runtime lists its sandboxes");
        let found = site.await_reason(reason);
        let message = found["message"].as_str().unwrap();
        assert!(message.contains(words), "{found}");
        let (status, expected) = match reason {
            "AddressesAvailable" => ("False", Some(1)),
            "PluginInDoubt" => ("Unknown", None),
            _ => ("True", Some(0)),
        };
        assert_eq!(
            (&found["status"], gauge(&agent)),
            (&status.into(), expected)
        );
    });
}

fn complete(site: &Site) {
    install(site, "/run/bin/extra", "1.0.0");
}

fn outdate(site: &Site) {
    install(site, "/run/bin/extra", "0.4.0");
}

fn lose_ipam(site: &Site) {
    complete(site);
    site.node.sh("rm /run/bin/podlease");
}

#[test]
fn a_plugin_that_the_runtime_could_not_use_is_named() {
    needs!(Node);
    let unusable = |prepare: fn(&Site), words| (CONTAINERD, prepare, "PluginUnusable", words);
    assert_reasons([
        unusable(lose_ipam, "plugin podlease, which is not in /run/bin;"),
        unusable(|_| {}, "plugin extra, which is not in /run/bin;"),
        unusable(outdate, "cniVersion 1.0.0, which /run/bin/extra does not"),
        unusable(|site| site.write("/run/bin/extra", ""), "is empty or not"),
        unusable(
            |site| {
                complete(site);
                site.write("/run/bin/multus", "");
                site.configure(
                    "00-multus.conf",
                    json!({"name": "m", "type": "multus", "binDir": "/run/bin"}),
                );
            },
            "00-multus.conf: it calls /run/bin/multus",
        ),
        (CRI_O, outdate, "PluginUnusable", "such as 0.4.0"),
    ]);
}

#[test]
fn what_cannot_be_told_is_no_fault() {
    needs!(Node);
    let fine = |socket, prepare: fn(&Site)| (socket, prepare, "AddressesAvailable", "pods");
    assert_reasons([
        fine(CONTAINERD, |site| {
            site.node.sh("cp /bin/false /run/bin/extra");
        }),
        fine(CRI_O, |site| {
            install(site, "/var/lib/rancher/k3s/data/cni/extra", "1.0.0");
        }),
        fine(CRI_O, |site| {
            outdate(site);
            install(site, "/run/own/extra", "1.0.0");
            site.node.sh("
                mkdir /run/upper /run/work
                mount -t overlay -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/work overlay /etc
                mkdir -p /etc/crio/crio.conf.d");
            site.write("/etc/crio/crio.conf.d/cni", r#"plugin_dirs = ["/run/own"]"#);
        }),
        (CRI_O, |_| {}, "PluginInDoubt", "plugin extra"),
        (CRI_O, lose_ipam, "PluginInDoubt", "plugin podlease"),
    ]);
}

fn put_in_front(site: &Site, main: &str, ipam: Value) {
    complete(site);
    let config = json!({"cniVersion": "1.0.0", "name": "old", "type": main, "ipam": ipam});
    site.configure("05-old.conf", config);
}

#[test]
fn cri_o_passes_over_a_config_for_its_plugins_but_not_for_its_ipam() {
    needs!(Node);
    fn uninstalled(site: &Site) {
        put_in_front(site, "gone", json!({"type": "podlease"}));
    }
    fn with_no_pod_cidr(site: &Site) {
        uninstalled(site);
        let ipam = json!({"type": "podlease", "podCIDRFile": "/run/none"});
        let config = json!({"cniVersion": "1.0.0", "name": "pods", "type": "main", "ipam": ipam});
        site.configure("07-pods.conf", config);
    }
    let cases: [Case; 3] = [
        (CRI_O, uninstalled, "AddressesAvailable", "network pods"),
        (
            "/run/cri-dockerd.sock",
            |site| {
                install(site, "/run/bin/old", "0.3.1");
                put_in_front(site, "old", json!({}));
            },
            "AddressesAvailable",
            "network pods",
        ),
        // Pods may be starting by the first file, from a directory that is not known.
        (CRI_O, with_no_pod_cidr, "PluginInDoubt", "plugin gone"),
    ];
    assert_reasons(cases);

    let site = site();
    put_in_front(&site, "main", json!({"type": "absent"}));
    let _runtime = serve(&site, CRI_O);
    let agent = site.agent("--observe");
    agent.await_sweep();
    agent.shows(r#"podlease_network_in_use{network="pods"} 0"#);
}

#[test]
fn a_plugin_is_run_in_the_nodes_root_and_again_only_once_it_has_changed() {
    needs!(Node, Tool("strace"));
    let site = site();
    install(&site, "/run/store/extra", "0.4.0");
    site.node.sh("ln -s /run/store/extra /run/bin");
    let _runtime = serve(&site, CONTAINERD);
    let cover = r#"mount -t tmpfs tmpfs /run/store; exec "$@""#;
    let in_container = ["unshare", "--mount", "sh", "-ec", cover, "sh"];
    let traced = ["strace", "-f", "-e", "trace=execve", "-o", "/run/asked"];
    let agent = site.start(
        site.program("--observe")
            .under(traced.into_iter().chain(in_container)),
    );
    eventually("the fault", || gauge(&agent) == Some(0));
    install(&site, "/run/store/extra", "1.0.0");
    eventually("the cure", || gauge(&agent) == Some(1));
    let asked = site.read("/run/asked");
    let runs =
        ["main", "extra"].map(|name| asked.matches(&format!("execve(\"/run/bin/{name}")).count());
    assert_eq!(runs, [1, 2], "{asked}");
}

#[test]
fn the_range_of_a_helper_plugin_is_not_the_pod_network() {
    needs!(Node);
    let site = site();
    let helper = json!({"type": "egress-cni", "enabled": "false", "ipam": site.net.config["ipam"]});
    let plugins = json!([{"type": "aws-cni"}, helper]);
    site.configure(
        "10-pods.conflist",
        json!({"name": "pods", "plugins": plugins}),
    );
    let agent = site.agent("--observe");
    assert_eq!(site.await_reason("NoPodNetwork")["status"], "Unknown");
    agent.shows(r#"podlease_network_in_use{network="pods"} 0"#);
    assert_eq!(gauge(&agent), None);
}

#[test]
fn an_empty_share_shows_though_only_multus_has_its_config() {
    needs!(Node);
    let site = site();
    site.write("/run/cidrs", "10.244.2.0/24");
    let add = |subnet| {
        let per_node =
            json!({"subnet": subnet, "clusterCIDR": "10.244.0.0/16", "podCIDRFile": "/run/cidrs"});
        let data_dir = site.net.data_dir();
        let ipam = json!({"type": "podlease", "dataDir": data_dir, "perNode": per_node});
        let add = site.add("web").with("name", "side");
        add.with("ipam", ipam).run()
    };
    for _ in 0..2 {
        add("10.62.0.0/25").fails_with("has nothing to lease");
    }
    let agent = site.agent("--observe");
    agent.shows(r#"podlease_can_allocate{network="side"} 0"#);
    agent.shows(r#"podlease_network_in_use{network="side"} 1"#);
    add("10.62.0.0/20").ok();
    let is_cured = || (agent.metrics()).contains(r#"podlease_can_allocate{network="side"} 1"#);
    eventually("the cure", is_cured);
}

#[test]
fn a_plugin_that_is_asked_for_its_versions_can_write_nothing() {
    needs!(Node);
    let site = site();
    complete(&site);
    let _runtime = serve(&site, CONTAINERD);
    assert_eq!(gauge(&site.agent("--observe")), Some(1));
    let rules = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let has_landlock = rules.handle_access(AccessFs::WriteFile).is_ok();
    assert_eq!(site.read("/run/plugin.log").is_empty(), has_landlock);
}

#[test]
fn a_lease_is_not_the_kubelets_because_the_file_in_front_is_away_for_a_moment() {
    needs!(Node, HostLocal);
    let cases: [(_, Change); 3] = [
        ("br0", |site| site.write("/run/bin/front", "")),
        ("br0", |site| site.configure("05-front.conf", "{")),
        ("cni-podman0", |site| {
            _ = site.node.sh("rm /run/net.d/05-front.conf")
        }),
    ];
    side_by_side(cases, |(bridge, upset)| {
        let site = Site::new(json!({"subnet": TINY}));
        let mut config = site.net.config.clone();
        (config["type"], config["bridge"]) = ("main".into(), bridge.into());
        site.configure(CONFIG, config);
        install(&site, "/run/bin/main", "1.0.0");
        install(&site, "/run/bin/front", "1.0.0");
        site.configure(
            "05-front.conf",
            json!({"cniVersion": "1.0.0", "name": "k8s", "type": "front"}),
        );
        site.add("podmans").by(Plugin::HostLocal).run().ok();
        upset(&site);
        let _runtime = serve(&site, CRI_O);
        let agent = site.agent("--grace 0s");
        agent.await_sweep();
        agent.shows(r#"podlease_network_in_use{network="pods"} 1"#);
        assert_eq!(Site::owners(&site.net), ["podmans"]);
        assert_eq!(agent.log().contains("passes over"), bridge == "br0");
    });
}

#[test]
fn nobody_is_woken_for_a_config_by_which_no_pod_starts() {
    needs!(Node);
    let cases: [(_, Change); 6] = [
        (CONTAINERD, |site| site.configure("99-old.conf", "")),
        (CONTAINERD, |site| {
            site.configure("99-old.conf", json!({"name": "old", "plugins": []}))
        }),
        (CONTAINERD, |site| {
            let plugins = json!([{"type": "main", "bridge": "cni-podman0"}, {"type": "dnsname"}]);
            site.configure(
                "87-podman.conflist",
                json!({"name": "podman", "plugins": plugins}),
            );
        }),
        (CONTAINERD, |site| {
            let azure = json!({"cniVersion": "1.0.0", "name": "azure", "type": "main", "ipam": {"type": "azure-cns"}});
            site.configure("05-azure.conf", azure);
        }),
        (CONTAINERD, |site| {
            _ = site.node.sh("ln -s /out/of/sight /run/net.d/05-link.conf")
        }),
        (CRI_O, |site| put_in_front(site, "gone", json!({}))),
    ];
    side_by_side(cases, |(socket, prepare)| {
        let site = site();
        complete(&site);
        prepare(&site);
        let _runtime = serve(&site, socket);
        let agent = site.agent("--observe");
        agent.await_sweep();
        let metrics = agent.metrics();
        let mut problems = metrics
            .lines()
            .filter(|line| line.starts_with("podlease_problems{"));
        let stops_pods = |line: &str| {
            CHECKS_THAT_STOP_PODS
                .iter()
                .any(|check| line.contains(check))
        };
        assert!(!problems.any(stops_pods), "{metrics}");
    });
}
