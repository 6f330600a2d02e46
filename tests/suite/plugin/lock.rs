//! Waiting for host-local's lock, and `lockTimeout`.

use std::time::Instant;

use super::{fill, for_each, tiny_network};

#[test]
fn calls_block_until_the_lock_is_free_and_see_what_its_holder_did() {
    let net = tiny_network();
    fill(&net, 1);
    let lock = net.hold_lock();
    let mut calls = [net.add("new").spawn(), net.del("c0").spawn()];
    calls
        .iter_mut()
        .for_each(|call| call.process.await_blocked(&lock));
    assert_eq!(net.leased(), ["203.0.113.2"]);

    net.plant("203.0.113.3", "holder\r\neth0");
    lock.unlock().unwrap();
    for call in calls {
        call.wait().ok();
    }
    assert_eq!(net.leased(), ["203.0.113.3", "203.0.113.4"]);
}

#[test]
fn waiting_ends_with_try_again_after_lock_timeout() {
    let mut net = tiny_network();
    net.config["ipam"]["lockTimeout"] = 1.into();
    fill(&net, 1);
    let before = net.files();
    let lock = net.hold_lock();

    let started = Instant::now();
    let calls = [net.add("new"), net.del("c0"), net.check("c0"), net.gc(&[])];
    for call in calls.map(|call| call.spawn()) {
        assert_eq!(call.wait().fails_with("lock").code, 11);
        // Far from both the setting and the default of 60, so that load cannot matter.
        assert!((1..50).contains(&started.elapsed().as_secs()));
    }
    assert_eq!(net.files(), before);

    lock.unlock().unwrap();
    net.add("new").run().ok();
}

#[test]
fn the_shortest_and_the_longest_timeout_take_a_free_lock() {
    for_each([0, u32::MAX], |&seconds| {
        let net = tiny_network();
        let add = net.add("a").with_ipam("lockTimeout", seconds);
        assert_eq!(add.run().address(), "203.0.113.2");
    });
}

#[test]
fn status_passes_without_waiting_when_the_lock_is_busy() {
    let net = tiny_network();
    fill(&net, 5);
    let _lock = net.hold_lock();
    net.status().with_ipam("lockTimeout", 3600).run().ok();
}

#[test]
fn a_call_that_may_not_have_a_timer_still_waits_and_times_out() {
    crate::support::needs!(Tool("prlimit"));
    let net = tiny_network();
    fill(&net, 1);
    let _lock = net.hold_lock();
    let add = net.add("a").with_ipam("lockTimeout", 0.1);
    let reply = add.under(["prlimit", "--sigpending=0"]).run();
    assert_eq!(reply.fails_with("waiting for the lock").code, 11);
}
