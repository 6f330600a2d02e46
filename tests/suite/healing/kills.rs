//! Calls killed at seeded random moments, alone and in a crowd.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use nix::sys::signal::Signal;
use serde_json::json;

use super::{assert_empty, assert_notes_within_bound};
use crate::support::{Call, Network, Node, Reply, needs};

fn dual_stack(node: &Node, ipv4: &str) -> Network {
    Network::on(
        node,
        json!({"ranges": [[{"subnet": ipv4}], [{"subnet": "fd00:1::/64"}]]}),
    )
}

fn kill_after(call: Call, delay: Duration) -> Reply {
    let running = call.spawn();
    thread::sleep(delay);
    running.process.signal(Signal::SIGKILL);
    running.wait()
}

#[test]
fn a_thousand_kills_leak_nothing_and_lose_nothing() {
    needs!(Node);
    let node = Node::boot();
    let (net, netns) = (dual_stack(&node, "192.0.2.0/29"), node.pod("pod").path());
    let add = |id| net.add(id).netns(&netns);
    let kept = add("kept").run().addresses();
    let leases = net.leases();

    let mut rng = Rng::with_seed(3);
    let mut span = Duration::from_millis(2);
    let mut kills = 0;
    while kills < 1_000 {
        let kills_del = rng.u8(..3) == 0;
        if kills_del {
            add("victim").run().ok();
        }
        let call = if kills_del {
            net.del("victim")
        } else {
            add("victim")
        };
        let reply = kill_after(call, span.mul_f64(rng.f64()));
        // The span settles where most calls die and some finish, so kills fall all through a call.
        if reply.succeeded() {
            assert!(
                kills_del
                    || reply
                        .addresses()
                        .iter()
                        .all(|address| !kept.contains(address))
            );
            span = span.mul_f64(0.9);
        } else {
            assert_eq!(reply.status.code(), None, "{reply:?}");
            span = span.mul_f64(1.02).max(Duration::from_micros(100));
            kills += 1;
        }
        net.del("victim").run().ok();
        assert_eq!(net.leases(), leases);
    }
    net.del("kept").run().ok();
    assert_empty(&net);
}

/// 32 callers make `calls` ADDs and DELs on one /26, and kill one call in twenty.
fn soak(calls: usize) {
    let node = Node::boot();
    let (net, netns) = (dual_stack(&node, "192.0.2.0/26"), node.pod("pod").path());
    let in_use = Mutex::new(BTreeSet::new());
    let (made, killed) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let caller = |seed| {
        let mut rng = Rng::with_seed(seed);
        let mut usual = Duration::ZERO;
        let mut make = |call: Call| {
            made.fetch_add(1, Relaxed);
            if rng.u8(..20) > 0 {
                let started = Instant::now();
                let reply = call.run();
                usual = started.elapsed();
                return Some(reply);
            }
            let reply = kill_after(call, usual.mul_f64(rng.f64()));
            killed.fetch_add(usize::from(reply.status.code().is_none()), Relaxed);
            reply.status.code().map(|_| reply)
        };
        for round in (0..).take_while(|_| made.load(Relaxed) < calls) {
            let id = format!("{seed:032x}{round:032x}");
            let added = make(net.add(&id).netns(&netns).for_pod("shop", &id));
            let addresses = added.map(|reply| reply.addresses()).unwrap_or_default();
            for address in &addresses {
                assert!(
                    in_use.lock().unwrap().insert(address.clone()),
                    "{address} is doubled"
                );
            }
            // The address stays in use for a while, during which its file must name this owner.
            thread::sleep(Duration::from_millis(20));
            for address in &addresses {
                let lease = std::fs::read_to_string(net.lease_dir().join(address)).unwrap();
                assert_eq!(lease, format!("{id}\r\neth0"));
                in_use.lock().unwrap().remove(address);
            }
            while make(net.del(&id)).map(|reply| reply.ok()).is_none() {}
        }
    };
    thread::scope(|scope| (0..32).for_each(|seed| _ = scope.spawn(move || caller(seed))));

    println!("{made:?} calls, {killed:?} killed");
    assert!(killed.into_inner() > calls / 500);
    assert_empty(&net);
    // An ADD that scans the store clears the marks that the last kills left.
    net.plant("last_reserved_ip.2", "");
    net.add("last").run().ok();
    net.del("last").run().ok();
    assert_notes_within_bound(&net);
}

#[test]
fn a_short_soak() {
    needs!(Node);
    soak(3_000);
}

#[test]
#[ignore = "takes minutes: scripts/test.sh long_soak -- --ignored"]
fn the_long_soak() {
    needs!(Node);
    soak(100_000);
}
