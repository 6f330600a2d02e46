//! The claims in the API server.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::{Result, anyhow};
use kube::core::GroupVersionKind;
use podlease_core::claims::{Claimant, returned};
use podlease_core::cni::AttachmentId;
use serde_json::{Value, json};
use tokio::time::{self, Instant};

use super::whereabouts::Whereabouts;
use crate::kubernetes::{Api, Backoff, Object, Objects, Rejection, Sighting, Version};
use crate::report::{Claim, Selector};
use crate::{kernel, text};

/// The most that a `Retry-After` keeps every pod of the node waiting.
const LONGEST_QUIET: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct StoredClaim {
    pub claim: Claim,
    pub version: Version,
    /// Whether it is held in a cluster-wide pool, and so may have entries in Whereabouts' objects.
    pub is_cluster_wide: bool,
    /// Whether it has the labels by which it is found.
    pub is_labelled: bool,
}

pub enum Found {
    Claim(Box<StoredClaim>),
    /// Its name still keeps the address taken.
    Unreadable,
    Nothing,
}

impl StoredClaim {
    /// `None` unless it is what its name says.
    pub(super) fn of(Object { mut version, spec }: Object) -> Option<Self> {
        let claim: Claim = serde_json::from_value(spec).ok()?;
        let claimant = Claimant::of_claim(&claim);
        let labels = std::mem::take(&mut version.labels);
        (claim.name() == version.name).then(|| Self {
            is_labelled: (claim.labels().iter())
                .all(|(&key, value)| labels.get(key) == Some(value)),
            is_cluster_wide: claimant
                .is_some_and(|claimant| claimant.evidence.divisions.is_empty()),
            claim,
            version,
        })
    }
}

/// As when a webhook or another version's CRD has changed what was written.
#[derive(Debug, thiserror::Error)]
#[error("the API server has stored an AddressClaim that cannot be read")]
struct Garbled;

fn as_written(object: Option<Object>) -> Result<Option<StoredClaim>> {
    Ok(object
        .map(|object| StoredClaim::of(object).ok_or(Garbled))
        .transpose()?)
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
                None if error.is::<Garbled>()
                    || Rejection::code_of(error).is_some_and(|code| code.is_client_error()) =>
                {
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
        as_written(self.claims.create(metadata(claim), json!(claim)).await?)
    }

    /// `None` if `old` has changed or gone.
    pub async fn take_over(&self, old: &StoredClaim, claim: &Claim) -> Result<Option<StoredClaim>> {
        let attachment = |claim: &Claim| claim.holder.as_ref().map(AttachmentId::of_holder);
        if attachment(&old.claim) != attachment(claim) && !self.withdraw(old).await? {
            return Ok(None);
        }
        self.replace(old, claim).await
    }

    pub async fn get(&self, name: &str) -> Result<Found> {
        Ok(
            match self.claims.get(None, name).await?.map(StoredClaim::of) {
                Some(Some(stored)) => Found::Claim(stored.into()),
                Some(None) => Found::Unreadable,
                None => Found::Nothing,
            },
        )
    }

    pub async fn is_unchanged(&self, stored: &StoredClaim) -> Result<bool> {
        let (found, version) = (
            self.get(&stored.version.name).await?,
            &stored.version.resource_version,
        );
        Ok(matches!(found, Found::Claim(now) if now.version.resource_version == *version))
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
        let named = |object: Object| {
            let (name, stored) = (object.version.name.clone(), StoredClaim::of(object));
            if stored.is_none() {
                text::log(format_args!(
                    "AddressClaim {name} cannot be read, so only you can delete it"
                ));
            }
            (name, stored)
        };
        self.claims
            .follow(label, |sighting| see(sighting.map(named)))
            .await;
    }

    /// Deletes it, or marks it as free. Tells `false` if it has changed or gone.
    pub async fn give_back(&self, stored: &StoredClaim) -> Result<bool> {
        if !self.withdraw(stored).await? {
            return Ok(false);
        }
        match returned(&stored.claim, kernel::now()) {
            Some(free) => Ok(self.replace(stored, &free).await?.is_some()),
            None => self.claims.delete(&stored.version).await,
        }
    }

    /// Removes its entries from Whereabouts' objects. Tells `false` if it is seen to have changed.
    async fn withdraw(&self, stored: &StoredClaim) -> Result<bool> {
        if !stored.is_cluster_wide {
            return Ok(true);
        }
        let pools = self
            .whereabouts
            .pools_of(&stored.claim.network_name)
            .await?;
        if pools.may_have(stored.claim.address) {
            // The entries may by now be those of a later ADD of the same attachment.
            if !self.is_unchanged(stored).await? {
                return Ok(false);
            }
            self.whereabouts.withdraw(&pools, &stored.claim).await?;
        }
        Ok(true)
    }

    async fn replace(&self, old: &StoredClaim, claim: &Claim) -> Result<Option<StoredClaim>> {
        as_written(
            self.claims
                .replace(&old.version, metadata(claim), json!(claim))
                .await?,
        )
    }
}

fn metadata(claim: &Claim) -> Value {
    json!({"name": claim.name(), "labels": claim.labels()})
}
