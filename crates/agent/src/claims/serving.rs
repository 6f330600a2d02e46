//! Making the claims that an ADD asks for.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::{Context, Result};
use podlease_core::claims::{
    Attempts, ClaimAnswer, ClaimRequest, Claimant, Contest, Fullness, Message, Standing, Taken,
    range_of,
};
use podlease_core::pool::{Pool, PoolSpec, RangeSet};
use podlease_node::claims::stores::ServedStore;
use tokio::{task, time};

use super::registry::StoredClaim;
use super::space::Space;
use super::whereabouts::Pools;
use super::{Claims, key_of};
use crate::report::{AddressSpace, Claim, Selector};
use crate::{kernel, text};

/// More than any plugin waits.
const LONGEST: Duration = Duration::from_secs(30);
/// How many holders a refusal names.
const NAMED: usize = 3;

/// How much is known of an address that is tried.
pub(super) enum Lead {
    /// It may be free. If it is not, another will do, and nobody need read who has it.
    Guess,
    Needed,
    Found(Box<StoredClaim>),
}

pub(super) enum Acquired {
    Won(Box<StoredClaim>),
    /// A later ADD of the same attachment has it.
    Overtaken,
    /// With who has it, if that was read.
    Lost(Option<String>),
}

/// One request, or the rehearsal of one.
struct Serving<'a> {
    claims: &'a Claims<'a>,
    pool: Pool,
    space: &'a Space,
    /// The node's uptime when it came.
    began: Duration,
    theirs: Pools,
    /// The addresses that this request need not try again.
    tried: BTreeSet<IpAddr>,
}

impl Claims<'_> {
    /// A request that is given up may still land. The plugin's tombstone then ends its claim.
    pub(super) async fn answer(&self, message: &Message) -> ClaimAnswer {
        let answer = match message {
            Message::Claim(request) => {
                time::timeout(request.patience.min(LONGEST), self.grant(request)).await
            }
            Message::HasRoom { space, pool } => {
                time::timeout(LONGEST, self.rehearse(space, pool)).await
            }
        };
        match answer {
            Ok(answer) => {
                answer.unwrap_or_else(|error| ClaimAnswer::Unanswered(format!("{error:#}")))
            }
            Err(_) => {
                ClaimAnswer::Unanswered(self.bar().unwrap_or_else(|| self.registry.why_late()))
            }
        }
    }

    async fn grant(&self, request: &ClaimRequest) -> Result<ClaimAnswer> {
        let claimant = &request.claimant;
        let space = self.space(&claimant.note.space);
        let mut serving = Serving::new(self, &space, &request.pool)?;
        if !sees_store(request).await? {
            return Ok(ClaimAnswer::Blind);
        }
        self.node.subscribe().wait_for(Option::is_some).await?;
        if let Some(why) = self.bar() {
            return Ok(ClaimAnswer::Barred(why));
        }
        let granted = match request.pool.is_cluster_wide() {
            true => serving.of_cluster(request).await,
            false => serving.of_share(request).await,
        };
        // The server has refused for good, as it does without the CRD or the rights.
        Ok(granted.unwrap_or_else(|error| ClaimAnswer::Refused(format!("{error:#}"))))
    }

    async fn rehearse(&self, name: &AddressSpace, pool: &PoolSpec) -> Result<ClaimAnswer> {
        let space = self.space(name);
        let mut serving = Serving::new(self, &space, pool)?;
        serving.theirs = self.registry.whereabouts.pools_of(name).await?;
        for index in 0..serving.pool.sets().len() {
            if serving
                .next_lead(index, &Attempts::default())
                .await?
                .is_none()
            {
                return Ok(serving.full(index));
            }
        }
        Ok(ClaimAnswer::Granted(Vec::new()))
    }

    /// The work that no pod need wait for. If it fails, the next ADD brings it up again.
    pub(super) async fn prepare_for_next(&self, request: &ClaimRequest) {
        let (space, now) = (self.space(&request.claimant.note.space), kernel::uptime());
        let mut store = ServedStore {
            path: request.claimant.store.clone(),
            checked_share: request.share,
        };
        if request.share.is_some() && ServedStore::at(&store.path).as_ref() == Some(&store) {
            return;
        }
        let has_no_list = !space.knowledge.borrow().has_list_since(Duration::ZERO);
        let is_new_share = request.share.is_some() && (has_no_list || self.upkeep.is_new(&store));
        if !is_new_share && !space.knowledge.borrow().is_outdated(now) {
            return;
        }
        let listed = time::timeout(LONGEST, space.list_since(&self.registry, now)).await;
        if let (Ok(Ok(())), Some(_), Ok(serving)) = (
            listed,
            request.share,
            Serving::new(self, &space, &request.pool),
        ) {
            self.upkeep.note_checked(&store);
            store
                .checked_share
                .take_if(|_| !serving.foreign_claims().is_empty());
            store
                .save()
                .unwrap_or_else(|error| text::log(format_args!("{error:#}")));
        }
    }

    /// The caller has the address's guard.
    pub(super) async fn acquire(
        &self,
        claimant: &Claimant,
        claim: &Claim,
        lead: Lead,
    ) -> Result<Acquired> {
        let mut first_lead = Some(lead);
        // A try that fails may have made the claim all the same.
        let attempt = async || {
            let lead = first_lead.take().unwrap_or(Lead::Needed);
            self.try_to_acquire(claimant, claim, lead).await
        };
        let acquired = self.registry.persist(attempt).await?;
        if let Acquired::Won(stored) = &acquired {
            self.space(&claim.network_name).note_held(&stored.claim);
        }
        Ok(acquired)
    }

    async fn try_to_acquire(
        &self,
        claimant: &Claimant,
        claim: &Claim,
        mut lead: Lead,
    ) -> Result<Acquired> {
        loop {
            let written = match lead {
                Lead::Guess | Lead::Needed => self.registry.create(claim).await?,
                Lead::Found(ref found) => match self.contest(&found.claim, claimant) {
                    Contest::Replace => self.registry.replace(found, claim).await?,
                    Contest::Won => return Ok(Acquired::Won(found.clone())),
                    Contest::Overtaken => return Ok(Acquired::Overtaken),
                    Contest::Lost => {
                        return Ok(Acquired::Lost(
                            found.claim.holder.as_ref().map(ToString::to_string),
                        ));
                    }
                },
            };
            lead = match (written, lead) {
                (Some(stored), _) => return Ok(Acquired::Won(stored.into())),
                (None, Lead::Guess) => return Ok(Acquired::Lost(None)),
                (None, _) => match self.registry.get(&claim.name()).await? {
                    Some(Some(found)) => Lead::Found(found.into()),
                    Some(None) => return Ok(Acquired::Lost(None)),
                    None => Lead::Needed,
                },
            };
        }
    }

    fn contest(&self, found: &Claim, claimant: &Claimant) -> Contest {
        let tombstone = key_of(found).and_then(|key| key.latest());
        self.machine.contest(found, claimant, tombstone)
    }
}

/// Or else its dead leases would keep their claims for ever. It also notes the store for later looks.
async fn sees_store(request: &ClaimRequest) -> Result<bool> {
    let (path, id) = (request.claimant.store.clone(), request.store_id);
    let look = move || {
        let sees = std::fs::metadata(&path).is_ok_and(|found| (found.dev(), found.ino()) == id);
        if sees && ServedStore::at(&path).is_none() {
            let checked_share = None;
            ServedStore {
                path,
                checked_share,
            }
            .save()?;
        }
        Ok(sees)
    };
    task::spawn_blocking(look).await?
}

impl<'a> Serving<'a> {
    fn new(claims: &'a Claims<'a>, space: &'a Space, pool: &PoolSpec) -> Result<Self> {
        Ok(Self {
            claims,
            pool: Pool::new(pool.clone()).context("the request's pool is invalid")?,
            space,
            began: kernel::uptime(),
            theirs: Pools::default(),
            tried: BTreeSet::new(),
        })
    }

    async fn of_share(&mut self, request: &ClaimRequest) -> Result<ClaimAnswer> {
        for &address in &request.addresses {
            if let Some(holder) = self.take(&request.claimant, address, Lead::Needed).await? {
                let (path, checked_share) = (request.claimant.store.clone(), None);
                ServedStore {
                    path,
                    checked_share,
                }
                .save()?;
                // The rest of the share may be taken too, and the plugin would try each address.
                let _ = self
                    .space
                    .list_since(&self.claims.registry, self.began)
                    .await;
                let others = self.foreign_claims();
                return Ok(ClaimAnswer::Taken {
                    address,
                    holder,
                    others,
                });
            }
        }
        Ok(ClaimAnswer::Granted(request.addresses.clone()))
    }

    async fn of_cluster(&mut self, request: &ClaimRequest) -> Result<ClaimAnswer> {
        let (claimant, registry) = (&request.claimant, &self.claims.registry);
        let pools_of = async || registry.whereabouts.pools_of(&claimant.note.space).await;
        self.theirs = registry.persist(pools_of).await?;
        self.tried.extend(&request.avoided);
        self.space.shunned.borrow_mut().extend(&request.avoided);

        let mut granted = Vec::new();
        let mut earlier = self.earlier_claims(claimant).await?;
        for index in 0..self.pool.sets().len() {
            let is_in_set = |&address: &IpAddr| self.pool.set_offering(address) == Some(index);
            if let Some(address) = request.addresses.iter().copied().find(is_in_set) {
                if let Some(holder) = self.take(claimant, address, Lead::Needed).await? {
                    let others = Vec::new();
                    return Ok(ClaimAnswer::Taken {
                        address,
                        holder,
                        others,
                    });
                }
                granted.push(address);
                continue;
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
        earlier.sort_by_key(|stored| std::cmp::Reverse(stored.claim.since));
        Ok(earlier)
    }

    async fn choose(
        &mut self,
        claimant: &Claimant,
        index: usize,
        earlier: Option<StoredClaim>,
    ) -> Result<Option<IpAddr>> {
        let registry = &self.claims.registry;
        let mut attempts = Attempts::default();
        let mut first = earlier.map(|stored| (stored.claim.address, Lead::Found(stored.into())));
        loop {
            let next = match first.take() {
                None => self.next_lead(index, &attempts).await?,
                own => own,
            };
            let Some((address, lead)) = next else {
                return Ok(None);
            };
            if self.take(claimant, address, lead).await?.is_none() {
                return Ok(Some(address));
            }
            self.tried.insert(address);
            let wanted = (self.space.knowledge.borrow_mut()).note_conflict(
                address,
                &mut attempts,
                kernel::uptime(),
            );
            if let Some(since) = wanted {
                registry
                    .persist(async || self.space.list_since(registry, since).await)
                    .await?;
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
                registry
                    .persist(async || self.space.list_since(registry, self.began).await)
                    .await?;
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
        let name = self.pool.spec().space.clone().unwrap_or_default();
        let is_ruled_out = |address| {
            self.tried.contains(&address)
                || shunned.contains(&address)
                || self.theirs.holders.contains_key(&address)
                || self.claims.busy.has(&name.claim_name(address))
        };
        let random = |count| fastrand::usize(..count);
        knowledge.choose(set, attempts, kernel::uptime(), is_ruled_out, random)
    }

    /// One that this node is about to return, or else one that is kept for another pod, or else one
    /// that another ADD of this node is trying.
    fn last_resort(&self, set: &RangeSet) -> Option<IpAddr> {
        let is_untried = |address: &IpAddr| !self.tried.contains(address);
        let has_ended = |address: &IpAddr| {
            let name = self
                .pool
                .spec()
                .space
                .as_ref()
                .map(|space| space.claim_name(*address));
            let own = self.claims.own.borrow();
            let own = name.and_then(|name| own.by_name.get(&name));
            own.is_some_and(|own| {
                self.claims.standing(&own.stored.claim, own.key.latest()) == Standing::Ended
            })
        };
        let knowledge = self.space.knowledge.borrow();
        let taken = knowledge.taken_in(set).map(|(address, _)| address);
        let is_unknown = |address: &IpAddr| {
            !knowledge.taken.contains_key(address) && !self.theirs.holders.contains_key(address)
        };
        let ended = taken.filter(has_ended);
        let mut all = ended
            .chain(knowledge.kept_in(set))
            .chain(set.lap(None).filter(is_unknown));
        all.find(is_untried)
    }

    /// Claims `address`, and enters it in Whereabouts' objects. Gives who has it, if that fails.
    async fn take(
        &mut self,
        claimant: &Claimant,
        address: IpAddr,
        lead: Lead,
    ) -> Result<Option<String>> {
        let (claims, registry) = (self.claims, &self.claims.registry);
        let claim = claimant.claim(
            address,
            range_of(address, &self.pool),
            &claims.machine,
            kernel::now(),
        );
        let _guard = claims.busy.with(claim.name()).await;
        let mut stored = match claims.acquire(claimant, &claim, lead).await? {
            Acquired::Won(stored) => stored,
            Acquired::Overtaken => {
                return Ok(Some("a later ADD for the same interface".to_owned()));
            }
            Acquired::Lost(holder) => {
                return Ok(Some(
                    holder.unwrap_or_else(|| format!("AddressClaim {}", claim.name())),
                ));
            }
        };
        let enter = async || registry.whereabouts.enter(&self.theirs, &claim).await;
        let Some(holder) = registry.persist(enter).await? else {
            claims.upkeep.note_entered(&stored, &self.theirs);
            return Ok(None);
        };
        stored.claim.sticky_for = None;
        registry
            .persist(async || registry.give_back(&stored).await)
            .await?;
        self.space.note_returned(&stored.claim);
        self.space.shunned.borrow_mut().insert(address);
        self.theirs.holders.insert(address, holder.clone());
        Ok(Some(holder))
    }

    fn is_own(&self, address: IpAddr) -> bool {
        let name = self
            .pool
            .spec()
            .space
            .as_ref()
            .map(|space| space.claim_name(address));
        name.is_some_and(|name| self.claims.own.borrow().by_name.contains_key(&name))
    }

    /// The addresses of the pool that other nodes hold.
    fn foreign_claims(&self) -> Vec<IpAddr> {
        let knowledge = self.space.knowledge.borrow();
        let taken = self
            .pool
            .sets()
            .iter()
            .flat_map(|set| knowledge.taken_in(set));
        let is_foreign = |(_, taken): &(IpAddr, &Taken)| matches!(taken, Taken::Held(Some(holder)) if *holder.node != self.claims.machine.node);
        taken
            .filter(is_foreign)
            .map(|(address, _)| address)
            .collect()
    }

    fn full(&self, index: usize) -> ClaimAnswer {
        let (set, knowledge) = (&self.pool.sets()[index], self.space.knowledge.borrow());
        let claimed = knowledge
            .taken_in(set)
            .filter_map(|(address, taken)| match taken {
                Taken::Held(Some(holder)) => Some((address, holder.words.to_string())),
                _ => None,
            });
        let theirs = self
            .theirs
            .holders
            .iter()
            .filter(|&(&address, _)| set.offers(address));
        let theirs = theirs.map(|(&address, holder)| (address, holder.clone()));
        ClaimAnswer::Full(Fullness {
            set: index,
            holders: claimed.chain(theirs).take(NAMED).collect(),
            has_own_claims: knowledge
                .taken_in(set)
                .any(|(address, _)| self.is_own(address)),
        })
    }
}
