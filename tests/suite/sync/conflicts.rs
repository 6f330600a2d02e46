//! A podCIDR is withheld while another Node may be leasing from it.

use std::fs;

use serde_json::{Value, json};

use super::watching::{await_file, watching};
use crate::api_server::{Cluster, node};
use crate::support::Process;

const CIDR: &str = "10.1.2.0/24";

/// An entry of `managedFields` that owns these fields of the spec, dated this second of a minute.
fn manager(second: u8, field: &str) -> Value {
    let time = format!("2030-01-01T00:00:{second:02}Z");
    json!({"time": time, "fieldsV1": {"f:spec": {format!("f:{field}"): {}}}})
}

impl Cluster {
    fn edit(&self, name: &str, change: impl FnOnce(&mut Value)) {
        let mut node = self.state().node(name);
        change(&mut node);
        self.state().put(node);
    }

    /// Sets a Node's condition, as its agent does.
    fn report(&self, name: &str, reason: &str, message: &str) {
        let status = if reason == "AddressesAvailable" {
            "False"
        } else {
            "True"
        };
        let own = json!({
            "type": "PodAddressesUnavailable", "status": status, "reason": reason, "message": message,
        });
        self.edit(name, |node| {
            node["status"]["conditions"] = json!([{"type": "Ready", "status": "True"}, own]);
        });
    }

    /// Runs a round on the node `name`, and then reports its file. Tells whether it published.
    fn round_on(&self, name: &str) -> bool {
        let sync = self
            .program_writing(name)
            .args(["--once", "--node-name", name]);
        sync.run();
        let file = fs::read_to_string(self.path(name)).unwrap();
        match file.strip_prefix("# ") {
            Some(comment) => {
                let message = format!("podCIDRFile {name} holds no CIDR; {}", comment.trim());
                self.report(name, "PodCIDRConflict", &message);
            }
            None => self.report(name, "AddressesAvailable", ""),
        }
        !file.starts_with('#')
    }

    fn reboot(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }
}

/// `young` serves the podCIDR, which `old` was given afterwards and withholds.
fn given_late() -> Cluster {
    let cluster = Cluster::new();
    cluster.register("old", 1, &[]);
    cluster.register("young", 5, &[CIDR]);
    assert!(cluster.round_on("young"));
    cluster.register("old", 1, &[CIDR]);
    cluster.edit("old", |old| {
        old["metadata"]["managedFields"] = json!([manager(9, "podCIDR")]);
    });
    assert!(!cluster.round_on("old"));
    cluster
}

#[test]
fn with_no_evidence_any_overlap_is_withheld() {
    for (rival, second, cidr, age) in [
        ("zed", 4, "10.1.2.0/24", Some("older")),
        ("abe", 6, "10.1.2.0/24", Some("younger")),
        ("abe", 5, "10.1.2.0/24", Some("older")),
        ("zed", 5, "10.1.2.0/24", Some("younger")),
        ("zed", 4, "10.1.0.0/16", Some("older")),
        ("zed", 4, "10.1.2.128/25", Some("older")),
        ("zed", 4, "10.1.3.0/24", None),
        ("zed", 4, "::/0", None),
        ("zed", 4, "nonsense", None),
    ] {
        let cluster = Cluster::new();
        cluster.register("me", 5, &[CIDR]);
        cluster.register(rival, second, &[cidr]);
        cluster.once().exits(age.is_some().into());
        match age {
            Some(age) => cluster.withholds(&format!("overlaps {cidr} of the {age} node {rival};")),
            None => assert_eq!(cluster.file(), "10.1.2.0/24\n"),
        }
    }
}

#[test]
fn the_node_that_serves_keeps_its_pod_cidr_through_either_reboot() {
    let cluster = given_late();
    assert!(cluster.round_on("young") && !cluster.round_on("old"));
    cluster.reboot("old");
    assert!(!cluster.round_on("old"));
    cluster.reboot("young");
    assert!(cluster.round_on("young") && !cluster.round_on("old"));
}

#[test]
fn once_the_younger_has_given_way_a_stale_condition_does_not_bring_it_back() {
    let cluster = given_late();
    let stale = cluster.state().node("old");
    // An agent that is stopped takes its condition off.
    cluster.edit("young", |young| young["status"] = json!({}));
    cluster.reboot("young");
    assert!(!cluster.round_on("young") && cluster.round_on("old"));

    cluster.state().put(stale);
    assert!(!cluster.round_on("young"));
    cluster.reboot("young");
    assert!(!cluster.round_on("young"));
    // Its own condition lags behind its file too.
    cluster.report("young", "AddressesAvailable", "");
    assert!(!cluster.round_on("young"));
}

#[test]
fn of_nodes_that_all_wait_only_the_oldest_goes_ahead() {
    let cluster = Cluster::new();
    for (name, second) in [("c", 1), ("b", 2), ("a", 3)] {
        cluster.register(name, second, &[CIDR]);
    }
    let round = || ["c", "b", "a"].map(|name| cluster.round_on(name));
    assert_eq!(round(), [false; 3]);
    assert_eq!(round(), [true, false, false]);
    cluster.reboot("c");
    assert_eq!(round(), [true, false, false]);
}

#[test]
fn a_pod_cidr_that_predates_the_other_node_is_published() {
    let undated = json!({"fieldsV1": {"f:spec": {"f:podCIDR": {}}}});
    for (managers, is_published) in [
        (json!([manager(4, "podCIDR"), manager(9, "taints")]), true),
        (json!([manager(4, "podCIDRs"), {}]), true),
        (json!([manager(5, "podCIDR")]), false),
        (json!([manager(2, "taints")]), false),
        (
            json!([manager(2, "podCIDR"), manager(9, "podCIDRs")]),
            false,
        ),
        (json!([manager(2, "podCIDR"), undated]), false),
    ] {
        let cluster = Cluster::new();
        cluster.register("me", 1, &[CIDR]);
        cluster.register("young", 5, &[CIDR]);
        cluster.edit("me", |me| {
            me["metadata"]["managedFields"] = managers.clone()
        });
        assert_eq!(cluster.round_on("me"), is_published, "{managers}");
    }
}

#[test]
fn a_restored_node_gains_nothing_from_the_times_of_its_former_self() {
    let cluster = Cluster::new();
    cluster.register("me", 9, &[CIDR]);
    cluster.register("old", 5, &[CIDR]);
    cluster.edit("me", |me| {
        me["metadata"]["managedFields"] = json!([manager(1, "podCIDR")]);
    });
    assert!(!cluster.round_on("me"));
}

#[test]
fn only_a_condition_that_names_this_node_is_evidence() {
    for (reason, message, is_published) in [
        ("PodCIDRConflict", "of the older node me; delete", true),
        ("PodCIDRConflict", "of the older node gone; delete", false),
        ("PodCIDRConflict", "of the older node me-too; delete", false),
        ("PodCIDRConflict", "of the younger node me; delete", false),
        ("PodCIDRConflict", "of the older node me", false),
        ("NoPodCIDR", "of the older node me; delete", false),
    ] {
        let cluster = Cluster::new();
        cluster.register("me", 1, &[CIDR]);
        cluster.register("young", 5, &[CIDR]);
        cluster.report("young", reason, message);
        assert_eq!(cluster.round_on("me"), is_published, "{reason}: {message}");
    }
}

#[test]
fn the_watch_sees_the_rival_give_way() {
    let cluster = Cluster::new();
    cluster.register("me", 1, &[CIDR]);
    cluster.register("young", 5, &[CIDR]);
    let _daemon = watching(&cluster, &["me", "young"]);
    cluster.withholds("younger node young");
    assert!(!cluster.round_on("young"));
    await_file(&cluster, "10.1.2.0/24\n");
}

#[test]
fn a_node_whose_file_is_deleted_does_not_give_its_pods_addresses_away() {
    let cluster = Cluster::new();
    cluster.register("me", 5, &[CIDR]);
    let _daemon = cluster.daemon();
    cluster.register("old", 1, &[CIDR]);
    fs::remove_file(cluster.path("cidrs")).unwrap();
    await_file(&cluster, "\n");
    assert_eq!(cluster.file(), "10.1.2.0/24\n");
}

#[test]
fn a_conflict_in_one_family_withholds_both() {
    let cluster = Cluster::new();
    cluster.write("cidrs", "10.1.0.0/24\n");
    cluster.register("me", 5, &["10.1.0.0/24", "fd00:1::/64"]);
    cluster.register("old", 1, &["10.2.0.0/24", "fd00:1::/64"]);
    cluster.once().exits(1);
    cluster.withholds("fd00:1::/64 of the older node old");
}

#[test]
fn a_withheld_node_watches_its_rival_and_lists_again_only_when_that_one_is_gone() {
    let cluster = Cluster::new();
    cluster.register("me", 5, &["10.1.0.0/24"]);
    cluster.register("first", 1, &["10.1.0.0/24"]);
    cluster.register("second", 2, &["10.1.0.0/24"]);
    let _daemon = cluster.daemon();
    cluster.withholds("older node first");
    assert_eq!(cluster.pages_asked().len(), 1);

    cluster.delete("first");
    cluster.settle();
    cluster.withholds("older node second");
    assert_eq!(cluster.pages_asked().len(), 2);

    cluster.register("second", 9, &["10.2.0.0/24"]);
    cluster.settle();
    assert_eq!(cluster.file(), "10.1.0.0/24\n");
}

#[test]
fn five_thousand_nodes_are_read_in_less_memory_than_one_page() {
    const NODE_BYTES: usize = 8 << 10;
    let cluster = Cluster::new();
    cluster.register("me", 5, &["10.1.0.0/24"]);
    let daemon = cluster.daemon();
    let before = peak_memory(&daemon);

    let mut template = node("NAME", 1, json!({"podCIDRs": ["RANGE"]}));
    let image = json!({"names": ["x".repeat(NODE_BYTES / 32)]});
    template["status"]["images"] = vec![image; 32].into();
    template["metadata"]["managedFields"] = vec![manager(1, "podCIDR"); 8].into();
    let condition = json!({"type": "Ready", "message": "x".repeat(NODE_BYTES / 8)});
    template["status"]["conditions"] = vec![condition; 4].into();
    let template = template.to_string();
    cluster.state().nodes.extend((0..4999).map(|n| {
        let (name, cidr) = (format!("n{n:04}"), format!("fd00:{n}::/64"));
        let node = template.replace("NAME", &name).replace("RANGE", &cidr);
        (name, node)
    }));
    cluster.register("me", 6, &["fd00:4998::/64"]);
    cluster.settle();

    cluster.withholds("older node n4998");
    assert_eq!(cluster.pages_asked().len(), 1 + 10);
    assert!(cluster.pages_asked().iter().all(|it| it.accepts_gzip));
    let growth = peak_memory(&daemon).saturating_sub(before);
    assert!(growth < 500 * NODE_BYTES, "grew by {growth} bytes");
}

fn peak_memory(process: &Process) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", process.pid())).unwrap();
    let mut words = status.split_whitespace().skip_while(|&w| w != "VmHWM:");
    words.nth(1).unwrap().parse::<usize>().unwrap() << 10
}
