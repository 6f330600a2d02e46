//! `kubectl podlease list`.

use std::collections::BTreeSet;

use anyhow::Result;
use ipnet::IpNet;
use podlease_report::{Lease, LeaseFilter, Subject, Wanted};
use podlease_text::{Output, count, warn};

use super::rows::{self, Row};
use super::{Common, subject};
use crate::Outcome;
use crate::cluster::objects::Node;
use crate::cluster::{Cluster, Round, claims};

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
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',')]
    #[arg(value_parser = LeaseFilter::parse_addresses)]
    address: Vec<IpNet>,
    /// Only these pods: namespace/name, a name or its start, a UID or a sandbox's id
    #[arg(long, value_name = "POD", value_delimiter = ',', value_parser = subject::parse)]
    pod: Vec<Subject>,
    /// Only addresses in these states
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    state: Vec<Wanted>,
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
    let fleet = cluster.select(&args.common.nodes)?;
    let reported = match fleet.has_agents() && fleet.may_exec() {
        true => None,
        false => from_reports(args, cluster, &fleet.nodes)?
            .or_else(|| Some((Vec::new(), fleet.silence()?))),
    };
    let is_whole = reported.is_none();
    let (mut leases, mut round) = reported.map_or_else(|| rows::gather(&fleet, &request), Ok)?;
    let claimed = from_claims(args, cluster, &leases, &mut round);
    leases.extend(claimed);
    // Each node gives its own best fits, so `web-1` brings up `web-10` from a node that has no `web-1`.
    let filter = LeaseFilter {
        subjects: args.subjects.clone(),
        addresses: args.address.clone(),
        pods: args.pod.clone(),
        namespaces: Vec::from_iter(cluster.kubectl.namespace.clone()),
        states: args.state.clone(),
    };
    let leases = filter.apply(leases);
    round.has_claims = !leases.is_empty();

    let (screen, asked) = (
        args.common.format.screen(),
        count(round.answered.len(), "node"),
    );
    let text = || match &leases[..] {
        [] if !is_whole => screen.prose(format_args!(
            "No such leases are in the reports of {asked}."
        )),
        [] => screen.prose(format_args!("No leases were found on {asked}.")),
        _ if !screen.has_footers() || !is_whole => Lease::table(&leases, screen),
        _ => Lease::table(&leases, screen) + &screen.prose(Lease::totals(&leases)),
    };
    rows::finish(&leases, text, args.common.format, round, out)
}

/// The claimed addresses that their nodes have not told of.
fn from_claims(args: &Args, cluster: &Cluster, told: &[Lease], round: &mut Round) -> Vec<Lease> {
    let told = BTreeSet::from_iter(
        told.iter()
            .map(|lease| (lease.node.as_deref(), lease.address)),
    );
    // A report has every lease that is not live, so one that it lacks is not in doubt.
    let takes_reported = round.oldest_report.is_some() && args.state.is_empty();
    let is_wanted = |node: &str| match round.answered.contains(node) {
        true => takes_reported,
        false => {
            args.common.nodes.is_everything()
                || round.silent.contains_key(node)
                || round.partial.contains(node)
        }
    };
    let mut leases = Vec::new();
    let listed = cluster.each_claim(|claims::StoredClaim { claim, .. }| match &claim.holder {
        Some(holder) => {
            if is_wanted(&holder.node)
                && args.common.network.admits(&holder.network)
                && !told.contains(&(Some(&holder.node), claim.address))
            {
                leases.push(rows::of_claim(&claim));
            }
        }
        None => {
            let is_named = |subject: &Subject| matches!(subject, Subject::Address(named) if *named == claim.address);
            if let Some(pod) = claim.sticky_for.filter(|_| args.subjects.iter().any(is_named)) {
                warn(format_args!("{} is free, and is kept for {pod}", claim.address));
            }
        }
    });
    let may_be_wanted = |unreadable: &claims::Unreadable| {
        args.subjects.is_empty()
            || args.subjects.iter().any(|subject| match subject {
                Subject::Address(address) => unreadable.fits(*address),
                Subject::Pod(_) => true,
            })
    };
    round.outcome = round.outcome.max(match listed {
        Ok(unreadable) if may_be_wanted(&unreadable) => unreadable.outcome(),
        Ok(_) => Outcome::Fine,
        Err(error) => claims::warn_of_unknown(&error),
    });
    leases.sort_by(|a, b| (&a.node, a.address).cmp(&(&b.node, b.address)));
    leases
}

/// Says on stderr what they lack.
fn from_reports(
    args: &Args,
    cluster: &Cluster,
    nodes: &[Node],
) -> Result<Option<(Vec<Lease>, Round)>> {
    let (mut leases, mut live, mut omitted) = (Vec::new(), 0_usize, 0_usize);
    let network = &args.common.network;
    let round = cluster.read_reports(nodes, |node, mut report| {
        report.leases.retain(|lease| network.admits(&lease.network));
        report.leases.iter_mut().for_each(|lease| lease.place(node));
        leases.extend(report.leases);
        let pools = report
            .pools
            .iter()
            .filter(|pool| network.admits(&pool.network));
        live = pools.fold(live, |sum, pool| sum.saturating_add(pool.live));
        omitted = omitted.saturating_add(report.omitted.leases);
    })?;
    let Some(round) = round else { return Ok(None) };
    if round.answered.is_empty() {
        return Ok(Some((leases, round)));
    }
    warn(format_args!(
        "this is from the nodes' reports, which leave out {} and {}; \
         `kubectl get pods -A -o wide` has the addresses of running pods.{}",
        count(live, "live lease"),
        count(omitted, "other"),
        round.age_in_words()
    ));
    Ok(Some((leases, round)))
}
