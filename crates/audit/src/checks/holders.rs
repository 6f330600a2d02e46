//! Which pods have each address now.

use std::fmt;
use std::net::IpAddr;

use crate::cluster::{Cluster, Name, Pod, Stage};

pub struct Holder<'a> {
    pub address: IpAddr,
    pub name: &'a Name,
    pub pod: &'a Pod,
}

/// Sorted by address. For each, pods with a network of their own come first.
pub struct Holders<'a>(Vec<Holder<'a>>);

impl<'a> Holders<'a> {
    pub fn of(cluster: &'a Cluster) -> Self {
        let mut holders = Vec::new();
        for (name, pod) in &cluster.pods {
            holders.extend(
                pod.held()
                    .iter()
                    .map(|&address| Holder { address, name, pod }),
            );
        }
        holders.sort_by_key(|holder| (holder.address, holder.pod.host_network));
        Self(holders)
    }

    pub fn at(&self, address: IpAddr) -> &[Holder<'a>] {
        let start = self.0.partition_point(|holder| holder.address < address);
        let end = self.0.partition_point(|holder| holder.address <= address);
        &self.0[start..end]
    }

    pub fn by_address(&self) -> impl Iterator<Item = &[Holder<'a>]> {
        self.0.chunk_by(|a, b| a.address == b.address)
    }
}

impl fmt::Display for Holder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.name)?;
        if let Some(node) = &self.pod.node {
            write!(f, " on {node}")?;
        }
        if self.pod.host_network {
            f.write_str(" (hostNetwork)")?;
        }
        if self.pod.stage == Stage::Terminating {
            f.write_str(" (terminating)")?;
        }
        Ok(())
    }
}
