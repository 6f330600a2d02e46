//! Why a network could not serve a new pod's ADD, and the cure.

use serde::{Deserialize, Serialize};

use crate::Fault;
use crate::values::if_known;

/// serde gives its name in JSON, and strum its name as the reason of the Node's condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::Display, strum::EnumString)]
pub enum ShortageCause {
    PoolExhausted,
    MaxLeasesReached,
    #[strum(serialize = "NoPodCIDR")]
    NoPodCidr,
    #[strum(serialize = "PodCIDRConflict")]
    PodCidrConflict,
    ClaimsUnavailable,
    InvalidConfig,
    PluginUnusable,
    StoreUnreadable,
    StoreUnwritable,
    /// A cause of a later version.
    #[serde(untagged)]
    #[strum(default)]
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shortage {
    pub cause: ShortageCause,
    pub fault: String,
    pub cure: String,
    /// What the words were made from. A node of another version may give none that is known here.
    #[serde(default, deserialize_with = "if_known")]
    pub details: Option<Fault>,
}

impl From<Fault> for Shortage {
    fn from(fault: Fault) -> Self {
        Self {
            cause: fault.cause(),
            fault: fault.words(),
            cure: fault.cure().words(None),
            details: Some(fault),
        }
    }
}

impl Shortage {
    pub fn invalid_config(error: String) -> Self {
        Fault::InvalidConfig { error }.into()
    }

    /// The cure, with commands that reach `node` from elsewhere if one is given.
    pub(crate) fn cure_for(&self, node: Option<&str>) -> String {
        match (&self.details, node) {
            (Some(fault), Some(_)) => fault.cure().words(node),
            _ => self.cure.clone(),
        }
    }
}
