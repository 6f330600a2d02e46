//! Whether one address is free, without a scan.

use std::net::IpAddr;

use crate::cni::Error;
use crate::node::OwnAddresses;
use crate::store::Store;

pub struct Probe<'a> {
    store: &'a Store,
    node: &'a mut OwnAddresses,
    /// Whether any address tried had a note but no file: a hold, or a lease that has vanished.
    pub met_note: bool,
}

impl<'a> Probe<'a> {
    pub fn new(store: &'a Store, node: &'a mut OwnAddresses) -> Self {
        Self {
            store,
            node,
            met_note: false,
        }
    }

    pub fn is_free(&mut self, address: IpAddr) -> Result<bool, Error> {
        if self.store.has_file(address)? {
            return Ok(false);
        }
        let has_note = self.store.has_note(address);
        self.met_note |= has_note;
        Ok(!has_note && !self.node.contains(address))
    }
}
