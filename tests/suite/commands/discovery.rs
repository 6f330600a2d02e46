//! Which networks the commands find, and where they learn the ranges.

use std::fs;

use serde_json::json;

use super::{Site, TINY, V4, assert_has, columns};
use crate::support::{Node, Plugin, Program, needs, podlease, podlease_bin};

/// Gives the node an empty /etc, a k3s network and a directory that no config names.
fn with_defaults(node: &Node) {
    node.sh(r#"
        mount -t tmpfs tmpfs /etc
        k3s=/var/lib/rancher/k3s/agent/etc/cni/net.d
        mkdir -p /etc/cni/net.d $k3s /run/flannel /var/lib/cni/networks/old /var/lib/cni/networks/cache
        echo '{"name":"cbr0","plugins":[{"type":"flannel"}]}' >$k3s/10-flannel.conflist
        echo FLANNEL_SUBNET=10.42.3.1/24 >/run/flannel/subnet.env
        echo '{"name":"own","type":"ptp","ipam":{"type":"podlease","subnet":"10.9.0.0/28"}}' >/etc/cni/net.d/a.conf
        echo '{"name":"lo","type":"loopback"}' >/etc/cni/net.d/lo.conf
        printf 'abc\r\neth0' >/var/lib/cni/networks/old/10.1.0.2"#);
}

#[test]
fn with_no_flags_the_usual_places_are_searched() {
    needs!(Node);
    let node = Node::boot();
    with_defaults(&node);
    let status = podlease(["status", "--json"]).on(&node).run().ok().json();
    assert_eq!(
        columns(&status, &["network", "rangesFrom", "size", "used"]),
        ["cbr0 flannel 253 0", "old null null 1", "own config 13 0"]
    );
}

#[test]
fn one_directory_flag_leaves_the_default_networks_out() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    site.net.add("a").run().ok();
    with_defaults(&site.node);
    let keys = ["network", "rangesFrom", "size"];
    assert_eq!(columns(&site.json("status"), &keys), ["pods config 5"]);
    let by_data_dir = podlease(["status", "--json", "--data-dir"]).arg(site.net.data_dir());
    let status = by_data_dir.on(&site.node).run().ok().json();
    assert_eq!(columns(&status, &keys), ["pods lastAdd 5"]);
}

#[test]
fn both_flags_find_a_configs_leases_in_the_given_directory() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    site.net.add("a").run().ok();
    let moved = site.net.scratch().join("host");
    fs::rename(site.net.data_dir(), &moved).unwrap();
    let status = site.json(&format!("status --data-dir {}", moved.display()));
    assert_eq!(columns(&status, &["rangesFrom", "used"]), ["config 1"]);
}

#[test]
fn ranges_that_come_with_a_call_are_unknown_until_podlease_has_served_one() {
    needs!(Node, HostLocal);
    let mut site = Site::new(json!({"type": "host-local", "subnet": "usePodCidr"}));
    site.edit(|config| config["type"] = "calico".into());
    let add = |id| site.net.add(id).with_ipam("subnet", V4);
    add("a").by(Plugin::HostLocal).run().ok();
    assert_has(
        &site.podlease("status").run().ok().stdout,
        "the size is unknown",
    );
    add("b").run().ok();
    assert_eq!(columns(&site.json("status"), &["size", "used"]), ["253 2"]);
}

#[test]
fn flannels_subnet_file_wins_over_the_last_add() {
    needs!(Node);
    let mut site = Site::new(json!({"subnet": TINY, "exclude": ["10.5.0.9"]}));
    site.net.add("a").run().ok();
    let file = site
        .net
        .scratch_file("subnet.env", "FLANNEL_SUBNET=10.5.0.1/24\n");
    site.edit(|config| {
        config["type"] = "flannel".into();
        config["subnetFile"] = file.into();
    });
    assert_eq!(
        columns(&site.json("status"), &["size", "used"]),
        ["252 0", "null 1"]
    );
}

#[test]
fn a_broken_config_or_a_busy_lock_hides_no_other_network() {
    needs!(Node);
    let site = Site::new(json!({"subnet": TINY, "lockTimeout": 0}));
    site.net.add("a").run().ok();
    site.second("10.78.0.0/24").add("b").run().ok();
    fs::write(site.conf_dir().join("00-broken.conflist"), "{\"name\":").unwrap();
    let ran = site.podlease("list --json").run().ok();
    assert_eq!(columns(&ran.json(), &["network"]), ["pods", "second"]);
    assert_has(&ran.stderr, "00-broken.conflist");

    let lock = fs::File::open(site.net.lease_dir().join("lock")).unwrap();
    lock.lock().unwrap();
    let ran = site.podlease("list --json").run().exits(2);
    assert_eq!(columns(&ran.json(), &["network"]), ["second"]);
    assert_has(&ran.stderr, "waiting for the lock");
    let metrics = site.podlease("metrics").run().exits(2).stdout;
    assert_has(&metrics, "podlease_store_readable{network=\"pods\"} 0\n");
    assert_has(
        &site.podlease("doctor").run().exits(2).stdout,
        "unreadable-store",
    );
    site.podlease("gc").run().exits(2);
    site.podlease("release 10.77.0.2").run().exits(2);
}

#[test]
fn networks_of_one_name_go_by_their_directories() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    let mut twin = site.net.clone();
    twin.config["ipam"]["dataDir"] = "/run/twin".into();
    fs::write(site.conf_dir().join("twin.conf"), twin.config.to_string()).unwrap();
    assert_eq!(
        site.json("status --network pods").as_array().unwrap().len(),
        2
    );
    let status = site.json("status --network /run/twin/pods");
    assert_eq!(columns(&status, &["network"]), ["/run/twin/pods"]);
}

#[test]
fn a_directory_with_two_names_is_one_network() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    site.net.add("a").run().ok();
    std::os::unix::fs::symlink("pods", site.net.data_dir().join("alias")).unwrap();
    let list = podlease(["list", "--json", "--data-dir"]).arg(site.net.data_dir());
    assert_eq!(
        columns(&list.on(&site.node).run().ok().json(), &["network"]),
        ["pods"]
    );
}

#[test]
fn a_wrong_place_is_an_error_that_names_it() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    site.net.add("a").run().ok();
    let error = |args: [&str; 3]| podlease(args).on(&site.node).run().exits(2).stderr;
    assert_has(
        &error(["list", "--data-dir", "/run/none"]),
        "cannot read /run/none",
    );
    assert_has(
        &error(["list", "--conf-dir", "/run/none"]),
        "cannot read /run/none",
    );
    let own = site.net.lease_dir();
    assert_has(
        &error(["gc", "--data-dir", own.to_str().unwrap()]),
        "give its parent",
    );
    let ran = site.podlease("list --network pod").run().exits(2);
    assert_has(&ran.stderr, "there is no network pod; found pods");
}

#[test]
fn a_data_dir_alone_keeps_the_configs_that_name_it() {
    needs!(Node);
    let node = Node::boot();
    with_defaults(&node);
    node.sh("cd /var/lib/cni/networks; mkdir own; echo abc >own/10.9.0.2; cp -r . /run/copy");
    let sizes = |dir| {
        let status = podlease(["status", "--json", "--data-dir", dir]).on(&node);
        columns(&status.run().ok().json(), &["network", "size"])
    };
    assert_eq!(sizes("/var/lib/cni/networks/"), ["old null", "own 13"]);
    assert_eq!(sizes("/run/copy"), ["old null", "own null"]);
}

/// Gives the node an empty /etc, and one lease of host-local's in each of `lease_dirs`.
fn with_leases_in(lease_dirs: &[&str]) -> Node {
    let node = Node::boot();
    node.sh("mount -t tmpfs tmpfs /etc; mkdir -p /etc/cni/net.d");
    for (dir, number) in lease_dirs.iter().zip(1..) {
        node.sh(&format!(
            "mkdir -p {dir}; printf 'abc\\r\\neth0' >{dir}/10.{number}.0.2"
        ));
    }
    node
}

#[test]
fn the_leases_of_nomad_multus_kind_and_antrea_are_found_once_each() {
    needs!(Node);
    let node = with_leases_in(&[
        "/run/cni/nomad",
        "/run/cni/networks/side",
        "/run/cni-ipam-state/kindnet",
        "/run/antrea/cni/networks/antrea",
    ]);
    node.sh(r#"
        mkdir /run/cni/tuning; touch /run/cni/dhcp.sock /run/cni/tuning/abc_eth0.json
        cd /etc/cni/net.d
        echo '{"name":"antrea","type":"antrea","ipam":{"type":"host-local"}}' >a.conf
        echo '{"name":"kindnet","type":"ptp","ipam":{"type":"host-local","subnet":"10.3.0.0/24",
            "dataDir":"/var/run/cni-ipam-state"}}' >k.conf"#);
    let status = podlease(["status", "--json"]).on(&node).run().ok().json();
    assert_eq!(
        columns(&status, &["network", "size", "used"]),
        [
            "antrea null 1",
            "kindnet 253 1",
            "nomad null 1",
            "side null 1"
        ]
    );
    let report = podlease(["doctor", "--network", "nomad"])
        .on(&node)
        .run()
        .stdout;
    assert_has(&report, "nomad node status");
    assert!(!report.contains("crictl"), "{report}");

    let listed_with = |conf_dir| {
        let list = podlease(["list", "--json", "--conf-dir", conf_dir]);
        columns(&list.on(&node).run().ok().json(), &["network"])
    };
    node.sh("mkdir /run/empty");
    assert_eq!(listed_with("/run/empty"), ["nomad"]);
    assert_eq!(listed_with("/etc/cni/net.d"), ["antrea", "kindnet"]);
}

#[test]
fn rootless_leases_are_found_for_their_user_alone() {
    needs!(Node, Tool("setpriv"));
    let node = with_leases_in(&[
        "/run/user/1000/libpod/tmp/rootless-netns/var/lib/cni/networks/four",
        "/run/user/1000/containers/networks/rootless-netns/var/lib/cni/networks/five",
        "/run/home/.local/share/cni/networks/bridge",
    ]);
    // Root's network has the same addresses, in another namespace.
    node.sh(&format!(
        r#"chown -R 1000 /run/user/1000 /run/home; cp {} /run/podlease-copy
        echo '{{"name":"roots","type":"ptp","ipam":{{"type":"host-local","subnet":"10.1.0.0/24"}}}}' >/etc/cni/net.d/a.conf"#,
        podlease_bin().display()
    ));
    let command = |name| {
        let program = Program::new("/run/podlease-copy").args([name, "--json"]);
        let program = program.env("XDG_RUNTIME_DIR", "/run/user/1000");
        program.env("HOME", "/run/home").on(&node)
    };
    let as_user = ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups"];
    let list = command("list").under(as_user).run().ok().json();
    assert_eq!(columns(&list, &["network"]), ["bridge", "five", "four"]);
    assert_eq!(command("list").run().ok().json(), json!([]));
    let report = command("doctor").under(as_user).run().stdout;
    assert_has(&report, "podman ps");
    assert!(!report.contains("shared-subnet"), "{report}");
}
