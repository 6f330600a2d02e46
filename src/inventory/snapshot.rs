//! What a network holds at one moment. Taking it changes nothing, and it outlives the lock.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::num::NonZeroUsize;

use anyhow::Result;
use serde::Serialize;

use super::network::{ConfigEntry, Network};
use crate::ipam::{Review, Tenant, Usage};
use crate::pool::{Pool, PoolSpec, RangeSet};
use crate::store::{self, Event, Role, Store};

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
    pub state: store::NetworkState,
    /// `None` if the network has no store.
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
pub struct Counts<'a> {
    /// With its index.
    pub set: Option<(usize, &'a RangeSet)>,
    pub usage: Usage,
}

impl Counts<'_> {
    pub fn size(&self) -> Option<u128> {
        self.set.map(|_| self.usage.size)
    }

    pub fn free(&self) -> Option<u128> {
        self.set.map(|_| self.usage.free())
    }
}

impl<'a> Snapshot<'a> {
    pub fn take(network: &'a Network) -> Result<Self> {
        Self::of(network, network.open(Role::Reader)?.as_mut())
    }

    /// Reads both under one lock, so that they agree.
    pub fn with_history(network: &'a Network) -> Result<(Self, Vec<Event>)> {
        let mut store = network.open(Role::Reader)?;
        let events = store.as_ref().map_or(Ok(Vec::new()), Store::history)?;
        Ok((Self::of(network, store.as_mut())?, events))
    }

    fn of(network: &'a Network, store: Option<&mut Store>) -> Result<Self> {
        let state = store
            .as_ref()
            .map(|store| store.state.clone())
            .unwrap_or_default();
        let last_pool = store.as_ref().and_then(|store| store.last_pool());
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

    pub fn attachments(&self) -> usize {
        self.review.as_ref().map_or(0, Review::staying)
    }

    /// One entry for each range set. One more follows if addresses lie in none, or none is known.
    pub fn counts(&self) -> Vec<Counts<'_>> {
        let (sets, outside) = Usage::of(&self.pool, self.tenants());
        let outside = (outside.used() > 0 || sets.is_empty()).then_some((None, outside));
        let sets = self.pool.sets().iter().enumerate().map(Some).zip(sets);
        sets.chain(outside)
            .map(|(set, usage)| Counts { set, usage })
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
