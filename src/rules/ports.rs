//! Host ports. Their rules outlive a pod that had no DEL, and would lead to whoever gets its address
//! next. So nothing else frees an attachment before they are removed.

use super::free::Grounds;
use super::presence::sees_as_much_as;
use super::{Change, Draft, Judged, Occasion, State, Write};
use crate::cni::AttachmentId;
use crate::facts::{Attachment, Entry, HostPorts, Recorder, Survey};

/// Whether the attachment has no host ports, or none that this caller has failed to remove.
pub fn may_remove(draft: &Draft<'_>, attachment: &Attachment) -> bool {
    !matches!(host_ports(draft, attachment), HostPorts::Stuck(_))
}

/// The attachment's host ports, as this caller finds them: open only if it can remove them.
pub fn host_ports(draft: &Draft<'_>, attachment: &Attachment) -> HostPorts {
    let caller = &draft.observation.caller;
    let cached = draft.observation.cache.get(&attachment.id);
    // The rules that lead to the address do not outlive a reboot.
    let cached = cached.filter(|_| !caller.is_after(attachment.boot.as_ref()));
    let ports = cached.map(|it| it.host_ports.clone()).unwrap_or_default();
    // portmap passes, and leaves the rules, in another network namespace or with another iptables.
    let recorder = attachment.sandbox.as_ref().and_then(|it| it.recorder);
    let is_its_node = |(then, survey): (Recorder, &Survey)| {
        // If that network namespace is gone, so are the rules.
        survey
            .recorder
            .is_some_and(|here| here.network().may_be(then.network()))
            || sees_as_much_as(Some(then), survey).is_ok()
    };
    let runs_elsewhere =
        !caller.is_runtime || !recorder.zip(draft.survey()).is_none_or(is_its_node);
    // It goes by container, not by interface.
    let is_sibling = |it: &Judged| {
        let is_other =
            |id: &AttachmentId| id.container == attachment.id.container && *id != attachment.id;
        it.entry.owner().is_some_and(is_other) && it.verdict.state() == State::Live
    };
    let stuck = |why: &str| HostPorts::Stuck(why.to_owned());
    match ports {
        HostPorts::Open if runs_elsewhere => stuck("only the runtime's next ADD can remove them"),
        HostPorts::Open if draft.entries.values().any(is_sibling) => {
            stuck("its sandbox is running on another interface")
        }
        other => other,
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
