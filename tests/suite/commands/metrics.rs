//! `metrics`, and the alert rules.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{Site, TINY, assert_has};
use crate::support::{Program, needs, repo_path, tool};

fn promtool(args: [&str; 2]) -> Program {
    Program::new(tool("promtool")).args(args)
}

fn series(metrics: &str) -> Vec<&str> {
    let samples = metrics.lines().filter(|line| !line.starts_with('#'));
    samples
        .map(|line| line.rsplit_once(' ').unwrap().0)
        .collect()
}

#[test]
fn the_figures_are_the_pools_and_every_cause_starts_at_zero() {
    needs!(Node);
    let site = Site::new(json!({"subnet": TINY, "maxLeases": 3}));
    let untouched = site.podlease("metrics").run().ok().stdout;
    site.one_of_each_state();
    let metrics = site.podlease("metrics").run().ok().stdout;
    for sample in [
        r#"podlease_capacity_addresses{network="pods",range_set="0"} 5"#,
        r#"podlease_free_addresses{network="pods",range_set="0"} 2"#,
        r#"podlease_leases{network="pods",range_set="0",state="stale"} 1"#,
        r#"podlease_attachments{network="pods"} 2"#,
        r#"podlease_max_leases{network="pods"} 3"#,
    ] {
        assert_has(&metrics, &format!("{sample}\n"));
    }

    site.net
        .add("id-web")
        .netns("/run/netns/web")
        .run()
        .failure();
    site.net.add("a").requesting("10.77.0.1").run().failure();
    site.net.add("b").run().ok();
    site.net.add("c").run().failure();
    let only_taken = site
        .net
        .add("d")
        .with_ipam("maxLeases", 9)
        .with_ipam("rangeEnd", "10.77.0.2");
    only_taken.run().failure();
    site.net.plant("10.77.0.6", "");
    site.podlease("gc --keep - --grace 0")
        .stdin("b\nid-web")
        .run()
        .ok();
    site.node.reboot();
    site.net.add("e").run().ok();
    site.podlease("gc").run().ok();

    let metrics = site.podlease("metrics").run().ok().stdout;
    assert_eq!(series(&metrics), series(&untouched));
    let failures = ["duplicate", "request_refused", "max_leases", "exhausted"];
    for cause in failures
        .iter()
        .chain(&["namespace_gone", "no_owner", "unlisted"])
    {
        assert_has(&metrics, &format!("cause=\"{cause}\"}} 1\n"));
    }
    assert_has(&metrics, "cause=\"reboot\"} 2\n");
}

#[test]
fn promtool_accepts_the_output_whatever_a_network_is_called() {
    needs!(Node, Tool("promtool"));
    let site = Site::dual_stack();
    site.one_of_each_state();
    site.net.plant("10.1.1.1", "outside");
    let mut twin = site.net.clone();
    twin.config["ipam"]["dataDir"] = "/run/a\"b\\c\nd} 1".into();
    fs::write(site.conf_dir().join("twin.conf"), twin.config.to_string()).unwrap();
    let metrics = site.podlease("metrics").run().ok().stdout;
    assert_has(&metrics, r#"network="/run/a\"b\\c\\nd} 1/pods""#);
    assert_has(&metrics, "range_set=\"1\"} 18446744073709551614\n");
    promtool(["check", "metrics"]).stdin(metrics).run().ok();
}

#[test]
fn the_output_file_is_readable_by_all_and_replaces_only_a_file() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    let dir = site.net.scratch().join("collector");
    fs::create_dir(&dir).unwrap();
    let write = |name| {
        let command = site.podlease("metrics").arg("--output").arg(dir.join(name));
        command
            .under(["sh", "-c", "umask 077; exec \"$@\"", "sh"])
            .run()
    };
    let file = dir.join("podlease.prom");
    fs::write(&file, "old").unwrap();
    assert_eq!(write("podlease.prom").ok().stdout, "");
    assert_eq!(
        fs::read_to_string(&file).unwrap(),
        site.podlease("metrics").run().stdout
    );
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o644);
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);

    std::os::unix::fs::symlink(&file, dir.join("link")).unwrap();
    assert_has(&write("link").exits(2).stderr, "not a regular file");
    assert_has(&write("none/podlease.prom").exits(2).stderr, "cannot write");
}

#[test]
fn the_alerts_fire_when_they_should() {
    needs!(Tool("promtool"));
    let rules = repo_path("conf/prometheus/alerts.yaml");
    promtool(["check", "rules"]).arg(rules).run().ok();
    let cases = repo_path("tests/fixtures/prometheus/alerts-test.yaml");
    promtool(["test", "rules"]).arg(cases).run().ok();
}

#[test]
fn the_alerts_name_only_metrics_that_exist() {
    needs!(Node);
    let site = Site::new(json!({"subnet": TINY, "maxLeases": 3}));
    let metrics = site.podlease("metrics").run().ok().stdout;
    let rules = fs::read_to_string(repo_path("conf/prometheus/alerts.yaml")).unwrap();
    let words = rules.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let names: Vec<_> = words.filter(|word| word.starts_with("podlease_")).collect();
    assert!(!names.is_empty());
    for name in names {
        assert_has(&metrics, &format!("\n{name}{{"));
    }
}
