//! Asking for an address, through `CNI_ARGS`, `args` or `runtimeConfig`.

use serde_json::{Value, json};

use super::twins::Twins;
use super::{dual_stack_network, for_each, tiny_network};
use crate::support::{Call, Node, needs};

#[derive(Clone, Copy, Debug)]
enum Route {
    Environment,
    Args,
    RuntimeConfig,
}

impl Route {
    const ALL: [Self; 3] = [Self::Environment, Self::Args, Self::RuntimeConfig];

    fn ask(self, call: Call, address: &str) -> Call {
        match self {
            Self::Environment => call.cni_args(format!("IP={address}")),
            Self::Args => call.with("args", json!({"cni": {"ips": [address]}})),
            Self::RuntimeConfig => call.requesting(address),
        }
    }
}

fn dual_stack() -> Value {
    json!({"ranges": [[{"subnet": "10.1.0.0/24", "rangeEnd": "10.1.0.99"}], [{"subnet": "fd01::/64"}]]})
}

#[test]
fn a_request_is_granted_by_every_route_and_moves_the_cursor() {
    needs!(Node, HostLocal);
    let node = Node::boot();
    let spellings = [
        ("10.1.0.7", ["10.1.0.7", "fd01::2"]),
        ("10.1.0.99/8", ["10.1.0.99", "fd01::2"]),
        ("10.1.0.7/032", ["10.1.0.7", "fd01::2"]),
        ("::ffff:10.1.0.7", ["10.1.0.7", "fd01::2"]),
        ("::ffff:10.1.0.7/120", ["10.1.0.7", "fd01::2"]),
        ("FD01:0::0007/128", ["10.1.0.2", "fd01::7"]),
    ];
    for route in Route::ALL {
        for_each(spellings, |(asked, granted)| {
            let twins = Twins::new(&node, dual_stack());
            let reply = twins.accept(|net| route.ask(net.add("a"), asked));
            assert_eq!(reply.addresses(), granted);
            twins.accept(|net| net.add("b"));
        });
    }
}

#[test]
fn a_request_that_cannot_be_met_fails_in_host_locals_words() {
    needs!(Node, HostLocal);
    let node = Node::boot();
    let cases = [
        (
            "10.1.0.2",
            "failed to allocate for range 0: requested IP address 10.1.0.2 is not available in range set 10.1.0.1-10.1.0.99",
        ),
        (
            "fd01::2",
            "failed to allocate for range 1: requested IP address fd01::2 is not available in range set fd01::1-fd01::ffff:ffff:ffff:ffff",
        ),
        (
            "10.1.0.1",
            "failed to allocate for range 0: requested ip 10.1.0.1 is subnet's gateway",
        ),
        (
            "10.1.0.100",
            "failed to allocate all requested IPs: 10.1.0.100",
        ),
        ("fd02::7", "failed to allocate all requested IPs: fd02::7"),
        ("10.1.0.256", "10.1.0.256"),
        ("10.1.0.07", "10.1.0.07"),
        ("10.1.0.7/33", "10.1.0.7/33"),
    ];
    for route in Route::ALL {
        for_each(cases, |(asked, text)| {
            let twins = Twins::new(&node, dual_stack());
            twins.accept(|net| net.add("holder"));
            twins.refuse(text, |net| route.ask(net.add("a"), asked));
        });
    }
}

#[test]
fn requests_from_all_routes_are_united() {
    needs!(Node, HostLocal);
    let twins = Twins::new(&Node::boot(), dual_stack());
    let reply = twins.accept(|net| {
        let call = net
            .add("a")
            .cni_args("IP=fd01::7")
            .requesting("10.1.0.7/24");
        call.with("args", json!({"cni": {"ips": ["10.1.0.7", "fd01:0::7"]}}))
    });
    assert_eq!(reply.addresses(), ["10.1.0.7", "fd01::7"]);

    twins.refuse("failed to allocate all requested IPs: 10.1.0.", |net| {
        net.add("b").cni_args("IP=10.1.0.8").requesting("10.1.0.9")
    });
}

#[test]
fn cni_args_that_host_local_accepts_mean_the_same() {
    needs!(Node, HostLocal);
    let node = Node::boot();
    let cases = [
        "",
        "IP=",
        "IP=10.1.0.7;IP=10.1.0.8",
        "IP=10.1.0.7;IP=",
        "IgnoreUnknown=0;IP=10.1.0.7",
        "IgnoreUnknown=1;ip=10.1.0.7",
        "K8S_POD_NAME=web;IP=10.1.0.7;IgnoreUnknown=TRUE",
        "IgnoreUnknown=1;K8S_POD_NAMESPACE=;K8S_POD_NAME=;=",
    ];
    for_each(cases, |args| {
        Twins::new(&node, dual_stack()).accept(|net| net.add("a").cni_args(args));
    });
}

#[test]
fn unknown_keys_and_odd_pieces_of_cni_args_are_ignored() {
    use std::os::unix::ffi::OsStrExt;
    let cases: [&[u8]; 6] = [
        b"IP=203.0.113.5;",
        b";;bare;IP=203.0.113.5",
        b"K8S_POD_NAME=web;IP=203.0.113.5",
        b"A=b=c;IP=203.0.113.5",
        b"IgnoreUnknown=perhaps;IP=203.0.113.5",
        b"K8S_POD_NAME=\xff\n\x1b[2J;IP=203.0.113.5",
    ];
    for_each(cases.map(std::ffi::OsStr::from_bytes), |args| {
        let net = tiny_network();
        assert_eq!(net.add("a").cni_args(args).run().address(), "203.0.113.5");
    });
}

#[test]
fn ip_in_cni_args_takes_a_list() {
    let net = dual_stack_network();
    let reply = net
        .add("a")
        .cni_args("IP=2001:db8:a::7,203.0.113.7/24")
        .run();
    assert_eq!(reply.addresses(), ["203.0.113.7", "2001:db8:a::7"]);
}

/// host-local crashes on `null`, and looks for a range that holds `<nil>` on `""`.
#[test]
fn a_blank_request_is_a_clean_error() {
    for_each([json!([null]), json!([""])], |ips| {
        let net = tiny_network();
        let reply = net
            .add("a")
            .with("runtimeConfig", json!({"ips": ips}))
            .run();
        assert_eq!(reply.fails_with("runtimeConfig.ips[0]").code, 7);
        assert!(net.leases().is_empty());
    });
}
