//! `doctor`.

use std::fs;

use serde_json::json;

use super::{IN_CONTAINER, Site, TINY, V4, assert_has, columns};
use crate::support::{Plugin, Program, Reply, needs, peer, podlease_bin};

/// On a node that has podlease, and something under the name of each main plugin.
fn doctor(site: &Site) -> Program {
    let dir = site.net.scratch().join("bin");
    if fs::create_dir(&dir).is_ok() {
        for name in ["podlease", "bridge", "ptp", "macvlan"] {
            std::os::unix::fs::symlink(podlease_bin(), dir.join(name)).unwrap();
        }
    }
    site.podlease("doctor").arg("--bin-dir").arg(dir)
}

/// Asserts that these checks, and no others, find a problem. Gives the report as people read it.
#[track_caller]
fn problems(site: &Site, checks: &[&str]) -> String {
    let status = i32::from(!checks.is_empty());
    let report = doctor(site).arg("--json").run().exits(status).json();
    let found = columns(&report["findings"], &["severity", "check"]);
    let found: Vec<_> = found
        .iter()
        .filter_map(|it| it.strip_prefix("problem "))
        .collect();
    assert_eq!(found, checks, "{report:#}");
    doctor(site).run().exits(status).stdout
}

/// Has the config's own plugin set up a new pod.
fn attach(site: &Site, name: &str) -> Reply {
    let plugin = peer(site.net.config["type"].as_str().unwrap());
    let add = site.net.add(name).netns(site.node.pod(name).path());
    add.binary(plugin)
        .env("CNI_PATH", podlease_bin().parent().unwrap())
        .run()
}

/// A dual-stack node with two pods of a real plugin, and the routes that a cluster gives it.
fn healthy(plugin: &str) -> Site {
    let mut site = Site::dual_stack();
    site.edit(|config| config["type"] = plugin.into());
    for name in ["a", "b"] {
        attach(&site, name).ok();
    }
    site.node.add_address("eth0", "172.30.0.2/24");
    site.node.add_address("eth0", "fd30::2/64");
    site.node.sh("
        ip route add default via 172.30.0.1
        ip route add 10.77.0.0/16 via 172.30.0.1
        ip route add 10.77.1.0/24 via 172.30.0.3
        ip route add default via fd30::1
        ip route add fd00:77::/48 via fd30::1");
    site
}

#[test]
fn healthy_bridge_and_ptp_nodes_are_clean() {
    needs!(Node, Peer("bridge"), Peer("ptp"));
    for plugin in ["bridge", "ptp"] {
        let report = problems(&healthy(plugin), &[]);
        assert_eq!(report, "Checked 1 network: 0 problems, 0 notes.\n");
    }
}

#[test]
fn a_route_that_takes_this_nodes_pods_elsewhere() {
    needs!(Node, Peer("bridge"));
    let mut site = healthy("bridge");
    site.node
        .sh("ip route add 10.77.0.0/24 via 172.30.0.9 metric 50");
    assert_has(&problems(&site, &[]), "loses only by its metric");
    site.node.sh("
        ip route replace 10.77.0.0/24 via 172.30.0.9
        ip route del 10.77.0.0/24 metric 50
        ip route add fd00:77::/65 via fd30::9");
    let report = problems(&site, &["foreign-route"; 2]);
    assert_has(&report, "ip route del 10.77.0.0/24 via 172.30.0.9 dev eth0");
    assert_has(&report, "sends fd00:77::/65 to fd30::9");
    site.edit(|config| config["type"] = "macvlan".into());
    problems(&site, &[]);
}

#[test]
fn a_new_pod_cidr_leaves_the_bridge_and_the_leases_behind() {
    needs!(Node, Peer("bridge"));
    let mut site = healthy("bridge");
    site.edit(|config| config["ipam"]["ranges"][0][0]["subnet"] = "10.88.0.0/24".into());
    let report = problems(&site, &["outside-ranges", "old-bridge-address"]);
    assert_has(&report, "2 leases: 10.77.0.2, 10.77.0.3");
    let found = doctor(&site).arg("--json").run().json();
    let outside = &found["findings"][0];
    assert_eq!(outside["addresses"], json!(["10.77.0.2", "10.77.0.3"]));
    // The kubectl plugin has no --conf-dir.
    assert_eq!(outside["adviceParts"], json!(null));
    attach(&site, "c").fails_with("already has an IP address different from");
    // The plugin gave the lease back but left the address up. A runtime now removes the sandbox.
    site.node.sh("ip netns delete c");

    site.edit(|config| config["isGateway"] = false.into());
    problems(&site, &["outside-ranges"]);
    site.edit(|config| config["isGateway"] = true.into());

    let cure = "ip address del 10.77.0.1/24 dev cni0";
    assert_has(&report, cure);
    site.node.sh(cure);
    attach(&site, "d").ok();
    problems(&site, &["outside-ranges"]);
}

#[test]
fn faults_in_configs() {
    needs!(Node);
    let mut site = Site::new(json!({"subnet": V4, "_comment": "ours"}));
    problems(&site, &[]);
    site.edit(|config| config["ipam"]["rangeStrat"] = "10.77.0.9".into());
    assert_has(
        &problems(&site, &["unknown-key"]),
        "did you mean rangeStart?",
    );
    site.edit(|config| config["ipam"]["subnet"] = "10.77.0.0/33".into());
    fs::write(site.conf_dir().join("cut.conflist"), "{").unwrap();
    let report = problems(&site, &["invalid-config", "invalid-config", "unknown-key"]);
    assert_has(&report, "cut.conflist");
    assert_has(&report, "invalid CIDR address: 10.77.0.0/33");
}

#[test]
fn a_withheld_pod_cidr_is_explained() {
    needs!(Node);
    let site = Site::new(json!({"podCIDRFile": "/run/cidrs"}));
    site.node
        .sh("echo '# overlaps that of worker-2' >/run/cidrs");
    assert_has(
        &problems(&site, &["no-pod-cidr"]),
        "overlaps that of worker-2",
    );
}

#[test]
fn an_address_in_two_namespaces() {
    needs!(Node);
    let site = Site::with_subnet(V4);
    site.start("web", Plugin::Podlease);
    site.node.pod("twin").add_address("eth0", "10.77.0.2");
    let report = problems(&site, &["duplicate-address"]);
    assert_has(&report, "/run/netns/twin");
    assert_has(&report, "leased to pod shop/web");
}

#[test]
fn an_address_with_no_lease_even_if_the_directory_is_gone() {
    needs!(Node);
    let site = Site::with_subnet(V4);
    site.start("web", Plugin::Podlease);
    site.node.add_address("eth0", "10.77.0.200");
    problems(&site, &[]);
    fs::remove_file(site.net.lease_dir().join("10.77.0.2")).unwrap();
    problems(&site, &["unleased-address"]);
    fs::remove_dir_all(site.net.data_dir()).unwrap();
    assert_has(
        &problems(&site, &["unleased-address"]),
        "10.77.0.2 in /run/netns/web",
    );
}

#[test]
fn the_advice_for_dead_leases_can_be_pasted() {
    needs!(Node);
    let site = Site::with_subnet(V4);
    site.one_of_each_state();
    site.net.plant("10.77.0.9", "\0\0\0");
    let report = problems(&site, &["stale-leases", "ownerless-leases"]);
    assert_has(&report, "1 stale lease: 10.77.0.3 (shop/gone)");
    let advice = report
        .split('`')
        .nth(1)
        .unwrap()
        .strip_prefix("podlease")
        .and_then(|it| it.strip_suffix("--dry-run"))
        .unwrap();
    site.node
        .sh(&format!("{}{advice}", podlease_bin().display()));
    assert_has(&problems(&site, &[]), "1 unknown lease: 10.77.0.4");
}

#[test]
fn a_pool_or_a_limit_nearly_reached() {
    needs!(Node);
    let mut site = Site::new(json!({"subnet": V4, "rangeEnd": "10.77.0.11"}));
    (2..10).for_each(|n| site.net.plant(&format!("10.77.0.{n}"), format!("c{n}")));
    problems(&site, &[]);
    site.edit(|config| config["ipam"]["maxLeases"] = 8.into());
    assert_has(
        &problems(&site, &["nearly-full"]),
        "8 attachments, and maxLeases is 8",
    );
    site.net.plant("10.77.0.10", "c10");
    assert_has(&problems(&site, &["nearly-full"; 2]), "9 of 10 addresses");
}

#[test]
fn two_networks_clash_only_where_their_ranges_do() {
    needs!(Node);
    let mut site = Site::with_subnet(V4);
    site.second(TINY);
    assert_has(
        &problems(&site, &["shared-subnet"]),
        "both lease from 10.77.0.2-10.77.0.6",
    );
    doctor(&site).args(["--network", "second"]).run().exits(1);
    site.edit(|config| config["ipam"]["exclude"] = json!([TINY]));
    problems(&site, &[]);
}

#[test]
fn a_renamed_networks_leases_clash_with_the_new_ones_ranges() {
    needs!(Node, HostLocal);
    let site = Site::with_subnet(V4);
    let mut old = site.net.clone();
    old.config["name"] = "old".into();
    old.add("a").by(Plugin::HostLocal).run().ok();
    assert_has(
        &problems(&site, &["shared-subnet"]),
        "pods and old both lease or offer 10.77.0.2",
    );
    assert_eq!(site.json("list"), json!([]));
    site.podlease("release 10.77.0.2 --network old").run().ok();
    problems(&site, &[]);
}

#[test]
fn a_container_says_that_it_cannot_see_the_pods() {
    needs!(Node);
    let site = Site::with_subnet(V4);
    site.start("web", Plugin::Podlease);
    let report = doctor(&site).under(IN_CONTAINER).run().ok();
    assert_has(
        &report.stdout,
        "namespaces of 1 lease: 10.77.0.2 (shop/web)",
    );
}
