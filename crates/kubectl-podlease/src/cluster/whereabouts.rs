//! Whereabouts' IPPools, with which a cluster-wide pool may share its range.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use anyhow::{Context, Result};
use podlease_audit::whereabouts::{GROUP, IpPool, VERSION};
use podlease_report::{AddressSpace, ClaimRange};
use serde::Deserialize;

use super::objects::{Metadata, Node};
use super::{Cluster, NODES_PATH};

#[derive(Deserialize)]
pub struct StoredPool {
    pub metadata: Metadata,
    pub spec: IpPool,
}

pub struct IpPools {
    pools: Vec<StoredPool>,
    /// They tell a node's slice from another network's pool.
    nodes: BTreeSet<String>,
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

    /// The addresses in `range` that Whereabouts has given out, each with its pod.
    pub fn holders(&self, space: &AddressSpace, range: ClaimRange) -> BTreeMap<IpAddr, &str> {
        let pools = self.overlapping(space, range).into_iter();
        (pools.flat_map(|pool| pool.spec.entries()))
            .filter(|(address, entry)| range.contains(*address) && !entry.is_podleases())
            .map(|(address, entry)| (address, &*entry.podref))
            .collect()
    }
}

impl StoredPool {
    pub fn name(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }
}
