//! The claims that a release made, and its node's files, serve every later one under running pods.

use std::fs;
use std::path::Path;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::server::{CLAIMS, Server};
use super::{Member, STORE, Segment, slowly};
use crate::stored_format::{restore_from, resume_boot, rows_of};
use crate::support::{Call, needs, repo_path};

const FIXTURE: &str = "store-0.3.0";

/// The fixture's cluster-wide pool. Its pods' namespaces were not kept, so nothing may be reclaimed.
fn lan() -> Segment {
    let ranges = json!([{"range": "10.63.0.0/29"}, {"range": "fd00:63::/64"}]);
    let ipam = json!({"ipRanges": ranges, "sticky": true, "reclaim": "never"});
    Segment::named("lan".to_owned(), Server::shared(), ipam)
}

/// A call for the fixture's other network, whose share has two addresses. Its pods have no namespaces.
fn in_share(member: &Member<'_>, verb: &str, sandbox: &str) -> Call {
    let per_node = json!({"subnet": "10.64.0.0/27", "clusterCIDR": "10.244.0.0/21"});
    let ipam = json!({"type": "podlease", "perNode": per_node});
    (member.call(verb, sandbox).with("name", "pods")).with("ipam", ipam)
}

/// The fixture's node before its agent starts, and its claims as the API server has taken them.
fn restore(segment: &Segment) -> (Member<'_>, Vec<Value>) {
    let member = segment.member(0);
    let fixture = repo_path("tests/fixtures").join(FIXTURE);
    member.node.sh(&format!(
        "mkdir -p /var/lib/cni; cp -R '{}'/run/* /run/podlease",
        fixture.display()
    ));
    resume_boot(&member.node);
    member.patch_node("/status", json!({"status": member.status(true)}));
    let copy = restore_from(FIXTURE, Path::new(STORE));
    copy.on(&member.node).run().ok();

    let claims = fs::read(fixture.join("claims.json")).unwrap();
    let create = |frozen: Value| {
        let taken = segment.server.change("POST", CLAIMS, frozen.clone());
        assert_eq!(taken["spec"], frozen["spec"], "the CRD has lost a field");
        taken
    };
    let claims: Vec<Value> = serde_json::from_slice(&claims).unwrap();
    (member, claims.into_iter().map(create).collect())
}

/// Only those of IPv4, since each of the others goes with one of them.
#[track_caller]
fn await_holders(segment: &Segment, expected: &[&str]) {
    slowly(&format!("the claims {expected:?}"), || {
        let all = segment.holders();
        all.len() == 2 * expected.len() && all.iter().take(expected.len()).eq(expected)
    });
}

#[test]
fn the_agent_and_the_plugin_carry_on_from_the_claims_of_0_3_0() {
    needs!(ApiServer);
    let segment = lan();
    let (mut one, frozen) = restore(&segment);
    let present = |claim: &Value| {
        let name = claim["metadata"]["name"].as_str().unwrap();
        segment.server.get(&format!("{CLAIMS}/{name}"))
    };
    let pod_of = |claim: &Value| claim["spec"]["holder"]["pod"]["name"].clone();
    let rows = |one: &Member<'_>, words: &str, pointers: &[&str]| {
        rows_of(one.command(&format!("{words} --json")), pointers)
    };

    assert_eq!(
        rows(&one, "list", &["/address", "/pod/name"]),
        [
            "10.63.0.1 web",
            "fd00:63::1 web",
            "10.64.0.2 api",
            "10.64.0.3 cache"
        ]
    );
    assert_eq!(
        rows(&one, "status", &["/network", "/size", "/clusterWide"]),
        ["lan 6 true", "lan 18446744073709551614 true", "pods 2 null"]
    );
    assert_eq!(
        rows(&one, "history --refused", &["/pod/name", "/cause"]),
        ["third exhausted", "unserved no_claim"]
    );

    // The DEL of `late` came while no agent ran, so only its tombstone can end its claims.
    one.start_agent("");
    await_holders(
        &segment,
        &["10.63.0.1 web", "10.63.0.2 free", "10.63.0.3 free"],
    );
    one.await_look();
    one.await_sample("podlease_claim_conflicts 0");
    for claim in frozen.iter().filter(|claim| pod_of(claim) != "late") {
        assert_eq!(&present(claim), claim);
    }

    let mut two = segment.member(1);
    two.start_agent("");
    let unclaimed = ["10.63.0.4", "10.63.0.5", "10.63.0.6"];
    assert!(unclaimed.contains(&&*two.add("new").run().addresses()[0]));
    assert_eq!(
        two.add("db.2").run().addresses(),
        ["10.63.0.2", "fd00:63::2"]
    );

    // A claim alone has all that its lease needs, the evidence too.
    one.node
        .sh(&format!("rm -r {STORE}/lan {STORE}/.podlease/lan"));
    slowly("the leases", || one.leased() == ["10.63.0.1", "fd00:63::1"]);
    let restored = &rows(&one, "list", &["/pod/name", "/reason"])[0];
    assert!(restored.starts_with("web "), "{restored}");
    assert!(restored.contains("/run/netns/web"), "{restored}");

    let is_claimed = |pod: &str| {
        let claim = frozen.iter().find(|claim| pod_of(claim) == pod);
        pod_of(&present(claim.unwrap())) == pod
    };
    in_share(&one, "DEL", "api").run().ok();
    slowly("the return at DEL", || !is_claimed("api"));
    assert!(is_claimed("cache"));

    one.stop_agent(Signal::SIGKILL);
    one.node.reboot();
    one.node.sh("rm -r /run/podlease/claims");
    one.start_agent("");
    slowly("the return after the boot", || !is_claimed("cache"));
    assert!(is_claimed("web"));
}
