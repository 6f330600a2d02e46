//! `kubectl podlease history`.

use std::net::IpAddr;

use anyhow::Result;
use podlease_report::{Claim, HistoryFilter, Holder, RefusalRow, Subject};
use podlease_text::time;
use podlease_text::{Output, count, warn};

use super::records::{Query, Records};
use super::{Common, rows, subject};
use crate::Outcome;
use crate::cluster::objects::Node;
use crate::cluster::{Cluster, claims};

/// Show who held an address and when, why it was freed, and who was refused one
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl podlease history 10.244.1.7 --at 14:02    whose traffic that was
  kubectl podlease history web-0 -n shop            a pod's addresses, on every node
  kubectl podlease history --refused --since 1h     who got no address, and why

Without -n, it looks at the pods of every namespace.")]
pub struct Args {
    /// An address; a pod as namespace/name, a name or its start, or a UID; or a sandbox's id
    #[arg(value_name = "ADDRESS|POD", value_parser = subject::parse)]
    #[arg(required_unless_present_any = ["names", "selector", "refused", "at", "since"])]
    subject: Option<Subject>,
    #[command(flatten)]
    filter: HistoryFilter,
    /// Read the agents' logs, which also have the pods that host-local served
    #[arg(long)]
    logs: bool,
    #[command(flatten)]
    common: Common,
}

pub fn run(args: &Args, cluster: &Cluster, out: &mut Output) -> Result<Outcome> {
    args.filter.admit(args.subject.as_ref())?;
    let zone = time::local_zone();
    let when = args.filter.when(&zone)?;
    let mut nodes = cluster.nodes(&args.common.nodes)?;
    let mut claimed = Claimed::default();
    if let Some(Subject::Address(address)) = args.subject {
        claimed = Claimed::read(address, cluster);
        if !args.common.nodes.is_everything() {
            let is_selected = |name: &str| nodes.iter().any(|node| node.name() == name);
            (claimed.holders).retain(|holder| holder.node.as_deref().is_some_and(is_selected));
        } else if !claimed.may_be_anywhere {
            keep_homes(address, &mut nodes);
        }
    }
    let mut fleet = cluster.fleet(nodes)?;
    let query = Query {
        subject: args.subject.as_ref(),
        network: args.common.network.network.as_deref(),
        when: &when,
        wants_logs: args.logs,
        wants_holders: !args.filter.refused,
        wants_refusals: args.filter.refused
            || matches!(args.subject, Some(Subject::Pod(_))) && !args.common.format.is_json(),
    };
    let Records {
        mut holders,
        mut refusals,
        mut round,
        is_from_logs,
    } = query.put_to(&mut fleet)?;
    if is_from_logs {
        warn("this is from the agents' logs, which go back only as far as the kubelet keeps them");
    }

    round.outcome = round.outcome.max(claimed.outcome);
    for holder in claimed.holders {
        let is_told = |told: &Holder| {
            told.node == holder.node && told.owner.container_id == holder.owner.container_id
        };
        if query.wants_holders
            && args.common.network.admits(&holder.network)
            && when.overlaps(holder.since.0, None)
            && !holders.iter().any(is_told)
        {
            round.has_claims = true;
            holders.push(holder);
        }
    }
    holders.retain(|it| subject::is_in_namespace(&it.owner, &cluster.kubectl));
    refusals.retain(|it| subject::is_in_namespace(&it.owner, &cluster.kubectl));
    if let Some(subject @ Subject::Pod(_)) = &args.subject {
        let owners = holders.iter().map(|it| &it.owner);
        let fits = subject::test_for(subject, owners.chain(refusals.iter().map(|it| &it.owner)));
        holders.retain(|it| fits(None, &it.owner));
        refusals.retain(|it| fits(None, &it.owner));
    }
    holders.sort_by_key(|it| it.since);
    refusals.sort_by_key(|it| it.last);

    let screen = args.common.format.screen();
    let asked = match &fleet.nodes[..] {
        [only] => only.name().to_owned(),
        _ => count(round.answered.len(), "node"),
    };
    let text = || {
        match (&holders[..], &refusals[..]) {
        ([], []) if args.filter.refused => screen.prose(format_args!("No refused ADD is on record on {asked}.")),
        ([], []) if is_from_logs => screen.prose(format_args!("No holder is in the log of {asked}.")),
        ([], []) => screen.prose(format_args!(
            "No holder is on record on {asked}. Only podlease keeps a history, and its oldest events go. For host-local's pods, add --logs."
        )),
        (_, []) => Holder::table(&holders, &zone, screen),
        ([], _) => RefusalRow::table(&refusals, &zone, screen),
        _ => Holder::table(&holders, &zone, screen) + "\n" + &RefusalRow::table(&refusals, &zone, screen),
    }
    };
    match args.filter.refused {
        true => rows::finish(&refusals, text, args.common.format, round, out),
        false => rows::finish(&holders, text, args.common.format, round, out),
    }
}

/// What the claims tell of an address.
#[derive(Default)]
struct Claimed {
    holders: Vec<Holder>,
    /// Whether it is of a pool that has claims, so that no podCIDR tells which nodes have had it.
    may_be_anywhere: bool,
    outcome: Outcome,
}

impl Claimed {
    fn read(address: IpAddr, cluster: &Cluster) -> Self {
        let mut claimed = Self::default();
        let listed = cluster.each_claim(|stored| claimed.note(address, &stored.claim));
        match listed {
            Ok(unreadable) if unreadable.fits(address) => {
                (claimed.may_be_anywhere, claimed.outcome) = (true, Outcome::Incomplete);
            }
            Ok(_) => {}
            Err(error) => claimed.outcome = claims::warn_of_unknown(&error),
        }
        claimed
    }

    fn note(&mut self, address: IpAddr, claim: &Claim) {
        let is_its = claim.address == address;
        self.may_be_anywhere |= is_its || claim.range.is_some_and(|range| range.contains(address));
        if is_its && claim.holder.is_some() {
            let lease = rows::of_claim(claim);
            self.holders.push(Holder {
                node: lease.node,
                network: lease.network,
                address,
                owner: lease.owner,
                since: lease.since,
                until: None,
                state: Some(lease.state),
                reason: lease.reason,
            });
        }
    }
}

/// Ranges need not come from podCIDRs, so an address that is in none is put to every node.
fn keep_homes(address: IpAddr, nodes: &mut Vec<Node>) {
    if nodes.iter().any(|it| it.has_in_pod_cidr(address)) {
        return nodes.retain(|it| it.has_in_pod_cidr(address));
    }
    if let Some(node) = nodes.iter().find(|it| it.has_as_its_own(address)) {
        warn(format_args!(
            "{address} is the address of node {}, which its hostNetwork pods and masqueraded traffic share",
            node.name()
        ));
        return nodes.retain(|it| it.has_as_its_own(address));
    }
    warn(format_args!(
        "{address} is in no node's podCIDR, so every node is asked"
    ));
}
