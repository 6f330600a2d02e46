//! Memory and output stay small as a cluster grows. `benches/audit.rs` measures the full size.

use serde_json::{Value, json};

use super::cluster_info::logs;
use super::generate::{CLUSTER_CIDR, Health, write_cluster};
use super::yaml::yaml;
use super::{Report, audit_of, list, node, pod, with};

fn generated(nodes: u32, health: Health) -> Vec<u8> {
    let mut dump = Vec::new();
    write_cluster(&mut dump, nodes, health).unwrap();
    dump
}

const LIMIT_KIB: usize = 8 << 10;

fn audit_in_little_memory(dump: impl Into<Vec<u8>>) -> Report {
    let capped = format!("ulimit -d {LIMIT_KIB} && exec \"$0\" \"$@\"");
    Report::from(audit_of(dump).under(["sh", "-c", &capped]))
}

#[test]
fn a_name_that_many_endpoints_repeat_is_kept_once() {
    let name = "p".repeat(250);
    let addresses = vec![json!({
        "addresses": ["10.0.0.2"], "targetRef": {"kind": "Pod", "name": name, "uid": name},
    })];
    let slice = |n: u32| {
        json!({
            "kind": "EndpointSlice", "metadata": {"namespace": name, "name": n.to_string()},
            "endpoints": addresses,
        })
    };
    let objects: Vec<Value> = (0..12_000).map(slice).collect();
    let report = audit_in_little_memory(list(&objects));
    assert_eq!(report.0["read"]["endpointSlices"], 12_000);
}

#[test]
fn a_dump_is_read_in_a_fraction_of_its_size() {
    let dump = generated(60, Health::Sound);
    assert!(dump.len() > 3 * (LIMIT_KIB << 10));
    let report = audit_in_little_memory(dump).finds(&[]);
    assert_eq!(report.0["read"]["pods"], 1800);
    assert_eq!(report.0["notChecked"], json!([]));
}

#[test]
fn a_yaml_dump_is_read_in_less_than_its_size() {
    let bulky = |n: u32| {
        let pod = pod(&format!("p{n}"), "n", &[&format!("fd00::{n:x}")]);
        with(
            pod,
            "spec.containers",
            json!([{"args": ["x".repeat(10_000)]}]),
        )
    };
    let items = Vec::from_iter((0..1000).map(bulky));
    let dump = yaml(&json!({"apiVersion": "v1", "items": items, "kind": "List"}));
    assert!(dump.len() > LIMIT_KIB << 10);
    assert_eq!(audit_in_little_memory(dump).0["read"]["pods"], 1000);
}

#[test]
fn a_log_that_is_all_one_line_is_not_kept() {
    let log = logs("web", &"x".repeat(2 * (LIMIT_KIB << 10)));
    let [a, b] = ["a", "b"].map(|name| pod(name, "n", &["10.0.0.2"]));
    audit_in_little_memory(format!("{a}\n{log}{b}")).finds(&["problem shared-address: a b"]);
}

/// The benchmark counts on this.
#[test]
fn a_sound_generated_cluster_fits_its_cluster_cidr() {
    let dump = generated(2, Health::Sound);
    Report::from(audit_of(dump).args(["--cluster-cidr", CLUSTER_CIDR]))
        .finds(&["note cluster-cidr:"]);
}

#[test]
fn five_thousand_clashes_are_one_finding() {
    let clash = |n| {
        let name = format!("n{n}");
        [
            node(&name, &["10.0.0.0/24"]),
            pod(&name, &name, &["10.0.0.2"]),
        ]
    };
    let objects: Vec<Value> = (0..5000).flat_map(clash).collect();
    let report = Report::from(audit_of(list(&objects))).says("and 4990 more");
    let findings = report.0["findings"].as_array().unwrap().iter();
    let sizes: Vec<usize> = findings
        .map(|finding| finding["objects"].as_array().unwrap().len())
        .collect();
    assert_eq!(sizes, [5000, 5000]);
}

#[test]
fn the_table_of_a_broken_cluster_is_short() {
    let table = audit_of(generated(5, Health::Broken)).run().exits(1).stdout;
    assert!(
        table.contains("and 100 more like these") && table.contains("153 problems"),
        "{table}"
    );
    assert!(table.lines().count() < 60, "{table}");
}

/// A dump with so many `stale-endpoint` problems.
fn stale_endpoints(count: usize) -> String {
    let addresses: Value = (1..=count).map(|n| format!("fd00::{n:x}")).collect();
    let slice = json!({
        "kind": "EndpointSlice", "metadata": {"namespace": "shop", "name": "web"},
        "endpoints": [{"addresses": addresses, "targetRef": {"kind": "Pod", "name": "web"}}],
    });
    list(&[slice, pod("web", "n", &["fd01::1"])])
}

#[test]
fn json_has_10_000_findings_of_a_sort_and_counts_the_rest() {
    for (problems, kept) in [(9_999, 9_999), (10_000, 10_000), (10_001, 10_000)] {
        let report = audit_in_little_memory(stale_endpoints(problems));
        assert_eq!(report.findings().len(), kept);
        assert_eq!(report.0["problems"], problems);
    }
}

#[test]
fn the_table_has_50_findings_of_a_sort() {
    for problems in [50, 51] {
        let table = audit_of(stale_endpoints(problems)).run().exits(1).stdout;
        assert_eq!(table.matches("lists fd00::").count(), 50, "{table}");
        assert_eq!(table.contains("more like these"), problems > 50, "{table}");
    }
}

#[test]
fn a_message_names_10_objects() {
    for pods in [10, 11] {
        let twin = |n| pod(&format!("p{n}"), "n", &["10.0.0.2"]);
        let Report(report) = audit_in_little_memory(list(&Vec::from_iter((0..pods).map(twin))));
        let message = report["findings"][0]["message"].as_str().unwrap();
        assert_eq!(message.matches("shop/p").count(), 10, "{message}");
        assert_eq!(message.contains(" more"), pods > 10, "{message}");
    }
}
