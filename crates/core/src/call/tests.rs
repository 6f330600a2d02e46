//! Which step follows which, also where the model check never comes: other networks, queues and
//! writes that fail.

use std::num::NonZeroUsize;

use super::*;
use crate::cni::{Pod, Starter};
use crate::facts::*;
use crate::pool::{Pool, PoolSpec};
use crate::rules::{Reclaim, Refusal};

fn ip(host: u8) -> IpAddr {
    [10, 0, 0, host].into()
}

/// Runs `test` with the purpose of an ADD on a /24.
fn with_add(is_sticky: bool, test: impl FnOnce(Purpose<'_>)) {
    let subnet = ipnet::IpNet::new(ip(0), 24).unwrap();
    let pool = Pool::new(PoolSpec {
        sets: vec![vec![subnet.into()]],
        ..PoolSpec::default()
    });
    let request = Request {
        owner: AttachmentId::new("new", "eth0").unwrap(),
        pod: Some(Pod {
            namespace: "shop".into(),
            name: "db".into(),
            uid: String::new(),
        }),
        starter: Starter::Kubelet,
        claim: None,
        sandbox: None,
        recorder: None,
        addresses: Vec::new(),
    };
    let terms = Terms {
        pool: &pool.unwrap(),
        reclaim: Reclaim::Auto,
        max_leases: None,
        is_sticky,
        takes_back: is_sticky,
    };
    let occasion = Occasion::Add(&request);
    test(Purpose { terms, occasion });
}

fn part(free: &[u8]) -> Option<Ledger> {
    let extent = Extent::Part {
        free: free.iter().copied().map(ip).collect(),
        is_surveyed: true,
    };
    Some(Ledger {
        extent,
        ..Ledger::default()
    })
}

/// A whole ledger, in which `owner` has a lease that is marked as dead.
fn marked_dead(owner: &AttachmentId) -> Ledger {
    let attachment = Attachment {
        addresses: vec![ip(2)],
        is_marked_dead: true,
        ..Attachment::from_record(
            owner.clone(),
            Record::new(
                Holder::Attachment(owner.clone()),
                Vec::new(),
                Time::default(),
            ),
        )
    };
    let entry = Entry::of(attachment.into(), Some(FileId::default()));
    Ledger {
        entries: [(ip(2), entry)].into(),
        ..Ledger::default()
    }
}

fn choose(call: &mut Call, purpose: Purpose<'_>, host: u8) -> Box<Decision> {
    match call.part_read(purpose, Caller::default(), part(&[host])) {
        Step::Reserve(chosen, decision) if chosen == [ip(host)] => decision,
        _ => panic!("{host} was not chosen"),
    }
}

fn choose_taken(call: &mut Call, purpose: Purpose<'_>, host: u8) -> Step {
    let decision = choose(call, purpose, host);
    call.reserved(decision, &[ip(host)].into())
}

#[test]
fn an_add_chooses_again_and_then_lists_the_network_that_has_its_choices() {
    with_add(false, |add| {
        let mut call = Call::default();
        assert!(matches!(choose_taken(&mut call, add, 2), Step::ReadPart));
        assert!(matches!(
            choose_taken(&mut call, add, 3),
            Step::ListNeighbours
        ));
        assert!(matches!(call.neighbours_listed([ip(9)]), Step::ReadPart));
        assert_eq!(*call.wish(add).leased_elsewhere, [2, 3, 9].map(ip).into());
        assert!(matches!(choose_taken(&mut call, add, 9), Step::Write(_)));
    });
}

#[test]
fn an_add_outlasts_a_whole_burst_of_rivals_but_not_a_disk_on_which_all_is_taken() {
    with_add(false, |add| {
        let mut call = Call::default();
        for first in [0, 10_000] {
            call.locked();
            let settles = |&rival: &u32| {
                let decision = choose(&mut call, add, 2);
                let taken = [IpAddr::V4(rival.into())].into();
                matches!(call.reserved(decision, &taken), Step::Write(_))
            };
            assert_eq!((first..first + 5_000).find(settles), Some(first + 1023));
        }
    });
}

#[test]
fn a_lease_that_cannot_be_written_is_tried_again_once_if_others_were_reclaimed() {
    with_add(false, |add| {
        let write = |call: &mut Call, failed, has_reclaimed| {
            let written = Written {
                failed: [ip(failed)].into(),
                has_reclaimed,
                was_hasty: true,
            };
            let decision = choose(call, add, 2);
            call.written(decision, &written)
        };
        let call = &mut Call::default();
        assert!(matches!(write(call, 3, true), Step::Done(_)));
        assert!(matches!(write(call, 2, false), Step::Unwritten(0)));
        assert!(matches!(write(call, 2, true), Step::Unlock(Errand::Retry)));
        assert!(matches!(write(call, 2, true), Step::Unwritten(0)));
    });
}

#[test]
fn a_refusal_after_a_hasty_look_is_not_final() {
    with_add(false, |add| {
        let refuse = |was_hasty| {
            let mut call = Call::default();
            let mut decision = choose(&mut call, add, 2);
            decision.plan.answer = Answer::Refused(Refusal::Exhausted(0));
            let written = Written {
                was_hasty,
                ..Written::default()
            };
            call.written(decision, &written)
        };
        assert!(matches!(refuse(true), Step::Unlock(Errand::BePatient)));
        assert!(matches!(refuse(false), Step::Done(_)));
    });
}

#[test]
fn only_a_first_adds_refusal_for_want_of_room_stands_for_a_later_call() {
    with_add(false, |add| {
        let mut call = Call::default();
        let mut decision = choose(&mut call, add, 2);
        let identity = Identity {
            inode: 7,
            id: None,
            born: Some(1),
        };
        let found = AtPath {
            namespaces: vec![identity],
            ..AtPath::default()
        };
        call.observation.paths = [("/run/netns/a".to_owned(), Ok(found))].into();
        let bound = || Some(vec![BoundNamespace("/run/netns/a".to_owned(), 7, 1)]);
        for (refusal, holder, grounds) in [
            (Refusal::Exhausted(0), "old", bound()),
            (Refusal::TooManyLeases(NonZeroUsize::MIN), "old", bound()),
            (Refusal::Unavailable(0, ip(2)), "old", None),
            (Refusal::Exhausted(0), "new", None),
        ] {
            decision.plan.answer = Answer::Refused(refusal);
            decision.ledger = marked_dead(&AttachmentId::new(holder, "eth0").unwrap());
            assert_eq!(call.grounds_of_refusal(add, &decision), grounds);
        }
        decision.ledger = marked_dead(&AttachmentId::new("old", "eth0").unwrap());
        let lease = decision.ledger.entries.get_mut(&ip(2)).unwrap();
        *lease = Entry::of(lease.attachment().unwrap().clone().into(), None);
        assert_eq!(call.grounds_of_refusal(add, &decision), None, "a hold");

        let step = call.has_earlier_refusal();
        assert!(matches!(step, Step::Unlock(Errand::ConfirmRefusal)));
        assert!(matches!(call.locked(), Step::CheckQueue));
    });
}

#[test]
fn a_call_that_has_waited_for_anothers_survey_tries_the_shortcut_again() {
    with_add(false, |add| {
        let survey = Errand::Look(Need::Survey, Box::default());
        let waits: [&dyn Fn(&mut Call) -> Step; 2] =
            [&|call| call.queue_checked(add, true), &|call| {
                call.turn_tried(survey.clone(), false)
            }];
        for wait in waits {
            let mut call = Call::default();
            let step = call.part_read(add, Caller::default(), part(&[]));
            assert!(matches!(step, Step::ShareRefusal));
            assert!(matches!(call.has_no_shared_refusal(), Step::CheckQueue));
            assert!(matches!(wait(&mut call), Step::Unlock(Errand::AwaitSurvey)));
            assert!(matches!(call.locked(), Step::ReadPart));
        }
    });
}

#[test]
fn a_whole_read_trusts_the_notes_only_before_a_survey_and_a_del_never_needs_them() {
    with_add(false, |add| {
        let reading = |call: &mut Call, purpose| match call.queue_checked(purpose, false) {
            Step::ReadWhole(reading) => reading,
            _ => panic!("it does not read"),
        };
        let (call, owner) = (
            &mut Call::default(),
            AttachmentId::new("old", "eth0").unwrap(),
        );
        let occasion = Occasion::Del(&owner);
        let del = Purpose { occasion, ..add };
        assert_eq!(reading(call, del), Reading::EvenWithoutNotes);
        assert!(!del.is_first_add(&Ledger::default()));
        assert_eq!(reading(call, add), Reading::TrustingNotes);
        call.observation.survey = Some(Default::default());
        assert_eq!(reading(call, add), Reading::EveryFile);
    });
}

#[test]
fn only_a_sticky_add_survives_a_failed_errand_and_only_once() {
    with_add(false, |add| {
        assert!(!Call::default().survives_failed_errand(add))
    });
    with_add(true, |add| {
        let mut call = Call::having_seen(Observation::default());
        assert!(matches!(call.locked(), Step::CheckQueue));
        assert!(call.wish(add).returning.is_some());
        assert!(call.survives_failed_errand(add));
        assert!(matches!(call.locked(), Step::ReadPart));
        assert!(call.wish(add).returning.is_none());
        assert!(!call.survives_failed_errand(add));
    });
}

#[test]
fn a_sticky_add_that_has_given_up_its_own_address_takes_another() {
    with_add(true, |add| {
        let (mut call, mut ledger) = (Call::default(), part(&[2]).unwrap());
        let news = Remember::Freed(call.wish(add).returning.unwrap(), vec![ip(7)]);
        ledger.rotation.remembered.note(&news);
        let step = call.part_read(add, Caller::default(), Some(ledger.clone()));
        assert!(matches!(step, Step::ShareRefusal));
        call.survives_failed_errand(add);
        let step = call.part_read(add, Caller::default(), Some(ledger));
        assert!(matches!(step, Step::Reserve(chosen, _) if chosen == [ip(2)]));
    });
}

#[test]
fn a_call_reads_on_under_the_lock_and_unlocks_to_look_or_to_wait() {
    with_add(false, |add| {
        let step = |purpose, part| Call::default().part_read(purpose, Caller::default(), part);
        let occasion = Occasion::Status;
        let status = Purpose { occasion, ..add };
        assert!(matches!(step(status, part(&[])), Step::CheckQueue));
        let busy = Ledger {
            removing_ports_of: ["new".to_owned()].into(),
            ..part(&[2]).unwrap()
        };
        assert!(matches!(
            step(add, Some(busy)),
            Step::Unlock(Errand::AwaitPorts)
        ));
        let repeat = Ledger {
            entries: marked_dead(&AttachmentId::new("new", "eth0").unwrap()).entries,
            ..part(&[]).unwrap()
        };
        assert!(matches!(
            step(add, Some(repeat)),
            Step::Unlock(Errand::Look(Need::Addresses, _))
        ));
    });
}

#[test]
fn a_survey_and_the_removal_of_leftovers_each_need_their_turn() {
    with_add(false, |add| {
        let owner = AttachmentId::new("old", "eth0").unwrap();
        let (ledger, occasion) = (marked_dead(&owner), Occasion::Gc(None));
        let surveyed = |host_ports, late_del| {
            let cached = Cached {
                host_ports,
                late_del,
                ..Cached::default()
            };
            Observation {
                before: Some(ledger.clone()),
                survey: Some(Default::default()),
                cache: [(owner.clone(), cached)].into(),
                ..Observation::default()
            }
        };
        let rows = [
            (
                Observation::default(),
                Errand::Look(Need::Survey, ledger.clone().into()),
                Errand::AwaitSurvey,
            ),
            (
                surveyed(HostPorts::Open, LateDel::Harmless),
                Errand::RemovePorts(vec![owner.clone()]),
                Errand::AwaitPorts,
            ),
            (
                surveyed(HostPorts::None, LateDel::Harmful(Vec::new())),
                Errand::RemoveResults(vec![owner.clone()]),
                Errand::AwaitPorts,
            ),
        ];
        for (observation, errand, wait) in rows {
            let mut call = Call::having_seen(observation);
            let runtime = Caller {
                is_runtime: true,
                ..Caller::default()
            };
            let step = call.whole_read(Purpose { occasion, ..add }, runtime, ledger.clone());
            assert!(matches!(step, Step::TakeTurn(asked) if asked == errand));
            for (has_turn, expected) in [(true, &errand), (false, &wait)] {
                let step = call.turn_tried(errand.clone(), has_turn);
                assert!(matches!(step, Step::Unlock(next) if next == *expected));
            }
        }
    });
}
