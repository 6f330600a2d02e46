//! Address space for tests that run outside a node. No test may put it on an interface.
//!
//! These are documentation and benchmarking blocks, less the ones that turn up on real machines:
//! sandboxes use 192.0.2.0/24, and proxies 198.18.0.0/16.

use std::net::IpAddr;

use ipnet::IpNet;

pub const V4: &str = "203.0.113.0/24";
/// Five addresses, .2 to .6.
pub const V4_TINY: &str = "203.0.113.0/29";
pub const V4_OTHER: &str = "198.51.100.0/24";
pub const V4_LARGE: &str = "198.19.0.0/16";
pub const V6: &str = "2001:db8:a::/64";
pub const V6_OTHER: &str = "2001:db8:b::/64";

pub(super) fn is_reserved(address: IpAddr) -> bool {
    [V4, V4_OTHER, V4_LARGE, V6, V6_OTHER]
        .iter()
        .any(|subnet| subnet.parse::<IpNet>().unwrap().contains(&address))
}
