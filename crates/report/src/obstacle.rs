//! Why a node can start no pod, in words for someone who is not on that node.

use serde::Serialize;

use crate::{Advice, Condition, Fault, Finding, Pool, Shortage, ShortageCause};

const SEE_TO_POD_CIDR: &str =
    "check that the Node has a podCIDR, and read the log of podlease-sync or flannel there";

#[derive(Clone, Serialize)]
pub struct NodeObstacle {
    /// `None` if it is no shortage of addresses.
    #[serde(skip)]
    cause: Option<ShortageCause>,
    /// The network that it is about, if the node has said.
    #[serde(skip)]
    pub network: Option<String>,
    pub fault: String,
    pub cure: String,
}

impl NodeObstacle {
    pub fn of_pool(node: &str, pool: &Pool) -> Option<Self> {
        let shortage = pool.shortage.as_ref()?;
        let Shortage {
            cause,
            fault,
            cure,
            details,
        } = shortage;
        let (fault, cure) = match (cause, details) {
            (ShortageCause::NoPodCidr, _) => (format!("{fault}; {cure}"), SEE_TO_POD_CIDR.into()),
            (
                _,
                Some(Fault::PodCidrWithheld {
                    rival,
                    is_rival_older,
                    ..
                }),
            ) => {
                let age = if *is_rival_older { "older" } else { "younger" };
                (
                    format!("{fault}; its podCIDR overlaps that of the {age} node {rival}"),
                    format!("delete that Node if it is gone, or register {node} again"),
                )
            }
            _ => (fault.clone(), shortage.cure_for(Some(node))),
        };
        Some(Self {
            cause: Some(cause.clone()),
            network: Some(pool.network.clone()),
            fault,
            cure,
        })
    }

    /// Of a condition that is true. Its message is shown whole, unless one of the node's `pools`
    /// has the shortage that it was made from.
    pub fn of_condition(node: &str, reason: &str, message: &str, pools: &[Pool]) -> Self {
        let cause = reason.parse().ok();
        let is_one_network = pools.iter().all(|pool| pool.network == pools[0].network);
        let is_source = |shortage: &Shortage| {
            cause.as_ref() == Some(&shortage.cause)
                && (is_one_network || Condition::unavailable(shortage).message == message)
        };
        let source = (pools.iter()).find(|pool| pool.shortage.as_ref().is_some_and(is_source));
        let from_pool = source.and_then(|pool| Self::of_pool(node, pool));
        from_pool.unwrap_or_else(|| Self {
            network: None,
            fault: message.to_owned(),
            cure: match cause {
                Some(ShortageCause::NoPodCidr) => SEE_TO_POD_CIDR.to_owned(),
                _ => (Advice::command("doctor", "") + " says more").words(Some(node)),
            },
            cause,
        })
    }

    /// `finding` must have its node set.
    pub fn of_finding(finding: &Finding) -> Self {
        Self {
            cause: None,
            network: None,
            fault: finding.message.clone(),
            cure: finding.advice.clone(),
        }
    }

    pub fn unready(node: &str, why: &str) -> Self {
        Self {
            cause: None,
            network: None,
            fault: format!("it is not ready ({why})"),
            cure: format!("`kubectl describe node {node}` says more"),
        }
    }

    pub fn is_full_pool(&self) -> bool {
        use ShortageCause::{MaxLeasesReached, PoolExhausted};
        matches!(self.cause, Some(PoolExhausted | MaxLeasesReached))
    }
}
