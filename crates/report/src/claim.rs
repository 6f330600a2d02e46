//! The `spec` of an `AddressClaim`. Claims are stored data, which every later release must read.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::address_space::digest;
use crate::{AddressSpace, Moment, Owner, Pod};

pub const CLAIMS_PATH: &str = "/apis/podlease.io/v1/addressclaims";

const MAX_LABEL: usize = 63;

/// One address of a cluster-wide pool, or of a perNode range. No second claim can have its name.
#[derive(Clone, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    /// The config's network_name, which may be empty. For a perNode range it is the config's name.
    #[cfg_attr(test, schemars(with = "String"))]
    pub network_name: AddressSpace,
    #[cfg_attr(test, schemars(with = "String"))]
    pub address: IpAddr,
    /// The cluster-wide range from which it was taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<ClaimRange>,
    /// Who has the address. Without one the claim is free, and is only kept for stickyFor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder: Option<ClaimHolder>,
    /// The namespace, name and interface of the pod for which the address is kept afterwards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sticky_for: Option<String>,
    /// When it was taken, or became free.
    #[cfg_attr(test, schemars(with = "String", extend("format" = "date-time")))]
    pub since: Moment,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ClaimRange {
    #[cfg_attr(test, schemars(with = "String"))]
    pub first: IpAddr,
    #[cfg_attr(test, schemars(with = "String"))]
    pub last: IpAddr,
    /// How many of its addresses may be leased, up to 4294967295.
    pub size: u32,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ClaimHolder {
    pub node: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine_id: Option<String>,
    /// The boot in which the ADD ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub boot_id: Option<String>,
    /// The same boot as the agent saw it, if that differs, as where nodes are containers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent_boot_id: Option<String>,
    /// The config's name.
    pub network: String,
    /// The directory on the node that has the lease.
    pub store: String,
    /// Under Kubernetes, the id of the pod's sandbox.
    pub container_id: String,
    pub interface: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<Pod>,
    /// A decimal number that is greater for each ADD of this interface in one boot.
    pub nonce: String,
    /// Whether the config says that reclaim is never, so that a reboot does not end the claim.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outlasts_boot: bool,
    /// What lets the node prove that the sandbox is dead. It is JSON with numbers of 64 bits.
    pub evidence: String,
}

impl Claim {
    pub fn name(&self) -> String {
        self.network_name.claim_name(self.address)
    }

    pub fn labels(&self) -> BTreeMap<&'static str, String> {
        let node = self.holder.as_ref().map(|holder| &*holder.node);
        let selectors = [
            Some(Selector::Space(&self.network_name)),
            node.map(Selector::Node),
            self.sticky_for.as_deref().map(Selector::StickyFor),
        ];
        selectors.iter().flatten().map(Selector::label).collect()
    }
}

impl ClaimHolder {
    pub fn owner(&self) -> Owner {
        Owner {
            pod: self.pod.clone(),
            container_id: Some(self.container_id.clone()),
            interface: Some(self.interface.clone()),
        }
    }
}

impl ClaimRange {
    pub fn contains(&self, address: IpAddr) -> bool {
        (self.first..=self.last).contains(&address)
    }
}

impl fmt::Display for ClaimRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.first, self.last)
    }
}

impl fmt::Display for ClaimHolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pod {
            Some(pod) => write!(f, "pod {pod} on node {}", self.node),
            None => write!(f, "container {} on node {}", self.container_id, self.node),
        }
    }
}

/// A label by which claims are listed. A long value is hashed, so a list may have others too.
pub enum Selector<'a> {
    Space(&'a AddressSpace),
    Node(&'a str),
    StickyFor(&'a str),
}

impl Selector<'_> {
    fn label(&self) -> (&'static str, String) {
        let fitting = |name: &str| match name.len() {
            0..=MAX_LABEL => name.to_owned(),
            _ => digest(name),
        };
        match self {
            Self::Space(space) => ("podlease.io/network-name", fitting(space.as_str())),
            Self::Node(node) => ("podlease.io/node", fitting(node)),
            Self::StickyFor(pod) => ("podlease.io/sticky-for", digest(pod)),
        }
    }
}

impl fmt::Display for Selector<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, value) = self.label();
        write!(f, "{key}={value}")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_charts_schema_is_that_of_the_type() {
        crate::schema::assert_chart_has::<super::Claim>("address-claim.json");
    }
}
