//! Whether the node's interfaces can have IPv6 addresses.

use std::path::Path;
use std::{fs, io};

/// Whether the kernel was built or booted without IPv6.
pub fn lacks_ipv6() -> io::Result<bool> {
    // Where the settings are hidden, those of IPv4 are too.
    fs::metadata("/proc/sys/net/ipv4/conf")?;
    Ok(!Path::new("/proc/sys/net/ipv6").try_exists()?)
}

/// An interface that is yet to be made goes by the name `default`.
pub fn is_ipv6_disabled_on(interface: &str) -> io::Result<bool> {
    let value = fs::read_to_string(format!("/proc/sys/net/ipv6/conf/{interface}/disable_ipv6"))?;
    let value: i32 = value.trim().parse().or(Err(io::ErrorKind::InvalidData))?;
    Ok(value != 0)
}
