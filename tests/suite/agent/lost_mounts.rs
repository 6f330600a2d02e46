//! An agent whose container holds a directory that the node no longer has makes way for a new one.

use serde_json::json;

use super::{Agent, CONFIG, Site, TINY, side_by_side};
use crate::support::{Plugin, eventually, needs};

const LEAK: &str = "leak";
const STOPPING: &str = "was deleted or renamed on the node; stopping";

/// Mounts as a runtime does, making what is missing. The mount points are the container's own, and
/// the configs and plugins have other paths in it than on the node.
const CONTAINER: &str = r#"
    mkdir -p /var/lib/cni /run/netns /run/flannel /run/unused /run/net.d /run/bin
    mkdir -p /run/new-lib /run/containerd
    mount -t tmpfs tmpfs /run/new-lib
    mkdir /run/new-lib/cni /run/new-lib/run
    mount --bind /var/lib/cni /run/new-lib/cni
    mount -t tmpfs tmpfs /run/new-lib/run
    for pair in netns:netns flannel:flannel unused:unused containerd:containerd net.d:conf bin:plugins; do
        mkdir /run/new-lib/run/${pair#*:}
        mount --bind /run/${pair%:*} /run/new-lib/run/${pair#*:}
    done
    mount --rbind /run/new-lib /var/lib
    mount --rbind /var/lib/run /run
    exec "$1" --conf-dir /run/conf --bin-dir /run/plugins --listen 127.0.0.1:9756 --grace 0s"#;

fn site() -> Site {
    let mut site = Site::new(json!({"subnet": TINY}));
    site.net.config["ipam"]["dataDir"] = "/var/lib/cni/networks".into();
    site.configure(CONFIG, &site.net.config);
    site
}

fn in_container(site: &Site) -> Agent<'_> {
    let container = ["unshare", "--mount", "sh", "-ec", CONTAINER, "sh"];
    let agent = site.start(site.program("").under(container));
    agent.await_sweep();
    agent
}

/// Gives its log.
fn await_end(mut agent: Agent<'_>) -> String {
    eventually("the agent stops", || agent.process.has_exited());
    let log = agent.log();
    agent.process.wait().ok();
    log
}

#[test]
fn after_the_store_is_deleted_or_renamed_a_new_container_frees_leaks_again() {
    needs!(Node, HostLocal);
    let changes = ["rm -rf /var/lib/cni", "mv /var/lib/cni /var/lib/old"];
    side_by_side(changes, |change| {
        let site = site();
        let _runtime = site.runtime(&[]);
        let agent = in_container(&site);
        site.node.sh(change);
        site.add(LEAK).by(Plugin::HostLocal).run().ok();
        let log = await_end(agent);
        assert!(log.contains(&format!("/var/lib/cni {STOPPING}")), "{log}");
        assert!(!log.contains("extraDataDirs"), "{log}");

        let agent = in_container(&site);
        eventually("the leak goes", || site.net.leased().is_empty());
        assert!(!agent.stop().contains(STOPPING));
    });
}

#[test]
fn so_it_is_with_each_directory_that_it_reads_whatever_the_path_on_the_node() {
    needs!(Node);
    let changes = [
        ("rm -r /run/net.d; mkdir /run/net.d", "/run/conf"),
        ("mv /run/bin /run/old; mkdir /run/bin", "/run/plugins"),
        ("rmdir /run/netns", "/run/netns"),
        ("mv /run/flannel /run/old", "/run/flannel"),
    ];
    side_by_side(changes, |(change, mount_point)| {
        let site = site();
        let _runtime = site.runtime(&[]);
        let agent = in_container(&site);
        site.node.sh(change);
        let log = await_end(agent);
        assert!(log.contains(&format!("{mount_point} {STOPPING}")), "{log}");
    });
}

#[test]
fn it_stays_where_a_restart_would_change_nothing() {
    needs!(Node);
    // The node's own mount holds a deleted directory, and so would every new container's.
    let on_node =
        "mkdir /run/gone /var/lib/cni; mount --bind /run/gone /var/lib/cni; rmdir /run/gone";
    let cases = [
        (true, "true", "rmdir /run/unused"),
        (false, on_node, "true"),
        (false, "true", "rm -rf /var/lib/cni /run/bin"),
    ];
    side_by_side(cases, |(has_container, before, after)| {
        let site = site();
        let _runtime = site.runtime(&[]);
        site.node.sh(before);
        let agent = match has_container {
            true => in_container(&site),
            false => site.agent(""),
        };
        agent.await_sweep();
        site.node.sh(after);
        let metrics = agent.metrics();
        eventually("another look", || agent.metrics() != metrics);
        assert!(!agent.stop().contains(STOPPING));
    });
}
