//! Whereabouts' keys.

use serde_json::{Value, json};

use super::Segment;
use crate::support::{Network, Node, needs, podlease_bin, saved_forms};

#[test]
fn a_bad_key_is_code_7_and_is_named() {
    let with = |key: &str, value: Value| json!({"range": "10.62.0.0/24", key: value});
    for (ipam, named) in [
        (
            json!({"range": "10.62.0.0"}),
            "invalid CIDR 10.62.0.0: invalid CIDR address: 10.62.0.0; correct ipam.range",
        ),
        (
            json!({"range": "10.63.0.1-10.62.0.9/24"}),
            "ipam.range: 10.63.0.1 is not in",
        ),
        (
            json!({"range": "10.62.0.9-10.62.0.1/24"}),
            "ipam.range: there is no usable",
        ),
        (
            json!({"ipRanges": [{"range_start": "10.62.0.1"}]}),
            "ipam.ipRanges[0] has no range",
        ),
        (
            with("range_start", json!("10.63.0.1")),
            "ipam.range_start: 10.63.0.1 is not in",
        ),
        (
            with("range_end", json!("nonsense")),
            "ipam.range_end: invalid IP",
        ),
        (
            with("range_end", json!("10.62.0.0")),
            "ipam.range_end: there is no usable",
        ),
        (
            with("range_end", json!("fd00::1")),
            "ipam.range_end: fd00::1 is not in",
        ),
        (with("exclude", json!(["10.62.0.1/33"])), "ipam.exclude[0]"),
        (with("gateway", json!("router")), "ipam.gateway"),
        (with("network_name", json!("Blue_Net")), "ipam.network_name"),
        (
            with("addresses", json!([{"address": "10.61.0.5"}])),
            "ipam.addresses[0]",
        ),
        (
            with("ipRanges", json!([{"range": "10.62.0.0/25"}])),
            "ipam.ipRanges: range set 0 overlaps",
        ),
        (
            with("node_slice_size", json!("/26")),
            "ipam.node_slice_size is not supported; remove the key",
        ),
        (
            with("subnet", json!("10.63.0.0/24")),
            "ipam.subnet gives node-local",
        ),
        (
            with("ranges", json!([[{"subnet": "10.63.0.0/24"}]])),
            "ipam.ranges gives node-local",
        ),
        (
            with("podCIDRFile", json!("/run/cidrs")),
            "ipam.podCIDRFile gives node-local",
        ),
        (with("perNode", json!({})), "ipam.perNode gives node-local"),
    ] {
        let net = Network::new(ipam);
        assert_eq!(net.add("a").run().fails_with(named).code, 7, "{named}");
    }
    let net = Network::new(json!({"range": "10.62.0.0/24"}));
    let of_runtime = json!({"ipRanges": [[{"subnet": "10.63.0.0/24"}]]});
    net.add("a")
        .with("runtimeConfig", of_runtime)
        .run()
        .fails_with("runtimeConfig.ipRanges gives");
}

#[test]
fn under_the_name_host_local_the_keys_are_ignored() {
    needs!(Node);
    let node = Node::boot();
    node.sh(&format!(
        "ln -s {} /run/host-local",
        podlease_bin().display()
    ));
    let net = Network::on(
        &node,
        json!({"range": "10.62.0.0/24", "subnet": "10.63.0.0/24"}),
    );
    assert_eq!(
        net.add("a").with_ipam("type", "host-local").run().address(),
        "10.63.0.2"
    );
    assert_eq!(
        net.add("b").binary("/run/host-local").run().address(),
        "10.63.0.3"
    );
    // A DEL does not mind a config that is invalid.
    net.del("a").run().ok();
    assert_eq!(net.leased(), ["10.63.0.3"]);
}

#[test]
fn each_way_to_write_a_range_gives_its_first_address() {
    needs!(ApiServer);
    let segment = Segment::new(json!({}));
    let [one] = segment.members();
    let add = |sandbox: &str, keys: &Value| {
        let keys = keys.as_object().unwrap().iter();
        keys.fold(one.add(sandbox), |add, (key, value)| {
            add.with_ipam(key, value.clone())
        })
    };
    for (index, (keys, first)) in [
        (json!({"range": "10.1.0.225/28", "log_level": "debug", "kubernetes": {"kubeconfig": "/none"}}), "10.1.0.225/28"),
        (json!({"range": "10.2.0.225-10.2.0.230/24", "range_start": "10.2.0.1"}), "10.2.0.225/24"),
        (json!({"range": "010.003.000.000/24", "range_start": "010.003.000.010"}), "10.3.0.10/24"),
        (json!({"range": "10.4.0.0/24", "range_start": "10.4.0.0", "range_end": "10.4.0.255"}), "10.4.0.1/24"),
        (json!({"range": "10.5.0.0/24", "exclude": ["10.5.0.1/30", "10.5.0.4-10.5.0.6"]}), "10.5.0.7/24"),
        (json!({"range": "10.6.0.0/31"}), "10.6.0.0/31"),
        (json!({"range": "", "ipRanges": [{"range": "10.7.0.0/24"}], "exclude": ["10.7.0.1"]}), "10.7.0.1/24"),
        (json!({"range": "fd00:8::/32", "gateway": "10.8.0.1", "configuration_path": "/run"}), "fd00:8::1/32"),
    ]
    .iter()
    .enumerate()
    {
        let result = add(&format!("pod{index}"), keys).run().ok();
        assert_eq!(result["ips"], json!([{"address": first}]), "{keys}");
    }
    // ptp takes the subnet's first address for the node when it is given no gateway.
    let under_ptp = add("routed", &json!({"range": "10.9.0.0/24"})).with("type", "ptp");
    assert_eq!(under_ptp.run().address(), "10.9.0.2");

    let flat = json!({"range": "10.10.0.0/24", "gateway": "10.10.0.1", "routes": [{"dst": "0.0.0.0/0"}], "dns": {"domain": "flat"}});
    let keys =
        json!({"configuration_path": "/run/flat.conf", "dns": {"nameservers": ["10.10.0.53"]}});
    for saved in saved_forms(&format!("{flat:#}")) {
        one.node
            .enter(|| std::fs::write("/run/flat.conf", saved).unwrap());
        let result = add("flat", &keys).run().ok();
        assert_eq!(
            result["ips"],
            json!([{"address": "10.10.0.2/24", "gateway": "10.10.0.1"}])
        );
        assert_eq!(
            (&result["routes"], &result["dns"]),
            (&flat["routes"], &keys["dns"])
        );
    }
}
