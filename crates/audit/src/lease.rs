//! The nodes' leases, for a caller that can reach the nodes.

use std::net::IpAddr;

use serde::Deserialize;

use crate::cluster::{Cluster, Kind, Pod, Stage};

/// An entry of `podlease list --json`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lease {
    pub network: String,
    pub address: IpAddr,
    pub state: LeaseState,
    /// The address is in use, but has no lease file.
    #[serde(default)]
    pub held: bool,
    pub pod: Option<LeasePod>,
    pub container_id: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LeaseState {
    Live,
    Stale,
    #[serde(other)]
    Unknown,
}

/// It has no UID, since a static pod's differs from that of its copy in the API.
#[derive(Deserialize)]
pub struct LeasePod {
    pub namespace: String,
    pub name: String,
}

impl Cluster {
    /// Has the node's pods compared with its leases. List them after the dump was made, so that no
    /// pod in it is newer than they are.
    pub fn add_leases(&mut self, node: &str, mut leases: Vec<Lease>) {
        leases.sort_by_key(|lease| lease.address);
        let node = self.words.name(Kind::Node, None, node);
        self.leases.insert(node, leases);
    }

    /// Leaves out of that comparison the pods that may have given their leases back meanwhile.
    /// `later` is a dump of the pods, made after the leases were listed.
    pub fn confirm_pods(&mut self, later: &Self) {
        for (name, now) in &later.pods {
            let is_same = |pod: &Pod| pod.uid == now.uid && pod.secondary == now.secondary;
            if !self.pods.get(name).is_some_and(is_same) {
                self.newer_pods.insert(name.clone());
            }
        }
        for (name, pod) in &mut self.pods {
            pod.has_changed = later.pods.get(name).is_none_or(|now| {
                now.stage != Stage::Active || now.uid != pod.uid || now.addresses != pod.addresses
            });
        }
    }
}
