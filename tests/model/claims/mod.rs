//! The claims protocol on two nodes. The decisions are the real ones, and only the I/O is imitated.
//! Each scenario is explored to the end, within its bounds.

mod agent;
mod api;
mod names;
mod plugin;
mod promises;
mod shared;
mod store;
mod world;

use stateright::{Checker, HasDiscoveries, Model};

use promises::Sight::{self, *};
use promises::{Assumption, Broken, KEPT};
use store::Range;
use world::Trouble::{self, *};
use world::{Action, Scenario};

/// One pod on each node. The first may be added twice.
const RETURNING: &[(usize, u8)] = &[(0, 2), (1, 1)];
const ONE_EACH: &[(usize, u8)] = &[(0, 1), (1, 1)];
const ALONE: &[(usize, u8)] = &[(0, 2)];
const NEIGHBOURS: &[(usize, u8)] = &[(0, 1), (0, 1)];

fn cluster_wide(
    addresses: usize,
    pods: &'static [(usize, u8)],
    most_troubles: u8,
    troubles: &'static [Trouble],
) -> Scenario {
    let range = Range {
        first: 0,
        last: addresses - 1,
        share_of: None,
    };
    Scenario {
        pods,
        ranges: [range; 2],
        edited: None,
        is_sticky: false,
        troubles,
        most_troubles,
        dropped: None,
        sights: &[],
    }
}

/// The edit gives the first node the address that the second had.
fn per_node(
    pods: &'static [(usize, u8)],
    most_troubles: u8,
    troubles: &'static [Trouble],
) -> Scenario {
    let share = |first, last, of| Range {
        first,
        last,
        share_of: Some(of),
    };
    Scenario {
        ranges: [share(0, 0, 1), share(1, 1, 1)],
        edited: Some([share(1, 2, 3), share(3, 3, 3)]),
        ..cluster_wide(1, pods, most_troubles, troubles)
    }
}

/// Gives the shortest story that breaks a promise. Fails if there is none, and a sight never came about.
fn explore(scenario: Scenario) -> Option<(Broken, Vec<Action>)> {
    let checker = scenario.checker().finish_when(HasDiscoveries::AnyFailures);
    let checker = checker.spawn_bfs().join();
    println!("{} states", checker.unique_state_count());
    let Some(path) = checker.discovery(KEPT) else {
        checker.assert_properties();
        return None;
    };
    Some((path.last_state().broken?, path.into_actions()))
}

fn check(scenario: Scenario, sights: &'static [Sight]) {
    if let Some((broken, story)) = explore(Scenario { sights, ..scenario }) {
        panic!("{broken:?} after {story:?}");
    }
}

/// Shows that the assumption is needed, and that the model can find a duplicate.
fn doubles_without(assumption: Assumption, scenario: Scenario) {
    let dropped = Some(assumption);
    let broken = explore(Scenario {
        dropped,
        ..scenario
    })
    .map(|(broken, _)| broken);
    assert_eq!(broken, Some(Broken::TwoPodsHaveOneAddress));
}

#[test]
fn requests_are_lost_late_and_repeated() {
    let scenario = cluster_wide(1, ONE_EACH, 2, &[Api, Timeout, StaleWatch]);
    check(scenario, &[Full, FoundOwn, LandedLate, Outdated, Replaced]);
}

#[test]
fn a_late_request_meets_the_next_add_of_its_attachment() {
    let scenario = cluster_wide(1, RETURNING, 1, &[Api, Timeout, StaleWatch]);
    check(scenario, &[ClaimOvertaken, Outdated, Sweep]);
}

#[test]
fn plugins_and_agents_are_killed() {
    let scenario = cluster_wide(1, ONE_EACH, 2, &[KillPlugin, KillAgent, Death, SlowAdd]);
    check(scenario, &[ProvedDead, LeaseReturned, Restored]);
}

#[test]
fn a_plugin_runs_on_after_its_del() {
    let scenario = cluster_wide(1, RETURNING, 1, &[GiveUp]);
    check(
        scenario,
        &[
            EndedBeforeBegin,
            EndedBeforeConfirm,
            LeaseOvertaken,
            ClaimOvertaken,
        ],
    );
}

#[test]
fn a_plugin_runs_on_with_another_address() {
    let scenario = cluster_wide(2, ALONE, 2, &[GiveUp, Timeout, KillPlugin]);
    check(scenario, &[EndedBeforeBegin, LeaseOvertaken, Repeated]);
}

#[test]
fn an_add_is_repeated() {
    let scenario = cluster_wide(1, RETURNING, 2, &[Repeat, Retry, Timeout, KillPlugin]);
    check(scenario, &[Repeated, Replaced, Repaired]);
}

#[test]
fn a_disk_is_lost() {
    let scenario = cluster_wide(1, ONE_EACH, 2, &[LoseDisk, RmLease, RmNotes, Death]);
    check(scenario, &[Restored, ProvedDead]);
}

#[test]
fn a_disk_is_lost_under_the_claims_of_two_adds() {
    let scenario = cluster_wide(2, ALONE, 3, &[KillPlugin, Retry, LoseDisk, Death]);
    check(scenario, &[Restored, ProvedDead]);
}

#[test]
fn two_pods_of_one_node_want_one_address() {
    let scenario = cluster_wide(1, NEIGHBOURS, 1, &[DeleteClaim, LoseDisk, Death, Api]);
    check(scenario, &[InUseOnNode, Sweep, Replaced, Repaired]);
}

#[test]
fn a_node_reboots() {
    let scenario = cluster_wide(1, RETURNING, 2, &[Reboot, Retry]);
    check(scenario, &[EarlierBoot, Presumed, Repeated, Outdated]);
}

#[test]
fn claims_are_deleted() {
    let scenario = cluster_wide(1, ONE_EACH, 2, &[DeleteClaim, Api, StaleWatch]);
    check(scenario, &[Repaired, Outdated]);
    doubles_without(Assumption::RepairedInTime, scenario);
}

#[test]
fn a_node_dies_or_is_only_cut_off() {
    let scenario = cluster_wide(1, RETURNING, 1, &[PowerOff, CutOff]);
    check(
        scenario,
        &[Declared, Presumed, Barred, Outdated, LiveWhileCutOff],
    );
    doubles_without(Assumption::Dead, scenario);
}

#[test]
fn a_sticky_pod_moves() {
    let sticky = |scenario| Scenario {
        is_sticky: true,
        ..scenario
    };
    let troubles = &[Api, StaleWatch, PowerOff, Timeout];
    check(
        sticky(cluster_wide(1, ONE_EACH, 1, troubles)),
        &[OwnKept, Outdated, Declared],
    );
    let with_stranger = cluster_wide(1, &[(0, 1), (1, 1), (1, 1)], 0, &[]);
    check(sticky(with_stranger), &[OwnKept, OthersKept, Outdated]);
}

#[test]
fn a_per_node_range_is_edited() {
    let scenario = per_node(ONE_EACH, 1, &[Timeout, KillPlugin]);
    check(scenario, &[BothLive, Taken, Unclaimed, Repaired]);
    doubles_without(Assumption::CheckIsCurrent, scenario);
    doubles_without(Assumption::RepairedInTime, scenario);
}

#[test]
fn a_plugin_runs_on_with_the_nonces_of_an_earlier_boot() {
    let scenario = cluster_wide(1, ALONE, 3, &[GiveUp, Reboot, Retry]);
    check(scenario, &[EndedBeforeBegin, EarlierBoot, Repeated]);
}

#[test]
fn an_add_is_repeated_after_the_disk_is_lost() {
    let scenario = cluster_wide(1, RETURNING, 2, &[Repeat, LoseDisk]);
    check(scenario, &[Restored, Repeated]);
    doubles_without(Assumption::RestoredInTime, scenario);
}

/// A live pod that has lost both its claim and its lease cannot be repaired, so no claim is deleted.
#[test]
fn any_two_troubles_meet() {
    let troubles = &[
        Api, Timeout, StaleWatch, KillPlugin, KillAgent, GiveUp, Retry, Repeat, SlowAdd, Death,
        LoseDisk, RmLease, RmNotes, Reboot, PowerOff, CutOff,
    ];
    check(
        cluster_wide(1, ONE_EACH, 2, troubles),
        &[Restored, Declared],
    );
    check(cluster_wide(2, ALONE, 2, troubles), &[Restored, Repaired]);
}
