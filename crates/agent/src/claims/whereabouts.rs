//! Living beside Whereabouts. While one of its IPPools has a claim's address, the claim is entered there
//! and has a reservation, so that neither program gives the other's addresses.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use http::StatusCode;
use ipnet::IpNet;
use kube::core::GroupVersionKind;
use podlease_audit::whereabouts::{Allocation, GROUP, IpPool, PoolName, VERSION, reservation_name};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Mutex, Notify};

use crate::kubernetes::{Api, Mirror, Object, Objects, Rejection, Sighting, Version};
use crate::report::{AddressSpace, Claim};

/// For so long, the ADDs of a burst go by one finding that Whereabouts is not installed.
const ABSENCE_HOLDS: Duration = Duration::from_secs(1);

pub struct Whereabouts<'a> {
    api: &'a Api,
    pools: Objects,
    reservations: Objects,
    names: RefCell<Mirror<Version>>,
    /// It is notified once the IPPools are needed, and exist as a kind.
    is_installed: Notify,
    found_absent: Cell<Option<Instant>>,
    /// This node's writers would only spoil each other's versions.
    writing: Mutex<()>,
}

/// The IPPools that may be of one address space, by their names.
#[derive(Default)]
pub struct Pools {
    candidates: Vec<Candidate>,
    /// Who has each address, in the pools that have been read.
    pub holders: BTreeMap<IpAddr, String>,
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
            found_absent: Cell::new(None),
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
        let mut consider = |version: &Version| {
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
        } else if self
            .found_absent
            .get()
            .is_none_or(|then| then.elapsed() > ABSENCE_HOLDS)
        {
            match self
                .pools
                .each_name(|object| consider(&object.version))
                .await
            {
                Ok(()) => self.is_installed.notify_one(),
                Err(error) if Rejection::code_of(&error) == Some(StatusCode::NOT_FOUND) => {
                    self.found_absent.set(Some(Instant::now()));
                }
                Err(error) => return Err(error.context("cannot list Whereabouts' IPPools")),
            }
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
                // Whoever gets the claim takes over an entry that podlease has left.
                let theirs = pool.entries().filter(|(_, entry)| !entry.is_podleases());
                (pools.holders).extend(theirs.map(|(address, entry)| (address, holder_of(entry))));
            }
            (candidate.is_read, has_read) = (true, true);
        }
        Ok(has_read)
    }

    /// Gives who has the address, if Whereabouts has given it out.
    pub async fn enter(&self, pools: &Pools, claim: &Claim) -> Result<Option<String>> {
        let own = allocation_of(claim);
        for candidate in pools.with(claim.address) {
            let entering = |found: Option<&Allocation>| match found {
                Some(found) if !found.is_podleases() || *found == own => None,
                _ => Some(json!(own)),
            };
            let Some((pool, found)) = self
                .change_entry(candidate, claim.address, entering)
                .await?
            else {
                continue;
            };
            let theirs = match found.filter(|found| !found.is_podleases()) {
                None => self.reserve(&pool, claim).await?,
                theirs => theirs,
            };
            if let Some(theirs) = theirs {
                return Ok(Some(holder_of(&theirs)));
            }
        }
        Ok(None)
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
            let removing =
                |found: Option<&Allocation>| (found == Some(&own)).then_some(Value::Null);
            self.change_entry(candidate, claim.address, removing)
                .await?;
        }
        Ok(())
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

    /// `change` gives the entry's new value, if it needs one. Gives the pool, and the entry as it was.
    async fn change_entry(
        &self,
        candidate: &Candidate,
        address: IpAddr,
        change: impl Fn(Option<&Allocation>) -> Option<Value>,
    ) -> Result<Option<(Version, Option<Allocation>)>> {
        let _alone = self.writing.lock().await;
        while let Some((version, pool)) = self.read(candidate).await? {
            let (Some(key), found) = (pool.key_of(address), pool.allocation_of(address)) else {
                break;
            };
            if let Some(entry) = change(found)
                && !self
                    .pools
                    .merge(&version, json!({"allocations": {key: entry}}))
                    .await?
            {
                continue;
            }
            return Ok(Some((version, found.cloned())));
        }
        Ok(None)
    }

    /// Whereabouts may give an address for which it has made only the reservation. Gives that one.
    async fn reserve(&self, pool: &Version, claim: &Claim) -> Result<Option<Allocation>> {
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
            let Some(found) = self
                .reservations
                .get(pool.namespace.as_deref(), &name)
                .await?
            else {
                continue;
            };
            match Allocation::deserialize(&found.spec)? {
                theirs if !theirs.is_podleases() => return Ok(Some(theirs)),
                earlier if earlier == own => break,
                _ => _ = self.reservations.delete(&found.version).await?,
            }
        }
        Ok(None)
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

fn holder_of(allocation: &Allocation) -> String {
    format!("pod {}, through Whereabouts", allocation.podref)
}
