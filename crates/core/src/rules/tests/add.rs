//! Which addresses an ADD gets.

use super::*;

pub const NEW: u8 = 50;

pub fn request(host: u8, addresses: &[u8]) -> Request {
    Request {
        owner: id(host),
        pod: None,
        starter: Starter::Kubelet,
        claim: None,
        sandbox: Some(sandbox(NEW)),
        recorder: None,
        addresses: addresses.iter().copied().map(ip).collect(),
    }
}

/// The hosts that it gets and those that it frees.
pub type Outcome = Result<(Vec<u8>, Vec<u8>), Answer>;

pub fn outcome(plan: Plan) -> Outcome {
    match plan.answer {
        Answer::Leased(addresses) => Ok((hosts(&addresses), hosts(plan.freed.keys()))),
        other => Err(other),
    }
}

pub fn add(case: &Case) -> Outcome {
    outcome(case.plan(Occasion::Add(&request(NEW, &[]))))
}

pub fn gets(leased: &[u8], freed: &[u8]) -> Outcome {
    Ok((leased.to_vec(), freed.to_vec()))
}

pub fn refused(refusal: Refusal) -> Outcome {
    Err(Answer::Refused(refusal))
}

pub fn needs(need: Need) -> Outcome {
    Err(need.into())
}

pub fn doubtful(case: Case, hosts: &[u8]) -> Case {
    hosts
        .iter()
        .fold(case.unseen(hosts), |case, &host| case.removed(host))
}

#[test]
fn it_takes_the_safest_address_there_is() {
    let mut case = doubtful(doubtful(Case::up_to(10), &[2]), &[3]);
    case = case
        .running(20, &[4])
        .beside("other", &[4])
        .finding(island(21, false, &[5]));
    case = case.dead(&[6]).dead(&[7]).dead(&[8]).removed(8).dead(&[30]);
    (case.rotation.resting, case.rotation.has_delay) = (vec![ip(9)], true);
    case = case.with_ports(8, HostPorts::None);
    let mut taken = Vec::new();
    for host in 100.. {
        let plan = case.plan(Occasion::Add(&Request {
            sandbox: None,
            ..request(host, &[])
        }));
        case = case.after(&plan);
        case.rotation.resting.extend((host == 100).then(|| ip(8)));
        match outcome(plan) {
            Ok(got) => taken.push(got),
            refusal => {
                assert_eq!(refusal, refused(Refusal::Exhausted(0)));
                break;
            }
        }
    }
    let (leased, freed): (Vec<_>, Vec<_>) = taken.into_iter().unzip();
    assert_eq!(leased.concat(), [10, 9, 8, 6, 7, 5, 4, 2, 3]);
    assert_eq!(
        freed,
        [&[][..], &[], &[], &[6, 7], &[], &[], &[], &[2], &[3]]
    );
}

#[test]
fn an_address_that_is_up_where_that_does_not_count_comes_before_another_networks() {
    let surveyed = Case::up_to(3).beside("other", &[2]);
    let met = Case::up_to(3).with(|case| case.rotation.leased_elsewhere = [ip(2)].into());
    for case in [surveyed, met] {
        assert_eq!(add(&case), gets(&[3], &[]));
        assert_eq!(add(&case.finding(island(7, false, &[3]))), gets(&[3], &[]));
    }
}

#[test]
fn stale_leases_are_freed_2000_at_a_time_until_that_is_enough() {
    let mut case = Case::up_to(2).dead(&[2]).copied(2, 4000);
    for (max_leases, freed) in [(4001, 2000), (2001, 4000)] {
        case.max_leases = max_leases;
        let plan = case.plan(Occasion::Add(&request(NEW, &[])));
        assert_eq!(plan.freed.len(), freed);
    }
}

#[test]
fn an_ended_hold_rests_only_if_there_is_a_delay() {
    let case = Case::up_to(3).dead(&[2]).removed(2);
    assert_eq!(add(&case), gets(&[2], &[]));
    assert_eq!(
        add(&case.with(|it| it.rotation.has_delay = true)),
        gets(&[3], &[])
    );
}

#[test]
fn it_looks_only_as_far_as_could_change_its_answer() {
    let blind = |case: Case| {
        let case = case.unsurveyed().with(|it| it.observation.paths.clear());
        outcome(case.plan_with(None, &case.ledger(), Occasion::Add(&request(NEW, &[]))))
    };
    let blank = Case::up_to(2).with(|it| _ = it.contents.files.insert(ip(2), File::Blank(file(1))));
    assert_eq!(blind(Case::up_to(2)), needs(Need::Survey));
    assert_eq!(blind(blank), needs(Need::Survey));
    assert_eq!(blind(Case::up_to(2).live(&[2])), needs(Need::Paths));
    assert_eq!(
        blind(Case::up_to(2).by_host_local(2).dead(&[9])),
        refused(Refusal::Exhausted(0))
    );
    let two_sets = |case: Case| {
        case.with(|it| it.sets = vec![(2, 3), (4, 4)])
            .live(&[4])
            .unsurveyed()
    };
    let made = |count| move |case: &mut Case| case.observation.surveys_made = count;
    let lingering = || Case::up_to(2).dead(&[2]).finding(far_end(&[2]));
    assert_rows(
        add,
        [
            (
                "all present",
                Case::up_to(2).live(&[2]).unsurveyed(),
                refused(Refusal::Exhausted(0)),
            ),
            (
                "one name gone",
                Case::up_to(2).dead(&[2]).unsurveyed(),
                needs(Need::Survey),
            ),
            (
                "too often",
                Case::up_to(2).dead(&[2]).unsurveyed().with(made(6)),
                refused(Refusal::Exhausted(0)),
            ),
            (
                "a hold before the cursor moves",
                two_sets(Case::up_to(2).dead(&[2]).removed(2)),
                needs(Need::Survey),
            ),
            (
                "a lease that is not needed",
                two_sets(Case::up_to(2).dead(&[2])),
                refused(Refusal::Exhausted(1)),
            ),
            ("it may linger", lingering(), needs(Need::PauseAndSurvey)),
            (
                "it did not",
                lingering().with(made(2)),
                refused(Refusal::Exhausted(0)),
            ),
            (
                "it has a name",
                Case::up_to(2).running(7, &[2]),
                refused(Refusal::Exhausted(0)),
            ),
        ],
    );
}

#[test]
fn it_surveys_again_after_another_programs_change() {
    let attempt = |before: Case, surveys_made| {
        let case = Case::up_to(2).with(|it| it.observation.surveys_made = surveys_made);
        let before = Ledger {
            generation: Some(0),
            ..before.ledger()
        };
        let plan = case.plan_with(
            Some(before),
            &case.ledger(),
            Occasion::Add(&request(NEW, &[])),
        );
        assert!(!plan.settles_survey);
        assert_eq!(plan.changes.is_empty(), plan.cursors.is_empty());
        outcome(plan)
    };
    assert_eq!(attempt(Case::up_to(2), 5), needs(Need::Survey));
    assert_eq!(attempt(Case::up_to(2), 6), gets(&[2], &[]));
    assert_eq!(
        attempt(Case::up_to(2).by_host_local(2), 6),
        needs(Need::Survey)
    );
}

#[test]
fn a_survey_stands_only_if_it_was_for_the_whole_ledger_and_the_call_ends_on_it() {
    let (case, new) = (Case::up_to(2), request(NEW, &[]));
    let extent = Extent::Part {
        free: BTreeSet::new(),
        is_surveyed: true,
    };
    let part = Ledger {
        extent,
        ..case.ledger()
    };
    assert_eq!(
        outcome(case.plan_with(Some(part), &case.ledger(), Occasion::Add(&new))),
        needs(Need::Survey)
    );
    let lingering = case.dead(&[2]).finding(far_end(&[2]));
    assert!(!lingering.plan(Occasion::Add(&new)).settles_survey);
}

#[test]
fn a_part_of_the_ledger_serves_only_the_plain_cases() {
    let ask = |case: &Case, free: &[u8], is_surveyed, occasion: Occasion<'_>| {
        let free = free.iter().copied().map(ip).collect();
        let part = Ledger {
            extent: Extent::Part { free, is_surveyed },
            ..case.ledger()
        };
        case.plan_with(Some(part.clone()), &part, occasion).answer
    };
    let (new, asking) = (request(NEW, &[]), request(NEW, &[4]));
    let again = Request {
        sandbox: Some(sandbox(2)),
        ..request(2, &[])
    };
    let (empty, whole) = (Case::up_to(9).unsurveyed(), Answer::Need(Need::WholeLedger));
    assert_eq!(
        ask(&empty, &[3], true, Occasion::Add(&new)),
        Answer::Leased(vec![ip(3)])
    );
    assert_eq!(ask(&empty, &[3], false, Occasion::Add(&new)), whole);
    assert_eq!(ask(&empty, &[], true, Occasion::Add(&new)), whole);
    assert_eq!(
        ask(&empty, &[4], true, Occasion::Add(&asking)),
        Answer::Leased(vec![ip(4)])
    );
    assert_eq!(ask(&empty, &[], true, Occasion::Add(&asking)), whole);
    assert_eq!(ask(&empty, &[3], true, Occasion::Status), Answer::Done);
    assert_eq!(ask(&empty, &[3], false, Occasion::Status), whole);

    let (own, same) = (|| Case::up_to(9).live(&[2]), Answer::Leased(vec![ip(2)]));
    assert_rows(
        |case| ask(case, &[], true, Occasion::Add(&again)),
        [
            (
                "not looked into",
                own().unsurveyed(),
                Need::Addresses.into(),
            ),
            ("present", own(), same.clone()),
            (
                "never had a sandbox",
                own().with(|it| it.record(2).sandbox = None),
                same,
            ),
            ("not at its path", own().emptied(), whole.clone()),
            (
                "shared",
                own().with(|it| it.record(2).origin = Some(Origin::Shared)),
                whole.clone(),
            ),
            (
                "of another boot",
                own().with(|it| (it.record(2).sandbox, it.record(2).boot) = (None, boot("then"))),
                whole,
            ),
        ],
    );
}

#[test]
fn a_request_is_granted_from_whoever_may_lose_the_address() {
    let asking = |hosts: &'static [u8]| {
        move |case: &Case| outcome(case.plan(Occasion::Add(&request(NEW, hosts))))
    };
    let (node, taken) = (
        || Case::up_to(9).dead(&[2]),
        || refused(Refusal::Unavailable(0, ip(4))),
    );
    assert_rows(
        asking(&[4]),
        [
            ("free", node(), gets(&[4], &[])),
            ("stale", node().dead(&[4, 5]), gets(&[4], &[4, 5])),
            ("live", node().live(&[4]), taken()),
            ("up", node().running(7, &[4]), taken()),
            (
                "up where it does not count",
                node().finding(island(7, false, &[4])),
                gets(&[4], &[]),
            ),
            (
                "another network's",
                node().running(7, &[4]).beside("other", &[4]),
                gets(&[4], &[]),
            ),
            ("doubtful", doubtful(node(), &[3, 4]), gets(&[4], &[4])),
            (
                "the gateway's neighbour",
                node().with(|it| it.sets = vec![(1, 9)]),
                gets(&[4], &[]),
            ),
        ],
    );
    assert_eq!(
        asking(&[1])(&node().with(|it| it.sets = vec![(1, 9)])),
        refused(Refusal::Gateway(0, ip(1)))
    );
    assert_eq!(
        asking(&[4, 5, 99])(&node()),
        refused(Refusal::Unplaced(vec![ip(5), ip(99)]))
    );
    assert_eq!(
        asking(&[2, 99])(&node()),
        refused(Refusal::Unavailable(0, ip(2))),
        "it was bound to fail"
    );
}

#[test]
fn a_doubtful_hold_goes_only_if_the_whole_call_succeeds_and_one_serves_all_sets() {
    let case = Case::up_to(2).with(|it| it.sets = vec![(2, 2), (3, 4)]);
    let full = doubtful(case.clone(), &[2]).live(&[3]).live(&[4]);
    let plan = full.plan(Occasion::Add(&request(NEW, &[])));
    assert_eq!((writes(&plan), &plan.cursors), (vec![], &vec![(0, ip(2))]));
    assert_eq!(
        add(&doubtful(doubtful(case, &[2, 4]), &[3])),
        gets(&[2, 4], &[2, 4])
    );
}

#[test]
fn max_leases_is_kept_by_freeing_the_stale_and_then_as_few_doubtful_as_will_do() {
    let most = |max, case: Case| case.with(|it| it.max_leases = max);
    let too_many = |max| refused(Refusal::TooManyLeases(NonZeroUsize::new(max).unwrap()));
    let node = || Case::up_to(9).live(&[2]);
    assert_rows(
        add,
        [
            ("room", most(3, node().dead(&[3])), gets(&[4], &[])),
            ("stale", most(2, node().dead(&[3])), gets(&[3], &[3])),
            ("live", most(1, node().dead(&[3])), too_many(1)),
            (
                "doubtful",
                most(3, doubtful(doubtful(node(), &[3]), &[4])),
                gets(&[5], &[3]),
            ),
            (
                "two doubtful",
                most(2, doubtful(doubtful(node(), &[3]), &[4])),
                gets(&[5], &[3, 4]),
            ),
            (
                "too few doubtful",
                most(1, doubtful(node(), &[3])),
                too_many(1),
            ),
            (
                "half doubtful",
                most(2, node().unseen(&[3, 4]).removed(4)),
                too_many(2),
            ),
        ],
    );
}

#[test]
fn host_ports_are_removed_only_when_their_address_is_needed() {
    let stuck = || HostPorts::Stuck("no".to_owned());
    let case = || {
        Case::up_to(3)
            .dead(&[2])
            .with_ports(2, HostPorts::Open)
            .dead(&[3])
    };
    let held = || doubtful(Case::up_to(2), &[2]);
    assert_rows(
        add,
        [
            ("another has none", case(), gets(&[3], &[3])),
            (
                "one at a time",
                case().with_ports(3, HostPorts::Open),
                needs(Need::RemovePorts(vec![id(2)])),
            ),
            (
                "the next",
                case().with_ports(2, stuck()).with_ports(3, HostPorts::Open),
                needs(Need::RemovePorts(vec![id(3)])),
            ),
            (
                "all stuck",
                case().with_ports(2, stuck()).with_ports(3, stuck()),
                refused(Refusal::Exhausted(0)),
            ),
            (
                "doubtful",
                held().with_ports(2, HostPorts::Open),
                needs(Need::RemovePorts(vec![id(2)])),
            ),
            (
                "doubtful and stuck",
                held().with_ports(2, stuck()),
                refused(Refusal::Exhausted(0)),
            ),
        ],
    );
    let case = case().with_ports(3, HostPorts::Open);
    let status = case.plan(Occasion::Status);
    assert_eq!((&status.answer, writes(&status)), (&Answer::Done, vec![]));
    let busy = Ledger {
        removing_ports_of: [NEW.to_string()].into(),
        ..case.ledger()
    };
    assert_eq!(
        outcome(case.plan_with(None, &busy, Occasion::Add(&request(NEW, &[])))),
        needs(Need::AwaitPorts)
    );
}

#[test]
fn a_repeat_gets_its_addresses_again_unless_one_is_up() {
    let again = |case: &Case| outcome(case.plan(Occasion::Add(&request(2, &[]))));
    let own = || {
        Case::up_to(2)
            .with(|it| it.sets = vec![(4, 5), (2, 3)])
            .dead(&[2, 4])
    };
    let duplicate = |set, host, at| {
        refused(Refusal::Duplicate(
            set,
            ip(host),
            namespace(at, &[]).place(),
        ))
    };
    assert_rows(
        again,
        [
            ("down", own(), gets(&[4, 2], &[])),
            (
                "its old sandbox runs",
                own().running(2, &[]),
                duplicate(0, 4, 2),
            ),
            ("not surveyed", own().unsurveyed(), needs(Need::Survey)),
            (
                "over the limit",
                own().with(|it| it.max_leases = 1),
                gets(&[4, 2], &[]),
            ),
            ("up", own().running(7, &[2, 4]), duplicate(0, 4, 7)),
            (
                "up where it does not count",
                own().finding(island(7, false, &[2])),
                gets(&[4, 2], &[]),
            ),
            (
                "up for another network",
                own().running(7, &[2]).beside("other", &[2]),
                gets(&[4, 2], &[]),
            ),
            (
                "up in its old sandbox",
                own()
                    .finding(island(2, false, &[2]))
                    .with(|it| it.noted(2).identity.id = None)
                    .beside("other", &[2]),
                duplicate(1, 2, 2),
            ),
            (
                "up in its new one",
                own().finding(island(NEW, false, &[2])),
                duplicate(1, 2, NEW),
            ),
            (
                "a further set is full",
                own().with(|it| it.sets.push((6, 6))).live(&[6]),
                refused(Refusal::Exhausted(2)),
            ),
        ],
    );
    let other = outcome(own().plan(Occasion::Add(&request(2, &[3]))));
    assert_eq!(other, gets(&[4, 3], &[]));
    assert_eq!(
        outcome(own().plan(Occasion::Add(&request(2, &[2])))),
        gets(&[4, 2], &[])
    );
}

#[test]
fn lease_files_are_written_before_the_note_that_names_them() {
    let case = Case::up_to(2).with(|it| it.sets = vec![(2, 2), (3, 3), (4, 4)]);
    let case = case.live(&[2, 3, 9]).removed(3).removed(9).settled();
    let plan = case.plan(Occasion::Add(&Request {
        sandbox: None,
        ..request(2, &[])
    }));
    assert_eq!(
        writes(&plan)[..3],
        [
            Write::CreateLease(ip(3), id(2)),
            Write::CreateLease(ip(4), id(2)),
            Write::RenewLease(ip(2), id(2)),
        ]
    );
    assert_eq!(story(&plan.changes), ["Lease [2, 3, 4] repeated ADD"]);
    assert_eq!((plan.attachments, &plan.cursors), (1, &vec![(2, ip(4))]));
    let mut case = case.after(&plan);
    let record = case.record(2);
    assert_eq!(
        Vec::from_iter(record.noted.iter().map(|it| it.file.is_some())),
        [true, true, true, false]
    );
    assert_eq!((record.since.millis(), record.origin), (1, None));
    assert_eq!(
        record.sandbox,
        Some(Sandbox::sign_of_life(sandbox(2).path, sandbox(2).identity))
    );
}

#[test]
fn a_new_lease_is_noted_as_shared_if_its_address_may_be_in_use() {
    let noted = |case: &Case| {
        let plan = case.plan(Occasion::Add(&request(NEW, &[])));
        (
            plan.attachments,
            case.clone().after(&plan).record(NEW).origin,
        )
    };
    assert_rows(
        noted,
        [
            ("free", Case::up_to(3).live(&[2]), (2, None)),
            ("proved", Case::up_to(2).dead(&[2]), (1, None)),
            (
                "doubtful",
                doubtful(Case::up_to(2), &[2]),
                (1, Some(Origin::Shared)),
            ),
            (
                "another network's",
                Case::up_to(2).running(7, &[2]).beside("other", &[2]),
                (1, Some(Origin::Shared)),
            ),
        ],
    );
}

#[test]
fn a_lease_with_a_bare_id_passes_to_the_interface_that_asks() {
    let bare = id(2).without_ifname();
    let case = Case::up_to(2).with(|it| {
        _ = it
            .contents
            .files
            .insert(ip(2), File::Lease(bare.clone(), file(1)))
    });
    let writes = writes(&case.plan(Occasion::Add(&request(2, &[]))));
    assert_eq!(writes.first(), Some(&Write::RenewLease(ip(2), id(2))));
    assert_eq!(writes.last(), Some(&Write::RemoveNote(Name::of(&bare))));
}
