//! Routes are echoed, in the shape of the request's version.

use serde_json::json;

use super::twins::{all_accepted, all_refused, document};
use super::{VERSIONS, for_each, tiny_network};
use crate::support::needs;

fn with_routes(routes: &str, version: &str) -> String {
    let ipam = format!(r#""subnet":"10.1.0.0/24","routes":{routes}"#);
    document(&ipam, &format!(r#""cniVersion":"{version}""#))
}

#[test]
fn routes_come_back_as_from_host_local() {
    needs!(Node, HostLocal);
    let routes = [
        r#"[]"#,
        r#"[{"dst":"10.3.0.0/16","gw":"10.1.0.9"},{"dst":"0.0.0.0/0"},{"dst":"0.0.0.0/0"}]"#,
        r#"[{"dst":"10.3.2.1/016"},{"dst":"FD03:0::0001/48","gw":"FE80:0::1"}]"#,
        r#"[{"dst":"::/0"}]"#,
        r#"[{"dst":"0.0.0.0/0","gw":""}]"#,
        r#"[{"dst":"0.0.0.0/0","gw":"fe80::1"},{"dst":"::/0","gw":"10.1.0.1"}]"#,
        r#"[{"dst":"10.3.0.1/32","gw":"::ffff:10.1.0.9"}]"#,
        r#"[{"dst":"::ffff:10.3.0.0/112"}]"#,
        r#"[{"dst":"0.0.0.0/0","metric":7,"dev":"eth0"}]"#,
    ];
    for version in ["0.2.0", "0.3.1", "1.0.0"] {
        all_accepted(routes.map(|routes| with_routes(routes, version)));
    }
}

#[test]
fn malformed_routes_are_refused() {
    needs!(Node, HostLocal);
    let cases = [
        (r#"[{"dst":"default"}]"#, "invalid CIDR address: default"),
        (r#"[{"dst":"10.3.0.0"}]"#, "invalid CIDR address: 10.3.0.0"),
        (r#"[{"dst":""}]"#, "invalid CIDR address: "),
        (r#"[{"dst":"0.0.0.0/0","gw":"10.1.0.1/24"}]"#, "10.1.0.1/24"),
    ];
    all_refused(cases.map(|(routes, text)| (with_routes(routes, "1.0.0"), text)));
}

/// host-local answers with `null` or `"<nil>"`, which no calling plugin can use.
#[test]
fn a_route_without_a_destination_never_reaches_the_caller() {
    let net = tiny_network();
    let add = |routes: &serde_json::Value| net.add("a").with_ipam("routes", routes.clone()).run();
    for_each([json!([{}]), json!([{"gw": "203.0.113.1"}])], |routes| {
        add(routes).fails_with("route");
        assert!(net.leases().is_empty());
    });
    assert_eq!(add(&json!([null])).ok().get("routes"), None);
}

#[test]
fn the_route_attributes_of_1_1_0_are_kept_from_0_3_0_on() {
    let full = json!({"dst": "10.3.0.0/16", "mtu": 1400, "advmss": 1360, "priority": 7, "table": 9, "scope": 253});
    let zeros =
        json!({"dst": "10.4.0.0/16", "mtu": 0, "advmss": 0, "priority": 0, "table": 0, "scope": 0});
    let zeros_echoed = json!({"dst": "10.4.0.0/16", "table": 0, "scope": 0});
    for_each(&VERSIONS[2..], |&&version| {
        let net = tiny_network();
        let add = net.add("a").with("cniVersion", version);
        let result = add.with_ipam("routes", json!([full, zeros])).run().ok();
        assert_eq!(result["routes"], json!([full, zeros_echoed]));
    });
}
