//! Entries and reservations of Whereabouts that have outlived their pods, or give one address twice.

use std::collections::BTreeSet;
use std::net::IpAddr;

use podlease_text::{Severity, count, some_of};

use super::networks::Networks;
use super::records::{Record, Records};
use crate::cluster::{Cluster, Kind, Stage};
use crate::report::{Check, Report};

pub fn check<'a>(
    cluster: &'a Cluster,
    records: &Records<'a>,
    networks: &Networks<'a>,
    report: &mut Report<'a>,
) {
    let namespaces = BTreeSet::from_iter(cluster.pods.keys().map(|pod| &pod.namespace));
    let (mut without_pods, mut without_claims) = (0, 0);
    for (&(_, address), same) in &records.0 {
        doubled(address, same, cluster, networks, report);
        for record in same.iter().filter(|record| !record.is_claim()) {
            // A dump that was saved without -A has only the pods beside the IPPool.
            let is_narrow = namespaces
                .iter()
                .all(|&one| *one == record.object.namespace);
            let is_its_claim =
                |other: &Record<'_>| other.is_claim() && other.container_id == record.container_id;
            let fault = match &record.pod {
                None if same.iter().any(is_its_claim) => None,
                None if cluster.knows_claims() => {
                    let message = format!(
                        "{address} is kept for {record}, which mirrors no claim; it has leaked unless someone has reserved it"
                    );
                    report.add(Severity::Note, Check::LeakedEntry, message, [record.object]);
                    None
                }
                None => {
                    without_claims += 1;
                    None
                }
                Some(pod)
                    if is_narrow
                        && !cluster.whole_kinds.contains(&Kind::Pod)
                        && !namespaces.contains(&pod.namespace) =>
                {
                    without_pods += 1;
                    None
                }
                Some(_) => leak(address, record, cluster),
            };
            if let Some(fault) = fault {
                let message = format!("{address} is kept for {record}, but {fault}");
                let pod = (record.pod.as_ref()).and_then(|pod| cluster.pods.get_key_value(pod));
                let objects = [record.object].into_iter().chain(pod.map(|(name, _)| name));
                report.add(Severity::Problem, Check::LeakedEntry, message, objects);
            }
        }
    }
    for (unchecked, why) in [
        (without_pods, "the input lacks the Pods of their namespaces"),
        (
            without_claims,
            "they name no pod, and the input has no AddressClaims",
        ),
    ] {
        if unchecked > 0 {
            report.skip(
                &format!("{} in Whereabouts' objects", count(unchecked, "address")),
                why,
            );
        }
    }
}

/// A pod that is starting or stopping has its entry without showing the address.
fn leak(address: IpAddr, record: &Record<'_>, cluster: &Cluster) -> Option<String> {
    let name = (record.pod.as_ref()).filter(|name| !cluster.newer_pods.contains(name))?;
    let Some(pod) = cluster.pods.get(name) else {
        return Some("there is no such pod".to_owned());
    };
    let pool = cluster.ip_pools.get(record.object);
    let is_in_pool = |own: &&IpAddr| pool.is_some_and(|pool| pool.range.contains(*own));
    let secondary = pod.secondary.iter().map(|(_, own)| own);
    let shown = Vec::from_iter(secondary.chain(pod.addresses.iter().filter(is_in_pool)));
    match pod.stage {
        Stage::Finished => Some("that pod has ended".to_owned()),
        Stage::Active if !pod.has_changed && !pod.holds(address) && !shown.is_empty() => {
            Some(format!("that pod shows {}", some_of(&shown, |own| own)))
        }
        _ => None,
    }
}

fn doubled<'a>(
    address: IpAddr,
    same: &[Record<'a>],
    cluster: &Cluster,
    networks: &Networks<'_>,
    report: &mut Report<'a>,
) {
    let records = Vec::from_iter(same.iter().filter(|record| !record.may_be_mirror()));
    let holders = BTreeSet::from_iter(records.iter().map(|record| &record.pod));
    // With enable_overlapping_ranges off, pools on separate links are meant to give the same addresses.
    let link_of = |holder: &&Option<_>| {
        let pod = cluster.pods.get(holder.as_ref()?)?;
        let (network, _) = pod.secondary.iter().find(|(_, own)| *own == address)?;
        Some(&networks.definition(&network.0)?.segment)
    };
    let links = BTreeSet::from_iter(holders.iter().filter_map(link_of));
    if holders.len() > 1 && links.len() < holders.len() {
        let message = format!(
            "{address} is given to {}",
            some_of(&records, |record| record)
        );
        let objects = records.iter().map(|record| record.object);
        report.add(Severity::Problem, Check::DoubledEntry, message, objects);
    }
}
