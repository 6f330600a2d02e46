//! Living beside Whereabouts. While one of its IPPools has a claim's address, the claim is entered there
//! and has a reservation, so that neither program gives the other's addresses.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use http::StatusCode;
use ipnet::IpNet;
use kube::core::GroupVersionKind;
use podlease_audit::whereabouts::{Allocation, GROUP, IpPool, PoolName, VERSION, reservation_name};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::{Mutex, Notify};

use crate::kubernetes::{Api, Mirror, Object, Objects, Rejection, Sighting, Version};
use crate::report::{AddressSpace, Claim};

/// For so long, the ADDs of a burst go by one list of the IPPools.
const LIST_HOLDS: Duration = Duration::from_secs(1);

pub struct Whereabouts<'a> {
    api: &'a Api,
    pools: Objects,
    reservations: Objects,
    names: RefCell<Mirror<Version>>,
    /// It is notified once the IPPools are needed, and exist as a kind.
    is_installed: Notify,
    /// For when there is no watch, as where Whereabouts is not installed.
    last_list: Mutex<Option<(Instant, Vec<Version>)>>,
    /// This node's writers would only spoil each other's versions. So one writes at a time, and takes
    /// the changes of all who wait.
    writing: Mutex<()>,
    waiting: RefCell<Vec<Weak<Change>>>,
}

/// Of one entry of one IPPool.
struct Change {
    pool_uid: String,
    address: IpAddr,
    own: Allocation,
    is_removal: bool,
    /// The pool and the entry as they were, or `None` if the pool does not have the address.
    outcome: OnceCell<Option<(Version, Option<Allocation>)>>,
}

/// The IPPools that may be of one address space, by their names.
#[derive(Default)]
pub struct Pools {
    candidates: Vec<Candidate>,
    /// Who has each address, in the pools that have been read.
    pub holders: BTreeMap<IpAddr, Holder>,
}

/// Who has an address by Whereabouts' objects.
pub struct Holder(Allocation);

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0.podref {
            "" => f.write_str("an entry of Whereabouts' that names no pod"),
            pod => write!(f, "pod {pod}, through Whereabouts"),
        }
    }
}

struct Candidate {
    version: Version,
    range: IpNet,
    node: Option<String>,
    is_read: bool,
}

impl Pools {
    pub fn may_have(&self, address: IpAddr) -> bool {
        self.with(address).next().is_some()
    }

    pub fn uids_with(&self, address: IpAddr) -> Vec<String> {
        self.with(address)
            .map(|pool| pool.version.uid.clone())
            .collect()
    }

    fn with(&self, address: IpAddr) -> impl Iterator<Item = &Candidate> {
        (self.candidates.iter()).filter(move |pool| pool.range.contains(&address))
    }
}

impl<'a> Whereabouts<'a> {
    pub fn new(api: &'a Api) -> Self {
        let objects =
            |kind, permission| api.objects(GroupVersionKind::gvk(GROUP, VERSION, kind), permission);
        Self {
            api,
            pools: objects("IPPool", "read and patch ippools"),
            reservations: objects(
                "OverlappingRangeIPReservation",
                "read and write overlappingrangeipreservations",
            ),
            names: RefCell::default(),
            is_installed: Notify::new(),
            last_list: Mutex::default(),
            waiting: RefCell::default(),
            writing: Mutex::default(),
        }
    }

    /// Never returns. `on_new_pool` may be called for an old one too.
    pub async fn follow(&self, on_new_pool: impl Fn()) {
        self.is_installed.notified().await;
        let named = |Object { version, .. }| (version.uid.clone(), Some(version));
        let see = |sighting: Sighting<Object>| {
            let mut names = self.names.borrow_mut();
            let known = (names.is_current(), names.by_name.len());
            names.note(sighting.map(named));
            if known != (names.is_current(), names.by_name.len()) {
                on_new_pool();
            }
        };
        self.pools.follow_names(see).await;
    }

    /// Whether [`Self::pools_of`] needs no request.
    pub fn is_followed(&self) -> bool {
        self.names.borrow().is_current()
    }

    pub async fn pools_of(&self, space: &AddressSpace) -> Result<Pools> {
        let mut candidates = Vec::new();
        let consider = |version: &Version| {
            for PoolName { range, node } in PoolName::readings(&version.name, space) {
                candidates.push(Candidate {
                    version: version.clone(),
                    range,
                    node: node.map(str::to_owned),
                    is_read: false,
                });
            }
        };
        if self.is_followed() {
            self.names.borrow().by_name.values().for_each(consider);
        } else {
            let mut last = self.last_list.lock().await;
            if last
                .as_ref()
                .is_none_or(|(then, _)| then.elapsed() > LIST_HOLDS)
            {
                let listed = self.list().await?;
                *last = Some((Instant::now(), listed));
            }
            last.iter().flat_map(|(_, all)| all).for_each(consider);
        }
        let holders = BTreeMap::new();
        Ok(Pools {
            candidates,
            holders,
        })
    }

    /// Reads those that have `address`. Tells whether there was one that had not been read.
    pub async fn read_for(&self, pools: &mut Pools, address: IpAddr) -> Result<bool> {
        let mut has_read = false;
        let is_unread = |pool: &&mut Candidate| !pool.is_read && pool.range.contains(&address);
        for candidate in pools.candidates.iter_mut().filter(is_unread) {
            if let Some((_, pool)) = self.read(candidate).await? {
                let holders = pool
                    .entries()
                    .map(|(address, entry)| (address, Holder(entry.clone())));
                pools.holders.extend(holders);
            }
            (candidate.is_read, has_read) = (true, true);
        }
        Ok(has_read)
    }

    /// Any other entry stays, even one with no podref, by which an operator may have reserved the address.
    pub async fn enter(&self, pools: &Pools, claim: &Claim) -> Result<Result<(), Holder>> {
        let own = allocation_of(claim);
        for candidate in pools.with(claim.address) {
            let Some((pool, found)) = self
                .apply(candidate, Change::of(candidate, claim, false))
                .await?
            else {
                continue;
            };
            let holder = match found.filter(|found| *found != own) {
                Some(theirs) => theirs,
                None => self.reserve(&pool, claim).await?,
            };
            if holder != own {
                return Ok(Err(Holder(holder)));
            }
        }
        Ok(Ok(()))
    }

    /// Removes what [`Self::enter`] has written, and nothing else.
    pub async fn withdraw(&self, pools: &Pools, claim: &Claim) -> Result<()> {
        let (own, name) = (
            allocation_of(claim),
            reservation_name(&claim.network_name, claim.address),
        );
        for candidate in pools.with(claim.address) {
            let namespace = candidate.version.namespace.as_deref();
            while let Some(found) = self.reservations.get(namespace, &name).await? {
                let is_own = Allocation::deserialize(&found.spec).is_ok_and(|found| found == own);
                if !is_own || self.reservations.delete(&found.version).await? {
                    break;
                }
            }
            self.apply(candidate, Change::of(candidate, claim, true))
                .await?;
        }
        Ok(())
    }

    async fn list(&self) -> Result<Vec<Version>> {
        let mut all = Vec::new();
        match self
            .pools
            .each_name(|object| all.push(object.version))
            .await
        {
            Ok(()) => self.is_installed.notify_one(),
            Err(error) if Rejection::code_of(&error) == Some(StatusCode::NOT_FOUND) => {}
            Err(error) => return Err(error.context("cannot list Whereabouts' IPPools")),
        }
        Ok(all)
    }

    /// `None` if it is gone, or is not what its name suggests.
    async fn read(&self, candidate: &Candidate) -> Result<Option<(Version, IpPool)>> {
        if let Some(node) = &candidate.node
            && self.api.node(node).await?.is_none()
        {
            return Ok(None);
        }
        let Version {
            name, namespace, ..
        } = &candidate.version;
        let Some(Object { version, spec }) = self.pools.get(namespace.as_deref(), name).await?
        else {
            return Ok(None);
        };
        let pool =
            IpPool::deserialize(spec).with_context(|| format!("cannot read IPPool {name}"))?;
        Ok((pool.range.trunc() == candidate.range.trunc()).then_some((version, pool)))
    }

    /// Gives the change's outcome.
    async fn apply(
        &self,
        candidate: &Candidate,
        change: Rc<Change>,
    ) -> Result<Option<(Version, Option<Allocation>)>> {
        self.waiting.borrow_mut().push(Rc::downgrade(&change));
        let _alone = self.writing.lock().await;
        loop {
            if let Some(outcome) = change.outcome.get() {
                return Ok(outcome.clone());
            }
            let Some((version, pool)) = self.read(candidate).await? else {
                return Ok(None);
            };
            self.waiting
                .borrow_mut()
                .retain(|other| other.strong_count() > 0);
            let mut batch = Vec::from_iter(self.waiting.borrow().iter().filter_map(Weak::upgrade));
            batch
                .retain(|other| other.pool_uid == change.pool_uid && other.outcome.get().is_none());
            let entries = Map::from_iter(batch.iter().filter_map(|other| other.entry_in(&pool)));
            if entries.is_empty()
                || self
                    .pools
                    .merge(&version, json!({"allocations": entries}))
                    .await?
            {
                for other in batch {
                    let found = pool.allocation_of(other.address).cloned();
                    let _ = other
                        .outcome
                        .set(pool.key_of(other.address).map(|_| (version.clone(), found)));
                }
            }
        }
    }

    /// Whereabouts may give an address for which it has made only the reservation. Gives the one that
    /// stands afterwards.
    async fn reserve(&self, pool: &Version, claim: &Claim) -> Result<Allocation> {
        let (own, name) = (
            allocation_of(claim),
            reservation_name(&claim.network_name, claim.address),
        );
        // It goes with the pool, after which nobody would look for it.
        let owner = json!({"apiVersion": format!("{GROUP}/{VERSION}"), "kind": "IPPool", "name": pool.name, "uid": pool.uid});
        let metadata =
            json!({"name": name, "namespace": pool.namespace, "ownerReferences": [owner]});
        let spec = json!({"containerid": own.id, "podref": own.podref, "ifname": own.ifname});
        while self
            .reservations
            .create(metadata.clone(), spec.clone())
            .await?
            .is_none()
        {
            if let Some(found) = self
                .reservations
                .get(pool.namespace.as_deref(), &name)
                .await?
            {
                return Ok(Allocation::deserialize(&found.spec)?);
            }
        }
        Ok(own)
    }
}

impl Change {
    fn of(pool: &Candidate, claim: &Claim, is_removal: bool) -> Rc<Self> {
        Rc::new(Self {
            pool_uid: pool.version.uid.clone(),
            address: claim.address,
            own: allocation_of(claim),
            is_removal,
            outcome: OnceCell::new(),
        })
    }

    /// Its part of a merge patch, if `pool` needs one.
    fn entry_in(&self, pool: &IpPool) -> Option<(String, Value)> {
        let value = match (pool.allocation_of(self.address), self.is_removal) {
            (None, false) => json!(self.own),
            (Some(found), true) if *found == self.own => Value::Null,
            _ => return None,
        };
        Some((pool.key_of(self.address)?, value))
    }
}

fn allocation_of(claim: &Claim) -> Allocation {
    let of_holder = claim.holder.as_ref().map(|holder| Allocation {
        id: holder.container_id.clone(),
        podref: String::new(),
        ifname: holder.interface.clone(),
    });
    of_holder.unwrap_or_default()
}
