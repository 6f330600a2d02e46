//! A route in `ipam.routes` is a problem just when the real plugin refuses the pod for it.

use serde_json::{Value, json};

use super::{Host, SUBNET, dual_stack, pods, with};
use crate::support::needs;

fn routed(plugin: &Value, routes: &Value) -> Value {
    with(
        with(pods(), plugin.clone()),
        json!({"ipam": {"routes": routes}}),
    )
}

#[test]
fn doctor_and_the_plugins_agree_on_each_route() {
    needs!(Node, Peer("bridge"), Peer("ptp"));
    let plugins = [
        json!({}),
        json!({"isDefaultGateway": true}),
        json!({"type": "ptp"}),
    ];
    let to = |dst: &str| json!({"dst": dst});
    let via = |dst: &str, gw: &str| json!({"dst": dst, "gw": gw});
    let (far, any) = ("10.70.0.0/16", "0.0.0.0/0");
    let (all, none) = ([true; 3], [false; 3]);
    for (routes, refusals) in [
        (json!([to("10.70.0.1/16")]), all),
        (json!([via(far, "fe80::1")]), all),
        (json!([via("fd70::/64", "10.61.1.1")]), all),
        (json!([via(far, "10.61.1.255")]), all),
        (json!([to(far), via(far, "10.61.1.1")]), all),
        (json!([to(any)]), [false, true, false]),
        (json!([to(SUBNET)]), [false, false, true]),
        (json!([to("10.61.1.1/32")]), [false, false, true]),
        (json!([via(any, "10.61.1.1"), to("::/0")]), none),
        (json!([to(far), via(far, "10.61.1.9")]), none),
        (json!([via(far, "0.0.0.0")]), none),
    ] {
        for (plugin, is_refused) in plugins.iter().zip(refusals) {
            let config = routed(plugin, &routes);
            println!("{config}");
            let host = Host::with(&config);
            host.finds(if is_refused { &["refused-route"] } else { &[] });
            assert_eq!(host.start(&config, "a").succeeded(), !is_refused);
        }
    }
}

#[test]
fn host_bits_in_ipv6_fail_only_check() {
    needs!(Node, Peer("bridge"));
    let config = with(
        dual_stack(),
        json!({"ipam": {"routes": [{"dst": "fd70::1/64"}]}}),
    );
    let host = Host::with(&config);
    let result = host.start(&config, "a").ok();
    let check = host.call("CHECK", &config, "a").with("prevResult", result);
    check.run().fails_with("not found in routing table");
    host.finds(&["note refused-route"])
        .says("write its dst as fd70::/64");
}

#[test]
fn a_doubled_route_is_no_finding_once_a_pod_has_started_with_it() {
    needs!(Node, Peer("bridge"));
    let twice = json!([{"dst": "0.0.0.0/0"}, {"dst": "0.0.0.0/0"}]);
    let host = Host::with(&routed(&json!({}), &twice));
    // An old plugin passes over the second.
    host.start(&pods(), "a").ok();
    host.finds(&[]);
    host.node.sh("touch -d '1 minute' /run/net.d/10-pods.conf");
    host.finds(&["refused-route"]).says("is listed twice");
}
