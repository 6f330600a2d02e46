//! Other hosts that have one of the pool's addresses, as the node's neighbour table shows them.
//!
//! The table also has the node's own pods, and keeps those that are gone for a long time.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, UNIX_EPOCH};

use super::{Node, bridge_of, or_none};
use crate::doctor::report::{Check, Findings, problem_if};
use crate::inventory::Snapshot;
use crate::kernel::topology::{self, LanHost, Station};
use crate::text::some_of;

/// A plugin may give a lease back a moment before it removes the pod's interface.
const TEARDOWN: Duration = Duration::from_secs(2);
/// A host that has been silent for longer may have left.
const STILL_THERE: Duration = Duration::from_secs(60 * 60);

pub fn check(snapshot: &Snapshot<'_>, node: &Node, findings: &mut Findings<'_>) {
    let offered = node
        .hosts
        .iter()
        .filter(|host| snapshot.pool.offers(host.address));
    let mut hosts = Vec::from_iter(offered);
    hosts.retain(|host| may_be_another(host, snapshot, node));
    if hosts.is_empty() {
        return;
    }
    // A router may answer for addresses that nobody has, as those of clouds do.
    let routers = ipv4_routers(node);
    hosts.retain(|host| {
        let mut others = routers
            .iter()
            .filter(|router| router.address != host.address);
        !others.any(|router| router.mac == host.mac)
    });
    // No pod that is gone can have answered since the leases last changed.
    let calm = calm_for(snapshot);
    let is_fresh = |host: &LanHost| host.silence.saturating_add(TEARDOWN) < calm;
    hosts.retain(|host| match snapshot.pool.spec().is_cluster_wide() {
        // Other nodes' pods have the rest of the range, and may have had these until lately.
        true => is_fresh(host) && snapshot.leased().any(|leased| leased == host.address),
        false => is_fresh(host) || host.mac.is_universal(),
    });

    let (uses, lease_dir) = (snapshot.uses(), snapshot.network.lease_dir());
    let is_taken = |host: &LanHost| {
        snapshot.entries.contains_key(&host.address)
            || !uses.all(host.address).is_empty()
            // A pod may have started since the leases were read.
            || lease_dir.join(host.address.to_string()).exists()
    };
    let stations = match hosts.iter().any(|host| is_taken(host)) {
        true => or_none(topology::stations(), "hardware addresses", findings),
        false => None,
    };
    let is_no_pod = |host: &LanHost| {
        let stations = stations.as_deref();
        stations.is_some_and(|stations| is_elsewhere(host, stations, snapshot, node))
    };
    hosts.retain(|host| !is_taken(host) || is_no_pod(host));
    if hosts.is_empty() {
        return;
    }
    // Without a config, the pods may be on another segment that has the same subnet.
    let is_sure = snapshot.network.config().is_some()
        && hosts
            .iter()
            .any(|host| is_fresh(host) && host.silence < STILL_THERE);
    report(&hosts, is_sure, snapshot, node, findings);
}

/// Whether the entry can be that of another host, on a link where it would meet the pods.
fn may_be_another(host: &LanHost, snapshot: &Snapshot<'_>, node: &Node) -> bool {
    let Some(device) = node.numbered(Some(host.device)) else {
        return false;
    };
    let is_other_segment = bridge_of(snapshot).is_some_and(|bridge| {
        !bridge.is_gateway && bridge.name != device.name && bridge.gateway_device != device.name
    });
    let has_only_pods = device.is_bridge && !node.has_uplink(&device.name);
    let is_pods_own_link = || {
        let mut routes = node.routes_on(&device.name);
        routes.any(|route| route.destination == host.address.into())
    };
    // Pods of ipvlan and vlan have their parent's hardware address.
    let is_own = || {
        node.interfaces
            .iter()
            .any(|link| link.mac == Some(host.mac))
    };
    !(is_other_segment || has_only_pods || is_pods_own_link() || is_own())
}

/// An IPv6 router is known by its link-local address, so its other address would pass for a proxy's.
fn ipv4_routers(node: &Node) -> Vec<&LanHost> {
    let mut gateways = BTreeSet::new();
    gateways.extend(node.routes.iter().filter_map(|route| route.gateway));
    let is_router = |host: &&LanHost| host.address.is_ipv4() && gateways.contains(&host.address);
    node.hosts.iter().filter(is_router).collect()
}

/// How long ago a lease was last made or freed. Zero if that cannot be told.
fn calm_for(snapshot: &Snapshot<'_>) -> Duration {
    // podlease sets the directory's modification time itself, so only this one tells.
    match snapshot.network.lease_dir().metadata() {
        Ok(metadata) => {
            let seconds = metadata.ctime().try_into().unwrap_or(u64::MAX);
            let changed = Duration::new(seconds, metadata.ctime_nsec() as u32);
            let now = UNIX_EPOCH.elapsed().unwrap_or_default();
            now.saturating_sub(changed)
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Duration::MAX,
        Err(_) => Duration::ZERO,
    }
}

/// Whether the hardware address is sure to be no pod's of this node. Only two plugins leave a sign.
fn is_elsewhere(
    host: &LanHost,
    stations: &[Station],
    snapshot: &Snapshot<'_>,
    node: &Node,
) -> bool {
    let mut known = stations.iter().filter(|station| station.mac == host.mac);
    let is_on_uplink = |station: &Station| {
        let port = node.numbered(Some(station.device));
        !station.is_local && port.is_some_and(|port| !port.name.starts_with("veth"))
    };
    match snapshot.network.config().map(|config| &config.network) {
        Some(plugin) if plugin.bridge.is_some() => known.any(is_on_uplink),
        Some(plugin) if plugin.plugin_type == "macvlan" => !known.any(|station| station.is_local),
        _ => false,
    }
}

fn report(
    hosts: &[&LanHost],
    is_sure: bool,
    snapshot: &Snapshot<'_>,
    node: &Node,
    findings: &mut Findings<'_>,
) {
    let named = some_of(
        hosts,
        |LanHost {
             address,
             mac,
             device,
             ..
         }| {
            let device = node.numbered(Some(*device)).map_or("", |link| &link.name);
            let holder = snapshot.entries.get(address).map(|judged| judged.holder());
            let lease = holder.map(|holder| format!(", and leased to {holder}"));
            format!(
                "{address} (at {mac} on {device}{})",
                lease.unwrap_or_default()
            )
        },
    );
    findings.add(
        problem_if(is_sure),
        Check::AddressOnLan,
        format!("the pool offers addresses that the node's neighbour table shows on other hosts: {named}"),
        "take them out of the range or put them in ipam.exclude, and recreate any pod that has one; \
         if those hosts are other nodes' pods, give each node its own range, as perNode does",
    );
    let addresses = hosts.iter().map(|host| host.address);
    findings.about(addresses.filter(|address| snapshot.entries.contains_key(address)));
}
