//! A network that needs claims, on a node where no agent serves them.

use super::report::{Check, Findings, problem_if};
use super::runtime::Runtime;
use crate::claims::{self, socket};
use crate::facts::FailureCause;
use crate::inventory::Snapshot;

pub fn check(snapshot: &Snapshot<'_>, runtime: &Runtime, findings: &mut Findings<'_>) {
    // Under Multus, a network that has never been served shows only by its refusals.
    let latest = snapshot.refused_adds.last();
    let is_refusing = snapshot.is_refusing()
        && latest.is_some_and(|refused| refused.cause == FailureCause::NoClaim.label());
    let spec = snapshot.pool.spec();
    let is_cluster_wide = spec.is_cluster_wide() || is_refusing && spec.sets.is_empty();
    let is_in_use = is_refusing || runtime.uses(snapshot);
    let is_left_over = !is_in_use && snapshot.network.config().is_none();
    let awaits_agent = spec.space.is_some() && claims::are_served_for(&snapshot.network.location);
    let is_deserted = || !claims::are_served() || socket::is_deserted();
    if is_left_over || !is_cluster_wide && !awaits_agent || !is_deserted() {
        return;
    }
    let (message, advice) = match is_cluster_wide {
        true => (
            "the pool is cluster-wide, but no agent serves claims on this node, so every ADD fails",
            "run podlease-agent --cluster-pools here, which the chart's clusterPools.enabled gives",
        ),
        false => (
            "the leases should have claims, but no agent answers, so an ADD is slow or fails",
            "start the node's agent; if none is to come, remove /run/podlease/claims",
        ),
    };
    findings.add(problem_if(is_in_use), Check::NoClaims, message, advice);
}
