//! The main routing table, and the route that the kernel chooses with all its rules.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use nix::errno::Errno::{EACCES, EHOSTUNREACH, EINVAL, ENETUNREACH};
use nix::libc;

use crate::kernel::netlink::{self, Failure, Malformed, Socket};

/// The sizes of `rtmsg` and `rtnexthop`.
const ROUTE: usize = 12;
const HOP: usize = 8;
/// Asks for the route as it was entered, with its table. The libc crate has these only for glibc.
const LOOKUP_TABLE_AND_FIB_MATCH: u32 = 0x1000 | 0x2000;

#[derive(Debug, PartialEq)]
pub struct Route {
    pub destination: IpNet,
    /// Of several next hops, these are the first one's.
    pub gateway: Option<IpAddr>,
    pub device: Option<i32>,
    pub metric: u32,
    pub table: u32,
    /// Whether it sends packets on, rather than keeping or dropping them.
    pub is_unicast: bool,
}

/// What becomes of a packet that the node itself sends.
pub enum Routing {
    /// It follows the main table, or is for the node.
    Plain,
    /// It follows this route of another table.
    Diverted(Route),
    /// A route or a rule drops it, or there is no route.
    Dropped,
}

/// The main table, of both families.
pub fn routes() -> io::Result<Vec<Route>> {
    let mut routes = Vec::new();
    for message in Socket::open()?.dump_whole(libc::RTM_GETROUTE, &[0; ROUTE])? {
        // The kernel also lists what it has learnt of single hosts, such as their path's MTU.
        let flags = netlink::number(&message, 8).ok_or(Malformed)? as u32;
        if flags & libc::RTM_F_CLONED == 0 {
            routes.extend(route(&message)?.filter(is_in_main));
        }
    }
    Ok(routes)
}

pub fn routing_of(address: IpAddr) -> io::Result<Routing> {
    let (family, octets) = match address {
        IpAddr::V4(v4) => (libc::AF_INET, v4.octets().to_vec()),
        IpAddr::V6(v6) => (libc::AF_INET6, v6.octets().to_vec()),
    };
    let mut request = vec![family as u8, 8 * octets.len() as u8, 0, 0, 0, 0, 0, 0];
    request.extend(LOOKUP_TABLE_AND_FIB_MATCH.to_ne_bytes());
    request.extend(netlink::attribute(libc::RTA_DST, &octets));
    let answer = match Socket::open()?.get(libc::RTM_GETROUTE, &request) {
        Err(Failure::Rejected(ENETUNREACH | EHOSTUNREACH | EACCES | EINVAL)) => {
            return Ok(Routing::Dropped);
        }
        answer => answer?,
    };
    netlink::check(&answer, ROUTE)?;
    let route = route(&answer)?.ok_or(Malformed)?;
    Ok(match route.is_unicast && !is_in_main(&route) {
        true => Routing::Diverted(route),
        false => Routing::Plain,
    })
}

fn is_in_main(route: &Route) -> bool {
    route.table == u32::from(libc::RT_TABLE_MAIN)
}

/// `None` for a route of another protocol than IP.
pub(crate) fn route(message: &[u8]) -> Result<Option<Route>, Malformed> {
    let &[family, prefix, _, _, table, _, _, kind, ..] = message else {
        return Err(Malformed);
    };
    let any = match i32::from(family) {
        libc::AF_INET => IpAddr::V4(Ipv4Addr::UNSPECIFIED),
        libc::AF_INET6 => IpAddr::V6(Ipv6Addr::UNSPECIFIED),
        _ => return Ok(None),
    };
    let find = |kind| netlink::find(message, ROUTE, kind);
    let number = |kind| netlink::number(find(kind)?, 0);
    let (gateway, device) = match find(libc::RTA_MULTIPATH) {
        Some(hops) => {
            let length = netlink::short(hops, 0).ok_or(Malformed)?;
            let first = hops.get(..length.into()).ok_or(Malformed)?;
            let gateway = netlink::find(first, HOP, libc::RTA_GATEWAY);
            (gateway, netlink::number(first, 4))
        }
        None => (find(libc::RTA_GATEWAY), number(libc::RTA_OIF)),
    };
    let destination = find(libc::RTA_DST).map_or(Ok(any), netlink::address)?;
    Ok(Some(Route {
        destination: IpNet::new(destination, prefix).or(Err(Malformed))?,
        gateway: gateway.map(netlink::address).transpose()?,
        device,
        metric: number(libc::RTA_PRIORITY).unwrap_or(0) as u32,
        table: number(libc::RTA_TABLE).unwrap_or(table.into()) as u32,
        is_unicast: kind == libc::RTN_UNICAST,
    }))
}
