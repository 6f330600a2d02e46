//! Copying a store's ledger without keeping its lock, so that no reader can delay an ADD or a DEL.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Network;
use crate::facts::{Caller, Event, Ledger, RefusedAdd};
use crate::pool::PoolSpec;
use crate::store::{NetworkState, Role, Stamp, Store};

/// After so many copies that a change has overlapped, the last one will do. An address that was
/// being leased or released just then may show as unknown or as held.
const ATTEMPTS: usize = 5;

#[derive(Default)]
pub struct StoreContents {
    pub ledger: Ledger,
    pub caller: Caller,
    pub state: NetworkState,
    pub failed_adds: BTreeMap<String, u64>,
    pub refused_adds: Vec<RefusedAdd>,
    pub last_pool: Option<PoolSpec>,
    pub history: Vec<Event>,
    /// The store's directories, as they were when the copying began.
    found: Option<Stamp>,
}

impl StoreContents {
    /// `None` if the network has no store. `earlier` is kept if the store has not changed since.
    pub fn of(
        network: &Network,
        with_history: bool,
        earlier: Option<Self>,
    ) -> Result<Option<Self>> {
        let mut copy = earlier;
        for _ in 0..ATTEMPTS {
            let Some(store) = network.open(Role::Reader)? else {
                return Ok(None);
            };
            if copy.as_ref().is_some_and(|it| it.found == store.found()) {
                break;
            }
            copy = Some(Self::read(store, with_history)?);
        }
        Ok(copy)
    }

    fn read(mut store: Store, with_history: bool) -> Result<Self> {
        let caller = store.caller(true);
        let entries = store.read_entries(&caller)?;
        Ok(Self {
            ledger: store.ledger(entries, None),
            caller,
            failed_adds: store.failed_adds(),
            refused_adds: store.refused_adds(),
            last_pool: store.last_pool(),
            history: if with_history {
                store.history()?
            } else {
                Vec::new()
            },
            found: store.found(),
            state: store.state,
        })
    }
}
