//! The configs in conf/ give pods working addresses.

use std::fs;

use serde_json::{Value, json};

use super::runtime::Runtime;
use crate::support::{needs, repo_path};

const IPV4: [&[&str]; 2] = [&["10.244.0.2"], &["10.244.0.3"]];
const DUAL_STACK: [&[&str]; 2] = [
    &["10.244.0.2", "fd00:10:244::2"],
    &["10.244.0.3", "fd00:10:244::3"],
];

fn read(name: &str) -> String {
    fs::read_to_string(repo_path("conf").join(name)).unwrap()
}

fn parse(text: &str) -> Value {
    let conflist: Value = serde_json::from_str(text).unwrap();
    let ipam = &conflist["plugins"][0]["ipam"];
    assert_eq!(ipam["type"], "podlease");
    assert_ne!(
        ipam["statusWhenFull"], "fail",
        "a full pool would evict pods"
    );
    conflist
}

fn assert_works(conflist: &Value, addresses: [&[&str]; 2]) {
    Runtime::new(conflist).assert_two_pods_live_and_die(addresses);
}

#[test]
fn bridge() {
    needs!(
        Node,
        Peer("bridge"),
        Tool("cnitool"),
        Tool("iptables"),
        Tool("ping")
    );
    assert_works(&parse(&read("bridge.conflist")), IPV4);
}

#[test]
fn ptp() {
    needs!(
        Node,
        Peer("ptp"),
        Tool("cnitool"),
        Tool("iptables"),
        Tool("ping")
    );
    assert_works(&parse(&read("ptp.conflist")), IPV4);
}

#[test]
fn dual_stack() {
    needs!(
        Node,
        Peer("bridge"),
        Tool("cnitool"),
        Tool("iptables"),
        Tool("ping")
    );
    assert_works(&parse(&read("dual-stack.conflist")), DUAL_STACK);
}

fn on_second_segment(example: &str) -> Runtime {
    let runtime = Runtime::new(&parse(&read(example)));
    runtime
        .node
        .sh("ip link add eth1 up type veth peer name switch; ip link set switch up");
    runtime
}

#[test]
fn per_node() {
    needs!(Node, Peer("macvlan"), Tool("cnitool"), Tool("ping"));
    let runtime = on_second_segment("per-node.conflist");
    runtime
        .node
        .sh("mkdir /run/podlease; echo 10.244.7.0/24 >/run/podlease/pod-cidrs");
    runtime.assert_two_pods_live_and_die([&["10.62.0.112"], &["10.62.0.113"]]);
}

#[test]
fn sticky() {
    needs!(Node, Peer("ptp"), Tool("cnitool"), Tool("iptables"));
    let runtime = Runtime::new(&parse(&read("sticky.conflist")));
    let start = |sandbox, name| {
        let pod = runtime.node.pod(sandbox);
        let args = format!("IgnoreUnknown=1;K8S_POD_NAMESPACE=shop;K8S_POD_NAME={name}");
        let call = |verb| {
            runtime
                .program(verb, &pod)
                .env("CNI_ARGS", &args)
                .run()
                .ok()
        };
        let address = call("add").json()["ips"][0]["address"].clone();
        call("del");
        address
    };
    assert_eq!(
        [start("a", "db-0"), start("b", "web"), start("c", "db-0")],
        ["10.244.0.2/24", "10.244.0.3/24", "10.244.0.2/24"]
    );
}

#[test]
fn no_gateway() {
    needs!(Node, Peer("macvlan"), Tool("cnitool"), Tool("ping"));
    on_second_segment("no-gateway.conflist")
        .assert_two_pods_live_and_die([&["10.61.0.1"], &["10.61.0.2"]]);
}

/// flannel's plugin is not among the peers, so this hands bridge what flannel would.
#[test]
fn flannel() {
    needs!(
        Node,
        Peer("bridge"),
        Peer("portmap"),
        Tool("cnitool"),
        Tool("iptables"),
        Tool("ping")
    );
    let mut conflist = parse(&read("flannel.conflist"));
    let flannel = &mut conflist["plugins"][0];
    let mut bridge = flannel["delegate"].take();
    assert_eq!(bridge.get("ipam"), None, "flannel refuses it there");
    bridge["type"] = "bridge".into();
    bridge["isGateway"] = true.into();
    bridge["ipam"] = flannel["ipam"].take();
    bridge["ipam"]["ranges"] = json!([[{"subnet": "10.244.0.0/24"}]]);
    bridge["ipam"]["routes"] = json!([{"dst": "10.244.0.0/16"}]);
    *flannel = bridge;
    // flannel does not forward CHECK.
    conflist["disableCheck"] = true.into();
    assert_works(&conflist, IPV4);
}

#[test]
fn containerd_template() {
    needs!(
        Node,
        Peer("ptp"),
        Peer("portmap"),
        Tool("cnitool"),
        Tool("iptables"),
        Tool("ping")
    );
    let subnets = ["10.244.0.0/24", "fd00:10:244::/64"];
    let routes = ["0.0.0.0/0", "::/0"];
    for (families, addresses) in [(1, IPV4), (2, DUAL_STACK)] {
        let text = read("containerd.conflist.tmpl");
        let text = render_list(&text, "PodCIDRRanges", &subnets[..families]);
        let text = render_list(&text, "Routes", &routes[..families]);
        assert_works(&parse(&text), addresses);
    }
}

/// Expands the one construct of Go's templates that the example uses: a comma-separated loop.
fn render_list(template: &str, field: &str, values: &[&str]) -> String {
    let opening = "{{range $i, $each := .FIELD}}{{if $i}}, {{end}}".replace("FIELD", field);
    let (before, rest) = template.split_once(&opening).unwrap();
    let (item, after) = rest.split_once("{{end}}").unwrap();
    let items: Vec<_> = values
        .iter()
        .map(|value| item.replace("{{$each}}", value))
        .collect();
    format!("{before}{}{after}", items.join(", "))
}
