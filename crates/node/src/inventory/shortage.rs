//! Finding why a network could not serve a new pod's ADD.

use std::path::PathBuf;

use super::plugin_fault::PluginFault;
use super::{ConfigEntry, Network, PluginDirs, Server, Snapshot};
use crate::cni::{Code, Error};
use crate::config::PoolFault;
use crate::facts::FailureCause;
use crate::ipam::{self, Hoard};
use crate::kernel;
use crate::pool::{Pool, PoolSpec};
use crate::report::{Crowding, Fault, Shortage};
use crate::rules::{self, Refusal, State};

/// What a new pod's ADD would meet.
#[derive(Clone)]
pub enum Forecast {
    /// Nothing that can be seen stands in its way.
    Served,
    Refused(Shortage),
    /// It would meet this, unless the runtime has a plugin directory that is not known here.
    Doubtful(Fault),
    /// Nothing shows that it ever serves an ADD, as with the range of a helper plugin.
    Unused,
    /// Nothing on this node stands in its way, but the other nodes may have every address.
    UpToCluster,
}

impl Forecast {
    pub fn shortage(&self) -> Option<&Shortage> {
        match self {
            Self::Refused(shortage) => Some(shortage),
            _ => None,
        }
    }

    /// What becomes of it if the plugins have this fault.
    pub fn with(self, plugins: Option<PluginFault>) -> Self {
        match (self, plugins) {
            (Self::Served | Self::UpToCluster | Self::Doubtful(_), Some(found))
                if found.is_sure =>
            {
                Self::Refused(found.fault.into())
            }
            (Self::Served | Self::UpToCluster, Some(found)) => Self::Doubtful(found.fault),
            (forecast, _) => forecast,
        }
    }
}

/// Could an ADD succeed, from a runtime that has its plugins in `dirs`?
pub fn forecast(
    network: &Network,
    snapshot: Result<&Snapshot<'_>, &anyhow::Error>,
    dirs: &PluginDirs,
) -> Forecast {
    let config = network.config();
    let is_idle = |snapshot: &Snapshot<'_>| !snapshot.is_in_use() && snapshot.entries.is_empty();
    if config.is_some_and(|config| config.network.is_helper) && snapshot.is_ok_and(is_idle) {
        return Forecast::Unused;
    }
    let of_plugins =
        |config: &ConfigEntry| PluginFault::among(&config.network.needs, &config.file, dirs);
    match shortage(network, snapshot, dirs.server_of(network, snapshot.ok())) {
        Some(shortage) => Forecast::Refused(shortage),
        None if config.is_none() && snapshot.is_ok_and(has_only_refused) => Forecast::Unused,
        None if snapshot.is_ok_and(|snapshot| snapshot.pool.spec().is_cluster_wide()) => {
            Forecast::UpToCluster.with(config.and_then(of_plugins))
        }
        None => Forecast::Served.with(config.and_then(of_plugins)),
    }
}

fn has_only_refused(snapshot: &Snapshot<'_>) -> bool {
    snapshot.source.is_none() && snapshot.entries.is_empty() && !snapshot.refused_adds.is_empty()
}

/// Why `server` would refuse, once it is called. `None` also if nothing tells the network's ranges.
pub(super) fn shortage(
    network: &Network,
    snapshot: Result<&Snapshot<'_>, &anyhow::Error>,
    server: Server,
) -> Option<Shortage> {
    let of_disk = || {
        Some(Fault::Unwritable {
            state: network.why_unwritable()?.to_owned(),
            dir: network.lease_dir().display().to_string(),
        })
    };
    let of_leases = || match (snapshot, server) {
        (Err(error), _) => Some(Fault::Unreadable {
            network: network.name.clone(),
            error: format!("{error:#}"),
        }),
        (Ok(snapshot), Server::Podlease) => under_podlease(snapshot),
        (Ok(snapshot), Server::HostLocal) => under_host_local(snapshot),
    };
    let fault = network
        .config()
        .and_then(|config| of_config(config, server));
    fault
        .or_else(of_disk)
        .or_else(|| of_claims(snapshot.ok()?))
        .or_else(|| of_refusals(snapshot.ok()?))
        .or_else(of_leases)
        .map(Shortage::from)
}

fn of_config(config: &ConfigEntry, server: Server) -> Option<Fault> {
    let file = config.file.display().to_string();
    let invalid = |error: &Error| Fault::InvalidConfig {
        error: format!("{file}: {error}"),
    };
    let ipam = match &config.network.ipam {
        Ok(ipam) => ipam,
        // host-local does not read the keys that podlease adds.
        Err(_) if server == Server::HostLocal && config.network.suits_host_local => {
            return None;
        }
        Err(error) => return Some(invalid(error)),
    };
    if server == Server::HostLocal && !config.network.suits_host_local {
        return Some(Fault::NeedsPodlease { file });
    }
    let is_missing = |path: &&PathBuf| !path.exists() && !kernel::is_out_of_sight(path);
    if let Some(path) = ipam.resolv_conf.as_ref().filter(is_missing) {
        let path = path.display().to_string();
        return Some(Fault::NoResolvConf { file, path });
    }
    let from_flannel = config.flannel_fault().map(PoolFault::from);
    let PoolFault { error, rival } = ipam.pool.as_ref().err().or(from_flannel.as_ref())?;
    if error.code != Code::TryAgainLater {
        return Some(invalid(error));
    }
    let (error, note) = (error.msg.clone(), error.details.clone());
    Some(match rival {
        Some(rival) => Fault::PodCidrWithheld {
            error,
            note,
            rival: rival.name.clone(),
            is_rival_older: rival.is_older,
        },
        None => Fault::NoPodCidr { error, note },
    })
}

/// Only its ADDs show what a network meets at the agent and in the cluster.
fn of_claims(snapshot: &Snapshot<'_>) -> Option<Fault> {
    let latest = (snapshot.refused_adds.last()).filter(|_| snapshot.is_refusing())?;
    let mut attachments =
        (snapshot.entries.values()).filter_map(|judged| judged.entry.attachment());
    if attachments.any(|attachment| attachment.since >= latest.last) {
        return None;
    }
    let (network, error) = (snapshot.network.name.clone(), latest.message.clone());
    if latest.cause == FailureCause::ClusterPoolFull.label() {
        return Some(Fault::ClusterPoolFull { network, error });
    }
    let is_lasting = latest.cause == FailureCause::NoClaim.label() && latest.count > 1;
    is_lasting.then_some(Fault::NoClaims { network, error })
}

/// Multus keeps a secondary network's config in the API, so only its ADDs show a fault in it, such
/// as an empty share. One pod's own request may be at fault instead, if others are being served.
fn of_refusals(snapshot: &Snapshot<'_>) -> Option<Fault> {
    let latest = snapshot.refused_adds.last()?;
    let is_retried = latest.count > 1 && snapshot.is_refusing();
    let mut attachments =
        (snapshot.entries.values()).filter_map(|judged| judged.entry.attachment());
    if snapshot.network.config().is_some()
        || !is_retried
        || attachments.any(|attachment| attachment.since >= latest.first)
    {
        return None;
    }
    let error = latest.message.clone();
    if latest.cause == FailureCause::NoPodCidr.label() {
        let note = "see that podlease-sync runs on this node, and read its log".to_owned();
        return Some(Fault::NoPodCidr { error, note });
    }
    let network = snapshot.network.name.clone();
    let is_of_config = latest.cause == FailureCause::InvalidConfig.label();
    is_of_config.then_some(Fault::RefusedConfig { network, error })
}

fn under_podlease(snapshot: &Snapshot<'_>) -> Option<Fault> {
    let network = snapshot.network.name.clone();
    Some(match snapshot.next_refusal.clone()? {
        Refusal::TooManyLeases(max) => Fault::MaxLeases {
            network,
            max: max.into(),
            crowding: crowding(snapshot),
        },
        // The other nodes meet the same, and only their ADDs show it.
        Refusal::Exhausted(_) if snapshot.pool.spec().is_cluster_wide() => return None,
        Refusal::Exhausted(index) => {
            let set = &snapshot.pool.sets()[index];
            Fault::Exhausted {
                network,
                ranges: set.to_string(),
                is_share: snapshot.pool.is_share(set),
                crowding: crowding(snapshot),
            }
        }
        Refusal::SharesMoved(_) => Fault::SharesMoved { network },
        // Only a request for an address, or a repeated ADD, meets the others.
        _ => return None,
    })
}

fn under_host_local(snapshot: &Snapshot<'_>) -> Option<Fault> {
    let pool = Pool::new(PoolSpec {
        sets: snapshot.pool.spec().sets.clone(),
        ..PoolSpec::default()
    });
    let pool = pool.ok()?;
    let index = rules::full_for_host_local(&pool, &snapshot.entries)?;
    Some(Fault::Exhausted {
        network: snapshot.network.name.clone(),
        ranges: pool.sets()[index].to_string(),
        is_share: false,
        crowding: match is_all_live(snapshot) {
            true => crowding(snapshot),
            false if has_marked_dead(snapshot) => Crowding::HostLocalLeftovers,
            false => Crowding::HostLocalLeaks,
        },
    })
}

fn has_marked_dead(snapshot: &Snapshot<'_>) -> bool {
    let dead = (snapshot.entries.values()).filter(|judged| judged.verdict.state() == State::Stale);
    (dead.filter_map(|judged| judged.entry.attachment()))
        .any(|attachment| attachment.is_marked_dead)
}

fn is_all_live(snapshot: &Snapshot<'_>) -> bool {
    (snapshot.entries.values()).all(|judged| judged.verdict.state() == State::Live)
}

fn crowding(snapshot: &Snapshot<'_>) -> Crowding {
    match ipam::hoards(&snapshot.entries).first() {
        Some(Hoard { pod, .. }) => Crowding::Sandboxes {
            pod: pod.to_string(),
        },
        None if is_all_live(snapshot) => Crowding::LivePods,
        None => Crowding::UnseenPods,
    }
}
