//! How much has leaked, and what the log tells of host-local's leases.

use std::fs;

use serde_json::{Value, json};

use super::freeing::INFRA;
use super::{Agent, Answer, Site, TINY, id_of};
use crate::support::{Plugin, Program, agent_bin, eventually, needs};

/// host-local has leaked .3 and .4. .2 is a running pod's, and .5 is reserved by hand.
fn leaky() -> Site {
    let site = Site::new(json!({"subnet": TINY}));
    site.name_host_local(Plugin::HostLocal);
    site.start_pod("web", Plugin::HostLocal);
    for name in ["one", "two"] {
        site.add(name).by(Plugin::HostLocal).run().ok();
    }
    site.net.add("dummy").by(Plugin::HostLocal).run().ok();
    site
}

/// No lease counts as older than the node's uptime.
const UP_LONG: [&str; 4] = ["unshare", "--time", "--boottime=86400", "--fork"];

fn age(site: &Site) {
    let leases = site.net.lease_dir();
    (site.node).sh(&format!("touch -d '1 hour ago' {}/10.*", leases.display()));
}

/// As in the agent's container, which has both programs in one directory.
fn in_container(site: &Site, command: &str) -> Program {
    site.node.sh(&format!(
        "mount -t tmpfs tmpfs /etc && mkdir /etc/cni && cp -r /run/net.d /etc/cni && \
         mkdir -p /run/image && cd /run/image && touch podlease && \
         mount --bind {} podlease && ln -sf {} podlease-agent",
        Plugin::Podlease.path().display(),
        agent_bin("podlease-agent").display()
    ));
    Program::new("/run/image/podlease")
        .args(command.split(' '))
        .env("POD_UID", "uid-web")
        .on(&site.node)
}

#[test]
fn an_agent_that_observes_counts_the_leaks_and_never_guesses_zero() {
    needs!(Node, HostLocal);
    let site = leaky();
    let runtime = site.runtime(&[]);
    runtime.answers(Answer::Fails);
    let agent = site.agent("--observe --grace 0s");
    assert!(!agent.metrics().contains("podlease_leaked_leases"));
    assert!(site.await_report("a report", |_| true)["leaked"].is_null());

    runtime.answers(Answer::List(vec!["web"]));
    agent.await_sample(r#"podlease_leaked_leases{network="pods"} 2"#);
    agent.shows(r#"podlease_problems{check="leaked-leases",network="pods"} 1"#);
    assert_eq!(site.net.leased().len(), 4);
}

#[test]
fn gc_in_the_agents_container_frees_by_the_runtimes_list() {
    needs!(Node, HostLocal);
    let site = leaky();
    let runtime = site.runtime(&["web"]);
    let gc = |flags: &str| in_container(&site, &format!("gc {flags}")).run().ok();

    let young = gc("--dry-run --grace 1000h");
    assert!(young.stdout.contains("Would free 0"), "{}", young.stdout);
    let old = gc("--dry-run --grace 0s");
    assert!(old.stdout.contains("Would free 2"), "{}", old.stdout);
    assert!(!(old.stdout + &old.stderr).contains("crictl"));

    for doubtful in [Answer::Fails, Answer::List(vec!["other"])] {
        runtime.answers(doubtful);
        let stderr = gc("--grace 0s").stderr;
        assert!(stderr.contains("without the runtime's list"), "{stderr}");
        assert_eq!(site.net.leased().len(), 4);
    }
    runtime.answers(Answer::List(vec!["web"]));
    gc("--grace 0s");
    assert_eq!(Site::owners(&site.net), ["web", "dummy"]);
}

#[test]
fn gc_there_spares_what_a_second_list_names_and_what_only_its_own_flags_make_the_pods() {
    needs!(Node, HostLocal, Tool("unshare"));
    let site = leaky();
    let mut other = site.net.clone();
    other.config["name"] = "other".into();
    other
        .add(&id_of("podmans"))
        .by(Plugin::HostLocal)
        .run()
        .ok();
    site.node.sh("mkdir /run/other.d");
    site.write("/run/other.d/1.conf", &other.config);
    let runtime = site.runtime(&["web"]);
    in_container(&site, "gc --grace 0s --conf-dir /run/other.d")
        .run()
        .ok();
    assert_eq!(Site::owners(&other), ["podmans"]);

    // As after a step of the clock, a young lease has an old date.
    age(&site);
    let gc = in_container(&site, "gc --network pods").env("PODLEASE_GRACE", "20s");
    let (asked, gc) = (runtime.connections(), gc.under(UP_LONG).spawn());
    eventually("the first list", || runtime.connections() > asked);
    runtime.answers(Answer::List(vec!["web", "one"]));
    gc.wait().ok();
    assert_eq!(Site::owners(&site.net), ["web", "one", "dummy"]);
}

#[test]
fn status_and_doctor_there_count_what_is_older_than_the_grace() {
    needs!(Node, HostLocal, Tool("unshare"));
    let site = leaky();
    let _runtime = site.runtime(&["web"]);
    let json_of = |command: &str| {
        let ran = in_container(&site, command).under(UP_LONG).run();
        serde_json::from_str::<Value>(&ran.stdout).unwrap()
    };
    assert!(json_of("status --json")[0]["leaked"].is_null());

    age(&site);
    assert_eq!(json_of("status --json")[0]["leaked"], 2);
    let report = json_of("doctor --json");
    let mut findings = report["findings"].as_array().unwrap().iter();
    let leaked = findings.find(|finding| finding["check"] == "leaked-leases");
    assert_eq!(
        leaked.unwrap()["addresses"],
        json!(["10.77.0.3", "10.77.0.4"])
    );
    assert!(!report.to_string().contains("crictl"), "{report}");
}

fn await_line(agent: &Agent<'_>, action: &str, has_pod: bool) -> Value {
    let find = || {
        let mut lines = agent.history().into_iter();
        lines.find(|line| line["action"] == action && line["pod"].is_object() == has_pod)
    };
    eventually(action, || find().is_some());
    find().unwrap()
}

#[test]
fn the_log_names_the_pods_of_host_locals_leases_and_those_that_are_refused() {
    needs!(Node, HostLocal);
    let site = Site::new(json!({"subnet": TINY}));
    let _web = site.start_pod("web", Plugin::HostLocal);
    site.add("picky").requesting("10.77.0.1").run().failure();
    let agent = site.agent("--observe");
    let unnamed = await_line(&agent, "seen", false);
    assert_eq!(unnamed["addresses"], json!(["10.77.0.2"]));
    let refused = await_line(&agent, "refused", true);
    assert_eq!(
        [&refused["pod"]["name"], &refused["network"]],
        ["picky", "pods"]
    );

    // The runtime writes its cache only after the ADD.
    let arguments = [
        ["K8S_POD_NAMESPACE", "shop"],
        ["K8S_POD_NAME", "web"],
        [INFRA, &id_of("web")],
    ];
    site.cache_with("pods", "web", json!({"cniArgs": arguments}), json!({}));
    site.add("picky").requesting("10.77.0.1").run().failure();
    assert_eq!(await_line(&agent, "seen", true)["pod"]["name"], "web");

    fs::remove_file(site.net.lease_dir().join("10.77.0.2")).unwrap();
    assert_eq!(await_line(&agent, "gone", false)["since"], unnamed["since"]);
    let actions = Vec::from_iter(agent.history().iter().map(|line| line["action"].clone()));
    assert_eq!(actions, ["takeover", "seen", "refused", "seen", "gone"]);
}
