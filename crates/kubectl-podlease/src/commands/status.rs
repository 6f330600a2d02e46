//! `kubectl podlease status`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::Result;
use podlease_report::{Fault, Finding, Moment, NodeObstacle, NodeReport, Pool};
use podlease_text::{Format, Output, Screen, count, warn};
use serde::Serialize;

use super::cluster_pools::Pools;
use super::rows::{self, Row};
use super::{Common, NetworkFlag, obstacle};
use crate::Outcome;
use crate::cluster::objects::{Condition, Node};
use crate::cluster::{Cluster, Dates, Round, side_by_side};

/// Show each node's pools, the fullest first, and which nodes cannot start pods
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl podlease status
  kubectl podlease status --pools
  kubectl podlease status --json | jq -r '.[] | select(.canStartPods == false).node'

In the bar, # is in use, ? is unknown, ~ is stale and . is free.
Exit status: 0 if every node can start pods, 1 if one cannot or has an address twice,
2 if one does not answer.")]
pub struct Args {
    /// Only the cluster-wide pools, which are then the JSON too
    #[arg(long, conflicts_with_all = ["names", "selector"])]
    pools: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    node: &'a str,
    /// `None` if nothing tells.
    can_start_pods: Option<bool>,
    obstacle: Option<NodeObstacle>,
    condition: Option<&'a Condition>,
    pools: Vec<Pool>,
    /// `None` if it cannot be told whether any address has.
    leaked: Option<usize>,
    /// Those that stop pods or double an address. `None` if nothing has looked for any.
    problems: Option<Vec<Finding>>,
    /// `None` unless this is from a report.
    report_time: Option<Moment>,
    /// Why the node did not answer.
    error: Option<&'a str>,
}

/// What is kept of a node's answer.
#[derive(Default)]
struct Told {
    pools: Vec<Pool>,
    problems: Option<Vec<Finding>>,
    pod_network: Option<String>,
    /// The report's own count, where it is of the networks that were asked about.
    leaked: Option<Option<usize>>,
    time: Option<Moment>,
    /// How many rows the report leaves out.
    omitted: usize,
}

impl Told {
    fn of_report(node: &str, report: NodeReport, network: &NetworkFlag) -> Self {
        let (mut pools, mut problems) = (report.pools, report.findings);
        pools.retain(|pool| network.admits(&pool.network));
        pools.iter_mut().for_each(|pool| pool.place(node));
        pools.shrink_to_fit();
        problems.retain(|problem| problem.is_urgent() && network.admits_finding(problem));
        problems.iter_mut().for_each(|problem| problem.place(node));
        problems.shrink_to_fit();
        Self {
            pools,
            problems: Some(problems),
            pod_network: report.pod_network,
            leaked: network.network.is_none().then_some(report.leaked),
            time: Some(report.time),
            omitted: report.omitted.pools,
        }
    }
}

pub fn run(args: &Args, cluster: &Cluster, out: &mut Output) -> Result<Outcome> {
    let Common {
        nodes: selection,
        network,
        format,
    } = &args.common;
    if args.pools {
        return only_pools(&Pools::read(cluster, network), *format, out);
    }
    let (cluster_pools, (read, nodes)) = side_by_side(
        || match selection.is_everything() && !format.is_json() {
            true => Pools::read(cluster, network),
            false => Pools::default(),
        },
        || {
            side_by_side(
                || read_reports(&args.common, cluster),
                || cluster.nodes(selection),
            )
        },
    );
    let (nodes, (by_node, dates)) = (nodes?, read?);
    let of_nodes = show(args, cluster, (nodes, by_node, dates), &cluster_pools, out)?;
    Ok(of_nodes.max(cluster_pools.conclude()))
}

fn only_pools(pools: &Pools, format: Format, out: &mut Output) -> Result<Outcome> {
    match &pools.rows {
        None => return Ok(pools.conclude().max(Outcome::Incomplete)),
        Some(rows) if format.is_json() => out.json(rows)?,
        Some(rows) if rows.is_empty() => writeln!(out, "No cluster-wide pool has a claim.")?,
        Some(_) => write!(out, "{}", pools.text(format.screen()))?,
    }
    out.flush()?;
    Ok(pools.conclude())
}

fn read_reports(common: &Common, cluster: &Cluster) -> Result<(BTreeMap<String, Told>, Dates)> {
    let (mut by_node, network) = (BTreeMap::new(), &common.network);
    let names = BTreeSet::from_iter(common.nodes.names.iter().map(String::as_str));
    let dates = cluster.each_report(&names, |node, report| {
        by_node.insert(node.to_owned(), Told::of_report(node, report, network));
    })?;
    Ok((by_node, dates))
}

fn show(
    args: &Args,
    cluster: &Cluster,
    (mut nodes, mut by_node, dates): (Vec<Node>, BTreeMap<String, Told>, Dates),
    cluster_pools: &Pools,
    out: &mut Output,
) -> Result<Outcome> {
    let network = &args.common.network;
    let round = match dates.round_of(&nodes) {
        Some(round) => round,
        None => {
            by_node.clear();
            let fleet = cluster.fleet(nodes)?;
            let (pools, round) = match fleet.silence() {
                Some(round) => (Vec::new(), round),
                None => rows::gather::<Pool>(&fleet, &network.request("status"))?,
            };
            for pool in pools {
                let told = by_node.entry(pool.node.clone().unwrap_or_default());
                told.or_default().pools.push(pool);
            }
            nodes = fleet.nodes;
            round
        }
    };
    let mut omitted = 0_usize;
    let mut reports = Vec::from_iter(nodes.iter().map(|node| {
        let told = by_node.remove(node.name()).unwrap_or_default();
        omitted = omitted.saturating_add(told.omitted);
        let cause = (round.silent.get(node.name())).map_or("podlease failed there", |cause| cause);
        let has_answered = round.answered.contains(node.name());
        Report::new(node, told, (!has_answered).then_some(cause))
    }));
    reports.sort_by(|a, b| b.fullness().total_cmp(&a.fullness()));

    let has_trouble = |report: &Report<'_>| {
        report.obstacle.is_some() || report.problems.iter().any(|all| !all.is_empty())
    };
    let mut outcome = Outcome::problem_if(reports.iter().any(has_trouble));
    if omitted > 0 {
        warn(format_args!(
            "the reports leave out {}, which --live shows",
            count(omitted, "row")
        ));
    }
    // On a node, the command would have said so and failed.
    let is_blank = |report: &&Report<'_>| report.report_time.is_some() && report.pools.is_empty();
    let blank = Vec::from_iter(reports.iter().filter(is_blank).map(|report| report.node));
    outcome = outcome.max(network.warn_of_none(&blank));
    if args.common.format.is_json() {
        out.json(&reports)?;
    } else {
        write!(
            out,
            "{}",
            text(reports, cluster_pools, &round, args.common.format.screen())
        )?;
    }
    out.flush()?;
    Ok(outcome.max(round.conclude()))
}

impl<'a> Report<'a> {
    fn new(node: &'a Node, told: Told, error: Option<&'a str>) -> Self {
        let Told {
            pools, problems, ..
        } = told;
        let stops_all = |problem: &&Finding| {
            problem.stops_pods()
                && (problem.network.is_none() || problem.network == told.pod_network)
        };
        let of_problems = problems.iter().flatten().find(stops_all);
        let pod_network = told.pod_network.as_deref();
        let own = Vec::from_iter(pools.iter().filter(|pool| tells_of_node(pool, pod_network)));
        // Only the condition knows which of several networks is the pods'.
        let of_pools = (own.iter().all(|it| it.shortage.is_some()))
            .then(|| NodeObstacle::of_pool(node.name(), own.first()?))
            .flatten();
        let obstacle = obstacle::of_addresses(node, &pools)
            .or(of_pools)
            .or(of_problems.map(NodeObstacle::of_finding))
            .or_else(|| obstacle::of_readiness(node));
        let condition = node.address_condition();
        // The pools may be left over from an earlier network plugin.
        let may_be_pods = condition.is_none_or(|condition| condition.status != "Unknown")
            && (told.time.is_none() || told.pod_network.is_some());
        // An agent that does not answer may have left its condition behind.
        let has_room = error.is_none() && condition.is_some_and(|it| it.status == "False")
            || may_be_pods
                && !own.is_empty()
                && own.iter().all(|pool| pool.can_allocate == Some(true));
        let counted = (pools.iter().filter_map(|pool| pool.leaked)).fold(0, usize::saturating_add);
        let is_whole = !pools.is_empty() && pools.iter().all(|pool| pool.leaked.is_some());
        let leaked = (told.leaked).unwrap_or((counted > 0 || is_whole).then_some(counted));
        Self {
            node: node.name(),
            can_start_pods: (obstacle.is_some() || has_room).then_some(obstacle.is_none()),
            obstacle,
            condition,
            pools,
            leaked,
            problems,
            report_time: told.time,
            error,
        }
    }

    /// The share that is used of its fullest pool, where one that refuses pods is more than full.
    fn fullness(&self) -> f64 {
        let share = |pool: &Pool| {
            let of_size = pool
                .size
                .filter(|_| !pool.is_cluster_wide)
                .map_or(0.0, |size| pool.used as f64 / size.0.max(1) as f64);
            let of_limit = pool
                .max_leases
                .map_or(0.0, |max| pool.attachments as f64 / max.max(1) as f64);
            of_size.max(of_limit) + f64::from(pool.shortage.is_some())
        };
        self.pools.iter().map(share).fold(0.0, f64::max)
    }
}

/// A cluster-wide pool says nothing of its node unless it is the pods' own network, and nor does a
/// network beside theirs that is idle.
fn tells_of_node(pool: &Pool, pod_network: Option<&str>) -> bool {
    // A network that has never been served shows what it is only by its fault.
    let fault = pool
        .shortage
        .as_ref()
        .and_then(|shortage| shortage.details.as_ref());
    let is_cluster_wide = pool.is_cluster_wide
        || matches!(
            fault,
            Some(Fault::ClusterPoolFull { .. } | Fault::NoClaims { .. })
        );
    let is_idle = pod_network.is_some() && pool.can_allocate.is_none();
    pod_network == Some(&pool.network) || !is_cluster_wide && !is_idle
}

fn text(reports: Vec<Report<'_>>, cluster_pools: &Pools, round: &Round, screen: Screen) -> String {
    let summary = screen.prose(summary(&reports, round));
    let (mut pools, mut remarks, mut stopped) = (Vec::new(), String::new(), String::new());
    for Report {
        node,
        obstacle,
        pools: own,
        problems,
        ..
    } in reports
    {
        // The line for the node says it for the network that it is about.
        let said = obstacle
            .as_ref()
            .and_then(|obstacle| obstacle.network.as_ref());
        let unsaid = own.iter().filter(|pool| Some(&pool.network) != said);
        remarks += &Pool::remarks(&Vec::from_iter(unsaid.cloned()), screen);
        for Finding {
            check,
            message,
            advice,
            ..
        } in problems.iter().flatten()
        {
            if obstacle.as_ref().is_none_or(|said| said.fault != *message) {
                stopped += &screen.prose(format_args!(
                    "{node} has the problem {check}: {message}; {advice}."
                ));
            }
        }
        if let Some(NodeObstacle { fault, cure, .. }) = obstacle {
            stopped += &screen.prose(format_args!("{node} cannot start pods: {fault}; {cure}."));
        }
        pools.extend(own);
    }
    let table = if pools.is_empty() {
        String::new()
    } else {
        Pool::table(&pools, screen) + "\n"
    };
    let shared = cluster_pools.text(screen);
    let gap = if shared.is_empty() { "" } else { "\n" };
    table + &shared + gap + &remarks + &stopped + &summary
}

/// What is not known is counted apart.
fn summary(reports: &[Report<'_>], round: &Round) -> String {
    let nodes_with =
        |is_so: &dyn Fn(&Report<'_>) -> bool| reports.iter().filter(|one| is_so(one)).count();
    let unknown_on = |nodes| match nodes {
        0 => String::new(),
        nodes => format!(", and unknown on {}", count(nodes, "node")),
    };
    let able = nodes_with(&|report| report.can_start_pods == Some(true));
    let mut text = match nodes_with(&|report| report.can_start_pods.is_none()) {
        unknown if unknown == reports.len() => {
            "Whether any node has addresses to give is unknown.".to_owned()
        }
        unknown => format!(
            "Nodes with addresses to give: {able} of {}{}.",
            reports.len(),
            unknown_on(unknown)
        ),
    };

    let leaked = (reports.iter().filter_map(|report| report.leaked)).fold(0, usize::saturating_add);
    let unknown = nodes_with(&|report| report.leaked.is_none());
    text += &match nodes_with(&|report| report.leaked > Some(0)) {
        0 if unknown == reports.len() => " Leaked addresses: unknown.".to_owned(),
        0 => format!(" Leaked addresses: none{}.", unknown_on(unknown)),
        nodes => format!(
            " Leaked addresses: {leaked} on {}{}.",
            count(nodes, "node"),
            unknown_on(unknown)
        ),
    };
    match round.oldest_report {
        Some(_) => text + &round.age_in_words(),
        None => text + " `kubectl podlease doctor` checks what else can stop a pod.",
    }
}

/// Gives what would be printed.
#[cfg(any(fuzzing, test))]
pub fn fuzz(answers: crate::fuzz::Answers) -> String {
    use crate::cluster::claims::Unreadable;
    use crate::cluster::whereabouts::IpPools;
    let (nodes, claims, network) = (
        answers.nodes,
        answers.claims,
        &NetworkFlag { network: None },
    );
    let ip_pools = IpPools {
        pools: answers.ip_pools,
        nodes: nodes.iter().map(|node| node.name().to_owned()).collect(),
    };
    let leases = Vec::from_iter(claims.iter().map(rows::of_claim));
    let (ranges, unreadable) = (
        podlease_report::ClusterPool::all_of(&claims),
        Unreadable(answers.unreadable),
    );
    (leases.iter()).for_each(|lease| _ = unreadable.fits(lease.address));
    let pools = Pools::of(ranges, claims, unreadable, Ok(Some(ip_pools)), network);
    let reports = Vec::from_iter(nodes.iter().zip(answers.reports).map(|(node, report)| {
        Report::new(node, Told::of_report(node.name(), report, network), None)
    }));
    serde_json::to_vec(&(&reports, &pools.rows)).unwrap();
    assert!(reports.iter().all(|report| report.fullness().is_finite()));
    let screen = Screen::default();
    text(reports, &pools, &Round::default(), screen)
        + &podlease_report::Lease::table(&leases, screen)
}
