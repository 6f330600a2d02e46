//! Finding why a network could not serve a new pod's ADD, and the cure.

use std::path::PathBuf;

use super::{ConfigEntry, Network, Server, Snapshot};
use crate::cni::{Code, Error};
use crate::config::pod_cidrs::Rival;
use crate::ipam::{self, Hoard};
use crate::kernel;
use crate::pool::{Pool, PoolSpec, RangeSet};
use crate::report::{Shortage, ShortageCause};
use crate::rules::{self, Refusal, State};

/// `None` if an ADD would be served, or if nothing tells the network's ranges.
pub fn shortage(
    network: &Network,
    snapshot: Result<&Snapshot<'_>, &anyhow::Error>,
    server: Server,
) -> Option<Shortage> {
    if let Some(shortage) = network.config().and_then(|it| of_config(it, server)) {
        return Some(shortage);
    }
    if let Some(fault) = network.why_unwritable() {
        return Some(Shortage::new(
            ShortageCause::StoreUnwritable,
            format!(
                "the filesystem of {} is {fault}",
                network.lease_dir().display()
            ),
            "make room on it, or repair it",
        ));
    }
    match (snapshot, server) {
        (Err(error), _) => Some(Shortage::new(
            ShortageCause::StoreUnreadable,
            format!(
                "the leases of network {} cannot be read: {error:#}",
                network.name
            ),
            "check the disk; if the lock is busy, `lslocks` on the node shows who holds it",
        )),
        (Ok(snapshot), Server::Podlease) => under_podlease(snapshot),
        (Ok(snapshot), Server::HostLocal) => under_host_local(snapshot),
    }
}

fn of_config(config: &ConfigEntry, server: Server) -> Option<Shortage> {
    let invalid =
        |error: &Error| Shortage::invalid_config(format!("{}: {error}", config.file.display()));
    let ipam = match &config.network.ipam {
        Ok(ipam) => ipam,
        // host-local does not read the keys that podlease adds.
        Err(_) if server == Server::HostLocal && config.network.suits_host_local => {
            return None;
        }
        Err(error) => return Some(invalid(error)),
    };
    if server == Server::HostLocal && !config.network.suits_host_local {
        return Some(Shortage::new(
            ShortageCause::InvalidConfig,
            format!(
                "{} needs podlease, but host-local is called",
                config.file.display()
            ),
            "put podlease in host-local's place, or give ranges that host-local accepts",
        ));
    }
    let is_missing = |it: &&PathBuf| !it.exists() && !kernel::is_out_of_sight(it);
    if let Some(path) = ipam.resolv_conf.as_ref().filter(is_missing) {
        let (file, path) = (config.file.display(), path.display());
        return Some(Shortage::invalid_config(format!(
            "{file}: its resolvConf {path} does not exist"
        )));
    }
    let from_flannel = config.flannel_fault();
    let error = ipam.pool.as_ref().err().or(from_flannel.as_ref())?;
    let fault = error.msg.clone();
    Some(match error.code {
        Code::TryAgainLater if Rival::named_in(&error.details).is_some() => {
            Shortage::new(ShortageCause::PodCidrConflict, fault, &error.details)
        }
        Code::TryAgainLater => Shortage::new(ShortageCause::NoPodCidr, fault, &error.details),
        _ => invalid(error),
    })
}

fn under_podlease(snapshot: &Snapshot<'_>) -> Option<Shortage> {
    Some(match snapshot.next_refusal.clone()? {
        Refusal::TooManyLeases(max) => Shortage::new(
            ShortageCause::MaxLeasesReached,
            format!(
                "network {} has reached maxLeases ({max})",
                snapshot.network.name
            ),
            cure_for_full(snapshot, "raise maxLeases"),
        ),
        Refusal::Exhausted(index) => {
            let set = &snapshot.pool.sets()[index];
            let more_room = match snapshot.pool.is_share(set) {
                true => ipam::GROW_SHARE,
                false => WIDEN,
            };
            exhausted(snapshot, set, cure_for_full(snapshot, more_room))
        }
        Refusal::SharesMoved(_) => Shortage::new(
            ShortageCause::InvalidConfig,
            ipam::shares_moved(&snapshot.network.name),
            ipam::SHARES_MOVED_CURE,
        ),
        // Only a request for an address, or a repeated ADD, meets the others.
        _ => return None,
    })
}

fn under_host_local(snapshot: &Snapshot<'_>) -> Option<Shortage> {
    let pool = Pool::new(PoolSpec {
        sets: snapshot.pool.spec().sets.clone(),
        ..PoolSpec::default()
    });
    let pool = pool.ok()?;
    let index = rules::full_for_host_local(&pool, &snapshot.entries)?;
    let cure = match is_all_live(snapshot) {
        true => cure_for_full(snapshot, WIDEN),
        false => "host-local keeps the leases of pods that are gone; \
                      put podlease in its place, as the chart's swap mode does"
            .to_owned(),
    };
    Some(exhausted(snapshot, &pool.sets()[index], cure))
}

fn exhausted(snapshot: &Snapshot<'_>, set: &RangeSet, cure: String) -> Shortage {
    let fault = format!(
        "network {} has no free address in {set}",
        snapshot.network.name
    );
    Shortage::new(ShortageCause::PoolExhausted, fault, cure)
}

const WIDEN: &str = "give it a larger range";

fn is_all_live(snapshot: &Snapshot<'_>) -> bool {
    let mut verdicts = snapshot.entries.values().map(|it| &it.verdict);
    verdicts.all(|it| it.state() == State::Live)
}

fn cure_for_full(snapshot: &Snapshot<'_>, more_room: &str) -> String {
    if let Some(Hoard { pod, .. }) = ipam::hoards(&snapshot.entries).first() {
        return format!(
            "the runtime keeps many sandboxes of pod {pod}; find why it fails, and remove its old \
             sandboxes with `crictl rmp`"
        );
    }
    match is_all_live(snapshot) {
        true => format!("every lease is live, so move pods off this node, or {more_room}"),
        false => "some leases are of no pod that can be seen; \
                  `podlease list` says why each is kept, and `podlease doctor` what frees it"
            .to_owned(),
    }
}
