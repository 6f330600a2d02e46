//! Addresses and CIDRs, spelled as Go's `net` package allows.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::pool::Span;

/// `::ffff:a.b.c.d` is the IPv4 address.
pub fn parse_address(text: &str) -> Option<IpAddr> {
    as_written(text).map(|address| address.to_canonical())
}

fn as_written(text: &str) -> Option<IpAddr> {
    text.parse().ok().or_else(|| {
        // Go before 1.22 takes any number of leading zeros in an IPv6 group.
        let trim = |group: &str| match group.len().checked_sub(4) {
            Some(excess) if group.bytes().take(excess).all(|b| b == b'0') => excess,
            _ => 0,
        };
        let groups: Vec<_> = text
            .split(':')
            .take(10)
            .map(|group| &group[trim(group)..])
            .collect();
        groups.join(":").parse().ok().map(IpAddr::V6)
    })
}

/// Keeps host bits, and a mapped address as IPv6.
pub fn parse_cidr(text: &str) -> Option<IpNet> {
    let (address, prefix) = text.split_once('/')?;
    let digits = Some(prefix).filter(|prefix| prefix.bytes().all(|b| b.is_ascii_digit()))?;
    IpNet::new(as_written(address)?, digits.parse().ok()?).ok()
}

/// A CIDR with a mapped address as the IPv4 CIDR that Go prints for it.
pub fn unmapped(cidr: IpNet) -> IpNet {
    match cidr.addr().to_canonical() {
        address if address == cidr.addr() => cidr,
        v4 => IpNet::new(v4, cidr.prefix_len().saturating_sub(96)).unwrap_or(cidr),
    }
}

/// An address whose prefix length, if it has one, is dropped.
pub fn parse_host(text: &str) -> Option<IpAddr> {
    parse_address(text).or_else(|| Some(parse_cidr(text)?.addr().to_canonical()))
}

/// An address, a CIDR or `first-last`.
pub fn parse_span(text: &str) -> Option<Span> {
    if let Some(cidr) = parse_cidr(text.trim()) {
        return Some(unmapped(cidr).into());
    }
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Span::new(parse_address(first.trim())?, parse_address(last.trim())?)
}
