//! What a Node shows of its claim to its podCIDRs.

use podlease_audit::node::Node;

use crate::config::pod_cidrs::Rival;

/// What the node's agent last said of the podCIDR.
#[derive(PartialEq)]
pub enum Standing {
    Serving,
    WithheldFor(Rival),
    Untold,
}

impl Standing {
    pub fn of(node: &Node) -> Self {
        let Some(condition) = node.address_condition() else {
            return Self::Untold;
        };
        match condition.reason.as_str() {
            "AddressesAvailable" | "PoolExhausted" | "MaxLeasesReached" => Self::Serving,
            "PodCIDRConflict" => {
                Rival::named_in(&condition.message).map_or(Self::Untold, Self::WithheldFor)
            }
            _ => Self::Untold,
        }
    }
}

/// Whether the two have the same claim to the same podCIDRs.
pub fn is_same_claim(one: &Node, other: &Node) -> bool {
    seniority(one) == seniority(other) && one.pod_cidr_texts().eq(other.pod_cidr_texts())
}

pub fn is_older(one: &Node, other: &Node) -> bool {
    seniority(one) < seniority(other)
}

/// How `withholder` names `rival` when it withholds a podCIDR for its sake.
pub fn rival_of(withholder: &Node, rival: &Node) -> Rival {
    Rival {
        name: rival.name().to_owned(),
        is_older: is_older(rival, withholder),
    }
}

/// The lesser is the older. Timestamps are whole seconds, so ties are common.
fn seniority(node: &Node) -> impl Ord {
    (node.metadata.creation_timestamp, node.name())
}
