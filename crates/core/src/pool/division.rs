//! A range that the nodes divide among themselves, with no coordination.
//!
//! The arithmetic is interface, since nodes that run different versions must agree. Of the range's
//! N addresses, a podCIDR of size s at offset o in a cluster of size C gets the numbers from
//! floor(oN/C) up to, but without, floor((o+s)N/C).

use std::fmt;
use std::net::IpAddr;

use ethnum::U256;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::span::{number, numbered};
use super::{RangeSpec, Span};

/// All that decides where each node's share lies.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Division {
    pub range: Span,
    pub cluster: IpNet,
}

impl Division {
    /// It counts the subnet's very first and last addresses too, so that shares fall on round ones.
    pub fn of(spec: &RangeSpec, cluster: IpNet) -> Option<Self> {
        let first = spec.start.unwrap_or(spec.subnet.network());
        let range = Span::new(first, spec.end.unwrap_or(spec.subnet.broadcast()))?;
        Some(Self { range, cluster })
    }

    /// `None` if it has no address, or if `pod_cidr` is not in the cluster.
    pub fn share(&self, pod_cidr: IpNet) -> Option<Span> {
        if !self.cluster.contains(&pod_cidr) {
            return None;
        }
        let first = self.range.first();
        let size = U256::from(number(self.range.last()) - number(first)) + 1;
        let cluster_bits = u32::from(self.cluster.max_prefix_len() - self.cluster.prefix_len());
        let offset = |address| U256::from(number(address) - number(self.cluster.network()));
        // Only 2^128 times 2^128 overflows, and that is the end of the range.
        let scaled = |offset: U256| {
            offset
                .checked_mul(size)
                .map_or(size, |it| it >> cluster_bits)
        };
        let (start, end) = (
            scaled(offset(pod_cidr.network())),
            scaled(offset(pod_cidr.broadcast()) + 1),
        );
        let address = |index: U256| numbered(number(first) + index.as_u128(), first);
        (start < end).then(|| Span::new(address(start), address(end - 1)))?
    }
}

/// Whether a lease that has claims, and was made under `divisions`, has one for `address`.
pub fn is_claimed(address: IpAddr, divisions: &[Division]) -> bool {
    let is_inside = |division: &Division| division.range.contains(address);
    divisions.is_empty() || divisions.iter().any(is_inside)
}

impl fmt::Display for Division {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} with clusterCIDR {}", self.range, self.cluster)
    }
}

#[cfg(test)]
mod tests {
    use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

    use proptest::prelude::*;
    use proptest::test_runner::{RngAlgorithm, TestRng, TestRunner};

    use super::*;
    use crate::pool::span;

    fn share(subnet: &str, cluster: &str, pod_cidr: &str) -> Option<String> {
        let spec = RangeSpec::from(subnet.parse::<IpNet>().unwrap());
        let division = Division::of(&spec, cluster.parse().unwrap()).unwrap();
        division
            .share(pod_cidr.parse().unwrap())
            .map(|it| it.to_string())
    }

    #[test]
    fn these_shares_never_change() {
        const LAST: &str = "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff";
        for (subnet, cluster, pod_cidr, expected) in [
            (
                "10.62.0.0/20",
                "10.244.0.0/16",
                "10.244.7.0/24",
                Some("10.62.0.112-10.62.0.127"),
            ),
            (
                "10.62.0.0/20",
                "10.244.0.0/16",
                "10.244.6.0/23",
                Some("10.62.0.96-10.62.0.127"),
            ),
            (
                "10.62.0.0/20",
                "fd00::/56",
                "fd00:0:0:ff::/64",
                Some("10.62.15.240-10.62.15.255"),
            ),
            (
                "fd62::/64",
                "10.244.0.0/16",
                "10.244.1.0/24",
                Some("fd62::100:0:0:0-fd62::1ff:ffff:ffff:ffff"),
            ),
            (
                "10.62.0.0/25",
                "10.244.0.0/16",
                "10.244.1.0/24",
                Some("10.62.0.0-10.62.0.0"),
            ),
            ("10.62.0.0/25", "10.244.0.0/16", "10.244.2.0/24", None),
            ("10.62.0.0/20", "10.244.0.0/16", "10.245.0.0/24", None),
            ("10.62.0.0/20", "10.244.0.0/16", "10.244.0.0/15", None),
            ("::/0", "::/0", "::/0", Some(&format!("::-{LAST}"))),
            (
                "::/0",
                "::/0",
                &format!("{LAST}/128"),
                Some(&format!("{LAST}-{LAST}")),
            ),
        ] {
            assert_eq!(
                share(subnet, cluster, pod_cidr).as_deref(),
                expected,
                "{pod_cidr}"
            );
        }
    }

    fn address(is_ipv4: bool, bits: u128) -> IpAddr {
        match is_ipv4 {
            true => Ipv4Addr::from_bits(bits as u32).into(),
            false => Ipv6Addr::from_bits(bits).into(),
        }
    }

    /// Halves one piece for each of `cuts`, so that the podCIDRs have many sizes.
    fn pod_cidrs(cluster: IpNet, cuts: &[usize]) -> Vec<IpNet> {
        let mut pieces = vec![cluster];
        for cut in cuts {
            let at = cut % pieces.len();
            if let Ok(halves) = pieces[at].subnets(pieces[at].prefix_len() + 1) {
                pieces.splice(at..=at, halves);
            }
        }
        pieces
    }

    #[test]
    fn shares_never_overlap_and_together_cover_the_range() {
        let range = (any::<bool>(), any::<u128>(), any::<u128>(), 0..128u32);
        let cluster = (any::<bool>(), any::<u128>(), 0..=128u8);
        let cases = (range, cluster, prop::collection::vec(any::<usize>(), 0..60));
        let rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
        let checked = TestRunner::new_with_rng(ProptestConfig::with_cases(2000), rng).run(
            &cases,
            |((is_ipv4, one, differing, shift), (is_ipv4_cluster, base, prefix), cuts)| {
                let ends = [one, one ^ differing >> shift].map(|it| address(is_ipv4, it));
                let range = Span::new(ends[0].min(ends[1]), ends[0].max(ends[1])).unwrap();
                let prefix = if is_ipv4_cluster { prefix / 4 } else { prefix };
                let cluster = IpNet::new(address(is_ipv4_cluster, base), prefix)
                    .unwrap()
                    .trunc();

                let division = Division { range, cluster };
                let mut next = Some(range.first());
                for share in pod_cidrs(cluster, &cuts)
                    .into_iter()
                    .filter_map(|it| division.share(it))
                {
                    prop_assert_eq!(Some(share.first()), next);
                    next = span::next(share.last());
                }
                prop_assert_eq!(next, span::next(range.last()));
                Ok(())
            },
        );
        checked.unwrap();
    }
}
