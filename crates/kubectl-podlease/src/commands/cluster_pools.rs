//! How full each cluster-wide pool is, for `status`.

use std::collections::BTreeSet;
use std::net::IpAddr;

use anyhow::Result;
use podlease_audit::whereabouts::Allocation;
use podlease_report::{Claim, ClusterPool};
use podlease_text::{Screen, Table, count};
use serde::Serialize;

use super::NetworkFlag;
use crate::Outcome;
use crate::cluster::claims::Unreadable;
use crate::cluster::whereabouts::{IpPools, StoredPool};
use crate::cluster::{Cluster, claims};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// Its `used` includes the entries of IPPools, and the claims that cannot be read.
    #[serde(flatten)]
    pool: ClusterPool,
    /// The names of the configs through which its addresses are held.
    networks: BTreeSet<String>,
    /// This and the rest are `None` if Whereabouts' objects cannot be read.
    free: Option<usize>,
    ip_pools: Option<Vec<Sharer>>,
}

/// An IPPool that overlaps the range.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Sharer {
    name: String,
    /// Those of its entries that are not podlease's, in the range or outside it.
    whereabouts_entries: usize,
}

#[derive(Default)]
pub struct Pools {
    /// `None` if the claims are unknown.
    pub rows: Option<Vec<Row>>,
    unreadable: Unreadable,
    failure: Option<anyhow::Error>,
}

impl Pools {
    pub fn read(cluster: &Cluster, network: &NetworkFlag) -> Self {
        let mut claims = Vec::new();
        let unreadable = match cluster.each_claim(|stored| claims.push(stored.claim)) {
            Ok(unreadable) => unreadable,
            Err(error) => {
                return Self {
                    failure: Some(error),
                    ..Self::default()
                };
            }
        };
        let pools = ClusterPool::all_of(&claims);
        let ip_pools: Result<_> = (!pools.is_empty()).then(|| cluster.ip_pools()).transpose();
        Self::of(pools, claims, unreadable, ip_pools, network)
    }

    pub fn of(
        pools: Vec<ClusterPool>,
        mut claims: Vec<Claim>,
        unreadable: Unreadable,
        ip_pools: Result<Option<IpPools>>,
        network: &NetworkFlag,
    ) -> Self {
        let known = ip_pools.as_ref().ok().and_then(Option::as_ref);
        claims.sort_unstable_by(|a, b| {
            (&a.network_name, a.address).cmp(&(&b.network_name, b.address))
        });
        let mut rows = Vec::from_iter(
            pools
                .into_iter()
                .map(|pool| Row::of(pool, &claims, &unreadable, known)),
        );
        rows.retain(|row| {
            network
                .network
                .as_ref()
                .is_none_or(|name| row.networks.contains(name))
        });
        Self {
            rows: Some(rows),
            unreadable,
            failure: ip_pools.err(),
        }
    }

    /// Empty if there are none.
    pub fn text(&self, screen: Screen) -> String {
        let Some(rows) = self.rows.as_ref().filter(|rows| !rows.is_empty()) else {
            return String::new();
        };
        let mut table = Table::new([
            "CLUSTER-WIDE RANGE",
            "NETWORK_NAME",
            "NETWORKS",
            "SIZE",
            "USED",
            "KEPT",
            "FREE",
            "NODES",
        ]);
        let mut remarks = String::new();
        for Row {
            pool,
            networks,
            free,
            ip_pools,
        } in rows
        {
            let networks = Vec::from_iter(networks.iter().map(String::as_str)).join(",");
            let [name, networks] = [pool.network_name.as_str(), &networks]
                .map(|cell| if cell.is_empty() { "-" } else { cell });
            // A claim records the size only up to this.
            let or_more = if pool.range.size == u32::MAX { "+" } else { "" };
            let size = format!("{}{or_more}", pool.range.size);
            let free = free.map_or("?".to_owned(), |free| format!("{free}{or_more}"));
            table.row([
                &pool.range,
                &name,
                &networks,
                &size,
                &pool.used,
                &pool.kept,
                &free,
                &pool.nodes,
            ]);
            for Sharer {
                name,
                whereabouts_entries,
            } in ip_pools.iter().flatten()
            {
                remarks += &screen.prose(match *whereabouts_entries {
                    0 => format!("IPPool {name} has only podlease's entries, so it is safe to delete once no config has the type whereabouts."),
                    entries => format!("IPPool {name} shares {}, and has {} that Whereabouts gave out or someone reserved.", pool.range, count(entries, "address")),
                });
            }
        }
        table.on(screen) + &remarks
    }

    /// Says on stderr what is unknown.
    pub fn conclude(&self) -> Outcome {
        self.failure
            .as_ref()
            .map_or(Outcome::Fine, claims::warn_of_unknown)
            .max(self.unreadable.outcome())
    }
}

impl Row {
    /// `claims` are in the order of their address spaces and addresses.
    fn of(
        mut pool: ClusterPool,
        claims: &[Claim],
        unreadable: &Unreadable,
        ip_pools: Option<&IpPools>,
    ) -> Self {
        let (space, range) = (&pool.network_name, pool.range);
        let from = claims
            .partition_point(|claim| (&claim.network_name, claim.address) < (space, range.first));
        let inside = (claims[from..].iter())
            .take_while(|claim| claim.network_name == *space && claim.address <= range.last);
        let entered = ip_pools
            .into_iter()
            .flat_map(|known| known.holders(space, range).into_keys());
        let mut theirs = BTreeSet::from_iter(entered);
        theirs.extend(
            unreadable
                .within(space, range)
                .iter()
                .map(|&(address, _)| address),
        );
        let mut networks = BTreeSet::new();
        for claim in inside {
            match &claim.holder {
                Some(holder) => {
                    theirs.remove(&claim.address);
                    networks.insert(holder.network.clone());
                }
                None => pool.kept -= usize::from(theirs.contains(&claim.address)),
            }
        }
        pool.used += theirs.len();
        let is_podleases = |address: IpAddr, entry: &Allocation| {
            let found = claims.binary_search_by(|claim| {
                (&claim.network_name, claim.address).cmp(&(space, address))
            });
            found.is_ok_and(|at| entry.mirrors(&claims[at]))
        };
        let sharer = |stored: &StoredPool| Sharer {
            name: stored.name(),
            whereabouts_entries: (stored.spec.entries())
                .filter(|&(address, entry)| !is_podleases(address, entry))
                .count(),
        };
        Self {
            networks,
            free: ip_pools.map(|_| (range.size as usize).saturating_sub(pool.used + pool.kept)),
            ip_pools: ip_pools.map(|known| {
                known
                    .overlapping(space, range)
                    .into_iter()
                    .map(sharer)
                    .collect()
            }),
            pool,
        }
    }
}
