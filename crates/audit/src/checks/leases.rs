//! Running pods' addresses, against their nodes' leases.

use std::net::IpAddr;

use podlease_text::{Severity, clip, count, some_of};

use super::group;
use super::holders::Holder;
use crate::cluster::{Cluster, Name, Stage};
use crate::report::{Check, Report};
use crate::{Lease, LeasePod, LeaseState};

/// As many characters of a sandbox's id as `crictl` shows.
const SHORT_ID: usize = 13;

pub fn check<'a>(cluster: &'a Cluster, report: &mut Report<'a>) {
    let mut holders = Vec::new();
    for (name, pod) in &cluster.pods {
        let is_running = pod.stage == Stage::Active && !pod.has_changed && !pod.host_network;
        let node = pod.node.as_ref().filter(|_| is_running);
        if let Some(node) = node.filter(|node| cluster.leases.contains_key(node)) {
            let holder = |&address: &IpAddr| Holder { address, name, pod };
            // One family may come from another IPAM plugin.
            let addresses = pod.addresses.iter();
            holders.extend(addresses.map(|it| ((node, it.is_ipv4()), holder(it))));
        }
    }
    let mut foreign = Vec::new();
    for ((node, _), holders) in group(holders) {
        let leases = &cluster.leases[node];
        if !are_leased_from(leases, &holders) {
            foreign.push(node);
            continue;
        }
        for holder in &holders {
            if let Some((severity, check, fault)) = fault(holder, leases) {
                let message = format!("{holder} has {}, {fault}", holder.address);
                report.add(severity, check, message, [node, holder.name]);
            }
        }
    }
    foreign.dedup();
    if !foreign.is_empty() {
        let what = format!("the leases of {}", count(foreign.len(), "node"));
        let nodes = some_of(&foreign, |node| node);
        let why = format!("most pod addresses on {nodes} are not from podlease or host-local");
        report.skip(&what, why);
    }
}

/// The leases may be another program's, or left over from an earlier network plugin.
fn are_leased_from(leases: &[Lease], holders: &[Holder<'_>]) -> bool {
    let is_named = |it: &Holder| at(leases, it.address).iter().any(|to| to.is_of(it.name));
    let known = (holders.iter()).filter(|it| !at(leases, it.address).is_empty());
    holders.iter().any(is_named) || known.count() * 2 >= holders.len()
}

fn fault(holder: &Holder<'_>, leases: &[Lease]) -> Option<(Severity, Check, String)> {
    let filed = || at(leases, holder.address).iter().filter(|it| !it.held);
    let mut own = filed().filter(|it| it.pod.is_none() || it.is_of(holder.name));
    if own.clone().any(|it| it.state != LeaseState::Stale) {
        return None;
    }
    if let Some(Lease { network, .. }) = own.next() {
        let fault = format!(
            "but its lease in network {network} is stale: the sandbox is gone, and the pod's status is behind"
        );
        return Some((Severity::Note, Check::LeaseMismatch, fault));
    }
    let Some((lease, pod)) = filed().find_map(|it| Some((it, it.pod.as_ref()?))) else {
        let fault = "which has no lease on that node".to_owned();
        return Some((Severity::Problem, Check::UnleasedAddress, fault));
    };
    let LeasePod { namespace, name } = pod;
    let mut fault = format!(
        "which network {} has leased to pod {namespace}/{name}",
        lease.network
    );
    if let Some(id) = &lease.container_id {
        fault += &format!(" (sandbox {})", clip(id, SHORT_ID));
    }
    Some((Severity::Problem, Check::LeaseMismatch, fault))
}

/// Several networks may lease one address.
fn at(sorted: &[Lease], address: IpAddr) -> &[Lease] {
    let rest = &sorted[sorted.partition_point(|it| it.address < address)..];
    &rest[..rest.partition_point(|it| it.address == address)]
}

impl Lease {
    fn is_of(&self, pod: &Name) -> bool {
        let namespace = pod.namespace.as_ref().map_or("", |it| &it.0);
        (self.pod.as_ref()).is_some_and(|it| it.namespace == namespace && it.name == *pod.name.0)
    }
}
