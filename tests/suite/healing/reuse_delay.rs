//! A released address rests, but never at the price of a refusal.

use std::thread::sleep;
use std::time::Duration;

use super::{FIVE, Scene};
use crate::support::needs;

fn next_three(scene: &Scene) -> [String; 3] {
    ["x", "y", "z"].map(|name| scene.net.add(name).run().address())
}

#[test]
fn in_a_full_pool_addresses_come_back_longest_free_first() {
    needs!(Node);
    for pause in [Duration::from_secs(1), Duration::ZERO] {
        let scene = Scene::new();
        scene.fill(Scene::start);
        for name in ["p3", "p0", "p2"] {
            scene.net.del(name).run().ok();
            sleep(pause);
        }
        assert_eq!(next_three(&scene), [FIVE[3], FIVE[0], FIVE[2]]);
    }
}

#[test]
fn the_round_robin_passes_over_an_address_released_a_moment_ago() {
    needs!(Node);
    let scene = Scene::new();
    let lease = |name, address| scene.net.add(name).requesting(address).run().ok();
    lease("brief", FIVE[0]);
    lease("last", FIVE[4]);
    scene.net.del("brief").run().ok();
    assert_eq!(next_three(&scene), FIVE[1..4]);
    assert_eq!(scene.start("then").1, FIVE[0]);
}

#[test]
fn once_the_delay_is_over_the_order_is_host_locals() {
    needs!(Node);
    for (delay, wait) in [(0.0, 0), (0.05, 100)] {
        let scene = Scene::new().set("reuseDelay", delay);
        scene.fill(Scene::start);
        for name in ["p3", "p0", "p2"] {
            scene.net.del(name).run().ok();
        }
        sleep(Duration::from_millis(wait));
        assert_eq!(next_three(&scene), [FIVE[0], FIVE[2], FIVE[3]]);
    }
}

#[test]
fn a_crowded_pool_keeps_its_order_through_many_laps_and_uses_a_range_that_is_added() {
    needs!(Node);
    let scene = Scene::new();
    scene.start("a");
    scene.start("b");
    for round in 0..600 {
        assert_eq!(
            scene.net.add("brief").run().address(),
            FIVE[2 + round % 3],
            "round {round}"
        );
        scene.net.del("brief").run().ok();
    }
    let wider = scene.net.add("wider").with_ipam("subnet", "192.0.2.0/28");
    assert_eq!(wider.run().address(), "192.0.2.7");
}
