//! `podlease-agent --claims-controller`: returns the claims of dead nodes, trims the free ones, and
//! serves how full each cluster-wide pool is. Two may run at once, since every change has preconditions.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use podlease_audit::node::Node;
use podlease_core::claims::{Absence, NodeState, absence, excess_of_free};
use tokio::time;

use super::registry::{Registry, StoredClaim};
use super::state_of;
use super::upkeep::all_of;
use crate::daemon::ChangeLog;
use crate::kubernetes::{Api, Mirror, Sighting};
use crate::report::{ClusterPool, Metric, Metrics};
use crate::text;

const PERIOD: Duration = Duration::from_secs(2);
const TIME_FOR_ONE: Duration = Duration::from_secs(10);
/// The rest waits for the next round, so that the metrics and the liveness probe keep up.
const MAX_IN_ROUND: usize = 128;

/// After so long without the API server every grace starts again, since the nodes have had no chance
/// to come back either.
const OUTAGE: Duration = Duration::from_secs(60);

const CAPACITY: Metric = (
    "cluster_pool_capacity_addresses",
    "Addresses that the cluster-wide range offers.",
);
const USED: Metric = (
    "cluster_pool_used_addresses",
    "Addresses of the cluster-wide range that have a holder.",
);
const ABSENT: Metric = (
    "claims_of_absent_nodes",
    "Claims whose Node is gone, is out of service, or has booted again.",
);

/// How long a Node must have been gone, or have had another boot id.
#[derive(Clone, Copy)]
pub enum NodeGrace {
    Of(Duration),
    Never,
}

impl FromStr for NodeGrace {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "never" => Ok(Self::Never),
            _ => text::duration::parse(text).map(Self::Of),
        }
    }
}

struct Controller<'a> {
    api: &'a Api,
    registry: Registry<'a>,
    grace: NodeGrace,
    claims: RefCell<Mirror<StoredClaim>>,
    nodes: RefCell<Mirror<NodeState>>,
    /// By a claim's name, its version and since when its node has seemed absent.
    absent: RefCell<BTreeMap<String, (String, Instant)>>,
    last_current: Cell<Instant>,
}

/// Never returns. `publish` gets `None` while the claims or the Nodes are not known.
pub async fn run(api: &Api, grace: NodeGrace, publish: impl Fn(Option<Metrics>)) {
    let controller = Controller {
        api,
        registry: Registry::new(api),
        grace,
        claims: RefCell::default(),
        nodes: RefCell::default(),
        absent: RefCell::default(),
        last_current: Cell::new(Instant::now()),
    };
    let see_claim = |sighting: Sighting<(String, Option<StoredClaim>)>| {
        let slim = |(name, stored): (_, Option<_>)| (name, stored.map(without_evidence));
        controller.claims.borrow_mut().note(sighting.map(slim));
    };
    let see_node = |sighting: Sighting<Node>| {
        let named = |node: Node| (node.name().to_owned(), Some(state_of(&node)));
        controller.nodes.borrow_mut().note(sighting.map(named));
    };
    let rounds = async {
        let mut log = ChangeLog::default();
        loop {
            controller.note_absences();
            publish(controller.is_current().then(|| controller.metrics()));
            if let Err(error) = all_of(controller.due(), async |stored| {
                controller.give_back(stored).await
            })
            .await
            {
                log.note(format!("{error:#}; will keep trying"));
            }
            time::sleep(PERIOD).await;
        }
    };
    tokio::join!(
        controller.registry.follow(None, see_claim),
        api.follow_nodes(None, see_node),
        controller.registry.whereabouts.follow(|| ()),
        rounds,
    );
}

impl Controller<'_> {
    fn is_current(&self) -> bool {
        self.claims.borrow().is_current() && self.nodes.borrow().is_current()
    }

    fn absence_of(&self, stored: &StoredClaim) -> Option<Absence> {
        let holder = stored.claim.holder.as_ref()?;
        absence(holder, self.nodes.borrow().by_name.get(&holder.node))
    }

    fn note_absences(&self) {
        if self.is_current() {
            self.last_current.set(Instant::now());
        } else if self.last_current.get().elapsed() < OUTAGE {
            return;
        }
        let earlier = self.absent.take();
        let claims = self.claims.borrow();
        let known = claims.by_name.iter().filter(|_| self.is_current());
        for (name, stored) in known.filter(|(_, stored)| self.absence_of(stored).is_some()) {
            let version = &stored.version.resource_version;
            let same = earlier
                .get(name)
                .filter(|(noted, _)| noted == version)
                .cloned();
            let noted = same.unwrap_or_else(|| (version.clone(), Instant::now()));
            self.absent.borrow_mut().insert(name.clone(), noted);
        }
    }

    fn due(&self) -> Vec<StoredClaim> {
        let (claims, absent) = (self.claims.borrow(), self.absent.borrow());
        let of_dead_nodes = absent.iter().filter_map(|(name, (version, since))| {
            let stored = claims.by_name.get(name);
            let stored = stored.filter(|stored| stored.version.resource_version == *version)?;
            let is_over = matches!(self.grace, NodeGrace::Of(grace) if since.elapsed() >= grace);
            (is_over || self.absence_of(stored) == Some(Absence::Declared)).then_some(stored)
        });
        let excess = excess_of_free(claims.by_name.values().map(|stored| &stored.claim));
        let excess = excess
            .into_iter()
            .filter_map(|claim| claims.by_name.get(&claim.name()));
        of_dead_nodes
            .chain(excess)
            .take(MAX_IN_ROUND)
            .cloned()
            .collect()
    }

    async fn give_back(&self, stored: StoredClaim) -> Result<()> {
        let (name, expected) = (&stored.version.name, self.absence_of(&stored));
        let work = async || {
            // The watch may lag, and the node have come back.
            if let Some(holder) = &stored.claim.holder {
                let node = self.api.node(&holder.node).await?.as_ref().map(state_of);
                if expected.is_none() || absence(holder, node.as_ref()) != expected {
                    return Ok(false);
                }
            }
            self.registry.give_back(&stored).await
        };
        let returned = self.registry.persist_for(TIME_FOR_ONE, work).await;
        if returned.with_context(|| format!("cannot return AddressClaim {name}"))?
            && let Some(holder) = &stored.claim.holder
        {
            let why = match expected {
                Some(Absence::Declared) => "is out of service",
                _ => "is gone, or has booted again",
            };
            text::log(format_args!(
                "returned AddressClaim {name} of {holder}: the node {why}"
            ));
        }
        Ok(())
    }

    fn metrics(&self) -> Metrics {
        let mut metrics = Metrics::default();
        let claims = self.claims.borrow();
        for pool in ClusterPool::all_of(claims.by_name.values().map(|stored| &stored.claim)) {
            let range = pool.range.to_string();
            let labels = [
                ("network_name", pool.network_name.as_str()),
                ("range", &range),
            ];
            metrics.add(CAPACITY, &labels, pool.range.size.into());
            metrics.add(USED, &labels, pool.used as u128);
        }
        metrics.add(ABSENT, &[], self.absent.borrow().len() as u128);
        metrics
    }
}

/// That is most of a claim's size, and only its node can use it.
fn without_evidence(mut stored: StoredClaim) -> StoredClaim {
    if let Some(holder) = &mut stored.claim.holder {
        holder.evidence = String::new();
    }
    stored
}
