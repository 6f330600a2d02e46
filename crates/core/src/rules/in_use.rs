//! Where the network's addresses are up, and where that counts. If it counted everywhere, any user
//! or pod could empty the node's pool.

use std::collections::BTreeMap;
use std::net::IpAddr;

use crate::facts::{Address, Attachment, Ledger, Namespace, Observation, Place, Sandbox};
use crate::pool::Pool;

#[derive(Clone)]
pub struct Use<'a> {
    pub place: Place,
    pub sandbox: Option<&'a Sandbox>,
    pub counts: bool,
}

#[derive(Clone)]
pub struct Uses<'a> {
    by_address: BTreeMap<IpAddr, Vec<Use<'a>>>,
    observation: &'a Observation,
}

impl<'a> Uses<'a> {
    /// Those of the addresses that `pool` offers or the ledger has. There are none without a survey.
    pub fn of(ledger: &Ledger, observation: &'a Observation, pool: &Pool) -> Self {
        let mut uses = Self {
            by_address: BTreeMap::new(),
            observation,
        };
        let Some(survey) = &observation.survey else {
            return uses;
        };
        let is_ours =
            |address: IpAddr| pool.offers(address) || ledger.entries.contains_key(&address);
        for &address in survey.node.iter().filter(|&&address| is_ours(address)) {
            uses.add(address, Place::Node, None, true);
        }
        let mut by_inode: BTreeMap<u64, Vec<(&Sandbox, &Attachment)>> = BTreeMap::new();
        for attachment in ledger.each_attachment() {
            let is_current = !observation.caller.is_after(attachment.boot.as_ref());
            if let Some(sandbox) = attachment.sandbox.as_ref().filter(|_| is_current) {
                let noted = by_inode.entry(sandbox.identity.inode).or_default();
                noted.push((sandbox, attachment));
            }
        }
        for namespace in &survey.namespaces {
            let addresses = namespace.addresses.iter().flatten();
            for address in addresses.filter(|address| is_ours(address.ip)) {
                let counts = address.is_connected
                    || belongs_to_node(namespace)
                        && !uses.has_another_lease(namespace, address.ip, ledger, &by_inode);
                let sandbox = namespace.sandbox.as_ref();
                uses.add(address.ip, namespace.place(), sandbox, counts);
            }
        }
        uses
    }

    fn add(&mut self, address: IpAddr, place: Place, sandbox: Option<&'a Sandbox>, counts: bool) {
        let uses = self.by_address.entry(address).or_default();
        uses.push(Use {
            place,
            sandbox,
            counts,
        });
    }

    /// Whether `namespace` is a pod with a lease of its own, and `address` is no part of that.
    fn has_another_lease(
        &self,
        namespace: &Namespace,
        address: IpAddr,
        ledger: &Ledger,
        by_inode: &BTreeMap<u64, Vec<(&Sandbox, &Attachment)>>,
    ) -> bool {
        let noted = namespace.sandbox.iter().flat_map(|found| {
            let alike = by_inode.get(&found.identity.inode).into_iter().flatten();
            alike.filter(|(it, _)| it.identity.is(found.identity) || it.path == found.path)
        });
        let mut owners: Vec<_> = noted.map(|(_, it)| Some(&it.id)).collect();
        // No note names the sandbox of host-local's lease, or of another network's.
        for Address { ip, .. } in namespace
            .addresses
            .iter()
            .flatten()
            .filter(|it| it.is_connected)
        {
            owners.extend(ledger.entries.get(ip).and_then(|it| it.owner()).map(Some));
            owners.extend(self.neighbours_leasing(*ip).map(|_| None));
        }
        let own = ledger.entries.get(&address).and_then(|entry| entry.owner());
        !owners.is_empty() && (own.is_none() || !owners.contains(&own))
    }

    /// Wherever `address` is up.
    pub fn all(&self, address: IpAddr) -> &[Use<'a>] {
        self.by_address.get(&address).map_or(&[], Vec::as_slice)
    }

    /// Where `address` is in use, namespaces with a name first.
    pub fn counting(&self, address: IpAddr) -> impl Iterator<Item = &Use<'a>> {
        self.all(address).iter().filter(|it| it.counts)
    }

    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.by_address.keys().copied()
    }

    pub fn neighbours_leasing(&self, address: IpAddr) -> impl Iterator<Item = &'a str> {
        let leasing = self.observation.neighbours.leasing(address);
        leasing.map(|neighbour| neighbour.name.as_str())
    }

    /// Another network that leases `address`, if such leases account for every use of it.
    pub fn explaining_neighbour(&self, address: IpAddr) -> Option<&'a str> {
        let is_explained = self.counting(address).all(|it| it.place != Place::Node)
            && self.counting(address).count() <= self.neighbours_leasing(address).count();
        let first = self.neighbours_leasing(address).next();
        first.filter(|_| is_explained)
    }
}

/// A nested cluster's namespaces and a user's own have nothing to do with the node.
pub fn belongs_to_node(namespace: &Namespace) -> bool {
    namespace.has_name || namespace.is_connected || namespace.nsid.is_some()
}
