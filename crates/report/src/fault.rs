//! Each thing that can keep a network from serving a new pod, with its values and its words.

use serde::{Deserialize, Serialize};

use crate::{Advice, ShortageCause};

pub const GROW_SHARE: &str = "add a range to the same set in ipam.perNode; \
    do not edit this one, which would move every node's share";

/// It holds no figure that changes as pods come and go, since it becomes the Node's condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all_fields = "camelCase")]
pub enum Fault {
    Exhausted {
        network: String,
        ranges: String,
        is_share: bool,
        crowding: Crowding,
    },
    MaxLeases {
        network: String,
        max: usize,
        crowding: Crowding,
    },
    /// `note` is the file's comment, or else says what writes the file.
    NoPodCidr {
        error: String,
        note: String,
    },
    /// `note` is the file's comment. Other nodes read it in the condition, so it stays whole.
    PodCidrWithheld {
        error: String,
        note: String,
        rival: String,
        is_rival_older: bool,
    },
    InvalidConfig {
        error: String,
    },
    NeedsPodlease {
        file: String,
    },
    NoResolvConf {
        file: String,
        path: String,
    },
    SharesMoved {
        network: String,
    },
    /// Of a config that is not on the node. `error` is what its last ADD was told.
    RefusedConfig {
        network: String,
        error: String,
    },
    /// `error` is what its last ADD was told.
    ClusterPoolFull {
        network: String,
        error: String,
    },
    /// The agent or the API server is away. `error` is what its last ADD was told.
    NoClaims {
        network: String,
        error: String,
    },
    MissingPlugin {
        file: String,
        plugin: String,
        dirs: String,
    },
    BrokenPlugin {
        file: String,
        path: String,
    },
    /// `supported` has the oldest first.
    UnsupportedVersion {
        file: String,
        version: String,
        path: String,
        supported: Vec<String>,
    },
    Unreadable {
        network: String,
        error: String,
    },
    Unwritable {
        dir: String,
        state: String,
    },
}

/// What fills a pool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
pub enum Crowding {
    LivePods,
    Sandboxes {
        pod: String,
    },
    UnseenPods,
    HostLocalLeaks,
    /// Leaks of host-local's that the agent has marked as dead, and cannot free.
    HostLocalLeftovers,
}

impl Fault {
    pub(crate) fn cause(&self) -> ShortageCause {
        match self {
            Self::Exhausted { .. } | Self::ClusterPoolFull { .. } => ShortageCause::PoolExhausted,
            Self::NoClaims { .. } => ShortageCause::ClaimsUnavailable,
            Self::MaxLeases { .. } => ShortageCause::MaxLeasesReached,
            Self::NoPodCidr { .. } => ShortageCause::NoPodCidr,
            Self::PodCidrWithheld { .. } => ShortageCause::PodCidrConflict,
            Self::InvalidConfig { .. }
            | Self::NeedsPodlease { .. }
            | Self::NoResolvConf { .. }
            | Self::RefusedConfig { .. }
            | Self::SharesMoved { .. } => ShortageCause::InvalidConfig,
            Self::MissingPlugin { .. }
            | Self::BrokenPlugin { .. }
            | Self::UnsupportedVersion { .. } => ShortageCause::PluginUnusable,
            Self::Unreadable { .. } => ShortageCause::StoreUnreadable,
            Self::Unwritable { .. } => ShortageCause::StoreUnwritable,
        }
    }

    pub fn words(&self) -> String {
        match self {
            Self::Exhausted {
                network, ranges, ..
            } => format!("network {network} has no free address in {ranges}"),
            Self::MaxLeases { network, max, .. } => {
                format!("network {network} has reached maxLeases ({max})")
            }
            Self::NoPodCidr { error, .. }
            | Self::PodCidrWithheld { error, .. }
            | Self::InvalidConfig { error } => error.clone(),
            Self::NeedsPodlease { file } => {
                format!("{file} needs podlease, but host-local is called")
            }
            Self::NoResolvConf { file, path } => {
                format!("{file}: its resolvConf {path} does not exist")
            }
            Self::SharesMoved { network } => format!(
                "network {network} has leases that were made under another ipam.perNode, \
                 and may now lie in other nodes' shares"
            ),
            Self::RefusedConfig { network, error }
            | Self::ClusterPoolFull { network, error }
            | Self::NoClaims { network, error } => {
                format!("the ADDs of network {network} keep failing: {error}")
            }
            Self::MissingPlugin { file, plugin, dirs } => {
                format!("{file}: it calls the plugin {plugin}, which is not in {dirs}")
            }
            Self::BrokenPlugin { file, path } => {
                format!("{file}: it calls {path}, which is empty or not executable")
            }
            Self::UnsupportedVersion {
                file,
                version,
                path,
                ..
            } => format!("{file}: it has the cniVersion {version}, which {path} does not support"),
            Self::Unreadable { network, error } => {
                format!("the leases of network {network} cannot be read: {error}")
            }
            Self::Unwritable { dir, state } => format!("the filesystem of {dir} is {state}"),
        }
    }

    pub fn cure(&self) -> Advice {
        Advice::from(match self {
            Self::Exhausted {
                is_share: true,
                crowding,
                ..
            } => return crowding.cure(GROW_SHARE),
            Self::Exhausted { crowding, .. } => return crowding.cure("give it a larger range"),
            Self::MaxLeases { crowding, .. } => return crowding.cure("raise maxLeases"),
            Self::NoPodCidr { note, .. } | Self::PodCidrWithheld { note, .. } => note.as_str(),
            Self::InvalidConfig { .. } | Self::NoResolvConf { .. } => "correct the file",
            Self::NeedsPodlease { .. } => {
                "put podlease in host-local's place, or give ranges that host-local accepts"
            }
            Self::SharesMoved { .. } => {
                "put back the range and clusterCIDR as they were, \
                 or delete the pods that have those leases"
            }
            Self::RefusedConfig { .. } => {
                "correct its config, which under Multus is a NetworkAttachmentDefinition"
            }
            Self::ClusterPoolFull { .. } => {
                "widen its range, or delete pods that have its addresses"
            }
            Self::NoClaims { .. } => {
                "see that this node's agent runs with the chart's clusterPools.enabled, and read its log"
            }
            Self::MissingPlugin { .. } => "install that plugin, or correct the file",
            Self::BrokenPlugin { .. } => "install that plugin again",
            Self::UnsupportedVersion { supported, .. } => {
                let newest = supported
                    .last()
                    .map(|version| format!(", such as {version}"));
                let example = newest.unwrap_or_default();
                return format!("upgrade that plugin, or use a version that it supports{example}")
                    .into();
            }
            Self::Unreadable { .. } => {
                "check the disk; if the lock is busy, `lslocks` on the node shows who holds it"
            }
            Self::Unwritable { .. } => "make room on it, or repair it",
        })
    }
}

impl Crowding {
    fn cure(&self, more_room: &str) -> Advice {
        match self {
            Self::LivePods => {
                format!("every lease is live, so move pods off this node, or {more_room}").into()
            }
            Self::Sandboxes { pod } => Advice::from(format!(
                "the runtime keeps many sandboxes of pod {pod}; find why it fails, \
                 and remove its old sandboxes with `crictl rmp`"
            )),
            Self::UnseenPods => {
                Advice::from("some leases are of no pod that can be seen; ")
                    + Advice::command("list", "")
                    + " says why each is kept, and "
                    + Advice::command("doctor", "")
                    + " what frees it"
            }
            Self::HostLocalLeaks => Advice::from(
                "host-local keeps the leases of pods that are gone; \
                 the chart's modes heal and swap free them",
            ),
            Self::HostLocalLeftovers => Advice::from(
                "some leases are of dead pods whose host ports or firewall rules \
                 host-local would leave to the next pod; the chart's mode swap frees them",
            ),
        }
    }
}
