//! How full a cluster-wide range is, by its claims.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{AddressSpace, Claim, ClaimRange};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterPool {
    pub network_name: AddressSpace,
    #[serde(flatten)]
    pub range: ClaimRange,
    /// The addresses that have a holder.
    pub used: usize,
    /// The free addresses that are kept for a pod that may come back.
    pub kept: usize,
    pub nodes: usize,
}

impl ClusterPool {
    /// Older claims name a range as it was before it was widened, which is then left out.
    pub fn all_of<'a>(claims: impl IntoIterator<Item = &'a Claim>) -> Vec<Self> {
        let mut by_space = BTreeMap::<_, Vec<_>>::new();
        for claim in claims {
            by_space.entry(&claim.network_name).or_default().push(claim);
        }
        let mut pools = Vec::new();
        for (space, mut claims) in by_space {
            // A free claim is dated from its return, and so is no news of its range.
            claims.sort_by_key(|claim| Reverse((claim.holder.is_some(), claim.since)));
            let mut ranges = BTreeSet::<ClaimRange>::new();
            for range in claims.iter().filter_map(|claim| claim.range) {
                let covers =
                    |newer: &ClaimRange| newer.contains(range.first) && newer.contains(range.last);
                if !ranges.iter().any(covers) {
                    ranges.insert(range);
                }
            }
            claims.sort_by_key(|claim| claim.address);
            pools.extend(
                ranges
                    .into_iter()
                    .map(|range| Self::of(space, range, &claims)),
            );
        }
        pools
    }

    /// `claims` are in the order of their addresses.
    fn of(space: &AddressSpace, range: ClaimRange, claims: &[&Claim]) -> Self {
        let from = claims.partition_point(|claim| claim.address < range.first);
        let inside = claims[from..]
            .iter()
            .take_while(|claim| claim.address <= range.last);
        let (mut used, mut kept, mut nodes) = (0, 0, BTreeSet::new());
        for claim in inside {
            *if claim.holder.is_some() {
                &mut used
            } else {
                &mut kept
            } += 1;
            nodes.extend(claim.holder.as_ref().map(|holder| &holder.node));
        }
        Self {
            network_name: space.clone(),
            range,
            used,
            kept,
            nodes: nodes.len(),
        }
    }
}
