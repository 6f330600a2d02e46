//! Runs of addresses. `podlease-core` has its own, but builds only for Linux.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

use ipnet::IpNet;

/// At least one address. Those of IPv4 are numbered as IPv6 maps them, so the families sort apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    first: u128,
    last: u128,
}

fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(v4) => v4.to_ipv6_mapped().to_bits(),
        IpAddr::V6(v6) => v6.to_bits(),
    }
}

impl Span {
    pub fn new(first: IpAddr, last: IpAddr) -> Option<Self> {
        let is_one_family = first.is_ipv4() == last.is_ipv4();
        Self::of_numbers(number(first), number(last)).filter(|_| is_one_family)
    }

    fn of_numbers(first: u128, last: u128) -> Option<Self> {
        (first <= last).then_some(Self { first, last })
    }

    pub fn whole(cidr: IpNet) -> Self {
        Self {
            first: number(cidr.network()),
            last: number(cidr.broadcast()),
        }
    }

    /// A subnet without its own address and IPv4's broadcast address, if it is large enough for those.
    pub fn hosts(subnet: IpNet) -> Self {
        let Self { first, last } = Self::whole(subnet);
        let reserved = u128::from(last - first > 1);
        Self {
            first: first + reserved,
            last: last - reserved * u128::from(subnet.addr().is_ipv4()),
        }
    }

    pub fn first(self) -> IpAddr {
        Ipv6Addr::from_bits(self.first).to_canonical()
    }

    pub fn last(self) -> IpAddr {
        Ipv6Addr::from_bits(self.last).to_canonical()
    }

    pub fn contains(self, address: IpAddr) -> bool {
        (self.first..=self.last).contains(&number(address))
    }

    pub fn is_one_address(self) -> bool {
        self.first == self.last
    }

    /// Grows to include `later`, which must not sort before it, if the two overlap.
    pub fn absorbs(&mut self, later: Self) -> bool {
        let overlaps = later.first <= self.last;
        if overlaps {
            self.last = self.last.max(later.last);
        }
        overlaps
    }
}

/// The addresses that are in `spans` and not in `holes`, in order.
pub fn subtract(spans: Vec<Span>, holes: Vec<Span>) -> Vec<Span> {
    let holes = merged(holes);
    let mut left = Vec::new();
    for Span { first, last } in merged(spans) {
        let later = &holes[holes.partition_point(|hole| hole.last < first)..];
        let mut next = Some(first);
        for hole in later.iter().take_while(|hole| hole.first <= last) {
            let before = next.zip(hole.first.checked_sub(1));
            left.extend(before.and_then(|(first, last)| Span::of_numbers(first, last)));
            next = hole.last.checked_add(1);
        }
        left.extend(next.and_then(|first| Span::of_numbers(first, last)));
    }
    left
}

fn merged(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort();
    spans.dedup_by(|later, earlier| earlier.absorbs(*later));
    spans
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_one_address() {
            true => write!(f, "{}", self.first()),
            false => write!(f, "{}-{}", self.first(), self.last()),
        }
    }
}
