//! `podlease list`.

use std::io::Write;

use super::entry::{self, Entry};
use super::scope::{self, ScopeArgs};
use super::{Outcome, Output};
use crate::inventory::Network;
use crate::text::Printable;

/// Show who has each address, and whether the lease is live, stale or unknown
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  podlease list
  podlease list --network cbr0 --json | jq -r '.[] | select(.state == \"stale\").address'")]
pub struct Args {
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scope: ScopeArgs,
}

pub fn run(args: &Args, out: &mut Output) -> anyhow::Result<Outcome> {
    let networks = args.scope.networks()?;
    let (snapshots, outcome) = scope::snapshots(&networks, false);
    let entries: Vec<_> = snapshots
        .iter()
        .flat_map(|snapshot| Entry::all(snapshot, &snapshot.entries))
        .collect();
    entry::print(&entries, args.json, out)?;
    if entries.is_empty() && !snapshots.is_empty() && !args.json {
        let read = snapshots.iter().map(|snapshot| snapshot.network);
        let names = Network::names(read);
        writeln!(out, "No leases in {}.", Printable(names))?;
    }
    Ok(outcome)
}
