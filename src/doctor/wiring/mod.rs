//! The node's interfaces and routes, against today's ranges.

mod bridge;
mod gateway;
mod ipv6;
mod lan;
mod policy;
mod routes;
mod subnets;

use std::io;
use std::net::IpAddr;

use ipnet::IpNet;

use super::report::{Check, Findings};
use super::runtime::{Runtime, is_running};
use crate::config::file::{self, Bridge};
use crate::inventory::Snapshot;
use crate::kernel::topology::{self, Interface, LanHost, Route};
use crate::pool::{Range, RangeSet};

/// These put pods on another segment, which the node may well reach through a router.
const OFF_NODE_PLUGINS: [&str; 9] = [
    "host-device",
    "ib-sriov",
    "ipoib",
    "ipvlan",
    "macvlan",
    "macvtap",
    "ovs",
    "sriov",
    "vlan",
];

pub struct Node {
    interfaces: Vec<Interface>,
    /// The main table.
    routes: Vec<Route>,
    /// Empty if they cannot be read. No check goes by a host's absence.
    hosts: Vec<LanHost>,
}

impl Node {
    /// `None` if it cannot be seen whole, since the checks would take what is unseen for missing.
    pub fn look(findings: &mut Findings<'_>) -> Option<Self> {
        let interfaces = or_none(topology::interfaces(), "interfaces", findings)?;
        let routes = or_none(topology::routes(), "routes", findings)?;
        let hosts = or_none(topology::lan_hosts(), "neighbours", findings);
        Some(Self {
            interfaces,
            routes,
            hosts: hosts.unwrap_or_default(),
        })
    }

    fn numbered(&self, index: Option<i32>) -> Option<&Interface> {
        let mut interfaces = self.interfaces.iter();
        interfaces.find(|interface| Some(interface.index) == index)
    }

    fn has_address(&self, address: IpAddr) -> bool {
        let mut own = self.interfaces.iter().flat_map(|link| &link.addresses);
        own.any(|own| own.addr() == address)
    }

    fn routes_on(&self, device: &str) -> impl Iterator<Item = &Route> {
        let index = self.interface(device).map(|interface| interface.index);
        let routes = self.routes.iter();
        routes.filter(move |route| index.is_some() && route.device == index)
    }

    /// Whether the way to the network's pods leads through this node's own routes.
    fn routes_to(&self, snapshot: &Snapshot<'_>) -> bool {
        let mut gateways = ranges(snapshot).filter_map(Range::gateway);
        match snapshot.network.config().map(|config| &config.network) {
            Some(plugin) if OFF_NODE_PLUGINS.contains(&plugin.plugin_type.as_str()) => false,
            Some(plugin)
                if plugin
                    .bridge
                    .as_ref()
                    .is_none_or(|bridge| bridge.is_gateway) =>
            {
                true
            }
            // A bridge that only switches, or a network of Multus whose plugin is unknown.
            _ => gateways.any(|gateway| self.has_address(gateway)),
        }
    }

    fn interface(&self, name: &str) -> Option<&Interface> {
        self.interfaces.iter().find(|it| it.name == name)
    }

    fn ports_of(&self, bridge: &str) -> Vec<&Interface> {
        let index = self.interface(bridge).map(|it| it.index);
        let is_port = |it: &&Interface| index.is_some() && it.master == index;
        self.interfaces.iter().filter(is_port).collect()
    }

    /// Whether the bridge joins the pods to a segment beyond this node.
    fn has_uplink(&self, bridge: &str) -> bool {
        self.leads_to_a_router(bridge)
            || (self.ports_of(bridge).iter()).any(|it| !it.name.starts_with("veth"))
    }

    fn leads_to_a_router(&self, device: &str) -> bool {
        self.routes_on(device).any(|route| route.gateway.is_some())
    }
}

fn or_none<T>(read: io::Result<T>, what: &str, findings: &mut Findings<'_>) -> Option<T> {
    let noted = read.inspect_err(|error| {
        let message = format!("cannot read the node's {what}: {error}");
        findings.note(Check::NotChecked, message, "run on the node itself");
    });
    noted.ok()
}

/// A network whose config is known, on its node.
struct Wiring<'a> {
    snapshot: &'a Snapshot<'a>,
    plugin: &'a file::NetworkConfig,
    node: &'a Node,
}

pub fn check(
    snapshot: &Snapshot<'_>,
    all: &[Snapshot<'_>],
    runtime: &Runtime,
    node: &Node,
    findings: &mut Findings<'_>,
) {
    if snapshot.network.is_rootless {
        return;
    }
    if let Some(config) = snapshot.network.config() {
        // A stock config that nothing uses names the same bridge as the one that pods do use.
        if !runtime.uses(snapshot) {
            return;
        }
        let wiring = &Wiring {
            snapshot,
            plugin: &config.network,
            node,
        };
        ipv6::check(wiring, findings);
        gateway::unusable(wiring, findings);
        gateway::of_routes(wiring, findings);
        subnets::overlap(wiring, findings);
        if let Some(bridge) = &config.network.bridge {
            bridge::unusable(wiring, bridge, findings);
            bridge::several_gateways(wiring, bridge, findings);
            bridge::other_addresses(wiring, bridge, all, findings);
            gateway::lost(wiring, bridge, findings);
            gateway::detached_pods(wiring, bridge, findings);
            gateway::nowhere(
                wiring,
                bridge,
                !runtime.picks_by_name(&config.file),
                findings,
            );
        }
    }
    if node.routes_to(snapshot) {
        routes::foreign(snapshot, node, findings);
        policy::check(snapshot, node, findings);
    }
    lan::check(snapshot, node, findings);
}

pub fn ranges<'a>(snapshot: &'a Snapshot<'_>) -> impl Iterator<Item = &'a Range> {
    snapshot.pool.sets().iter().flat_map(RangeSet::ranges)
}

fn bridge_of<'a>(snapshot: &Snapshot<'a>) -> Option<&'a Bridge> {
    snapshot.network.config()?.network.bridge.as_ref()
}

/// As the `bridge` plugin puts it on the bridge.
fn gateway_of(range: &Range) -> Option<IpNet> {
    let gateway = range.gateway().filter(|it| range.subnet().contains(it))?;
    IpNet::new(gateway, range.subnet().prefix_len()).ok()
}

pub fn overlaps(a: IpNet, b: IpNet) -> bool {
    a.contains(&b.addr()) || b.contains(&a.addr())
}

/// How many addresses in `subnet` are leased to running pods.
fn live_in(snapshot: &Snapshot<'_>, subnet: IpNet) -> usize {
    let inside = snapshot
        .entries
        .range(subnet.network()..=subnet.broadcast());
    inside.filter(|(_, judged)| is_running(judged)).count()
}
