//! What the runtime's cache has, or may have, of a pod whose lease would be freed.

use super::add::{NEW, add, gets, needs, refused, request};
use super::free::{by_operator, command, freed, list, objected, release};
use super::*;

fn late_del(late_del: LateDel) -> Cached {
    Cached {
        late_del,
        ..Cached::default()
    }
}

fn harmful() -> Cached {
    late_del(LateDel::Harmful(vec!["result".into()]))
}

fn rebooted(case: Case) -> Case {
    case.with(|case| case.observation.caller.boot = boot("next"))
}

#[test]
fn an_add_reads_and_removes_a_cached_result_before_it_takes_the_address() {
    let dead = |cached: Cached| Case::up_to(2).dead(&[2]).cached(2, cached);
    let removes = || needs(Need::RemoveResults(vec![id(2)]));
    assert_rows(
        add,
        [
            ("harmless", dead(Cached::default()), gets(&[2], &[2])),
            ("harmful", dead(harmful()), removes()),
            ("of an earlier boot", rebooted(dead(harmful())), removes()),
            (
                "not read yet",
                dead(Unread::Postponed.into()),
                needs(Need::Cache(vec![id(2)])),
            ),
            (
                "stuck",
                dead(late_del(LateDel::Stuck("no".to_owned()))),
                refused(Refusal::Exhausted(0)),
            ),
        ],
    );
}

#[test]
fn a_lease_that_stays_says_what_is_in_the_way() {
    let dead = |cached: Cached| Case::up_to(2).dead(&[2]).cached(2, cached);
    let unreadable = || dead(Unread::Failed("no".to_owned()).into());
    let result = || Hindrance::CachedResult("no".to_owned());
    assert_rows(
        |case| case.plan(Occasion::Gc(None)).kept[&id(2)].clone(),
        [
            (
                "its result",
                dead(late_del(LateDel::Stuck("no".to_owned()))),
                result(),
            ),
            (
                "an unreadable cache may show ports",
                unreadable(),
                Hindrance::HostPorts("no".to_owned()),
            ),
            ("which a reboot ends", rebooted(unreadable()), result()),
            (
                "a command does not read on",
                by_operator(dead(Unread::Postponed.into())),
                Hindrance::HostPorts(Unread::Postponed.to_string()),
            ),
        ],
    );
}

#[test]
fn a_result_stays_while_its_pod_runs_and_goes_with_no_del() {
    let live = by_operator(Case::up_to(2).live(&[2]).cached(2, harmful()));
    assert_eq!(freed(live.plan(release(2, true))), Ok(vec![2]));
    let dead = live.emptied();
    assert_eq!(freed(dead.plan(Occasion::Del(&id(2)))), Ok(vec![2]));
    assert_eq!(
        freed(dead.plan(release(2, true))),
        Err(Need::RemoveResults(vec![id(2)]).into())
    );
}

#[test]
fn a_hold_that_ends_costs_its_result_only_in_a_call_that_is_served() {
    let case = Case::up_to(3).dead(&[2]).removed(2).live(&[3]);
    let harmless = case.plan(release(3, false));
    assert_eq!(story(&harmless.changes).len(), 1);

    let case = case.cached(2, harmful());
    for occasion in [Occasion::Look, Occasion::Status] {
        assert_eq!(case.plan(occasion).answer, Answer::Done);
    }
    let refusal = case.plan(release(3, false));
    assert_eq!(refusal.changes, []);
    assert_eq!(freed(refusal), objected(Objection::Live));
    assert_eq!(add(&case), needs(Need::RemoveResults(vec![id(2)])));
    let waiting = Ledger {
        removing_ports_of: [NEW.to_string()].into(),
        ..case.ledger()
    };
    let occasion = Occasion::Add(&request(NEW, &[]));
    let plan = case.plan_with(Some(case.ledger()), &waiting, occasion);
    assert_eq!(plan.answer, Need::AwaitPorts.into());
}

#[test]
fn only_what_the_next_add_could_not_prove_again_is_marked_as_dead() {
    let stuck = |case: Case| case.with_ports(2, HostPorts::Stuck("no".to_owned()));
    let is_marked = |case: &Case, occasion| {
        let plan = case.plan(occasion);
        case.clone().after(&plan).record(2).is_marked_dead
    };
    let (nobody, unknown) = (list(&[]), stuck(Case::up_to(2).unseen(&[2])));
    let stale = stuck(Case::up_to(2).dead(&[2]));
    assert!(is_marked(&unknown, Occasion::Gc(Some(&nobody))));
    assert!(!is_marked(&stale, Occasion::Gc(Some(&nobody))));
    assert!(is_marked(&by_operator(stale), command(None, false)));
}
