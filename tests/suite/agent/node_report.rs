//! The NodeReport, and the problems that are in it.

use serde_json::{Value, json};

use super::{CONFIG, Site, TINY, id_of};
use crate::api_server::State;
use crate::support::{Plugin, needs};

fn writes(state: &State) -> usize {
    let requests = state.requests.iter();
    requests
        .filter(|request| request.method == "PATCH" && request.path().contains("nodereports"))
        .count()
}

fn column<'a>(report: &'a Value, list: &str, key: &str) -> Vec<&'a Value> {
    let rows = report[list].as_array().unwrap();
    rows.iter().map(|row| &row[key]).collect()
}

#[test]
fn it_has_the_figures_belongs_to_the_node_and_goes_with_the_agent() {
    needs!(Node);
    let site = Site::new(json!({"subnet": TINY}));
    site.name_host_local(Plugin::Podlease);
    let mut node = site.cluster.state().node("me");
    node["metadata"]["uid"] = "uid-of-me".into();
    site.cluster.state().put(node);
    let _web = site.start_pod("web", Plugin::Podlease);
    site.start_pod("gone", Plugin::Podlease).delete();
    site.add("picky").requesting("10.77.0.1").run().failure();
    let agent = site.agent("--observe --mode observe");

    let report = site.await_report("a report", |_| true);
    assert_eq!(
        json!(["mode", "podNetwork", "server", "free", "leaked"].map(|key| &report[key])),
        json!(["observe", "pods", "podlease", 3, 1])
    );
    assert_eq!(report.get("error"), None, "kubectl would show a null");
    assert_eq!(column(&report, "pools", "used"), [2]);
    assert_eq!(column(&report, "leases", "containerId"), [&id_of("gone")]);
    assert_eq!(column(&report, "refusals", "cause"), ["request_refused"]);
    let object = site.cluster.state().reports.as_ref().unwrap()["me"].clone();
    assert_eq!(
        object["metadata"]["ownerReferences"],
        json!([{"apiVersion": "v1", "kind": "Node", "name": "me", "uid": "uid-of-me"}])
    );

    agent.stop();
    assert!(site.cluster.state().reports.as_ref().unwrap().is_empty());
}

#[test]
fn it_is_written_again_for_news_and_not_for_the_passing_of_time() {
    needs!(Node, HostLocal);
    let site = Site::new(json!({"subnet": TINY}));
    site.start_pod("gone", Plugin::Podlease).delete();
    site.add("unseen").by(Plugin::HostLocal).run().ok();
    let agent = site.agent("--observe");
    site.await_report("a report", |report| report["free"] == 3);
    // Writes are at least 30 seconds apart, and looks at most 10.
    let first = std::time::Instant::now();
    while first.elapsed().as_secs() < 45 {
        agent.await_look();
    }
    assert_eq!(writes(&site.cluster.state()), 1);

    let _web = site.start_pod("web", Plugin::Podlease);
    site.await_report("the new pod", |report| report["free"] == 2);
}

#[test]
fn it_stays_small_whatever_the_node_holds() {
    needs!(Node);
    let site = Site::new(json!({"subnet": "10.77.0.0/16"}));
    for n in 2..2002 {
        let address = format!("10.77.{}.{}", n >> 8, n & 255);
        site.net.plant(&address, id_of(&address) + "\r\neth0");
    }
    for n in 0..60 {
        let mut config = site.net.config.clone();
        config["name"] = format!("{}{n}", "long-name-".repeat(20)).into();
        config["ipam"]["<&>".repeat(500)] = 1.into();
        site.configure(&format!("20-{n}.conf"), config);
    }
    let _agent = site.agent("--observe");
    let report = site.await_report("a report", |_| true);
    let object = site.cluster.state().reports.as_ref().unwrap()["me"].to_string();
    assert!(object.len() < 15 * 1024, "{}", object.len());
    assert_eq!(report["pools"][0]["used"], 2000);
    for (list, total) in [("leases", 2000), ("pools", 61)] {
        let omitted = report["omitted"][list].as_u64().unwrap() as usize;
        assert_eq!(column(&report, list, "network").len() + omitted, total);
    }
}

#[test]
fn without_the_crd_it_says_so_once_and_does_all_else() {
    needs!(Node);
    let site = Site::new(json!({"subnet": TINY}));
    site.cluster.state().reports = None;
    let agent = site.agent("");
    site.await_reason("AddressesAvailable");
    agent.await_log("cannot write the NodeReport");
    agent.await_look();
    let log = agent.stop();
    assert_eq!(log.matches("NodeReport").count(), 1, "{log}");
}

#[test]
fn a_duplicate_address_is_a_problem_in_the_report_and_the_metrics() {
    needs!(Node);
    let site = Site::new(json!({"subnet": TINY}));
    let _web = site.start_pod("web", Plugin::Podlease);
    let twin = site.node.pod("twin");
    twin.add_address("eth0", "10.77.0.2/29");
    let agent = site.agent("");
    agent.shows(r#"podlease_problems{check="duplicate-address",network="pods"} 1"#);
    let report = site.await_report("a report", |_| true);
    assert!(column(&report, "findings", "check").contains(&&json!("duplicate-address")));
    assert!(report["problems"].as_u64() >= Some(1));
}

#[test]
fn a_problem_that_changes_the_condition_is_found_at_once() {
    needs!(Node);
    let site = Site::new(json!({"subnet": TINY}));
    let mut config = site.net.config.clone();
    config["type"] = "ptp".into();
    site.node.sh("ln -s /bin/true /run/bin/ptp");
    site.configure(CONFIG, &config);
    let agent = site.agent("");
    assert!(!agent.metrics().contains("invalid-config"));
    config["ipam"]["subnet"] = "10.77.0.0/33".into();
    site.configure(CONFIG, config);
    agent.await_sample(r#"podlease_can_allocate{network="pods"} 0"#);
    agent.shows(r#"podlease_problems{check="invalid-config",network="pods"} 1"#);
}
