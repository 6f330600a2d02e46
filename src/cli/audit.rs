//! `podlease audit`.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::{Outcome, Output};
use crate::audit::{self, ClusterCidrs};
use crate::text::Format;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl get nodes,pods,endpointslices,services -A -o json | podlease audit -
  kubectl get pods,ippools.whereabouts.cni.cncf.io -A -o json | podlease audit -
  kubectl cluster-info dump -A | podlease audit -
  podlease audit cluster.json --cluster-cidr 10.244.0.0/16,fd00:244::/56
  podlease audit cluster.json --json | jq '.findings[] | select(.severity == \"problem\")'

Exit status: 0 if no problem was found, 1 if one was, 2 if the input cannot be read or has
nothing that can be checked.")]
pub struct Args {
    /// A dump from kubectl, as JSON or YAML; - for standard input
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: PathBuf,
    /// Also say how many more nodes fit in this CIDR, or in this IPv4,IPv6 pair
    #[arg(long, value_name = "CIDR[,CIDR]")]
    cluster_cidr: Option<ClusterCidrs>,
    /// A secondary network that does not span nodes, so that each node may use the same addresses
    #[arg(long, value_name = "NAMESPACE/NAME")]
    node_local: Vec<String>,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: &Args, out: &mut Output) -> anyhow::Result<Outcome> {
    let mut cluster = if args.file == Path::new("-") {
        audit::read(io::stdin().lock()).context("cannot read standard input")?
    } else {
        let file = File::open(&args.file).map_err(anyhow::Error::from);
        let cluster = file.and_then(audit::read);
        cluster.with_context(|| format!("cannot read {}", args.file.display()))?
    };
    cluster.node_local.clone_from(&args.node_local);
    let report = audit::check(&cluster, args.cluster_cidr.as_ref());
    if args.format.is_json() {
        out.json(&report)?;
    } else {
        audit::print_on(args.format.screen(), &report, out)?;
    }
    Ok(match report.problems {
        _ if report.has_checked_nothing() => Outcome::Incomplete,
        0 => Outcome::Fine,
        _ => Outcome::Problem,
    })
}
