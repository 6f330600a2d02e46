//! `gc`.

use serde_json::json;

use super::{IN_CONTAINER, KEPT_OUT, Site, TINY, V4, assert_has, columns};
use crate::support::limits::{CAPPED, MIB, padded};
use crate::support::{Plugin, needs};

/// Two containers that host-local leased .2 and .3 to, an hour ago.
const KEPT: &str = "ab12cd34ef56ab12cd34ef56ab12cd34ef56ab12cd34ef56ab12cd34ef56ab12";
const GONE: &str = "ab99887766554433221100ffeeddccbbaa99887766554433221100ffeeddccbb";

fn left_by_host_local() -> Site {
    let site = Site::with_subnet(TINY);
    for id in [KEPT, GONE] {
        site.net.add(id).by(Plugin::HostLocal).run().ok();
    }
    site.date_leases("1 hour ago");
    site
}

#[track_caller]
fn would_free(site: &Site, flags: &str, list: impl Into<Vec<u8>>) -> Vec<String> {
    let gc = site.podlease(&format!("gc --json --dry-run --keep -{flags}"));
    columns(&gc.stdin(list).run().ok().json(), &["address"])
}

#[test]
fn only_stale_attachments_are_freed_and_a_dry_run_names_the_same() {
    needs!(Node);
    let site = Site::dual_stack();
    site.one_of_each_state();
    let rehearsed = site.json("gc --dry-run");
    assert_eq!(
        columns(&rehearsed, &["address"]),
        ["10.77.0.3", "fd00:77::3"]
    );
    assert_eq!(site.json("gc"), rehearsed);
    assert_eq!(
        site.net.leased(),
        ["10.77.0.2", "10.77.0.4", "fd00:77::2", "fd00:77::4"]
    );
    let again = site.podlease("gc").run().ok();
    assert_eq!(again.stdout, "Freed 0 addresses.\n");
    assert_has(&again.stderr, "kept 2 unknown leases");
}

#[test]
fn another_boot_id_in_the_operators_container_frees_nothing() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    site.net.add("a").run().ok();
    site.node.reboot();
    assert_eq!(site.json("gc"), json!([]));
    site.net.add("b").run().ok();
    assert_eq!(columns(&site.json("gc"), &["containerId"]), ["a"]);
}

#[test]
fn keep_cures_a_node_that_host_local_left_full() {
    needs!(Node, HostLocal);
    let mut site = left_by_host_local();
    site.edit(|it| it["ipam"]["subnet"] = V4.into());
    site.edit(|it| it["ipam"]["rangeEnd"] = "10.77.0.7".into());
    site.start("unlisted", Plugin::HostLocal);
    let add = |id| site.net.add(id).by(Plugin::HostLocal).run();
    add("dead").ok();
    site.date_leases("1 hour ago");
    add("young").ok();
    site.start("listed", Plugin::HostLocal);
    add("next").fails_with("no IP addresses available");

    let list = format!("{KEPT}\nid-listed");
    let ran = site.podlease("gc --keep -").stdin(list).run().ok();
    assert_has(
        &ran.stdout,
        "its sandbox is not in the list; leased by host-local",
    );
    assert_has(&ran.stdout, "Freed 2 addresses");
    assert_has(
        &ran.stderr,
        "kept 1 unlisted lease younger than --grace 10m",
    );
    assert_has(&ran.stderr, "kept 1 live lease that the list lacks");
    assert_eq!(
        site.net.leased(),
        ["10.77.0.2", "10.77.0.4", "10.77.0.6", "10.77.0.7"]
    );
    assert_eq!(add("next").address(), "10.77.0.3");
}

#[test]
fn a_list_that_names_no_live_lease_frees_nothing() {
    needs!(Node, HostLocal);
    let site = left_by_host_local();
    site.start("web", Plugin::Podlease);
    site.start("gone", Plugin::Podlease).delete();
    let containers = "0123456789abcdef\nfedcba9876543210\n";
    for gc in ["gc --keep -", "gc --keep - --dry-run"] {
        let ran = site.podlease(gc).stdin(containers).run().exits(1);
        assert_has(&ran.stderr, "names none of the live leases");
        assert_has(&ran.stderr, "--dry-run");
    }
    assert_eq!(site.net.leased().len(), 4);

    let forced = site
        .podlease("gc --keep - --force --json")
        .stdin(containers);
    assert_eq!(
        columns(&forced.run().ok().json(), &["address", "freedBecause"]),
        [
            "10.77.0.2 its sandbox is not in the list",
            "10.77.0.3 its sandbox is not in the list",
            "10.77.0.5 its network namespace /run/netns/gone is gone",
        ]
    );
}

#[test]
fn the_list_is_read_as_people_make_it() {
    needs!(Node, HostLocal);
    let site = left_by_host_local();
    let utf16 = format!("\u{feff}{KEPT}\r\n");
    let utf16: Vec<u8> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(would_free(&site, "", utf16), ["10.77.0.3"]);
    for list in [
        format!("\u{feff}{KEPT}\r\n\r\n"),
        format!("0123\r{KEPT}\r"),
        format!("# running\n  {}\t\n", KEPT.to_uppercase()),
        format!("\"containerd://{KEPT}\""),
        format!("0123456789abc cri-o://{}\n", &KEPT[..13]),
        "ab1".to_owned(),
    ] {
        assert_eq!(
            would_free(&site, "", list.clone()),
            ["10.77.0.3"],
            "{list:?}"
        );
    }
    assert_eq!(would_free(&site, "", "ab"), [""; 0]);
    let file = site.net.scratch_file("ids", GONE);
    assert_eq!(
        columns(&site.json(&format!("gc --keep {file}")), &["address"]),
        ["10.77.0.2"]
    );
}

#[test]
fn what_is_no_list_of_ids_frees_nothing() {
    needs!(Node, HostLocal);
    let site = left_by_host_local();
    for (list, status, cause) in [
        (
            "POD ID   CREATED   STATE\nab12cd34ef56a   2 hours ago   Ready\n",
            2,
            "line 1",
        ),
        ("0123456789ab\npermission denied\n", 2, "line 2"),
        (
            "FATA[0000] validate service connection",
            2,
            "not a sandbox's id",
        ),
        ("pod/web-0\n", 2, "not a sandbox's id"),
        ("containerd://\n", 2, "not a sandbox's id"),
        ("{\n\"items\": []\n}\n", 2, "not a sandbox's id"),
        ("web-0\ncoredns-5d78c9869d-x2x7q\n", 1, "the list has none"),
        ("Unauthorized\n", 1, "the list has none"),
        ("", 1, "the list is empty"),
        ("\u{feff}\r\n  \n# none\n", 1, "the list is empty"),
    ] {
        let ran = site.podlease("gc --keep -").stdin(list).run().exits(status);
        assert_has(&ran.stderr, cause);
    }
    site.podlease("gc --keep /run/none").run().exits(2);
    assert_eq!(site.net.leased().len(), 2);
    site.podlease("gc --keep - --force").run().ok();
    assert_eq!(site.net.leased().len(), 0);
}

#[test]
fn the_grace_period_goes_by_the_files_time() {
    needs!(Node, HostLocal);
    let site = left_by_host_local();
    assert_eq!(would_free(&site, " --grace 61m", KEPT), [""; 0]);
    assert_eq!(would_free(&site, " --grace 59m", KEPT), ["10.77.0.3"]);
    site.date_leases("1 second ago");
    assert_eq!(would_free(&site, " --grace 0", KEPT), ["10.77.0.3"]);
    site.date_leases("tomorrow");
    assert_eq!(would_free(&site, " --grace 0s", KEPT), [""; 0]);
}

#[test]
fn keep_needs_a_network_where_there_are_several() {
    needs!(Node, HostLocal);
    let site = left_by_host_local();
    let other = site.second("10.78.0.0/24");
    other.add("docker").run().ok();
    let ran = site.podlease("gc --keep -").stdin(KEPT).run().exits(2);
    assert_has(&ran.stderr, "needs --network");
    let gc = site.podlease("gc --keep - --grace 0s --network pods");
    gc.stdin(KEPT).run().ok();
    assert_eq!(site.net.leased(), ["10.77.0.2"]);
    assert_eq!(other.leased(), ["10.78.0.2"]);
}

#[test]
fn leases_that_cannot_be_read_are_not_passed_off_as_a_clean_pool() {
    needs!(Node, Tool("setpriv"));
    let site = Site::with_subnet(TINY);
    site.net.plant("10.77.0.2", "");
    site.node.sh(&format!(
        "chmod 0 {}/10.77.0.2",
        site.net.lease_dir().display()
    ));
    let unprivileged = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"];
    let ran = site.podlease("gc").under(unprivileged).run().exits(2);
    assert_has(&ran.stderr, "cannot read 1 lease file");
    assert_eq!(site.net.leased(), ["10.77.0.2"]);
}

#[test]
fn a_word_that_is_one_containers_whole_id_keeps_no_other() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    for id in ["c1", "c10", "sandbox-web-1", "sandbox-web-10"] {
        site.net.add(id).run().ok();
    }
    let would_free = |list| would_free(&site, " --grace 0", list);
    assert_eq!(would_free("c1\nsandbox-web-1\n"), ["10.77.0.3"]);
    assert_eq!(would_free("c1\nc\nsand\n"), [""; 0]);
}

#[test]
fn a_list_does_not_outweigh_namespaces_that_cannot_be_entered() {
    needs!(Node, HostLocal, Tool("setpriv"));
    let site = Site::with_subnet(TINY);
    site.start("web", Plugin::HostLocal);
    let gc = site.podlease("gc --keep - --grace 0").under(KEPT_OUT);
    gc.clone().stdin("id-web").run().ok();
    let refused = gc.clone().stdin("other").run().exits(1);
    assert_has(&refused.stderr, "may be live");
    assert_eq!(site.net.leased(), ["10.77.0.2"]);
    gc.arg("--force").stdin("other").run().ok();
    assert_eq!(site.net.leased(), [""; 0]);
}

#[test]
fn a_container_that_sees_no_namespaces_finds_nothing_stale() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    site.one_of_each_state();
    let ran = site.podlease("gc").under(IN_CONTAINER).run().ok();
    assert_has(&ran.stderr, "kept 3 unknown leases");
    assert_eq!(site.net.leased().len(), 3);
}

#[test]
fn the_list_may_be_16_mib() {
    needs!(Node, Tool("prlimit"));
    let site = Site::with_subnet(TINY);
    site.net.plant("10.77.0.2", "kept\r\neth0");
    site.net.plant("10.77.0.3", "gone\r\neth0");
    site.date_leases("1 hour ago");
    let gc = |length| {
        // Long lines, since a debug build takes long over millions of blank ones.
        let list = format!("kept\n#{}", "-".repeat(16 * MIB - 100));
        let gc = site.podlease("gc --keep -").stdin(padded(&list, length));
        gc.under(CAPPED).run()
    };
    assert_has(&gc(16 * MIB + 1).exits(2).stderr, "16 MiB");
    assert_eq!(site.net.leased().len(), 2);
    gc(16 * MIB).ok();
    assert_eq!(site.net.leased(), ["10.77.0.2"]);
}
