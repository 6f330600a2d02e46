//! A snapshot as the rows that the commands print, and that the agent reports.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::IpAddr;

use podlease_core::history::{moment, owner, refusal_row};
use serde::Serialize;

use crate::inventory::{Counts, Forecast, PluginDirs, Snapshot, forecast};
use crate::report::{self, Holder, Large, Lease, Pool, RefusalRow};
use crate::rules::{Judged, Leaks, State};
use crate::text::{Format, Output};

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
    let row = |(&address, judged)| lease(snapshot, address, judged);
    entries.iter().map(row).collect()
}

pub fn lease(snapshot: &Snapshot<'_>, address: IpAddr, judged: &Judged) -> Lease {
    Lease {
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
    }
}

pub fn current_holder(snapshot: &Snapshot<'_>, address: IpAddr, judged: &Judged) -> Holder {
    Holder {
        node: None,
        network: snapshot.network.name.clone(),
        address,
        owner: owner(judged.entry.owner(), judged.pod()),
        since: moment(snapshot.since(judged)),
        until: None,
        state: Some(state(judged)),
        reason: reason(judged),
    }
}

pub fn refusals<'a>(snapshot: &'a Snapshot<'_>) -> impl Iterator<Item = RefusalRow> + 'a {
    let row = |refused| {
        refusal_row(
            &snapshot.network.name,
            refused,
            snapshot.has_served(refused),
        )
    };
    snapshot.refused_adds.iter().map(row)
}

pub fn pools(snapshot: &Snapshot<'_>, plugin_dirs: &PluginDirs, leaks: &Leaks) -> Vec<Pool> {
    let forecast = forecast(snapshot.network, Ok(snapshot), plugin_dirs);
    let shortage = forecast.shortage().cloned();
    let is_known =
        snapshot.source.is_some() && !matches!(forecast, Forecast::Unused | Forecast::UpToCluster);
    let is_short = shortage.is_some();
    let pool = |counts: &Counts<'_>| {
        let ranges = || counts.set.iter().flat_map(|(_, set)| set.ranges());
        let mut subnets = Vec::from_iter(ranges().map(|it| it.subnet().to_string()));
        subnets.dedup();
        let divisions = ranges().filter_map(|it| snapshot.pool.division_of(it.span().first()));
        let mut share_of = Vec::from_iter(divisions.map(|it| it.range.to_string()));
        share_of.dedup();
        let index = counts.set.map(|(index, _)| index);
        Pool {
            node: None,
            network: snapshot.network.name.clone(),
            range_set: index,
            ranges: ranges().map(|it| it.span().to_string()).collect(),
            subnets,
            share_of,
            is_cluster_wide: snapshot.pool.spec().is_cluster_wide(),
            ranges_from: snapshot.source.map(name_of),
            size: counts.size().map(Large),
            used: counts.usage.used(),
            live: counts.usage.live,
            stale: counts.usage.stale,
            unknown: counts.usage.unknown,
            held: counts.usage.held,
            leaked: leaks.count(|address| snapshot.pool.set_offering(address) == index),
            free: counts.on_offer(is_short).map(Large),
            unused: counts.free().map(Large),
            max_leases: snapshot.settings.max_leases.map(usize::from),
            attachments: snapshot.attachments(),
            can_allocate: (is_short || is_known).then_some(!is_short),
            shortage: shortage.clone(),
        }
    };
    snapshot.counts().iter().map(pool).collect()
}

/// A variant's name in JSON.
fn name_of(variant: impl Serialize) -> String {
    let name = serde_json::to_value(variant).unwrap_or_default();
    name.as_str().unwrap_or_default().to_owned()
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
