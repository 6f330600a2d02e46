//! Whether one address is the node's own, at a cost that does not grow with how many it has.

use std::io::ErrorKind;
use std::net::{IpAddr, UdpSocket};

use nix::libc;

use super::netlink::{self, Socket};

/// The libc crate has it only for glibc.
const RTM_F_FIB_MATCH: u32 = 0x2000;

/// Misses an IPv6 address whose interface is down; a survey finds those.
pub fn is_own_address(address: IpAddr) -> bool {
    let bound = UdpSocket::bind((address, 0));
    // A bind that succeeds needs confirming: under ip_nonlocal_bind they all do.
    !bound.is_err_and(|error| error.kind() == ErrorKind::AddrNotAvailable)
        && has_local_route(address)
}

/// Each address of an interface has a local route of its own. A wider one makes nothing the node's.
fn has_local_route(address: IpAddr) -> bool {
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
    let route = Socket::open().and_then(|it| it.get(libc::RTM_GETROUTE, &request.concat()));
    matches!(route.as_deref(), Ok([_, prefix, _, _, _, _, _, libc::RTN_LOCAL, ..]) if *prefix == bits)
}
