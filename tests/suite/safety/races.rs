//! What a survey saw judges nothing that has changed since.

use super::tracing::{Trace, resume};
use super::{FIVE, FULL, Keeper, ONLY, Scene, directly, impatient};
use crate::support::{Call, Network, Reply, needs, run_together};

/// Runs `meanwhile` when `call` has begun its survey.
#[track_caller]
fn during_survey(call: Call, meanwhile: impl FnOnce()) -> Reply {
    let trace = Trace::stopping_in_survey();
    let mut running = call.under(trace.wrapper()).spawn();
    assert!(trace.has_stopped(&mut running.process), "no survey");
    meanwhile();
    resume(&mut running.process);
    running.wait()
}

#[test]
fn a_live_lease_that_is_removed_at_any_step_of_an_add_is_not_leased_again() {
    needs!(Node, Tool("strace"));
    let mut scene = Scene::new().set("rangeEnd", FIVE[1]);
    let (wired, _) = scene.start_wired("wired");
    let keeper = Keeper::start(&scene.node, "unshare --net");
    let mut refused_add = |trace: &Trace| {
        scene.net = Network::from_config(scene.net.config.clone()).inside(&scene.node);
        scene.node.sh(&format!(
            "ip -n wired address flush dev eth0; ip netns attach nameless {}",
            keeper.pid
        ));
        scene.net.add("wired").netns(wired.path()).run().ok();
        let nameless = scene.net.add("nameless").netns("/run/netns/nameless");
        nameless.run().ok();
        // Only a survey can show that the second pod lives.
        scene.node.sh(&format!(
            "ip -n wired address add {ONLY} dev eth0; ip netns delete nameless"
        ));
        let mut add = scene.net.add("late").under(trace.wrapper()).spawn();
        let stopped = trace.has_stopped(&mut add.process);
        FIVE[..2].iter().for_each(|it| scene.remove_lease(it));
        resume(&mut add.process);
        add.wait().fails_with(FULL);
        scene.net.add("later").run().fails_with(FULL);
        usize::from(stopped)
    };

    let rehearsal = Trace::of_steps();
    refused_add(&rehearsal);
    let mut stops = 0;
    for step in rehearsal.steps_from("flock(") {
        println!("{step:?}");
        stops += refused_add(&Trace::stopping_at(&step));
    }
    assert!(stops >= 10, "{}", rehearsal.text());
}

#[test]
fn a_gc_spares_a_lease_that_was_made_during_its_survey() {
    needs!(Node, Tool("strace"));
    let scene = Scene::new();
    scene.leak(&scene.start("dead").0);
    let gc = during_survey(scene.net.gc(&[]), || {
        assert_eq!(impatient(scene.net.add("new")).run().address(), FIVE[1]);
    });
    gc.ok();
    assert_eq!(scene.net.leased(), [FIVE[1]]);
    // Nothing but its youth spared it.
    scene.net.gc(&[]).run().ok();
    assert!(scene.net.leased().is_empty());
}

#[test]
fn an_address_that_changes_hands_during_a_survey_stays_with_its_new_holder() {
    needs!(Node, Tool("strace"));
    for successor in ["another", "dead"] {
        let scene = Scene::with_one_address();
        scene.leak(&scene.start("dead").0);
        let late = during_survey(scene.net.add("late"), || {
            impatient(scene.net.del("dead")).run().ok();
            assert_eq!(impatient(scene.add(successor).1).run().address(), ONLY);
        });
        late.fails_with(FULL);
        assert_eq!(scene.net.leases()[ONLY], format!("{successor}\r\neth0"));
        scene.assert_stays_full(directly);
    }
}

#[test]
fn an_add_takes_an_address_that_was_released_during_its_survey() {
    needs!(Node, Tool("strace"));
    let scene = Scene::with_one_address();
    scene.leak(&scene.start("dead").0);
    let heir = during_survey(scene.net.add("heir"), || {
        impatient(scene.net.del("dead")).run().ok();
    });
    assert_eq!(heir.address(), ONLY);
}

#[test]
fn a_burst_shares_out_the_stale_leases_each_once() {
    needs!(Node);
    let scene = Scene::new();
    let pods = scene.fill(Scene::start_wired);
    pods[1..4].iter().for_each(|pod| scene.leak(pod));
    let adds: Vec<_> = (0..20).map(|n| scene.add(&format!("new{n}")).1).collect();
    let mut leased = Vec::new();
    for reply in run_together(adds) {
        if reply.succeeded() {
            leased.push(reply.address());
        } else {
            reply.fails_with(FULL);
        }
    }
    leased.sort();
    assert_eq!(leased, FIVE[1..4]);
}

#[test]
fn a_command_does_not_report_a_namespace_that_only_lingers_at_the_end_of_its_link() {
    needs!(Node, Tool("strace"));
    let scene = Scene::with_one_address();
    let (pod, _) = scene.start_wired("brief");
    // The descriptor stands in for the kernel's own delay.
    let lingering = scene
        .node
        .enter(|| std::fs::File::open(pod.path()).unwrap());
    pod.delete();
    assert_eq!(scene.listed(ONLY)["state"], "live");

    let trace = Trace::stopping_at(&("clock_nanosleep".to_owned(), 1));
    let mut list = scene.command("list --json").under(trace.wrapper()).spawn();
    assert!(trace.has_stopped(&mut list));
    drop(lingering);
    scene.await_unwired("brief");
    resume(&mut list);
    assert_eq!(list.wait().ok().json()[0]["state"], "stale");
}
