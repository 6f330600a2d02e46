//! It asks nothing until something changes.

use std::fs;
use std::time::Instant;

use nix::sys::signal::Signal;
use serde_json::json;

use super::is_own_get;
use crate::api_server::{Cluster, Response, State, status};
use crate::support::{Process, eventually};

pub fn watching(cluster: &Cluster, names: &[&str]) -> Process {
    let process = cluster.program().args(["--interval", "10ms"]).spawn();
    await_watches(cluster, names);
    process
}

#[track_caller]
fn await_watches(cluster: &Cluster, names: &[&str]) {
    let is_watched = |state: &State, name| state.watches.iter().any(|it| it.0 == name);
    cluster.await_state("a watch", |state| {
        names.iter().all(|&it| is_watched(state, it))
    });
}

#[track_caller]
pub fn await_file(cluster: &Cluster, text: &str) {
    let file = || fs::read_to_string(cluster.path("cidrs")).unwrap_or_default();
    eventually(text, || file().contains(text));
}

fn watch_times(state: &State) -> Vec<Instant> {
    let watches = state
        .requests
        .iter()
        .filter(|request| request.query("watch").is_some());
    watches.map(|request| request.at).collect()
}

fn gets(cluster: &Cluster) -> usize {
    cluster.state().requests.iter().filter(is_own_get).count()
}

#[test]
fn the_node_is_read_once_for_each_change_that_matters() {
    let cluster = Cluster::new();
    let _daemon = watching(&cluster, &["me"]);
    cluster.withholds("not registered");

    cluster.register("me", 1, &["10.1.0.0/24"]);
    await_file(&cluster, "10.1.0.0/24");
    for beat in 0..20 {
        let mut me = cluster.state().node("me");
        me["status"]["beat"] = beat.into();
        cluster.state().put(me);
    }
    cluster.delete("me");
    await_file(&cluster, "not registered");
    assert_eq!(gets(&cluster), 3);
}

#[test]
fn a_withheld_node_watches_its_rival_too() {
    let cluster = Cluster::new();
    cluster.register("me", 5, &["10.1.0.0/24"]);
    cluster.register("old", 1, &["10.1.0.0/24"]);
    let _daemon = watching(&cluster, &["me", "old"]);
    cluster.withholds("older node old");
    cluster.delete("old");
    await_file(&cluster, "10.1.0.0/24\n");
    assert_eq!(gets(&cluster), 2);
}

#[test]
fn a_watch_that_ends_goes_on_from_its_bookmark_with_no_read() {
    let cluster = Cluster::new();
    cluster.register("me", 1, &["10.1.0.0/24"]);
    let _daemon = watching(&cluster, &["me"]);
    let object = json!({"kind": "Node", "apiVersion": "v1", "metadata": {"resourceVersion": "77"}});
    let (_, watch) = cluster.state().watches.pop().unwrap();
    watch
        .send(json!({"type": "BOOKMARK", "object": object}).to_string())
        .unwrap();
    drop(watch);

    await_watches(&cluster, &["me"]);
    let last = cluster.state().requests.pop().unwrap();
    assert_eq!(
        (last.query("resourceVersion"), gets(&cluster)),
        (Some("77"), 1)
    );
}

#[test]
fn the_server_ends_a_quiet_watch_before_it_would_count_as_cut_off() {
    let cluster = Cluster::new();
    cluster.register("me", 1, &["10.1.0.0/24"]);
    let _daemon = watching(&cluster, &["me"]);
    let requests = &cluster.state().requests;
    let watch = requests.iter().rfind(|sent| sent.query("watch").is_some());
    assert_eq!(watch.unwrap().query("timeoutSeconds"), Some("80"));
}

#[test]
fn no_change_is_missed_while_a_watch_is_broken() {
    let expired = json!({"type": "ERROR", "object": {"kind": "Status", "code": 410}});
    let failed = json!({"type": "ERROR", "object": {"kind": "Status", "code": 500}});
    for line in [expired.to_string(), failed.to_string(), "<html>".into()] {
        let cluster = Cluster::new();
        cluster.register("me", 1, &["10.1.0.0/24"]);
        let _daemon = watching(&cluster, &["me"]);
        let (_, watch) = cluster.state().watches.pop().unwrap();
        cluster.intercept(|it| it.query("watch").map(|_| Response::new(503, "")));
        watch.send(line).unwrap();
        cluster.register("me", 2, &["10.2.0.0/24"]);
        await_file(&cluster, "10.2.0.0/24");

        cluster.intercept(|_| None);
        await_watches(&cluster, &["me"]);
    }
}

#[test]
fn a_deleted_file_is_written_again() {
    let cluster = Cluster::new();
    cluster.register("me", 1, &["10.1.0.0/24"]);
    let _daemon = watching(&cluster, &["me"]);
    fs::remove_file(cluster.path("cidrs")).unwrap();
    await_file(&cluster, "10.1.0.0/24");
}

#[test]
fn a_role_that_may_not_watch_is_told_once_what_it_lacks() {
    let cluster = Cluster::new();
    cluster.register("me", 1, &["10.1.0.0/24"]);
    cluster.intercept(|request| {
        request
            .query("watch")
            .map(|_| status(403, "Forbidden", json!(null)))
    });
    let daemon = cluster.daemon();
    cluster.await_state("three watches", |state| watch_times(state).len() >= 3);
    daemon.signal(Signal::SIGTERM);
    let log = daemon.wait().ok().stderr;
    let cures = log.matches("allowed to list and watch nodes").count();
    assert_eq!((cures, gets(&cluster)), (1, 1), "{log}");
}

#[test]
fn watches_that_are_closed_at_once_cause_no_storm() {
    let cluster = Cluster::new();
    cluster.register("me", 1, &["10.1.0.0/24"]);
    cluster.intercept(|request| request.query("watch").map(|_| Response::new(200, "")));
    let _daemon = cluster.daemon();
    cluster.await_state("two watches", |state| watch_times(state).len() >= 2);
    // The round that this causes starts a new watch, which may ask twice as well.
    fs::remove_file(cluster.path("cidrs")).unwrap();
    await_file(&cluster, "10.1.0.0/24");
    assert!(watch_times(&cluster.state()).len() <= 4);
}

#[test]
fn a_watch_that_keeps_failing_is_tried_ever_more_seldom() {
    let cluster = Cluster::new();
    cluster.register("me", 1, &["10.1.0.0/24"]);
    cluster.intercept(|it| it.query("watch").map(|_| Response::new(500, "")));
    let _daemon = cluster.daemon();
    cluster.await_state("seven watches", |state| watch_times(state).len() >= 7);
    for (pair, least) in watch_times(&cluster.state())
        .windows(2)
        .zip([10, 20, 40, 80, 160, 320])
    {
        assert!((pair[1] - pair[0]).as_millis() >= least);
    }
}
