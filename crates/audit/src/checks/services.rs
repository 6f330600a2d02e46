//! Cluster IPs that a pod has, or can get.

use podlease_text::{Severity, some_of};

use super::holders::Holders;
use super::{NodeCidr, Owned, outermost, within};
use crate::cluster::{Cluster, Stage};
use crate::report::{Check, Report};

/// The cluster CIDR is not compared. kube-controller-manager leaves the Services' range out of it.
pub fn check<'a>(
    cluster: &'a Cluster,
    sorted: &[NodeCidr<'a>],
    holders: &Holders<'a>,
    report: &mut Report<'a>,
) {
    if cluster.services.is_empty() {
        return report.skip("cluster IPs", "the input has no Services");
    }
    let mut addresses: Vec<Owned> = Vec::new();
    for (name, cluster_ips) in &cluster.services {
        addresses.extend(cluster_ips.iter().map(|&address| (address, name)));
    }
    addresses.sort();

    for (cidr, node) in outermost(sorted) {
        let covered = within(&addresses, cidr);
        if !covered.is_empty() {
            let message = format!(
                "the podCIDR of {node} ({cidr}) covers the cluster IP of {}",
                some_of(covered, |(address, service)| format!(
                    "{service} ({address})"
                )),
            );
            let services = covered.iter().map(|&(_, service)| service);
            let objects = [node].into_iter().chain(services);
            report.add(
                Severity::Problem,
                Check::CidrCoversService,
                message,
                objects,
            );
        }
    }
    // The API server gives an address to one Service, so a second would only repeat the finding.
    addresses.dedup_by_key(|(address, _)| *address);
    for (address, service) in addresses {
        let mut pods = Vec::from_iter(holders.at(address));
        pods.retain(|holder| holder.pod.stage == Stage::Active);
        if !pods.is_empty() {
            let message = format!(
                "{address} is the cluster IP of {service}, and also the address of {}",
                some_of(&pods, |holder| holder),
            );
            let objects = [service]
                .into_iter()
                .chain(pods.iter().map(|holder| holder.name));
            report.add(
                Severity::Problem,
                Check::SharedServiceAddress,
                message,
                objects,
            );
        }
    }
}
