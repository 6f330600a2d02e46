//! What the history records, and that the notes stay bounded.

use std::fs;

use serde_json::{Value, json};

use super::{FIVE, Scene, assert_notes_within_bound};
use crate::support::{Network, Plugin, needs, subnets};

fn events(net: &Network) -> Vec<Value> {
    let read = |name| fs::read_to_string(net.notes_dir().join("v1").join(name)).unwrap_or_default();
    let text = read("history.1") + &read("history");
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn each_lease_release_and_reclaim_is_recorded() {
    needs!(Node);
    let scene = Scene::new().set("rangeEnd", FIVE[0]);
    let started = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    scene.start("a").0.delete();
    scene.start("b");
    scene.net.del("b").run().ok();

    let expected = [
        ("lease", "a", "ADD"),
        ("reclaim", "a", "its network namespace /run/netns/a is gone"),
        ("lease", "b", "ADD"),
        ("release", "b", "DEL"),
    ];
    let events = events(&scene.net);
    assert_eq!(events.len(), expected.len(), "{events:#?}");
    for (event, (action, name, reason)) in events.iter().zip(expected) {
        assert_eq!(
            (&event["action"], &event["reason"]),
            (&json!(action), &json!(reason))
        );
        assert_eq!(event["addresses"], json!([FIVE[0]]));
        assert_eq!(event["owner"], json!({"container": name, "ifname": "eth0"}));
        assert_eq!(
            event["pod"],
            json!({"namespace": "shop", "name": name, "uid": format!("uid-{name}")})
        );
        assert!((started..started + 600_000).contains(&event["time"].as_u64().unwrap()));
    }
}

#[test]
fn endless_churn_on_a_64_leaves_bounded_notes() {
    // Long ids and many sets reach every bound in a few hundred calls.
    let set = |n| json!([{"subnet": subnets::V6, "rangeStart": format!("2001:db8:a:0:{n}::"), "rangeEnd": format!("2001:db8:a:0:{n}:ffff::")}]);
    let net = Network::new(json!({"ranges": Value::from_iter((1..=8).map(set))}));
    let id = |n| format!("{n:04000}");
    let del = |n| drop(net.del(&id(n)).run().ok());
    for n in 0..600 {
        net.add(&id(n)).run().ok();
        // The second half is released in one go, with no ADD in between.
        (n < 300).then(|| del(n));
    }
    (300..600).for_each(del);

    assert_notes_within_bound(&net);
    let events = events(&net);
    assert!((350..1200).contains(&events.len()), "{}", events.len());
    assert_eq!(events.last().unwrap()["owner"]["container"], id(599));
}

#[test]
fn churn_whose_dels_go_to_host_local_leaves_no_records_behind() {
    needs!(Node, HostLocal);
    let scene = Scene::new().set("subnet", "fd00:1::/64");
    for n in 0..10 {
        let (pod, _) = scene.start(&format!("p{n}"));
        scene.net.del(&pod.name).by(Plugin::HostLocal).run().ok();
        pod.delete();
    }
    scene.start("last");
    scene.net.del("last").run().ok();
    assert_notes_within_bound(&scene.net);
}
