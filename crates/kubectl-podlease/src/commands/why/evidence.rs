//! What the cluster and a pod's node know about the pod.

use std::time::SystemTime;

use anyhow::{Result, ensure};
use podlease_report::{
    CHECKS_THAT_STOP_PODS, Finding, Holder, NodeObstacle, NodeReport, Owner, Pool, RefusalRow,
    State, Subject, When,
};
use podlease_text::{Severity, warn};

use super::rivals::{self, Rival};
use super::step::{self, Step};
use crate::Outcome;
use crate::cluster::objects::{Condition, Event, Node, Pod, TAINT};
use crate::cluster::{Cluster, Fleet, PodName, Request, Round, Selection};
use crate::commands::records::Query;
use crate::commands::rows::{self, Row};
use crate::commands::{doctor, obstacle};

/// The checks of `doctor` that explain a full pool, and no other failure.
const CHECKS_OF_ROOM: [&str; 6] = [
    "nearly-full",
    "many-sandboxes",
    "stale-leases",
    "leaked-leases",
    "ownerless-leases",
    "unknown-leases",
];

pub struct Evidence {
    pub name: PodName,
    /// `None` if it has been deleted.
    pub pod: Option<Pod>,
    /// The latest last.
    pub events: Vec<Event>,
    pub node: Option<Node>,
    /// The nodes that the agent's taint keeps an unscheduled pod off.
    pub tainted: Vec<Node>,
    pub leases: Vec<Holder>,
    /// The latest last.
    pub refusals: Vec<RefusalRow>,
    pub findings: Vec<Finding>,
    /// `None` unless the pod waits for claimed addresses, and the claims can be read.
    pub rivals: Option<Vec<Rival>>,
    pools: Vec<Pool>,
    pub round: Round,
}

impl Evidence {
    /// Only the pod must be readable. Whatever else is not is said, and done without.
    pub fn gather(name: PodName, cluster: &Cluster) -> Result<Self> {
        let mut evidence = Self {
            pod: Pod::fetch(&name, &cluster.kubectl)?,
            name,
            events: Vec::new(),
            node: None,
            tainted: Vec::new(),
            leases: Vec::new(),
            refusals: Vec::new(),
            findings: Vec::new(),
            rivals: None,
            pools: Vec::new(),
            round: Round::default(),
        };
        evidence.attempt("its events", |it| it.read_events(cluster));
        match evidence.pod.as_ref().map(|it| it.spec.node_name.clone()) {
            None => evidence.attempt("the nodes' histories", |it| it.trace_deleted(cluster)),
            Some(None) => evidence.attempt("the nodes' taints", |it| it.read_taints(cluster)),
            Some(Some(node)) => {
                evidence.attempt("its node's conditions", |it| {
                    it.node = cluster.node(&node)?;
                    Ok(())
                });
                evidence.attempt("its node's leases", |it| it.ask_node(&node, cluster));
                evidence.attempt("the claims", |evidence| evidence.find_rivals(cluster));
            }
        }
        Ok(evidence)
    }

    fn attempt(&mut self, what: &str, step: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) = step(self) {
            warn(format_args!("going on without {what}: {error:#}"));
            self.round.outcome = Outcome::Incomplete;
        }
    }

    fn read_events(&mut self, cluster: &Cluster) -> Result<()> {
        let selector = format!(
            "--field-selector=involvedObject.kind=Pod,involvedObject.name={}",
            self.name.name
        );
        let mut events: Vec<Event> = cluster
            .kubectl
            .list("events", &[&self.name.namespace_flag(), &selector])?;
        events.retain(|it| self.is_own_uid(&it.involved_object.uid));
        events.sort_by_key(Event::last_seen);
        self.events = events;
        Ok(())
    }

    /// A StatefulSet's pod has the name of those before it.
    fn is_own_uid(&self, uid: &str) -> bool {
        uid.is_empty() || self.pod.as_ref().is_none_or(|it| it.has_uid(uid))
    }

    fn is_own(&self, owner: &Owner) -> bool {
        owner.pod.as_ref().is_some_and(|it| {
            (&it.namespace, &it.name) == (&self.name.namespace, &self.name.name)
                && self.is_own_uid(&it.uid)
        })
    }

    fn read_taints(&mut self, cluster: &Cluster) -> Result<()> {
        let Some(pod) = self.pod.as_ref().filter(|it| !it.tolerates_the_taint()) else {
            return Ok(());
        };
        // A newer scheduler does not say which taints.
        let said = pod.condition("PodScheduled").map_or("", |it| &it.message);
        if said.contains(TAINT) || said.contains("taint(s)") {
            self.tainted = cluster.nodes(&Selection::of(None))?;
            self.tainted.retain(Node::is_tainted);
        }
        if let Some(first) = self.tainted.first() {
            // If the node cannot be asked, its condition is evidence enough.
            let name = first.name().to_owned();
            self.pools = match self.read_report(&name, cluster) {
                Ok(Some(report)) => report.pools,
                _ => (cluster.fleet(vec![Node::named(&name)]))
                    .and_then(|fleet| rows::gather(&fleet, &Request::new("status")))
                    .map_or(Vec::new(), |(pools, _)| pools),
            };
        }
        Ok(())
    }

    /// Its events name its node for an hour. After that, every node must be asked.
    fn trace_deleted(&mut self, cluster: &Cluster) -> Result<()> {
        let mut fleet = match self.events.iter().rev().find_map(Event::node) {
            Some(node) => cluster.fleet(vec![Node::named(node)])?,
            None => cluster.nodes_with_agents()?,
        };
        ensure!(
            !fleet.nodes.is_empty(),
            "no podlease agent runs in this cluster"
        );
        // Refusals are not worth a second round of the whole cluster.
        self.read_records(&mut fleet, !self.events.is_empty())
    }

    /// `None` if the node should be asked. A report that is no answer has no rows.
    fn read_report(&mut self, node: &str, cluster: &Cluster) -> Result<Option<NodeReport>> {
        let mut report = NodeReport::empty(SystemTime::now());
        let Some(round) = cluster.read_reports(&[Node::named(node)], |_, read| report = read)?
        else {
            return Ok(None);
        };
        self.round.merge(round);
        report.pools.iter_mut().for_each(|pool| pool.place(node));
        report.findings.iter_mut().for_each(|one| one.place(node));
        report.refusals.iter_mut().for_each(|one| one.place(node));
        Ok(Some(report))
    }

    fn ask_node(&mut self, node: &str, cluster: &Cluster) -> Result<()> {
        if self.pod.as_ref().is_some_and(|it| it.spec.host_network) {
            return Ok(());
        }
        let Some(report) = self.read_report(node, cluster)? else {
            return self.ask_live(cluster.fleet(vec![Node::named(node)])?);
        };
        self.attempt("its node's history", |evidence| {
            let mut fleet = cluster.fleet(vec![Node::named(node)])?;
            ensure!(fleet.has_agents(), "no podlease agent runs there");
            evidence.read_records(&mut fleet, true)
        });
        // The log has a refusal only every few minutes.
        let is_reported = |refusal: &RefusalRow, other: &RefusalRow| {
            (&refusal.network, &refusal.cause) == (&other.network, &other.cause)
        };
        for reported in report.refusals {
            let is_newer =
                |known: &RefusalRow| is_reported(known, &reported) && known.last >= reported.last;
            if self.is_own(&reported.owner) && !self.refusals.iter().any(is_newer) {
                self.refusals.retain(|known| !is_reported(known, &reported));
                self.refusals.push(reported);
            }
        }
        self.refusals.sort_by_key(|refusal| refusal.last);
        self.keep_findings(report.findings);
        if self.lacks_address() {
            self.pools = report.pools;
        }
        Ok(())
    }

    fn ask_live(&mut self, mut fleet: Fleet<'_>) -> Result<()> {
        self.read_records(&mut fleet, true)?;
        if let Some(round) = fleet.silence() {
            self.round.merge(round);
            return Ok(());
        }
        let (findings, mut round) = doctor::examine(&fleet, &Request::new("doctor"))?;
        // A problem that does not bear on this pod must not change the exit status.
        round.outcome = if round.silent.is_empty() {
            Outcome::Fine
        } else {
            Outcome::Incomplete
        };
        self.note(round, &mut fleet);
        self.keep_findings(findings);
        if self.lacks_address() {
            let (pools, round) = rows::gather(&fleet, &Request::new("status"))?;
            self.pools = pools;
            self.note(round, &mut fleet);
        }
        Ok(())
    }

    fn find_rivals(&mut self, cluster: &Cluster) -> Result<()> {
        let refusal = self.refusal().filter(|_| self.lacks_address());
        if let Some(awaited) = refusal.and_then(|refusal| refusal.awaited.as_ref()) {
            let rivals = rivals::find(awaited, cluster)?;
            if rivals.iter().any(|rival| rival.unreadable_claim.is_some()) {
                self.round.outcome = Outcome::Incomplete;
            }
            self.rivals = Some(rivals);
        }
        Ok(())
    }

    /// Keeps those that bear on the pod.
    fn keep_findings(&mut self, mut findings: Vec<Finding>) {
        let (is_stuck, failure) = (self.lacks_address(), self.network_failure());
        let may_lack_room = failure.is_none_or(|event| step::is_full_pool(&event.message));
        let network = self.refusal().map(|it| &it.network);
        let rank = |it: &Finding| {
            CHECKS_THAT_STOP_PODS
                .iter()
                .position(|&name| name == it.check)
        };
        findings.retain(|it| {
            let is_of_its_network = (it.network.as_ref().zip(network)).is_none_or(|(a, b)| a == b);
            let may_stop_it = match CHECKS_OF_ROOM.contains(&&*it.check) {
                true => may_lack_room,
                false => it.severity == Severity::Problem && rank(it).is_some(),
            };
            match is_stuck {
                // Whatever address its status shows is one that it has lost.
                true => may_stop_it && is_of_its_network,
                false => self.is_about_its_address(it),
            }
        });
        findings.sort_by_key(|it| (it.severity, rank(it).unwrap_or(usize::MAX)));
        self.findings = findings;
    }

    fn is_about_its_address(&self, finding: &Finding) -> bool {
        let pod = self.pod.as_ref().filter(|it| !it.has_finished());
        let addresses = pod.map(Pod::addresses).unwrap_or_default();
        let mut addresses = addresses.iter().filter_map(|address| address.parse().ok());
        addresses.any(|address| finding.addresses.contains(&address))
    }

    fn read_records(&mut self, fleet: &mut Fleet<'_>, wants_refusals: bool) -> Result<()> {
        let subject: Subject = self.name.to_string().parse().map_err(anyhow::Error::msg)?;
        let query = Query {
            subject: Some(&subject),
            network: None,
            when: &When {
                at: None,
                since: None,
            },
            wants_logs: false,
            wants_holders: true,
            wants_refusals,
        };
        let mut records = query.put_to(fleet)?;
        records.holders.retain(|holder| self.is_own(&holder.owner));
        records.holders.sort_by_key(|holder| holder.since);
        records
            .refusals
            .retain(|refusal| self.is_own(&refusal.owner));
        (self.leases, self.refusals) = (records.holders, records.refusals);
        self.round.merge(records.round);
        Ok(())
    }

    fn note(&mut self, round: Round, fleet: &mut Fleet<'_>) {
        fleet.keep_those_that_answered(&round);
        self.round.merge(round);
    }

    pub fn is_empty(&self) -> bool {
        self.pod.is_none() && self.events.is_empty() && self.leases.is_empty()
    }

    /// The event of the kubelet's last try, if that failed at the network.
    pub fn network_failure(&self) -> Option<&Event> {
        let Some(Step::Network(event)) = Step::latest(&self.events) else {
            return None;
        };
        // After many events the kubelet sends few, so the last may be long out of date.
        let is_served =
            step::is_refusal(&event.message) && self.refusals.last().is_some_and(|it| it.served);
        (!is_served && !self.has_sandbox()).then_some(event)
    }

    fn has_sandbox(&self) -> bool {
        self.pod.as_ref().is_some_and(|pod| {
            let is_leased = |it: &String| pod.addresses().contains(&&**it);
            let is_ready = pod.condition("PodReadyToStartContainers");
            is_ready.is_some_and(Condition::is_true) || self.live_addresses().iter().any(is_leased)
        })
    }

    /// Whether the pod is yet to get its address, and is held up by nothing that comes before.
    fn lacks_address(&self) -> bool {
        let Some(pod) = self
            .pod
            .as_ref()
            .filter(|it| !it.has_finished() && !it.is_running())
        else {
            return false;
        };
        self.network_failure().is_some()
            || Step::latest(&self.events).is_none() && pod.addresses().is_empty()
    }

    pub fn live_addresses(&self) -> Vec<String> {
        let live = self
            .leases
            .iter()
            .filter(|it| it.state == Some(State::Live));
        live.map(|it| it.address.to_string()).collect()
    }

    /// The latest, unless the pod has been served since.
    pub fn refusal(&self) -> Option<&RefusalRow> {
        self.refusals.last().filter(|it| !it.served)
    }

    /// The first problem of those that bear on the pod.
    pub fn problem(&self) -> Option<&Finding> {
        self.findings
            .iter()
            .find(|it| it.severity == Severity::Problem)
    }

    pub fn node_shortage(&self) -> Option<NodeObstacle> {
        self.shortage_on(self.node.as_ref()?)
    }

    /// `node` is the pod's own, or the first that is tainted.
    pub fn shortage_on(&self, node: &Node) -> Option<NodeObstacle> {
        obstacle::of_addresses(node, &self.pools)
    }

    /// Of the network that refused the pod or, where host-local keeps no record, of any.
    pub fn pool_shortage(&self) -> Option<NodeObstacle> {
        let network = self.refusal().map(|it| &it.network);
        let mut pools = self
            .pools
            .iter()
            .filter(|it| network.is_none_or(|name| *name == it.network));
        pools.find_map(|it| NodeObstacle::of_pool(it.node.as_deref()?, it))
    }

    /// Whether the pool that was too full for the pod is one that the agent sees, and has room now.
    pub fn has_room_after(&self, error: &str) -> bool {
        let was_full = |pool: &&Pool| match self.refusal() {
            Some(refusal) => refusal.network == pool.network,
            None => {
                error.contains(&format!("network {} has", pool.network))
                    || pool.ranges.iter().any(|it| error.contains(it))
            }
        };
        let mut pools = self.pools.iter().filter(was_full).peekable();
        pools.peek().is_some() && pools.all(|it| it.can_allocate == Some(true))
    }
}

#[cfg(any(fuzzing, test))]
impl Evidence {
    /// As if the first of the nodes were the pod's, and every claim one that it waits for.
    pub fn of_answers(answers: crate::fuzz::Answers) -> Self {
        use crate::cluster::standing::Standing;
        let (mut nodes, report) = (
            answers.nodes.into_iter(),
            answers.reports.into_iter().next(),
        );
        let (node, report) = (
            nodes.next(),
            report.unwrap_or(NodeReport::empty(SystemTime::UNIX_EPOCH)),
        );
        let rival = |claim: podlease_report::Claim| Rival {
            address: claim.address,
            pod: claim.sticky_for,
            node_state: claim.holder.as_ref().map(|_| Standing::of(node.as_ref())),
            node: claim.holder.map(|holder| holder.node),
            unreadable_claim: answers.unreadable.first().cloned(),
        };
        let mut evidence = Self {
            name: PodName {
                namespace: "shop".to_owned(),
                name: "web".to_owned(),
            },
            pod: answers.pod,
            events: answers.events,
            rivals: Some(answers.claims.into_iter().map(rival).collect()),
            node,
            tainted: nodes.filter(Node::is_tainted).collect(),
            leases: answers.holders,
            refusals: report.refusals,
            findings: Vec::new(),
            pools: report.pools,
            round: Round::default(),
        };
        evidence.pools.iter_mut().for_each(|pool| pool.place("one"));
        evidence.keep_findings(report.findings);
        evidence
    }
}
