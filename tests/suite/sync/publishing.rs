//! The file follows the Node.

use std::fs;
use std::os::unix::fs::MetadataExt;

use nix::sys::signal::Signal;
use serde_json::json;

use super::watching::await_file;
use crate::api_server::{Cluster, node};
use crate::support::needs;

#[test]
fn the_file_follows_a_node_through_its_life() {
    let cluster = Cluster::new();
    let _daemon = cluster.daemon();
    cluster.withholds("node me is not registered");

    cluster.register("me", 1, &[]);
    cluster.settle();
    cluster.withholds("node me has no podCIDR");

    cluster.register("me", 1, &["fd00:1::/64", "10.1.0.0/24"]);
    cluster.settle();
    assert_eq!(cluster.file(), "fd00:1::/64\n10.1.0.0/24\n");

    cluster.register("me", 2, &["10.2.0.0/24"]);
    cluster.settle();
    assert_eq!(cluster.file(), "10.2.0.0/24\n");

    cluster.delete("me");
    cluster.settle();
    cluster.withholds("node me is not registered");
}

#[test]
fn a_node_that_lost_its_pod_cidr_empties_the_file() {
    let cluster = Cluster::new();
    cluster.write("cidrs", "10.1.0.0/24\n");
    cluster.register("me", 1, &[]);
    cluster.once().exits(1);
    cluster.withholds("has no podCIDR");
}

#[test]
fn an_unchanged_node_costs_no_write_and_no_list_even_after_a_restart() {
    let cluster = Cluster::new();
    cluster.register("me", 1, &["10.1.0.0/24"]);
    cluster.once().ok();
    // A second name keeps the inode's number from being used again.
    fs::hard_link(cluster.path("cidrs"), cluster.path("witness")).unwrap();

    cluster.state().requests.clear();
    let daemon = cluster.daemon();
    daemon.signal(Signal::SIGTERM);
    let log = daemon.wait().ok().stderr;

    assert_eq!(fs::metadata(cluster.path("cidrs")).unwrap().nlink(), 2);
    assert!(cluster.pages_asked().is_empty());
    assert_eq!(log, "podlease: published 10.1.0.0/24\n");
}

#[test]
fn a_deleted_or_damaged_file_is_written_again() {
    let cluster = Cluster::new();
    cluster.register("me", 1, &["10.1.0.0/24"]);
    let _daemon = cluster.daemon();

    fs::remove_file(cluster.path("cidrs")).unwrap();
    await_file(&cluster, "\n");
    assert_eq!(cluster.file(), "10.1.0.0/24\n");

    cluster.write("cidrs", b"\0\0\xff");
    await_file(&cluster, "\n");
    assert_eq!(cluster.file(), "10.1.0.0/24\n");
}

#[test]
fn a_lone_pod_cidr_field_counts_and_loses_its_host_bits() {
    let cluster = Cluster::new();
    let me = node("me", 1, json!({"podCIDR": "10.1.0.1/24"}));
    cluster.state().nodes.insert("me".into(), me.to_string());
    cluster.once().ok();
    assert_eq!(cluster.file(), "10.1.0.0/24\n");
}

#[test]
fn text_from_the_api_cannot_become_a_cidr() {
    let cluster = Cluster::new();
    cluster.register("me", 1, &["nonsense\n10.9.0.0/24\n#"]);
    cluster.once().exits(1);
    cluster.withholds("is not a CIDR");
}

#[test]
fn the_directory_is_made_or_the_failure_is_named() {
    let cluster = Cluster::new();
    cluster.register("me", 1, &["10.1.0.0/24"]);
    cluster.program_writing("a/b/c").arg("--once").run().ok();
    assert_eq!(fs::read(cluster.path("a/b/c")).unwrap(), b"10.1.0.0/24\n");

    let ran = cluster.program_writing("a/b/c/d").arg("--once").run();
    assert!(ran.exits(2).stderr.contains("cannot write"));
}

#[test]
fn sigterm_ends_it_as_pid_1_and_the_file_stays() {
    needs!(Node);
    let cluster = Cluster::new();
    cluster.register("me", 1, &["10.1.0.0/24"]);
    let program = cluster.program().args(["--interval", "10ms"]);
    // unshare ignores the signal, and exits as its child does.
    let daemon = program.under(["unshare", "--pid", "--fork"]).spawn();
    cluster.settle();
    daemon.signal(Signal::SIGTERM);
    daemon.wait().ok();
    assert_eq!(cluster.file(), "10.1.0.0/24\n");
}

#[test]
fn wrong_usage_is_refused_before_any_request() {
    let cluster = Cluster::new();
    let program = || cluster.program();
    let plain = format!("http://{}", cluster.address);
    for (program, complaint) in [
        (program().without_env("NODE_NAME"), "--node-name"),
        (program().env("NODE_NAME", "me/status"), "lower-case"),
        (program().args(["--interval", "0s"]), "between 10ms and 24h"),
        (program().args(["--interval", "5"]), "unit"),
        (program().args(["--api-server", &plain]), "https://"),
        (program().env("KUBERNETES_SERVICE_PORT", "x"), "the port"),
        (program().env("KUBERNETES_SERVICE_HOST", ""), "--api-server"),
    ] {
        let stderr = program.run().exits(2).stderr;
        assert!(stderr.contains(complaint), "{stderr}");
    }
    assert!(cluster.state().requests.is_empty());
}
