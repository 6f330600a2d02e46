//! `kubectl podlease audit`.

use std::io::Write;

use anyhow::{Context, Result};
use podlease_audit::{self as audit, ClusterCidrs, Kind};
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

/// Kinds that most clusters lack, and which are then not missed. The claims come last, since each is
/// made before its entry in an IPPool.
const KINDS_OF_POOLS: [(&str, &str, Kind); 3] = [
    ("ippools.whereabouts.cni.cncf.io", "IPPools", Kind::IpPool),
    (
        "overlappingrangeipreservations.whereabouts.cni.cncf.io",
        "OverlappingRangeIPReservations",
        Kind::Reservation,
    ),
    (
        "addressclaims.podlease.io",
        "AddressClaims",
        Kind::AddressClaim,
    ),
];

/// How kubectl says that the user may not list a kind, or that the cluster lacks it. Its exit status
/// is the same for every failure.
const FORBIDDEN: &str = "(Forbidden)";
const REFUSALS: [&str; 3] = [FORBIDDEN, "(NotFound)", "doesn't have a resource type"];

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
    confirm(cluster, &mut objects)?;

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

/// Pods come and go between the dumps, so what looks wrong is read again.
fn confirm(cluster: &Cluster, objects: &mut audit::Cluster) -> Result<()> {
    let has_records =
        objects.claims.len() + objects.ip_pools.len() + objects.reservations.len() > 0;
    if !has_records && objects.leases.is_empty() || !audit::check(objects, None).wants_confirming()
    {
        return Ok(());
    }
    // A pod that has ended since the dump has rightly lost its lease, and a new one has got its entry.
    if objects.whole_kinds.contains(&Kind::Pod) {
        objects.confirm_pods(&dump(cluster, "pods")?);
    }
    if has_records {
        // In reverse, so that an entry that is in both dumps had its claim in both, and its pod between.
        let mut later = audit::Cluster::default();
        for (name, ..) in KINDS_OF_POOLS.into_iter().rev() {
            add_dump(cluster, name, &mut later)?;
        }
        objects.later_records = Some(later.into());
    }
    Ok(())
}

/// One kind at a time, since kubectl fetches nothing if one of several is unknown.
fn dump_all(cluster: &Cluster, gaps: &mut Vec<String>) -> Result<(audit::Cluster, Outcome)> {
    let (mut objects, mut outcome) = (audit::Cluster::default(), Outcome::Fine);
    for (kind, title, if_refused) in KINDS {
        match add_dump(cluster, kind, &mut objects)? {
            None => (objects.whole_kinds).extend((kind == "pods").then_some(Kind::Pod)),
            Some(refusal) => {
                gaps.push(format!("{title}: {refusal}"));
                outcome = outcome.max(if_refused);
            }
        }
    }
    for (name, title, kind) in KINDS_OF_POOLS {
        match add_dump(cluster, name, &mut objects)?.filter(|refusal| refusal.contains(FORBIDDEN)) {
            None => _ = objects.whole_kinds.insert(kind),
            Some(refusal) => gaps.push(format!("{title}: {refusal}")),
        }
    }
    Ok((objects, outcome))
}

/// Gives the cluster's words if it will not list the kind.
fn add_dump(cluster: &Cluster, kind: &str, objects: &mut audit::Cluster) -> Result<Option<String>> {
    let Err(error) = dump(cluster, kind).map(|listed| objects.absorb(listed)) else {
        return Ok(None);
    };
    let cause = error.root_cause().to_string();
    match REFUSALS.iter().any(|refusal| cause.contains(refusal)) {
        true => Ok(Some(cause)),
        false => Err(error),
    }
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
