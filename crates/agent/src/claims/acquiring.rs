//! Getting the claim for one address.

use anyhow::Result;
use podlease_core::claims::{Claimant, Contest};

use super::registry::{Found, StoredClaim};
use super::whereabouts::Pools;
use super::{Claims, key_of};
use crate::report::Claim;

/// How much is known of an address that is tried.
pub enum Lead {
    /// It may be free. If it is not, another will do, and nobody need read who has it.
    Guess,
    Needed,
    Found(Box<StoredClaim>),
}

pub enum Acquired {
    Won(Box<StoredClaim>),
    /// A later ADD of the same attachment has it.
    Overtaken,
    /// With who has it.
    Lost(String),
}

impl Claims<'_> {
    /// Claims the address, and enters it in those of Whereabouts' `pools` that have it.
    pub(super) async fn acquire_beside(
        &self,
        pools: &Pools,
        claimant: &Claimant,
        claim: &Claim,
        lead: Lead,
    ) -> Result<Acquired> {
        let (registry, space) = (&self.registry, self.space(&claim.network_name));
        let _guard = self.busy.with(claim.name()).await;
        let mut stored = match self.acquire(claimant, claim, lead).await? {
            Acquired::Won(stored) => stored,
            other => return Ok(other),
        };
        let enter = async || registry.whereabouts.enter(pools, claim).await;
        if let Err(holder) = registry.persist(enter).await? {
            stored.claim.sticky_for = None;
            registry
                .persist(async || registry.give_back(&stored).await)
                .await?;
            space.note_returned(&stored.claim);
            space.shunned.borrow_mut().insert(claim.address);
            return Ok(Acquired::Lost(holder.to_string()));
        }
        self.upkeep.note_entered(&stored, pools);
        Ok(Acquired::Won(stored))
    }

    /// The caller has the address's guard.
    pub(super) async fn acquire(
        &self,
        claimant: &Claimant,
        claim: &Claim,
        lead: Lead,
    ) -> Result<Acquired> {
        let mut first_lead = Some(lead);
        // A try that fails may have made the claim all the same.
        let attempt = async || {
            let lead = first_lead.take().unwrap_or(Lead::Needed);
            self.try_to_acquire(claimant, claim, lead).await
        };
        let acquired = self.registry.persist(attempt).await?;
        if let Acquired::Won(stored) = &acquired {
            self.space(&claim.network_name).note_held(&stored.claim);
        }
        Ok(acquired)
    }

    pub(super) fn contest(&self, found: &Claim, claimant: &Claimant) -> Contest {
        let tombstone = key_of(found).and_then(|key| key.latest());
        self.machine.contest(found, claimant, tombstone)
    }

    async fn try_to_acquire(
        &self,
        claimant: &Claimant,
        claim: &Claim,
        mut lead: Lead,
    ) -> Result<Acquired> {
        let lost_to = |holder: Option<String>| {
            Acquired::Lost(holder.unwrap_or_else(|| format!("AddressClaim {}", claim.name())))
        };
        loop {
            let written = match &lead {
                Lead::Guess | Lead::Needed => self.registry.create(claim).await?,
                Lead::Found(found) => match self.contest(&found.claim, claimant) {
                    Contest::Won if found.is_labelled => return Ok(Acquired::Won(found.clone())),
                    Contest::Won | Contest::Replace => {
                        self.registry.take_over(found, claim).await?
                    }
                    Contest::Overtaken => return Ok(Acquired::Overtaken),
                    Contest::Lost => {
                        return Ok(lost_to(
                            found.claim.holder.as_ref().map(ToString::to_string),
                        ));
                    }
                },
            };
            lead = match (written, lead) {
                (Some(stored), _) => return Ok(Acquired::Won(stored.into())),
                (None, Lead::Guess) => return Ok(lost_to(None)),
                (None, _) => match self.registry.get(&claim.name()).await? {
                    Found::Claim(found) => Lead::Found(found),
                    Found::Unreadable => return Ok(lost_to(None)),
                    Found::Nothing => Lead::Needed,
                },
            };
        }
    }
}
