//! What the history records, and what the metrics count.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

use super::Time;
use crate::cni::{AttachmentId, Code, Pod};

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Lease,
    /// A lease file with no note was found.
    Takeover,
    /// An address with no lease file was found to be in use.
    Hold,
    /// By a DEL, by the operator, or because a hold ended.
    Release,
    /// By podlease's own judgement, or by a GC.
    Reclaim,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// First, so that a reader can find the start of an event after a torn one.
    pub time: Time,
    pub action: Action,
    pub addresses: Vec<IpAddr>,
    pub owner: Option<AttachmentId>,
    pub pod: Option<Pod>,
    /// When the holder got the addresses, so that an event can be understood without earlier ones.
    pub since: Time,
    pub reason: String,
    /// Of a reclaim. 0.1.0 noted none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<ReclaimCause>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Hash,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    IntoStaticStr,
    VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReclaimCause {
    NamespaceGone,
    NoOwner,
    Reboot,
    Unlisted,
}

impl ReclaimCause {
    /// Its name in the notes and in the metrics.
    pub fn label(self) -> &'static str {
        self.into()
    }
}

/// Why an ADD failed.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum FailureCause {
    ClusterPoolFull,
    Duplicate,
    Exhausted,
    InvalidConfig,
    LockTimeout,
    MaxLeases,
    NoClaim,
    NoPodCidr,
    RequestRefused,
    Store,
}

impl FailureCause {
    /// For a call that fails on its config, or on a file that the config names.
    pub fn of_input(code: Code) -> Self {
        match code {
            Code::TryAgainLater => Self::NoPodCidr,
            _ => Self::InvalidConfig,
        }
    }

    /// For a call that has the store's lock.
    pub fn of(code: Code) -> Self {
        match code {
            Code::Duplicate => Self::Duplicate,
            Code::Exhausted => Self::Exhausted,
            Code::InvalidConfig => Self::InvalidConfig,
            Code::TooManyLeases => Self::MaxLeases,
            Code::RequestRefused => Self::RequestRefused,
            _ => Self::Store,
        }
    }

    /// Its name in the notes and in the metrics.
    pub fn label(self) -> &'static str {
        self.into()
    }
}
