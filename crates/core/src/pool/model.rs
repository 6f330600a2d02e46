//! Property tests of the pool against a model that spells every address out.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// The last 64 addresses of a family, where arithmetic is likeliest to overflow.
fn address(ipv6: bool, n: u8) -> IpAddr {
    if ipv6 {
        Ipv6Addr::from_bits(u128::MAX - 63 + u128::from(n)).into()
    } else {
        Ipv4Addr::new(255, 255, 255, 192 + n).into()
    }
}

#[derive(Clone, Debug)]
struct Model {
    ipv6: bool,
    /// First, last and gateway.
    ranges: Vec<(u8, u8, u8)>,
    exclude: Vec<(u8, u8)>,
}

impl Model {
    fn pool(&self) -> Result<Pool, PoolError> {
        let at = |n| address(self.ipv6, n);
        let subnet = IpNet::new(at(0), if self.ipv6 { 122 } else { 26 }).unwrap();
        let range = |&(start, end, gateway): &(u8, u8, u8)| RangeSpec {
            subnet,
            start: Some(at(start)),
            end: Some(at(end)),
            gateway: Gateway::At(Some(at(gateway))),
        };
        let span = |&(first, last): &(u8, u8)| Span::new(at(first), at(last)).unwrap();
        Pool::new(PoolSpec {
            sets: vec![self.ranges.iter().map(range).collect()],
            exclude: self.exclude.iter().map(span).collect(),
            ..PoolSpec::default()
        })
    }

    /// Every address of every range, and whether it may be leased.
    fn spelled_out(&self) -> Vec<(u8, bool)> {
        let excluded = |n| self.exclude.iter().any(|&(a, b)| (a..=b).contains(&n));
        let range = |&(a, b, gateway): &(u8, u8, u8)| {
            (a..=b).map(move |n| (n, n != gateway && !excluded(n)))
        };
        self.ranges.iter().flat_map(range).collect()
    }

    fn lap(&self, cursor: Option<IpAddr>) -> Vec<IpAddr> {
        let mut all = self.spelled_out();
        if let Some(at) = all
            .iter()
            .position(|&(n, _)| Some(address(self.ipv6, n)) == cursor)
        {
            all.rotate_left(at + 1);
        }
        let usable = all.into_iter().filter(|&(_, usable)| usable);
        usable.map(|(n, _)| address(self.ipv6, n)).collect()
    }
}

fn spans(count: std::ops::Range<usize>) -> impl Strategy<Value = Vec<(u8, u8)>> {
    vec(
        (0..64u8, 0..12u8).prop_map(|(a, len)| (a, (a + len).min(63))),
        count,
    )
}

fn any_model() -> impl Strategy<Value = Model> {
    let parts = (any::<bool>(), spans(1..4), vec(0..8u8, 3), spans(0..4));
    parts.prop_map(|(ipv6, ranges, offsets, exclude)| {
        let with_gateway = |((a, b), offset): ((u8, u8), u8)| (a, b, (a + offset).min(63));
        let ranges = ranges.into_iter().zip(offsets).map(with_gateway).collect();
        Model {
            ipv6,
            ranges,
            exclude,
        }
    })
}

fn valid_model() -> impl Strategy<Value = Model> {
    any_model().prop_filter("ranges overlap", |model| model.pool().is_ok())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 1000,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn ranges_are_refused_exactly_when_they_share_an_address(model in any_model()) {
        let all = model.spelled_out();
        let distinct: BTreeSet<_> = all.iter().map(|&(n, _)| n).collect();
        prop_assert_eq!(model.pool().is_ok(), distinct.len() == all.len());
    }

    #[test]
    fn a_lap_visits_what_is_on_offer_in_order(model in valid_model(), cursor in option::of(0..64u8)) {
        let pool = model.pool().unwrap();
        let set = &pool.sets()[0];
        let cursor = cursor.map(|n| address(model.ipv6, n));
        let expected = model.lap(cursor);
        prop_assert_eq!(set.size(), expected.len() as u128);
        for n in 0..64 {
            let ours = address(model.ipv6, n);
            prop_assert_eq!(pool.offers(ours), expected.contains(&ours));
            prop_assert!(!pool.offers(address(!model.ipv6, n)));
        }
        prop_assert_eq!(set.lap(cursor).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn leasing_never_doubles_and_refuses_only_when_full(
        model in valid_model(),
        steps in vec((0..5u8, any::<prop::sample::Index>()), 0..80),
    ) {
        let pool = model.pool().unwrap();
        let (mut cursor, mut leased, mut resting) = (None, Vec::new(), Vec::new());
        for (step, which) in steps {
            if step == 0 && !leased.is_empty() {
                resting.push(leased.remove(which.index(leased.len())));
            } else if step == 1 && !resting.is_empty() {
                resting.remove(0);
            } else {
                let fresh = |a: &IpAddr| !leased.contains(a) && !resting.contains(a);
                let next = model.lap(cursor).into_iter().find(fresh);
                let expected = next.or(resting.first().copied());
                let is_free = |a: &IpAddr| !leased.contains(a);
                let choice = pool.sets()[0].candidates(cursor, &resting, false).find(is_free);
                prop_assert_eq!(choice, expected);
                match choice {
                    Some(a) => {
                        resting.retain(|&other| other != a);
                        leased.push(a);
                        cursor = Some(a);
                    }
                    None => prop_assert_eq!(leased.len(), model.lap(None).len()),
                }
            }
        }
    }
}

#[test]
fn half_of_a_64_is_skipped_in_one_step() {
    let net = |text: &str| text.parse::<IpNet>().unwrap();
    let pool = Pool::new(PoolSpec {
        sets: vec![vec![net("fd00::/64").into()]],
        exclude: vec![net("fd00::/65").into()],
        ..PoolSpec::default()
    });
    let pool = pool.unwrap();
    assert_eq!(pool.sets()[0].size(), 1 << 63);
    assert_eq!(
        pool.sets()[0].lap(None).next(),
        "fd00::8000:0:0:0".parse().ok()
    );
}
