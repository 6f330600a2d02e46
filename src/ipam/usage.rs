//! How full a range set is.

use super::tenant::Tenant;
use super::verdict::State;
use crate::pool::{Pool, RangeSet};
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

    /// One entry for each of `pool`'s sets, and one for the addresses that no set offers.
    pub fn of(pool: &Pool, tenants: &[Tenant]) -> (Vec<Self>, Self) {
        let empty = |set: &RangeSet| Self {
            size: set.size(),
            ..Self::default()
        };
        let mut sets: Vec<_> = pool.sets().iter().map(empty).collect();
        let mut outside = Self::default();
        for tenant in tenants {
            let is_neighbour = matches!(tenant.record.holder, Holder::Neighbour { .. });
            for claim in &tenant.record.claims {
                let usage = pool
                    .set_offering(claim.address)
                    .map_or(&mut outside, |set| &mut sets[set]);
                usage.obtainable += usize::from(tenant.is_reclaimable() || is_neighbour);
                *match tenant.state() {
                    _ if claim.file.is_none() && tenant.record.is_noted() => &mut usage.held,
                    State::Live => &mut usage.live,
                    State::Stale => &mut usage.stale,
                    State::Unknown => &mut usage.unknown,
                } += 1;
            }
        }
        (sets, outside)
    }
}
