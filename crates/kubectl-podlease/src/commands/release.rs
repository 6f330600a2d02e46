//! `kubectl podlease release`.

use std::collections::BTreeMap;
use std::net::IpAddr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use podlease_report::Subject;
use podlease_text::{Format, Output, some_of};

use super::{NetworkFlag, rows, subject};
use crate::Outcome;
use crate::cluster::objects::{Node, Pod};
use crate::cluster::{Cluster, PodName, Selection, names};

/// Free a pod's addresses, or an address and the others of the same interface
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl podlease release 10.244.1.7 --dry-run
  kubectl podlease release web-0 web-1 -n shop --node worker-1

An address's node is found from the podCIDRs, and a pod's from the pod, if it still exists.")]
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
    /// Free it even if it is live, or may be
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    network: NetworkFlag,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: &Args, cluster: &Cluster, out: &mut Output) -> Result<Outcome> {
    let mut nodes = cluster.nodes(&Selection::of(args.node.clone()))?;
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
                let node = given.unwrap_or_else(|| home_of_address(*it, &nodes));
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
    nodes.retain(|it| operands.contains_key(it.name()));

    let request = |node: &str| {
        (args.network.request("release"))
            .switch("dry-run", args.dry_run)
            .switch("force", args.force)
            .operands(operands.get(node).into_iter().flatten())
    };
    let freed = rows::gather_each(&cluster.fleet(nodes)?, request)?;
    rows::finish_freeing(freed, args.dry_run, args.format, out)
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
        format!("there is no pod {name} on a node; `kubectl podlease list {name}` finds the node to give as --node")
    })
}
