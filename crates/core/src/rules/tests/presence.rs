//! The verdict on a lease.

use super::*;

fn cannot_tell(why: Why) -> Verdict {
    Verdict::CannotTell(sandbox(2).path, why)
}

fn absent() -> Verdict {
    Verdict::Absent(sandbox(2).path)
}

fn present(at: u8) -> Verdict {
    Verdict::Present(sandbox(at).path)
}

fn dead(change: impl FnOnce(&mut Case)) -> Case {
    Case::up_to(2).dead(&[2]).with(change)
}

#[test]
fn the_name_is_gone_only_from_the_same_directory() {
    let other_mounts = || Some(MountNamespace::Id(2));
    let of_0_1_0 = |it: &mut Case| {
        (
            it.noted(2).directory,
            it.noted(2).parent,
            it.noted(2).recorder,
        ) = (None, None, None)
    };
    let no_directory = |parent| dead(|it| (it.at(2).directory, it.at(2).parent) = (None, parent));
    let plain_file = || dead(|it| it.at(2).is_plain_file = true);
    assert_rows(
        |it| it.verdict(2),
        [
            ("the same namespace", Case::up_to(2).live(&[2]), present(2)),
            ("nothing", dead(|_| ()), absent()),
            (
                "nothing, from other mounts",
                dead(|it| it.at(2).mounts = other_mounts()),
                absent(),
            ),
            (
                "another namespace",
                dead(|it| it.at(2).namespaces = vec![sandbox(3).identity]),
                absent(),
            ),
            (
                "another directory",
                Case::up_to(2).unseen(&[2]),
                cannot_tell(Why::OtherDirectory),
            ),
            ("the same parent", no_directory(Some(PARENT)), absent()),
            (
                "another parent",
                no_directory(Some(ELSEWHERE)),
                cannot_tell(Why::OtherDirectory),
            ),
            (
                "no parent, then or now",
                no_directory(None).with(|it| it.noted(2).parent = None),
                cannot_tell(Why::OtherDirectory),
            ),
            ("a plain file", plain_file(), absent()),
            (
                "a plain file, from other mounts",
                plain_file().with(|it| it.at(2).mounts = other_mounts()),
                cannot_tell(Why::OtherMounts),
            ),
            (
                "a plain file, without ids",
                plain_file().with(|it| (it.at(2).mounts, it.noted(2).mounts) = (None, None)),
                cannot_tell(Why::OtherMounts),
            ),
            ("0.1.0's note", dead(of_0_1_0), absent()),
            (
                "0.1.0's note, from other mounts",
                dead(of_0_1_0).with(|it| it.at(2).mounts = other_mounts()),
                cannot_tell(Why::OtherDirectory),
            ),
            (
                "a descriptor",
                dead(of_0_1_0).with(|it| it.noted(2).mounts = None),
                cannot_tell(Why::NoLastingName),
            ),
            (
                "an error",
                dead(|it| _ = it.observation.paths.insert(sandbox(2).path, Err(broken()))),
                cannot_tell(Why::Failed(broken())),
            ),
            (
                "not looked at",
                dead(|it| it.observation.paths.clear()),
                Verdict::NotSurveyed,
            ),
            (
                "not surveyed",
                dead(|_| ()).unsurveyed(),
                Verdict::NotSurveyed,
            ),
        ],
    );
}

#[test]
fn a_sandbox_without_its_name_is_absent_only_if_nothing_keeps_it() {
    let alike = |has_name, id, born| {
        let mut other = island(7, has_name, &[]);
        other.sandbox.as_mut().unwrap().identity = Identity {
            inode: 102,
            id,
            born,
        };
        other
    };
    let without_ids =
        || dead(|it| (it.noted(2).identity.id, it.noted(2).identity.born) = (None, Some(1)));
    let from = |pids, network| {
        dead(|it| {
            it.surveyed().recorder = Some(Recorder {
                pids,
                network,
                network_id: Some(network),
            })
        })
    };
    let with_nodes_inode = |has_name, id| {
        let mut other = island(7, has_name, &[]);
        other.sandbox.as_mut().unwrap().identity = Identity {
            id,
            ..HERE.network()
        };
        from(1, 2).finding(other)
    };
    let mut old_node = namespace(7, &[]);
    old_node.sandbox.as_mut().unwrap().identity = HERE.network();
    assert_rows(
        |it| it.verdict(2),
        [
            (
                "a process",
                dead(|_| ()).finding(alike(false, Some(102), None)),
                present(7),
            ),
            (
                "its inode's heir",
                dead(|_| ()).finding(alike(false, Some(5), None)),
                absent(),
            ),
            (
                "bound elsewhere, without ids",
                without_ids().finding(alike(true, None, Some(1))),
                present(7),
            ),
            (
                "a bound heir, without ids",
                without_ids().finding(alike(true, None, Some(2))),
                absent(),
            ),
            (
                "a process, without ids",
                without_ids().finding(alike(false, None, None)),
                cannot_tell(Why::SameInode),
            ),
            (
                "another process, without ids",
                without_ids().finding(island(7, false, &[])),
                absent(),
            ),
            (
                "a covered mount",
                dead(|it| _ = it.surveyed().hidden.insert(102)),
                cannot_tell(Why::Hidden),
            ),
            (
                "another's covered mount",
                dead(|it| _ = it.surveyed().hidden.insert(5)),
                absent(),
            ),
            (
                "a link",
                dead(|_| ()).finding(far_end(&[2])),
                Verdict::InUse(ip(2), Place::at_far_end(0)),
            ),
            (
                "processes denied",
                dead(|it| it.surveyed().saw_all_processes = false),
                cannot_tell(Why::Processes),
            ),
            (
                "links denied",
                dead(|it| it.surveyed().saw_all_links = false),
                cannot_tell(Why::Links),
            ),
            (
                "no /proc",
                dead(|it| it.surveyed().recorder = None),
                cannot_tell(Why::Processes),
            ),
            (
                "another PID namespace",
                from(2, 1),
                cannot_tell(Why::Processes),
            ),
            (
                "the first PID namespace",
                from(Recorder::FIRST_PIDS, 1),
                absent(),
            ),
            (
                "beside the node",
                from(1, 2).finding(old_node),
                cannot_tell(Why::Links),
            ),
            (
                "the heir to the node's inode",
                with_nodes_inode(false, Some(5)),
                absent(),
            ),
            (
                "a pod with it, without ids",
                with_nodes_inode(true, None),
                absent(),
            ),
            (
                "a process with it, without ids",
                with_nodes_inode(false, None),
                cannot_tell(Why::Links),
            ),
            (
                "the node's successor",
                from(1, 2).finding(namespace(7, &[])),
                absent(),
            ),
        ],
    );
}

#[test]
fn a_lease_is_stale_only_on_proof_that_reclaim_accepts() {
    let old = || dead(|it| it.record(2).boot = boot("then"));
    let plant = |file| Case::up_to(2).with(|it| _ = it.contents.files.insert(ip(2), file));
    let spared = |proof, by| Verdict::Spared(Box::new(proof), by);
    let reclaim = |case: Case, reclaim| case.with(|it| it.reclaim = reclaim);
    let cached = |case: Case| {
        let netns = Some(sandbox(7).path);
        case.with(|it| {
            _ = it.observation.cache.insert(
                id(2),
                Cached {
                    netns,
                    ..Cached::default()
                },
            )
        })
    };
    assert_rows(
        |it| it.verdict(2),
        [
            ("an earlier boot", old(), Verdict::EarlierBoot),
            (
                "whatever has its path now",
                old().running(2, &[]),
                Verdict::EarlierBoot,
            ),
            (
                "unless its address is up",
                old().running(7, &[2]),
                Verdict::InUse(ip(2), namespace(7, &[]).place()),
            ),
            (
                "and only after a survey",
                old().unsurveyed(),
                Verdict::NotSurveyed,
            ),
            (
                "a blank file",
                plant(File::Blank(file(1))),
                Verdict::NoOwner,
            ),
            ("a directory", plant(File::Odd), Verdict::NotAFile),
            (
                "an unreadable file",
                plant(File::Unreadable(broken())),
                Verdict::Unreadable(broken()),
            ),
            (
                "host-local's",
                Case::up_to(2).by_host_local(2),
                Verdict::TakenOver,
            ),
            (
                "host-local's, by the cache",
                cached(Case::up_to(2).by_host_local(2).running(7, &[])),
                present(7),
            ),
            (
                "which shows no death",
                cached(
                    Case::up_to(2)
                        .by_host_local(2)
                        .with(|it| *it.at(7) = gone()),
                ),
                Verdict::TakenOver,
            ),
            (
                "and yields to our own note",
                cached(dead(|_| ()).running(7, &[])),
                absent(),
            ),
            (
                "no sandbox",
                dead(|it| it.record(2).sandbox = None),
                Verdict::NoSandbox,
            ),
            (
                "marked dead",
                reclaim(
                    dead(|it| it.record(2).is_marked_dead = true),
                    Reclaim::Never,
                ),
                Verdict::MarkedDead,
            ),
            (
                "and proved too",
                dead(|it| it.record(2).is_marked_dead = true),
                absent(),
            ),
            (
                "but not surveyed",
                dead(|it| (it.record(2).is_marked_dead, it.record(2).sandbox) = (true, None))
                    .unsurveyed(),
                Verdict::NotSurveyed,
            ),
            (
                "never",
                reclaim(old(), Reclaim::Never),
                spared(Verdict::EarlierBoot, Some(Reclaim::Never)),
            ),
            (
                "reboot",
                reclaim(dead(|_| ()), Reclaim::Reboot),
                spared(absent(), Some(Reclaim::Reboot)),
            ),
            (
                "reboot, after one",
                reclaim(old(), Reclaim::Reboot),
                Verdict::EarlierBoot,
            ),
            (
                "never, of the unknown",
                reclaim(Case::up_to(2).by_host_local(2), Reclaim::Never),
                Verdict::TakenOver,
            ),
            (
                "shared",
                dead(|it| it.observation.caller.may_share_filesystem = true),
                spared(absent(), None),
            ),
        ],
    );
}

#[test]
fn any_address_of_an_attachment_keeps_all_of_it() {
    let case = Case::up_to(3).dead(&[2, 3]).finding(far_end(&[3]));
    assert_eq!(case.verdict(2).state(), State::Live);
}

#[test]
fn a_survey_judges_only_what_has_not_changed_since_it_began() {
    let case = Case::up_to(3).dead(&[2]);
    let before = case.ledger();
    let case = case.dead(&[3]);
    let left = case
        .plan_with(Some(before), &case.ledger(), Occasion::Look)
        .left;
    assert_eq!(
        [2, 3].map(|it| left[&ip(it)].verdict.clone()),
        [absent(), Verdict::NotSurveyed]
    );
}

#[test]
fn an_attachments_leases_share_a_verdict_though_one_file_was_touched_during_the_survey() {
    let case = Case::up_to(3).dead(&[2, 3]);
    let mut before = case.ledger();
    let Some(Entry::Lease(touched)) = before.entries.get_mut(&ip(2)) else {
        panic!("it has no lease");
    };
    touched.file = file(0);
    let plan = case.plan_with(Some(before), &case.ledger(), Occasion::Look);
    assert_eq!(plan.left[&ip(2)].verdict, plan.left[&ip(3)].verdict);
}

#[test]
fn usage_counts_addresses_by_set_and_attachments_that_stay() {
    let case = Case::up_to(9).live(&[2, 3, 20]).dead(&[4]).by_host_local(5);
    let case = case.live(&[6]).removed(6).unseen(&[7]).removed(7);
    let left = case.plan(Occasion::Look).left;
    let (sets, outside) = Usage::of(&case.pool(), &left);
    assert_eq!(
        sets,
        [Usage {
            size: 8,
            live: 2,
            stale: 1,
            unknown: 1,
            held: 2
        }]
    );
    assert_eq!((sets[0].used(), sets[0].free(), outside.used()), (6, 2, 1));
    assert_eq!(attachments_staying(&left), 3);
}

#[test]
fn a_holder_is_named_by_its_note_or_else_by_the_runtimes_cache() {
    let cached = Cached {
        pod: Some(pod("shop", "web").into()),
        ..Cached::default()
    };
    let case = Case::up_to(4).live(&[2]).by_host_local(3).by_host_local(4);
    let case = (case.cached(2, cached.clone()).cached(3, cached))
        .with(|case| case.record(2).pod = Some(pod("shop", "db")));
    let left = case.plan(Occasion::Look).left;
    assert_eq!(
        Vec::from_iter(left.values().map(Judged::holder)),
        [
            "pod shop/db, sandbox 2 (eth0)",
            "pod shop/web, sandbox 3 (eth0)",
            "container 4 (eth0)",
        ]
    );
}
