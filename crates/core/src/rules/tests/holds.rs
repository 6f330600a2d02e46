//! How holds begin, go on and end.

use super::*;

fn denied(case: Case) -> Case {
    case.finding(closed())
}

fn failed(case: Case) -> Case {
    case.with(|case| case.surveyed().had_fault = true)
}

fn hung(case: Case, inode: u64) -> Case {
    case.with(|it| _ = it.surveyed().hidden.insert(inode))
}

#[test]
fn a_removed_lease_is_held_for_as_long_as_its_pod_may_live() {
    let dead = || Case::up_to(2).dead(&[2]).removed(2);
    let unseen = || Case::up_to(2).unseen(&[2]).removed(2);
    let no_sandbox = || dead().with(|it| it.record(2).sandbox = None);
    let taken_over = || no_sandbox().with(|it| it.record(2).origin = Some(Origin::TakenOver));
    let descriptor =
        || dead().with(|it| (it.noted(2).mounts, it.noted(2).directory) = (None, None));
    let seen = || Case::up_to(2).live(&[2]).removed(2).settled().emptied();
    let rebooted = |case: Case| case.with(|it| it.observation.caller.boot = boot("next"));
    let shared = |case: Case| case.with(|it| it.observation.caller.may_share_filesystem = true);
    let from = |pids: Option<u64>, case: Case| {
        case.with(|it| it.surveyed().recorder = pids.map(|pids| Recorder { pids, ..HERE }))
    };
    let plain_file = || dead().with(|it| (it.at(2).is_plain_file, it.at(2).mounts) = (true, None));
    let cannot_tell = |why| Verdict::CannotTell(sandbox(2).path, why);
    assert_rows(
        |it| it.verdict(2),
        [
            ("absent", dead(), Verdict::Unused),
            (
                "whatever reclaim is",
                dead().with(|it| it.reclaim = Reclaim::Never),
                Verdict::Unused,
            ),
            ("whatever else hangs", hung(dead(), 5), Verdict::Unused),
            ("not surveyed", dead().unsurveyed(), Verdict::NotSurveyed),
            (
                "another PID namespace",
                from(Some(2), dead()),
                Verdict::Doubtful,
            ),
            ("no /proc", from(None, dead()), cannot_tell(Why::Processes)),
            ("a plain file", plain_file(), cannot_tell(Why::OtherMounts)),
            (
                "with every process in sight",
                from(Some(Recorder::FIRST_PIDS), plain_file()),
                Verdict::Doubtful,
            ),
            (
                "of which one may be in it",
                from(Some(Recorder::FIRST_PIDS), plain_file())
                    .with(|it| it.noted(2).identity.id = None)
                    .finding(island(2, false, &[])),
                cannot_tell(Why::OtherMounts),
            ),
            (
                "an error",
                dead().with(|it| _ = it.observation.paths.insert(sandbox(2).path, Err(broken()))),
                cannot_tell(Why::Failed(broken())),
            ),
            ("another directory", unseen(), Verdict::Doubtful),
            (
                "with a namespace closed",
                denied(unseen()),
                cannot_tell(Why::OtherDirectory),
            ),
            (
                "with processes denied",
                unseen().with(|it| it.surveyed().saw_all_processes = false),
                cannot_tell(Why::OtherDirectory),
            ),
            (
                "with links denied",
                unseen().with(|it| it.surveyed().saw_all_links = false),
                cannot_tell(Why::OtherDirectory),
            ),
            (
                "seen since",
                seen().with(|it| it.at(2).directory = Some(ELSEWHERE)),
                cannot_tell(Why::OtherDirectory),
            ),
            ("seen, and absent now", seen(), Verdict::Unused),
            ("never had a sandbox", denied(no_sandbox()), Verdict::Unused),
            (
                "and a look failed",
                failed(denied(no_sandbox())),
                Verdict::MayBeInUse,
            ),
            (
                "but missed no address",
                failed(hung(no_sandbox(), 5)),
                Verdict::Unused,
            ),
            ("host-local's", taken_over(), Verdict::Unused),
            (
                "host-local's, with a denial",
                denied(taken_over()),
                Verdict::MayBeInUse,
            ),
            (
                "host-local's, with a hang",
                hung(taken_over(), 5),
                Verdict::MayBeInUse,
            ),
            ("a descriptor's", descriptor(), Verdict::Unused),
            (
                "a descriptor's, with a denial",
                denied(descriptor()),
                Verdict::MayBeInUse,
            ),
            ("an earlier boot", denied(rebooted(seen())), Verdict::Unused),
            (
                "or another host",
                shared(rebooted(seen())),
                Verdict::Doubtful,
            ),
            ("this host", shared(seen()), Verdict::Unused),
        ],
    );
}

#[test]
fn an_address_with_no_lease_is_held_until_it_is_seen_to_have_left() {
    let seen_in = |namespace| {
        Case::up_to(2)
            .finding(namespace)
            .with(|it| *it.at(7) = gone())
            .settled()
            .emptied()
    };
    let named = || seen_in(namespace(7, &[2]));
    let linked = || seen_in(far_end(&[2]));
    let of_0_1_0 = |mounts| {
        named().with(|it| {
            let seen = it.record(2).seen.as_mut().unwrap();
            (seen.sandbox, seen.recorder, seen.mounts) = (None, None, mounts);
        })
    };
    assert_rows(
        |it| it.verdict(2),
        [
            ("its namespace is absent", named(), Verdict::Unused),
            (
                "or has it no longer",
                named().running(7, &[]),
                Verdict::Unused,
            ),
            (
                "or was not entered",
                named()
                    .running(7, &[])
                    .with(|it| it.surveyed().namespaces.clear()),
                Verdict::MayBeInUse,
            ),
            (
                "or is out of sight",
                named().with(|it| it.at(7).directory = Some(ELSEWHERE)),
                Verdict::MayBeInUse,
            ),
            (
                "it may have moved to a closed one",
                denied(named()),
                Verdict::MayBeInUse,
            ),
            ("another hangs", hung(named(), 5), Verdict::Unused),
            ("its link is gone", linked(), Verdict::Unused),
            (
                "from another PID namespace",
                linked().with(|it| it.surveyed().recorder = Some(Recorder { pids: 2, ..HERE })),
                Verdict::MayBeInUse,
            ),
            (
                "its link is gone, from other mounts",
                linked().with(|it| it.surveyed().mounts = None),
                Verdict::Unused,
            ),
            ("0.1.0's", of_0_1_0(MOUNTS), Verdict::Unused),
            ("0.1.0's, from nowhere", of_0_1_0(None), Verdict::Unused),
            (
                "0.1.0's, from other mounts",
                of_0_1_0(Some(MountNamespace::Id(2))),
                Verdict::MayBeInUse,
            ),
            (
                "0.1.0's, covered",
                hung(of_0_1_0(MOUNTS), 107),
                Verdict::MayBeInUse,
            ),
        ],
    );
}

#[test]
fn each_hold_is_written_and_told_once() {
    let case = Case::up_to(9)
        .live(&[2, 3])
        .removed(3)
        .running(7, &[4])
        .dead(&[5])
        .removed(5);
    let case = case.finding(island(8, false, &[2, 6]));
    let plan = case.plan(Occasion::Look);
    assert_eq!(
        story(&plan.changes),
        [
            "Hold [3] its lease file is gone, but its network namespace exists at /run/netns/2",
            "Release [5] no lease file, and not in use",
            "Hold [4] 10.0.0.4 is up in /run/netns/7, with no lease here",
        ]
    );
    assert_eq!(
        (hosts(plan.left.keys()), hosts(&plan.leased_last)),
        (vec![2, 3, 4], vec![6])
    );
    assert!(plan.freed.is_empty() && plan.settles_survey);
    let covered = case.clone().with(|it| it.surveyed().was_covered = true);
    assert!(!covered.plan(Occasion::Look).settles_survey);
    assert_eq!(case.after(&plan).plan(Occasion::Look).changes, []);
}

#[test]
fn a_hold_follows_its_address_but_keeps_a_name_that_a_blind_caller_lacks() {
    let removed = || Case::up_to(2).unseen(&[2]).removed(2);
    for first in [Case::up_to(2), removed()] {
        let first = first.running(7, &[2]).settled().emptied();
        let place = |case: Case| {
            case.settled()
                .record(2)
                .seen
                .clone()
                .unwrap()
                .place
                .unwrap()
        };
        let moved = first.clone().running(8, &[2]);
        assert_eq!(story(&moved.plan(Occasion::Look).changes), [""; 0]);
        assert_eq!(place(moved), namespace(8, &[]).place());
        let blind = first.finding(far_end(&[2]));
        assert_eq!(place(blind.clone()), namespace(7, &[]).place());
        assert!(place(blind.with(|it| it.observation.caller.boot = boot("next"))).is_at_far_end());
    }
}

#[test]
fn a_hold_that_ends_leaves_its_attachments_lease() {
    let case = Case::up_to(3)
        .dead(&[2, 3])
        .removed(3)
        .with(|it| it.reclaim = Reclaim::Never);
    let plan = case.plan(Occasion::Look);
    assert_eq!((hosts(plan.left.keys()), plan.attachments), (vec![2], 1));
    assert_eq!(
        Vec::from_iter(case.after(&plan).record(2).addresses()),
        [ip(2)]
    );
}

#[test]
fn an_address_that_went_during_the_survey_is_held_unless_a_del_took_it() {
    let case = Case::up_to(2).running(2, &[2]);
    let is_held = |then, now, occasion| {
        let before = Ledger {
            generation: then,
            ..case.clone().dead(&[2]).ledger()
        };
        let now = Ledger {
            generation: now,
            ..case.ledger()
        };
        !case.plan_with(Some(before), &now, occasion).left.is_empty()
    };
    assert!(!is_held(Some(1), Some(1), Occasion::Status));
    assert!(is_held(Some(1), Some(2), Occasion::Status));
    assert!(is_held(None, None, Occasion::Status));
    assert!(!is_held(Some(1), Some(2), Occasion::Look));
}

#[test]
fn at_most_1024_doubtful_holds_are_kept() {
    let mut case = Case::up_to(2).unseen(&[2]).removed(2).copied(2, 1025);
    let failing = case.record(2).clone();
    let noted = vec![NotedAddress {
        address: [10, 2, 0, 0].into(),
        file: None,
    }];
    let failing = Record {
        holder: Holder::Attachment(id(3)),
        noted,
        sandbox: Some(sandbox(3)),
        ..failing
    };
    let case = case
        .note(failing)
        .with(|it| _ = it.observation.paths.insert(sandbox(3).path, Err(broken())));
    assert_eq!(case.plan(Occasion::Look).left.len(), 1024 + 1);
}
