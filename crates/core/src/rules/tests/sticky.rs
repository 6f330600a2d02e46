//! Which address a pod gets under `sticky`, and what is remembered.

use super::add::{NEW, Outcome, gets, outcome, request};
use super::*;

fn key(name: &str) -> PodKey {
    PodKey::of(Some(&pod("shop", name)), &id(NEW)).unwrap()
}

fn sticky() -> Case {
    Case::up_to(5).with(|case| case.is_sticky = true)
}

impl Case {
    fn named(self, host: u8, name: &str) -> Self {
        self.with(|case| case.record(host).pod = Some(pod("shop", name)))
    }

    /// The pod had this address until its DEL.
    fn left_by(self, host: u8, name: &str) -> Self {
        let news = Remember::Freed(key(name), vec![ip(host)]);
        self.with(|case| _ = case.rotation.remembered.note(&news))
    }
}

fn add_db(case: &Case) -> Plan {
    case.plan(Occasion::Add(&Request {
        pod: Some(pod("shop", "db")),
        ..request(NEW, &[])
    }))
}

fn db_gets(case: &Case) -> Outcome {
    outcome(add_db(case))
}

fn news(plan: &Plan) -> Vec<Remember> {
    let news = |write| match write {
        Write::Remember(news) => Some(news),
        _ => None,
    };
    writes(plan).into_iter().filter_map(news).collect()
}

#[test]
fn a_pod_gets_the_address_that_it_last_had_unless_that_may_be_in_use() {
    let deleted = || sticky().left_by(4, "db");
    let leaked = || sticky().dead(&[4]).named(4, "db");
    let with_others = |case: Case| case.dead(&[3]).named(3, "web").dead(&[5]);
    assert_rows(
        db_gets,
        [
            ("it is new", sticky(), gets(&[2], &[])),
            ("after a DEL", deleted(), gets(&[4], &[])),
            (
                "without resting",
                deleted().with(|case| case.rotation.resting = vec![ip(4)]),
                gets(&[4], &[]),
            ),
            ("after a leak", leaked(), gets(&[4], &[4])),
            (
                "which frees the other named pods'",
                with_others(leaked()),
                gets(&[4], &[3, 4]),
            ),
            ("as a DEL does not", with_others(deleted()), gets(&[4], &[])),
            (
                "the later of two leaks",
                (leaked().dead(&[3]).named(3, "db"))
                    .with(|case| case.record(3).since = Time::from_millis(2)),
                gets(&[3], &[3, 4]),
            ),
            (
                "its earlier sandbox runs",
                with_others(leaked()).running(4, &[]),
                gets(&[2], &[]),
            ),
            (
                "another pod has had it since",
                deleted().dead(&[4]).named(4, "web"),
                gets(&[2], &[]),
            ),
            ("it is up", deleted().running(7, &[4]), gets(&[2], &[])),
            (
                "another network leases it",
                deleted().beside("other", &[4]),
                gets(&[2], &[]),
            ),
            (
                "it has left the pool",
                sticky().left_by(20, "db"),
                gets(&[2], &[]),
            ),
            (
                "the network is not sticky",
                leaked().with(|case| case.is_sticky = false),
                gets(&[2], &[]),
            ),
        ],
    );
    assert_eq!(add_db(&deleted()).cursors, []);
}

#[test]
fn another_pods_address_is_taken_last_and_the_longest_free_first() {
    let case = || sticky().left_by(20, "old").left_by(3, "a").left_by(2, "b");
    assert_eq!(db_gets(&case()), gets(&[4], &[]));
    assert_eq!(db_gets(&case().live(&[4]).dead(&[5])), gets(&[3], &[]));
}

#[test]
fn leases_and_their_ends_are_remembered_and_so_are_pods_that_ran_before() {
    let case = sticky().live(&[2]).named(2, "web").live(&[3]);
    let leased = |name, host| Remember::Leased(Some(key(name)), vec![ip(host)]);
    let plan = add_db(&case);
    assert_eq!(news(&plan), [leased("web", 2), leased("db", 4)]);
    let known = case.clone().left_by(5, "web");
    assert_eq!(news(&add_db(&known)), [leased("db", 4)]);

    let del = |case: &Case| news(&case.plan(Occasion::Del(&id(2))));
    assert_eq!(del(&case), [Remember::Freed(key("web"), vec![ip(2)])]);
    let plain = case.with(|case| case.is_sticky = false);
    assert_eq!((news(&add_db(&plain)), del(&plain)), (vec![], vec![]));
}
