//! The errors with which an ADD is refused. `msg` is host-local's; `details` says what to do.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::net::IpAddr;
use std::num::NonZeroUsize;

use super::review::Review;
use super::usage::Usage;
use super::verdict::State;
use crate::cni::{AttachmentId, Code, Error};
use crate::node::Place;
use crate::pool::{Pool, RangeSet};

/// From this many attachments on, a pod is more likely leaking them than using them.
const MANY_LEASES: usize = 3;

fn for_set(code: Code, index: usize, cause: String) -> Error {
    Error::new(
        code,
        format!("failed to allocate for range {index}: {cause}"),
    )
}

pub fn exhausted(network: &str, pool: &Pool, index: usize, review: &Review) -> Error {
    let cause = format!(
        "no IP addresses available in range set: {}",
        pool.sets()[index]
    );
    let Usage {
        size,
        live,
        stale,
        unknown,
        held,
        ..
    } = Usage::of(pool, &review.tenants).0.swap_remove(index);
    let counts = format!(
        "network {network} has {size} addresses in this set: {live} live, {stale} stale, \
         {unknown} unknown, {held} held with no lease"
    );
    for_set(Code::Exhausted, index, cause).details(counts + &advice(network, review))
}

pub fn too_many_leases(network: &str, max: NonZeroUsize, review: &Review) -> Error {
    let in_state = |state| {
        review
            .attachments()
            .filter(|tenant| tenant.state() == state)
            .count()
    };
    let [live, stale, unknown] = [State::Live, State::Stale, State::Unknown].map(in_state);
    let counts = format!("its attachments are {live} live, {stale} stale, {unknown} unknown");
    Error::new(
        Code::TooManyLeases,
        format!("network {network} has reached maxLeases ({max})"),
    )
    .details(counts + &advice(network, review))
}

fn advice(network: &str, review: &Review) -> String {
    let mut by_pod: BTreeMap<_, usize> = BTreeMap::new();
    for pod in review
        .attachments()
        .filter_map(|tenant| tenant.record.pod.as_ref())
    {
        *by_pod.entry(pod.to_string()).or_default() += 1;
    }
    let mut greedy: Vec<_> = by_pod
        .into_iter()
        .filter(|&(_, count)| count >= MANY_LEASES)
        .collect();
    greedy.sort_by_key(|&(_, count)| std::cmp::Reverse(count));

    let mut text = String::new();
    for (pod, count) in greedy.iter().take(3) {
        let _ = write!(
            text,
            "; pod {} holds {count} leases",
            crate::text::Printable(pod)
        );
    }
    text.push_str(". On the node, `podlease list` shows the holders");
    if review
        .attachments()
        .any(|tenant| tenant.state() == State::Unknown)
    {
        let _ = write!(
            text,
            ", and `crictl pods -q | podlease gc --network {network} --keep -` frees the unknown \
             leases of pods that are gone"
        );
    }
    text
}

pub fn duplicate(index: usize, address: IpAddr, owner: &AttachmentId, place: &Place) -> Error {
    let id = &owner.container;
    let cause =
        format!("{address} has been allocated to {id}, duplicate allocation is not allowed");
    for_set(Code::Duplicate, index, cause).details(format!(
        "the address is already up {place}; the runtime must send DEL before another ADD"
    ))
}

pub fn gateway(index: usize, address: IpAddr) -> Error {
    for_set(
        Code::RequestRefused,
        index,
        format!("requested ip {address} is subnet's gateway"),
    )
    .details("request another address")
}

pub fn unavailable(
    index: usize,
    set: &RangeSet,
    address: IpAddr,
    review: Option<&Review>,
) -> Error {
    let cause = format!("requested IP address {address} is not available in range set {set}");
    let details = match review.and_then(|review| review.tenant_of(address)) {
        _ if !set.offers(address) => "ipam.exclude rules it out".to_owned(),
        Some(tenant) => format!(
            "it is held by {} ({}: {}); `podlease release {address}` on the node frees it",
            crate::text::Printable(tenant.record.describe_holder()),
            tenant.state(),
            tenant.verdict,
        ),
        None => "it is on one of the node's interfaces".to_owned(),
    };
    for_set(Code::RequestRefused, index, cause).details(details)
}

pub fn unplaced(addresses: &[IpAddr]) -> Error {
    let list: Vec<_> = addresses.iter().map(IpAddr::to_string).collect();
    Error::new(
        Code::RequestRefused,
        format!("failed to allocate all requested IPs: {}", list.join(" ")),
    )
    .details("each requested address must lie in a range set of its own")
}
