//! Pools that are running out, and what fills them.

use std::collections::BTreeSet;

use super::report::{Check, Findings};
use crate::inventory::{Server, Snapshot};
use crate::ipam::{self, Hoard};
use crate::report::{Advice, GROW_SHARE};
use crate::rules::{Judged, State};
use crate::text::count;

/// The alert rules in conf/prometheus/ draw the line at the same place.
const NEARLY_FULL_PERCENT: u128 = 90;

pub fn check(snapshot: &Snapshot<'_>, server: Server, findings: &mut Findings<'_>) {
    many_sandboxes(snapshot, findings);
    // One node cannot tell how full a cluster-wide pool is.
    if !snapshot.pool.spec().is_cluster_wide() {
        full_sets(snapshot, findings);
    }
    // host-local knows no maxLeases.
    if server == Server::Podlease {
        full_limit(snapshot, findings);
    }
}

/// The runtime keeps making sandboxes for one pod, and each holds its addresses.
fn many_sandboxes(snapshot: &Snapshot<'_>, findings: &mut Findings<'_>) {
    for Hoard { pod, sandboxes } in ipam::hoards(&snapshot.entries) {
        findings.problem(
            Check::ManySandboxes,
            format!("pod {pod} has {sandboxes} sandboxes, each of which holds addresses"),
            "its events say why it fails; `crictl pods` lists its sandboxes, and `crictl rmp` removes the old ones",
        );
    }
}

fn full_sets(snapshot: &Snapshot<'_>, findings: &mut Findings<'_>) {
    for counts in snapshot.counts() {
        let Some((_, set)) = counts.set else { continue };
        // The stale ones have a finding and a cure of their own.
        let (used, size) = (counts.usage.used() - counts.usage.stale, set.size());
        if is_nearly_full(used, size) && !is_pinned(snapshot, size) {
            let message = format!("{used} of {size} addresses in {set} are taken");
            let more_room = match snapshot.pool.is_share(set) {
                true => GROW_SHARE,
                false => "widen the range",
            };
            let advice = cure(snapshot, used, size, more_room, findings);
            findings.problem(Check::NearlyFull, message, advice);
        }
    }
}

fn full_limit(snapshot: &Snapshot<'_>, findings: &mut Findings<'_>) {
    let Some(max) = snapshot.settings.max_leases else {
        return;
    };
    let (used, size) = (snapshot.attachments(), max.get() as u128);
    if is_nearly_full(used, size) && !is_pinned(snapshot, size) {
        let message = format!(
            "pods have {}, and maxLeases is {max}",
            count(used, "attachment")
        );
        let advice = cure(snapshot, used, size, "raise maxLeases", findings);
        findings.problem(Check::NearlyFull, message, advice);
    }
}

fn is_nearly_full(used: usize, size: u128) -> bool {
    used as u128 * 100 >= size.saturating_mul(NEARLY_FULL_PERCENT)
}

/// Room for one holder is meant to be taken, unless a leak has it or another pod wants it.
fn is_pinned(snapshot: &Snapshot<'_>, size: u128) -> bool {
    size == 1 && !snapshot.is_refusing() && !snapshot.entries.values().any(Judged::is_unproven)
}

/// More room is the cure only if running pods alone would fill what there is.
fn cure(
    snapshot: &Snapshot<'_>,
    used: usize,
    size: u128,
    more_room: &str,
    findings: &Findings<'_>,
) -> Advice {
    let holders = |is_wanted: fn(&Judged) -> bool| {
        let wanted = snapshot.entries.iter().filter(|(_, it)| is_wanted(it));
        // A dual-stack attachment has an address in each set, and counts once.
        let holders = wanted.map(|(address, it)| it.entry.owner().ok_or(address));
        BTreeSet::from_iter(holders).len()
    };
    let unproven = holders(Judged::is_unproven);
    let unknown = holders(|it| it.verdict.state() == State::Unknown);
    let hoards = ipam::hoards(&snapshot.entries);
    let hoarded: usize = hoards.iter().map(|it| it.sandboxes - 1).sum();

    let mut cures = Vec::<Advice>::new();
    if let Some(Hoard { pod, .. }) = hoards.first() {
        cures.push(format!("remove the old sandboxes of pod {pod}").into());
    }
    if unproven > 0 {
        let leaks = findings.freeing_leaks();
        cures.push(format!("{unproven} of the holders may be leaks: {leaks}").into());
    }
    let list = findings.command("list", "", "");
    if size == 0 {
        cures.push("the gateway and ipam.exclude leave no address, so widen the range".into());
    } else if is_nearly_full(used.saturating_sub(unknown + hoarded), size) {
        let fewer = match findings.has_kubelet {
            true => "lower the kubelet's maxPods or ",
            false => "",
        };
        cures.push(list + " shows that running pods fill it, so " + fewer + more_room);
    } else if unknown > unproven {
        cures.push(list + " says why each address is kept");
    }
    let joined = cures.into_iter().reduce(|all, cure| all + "; " + cure);
    joined.unwrap_or_default()
}
