//! The addresses in a network namespace, and how it is connected to the node.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::IpAddr;
use std::os::fd::{AsFd, AsRawFd};

use nix::errno::Errno;
use nix::libc;

use super::netlink::{self, Failure, Listing, Malformed, Socket};
use crate::facts::Address;

const IFA_TARGET_NETNSID: u16 = 10;
const NETNSA_NSID: u16 = 1;
const NETNSA_FD: u16 = 3;
const SKIP_STATISTICS: u32 = 1 << 3;
const LOOPBACK: i32 = 1;

/// The sizes of `ifaddrmsg`, `ifinfomsg` and `rtgenmsg`.
const ADDRESS: usize = 8;
const LINK: usize = 16;
const GENERAL: usize = 4;

/// Each with the index of its interface.
type Addresses = BTreeSet<(IpAddr, i32)>;

pub fn addresses(socket: &Socket) -> io::Result<Listing<Addresses>> {
    Ok(socket.dump(libc::RTM_GETADDR, &[0; ADDRESS], address_in)?)
}

/// `None` for an address of another protocol than IP.
pub(super) fn address_in(message: &[u8]) -> Result<Option<(IpAddr, i32)>, Malformed> {
    netlink::check(message, ADDRESS)?;
    // With a peer, IFA_ADDRESS is the peer's.
    let find = |kind| netlink::find(message, ADDRESS, kind);
    let octets = find(libc::IFA_LOCAL).or_else(|| find(libc::IFA_ADDRESS));
    let octets = octets.unwrap_or_default();
    let ip = match message.first().map(|&family| i32::from(family)) {
        Some(libc::AF_INET) => <[u8; 4]>::try_from(octets).map(IpAddr::from),
        Some(libc::AF_INET6) => <[u8; 16]>::try_from(octets).map(IpAddr::from),
        _ => return Ok(None),
    };
    let address = ip.ok().zip(netlink::number(message, 4));
    address.ok_or(Malformed).map(Some)
}

/// The addresses in the namespace of `socket`, and whether any interface there is connected to `node`.
pub fn inspect(socket: &Socket, node: impl AsFd) -> io::Result<Listing<(Vec<Address>, bool)>> {
    let Listing {
        mut found,
        mut is_whole,
    } = addresses(socket)?;
    found.retain(|(ip, _)| !ip.is_loopback());
    let mut connected = Vec::new();
    if !found.is_empty() {
        let interfaces = interfaces(socket)?;
        is_whole &= interfaces.is_whole;
        connected = connected_among(interfaces.found, nsid(socket, node)?);
    }
    let addresses = marked(found, |index| connected.contains(&index));
    Ok(Listing {
        found: (addresses, !connected.is_empty()),
        is_whole,
    })
}

pub(super) struct Interface {
    index: i32,
    is_virtual: bool,
    /// The number of the namespace that it is linked with, and the index of its peer there.
    nsid: Option<i32>,
    peer: Option<i32>,
}

/// Listing gives a namespace that an interface is linked with its number, if it has none yet.
fn interfaces(socket: &Socket) -> io::Result<Listing<Vec<Interface>>> {
    let mask = netlink::attribute(libc::IFLA_EXT_MASK, &SKIP_STATISTICS.to_ne_bytes());
    let request = [&[0; LINK][..], &mask].concat();
    Ok(socket.dump(libc::RTM_GETLINK, &request, interface_in)?)
}

pub(super) fn interface_in(link: &[u8]) -> Result<Option<Interface>, Malformed> {
    netlink::check(link, LINK)?;
    let find = |kind| netlink::find(link, LINK, kind);
    let number = |kind| netlink::number(find(kind)?, 0);
    Ok(Some(Interface {
        index: netlink::number(link, 4).ok_or(Malformed)?,
        is_virtual: find(libc::IFLA_LINKINFO).is_some(),
        nsid: number(libc::IFLA_LINK_NETNSID),
        peer: number(libc::IFLA_LINK).filter(|&index| index > 0),
    }))
}

/// The interfaces that are physical, or whose veth peer, parent or tunnel socket is the node's.
fn connected_among(mut interfaces: Vec<Interface>, node: Option<i32>) -> Vec<i32> {
    interfaces.retain(|it| {
        it.index != LOOPBACK && (!it.is_virtual || it.nsid.is_some() && it.nsid == node)
    });
    interfaces.into_iter().map(|it| it.index).collect()
}

/// One for each address, however many interfaces have it.
fn marked(addresses: Addresses, is_connected: impl Fn(i32) -> bool) -> Vec<Address> {
    let mark = |(ip, index)| Address {
        ip,
        is_connected: is_connected(index),
    };
    let mut marked: Vec<_> = addresses.into_iter().map(mark).collect();
    marked.dedup_by(|later, kept| {
        kept.is_connected |= later.ip == kept.ip && later.is_connected;
        later.ip == kept.ip
    });
    marked
}

/// The number that the namespace of `socket` has for `other`.
pub fn nsid(socket: &Socket, other: impl AsFd) -> io::Result<Option<i32>> {
    let fd = netlink::attribute(NETNSA_FD, &other.as_fd().as_raw_fd().to_ne_bytes());
    let answer = socket.get(libc::RTM_GETNSID, &[&[0; GENERAL][..], &fd].concat())?;
    Ok(nsid_in(&answer).or(Err(Errno::EBADMSG))?)
}

/// The kernel gives -1 for a namespace that has no number.
pub(super) fn nsid_in(message: &[u8]) -> Result<Option<i32>, Malformed> {
    let nsid = netlink::find(message, GENERAL, NETNSA_NSID);
    let nsid = nsid.and_then(|value| netlink::number(value, 0));
    Ok(Some(nsid.ok_or(Malformed)?).filter(|&nsid| nsid >= 0))
}

/// For each namespace that `node` has or has had a link with, the indices of the peers there.
pub fn far_ends(socket: &Socket, node: impl AsFd) -> io::Result<Listing<BTreeMap<i32, Vec<i32>>>> {
    let mut ends: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let interfaces = interfaces(socket)?;
    for Interface { nsid, peer, .. } in interfaces.found {
        nsid.inspect(|&nsid| ends.entry(nsid).or_default().extend(peer));
    }
    let numbered: Listing<Vec<_>> = socket.dump(libc::RTM_GETNSID, &[0; GENERAL], nsid_in)?;
    for nsid in numbered.found {
        ends.entry(nsid).or_default();
    }
    nsid(socket, node)?.map(|own| ends.remove(&own));
    Ok(Listing {
        found: ends,
        is_whole: interfaces.is_whole && numbered.is_whole,
    })
}

/// The addresses at the far end of a link, or `None` if that namespace has gone. It needs no path
/// and no process, and only `CAP_NET_ADMIN`.
///
/// Asking what kind its interfaces are would give the node a number for each namespace nested in it.
/// So `peers` are the connected ones or, if the node has no link left with it, all but the loopback.
pub fn far_end(nsid: i32, peers: &[i32]) -> io::Result<Option<Listing<Vec<Address>>>> {
    let socket = Socket::open_strict()?;
    let target = netlink::attribute(IFA_TARGET_NETNSID, &nsid.to_ne_bytes());
    let (mut found, mut is_whole) = (Addresses::new(), true);
    for family in [libc::AF_INET, libc::AF_INET6] {
        let request = [&[family as u8, 0, 0, 0, 0, 0, 0, 0][..], &target].concat();
        let listing: Listing<Addresses> = match socket.dump(libc::RTM_GETADDR, &request, address_in)
        {
            Err(Failure::Rejected(Errno::EINVAL)) => return Ok(None),
            dumped => dumped?,
        };
        found.extend(listing.found);
        is_whole &= listing.is_whole;
    }
    found.retain(|(ip, _)| !ip.is_loopback());
    let found = marked(found, |index| {
        peers.contains(&index) || peers.is_empty() && index != LOOPBACK
    });
    Ok(Some(Listing { found, is_whole }))
}
