//! Who has the addresses for which a pod is waiting.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use anyhow::Result;
use podlease_report::Awaited;
use serde::Serialize;

use crate::cluster::Cluster;
use crate::cluster::claims::StoredClaim;
use crate::cluster::standing::Standing;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rival {
    pub address: IpAddr,
    /// As `namespace/name`. `None` if the claim or the entry names none.
    pub pod: Option<String>,
    /// `None` for an entry of an IPPool, since that records no node.
    pub node: Option<String>,
    pub node_state: Option<Standing>,
    /// The name of the claim, if nothing else is known of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreadable_claim: Option<String>,
}

/// Those on nodes that may be dead come first.
pub fn find(
    Awaited {
        network_name,
        range,
    }: &Awaited,
    cluster: &Cluster,
) -> Result<Vec<Rival>> {
    let mut found = BTreeMap::new();
    let unreadable = cluster.each_claim(|StoredClaim { claim, .. }| {
        if claim.network_name == *network_name
            && range.contains(claim.address)
            && let Some(holder) = claim.holder
        {
            let pod = holder.pod.map(|pod| pod.to_string());
            found.insert(claim.address, (pod, Some(holder.node), None));
        }
    })?;
    for (address, name) in unreadable.within(network_name, *range) {
        found.insert(address, (None, None, Some(name.to_owned())));
    }
    if found.len() < range.size as usize {
        for (address, pod) in cluster.ip_pools()?.holders(network_name, *range) {
            found
                .entry(address)
                .or_insert((pod.map(str::to_owned), None, None));
        }
    }
    let nodes = found.values().filter_map(|(_, node, _)| node.as_deref());
    let standings = cluster.standings(nodes.collect())?;
    let mut rivals = Vec::from_iter(found.into_iter().map(
        |(address, (pod, node, unreadable_claim))| Rival {
            address,
            pod,
            node_state: node.as_ref().and_then(|node| standings.get(node).copied()),
            node,
            unreadable_claim,
        },
    ));
    rivals.sort_by_key(|rival| rival.node_state.unwrap_or(Standing::Ready));
    Ok(rivals)
}

impl fmt::Display for Rival {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = &self.unreadable_claim {
            return write!(
                f,
                "{} is held by AddressClaim {name}, which cannot be read",
                self.address
            );
        }
        match &self.pod {
            None if self.node.is_none() => {
                return write!(
                    f,
                    "{} is reserved by an IPPool's entry that names no pod",
                    self.address
                );
            }
            Some(pod) => write!(f, "{} is held by pod {pod}", self.address)?,
            None => write!(f, "{} is held by a container", self.address)?,
        }
        match self.node.as_ref().zip(self.node_state) {
            Some((node, standing)) => write!(f, " on node {node}{}", standing.remark()),
            None => f.write_str(" through Whereabouts"),
        }
    }
}
