//! `perNode`.

use serde_json::{Value, json};

use crate::support::{Call, Network, Node, Plugin, Ran, needs, podlease};

const CLUSTER: &str = "10.244.0.0/16";

/// A node that has this podCIDR.
fn network(pod_cidr: &str, mut per_node: Value) -> (Node, Network) {
    let node = Node::boot();
    node.sh(&format!(
        "mkdir /run/podlease; echo '{pod_cidr}' >/run/podlease/pod-cidrs"
    ));
    if per_node.is_object() && per_node.get("clusterCIDR").is_none() {
        per_node["clusterCIDR"] = CLUSTER.into();
    }
    let net = Network::on(&node, json!({"perNode": per_node}));
    (node, net)
}

fn usual(pod_cidr: &str) -> (Node, Network) {
    network(pod_cidr, json!({"subnet": "10.62.0.0/20"}))
}

/// The first and the last address that the node leases, and how many.
fn drained(net: &Network) -> String {
    let mut replies = (0..).map(|n| net.add(&format!("c{n}")).run());
    assert_eq!(
        replies.find(|it| !it.succeeded()).unwrap().failure().code,
        100
    );
    let leased = net.leased();
    format!(
        "{} {} {}",
        leased[0],
        leased[leased.len() - 1],
        leased.len()
    )
}

#[test]
fn each_node_leases_its_share_less_what_is_never_leased() {
    needs!(Node);
    for (pod_cidr, expected) in [
        ("10.244.7.0/24", "10.62.0.112 10.62.0.127 16"),
        ("10.244.0.0/24", "10.62.0.2 10.62.0.15 14"),
        ("10.244.255.0/24", "10.62.15.240 10.62.15.254 15"),
        ("fd00::/64, 10.244.7.128/25", "10.62.0.120 10.62.0.127 8"),
    ] {
        assert_eq!(drained(&usual(pod_cidr).1), expected);
    }
    // Of 1,000 addresses, number 27 up to but without 31.
    let range =
        json!({"subnet": "10.62.0.0/20", "rangeStart": "10.62.1.0", "rangeEnd": "10.62.4.231"});
    let (_, mut net) = network("10.244.7.0/24", range);
    net.config["ipam"]["exclude"] = json!(["10.62.1.28"]);
    assert_eq!(drained(&net), "10.62.1.27 10.62.1.30 3");
}

#[test]
fn results_keep_the_whole_subnets_mask_and_gateway_in_either_family() {
    needs!(Node);
    let ranges =
        json!([[{"subnet": "10.62.0.0/20"}], [{"subnet": "fd62::/64", "gateway": "none"}]]);
    let (_, net) = network(
        "10.244.0.0/24 fd00:0:0:7::/64",
        json!({"ranges": ranges, "clusterCIDR": "fd00::/56"}),
    );
    assert_eq!(
        net.add("a").run().ok()["ips"],
        json!([{"address": "10.62.0.112/20", "gateway": "10.62.0.1"}, {"address": "fd62::700:0:0:0/64"}])
    );
}

#[test]
fn host_local_refuses_the_config() {
    needs!(Node, HostLocal);
    let (_, net) = usual("10.244.7.0/24");
    let add = net.add("a").by(Plugin::HostLocal);
    add.run().fails_with("no IP ranges specified");
}

#[test]
fn a_fault_is_named_with_what_would_do() {
    needs!(Node);
    let subnet = |subnet| json!({"subnet": subnet});
    let cluster = |cidr: Value| json!({"subnet": "10.62.0.0/20", "clusterCIDR": cidr});
    for (pod_cidr, per_node, code, complaint) in [
        (
            "10.244.2.0/24",
            subnet("10.62.0.0/25"),
            7,
            "a subnet of /22 or larger",
        ),
        (
            "10.244.0.0/24",
            subnet("10.62.0.0/23"),
            7,
            "no address of 10.62.0.0-10.62.0.1",
        ),
        (
            "10.245.0.0/24",
            subnet("10.62.0.0/20"),
            7,
            "outside ipam.perNode.clusterCIDR",
        ),
        (
            "fd00::/64",
            subnet("10.62.0.0/20"),
            7,
            "podCIDR fd00::/64 is outside",
        ),
        ("# not yet", subnet("10.62.0.0/20"), 11, "not yet"),
        (
            "",
            json!({"subnet": "10.62.0.0/20", "podCIDRFile": "/run/other"}),
            11,
            "/run/other does not exist",
        ),
        (
            "10.244.2.0/24",
            json!({"subnet": "10.62.0.0/16", "rangeEnd": "10.62.0.99"}),
            7,
            "a range of at least 2^10 addresses",
        ),
        (
            "",
            json!({"subnet": "10.62.0.0/20", "exclude": ["10.62.0.9"]}),
            7,
            "move it to ipam.exclude",
        ),
        (
            "",
            json!({"ranges": [[subnet("10.62.0.0/20")]], "rangeEnd": "10.62.9.9"}),
            7,
            "ipam.perNode.rangeEnd would be ignored",
        ),
        (
            "",
            json!({"subnet": "10.62.0.0/20", "gateway": "fd::1"}),
            7,
            "gateway fd::1 is not of the family",
        ),
        ("", json!({}), 7, "ipam.perNode has no range"),
        (
            "",
            json!("10.62.0.0/20"),
            6,
            "ipam.perNode must be an object",
        ),
        (
            "",
            subnet("10.62.0.1/20"),
            7,
            "ipam.perNode: invalid range set 0: Network has host bits",
        ),
        ("", subnet("nonsense"), 7, "ipam.perNode.subnet"),
        (
            "",
            json!({"ranges": [[{}]]}),
            7,
            "ipam.perNode: invalid range set",
        ),
        (
            "",
            cluster(json!("10.244.0.1/16")),
            7,
            "ipam.perNode.clusterCIDR 10.244.0.1/16 has host bits",
        ),
        (
            "",
            cluster(json!("10.244.0.0/16,fd00::/56")),
            7,
            "ipam.perNode.clusterCIDR",
        ),
        ("", cluster(json!(16)), 6, "ipam.perNode.clusterCIDR"),
    ] {
        let (_, net) = network(pod_cidr, per_node);
        assert_eq!(
            net.add("a").run().fails_with(complaint).code,
            code,
            "{complaint}"
        );
        net.del("a").run().ok();
    }
    let (_, net) = usual("10.244.7.0/24");
    let add = |key, value: Value| net.add("a").with_ipam(key, value).run();
    add("perNode", subnet("10.62.0.0/20")).fails_with("ipam.perNode.clusterCIDR is missing");
    for key in ["gateway", "rangeStart", "rangeEnd"] {
        add(key, json!("10.62.0.120")).fails_with(&format!("ipam.{key} would be ignored"));
    }
    add("subnet", json!("10.62.8.0/24")).fails_with("overlaps");
    assert_eq!(
        add("exclude", json!(["10.62.0.0/24"]))
            .fails_with("nothing to lease")
            .code,
        7
    );
}

#[test]
fn only_an_address_of_its_own_share_is_granted() {
    needs!(Node);
    let (_, net) = usual("10.244.7.0/24");
    let refused = net
        .add("a")
        .requesting("10.62.0.128")
        .run()
        .fails_with("this node's share");
    assert_eq!(refused.code, 102);
    assert_eq!(
        net.add("a").requesting("10.62.0.127").run().address(),
        "10.62.0.127"
    );
}

fn under(call: Call, subnet: &str, cluster: &str) -> Call {
    call.with_ipam("perNode", json!({"subnet": subnet, "clusterCIDR": cluster}))
}

#[test]
fn after_an_edit_nothing_is_leased_until_the_older_leases_have_gone() {
    needs!(Node);
    // On the first node the old lease lies in the new share too.
    for pod_cidr in ["10.244.7.0/24", "10.244.0.0/24"] {
        for (subnet, cluster) in [("10.62.0.0/19", CLUSTER), ("10.62.0.0/20", "10.244.0.0/15")] {
            let (node, net) = usual(pod_cidr);
            let (running, leaked) = (node.pod("running"), node.pod("leaked"));
            let old = net.add("running").netns(running.path()).run().address();
            net.add("leaked").netns(leaked.path()).run().ok();
            leaked.delete();

            let edited = || under(net.add("new"), subnet, cluster).run();
            for _ in 0..2 {
                let failure = edited().fails_with("another ipam.perNode");
                assert!(
                    failure.code == 7 && failure.details.contains(&old),
                    "{failure:?}"
                );
            }
            under(net.status(), subnet, cluster)
                .run()
                .fails_with("another ipam.perNode");
            assert_eq!(net.leased(), [old], "the leak is reclaimed");
            net.add("as-before").run().ok();

            for id in ["running", "as-before"] {
                net.del(id).run().ok();
            }
            edited().ok();
            net.add("back").run().fails_with("another ipam.perNode");
        }
    }
}

#[test]
fn no_other_refusal_makes_it_forget_an_edit() {
    needs!(Node);
    let (node, mut net) = usual("10.244.7.0/24");
    let pod = node.pod("running");
    let address = net.add("running").netns(pod.path()).run().address();
    pod.add_address("eth0", &address);
    net.config["ipam"]["perNode"]["subnet"] = "10.62.0.0/19".into();
    net.add("running")
        .netns(pod.path())
        .run()
        .fails_with("duplicate");
    net.add("new").run().fails_with("another ipam.perNode");
}

#[test]
fn a_range_written_by_hand_can_become_the_share_that_holds_it() {
    needs!(Node);
    let (_, net) = usual("10.244.7.0/24");
    let by_hand = json!([[{"subnet": "10.62.0.0/20", "rangeStart": "10.62.0.112"}]]);
    let add = net.add("a").with_ipam("perNode", Value::Null);
    add.with_ipam("ranges", by_hand).run().ok();
    assert_eq!(net.add("b").run().address(), "10.62.0.113");
}

#[test]
fn growing_by_a_range_or_getting_another_pod_cidr_moves_no_share() {
    needs!(Node);
    let (node, mut net) = usual("10.244.7.0/24");
    assert_eq!(drained(&net), "10.62.0.112 10.62.0.127 16");
    let ranges = json!([[{"subnet": "10.62.0.0/20"}, {"subnet": "10.63.0.0/20"}]]);
    net.config["ipam"]["perNode"] = json!({"ranges": ranges, "clusterCIDR": CLUSTER});
    assert_eq!(net.add("more").run().address(), "10.63.0.112");

    node.sh("echo 10.244.8.0/24 >/run/podlease/pod-cidrs");
    assert_eq!(net.add("moved").run().address(), "10.62.0.128");
}

#[test]
fn a_lease_with_no_note_stands_in_the_way_only_if_it_is_live_and_outside_the_share() {
    needs!(Node);
    let (node, net) = usual("10.244.7.0/24");
    net.plant("10.62.0.3", "leaked\r\neth0");
    net.plant("10.62.0.112", "inside\r\neth0");
    net.plant("10.70.0.2", "elsewhere\r\neth0");
    assert_eq!(net.add("a").run().address(), "10.62.0.113");
    net.plant("10.62.0.2", "outside\r\neth0");
    node.pod("outside").add_address("eth0", "10.62.0.2");
    net.add("b")
        .run()
        .fails_with("leases: 10.62.0.2 (container outside");
}

/// Runs a command on a node that has the network's config and its plugins.
fn operate(node: &Node, net: &Network, command: &str) -> Ran {
    node.sh("mkdir -p /run/bin; for name in macvlan podlease loopback; do cp /bin/true /run/bin/$name; done");
    net.scratch_file("pods.conf", net.config.to_string());
    podlease(command.split(' '))
        .arg("--conf-dir")
        .arg(net.scratch())
        .env("CNI_PATH", "/run/bin")
        .on(node)
        .run()
}

#[test]
fn the_advice_on_a_full_share_is_not_to_edit_its_range() {
    needs!(Node);
    let (node, mut net) = network("10.244.7.0/24", json!({"subnet": "10.62.0.0/23"}));
    net.config["type"] = "macvlan".into();
    for id in ["a", "b"] {
        net.add(id).netns(node.pod(id).path()).run().ok();
    }
    for command in ["status --json", "doctor --json"] {
        let shown = operate(&node, &net, command).stdout;
        assert!(shown.contains("do not edit this one"), "{shown}");
    }
    node.sh("echo 10.245.0.0/24 >/run/podlease/pod-cidrs");
    let shown = operate(&node, &net, "doctor --json").stdout;
    assert!(
        shown.contains("invalid-config") && shown.contains("an edit moves"),
        "{shown}"
    );
}

#[test]
fn doctor_finds_a_nodes_address_that_another_node_may_lease() {
    needs!(Node);
    let (node, mut net) = usual("10.244.7.0/24");
    net.config["type"] = "macvlan".into();
    for address in ["10.62.0.1", "10.62.0.5", "10.62.0.113"] {
        node.add_address("eth0", address);
    }
    let shown = operate(&node, &net, "doctor").exits(1).stdout;
    assert_eq!(
        shown.matches("address-in-other-share").count(),
        1,
        "{shown}"
    );
    assert!(shown.contains("the address 10.62.0.5,"), "{shown}");
    net.config["ipam"]["exclude"] = json!(["10.62.0.5"]);
    let ran = operate(&node, &net, "doctor");
    assert!(matches!(ran.status.code(), Some(0 | 1)), "{ran:#?}");
    assert!(!ran.stdout.contains("other-share"), "{ran:#?}");
}

#[test]
fn status_doctor_and_the_metrics_show_the_share() {
    needs!(Node);
    let (node, mut net) = usual("10.244.7.0/24");
    net.config["type"] = "macvlan".into();
    net.config["ipam"]["sticky"] = true.into();
    net.add("web").netns(node.pod("web").path()).run().ok();
    let run = |net: &Network, command| operate(&node, net, command);
    let share = "10.62.0.112-10.62.0.127";
    for command in ["status", "doctor", "metrics"] {
        let shown = run(&net, command).ok().stdout;
        assert!(
            shown.contains(share) && shown.contains("10.62.0.0-10.62.15.255"),
            "{shown}"
        );
    }
    assert_eq!(run(&net, "status --json").json()[0]["size"], 16);

    net.config["ipam"]["perNode"]["subnet"] = "10.62.0.0/19".into();
    net.config["ipam"]["perNode"]["rangeStrat"] = "10.62.0.9".into();
    let findings = run(&net, "doctor").exits(1).stdout;
    assert!(
        findings.contains("moved-share") && findings.contains("did you mean rangeStart?"),
        "{findings}"
    );
    assert_eq!(run(&net, "status --json").json()[0]["canAllocate"], false);
}
