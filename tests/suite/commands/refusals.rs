//! The record of refused ADDs.

use std::fs;

use serde_json::json;

use super::{Site, assert_has, columns};
use crate::support::needs;

/// Its one address is taken.
fn full() -> Site {
    let site = Site::with_subnet("10.77.0.0/30");
    site.net.add("first").for_pod("shop", "first").run().ok();
    site
}

fn refused(site: &Site) -> Vec<String> {
    let all = site.json("history --refused");
    let rows = columns(&all, &["cause", "count", "containerId"]).into_iter();
    let pods = all
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["pod"]["name"].as_str().unwrap_or("-"));
    pods.zip(rows)
        .map(|(pod, row)| format!("{pod} {row}"))
        .collect()
}

#[test]
fn a_pods_history_says_when_how_often_and_why() {
    needs!(Node);
    let site = full();
    let add = |id| site.net.add(id).for_pod("shop", "web");
    add("a").run().failure();
    let first = site.json("history --refused")[0]["first"].clone();
    add("b").run().failure();
    add("c").requesting("10.77.0.1").run().failure();
    site.net.add("d").run().failure();
    assert_eq!(
        refused(&site),
        [
            "web exhausted 2 b",
            "web request_refused 1 c",
            "- exhausted 1 d"
        ]
    );

    let row = &site.json("history shop/web --refused")[0];
    assert!(row["first"] == first && row["last"].as_str() > first.as_str());
    assert_eq!(row["served"], false);
    let table = site.podlease("history shop/web").run().ok().stdout;
    assert_has(&table, "shop/web  2x");
    assert_has(&table, "no IP addresses available in range set");
    assert_eq!(site.json("history shop/web"), json!([]));
    assert_eq!(site.json("history --refused --since 0s"), json!([]));

    site.net.del("first").run().ok();
    add("e").run().ok();
    assert_eq!(
        columns(&site.json("history --refused"), &["served"]),
        ["true", "true", "false"]
    );
    let table = site.podlease("history web").run().ok().stdout;
    assert_has(&table, "10.77.0.2  shop/web");
    assert_has(&table, "it has an address now");
}

#[test]
fn a_refusal_before_the_lock_is_on_record_too() {
    needs!(Node);
    let site = full();
    let add = |id| site.net.add(id).for_pod("shop", "web");
    add("a").with_ipam("subnet", "10.77.0.5/24").run().failure();
    add("b")
        .with_ipam("podCIDRFile", "/run/none")
        .run()
        .failure();
    let lock = site.net.hold_lock();
    add("c").with_ipam("lockTimeout", 0.01).run().failure();
    drop(lock);
    add("d")
        .with("runtimeConfig", serde_json::json!({"ips": ["banana"]}))
        .run()
        .failure();
    assert_eq!(
        refused(&site),
        [
            "web invalid_config 1 a",
            "web no_pod_cidr 1 b",
            "web lock_timeout 1 c",
            "web request_refused 1 d"
        ]
    );
}

#[test]
fn a_storm_is_bounded_and_leaves_the_history_alone() {
    needs!(Node);
    let site = full();
    let notes = site.net.notes_dir().join("v1");
    assert!(!notes.join("refusals").exists());
    let history = fs::read(notes.join("history")).unwrap();
    let refuse = |name: &str| {
        let add = site.net.add("a").for_pod("shop", name);
        add.requesting("10.77.0.1").run().failure();
    };
    for n in 0..270 {
        refuse(&format!("job-{n}"));
        if n % 100 == 0 {
            refuse("stubborn");
        }
    }
    let all = refused(&site);
    assert_eq!((all.len(), &*all[0]), (256, "job-15 request_refused 1 a"));
    assert!(all.contains(&"stubborn request_refused 3 a".to_owned()));
    assert!(fs::metadata(notes.join("refusals")).unwrap().len() <= 257 << 12);
    assert_eq!(fs::read(notes.join("history")).unwrap(), history);
}

#[test]
fn no_refusal_of_a_burst_is_lost() {
    needs!(Node);
    let site = full();
    std::thread::scope(|scope| {
        for n in 0..20 {
            let add = site.net.add(&format!("c{n}")).for_pod("shop", "web");
            scope.spawn(|| add.run().failure());
        }
    });
    assert_eq!(columns(&site.json("history --refused"), &["count"]), ["20"]);
}

#[test]
fn a_damaged_record_changes_no_answer_and_begins_again() {
    needs!(Node);
    let site = full();
    let refuse = || {
        site.net
            .add("a")
            .run()
            .fails_with("no IP addresses available")
    };
    for damage in [vec![], vec![0xff; 5000], vec![0; 2 << 20]] {
        fs::write(site.net.notes_dir().join("v1/refusals"), damage).unwrap();
        assert_eq!(refused(&site), [""; 0]);
        refuse();
        refuse();
        assert_eq!(refused(&site), ["- exhausted 2 a"]);
    }
}
