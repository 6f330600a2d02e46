//! Finding an ADD's addresses. It takes the safest there is: a free one, then a resting one, then
//! one that is remembered for another pod, then a stale one, then one that is up only where that does
//! not count, then one that another network leases, and last a doubtful hold. Under `sticky`, the
//! pod's own comes before all of those.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::free::{self, Grounds, MAX_STEP};
use super::leftovers::{self, Leftovers};
use super::{Answer, Draft, Judged, Need, Refusal, Verdict, shares, sticky};
use crate::facts::{Attachment, Entry, Extent, PodKey, Rotation};
use crate::pool::Pool;

/// How often one call surveys while the store keeps changing, as it may under host-local in a swap.
pub const MAX_SURVEYS: u8 = 6;

/// The order in which free addresses are leased: host-local's round-robin, then the resting, and
/// last the remembered.
pub fn candidates<'a>(
    pool: &'a Pool,
    index: usize,
    rotation: &'a Rotation,
) -> impl Iterator<Item = IpAddr> + 'a {
    let cursor = rotation.cursors.get(index).copied().flatten();
    let only_resting = rotation.all_resting.contains(&index);
    let set = &pool.sets()[index];
    let remembered = BTreeSet::from_iter(rotation.remembered.addresses());
    let others = set.candidates(cursor, &rotation.resting, only_resting);
    let others = others.filter(move |it| !remembered.contains(it));
    others.chain(rotation.remembered.addresses().filter(|&it| set.offers(it)))
}

pub struct Search<'d, 'a> {
    pub draft: &'d mut Draft<'a>,
    /// False for a call that is bound to fail.
    may_free: bool,
    /// The doubtful holds that must go, once the whole call is sure to succeed.
    needed: BTreeSet<IpAddr>,
}

impl<'d, 'a> Search<'d, 'a> {
    pub fn new(draft: &'d mut Draft<'a>, may_free: bool) -> Self {
        Self {
            draft,
            may_free,
            needed: BTreeSet::new(),
        }
    }

    pub fn all(
        &mut self,
        requested: &[Option<IpAddr>],
        earlier: Option<&Attachment>,
        pod: Option<PodKey>,
    ) -> Result<Vec<IpAddr>, Answer> {
        let mut owned = vec![Vec::new(); requested.len()];
        for &address in earlier.iter().flat_map(|it| &it.addresses) {
            if let Some(set) = self.draft.terms.pool.set_offering(address) {
                owned[set].push(address);
            }
        }
        if earlier.is_none() {
            self.keep_to_max_leases()?;
        }
        let mut addresses = Vec::new();
        for (set, (&requested, owned)) in requested.iter().zip(&owned).enumerate() {
            let address = match (requested, owned.first()) {
                (Some(address), _) if !owned.contains(&address) => self.grant(set, address)?,
                (Some(address), _) | (None, Some(&address)) => address,
                (None, None) => match self.take_back(set, pod)? {
                    // The round-robin keeps its place, or it would go over the same leases again.
                    Some(own) => {
                        addresses.push(own);
                        continue;
                    }
                    None => self.pick(set)?,
                },
            };
            if !owned.contains(&address) {
                self.draft.cursors.push((set, address));
            }
            addresses.push(address);
        }
        Ok(addresses)
    }

    /// Whatever made it read the whole ledger may have left an address in use with no entry.
    pub fn confirm(&mut self, chosen: &[IpAddr]) -> Result<(), Answer> {
        let draft = &*self.draft;
        let may_give_up = draft.observation.surveys_made >= MAX_SURVEYS
            && chosen.iter().all(|&it| draft.is_unchanged(it));
        if draft.ledger.is_whole() && !draft.survey_is_current() && !may_give_up {
            return Err(Need::Survey.into());
        }
        for &address in &self.needed {
            if let Some(owner) = free::free(self.draft, address, Grounds::Needed) {
                return Err(Need::RemovePorts(vec![owner]).into());
            }
        }
        Ok(())
    }

    /// The first ADD under new values reads the whole ledger, as under any new pool.
    pub fn require_settled_shares(&mut self) -> Result<(), Answer> {
        let pool = self.draft.terms.pool;
        let has_moved = |address, entry: &Entry| shares::has_moved(pool, address, entry);
        let is_settled = |draft: &Draft<'_>| shares::moved(draft).is_empty();
        if is_settled(self.draft) || self.reclaim(&has_moved, &is_settled)? {
            return Ok(());
        }
        Err(self.refuse(Refusal::SharesMoved(shares::moved(self.draft)), &has_moved))
    }

    /// The address that the pod last had in this set, if it is free or its lease is the pod's and stale.
    fn take_back(&mut self, index: usize, pod: Option<PodKey>) -> Result<Option<IpAddr>, Answer> {
        let (ledger, terms) = (self.draft.ledger, self.draft.terms);
        let pod = pod.filter(|_| terms.takes_back);
        let Some(own) = pod.and_then(|it| sticky::last_had(it, &terms.pool.sets()[index], ledger))
        else {
            return Ok(None);
        };
        let key_of = |entry: &Entry| entry.attachment()?.pod_key();
        let is_vacant = |draft: &Draft<'_>| !draft.entries.contains_key(&own);
        let is_predecessors = |address, entry: &Entry| address == own && key_of(entry) == pod;
        if !ledger.is_free(own) {
            if !self.reclaim(&is_predecessors, &is_vacant)? {
                return Ok(None);
            }
            // After a reboot the other pods are about to ask too, and this survey serves them all.
            self.reclaim(&|_, entry| key_of(entry).is_some(), &|_| true)?;
        }
        Ok((is_vacant(self.draft) && !is_leased_last(self.draft, own)).then_some(own))
    }

    fn keep_to_max_leases(&mut self) -> Result<(), Answer> {
        let Some(max) = self.draft.terms.max_leases else {
            return Ok(());
        };
        let excess = |draft: &Draft<'_>| (draft.attachments + 1).saturating_sub(max.get());
        let is_in_way = |_, entry: &Entry| entry.attachment().is_some();
        if excess(self.draft) == 0 || self.reclaim(&is_in_way, &|draft| excess(draft) == 0)? {
            return Ok(());
        }
        let draft = &*self.draft;
        let is_doubtful = |it: &&Attachment| it.addresses.iter().all(|&it| self.is_doubtful(it));
        let doubtful = draft.ledger.each_attachment().filter(is_doubtful);
        let doubtful: Vec<_> = doubtful.take(excess(draft)).collect();
        if doubtful.len() < excess(draft) {
            return Err(self.refuse(Refusal::TooManyLeases(max), &is_in_way));
        }
        self.needed = doubtful
            .iter()
            .flat_map(|it| it.addresses.clone())
            .collect();
        Ok(())
    }

    /// The address that was requested, if it can be had.
    fn grant(&mut self, index: usize, address: IpAddr) -> Result<IpAddr, Answer> {
        let set = &self.draft.terms.pool.sets()[index];
        if set.range_of(address).and_then(|range| range.gateway()) == Some(address) {
            return Err(Answer::Refused(Refusal::Gateway(index, address)));
        }
        let refusal = Refusal::Unavailable(index, address);
        if !set.offers(address) {
            return Err(Answer::Refused(refusal));
        }
        let is_in_way = |other, _: &Entry| other == address;
        let is_vacant = |draft: &Draft<'_>| !draft.entries.contains_key(&address);
        if self.draft.ledger.is_free(address) && is_vacant(self.draft)
            || self.reclaim(&is_in_way, &is_vacant)?
        {
            return Ok(address);
        }
        let last_resort = self.last_resort(&is_in_way);
        last_resort.ok_or_else(|| self.refuse(refusal, &is_in_way))
    }

    fn pick(&mut self, index: usize) -> Result<IpAddr, Answer> {
        let (ledger, pool) = (self.draft.ledger, self.draft.terms.pool);
        if let Extent::Part { free, .. } = &ledger.extent {
            let mut spans = pool.sets()[index].usable().iter();
            let first = spans.find_map(|span| free.range(span.first()..=span.last()).next());
            return first.copied().ok_or(Need::WholeLedger.into());
        }
        let order = || candidates(pool, index, &ledger.rotation);
        let is_vacant = |draft: &Draft<'_>, address| !draft.entries.contains_key(&address);
        let is_unused = |draft: &Draft<'_>, address| {
            is_vacant(draft, address) && !is_leased_last(draft, address)
        };
        let is_in_way = |address, _: &Entry| pool.set_offering(address) == Some(index);
        // host-local's DEL leaves a hold, and its next ADD would not pass over that address.
        if let Some(need) = self.look_further(&|at, entry| entry.is_hold() && is_in_way(at, entry))
        {
            return Err(need.into());
        }
        let has_rested = |address| ledger.is_free(address) || !ledger.rotation.has_delay;
        if let Some(address) = order().find(|&it| has_rested(it) && is_unused(self.draft, it)) {
            return Ok(address);
        }
        self.reclaim(&is_in_way, &|draft| order().any(|it| is_unused(draft, it)))?;
        let vacant = order().find(|&it| is_unused(self.draft, it));
        let left = || order().filter(|&address| is_vacant(self.draft, address));
        let vacant = vacant
            .or_else(|| left().find(|&address| !is_leased_elsewhere(self.draft, address)))
            .or_else(|| left().next());
        let address = vacant.or_else(|| self.last_resort(&is_in_way));
        address.ok_or_else(|| self.refuse(Refusal::Exhausted(index), &is_in_way))
    }

    /// Frees what is stale and in the way by whole steps, so that one survey serves many ADDs.
    /// Removes host ports only if that was not enough. Tells whether it was.
    fn reclaim(
        &mut self,
        is_in_way: &dyn Fn(IpAddr, &Entry) -> bool,
        is_enough: &dyn Fn(&Draft<'_>) -> bool,
    ) -> Result<bool, Answer> {
        let ledger = self.draft.ledger;
        if !ledger.is_whole() {
            return Err(Need::WholeLedger.into());
        }
        let (mut has_ports, mut step_end) = (None, MAX_STEP);
        for (&address, entry) in ledger.entries.iter().filter(|_| self.may_free) {
            if is_in_way(address, entry)
                && free::grounds(self.draft, address) == Some(Grounds::Stale)
            {
                let waiting = free::free(self.draft, address, Grounds::Stale);
                has_ports = has_ports.or(waiting);
            }
            if self.draft.freed.len() >= step_end {
                if is_enough(self.draft) {
                    return Ok(true);
                }
                step_end += MAX_STEP;
            }
        }
        match has_ports {
            _ if is_enough(self.draft) => Ok(true),
            Some(owner) => Err(Need::RemovePorts(vec![owner]).into()),
            None => self
                .look_further(is_in_way)
                .map_or(Ok(false), |need| Err(need.into())),
        }
    }

    /// What to look at, if an entry in the way may be stale for all that this call knows.
    fn look_further(&self, is_in_way: &dyn Fn(IpAddr, &Entry) -> bool) -> Option<Need> {
        let draft = &*self.draft;
        let is_open = self
            .in_way(is_in_way)
            .any(|(_, it)| it.verdict == Verdict::NotSurveyed);
        let has_sandbox =
            |(_, it): (_, &Judged)| it.entry.attachment().is_some_and(|it| it.sandbox.is_some());
        if !is_open || draft.observation.surveys_made >= MAX_SURVEYS {
            None
        } else if draft.observation.before.is_none() && self.in_way(is_in_way).any(has_sandbox) {
            Some(Need::Paths)
        } else {
            Some(Need::Survey)
        }
    }

    /// An address that only another network uses, which may be a separate segment. Else a doubtful
    /// hold: of an attachment that loses one already, if there is one.
    fn last_resort(&mut self, is_in_way: &dyn Fn(IpAddr, &Entry) -> bool) -> Option<IpAddr> {
        let neighbours = self
            .in_way(is_in_way)
            .find(|(_, it)| it.entry.neighbour().is_some());
        if let Some((address, _)) = neighbours {
            return Some(address);
        }
        let doubtful = self
            .in_way(is_in_way)
            .map(|(it, _)| it)
            .filter(|&it| self.is_doubtful(it));
        let goes_anyway = |address: &IpAddr| {
            let attachment = self
                .draft
                .entries
                .get(address)
                .and_then(|it| it.entry.attachment());
            attachment.is_some_and(|it| it.addresses.iter().any(|it| self.needed.contains(it)))
        };
        let address = doubtful.min_by_key(|it| !goes_anyway(it))?;
        self.needed.insert(address);
        Some(address)
    }

    fn is_doubtful(&self, address: IpAddr) -> bool {
        let entry = self.draft.entries.get(&address).map(|it| &it.entry);
        let attachment = entry.and_then(Entry::attachment);
        let is_stuck = |held| matches!(leftovers::of(self.draft, held), Leftovers::Stuck(_));
        free::grounds(self.draft, address) == Some(Grounds::Needed)
            && !attachment.is_some_and(is_stuck)
    }

    fn refuse(&self, refusal: Refusal, is_in_way: &dyn Fn(IpAddr, &Entry) -> bool) -> Answer {
        let may_linger = |(_, it): (_, &Judged)| matches!(&it.verdict, Verdict::InUse(_, place) if place.is_at_far_end());
        if self.draft.observation.surveys_made == 1 && self.in_way(is_in_way).any(may_linger) {
            return Need::PauseAndSurvey.into();
        }
        Answer::Refused(refusal)
    }

    fn in_way<'s>(
        &'s self,
        is_in_way: &'s dyn Fn(IpAddr, &Entry) -> bool,
    ) -> impl Iterator<Item = (IpAddr, &'s Judged)> {
        let entries = self
            .draft
            .entries
            .iter()
            .map(|(&address, it)| (address, it));
        entries.filter(|(address, it)| is_in_way(*address, &it.entry))
    }
}

/// Whether another network leases `address`, or it is up where that does not count.
fn is_leased_last(draft: &Draft<'_>, address: IpAddr) -> bool {
    let mut uses = draft.uses.all(address).iter();
    uses.any(|found| !found.counts) || is_leased_elsewhere(draft, address)
}

/// That is no reason to refuse it, since separate segments may rightly share a subnet.
fn is_leased_elsewhere(draft: &Draft<'_>, address: IpAddr) -> bool {
    draft.ledger.rotation.leased_elsewhere.contains(&address)
        || draft.uses.neighbours_leasing(address).next().is_some()
}
