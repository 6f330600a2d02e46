//! Pods that show the same address, and whether they really share it.

use super::holders::{Holder, Holders};
use crate::cluster::Stage;
use crate::report::{Check, Report};
use podlease_text::Severity;
use podlease_text::{count, some_of};

pub fn check<'a>(holders: &Holders<'a>, report: &mut Report<'a>) {
    let mut on_host = Vec::new();
    for holders in holders.by_address().filter(|holders| holders.len() > 1) {
        if !conflict(holders.iter()) {
            on_host.extend(holders);
            continue;
        }
        let (address, pods) = (holders[0].address, count(holders.len(), "pod"));
        let named = some_of(holders, |holder| holder);
        let active = holders
            .iter()
            .filter(|holder| holder.pod.stage == Stage::Active);
        let (severity, message) = if conflict(active) {
            (
                Severity::Problem,
                format!("{address} is shared by {pods}: {named}"),
            )
        } else {
            let doubt = "but a terminating pod may have given it back already";
            (
                Severity::Note,
                format!("{address} is shown by {pods}, {doubt}: {named}"),
            )
        };
        report.add(
            severity,
            Check::SharedAddress,
            message,
            holders.iter().map(|holder| holder.name),
        );
    }

    // A dual-stack pod is here once for each family.
    on_host.sort_by_key(|holder| (&holder.pod.node, holder.name));
    on_host.dedup_by_key(|holder| holder.name);
    if !on_host.is_empty() {
        let message = format!(
            "{} use their node's address, which is normal: {}",
            count(on_host.len(), "hostNetwork pod"),
            some_of(&on_host, |holder| format!(
                "{} ({})",
                holder.name, holder.address
            )),
        );
        report.add(
            Severity::Note,
            Check::HostNetwork,
            message,
            on_host.iter().map(|holder| holder.name),
        );
    }
}

/// Whether these pods are in more than one network namespace. A node's hostNetwork pods are in one.
fn conflict<'a>(mut holders: impl Iterator<Item = &'a Holder<'a>>) -> bool {
    let Some(Holder { pod: first, .. }) = holders.next() else {
        return false;
    };
    holders.any(|Holder { pod, .. }| {
        !(first.host_network && pod.host_network && first.node == pod.node)
    })
}
