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
    /// As `namespace/name`. `None` for a container of no pod.
    pod: Option<String>,
    /// `None` if Whereabouts gave the address, since it records no node.
    pub node: Option<String>,
    pub node_state: Option<Standing>,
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
    cluster.each_claim(|StoredClaim { claim, .. }| {
        if claim.network_name == *network_name
            && range.contains(claim.address)
            && let Some(holder) = claim.holder
        {
            let pod = holder.pod.map(|pod| pod.to_string());
            found.insert(claim.address, (pod, Some(holder.node)));
        }
    })?;
    if found.len() < range.size as usize {
        for (address, pod) in cluster.ip_pools()?.holders(network_name, *range) {
            found.entry(address).or_insert((Some(pod.to_owned()), None));
        }
    }
    let nodes = found.values().filter_map(|(_, node)| node.as_deref());
    let standings = cluster.standings(nodes.collect())?;
    let mut rivals = Vec::from_iter(found.into_iter().map(|(address, (pod, node))| Rival {
        address,
        pod,
        node_state: node.as_ref().and_then(|node| standings.get(node).copied()),
        node,
    }));
    rivals.sort_by_key(|rival| rival.node_state.unwrap_or(Standing::Ready));
    Ok(rivals)
}

impl fmt::Display for Rival {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pod {
            Some(pod) => write!(f, "{} is held by pod {pod}", self.address)?,
            None => write!(f, "{} is held by a container", self.address)?,
        }
        match self.node.as_ref().zip(self.node_state) {
            Some((node, standing)) => write!(f, " on node {node}{}", standing.remark()),
            None => f.write_str(" through Whereabouts"),
        }
    }
}
