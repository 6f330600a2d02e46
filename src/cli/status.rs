//! `podlease status`.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use serde::{Serialize, Serializer};

use super::scope::{self, ScopeArgs};
use super::{Outcome, Output};
use crate::inventory::{Counts, Snapshot, Source};
use crate::text::Table;
use crate::text::{Printable, count};

const BAR_WIDTH: usize = 20;

/// Show how full each range set is
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  podlease status
  podlease status --json | jq '.[] | {network, used, free}'

In the bar, # is in use, ~ is stale and . is free.")]
pub struct Args {
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scope: ScopeArgs,
}

/// A count that can exceed what a double holds exactly. In JSON it is then a string.
struct Large(u128);

impl Serialize for Large {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match u64::try_from(self.0) {
            Ok(exact) if exact < 1 << f64::MANTISSA_DIGITS => serializer.serialize_u64(exact),
            _ => serializer.collect_str(&self.0),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    network: &'a str,
    range_set: Option<usize>,
    ranges: Vec<String>,
    ranges_from: Option<Source>,
    size: Option<Large>,
    used: usize,
    live: usize,
    stale: usize,
    unknown: usize,
    held: usize,
    free: Option<Large>,
    max_leases: Option<NonZeroUsize>,
}

impl<'a> Row<'a> {
    fn new(snapshot: &'a Snapshot<'_>, counts: &Counts<'_>) -> Self {
        let ranges = counts.set.iter().flat_map(|(_, set)| set.ranges());
        Self {
            network: &snapshot.network.name,
            range_set: counts.set.map(|(index, _)| index),
            ranges: ranges.map(|range| range.span().to_string()).collect(),
            ranges_from: snapshot.source,
            size: counts.size().map(Large),
            used: counts.usage.used(),
            live: counts.usage.live,
            stale: counts.usage.stale,
            unknown: counts.usage.unknown,
            held: counts.usage.held,
            free: counts.free().map(Large),
            max_leases: snapshot.settings.max_leases,
        }
    }
}

pub fn run(args: &Args, out: &mut Output) -> anyhow::Result<Outcome> {
    let networks = args.scope.networks()?;
    let (snapshots, outcome) = scope::snapshots(&networks, false);
    let mut rows = Vec::new();
    for snapshot in &snapshots {
        rows.extend(snapshot.counts().iter().map(|it| Row::new(snapshot, it)));
    }
    if args.json {
        out.json(&rows)?;
    } else if !rows.is_empty() {
        write!(out, "{}", table(&rows))?;
        snapshots.iter().try_for_each(|it| remark(it, out))?;
    }
    Ok(outcome)
}

fn table(rows: &[Row<'_>]) -> Table<7> {
    let mut table = Table::new([
        "NETWORK", "RANGES", "SIZE", "USED", "STALE", "FREE", "USAGE",
    ]);
    for row in rows {
        let ranges = match (row.range_set, row.ranges_from) {
            (Some(_), _) => row.ranges.join(","),
            (None, Some(_)) => "(outside the ranges)".to_owned(),
            (None, None) => "(unknown)".to_owned(),
        };
        let cell = |n: &Option<Large>| n.as_ref().map_or("-".to_owned(), |n| n.0.to_string());
        let usage = row
            .size
            .as_ref()
            .map(|size| bar(row.used, row.stale, size.0));
        table.row([
            &row.network,
            &ranges,
            &cell(&row.size),
            &row.used,
            &row.stale,
            &cell(&row.free),
            &usage.unwrap_or_default(),
        ]);
    }
    table
}

/// Rounds down, so that only a full set looks full.
fn bar(used: usize, stale: usize, size: u128) -> String {
    let share = |n: usize, whole: usize| {
        let share = (n as u128 * whole as u128).checked_div(size);
        share.map_or(whole, |share| share as usize)
    };
    let (firm, taken) = (share(used - stale, BAR_WIDTH), share(used, BAR_WIDTH));
    let filled = "#".repeat(firm) + &"~".repeat(taken - firm);
    format!("[{filled:.<BAR_WIDTH$}] {:>3}%", share(used, 100))
}

fn remark(snapshot: &Snapshot<'_>, out: &mut Output) -> io::Result<()> {
    let name = Printable(&snapshot.network.name);
    if snapshot.source.is_none() {
        writeln!(
            out,
            "{name}: the size is unknown, since no config gives the ranges and podlease has served no ADD."
        )?;
    }
    if let Some(max) = snapshot.settings.max_leases {
        let attachments = count(snapshot.attachments(), "attachment");
        writeln!(out, "{name}: {attachments}, and maxLeases is {max}.")?;
    }
    if !snapshot.has_store {
        let dir = snapshot.network.lease_dir();
        writeln!(out, "{name}: {} does not exist.", Printable(dir.display()))?;
    }
    Ok(())
}
