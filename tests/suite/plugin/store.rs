//! The lease directory is host-local's, and either plugin can take it over from the other.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;

use nix::sys::stat::Mode;
use nix::unistd::mkfifo;
use serde_json::json;

use super::{dual_stack_network, fill, for_each, tiny_network};
use crate::support::{Network, Node, Plugin, needs};

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o7777
}

#[test]
fn it_holds_host_locals_files_and_nothing_else() {
    let net = dual_stack_network();
    net.add("a").for_pod("shop", "cart").run().ok();
    net.add("b").ifname("net1").run().ok();
    net.add("c").run().ok();
    for call in [net.check("a"), net.status(), net.del("c")] {
        call.run().ok();
    }
    let expected = [
        ("2001:db8:a::2", "a\r\neth0"),
        ("2001:db8:a::3", "b\r\nnet1"),
        ("203.0.113.2", "a\r\neth0"),
        ("203.0.113.3", "b\r\nnet1"),
        ("last_reserved_ip.0", "203.0.113.4"),
        ("last_reserved_ip.1", "2001:db8:a::4"),
        ("lock", ""),
    ];
    assert_eq!(
        net.files(),
        expected
            .map(|(name, text)| (name.into(), text.into()))
            .into()
    );

    let entries = fs::read_dir(net.data_dir()).unwrap();
    let mut beside: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
    beside.sort();
    assert_eq!(beside, [".podlease", "pods"]);
    assert!(net.notes_dir().is_dir());
}

#[test]
fn files_are_private_whatever_the_umask() {
    let net = tiny_network();
    net.add("a")
        .under(["sh", "-c", "umask 0; exec \"$@\"", "sh"])
        .run()
        .ok();
    let dir = net.lease_dir();
    assert_eq!(mode(&dir), 0o755);
    assert_eq!(mode(&dir.join("203.0.113.2")), 0o600);
    assert_eq!(mode(&dir.join("last_reserved_ip.0")), 0o600);
    assert_eq!(mode(&dir.join("lock")) & 0o027, 0);
    for note in fs::read_dir(net.notes_dir()).unwrap() {
        let path = note.unwrap().path();
        let for_others = if path.is_dir() { 0o022 } else { 0o077 };
        assert_eq!(mode(&path) & for_others, 0, "{path:?}");
    }
}

#[test]
fn the_lock_file_is_never_replaced() {
    let net = tiny_network();
    net.plant("lock", "");
    // Held open, so that a successor could not get the same inode number.
    let lock = fs::File::open(net.lease_dir().join("lock")).unwrap();
    for call in [net.add("a"), net.del("a"), net.gc(&[])] {
        call.run().ok();
    }
    assert_eq!(lock.metadata().unwrap().nlink(), 1);
}

#[test]
fn takeover_and_rollback_need_no_step() {
    needs!(HostLocal);
    use Plugin::{HostLocal, Podlease};
    for_each(
        [(HostLocal, Podlease), (Podlease, HostLocal)],
        |&(before, after)| {
            let net = tiny_network();
            let result = net.add("a").by(before).run().ok();
            net.add("b").by(before).run().ok();

            net.check("a")
                .with("prevResult", result)
                .by(after)
                .run()
                .ok();
            assert_eq!(net.add("c").by(after).run().address(), "203.0.113.4");
            net.del("a").by(after).run().ok();
            assert_eq!(net.leased(), ["203.0.113.3", "203.0.113.4"]);

            net.check("a").by(before).run().failure();
            net.del("c").by(before).run().ok();
            assert_eq!(net.leased(), ["203.0.113.3"]);
        },
    );
}

#[test]
fn a_late_del_spares_an_address_that_host_local_has_given_to_another() {
    needs!(HostLocal);
    let net = tiny_network();
    net.add("old").run().ok();
    net.del("old").by(Plugin::HostLocal).run().ok();
    net.add("new")
        .requesting("203.0.113.2")
        .by(Plugin::HostLocal)
        .run()
        .ok();

    net.del("old").run().ok();
    assert_eq!(net.leases()["203.0.113.2"], "new\r\neth0");
}

#[test]
fn del_finds_the_owner_that_host_local_finds() {
    let cases = [
        ("a\r\neth0", true),
        (" a\r\neth0\r\n", true),
        ("a", true),
        ("a\n", true),
        ("a\r\nnet1", false),
        ("ab", false),
        ("ab\r\neth0", false),
    ];
    for_each(cases, |&(content, owned)| {
        let net = tiny_network();
        net.plant("203.0.113.2", content);
        assert_eq!(net.check("a").run().succeeded(), owned);
        net.del("a").run().ok();
        assert_eq!(net.leases().is_empty(), owned);
    });
}

#[test]
fn a_bare_id_is_tried_only_when_the_full_form_matches_nothing() {
    let net = tiny_network();
    net.plant("203.0.113.2", "a");
    net.plant("203.0.113.3", "a\r\nnet1");
    net.del("a").ifname("net1").run().ok();
    assert_eq!(net.leased(), ["203.0.113.2"]);
}

#[test]
fn an_odd_entry_counts_as_taken_and_is_never_opened_or_removed() {
    let net = Network::new(json!({"subnet": "203.0.113.0/28", "rangeEnd": "203.0.113.7"}));
    net.plant("203.0.113.2", [0xff; 100_000]);
    let entry = |name| net.lease_dir().join(name);
    fs::create_dir(entry("203.0.113.3")).unwrap();
    mkfifo(&entry("203.0.113.4"), Mode::S_IRWXU).unwrap();
    symlink("/nonexistent", entry("203.0.113.5")).unwrap();
    symlink("203.0.113.4", entry("203.0.113.6")).unwrap();
    mkfifo(&entry("pipe"), Mode::S_IRWXU).unwrap();
    net.plant("README", "left by an operator");
    let mut before = net.files();

    assert_eq!(net.add("a").run().address(), "203.0.113.7");
    net.add("b").run().fails_with("no IP addresses available");
    net.add("b")
        .requesting("203.0.113.5")
        .run()
        .fails_with("is not available");
    net.del("stranger").run().ok();
    net.del("a").run().ok();
    before.insert("lock".into(), "".into());
    before.insert("last_reserved_ip.0".into(), "203.0.113.7".into());
    assert_eq!(net.files(), before);
}

#[test]
fn a_cursor_that_is_no_file_causes_no_hang_and_no_leak() {
    for_each(["directory", "FIFO"], |&kind| {
        let net = tiny_network();
        net.plant("lock", "");
        let cursor = net.lease_dir().join("last_reserved_ip.0");
        match kind {
            "FIFO" => mkfifo(&cursor, Mode::S_IRWXU).unwrap(),
            _ => fs::create_dir(cursor).unwrap(),
        }
        assert_eq!(net.add("a").run().address(), "203.0.113.2");
        assert_eq!(net.leased(), ["203.0.113.2"]);
    });
}

#[test]
fn the_directory_may_be_a_symlink() {
    let net = tiny_network();
    let elsewhere = net.scratch().join("elsewhere");
    fs::create_dir(&elsewhere).unwrap();
    fs::create_dir(net.data_dir()).unwrap();
    symlink(&elsewhere, net.lease_dir()).unwrap();

    fill(&net, 2);
    net.del("c0").run().ok();
    assert_eq!(net.leased(), ["203.0.113.3"]);
    assert!(elsewhere.join("203.0.113.3").is_file());
}

#[test]
fn the_directory_may_be_a_mount() {
    needs!(Node);
    let node = Node::boot();
    let net = Network::on(&node, json!({"subnet": "10.1.0.0/24"}));
    let dir = net.lease_dir().display().to_string();
    node.sh(&format!("mkdir -p {dir}; mount -t tmpfs tmpfs {dir}"));

    fill(&net, 2);
    net.del("c0").run().ok();
    assert_eq!(net.leased(), ["10.1.0.3"]);
}

#[test]
fn without_a_data_dir_it_is_where_host_local_puts_it() {
    needs!(Node);
    let node = Node::boot();
    let net = Network::on(&node, json!({"subnet": "10.1.0.0/24"}));
    net.add("a").with_ipam("dataDir", "").run().ok();
    net.add("b")
        .with("ipam", json!({"subnet": "10.1.0.0/24"}))
        .run()
        .ok();
    let listing = node.sh("ls /var/lib/cni/networks/pods");
    assert_eq!(listing, "10.1.0.2\n10.1.0.3\nlast_reserved_ip.0\nlock\n");
}

#[test]
fn networks_in_one_data_dir_are_separate() {
    let first = tiny_network();
    let mut second = first.clone();
    second.config["name"] = "other".into();
    fill(&first, 1);
    fill(&second, 1);
    first.del("c0").run().ok();
    assert_eq!(second.leased(), ["203.0.113.3"]);
}
