//! The verbs in a cluster-wide pool, while all goes well.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Segment, one_address, slowly};
use crate::support::{needs, run_together};

#[test]
fn nodes_share_a_range_and_a_del_returns_the_lowest_address() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"range": "10.62.0.0/29"}));
    let [one, two] = segment.members();
    assert_eq!([one.start("a"), one.start("b")], ["10.62.0.1", "10.62.0.2"]);
    let third = two.start("c");
    assert!(third.as_str() > "10.62.0.2", "{third}");
    assert_eq!(two.leased(), [third.as_str()]);
    // A lost race leaves nothing in the history.
    assert_eq!(
        two.command("history --json")
            .run()
            .json()
            .as_array()
            .unwrap()
            .len(),
        1
    );

    let claim = &segment.claims()[0]["spec"];
    assert_eq!(
        claim["range"],
        json!({"first": "10.62.0.1", "last": "10.62.0.6", "size": 6})
    );
    assert_eq!(claim["holder"]["node"], one.name);

    one.del("a");
    segment.await_holders(&["10.62.0.2 b", &format!("{third} c")]);
    assert_eq!(one.start("d"), "10.62.0.1");
}

#[test]
fn a_burst_on_three_nodes_fills_the_range_and_doubles_nothing() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"range": "10.62.0.0/27"}));
    let members: [_; 3] = segment.members();
    let adds = (0..36).map(|pod| members[pod % 3].add(&format!("pod{pod}")));
    let (served, refused): (Vec<_>, Vec<_>) =
        (run_together(Vec::from_iter(adds)).into_iter()).partition(|reply| reply.succeeded());
    let distinct = BTreeSet::from_iter(served.iter().map(|reply| reply.address()));
    assert_eq!(
        (served.len(), distinct.len(), segment.claims().len()),
        (30, 30, 30)
    );
    assert!(refused.iter().all(|reply| reply.failure().code == 100));
}

#[test]
fn a_full_range_has_whereabouts_words_and_names_the_holder() {
    needs!(ApiServer);
    let mut ipam = one_address();
    ipam["exclude"] = json!(["10.62.0.1/32", "10.62.0.9"]);
    let segment = Segment::new(ipam);
    let [one, two] = segment.members();
    one.start("holder");
    let failure = two.add("late").run().failure();
    assert_eq!(failure.code, 100);
    assert_eq!(
        failure.msg,
        "error at storage engine: Could not allocate IP in range: ip: 10.62.0.30 / - 10.62.0.30 / \
         range: 10.62.0.0/24 / excludeRanges: [10.62.0.1/32 10.62.0.9]"
    );
    let holder = format!("10.62.0.30 is held by pod shop/holder on node {}", one.name);
    assert!(failure.details.contains(&holder), "{failure:?}");
    two.await_sample(&format!(
        "podlease_can_allocate{{network=\"{}\"}} 0",
        segment.name
    ));
    // The holder's node cannot know what is left.
    one.await_look();
    assert!(!one.metrics().contains("podlease_can_allocate{"));
    assert!(!one.metrics().contains("podlease_free_addresses{"));

    let status = || two.call("STATUS", "none");
    status().run().ok();
    let asking = || status().with_ipam("statusWhenFull", "fail").run();
    assert_eq!(asking().failure().code, 50);
    one.del("holder");
    slowly("room", || asking().succeeded());
    assert_eq!(two.start("late"), "10.62.0.30");
}

#[test]
fn a_node_gets_its_own_address_again_at_once_after_a_del_or_a_death() {
    needs!(ApiServer);
    let segment = Segment::new(one_address());
    let [one] = segment.members();
    for turn in 0..10 {
        assert_eq!(one.start("again"), "10.62.0.30");
        one.del("again");
        assert_eq!(one.start(&format!("dying{turn}")), "10.62.0.30");
        one.kill(&format!("dying{turn}"));
    }
    one.start("again");
    one.await_look();
    assert_eq!(segment.holders(), ["10.62.0.30 again"]);
}

#[test]
fn a_pod_gets_an_address_from_each_range_or_none() {
    needs!(ApiServer);
    let ranges = json!([{"range": "10.62.0.0/24"}, {"range": "fd00:62::7/128"}]);
    let segment = Segment::new(json!({"ipRanges": ranges, "gateway": "10.62.0.1"}));
    let [one] = segment.members();
    assert_eq!(
        one.add("a").run().ok()["ips"],
        json!([{"address": "10.62.0.2/24", "gateway": "10.62.0.1"}, {"address": "fd00:62::7/128"}])
    );
    one.add("b")
        .run()
        .fails_with("ip: fd00:62::7 / - fd00:62::7");
    segment.await_holders(&["10.62.0.2 a", "fd00:62::7 a"]);
    assert_eq!(one.leased(), ["10.62.0.2", "fd00:62::7"]);
}

#[test]
fn a_requested_address_is_claimed_or_refused() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"range": "10.62.0.0/24", "exclude": ["10.62.0.8/30"]}));
    let [one, two] = segment.members();
    assert_eq!(
        one.add("a").requesting("10.62.0.77/24").run().address(),
        "10.62.0.77"
    );
    let taken = two.add("b").cni_args("IP=10.62.0.77/24").run();
    assert_eq!(taken.fails_with("held by pod shop/a on node").code, 102);
    for outside in ["10.62.0.9", "10.63.0.1"] {
        assert_eq!(two.add("b").requesting(outside).run().failure().code, 102);
    }
    assert_eq!(
        (segment.holders(), two.leased()),
        (vec!["10.62.0.77 a".to_owned()], vec![])
    );
}

#[test]
fn a_repeated_add_keeps_its_address_and_check_sees_it() {
    needs!(ApiServer);
    let fixed = json!([{"address": "10.62.0.1/24"}]);
    let segment = Segment::new(json!({"range": "10.62.0.0/24", "addresses": fixed}));
    let [one] = segment.members();
    let result = one.add("a").run().ok();
    let nonce = || segment.claims()[0]["spec"]["holder"]["nonce"].clone();
    let first = nonce();
    assert_eq!(one.add("a").run().addresses(), ["10.62.0.2", "10.62.0.1"]);
    assert_ne!(nonce(), first);
    let check = || {
        one.call("CHECK", "a")
            .with("prevResult", result.clone())
            .run()
    };
    check().ok();

    // Once the address is up, another ADD is refused, and takes nothing away.
    one.node
        .sh("ip -n a link add eth0 up type veth; ip -n a address add 10.62.0.2/24 dev eth0");
    assert_eq!(one.add("a").run().failure().code, 101);
    one.await_look();
    assert_eq!(segment.holders(), ["10.62.0.2 a"]);
    one.del("a");
    assert_eq!(check().failure().code, 103);
}

#[test]
fn the_nodes_own_address_is_passed_over() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"range": "10.62.0.0/24"}));
    let [one] = segment.members();
    one.node.add_address("lan", "10.62.0.1/24");
    assert_eq!([one.start("a"), one.start("b")], ["10.62.0.2", "10.62.0.3"]);
    segment.await_holders(&["10.62.0.2 a", "10.62.0.3 b"]);
}

#[test]
fn gc_and_release_return_the_claims_of_what_they_free() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"range": "10.62.0.0/24"}));
    let [one] = segment.members();
    for sandbox in ["a", "b", "c"] {
        one.call("ADD", sandbox).run().ok();
    }
    let valid =
        json!([{"containerID": "b", "ifname": "eth0"}, {"containerID": "c", "ifname": "eth0"}]);
    one.call("GC", "none")
        .with("cni.dev/valid-attachments", valid)
        .run()
        .ok();
    one.command("release 10.62.0.2 --force").run().ok();
    segment.await_holders(&["10.62.0.3 c"]);
}

#[test]
fn a_sticky_address_follows_its_pod_and_goes_to_another_only_when_nothing_else_is_free() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"range": "10.62.0.0/30", "sticky": true}));
    let [one, two] = segment.members();
    assert_eq!(one.start("db.1"), "10.62.0.1");
    one.del("db.1");
    segment.await_holders(&["10.62.0.1 free"]);
    assert_eq!(two.start("web"), "10.62.0.2");
    assert_eq!(two.start("db.2"), "10.62.0.1");
    // Its earlier sandbox still runs.
    assert_eq!(one.add("db.3").run().failure().code, 100);

    two.kill("db.2");
    segment.await_holders(&["10.62.0.1 free", "10.62.0.2 web"]);
    assert_eq!(one.start("other"), "10.62.0.1");
}

#[test]
fn the_last_address_is_had_even_by_a_node_that_did_not_know_it_was_kept() {
    needs!(ApiServer);
    let mut ipam = one_address();
    ipam["sticky"] = true.into();
    let segment = Segment::new(ipam);
    let [one, two] = segment.members();
    one.start("db");
    one.del("db");
    segment.await_holders(&["10.62.0.30 free"]);
    assert_eq!(two.start("web"), "10.62.0.30");
}
