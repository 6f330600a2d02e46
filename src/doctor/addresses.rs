//! The addresses that are up on this node, against the leases.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use super::report::{Check, Findings};
use crate::inventory::Snapshot;
use crate::ipam::Tenant;
use crate::node::{Place, Survey};
use crate::text::{count, some_of};

pub fn check(snapshot: &Snapshot<'_>, all: &[Snapshot<'_>], findings: &mut Findings<'_>) {
    // With no lease directory there is no review, but pods may be running all the same.
    let own_survey;
    let survey = match &snapshot.review {
        Some(review) => &review.survey,
        None => match Survey::take(&[]) {
            Ok(survey) => {
                own_survey = survey;
                &own_survey
            }
            Err(error) => {
                let message = format!("cannot survey the addresses in use: {error}");
                return findings.note(Check::NotChecked, message, "try again");
            }
        },
    };
    if let closed @ 1.. = survey.closed_namespaces() {
        findings.note(
            Check::NotChecked,
            format!("cannot enter {}", count(closed, "network namespace")),
            "run as root, on the node itself",
        );
    }

    let taken = snapshot.addresses().into_iter();
    let taken: BTreeMap<_, _> = taken.map(|it| (it.address, it.tenant)).collect();
    let mut ours: Vec<_> = survey
        .in_use()
        .filter(|(address, _)| snapshot.pool.offers(*address) || taken.contains_key(address))
        .collect();
    for (address, places) in ours.iter().filter(|(_, places)| places.len() > 1) {
        report_duplicate(*address, places, taken.get(address).copied(), findings);
    }
    if let Some(review) = &snapshot.review {
        ours.retain(|&(address, _)| review.neighbours.leasing(address).is_empty());
    }
    report_unleased(&ours, all, findings);
}

fn report_duplicate(
    address: IpAddr,
    places: &[Place],
    tenant: Option<&Tenant>,
    findings: &mut Findings<'_>,
) {
    let mut message = format!(
        "{address} is up in {} namespaces: {}",
        places.len(),
        some_of(places, |it| it)
    );
    if let Some(tenant) = tenant.filter(|tenant| tenant.is_lease()) {
        message += &format!("; it is leased to {}", tenant.record.describe_holder());
    }
    let history = findings.command(&format!("history {address}"));
    let advice = format!(
        "delete the pods that have it, so that each gets a new one; `{history}` shows who had it"
    );
    findings.problem(Check::DuplicateAddress, message, advice);
}

fn report_unleased(
    in_use: &[(IpAddr, &[Place])],
    all: &[Snapshot<'_>],
    findings: &mut Findings<'_>,
) {
    // An entry that cannot be read still keeps its address from being leased.
    let taken = all.iter().flat_map(Snapshot::addresses);
    let filed: BTreeSet<_> = taken
        .filter(|it| !it.is_held)
        .map(|it| it.address)
        .collect();
    let unleased: Vec<_> = in_use
        .iter()
        .filter(|(address, _)| !filed.contains(address))
        .filter_map(|(address, places)| {
            let in_pod = places.iter().find(|place| **place != Place::Node)?;
            Some(format!("{address} {in_pod}"))
        })
        .collect();
    if !unleased.is_empty() {
        findings.problem(
            Check::UnleasedAddress,
            format!("up with no lease: {}", some_of(&unleased, |it| it)),
            "recreate those pods, and find what removed the lease files: host-local would lease these addresses again",
        );
    }
}
