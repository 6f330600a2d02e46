//! Finding an address in each range of a cluster-wide pool.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::net::IpAddr;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use podlease_core::claims::{
    Attempts, ClaimAnswer, ClaimRequest, Claimant, Contest, Fullness, Standing, Taken, range_of,
};
use podlease_core::pool::{Pool, RangeSet};
use tokio::time;

use super::Claims;
use super::acquiring::{Acquired, Lead};
use super::registry::StoredClaim;
use super::serving::OVERTAKER;
use super::space::Space;
use super::whereabouts::Pools;
use crate::kernel;
use crate::report::{AddressSpace, Selector};

/// How many holders a refusal names.
const NAMED: usize = 3;
/// For a list that would only improve its guesses. A long list takes longer than guessing does.
const PATIENCE_FOR_HINTS: Duration = Duration::from_millis(200);

/// For one request, or the rehearsal of one.
pub struct Chooser<'a> {
    claims: &'a Claims<'a>,
    pool: Pool,
    space: Rc<Space>,
    /// The node's uptime when it came.
    began: Duration,
    theirs: Pools,
    /// The addresses that it need not try again.
    tried: BTreeSet<IpAddr>,
    /// Its wrong guesses. Their claims were not read, and may only be kept for other pods.
    missed: BTreeSet<IpAddr>,
}

impl<'a> Chooser<'a> {
    pub async fn new(claims: &'a Claims<'a>, space: &AddressSpace, pool: Pool) -> Result<Self> {
        let (began, registry) = (kernel::uptime(), &claims.registry);
        let pools_of = async || registry.whereabouts.pools_of(space).await;
        Ok(Self {
            claims,
            pool,
            space: claims.space(space),
            began,
            theirs: registry.persist(pools_of).await?,
            tried: BTreeSet::new(),
            missed: BTreeSet::new(),
        })
    }

    pub async fn rehearse(mut self) -> Result<ClaimAnswer> {
        for index in 0..self.pool.sets().len() {
            if self.next_lead(index, &Attempts::default()).await?.is_none() {
                return Ok(self.full(index));
            }
        }
        Ok(ClaimAnswer::Granted(Vec::new()))
    }

    pub async fn grant(mut self, request: &ClaimRequest) -> Result<ClaimAnswer> {
        let claimant = &request.claimant;
        self.tried.extend(&request.avoided);
        self.space.shunned.borrow_mut().extend(&request.avoided);

        let mut granted = Vec::new();
        let mut earlier = self.earlier_claims(claimant).await?;
        for index in 0..self.pool.sets().len() {
            let is_in_set = |&address: &IpAddr| self.pool.set_offering(address) == Some(index);
            if let Some(address) = request.addresses.iter().copied().find(is_in_set) {
                let holder = match self.acquire(claimant, address, Lead::Needed).await? {
                    Acquired::Won(_) => {
                        granted.push(address);
                        continue;
                    }
                    Acquired::Overtaken => OVERTAKER.to_owned(),
                    Acquired::Lost(holder) => holder,
                };
                let others = Vec::new();
                return Ok(ClaimAnswer::Taken {
                    address,
                    holder,
                    others,
                });
            }
            let is_own = |stored: &StoredClaim| is_in_set(&stored.claim.address);
            let own = earlier.iter().position(is_own).map(|at| earlier.remove(at));
            match self.choose(claimant, index, own).await? {
                Some(address) => granted.push(address),
                None => return Ok(self.full(index)),
            }
        }
        Ok(ClaimAnswer::Granted(granted))
    }

    /// Under `sticky`, those that the pod has had and could have again. The latest comes first.
    async fn earlier_claims(&self, claimant: &Claimant) -> Result<Vec<StoredClaim>> {
        let (registry, Some(pod)) = (&self.claims.registry, claimant.sticky_for()) else {
            return Ok(Vec::new());
        };
        let list = async || {
            let mut all = Vec::new();
            registry
                .each(Selector::StickyFor(&pod), |stored| all.push(stored))
                .await?;
            Ok(all)
        };
        let mut earlier = registry.persist(list).await?;
        earlier.retain(|StoredClaim { claim, .. }| {
            claim.network_name == claimant.note.space
                && claim.sticky_for.as_ref() == Some(&pod)
                && !self.tried.contains(&claim.address)
                && self.claims.contest(claim, claimant) == Contest::Replace
        });
        earlier.sort_by_key(|stored| Reverse(stored.claim.since));
        Ok(earlier)
    }

    async fn choose(
        &mut self,
        claimant: &Claimant,
        index: usize,
        earlier: Option<StoredClaim>,
    ) -> Result<Option<IpAddr>> {
        let (mut attempts, mut has_waited) = (Attempts::default(), false);
        let mut first = earlier.map(|stored| (stored.claim.address, Lead::Found(stored.into())));
        loop {
            let next = match first.take() {
                None => self.next_lead(index, &attempts).await?,
                own => own,
            };
            let Some((address, lead)) = next else {
                return Ok(None);
            };
            let is_guess = matches!(lead, Lead::Guess);
            match self.acquire(claimant, address, lead).await? {
                Acquired::Won(_) => return Ok(Some(address)),
                _ if is_guess => self.missed.insert(address),
                _ => self.tried.insert(address),
            };
            let now = kernel::uptime();
            let wanted =
                (self.space.knowledge.borrow_mut()).note_conflict(address, &mut attempts, now);
            match wanted.map(|since| (since, self.claims.lister.list(&self.space, since))) {
                Some((Duration::ZERO, listed)) if !has_waited => {
                    has_waited = true;
                    let _ = time::timeout(PATIENCE_FOR_HINTS, listed).await;
                }
                None | Some((Duration::ZERO, _)) => {}
                Some((_, listed)) => listed.await?,
            }
        }
    }

    /// The next address to try. `None` if the range is full.
    async fn next_lead(
        &mut self,
        index: usize,
        attempts: &Attempts,
    ) -> Result<Option<(IpAddr, Lead)>> {
        let registry = &self.claims.registry;
        loop {
            let set = &self.pool.sets()[index];
            let Some(address) = self.guess(set, attempts) else {
                if self.space.knowledge.borrow().has_list_since(self.began) {
                    return Ok(self.last_resort(set).map(|address| (address, Lead::Needed)));
                }
                self.claims.lister.list(&self.space, self.began).await?;
                continue;
            };
            let read = async || {
                registry
                    .whereabouts
                    .read_for(&mut self.theirs, address)
                    .await
            };
            if !registry.persist(read).await? {
                return Ok(Some((address, Lead::Guess)));
            }
        }
    }

    fn guess(&self, set: &RangeSet, attempts: &Attempts) -> Option<IpAddr> {
        let (knowledge, shunned) = (self.space.knowledge.borrow(), self.space.shunned.borrow());
        let is_ruled_out = |address| {
            self.tried.contains(&address)
                || self.missed.contains(&address)
                || shunned.contains(&address)
                || self.theirs.holders.contains_key(&address)
                || self.claims.busy.has(&self.space.name.claim_name(address))
        };
        let random = |count| fastrand::usize(..count);
        knowledge.choose(set, attempts, kernel::uptime(), is_ruled_out, random)
    }

    /// One that this node is about to return, or else one that is kept for another pod, or else one
    /// that has no claim, and was passed over for a reason that may have ended.
    fn last_resort(&self, set: &RangeSet) -> Option<IpAddr> {
        let knowledge = self.space.knowledge.borrow();
        let taken = knowledge.taken_in(set).map(|(address, _)| address);
        let ended = taken.filter(|&address| self.own_standing(address) == Some(Standing::Ended));
        let is_unknown = |address: &IpAddr| {
            !knowledge.taken.contains_key(address) && !self.theirs.holders.contains_key(address)
        };
        let mut all = ended
            .chain(knowledge.kept_in(set))
            .chain(set.lap(None).filter(is_unknown));
        all.find(|address| !self.tried.contains(address))
    }

    async fn acquire(&self, claimant: &Claimant, address: IpAddr, lead: Lead) -> Result<Acquired> {
        let range = range_of(address, &self.pool);
        let claim = claimant.claim(address, range, &self.claims.machine, kernel::now());
        self.claims
            .acquire_beside(&self.theirs, claimant, &claim, lead)
            .await
    }

    /// `None` unless the address's claim names this node.
    fn own_standing(&self, address: IpAddr) -> Option<Standing> {
        let own = self.claims.own.borrow();
        let own = own.by_name.get(&self.space.name.claim_name(address))?;
        Some(self.claims.standing(&own.stored.claim, own.key.latest()))
    }

    fn full(&self, index: usize) -> ClaimAnswer {
        let (set, knowledge) = (&self.pool.sets()[index], self.space.knowledge.borrow());
        let claimed = knowledge
            .taken_in(set)
            .filter_map(|(address, taken)| match taken {
                Taken::Held(Some(holder)) => Some((address, holder.to_string())),
                _ => None,
            });
        let is_theirs = |address| {
            set.offers(address)
                && !matches!(knowledge.taken.get(&address), Some(Taken::Held(Some(_))))
        };
        let theirs = self
            .theirs
            .holders
            .iter()
            .filter(|&(&address, _)| is_theirs(address));
        let theirs = theirs.map(|(&address, holder)| (address, holder.to_string()));
        ClaimAnswer::Full(Fullness {
            set: index,
            holders: claimed.chain(theirs).take(NAMED).collect(),
            has_own_claims: (knowledge.taken_in(set))
                .any(|(address, _)| self.own_standing(address).is_some()),
        })
    }
}
