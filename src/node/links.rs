//! The addresses in a network namespace, and how it is connected to the node.

use std::collections::BTreeSet;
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

/// The index of each interface, whether it is virtual, and the number of the namespace that it is
/// linked with. Listing gives such a namespace its number, if it has none yet.
pub fn interfaces(socket: &Socket) -> io::Result<Vec<(i32, bool, Option<i32>)>> {
    let mask = netlink::attribute(libc::IFLA_EXT_MASK, &SKIP_STATISTICS.to_ne_bytes());
    let mut links = Vec::new();
    socket.dump(
        libc::RTM_GETLINK,
        &[&[0; LINK][..], &mask].concat(),
        |link| {
            let find = |kind| netlink::find(link, LINK, kind);
            let peer = find(libc::IFLA_LINK_NETNSID).and_then(|it| netlink::number(it, 0));
            let is_virtual = find(libc::IFLA_LINKINFO).is_some();
            links.extend(netlink::number(link, 4).map(|index| (index, is_virtual, peer)));
        },
    )?;
    Ok(links)
}

/// The interfaces that are physical, or whose veth peer, parent or tunnel socket is the node's.
fn connected(socket: &Socket, node: impl AsFd) -> io::Result<Vec<i32>> {
    let mut links = interfaces(socket)?;
    let node = nsid(socket, node)?;
    links.retain(|&(index, is_virtual, peer)| {
        index != LOOPBACK && (!is_virtual || peer.is_some() && peer == node)
    });
    Ok(links.into_iter().map(|(index, ..)| index).collect())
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

/// The numbers of all the namespaces that the one of `socket` has, or has had, a link with.
pub fn nsids(socket: &Socket) -> io::Result<BTreeSet<i32>> {
    let mut found = BTreeSet::new();
    socket.dump(libc::RTM_GETNSID, &[0; GENERAL], |it| {
        found.extend(nsid_in(it))
    })?;
    Ok(found)
}

/// The addresses at the far end of a link, or `None` if that namespace has gone. It needs no path
/// and no process, and only `CAP_NET_ADMIN`.
///
/// Asking what kind its interfaces are would give the node a number for each namespace nested in it.
/// So all but the loopback are taken to be connected.
pub fn far_end(nsid: i32) -> io::Result<Option<Vec<Address>>> {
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
    Ok(Some(marked(found, |index| index != LOOPBACK)))
}
