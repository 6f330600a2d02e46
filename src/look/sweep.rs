//! Putting the runtime's list to the rules.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::history::Bookmarks;
use super::{PodNetwork, Question, Taken};
use crate::cni;
use crate::inventory::Snapshot;
use crate::leaks::{self, NodeLeaks};
use crate::rules::{Ages, Answer, Clock, Hindrance, Leaks, Listing, Occasion, Plan, Witnesses};
use crate::text::{count, some_of};
use crate::{ipam, kernel};

/// What one sweep leaves for the next.
#[derive(Default, Serialize, Deserialize)]
pub struct Sweeper {
    /// By lease directory.
    ages: BTreeMap<PathBuf, Ages>,
    has_looked: bool,
}

#[derive(Default)]
pub struct Swept {
    pub has_changed: bool,
    /// The node's uptime from which there would be more to free.
    pub next: Option<Duration>,
    /// Why the leases speak against the list.
    pub doubt: Option<String>,
    /// By lease directory.
    pub kept: BTreeMap<PathBuf, Kept>,
    pub leaks: NodeLeaks,
}

/// How many forgotten attachments stay for what their pods have left behind.
#[derive(Clone, Copy, Default)]
pub struct Kept {
    for_host_ports: usize,
    for_cached_result: usize,
}

impl Kept {
    fn add(&mut self, plan: &Plan) {
        for hindrance in plan.kept.values() {
            match hindrance {
                Hindrance::HostPorts(_) => self.for_host_ports += 1,
                Hindrance::CachedResult(_) => self.for_cached_result += 1,
            }
        }
    }

    pub fn by_reason(self) -> [(&'static str, usize); 2] {
        [
            ("host_ports", self.for_host_ports),
            ("cached_result", self.for_cached_result),
        ]
    }
}

impl Sweeper {
    pub fn sweep(
        &mut self,
        question: &Question,
        taken: &Taken<'_>,
        pod_network: &PodNetwork<'_>,
        bookmarks: &Bookmarks,
        remarks: &mut Vec<String>,
    ) -> Swept {
        let snapshots = Vec::from_iter(taken.iter().flat_map(|(_, snapshot)| snapshot));
        let sighting = |snapshot| Snapshot::sighting(snapshot, pod_network.is(snapshot.network));
        let sightings = Vec::from_iter(snapshots.iter().copied().map(sighting));
        let listing = question.listing.as_ref().map(leaks::listing);
        let heard = (listing.as_ref())
            .and_then(|listing| Some((listing, Witnesses::hear(listing, &sightings)?)));
        self.note_ages(taken, heard.as_ref().map(|&(listing, _)| listing));

        let mut swept = Swept::default();
        let Some((listing, witnesses)) = &heard else {
            swept.doubt = (listing.is_some()).then(|| leaks::NAMES_NO_LIVE_LEASE.to_owned());
            return swept;
        };
        for (snapshot, sighting) in snapshots.iter().zip(&sightings) {
            let network = snapshot.network;
            let Some(ages) = self.ages.get(&network.lease_dir()) else {
                continue;
            };
            let sandboxes = leaks::sandboxes(
                (listing, witnesses),
                ages,
                question.grace,
                snapshot,
                sighting,
            );
            swept
                .leaks
                .note(snapshot, Leaks::by_list(&sandboxes, sighting));
            let sweep = sandboxes.sweep(sighting);
            swept.next = swept.next.into_iter().chain(sweep.next).min();
            if sweep.may_be_hidden > 0 {
                swept.doubt = Some(MAY_BE_HIDDEN.to_owned());
            }
            let mut remark = |text| remarks.push(format!("network {}: {text}", network.name));
            let kept = swept.kept.entry(network.lease_dir()).or_default();
            kept.for_host_ports = sweep.left_to_add.len();
            if !sweep.left_to_add.is_empty() {
                let owners = Vec::from_iter(&sweep.left_to_add);
                let owners = some_of(&owners, |owner| owner);
                remark(format!("{owners}: {LEFT_TO_ADD}"));
            }
            if sweep.step.is_empty() || question.may_free && bookmarks.is_behind(network) {
                continue;
            }
            let has_more = sweep.forgotten > sweep.step.len();
            let (step, occasion) = (snapshot.only(sweep.step), Occasion::Agent(sandboxes));
            let plan = step.rehearse(occasion);
            kept.add(&plan);
            if let Answer::Objected(_) = plan.answer {
                remark(MAY_BE_LIVE.to_owned());
            } else if plan.freed.is_empty() && plan.kept.is_empty() {
                // Taking the lock would cost the next ADD a survey.
            } else if !question.may_free {
                let leases = count(sweep.forgotten, "lease");
                remark(format!("without --observe, {leases} would be freed"));
            } else {
                match free(&step, occasion, &mut remark) {
                    Ok(has_freed) if has_freed && has_more => swept.next = Some(Duration::ZERO),
                    Ok(_) => {}
                    Err(error) => remark(format!("{error:#}")),
                }
                swept.has_changed = true;
            }
        }
        swept
    }

    /// A network that cannot be read just now keeps what is known of it.
    fn note_ages(&mut self, taken: &Taken<'_>, listing: Option<&Listing>) {
        let clock = Clock {
            uptime: kernel::uptime(),
            date: (!self.has_looked).then(kernel::now),
        };
        self.has_looked = true;
        let mut earlier = std::mem::take(&mut self.ages);
        for (network, snapshot) in taken {
            let mut ages = earlier.remove(&network.lease_dir()).unwrap_or_default();
            if let Ok(snapshot) = snapshot {
                ages.note(
                    &snapshot.entries,
                    listing.map(|listing| &listing.list),
                    clock,
                );
            }
            self.ages.insert(network.lease_dir(), ages);
        }
    }
}

const MAY_BE_HIDDEN: &str = "it omits pods that are running, and some network namespace has no \
    lease that is seen to be its own; remove the namespaces of pods that are gone";
const LEFT_TO_ADD: &str = "dead, but kept, since host ports may still lead to the addresses; \
    only an ADD that podlease serves can remove them";
const MAY_BE_LIVE: &str =
    "nothing is freed, since an unlisted lease may be live where the agent cannot see";

/// Tells whether any lease went.
fn free(
    step: &Snapshot<'_>,
    occasion: Occasion<'_>,
    remark: &mut dyn FnMut(String),
) -> Result<bool> {
    let (plan, failure) = step.carry_out(occasion)?;
    ipam::kept_for_leftovers(&plan).for_each(&mut *remark);
    if let Some(failure) = failure {
        remark(cni::Error::from(failure).to_string());
    }
    Ok(!plan.freed.is_empty())
}
