//! Answering the plugin.

use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::{Context, Result};
use podlease_core::claims::{ClaimAnswer, ClaimRequest, Message};
use podlease_core::pool::{Pool, PoolSpec};
use podlease_node::claims::stores::ServedStore;
use tokio::{task, time};

use super::Claims;
use super::acquiring::{Acquired, Lead};
use super::choosing::Chooser;
use super::space::Space;
use super::whereabouts::Pools;
use crate::{kernel, text};

/// More than any plugin waits.
const LONGEST: Duration = Duration::from_secs(30);

pub const OVERTAKER: &str = "a later ADD for the same interface";

impl Claims<'_> {
    /// A request that is given up may still land. The plugin's tombstone then ends its claim.
    pub(super) async fn answer(&self, message: &Message) -> ClaimAnswer {
        let answer = match message {
            Message::Claim(request) => {
                time::timeout(request.patience.min(LONGEST), self.grant(request)).await
            }
            Message::HasRoom { space, pool } => {
                let rehearse = async {
                    Chooser::new(self, space, checked(pool)?)
                        .await?
                        .rehearse()
                        .await
                };
                time::timeout(LONGEST, rehearse).await
            }
        };
        match answer {
            // Whatever may pass has been tried again.
            Ok(answer) => answer.unwrap_or_else(|error| ClaimAnswer::Refused(format!("{error:#}"))),
            Err(_) => {
                ClaimAnswer::Unanswered(self.bar().unwrap_or_else(|| self.registry.why_late()))
            }
        }
    }

    /// The work that no pod need wait for. If it fails, the next ADD brings it up again.
    pub(super) async fn prepare_for_next(&self, request: &ClaimRequest) {
        let (space, now) = (self.space(&request.claimant.note.space), kernel::uptime());
        let is_outdated = space.knowledge.borrow().is_outdated(now);
        if request.share.is_none() {
            if is_outdated {
                drop(self.lister.list(&space, now));
            }
            return;
        }
        let mut store = ServedStore {
            checked_share: request.share,
            ..ServedStore::seen_at(&request.claimant.store)
        };
        let is_checked = ServedStore::at(&store.path).as_ref() == Some(&store);
        if is_checked || !is_outdated && !self.upkeep.is_new(&store) {
            return;
        }
        if let (Ok(()), Ok(pool)) = (self.lister.list(&space, now).await, checked(&request.pool)) {
            self.upkeep.note_checked(&store);
            store
                .checked_share
                .take_if(|_| !foreign_in(&pool, &space).is_empty());
            save(&store);
        }
    }

    async fn grant(&self, request: &ClaimRequest) -> Result<ClaimAnswer> {
        let pool = checked(&request.pool)?;
        if !sees_store(request).await? {
            return Ok(ClaimAnswer::Blind);
        }
        self.node.subscribe().wait_for(Option::is_some).await?;
        if let Some(why) = self.bar() {
            return Ok(ClaimAnswer::Barred(why));
        }
        match request.pool.is_cluster_wide() {
            true => {
                Chooser::new(self, &request.claimant.note.space, pool)
                    .await?
                    .grant(request)
                    .await
            }
            false => self.grant_in_share(request, &pool).await,
        }
    }

    async fn grant_in_share(&self, request: &ClaimRequest, pool: &Pool) -> Result<ClaimAnswer> {
        let claimant = &request.claimant;
        for &address in &request.addresses {
            let claim = claimant.claim(address, None, &self.machine, kernel::now());
            let holder = match self
                .acquire_beside(&Pools::default(), claimant, &claim, Lead::Needed)
                .await?
            {
                Acquired::Won(_) => continue,
                Acquired::Overtaken => OVERTAKER.to_owned(),
                Acquired::Lost(holder) => holder,
            };
            // Nothing may delay this answer, since the plugin may go on without one.
            let (store, space) = (
                ServedStore::seen_at(&claimant.store),
                self.space(&claimant.note.space),
            );
            self.upkeep.note_checked(&store);
            save(&store);
            // The rest of the share may be taken too, and the plugin would try each address. A list
            // from before this ADD could name one that has been returned.
            if request.avoided.is_empty() {
                space.latest_first_loss.set(kernel::uptime());
            }
            let since = space.latest_first_loss.get();
            drop(self.lister.list(&space, since));
            let is_recent = space.knowledge.borrow().has_list_since(since);
            let others = if is_recent {
                foreign_in(pool, &space)
            } else {
                Vec::new()
            };
            return Ok(ClaimAnswer::Taken {
                address,
                holder,
                others,
            });
        }
        Ok(ClaimAnswer::Granted(request.addresses.clone()))
    }
}

fn checked(pool: &PoolSpec) -> Result<Pool> {
    Pool::new(pool.clone()).context("the request's pool is invalid")
}

fn foreign_in(pool: &Pool, space: &Space) -> Vec<IpAddr> {
    let foreign = space.foreign.borrow();
    foreign
        .iter()
        .copied()
        .filter(|&address| pool.offers(address))
        .collect()
}

fn save(store: &ServedStore) {
    store
        .save()
        .unwrap_or_else(|error| text::log(format_args!("{error:#}")));
}

/// Or else its dead leases would keep their claims for ever. It also notes the store for later looks.
async fn sees_store(request: &ClaimRequest) -> Result<bool> {
    let (path, id) = (request.claimant.store.clone(), request.store_id);
    let look = move || {
        let is_seen = std::fs::metadata(&path).is_ok_and(|found| (found.dev(), found.ino()) == id);
        if ServedStore::at(&path).is_none_or(|known| known.is_seen != is_seen) {
            save(&ServedStore {
                is_seen,
                ..ServedStore::seen_at(&path)
            });
        }
        is_seen
    };
    Ok(task::spawn_blocking(look).await?)
}
