//! The node's own addresses, by other means than a dump.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::net::{IpAddr, Ipv6Addr, UdpSocket};

use nix::errno::Errno;
use nix::libc;

use super::netlink::{self, Failure, Socket};

/// The libc crate has it only for glibc.
const RTM_F_FIB_MATCH: u32 = 0x2000;

/// Its cost does not grow with how many addresses the node has. An error means that it cannot tell.
/// It misses an IPv6 address whose interface is down; a survey finds those.
pub fn is_own_address(address: IpAddr) -> io::Result<bool> {
    match UdpSocket::bind((address, 0)) {
        Err(error) if error.kind() == ErrorKind::AddrNotAvailable => Ok(false),
        // A bind that succeeds needs confirming: under ip_nonlocal_bind they all do.
        _ => has_local_route(address),
    }
}

/// Each address of an interface has a local route of its own. A wider one makes nothing the node's.
fn has_local_route(address: IpAddr) -> io::Result<bool> {
    use Errno::{EACCES, EHOSTUNREACH, EINVAL, ENETUNREACH, EOPNOTSUPP};
    let (family, octets) = match address {
        IpAddr::V4(v4) => (libc::AF_INET, v4.octets().to_vec()),
        IpAddr::V6(v6) => (libc::AF_INET6, v6.octets().to_vec()),
    };
    let bits = 8 * octets.len() as u8;
    let request = [
        &[family as u8, bits, 0, 0, 0, 0, 0, 0][..],
        &RTM_F_FIB_MATCH.to_ne_bytes(),
        &netlink::attribute(libc::RTA_DST, &octets),
    ];
    let route = match Socket::open()?.get(libc::RTM_GETROUTE, &request.concat()) {
        // It has no route, or one that rejects or discards, or the kernel lacks the family.
        Err(Failure::Rejected(ENETUNREACH | EHOSTUNREACH | EACCES | EINVAL | EOPNOTSUPP)) => {
            return Ok(false);
        }
        answer => answer?,
    };
    match route[..] {
        [_, prefix, _, _, _, _, _, kind, ..] => Ok(prefix == bits && kind == libc::RTN_LOCAL),
        _ => Err(Errno::EBADMSG.into()),
    }
}

/// Those that `/proc` shows, for when netlink does not show all. It cannot rule an address out.
pub fn shown_by_proc() -> Vec<IpAddr> {
    let trie = File::open("/proc/net/fib_trie").map(BufReader::new);
    let mut found = trie.map(local_in_trie).unwrap_or_default();
    found.extend(in_if_inet6(
        &fs::read("/proc/net/if_inet6").unwrap_or_default(),
    ));
    found
}

/// Each leaf's address has a line, and its routes follow.
pub(super) fn local_in_trie(trie: impl BufRead) -> Vec<IpAddr> {
    let (mut found, mut leaf) = (Vec::new(), None);
    for line in trie.lines().map_while(Result::ok) {
        match line.trim().strip_prefix("|-- ") {
            Some(address) => leaf = address.parse::<IpAddr>().ok(),
            None if line.trim().starts_with("/32 host LOCAL") => found.extend(leaf),
            None => {}
        }
    }
    found
}

pub(super) fn in_if_inet6(table: &[u8]) -> Vec<IpAddr> {
    let mut found = Vec::new();
    for line in String::from_utf8_lossy(table).lines() {
        let bits = line
            .get(..32)
            .and_then(|hex| u128::from_str_radix(hex, 16).ok());
        found.extend(bits.map(|bits| IpAddr::V6(Ipv6Addr::from_bits(bits))));
    }
    found
}
