//! A podCIDR that an older Node also has is withheld.

use std::fs;

use serde_json::json;

use crate::api_server::{Cluster, node};
use crate::support::Process;

#[test]
fn the_older_node_wins_and_a_tie_goes_by_name() {
    for (rival, second, cidr, withheld) in [
        ("zed", 4, "10.1.2.0/24", true),
        ("abe", 6, "10.1.2.0/24", false),
        ("abe", 5, "10.1.2.0/24", true),
        ("zed", 5, "10.1.2.0/24", false),
        ("zed", 4, "10.1.0.0/16", true),
        ("zed", 4, "10.1.2.128/25", true),
        ("zed", 4, "10.1.3.0/24", false),
        ("zed", 4, "::/0", false),
        ("zed", 4, "nonsense", false),
    ] {
        let cluster = Cluster::new();
        cluster.register("me", 5, &["10.1.2.0/24"]);
        cluster.register(rival, second, &[cidr]);
        cluster.once().exits(withheld.into());
        if withheld {
            cluster.withholds(&format!("overlaps {cidr} of the older node {rival};"));
        } else {
            assert_eq!(cluster.file(), "10.1.2.0/24\n");
        }
    }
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
    cluster.settle();
    cluster.withholds("older node first");
    assert_eq!(cluster.pages_asked().len(), 1);

    cluster.delete("first");
    cluster.settle();
    cluster.withholds("older node second");
    assert_eq!(cluster.pages_asked().len(), 2);

    cluster.register("second", 9, &["10.1.0.0/24"]);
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
    assert!(growth < 500 * NODE_BYTES / 2, "grew by {growth} bytes");
}

fn peak_memory(process: &Process) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", process.pid())).unwrap();
    let mut words = status.split_whitespace().skip_while(|&w| w != "VmHWM:");
    words.nth(1).unwrap().parse::<usize>().unwrap() << 10
}
