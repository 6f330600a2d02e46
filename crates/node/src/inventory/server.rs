//! Which program the runtime calls for a network.

use super::{Network, Snapshot};
use crate::files::occupant::HOST_LOCAL;

#[derive(Clone, Copy, PartialEq)]
pub enum Server {
    Podlease,
    HostLocal,
}

impl Server {
    /// `is_swapped` tells whether podlease has the name host-local in the plugin directory, if that
    /// can be seen. `snapshot` is `None` if the network cannot be read.
    pub fn of(
        network: &Network,
        snapshot: Option<&Snapshot<'_>>,
        is_swapped: impl FnOnce() -> Option<bool>,
    ) -> Self {
        // The notes outlive an uninstall, so they count only where nothing better tells.
        let has_been_called = snapshot.is_some_and(|snapshot| snapshot.state.boot.is_some());
        let is_podlease = match network.config().map(|config| &config.network) {
            Some(config) if config.ipam_type != HOST_LOCAL => true,
            Some(config) => is_swapped().unwrap_or(has_been_called || !config.suits_host_local),
            // Its config may have either name, and after a swap both lead to podlease.
            None => has_been_called || is_swapped() == Some(true),
        };
        match is_podlease {
            true => Self::Podlease,
            false => Self::HostLocal,
        }
    }
}
