//! `sticky`: which address a pod had, and what is noted so that a later ADD can tell.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::{Draft, Write};
use crate::facts::{Attachment, Ledger, MAX_REMEMBERED, PodKey, Remember, Rotation};
use crate::pool::RangeSet;

/// The address in `set` that is remembered for the pod.
pub fn remembered_for(pod: PodKey, set: &RangeSet, rotation: &Rotation) -> Option<IpAddr> {
    rotation.remembered.of(pod).find(|&it| set.offers(it))
}

/// The same or, for a pod that started before the network was sticky, the one that it still leases.
pub fn last_had(pod: PodKey, set: &RangeSet, ledger: &Ledger) -> Option<IpAddr> {
    remembered_for(pod, set, &ledger.rotation).or_else(|| {
        let own = ledger
            .each_attachment()
            .filter(|it| it.pod_key() == Some(pod));
        let mut addresses = own.max_by_key(|it| it.since)?.addresses.iter().copied();
        addresses.find(|&it| set.offers(it))
    })
}

/// With the whole ledger at hand, it also notes the other pods of which nothing is remembered.
pub fn on_lease(draft: &Draft<'_>, pod: Option<PodKey>, leased: &[IpAddr]) -> Vec<Write> {
    if !draft.terms.is_sticky {
        return Vec::new();
    }
    let mut news = Vec::new();
    if draft.ledger.is_whole() {
        let memories = &draft.ledger.rotation.remembered.0;
        let mut known = BTreeSet::from_iter(memories.iter().map(|it| it.pod).chain(pod));
        let room = MAX_REMEMBERED.saturating_sub(memories.iter().filter(|it| it.is_leased).count());
        let remaining = draft
            .entries
            .values()
            .filter_map(|it| it.entry.attachment());
        let unknown = remaining.filter(|it| it.pod_key().is_some_and(|key| known.insert(key)));
        news.extend(
            unknown
                .take(room)
                .map(|it| Remember::Leased(it.pod_key(), it.addresses.clone())),
        );
    }
    news.push(Remember::Leased(pod, leased.to_vec()));
    news.into_iter().map(Write::Remember).collect()
}

pub fn on_free(
    draft: &Draft<'_>,
    attachment: Option<&Attachment>,
    freed: &[IpAddr],
) -> Option<Write> {
    let pod = attachment.filter(|_| draft.terms.is_sticky)?.pod_key()?;
    Some(Write::Remember(Remember::Freed(pod, freed.to_vec())))
}
