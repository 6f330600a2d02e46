//! Bad input gets one error object that names the cause, and leaves every lease as it was.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use nix::sys::stat::Mode;
use nix::unistd::mkfifo;
use serde_json::{Value, json};

use super::{fill, for_each, tiny_network};
use crate::support::{Call, Failure, Network, Node, needs};

/// Asserts that a call, made on a store with two leases, fails for `cause` and does no harm.
#[track_caller]
fn refused(cause: &str, call: impl Fn(&Network) -> Call) -> Failure {
    let net = tiny_network();
    fill(&net, 2);
    let before = net.files();
    let failure = call(&net).run().fails_with(cause);
    assert_eq!(net.files(), before);
    assert_eq!(net.add("next").run().address(), "203.0.113.4");
    failure
}

#[test]
fn input_that_is_no_json_object() {
    let inputs: [&[u8]; 10] = [
        b"",
        b" \n",
        b"{",
        b"[]",
        b"7",
        b"\"pods\"",
        b"name: pods",
        b"{'name':'pods'}",
        b"\0\0\0\0",
        b"\xff\xfe\xfd",
    ];
    for_each(inputs, |&input| {
        for verb in ["ADD", "DEL", "CHECK", "GC", "STATUS"] {
            let failure = refused("config", |net| net.call(verb).container("c0").stdin(input));
            assert_eq!(failure.code, 6);
        }
    });
}

#[test]
fn a_config_cut_off_at_any_byte() {
    let net = tiny_network();
    fill(&net, 1);
    let whole = net.config.to_string();
    for length in 0..whole.len() {
        let verb = ["ADD", "DEL"][length % 2];
        let call = net.call(verb).container("c0").stdin(&whole[..length]);
        assert_eq!(call.run().failure().code, 6);
    }
    assert_eq!(net.leased(), ["203.0.113.2"]);
}

#[test]
fn a_value_of_the_wrong_type_or_out_of_range() {
    let cases = [
        ("subnet", json!(7)),
        ("gateway", json!(["203.0.113.1"])),
        ("ranges", json!([{"subnet": "10.1.0.0/24"}])),
        ("routes", json!("0.0.0.0/0")),
        ("resolvConf", json!(true)),
        ("podCIDRFile", json!(["/run/pod-cidrs"])),
        ("exclude", json!([7])),
        ("maxLeases", json!("many")),
        ("maxLeases", json!(-1)),
        ("maxLeases", json!(1.5)),
        ("reuseDelay", json!("2m")),
        ("reuseDelay", json!(-1)),
        ("lockTimeout", json!(-1)),
        ("reclaim", json!("always")),
        ("reclaim", json!(false)),
        ("statusWhenFull", json!("maybe")),
    ];
    for_each(cases, |(key, value)| {
        let failure = refused(key, |net| net.add("new").with_ipam(key, value.clone()));
        assert!([6, 7].contains(&failure.code), "{failure:#?}");
    });
}

#[test]
fn the_largest_numbers_overflow_nothing() {
    for_each(["maxLeases", "reuseDelay", "lockTimeout"], |key| {
        for (number, is_allowed) in [
            (json!(u32::MAX), true),
            (json!(u64::MAX), false),
            (json!(1e300), false),
        ] {
            let net = tiny_network();
            fill(&net, 1);
            net.del("c0").run().ok();
            let reply = net.add("a").with_ipam(key, number).run();
            if is_allowed {
                reply.ok();
            } else {
                reply.fails_with(key);
            }
            assert_eq!(net.leases().len(), usize::from(is_allowed));
        }
    });
}

#[test]
fn an_invalid_range_is_an_invalid_config() {
    let failure = refused("203.0.113.0", |net| {
        net.add("new").with_ipam("subnet", "203.0.113.1/24")
    });
    assert_eq!(failure.code, 7);
    let failure = refused("no IP ranges specified", |net| {
        net.add("new")
            .with("ipam", json!({"dataDir": net.data_dir()}))
    });
    assert_eq!(failure.code, 7);
}

#[test]
fn a_network_name_that_is_missing_or_a_path() {
    let invalid = [
        "..",
        ".",
        "../data/pods",
        "pods/",
        "/tmp",
        ".podlease",
        "-a",
        "a b",
        "pods\0",
        "pods\n",
        "é",
    ];
    let invalid = invalid.map(|name| (json!(name), "invalid characters found in network name"));
    let missing = [json!(""), Value::Null].map(|name| (name, "missing network name"));
    for_each(invalid.into_iter().chain(missing), |(name, cause)| {
        for verb in ["ADD", "DEL"] {
            let call = |net: &Network| net.call(verb).container("c0").with("name", name.clone());
            assert_eq!(refused(cause, call).code, 7);
        }
    });
}

#[test]
fn a_network_name_too_long_for_a_file() {
    refused("name", |net| net.add("new").with("name", "n".repeat(256)));
    let net = tiny_network();
    net.add("a").with("name", "n".repeat(255)).run().ok();
}

#[test]
fn a_container_id_that_could_pass_for_a_path_or_another_owner() {
    let ids: [&[u8]; 8] = [
        b"../c0",
        b"c0/",
        b".c0",
        b"-c0",
        b"c0\r\neth0",
        b"c0 ",
        b"c0\n",
        b"c\xff",
    ];
    for_each(ids.map(OsStr::from_bytes), |id| {
        for verb in ["ADD", "DEL"] {
            let failure = refused("invalid characters in containerID", |net| {
                net.call(verb).container(id)
            });
            assert_eq!(failure.code, 4);
        }
    });
}

#[test]
fn an_interface_name_that_the_kernel_would_refuse() {
    let names = [
        ".",
        "..",
        "a/b",
        "eth0:1",
        "eth 0",
        "eth0\n",
        "eth\u{2003}0",
        "sixteen-letters!",
        "éééééééé",
    ];
    for_each(names, |name| {
        let failure = refused("interface name", |net| net.add("new").ifname(name));
        assert_eq!(failure.code, 4);
    });
}

#[test]
fn an_unusual_but_valid_interface_name_is_leased_and_released() {
    let names: [&[u8]; 5] = [
        b"fifteen-letters",
        b"...",
        b"-",
        b"\"\\%\x1b",
        "網".as_bytes(),
    ];
    for_each(names.map(OsStr::from_bytes), |name| {
        let net = tiny_network();
        net.add("a").ifname(name).run().ok();
        let content = fs::read(net.lease_dir().join("203.0.113.2")).unwrap();
        assert_eq!(content, [b"a\r\n", name.as_bytes()].concat());
        net.del("a").ifname(name).run().ok();
        assert!(net.leases().is_empty());
    });
}

#[test]
fn an_interface_name_that_is_not_text_is_refused_but_host_locals_lease_for_one_is_released() {
    let (net, name) = (tiny_network(), OsStr::from_bytes(b"e\xff"));
    assert_eq!(
        net.add("a").ifname(name).run().fails_with("not UTF-8").code,
        4
    );
    net.plant("203.0.113.2", b"a\r\ne\xff");
    net.del("a").ifname(name).run().ok();
    assert!(net.leases().is_empty());
}

#[test]
fn a_named_file_that_is_a_directory_or_a_fifo() {
    for_each(["resolvConf", "podCIDRFile"], |key| {
        refused("/proc", |net| net.add("new").with_ipam(key, "/proc"));
        refused("fifo", |net| {
            let fifo = net.scratch().join("fifo");
            mkfifo(&fifo, Mode::S_IRWXU).unwrap();
            net.add("new").with_ipam(key, json!(fifo))
        });
    });
}

#[test]
fn a_namespace_path_that_is_a_fifo_is_not_waited_for() {
    let net = tiny_network();
    let fifo = net.scratch().join("fifo");
    mkfifo(&fifo, Mode::S_IRWXU).unwrap();
    assert_eq!(net.add("a").netns(fifo).run().address(), "203.0.113.2");
}

#[test]
fn a_data_dir_that_cannot_be_made() {
    let failure = refused("in-the-way", |net| {
        net.add("new")
            .with_ipam("dataDir", net.scratch_file("in-the-way", ""))
    });
    assert_eq!(failure.code, 5);
    refused("dataDir", |net| {
        net.add("new")
            .with_ipam("dataDir", json!(net.scratch().join("nul\0")))
    });
}

#[test]
fn a_data_dir_that_cannot_be_written() {
    needs!(Node, Tool("setpriv"));
    let node = Node::boot();
    let net = Network::on(&node, json!({"subnet": "10.1.0.0/24"}));
    fill(&net, 2);
    let before = net.files();
    let dir = net.data_dir().display().to_string();

    node.sh(&format!("chown -R 65534 {dir}"));
    let powerless = net
        .add("new")
        .under(["setpriv", "--bounding-set=-all", "--inh-caps=-all"]);
    assert_eq!(powerless.run().fails_with(&dir).code, 5);

    node.sh(&format!("mount --bind -o ro {dir} {dir}"));
    assert_eq!(net.add("new").run().fails_with(&dir).code, 5);
    assert_eq!(net.files(), before);
}
