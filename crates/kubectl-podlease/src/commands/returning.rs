//! The claims that `release` deletes itself, since no node will return them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use anyhow::{Context, Result, bail, ensure};
use podlease_report::Lease;
use podlease_text::warn;

use super::{NetworkFlag, rows};
use crate::Outcome;
use crate::cluster::claims::StoredClaim;
use crate::cluster::objects::Node;
use crate::cluster::standing::Standing;
use crate::cluster::{Cluster, Forbidden, Request};

/// Who is to free a claimed address.
pub enum Route {
    /// This node has the lease, and returns the claim with it.
    Node(String),
    Orphan(Box<Orphan>),
}

/// A free claim, or one of which no node shows the lease.
pub struct Orphan {
    stored: StoredClaim,
    /// `None` if the Nodes cannot be read.
    standing: Option<Standing>,
    /// Whether its node has told of all its leases.
    has_answered: bool,
}

#[derive(Clone, Copy)]
pub struct Terms {
    pub is_forced: bool,
    pub is_dry_run: bool,
}

/// Asks the holders' nodes for the leases. A user who may not exec learns nothing by their silence.
pub fn routes(
    claims: BTreeMap<IpAddr, StoredClaim>,
    network: &NetworkFlag,
    cluster: &Cluster,
) -> Result<BTreeMap<IpAddr, Route>> {
    let holders = claims
        .values()
        .filter_map(|stored| stored.claim.holder.as_ref());
    let holders = BTreeSet::from_iter(holders.map(|holder| &*holder.node));
    let standings = match cluster.standings(holders.clone()) {
        Err(error) if error.is::<Forbidden>() => BTreeMap::new(),
        standings => standings?,
    };
    let may_exist = |node: &&str| standings.get(*node) != Some(&Standing::Gone);
    let asked = Vec::from_iter(holders.into_iter().filter(may_exist).map(Node::named));
    let (mut leases, mut answered) = (Vec::<Lease>::new(), BTreeSet::new());
    if !asked.is_empty() {
        let fleet = cluster.fleet(asked)?;
        ensure!(
            fleet.may_exec(),
            "nothing was freed, since you may not exec into the agents"
        );
        let (listed, mut round) =
            rows::gather(&fleet, &Request::new("list").operands(claims.keys()))?;
        (leases, answered) = (listed, &round.answered - &round.partial);
        round.keep_remarks_of(&BTreeSet::new());
        round.conclude();
    }
    let route = |(address, stored): (IpAddr, StoredClaim)| {
        let node = stored
            .claim
            .holder
            .as_ref()
            .map(|holder| holder.node.clone());
        let is_its = |lease: &Lease| {
            lease.address == address && lease.node == node && network.admits(&lease.network)
        };
        let is_leased = leases.iter().any(is_its);
        let route = match node {
            Some(node) if is_leased => Route::Node(node),
            node => Route::Orphan(Box::new(Orphan {
                stored,
                standing: node.as_ref().and_then(|node| standings.get(node).copied()),
                has_answered: node.is_some_and(|node| answered.contains(&node)),
            })),
        };
        (address, route)
    };
    Ok(claims.into_iter().map(route).collect())
}

impl Orphan {
    /// Says on stderr why it is not freed.
    pub fn release(&self, cluster: &Cluster, terms: Terms) -> Result<Lease, Outcome> {
        let failed = |outcome| {
            move |error: anyhow::Error| {
                warn(format_args!("{error:#}"));
                outcome
            }
        };
        self.object(terms).map_err(failed(Outcome::Problem))?;
        if !terms.is_dry_run {
            // The claim goes last, so that a second try finds whatever is left.
            (cluster.withdraw(&self.stored))
                .and_then(|()| cluster.delete_claim(&self.stored))
                .with_context(|| format!("{} is not freed", self.stored.claim.address))
                .map_err(failed(Outcome::Incomplete))?;
        }
        Ok(rows::of_claim(&self.stored.claim))
    }

    fn object(&self, terms: Terms) -> Result<()> {
        let claim = &self.stored.claim;
        let Some(holder) = &claim.holder else {
            return Ok(());
        };
        let held = format!("{} is held by {holder}", claim.address);
        let doubt = match self.standing {
            _ if self.has_answered => ", which has no lease of it".to_owned(),
            None => bail!(
                "{held}, which does not answer. You may not read Nodes, so the pod may well run, \
                 and not even --force deletes the claim"
            ),
            Some(Standing::Ready) => bail!(
                "{held}, which is Ready but does not answer. The pod may well run, so not even \
                 --force deletes the claim; see to the node's agent, and try again"
            ),
            Some(standing) => format!("{}; {}", standing.remark(), standing.cure(&holder.node)),
        };
        ensure!(
            terms.is_forced,
            "{held}{doubt}. --force deletes the claim, which doubles the address if the pod still runs"
        );
        Ok(())
    }
}
