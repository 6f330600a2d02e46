//! What each occasion frees.

use super::*;

/// 2 is live, 3 stale, 4 and 5 unknown, 6 blank and 7 no file at all.
fn one_of_each() -> Case {
    let case = Case::up_to(9)
        .live(&[2])
        .dead(&[3])
        .by_host_local(4)
        .unseen(&[5]);
    case.with(|it| {
        it.contents
            .files
            .extend([(ip(6), File::Blank(file(1))), (ip(7), File::Odd)])
    })
}

pub fn list(hosts: &[u8]) -> List {
    hosts.iter().copied().map(id).collect()
}

pub fn freed(plan: Plan) -> Result<Vec<u8>, Answer> {
    match plan.answer {
        Answer::Done => Ok(hosts(plan.freed.keys())),
        other => Err(other),
    }
}

pub fn objected(objection: Objection) -> Result<Vec<u8>, Answer> {
    Err(Answer::Objected(objection))
}

pub fn command(keep: Option<&List>, force: bool) -> Occasion<'_> {
    let older_than = Time::from_millis(1);
    Occasion::GcCommand(keep.map(|list| Keep {
        list,
        older_than,
        force,
    }))
}

pub fn release(host: u8, force: bool) -> Occasion<'static> {
    Occasion::Release {
        address: ip(host),
        force,
    }
}

fn shared(case: Case) -> Case {
    case.with(|it| it.observation.caller.may_share_filesystem = true)
}

pub fn by_operator(case: Case) -> Case {
    case.with(|it| it.observation.caller.is_runtime = false)
}

#[test]
fn del_frees_its_own_attachment_whatever_its_state() {
    let bare = |case: Case, host| {
        case.with(|it| {
            _ = it
                .contents
                .files
                .insert(ip(host), File::Lease(id(2).without_ifname(), file(1)))
        })
    };
    let unreadable = |case: Case, host, error| {
        case.with(|it| _ = it.contents.files.insert(ip(host), File::Unreadable(error)))
    };
    let live = || Case::up_to(9).live(&[2, 3]).live(&[4]).unsurveyed();
    let denial = nix::errno::Errno::EACCES.into();
    assert_rows(
        |it| freed(it.plan(Occasion::Del(&id(2)))),
        [
            ("whole", live().removed(3), Ok(vec![2, 3])),
            (
                "with ports",
                live().with_ports(2, HostPorts::Open),
                Ok(vec![2, 3]),
            ),
            ("none", Case::up_to(9).live(&[4]), Ok(vec![])),
            ("a bare id", bare(Case::up_to(9), 5), Ok(vec![5])),
            ("the full form first", bare(live(), 1), Ok(vec![2, 3])),
            (
                "its unreadable file",
                unreadable(live(), 3, broken()),
                objected(Objection::Unreadable(ip(3), broken())),
            ),
            ("another's", unreadable(live(), 4, broken()), Ok(vec![2, 3])),
            (
                "anyone's",
                unreadable(Case::up_to(9), 4, broken()),
                Ok(vec![]),
            ),
            (
                "anyone's but its own",
                unreadable(live(), 5, broken()),
                Ok(vec![2, 3]),
            ),
            ("a denial", unreadable(live(), 3, denial), Ok(vec![2])),
        ],
    );
}

#[test]
fn del_without_the_notes_removes_the_files_that_name_it() {
    let mut files = one_of_each().contents.files;
    files.insert(ip(8), File::Lease(id(2).without_ifname(), file(1)));
    assert_eq!(hosts(&leases_of(files, &id(2))), [2, 8]);
}

#[test]
fn gc_frees_the_stale_and_the_unlisted_that_are_not_live() {
    let gc = |case: &Case, listed: Option<&[u8]>| {
        freed(case.plan(Occasion::Gc(listed.map(list).as_ref())))
    };
    let case = one_of_each();
    let of_sandboxes = List::from_iter(AttachmentId::new(&"ab".repeat(32), "eth0"));
    let by_sandboxes = |case: &Case| freed(case.plan(Occasion::Gc(Some(&of_sandboxes))));
    assert_eq!(by_sandboxes(&case), Ok(vec![3, 5, 6]), "4 may be reserved");
    let cache = |it: &mut Case| _ = it.observation.cache.insert(id(4), Cached::default());
    assert_eq!(
        by_sandboxes(&case.clone().with(cache)),
        Ok(vec![3, 4, 5, 6])
    );
    assert_eq!(gc(&case, None), Ok(vec![3, 6]));
    assert_eq!(gc(&case, Some(&[])), Ok(vec![3, 4, 5, 6]));
    assert_eq!(gc(&case, Some(&[3, 4])), Ok(vec![5, 6]));
    assert_eq!(
        gc(
            &case.clone().with(|it| it.reclaim = Reclaim::Reboot),
            Some(&[])
        ),
        Ok(vec![6])
    );
    assert_eq!(gc(&shared(case.clone()), Some(&[])), Ok(vec![]));
    assert_eq!(
        gc(&case.clone().unsurveyed(), Some(&[])),
        Err(Need::Survey.into())
    );
    assert_eq!(
        gc(&case.clone().removed(5), Some(&[])),
        Ok(vec![3, 4, 6]),
        "a hold is no lease"
    );

    let seen = Case::up_to(3).live(&[2, 3]).removed(3).settled().emptied();
    assert_eq!(
        gc(
            &seen.with(|it| it.at(2).directory = Some(ELSEWHERE)),
            Some(&[])
        ),
        Ok(vec![])
    );
    let newer = case.plan_with(
        Some(Ledger::default()),
        &case.ledger(),
        Occasion::Gc(Some(&list(&[]))),
    );
    assert_eq!(
        freed(newer),
        Ok(vec![]),
        "the list cannot know what was leased since"
    );
}

#[test]
fn the_gc_command_goes_by_a_list_only_for_old_leases_and_where_it_can_see() {
    let (none, four) = (list(&[2]), list(&[2, 3, 4]));
    let gc = |case: &Case, keep, force| freed(case.plan(command(keep, force)));
    let case = by_operator(one_of_each());
    assert_eq!(gc(&case, None, false), Ok(vec![3, 6]));
    assert_eq!(gc(&case, Some(&four), false), Ok(vec![3, 5, 6]));
    let young = case
        .clone()
        .with(|it| _ = it.contents.files.insert(ip(4), File::Lease(id(4), file(2))));
    assert_eq!(gc(&young, Some(&none), false), Ok(vec![3, 5, 6]));

    let (denied, shared) = (case.clone().finding(closed()), shared(case));
    assert_eq!(
        gc(&denied, Some(&none), false),
        objected(Objection::MayBeLive)
    );
    assert_eq!(gc(&denied, Some(&four), false), Ok(vec![3, 5, 6]));
    assert_eq!(gc(&denied, Some(&none), true), Ok(vec![3, 4, 5, 6]));
    assert_eq!(
        gc(&shared, Some(&none), false),
        objected(Objection::SharedFilesystem)
    );
    assert_eq!(gc(&shared, Some(&none), true), Ok(vec![3, 4, 5]));
}

#[test]
fn the_gc_command_does_not_go_by_a_list_that_names_no_live_lease() {
    let gc = |case: &Case, hosts, force| freed(case.plan(command(Some(&list(hosts)), force)));
    let case = by_operator(one_of_each().live(&[8]));
    assert_eq!(gc(&case, &[9], false), objected(Objection::OtherIds));
    assert_eq!(gc(&case, &[3, 4], false), objected(Objection::OtherIds));
    assert_eq!(gc(&case, &[9], true), Ok(vec![3, 4, 5, 6]));
    assert_eq!(gc(&case, &[8], false), Ok(vec![3, 4, 5, 6]));
    // Only pods on the host's network may be running.
    let only_leaks = by_operator(Case::up_to(9).by_host_local(4));
    assert_eq!(gc(&only_leaks, &[9], false), Ok(vec![4]));
}

#[test]
fn release_needs_force_for_what_is_or_may_be_live() {
    let case = by_operator(one_of_each().running(20, &[8]));
    let denied = case.clone().finding(closed());
    let no_links = (case.clone()).with(|case| case.surveyed().saw_all_links = false);
    let seen = Case::up_to(3).live(&[2, 3]).removed(3).settled().emptied();
    let out_of_sight = seen.clone().with(|it| it.at(2).directory = Some(ELSEWHERE));
    let rows = [
        (&case, 2, objected(Objection::Live), Ok(vec![2])),
        (&case, 3, Ok(vec![3]), Ok(vec![3])),
        (&case, 4, Ok(vec![4]), Ok(vec![4])),
        (&denied, 4, objected(Objection::MayBeLive), Ok(vec![4])),
        (&no_links, 4, objected(Objection::MayBeLive), Ok(vec![4])),
        (&case, 5, objected(Objection::MayBeLive), Ok(vec![5])),
        (
            &case,
            7,
            objected(Objection::Obstacle),
            objected(Objection::Obstacle),
        ),
        (
            &case,
            8,
            objected(Objection::Unleased),
            objected(Objection::Unleased),
        ),
        (
            &case.clone().settled().emptied().finding(closed()),
            8,
            objected(Objection::Live),
            Ok(vec![8]),
        ),
        (
            &case,
            9,
            objected(Objection::Changed),
            objected(Objection::Changed),
        ),
        (&out_of_sight, 3, objected(Objection::Live), Ok(vec![2, 3])),
        (&seen, 2, Ok(vec![2]), Ok(vec![2])),
    ];
    for (case, host, plain, forced) in rows {
        assert_eq!(
            [false, true].map(|it| freed(case.plan(release(host, it)))),
            [plain, forced],
            "{host}"
        );
    }
    let newer = case.plan_with(Some(Ledger::default()), &case.ledger(), release(3, true));
    assert_eq!(freed(newer), objected(Objection::Changed));
}

#[test]
fn each_freeing_has_its_reason_and_cause_and_asks_for_a_survey_unless_it_is_proved() {
    let told = |case: &Case, occasion: Occasion<'_>| {
        let plan = case.plan(occasion);
        let asks = |change: &Change| {
            change
                .writes
                .iter()
                .any(|it| matches!(it, Write::AskForSurvey(_)))
        };
        let lines = plan.changes.iter().zip(story(&plan.changes));
        let cause = |change: &Change| change.event.as_ref()?.cause;
        Vec::from_iter(lines.map(|(it, line)| format!("{line}; {:?}; {}", cause(it), asks(it))))
    };
    let case = one_of_each()
        .dead(&[8])
        .with(|it| it.record(8).boot = boot("then"));
    let case = case
        .unseen(&[9])
        .with(|it| it.record(9).is_marked_dead = true);
    assert_eq!(
        told(&case, Occasion::Gc(Some(&list(&[4])))),
        [
            "Reclaim [3] GC: its network namespace /run/netns/3 is gone; Some(NamespaceGone); false",
            "Reclaim [5] GC: the runtime does not list it; Some(Unlisted); true",
            "Reclaim [6] GC: the lease file names no owner; Some(NoOwner); false",
            "Reclaim [8] GC: leased before the last reboot; Some(Reboot); false",
            "Reclaim [9] GC: a command marked it as dead; Some(Unlisted); true",
        ]
    );
    assert_eq!(
        told(&case, command(Some(&list(&[2, 4])), false))[..2],
        [
            "Reclaim [3] podlease gc: its network namespace /run/netns/3 is gone; Some(NamespaceGone); false",
            "Reclaim [5] podlease gc --keep: its sandbox is not listed; Some(Unlisted); true",
        ]
    );
    assert_eq!(
        told(&case, release(3, false)),
        ["Release [3] podlease release; None; true"]
    );
    assert_eq!(
        told(&case, release(2, true)),
        ["Release [2] podlease release --force; None; true"]
    );
    assert_eq!(
        told(&case, Occasion::Del(&id(2))),
        ["Release [2] DEL; None; false"]
    );
    assert_eq!(
        told(&case, Occasion::Del(&id(4))),
        ["Release [4] DEL; None; true"]
    );
}

#[test]
fn only_the_runtime_removes_host_ports_and_nothing_is_freed_before() {
    let case = |ports| Case::up_to(9).dead(&[2, 3]).with_ports(2, ports);
    let open = || case(HostPorts::Open);
    let mut node = namespace(7, &[]);
    node.sandbox.as_mut().unwrap().identity = HERE.network();
    let sibling = |case: Case, container: &str| {
        let owner = AttachmentId::new(container, "net1").unwrap();
        case.with(|it| _ = it.contents.files.insert(ip(5), File::Lease(owner, file(1))))
            .running(8, &[5])
    };
    let elsewhere = |pids| {
        open().with(|it| {
            it.surveyed().recorder = Some(Recorder {
                pids,
                network: 2,
                network_id: Some(2),
            })
        })
    };
    let gc = |case: &Case| {
        let plan = case.plan(Occasion::Gc(Some(&list(&[]))));
        let is_marked = case
            .clone()
            .after(&plan)
            .ledger()
            .each_attachment()
            .any(|it| it.is_marked_dead);
        (plan.kept.len(), is_marked, freed(plan))
    };
    let marked = |case: Case| case.with(|case| case.record(2).is_marked_dead = true);
    let removes = || (0, false, Err(Need::RemovePorts(vec![id(2)]).into()));
    assert_rows(
        gc,
        [
            ("open", open(), removes()),
            ("removed", case(HostPorts::None), (0, false, Ok(vec![2, 3]))),
            (
                "gone with the boot",
                open().with(|it| it.record(2).boot = boot("then")),
                (0, false, Ok(vec![2, 3])),
            ),
            (
                "stuck",
                case(HostPorts::Stuck("no".to_owned())),
                (1, false, Ok(vec![])),
            ),
            ("a command", by_operator(open()), (1, true, Ok(vec![]))),
            (
                "another network namespace",
                marked(elsewhere(1).finding(node)),
                (1, true, Ok(vec![])),
            ),
            (
                "its container runs",
                sibling(open(), "2"),
                (1, false, Ok(vec![])),
            ),
            ("a container", marked(elsewhere(2)), (1, true, Ok(vec![]))),
            ("another node's", elsewhere(2), (0, false, Ok(vec![]))),
            ("the node's successor", elsewhere(1), removes()),
            (
                "another PID namespace",
                open().with(|it| it.surveyed().recorder = Some(Recorder { pids: 2, ..HERE })),
                removes(),
            ),
            ("another runs", sibling(open(), "5"), removes()),
        ],
    );
    assert_eq!(
        hosts(
            open()
                .removed(2)
                .removed(3)
                .plan(Occasion::Look)
                .left
                .keys()
        ),
        [2, 3]
    );
}

#[test]
fn a_command_marks_a_lease_once_and_only_force_removes_its_file() {
    let case = by_operator(
        Case::up_to(9)
            .by_host_local(2)
            .with_ports(2, HostPorts::Open),
    );
    let marked = case.clone().after(&case.plan(release(2, false)));
    assert_eq!(
        (marked.verdict(2), marked.contents.files.len()),
        (Verdict::MarkedDead, 1)
    );
    assert_eq!(marked.plan(release(2, false)).changes, []);
    let forced = marked.clone().after(&marked.plan(release(2, true)));
    assert_eq!(
        (forced.verdict(2), forced.contents.files.len()),
        (Verdict::Unused, 0)
    );
}

#[test]
fn check_compares_the_lease_files_with_the_result() {
    let case = Case::up_to(9)
        .live(&[2, 3, 20])
        .live(&[4])
        .removed(4)
        .live(&[21]);
    let check = |host, previous: Option<&[u8]>| {
        let previous = previous.map(|it| it.iter().copied().map(ip).collect());
        check(
            &case.ledger().entries,
            &case.pool(),
            &id(host),
            previous.as_ref(),
        )
    };
    assert_eq!(check(2, None), Ok(()));
    assert_eq!(check(2, Some(&[2, 3, 99])), Ok(()));
    assert_eq!(check(2, Some(&[2])), Err(Mismatch::NotInResult(ip(3))));
    assert_eq!(check(2, Some(&[2, 3, 5])), Err(Mismatch::NotLeased(ip(5))));
    assert_eq!(check(21, Some(&[])), Err(Mismatch::NotInResult(ip(21))));
    assert_eq!(check(4, None), Err(Mismatch::NoLease));
}
