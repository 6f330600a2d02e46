//! `podlease status`.

use std::io::Write;

use serde::Serialize;

use super::bin_dirs::BinDirArgs;
use super::scope::{self, ScopeArgs};
use super::{Outcome, Output};
use crate::inventory::{Counts, Forecast, PluginDirs, Snapshot, forecast};
use crate::report::{Large, Pool};
use crate::text::Format;

/// Show how full each range set is, and whether a new pod would get an address
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  podlease status
  podlease status --json | jq '.[] | {network, used, free, canAllocate}'

In the bar, # is in use, ? is unknown, ~ is stale and . is unused.")]
pub struct Args {
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    bin_dirs: BinDirArgs,
    #[command(flatten)]
    scope: ScopeArgs,
}

pub fn run(args: &Args, out: &mut Output) -> anyhow::Result<Outcome> {
    let plugin_dirs = args.bin_dirs.plugin_dirs()?;
    let networks = args.scope.networks()?;
    let (snapshots, outcome) = scope::snapshots(&networks, false);
    let pools = Vec::from_iter(
        snapshots
            .iter()
            .flat_map(|snapshot| pools(snapshot, &plugin_dirs)),
    );
    if args.format.is_json() {
        out.json(&pools)?;
    } else if !pools.is_empty() {
        let screen = args.format.screen();
        write!(
            out,
            "{}{}",
            Pool::table(&pools, screen),
            Pool::remarks(&pools, screen)
        )?;
        for Snapshot { network, .. } in snapshots.iter().filter(|it| !it.has_store) {
            let remark = format!(
                "{}: {} does not exist.",
                network.name,
                network.lease_dir().display()
            );
            write!(out, "{}", screen.prose(remark))?;
        }
    }
    Ok(outcome)
}

fn pools(snapshot: &Snapshot<'_>, plugin_dirs: &PluginDirs) -> Vec<Pool> {
    let forecast = forecast(snapshot.network, Ok(snapshot), plugin_dirs);
    let shortage = forecast.shortage().cloned();
    let is_known = snapshot.source.is_some() && !matches!(forecast, Forecast::Unused);
    let is_short = shortage.is_some();
    let pool = |counts: &Counts<'_>| {
        let ranges = || counts.set.iter().flat_map(|(_, set)| set.ranges());
        let mut subnets = Vec::from_iter(ranges().map(|it| it.subnet().to_string()));
        subnets.dedup();
        let divisions = ranges().filter_map(|it| snapshot.pool.division_of(it.span().first()));
        let mut share_of = Vec::from_iter(divisions.map(|it| it.range.to_string()));
        share_of.dedup();
        Pool {
            node: None,
            network: snapshot.network.name.clone(),
            range_set: counts.set.map(|(index, _)| index),
            ranges: ranges().map(|it| it.span().to_string()).collect(),
            subnets,
            share_of,
            ranges_from: snapshot.source.map(name_of),
            size: counts.size().map(Large),
            used: counts.usage.used(),
            live: counts.usage.live,
            stale: counts.usage.stale,
            unknown: counts.usage.unknown,
            held: counts.usage.held,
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
