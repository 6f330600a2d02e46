//! Every error that both plugins can give. [`Twins`] compares the texts, here and wherever else
//! both refuse: ranges.rs, routes.rs, requested.rs and json_leniencies.rs have more of the config's.

use std::ffi::OsStr;
use std::fmt::Debug;
use std::os::unix::ffi::OsStrExt;

use serde_json::{Value, json};

use super::for_each;
use super::twins::{Twins, all_refused, document};
use crate::support::{Call, Network, Node, Plugin, needs};

const VERBS: [&str; 3] = ["ADD", "DEL", "CHECK"];

/// 10.1.0.2 is its only address.
fn twins(node: &Node) -> Twins {
    Twins::new(node, json!({"subnet": "10.1.0.0/30"}))
}

/// Asserts that both plugins refuse each of `verbs` alike, once a case has spoilt the call.
#[track_caller]
fn refused_alike<T: Debug>(
    verbs: &[&str],
    cases: impl IntoIterator<Item = T>,
    spoil: impl Fn(Call, &T) -> Call,
) {
    let twins = twins(&Node::boot());
    for_each(cases, |case| {
        for verb in verbs {
            twins.refuse("", |net| spoil(net.call(verb).container("a"), case));
        }
    });
}

#[test]
fn missing_variables() {
    needs!(Node, HostLocal);
    let cases: [&[&str]; 4] = [
        &["CNI_CONTAINERID"],
        &["CNI_IFNAME"],
        &["CNI_NETNS", "CNI_IFNAME"],
        &["CNI_CONTAINERID", "CNI_NETNS", "CNI_IFNAME", "CNI_PATH"],
    ];
    refused_alike(&VERBS, cases, |call, names| {
        names.iter().fold(call, |call, name| call.without_env(name))
    });
}

#[test]
fn invalid_variables() {
    needs!(Node, HostLocal);
    let cases: [(_, &[u8]); 11] = [
        ("CNI_COMMAND", b"RENEW"),
        ("CNI_COMMAND", b"add"),
        ("CNI_CONTAINERID", b"../a"),
        ("CNI_CONTAINERID", b"a\r\neth0"),
        ("CNI_CONTAINERID", b"a\xff"),
        ("CNI_IFNAME", b"."),
        ("CNI_IFNAME", b".."),
        ("CNI_IFNAME", b"eth0:1"),
        ("CNI_IFNAME", b"eth 0"),
        ("CNI_IFNAME", b"a/b"),
        ("CNI_IFNAME", b"sixteen-letters!"),
    ];
    refused_alike(&VERBS, cases, |call, (name, value)| {
        call.env(name, OsStr::from_bytes(value))
    });
}

#[test]
fn a_request_in_cni_args_that_is_no_address() {
    needs!(Node, HostLocal);
    let values = [
        "x",
        "10.1.0.300",
        "10.1.0.2/33",
        "10.1.0.2,x",
        "\"\\\x07\x1bé",
    ];
    refused_alike(&["ADD"], values, |call, value| {
        call.cni_args(format!("IgnoreUnknown=1;IP={value}"))
    });
}

#[test]
fn versions() {
    needs!(Node, HostLocal);
    let with_version = |call: Call, version: &Value| call.with("cniVersion", version.clone());
    let unknown = ["0.0.9", "0.3", "0.5.0", "1.0", "1.2.0", "2"].map(Value::from);
    refused_alike(&VERBS, unknown.into_iter().chain([json!(1)]), with_version);
    let no_numbers = ["v1.0.0", "\"é\"\u{7}\u{a0}"].map(Value::from);
    refused_alike(&["ADD", "DEL"], no_numbers, with_version);
    let too_old = ["", "0.1.0", "0.2.0", "0.3.0", "0.3.1"].map(Value::from);
    refused_alike(&["CHECK"], too_old, with_version);
}

#[test]
fn input_that_names_no_network() {
    needs!(Node, HostLocal);
    let inputs = [
        "",
        "{",
        "[]",
        "name: pods",
        "null",
        "{}",
        r#"{"name":7}"#,
        r#"{"name":"../pods"}"#,
        r#"{"name":"","cniVersion":"2.0.0"}"#,
        r#"{"name":"pods"}"#,
        r#"{"name":"pods","cniVersion":"1.0.0"}"#,
    ];
    refused_alike(&VERBS, inputs, |call, &input| call.stdin(input));
}

#[test]
fn ranges_that_give_nothing() {
    needs!(Node, HostLocal);
    let ranges = [json!([]), json!([[]]), json!([[{"subnet": "10.1.0.1/24"}]])];
    let node = Node::boot();
    for_each(ranges, |ranges| {
        let twins = Twins::new(&node, json!({"ranges": ranges}));
        twins.refuse("range", |net| net.add("a"));
        twins.refuse("range", |net| net.check("a"));
    });
}

#[test]
fn two_addresses_of_a_family_under_the_oldest_versions() {
    needs!(Node, HostLocal);
    refused_alike(&["ADD"], ["", "0.1.0", "0.2.0"], |call, &version| {
        call.with("cniVersion", version)
            .with_ipam("ranges", json!([[{"subnet": "10.2.0.0/24"}]]))
    });
}

#[test]
fn a_request_in_the_config_that_is_no_address() {
    needs!(Node, HostLocal);
    let cases = [
        (r#""x""#, "invalid IP address x"),
        (r#""10.1.0.2/33""#, "invalid IP address 10.1.0.2/33"),
        (r#""""#, "cannot understand ip"),
    ];
    all_refused(cases.into_iter().flat_map(|(request, text)| {
        [
            format!(r#""args":{{"cni":{{"ips":[{request}]}}}}"#),
            format!(r#""runtimeConfig":{{"ips":[{request}]}}"#),
        ]
        .map(|members| (document(r#""subnet":"10.1.0.0/24""#, &members), text))
    }));
}

#[test]
fn a_resolv_conf_that_cannot_be_read() {
    needs!(Node, HostLocal);
    let paths = ["/nonexistent/resolv.conf", "/proc", "/proc/version/below"];
    refused_alike(&["ADD"], paths, |call, &path| {
        call.with_ipam("resolvConf", path)
    });
}

#[test]
fn a_store_that_cannot_be_made() {
    needs!(Node, HostLocal);
    let node = Node::boot();
    let twins = twins(&node);
    node.sh(
        "cd /run; mkdir read-only; mount -t tmpfs -o ro none read-only
        touch file; mkdir has-file; touch has-file/pods; ln -s nowhere link",
    );
    let too_long = "n".repeat(256);
    let dirs = [
        "read-only/a/b",
        "file",
        "file/a",
        "has-file",
        "link",
        &too_long,
    ];
    for_each(dirs, |dir| {
        twins.refuse("mkdir /run/", |net| {
            net.add("a").with_ipam("dataDir", format!("/run/{dir}"))
        });
    });
}

/// podlease writes other files, in another order, so only the system's reason is the same.
#[test]
fn a_store_that_cannot_be_written() {
    needs!(Node, HostLocal);
    let node = Node::boot();
    let twins = Twins::new(&node, json!({"subnet": "10.1.0.0/24"}));
    twins.accept(|net| net.add("a"));
    for (net, plugin) in [
        (&twins.ours, Plugin::Podlease),
        (&twins.theirs, Plugin::HostLocal),
    ] {
        let dir = net.data_dir().display().to_string();
        node.sh(&format!("mount --bind -o ro {dir} {dir}"));
        let msg = net.add("b").by(plugin).run().failure().msg;
        assert!(msg.contains(&dir), "{msg}");
        assert!(msg.ends_with(": read-only file system"), "{msg}");
    }
}

#[test]
fn an_address_that_cannot_be_given_or_found() {
    needs!(Node, HostLocal);
    let node = Node::boot();
    let twins = twins(&node);
    let asking = |address| move |net: &Network| net.add("b").requesting(address);
    twins.refuse("Failed to find address", |net| net.check("a"));
    twins.accept(|net| net.add("a"));
    twins.refuse("no IP addresses available", |net| net.add("b"));
    twins.refuse("is not available in range set", asking("10.1.0.2"));
    twins.refuse("is subnet's gateway", asking("10.1.0.1"));
    twins.refuse("all requested IPs: 10.9.0.2", |net| {
        asking("10.9.0.2")(net).with_ipam("subnet", "10.1.0.0/24")
    });

    // podlease serves an ADD again unless the address is up.
    node.sh("ip address add 10.1.0.2/32 dev lo");
    twins.refuse("duplicate allocation is not allowed", |net| net.add("a"));
}
