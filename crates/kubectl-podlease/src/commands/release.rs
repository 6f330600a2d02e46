//! `kubectl podlease release`.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use podlease_report::Subject;
use podlease_text::{Format, Output, some_of, warn};

use super::returning::{self, Route, Terms};
use super::{NetworkFlag, rows, subject};
use crate::Outcome;
use crate::cluster::claims::{self, StoredClaim};
use crate::cluster::objects::{Node, Pod};
use crate::cluster::{Cluster, PodName, Selection, names};

const BY_ADDRESS: &str = "a claim of a node that is dead is released by its address, which `kubectl podlease list POD` shows";

/// Free a pod's addresses, or an address and the others of the same interface
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl podlease release 10.244.1.7 --dry-run
  kubectl podlease release web-0 web-1 -n shop --node worker-1

An address's node is found from its claim or the podCIDRs, and a pod's from the pod, if it still exists.")]
pub struct Args {
    /// Addresses, pods as NAME or NAMESPACE/NAME, or with --node the ids of sandboxes
    #[arg(value_name = "ADDRESS|POD", required = true, value_parser = subject::parse)]
    subjects: Vec<Subject>,
    /// The node that has the leases
    #[arg(long, value_name = "NAME", value_parser = names::node)]
    node: Option<String>,
    /// Say what would be freed, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Free it even if it is live, or may be, or if its claim is of a node that is gone, is down or has no lease of it
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    network: NetworkFlag,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: &Args, cluster: &Cluster, out: &mut Output) -> Result<Outcome> {
    let mut routes = returning::routes(claims_of(args, cluster)?, &args.network, cluster)?;
    let names_pod = (args.subjects.iter()).any(|subject| matches!(subject, Subject::Pod(_)));
    let is_claimed = |subject: &Subject| matches!(subject, Subject::Address(address) if routes.contains_key(address));
    // A claim names its node, which may be gone.
    let nodes = match args.subjects.iter().all(is_claimed) {
        true => Vec::new(),
        false => (cluster.nodes(&Selection::of(args.node.clone()))).inspect_err(|_| {
            if names_pod && args.node.is_some() {
                warn(BY_ADDRESS);
            }
        })?,
    };
    let (mut orphans, mut seen) = (Vec::new(), BTreeSet::new());
    // Every argument has its node before anything is freed.
    let mut operands = BTreeMap::<String, Vec<String>>::new();
    for subject in &args.subjects {
        let given = args.node.clone().map(Ok);
        let (node, operand) = match subject {
            Subject::Address(it) => {
                ensure!(
                    cluster.kubectl.namespace.is_none(),
                    "-n cannot narrow the address {it}; leave it out, or name the pod"
                );
                if !seen.insert(it) {
                    continue;
                }
                let node = match routes.remove(it) {
                    None => given.unwrap_or_else(|| home_of_address(*it, &nodes)),
                    Some(Route::Node(node)) => Ok(node),
                    Some(Route::Orphan(orphan)) => {
                        orphans.push(orphan);
                        continue;
                    }
                };
                (node, it.to_string())
            }
            Subject::Pod(it) if is_id(&it.text) && cluster.kubectl.namespace.is_none() => {
                let advice = || {
                    Err(anyhow!(
                        "give --node with the id {}, or -n if it is a name",
                        it.text
                    ))
                };
                (given.unwrap_or_else(advice), it.text.clone())
            }
            Subject::Pod(it) => {
                let pod = PodName::parse(&it.text, &cluster.kubectl)?;
                (
                    given.unwrap_or_else(|| home_of_pod(&pod, cluster, &nodes)),
                    pod.to_string(),
                )
            }
        };
        operands
            .entry(node.context("nothing was freed")?)
            .or_default()
            .push(operand);
    }
    let nodes = Vec::from_iter(operands.keys().map(|node| Node::named(node)));

    let request = |node: &str| {
        (args.network.request("release"))
            .switch("dry-run", args.dry_run)
            .switch("force", args.force)
            .operands(operands.get(node).into_iter().flatten())
    };
    let (mut freed, mut round) = match nodes.is_empty() {
        true => Default::default(),
        false => rows::gather_each(&cluster.fleet(nodes)?, request)?,
    };
    if names_pod && !round.silent.is_empty() {
        warn(BY_ADDRESS);
    }
    let terms = Terms {
        is_forced: args.force,
        is_dry_run: args.dry_run,
    };
    for orphan in orphans {
        match orphan.release(cluster, terms) {
            Ok(lease) => freed.push(lease),
            Err(outcome) => round.outcome = round.outcome.max(outcome),
        }
    }
    round.has_claims = !freed.is_empty();
    rows::finish_freeing((freed, round), args.dry_run, args.format, out)
}

/// The claim of each address among the arguments that has one.
fn claims_of(args: &Args, cluster: &Cluster) -> Result<BTreeMap<IpAddr, StoredClaim>> {
    let addresses = BTreeSet::from_iter(args.subjects.iter().filter_map(|subject| match subject {
        Subject::Address(address) => Some(*address),
        Subject::Pod(_) => None,
    }));
    let (mut claims, mut ambiguous) = (BTreeMap::new(), None);
    let visit = |stored: StoredClaim| {
        let (address, holder) = (stored.claim.address, stored.claim.holder.as_ref());
        let network = holder.map_or(stored.claim.network_name.as_str(), |holder| &holder.network);
        let is_on = |node: &String| holder.is_some_and(|holder| holder.node == *node);
        if addresses.contains(&address)
            && args.network.admits(network)
            && args.node.as_ref().is_none_or(is_on)
            && claims.insert(address, stored).is_some()
        {
            ambiguous = Some(address);
        }
    };
    match (!addresses.is_empty()).then(|| cluster.each_claim(visit)) {
        None => {}
        Some(Ok(unreadable)) => {
            if let Some(address) = addresses.iter().find(|&&address| unreadable.fits(address)) {
                bail!(
                    "nothing was freed, since {address} has a claim that cannot be read; \
                     mend that, or delete it if no pod has the address"
                );
            }
        }
        Some(Err(error)) => ensure!(
            claims::warn_of_unknown(&error) == Outcome::Fine,
            "nothing was freed"
        ),
    }
    if let Some(address) = ambiguous {
        bail!(
            "nothing was freed, since {address} has claims under several network_names; give --network or --node"
        );
    }
    Ok(claims)
}

/// A sandbox's id, or a pod's UID. With `-n` or a namespace in front, it is a pod's name.
fn is_id(text: &str) -> bool {
    text.len() >= 12 && text.chars().all(|it| it.is_ascii_hexdigit() || it == '-')
}

fn home_of_address(address: IpAddr, nodes: &[Node]) -> Result<String> {
    let homes = Vec::from_iter(nodes.iter().filter(|it| it.has_in_pod_cidr(address)));
    match homes[..] {
        [only] => Ok(only.name().to_owned()),
        [] => bail!(
            "{address} is in no node's podCIDR; `kubectl podlease list {address}` finds the node to give as --node"
        ),
        _ => bail!(
            "{address} is in the podCIDRs of {}; give --node",
            some_of(&homes, |it| it.name())
        ),
    }
}

fn home_of_pod(name: &PodName, cluster: &Cluster, nodes: &[Node]) -> Result<String> {
    let home = Pod::fetch(name, &cluster.kubectl)?.and_then(|it| it.spec.node_name);
    let home = home.filter(|home| nodes.iter().any(|it| it.name() == home));
    home.with_context(|| {
        format!("there is no pod {name} on a node; `kubectl podlease list {name}` finds the node to give as --node or, if that is dead, the address whose claim to release")
    })
}
