//! The addresses on the interfaces of the calling thread's network namespace.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, UdpSocket};

use nix::ifaddrs::getifaddrs;
use nix::sys::socket::SockaddrStorage;

pub fn ip_of(address: SockaddrStorage) -> Option<IpAddr> {
    let v4 = address.as_sockaddr_in().map(|v4| v4.ip().into());
    v4.or_else(|| address.as_sockaddr_in6().map(|v6| v6.ip().into()))
}

pub fn addresses() -> io::Result<Vec<IpAddr>> {
    let mut addresses: Vec<_> = getifaddrs()?
        .filter_map(|entry| ip_of(entry.address?))
        .collect();
    addresses.sort_unstable();
    addresses.dedup();
    Ok(addresses)
}

/// Tells whether an address is the node's own, without listing one interface per pod to find out.
#[derive(Default)]
pub struct OwnAddresses {
    listed: Option<Vec<IpAddr>>,
}

impl OwnAddresses {
    /// Misses an IPv6 address whose interface is down; a survey finds those.
    pub fn contains(&mut self, address: IpAddr) -> bool {
        let cannot_bind = || {
            UdpSocket::bind((address, 0)).is_err_and(|e| e.kind() == ErrorKind::AddrNotAvailable)
        };
        if self.listed.is_none() && cannot_bind() {
            return false;
        }
        // A bind that succeeds needs confirming: under ip_nonlocal_bind they all do.
        let listed = self
            .listed
            .get_or_insert_with(|| addresses().unwrap_or_default());
        listed.binary_search(&address).is_ok()
    }
}
