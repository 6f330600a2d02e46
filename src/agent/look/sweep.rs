//! Putting the runtime's list to the rules.

use std::time::SystemTime;

use anyhow::Result;

use super::{PodNetwork, Question, Taken};
use crate::cni::{self, AttachmentId};
use crate::facts::Time;
use crate::inventory::Snapshot;
use crate::ipam;
use crate::rules::{self, Answer, Judged, List, Occasion, Sandboxes};
use crate::text::count;

/// Tells whether any store has changed, or else why the list is in doubt.
pub fn all(
    question: &Question,
    taken: &Taken<'_>,
    pod_network: &PodNetwork<'_>,
    remarks: &mut Vec<String>,
) -> Result<bool, String> {
    let Some(listing) = &question.listing else {
        return Ok(false);
    };
    let of_sandbox = |id: &String| AttachmentId {
        container: id.clone(),
        ifname: None,
    };
    let list = List::from_iter(listing.sandboxes.iter().map(of_sandbox));
    let snapshots = || taken.iter().flat_map(|(_, snapshot)| snapshot);
    let live = snapshots().flat_map(|it| it.live_sandboxes(pod_network.is(it.network)));
    if rules::misses_every(&list, live) {
        return Err("the runtime's list names none of the sandboxes that have live leases".into());
    }
    let older_than = SystemTime::from(listing.asked).checked_sub(question.grace);

    let mut has_changed = false;
    // An invalid config may have been meant to forbid it.
    let is_valid = |it: &&Snapshot<'_>| it.network.configs.iter().all(|it| it.network.ipam.is_ok());
    for snapshot in snapshots().filter(is_valid) {
        let occasion = Occasion::Agent(Sandboxes {
            list: &list,
            older_than: older_than.map_or(Time::default(), Time::from),
            is_pod_network: pod_network.is(snapshot.network),
        });
        let mut remark = |text| remarks.push(format!("network {}: {text}", snapshot.network.name));
        match one(snapshot, occasion, question.may_free, &mut remark) {
            Ok(is_changed) => has_changed |= is_changed,
            Err(error) => remark(format!("{error:#}")),
        }
    }
    Ok(has_changed)
}

/// It takes the lock only if there is something to write, since that costs the next ADD a survey.
fn one(
    snapshot: &Snapshot<'_>,
    occasion: Occasion<'_>,
    may_free: bool,
    remark: &mut dyn FnMut(String),
) -> Result<bool> {
    let plan = snapshot.rehearse(occasion);
    if let Answer::Objected(_) = plan.answer {
        remark(
            "nothing is freed, since an unlisted lease may be live where the agent cannot see"
                .into(),
        );
        return Ok(false);
    }
    let needs_mark = |it: &Judged| {
        let is_kept = |owner| plan.kept_for_ports.contains_key(owner);
        let is_marked = it.entry.attachment().is_some_and(|it| it.is_marked_dead);
        it.entry.owner().is_some_and(is_kept) && !is_marked
    };
    let leases = plan.freed.len()
        + snapshot
            .entries
            .values()
            .filter(|it| needs_mark(it))
            .count();
    if leases == 0 {
        return Ok(false);
    }
    if !may_free {
        remark(format!(
            "without --observe, {} would be freed",
            count(leases, "lease")
        ));
        return Ok(false);
    }
    let (plan, failure) = snapshot.carry_out(occasion)?;
    ipam::kept_for_ports(&plan).for_each(&mut *remark);
    failure
        .into_iter()
        .for_each(|it| remark(cni::Error::from(it).to_string()));
    Ok(true)
}
