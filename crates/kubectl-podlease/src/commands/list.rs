//! `kubectl podlease list`.

use anyhow::Result;
use podlease_report::{Lease, Subject};
use podlease_text::{Output, count};

use super::{Common, rows, subject};
use crate::Outcome;
use crate::cluster::Cluster;

/// Show who has each address, and whether the lease is live, stale or unknown
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl podlease list --node worker-1
  kubectl podlease list -n shop
  kubectl podlease list -l pool=spot --state stale,unknown

Without -n, it shows the pods of every namespace.")]
pub struct Args {
    /// Only these addresses or pods
    #[arg(value_name = "ADDRESS|POD", value_parser = subject::parse)]
    subjects: Vec<Subject>,
    /// Only these addresses, or those in a CIDR
    #[arg(long, value_name = "ADDRESS")]
    address: Vec<String>,
    /// Only these pods: namespace/name, a name or its start, a UID or a sandbox's id
    #[arg(long, value_name = "POD", value_delimiter = ',', value_parser = subject::parse)]
    pod: Vec<Subject>,
    /// Only addresses in these states
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = ["live", "stale", "unknown", "held"])]
    state: Vec<String>,
    #[command(flatten)]
    common: Common,
}

pub fn run(args: &Args, cluster: &Cluster, out: &mut Output) -> Result<Outcome> {
    let request = (args.common.network.request("list"))
        .flag("address", &args.address)
        .flag("pod", args.pod.iter().map(subject::word))
        .flag("namespace", &cluster.kubectl.namespace)
        .flag("state", &args.state)
        .operands(args.subjects.iter().map(subject::word));
    let (mut leases, round) =
        rows::gather::<Lease>(&cluster.select(&args.common.nodes)?, &request)?;
    for subjects in [&args.subjects, &args.pod] {
        let test = |it| subject::test_for(it, leases.iter().map(|it| &it.owner));
        let tests = Vec::from_iter(subjects.iter().map(test));
        leases.retain(|it| {
            tests.is_empty() || tests.iter().any(|test| test(Some(it.address), &it.owner))
        });
    }

    let (screen, asked) = (
        args.common.format.screen(),
        count(round.answered.len(), "node"),
    );
    let text = || match &leases[..] {
        [] => screen.prose(format_args!("No leases were found on {asked}.")),
        _ if !screen.has_footers() => Lease::table(&leases, screen),
        _ => Lease::table(&leases, screen) + &screen.prose(Lease::totals(&leases)),
    };
    rows::finish(&leases, text, args.common.format, round, out)
}
