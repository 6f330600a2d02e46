//! What one call leaves for the next, and for the operator's commands.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

use super::dir::Mark;
use crate::config::Reclaim;
use crate::node::BootId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NetworkState {
    pub(super) stamp: Option<Stamp>,
    /// The boot of the plugin's last call.
    pub boot: Option<BootId>,
    /// The settings of the plugin's last call that had any.
    pub reclaim: Option<Reclaim>,
    pub max_leases: Option<NonZeroUsize>,
    /// The fingerprints of the latest surveys since the notes were rebuilt.
    pub(super) surveys: Vec<u64>,
    /// The fingerprint of the last ADD's pool.
    pub(super) pool: Option<u64>,
    /// The range sets of that pool in which every free address is in the list of released ones.
    pub crowded: Vec<usize>,
    pub attachments: usize,
    /// Whether the last scan found a lease that names a container alone. We never write one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_bare_ids: bool,
    /// Attachments reclaimed and ADDs failed since the notes were begun, by cause.
    pub reclaims: BTreeMap<String, u64>,
    pub failed_adds: BTreeMap<String, u64>,
}

/// How our last complete call left the two directories.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub leases: Mark,
    pub records: Mark,
}
