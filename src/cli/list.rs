//! `podlease list`.

use std::io::Write;

use ipnet::IpNet;

use super::scope::{self, ScopeArgs};
use super::{Outcome, Output};
use crate::inventory::Network;
use crate::report::{Lease, LeaseFilter, PodName, Subject, Wanted};
use crate::rows;
use crate::text::Format;

/// Show who has each address, and whether the lease is live, stale or unknown
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  podlease list
  podlease list 10.244.1.7 -o wide
  podlease list -n shop --state stale,unknown
  podlease list --network cbr0 --json | jq -r '.[].address'")]
pub struct Args {
    /// Only these addresses or pods
    #[arg(value_name = "ADDRESS|POD")]
    subjects: Vec<Subject>,
    /// Only these addresses, or those in a CIDR
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',', value_parser = LeaseFilter::parse_addresses)]
    address: Vec<IpNet>,
    /// Only these pods: namespace/name, a name or its start, a UID or a sandbox's id
    #[arg(long, value_name = "POD", value_delimiter = ',')]
    pod: Vec<PodName>,
    /// Only the pods in these Kubernetes namespaces
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    namespace: Vec<String>,
    /// Only addresses in these states
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    state: Vec<Wanted>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    scope: ScopeArgs,
}

pub fn run(args: &Args, out: &mut Output) -> anyhow::Result<Outcome> {
    let networks = args.scope.networks()?;
    let (snapshots, outcome) = scope::snapshots(&networks, false);
    let all = Vec::from_iter(
        snapshots
            .iter()
            .flat_map(|it| rows::leases(it, &it.entries)),
    );
    let has_any = !all.is_empty();
    let leases = args.filter().apply(all);

    let screen = args.format.screen();
    if args.format.is_json() {
        out.json(&leases)?;
    } else if !leases.is_empty() {
        write!(out, "{}", Lease::table(&leases, screen))?;
        if screen.has_footers() {
            write!(out, "{}", screen.prose(Lease::totals(&leases)))?;
        }
    } else if !snapshots.is_empty() {
        let names = Network::names(snapshots.iter().map(|it| it.network));
        let such = if has_any { "such " } else { "" };
        write!(
            out,
            "{}",
            screen.prose(format!("No {such}leases in {names}."))
        )?;
    }
    Ok(outcome)
}

impl Args {
    fn filter(&self) -> LeaseFilter {
        LeaseFilter {
            subjects: self.subjects.clone(),
            addresses: self.address.clone(),
            pods: self.pod.iter().cloned().map(Subject::Pod).collect(),
            namespaces: self.namespace.clone(),
            states: self.state.clone(),
        }
    }
}
