//! An ADD that fails before it has the lock is counted too.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Network, Node, needs, podlease, run_together};

#[test]
fn each_failure_is_counted_once_under_its_cause() {
    needs!(Node);
    let node = Node::boot();
    let net = Network::on(
        &node,
        json!({"podCIDRFile": "/run/cidrs", "lockTimeout": 0}),
    );
    for reply in run_together((0..20).map(|n| net.add(&format!("c{n}")))) {
        reply.fails_with("does not exist");
    }
    let mode = fs::metadata(net.data_dir()).unwrap().permissions().mode();
    assert_eq!(
        mode & 0o777,
        0o755,
        "dataDir is made as host-local makes it"
    );

    node.sh("echo 10.77.0.0/30 >/run/cidrs");
    net.add("a").run().ok();
    net.add("b").run().fails_with("no IP addresses");
    net.add("b").with_ipam("maxLeases", 0).run().failure();
    let lock = net.hold_lock();
    net.add("b").run().fails_with("timed out");
    net.del("b").run().fails_with("timed out");
    drop(lock);

    let metrics = podlease(["metrics", "--data-dir"]).arg(net.data_dir());
    let metrics = metrics.on(&node).run().ok().stdout;
    let counted = metrics.lines().filter(|it| !it.ends_with(" 0"));
    let prefix = r#"podlease_failed_adds_total{network="pods",cause="#;
    assert_eq!(
        Vec::from_iter(counted.filter_map(|it| it.strip_prefix(prefix))),
        [
            r#""exhausted"} 1"#,
            r#""invalid_config"} 1"#,
            r#""lock_timeout"} 1"#,
            r#""no_pod_cidr"} 20"#
        ]
    );
}
