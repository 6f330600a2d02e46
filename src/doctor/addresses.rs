//! The addresses that are up on this node, against the leases.

use std::net::IpAddr;

use super::report::{Check, Findings, problem_if};
use crate::facts::Place;
use crate::inventory::Snapshot;
use crate::report::Advice;
use crate::rules::Judged;
use crate::text::{count, some_of};

pub fn check(snapshot: &Snapshot<'_>, all: &[Snapshot<'_>], findings: &mut Findings<'_>) {
    if let closed @ 1.. = snapshot.closed_namespaces() {
        findings.note(
            Check::NotChecked,
            format!("cannot enter {}", count(closed, "network namespace")),
            "run as root, on the node itself",
        );
    }
    let uses = snapshot.uses();
    let places = |address| Vec::from_iter(uses.counting(address).map(|it| &it.place));
    let mut ours: Vec<_> = uses.addresses().map(|it| (it, places(it))).collect();
    for (address, places) in ours.iter().filter(|(_, places)| places.len() > 1) {
        report_duplicate(*address, places, snapshot.entries.get(address), findings);
    }
    ours.retain(|(address, _)| {
        // With no lease directory nothing is held, but pods may be running all the same.
        let is_released = snapshot.has_store && !snapshot.entries.contains_key(address);
        !is_released && uses.neighbours_leasing(*address).next().is_none()
    });
    let is_cluster_wide = snapshot.pool.spec().is_cluster_wide();
    report_unleased(&ours, all, is_cluster_wide, findings);
}

fn report_duplicate(
    address: IpAddr,
    places: &[&Place],
    judged: Option<&Judged>,
    findings: &mut Findings<'_>,
) {
    let mut message = format!(
        "{address} is up in {} network namespaces: {}",
        places.len(),
        some_of(places, |it| it)
    );
    if let Some(lease) = judged.filter(|judged| judged.entry.is_owned_lease()) {
        message += &format!("; it is leased to {}", lease.holder());
    }
    let advice = Advice::from("delete the pods that have it, so that each gets a new one; ")
        + findings.command("history", &address.to_string(), "")
        + " shows who had it";
    findings.problem(Check::DuplicateAddress, message, advice);
    findings.about([address]);
}

fn report_unleased(
    in_use: &[(IpAddr, Vec<&Place>)],
    all: &[Snapshot<'_>],
    is_cluster_wide: bool,
    findings: &mut Findings<'_>,
) {
    // An entry that cannot be read still keeps its address from being leased.
    let is_filed = |address| {
        let mut entries = all.iter().filter_map(|it| it.entries.get(address));
        entries.any(|it| !it.entry.is_hold())
    };
    let (addresses, unleased): (Vec<_>, Vec<_>) = in_use
        .iter()
        .filter(|(address, _)| !is_filed(address))
        .filter_map(|(address, places)| {
            let in_pod = places.iter().find(|place| ***place != Place::Node)?;
            Some((*address, format!("{address} {in_pod}")))
        })
        .collect();
    if !unleased.is_empty() {
        let advice = match is_cluster_wide {
            true => {
                "nothing, if Whereabouts gave them out; `kubectl podlease audit` names those that neither it nor a claim has"
            }
            false => {
                "recreate those pods, and find what removed the lease files: host-local would lease these addresses again"
            }
        };
        findings.add(
            problem_if(!is_cluster_wide),
            Check::UnleasedAddress,
            format!("up with no lease: {}", some_of(&unleased, |place| place)),
            advice,
        );
        findings.about(addresses);
    }
}
