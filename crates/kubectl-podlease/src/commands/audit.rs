//! `kubectl podlease audit`.

use std::io::Write;

use anyhow::{Context, Result};
use podlease_audit::{self as audit, ClusterCidrs};
use podlease_text::{Format, Output, count, some_of};

use crate::Outcome;
use crate::cluster::{Cluster, Request, Round};

/// kubectl prints nothing of a list until it has all of it, which for every pod can take minutes.
const PATIENCE: u32 = 20;

/// Each kind's name for kubectl and for people, and the outcome if the cluster will not list it.
/// A role from before the audit read the later ones must not fail it.
const KINDS: [(&str, &str, Outcome); 5] = [
    ("nodes", "Nodes", Outcome::Incomplete),
    ("pods", "Pods", Outcome::Incomplete),
    ("endpointslices", "EndpointSlices", Outcome::Fine),
    ("services", "Services", Outcome::Fine),
    (
        "network-attachment-definitions.k8s.cni.cncf.io",
        "NetworkAttachmentDefinitions",
        Outcome::Fine,
    ),
];

/// How kubectl says that the user may not list a kind, or that the cluster lacks it. Its exit status
/// is the same for every failure.
const REFUSALS: [&str; 3] = ["(Forbidden)", "(NotFound)", "doesn't have a resource type"];

/// Check the addresses of the whole cluster, and compare them with the nodes' leases
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl podlease audit
  kubectl podlease audit --no-leases --cluster-cidr 10.244.0.0/16

It needs no agent. Exit status: 0 if no problem was found, 1 if one was, 2 if the Nodes or the
Pods cannot be listed, a request fails or an agent does not answer.")]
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
    let mut gaps = Vec::new();
    let (mut objects, listed) = dump_all(cluster, &mut gaps)?;
    objects.node_local.clone_from(&args.node_local);
    let mut round = Round::default();
    if !args.no_leases {
        match cluster.nodes_with_agents() {
            // A report has no live leases, and those are what is compared.
            Ok(fleet) if !fleet.may_exec() => {
                gaps.push("the nodes' leases: you may not exec into the agents".to_owned());
            }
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
    let can_compare = !objects.leases.is_empty() && !objects.pods.is_empty();
    if can_compare && audit::check(&objects, None).problems > 0 {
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
    Ok(found.max(listed).max(round.conclude()))
}

/// One kind at a time, since kubectl fetches nothing if one of several is unknown.
fn dump_all(cluster: &Cluster, gaps: &mut Vec<String>) -> Result<(audit::Cluster, Outcome)> {
    let (mut objects, mut outcome) = (audit::Cluster::default(), Outcome::Fine);
    for (kind, title, if_refused) in KINDS {
        match dump(cluster, kind) {
            Ok(listed) => objects.absorb(listed),
            Err(error) => {
                let cause = error.root_cause().to_string();
                if !REFUSALS.iter().any(|refusal| cause.contains(refusal)) {
                    return Err(error);
                }
                gaps.push(format!("{title}: {cause}"));
                outcome = outcome.max(if_refused);
            }
        }
    }
    Ok((objects, outcome))
}

fn dump(cluster: &Cluster, kind: &str) -> Result<audit::Cluster> {
    let kubectl = cluster.kubectl.with_timeout_times(PATIENCE);
    let args = ["get", kind, "--all-namespaces", "--output=json"];
    let dump = kubectl.read(&args, |output| audit::read(output));
    dump.with_context(|| format!("cannot list {kind}"))
}

fn unasked(objects: &audit::Cluster) -> Option<String> {
    let nodes = Vec::from_iter(
        objects
            .nodes
            .keys()
            .filter(|node| !objects.leases.contains_key(node)),
    );
    let (many, names) = (count(nodes.len(), "node"), some_of(&nodes, |node| node));
    (!nodes.is_empty()).then(|| format!("the leases of {many}: no agent gave them on {names}"))
}
