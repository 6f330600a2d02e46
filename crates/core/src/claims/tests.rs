//! What tests/model does not reach: the choice of an address, and the odd cases.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use podlease_report::{AddressSpace, Claim, ClaimHolder, Moment};

use super::*;
use crate::cni::{AttachmentId, Pod, Starter};
use crate::facts::{BootId, ClaimNote, Identity, Nonce, Recorder, Sandbox, Time};
use crate::pool::{Division, Pool, PoolSpec, RangeSpec, Span};
use crate::rules::Reclaim;

const SECOND: Duration = Duration::from_secs(1);

fn ip(host: u16) -> IpAddr {
    let [high, low] = host.to_be_bytes();
    [10, 0, high, low].into()
}

fn moment(millis: u64) -> Moment {
    Moment(Time::from_millis(millis).into())
}

fn space(name: &str) -> AddressSpace {
    AddressSpace::of_network(name)
}

/// Hosts 2 to `last`.
fn pool(last: u16) -> Pool {
    let range = RangeSpec {
        end: Some(ip(last)),
        ..RangeSpec::from("10.0.0.0/16".parse::<ipnet::IpNet>().unwrap())
    };
    let spec = PoolSpec {
        sets: vec![vec![range]],
        space: Some(space("net")),
        ..PoolSpec::default()
    };
    Pool::new(spec).unwrap()
}

fn machine() -> Machine {
    Machine {
        node: "node".to_owned(),
        id: Some("machine".to_owned()),
        boot: Some("now".to_owned()),
    }
}

fn claimant(nonce: u64) -> Claimant {
    Claimant {
        network: "net".to_owned(),
        store: "/store".to_owned(),
        owner: AttachmentId::new("sandbox", "net1").unwrap(),
        pod: Some(Pod {
            namespace: "default".to_owned(),
            name: "web-0".to_owned(),
            uid: "uid".to_owned(),
        }),
        boot: Some(BootId("now".to_owned())),
        note: ClaimNote {
            space: space("net"),
            nonce: Nonce(nonce),
            is_sticky: false,
        },
        evidence: Evidence::default(),
    }
}

fn claim_of(claimant: &Claimant) -> Claim {
    claimant.claim(ip(2), None, &machine(), Time::from_millis(1))
}

/// That of an ADD with the nonce 10, after `change`.
fn holder(change: impl FnOnce(&mut ClaimHolder)) -> ClaimHolder {
    let mut holder = claim_of(&claimant(10)).holder.unwrap();
    change(&mut holder);
    holder
}

fn earlier_boot(holder: &mut ClaimHolder) {
    holder.boot_id = Some("then".to_owned());
}

/// How many addresses the next choice is made from.
fn window(knowledge: &Knowledge, attempts: &Attempts, now: Duration) -> usize {
    let mut size = 0;
    let first = |count| {
        size = count;
        0
    };
    knowledge.choose(&pool(1000).sets()[0], attempts, now, |_| false, first);
    size
}

#[test]
fn the_lowest_open_address_comes_first() {
    let mut knowledge = Knowledge::default();
    let taken = [(ip(2), Taken::Held(None)), (ip(3), Taken::Kept(moment(1)))];
    knowledge.note_list(SECOND, taken.into());
    let choose = |last| {
        let (pool, attempts) = (pool(last), Attempts::default());
        let is_ruled_out = |address| address == ip(4);
        knowledge.choose(&pool.sets()[0], &attempts, SECOND, is_ruled_out, |count| {
            count - 1
        })
    };
    assert_eq!(choose(9), Some(ip(5)));
    assert_eq!(choose(4), None);
}

#[test]
fn each_conflict_doubles_the_window_and_other_adds_share_it_for_a_second() {
    let (mut knowledge, mut attempts) = (Knowledge::default(), Attempts::default());
    let (mut own, mut shared) = (Vec::new(), Vec::new());
    for host in 2..11 {
        knowledge.note_conflict(ip(host), &mut attempts, SECOND);
        own.push(window(&knowledge, &attempts, SECOND * 9));
        shared.push(window(&knowledge, &Attempts::default(), SECOND * 3 / 2));
    }
    assert_eq!(own, [2, 4, 8, 16, 32, 64, 128, 256, 512]);
    assert_eq!(shared, [2, 4, 8, 16, 32, 64, 128, 256, 256]);
    assert_eq!(window(&knowledge, &Attempts::default(), SECOND * 2), 1);

    let (pool, last) = (pool(1000), |count| count - 1);
    let chosen = knowledge.choose(&pool.sets()[0], &attempts, SECOND, |_| false, last);
    assert_eq!(chosen, Some(ip(11 + 511)));
}

#[test]
fn a_conflict_asks_for_a_first_list_and_the_seventeenth_for_a_new_one() {
    let (mut knowledge, now) = (Knowledge::default(), SECOND * 5);
    let first = knowledge.note_conflict(ip(2), &mut Attempts::default(), now);
    assert_eq!(first, Some(Duration::ZERO));

    knowledge.note_list(SECOND, BTreeMap::new());
    let mut attempts = Attempts::default();
    for host in 2..18 {
        assert_eq!(knowledge.note_conflict(ip(host), &mut attempts, now), None);
    }
    assert_eq!(
        knowledge.note_conflict(ip(18), &mut attempts, now),
        Some(now)
    );
    assert_eq!(attempts, Attempts::default());
}

#[test]
fn a_list_lasts_longer_the_more_claims_it_has() {
    assert!(!Knowledge::default().has_list_since(Duration::ZERO));
    assert!(!Knowledge::default().is_outdated(SECOND * 1000));
    for (claims, lifetime) in [(0, 10), (100, 11), (1000, 110)] {
        let mut knowledge = Knowledge::default();
        let taken = (0..claims).map(|host| (ip(host), Taken::Held(None)));
        knowledge.note_list(SECOND, taken.collect());
        assert!(knowledge.has_list_since(SECOND) && !knowledge.has_list_since(SECOND * 2));
        let end = SECOND + SECOND * lifetime;
        assert!(!knowledge.is_outdated(end), "{claims}");
        assert!(
            knowledge.is_outdated(end + Duration::from_millis(1)),
            "{claims}"
        );
    }
}

#[test]
fn the_address_that_has_been_kept_longest_goes_first() {
    let free = |host, since| {
        let claim = Claim {
            holder: None,
            since: moment(since),
            ..claim_of(&claimant(1))
        };
        (ip(host), Taken::from(&claim))
    };
    let held = (ip(3), Taken::from(&claim_of(&claimant(1))));
    let mut knowledge = Knowledge::default();
    let taken = [free(2, 30), held, free(4, 10), free(9, 20), free(10, 1)];
    knowledge.note_list(SECOND, taken.into());
    assert_eq!(knowledge.kept_in(&pool(9).sets()[0]), [4, 9, 2].map(ip));
}

#[test]
fn each_space_loses_only_its_oldest_free_claims() {
    let held = claim_of(&claimant(1));
    let free = |name: &str, count: usize| {
        let newest_first = (0..count as u64).rev().map(|age| Claim {
            network_name: space(name),
            holder: None,
            since: moment(100 + age),
            ..held.clone()
        });
        Vec::from_iter(newest_first)
    };
    let claims = [
        vec![held.clone()],
        free("net", MAX_FREE + 2),
        free("other", MAX_FREE),
    ]
    .concat();
    let excess = excess_of_free(&claims).into_iter();
    assert_eq!(
        Vec::from_iter(excess.map(|claim| (claim.network_name.as_str(), claim.since))),
        [("net", moment(100)), ("net", moment(101))]
    );
}

#[test]
fn a_node_speaks_only_for_its_own_machine() {
    use Standing::*;
    let nameless = Machine {
        id: None,
        ..machine()
    };
    let bootless = Machine {
        boot: None,
        ..machine()
    };
    let of_earlier_boot = |change: fn(&mut ClaimHolder)| {
        let mut holder = holder(earlier_boot);
        change(&mut holder);
        holder
    };
    // Each has its standing with no tombstone, and with one that ends its nonce.
    let rows = [
        ("its own", machine(), holder(|_| ()), [Current, Ended]),
        (
            "an earlier boot",
            machine(),
            holder(earlier_boot),
            [Ended; 2],
        ),
        (
            "another node",
            machine(),
            holder(|holder| holder.node = "other".to_owned()),
            [Foreign; 2],
        ),
        (
            "another machine with the name",
            machine(),
            of_earlier_boot(|holder| holder.machine_id = Some("other".to_owned())),
            [Foreign; 2],
        ),
        (
            "no machine id, this boot",
            nameless.clone(),
            holder(|holder| holder.machine_id = None),
            [Current, Ended],
        ),
        (
            "no machine id, an earlier boot",
            nameless,
            of_earlier_boot(|holder| holder.machine_id = None),
            [Foreign; 2],
        ),
        (
            "the agent's boot id is not the plugin's",
            machine(),
            of_earlier_boot(|holder| holder.agent_boot_id = Some("now".to_owned())),
            [Current, Ended],
        ),
        (
            "it outlasts a boot",
            machine(),
            of_earlier_boot(|holder| holder.outlasts_boot = true),
            [Current, Ended],
        ),
        (
            "it has no boot id",
            machine(),
            holder(|holder| holder.boot_id = None),
            [Current, Ended],
        ),
        (
            "the agent has no boot id",
            bootless,
            holder(earlier_boot),
            [Current, Ended],
        ),
    ];
    for (name, machine, holder, expected) in rows {
        let found = [None, Some(Nonce(10))].map(|tombstone| machine.standing(&holder, tombstone));
        assert_eq!(found, expected, "{name}");
    }
}

#[test]
fn a_tombstone_spares_later_adds_and_ends_a_nonce_that_cannot_be_read() {
    let standing = |holder| machine().standing(&holder, Some(Nonce(9)));
    assert_eq!(standing(holder(|_| ())), Standing::Current);
    assert_eq!(
        standing(holder(|holder| holder.nonce = "x".to_owned())),
        Standing::Ended
    );
}

#[test]
fn an_add_takes_over_only_from_its_own_attachments_earlier_adds() {
    let contest = |holder, nonce| {
        let found = Claim {
            holder: Some(holder),
            ..claim_of(&claimant(10))
        };
        machine().contest(&found, &claimant(nonce), None)
    };
    assert_eq!(
        [9, 10, 11].map(|nonce| contest(holder(|_| ()), nonce)),
        [Contest::Overtaken, Contest::Won, Contest::Replace]
    );
    let of_other_network = holder(|holder| holder.network = "other".to_owned());
    let of_other_interface = holder(|holder| holder.interface = "net2".to_owned());
    assert_eq!(contest(of_other_network, 11), Contest::Lost);
    assert_eq!(contest(of_other_interface, 11), Contest::Lost);
    // The nonces of two boots cannot be compared.
    let outlasting = ClaimHolder {
        outlasts_boot: true,
        ..holder(earlier_boot)
    };
    assert_eq!(contest(outlasting, 9), Contest::Replace);
}

#[test]
fn the_controller_waits_unless_a_node_is_off_and_said_to_be() {
    let node = |boot: Option<&str>, is_ready, is_out_of_service| {
        Some(NodeState {
            machine: None,
            boot: boot.map(str::to_owned),
            is_ready,
            is_out_of_service,
        })
    };
    let (declared, presumed) = (Some(Absence::Declared), Some(Absence::Presumed));
    // Each has its absence for an ordinary claim, and for one that outlasts a boot.
    let rows = [
        (None, [presumed; 2]),
        (node(Some("now"), false, false), [None; 2]),
        (node(Some("now"), true, true), [None; 2]),
        (node(Some("now"), false, true), [declared; 2]),
        (node(Some("later"), true, false), [presumed, None]),
        (node(None, true, false), [None; 2]),
    ];
    for (node, expected) in rows {
        let holders =
            [false, true].map(|outlasts| holder(|holder| holder.outlasts_boot = outlasts));
        assert_eq!(
            holders.map(|holder| absence(&holder, node.as_ref())),
            expected,
            "{node:?}"
        );
    }
}

#[test]
fn a_claim_and_a_lease_each_give_the_other_back() {
    let mut claimant = claimant(u64::MAX);
    claimant.note.is_sticky = true;
    claimant.boot = Some(BootId("the container's".to_owned()));
    claimant.evidence = Evidence {
        reclaim: Reclaim::Never,
        starter: Some(Starter::Kubelet),
        divisions: vec![Division {
            range: Span::new(ip(0), ip(99)).unwrap(),
            cluster: "10.244.0.0/16".parse().unwrap(),
        }],
        sandbox: Some(Sandbox::sign_of_life(
            "/run/netns/a".to_owned(),
            Identity {
                inode: 1,
                id: Some(u64::MAX),
                born: None,
            },
        )),
        recorder: Some(Recorder {
            pids: 1,
            network: 2,
            network_id: None,
        }),
    };
    let stored = serde_json::to_string(&claim_of(&claimant)).unwrap();
    let claim: Claim = serde_json::from_str(&stored).unwrap();
    let holder = claim.holder.as_ref().unwrap();
    assert!(holder.outlasts_boot);
    assert_eq!(holder.agent_boot_id, machine().boot);
    assert_eq!(claim.sticky_for.as_deref(), Some("default/web-0/net1"));
    assert_eq!(Claimant::of_claim(&claim).as_ref(), Some(&claimant));

    let lease = claimant.clone().lease(vec![ip(2)], Time::from_millis(1));
    assert_eq!(lease.addresses, [ip(2)]);
    assert_eq!(
        Claimant::of_lease(&lease, "net", "/store", Reclaim::Never),
        Some(claimant)
    );
}

#[test]
fn of_the_leases_made_with_no_agent_only_those_of_a_share_get_claims() {
    let mut lease = claimant(10).lease(vec![ip(2)], Time::from_millis(1));
    lease.claim = None;
    assert_eq!(
        Claimant::of_lease(&lease, "net", "/store", Reclaim::Auto),
        None
    );
    lease.divisions = vec![Division {
        range: Span::new(ip(0), ip(99)).unwrap(),
        cluster: "10.244.0.0/16".parse().unwrap(),
    }];
    let found = Claimant::of_lease(&lease, "net", "/store", Reclaim::Auto);
    assert_eq!(found.unwrap().note, claimant(0).note);
}

#[test]
fn evidence_that_cannot_be_read_names_no_sandbox() {
    let holder = Some(holder(|holder| holder.evidence = "{".to_owned()));
    let claim = Claim {
        holder,
        ..claim_of(&claimant(10))
    };
    assert_eq!(Claimant::of_claim(&claim), Some(claimant(10)));
}

#[test]
fn only_a_sticky_claim_is_kept_and_only_once() {
    let (mut sticky, now) = (claimant(10), Time::from_millis(7));
    assert_eq!(returned(&claim_of(&sticky), now), None);
    sticky.note.is_sticky = true;
    let claim = claim_of(&sticky);
    let free = returned(&claim, now).unwrap();
    assert_eq!(
        free,
        Claim {
            holder: None,
            since: moment(7),
            ..claim
        }
    );
    assert_eq!(
        (returned(&free, now), Claimant::of_claim(&free)),
        (None, None)
    );
}

#[test]
fn a_nonce_is_past_the_earlier_ones_whatever_the_clock_says() {
    assert_eq!(Nonce::after([Nonce(3)], Nonce(9)), Nonce(9));
    assert_eq!(Nonce::after([Nonce(9), Nonce(3)], Nonce(9)), Nonce(10));
    assert_eq!(Nonce::after([Nonce(u64::MAX)], Nonce(9)), Nonce(u64::MAX));
}

#[test]
fn a_claim_with_no_lease_is_lost_in_its_own_boot_and_outlived_in_a_later_one() {
    let current = claim_of(&claimant(10));
    let earlier = Claim {
        address: ip(3),
        holder: Some(holder(earlier_boot)),
        ..current.clone()
    };
    let (no_leases, claims) = (BTreeMap::new(), [&current, &earlier]);
    let review = Review::of(&no_leases, &claims, &machine(), |_| None);
    let lost = review.lost.iter().map(|(lease, _)| &lease.addresses[..]);
    assert_eq!(Vec::from_iter(lost), [[ip(2)]]);
    assert_eq!(review.outlived, [earlier]);
}
