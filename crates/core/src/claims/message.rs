//! What the plugin and the agent say on the agent's socket: one line of JSON each way. During an
//! upgrade the two are of different versions. A plugin takes an answer that it cannot read for a
//! refusal, so an agent may give any other new answer only if a field of the request asks for it.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use podlease_report::AddressSpace;
use serde::{Deserialize, Serialize};

use super::{Claimant, Outcome};
use crate::pool::PoolSpec;

/// Above what the largest config can give rise to.
pub const MAX_MESSAGE: u64 = 32 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Message {
    Claim(Box<ClaimRequest>),
    /// For STATUS. The answer is `Full`, or else grants nothing.
    HasRoom {
        space: AddressSpace,
        pool: PoolSpec,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaimRequest {
    pub claimant: Claimant,
    /// The device and inode of the claimant's store.
    pub store_id: (u64, u64),
    pub pool: PoolSpec,
    /// In a cluster-wide pool, the agent chooses for each range set that has none of these.
    pub addresses: Vec<IpAddr>,
    pub avoided: BTreeSet<IpAddr>,
    /// The fingerprint of a `perNode` share.
    pub share: Option<u64>,
    /// How long the plugin will wait.
    pub patience: Duration,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ClaimAnswer {
    Granted(Vec<IpAddr>),
    /// `others` are the addresses of a share that are known to be other nodes' too.
    Taken {
        address: IpAddr,
        holder: String,
        others: Vec<IpAddr>,
    },
    Full(Fullness),
    /// The agent does not have the claimant's store.
    Blind,
    /// The node may make no claim, for this reason.
    Barred(String),
    /// The API server has refused, as it does without the CRD or the rights.
    Refused(String),
    /// Why no answer could be had in time.
    Unanswered(String),
}

/// A range set that has no address left.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fullness {
    pub set: usize,
    /// A few of its addresses, each with who has it.
    pub holders: Vec<(IpAddr, String)>,
    pub has_own_claims: bool,
}

impl ClaimAnswer {
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Granted(addresses) => Outcome::Granted(addresses.clone()),
            Self::Taken {
                address, others, ..
            } => Outcome::Taken([&[*address], &others[..]].concat()),
            &Self::Full(Fullness { has_own_claims, .. }) => Outcome::Full { has_own_claims },
            Self::Blind | Self::Barred(_) => Outcome::Barred,
            Self::Refused(_) => Outcome::Failed,
            Self::Unanswered(_) => Outcome::Unanswered,
        }
    }
}
