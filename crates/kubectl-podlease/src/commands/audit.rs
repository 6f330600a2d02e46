//! `kubectl podlease audit`.

use std::io::Write;

use anyhow::{Context, Result};
use podlease_audit::{self as audit, ClusterCidrs};
use podlease_text::{Format, Output, count, some_of};

use crate::Outcome;
use crate::cluster::{Cluster, Request, Round};

/// kubectl prints nothing of a list until it has all of it, which for every pod can take minutes.
const PATIENCE: u32 = 20;

/// Check the addresses of the whole cluster, and compare them with the nodes' leases
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl podlease audit
  kubectl podlease audit --no-leases --cluster-cidr 10.244.0.0/16

It needs no agent. Exit status: 0 if no problem was found, 1 if one was, 2 if the cluster cannot be
read or an agent does not answer.")]
pub struct Args {
    /// Also say how many more nodes fit in this CIDR, or in this IPv4,IPv6 pair
    #[arg(long, value_name = "CIDR[,CIDR]")]
    cluster_cidr: Option<ClusterCidrs>,
    /// A secondary network that does not span nodes, so that each node may use the same addresses
    #[arg(long, value_name = "NAMESPACE/NAME")]
    node_local: Vec<String>,
    /// Ask no agent for its node's leases
    #[arg(long)]
    no_leases: bool,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: &Args, cluster: &Cluster, out: &mut Output) -> Result<Outcome> {
    let mut objects = dump(cluster, "nodes,pods,endpointslices")?;
    objects.node_local.clone_from(&args.node_local);
    let (mut round, mut gaps) = (Round::default(), Vec::new());
    if !args.no_leases {
        match cluster.nodes_with_agents() {
            Ok(fleet) => {
                round = fleet.ask(&Request::new("list"), |node, leases| {
                    objects.add_leases(node, leases)
                })?;
                objects
                    .leases
                    .retain(|node, _| !round.partial.contains(&node.to_string()));
                gaps.extend(unasked(&objects));
            }
            Err(error) => gaps.push(format!("the nodes' leases: {error:#}")),
        }
    }
    // A pod that has ended since the dump has rightly lost its lease.
    if !objects.leases.is_empty() && audit::check(&objects, None).problems > 0 {
        objects.confirm_pods(&dump(cluster, "pods")?);
    }

    let mut report = audit::check(&objects, args.cluster_cidr.as_ref());
    report.not_checked.extend(gaps);
    if args.format.is_json() {
        out.json(&report)?;
    } else {
        audit::print_on(args.format.screen(), &report, out)?;
    }
    out.flush()?;
    let found = match report.has_checked_nothing() {
        true => Outcome::Incomplete,
        false => Outcome::problem_if(report.problems > 0),
    };
    Ok(found.max(round.conclude()))
}

fn dump(cluster: &Cluster, kinds: &str) -> Result<audit::Cluster> {
    let kubectl = cluster.kubectl.with_timeout_times(PATIENCE);
    let args = ["get", kinds, "--all-namespaces", "--output=json"];
    let dump = kubectl.read(&args, |output| audit::read(output));
    dump.with_context(|| format!("cannot list {kinds}"))
}

fn unasked(objects: &audit::Cluster) -> Option<String> {
    let nodes = Vec::from_iter(
        objects
            .nodes
            .keys()
            .filter(|it| !objects.leases.contains_key(it)),
    );
    let (many, names) = (count(nodes.len(), "node"), some_of(&nodes, |it| it));
    (!nodes.is_empty()).then(|| format!("the leases of {many}: no agent gave them on {names}"))
}
