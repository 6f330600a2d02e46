//! Leases that have claims.

use std::collections::BTreeMap;

use podlease_report::AddressSpace;

use super::add::{NEW, doubtful, gets, outcome, refused, request};
use super::*;

fn note(nonce: u64) -> ClaimNote {
    ClaimNote {
        space: AddressSpace::default(),
        nonce: Nonce(nonce),
        is_sticky: false,
    }
}

/// Gives the attachment of host 2 the nonce 10.
fn claimed(case: Case) -> Case {
    case.with(|case| case.record(2).claim = Some(note(10).into()))
}

/// Makes the attachment of host 2 one of a `perNode` share.
fn in_share(case: Case) -> Case {
    let division = r#"[{"range":["10.0.0.0","10.0.15.255"],"cluster":"10.244.0.0/16"}]"#;
    case.with(|case| case.record(2).divisions = serde_json::from_str(division).unwrap())
}

fn tombstones(plan: &Plan) -> Vec<(AttachmentId, Nonce)> {
    let tombstone = |write| match write {
        Write::Tombstone(owner, nonce) => Some((owner, nonce)),
        _ => None,
    };
    writes(plan).into_iter().filter_map(tombstone).collect()
}

/// What a claim with this nonce says of the attachment of host 2.
fn lost(nonce: u64, hosts: &[u8]) -> Attachment {
    let record = Case::up_to(9).dead(&[2]).record(2).clone();
    Attachment {
        addresses: hosts.iter().copied().map(ip).collect(),
        claim: Some(note(nonce).into()),
        ..Attachment::from_record(id(2), record)
    }
}

/// The hosts that the attachment of host 2 leases afterwards, and its nonce. `None` if nothing is restored.
fn restore(case: &Case, lost: &[Attachment]) -> Option<(Vec<u8>, Option<Nonce>)> {
    let plan = case.plan(Occasion::Restore(lost));
    let is_restored = |line: &String| line.ends_with("restored from its claim");
    story(&plan.changes).into_iter().find(is_restored)?;
    let mut entries = case.clone().after(&plan).ledger().entries;
    entries.retain(|_, entry| entry.file().is_some() && entry.owner() == Some(&id(2)));
    let attachment = attachment_of(&entries, &id(2)).unwrap();
    assert_eq!(
        attachment.origin, None,
        "its sandbox can still prove its death"
    );
    Some((hosts(entries.keys()), attachment.nonce()))
}

#[test]
fn a_return_frees_what_is_ended_or_stale() {
    let node = || Case::up_to(9);
    let freed_by = |tombstone: u64| {
        move |case: &Case| {
            let ended = BTreeMap::from([(id(2), Nonce(tombstone))]);
            hosts(case.plan(Occasion::Return(&ended)).freed.keys())
        }
    };
    assert_rows(
        freed_by(10),
        [
            ("ended", claimed(node().live(&[2]).live(&[3])), vec![2]),
            (
                "with open ports",
                claimed(node().live(&[2])).with_ports(2, HostPorts::Open),
                vec![2],
            ),
            ("it has no claim", node().live(&[2]), vec![]),
            ("made without one", in_share(node().live(&[2])), vec![]),
            ("that, and stale", in_share(node().dead(&[2])), vec![2]),
        ],
    );
    assert_rows(
        freed_by(9),
        [
            ("a later ADD", claimed(node().live(&[2])), vec![]),
            ("unseen", claimed(node().unseen(&[2])), vec![]),
            ("stale", claimed(node().dead(&[2]).dead(&[3])), vec![2]),
        ],
    );
}

#[test]
fn only_evidence_or_someones_word_leaves_a_tombstone() {
    let (owner, add) = (id(2), request(NEW, &[]));
    let (nobody, ended) = (List::from_iter([]), BTreeMap::from([(id(2), Nonce(11))]));
    let release = Occasion::Release {
        address: ip(2),
        force: true,
    };
    let node = || Case::up_to(2);
    let rows = [
        ("DEL", node().live(&[2]), Occasion::Del(&owner), true),
        ("stale", node().dead(&[2]), Occasion::Add(&add), true),
        (
            "unlisted",
            node().unseen(&[2]),
            Occasion::Gc(Some(&nobody)),
            true,
        ),
        ("operator", node().live(&[2]), release, true),
        ("ended", node().live(&[2]), Occasion::Return(&ended), true),
        (
            "an unused hold",
            node().dead(&[2]).removed(2),
            Occasion::Look,
            false,
        ),
        (
            "a hold that is needed",
            doubtful(node(), &[2]),
            Occasion::Add(&add),
            false,
        ),
    ];
    for (name, case, occasion, leaves_one) in rows {
        assert_eq!(
            tombstones(&case.plan(occasion)),
            [],
            "{name}, with no claim"
        );
        let plan = claimed(case).plan(occasion);
        assert!(!plan.left.contains_key(&ip(2)), "{name}");
        let expected = Vec::from_iter(leaves_one.then(|| (id(2), Nonce(10))));
        assert_eq!(tombstones(&plan), expected, "{name}");
    }
}

#[test]
fn a_lease_is_restored_unless_another_is_in_its_place() {
    let node = || Case::up_to(9);
    let restored = |hosts: &[u8]| Some((hosts.to_vec(), Some(Nonce(10))));
    let with_nonce = |nonce| {
        node()
            .live(&[2])
            .with(|case| case.record(2).claim = Some(note(nonce).into()))
    };
    assert_rows(
        |case| restore(case, &[lost(10, &[2, 3])]),
        [
            (
                "the disk is lost",
                node().running(2, &[]),
                restored(&[2, 3]),
            ),
            (
                "and a survey has held it",
                node().running(2, &[2]).settled(),
                restored(&[2, 3]),
            ),
            (
                "one file is lost",
                claimed(node().live(&[2, 3])).removed(3),
                restored(&[2, 3]),
            ),
            (
                "the notes are lost",
                node().by_host_local(2),
                restored(&[2, 3]),
            ),
            ("another has one address", node().live(&[3]), restored(&[2])),
            ("nothing is lost", claimed(node().live(&[2, 3])), None),
            ("a later ADD has a lease", with_nonce(11), None),
            ("an earlier one has", with_nonce(9), restored(&[2, 3])),
        ],
    );
}

#[test]
fn an_add_does_not_put_its_nonce_on_the_lease_of_a_later_one() {
    let add = |case: &Case, nonce: Option<u64>| {
        let request = Request {
            claim: nonce.map(note),
            ..request(2, &[])
        };
        let plan = case.plan(Occasion::Add(&request));
        let noted = case.clone().after(&plan).record(2).claim.clone();
        (outcome(plan), noted.unwrap().nonce.0)
    };
    let case = claimed(Case::up_to(9).dead(&[2]));
    assert_eq!(add(&case, Some(9)), (refused(Refusal::Overtaken), 10));
    assert_eq!(add(&case, Some(10)), (gets(&[2], &[]), 10));
    assert_eq!(add(&case, Some(11)), (gets(&[2], &[]), 11));
    assert_eq!(add(&case, None), (gets(&[2], &[]), 10));
    let rebooted = case.with(|case| case.record(2).boot = boot("then"));
    assert_eq!(add(&rebooted, Some(9)), (gets(&[2], &[]), 9));
}

#[test]
fn of_two_adds_of_one_attachment_the_later_is_restored() {
    let case = Case::up_to(9).running(2, &[]);
    let (earlier, later) = (lost(10, &[2]), lost(11, &[3]));
    for both in [[earlier.clone(), later.clone()], [later, earlier]] {
        assert_eq!(restore(&case, &both), Some((vec![3], Some(Nonce(11)))));
    }
}
