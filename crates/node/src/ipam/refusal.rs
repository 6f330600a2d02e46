//! The rules' answers in words. An error's `msg` is host-local's; `details` says what to do.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::net::IpAddr;

use crate::cni::{AttachmentId, Code, Error, Pod};
use crate::facts::Event;
use crate::pool::{Pool, RangeSet};
use crate::report::Fault;
use crate::rules::{Hindrance, Judged, Mismatch, Plan, Refusal, State, Usage};
use crate::store;
use crate::text::{count, some_of};

/// From this many sandboxes on, a pod is more likely leaking them than being restarted.
const MANY_SANDBOXES: usize = 3;

/// A pod of which the runtime keeps many sandboxes, each with its addresses.
pub struct Hoard<'a> {
    pub pod: &'a Pod,
    pub sandboxes: usize,
}

/// In host-local's words.
fn for_set(code: Code, index: usize, cause: String) -> Error {
    Error::new(
        code,
        format!("failed to allocate for range {index}: {cause}"),
    )
}

/// For an ADD whose lease in this range set could not be written.
pub fn unwritten(index: usize, failure: Option<store::Error>) -> Error {
    let unknown = || Error::new(Code::Io, "cannot write the lease");
    let Error { code, msg, details } = failure.map_or_else(unknown, Error::from);
    for_set(code, index, msg).details(details)
}

pub fn overtaken() -> Error {
    Error::new(
        Code::TryAgainLater,
        "a later call for the same interface has overtaken this ADD",
    )
}

pub fn error(
    refusal: &Refusal,
    network: &str,
    pool: &Pool,
    plan: &Plan,
    is_surveyed: bool,
) -> Error {
    // Without a survey, a lease of host-local's is unknown even while its address is up.
    let unknown = |count| match count {
        1.. if !is_surveyed => format!("{count} not checked"),
        _ => format!("{count} unknown"),
    };
    match *refusal {
        Refusal::Exhausted(index) => {
            let cause = format!(
                "no IP addresses available in range set: {}",
                pool.sets()[index]
            );
            let usage = Usage::of(pool, &plan.left).0.swap_remove(index);
            let Usage {
                size,
                live,
                stale,
                held,
                ..
            } = usage;
            if size == 0 {
                return for_set(Code::Exhausted, index, cause).details(format!(
                    "network {network} has 0 addresses in this set, since the gateway and \
                     ipam.exclude leave none; widen the range, or exclude less"
                ));
            }
            let counts = format!(
                "network {network} has {} in this set: {live} live, {stale} stale, \
                 {}, {held} held with no lease",
                count(size, "address"),
                unknown(usage.unknown)
            );
            for_set(Code::Exhausted, index, cause)
                .details(counts + &advice(network, plan, is_surveyed))
        }
        Refusal::TooManyLeases(max) => {
            let in_state = |state| {
                attachments(plan)
                    .filter(|it| it.verdict.state() == state)
                    .count()
            };
            let [live, stale, rest] = [State::Live, State::Stale, State::Unknown].map(in_state);
            let counts = format!(
                "its attachments are {live} live, {stale} stale, {}",
                unknown(rest)
            );
            let msg = format!("network {network} has reached maxLeases ({max})");
            Error::new(Code::TooManyLeases, msg)
                .details(counts + &advice(network, plan, is_surveyed))
        }
        Refusal::Duplicate(index, address, ref place) => {
            let owner = plan.left.get(&address).and_then(|it| it.entry.owner());
            let id = owner.map_or("", |it| &it.container);
            let cause = format!(
                "{address} has been allocated to {id}, duplicate allocation is not allowed"
            );
            for_set(Code::Duplicate, index, cause).details(format!(
                "the address is already in use {place}; the runtime must send DEL before another ADD"
            ))
        }
        Refusal::Gateway(index, address) => {
            let cause = format!("requested ip {address} is subnet's gateway");
            for_set(Code::RequestRefused, index, cause).details("request another address")
        }
        Refusal::Unavailable(index, address) => {
            let set = &pool.sets()[index];
            let cause =
                format!("requested IP address {address} is not available in range set {set}");
            let details = match plan.left.get(&address).filter(|_| set.offers(address)) {
                None => "ipam.exclude rules it out".to_owned(),
                Some(judged @ Judged { verdict, .. }) => format!(
                    "it is held by {} ({}: {verdict}){}; on the node, `podlease release {address} --dry-run` shows whether it can be freed",
                    judged.holder(),
                    verdict.state(),
                    leftovers(plan),
                ),
            };
            for_set(Code::RequestRefused, index, cause).details(details)
        }
        Refusal::SharesMoved(ref addresses) => {
            let holder = |address: &IpAddr| match plan.left.get(address) {
                Some(it) => format!("{address} ({})", it.holder()),
                None => address.to_string(),
            };
            let network = network.to_owned();
            let fault = Fault::SharesMoved { network };
            let (cure, leases) = (fault.cure().words(None), some_of(addresses, holder));
            Error::new(Code::InvalidConfig, fault.words()).details(format!("{cure}: {leases}"))
        }
        Refusal::Overtaken => overtaken(),
        Refusal::Unplaced(ref addresses) => {
            let list: Vec<_> = addresses.iter().map(IpAddr::to_string).collect();
            let msg = format!("failed to allocate all requested IPs: {}", list.join(" "));
            let causes = some_of(addresses, |&address| unplaced(address, pool));
            let details = format!("{causes}; request another address, or change the ranges");
            Error::new(Code::RequestRefused, msg).details(details)
        }
    }
}

/// One entry of each attachment.
fn attachments(plan: &Plan) -> impl Iterator<Item = &Judged> {
    let mut seen = BTreeSet::new();
    let entries = plan.left.values();
    entries.filter(move |it| it.entry.owner().is_some_and(|owner| seen.insert(owner)))
}

/// The largest first. Stale leases do not count, since an ADD takes them when it needs them.
pub fn hoards(entries: &BTreeMap<IpAddr, Judged>) -> Vec<Hoard<'_>> {
    let mut by_pod = BTreeMap::new();
    let staying = entries
        .values()
        .filter(|it| it.verdict.state() != State::Stale);
    for (pod, owner) in staying.filter_map(|it| it.pod().zip(it.entry.owner())) {
        let name = (&pod.namespace, &pod.name);
        let (_, sandboxes) = by_pod.entry(name).or_insert((pod, BTreeSet::new()));
        sandboxes.insert(&owner.container);
    }
    let hoard = |(pod, ids): (_, BTreeSet<_>)| Hoard {
        pod,
        sandboxes: ids.len(),
    };
    let mut hoards = Vec::from_iter(by_pod.into_values().map(hoard));
    hoards.retain(|it| it.sandboxes >= MANY_SANDBOXES);
    hoards.sort_by_key(|it| std::cmp::Reverse(it.sandboxes));
    hoards
}

/// Why `address`, which was requested, has no range set.
fn unplaced(address: IpAddr, pool: &Pool) -> String {
    if let Some(index) = pool.set_of(address) {
        let set = &pool.sets()[index];
        return format!(
            "{address} is a second request in range set {set}, which gives a pod one address"
        );
    }
    if let Some(division) = pool.division_of(address) {
        let own = some_of(&pool.shares_of(division), |it| it);
        return format!(
            "{address} is outside this node's share of {}, which is {own}",
            division.range
        );
    }
    let mut ranges = pool.sets().iter().flat_map(RangeSet::ranges);
    let mut text = format!("{address} is outside {}", some_of(pool.sets(), |set| set));
    if let Some(range) = ranges.find(|range| range.subnet().contains(&address)) {
        let subnet = range.subnet();
        let _ = write!(
            text,
            ", which is all that rangeStart and rangeEnd leave of {subnet}"
        );
    }
    text
}

fn advice(network: &str, plan: &Plan, is_surveyed: bool) -> String {
    let mut text = leftovers(plan);
    for Hoard { pod, sandboxes } in hoards(&plan.left).iter().take(3) {
        let _ = write!(
            text,
            "; pod {pod} holds {sandboxes} leases, one for each of its sandboxes"
        );
    }
    text.push_str(". On the node, `podlease list` shows the holders");
    // Only a look for their pods is a reason to suspect leaks.
    if is_surveyed && attachments(plan).any(Judged::is_unproven) {
        let _ = write!(
            text,
            ", and `crictl pods -q | podlease gc --network {network} --keep - --dry-run` the \
             unknown leases of pods that are gone; without --dry-run it frees them"
        );
    } else if attachments(plan).any(|judged| judged.verdict.state() == State::Unknown) {
        text.push_str(", and `podlease doctor` says what would make room");
    }
    text
}

fn leftovers(plan: &Plan) -> String {
    kept_for_leftovers(plan)
        .take(1)
        .map(|it| format!("; {it}"))
        .collect()
}

/// A sentence for each reason why a dead pod's leftovers could not be removed.
pub fn kept_for_leftovers(plan: &Plan) -> impl Iterator<Item = String> {
    let mut by_reason: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (owner, why) in &plan.kept {
        by_reason.entry(why).or_default().push(owner);
    }
    by_reason.into_iter().map(|(why, owners)| {
        let owners = some_of(&owners, |it| it);
        let (harm, why) = match why {
            Hindrance::HostPorts(why) => ("host ports may still lead to them", why),
            Hindrance::CachedResult(why) => {
                ("a late DEL may remove the next pod's firewall rules", why)
            }
        };
        format!("kept the addresses of {owners}, since {harm}: {why}")
    })
}

pub fn reclaimed(event: &Event, plan: &Plan) -> String {
    let addresses: Vec<_> = event.addresses.iter().map(IpAddr::to_string).collect();
    let freed = event.addresses.first().and_then(|it| plan.freed.get(it));
    let holder = freed.map(|it| it.holder()).unwrap_or_default();
    format!(
        "reclaimed {} from {holder}: {}",
        addresses.join(", "),
        event.reason
    )
}

pub fn mismatch(mismatch: &Mismatch, network: &str, owner: &AttachmentId) -> Error {
    let unleased = format!(
        "host-local: Failed to find address added by container {}",
        owner.container
    );
    let (msg, details) = match mismatch {
        Mismatch::NoLease => (
            unleased,
            format!("{owner} has no lease in network {network}"),
        ),
        Mismatch::NotLeased(address) => (
            unleased,
            format!("{address} is in prevResult, but is not leased to {owner}"),
        ),
        Mismatch::NotInResult(address) => (
            format!("{address} is leased to {owner}, but is missing from prevResult"),
            "recreate the pod".to_owned(),
        ),
    };
    Error::new(Code::CheckFailed, msg).details(details)
}
