//! The rule for who may begin to lease from a podCIDR that two Nodes have.
//!
//! A Node's age does not tell whether it leases from its podCIDR, so a node gives way to any other
//! unless it can show that the other does not. docs/sync.md gives the evidence that counts.

use std::fmt;

use ipnet::IpNet;
use podlease_audit::node::Node;

use super::standing::{Standing, is_older, rival_of};
use crate::config::pod_cidrs::Rival;

/// A node that wants to publish a podCIDR that its file lacks.
#[derive(Clone, Copy)]
pub struct Claim<'a> {
    pub node: &'a Node,
    /// Whether nothing has been decided on this node since it booted.
    pub is_first_of_boot: bool,
}

/// Another Node has addresses that this one was given too, and may be leasing them.
pub struct Conflict {
    pub holder: Node,
    rival: Rival,
    claimant: String,
    theirs: IpNet,
    ours: IpNet,
}

impl Claim<'_> {
    /// The conflict with `other`, if this node must give way.
    pub fn conflict_with(self, other: Node) -> Option<Conflict> {
        let node = self.node;
        // Its own name in a list is this node at another moment, not a rival.
        if other.name() == node.name() {
            return None;
        }
        let (ours, theirs) = node.pod_cidrs().flatten().find_map(|ours| {
            let overlaps = |theirs: &IpNet| ours.contains(theirs) || theirs.contains(&ours);
            Some((ours, other.pod_cidrs().flatten().find(overlaps)?))
        })?;
        if self.predates(&other) || self.is_conceded_by(&other) {
            return None;
        }
        Some(Conflict {
            rival: rival_of(node, &other),
            claimant: node.name().to_owned(),
            holder: other,
            theirs,
            ours,
        })
    }

    /// Whether this node had the podCIDR before `other` existed, so that `other` has always seen it.
    fn predates(self, other: &Node) -> bool {
        let times = self
            .node
            .pod_cidrs_assigned_by()
            .zip(other.metadata.creation_timestamp);
        times.is_some_and(|(assigned, created)| assigned < created)
    }

    /// Whether `other` has given way to this very node, and cannot have gone back on that.
    fn is_conceded_by(self, other: &Node) -> bool {
        // A condition can be stale, and two nodes can give way to each other at once. So the
        // younger one's word is final, and the older one's holds only until the younger gives way.
        // The younger knows that it has not if it was serving until the node went down.
        let has_never_conceded =
            self.is_first_of_boot && Standing::of(self.node) == Standing::Serving;
        Standing::of(other) == Standing::WithheldFor(rival_of(other, self.node))
            && (is_older(self.node, other) || has_never_conceded)
    }
}

/// The reason for the file, which the agent copies into the Node's condition.
impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            rival,
            claimant,
            theirs,
            ours,
            ..
        } = self;
        write!(
            f,
            "podCIDR {ours} of node {claimant} overlaps {theirs} {rival}; \
             delete that Node if it is gone, or register {claimant} again"
        )
    }
}
