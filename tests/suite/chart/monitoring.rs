//! The PodMonitor, the alerts and the dashboard.

use std::fs;

use serde_json::{Value, json};

use super::{Objects, items, text};
use crate::support::{Program, needs, repo_path, tool};

fn monitored(mode: &str) -> Objects {
    let monitoring = json!({"enabled": true, "runbookURL": "https://example.com/help"});
    let pools = json!({"enabled": true});
    Objects::render(&json!({"mode": mode, "monitoring": monitoring, "clusterPools": pools}))
}

fn rules(file: &Value) -> &[Value] {
    items(&file["groups"][0]["rules"])
}

fn dashboard_queries(objects: &Objects) -> Vec<String> {
    let map = objects.one("ConfigMap");
    assert_eq!(map["metadata"]["labels"]["grafana_dashboard"], "1");
    let dashboard: Value = serde_json::from_str(text(&map["data"]["podlease.json"])).unwrap();
    let panels = items(&dashboard["panels"]).iter();
    let targets = panels.flat_map(|it| items(&it["targets"]));
    targets.map(|it| text(&it["expr"]).into()).collect()
}

#[test]
fn the_pod_monitor_finds_the_agent_and_names_its_node() {
    needs!(Tool("helm"));
    assert_eq!(Objects::render(&json!({})).all("PodMonitor").count(), 0);
    for objects in ["observe", "standalone"].map(monitored) {
        let monitor = &objects.named("PodMonitor", "podlease")["spec"];
        let labels = &objects.one("DaemonSet")["spec"]["template"]["metadata"]["labels"];
        let part_of = "app.kubernetes.io/part-of";
        assert_eq!(
            monitor["selector"],
            json!({"matchLabels": {part_of: labels[part_of]}})
        );
        let endpoint = &monitor["podMetricsEndpoints"][0];
        let port = &objects.container("agent")["ports"][0];
        assert_eq!(endpoint["port"], port["name"]);
        assert_eq!(endpoint["relabelings"][0]["targetLabel"], "node");
    }
}

#[test]
fn the_controller_is_scraped_apart_from_the_agents_and_missed_only_where_it_runs() {
    needs!(Tool("helm"));
    let objects = monitored("observe");
    let pod = &objects.one("Deployment")["spec"]["template"];
    let selects_it = |monitor: &&Value| {
        let wanted = monitor["spec"]["selector"]["matchLabels"].as_object();
        (wanted.unwrap().iter()).all(|(key, value)| pod["metadata"]["labels"][key] == *value)
    };
    let monitors = Vec::from_iter(objects.all("PodMonitor").filter(selects_it));
    assert_eq!(
        monitors,
        [objects.named("PodMonitor", "podlease-controller")]
    );
    assert_eq!(
        monitors[0]["spec"]["podMetricsEndpoints"][0]["port"],
        pod["spec"]["containers"][0]["ports"][0]["name"]
    );

    let without = Objects::render(&json!({"monitoring": {"enabled": true}}));
    assert_eq!(without.all("PodMonitor").count(), 1);
    let mut all = rules(&without.one("PrometheusRule")["spec"]).iter();
    assert!(all.all(|rule| rule["alert"] != "PodleaseControllerMissing"));
}

#[test]
fn each_alert_links_to_its_own_section() {
    needs!(Tool("helm"));
    let page = fs::read_to_string(repo_path("docs/troubleshooting.md")).unwrap();
    let (chart, textfile) = (
        monitored("swap"),
        Objects::read("conf/prometheus/alerts.yaml"),
    );
    let of_chart = &chart.one("PrometheusRule")["spec"];
    let for_agent = Objects::read("conf/prometheus/agent-alerts.yaml");
    let for_controller = Objects::read("conf/prometheus/controller-alerts.yaml");
    for (file, base) in [
        (of_chart, "https://example.com/help"),
        (&textfile.0[0], "docs/troubleshooting.md"),
        (&for_agent.0[0], "docs/troubleshooting.md"),
        (&for_controller.0[0], "docs/troubleshooting.md"),
    ] {
        assert!(!rules(file).is_empty());
        for rule in rules(file) {
            let name = text(&rule["alert"]);
            let link = format!("{base}#{}", name.to_lowercase());
            assert_eq!(rule["annotations"]["runbook_url"], link);
            assert!(page.contains(&format!("\n### {name}\n")), "{name}");
        }
    }
}

#[test]
fn each_check_that_stops_pods_is_alerted_on() {
    needs!(Tool("helm"));
    let objects = monitored("observe");
    let mut all = rules(&objects.one("PrometheusRule")["spec"]).iter();
    let rule = all.find(|rule| rule["alert"] == "PodleaseProblemStopsPods");
    let checks = text(&rule.unwrap()["expr"]).split('"').nth(1);
    assert_eq!(
        checks.unwrap(),
        podlease_report::CHECKS_THAT_STOP_PODS.join("|")
    );
}

#[test]
fn only_a_swap_expects_podlease_under_host_locals_name() {
    needs!(Tool("helm"));
    for (mode, expected) in [("swap", true), ("heal", false), ("standalone", false)] {
        let objects = monitored(mode);
        let mut all = rules(&objects.one("PrometheusRule")["spec"]).iter();
        assert_eq!(
            all.any(|it| it["alert"] == "PodleaseNotInstalled"),
            expected
        );
    }
}

#[test]
fn the_alerts_fire_when_they_should_and_every_panel_has_data() {
    needs!(Tool("helm"), Tool("promtool"));
    let objects = monitored("swap");
    let mut cases = Objects::read("tests/suite/chart/alerts-test.yaml")
        .0
        .remove(0);
    let queries = dashboard_queries(&objects);
    assert!(!queries.is_empty());
    let healthy = cases["tests"][0]["promql_expr_test"].as_array_mut();
    let has_data = |query| json!({"expr": format!("absent({query})"), "eval_time": "40m"});
    healthy.unwrap().extend(queries.iter().map(has_data));

    let directory = tempfile::tempdir().unwrap();
    let path = |name| directory.path().join(name);
    let rules = &objects.one("PrometheusRule")["spec"];
    fs::write(path("rules.json"), rules.to_string()).unwrap();
    fs::write(path("cases.json"), cases.to_string()).unwrap();
    let promtool = Program::new(tool("promtool")).args(["test", "rules"]);
    promtool.arg(path("cases.json")).run().ok();
}
