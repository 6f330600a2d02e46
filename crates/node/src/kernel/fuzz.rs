//! The parsers of what the kernel tells, for the fuzz targets.

use super::topology::{self, neighbours, routes};
use super::{links, mount_table, mounts, netlink, own_address, processes};

/// As a line of the mount table, as the tables of addresses, and as a process's status.
pub fn proc_file(bytes: &[u8]) {
    let _ = mount_table::parse(bytes).and_then(mounts::bound_namespace);
    let _ = own_address::local_in_trie(bytes);
    let _ = own_address::in_if_inet6(bytes);
    let _ = processes::shows_stuck(&String::from_utf8_lossy(bytes));
}

/// As a datagram, and as one message, whose length need then agree with no header.
pub fn netlink_answer(bytes: &[u8]) {
    for is_dump in [true, false] {
        let _ = netlink::unpack(bytes, is_dump, &mut true, &mut message);
    }
    message(bytes);
}

fn message(bytes: &[u8]) {
    let _ = (links::address_in(bytes), links::nsid_in(bytes));
    let _ = (links::interface_in(bytes), topology::interface(bytes));
    let _ = routes::route(bytes);
    if let Ok(Some(host)) = neighbours::lan_host(bytes) {
        assert_eq!(host.mac.to_string().len(), "00:00:00:00:00:00".len());
    }
}
