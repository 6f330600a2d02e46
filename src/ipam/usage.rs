//! How full a range set is.

use std::num::NonZeroUsize;

use super::review::{Review, Tenant};
use super::verdict::State;
use crate::pool::Pool;
use crate::store::Holder;

/// Counts of the addresses that one set offers.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub size: u128,
    /// Those with a lease file, by state.
    pub live: usize,
    pub stale: usize,
    pub unknown: usize,
    /// Those kept back with no lease file.
    pub held: usize,
    /// The stale ones, and the held ones that an ADD would take as a last resort.
    obtainable: usize,
}

impl Usage {
    pub fn used(&self) -> usize {
        self.live + self.stale + self.unknown + self.held
    }

    pub fn free(&self) -> u128 {
        self.size.saturating_sub(self.used() as u128)
    }

    /// Whether an ADD would be refused.
    pub fn is_exhausted(&self) -> bool {
        self.free() == 0 && self.obtainable == 0
    }
}

impl Review {
    /// One entry for each of `pool`'s sets.
    pub fn usage(&self, pool: &Pool) -> Vec<Usage> {
        let sizes = pool.sets().iter().map(|set| set.size());
        let mut sets: Vec<_> = sizes
            .map(|size| Usage {
                size,
                ..Usage::default()
            })
            .collect();
        for tenant in &self.tenants {
            let is_neighbour = matches!(tenant.record.holder, Holder::Neighbour { .. });
            for claim in &tenant.record.claims {
                let Some(usage) = pool.set_offering(claim.address).map(|set| &mut sets[set]) else {
                    continue;
                };
                usage.obtainable += usize::from(tenant.is_reclaimable() || is_neighbour);
                *match tenant.state() {
                    _ if claim.file.is_none() && tenant.record.is_noted() => &mut usage.held,
                    State::Live => &mut usage.live,
                    State::Stale => &mut usage.stale,
                    State::Unknown => &mut usage.unknown,
                } += 1;
            }
        }
        sets
    }

    pub fn attachments(&self) -> impl Iterator<Item = &Tenant> {
        self.tenants
            .iter()
            .filter(|tenant| tenant.record.owner().is_some())
    }

    /// Whether `maxLeases` would refuse an ADD.
    pub fn is_at_limit(&self, max_leases: NonZeroUsize) -> bool {
        self.attachments()
            .filter(|tenant| !tenant.is_reclaimable())
            .count()
            >= max_leases.get()
    }
}
