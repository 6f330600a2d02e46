//! Seeded random calls leave podlease and host-local with the same answers and the same files.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::twins::Twins;
use crate::support::{Call, Network, Node, Plugin, needs};

#[derive(Clone, Debug)]
struct Step {
    verb: &'static str,
    container: u8,
    ifname: &'static str,
    request: Option<String>,
    /// The store under test is served by host-local for this call, as during a migration.
    handed_over: bool,
}

fn step(handed_over: f64) -> impl Strategy<Value = Step> {
    let verb = prop_oneof![5 => Just("ADD"), 3 => Just("DEL"), 1 => Just("CHECK")];
    let ifname = prop_oneof![4 => Just("eth0"), 1 => Just("net1")];
    let request = prop::option::weighted(0.2, (0..10).prop_map(|n| format!("10.1.0.{n}")));
    let handed_over = prop::bool::weighted(handed_over);
    (verb, 0..12u8, ifname, request, handed_over).prop_map(
        |(verb, container, ifname, request, handed_over)| Step {
            verb,
            container,
            ifname,
            request,
            handed_over,
        },
    )
}

/// Small, so that pools fill and wrap. In the last, the second set runs out before the first.
fn ranges() -> [Value; 4] {
    [
        json!([[{"subnet": "10.1.0.0/29"}]]),
        json!([[{"subnet": "10.2.0.0/30"}, {"subnet": "10.1.0.0/29", "gateway": "10.1.0.4"}]]),
        json!([[{"subnet": "10.1.0.0/29"}], [{"subnet": "fd01::/124"}]]),
        json!([[{"subnet": "fd01::/124"}], [{"subnet": "10.1.0.0/28", "rangeEnd": "10.1.0.5"}]]),
    ]
}

fn play(twins: &Twins, step: &Step) {
    let id = format!("c{}", step.container);
    let owner = format!("{id}\r\n{}", step.ifname);
    // A repeated ADD is a documented difference.
    if step.verb == "ADD" && twins.theirs.leases().values().any(|held| *held == owner) {
        return;
    }
    let call = |net: &Network| -> Call {
        let mut call = net.call(step.verb).container(&id).ifname(step.ifname);
        if let Some(address) = &step.request {
            call = call.requesting(address);
        }
        if step.handed_over {
            call = call.by(Plugin::HostLocal);
        }
        call
    };
    let [ours, theirs] = twins.both(call);
    if !theirs.succeeded() {
        let (ours, theirs) = (ours.failure().msg, theirs.failure().msg);
        assert!(ours.contains(&theirs), "{ours:?} lacks {theirs:?}");
    }
}

fn compare(seed: u64, handed_over: f64) {
    let node = Node::boot();
    let mut runner = TestRunner::new(Config {
        cases: 12,
        rng_seed: RngSeed::Fixed(seed),
        max_shrink_iters: 100,
        failure_persistence: None,
        ..Config::default()
    });
    let ranges = prop::sample::select(ranges().to_vec());
    let steps = prop::collection::vec(step(handed_over), 0..100);
    let outcome = runner.run(&(ranges, steps), |(ranges, steps)| {
        let twins = Twins::new(&node, json!({"ranges": ranges, "reuseDelay": 0}));
        steps.iter().for_each(|step| play(&twins, step));
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}

#[test]
fn podlease_alone_matches_host_local() {
    needs!(Node, HostLocal);
    compare(1, 0.0);
}

#[test]
fn a_store_served_by_both_in_turn_matches_host_local() {
    needs!(Node, HostLocal);
    compare(2, 0.3);
}
