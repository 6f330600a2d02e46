//! The `resolvConf` file becomes the result's `dns`.

use serde_json::json;

use super::twins::Twins;
use super::{for_each, tiny_network};
use crate::support::{Node, needs, saved_forms};

#[test]
fn the_file_is_read_as_host_local_reads_it() {
    needs!(Node, HostLocal);
    let node = Node::boot();
    let files: [&[u8]; 11] = [
        b"",
        b"nameserver 10.0.0.1\nnameserver fd00::1\nnameserver 10.0.0.1",
        b"nameserver 10.0.0.1 10.0.0.2\nnameserver not-an-address\n",
        b"domain a.test b.test\ndomain c.test\ndomain\n",
        b"search a.test b.test\nsearch c.test\noptions ndots:5 edns0\noptions rotate\n",
        b"# nameserver 10.0.0.1\n;nameserver 10.0.0.2\nsearch a.test # a note\n",
        b"  \tnameserver\t\t10.0.0.1  \n\n\nsortlist 10.0.0.0\nNAMESERVER 10.0.0.2\nnameserver\n",
        b"search a.test\rnameserver 10.0.0.1\x0b\x0cb.test\r\n",
        "search\u{a0}a.test\u{2003}b.test\u{85}c.test\n".as_bytes(),
        b"search \"q\\\".test <&> \x01\x00\n",
        b"# caf\xe9\nsearch caf\xe9.test\n",
    ];
    for_each(0..files.len(), |&n| {
        for version in ["0.2.0", "1.0.0"] {
            let twins = Twins::new(&node, json!({"subnet": "10.1.0.0/24"}));
            let path = twins.ours.scratch_file("resolv.conf", files[n]);
            twins.accept(|net| {
                let add = net.add("a").with("cniVersion", version);
                add.with_ipam("resolvConf", &*path)
            });
        }
    });
}

#[test]
fn the_file_works_however_it_was_saved() {
    let text = "nameserver 10.0.0.1\ndomain a.test\nsearch b.test c.test\noptions ndots:2\n";
    let dns = json!({
        "nameservers": ["10.0.0.1"],
        "domain": "a.test",
        "search": ["b.test", "c.test"],
        "options": ["ndots:2"],
    });
    for_each(saved_forms(text), |content| {
        let net = tiny_network();
        let path = net.scratch_file("resolv.conf", content);
        assert_eq!(
            net.add("a").with_ipam("resolvConf", path).run().ok()["dns"],
            dns
        );
    });
}

#[test]
fn a_missing_file_fails_add_before_anything_is_leased_and_fails_nothing_else() {
    let mut net = tiny_network();
    net.add("old").run().ok();
    net.config["ipam"]["resolvConf"] = "/nonexistent/resolv.conf".into();

    net.add("new").run().fails_with("/nonexistent/resolv.conf");
    assert_eq!(net.leased(), ["203.0.113.2"]);
    net.check("old").run().ok();
    net.del("old").run().ok();
    assert!(net.leases().is_empty());
}

#[test]
fn an_empty_path_and_dev_null_mean_no_dns() {
    for_each(["", "/dev/null"], |&path| {
        let net = tiny_network();
        let add = net.add("a").with("cniVersion", "0.4.0");
        assert_eq!(
            add.with_ipam("resolvConf", path).run().ok()["dns"],
            json!({})
        );
    });
}
