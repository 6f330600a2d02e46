//! Intervals of addresses. Working by interval keeps a /64 as cheap as a /29.

use std::fmt;
use std::iter;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

pub fn next(address: IpAddr) -> Option<IpAddr> {
    match address {
        IpAddr::V4(v4) => v4
            .to_bits()
            .checked_add(1)
            .map(|n| Ipv4Addr::from_bits(n).into()),
        IpAddr::V6(v6) => v6
            .to_bits()
            .checked_add(1)
            .map(|n| Ipv6Addr::from_bits(n).into()),
    }
}

pub fn previous(address: IpAddr) -> Option<IpAddr> {
    match address {
        IpAddr::V4(v4) => v4
            .to_bits()
            .checked_sub(1)
            .map(|n| Ipv4Addr::from_bits(n).into()),
        IpAddr::V6(v6) => v6
            .to_bits()
            .checked_sub(1)
            .map(|n| Ipv6Addr::from_bits(n).into()),
    }
}

pub fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(v4) => v4.to_bits().into(),
        IpAddr::V6(v6) => v6.to_bits(),
    }
}

/// The address that has this number in the family of `like`.
pub fn numbered(number: u128, like: IpAddr) -> IpAddr {
    match like {
        IpAddr::V4(_) => Ipv4Addr::from_bits(number as u32).into(),
        IpAddr::V6(_) => Ipv6Addr::from_bits(number).into(),
    }
}

/// At least one address of one family, ends included.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "(IpAddr, IpAddr)")]
pub struct Span(IpAddr, IpAddr);

impl Span {
    pub fn new(first: IpAddr, last: IpAddr) -> Option<Self> {
        (first.is_ipv4() == last.is_ipv4() && first <= last).then_some(Self(first, last))
    }

    pub fn first(&self) -> IpAddr {
        self.0
    }

    pub fn last(&self) -> IpAddr {
        self.1
    }

    /// `IpAddr` orders all of IPv4 before IPv6, so the other family is never inside.
    pub fn contains(&self, address: IpAddr) -> bool {
        (self.0..=self.1).contains(&address)
    }

    pub fn size(&self) -> u128 {
        (number(self.1) - number(self.0)).saturating_add(1)
    }

    pub fn intersection(&self, other: &Self) -> Option<Self> {
        Self::new(self.0.max(other.0), self.1.min(other.1))
    }

    /// The part below `address`, which lies inside the span or before it.
    pub fn below(&self, address: IpAddr) -> Option<Self> {
        Self::new(self.0, previous(address)?)
    }

    /// The part above `address`, which lies inside the span or after it.
    pub fn above(&self, address: IpAddr) -> Option<Self> {
        Self::new(next(address)?, self.1)
    }

    pub fn addresses(self) -> impl Iterator<Item = IpAddr> {
        iter::successors(Some(self.0), |&address| next(address))
            .take_while(move |&address| address <= self.1)
    }
}

impl From<IpNet> for Span {
    fn from(net: IpNet) -> Self {
        Self(net.network(), net.broadcast())
    }
}

impl TryFrom<(IpAddr, IpAddr)> for Span {
    type Error = &'static str;

    fn try_from((first, last): (IpAddr, IpAddr)) -> Result<Self, Self::Error> {
        Self::new(first, last).ok_or("the ends are in the wrong order or of two families")
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.0, self.1)
    }
}

/// Sorts labelled spans, and returns the labels of two that overlap, the lower first.
pub fn sort_and_find_overlap(spans: &mut [(Span, usize)]) -> Option<(usize, usize)> {
    spans.sort_unstable();
    let pair = spans
        .windows(2)
        .find(|pair| pair[0].0.contains(pair[1].0.first()))?;
    let (a, b) = (pair[0].1, pair[1].1);
    Some((a.min(b), a.max(b)))
}

/// A union of spans, kept sorted and disjoint.
pub struct SpanSet(Vec<Span>);

impl SpanSet {
    pub fn new(mut spans: Vec<Span>) -> Self {
        spans.sort_unstable();
        spans.dedup_by(|later, kept| {
            let overlaps = kept.contains(later.0);
            if overlaps {
                kept.1 = kept.1.max(later.1);
            }
            overlaps
        });
        Self(spans)
    }

    /// Appends to `pieces` what is left of `span` outside this set.
    pub fn subtract_from(&self, span: Span, pieces: &mut Vec<Span>) {
        let reaching = &self.0[self.0.partition_point(|hole| hole.1 < span.0)..];
        let mut rest = Some(span);
        for hole in reaching.iter().take_while(|hole| hole.0 <= span.1) {
            pieces.extend(rest.and_then(|rest| rest.below(hole.0)));
            rest = rest.and_then(|rest| rest.above(hole.1));
        }
        pieces.extend(rest);
    }
}
