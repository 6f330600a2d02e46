//! The node's routes, and the subnets of its interfaces.

use std::fs;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use nix::ifaddrs::getifaddrs;
use nix::sys::socket::SockaddrStorage;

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

/// The addresses of one interface with their prefix lengths, link-local ones aside.
pub fn addresses_of(device: &str) -> io::Result<Vec<IpNet>> {
    let is_link_local = |address: &IpNet| match address.addr() {
        IpAddr::V4(v4) => v4.is_link_local(),
        IpAddr::V6(v6) => v6.is_unicast_link_local(),
    };
    Ok(getifaddrs()?
        .filter(|entry| entry.interface_name == device)
        .filter_map(|entry| {
            IpNet::with_netmask(ip_of(entry.address?)?, ip_of(entry.netmask?)?).ok()
        })
        .filter(|address| !is_link_local(address))
        .collect())
}

fn ip_of(address: SockaddrStorage) -> Option<IpAddr> {
    let v4 = address.as_sockaddr_in().map(|v4| v4.ip().into());
    v4.or_else(|| address.as_sockaddr_in6().map(|v6| v6.ip().into()))
}
