//! The node's routes and interfaces.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use nix::ifaddrs::getifaddrs;
use nix::libc;
use nix::sys::socket::SockaddrStorage;

use super::netlink::{self, Listing, Malformed, Socket};

/// The size of `ifinfomsg`.
const LINK: usize = 16;

#[derive(Debug, PartialEq)]
pub struct Route {
    pub destination: IpNet,
    pub gateway: Option<IpAddr>,
    pub device: String,
    pub metric: u32,
}

/// The main table for IPv4. For IPv6 the kernel lists all tables as one.
pub fn routes() -> io::Result<Vec<Route>> {
    let ipv4 = fs::read("/proc/net/route")?;
    let ipv6 = match fs::read("/proc/net/ipv6_route") {
        // IPv6 is turned off.
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        other => other?,
    };
    let (ipv4, ipv6) = (
        String::from_utf8_lossy(&ipv4),
        String::from_utf8_lossy(&ipv6),
    );
    let ipv4 = ipv4.lines().filter_map(ipv4_route);
    Ok(ipv4.chain(ipv6.lines().filter_map(ipv6_route)).collect())
}

fn ipv4_route(line: &str) -> Option<Route> {
    let fields: Vec<_> = line.split_whitespace().collect();
    let [device, destination, gateway, _, _, _, metric, mask, ..] = fields[..] else {
        return None;
    };
    // The bytes of the address, printed as a number of this machine.
    let address = |hex| {
        let number = u32::from_str_radix(hex, 16).ok()?;
        Some(IpAddr::V4(Ipv4Addr::from(number.to_ne_bytes())))
    };
    Some(Route {
        destination: IpNet::with_netmask(address(destination)?, address(mask)?).ok()?,
        gateway: address(gateway).filter(|gateway| !gateway.is_unspecified()),
        device: device.to_owned(),
        // Older kernels print it as a signed number.
        metric: metric.parse::<i64>().ok()? as u32,
    })
}

fn ipv6_route(line: &str) -> Option<Route> {
    let fields: Vec<_> = line.split_whitespace().collect();
    let [destination, prefix, _, _, gateway, metric, _, _, _, device] = fields[..] else {
        return None;
    };
    let address = |hex| {
        let number = u128::from_str_radix(hex, 16).ok()?;
        Some(IpAddr::V6(Ipv6Addr::from_bits(number)))
    };
    Some(Route {
        destination: IpNet::new(address(destination)?, u8::from_str_radix(prefix, 16).ok()?)
            .ok()?,
        gateway: address(gateway).filter(|gateway| !gateway.is_unspecified()),
        device: device.to_owned(),
        metric: u32::from_str_radix(metric, 16).ok()?,
    })
}

pub struct Interface {
    pub name: String,
    pub index: i32,
    pub is_bridge: bool,
    pub is_up: bool,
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

fn interface(message: &[u8]) -> Option<Interface> {
    let find = |kind| netlink::find(message, LINK, kind);
    let kind = find(libc::IFLA_LINKINFO).and_then(|it| netlink::find(it, 0, libc::IFLA_INFO_KIND));
    let name = find(libc::IFLA_IFNAME)?.split(|&byte| byte == 0).next()?;
    Some(Interface {
        name: String::from_utf8_lossy(name).into_owned(),
        index: netlink::number(message, 4)?,
        is_bridge: kind == Some(b"bridge\0"),
        is_up: netlink::number(message, 8)? & libc::IFF_UP != 0,
        master: find(libc::IFLA_MASTER).and_then(|it| netlink::number(it, 0)),
        addresses: Vec::new(),
    })
}

fn ip_of(address: SockaddrStorage) -> Option<IpAddr> {
    let v4 = address.as_sockaddr_in().map(|v4| v4.ip().into());
    v4.or_else(|| address.as_sockaddr_in6().map(|v6| v6.ip().into()))
}
