//! Why a node can start no pod, as its conditions or its `podlease status` has it.

use serde::Serialize;

use super::advice;
use crate::cluster::objects::Node;

#[derive(Clone, Serialize)]
pub struct Shortage {
    #[serde(skip)]
    pub is_full: bool,
    pub fault: String,
    pub cure: String,
}

impl Shortage {
    pub fn of_node(node: &Node) -> Option<Self> {
        let condition = node.address_condition().filter(|it| it.is_true())?;
        Some(Self::new(
            node.name(),
            &condition.reason,
            &condition.message,
        ))
    }

    pub fn of_pool(node: &str, pool: &podlease_report::Pool) -> Option<Self> {
        let it = pool.shortage.as_ref()?;
        Some(Self::new(
            node,
            &format!("{:?}", it.cause),
            &format!("{}; {}", it.fault, it.cure),
        ))
    }

    pub fn of_unready(node: &Node) -> Option<Self> {
        Some(Self {
            is_full: false,
            fault: format!("it is not ready ({})", node.unreadiness()?.in_words()),
            cure: format!("`kubectl describe node {}` says more", node.name()),
        })
    }

    /// The message is clauses between semicolons: first the fault's, and then the cure's.
    fn new(node: &str, reason: &str, message: &str) -> Self {
        let reason = reason.to_ascii_lowercase();
        let parts = match &*reason {
            "podcidrconflict" | "invalidconfig" => message.rsplit_once("; "),
            "nopodcidr" => Some((
                message,
                "check that the Node has a podCIDR, and read the log of podlease-sync or flannel there",
            )),
            _ => message.split_once("; "),
        };
        let (fault, cure) = parts.unwrap_or((message, "`podlease doctor` says what to do"));
        Self {
            is_full: matches!(&*reason, "poolexhausted" | "maxleasesreached"),
            fault: fault.to_owned(),
            cure: advice::for_node(cure, node),
        }
    }
}
