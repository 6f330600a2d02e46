//! `release`.

use super::{IN_CONTAINER, KEPT_OUT, Site, TINY, assert_has, columns};
use crate::support::{Plugin, needs};

#[test]
fn the_whole_attachment_is_freed_and_no_other() {
    needs!(Node);
    let site = Site::dual_stack();
    site.net.add("a").run().ok();
    site.net.add("a").ifname("net1").run().ok();
    let freed = site.json("release FD00:77:0::2/64");
    assert_eq!(columns(&freed, &["address"]), ["10.77.0.2", "fd00:77::2"]);
    assert_eq!(site.net.leased(), ["10.77.0.3", "fd00:77::3"]);
    assert_eq!(
        site.json("history 10.77.0.2")[0]["reason"],
        "released: podlease release"
    );
    assert_has(
        &site.podlease("release 10.77.0.2").run().exits(1).stderr,
        "is not leased",
    );
    site.podlease("release 10.77.0").run().exits(2);
}

#[test]
fn a_live_lease_needs_force_and_even_then_is_not_leased_twice() {
    needs!(Node);
    let site = Site::with_subnet("10.77.0.0/30");
    let pod = site.start("web", Plugin::Podlease);
    let refused = site.podlease("release 10.77.0.2").run().exits(1);
    assert_has(&refused.stderr, "pod shop/web");
    assert_eq!(site.net.leased(), ["10.77.0.2"]);

    site.podlease("release 10.77.0.2 --force").run().ok();
    assert_eq!(site.net.leased(), [""; 0]);
    site.net
        .add("next")
        .run()
        .fails_with("no IP addresses available");
    pod.delete();
    assert_eq!(site.net.add("next").run().address(), "10.77.0.2");
}

#[test]
fn an_address_in_two_networks_needs_one_named() {
    needs!(Node, HostLocal);
    let site = Site::with_subnet(TINY);
    let other = site.second(TINY);
    for net in [&site.net, &other] {
        net.add("a").by(Plugin::HostLocal).run().ok();
    }
    assert_has(
        &site.podlease("release 10.77.0.2").run().exits(2).stderr,
        "pods, second",
    );
    site.podlease("release 10.77.0.2 --network second")
        .run()
        .ok();
    assert_eq!((site.net.leased().len(), other.leased().len()), (1, 0));
    assert!(!site.net.notes_dir().exists());
}

#[test]
fn an_entry_that_is_no_file_is_left_to_the_operator() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    let odd = site.net.lease_dir().join("10.77.0.2");
    std::fs::create_dir_all(&odd).unwrap();
    let refused = site.podlease("release 10.77.0.2 --force").run().exits(1);
    assert_has(&refused.stderr, "not a regular file");
    assert!(odd.is_dir());
}

#[test]
fn a_lease_that_may_be_up_in_a_closed_namespace_needs_force() {
    needs!(Node, HostLocal, Tool("setpriv"));
    let site = Site::with_subnet(TINY);
    site.start("web", Plugin::HostLocal);
    let release = site.podlease("release 10.77.0.2").under(KEPT_OUT);
    assert_has(&release.clone().run().exits(1).stderr, "may be up");
    assert_eq!(site.net.leased(), ["10.77.0.2"]);
    release.arg("--force").run().ok();
    assert_eq!(site.net.leased(), [""; 0]);
}

#[test]
fn what_a_container_frees_unseen_is_not_leased_twice() {
    needs!(Node);
    let site = Site::with_subnet("10.77.0.0/30");
    site.start("web", Plugin::Podlease);
    let release = |args| site.podlease(args).under(IN_CONTAINER).run();
    assert_has(&release("release 10.77.0.2").exits(1).stderr, "--force");
    release("release 10.77.0.2 --force").ok();
    let next = site.net.add("next").run();
    next.fails_with("no IP addresses available");
}

#[test]
fn force_is_not_advised_for_an_address_that_is_up_with_no_lease() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    site.net.add("a").run().ok();
    site.node.pod("squatter").add_address("eth0", "10.77.0.6");
    let refused = site.podlease("release 10.77.0.6").run().exits(1).stderr;
    assert_has(&refused, "up in /run/netns/squatter, and has no lease");
    assert!(!refused.contains("--force"), "{refused}");
}

#[test]
fn several_pods_and_addresses_are_freed_and_a_dry_run_names_the_same() {
    needs!(Node);
    let site = Site::dual_stack();
    for (id, name) in [("a", "web"), ("b", "web"), ("c", "web-1"), ("d", "db")] {
        site.net.add(id).for_pod("shop", name).run().ok();
    }
    let (before, release) = (site.fingerprint(), "release shop/web 10.77.0.5 fd00:77::5");
    let rehearsed = site.json(&format!("{release} --dry-run"));
    assert_eq!(site.fingerprint(), before);
    assert_eq!(
        columns(&rehearsed, &["containerId"]),
        ["a", "a", "b", "b", "d", "d"]
    );
    assert_eq!(site.json(release), rehearsed);
    assert_eq!(site.net.leased(), ["10.77.0.4", "fd00:77::4"]);
}

#[test]
fn a_refusal_stops_no_other_argument_but_a_doubtful_argument_stops_all() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    site.one_of_each_state();
    site.net.add("twin").for_pod("bank", "gone").run().ok();
    let doubtful = site.podlease("release 10.77.0.4 gone").run().exits(2);
    assert_has(&doubtful.stderr, "bank/gone, shop/gone");
    site.podlease("release shop/go").run().exits(1);
    assert_eq!(site.net.leased().len(), 4);

    let ran = site.podlease("release web shop/gone nobody").run().exits(1);
    assert_has(&ran.stderr, "10.77.0.2 is live");
    assert_has(&ran.stderr, "no pod or sandbox nobody has a lease");
    assert_has(&ran.stdout, "Freed 1 address");
    assert_eq!(site.net.leased(), ["10.77.0.2", "10.77.0.4", "10.77.0.5"]);
}

#[test]
fn an_address_that_is_still_up_is_said_to_stay_held() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    site.one_of_each_state();
    let ran = site.podlease("release web gone --force --json").run().ok();
    assert_eq!(
        columns(&ran.json(), &["address", "staysHeld"]),
        ["10.77.0.2 true", "10.77.0.3 false"]
    );
    assert_has(&ran.stderr, "10.77.0.2 stays held");
    assert_eq!(
        columns(&site.json("list --state held"), &["address"]),
        ["10.77.0.2"]
    );
}
