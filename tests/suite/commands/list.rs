//! `list` and `status`.

use serde_json::json;

use super::{Site, TINY, V4, assert_has, columns};
use crate::support::{Plugin, needs};

const COUNTS: [&str; 7] = ["size", "used", "live", "stale", "unknown", "held", "free"];

#[test]
fn each_lease_has_its_state_and_reason() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    site.one_of_each_state();
    site.net.plant("10.77.0.5", "");

    let list = site.json("list");
    assert_eq!(
        columns(
            &list,
            &["network", "address", "state", "containerId", "interface"]
        ),
        [
            "pods 10.77.0.2 live id-web eth0",
            "pods 10.77.0.3 stale id-gone eth0",
            "pods 10.77.0.4 unknown id-vague eth0",
            "pods 10.77.0.5 stale null null",
        ]
    );
    assert_eq!(
        list[0]["pod"],
        json!({"namespace": "shop", "name": "web", "uid": "uid-web"})
    );
    assert_eq!(
        list[1]["reason"],
        "its network namespace /run/netns/gone is gone"
    );
    assert_has(
        &site.podlease("list").run().ok().stdout,
        "10.77.0.3  shop/gone  id-gone",
    );

    assert_eq!(columns(&site.json("status"), &COUNTS), ["5 4 1 2 1 0 1"]);
    assert_has(
        &site.podlease("status").run().ok().stdout,
        "[####????~~~~~~~~....]  80%",
    );
}

#[test]
fn host_locals_leases_are_live_if_their_address_is_up() {
    needs!(Node, HostLocal);
    let site = Site::with_subnet(TINY);
    site.start("web", Plugin::HostLocal);
    site.start("gone", Plugin::HostLocal).delete();
    site.date_leases("75 hours ago");
    assert_eq!(columns(&site.json("list"), &["state"]), ["live", "unknown"]);
    assert_has(&site.podlease("list").run().ok().stdout, " 3d ");
}

#[test]
fn an_address_whose_file_was_removed_is_held() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    site.start("web", Plugin::Podlease);
    std::fs::remove_file(site.net.lease_dir().join("10.77.0.2")).unwrap();
    site.node.pod("squatter").add_address("eth0", "10.77.0.6");
    assert_eq!(
        columns(
            &site.json("list"),
            &["address", "state", "held", "containerId"]
        ),
        ["10.77.0.2 live true id-web", "10.77.0.6 live true null"]
    );
    assert_eq!(columns(&site.json("status"), &COUNTS), ["5 2 0 0 0 2 3"]);
}

#[test]
fn running_pods_addresses_are_held_once_the_lease_directory_is_gone() {
    needs!(Node, HostLocal);
    let site = Site::with_subnet(TINY);
    site.start("web", Plugin::Podlease);
    site.start("gone", Plugin::Podlease).delete();
    site.start("old", Plugin::HostLocal);
    std::fs::remove_dir_all(site.net.lease_dir()).unwrap();
    let before = site.fingerprint();
    assert_eq!(
        columns(
            &site.json("list"),
            &["address", "state", "held", "containerId"]
        ),
        ["10.77.0.2 live true id-web", "10.77.0.4 live true null"]
    );
    assert_eq!(columns(&site.json("status"), &COUNTS), ["5 2 0 0 0 2 3"]);
    assert_eq!(site.fingerprint(), before);
}

#[test]
fn a_lock_that_is_replaced_during_the_wait_hides_no_lease() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    site.net.add("a").run().ok();
    let lock = site.net.hold_lock();
    let mut list = site.podlease("list --json").spawn();
    list.await_blocked(&lock);
    std::fs::remove_file(site.net.lease_dir().join("lock")).unwrap();
    site.net.plant("lock", "");
    drop(lock);
    assert_eq!(
        columns(
            &list.wait().ok().json(),
            &["address", "held", "containerId"]
        ),
        ["10.77.0.2 false a"]
    );
}

#[test]
fn an_ipv6_size_is_exact() {
    needs!(Node);
    let site = Site::new(json!({"ranges": [[{"subnet": V4}], [{"subnet": "fd00:77::/48"}]]}));
    site.net.add("a").run().ok();
    assert_eq!(
        columns(&site.json("list"), &["address"]),
        ["10.77.0.2", "fd00:77::2"]
    );
    let status = site.json("status");
    assert_eq!(status[0]["size"], 253);
    assert_eq!(status[1]["size"], ((1u128 << 80) - 2).to_string());
    assert_eq!(status[1]["free"], ((1u128 << 80) - 3).to_string());
}

#[test]
fn leases_outside_the_ranges_have_a_row_of_their_own() {
    needs!(Node);
    let mut site = Site::with_subnet(TINY);
    site.net.add("a").run().ok();
    site.edit(|config| config["ipam"]["subnet"] = "10.78.0.0/24".into());
    assert_eq!(
        columns(&site.json("status"), &["rangeSet", "size", "used"]),
        ["0 253 0", "null null 1"]
    );
}

#[test]
fn the_settings_of_the_last_call_win_over_the_config() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    site.start("gone", Plugin::Podlease).delete();
    let add = site.net.add("a").with_ipam("reclaim", "never");
    add.with_ipam("maxLeases", 4).run().ok();
    assert_eq!(
        columns(&site.json("status"), &["stale", "maxLeases"]),
        ["0 4"]
    );
    assert_eq!(site.json("gc"), json!([]));
}

#[test]
fn a_pods_name_is_kept_up_to_253_bytes() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    for length in [253, 254] {
        let add = site.net.add(&format!("c{length}"));
        add.for_pod("shop", &"n".repeat(length)).run().ok();
    }
    let list = site.json("list");
    for lease in [&list[0], &list[1]] {
        assert_eq!(lease["pod"]["name"], "n".repeat(253));
    }
}

#[test]
fn a_lease_must_pass_every_filter() {
    needs!(Node);
    let site = Site::with_subnet(V4);
    site.one_of_each_state();
    site.start("web-1", Plugin::Podlease);
    site.net.add("other").for_pod("bank", "web").run().ok();
    site.node.pod("squatter").add_address("eth0", "10.77.0.9");
    for (filter, hosts) in [
        ("10.77.0.3 shop/web", &[2, 3][..]),
        ("10.77.0.3:8080", &[3]),
        ("--address 10.77.0.4/30", &[4, 5, 6]),
        ("--address 10.77.0.5/24,10.77.0.2", &[2, 5]),
        ("--pod web", &[2, 6]),
        ("--pod we", &[2, 5, 6]),
        ("--pod id-vague --pod uid-gone", &[3, 4]),
        ("-n shop", &[2, 3, 5]),
        ("--namespace sho", &[]),
        ("--state stale,unknown", &[3, 4, 6]),
        ("--state held", &[9]),
        ("--pod web --state live", &[2]),
        ("--pod web -n bank", &[6]),
    ] {
        let expected = Vec::from_iter(hosts.iter().map(|it| format!("10.77.0.{it}")));
        let list = site.json(&format!("list {filter}"));
        assert_eq!(columns(&list, &["address"]), expected, "{filter}");
    }
    let none = site.podlease("list nobody").run().ok();
    assert_eq!(none.stdout, "No such leases in pods.\n");
    for wrong in ["10.77.0", "--address web", "--state dead"] {
        site.podlease(&format!("list {wrong}")).run().exits(2);
    }
}

#[test]
fn a_pods_addresses_stand_together_and_totals_follow() {
    needs!(Node);
    let site = Site::dual_stack();
    site.one_of_each_state();
    let wide = site.podlease("list -o wide").run().ok().stdout;
    let (table, totals) = wide.trim_end().rsplit_once('\n').unwrap();
    let addresses = table.lines().filter_map(|it| it.split_whitespace().nth(1));
    assert_eq!(
        Vec::from_iter(addresses).join(" "),
        "ADDRESS 10.77.0.2 fd00:77::2 10.77.0.3 fd00:77::3 10.77.0.4 fd00:77::4"
    );
    assert_eq!(
        totals,
        "6 addresses of 2 pods and 1 unnamed sandbox: 2 live, 2 stale, 2 unknown."
    );
}
