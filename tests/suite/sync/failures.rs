//! An API server that is unwell changes nothing, and is given room.

use std::time::Duration;

use serde_json::json;

use crate::api_server::{Cluster, Response, is_list, node, status};

const GOOD: &str = "10.1.0.0/24\n";

/// Two pages of Nodes, with a rival for `me` at the very end.
fn cluster_of_two_pages() -> Cluster {
    let cluster = Cluster::new();
    cluster.register("me", 5, &["10.1.0.0/24"]);
    (0..500).for_each(|n| cluster.register(&format!("n{n}"), 1, &[]));
    cluster.register("rival", 1, &["10.1.0.0/24"]);
    cluster
}

#[test]
fn no_answer_but_the_apis_own_not_found_takes_the_cidrs_away() {
    let someone_else = node("you", 1, json!({}));
    let cases = [
        (Response::new(404, "<h1>Not Found</h1>"), "404"),
        (Response::new(404, json!({"message": "no route"})), "404"),
        (status(404, "NotFound", json!({})), "404"),
        (status(404, "NotFound", json!({"name": "you"})), "404"),
        (
            status(401, "Unauthorized", json!(null)),
            "token has expired",
        ),
        (status(403, "Forbidden", json!(null)), "get and list nodes"),
        (status(500, "InternalError", json!({})), "of InternalError"),
        (Response::new(503, ""), "503"),
        (Response::new(302, "").with_header("Location: /x"), "302"),
        (Response::new(200, ""), "not what Kubernetes sends"),
        (Response::new(200, "{}"), "not what Kubernetes sends"),
        (Response::new(200, r#"{"metadata":{"name":"me"}"#), "EOF"),
        (Response::new(200, someone_else), "the answer is for you"),
    ];
    std::thread::scope(|scope| {
        for (response, complaint) in cases {
            scope.spawn(move || {
                let cluster = Cluster::new();
                cluster.write("cidrs", GOOD);
                cluster.intercept(move |_| Some(response.clone()));
                let stderr = cluster.once().exits(2).stderr;
                assert!(stderr.contains(complaint), "{stderr}");
                assert_eq!(cluster.file(), GOOD, "{stderr}");
            });
        }
    });
}

#[test]
fn it_backs_off_through_an_outage_and_then_carries_on() {
    let cluster = Cluster::new();
    cluster.register("me", 1, &["10.1.0.0/24"]);
    let mut failures = 0..5;
    cluster.intercept(move |_| failures.next().map(|_| Response::new(503, "")));
    let _daemon = cluster.daemon();

    assert_eq!(cluster.file(), GOOD);
    let requests = cluster.state().requests.clone();
    for (pair, least) in requests.windows(2).zip([10, 20, 40, 80, 160]) {
        assert!(pair[1].at - pair[0].at >= Duration::from_millis(least));
    }
}

#[test]
fn retry_after_is_obeyed() {
    let cluster = Cluster::new();
    cluster.register("me", 1, &["10.1.0.0/24"]);
    let mut throttle = Some(Response::new(429, "").with_header("Retry-After: 2"));
    cluster.intercept(move |_| throttle.take());
    cluster.once().ok();
    let requests = cluster.state().requests.clone();
    assert!(requests[1].at - requests[0].at >= Duration::from_secs(2));
}

#[test]
fn a_throttled_list_resumes_and_an_expired_one_starts_again() {
    for (interruption, resumed) in [
        (status(429, "TooManyRequests", json!(null)), vec![true]),
        (status(410, "Expired", json!(null)), vec![false, true]),
    ] {
        let cluster = cluster_of_two_pages();
        let mut interruption = Some(interruption);
        cluster.intercept(move |r| interruption.take_if(|_| r.target.contains("continue")));
        cluster.once().exits(1);
        cluster.withholds("older node rival");
        let pages = cluster.pages_asked();
        let continued = pages[2..].iter().map(|r| r.target.contains("continue"));
        assert_eq!(continued.collect::<Vec<_>>(), resumed);
    }
}

#[test]
fn part_of_a_list_publishes_nothing() {
    let endless = json!({"metadata": {"continue": "again"}, "items": []});
    for second_page in [
        Response::new(500, ""),
        Response::new(200, "{}"),
        Response::new(200, endless),
    ] {
        let cluster = cluster_of_two_pages();
        cluster.intercept(move |r| r.target.contains("continue").then(|| second_page.clone()));
        assert!(cluster.once().exits(2).stderr.contains("cannot list nodes"));
        cluster.withholds("cannot list nodes");
    }
}

#[test]
fn an_old_pod_cidr_is_withdrawn_even_when_the_list_fails() {
    let cluster = Cluster::new();
    cluster.write("cidrs", "10.1.0.0/24\nfd00:1::/64\n");
    cluster.register("me", 1, &["10.1.0.0/24", "fd00:2::/64"]);
    cluster.intercept(|r| is_list(r).then(|| status(403, "Forbidden", json!(null))));
    cluster.once().exits(2);
    cluster.withholds("403 Forbidden");

    cluster.intercept(|_| None);
    cluster.once().ok();
    assert_eq!(cluster.file(), "10.1.0.0/24\nfd00:2::/64\n");
}

#[test]
fn a_pod_cidr_that_is_still_the_nodes_outlasts_a_failing_list() {
    let cluster = Cluster::new();
    cluster.write("cidrs", GOOD);
    cluster.register("me", 1, &["10.1.0.0/24", "fd00:2::/64"]);
    cluster.intercept(|r| is_list(r).then(|| Response::new(500, "")));
    cluster.once().exits(2);
    assert_eq!(cluster.file(), GOOD);
}
