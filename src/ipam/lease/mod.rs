//! ADD: an address from every range set, or none.
//!
//! As a rule it looks only at the addresses that it tries. Any surprise calls for a [`Review`].

mod choose;
mod repeat;

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;

use super::review::Review;
use super::tenant::Tenant;
use super::{SurveyKey, refusal};
use crate::cni::{Assignment, AttachmentId, Code, Error, Pod};
use crate::config::{Location, Settings};
use crate::node::{OwnAddresses, Sandbox};
use crate::pool::{Pool, RangeSet};
use crate::store::{Action, Event, Holder, Origin, Record, Released, Store, Time};

pub struct Request<'a> {
    pub owner: AttachmentId,
    pub netns: &'a str,
    pub pod: Option<Pod>,
    /// The particular addresses asked for.
    pub addresses: Vec<IpAddr>,
}

pub fn lease(
    location: &Location,
    settings: &Settings,
    pool: &Pool,
    request: &Request<'_>,
) -> Result<Vec<Assignment>, Error> {
    let sandbox = Sandbox::observe(request.netns);
    let mut add = Add {
        store: super::open(location, settings)?,
        settings,
        pool,
        request,
        sandbox,
        review: None,
        released: None,
        node: OwnAddresses::default(),
        may_reclaim: true,
    };
    let addresses = add.run().inspect_err(|error| {
        let cause = match error.code {
            Code::Exhausted => "exhausted",
            Code::TooManyLeases => "max_leases",
            Code::Duplicate => "duplicate",
            Code::RequestRefused => "request_refused",
            _ => "store",
        };
        super::count(&mut add.store.state.failed_adds, cause);
    })?;
    let assignment = |(set, address): (&RangeSet, IpAddr)| {
        let range = set.range_of(address)?;
        let address = IpNet::new(address, range.subnet().prefix_len()).ok()?;
        Some(Assignment {
            address,
            gateway: range.gateway(),
        })
    };
    Ok(pool
        .sets()
        .iter()
        .zip(addresses)
        .filter_map(assignment)
        .collect())
}

struct Add<'a> {
    store: Store,
    settings: &'a Settings,
    pool: &'a Pool,
    request: &'a Request<'a>,
    sandbox: Option<Sandbox>,
    review: Option<Review>,
    released: Option<Released>,
    node: OwnAddresses,
    may_reclaim: bool,
}

impl Add<'_> {
    fn run(&mut self) -> Result<Vec<IpAddr>, Error> {
        let mut requested = vec![None; self.pool.sets().len()];
        let mut unplaced = Vec::new();
        for &address in &self.request.addresses {
            match self.pool.set_of(address).map(|set| &mut requested[set]) {
                Some(slot @ None) => *slot = Some(address),
                _ => unplaced.push(address),
            }
        }
        // Such a call is bound to fail, but only after moving the cursors as host-local does.
        self.may_reclaim = unplaced.is_empty();

        self.store.note_pool(self.pool.spec());
        let earlier = self.earlier_record()?;
        if earlier.is_none() {
            self.make_room()?;
        }
        let owned = self.reusable_by_set(earlier.as_ref())?;

        let was_reviewed = self.review.is_some();
        let mut addresses = Vec::new();
        let mut outcome = self.choose_all(&requested, &owned, &mut addresses);
        if self.review.is_some() && !was_reviewed && requested.len() > 1 {
            // The review came for a later set, and may have found an earlier choice in use.
            addresses.clear();
            outcome = self.choose_all(&requested, &owned, &mut addresses);
        }
        for (set, (&address, owned)) in addresses.iter().zip(&owned).enumerate() {
            if !owned.contains(&address) {
                self.store.set_cursor(set, address);
            }
        }
        outcome?;
        if !unplaced.is_empty() {
            return Err(refusal::unplaced(&unplaced));
        }
        self.commit(earlier.as_ref(), &addresses)?;
        Ok(addresses)
    }

    /// Takes the review if this call has not yet.
    fn review(&mut self) -> Result<(&mut Review, &mut Store), Error> {
        let review = match self.review.take() {
            Some(review) => review,
            None => {
                let (reclaim, netns) = (self.settings.reclaim, self.request.netns);
                let review = Review::take(&mut self.store, reclaim, self.pool, &[netns])?;
                self.store.note_survey(&SurveyKey::for_add(self.pool));
                self.store.note_pool(self.pool.spec());
                review
            }
        };
        // The caller may free addresses, and the review may have.
        self.released = None;
        Ok((self.review.insert(review), &mut self.store))
    }

    /// Frees what is stale and `needed`, other than the caller's own. Tells whether there was any.
    fn reclaim(&mut self, needed: impl Fn(&Record) -> bool) -> Result<bool, Error> {
        let (owner, may_reclaim) = (&self.request.owner, self.may_reclaim);
        let why = |tenant: &Tenant| {
            let is_own = tenant
                .record
                .owner()
                .is_some_and(|named| named.is_owner_for(owner));
            let frees = may_reclaim && !is_own && tenant.is_reclaimable() && needed(&tenant.record);
            frees.then(|| tenant.verdict.to_string())
        };
        let (review, store) = self.review()?;
        match review.reclaim(store, why) {
            (freed, Some(failure)) if freed.is_empty() => Err(failure),
            (freed, _) => Ok(!freed.is_empty()),
        }
    }

    /// Keeps to `maxLeases`.
    fn make_room(&mut self) -> Result<(), Error> {
        let settings = self.settings;
        let reached = |store: &Store| settings.limit_reached_by(store.state.attachments);
        if reached(&self.store).is_none() {
            return Ok(());
        }
        // The review counts again, and may end holds.
        let (_, store) = self.review()?;
        if reached(store).is_some() {
            self.reclaim(|record| record.owner().is_some())?;
        }
        let Some(max) = reached(&self.store) else {
            return Ok(());
        };
        let (review, store) = self.review()?;
        Err(refusal::too_many_leases(
            &store.location().network,
            max,
            review,
        ))
    }

    /// The attachment keeps its earlier leases, even outside today's ranges, until its DEL.
    fn commit(&mut self, earlier: Option<&Record>, addresses: &[IpAddr]) -> Result<(), Error> {
        let owner = &self.request.owner;
        let existing: Vec<_> = earlier.into_iter().flat_map(Record::leased).collect();
        let mut new = BTreeSet::new();
        new.extend(addresses);
        existing.iter().for_each(|address| _ = new.remove(address));
        let mut claims = self.store.write_leases(owner, &new, &existing)?;
        let still_held = earlier.iter().flat_map(|record| &record.claims);
        claims.extend(
            still_held.filter(|claim| claim.file.is_none() && !new.contains(&claim.address)),
        );

        let is_in_use = |address| {
            self.review
                .as_ref()
                .is_some_and(|review| !review.survey.places_of(address).is_empty())
        };
        let since = earlier.map_or_else(Time::now, |record| record.since);
        let record = Record {
            boot: self.store.state.boot.clone(),
            pod: self.request.pod.clone(),
            sandbox: self
                .sandbox
                .take()
                .or_else(|| earlier?.sign_of_life(self.store.state.boot.as_ref())),
            origin: claims
                .iter()
                .any(|claim| is_in_use(claim.address))
                .then_some(Origin::Shared),
            ..Record::new(Holder::Attachment(owner.clone()), claims, since)
        };
        self.store.save(earlier, &record);
        let released = self
            .released
            .get_or_insert_with(|| self.store.released(self.settings.reuse_delay));
        for &leased in &new {
            released.forget(|address| address == leased);
        }
        let reason = if earlier.is_some() {
            "repeated ADD"
        } else {
            "ADD"
        };
        self.store.log(Event::new(
            Action::Lease,
            &record,
            addresses.to_vec(),
            reason,
        ));
        Ok(self.store.check_still_locked()?)
    }
}
