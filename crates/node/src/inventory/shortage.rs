//! Finding why a network could not serve a new pod's ADD.

use std::path::PathBuf;

use super::{ConfigEntry, Network, Server, Snapshot};
use crate::cni::{Code, Error};
use crate::config::PoolFault;
use crate::ipam::{self, Hoard};
use crate::kernel;
use crate::pool::{Pool, PoolSpec};
use crate::report::{Crowding, Fault, Shortage};
use crate::rules::{self, Refusal, State};

/// `None` if an ADD would be served, or if nothing tells the network's ranges.
pub fn shortage(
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

fn under_podlease(snapshot: &Snapshot<'_>) -> Option<Fault> {
    let network = snapshot.network.name.clone();
    Some(match snapshot.next_refusal.clone()? {
        Refusal::TooManyLeases(max) => Fault::MaxLeases {
            network,
            max: max.into(),
            crowding: crowding(snapshot),
        },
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
