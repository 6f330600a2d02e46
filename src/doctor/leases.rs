//! Leases that should not be there, and pools that are running out.

use std::net::IpAddr;

use super::report::{Check, Findings, quoted};
use crate::facts::Entry;
use crate::inventory::{ConfigEntry, Snapshot};
use crate::rules::{Judged, State, Verdict};
use crate::text::{count, some_of};

/// The alert rules in conf/prometheus/ draw the line at the same place.
const NEARLY_FULL_PERCENT: u128 = 90;

pub fn check(snapshot: &Snapshot<'_>, findings: &mut Findings<'_>) {
    check_ranges(snapshot, findings);
    check_states(snapshot, findings);
    check_room(snapshot, findings);
}

/// "2 stale leases: a, b", if any address is `wanted`.
fn describe(
    snapshot: &Snapshot<'_>,
    noun: &str,
    wanted: impl Fn(IpAddr, &Judged) -> bool,
) -> Option<String> {
    let mut found = Vec::from_iter(&snapshot.entries);
    found.retain(|&(&address, judged)| wanted(address, judged));
    let named = some_of(&found, |(address, judged)| match judged.entry.pod() {
        Some(pod) => format!("{address} ({pod})"),
        None => address.to_string(),
    });
    (!found.is_empty()).then(|| format!("{}: {named}", count(found.len(), noun)))
}

fn check_ranges(snapshot: &Snapshot<'_>, findings: &mut Findings<'_>) {
    if snapshot.source.is_none() {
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
    if let Some(leases) = describe(snapshot, "lease", is_outside) {
        let ranges = some_of(snapshot.pool.sets(), |set| set);
        findings.problem(
            Check::OutsideRanges,
            format!("today's ranges ({ranges}) do not offer {leases}"),
            format!(
                "recreate those pods, since another node may now have their addresses; `{}` frees the lease of one that is gone",
                findings.command("release ADDRESS")
            ),
        );
    }
}

fn check_states(snapshot: &Snapshot<'_>, findings: &mut Findings<'_>) {
    let is_blank = |it: &Judged| it.entry.file().is_some() && it.entry.owner().is_none();
    let is_stale = |it: &Judged| it.verdict.state() == State::Stale;
    let gc = findings.command("gc");

    if let Some(message) = describe(snapshot, "stale lease", |_, it| {
        is_stale(it) && !is_blank(it)
    }) {
        let advice = format!("`{gc}` frees them now; podlease does when it needs them");
        findings.problem(Check::StaleLeases, message, advice);
    }
    let noun = "ownerless lease file";
    if let Some(message) = describe(snapshot, noun, |_, it| is_blank(it) && is_stale(it)) {
        findings.problem(
            Check::OwnerlessLeases,
            message,
            format!("`{gc}` frees them"),
        );
    }
    if let Some(message) = describe(snapshot, noun, |_, it| is_blank(it) && !is_stale(it)) {
        let release = findings.command("release ADDRESS");
        let advice = format!("no DEL will free them; once nothing uses one, `{release}` does");
        findings.problem(Check::OwnerlessLeases, message, advice);
    }
    let is_opaque = |_, it: &Judged| matches!(it.entry, Entry::Obstacle(_));
    if let Some(message) = describe(snapshot, "unreadable lease", is_opaque) {
        let dir = quoted(&snapshot.network.lease_dir().to_string_lossy());
        let advice = format!(
            "as root, look at them with `ls -l {dir}`, and remove those that are not lease files"
        );
        findings.problem(Check::OwnerlessLeases, message, advice);
    }
    let is_out_of_sight =
        |_, it: &Judged| matches!(it.verdict, Verdict::CannotTell(..) | Verdict::Doubtful);
    if let Some(leases) = describe(snapshot, "lease", is_out_of_sight) {
        findings.note(
            Check::NotChecked,
            format!("cannot judge from here the namespaces of {leases}"),
            "run on the node itself, in the runtime's mount namespace",
        );
    }
    if let Some(message) = describe(snapshot, "unknown lease", |_, it| it.is_unproven()) {
        let gc = findings.command("gc --keep -");
        let advice = format!("`crictl pods -q | {gc}` frees those whose pods are gone");
        findings.note(Check::UnknownLeases, message, advice);
    }
}

fn check_room(snapshot: &Snapshot<'_>, findings: &mut Findings<'_>) {
    let is_nearly_full =
        |used: usize, size: u128| used as u128 * 100 >= size.saturating_mul(NEARLY_FULL_PERCENT);
    let list = findings.command("list");
    for counts in snapshot.counts() {
        let Some((_, set)) = counts.set else { continue };
        // An ADD takes the stale ones when it needs them.
        let (used, size) = (counts.usage.used() - counts.usage.stale, set.size());
        if is_nearly_full(used, size) {
            findings.problem(
                Check::NearlyFull,
                format!("{used} of {size} addresses in {set} are taken"),
                format!("`{list}` shows the holders; if all are running, lower the kubelet's maxPods or widen the range"),
            );
        }
    }
    let used = snapshot.attachments();
    if let Some(max) = snapshot
        .settings
        .max_leases
        .filter(|max| is_nearly_full(used, max.get() as u128))
    {
        findings.problem(
            Check::NearlyFull,
            format!("{}, and maxLeases is {max}", count(used, "attachment")),
            format!("`{list}` shows the holders; if all are running, lower the kubelet's maxPods or raise maxLeases"),
        );
    }
}
