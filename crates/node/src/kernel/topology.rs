//! The node's interfaces, routes and neighbours. An error means that it cannot tell.

mod ipv6;
pub(crate) mod neighbours;
pub(crate) mod routes;

use std::collections::BTreeMap;
use std::io;
use std::net::IpAddr;

use ipnet::IpNet;
use nix::ifaddrs::getifaddrs;
use nix::libc;
use nix::sys::socket::SockaddrStorage;

use super::netlink::{self, Listing, Malformed, Socket};
pub use ipv6::{is_ipv6_disabled_on, lacks_ipv6};
pub use neighbours::{LanHost, Mac, Station, lan_hosts, stations};
pub use routes::{Route, Routing, routes, routing_of};

/// The size of `ifinfomsg`.
const LINK: usize = 16;

pub struct Interface {
    pub name: String,
    pub index: i32,
    pub is_bridge: bool,
    pub is_up: bool,
    pub mac: Option<Mac>,
    /// The index of the bridge or bond that it is a port of.
    pub master: Option<i32>,
    /// In the kernel's order, with their prefix lengths. IPv6's link-local ones are left out.
    pub addresses: Vec<IpNet>,
}

pub fn interfaces() -> io::Result<Vec<Interface>> {
    let listing: Listing<BTreeMap<_, _>> =
        Socket::open()?.dump(libc::RTM_GETLINK, &[0; LINK], |message| {
            netlink::check(message, LINK)?;
            let interface = interface(message).ok_or(Malformed)?;
            Ok(Some((interface.name.clone(), interface)))
        })?;
    if !listing.is_whole {
        return Err(io::Error::other("the kernel listed only some of them"));
    }
    let mut by_name = listing.found;
    let is_link_local =
        |it: &IpNet| matches!(it, IpNet::V6(v6) if v6.addr().is_unicast_link_local());
    for entry in getifaddrs()? {
        let parts = (entry.address.and_then(ip_of)).zip(entry.netmask.and_then(ip_of));
        let address = parts.and_then(|(ip, mask)| IpNet::with_netmask(ip, mask).ok());
        // An IPv4 address may have a label, such as eth0:1.
        let name = entry.interface_name.split(':').next().unwrap_or_default();
        if let Some(interface) = by_name.get_mut(name) {
            interface
                .addresses
                .extend(address.filter(|it| !is_link_local(it)));
        }
    }
    Ok(by_name.into_values().collect())
}

pub(super) fn interface(message: &[u8]) -> Option<Interface> {
    let find = |kind| netlink::find(message, LINK, kind);
    let kind = find(libc::IFLA_LINKINFO).and_then(|it| netlink::find(it, 0, libc::IFLA_INFO_KIND));
    let name = find(libc::IFLA_IFNAME)?.split(|&byte| byte == 0).next()?;
    Some(Interface {
        name: String::from_utf8_lossy(name).into_owned(),
        index: netlink::number(message, 4)?,
        is_bridge: kind == Some(b"bridge\0"),
        is_up: netlink::number(message, 8)? & libc::IFF_UP != 0,
        mac: find(libc::IFLA_ADDRESS).and_then(Mac::of),
        master: find(libc::IFLA_MASTER).and_then(|it| netlink::number(it, 0)),
        addresses: Vec::new(),
    })
}

fn ip_of(address: SockaddrStorage) -> Option<IpAddr> {
    let v4 = address.as_sockaddr_in().map(|v4| v4.ip().into());
    v4.or_else(|| address.as_sockaddr_in6().map(|v6| v6.ip().into()))
}
