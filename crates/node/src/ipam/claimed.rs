//! Carries out the steps of a [`ClaimedAdd`] on the real store, with the real agent.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use podlease_core::claims::{
    AddStep, ClaimAnswer, ClaimRequest, Claimant, ClaimedAdd, Evidence, Message, Sharing,
};

use super::driver::Driver;
use super::{claim_refusal, refusal, verbs};
use crate::claims::stores::{self, ServedStore};
use crate::claims::tombstones::Key;
use crate::claims::{self, socket};
use crate::cni::{Assignment, AttachmentId, Code, Error};
use crate::config::{Location, Settings};
use crate::facts::{ClaimNote, FailureCause};
use crate::pool::{Pool, PoolSpec, Span, is_claimed};
use crate::report::{AddressSpace, Awaited, ClaimRange};
use crate::rules::{Answer, Occasion, Refusal, Request};
use crate::{kernel, store};

/// Long enough for an agent to restart, and short of any runtime's own limit.
const PATIENCE: Duration = Duration::from_secs(12);
/// For an ADD that may go on without its claim, and for one that the store's lock has delayed.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);

/// ADD, in a pool whose addresses are claimed in `space`. `exclusions` are for the error's text.
pub fn lease_and_claim(
    location: &Location,
    settings: Settings,
    (pool, space, exclusions): (&Pool, &AddressSpace, &[String]),
    request: &Request,
    netns: &str,
) -> Result<Vec<Assignment>, Error> {
    let (spec, store) = (pool.spec(), stores::path_of(location));
    let is_cluster_wide = spec.is_cluster_wide();
    let share = (!is_cluster_wide).then(|| store::fingerprint(&(&spec.sets, &spec.divisions)));
    let sharing = share.map_or(Sharing::ClusterWide, |share| Sharing::PerNode {
        is_checked: ServedStore::at(&store)
            .is_some_and(|served| served.checked_share == Some(share)),
    });
    let key = Key::of(&location.network, &request.owner);
    let claimant = Claimant {
        network: location.network.clone(),
        store,
        owner: request.owner.clone(),
        pod: request.pod.clone(),
        boot: kernel::boot(),
        note: ClaimNote {
            space: space.clone(),
            nonce: key.next_nonce(None),
            is_sticky: settings.is_sticky && is_cluster_wide,
        },
        evidence: Evidence::of_add(request, pool, settings.reclaim),
    };
    let driver = ClaimDriver {
        add: ClaimedAdd::new(sharing, request.addresses.clone()),
        location,
        // In a cluster-wide pool it is the claim that remembers a pod.
        settings: Settings {
            is_sticky: settings.is_sticky && !is_cluster_wide,
            ..settings
        },
        pool,
        exclusions,
        request,
        netns,
        key,
        claimant,
        share,
        deadline: Instant::now() + PATIENCE,
        leased: None,
        failure: (None, refusal::overtaken()),
        awaited: None,
    };
    driver.run()
}

/// The end of a DEL. It needs no lease, and it also ends an ADD that is still under way.
pub fn end_claims(location: &Location, owner: &AttachmentId) {
    if claims::are_served() {
        let key = Key::of(&location.network, owner);
        key.end(key.next_nonce(None).for_del());
        socket::nudge();
    }
}

struct ClaimDriver<'a> {
    add: ClaimedAdd,
    location: &'a Location,
    settings: Settings,
    pool: &'a Pool,
    exclusions: &'a [String],
    request: &'a Request,
    netns: &'a str,
    key: Key,
    claimant: Claimant,
    share: Option<u64>,
    deadline: Instant,
    /// What this attempt has leased.
    leased: Option<Vec<IpAddr>>,
    /// The last one, with its cause unless the store has counted it.
    failure: (Option<FailureCause>, Error),
    /// What the agent's last answer says that others have.
    awaited: Option<Awaited>,
}

impl ClaimDriver<'_> {
    fn run(mut self) -> Result<Vec<Assignment>, Error> {
        let mut step = AddStep::Begin;
        loop {
            step = match step {
                AddStep::Begin => self.begin()?,
                AddStep::Lease(addresses) => self.lease(addresses),
                AddStep::Claim(addresses) => self.claim(addresses),
                AddStep::Withdraw => {
                    self.withdraw();
                    self.add.withdrawn(Instant::now() < self.deadline)
                }
                AddStep::Sweep => {
                    // The refusal that follows says more than this failure would.
                    let _ = verbs::collect_garbage(self.location, self.settings, None);
                    AddStep::Begin
                }
                AddStep::Confirm => {
                    self.failure = (Some(FailureCause::NoClaim), refusal::overtaken());
                    let nonce = self.claimant.note.nonce;
                    self.add.confirmed(nonce.is_ended_by(self.key.latest()))
                }
                AddStep::Done => {
                    return Ok(verbs::assignments(
                        self.pool,
                        self.leased.unwrap_or_default(),
                    ));
                }
                AddStep::Fail if self.share.is_some() && !claims::are_served_for(self.location) => {
                    return self.lease_without_claims();
                }
                AddStep::Fail => {
                    let (Request { owner, pod, .. }, (cause, error)) = (self.request, self.failure);
                    if let Some(cause) = cause {
                        let awaited = self.awaited.filter(|_| cause != FailureCause::NoClaim);
                        let (pod, grounds) = (pod.as_ref(), (cause, awaited));
                        store::note_failed_add(self.location, owner, pod, grounds, &error);
                    }
                    return Err(error);
                }
            };
        }
    }

    fn begin(&mut self) -> Result<AddStep, Error> {
        let occasion = Occasion::Add(self.request);
        let driver = Driver::new(self.location, self.settings, self.pool, occasion);
        let store = driver.open().map_err(|error| driver.locked_out(error))?;
        let record = store.record_of(&self.request.owner);
        let earlier = record.as_ref().and_then(|record| record.claim.as_ref());
        let nonce = self.key.next_nonce(earlier.map(|note| note.nonce));
        if self.claimant.note.nonce.is_passed_by(self.key.latest()) {
            self.failure = (Some(FailureCause::NoClaim), refusal::overtaken());
            return Ok(AddStep::Fail);
        }
        self.claimant.note.nonce = nonce;
        let (placed, unplaced) = self.request.by_set(self.pool);
        let mut placed = placed.into_iter().flatten();
        let are_offered = unplaced.is_empty() && placed.all(|address| self.pool.offers(address));
        Ok(self.add.begun(record.is_some(), are_offered))
    }

    fn lease(&mut self, addresses: Vec<IpAddr>) -> AddStep {
        match self.try_to_lease(addresses) {
            Ok(Some(Answer::Leased(mut leased))) => {
                self.leased = Some(leased.clone());
                leased.retain(|&address| is_claimed(address, &self.pool.spec().divisions));
                self.add.leased(leased)
            }
            Ok(Some(Answer::Refused(Refusal::Unavailable(_, address)))) => {
                let msg = format!("cannot claim an address: {address} is in use on this node");
                self.failure = (
                    Some(FailureCause::NoClaim),
                    Error::new(Code::TryAgainLater, msg),
                );
                self.add.lease_refused(Some(address))
            }
            outcome => {
                self.failure = (None, outcome.err().unwrap_or_else(refusal::overtaken));
                self.add.lease_refused(None)
            }
        }
    }

    fn try_to_lease(&self, addresses: Vec<IpAddr>) -> Result<Option<Answer>, Error> {
        let mut proposed = addresses.clone();
        proposed.retain(|address| !self.request.addresses.contains(address));
        let request = Request {
            addresses,
            claim: Some(self.claimant.note.clone()),
            ..self.request.clone()
        };
        let narrowed = self.share_without_avoided();
        let pool = narrowed.as_ref().unwrap_or(self.pool);
        let mut driver = Driver::new(self.location, self.settings, pool, Occasion::Add(&request));
        (driver.netns, driver.proposed) = (Some(self.netns), &proposed);
        let store = driver.open().map_err(|error| driver.locked_out(error))?;
        let plan = driver.run(store).map_err(|error| match error.code {
            Code::Exhausted if narrowed.is_some() => error.details(
                "the share has moved, and pods on other nodes still have addresses in it; \
                 `kubectl get addressclaims` lists them",
            ),
            _ => error,
        })?;
        Ok(plan.map(|plan| plan.answer))
    }

    /// The agent has just said that it cannot see the store, so it is as on a node with no agent.
    fn lease_without_claims(&self) -> Result<Vec<Assignment>, Error> {
        let spec = PoolSpec {
            space: None,
            ..self.pool.spec().clone()
        };
        let pool =
            Pool::new(spec).map_err(|error| Error::new(Code::InvalidConfig, error.to_string()))?;
        verbs::lease(
            self.location,
            self.settings,
            &pool,
            self.request,
            self.netns,
        )
    }

    fn share_without_avoided(&self) -> Option<Pool> {
        self.share.filter(|_| !self.add.avoided.is_empty())?;
        let mut spec = self.pool.spec().clone();
        let alone = |&address: &IpAddr| Span::new(address, address);
        spec.exclude
            .extend(self.add.avoided.iter().filter_map(alone));
        Pool::new(spec).ok()
    }

    fn claim(&mut self, addresses: Vec<IpAddr>) -> AddStep {
        let soon = Instant::now() + LEAST_PATIENCE;
        let deadline = match self.add.may_go_unclaimed() {
            true => soon,
            false => soon.max(self.deadline),
        };
        let message = |patience| {
            Message::Claim(Box::new(ClaimRequest {
                claimant: self.claimant.clone(),
                store_id: store::directory_id(self.claimant.store.as_ref()).unwrap_or_default(),
                pool: self.pool.spec().clone(),
                addresses,
                avoided: self.add.avoided.clone(),
                share: self.share,
                patience,
            }))
        };
        let answer = socket::ask(message, deadline);
        let refused = claim_refusal::of(&answer, self.pool, self.exclusions, &self.claimant.store);
        if let Some((cause, error)) = refused {
            self.failure = (Some(cause), error);
            self.awaited = self.awaited_after(&answer);
        }
        self.add
            .claimed(answer.outcome(), Instant::now() < self.deadline)
    }

    fn awaited_after(&self, answer: &ClaimAnswer) -> Option<Awaited> {
        let (first, last, size) = match answer {
            &ClaimAnswer::Taken { address, .. } => (address, address, 1),
            ClaimAnswer::Full(fullness) => {
                let set = self.pool.sets().get(fullness.set)?;
                let span = set.ranges().first()?.span();
                let size = set.size().try_into().unwrap_or(u32::MAX);
                (span.first(), span.last(), size)
            }
            _ => return None,
        };
        Some(Awaited {
            network_name: self.claimant.note.space.clone(),
            range: ClaimRange { first, last, size },
        })
    }

    /// A lease that cannot be freed now is freed by the agent, which sees the tombstone.
    fn withdraw(&mut self) {
        let nonce = self.claimant.note.nonce;
        if self.leased.take().is_some() {
            let (ended, pool) = (
                BTreeMap::from([(self.request.owner.clone(), nonce)]),
                Pool::default(),
            );
            let driver = Driver::new(
                self.location,
                self.settings,
                &pool,
                Occasion::Return(&ended),
            );
            let _ = driver.open().map(|store| driver.run(store));
        }
        self.key.end(nonce);
        socket::nudge();
    }
}
