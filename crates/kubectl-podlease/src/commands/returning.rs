//! The claims that `release` deletes itself, since no node will return them.

use anyhow::{Result, bail};
use podlease_report::{ClaimRange, Lease};
use podlease_text::{some_of, warn};

use super::rows;
use crate::Outcome;
use crate::cluster::Cluster;
use crate::cluster::claims::StoredClaim;
use crate::cluster::standing::Standing;

/// A free claim, or one whose node is gone or does not answer.
pub struct Orphan {
    pub stored: StoredClaim,
    pub standing: Standing,
}

#[derive(Clone, Copy)]
pub struct Terms {
    pub is_forced: bool,
    pub is_dry_run: bool,
}

impl Orphan {
    /// Says on stderr why it is not freed.
    pub fn release(&self, cluster: &Cluster, terms: Terms) -> Result<Lease, Outcome> {
        let failed = |outcome| {
            move |error: anyhow::Error| {
                warn(format_args!("{error:#}"));
                outcome
            }
        };
        self.object(cluster, terms)
            .map_err(failed(Outcome::Problem))?;
        if !terms.is_dry_run {
            (cluster.delete_claim(&self.stored)).map_err(failed(Outcome::Incomplete))?;
        }
        Ok(rows::of_claim(&self.stored.claim))
    }

    fn object(&self, cluster: &Cluster, terms: Terms) -> Result<()> {
        let claim = &self.stored.claim;
        let (address, Some(holder)) = (claim.address, &claim.holder) else {
            return Ok(());
        };
        let cure = self.standing.cure(&holder.node);
        if !terms.is_forced {
            let remark = match self.standing {
                Standing::Ready => ", which does not answer",
                standing => standing.remark(),
            };
            bail!(
                "{address} is held by {holder}{remark}; {cure}. --force deletes the claim, \
                 which doubles the address if the pod still runs"
            );
        }
        if claim.range.is_some() {
            let alone = ClaimRange {
                first: address,
                last: address,
                size: 1,
            };
            let ip_pools = cluster.ip_pools()?;
            let sharing = ip_pools.overlapping(&claim.network_name, alone);
            if !sharing.is_empty() {
                bail!(
                    "{address} is not freed, since its entry in IPPool {} would stay behind; {cure}",
                    some_of(&sharing, |pool| pool.name())
                );
            }
        }
        Ok(())
    }
}
