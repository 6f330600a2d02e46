//! The other networks on the node, and what they lease.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Neighbour {
    pub name: String,
    /// `None` if it is on a filesystem that may hang.
    pub lease_dir: Option<PathBuf>,
}

/// One index serves all the networks of a look, so that its cost grows only with their number.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Neighbours {
    index: Arc<Index>,
    own: Option<usize>,
}

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
struct Index {
    networks: Vec<Neighbour>,
    /// Each with the number of its network.
    leases: BTreeSet<(IpAddr, usize)>,
}

impl Neighbours {
    /// Gives the network's number.
    pub fn add(&mut self, network: Neighbour, leases: impl IntoIterator<Item = IpAddr>) -> usize {
        let index = Arc::make_mut(&mut self.index);
        let number = index.networks.len();
        index.networks.push(network);
        let leases = leases.into_iter().map(|address| (address, number));
        index.leases.extend(leases);
        number
    }

    /// All but the network with the number `own`.
    pub fn of(&self, own: Option<usize>) -> Self {
        let index = self.index.clone();
        Self { index, own }
    }

    pub fn leasing(&self, address: IpAddr) -> impl Iterator<Item = &Neighbour> {
        self.leasing_between(address, address)
    }

    /// A network comes once for each of its leases from `first` to `last`.
    pub fn leasing_between(&self, first: IpAddr, last: IpAddr) -> impl Iterator<Item = &Neighbour> {
        let leases = self.index.leases.range((first, 0)..=(last, usize::MAX));
        let others = leases.filter(|&&(_, number)| Some(number) != self.own);
        others.map(|&(_, number)| &self.index.networks[number])
    }
}
