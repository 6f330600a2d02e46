//! flannel's subnet files, against themselves and against the node's other networks.

use std::path::Path;

use ipnet::IpNet;

use super::report::{Check, Findings, problem_if};
use super::runtime::Runtime;
use super::subnet_env::{FAMILIES, SubnetEnv};
use super::wiring::{overlaps, ranges};
use crate::inventory::Snapshot;
use crate::pool::Range;
use crate::text::some_of;

const REWRITE: &str = "restart flannel's pod on this node, which writes the file anew";

pub fn check(
    snapshot: &Snapshot<'_>,
    all: &[Snapshot<'_>],
    runtime: &Runtime,
    findings: &mut Findings<'_>,
) {
    // A file that gives no ranges has a finding of its own.
    let Some(config) = snapshot
        .network
        .config()
        .filter(|config| !config.has_fault())
    else {
        return;
    };
    let severity = runtime.severity_in(&config.file);
    // A `podCIDRFile` may be flannel's too.
    for path in snapshot.network.range_files() {
        let Some(file) = SubnetEnv::read(&path) else {
            continue;
        };
        let is_flannels = config.network.subnet_file.as_ref() == Some(&path);
        let name = format!("flannel's subnet file {}", path.display());
        if let Some(fault) = file.refusal().filter(|_| is_flannels) {
            let message = format!("{name} {fault}, so flannel's plugin refuses every pod");
            findings.add(severity, Check::NoPodCidr, message, REWRITE);
        } else if let Some(fault) = contradiction(&file) {
            let advice = format!(
                "see that Network in flannel's net-conf.json covers every node's podCIDR, and {REWRITE}"
            );
            findings.add(
                severity,
                Check::ContradictoryFile,
                format!("{name} {fault}"),
                advice,
            );
        } else if is_flannels {
            against_others(snapshot, &path, &file, all, runtime, findings);
        }
    }
}

pub fn contradiction(file: &SubnetEnv) -> Option<String> {
    let has_network = !file.networks().is_empty();
    for (network, subnet) in FAMILIES {
        for variable in [network, subnet] {
            if let [earlier @ .., last] = &file.values(variable)[..]
                && earlier.iter().any(|value| value != last)
            {
                return Some(format!(
                    "sets {variable} more than once, to different values"
                ));
            }
        }
        let networks = file.cidrs(network);
        let is_outside = |own: &IpNet| !networks.iter().any(|network| network.contains(own));
        if let Some(own) = file
            .cidrs(subnet)
            .into_iter()
            .find(is_outside)
            .filter(|_| has_network)
        {
            let fault = match &networks[..] {
                [] => format!("but no {network}"),
                _ => format!(
                    "which is outside its {network} {}",
                    some_of(&networks, |cidr| cidr)
                ),
            };
            return Some(format!(
                "has the {subnet} {own}, {fault}, so traffic between nodes' pods is lost or masqueraded"
            ));
        }
    }
    None
}

/// Another network has addresses that flannel keeps for other nodes.
fn against_others(
    snapshot: &Snapshot<'_>,
    path: &Path,
    file: &SubnetEnv,
    all: &[Snapshot<'_>],
    runtime: &Runtime,
    findings: &mut Findings<'_>,
) {
    let (networks, own) = (file.networks(), file.subnets());
    let meets = |cidrs: &[IpNet], other: IpNet| cidrs.iter().any(|&cidr| overlaps(cidr, other));
    for other in all.iter().filter(|other| !other.network.is_rootless) {
        let mut theirs = Vec::from_iter(ranges(other).map(Range::subnet));
        // That is this network itself, or one that `shared-subnet` reports.
        if theirs.iter().any(|&subnet| meets(&own, subnet)) {
            continue;
        }
        let config = other.network.config();
        let their_file = config.and_then(|config| config.network.subnet_file.as_deref());
        let is_flannel = match their_file.and_then(SubnetEnv::read) {
            Some(their_file) => {
                theirs = their_file.networks();
                true
            }
            None if other.is_in_use() => false,
            None => continue,
        };
        if let Some(cidr) = theirs.into_iter().find(|&cidr| meets(&networks, cidr)) {
            // A lone subnet does harm only once flannel gives it to a node.
            findings.add(
                problem_if(is_flannel && runtime.uses(snapshot) && runtime.uses(other)),
                Check::ContradictoryFile,
                format!(
                    "flannel's subnet file {} keeps {} for the cluster's pods, but network {} has {cidr}",
                    path.display(),
                    some_of(&networks, |network| network),
                    other.network.name
                ),
                "give each network addresses that the other's do not overlap",
            );
        }
    }
}
