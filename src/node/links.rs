//! The addresses in a network namespace, and how it is connected to the node.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::IpAddr;
use std::os::fd::{AsFd, AsRawFd};

use nix::libc;

use super::netlink::{self, Socket};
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

pub fn addresses(socket: &Socket) -> io::Result<Addresses> {
    dump_addresses(socket, &[0; ADDRESS])
}

fn dump_addresses(socket: &Socket, request: &[u8]) -> io::Result<Addresses> {
    let parse = |message: &[u8]| {
        // With a peer, IFA_ADDRESS is the peer's.
        let find = |kind| netlink::find(message, ADDRESS, kind);
        let octets = find(libc::IFA_LOCAL).or_else(|| find(libc::IFA_ADDRESS))?;
        let v4 = <[u8; 4]>::try_from(octets).map(IpAddr::from);
        let ip = v4.or_else(|_| <[u8; 16]>::try_from(octets).map(IpAddr::from));
        Some((ip.ok()?, netlink::number(message, 4)?))
    };
    let mut found = Addresses::new();
    socket.dump(libc::RTM_GETADDR, request, |it| found.extend(parse(it)))?;
    Ok(found)
}

/// The addresses in the namespace of `socket`, and whether any interface there is connected to `node`.
pub fn inspect(socket: &Socket, node: impl AsFd) -> io::Result<(Vec<Address>, bool)> {
    let mut addresses = addresses(socket)?;
    addresses.retain(|(ip, _)| !ip.is_loopback());
    let connected = if addresses.is_empty() {
        Vec::new()
    } else {
        connected(socket, node)?
    };
    Ok((
        marked(addresses, |it| connected.contains(&it)),
        !connected.is_empty(),
    ))
}

struct Interface {
    index: i32,
    is_virtual: bool,
    /// The number of the namespace that it is linked with, and the index of its peer there.
    nsid: Option<i32>,
    peer: Option<i32>,
}

/// Listing gives a namespace that an interface is linked with its number, if it has none yet.
fn interfaces(socket: &Socket) -> io::Result<Vec<Interface>> {
    let mask = netlink::attribute(libc::IFLA_EXT_MASK, &SKIP_STATISTICS.to_ne_bytes());
    let mut interfaces = Vec::new();
    socket.dump(
        libc::RTM_GETLINK,
        &[&[0; LINK][..], &mask].concat(),
        |link| {
            let find = |kind| netlink::find(link, LINK, kind);
            let number = |kind| netlink::number(find(kind)?, 0);
            interfaces.extend(netlink::number(link, 4).map(|index| Interface {
                index,
                is_virtual: find(libc::IFLA_LINKINFO).is_some(),
                nsid: number(libc::IFLA_LINK_NETNSID),
                peer: number(libc::IFLA_LINK).filter(|&it| it > 0),
            }));
        },
    )?;
    Ok(interfaces)
}

/// The interfaces that are physical, or whose veth peer, parent or tunnel socket is the node's.
fn connected(socket: &Socket, node: impl AsFd) -> io::Result<Vec<i32>> {
    let mut interfaces = interfaces(socket)?;
    let node = nsid(socket, node)?;
    interfaces.retain(|it| {
        it.index != LOOPBACK && (!it.is_virtual || it.nsid.is_some() && it.nsid == node)
    });
    Ok(interfaces.into_iter().map(|it| it.index).collect())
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
    Ok(nsid_in(&answer))
}

fn nsid_in(message: &[u8]) -> Option<i32> {
    netlink::number(netlink::find(message, GENERAL, NETNSA_NSID)?, 0).filter(|&it| it >= 0)
}

/// For each namespace that `node` has or has had a link with, the indices of the peers there.
pub fn far_ends(socket: &Socket, node: impl AsFd) -> io::Result<BTreeMap<i32, Vec<i32>>> {
    let mut ends: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for Interface { nsid, peer, .. } in interfaces(socket)? {
        nsid.inspect(|&nsid| ends.entry(nsid).or_default().extend(peer));
    }
    socket.dump(libc::RTM_GETNSID, &[0; GENERAL], |it| {
        _ = nsid_in(it).map(|it| ends.entry(it).or_default())
    })?;
    nsid(socket, node)?.map(|own| ends.remove(&own));
    Ok(ends)
}

/// The addresses at the far end of a link, or `None` if that namespace has gone. It needs no path
/// and no process, and only `CAP_NET_ADMIN`.
///
/// Asking what kind its interfaces are would give the node a number for each namespace nested in it.
/// So `peers` are the connected ones or, if the node has no link left with it, all but the loopback.
pub fn far_end(nsid: i32, peers: &[i32]) -> io::Result<Option<Vec<Address>>> {
    let socket = Socket::open_strict()?;
    let target = netlink::attribute(IFA_TARGET_NETNSID, &nsid.to_ne_bytes());
    let mut found = Addresses::new();
    for family in [libc::AF_INET, libc::AF_INET6] {
        let request = [&[family as u8, 0, 0, 0, 0, 0, 0, 0][..], &target].concat();
        match dump_addresses(&socket, &request) {
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => return Ok(None),
            dumped => found.extend(dumped?),
        }
    }
    found.retain(|(ip, _)| !ip.is_loopback());
    Ok(Some(marked(found, |index| {
        peers.contains(&index) || peers.is_empty() && index != LOOPBACK
    })))
}
