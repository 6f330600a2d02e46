//! What a Node's conditions say keeps pods from starting.

use podlease_report::{NodeObstacle, Pool};

use crate::cluster::objects::Node;

/// `pools` are the node's own, if it has answered.
pub fn of_addresses(node: &Node, pools: &[Pool]) -> Option<NodeObstacle> {
    let condition = node
        .address_condition()
        .filter(|condition| condition.is_true())?;
    let (reason, message) = (&condition.reason, &condition.message);
    Some(NodeObstacle::of_condition(
        node.name(),
        reason,
        message,
        pools,
    ))
}

pub fn of_readiness(node: &Node) -> Option<NodeObstacle> {
    Some(NodeObstacle::unready(
        node.name(),
        &node.unreadiness()?.in_words(),
    ))
}
