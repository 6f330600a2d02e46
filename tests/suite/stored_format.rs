//! What a release stored opens, whole, in every later one.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Network, Node, Program, needs, podlease, repo_path};

/// The boot in which the fixture's pods were running.
const BOOT: &str = "22222222-2222-4222-8222-222222222222";

pub fn restore(net: &Network) {
    restore_from("store-v1", &net.data_dir()).run().ok();
}

/// Puts the fixture's store in `data_dir`, which must not exist yet.
pub fn restore_from(fixture: &str, data_dir: &Path) -> Program {
    let script = "cp -R \"$1/data\" \"$2\"; cd \"$2/pods\"
        while read -r time name; do touch -d \"@$time\" \"$name\"; done <\"$1/mtimes\"";
    let shell = Program::new("/bin/sh").args(["-ec", script, "sh"]);
    shell
        .arg(repo_path("tests/fixtures").join(fixture))
        .arg(data_dir)
}

pub fn network() -> Network {
    Network::new(json!({
        "ranges": [[{"subnet": "203.0.113.0/28"}], [{"subnet": "2001:db8:a::/64"}]],
        "exclude": ["203.0.113.9-203.0.113.14"],
        "reuseDelay": u32::MAX,
    }))
}

/// Puts the node in the fixture's boot.
pub fn resume_boot(node: &Node) {
    node.sh(&format!(
        "echo {BOOT} >/run/boot_id; mount --bind /run/boot_id /proc/sys/kernel/random/boot_id"
    ));
}

fn command(net: &Network, args: &[&str]) -> Program {
    podlease(args).arg("--data-dir").arg(net.data_dir())
}

fn rows(net: &Network, name: &str, pointers: &[&str]) -> Vec<String> {
    rows_of(command(net, &[name, "--json"]), pointers)
}

/// The values at these JSON pointers, for each object that the command prints.
pub fn rows_of(command: Program, pointers: &[&str]) -> Vec<String> {
    let text = |value: Option<&Value>| match value {
        Some(Value::String(text)) => text.clone(),
        other => other.unwrap_or(&Value::Null).to_string(),
    };
    let row = |object: &Value| {
        Vec::from_iter(pointers.iter().map(|at| text(object.pointer(at)))).join(" ")
    };
    let array = command.run().ok().json();
    array.as_array().unwrap().iter().map(row).collect()
}

#[test]
fn the_commands_read_version_1_whole() {
    let net = network();
    restore(&net);
    assert_eq!(
        rows(
            &net,
            "list",
            &["/address", "/containerId", "/pod/uid", "/held"]
        ),
        [
            "203.0.113.2 id-web uid-web false",
            "203.0.113.4 id-old null false",
            "203.0.113.5 id-vanished uid-vanished true",
            "203.0.113.8 null null true",
            "2001:db8:a::3 id-web uid-web false",
            "2001:db8:a::5 id-old null false",
            "2001:db8:a::6 id-vanished uid-vanished false",
        ]
    );
    assert!(rows(&net, "list", &["/reason"])[0].contains("/run/netns/web"));
    assert_eq!(
        rows(&net, "status", &["/size", "/maxLeases"]),
        ["7 50", "18446744073709551614 50"]
    );

    let history = rows(&net, "history", &["/address", "/pod/name", "/reason"]);
    for past in [
        "203.0.113.2 dead reclaimed: leased before the last reboot",
        "2001:db8:a::4 brief released: DEL",
    ] {
        assert!(history.iter().any(|row| row == past), "{history:#?}");
    }
    let metrics = command(&net, &["metrics"]).run().ok().stdout;
    for counter in ["cause=\"reboot\"} 1\n", "cause=\"request_refused\"} 1\n"] {
        assert!(metrics.contains(counter), "{metrics}");
    }
}

#[test]
fn the_plugin_carries_on_from_version_1() {
    needs!(Node);
    let node = Node::boot();
    let net = network().inside(&node);
    restore(&net);
    resume_boot(&node);

    // The cursors go on, the released address comes last, and the held ones not at all.
    let add = |id| net.add(id).run();
    assert_eq!(add("a").addresses(), ["203.0.113.6", "2001:db8:a::7"]);
    assert_eq!(add("b").addresses()[0], "203.0.113.7");
    assert_eq!(add("c").addresses()[0], "203.0.113.3");
    add("d").fails_with("2 held with no lease");
    net.del("id-vanished").run().ok();
    assert_eq!(add("d").addresses()[0], "203.0.113.5");

    node.reboot();
    let reply = net.add("e").requesting("203.0.113.2").run();
    assert!(reply.stderr.contains("pod shop/web"), "{reply:?}");
}

fn restored_from_0_2_0(node: &Node) -> Network {
    let per_node = json!({"subnet": "10.62.0.0/21", "clusterCIDR": "10.244.0.0/16"});
    let net = Network::on(
        node,
        json!({"perNode": per_node, "sticky": true, "gateway": "none"}),
    );
    restore_from("store-0.2.0", &net.data_dir()).run().ok();
    node.sh("mkdir /run/podlease; echo 10.244.7.0/24 >/run/podlease/pod-cidrs");
    resume_boot(node);
    net
}

#[test]
fn the_commands_read_the_store_of_0_2_0_whole() {
    needs!(Node);
    let node = Node::boot();
    let net = restored_from_0_2_0(&node);
    let rows = |args: &[&str], pointers: &[&str]| {
        rows_of(command(&net, args).arg("--json").on(&node), pointers)
    };
    assert_eq!(
        rows(&["list"], &["/address", "/pod/name"]),
        ["10.62.0.57 web", "10.62.0.59 box", "10.62.0.60 ports"]
    );
    assert_eq!(
        rows(&["status"], &["/size", "/shareOf/0", "/maxLeases"]),
        ["8 10.62.0.0-10.62.7.255 50"]
    );
    assert_eq!(
        rows(
            &["history", "--refused"],
            &["/pod/name", "/cause", "/count"]
        ),
        ["dead no_pod_cidr 1", "greedy request_refused 1"]
    );
    let history = rows(&["history"], &["/address", "/reason"]);
    assert!(
        history.contains(&"10.62.0.58 released: DEL".to_owned()),
        "{history:#?}"
    );
    let metrics = command(&net, &["metrics"]).on(&node).run().ok().stdout;
    for cause in ["reboot", "no_pod_cidr", "request_refused"] {
        assert!(
            metrics.contains(&format!("cause=\"{cause}\"}} 1\n")),
            "{metrics}"
        );
    }
}

#[test]
fn the_plugin_carries_on_from_the_store_of_0_2_0() {
    needs!(Node);
    let node = Node::boot();
    let net = restored_from_0_2_0(&node);
    let add = |name| net.add(name).for_pod("shop", name);
    // The old leases lie in the new share too, so only their notes can tell of the edit.
    let edited = json!({"subnet": "10.62.0.0/20", "clusterCIDR": "10.244.0.0/15"});
    add("new")
        .with_ipam("perNode", edited)
        .run()
        .fails_with("10.62.0.57 (pod shop/web");
    assert_eq!(
        ["new", "db", "dead"].map(|name| add(name).run().address()),
        ["10.62.0.62", "10.62.0.58", "10.62.0.56"]
    );
}
