//! Metrics, and the history on stdout.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use super::{Site, TINY, id_of, name_of};
use crate::support::{Plugin, Program, eventually, needs, podlease, tool};

/// Each line as its set of words, since the order of labels is free.
fn samples(metrics: &str) -> BTreeSet<BTreeSet<&str>> {
    let words = |line| BTreeSet::from_iter(str::split(line, ['{', '}', ',', ' ']));
    metrics.lines().map(words).collect()
}

#[test]
fn a_scrape_has_all_that_the_command_prints_and_causes_no_look() {
    needs!(Node, Tool("promtool"), Tool("strace"));
    let site = Site::new(json!({"subnet": TINY, "maxLeases": 4}));
    site.name_host_local(Plugin::Podlease);
    site.start_pod("web", Plugin::Podlease);
    site.start_pod("gone", Plugin::Podlease).delete();
    site.add("refused").requesting("10.77.0.1").run().failure();
    let traced = ["strace", "-f", "-e", "trace=execve", "-o", "/run/trace"];
    let agent = site.start(site.program("").under(traced));

    let served = agent.metrics();
    let printed = podlease(["metrics", "--conf-dir", "/run/net.d"])
        .on(&site.node)
        .run()
        .ok()
        .stdout;
    assert!(
        samples(&served).is_superset(&samples(&printed)),
        "{served}\n{printed}"
    );
    Program::new(tool("promtool"))
        .args(["check", "metrics"])
        .stdin(served)
        .run()
        .ok();
    agent.shows("podlease_installed_as_host_local 1");
    agent.shows(&format!(
        "podlease_build_info{{version=\"{}\"}} 1",
        env!("CARGO_PKG_VERSION")
    ));
    assert_eq!(agent.get("/other").0, 404);

    (0..100).for_each(|_| _ = agent.get("/metrics"));
    let looks = site.read("/run/trace").matches("--internal-look").count();
    assert!((1..50).contains(&looks), "{looks}");

    site.node.sh("ln -sf /bin/true /run/bin/host-local");
    eventually("the loss of the name", || {
        agent.metrics().contains("_as_host_local 0")
    });
}

#[test]
fn each_event_is_printed_once_though_the_history_is_rotated_and_removed() {
    needs!(Node);
    let site = Site::new(json!({"subnet": TINY}));
    site.add("first")
        .for_pod("shop", "a\u{202e}\x1b[2J")
        .run()
        .ok();
    let agent = site.agent("");
    let await_lines = |count| eventually("a line", || agent.history().len() >= count);
    await_lines(1);
    let notes = site.net.notes_dir().join("v1");
    let mut stored: Value =
        serde_json::from_slice(&fs::read(notes.join("history")).unwrap()).unwrap();
    (stored["node"], stored["network"]) = ("me".into(), "pods".into());
    assert_eq!(agent.history(), [stored]);
    assert!(!site.read("/run/stdout").contains(['\u{202e}', '\x1b']));

    site.add("second").run().ok();
    fs::rename(notes.join("history"), notes.join("history.1")).unwrap();
    site.add("third").run().ok();
    await_lines(3);
    for name in ["history", "history.1"] {
        fs::remove_file(notes.join(name)).unwrap();
    }
    site.net.del(&id_of("first")).run().ok();
    agent.stop();

    let stdout = site.read("/run/stdout");
    let told = stdout.lines().map(|line| {
        let event: Value = serde_json::from_str(line).unwrap();
        let name = name_of(event["owner"]["container"].as_str().unwrap());
        format!("{} {name}", event["action"]).replace('"', "")
    });
    assert_eq!(
        Vec::from_iter(told),
        [
            "lease first",
            "lease second",
            "lease third",
            "release first"
        ]
    );
}

#[test]
fn the_plugins_own_reclaims_make_one_event_which_a_restart_does_not_repeat() {
    needs!(Node);
    let site = Site::new(json!({"subnet": TINY}));
    (0..5).for_each(|n| _ = site.start_pod(&format!("old{n}"), Plugin::Podlease));
    site.node.reboot();
    site.add("new").run().ok();
    let posts = |count| {
        let is_post = |it: &&crate::api_server::Request| it.method == "POST";
        site.cluster.await_state("a post", |it| {
            it.requests.iter().filter(is_post).count() == count
        });
    };
    for count in [1, 2] {
        let agent = site.agent("");
        posts(count);
        agent.stop();
    }
    assert_eq!(
        site.await_events("LeasesReclaimed", 1),
        ["Reclaimed 5 leases: 5 in network pods (reboot: leased before the last reboot)"]
    );
    let event = site.cluster.state().events[0].clone();
    assert_eq!(
        [
            &event["involvedObject"]["kind"],
            &event["involvedObject"]["name"]
        ],
        ["Node", "me"]
    );
}

#[test]
fn wrong_usage_is_refused_with_the_cause() {
    needs!(Node);
    let site = Site::new(json!({"subnet": TINY}));
    for (flags, complaint) in [
        ("--grace 5", "unit"),
        ("--node-name Me/status", "lower-case"),
        ("--runtime-endpoint tcp://localhost:1", "socket's path"),
    ] {
        let stderr = site.program(flags).run().exits(2).stderr;
        assert!(stderr.contains(complaint), "{stderr}");
    }
    let agent = site.agent("");
    agent.await_log("listening on");
    let stderr = site.program("").run().exits(2).stderr;
    assert!(
        stderr.contains("cannot listen on 127.0.0.1:9756"),
        "{stderr}"
    );
}
