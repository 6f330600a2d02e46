//! Whereabouts' IPPools, with which a cluster-wide pool may share its range.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use anyhow::{Context, Result};
use podlease_audit::whereabouts::{Allocation, GROUP, IpPool, VERSION, reservation_name};
use podlease_report::{AddressSpace, Claim, ClaimRange};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::claims::StoredClaim;
use super::kubectl::NotFound;
use super::objects::{Metadata, Node};
use super::{Cluster, NODES_PATH};

#[derive(Deserialize)]
pub struct StoredPool {
    pub metadata: Metadata,
    pub spec: IpPool,
}

#[derive(Deserialize)]
struct StoredReservation {
    metadata: Metadata,
    spec: Allocation,
}

pub struct IpPools {
    pub pools: Vec<StoredPool>,
    /// They tell a node's slice from another network's pool.
    pub nodes: BTreeSet<String>,
}

impl Cluster {
    pub fn ip_pools(&self) -> Result<IpPools> {
        let (mut pools, mut nodes) = (Vec::<StoredPool>::new(), BTreeSet::new());
        let path = format!("/apis/{GROUP}/{VERSION}/ippools");
        let listed = self.kubectl.each_if_defined(&path, |pool| pools.push(pool));
        listed.context("cannot list Whereabouts' IPPools")?;
        let is_bare = |pool: &StoredPool| {
            (pool.spec).is_of(&pool.metadata.name, &AddressSpace::default(), |_| false)
        };
        if !pools.iter().all(is_bare) {
            let note = |node: Node| _ = nodes.insert(node.metadata.name);
            (self.kubectl.each(NODES_PATH, note)).context("cannot list the nodes")?;
        }
        Ok(IpPools { pools, nodes })
    }

    /// Removes what mirrors the claim among Whereabouts' objects, in the agent's order, and nothing else.
    pub fn withdraw(&self, stored: &StoredClaim) -> Result<()> {
        let claim = &stored.claim;
        if claim.range.is_none() || claim.holder.is_none() {
            return Ok(());
        }
        let alone = ClaimRange {
            first: claim.address,
            last: claim.address,
            size: 1,
        };
        for pool in self.ip_pools()?.overlapping(&claim.network_name, alone) {
            // The entry may by now be that of a later ADD of the same attachment.
            self.ensure_unchanged(stored)?;
            (self.withdraw_from(&pool.metadata, claim))
                .with_context(|| format!("cannot take it out of IPPool {}", pool.name()))?;
        }
        Ok(())
    }

    fn withdraw_from(&self, pool: &Metadata, claim: &Claim) -> Result<()> {
        let beside = format!("/apis/{GROUP}/{VERSION}/namespaces/{}", pool.namespace);
        let name = reservation_name(&claim.network_name, claim.address);
        let path = format!("{beside}/overlappingrangeipreservations/{name}");
        if let Some(StoredReservation { metadata, spec }) = self.fetch(&path)?
            && spec.mirrors(claim)
        {
            self.kubectl.delete_unchanged(&path, &metadata)?;
        }
        // Read again, since a busy pool's version does not last.
        if let Some(StoredPool { metadata, spec }) =
            self.fetch(&format!("{beside}/ippools/{}", pool.name))?
            && (spec.allocation_of(claim.address)).is_some_and(|entry| entry.mirrors(claim))
            && let Some(key) = spec.key_of(claim.address)
        {
            let removal = json!({"allocations": {key: null}});
            (self.kubectl).patch_unchanged(&format!("ippools.{GROUP}"), &metadata, &removal)?;
        }
        Ok(())
    }

    fn fetch<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        match self.kubectl.get_raw(path) {
            Err(error) if error.is::<NotFound>() => Ok(None),
            found => found.map(Some),
        }
    }
}

impl IpPools {
    pub fn overlapping(&self, space: &AddressSpace, range: ClaimRange) -> Vec<&StoredPool> {
        let overlaps = |StoredPool { metadata, spec }: &&StoredPool| {
            spec.range.network() <= range.last
                && range.first <= spec.range.broadcast()
                && spec.is_of(&metadata.name, space, |node| self.nodes.contains(node))
        };
        self.pools.iter().filter(overlaps).collect()
    }

    /// The addresses in `range` that have an entry, whoever wrote it, each with any pod that it names.
    pub fn holders(
        &self,
        space: &AddressSpace,
        range: ClaimRange,
    ) -> BTreeMap<IpAddr, Option<&str>> {
        let pools = self.overlapping(space, range).into_iter();
        (pools.flat_map(|pool| pool.spec.entries()))
            .filter(|(address, _)| range.contains(*address))
            .map(|(address, entry)| (address, Some(&*entry.podref).filter(|pod| !pod.is_empty())))
            .collect()
    }
}

impl StoredPool {
    pub fn name(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }
}
