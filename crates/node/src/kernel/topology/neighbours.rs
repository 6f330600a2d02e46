//! The hosts that the node has heard from on its links, and where their hardware addresses are.

use std::net::IpAddr;
use std::time::Duration;
use std::{fmt, io};

use nix::libc;

use crate::kernel::netlink::{self, Malformed, Socket};

/// The size of `ndmsg`.
const NEIGHBOUR: usize = 12;
/// The kernel gives ages in hundredths of a second.
const TICK: Duration = Duration::from_millis(10);
/// The states of an entry that came from the wire, and not from a program or a failed attempt.
const LEARNT: u16 = libc::NUD_REACHABLE | libc::NUD_STALE | libc::NUD_DELAY | libc::NUD_PROBE;

#[derive(Clone, Copy, PartialEq)]
pub struct Mac([u8; 6]);

impl Mac {
    pub(super) fn of(value: &[u8]) -> Option<Self> {
        value.try_into().ok().map(Self)
    }

    /// Whether it comes from a maker of hardware. The kernel's random ones do not.
    pub fn is_universal(self) -> bool {
        self.0[0] & 2 == 0
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, byte) in self.0.iter().enumerate() {
            write!(f, "{}{byte:02x}", if index == 0 { "" } else { ":" })?;
        }
        Ok(())
    }
}

/// An entry of the neighbour table.
pub struct LanHost {
    pub address: IpAddr,
    pub mac: Mac,
    pub device: i32,
    /// How long ago it last answered.
    pub silence: Duration,
}

/// A hardware address in a bridge's table, or in an interface's filter.
pub struct Station {
    pub mac: Mac,
    /// The bridge's port, or that interface.
    pub device: i32,
    /// Whether it was set on this node, as that of a macvlan interface is, and not learnt.
    pub is_local: bool,
}

pub fn lan_hosts() -> io::Result<Vec<LanHost>> {
    let mut hosts = Vec::new();
    for message in dump(libc::AF_UNSPEC)? {
        hosts.extend(lan_host(&message)?);
    }
    Ok(hosts)
}

/// `None` for an entry that did not come from the wire.
pub(crate) fn lan_host(message: &[u8]) -> Result<Option<LanHost>, Malformed> {
    let find = |kind| netlink::find(message, NEIGHBOUR, kind);
    let (device, state, mac) = entry(message)?;
    let Some(mac) = mac.filter(|_| state & LEARNT != 0) else {
        return Ok(None);
    };
    let ticks = find(libc::NDA_CACHEINFO).and_then(|ages| netlink::number(ages, 0));
    Ok(Some(LanHost {
        address: netlink::address(find(libc::NDA_DST).ok_or(Malformed)?)?,
        mac,
        device,
        silence: TICK * ticks.ok_or(Malformed)? as u32,
    }))
}

pub fn stations() -> io::Result<Vec<Station>> {
    let mut stations = Vec::new();
    for message in dump(libc::AF_BRIDGE)? {
        let (device, state, mac) = entry(&message)?;
        let is_local = state & libc::NUD_PERMANENT != 0;
        stations.extend(mac.map(|mac| Station {
            mac,
            device,
            is_local,
        }));
    }
    Ok(stations)
}

fn dump(family: i32) -> io::Result<Vec<Vec<u8>>> {
    let mut request = [0; NEIGHBOUR];
    request[0] = family as u8;
    Socket::open()?.dump_whole(libc::RTM_GETNEIGH, &request)
}

/// Its interface, its state and, on Ethernet, its hardware address.
fn entry(message: &[u8]) -> Result<(i32, u16, Option<Mac>), Malformed> {
    Ok((
        netlink::number(message, 4).ok_or(Malformed)?,
        netlink::short(message, 8).ok_or(Malformed)?,
        netlink::find(message, NEIGHBOUR, libc::NDA_LLADDR).and_then(Mac::of),
    ))
}
