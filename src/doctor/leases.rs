//! Leases that should not be there.

use std::net::IpAddr;

use super::report::{Check, Findings, quoted_path};
use crate::claims;
use crate::facts::Entry;
use crate::inventory::{ConfigEntry, Server, Snapshot};
use crate::pool::is_claimed;
use crate::report::Advice;
use crate::rules::{Judged, Leaks, State, Verdict};
use crate::text::{count, some_of};

pub fn check(snapshot: &Snapshot<'_>, server: Server, leaks: &Leaks, findings: &mut Findings<'_>) {
    check_ranges(snapshot, findings);
    check_states(snapshot, server, leaks, findings);
}

/// "2 stale leases: a, b" and their addresses, if any is `wanted`.
fn describe(
    snapshot: &Snapshot<'_>,
    noun: &str,
    wanted: impl Fn(IpAddr, &Judged) -> bool,
) -> Option<(String, Vec<IpAddr>)> {
    let mut found = Vec::from_iter(&snapshot.entries);
    found.retain(|&(&address, judged)| wanted(address, judged));
    let named = some_of(&found, |(address, judged)| match judged.pod() {
        Some(pod) => format!("{address} ({pod})"),
        None => address.to_string(),
    });
    let addresses = Vec::from_iter(found.iter().map(|&(&address, _)| address));
    (!found.is_empty()).then(|| (format!("{}: {named}", count(found.len(), noun)), addresses))
}

fn check_ranges(snapshot: &Snapshot<'_>, findings: &mut Findings<'_>) {
    if snapshot.source.is_none() {
        // That has a finding of its own, with better advice.
        if snapshot
            .network
            .config()
            .is_some_and(ConfigEntry::has_fault)
        {
            return;
        }
        return findings.note(
            Check::NotChecked,
            "the ranges are unknown, so nothing was compared with them",
            "give --conf-dir, or look again once podlease has served an ADD",
        );
    }
    let written = snapshot
        .network
        .configs
        .iter()
        .filter_map(ConfigEntry::pool);
    let pools: Vec<_> = written.chain([&snapshot.pool]).collect();
    let is_outside = |address, it: &Judged| {
        !it.entry.is_unleased() && !pools.iter().any(|pool| pool.offers(address))
    };
    if let Some((leases, addresses)) = describe(snapshot, "lease", is_outside) {
        let ranges = some_of(snapshot.pool.sets(), |set| set);
        let message = format!("today's ranges ({ranges}) do not offer {leases}");
        let has_claim = |address: &IpAddr| {
            let lease =
                (snapshot.entries.get(address)).and_then(|judged| judged.entry.attachment());
            lease.is_some_and(|lease| {
                lease.claim.is_some() && is_claimed(*address, &lease.divisions)
            })
        };
        if claims::are_served() && addresses.iter().all(has_claim) {
            let advice = "nothing, if `kubectl get addressclaims` shows their claims, which keep them from other pods";
            findings.note(Check::OutsideRanges, message, advice);
            return findings.about(addresses);
        }
        findings.problem(
            Check::OutsideRanges,
            message,
            Advice::from("once new pods can start here, recreate those, since another node may now have their addresses; for one that is gone, ")
                + findings.freeing("release", "ADDRESS"),
        );
        findings.about(addresses);
    }
}

fn check_states(
    snapshot: &Snapshot<'_>,
    server: Server,
    leaks: &Leaks,
    findings: &mut Findings<'_>,
) {
    let is_blank = |it: &Judged| it.entry.file().is_some() && it.entry.owner().is_none();
    let is_stale = |it: &Judged| it.verdict.state() == State::Stale;
    let gc = findings.freeing("gc", "");

    if let Some((message, addresses)) = describe(snapshot, "stale lease", |_, it| {
        is_stale(it) && !is_blank(it)
    }) {
        let otherwise = match server {
            Server::Podlease => "; podlease frees them itself when it needs them",
            Server::HostLocal => "; host-local serves this network, and never frees them",
        };
        findings.problem(Check::StaleLeases, message, gc.clone() + otherwise);
        findings.about(addresses);
    }
    let noun = "ownerless lease file";
    if let Some((message, addresses)) =
        describe(snapshot, noun, |_, it| is_blank(it) && is_stale(it))
    {
        findings.problem(Check::OwnerlessLeases, message, gc);
        findings.about(addresses);
    }
    if let Some((message, addresses)) =
        describe(snapshot, noun, |_, it| is_blank(it) && !is_stale(it))
    {
        let release = findings.freeing("release", "ADDRESS");
        let advice = Advice::from("no DEL will free them; once nothing uses one, ") + release;
        findings.problem(Check::OwnerlessLeases, message, advice);
        findings.about(addresses);
    }
    let is_opaque = |_, it: &Judged| matches!(it.entry, Entry::Obstacle(_));
    if let Some((message, addresses)) = describe(snapshot, "unreadable lease", is_opaque) {
        let dir = quoted_path(&snapshot.network.lease_dir());
        let advice = format!(
            "as root, look at them with `ls -l {dir}`, and remove those that are not lease files"
        );
        findings.problem(Check::OwnerlessLeases, message, advice);
        findings.about(addresses);
    }
    let is_out_of_sight =
        |_, it: &Judged| matches!(it.verdict, Verdict::CannotTell(..) | Verdict::Doubtful);
    if let Some((leases, addresses)) = describe(snapshot, "lease", is_out_of_sight) {
        findings.note(
            Check::NotChecked,
            format!("cannot judge from here the network namespaces of {leases}"),
            findings.command("list", "", "")
                + " says why; as root on the node itself, and not in a container, the most can be seen",
        );
        findings.about(addresses);
    }
    let has_leaked =
        |address, judged: &Judged| !is_stale(judged) && leaks.addresses.contains(&address);
    if let Some((leases, addresses)) = describe(snapshot, "lease", has_leaked) {
        let advice =
            Advice::from("the agent frees them in the chart's modes heal and swap; there, ")
                + findings.freeing("gc", "");
        let message = format!("the runtime has forgotten the pods of {leases}");
        findings.problem(Check::LeakedLeases, message, advice);
        findings.about(addresses);
    }
    let is_undecided =
        |address, judged: &Judged| judged.is_unproven() && leaks.undecided.contains(&address);
    if let Some((message, addresses)) = describe(snapshot, "unknown lease", is_undecided) {
        let advice = match findings.has_runtime_list && !findings.is_picked_by_name {
            true => "the runtime does not list them, but they may be too young to tell, or not the kubelet's".to_owned(),
            false => findings.freeing_leaks(),
        };
        findings.note(Check::UnknownLeases, message, advice);
        findings.about(addresses);
    }
}
