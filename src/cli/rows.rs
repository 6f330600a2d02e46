//! A snapshot's leases as the rows that `list`, `gc`, `release` and `history` print.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::IpAddr;

use super::Output;
use crate::cni::{AttachmentId, Pod};
use crate::facts::Time;
use crate::inventory::Snapshot;
use crate::report::{self, Lease, Moment, Owner};
use crate::rules::{Judged, State};
use crate::text::Format;

pub fn owner(attachment: Option<&AttachmentId>, pod: Option<&Pod>) -> Owner {
    Owner {
        pod: pod.cloned().map(|it| report::Pod {
            namespace: it.namespace,
            name: it.name,
            uid: it.uid,
        }),
        container_id: attachment.map(|id| id.container.clone()),
        interface: attachment.and_then(|id| id.ifname.clone()),
    }
}

pub fn moment(time: Time) -> Moment {
    Moment(time.into())
}

pub fn state(judged: &Judged) -> report::State {
    match judged.verdict.state() {
        State::Live => report::State::Live,
        State::Stale => report::State::Stale,
        State::Unknown => report::State::Unknown,
    }
}

/// Why the address has the state that it has.
pub fn reason(Judged { entry, verdict, .. }: &Judged) -> String {
    match entry.neighbour() {
        Some(network) => format!("{verdict}; network {network} leases it"),
        None if entry.is_hold() => format!("{verdict}; held with no lease file"),
        None => verdict.to_string(),
    }
}

pub fn leases(snapshot: &Snapshot<'_>, entries: &BTreeMap<IpAddr, Judged>) -> Vec<Lease> {
    let lease = |(&address, judged): (_, &Judged)| Lease {
        node: None,
        network: snapshot.network.name.clone(),
        address,
        state: state(judged),
        reason: match judged.verdict.state() {
            State::Stale if snapshot.has_host_ports(judged) => {
                reason(judged) + "; its host ports must be removed first"
            }
            _ => reason(judged),
        },
        held: judged.entry.is_hold(),
        owner: owner(judged.entry.owner(), judged.pod()),
        since: moment(snapshot.since(judged)),
        freed_because: None,
        stays_held: None,
    };
    entries.iter().map(lease).collect()
}

/// Flushes too, so that what follows on stderr comes after it.
pub fn print_freed(
    freed: &[Lease],
    is_dry_run: bool,
    format: Format,
    out: &mut Output,
) -> io::Result<()> {
    if format.is_json() {
        out.json(&freed)?;
    } else {
        let screen = format.screen();
        let total = screen.prose(Lease::freed(freed, is_dry_run));
        write!(out, "{}{total}", Lease::table(freed, screen))?;
    }
    out.flush()
}
