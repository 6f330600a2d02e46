//! The runtime's list of sandboxes. Other programs lease from the same `dataDir`, and it does not
//! list their containers.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::{Judged, List, State};
use crate::cni::{AttachmentId, Starter};
use crate::facts::{Attachment, Observation, Origin};

/// Whether the kubelet's runtime would list the attachment for as long as it knew it.
pub fn is_kubelets(
    attachment: &Attachment,
    observation: &Observation,
    is_pod_network: bool,
) -> bool {
    let cached = observation.cache.get(&attachment.id);
    // 0.1.0 noted the pod, and each of the kubelet's has a namespace.
    let may_be_pod = match &attachment.pod {
        Some(pod) => !pod.namespace.is_empty() && !pod.is_of_old_podman(),
        None => attachment.origin == Some(Origin::TakenOver),
    };
    match attachment.starter.or(cached.and_then(|it| it.starter)) {
        Some(starter) => starter == Starter::Kubelet,
        None => is_pod_network && may_be_pod,
    }
}

/// Those of one network that the list should name.
pub fn live_sandboxes<'a>(
    entries: &'a BTreeMap<IpAddr, Judged>,
    observation: &'a Observation,
    is_pod_network: bool,
) -> impl Iterator<Item = &'a AttachmentId> {
    let live = entries
        .values()
        .filter(|it| it.verdict.state() == State::Live);
    live.filter_map(|it| it.entry.attachment())
        .filter(move |it| is_kubelets(it, observation, is_pod_network))
        .map(|it| &it.id)
}

/// Whether there are `live` attachments and the list names none. It is then a list of something
/// else, or is from a runtime that has lost its memory.
pub fn misses_every<'a>(list: &List, live: impl IntoIterator<Item = &'a AttachmentId>) -> bool {
    let mut live = live.into_iter().peekable();
    live.peek().is_some() && !live.any(|it| list.has(it))
}
