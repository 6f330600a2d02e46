//! Which addresses count as in use.

use super::*;

fn with_uses<T>(case: &Case, read: impl FnOnce(&Uses<'_>) -> T) -> T {
    read(&Uses::of(
        &case.ledger(),
        &case.observed(None),
        &case.pool(),
    ))
}

#[test]
fn an_address_counts_only_in_what_belongs_to_the_node() {
    let node = || Case::up_to(9);
    let user = |change: fn(&mut Namespace)| {
        let mut namespace = island(7, false, &[2]);
        change(&mut namespace);
        node().finding(namespace)
    };
    // 3 is on its link to the node, and 2 on its loopback.
    let mut pod = namespace(3, &[3]);
    pod.addresses.as_mut().unwrap().push(Address {
        ip: ip(2),
        is_connected: false,
    });
    let renumbered = |change: fn(&mut Sandbox)| {
        let mut namespace = island(3, true, &[2]);
        change(namespace.sandbox.as_mut().unwrap());
        node().dead(&[3]).finding(namespace)
    };
    assert_rows(
        |case| with_uses(case, |it| (it.all(ip(2)).len(), it.counting(ip(2)).count())),
        [
            ("nowhere", node().running(7, &[3]), (0, 0)),
            (
                "on the node",
                node().with(|it| it.surveyed().node = vec![ip(2)]),
                (1, 1),
            ),
            ("a user's namespace", user(|_| ()), (1, 0)),
            ("a bound one", user(|it| it.has_name = true), (1, 1)),
            ("a connected one", user(|it| it.is_connected = true), (1, 1)),
            (
                "one that was given a device",
                user(|it| it.nsid = Some(0)),
                (1, 1),
            ),
            ("a pod with another lease", renumbered(|_| ()), (1, 0)),
            (
                "the same, by another path",
                renumbered(|it| it.path.clear()),
                (1, 0),
            ),
            (
                "the same, without an id",
                renumbered(|it| it.identity.id = None),
                (1, 0),
            ),
            (
                "the heir to its inode",
                renumbered(|it| (it.path, it.identity.id) = (String::new(), Some(1))),
                (1, 1),
            ),
            (
                "a pod of an earlier boot",
                renumbered(|_| ()).with(|it| it.record(3).boot = boot("then")),
                (1, 1),
            ),
            (
                "on that pod's link",
                node().dead(&[3]).running(3, &[2, 3]),
                (1, 1),
            ),
            (
                "a pod of host-local's",
                node().by_host_local(3).finding(pod.clone()),
                (1, 0),
            ),
            (
                "a pod of another network's",
                node().beside("other", &[3]).finding(pod.clone()),
                (1, 0),
            ),
            (
                "a dead lease's address there",
                node().dead(&[2]).by_host_local(3).finding(pod.clone()),
                (1, 0),
            ),
            ("a pod with no lease", node().finding(pod.clone()), (1, 1)),
            (
                "the pod's own second address",
                node().dead(&[3, 2]).finding(pod),
                (1, 1),
            ),
        ],
    );
}

#[test]
fn only_the_pools_addresses_and_the_ledgers_are_kept() {
    let case = Case::up_to(2).by_host_local(8).running(7, &[2, 8, 9]);
    let case = case.with(|it| it.surveyed().node = vec![ip(10)]);
    assert_eq!(
        with_uses(&case, |it| hosts(&Vec::from_iter(it.addresses()))),
        [2, 8]
    );
}

#[test]
fn other_networks_leases_explain_as_many_uses_as_there_are_leases() {
    let one = || Case::up_to(2).running(7, &[2]);
    assert_rows(
        |case| with_uses(case, |it| it.explaining_neighbour(ip(2)).map(str::to_owned)),
        [
            ("none", one().beside("a", &[3]), None),
            ("one", one().beside("a", &[2]), Some("a".to_owned())),
            ("too few", one().running(8, &[2]).beside("a", &[2]), None),
            (
                "more",
                one().beside("a", &[2]).beside("b", &[2]),
                Some("a".to_owned()),
            ),
            (
                "the node's",
                Case::up_to(2)
                    .with(|it| it.surveyed().node = vec![ip(2)])
                    .beside("a", &[2]),
                None,
            ),
        ],
    );
}
