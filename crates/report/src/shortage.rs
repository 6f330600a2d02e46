//! Why a network could not serve a new pod's ADD, and the cure.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ShortageCause {
    PoolExhausted,
    MaxLeasesReached,
    NoPodCidr,
    PodCidrConflict,
    InvalidConfig,
    StoreUnreadable,
    StoreUnwritable,
}

/// Its words hold no figure that changes as pods come and go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shortage {
    pub cause: ShortageCause,
    pub fault: String,
    pub cure: String,
}

impl Shortage {
    pub fn invalid_config(fault: String) -> Self {
        Self::new(ShortageCause::InvalidConfig, fault, "correct the file")
    }

    pub fn new(cause: ShortageCause, fault: String, cure: impl Into<String>) -> Self {
        let cure = cure.into();
        Self { cause, fault, cure }
    }
}
