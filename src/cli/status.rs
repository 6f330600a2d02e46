//! `podlease status`.

use std::io::Write;

use super::bin_dirs::BinDirArgs;
use super::scope::{self, ScopeArgs};
use super::{Outcome, Output};
use crate::inventory::Snapshot;
use crate::leaks::NodeLeaks;
use crate::report::Pool;
use crate::rows;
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
    let leaks = NodeLeaks::by_usual_grace()?;
    let pools = Vec::from_iter(
        snapshots
            .iter()
            .flat_map(|snapshot| rows::pools(snapshot, &plugin_dirs, &leaks.of(snapshot))),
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
