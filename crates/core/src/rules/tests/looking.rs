//! What a caller must look at, and what it may overlook.

use super::free::by_operator;
use super::*;

#[test]
fn the_cache_is_left_unread_only_by_the_runtime_and_for_a_running_pod() {
    let live = || Case::up_to(2).live(&[2]);
    let is_read = |case: &Case| {
        let ledger = case.ledger();
        needs_cache(ledger.each_attachment().next().unwrap(), &case.observation)
    };
    assert_rows(
        is_read,
        [
            ("running", live(), false),
            ("by a command", by_operator(live()), true),
            ("gone", live().emptied(), true),
            ("host-local's", Case::up_to(2).by_host_local(2), true),
            (
                "of an earlier boot",
                live().with(|case| case.record(2).boot = boot("then")),
                true,
            ),
        ],
    );
}

#[test]
fn a_rootless_caller_overlooks_only_the_closed_namespaces_that_have_no_name() {
    let nameless = |addresses| Namespace {
        has_name: false,
        addresses,
        ..closed()
    };
    let survey = |was_covered, namespace| Survey {
        was_covered,
        namespaces: vec![closed(), far_end(&[2]), namespace],
        ..Survey::default()
    };
    let mut excused = survey(true, nameless(None));
    excuse_for_rootless(&mut excused);
    assert_eq!(excused, survey(false, nameless(Some(Vec::new()))));
}
