//! What a pod that had no DEL leaves behind, and that would harm whoever gets its address next.
//!
//! `portmap`'s rules would lead to the next pod. `firewall` knows its rules by address alone, so a
//! late DEL with the cached result would remove the next pod's. Both go before the lease does.

use super::free::Grounds;
use super::presence::ran_on_this_node;
use super::{Answer, Change, Draft, Hindrance, Judged, Need, Occasion, State, Write};
use crate::cni::AttachmentId;
use crate::facts::{Attachment, Cached, Entry, HostPorts, LateDel, Unread};

/// What stands between an attachment and its being freed.
#[derive(Debug, PartialEq)]
pub enum Leftovers {
    None,
    /// This caller can see to them, and should then ask again.
    Waiting,
    Stuck(Hindrance),
}

pub fn of(draft: &Draft<'_>, attachment: &Attachment) -> Leftovers {
    let caller = &draft.observation.caller;
    let Some(cached) = draft.observation.cache.get(&attachment.id) else {
        return Leftovers::None;
    };
    // The rules that lead to the address do not outlive a reboot, but the cached result does.
    let is_of_this_boot = !caller.is_after(attachment.boot.as_ref());
    match (&cached.unread, &cached.late_del) {
        (Some(Unread::Postponed), _) if caller.is_runtime => Leftovers::Waiting,
        (Some(why), _) if is_of_this_boot => {
            Leftovers::Stuck(Hindrance::HostPorts(why.to_string()))
        }
        (Some(why), _) => Leftovers::Stuck(Hindrance::CachedResult(why.to_string())),
        (None, LateDel::Stuck(why)) => Leftovers::Stuck(Hindrance::CachedResult(why.clone())),
        (None, _) if is_of_this_boot => host_ports(draft, attachment, cached),
        (None, _) => Leftovers::None,
    }
}

fn host_ports(draft: &Draft<'_>, attachment: &Attachment, cached: &Cached) -> Leftovers {
    // portmap passes, and leaves the rules, in another network namespace or with another iptables.
    let runs_elsewhere = !draft.observation.caller.is_runtime
        || (draft.survey()).is_some_and(|survey| !ran_on_this_node(attachment, survey));
    // It goes by container, not by interface.
    let is_sibling = |other: &Judged| {
        let is_other =
            |id: &AttachmentId| id.container == attachment.id.container && *id != attachment.id;
        other.entry.owner().is_some_and(is_other) && other.verdict.state() == State::Live
    };
    let stuck = |why: &str| Leftovers::Stuck(Hindrance::HostPorts(why.to_owned()));
    match &cached.host_ports {
        HostPorts::None => Leftovers::None,
        HostPorts::Stuck(why) => stuck(why),
        HostPorts::Open if runs_elsewhere => {
            stuck("only an ADD that podlease serves can remove them")
        }
        HostPorts::Open if draft.entries.values().any(is_sibling) => {
            stuck("its sandbox is running on another interface")
        }
        HostPorts::Open => Leftovers::Waiting,
    }
}

/// Puts off `answer` until the leftovers of all that the draft frees have been seen to.
pub fn put_first(draft: &mut Draft<'_>, answer: Answer) -> Answer {
    let cache = &draft.observation.cache;
    match answer {
        Answer::Need(Need::RemovePorts(owners)) => {
            let is_postponed = |owner: &&AttachmentId| {
                (cache.get(owner)).is_some_and(|cached| cached.unread == Some(Unread::Postponed))
            };
            match Vec::from_iter(owners.iter().filter(is_postponed).cloned()) {
                postponed if postponed.is_empty() => Need::RemovePorts(owners).into(),
                postponed => Need::Cache(postponed).into(),
            }
        }
        Answer::Need(_) => answer,
        _ if draft.results_to_remove.is_empty() => answer,
        _ if matches!(draft.occasion, Occasion::Look | Occasion::Status) => answer,
        // The holds that have ended can wait for a call that is served.
        Answer::Objected(_) => {
            draft.changes.clear();
            answer
        }
        _ => Need::RemoveResults(std::mem::take(&mut draft.results_to_remove)).into(),
    }
}

/// Leaves it to the next ADD. `release --force` still removes the files, for host-local's sake.
pub fn mark_dead(draft: &mut Draft<'_>, attachment: &Attachment, grounds: Grounds) {
    // What a call of the runtime has proved by itself, the next ADD can prove again.
    let needs_mark = matches!(grounds, Grounds::Unlisted | Grounds::Operator)
        || grounds == Grounds::Stale && !draft.observation.caller.is_runtime;
    let is_forced = matches!(draft.occasion, Occasion::Release { force: true, .. });
    if !needs_mark || attachment.is_marked_dead && !is_forced {
        return;
    }
    let mut writes = Vec::new();
    for &address in attachment.addresses.iter().filter(|_| is_forced) {
        if let Some(Judged { entry, .. }) = draft.entries.get_mut(&address) {
            writes.extend(entry.file().map(|_| Write::RemoveLease(address)));
            *entry = Entry::of(attachment.clone().into(), None);
        }
    }
    writes.extend(draft.save(Attachment {
        is_marked_dead: true,
        ..attachment.clone()
    }));
    draft.changes.push(Change {
        writes,
        ..Change::default()
    });
}
