//! Every verb under every version of the spec, and the environment that a call needs.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::twins::{Twins, comparable};
use super::{VERSIONS, dual_stack_network, for_each, tiny_network};
use crate::support::{Call, Network, Node, needs, podlease_bin, subnets};

fn expected_result(version: &str) -> Value {
    let routes = [json!({"dst": "::/0"}), json!({"dst": "0.0.0.0/0"})];
    let (v4, gateway4) = ("203.0.113.2/24", "203.0.113.1");
    let (v6, gateway6) = ("2001:db8:a::2/64", "2001:db8:a::1");
    match version {
        "0.1.0" | "0.2.0" => json!({
            "cniVersion": version,
            "ip4": {"ip": v4, "gateway": gateway4, "routes": [routes[1]]},
            "ip6": {"ip": v6, "gateway": gateway6, "routes": [routes[0]]},
            "dns": {},
        }),
        "0.3.0" | "0.3.1" | "0.4.0" => json!({
            "cniVersion": version,
            "ips": [
                {"version": "4", "address": v4, "gateway": gateway4},
                {"version": "6", "address": v6, "gateway": gateway6},
            ],
            "routes": routes,
            "dns": {},
        }),
        _ => json!({
            "cniVersion": version,
            "ips": [{"address": v4, "gateway": gateway4}, {"address": v6, "gateway": gateway6}],
            "routes": routes,
        }),
    }
}

fn routed_network(version: &str) -> Network {
    let mut net = dual_stack_network();
    net.config["cniVersion"] = version.into();
    net.config["ipam"]["routes"] = json!([{"dst": "::/0"}, {"dst": "0.0.0.0/0"}]);
    net
}

#[test]
fn every_verb_works_under_every_version_that_has_it() {
    for_each(VERSIONS, |&version| {
        let net = routed_network(version);
        let result = net.add("a").run().ok();
        assert_eq!(comparable(result.clone()), expected_result(version));

        let verbs = [
            ("CHECK", "0.4.0", net.check("a").with("prevResult", result)),
            ("STATUS", "1.1.0", net.status()),
            ("GC", "1.1.0", net.gc(&["a"])),
        ];
        for (verb, since, call) in verbs {
            let reply = call.with("cniVersion", version).run();
            if version >= since {
                assert_eq!(reply.ok(), Value::Null, "{verb} prints nothing");
            } else {
                let text = format!("config version does not allow {verb}");
                assert_eq!(reply.failure().code, 1);
                let whole = json!({"cniVersion": version, "code": 1, "msg": text});
                assert_eq!(reply.json, whole);
            }
        }
        assert_eq!(net.leases().len(), 2);

        assert_eq!(net.del("a").run().ok(), Value::Null);
        assert!(net.leases().is_empty());
    });
}

#[test]
fn results_match_host_locals_under_every_version_that_it_speaks() {
    needs!(Node, HostLocal);
    let node = Node::boot();
    for_each(&VERSIONS[..6], |version| {
        let twins = Twins::from_config(&node, routed_network(version).config);
        twins.accept(|net| net.add("a"));
        let [known, _] = twins.both(|net| net.check("a"));
        assert_eq!(known.succeeded(), **version >= "0.4.0");
        twins.refuse("", |net| net.check("stranger"));
        twins.accept(|net| net.del("a"));
    });
}

#[test]
fn no_version_means_0_1_0() {
    let mut net = routed_network("");
    assert_eq!(net.add("a").run().ok(), expected_result("0.1.0"));
    net = routed_network("");
    net.config.as_object_mut().unwrap().remove("cniVersion");
    assert_eq!(net.add("a").run().ok(), expected_result("0.1.0"));
}

#[test]
fn any_other_version_is_incompatible() {
    for_each(
        ["1.2.0", "2.0.0", "0.3", "1.0", "v1.0.0", "1.0.0 ", "01.0.0"],
        |&version| {
            let net = tiny_network();
            for call in [net.add("a"), net.del("a")] {
                let reply = call.with("cniVersion", version).run();
                assert_eq!(reply.fails_with("incompatible CNI versions").code, 1);
            }
            assert!(net.leases().is_empty());
        },
    );
}

#[test]
fn a_version_yet_to_come_is_the_plugins_fault_for_the_newer_verbs() {
    for_each(["CHECK", "GC", "STATUS"], |verb| {
        let call = tiny_network().call(verb).container("a");
        let failure = call.with("cniVersion", "1.2.0").run().failure();
        assert_eq!(failure.msg, format!("plugin version does not allow {verb}"));
        assert_eq!((failure.code, &*failure.details), (1, ""));
    });
}

#[test]
fn the_oldest_versions_cannot_carry_two_addresses_of_one_family() {
    for_each(&VERSIONS[..2], |&&version| {
        let ranges = json!([[{"subnet": subnets::V4}], [{"subnet": subnets::V4_OTHER}]]);
        let net = Network::new(json!({"ranges": ranges}));
        let text = format!("CNI version {version} does not support more than 1 address per family");
        net.add("a")
            .with("cniVersion", version)
            .run()
            .fails_with(&text);
        assert!(net.leases().is_empty());
    });
}

#[test]
fn version_lists_them_all_and_echoes_the_callers() {
    let answer = |stdin: &str| Call::new("VERSION", Value::Null).stdin(stdin).run().ok();
    let expected = |version| json!({"cniVersion": version, "supportedVersions": VERSIONS});
    for version in VERSIONS {
        assert_eq!(
            answer(&json!({"cniVersion": version}).to_string()),
            expected(version)
        );
    }
    for stdin in ["", "not JSON"] {
        assert_eq!(answer(stdin), expected("1.1.0"));
    }
}

#[test]
fn missing_variables_are_named() {
    let net = tiny_network();
    let cases = [
        ("ADD", "CNI_CONTAINERID"),
        ("ADD", "CNI_NETNS"),
        ("ADD", "CNI_IFNAME"),
        ("CHECK", "CNI_CONTAINERID"),
        ("CHECK", "CNI_NETNS"),
        ("CHECK", "CNI_IFNAME"),
        ("DEL", "CNI_CONTAINERID"),
        ("DEL", "CNI_IFNAME"),
    ];
    for_each(cases, |(verb, variable)| {
        let call = net.call(verb).container("a");
        for call in [call.clone().without_env(variable), call.env(variable, "")] {
            let text = format!("required env variables [{variable}] missing");
            assert_eq!(call.run().fails_with(&text).code, 4);
        }
    });
    let all = "required env variables [CNI_CONTAINERID,CNI_NETNS,CNI_IFNAME] missing";
    net.call("ADD").run().fails_with(all);
}

#[test]
fn an_unknown_verb_is_named() {
    for_each(["RENEW", "add"], |verb| {
        let reply = tiny_network().call(verb).container("a").run();
        let text = format!("unknown CNI_COMMAND: {verb}");
        assert_eq!(reply.fails_with(&text).code, 4);
    });
}

#[test]
fn no_verb_needs_cni_path() {
    let net = tiny_network();
    for call in [
        net.add("a"),
        net.check("a"),
        net.status(),
        net.gc(&["a"]),
        net.del("a"),
    ] {
        call.without_env("CNI_PATH").run().ok();
    }
}

#[test]
fn the_plugins_own_namespace_is_accepted() {
    let net = tiny_network();
    let own = "/proc/self/ns/net";
    assert_eq!(net.add("a").netns(own).run().address(), "203.0.113.2");
    net.del("a").netns(own).run().ok();
    assert!(net.leases().is_empty());
}

#[test]
fn it_is_the_plugin_under_any_file_name() {
    let net = tiny_network();
    let alias = net.scratch().join("host-local");
    symlink(podlease_bin(), &alias).unwrap();
    assert_eq!(net.add("a").binary(alias).run().address(), "203.0.113.2");
}

/// The lines on stderr from a plugin that is started with no verb and no arguments.
fn introduction(call: Call) -> Vec<String> {
    let reply = call.without_env("CNI_COMMAND").run();
    assert_eq!(reply.ok(), Value::Null);
    reply.stderr.lines().map(str::to_owned).collect()
}

#[test]
fn with_nothing_to_do_it_gives_the_release_of_the_plugin_whose_name_it_has() {
    let net = tiny_network();
    let own = concat!("v", env!("CARGO_PKG_VERSION"));
    for_each([("podlease", own), ("host-local", "v1.9.1")], |case| {
        let (name, release) = case;
        let alias = net.scratch().join(name);
        symlink(podlease_bin(), &alias).unwrap();
        let lines = introduction(net.status().binary(alias));
        assert_eq!(lines[0], format!("CNI {name} plugin {release}"));
        let versions = VERSIONS.join(", ");
        assert_eq!(
            lines[1],
            format!("CNI protocol versions supported: {versions}")
        );
        let all = lines.join("\n");
        assert!(
            all.contains("podlease --help") && all.contains(own),
            "{all}"
        );
    });
}
