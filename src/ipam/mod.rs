//! The rules for leasing, releasing and reclaiming, shared by the plugin and the operator's
//! commands. docs/reclaim.md states them.

mod check;
mod holds;
mod lease;
mod probe;
mod refusal;
mod release;
mod review;
mod tenant;
mod usage;
mod verdict;

pub use check::{check, status};
pub use lease::{Request, lease};
pub use release::{collect_garbage, release};
pub use review::Review;
pub use tenant::Tenant;
pub use usage::Usage;
pub use verdict::{State, Verdict};

use crate::config::{Location, Settings};
use crate::node::Vantage;
use crate::pool::{Pool, PoolSpec};
use crate::store::{self, Role, Store};

/// Opens the store for a plugin call, leaving its settings for the operator's commands to find.
fn open(location: &Location, settings: &Settings) -> Result<Store, store::Error> {
    let mut store = Store::open(location, Role::Plugin, settings.lock_timeout)?;
    store.state.reclaim = Some(settings.reclaim);
    store.state.max_leases = settings.max_leases;
    Ok(store)
}

/// Describes a survey. It stands only for the addresses that were looked for and the mount namespace
/// that looked. One by STATUS does not stand for an ADD, since a pod may have been starting.
#[derive(Hash)]
struct SurveyKey<'a> {
    pool: &'a PoolSpec,
    mounts: Option<u64>,
    by_add: bool,
}

impl<'a> SurveyKey<'a> {
    fn for_add(pool: &'a Pool) -> Self {
        Self {
            pool: pool.spec(),
            mounts: Vantage::number(),
            by_add: true,
        }
    }

    fn for_status(pool: &'a Pool) -> Self {
        Self {
            by_add: false,
            ..Self::for_add(pool)
        }
    }
}

/// Adds one to a counter of the store's state.
fn count(counters: &mut std::collections::BTreeMap<String, u64>, cause: &str) {
    let counter = counters.entry(cause.to_owned()).or_default();
    *counter = counter.saturating_add(1);
}
