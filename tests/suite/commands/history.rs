//! `history`.

use std::fs;

use serde_json::json;

use super::{Site, TINY, V4, assert_has, columns};
use crate::support::{Plugin, needs};

/// 10.77.0.2 was `web`'s, then `db`'s, and is now `api`'s.
fn three_holders() -> Site {
    let site = Site::with_subnet("10.77.0.0/30");
    site.start("web", Plugin::Podlease).delete();
    site.net.del("id-web").run().ok();
    site.start("db", Plugin::Podlease).delete();
    site.start("api", Plugin::Podlease);
    site
}

#[test]
fn an_address_shows_each_holder_and_why_it_left() {
    needs!(Node);
    let site = three_holders();
    assert_eq!(
        columns(
            &site.json("history 10.77.0.2"),
            &["containerId", "state", "reason"]
        ),
        [
            "id-web null released: DEL",
            "id-db null reclaimed: its network namespace /run/netns/db is gone",
            "id-api live its network namespace exists at /run/netns/api",
        ]
    );
    assert_eq!(site.json("history 10.77.0.3"), json!([]));
}

#[test]
fn a_pod_is_found_by_any_of_its_names() {
    needs!(Node);
    let site = three_holders();
    for subject in [
        "shop/db",
        "db",
        "uid-db",
        "id-db",
        "id-d",
        "containerd://ID-DB",
    ] {
        let history = site.json(&format!("history {subject}"));
        assert_eq!(columns(&history, &["containerId"]), ["id-db"], "{subject}");
    }
    site.podlease("history").arg("").run().exits(2);
    let none = site.podlease("history bank/db").run().ok();
    assert_has(
        &none.stdout,
        "No holder is on record. The history begins at",
    );
}

#[test]
fn at_picks_the_holder_of_that_moment() {
    needs!(Node);
    let site = three_holders();
    let all = site.json("history");
    let holders = |at: &str| columns(&site.json(&format!("history --at {at}")), &["containerId"]);
    assert_eq!(holders(all[0]["until"].as_str().unwrap()), ["id-web"]);
    assert_eq!(holders(all[1]["since"].as_str().unwrap()), ["id-db"]);
    assert_eq!(holders("now"), ["id-api"]);
    assert_eq!(holders("2001-01-01"), [""; 0]);
    assert_has(
        &site.podlease("history --at noon").run().exits(2).stderr,
        "10m ago",
    );
}

#[test]
fn a_time_with_no_offset_is_local_and_the_command_says_so() {
    needs!(Node, HostLocal);
    let site = Site::with_subnet(TINY);
    site.start("web", Plugin::HostLocal);
    site.date_leases("2020-01-02 13:02:30 UTC");
    let at = |time| {
        site.podlease("history")
            .args(["--at", time])
            .env("TZ", "CET-1")
            .run()
            .ok()
    };
    let ran = at("2020-01-02 14:02");
    assert_has(
        &ran.stderr,
        "2020-01-02T14:02:00+01:00 to 2020-01-02T14:02:59+01:00",
    );
    assert_has(&ran.stdout, "2020-01-02T14:02:30+01:00  now");
    assert_has(&at("2020-01-02 14:01").stdout, "No holder is on record");
    // As the kubectl plugin gives it, having said it in the operator's own zone.
    let exact = at("2020-01-02T13:02:00.000Z/2020-01-02T13:02:59.999Z");
    assert_eq!((exact.stdout, exact.stderr), (ran.stdout, String::new()));
    let since = site.podlease("history --since 2020-01-02T13:02:00.000Z");
    assert_eq!(since.run().ok().stderr, "");
}

#[test]
fn a_release_explains_a_lease_whose_start_has_rotated_away() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    site.net.add("a").run().ok();
    let since = site.json("list")[0]["since"].as_str().unwrap().to_owned();
    fs::remove_file(site.net.notes_dir().join("v1/history")).unwrap();
    site.net.del("a").run().ok();
    let history = site.json(&format!("history --at {since}"));
    assert_eq!(
        columns(&history, &["containerId", "reason"]),
        ["a released: DEL"]
    );
}

#[test]
fn a_lease_that_another_program_ended_is_not_shown_as_current() {
    needs!(Node, HostLocal);
    let site = Site::with_subnet("10.77.0.0/30");
    site.start("web", Plugin::Podlease).delete();
    site.net.del("id-web").by(Plugin::HostLocal).run().ok();
    site.start("db", Plugin::HostLocal);
    let keys = ["containerId", "state"];
    assert_eq!(
        columns(&site.json("history"), &keys),
        ["id-web null", "id-db live"]
    );
    assert_eq!(
        columns(&site.json("history --at now"), &keys),
        ["id-db live"]
    );
    site.net.check("id-db").run().ok();
    assert_eq!(
        columns(&site.json("history"), &keys),
        ["id-web null", "id-db live"]
    );
}

#[test]
fn the_history_outlives_the_lease_directory() {
    needs!(Node);
    let site = three_holders();
    fs::remove_dir_all(site.net.lease_dir()).unwrap();
    let history = site.json("history");
    assert_eq!(
        columns(&history, &["containerId"]),
        ["id-web", "id-db", "id-api"]
    );
}

#[test]
fn since_leaves_out_those_who_had_left_by_then() {
    needs!(Node);
    let site = three_holders();
    let all = site.json("history");
    let holders =
        |flags: String| columns(&site.json(&format!("history {flags}")), &["containerId"]);
    let [web, db] = [0, 1].map(|it| all[it]["since"].as_str().unwrap());
    assert_eq!(holders(format!("--since {db}")), ["id-db", "id-api"]);
    assert_eq!(holders("--since 1h".into()).len(), 3);
    assert_eq!(holders("--since 0s".into()), ["id-api"]);
    assert_eq!(holders(format!("--at {web}/{db}")), ["id-web", "id-db"]);
    site.podlease("history --since lately").run().exits(2);
}

#[test]
fn the_start_of_a_name_serves_unless_it_is_a_whole_one() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    for (id, name) in [("a", "db-1"), ("b", "db-10"), ("db07aa51e0", "web")] {
        site.net.add(id).for_pod("shop", name).run().ok();
    }
    let ids = |it| columns(&site.json(&format!("history {it}")), &["containerId"]);
    assert_eq!(ids("db"), ["a", "b"]);
    assert_eq!(ids("shop/db-"), ["a", "b"]);
    assert_eq!(ids("db-1"), ["a"]);
    assert_eq!(ids("db0"), ["db07aa51e0"]);
}

#[test]
fn an_address_with_no_holder_is_told_from_one_that_can_have_none() {
    needs!(Node);
    let site =
        Site::new(json!({"subnet": V4, "rangeEnd": "10.77.0.99", "exclude": ["10.77.0.50"]}));
    site.net.add("a").run().ok();
    for (address, answer) in [
        ("10.77.0.9", "nobody had it"),
        ("10.77.0.1", "is the gateway of network pods"),
        ("10.77.0.50", "ipam.exclude"),
        ("10.77.0.200", "leases only 10.77.0.1-10.77.0.99"),
        ("10.77.1.9", "another node's"),
    ] {
        let said = site.podlease("history").arg(address).run().ok().stdout;
        assert_has(&said, answer);
        assert_eq!(said.contains("No holder"), address == "10.77.0.9");
    }
    let as_json = site.podlease("history 10.77.0.1 --json").run().ok();
    assert_eq!(as_json.json(), json!([]));
    assert_has(&as_json.stderr, "gateway");
    for invalid in ["10.77.0.256", "10.77.0", "10.77.0.x", "fd00:::2"] {
        let ran = site.podlease("history").arg(invalid).run().exits(2);
        assert_has(&ran.stderr, "not a valid IP address");
    }
}
