//! `kubectl podlease gc`.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use podlease_text::{self as text, Output};

use super::{Common, rows};
use crate::Outcome;
use crate::cluster::Cluster;

/// The most that a node takes.
const MAX_LIST: usize = 16 << 20;

/// Free the leases that have leaked on some nodes
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl podlease gc --node worker-1 --dry-run
  kubectl podlease gc -l pool=spot
  ssh worker-1 sudo crictl pods -q | kubectl podlease gc --node worker-1 --keep - --dry-run

A live lease is never freed.")]
pub struct Args {
    /// Say what would be freed, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Go by this list of one node's sandboxes, and not by its runtime's; - for standard input
    #[arg(long, value_name = "FILE")]
    keep: Option<PathBuf>,
    /// Spare unknown leases whose file is younger than this [default: 10m]
    #[arg(long, value_name = "DURATION")]
    #[arg(value_parser = text::duration::parse)]
    grace: Option<Duration>,
    /// Go by the list even if it is empty or doubtful
    #[arg(long, requires = "keep")]
    force: bool,
    #[command(flatten)]
    common: Common,
}

pub fn run(args: &Args, cluster: &Cluster, out: &mut Output) -> Result<Outcome> {
    ensure!(
        !args.common.nodes.is_everything(),
        "say which nodes, with --node or -l"
    );
    ensure!(
        args.keep.is_none() || args.common.nodes.names.len() == 1,
        "--keep needs one --node, since a runtime lists only its own sandboxes"
    );
    if cluster.kubectl.namespace.is_some() {
        text::warn("-n does not narrow gc, which is about the pods of every namespace");
    }
    let mut request = (args.common.network.request("gc"))
        .switch("dry-run", args.dry_run)
        .switch("force", args.force)
        .flag("grace", args.grace.map(text::duration::show))
        .flag("keep", args.keep.as_ref().map(|_| "-"));
    // All of it first: a node that got half of a list would free the other half.
    request.input = args.keep.as_deref().map(read_list).transpose()?;
    // A node waits for a second list from its runtime before it frees a leak.
    let mut cluster = cluster.clone();
    cluster.kubectl = cluster.kubectl.with_timeout_times(3);
    let freed = rows::gather(&cluster.select(&args.common.nodes)?, &request)?;
    rows::finish_freeing(freed, args.dry_run, args.common.format, out)
}

fn read_list(path: &Path) -> Result<Vec<u8>> {
    let list = match path == Path::new("-") {
        true => text::read(io::stdin().lock(), MAX_LIST),
        false => File::open(path).and_then(|file| text::read(file, MAX_LIST)),
    };
    let list = list.with_context(|| format!("cannot read --keep {}", path.display()))?;
    Ok(list.into_bytes())
}
