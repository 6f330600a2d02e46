//! The claims in the API server.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::{Result, anyhow};
use kube::core::GroupVersionKind;
use podlease_core::claims::{Claimant, returned};
use serde_json::{Value, json};
use tokio::time::{self, Instant};

use super::whereabouts::Whereabouts;
use crate::kernel;
use crate::kubernetes::{Api, Backoff, Object, Objects, Rejection, Sighting, Version};
use crate::report::{Claim, Selector};

/// The most that a `Retry-After` keeps every pod of the node waiting.
const LONGEST_QUIET: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct StoredClaim {
    pub claim: Claim,
    pub version: Version,
    /// Whether it is held in a cluster-wide pool, and so may have entries in Whereabouts' objects.
    pub is_cluster_wide: bool,
}

impl StoredClaim {
    /// `None` unless it is what its name says. Its name still keeps the address taken.
    fn of(Object { version, spec }: Object) -> Option<Self> {
        let claim: Claim = serde_json::from_value(spec).ok()?;
        let claimant = Claimant::of_claim(&claim);
        (claim.name() == version.name).then(|| Self {
            is_cluster_wide: claimant
                .is_some_and(|claimant| claimant.evidence.divisions.is_empty()),
            claim,
            version,
        })
    }
}

pub struct Registry<'a> {
    claims: Objects,
    pub whereabouts: Whereabouts<'a>,
    /// The server has asked for no request before then.
    quiet_until: Cell<Instant>,
    /// Why the last try failed, if it did.
    trouble: RefCell<Option<String>>,
}

impl<'a> Registry<'a> {
    pub fn new(api: &'a Api) -> Self {
        let kind = GroupVersionKind::gvk("podlease.io", "v1", "AddressClaim");
        Self {
            claims: api.objects(kind, "read and write addressclaims"),
            whereabouts: Whereabouts::new(api),
            quiet_until: Cell::new(Instant::now()),
            trouble: RefCell::default(),
        }
    }

    /// Tries `work` again for as long as the server is away or busy. The caller sets the limit.
    pub async fn persist<T>(&self, mut work: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        let mut backoff = Backoff::for_claims();
        loop {
            while Instant::now() < self.quiet_until.get() {
                time::sleep_until(self.quiet_until.get()).await;
            }
            let outcome = work().await;
            self.trouble
                .replace(outcome.as_ref().err().map(|error| format!("{error:#}")));
            let Err(error) = &outcome else {
                return outcome;
            };
            match Rejection::pause_asked_by(error) {
                Some(pause) => self
                    .quiet_until
                    .set(Instant::now() + pause.min(LONGEST_QUIET)),
                None if Rejection::code_of(error).is_some_and(|code| code.is_client_error()) => {
                    return outcome;
                }
                None => {}
            }
            backoff.wait_after(error).await;
        }
    }

    pub async fn persist_for<T>(
        &self,
        limit: Duration,
        work: impl AsyncFnMut() -> Result<T>,
    ) -> Result<T> {
        let outcome = time::timeout(limit, self.persist(work)).await;
        outcome.unwrap_or_else(|_| Err(anyhow!(self.why_late())))
    }

    pub fn why_late(&self) -> String {
        let trouble = self.trouble.borrow().clone();
        trouble.unwrap_or_else(|| "the API server did not answer in time".to_owned())
    }

    /// `None` if there is a claim of that name.
    pub async fn create(&self, claim: &Claim) -> Result<Option<StoredClaim>> {
        let created = self.claims.create(metadata(claim), json!(claim)).await?;
        Ok(created.and_then(StoredClaim::of))
    }

    /// `None` if `old` has changed or gone.
    pub async fn replace(&self, old: &StoredClaim, claim: &Claim) -> Result<Option<StoredClaim>> {
        let replaced = self
            .claims
            .replace(&old.version, metadata(claim), json!(claim))
            .await?;
        Ok(replaced.and_then(StoredClaim::of))
    }

    /// `Some(None)` if there is one that cannot be read.
    pub async fn get(&self, name: &str) -> Result<Option<Option<StoredClaim>>> {
        Ok(self.claims.get(None, name).await?.map(StoredClaim::of))
    }

    pub async fn each(
        &self,
        label: Selector<'_>,
        mut visit: impl FnMut(StoredClaim),
    ) -> Result<()> {
        let visit = |object| StoredClaim::of(object).into_iter().for_each(&mut visit);
        self.claims.each(&label.to_string(), visit).await
    }

    /// Never returns. Each claim comes with its name.
    pub async fn follow(
        &self,
        label: Option<String>,
        mut see: impl FnMut(Sighting<(String, Option<StoredClaim>)>),
    ) {
        let named = |object: Object| (object.version.name.clone(), StoredClaim::of(object));
        self.claims
            .follow(label, |sighting| see(sighting.map(named)))
            .await;
    }

    /// Deletes it, or marks it as free. Tells `false` if it has changed or gone.
    pub async fn give_back(&self, stored: &StoredClaim) -> Result<bool> {
        if stored.is_cluster_wide {
            let Claim {
                network_name,
                address,
                ..
            } = &stored.claim;
            let pools = self.whereabouts.pools_of(network_name).await?;
            if pools.may_have(*address) {
                // The entries may by now be those of a later claim.
                let now = self.get(&stored.version.name).await?.flatten();
                if now.is_none_or(|now| {
                    now.version.resource_version != stored.version.resource_version
                }) {
                    return Ok(false);
                }
                self.whereabouts.withdraw(&pools, &stored.claim).await?;
            }
        }
        match returned(&stored.claim, kernel::now()) {
            Some(free) => Ok(self.replace(stored, &free).await?.is_some()),
            None => self.claims.delete(&stored.version).await,
        }
    }
}

fn metadata(claim: &Claim) -> Value {
    json!({"name": claim.name(), "labels": claim.labels()})
}
