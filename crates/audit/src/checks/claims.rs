//! Pods whose addresses in a cluster-wide pool are not on record as theirs, and the claims of nodes
//! that are gone.

use podlease_text::{Severity, count, some_of};

use super::group;
use super::holders::Holder;
use super::networks::Networks;
use super::records::{Record, Records};
use crate::cluster::{Cluster, Stage};
use crate::definition::Keeper;
use crate::report::{Check, Report};

pub fn check<'a>(
    cluster: &'a Cluster,
    records: &Records<'a>,
    networks: &Networks<'a>,
    report: &mut Report<'a>,
) {
    let (knows_claims, knows_pools) = (cluster.knows_claims(), cluster.knows_ip_pools());
    let mut unchecked = 0;
    for (name, pod) in &cluster.pods {
        if pod.stage != Stage::Active || pod.has_changed || cluster.newer_pods.contains(name) {
            continue;
        }
        for &(ref network, address) in &pod.secondary {
            let ranges = networks.definition(&network.0).map(|known| &known.ranges);
            let range = (ranges.into_iter().flatten()).find(|range| range.span.contains(address));
            let Some((keeper, space)) =
                range.and_then(|range| Some((&*range.keeper, range.keeper.cluster_wide_space()?)))
            else {
                continue;
            };
            // A network may have moved over, or back, so either program's record will do.
            let found = records.at(space, address);
            let is_own = |record: &Record<'_>| {
                record.pod.as_ref() == Some(name) || record.may_be_mirror() && !knows_claims
            };
            if found.iter().any(is_own) {
                continue;
            }
            let holder = Holder { address, name, pod };
            let has = format!("{holder} has {address} on network {}", network.0);
            let knows_keeper = match keeper {
                Keeper::Claims(_) => knows_claims,
                _ => knows_pools,
            };
            if let Some(other) = found.iter().find(|record| !record.may_be_mirror()) {
                let message = format!("{has}, which is given to {other}");
                report.add(
                    Severity::Problem,
                    Check::ClaimMismatch,
                    message,
                    [name, other.object],
                );
            } else if !knows_keeper {
                unchecked += 1;
            } else if knows_claims && knows_pools || matches!(keeper, Keeper::Whereabouts { .. }) {
                let message =
                    format!("{has}, but no claim and no IPPool keeps it from another pod");
                report.add(Severity::Problem, Check::UnclaimedAddress, message, [name]);
            } else {
                let message = format!(
                    "{has} with no claim, which is harmless only if Whereabouts gave it; the input has no IPPools"
                );
                report.add(Severity::Note, Check::UnclaimedAddress, message, [name]);
            }
        }
    }
    if unchecked > 0 {
        let what = format!("{} of cluster-wide pools", count(unchecked, "address"));
        report.skip(&what, "the input lacks the AddressClaims or the IPPools");
    }
    if !cluster.nodes.is_empty() {
        of_gone_nodes(cluster, report);
    }
}

fn of_gone_nodes<'a>(cluster: &'a Cluster, report: &mut Report<'a>) {
    let claims = cluster.claims.iter();
    let by_node = claims.filter_map(|(name, claim)| Some((claim.node.as_ref()?, name)));
    for (node, claims) in group(by_node.filter(|(node, _)| !cluster.nodes.contains_key(node))) {
        let message = format!(
            "there is no Node {node}, but it has {}: {}; the claims controller returns those after \
             clusterPools.nodeGrace, if it runs and that is not never",
            count(claims.len(), "claim"),
            some_of(&claims, |claim| claim),
        );
        report.add(Severity::Note, Check::ClaimOfGoneNode, message, claims);
    }
}
