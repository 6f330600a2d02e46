//! Leases that were made under another `perNode`.

use super::add::{NEW, add, doubtful, gets, refused, request};
use super::*;
use crate::pool::Span;

/// Hosts 0 to `last`, divided among the nodes.
fn division(last: u8) -> Division {
    Division {
        range: Span::new(ip(0), ip(last)).unwrap(),
        cluster: "10.244.0.0/16".parse().unwrap(),
    }
}

/// A node whose share of hosts 0 to 99 is 2 to 9.
fn node() -> Case {
    Case::up_to(9).with(|case| case.divisions = vec![division(99)])
}

#[test]
fn nothing_is_leased_while_a_pod_may_run_in_an_old_share() {
    let under = |last, host, case: Case| {
        case.with(|case| case.record(host).divisions = vec![division(last)])
    };
    let moved = |host| refused(Refusal::SharesMoved(vec![ip(host)]));
    assert_rows(
        add,
        [
            ("no edit", under(99, 2, node().live(&[2])), gets(&[3], &[])),
            ("live", under(49, 2, node().live(&[2])), moved(2)),
            ("unknown", under(49, 2, node().unseen(&[2])), moved(2)),
            (
                "stale",
                under(49, 3, node().dead(&[3]).dead(&[4])),
                gets(&[2], &[3]),
            ),
            (
                "doubtful",
                under(49, 2, doubtful(node(), &[2])),
                gets(&[3], &[]),
            ),
            (
                "outside the divided range",
                under(249, 200, node().live(&[200])),
                gets(&[2], &[]),
            ),
            (
                "undivided, in the share",
                node().live(&[2]),
                gets(&[3], &[]),
            ),
            ("undivided, in another's", node().live(&[20]), moved(20)),
            (
                "but not seen to run",
                node().by_host_local(20),
                gets(&[2], &[]),
            ),
        ],
    );
    assert!(!node().live(&[20]).plan(Occasion::Look).settles_survey);
}

#[test]
fn a_lease_notes_the_values_under_which_it_was_made() {
    let case = node().with(|case| case.sets.push((10, 19)));
    let plan = case.plan(Occasion::Add(&request(NEW, &[])));
    assert_eq!(case.after(&plan).record(NEW).divisions, [division(99)]);
}

#[test]
fn under_claims_only_a_lease_that_cannot_have_one_is_in_the_way() {
    let node = || node().with(|case| case.space = Some(Default::default()));
    let edited = (node().live(&[20])).with(|case| case.record(20).divisions = vec![division(49)]);
    assert_eq!(add(&edited), gets(&[2], &[]));
    let moved = refused(Refusal::SharesMoved(vec![ip(20)]));
    assert_eq!(add(&node().live(&[20])), moved);
}
