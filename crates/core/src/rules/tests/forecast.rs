//! What a caller that only looks says of the next ADD.

use super::free::by_operator;
use super::*;

#[test]
fn the_next_refusal_is_that_of_the_runtimes_add_with_no_second_look() {
    let forecast = |case: Case, can_remove_ports| {
        let case = by_operator(case);
        let (ledger, pool) = (case.ledger(), case.pool());
        let mut observation = case.observed(Some(ledger.clone()));
        let refusal = next_refusal(
            &ledger,
            &mut observation,
            case.terms(&pool),
            can_remove_ports,
        );
        assert_eq!(observation, case.observed(Some(ledger)));
        refusal
    };
    let (dead, full) = (|| Case::up_to(2).dead(&[2]), Some(Refusal::Exhausted(0)));
    assert_eq!(forecast(dead(), false), None);
    assert_eq!(forecast(dead().finding(far_end(&[2])), true), full);
    assert_eq!(forecast(dead().with_ports(2, HostPorts::Open), true), None);
    assert_eq!(forecast(dead().with_ports(2, HostPorts::Open), false), full);
}

#[test]
fn host_local_finds_a_set_full_by_its_files_alone() {
    let node = || Case::up_to(2).with(|case| case.sets = vec![(2, 2), (3, 3), (4, 5)]);
    assert_rows(
        |case| full_for_host_local(&case.pool(), &case.plan(Occasion::Look).left),
        [
            ("room in each", node().live(&[4, 20]), None),
            ("stale leases", node().dead(&[4]).dead(&[5]), Some(2)),
            ("the first of two", node().live(&[2, 3]), Some(0)),
            ("a hold", node().live(&[2]).removed(2), None),
        ],
    );
}
