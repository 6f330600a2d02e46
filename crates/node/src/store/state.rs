//! What one call leaves for the next, and for the operator's commands.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

use super::dir::Version;
use crate::cni;
use crate::facts::{BootId, Time};
use crate::kernel::Hung;
use crate::rules::Reclaim;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NetworkState {
    pub(super) stamp: Option<Stamp>,
    /// The boot of the plugin's last call.
    pub boot: Option<BootId>,
    /// The settings of the plugin's last call that had any.
    pub reclaim: Option<Reclaim>,
    pub max_leases: Option<NonZeroUsize>,
    #[serde(rename = "sticky", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_sticky: bool,
    /// Whether the last ADD found a runtime's cache.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_cache: bool,
    /// A new number each time that the notes are rebuilt.
    #[serde(default)]
    pub(super) generation: u64,
    /// The fingerprints of the latest surveys in this generation.
    pub(super) surveys: Vec<u64>,
    /// The fingerprint of the last ADD's pool.
    pub(super) pool: Option<u64>,
    /// The fingerprint of its `perNode` values, if it had any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) divisions: Option<u64>,
    /// The range sets of that pool in which every free address is released or remembered.
    #[serde(rename = "crowded")]
    pub(super) all_released: Vec<usize>,
    /// Free addresses that the last survey saw up, but only where that does not count.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) leased_last: Vec<IpAddr>,
    pub(super) attachments: usize,
    /// Whether the last scan found a lease that names a container alone. We never write one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_bare_ids: bool,
    /// Containers. It counts only while their remover holds its lock.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) removing_ports_of: BTreeSet<String>,
    /// The paths that gave no answer to the last calls that looked at them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hung: Vec<Hung>,
    /// Until the next change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_refusal: Option<LastRefusal>,
    /// Attachments reclaimed and ADDs failed since the notes were begun, by cause.
    pub reclaims: BTreeMap<String, u64>,
    pub failed_adds: BTreeMap<String, u64>,
}

/// How our last complete call left the two directories.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub(super) leases: Version,
    pub(super) records: Option<Version>,
}

/// A refusal that took a survey. It also answers the like calls that were waiting for that survey.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastRefusal {
    pub call: u64,
    pub surveyed: Time,
    pub error: cni::Error,
}

/// Adds one to a counter.
pub fn count(counters: &mut BTreeMap<String, u64>, cause: &str) {
    let counter = counters.entry(cause.to_owned()).or_default();
    *counter = counter.saturating_add(1);
}
