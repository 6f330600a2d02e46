//! `"gateway": "none"`.

use serde_json::json;

use crate::support::{Network, subnets};

#[test]
fn the_first_address_is_leased_and_no_result_has_a_gateway() {
    let range = json!({"subnet": subnets::V4_TINY, "gateway": " None "});
    for ipam in [
        range.clone(),
        json!({"ranges": [[range]]}),
        json!({"ranges": [[{"subnet": subnets::V4_TINY}]], "gateway": "none"}),
        json!({"gateway": "none"}),
    ] {
        let mut net = Network::new(ipam.clone());
        if ipam.as_object().unwrap().keys().eq(["gateway"]) {
            net.config["ipam"]["podCIDRFile"] = net.scratch_file("cidrs", subnets::V4_TINY).into();
        }
        assert_eq!(
            net.add("a").run().ok()["ips"],
            json!([{"address": "203.0.113.1/29"}]),
            "{ipam}"
        );
        let oldest = net.add("b").with("cniVersion", "0.2.0").run().ok();
        assert_eq!(oldest["ip4"], json!({"ip": "203.0.113.2/29"}));
        net.del("a").run().ok();
        assert_eq!(
            net.add("c").requesting("203.0.113.1").run().address(),
            "203.0.113.1"
        );
    }
}

#[test]
fn a_range_that_names_a_gateway_keeps_it() {
    let ranges =
        json!([[{"subnet": subnets::V4, "gateway": "203.0.113.9"}], [{"subnet": subnets::V6}]]);
    let net = Network::new(json!({"ranges": ranges, "gateway": "none"}));
    assert_eq!(
        net.add("a").run().ok()["ips"],
        json!([{"address": "203.0.113.1/24", "gateway": "203.0.113.9"}, {"address": "2001:db8:a::1/64"}])
    );
}

#[test]
fn it_is_refused_under_a_plugin_that_would_be_the_router() {
    let net = Network::new(json!({"subnet": subnets::V4, "gateway": "none"}));
    let add = |plugin: &str, key: &str| net.add("a").with("type", plugin).with(key, true).run();
    for (plugin, key) in [
        ("ptp", "ipMasq"),
        ("bridge", "isGateway"),
        ("bridge", "isDefaultGateway"),
    ] {
        let failure = add(plugin, key).fails_with(r#""gateway": "none""#);
        assert!(
            failure.code == 7 && failure.msg.contains(plugin),
            "{failure:?}"
        );
    }
    assert_eq!(net.leased(), [""; 0]);
    add("bridge", "hairpinMode").ok();
    net.del("a").with("type", "ptp").run().ok();
    assert_eq!(net.leased(), [""; 0]);
}

#[test]
fn any_other_word_is_an_error_that_names_the_key() {
    for value in [json!("no"), json!(false)] {
        let net = Network::new(json!({"subnet": subnets::V4, "gateway": value}));
        net.add("a").run().fails_with("ipam.gateway");
    }
}
