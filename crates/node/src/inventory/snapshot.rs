//! What a network holds at one moment, judged by the rules. Taking it changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use anyhow::{Result, anyhow, bail};
use podlease_core::call::{Call, Errand, Purpose, Step};
use serde::Serialize;

use super::contents::StoreContents;
use super::network::{ConfigEntry, Network};
use super::{Server, shortage};
use crate::config::Settings;
use crate::facts::{
    Attachment, Cached, Entry, Event, FileId, Ledger, Observation, RefusedAdd, Time,
};
use crate::ipam::{Observer, Target};
use crate::kernel::Watchdog;
use crate::pool::{Pool, PoolSpec, RangeSet};
use crate::report::Shortage;
use crate::rules::{self, Judged, Occasion, Plan, Refusal, Sighting, State, Usage, Uses};
use crate::store::{self, Role};
use crate::{runtime, text};

/// The kubelet tries a pod's ADD again well within this time.
const RETRIED_WITHIN_MILLIS: u64 = 60_000;

/// Where the ranges were learnt.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Config,
    Flannel,
    LastAdd,
}

pub struct Snapshot<'a> {
    pub network: &'a Network,
    pub has_store: bool,
    /// Has no sets if the ranges are unknown.
    pub pool: Pool,
    pub source: Option<Source>,
    pub settings: Settings,
    pub state: store::NetworkState,
    /// By cause.
    pub failed_adds: BTreeMap<String, u64>,
    /// The one that was refused last comes last.
    pub refused_adds: Vec<RefusedAdd>,
    /// Addresses of `pool` that are in use with no lease are included, if there is a store.
    pub entries: BTreeMap<IpAddr, Judged>,
    /// Oldest first. Empty unless it was asked for.
    pub history: Vec<Event>,
    /// What a new pod would get from podlease.
    pub next_refusal: Option<Refusal>,
    ledger: Ledger,
    observation: Observation,
    /// `None` if it is of the whole store.
    only: Option<BTreeSet<IpAddr>>,
}

/// The addresses of one range set, or those that no set offers.
pub struct Counts<'a> {
    /// With its index.
    pub set: Option<(usize, &'a RangeSet)>,
    pub usage: Usage,
    /// Whether other nodes lease from the same set, so that this one cannot tell what is left.
    is_cluster_wide: bool,
}

impl Counts<'_> {
    pub fn size(&self) -> Option<u128> {
        self.set.map(|_| self.usage.size)
    }

    pub fn free(&self) -> Option<u128> {
        self.set
            .filter(|_| !self.is_cluster_wide)
            .map(|_| self.usage.free())
    }

    /// The free addresses that a pod could get, which is none while the network has a shortage.
    pub fn on_offer(&self, is_short: bool) -> Option<u128> {
        self.free().map(|free| if is_short { 0 } else { free })
    }
}

/// A network's copy, which is `None` if it has no store, and what has been seen for it.
type Look<'a> = (&'a Network, Result<Option<StoreContents>>, Observation);

fn targets<'a>(looks: &'a mut [Look<'_>], empty: &'a Ledger) -> Vec<Target<'a>> {
    let target = |(network, copy, observation): &'a mut Look<'_>| {
        let copy = copy.as_ref().ok()?.as_ref();
        observation.caller = copy.map(|it| it.caller.clone()).unwrap_or_default();
        Some(Target {
            location: &network.location,
            pool: None,
            ledger: copy.map_or(empty, |it| &it.ledger),
            observation,
        })
    };
    looks.iter_mut().filter_map(target).collect()
}

impl<'a> Snapshot<'a> {
    /// One for each of `networks`, from one survey.
    pub fn take_all(
        networks: impl IntoIterator<Item = &'a Network>,
        with_history: bool,
    ) -> Vec<(&'a Network, Result<Self>)> {
        Self::take_all_by(&mut Observer::default(), networks, with_history)
    }

    pub fn take_all_by(
        observer: &mut Observer,
        networks: impl IntoIterator<Item = &'a Network>,
        with_history: bool,
    ) -> Vec<(&'a Network, Result<Self>)> {
        let copy = |network| {
            (
                network,
                StoreContents::of(network, with_history, None),
                Observation::default(),
            )
        };
        let mut looks: Vec<Look<'_>> = networks.into_iter().map(copy).collect();
        let empty = Ledger::default();
        let surveyed = match &mut targets(&mut looks, &empty)[..] {
            [] => Ok(()),
            targets => observer.survey(targets, None),
        };
        // Or else a pod that started during the survey would seem to be up with no lease.
        for (network, copy, _) in &mut looks {
            if let Ok(earlier) = copy {
                *copy = StoreContents::of(network, with_history, earlier.take());
            }
        }
        observer.new_paths(&mut targets(&mut looks, &empty));

        let judge = |(network, copy, observation): Look<'a>| {
            let surveyed = surveyed.as_ref().map_err(|error| anyhow!("{error}"));
            let copy = copy.and_then(|copy| surveyed.map(|()| copy));
            (
                network,
                copy.map(|copy| Self::new(network, copy, observation)),
            )
        };
        looks.into_iter().map(judge).collect()
    }

    fn new(network: &'a Network, copy: Option<StoreContents>, observation: Observation) -> Self {
        let has_store = copy.is_some();
        let copy = copy.unwrap_or_default();
        let (source, pool) = todays_pool(network.config(), copy.last_pool).unzip();
        let mut snapshot = Self {
            network,
            has_store,
            pool: pool.unwrap_or_default(),
            source,
            settings: network.settings(&copy.state),
            state: copy.state,
            failed_adds: copy.failed_adds,
            refused_adds: copy.refused_adds,
            entries: BTreeMap::new(),
            history: copy.history,
            next_refusal: None,
            ledger: copy.ledger,
            observation,
            only: None,
        };
        snapshot.next_refusal = snapshot.forecast();
        if has_store {
            snapshot.entries = snapshot.rehearse(Occasion::Look).left;
        }
        snapshot
    }

    /// What `occasion` would do.
    pub fn rehearse(&self, occasion: Occasion<'_>) -> Plan {
        let terms = self.settings.terms(&self.pool);
        rules::plan(&self.ledger, &self.observation, terms, occasion)
    }

    /// Does it, under the lock, to the entries that are still as they were. Also gives the first
    /// failure to remove one, which is then not among the plan's freed.
    pub fn carry_out(&self, occasion: Occasion<'_>) -> Result<(Plan, Option<store::Error>)> {
        // With no pool it begins no holds, which are the plugin's to keep.
        let (pool, mut call) = (Pool::default(), Call::having_seen(self.observation.clone()));
        loop {
            let Some(mut store) = self.network.open(Role::Operator)? else {
                let terms = self.settings.terms(&self.pool);
                let plan = rules::plan(&Ledger::default(), &call.observation, terms, occasion);
                return Ok((plan, None));
            };
            let caller = store.caller(true);
            let entries = match &self.only {
                Some(addresses) => store.read_entries_at(addresses, &caller),
                None => store.read_entries(&caller)?,
            };
            let terms = self.network.settings(&store.state).terms(&pool);
            let ledger = store.ledger(entries, None);
            match call.whole_read(Purpose { terms, occasion }, caller, ledger) {
                Step::Write(decision) => {
                    let mut plan = decision.plan;
                    let applied = store.apply(&plan);
                    store.close().warning.iter().for_each(text::log);
                    (plan.freed).retain(|address, _| !applied.failed.contains(address));
                    return Ok((plan, applied.first_failure));
                }
                Step::TakeTurn(Errand::RemoveResults(owners)) => {
                    store.close();
                    let cache = &mut call.observation.cache;
                    runtime::remove_results(&mut Watchdog::default(), &owners, cache);
                }
                _ => bail!("the rules ask for a step that only the runtime's calls can take"),
            }
        }
    }

    /// Those of `lost` whose sandboxes are proved dead. They are leases that only claims remember.
    pub fn dead_among<'l>(
        &self,
        observer: &mut Observer,
        lost: &[&'l Attachment],
    ) -> Result<Vec<&'l Attachment>> {
        let mut ledger = Ledger::default();
        for &attachment in lost {
            let entry = Entry::of(attachment.clone().into(), Some(FileId::default()));
            let addresses = attachment.addresses.iter();
            (ledger.entries).extend(addresses.map(|&address| (address, entry.clone())));
        }
        // The claims are of this boot, whatever the store has noted, and of this host alone.
        let (mut observation, pool) = (Observation::default(), Pool::default());
        let target = Target {
            location: &self.network.location,
            pool: None,
            ledger: &ledger,
            observation: &mut observation,
        };
        observer.survey(&mut [target], None)?;
        let terms = Settings::default().terms(&pool);
        let judged = rules::plan(&ledger, &observation, terms, Occasion::Look).left;
        let is_dead = |lease: &&Attachment| {
            rules::is_lost_lease_dead(lease, &judged, &self.entries, &observation)
        };
        Ok(lost.iter().copied().filter(is_dead).collect())
    }

    /// The same with only the entries at `addresses`, so that acting on those costs no more memory
    /// or time under the lock however many others there are.
    pub fn only(&self, addresses: BTreeSet<IpAddr>) -> Self {
        let ledger = self.ledger.only(&addresses);
        Self {
            network: self.network,
            has_store: self.has_store,
            pool: Pool::default(),
            source: None,
            settings: self.settings,
            state: self.state.clone(),
            failed_adds: BTreeMap::new(),
            refused_adds: Vec::new(),
            entries: BTreeMap::new(),
            history: Vec::new(),
            next_refusal: None,
            observation: self.observation.only(&addresses),
            ledger,
            only: Some(addresses),
        }
    }

    /// Those of the addresses that `plan` frees which are still in use, and so become holds.
    pub fn held_after(&self, plan: &Plan) -> BTreeMap<IpAddr, Judged> {
        let (mut ledger, mut observation) = (self.ledger.clone(), self.observation.clone());
        ledger.entries.retain(|it, _| !plan.freed.contains_key(it));
        observation.before = Some(ledger.clone());
        let terms = self.settings.terms(&self.pool);
        let mut held = rules::plan(&ledger, &observation, terms, Occasion::Look).left;
        held.retain(|it, _| plan.freed.contains_key(it));
        held
    }

    /// The next ADD would be called with today's config.
    fn forecast(&mut self) -> Option<Refusal> {
        let settings = match self.network.config() {
            Some(_) => self.network.configured(),
            None => self.settings,
        };
        // Only an ADD can find out whether portmap works, and one that is refused has tried.
        let can_remove_ports = !self.is_refusing();
        let terms = settings.terms(&self.pool);
        rules::next_refusal(&self.ledger, &mut self.observation, terms, can_remove_ports)
    }

    /// Whether a pod has lately been refused, and is still waiting.
    pub fn is_refusing(&self) -> bool {
        let now = self.observation.caller.now.millis();
        let is_recent = |it: &&RefusedAdd| now.abs_diff(it.last.millis()) < RETRIED_WITHIN_MILLIS;
        let mut recent = self.refused_adds.iter().filter(is_recent);
        recent.any(|it| !self.has_served(it))
    }

    /// Whether it has pods, or pods that want to start.
    pub fn is_in_use(&self) -> bool {
        let is_live = |it: &Judged| it.entry.is_owned_lease() && it.verdict.state() == State::Live;
        self.entries.values().any(is_live) || self.is_refusing()
    }

    /// Why a new pod would get no address.
    pub fn shortage(&self, server: Server) -> Option<Shortage> {
        shortage(self.network, Ok(self), server)
    }

    /// Whether the pod has been leased an address since it was last refused, and still has it.
    pub fn has_served(&self, refused: &RefusedAdd) -> bool {
        (self.ledger.each_attachment())
            .filter(|it| it.since >= refused.last)
            .any(|it| match &refused.pod {
                Some(pod) => self.observation.pod_of(it) == Some(pod),
                None => it.id == refused.owner,
            })
    }

    pub fn sighting(&self, is_pod_network: bool) -> Sighting<'_> {
        Sighting {
            entries: &self.entries,
            observation: &self.observation,
            reclaim: self.settings.reclaim,
            is_pod_network,
        }
    }

    /// Where the network's addresses are up.
    pub fn uses(&self) -> Uses<'_> {
        Uses::of(&self.ledger, &self.observation, &self.pool)
    }

    /// The addresses on the node's own interfaces.
    pub fn node_addresses(&self) -> &[IpAddr] {
        self.observation.survey.as_ref().map_or(&[], |it| &it.node)
    }

    /// Whether the survey saw every process, link and address.
    pub fn is_complete(&self) -> bool {
        let survey = self.observation.survey.as_ref();
        survey.is_some_and(|survey| survey.is_complete())
    }

    /// How many namespaces this process lacks the privilege to look into.
    pub fn closed_namespaces(&self) -> usize {
        let survey = self.observation.survey.as_ref();
        survey.map_or(0, |survey| survey.closed_namespaces())
    }

    /// Whether host ports must be removed before the address can be leased again.
    pub fn has_host_ports(&self, judged: &Judged) -> bool {
        let cached = judged
            .entry
            .owner()
            .and_then(|it| self.observation.cache.get(it));
        cached.is_some_and(Cached::may_have_ports)
    }

    pub fn since(&self, judged: &Judged) -> Time {
        judged.entry.since().unwrap_or(self.observation.caller.now)
    }

    pub fn attachments(&self) -> usize {
        rules::attachments_staying(&self.entries)
    }

    /// The addresses that have a lease file.
    pub fn leased(&self) -> impl Iterator<Item = IpAddr> {
        let leases = self
            .entries
            .iter()
            .filter(|(_, it)| it.entry.file().is_some());
        leases.map(|(&address, _)| address)
    }

    /// One entry for each range set. One more follows if addresses lie in none, or none is known.
    pub fn counts(&self) -> Vec<Counts<'_>> {
        let (sets, outside) = Usage::of(&self.pool, &self.entries);
        let outside = (outside.used() > 0 || sets.is_empty()).then_some((None, outside));
        let sets = self.pool.sets().iter().enumerate().map(Some).zip(sets);
        sets.chain(outside)
            .map(|(set, usage)| Counts {
                set,
                usage,
                is_cluster_wide: self.pool.spec().is_cluster_wide(),
            })
            .collect()
    }
}

fn todays_pool(config: Option<&ConfigEntry>, last: Option<PoolSpec>) -> Option<(Source, Pool)> {
    let written = config.and_then(ConfigEntry::pool);
    [
        (Source::Config, written.map(|pool| pool.spec().clone())),
        (Source::Flannel, config.and_then(ConfigEntry::flannel_pool)),
        (Source::LastAdd, last),
    ]
    .into_iter()
    .find_map(|(source, spec)| Some((source, Pool::new(spec?).ok()?)))
}
