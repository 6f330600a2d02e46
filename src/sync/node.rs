//! The little of a Node that matters here, and the rule for who keeps a contested podCIDR.

use std::time::SystemTime;

use ipnet::IpNet;
use serde::Deserialize;

use crate::kubernetes::{Metadata, NodeView};

#[derive(Deserialize)]
pub struct Node {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
}

#[derive(Default, PartialEq, Deserialize)]
struct Spec {
    #[serde(rename = "podCIDR")]
    first: Option<String>,
    #[serde(rename = "podCIDRs")]
    all: Option<Vec<String>>,
}

/// An older Node's hold on addresses that this node was given too.
pub struct Conflict {
    pub holder: Node,
    pub theirs: IpNet,
    pub ours: IpNet,
}

impl NodeView for Node {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }
}

/// Whether the two have the same claim to the same podCIDRs.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.seniority() == other.seniority() && self.spec == other.spec
    }
}

impl Node {
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    /// Each podCIDR with its host bits cleared, or its text if that is no CIDR.
    pub fn pod_cidrs(&self) -> impl Iterator<Item = Result<IpNet, &str>> {
        let texts = match &self.spec.all {
            Some(all) if !all.is_empty() => all.as_slice(),
            _ => self.spec.first.as_slice(),
        };
        let given = texts.iter().filter(|text| !text.is_empty());
        given.map(|text| {
            text.parse()
                .map(|cidr| IpNet::trunc(&cidr))
                .or(Err(&**text))
        })
    }

    /// The conflict with `other`, if this node is the one that must give way.
    pub fn yields_to(&self, other: Node) -> Option<Conflict> {
        // Its own name in a list is this node at another moment, not a rival.
        if other.name() == self.name() || other.seniority() > self.seniority() {
            return None;
        }
        let (ours, theirs) = self.pod_cidrs().flatten().find_map(|ours| {
            let overlaps = |theirs: &IpNet| ours.contains(theirs) || theirs.contains(&ours);
            Some((ours, other.pod_cidrs().flatten().find(overlaps)?))
        })?;
        Some(Conflict {
            holder: other,
            theirs,
            ours,
        })
    }

    /// The lesser is the older. Timestamps are whole seconds, so ties are common.
    fn seniority(&self) -> (Option<SystemTime>, &str) {
        (self.metadata.created, self.name())
    }
}
