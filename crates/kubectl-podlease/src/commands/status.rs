//! `kubectl podlease status`.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use podlease_report::{NodeObstacle, Pool};
use podlease_text::{Output, Screen};
use serde::Serialize;

use super::{Common, obstacle, rows};
use crate::Outcome;
use crate::cluster::Cluster;
use crate::cluster::objects::{Condition, Node};

/// Show each node's pools, the fullest first, and which nodes cannot start pods
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl podlease status
  kubectl podlease status --json | jq -r '.[] | select(.canStartPods == false).node'

In the bar, # is in use, ? is unknown, ~ is stale and . is free.
Exit status: 0 if every node has addresses to give, 1 if one has none,
2 if one does not answer.")]
pub struct Args {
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
    /// Why the node did not answer.
    error: Option<&'a str>,
}

pub fn run(args: &Args, cluster: &Cluster, out: &mut Output) -> Result<Outcome> {
    let fleet = cluster.select(&args.common.nodes)?;
    let (pools, round) = rows::gather::<Pool>(&fleet, &args.common.network.request("status"))?;
    let mut by_node = BTreeMap::<_, Vec<_>>::new();
    for pool in pools {
        by_node
            .entry(pool.node.clone().unwrap_or_default())
            .or_default()
            .push(pool);
    }
    let mut reports = Vec::from_iter(fleet.nodes.iter().map(|node| {
        let pools = by_node.remove(node.name()).unwrap_or_default();
        let cause = round
            .silent
            .get(node.name())
            .map_or("podlease failed there", |it| it);
        let has_answered = round.answered.contains(node.name());
        Report::new(node, pools, (!has_answered).then_some(cause))
    }));
    reports.sort_by(|a, b| b.fullness().total_cmp(&a.fullness()));

    let outcome = Outcome::problem_if(reports.iter().any(|it| it.obstacle.is_some()));
    if args.common.format.is_json() {
        out.json(&reports)?;
    } else {
        write!(out, "{}", text(reports, args.common.format.screen()))?;
    }
    out.flush()?;
    Ok(outcome.max(round.conclude()))
}

impl<'a> Report<'a> {
    fn new(node: &'a Node, pools: Vec<Pool>, error: Option<&'a str>) -> Self {
        // Only the condition knows which of several networks is the pods'.
        let of_pools = (pools.iter().all(|it| it.shortage.is_some()))
            .then(|| NodeObstacle::of_pool(node.name(), pools.first()?))
            .flatten();
        let obstacle = obstacle::of_addresses(node, &pools)
            .or(of_pools)
            .or_else(|| obstacle::of_readiness(node));
        let condition = node.address_condition();
        // An agent that does not answer may have left its condition behind.
        let has_room = error.is_none() && condition.is_some_and(|it| it.status == "False")
            || !pools.is_empty() && pools.iter().all(|it| it.can_allocate == Some(true));
        Self {
            node: node.name(),
            can_start_pods: (obstacle.is_some() || has_room).then_some(obstacle.is_none()),
            obstacle,
            condition,
            pools,
            error,
        }
    }

    /// The share that is used of its fullest pool, where one that refuses pods is more than full.
    fn fullness(&self) -> f64 {
        let share = |pool: &Pool| {
            let of_size = pool
                .size
                .map_or(0.0, |size| pool.used as f64 / size.0.max(1) as f64);
            let of_limit = pool
                .max_leases
                .map_or(0.0, |max| pool.attachments as f64 / max.max(1) as f64);
            of_size.max(of_limit) + f64::from(pool.shortage.is_some())
        };
        self.pools.iter().map(share).fold(0.0, f64::max)
    }
}

fn text(reports: Vec<Report<'_>>, screen: Screen) -> String {
    let (mut pools, mut remarks, mut stopped) = (Vec::new(), String::new(), String::new());
    let (total, able) = (
        reports.len(),
        reports
            .iter()
            .filter(|it| it.can_start_pods == Some(true))
            .count(),
    );
    for Report {
        node,
        obstacle,
        pools: own,
        ..
    } in reports
    {
        // The line for the node says it for the network that it is about.
        let said = obstacle
            .as_ref()
            .and_then(|obstacle| obstacle.network.as_ref());
        let unsaid = own.iter().filter(|pool| Some(&pool.network) != said);
        remarks += &Pool::remarks(&Vec::from_iter(unsaid.cloned()), screen);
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
    let summary = screen.prose(format_args!(
        "Nodes with addresses to give: {able} of {total}. \
         `kubectl podlease doctor` checks what else can stop a pod."
    ));
    table + &remarks + &stopped + &summary
}
