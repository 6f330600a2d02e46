//! Returning the node's claims that have ended, and making those that its leases lack.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::{StreamExt, stream};
use podlease_core::claims::Standing;
use podlease_node::claims::stores::ServedStore;
use podlease_node::claims::tombstones::Key;
use tokio::sync::Notify;
use tokio::time;

use super::acquiring::{Acquired, Lead};
use super::registry::StoredClaim;
use super::whereabouts::Pools;
use super::{Claims, OwnClaim};
use crate::daemon::ChangeLog;
use crate::facts::Nonce;
use crate::kubernetes::Backoff;
use crate::look::{Conflict, Unclaimed};
use crate::report::Claim;
use crate::{kernel, text};

/// Between two rounds at least, so that one serves many DELs.
const SPACING: Duration = Duration::from_millis(100);
const PERIOD: Duration = Duration::from_secs(30);
const TIME_FOR_ONE: Duration = Duration::from_secs(10);
const AT_ONCE: usize = 16;
/// Whereabouts may be installed later, and its kinds cannot be watched until then.
const ABSENCE_HOLDS: Duration = Duration::from_secs(5 * 60);
/// Whereabouts' reconciler deletes the reservations, and someone may empty a pool.
const ENTRIES_HOLD: Duration = Duration::from_secs(60 * 60);
/// A request that was given up may land for another minute, and its claim must meet the tombstone.
const TOMBSTONE_LIFETIME: Duration = Duration::from_secs(5 * 60);

#[derive(Default)]
pub struct Upkeep {
    pub wanted: Notify,
    /// From the last look, until it has been seen to.
    unclaimed: RefCell<Option<Vec<Unclaimed>>>,
    /// From the last look.
    outlived: RefCell<HashSet<Claim>>,
    /// By claim, each with whether an earlier look had it too. An ADD's own conflict soon passes.
    with_claims: RefCell<BTreeMap<String, (Conflict, bool)>>,
    with_whereabouts: RefCell<BTreeMap<String, Conflict>>,
    /// By a claim's name and version, the IPPools in which it has been entered.
    entered: RefCell<BTreeMap<(String, String), Vec<String>>>,
    /// By store, the share that was last checked, whatever came of that.
    checked: RefCell<BTreeMap<String, Option<u64>>>,
}

impl Upkeep {
    pub fn hear(&self, unclaimed: Vec<Unclaimed>, outlived: Vec<Claim>) {
        self.outlived.replace(HashSet::from_iter(outlived));
        self.unclaimed.replace(Some(unclaimed));
        self.wanted.notify_one();
    }

    pub fn conflicts(&self) -> Vec<Conflict> {
        let (with_claims, with_whereabouts) =
            (self.with_claims.borrow(), self.with_whereabouts.borrow());
        let lasting = with_claims.values().filter(|(_, is_lasting)| *is_lasting);
        let all = lasting
            .map(|(conflict, _)| conflict)
            .chain(with_whereabouts.values());
        all.cloned().collect()
    }

    pub fn note_entered(&self, stored: &StoredClaim, pools: &Pools) {
        if pools.may_have(stored.claim.address) {
            (self.entered.borrow_mut())
                .insert(id_of(stored), pools.uids_with(stored.claim.address));
        }
    }

    pub fn is_new(&self, store: &ServedStore) -> bool {
        self.checked.borrow().get(&store.path) != Some(&store.checked_share)
    }

    pub fn note_checked(&self, store: &ServedStore) {
        (self.checked.borrow_mut()).insert(store.path.clone(), store.checked_share);
    }
}

impl Claims<'_> {
    /// Never returns.
    pub(super) async fn keep_up(&self) {
        let (mut backoff, mut log) = (Backoff::for_claims(), ChangeLog::default());
        let (mut tombstones, mut swept) = (BTreeMap::new(), Instant::now());
        let (mut sought_pools, mut checked_entries) = (None, Instant::now());
        loop {
            if checked_entries.elapsed() >= ENTRIES_HOLD {
                checked_entries = Instant::now();
                self.upkeep.entered.take();
            }
            // One that fails does not hold up the others.
            let outcomes = [
                self.repair().await,
                self.return_ended().await,
                self.enter_in_new_pools(&mut sought_pools).await,
            ];
            if swept.elapsed() >= PERIOD {
                (tombstones, swept) = (self.forget_old(tombstones), Instant::now());
            }
            let pause = async {
                match outcomes.into_iter().find_map(Result::err) {
                    Some(error) => {
                        log.note(format!("{error:#}; will keep trying"));
                        backoff.wait_after(&error).await;
                    }
                    None => {
                        (backoff, log) = (Backoff::for_claims(), ChangeLog::default());
                        time::sleep(PERIOD).await;
                    }
                }
            };
            time::sleep(SPACING).await;
            tokio::select! {
                () = pause => {}
                () = self.upkeep.wanted.notified() => {}
            }
        }
    }

    async fn return_ended(&self) -> Result<()> {
        let keys = BTreeSet::from_iter(Key::all());
        let has_ended = |own: &&OwnClaim| {
            let tombstone = keys.get(&own.key).and_then(|key| key.latest());
            self.standing(&own.stored.claim, tombstone) == Standing::Ended
                || self.upkeep.outlived.borrow().contains(&own.stored.claim)
        };
        let ended = Vec::from_iter(
            self.own
                .borrow()
                .by_name
                .values()
                .filter(has_ended)
                .cloned(),
        );
        let give_back = async |OwnClaim { stored, .. }| {
            let name = &stored.version.name;
            let _guard = self.busy.with(name.clone()).await;
            let returned = self
                .in_time(async || self.registry.give_back(&stored).await)
                .await;
            if returned.with_context(|| format!("cannot return AddressClaim {name}"))? {
                self.space(&stored.claim.network_name)
                    .note_returned(&stored.claim);
            }
            Ok(())
        };
        all_of(ended, give_back).await
    }

    async fn repair(&self) -> Result<()> {
        let may_repair = self.own.borrow().is_current() && self.bar().is_none();
        let Some(mut unclaimed) = self.upkeep.unclaimed.take().filter(|_| may_repair) else {
            return Ok(());
        };
        let node = self.node.borrow().clone().flatten().unwrap_or_default();
        unclaimed.retain(|lease| {
            self.machine
                .may_repair(&lease.claimant, lease.is_live, &node)
        });
        let conflicts = RefCell::new(BTreeMap::new());
        let repair_one = async |Unclaimed {
                                    claimant,
                                    address,
                                    range,
                                    ..
                                }| {
            let claim = claimant.claim(address, range, &self.machine, kernel::now());
            let (name, key) = (claim.name(), Key::of(&claimant.network, &claimant.owner));
            let _guard = self.busy.with(name.clone()).await;
            let is_claimed = |own: &OwnClaim| own.stored.claim.holder == claim.holder;
            if claimant.note.nonce.is_ended_by(key.latest())
                || self.own.borrow().by_name.get(&name).is_some_and(is_claimed)
            {
                return Ok(());
            }
            let acquired = self
                .in_time(async || self.acquire(&claimant, &claim, Lead::Needed).await)
                .await;
            match acquired.with_context(|| format!("cannot repair AddressClaim {name}"))? {
                Acquired::Won(_) => text::log(format_args!(
                    "a lease had no claim; made AddressClaim {name}"
                )),
                Acquired::Overtaken => {}
                Acquired::Lost(other) => {
                    conflicts.borrow_mut().insert(name, conflict(&claim, other));
                }
            }
            Ok(())
        };
        all_of(unclaimed, repair_one).await?;
        self.note_conflicts(conflicts.take());
        Ok(())
    }

    fn note_conflicts(&self, found: BTreeMap<String, Conflict>) {
        let earlier = self.upkeep.with_claims.take();
        for (name, conflict) in found {
            let was_lasting = earlier.get(&name).map(|&(_, is_lasting)| is_lasting);
            if was_lasting != Some(true) {
                self.wants_look.notify_one();
            }
            if was_lasting == Some(false) {
                text::log(&conflict);
            }
            (self.upkeep.with_claims.borrow_mut()).insert(name, (conflict, was_lasting.is_some()));
        }
    }

    /// An IPPool may be younger than the claims in its range, as when a network moves back.
    async fn enter_in_new_pools(&self, sought: &mut Option<Instant>) -> Result<()> {
        let whereabouts = &self.registry.whereabouts;
        if sought.is_some_and(|then| then.elapsed() < ABSENCE_HOLDS) && !whereabouts.is_followed() {
            return Ok(());
        }
        let shareable = |own: &OwnClaim| {
            own.stored
                .is_cluster_wide
                .then(|| own.stored.claim.network_name.clone())
        };
        let spaces = BTreeSet::from_iter(self.own.borrow().by_name.values().filter_map(shareable));
        let mut pools = BTreeMap::new();
        for space in spaces {
            let of_space = self
                .in_time(async || whereabouts.pools_of(&space).await)
                .await?;
            pools.insert(space, of_space);
            *sought = Some(Instant::now());
        }
        let (mut entered, mut missing) = (self.upkeep.entered.take(), Vec::new());
        for own in self
            .own
            .borrow()
            .by_name
            .values()
            .filter(|own| own.stored.is_cluster_wide)
        {
            let Claim {
                network_name,
                address,
                ..
            } = &own.stored.claim;
            let Some(pools) = pools
                .get(network_name)
                .filter(|pools| pools.may_have(*address))
            else {
                continue;
            };
            match entered.remove(&id_of(&own.stored)) {
                Some(uids) if uids == pools.uids_with(*address) => {
                    self.upkeep.note_entered(&own.stored, pools)
                }
                _ => missing.push((own.clone(), pools)),
            }
        }
        let conflicts = RefCell::new(BTreeMap::new());
        let enter = async |(OwnClaim { stored, key }, pools): (OwnClaim, &Pools)| {
            let (claim, name) = (&stored.claim, &stored.version.name);
            let _guard = self.busy.with(name.clone()).await;
            let is_unchanged = self
                .in_time(async || self.registry.is_unchanged(&stored).await)
                .await?;
            if !is_unchanged || self.standing(claim, key.latest()) != Standing::Current {
                return Ok(());
            }
            match self
                .in_time(async || whereabouts.enter(pools, claim).await)
                .await?
            {
                Ok(()) => self.upkeep.note_entered(&stored, pools),
                Err(other) => {
                    _ = conflicts
                        .borrow_mut()
                        .insert(name.clone(), conflict(claim, other.to_string()))
                }
            }
            Ok(())
        };
        (all_of(missing, enter).await).context("cannot enter a claim in Whereabouts' IPPool")?;
        self.upkeep.with_whereabouts.replace(conflicts.take());
        Ok(())
    }

    /// `seen` tells since when each attachment has had its latest tombstone. Gives the same.
    fn forget_old(
        &self,
        seen: BTreeMap<Key, (Option<Nonce>, Instant)>,
    ) -> BTreeMap<Key, (Option<Nonce>, Instant)> {
        let own = self.own.borrow();
        let has_ended =
            |own: &&OwnClaim| self.standing(&own.stored.claim, own.key.latest()) == Standing::Ended;
        let needed = BTreeSet::from_iter(own.by_name.values().filter(has_ended).map(|own| own.key));
        let mut left = BTreeMap::new();
        for key in Key::all() {
            let latest = key.latest();
            let known = seen
                .get(&key)
                .filter(|(known, _)| *known == latest && own.is_current());
            let since = known.map_or_else(Instant::now, |&(_, since)| since);
            match since.elapsed() > TOMBSTONE_LIFETIME && !needed.contains(&key) {
                true => key.forget(latest),
                false => _ = left.insert(key, (latest, since)),
            }
        }
        left
    }

    async fn in_time<T>(&self, work: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        self.registry.persist_for(TIME_FOR_ONE, work).await
    }
}

/// Does all of them, and gives the first error.
pub(super) async fn all_of<T>(items: Vec<T>, work: impl AsyncFn(T) -> Result<()>) -> Result<()> {
    let outcomes = stream::iter(items)
        .map(|item| work(item))
        .buffer_unordered(AT_ONCE);
    outcomes
        .fold(Ok(()), async |first, outcome| first.and(outcome))
        .await
}

fn id_of(stored: &StoredClaim) -> (String, String) {
    (
        stored.version.name.clone(),
        stored.version.resource_version.clone(),
    )
}

fn conflict(claim: &Claim, other: String) -> Conflict {
    let holder = claim.holder.as_ref();
    Conflict {
        network: holder
            .map(|holder| holder.network.clone())
            .unwrap_or_default(),
        address: claim.address,
        holders: [holder.map(ToString::to_string).unwrap_or_default(), other],
    }
}
