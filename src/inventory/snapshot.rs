//! What a network holds at one moment. Taking it changes nothing, and it outlives the lock.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::num::NonZeroUsize;

use anyhow::Result;
use serde::Serialize;

use super::network::{ConfigEntry, Network};
use crate::ipam::{Review, State, Tenant};
use crate::pool::{Pool, PoolSpec, RangeSet};
use crate::store::{self, Event, Remains, Role, Store};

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
    /// Has no sets if the ranges are unknown.
    pub pool: Pool,
    pub source: Option<Source>,
    pub max_leases: Option<NonZeroUsize>,
    pub state: store::State,
    /// `None` if there is no lease directory.
    pub review: Option<Review>,
}

/// An address, and whoever has it.
#[derive(Clone, Copy)]
pub struct Taken<'a> {
    pub address: IpAddr,
    pub tenant: &'a Tenant,
    /// Whether it is kept back with no lease file.
    pub is_held: bool,
}

impl<'a> Taken<'a> {
    /// In address order.
    pub fn by(tenants: &'a [Tenant]) -> Vec<Self> {
        let mut all = Vec::new();
        for tenant in tenants {
            let held: BTreeSet<_> = tenant.record.held().collect();
            all.extend(tenant.record.addresses().map(|address| Self {
                address,
                tenant,
                is_held: held.contains(&address),
            }));
        }
        all.sort_by_key(|taken| taken.address);
        all
    }
}

/// The addresses of one range set, or those that no set offers.
#[derive(Default)]
pub struct Counts<'a> {
    /// With its index.
    pub set: Option<(usize, &'a RangeSet)>,
    pub live: usize,
    pub stale: usize,
    pub unknown: usize,
    pub held: usize,
}

impl Counts<'_> {
    pub fn used(&self) -> usize {
        self.live + self.stale + self.unknown + self.held
    }

    pub fn size(&self) -> Option<u128> {
        self.set.map(|(_, set)| set.size())
    }

    pub fn free(&self) -> Option<u128> {
        Some(self.size()?.saturating_sub(self.used() as u128))
    }
}

impl<'a> Snapshot<'a> {
    pub fn take(network: &'a Network) -> Result<Self> {
        Self::of(network, network.open(Role::Reader)?.as_mut())
    }

    /// Reads both under one lock, so that they agree.
    pub fn with_history(network: &'a Network) -> Result<(Self, Vec<Event>)> {
        let mut store = network.open(Role::Reader)?;
        let events = match &store {
            Some(store) => store.history()?,
            None => Remains::of(&network.location).history()?,
        };
        Ok((Self::of(network, store.as_mut())?, events))
    }

    fn of(network: &'a Network, store: Option<&mut Store>) -> Result<Self> {
        let (state, last_pool) = match &store {
            Some(store) => (store.state.clone(), store.last_pool()),
            None => {
                let remains = Remains::of(&network.location);
                (remains.state(), remains.last_pool())
            }
        };
        let (source, pool) = todays_pool(network.config(), last_pool).unzip();
        let pool = pool.unwrap_or_default();
        let review = store.map(|store| network.review(store, &pool));
        Ok(Self {
            network,
            source,
            max_leases: network.settings(&state).max_leases,
            state,
            review: review.transpose()?,
            pool,
        })
    }

    pub fn tenants(&self) -> &[Tenant] {
        self.review.as_ref().map_or(&[], |review| &review.tenants)
    }

    pub fn addresses(&self) -> Vec<Taken<'_>> {
        Taken::by(self.tenants())
    }

    /// How many attachments `maxLeases` would count after reclaiming what it can.
    pub fn attachments(&self) -> usize {
        let attachments = self.review.iter().flat_map(Review::attachments);
        attachments
            .filter(|tenant| !tenant.is_reclaimable())
            .count()
    }

    /// One entry for each range set. One more follows if addresses lie in none, or none is known.
    pub fn counts(&self) -> Vec<Counts<'_>> {
        let usage = self.review.as_ref().map(|review| review.usage(&self.pool));
        let mut usage = usage.into_iter().flatten();
        let of_set = |set| {
            let usage = usage.next().unwrap_or_default();
            Counts {
                set: Some(set),
                live: usage.live,
                stale: usage.stale,
                unknown: usage.unknown,
                held: usage.held,
            }
        };
        let mut counts: Vec<_> = self.pool.sets().iter().enumerate().map(of_set).collect();

        let mut rest = Counts::default();
        for taken in self.addresses() {
            *match taken.tenant.state() {
                _ if self.pool.offers(taken.address) => continue,
                _ if taken.is_held => &mut rest.held,
                State::Live => &mut rest.live,
                State::Stale => &mut rest.stale,
                State::Unknown => &mut rest.unknown,
            } += 1;
        }
        if rest.used() > 0 || counts.is_empty() {
            counts.push(rest);
        }
        counts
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
