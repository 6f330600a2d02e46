//! The scenarios. Each is explored to the end, within its bounds.

mod agent;
mod disk;
mod pod;
mod process;
mod promises;
mod view;
mod world;

use stateright::{Checker, Model};

use promises::Sight::{self, *};
use view::View::*;
use world::Scenario;
use world::Trouble::{self, *};

const USUAL: &[Trouble] = &[
    Kill,
    RmLease,
    RmNotes,
    Reboot,
    HostLocal,
    Gc,
    From(Blind),
    From(Unprivileged),
];

/// Fails with the shortest story that breaks a promise, or if `sights` never came about.
fn check(scenario: Scenario, sights: &'static [Sight]) {
    let checker = Scenario { sights, ..scenario }.checker().spawn_bfs().join();
    println!("{} states", checker.unique_state_count());
    if let Some(path) = checker.discovery(promises::KEPT) {
        let broken = path.last_state().broken;
        panic!("{broken:?} after {:?}", path.into_actions());
    }
    checker.assert_properties();
}

#[test]
fn two_calls_overlap() {
    let scenario = Scenario {
        calls_at_once: 2,
        ..Scenario::new(&[1], 3, 1, USUAL)
    };
    check(scenario, &[Refusal, Reclaim, SecondSurvey]);
}

#[test]
fn a_container_returns_while_its_ports_are_removed() {
    let scenario = Scenario {
        calls_at_once: 2,
        has_ports: true,
        ..Scenario::new(&[2], 2, 2, &[Repeat, Gc])
    };
    check(scenario, &[Replay]);
}

#[test]
fn calls_are_killed_and_files_removed() {
    let scenario = Scenario::new(&[2], 3, 2, &[Kill, RmLease, RmNotes, Reboot, HostLocal]);
    check(scenario, &[Refusal, Reclaim, Hold, SecondSurvey]);
}

#[test]
fn everything_goes_wrong_on_one_address() {
    check(
        Scenario::new(&[1], 3, 3, USUAL),
        &[Reclaim, Hold, Doubtful, Unlisted],
    );
}

#[test]
fn callers_see_only_part_of_the_node() {
    let troubles = &[
        RmLease,
        RmNotes,
        LoseName,
        Hang,
        LeaveFile,
        From(Container),
        From(Chroot),
        From(OwnProcesses),
        From(Restarted),
        From(Blind),
        From(Unprivileged),
    ];
    check(
        Scenario::new(&[1], 2, 4, troubles),
        &[Reclaim, Hold, Doubtful],
    );
}

#[test]
fn the_kernel_has_no_ids_and_reuses_inodes() {
    let troubles = &[
        RmLease,
        RmNotes,
        LoseName,
        Hang,
        From(Restarted),
        From(Container),
    ];
    let scenario = Scenario {
        has_ids: false,
        ..Scenario::new(&[1], 3, 2, troubles)
    };
    check(scenario, &[Reclaim, Hold]);
}

#[test]
fn an_attachment_has_two_addresses() {
    let troubles = &[Kill, RmLease, Repeat, Gc, From(Blind)];
    check(Scenario::new(&[1, 2], 3, 2, troubles), &[Reclaim, Doubtful]);
}

#[test]
fn dead_pods_leave_host_ports() {
    let troubles = &[
        RmLease,
        Repeat,
        Reboot,
        Gc,
        Command,
        BreakPortmap,
        HostLocal,
        Kill,
    ];
    let scenario = Scenario {
        has_ports: true,
        ..Scenario::new(&[1], 3, 2, troubles)
    };
    check(scenario, &[Reclaim, Replay, MarkedDead, Refusal]);
}

#[test]
fn addresses_are_requested_and_leases_limited() {
    let troubles = &[RmLease, RmNotes, Request, Status, Squat, From(Blind)];
    let scenario = Scenario {
        max_leases: Some(1),
        ..Scenario::new(&[2], 3, 2, troubles)
    };
    check(scenario, &[Reclaim, Refusal, Doubtful]);
}

#[test]
fn a_user_brings_the_pools_addresses_up() {
    let troubles = &[Squat, RmLease, Request, Status, Command];
    check(Scenario::new(&[2], 3, 2, troubles), &[Reclaim, Refusal]);
}

#[test]
fn pods_come_back_under_their_names() {
    let troubles = &[
        Kill, RmLease, RmNotes, Reboot, Repeat, Request, Gc, LoseName, HostLocal,
    ];
    let scenario = Scenario {
        is_sticky: true,
        ..Scenario::new(&[2], 3, 1, troubles)
    };
    check(scenario, &[OwnAddress, OthersAddress, Reclaim, Refusal]);
}

#[test]
fn a_late_del_overlaps_the_add_of_a_successor() {
    let scenario = Scenario {
        is_sticky: true,
        calls_at_once: 2,
        ..Scenario::new(&[2], 4, 0, &[])
    };
    check(scenario, &[OwnAddress, OthersAddress, Reclaim, Refusal]);
}

#[test]
fn the_agent_looks_while_pods_start() {
    let scenario = Scenario {
        calls_at_once: 2,
        ..Scenario::new(&[1], 2, 3, &[Agent, HostLocal])
    };
    check(scenario, &[ByAgent, Reclaim]);
}

#[test]
fn the_agent_meets_other_troubles() {
    let troubles = &[Agent, HostLocal, Kill, RmLease, RmNotes, Reboot, LoseName];
    check(Scenario::new(&[1], 2, 3, troubles), &[ByAgent, AfterReboot]);
}

#[test]
fn a_list_omits_a_running_pod() {
    let troubles = &[WrongList, Agent, Gc, Command, HostLocal];
    check(
        Scenario::new(&[1], 2, 4, troubles),
        &[ByAgent, Unlisted, Objection],
    );
}

#[test]
fn an_operator_releases_any_address() {
    let troubles = &[
        Release,
        HostLocal,
        RmLease,
        Kill,
        From(Blind),
        From(Unprivileged),
    ];
    let scenario = Scenario {
        calls_at_once: 2,
        ..Scenario::new(&[1], 2, 2, troubles)
    };
    check(scenario, &[Released, Objection, Reclaim]);
}

#[test]
fn a_lease_file_cannot_be_read() {
    let troubles = &[ReadError, Gc, Repeat, Agent];
    check(
        Scenario::new(&[2], 3, 2, troubles),
        &[Reclaim, Refusal, Objection],
    );
}

#[test]
fn per_node_is_edited_under_running_pods() {
    let troubles = &[EditPerNode, RmLease, Kill, Reboot];
    check(Scenario::new(&[2], 3, 2, troubles), &[SharesMoved, Reclaim]);
}

#[test]
fn reclaim_is_restricted() {
    let troubles = &[Reboot, Gc, Agent, HostLocal, RmLease];
    let under = |reclaim| Scenario {
        reclaim,
        ..Scenario::new(&[1], 2, 3, troubles)
    };
    check(
        under(crate::rules::Reclaim::Reboot),
        &[AfterReboot, Refusal],
    );
    check(under(crate::rules::Reclaim::Never), &[Refusal]);
}
