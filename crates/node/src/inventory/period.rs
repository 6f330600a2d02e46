//! The history's events and today's leases, joined into who held each address from when to when.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::Snapshot;
use crate::cni::{AttachmentId, Pod};
use crate::facts::{Action, Event, Time};
use crate::rules::Judged;

pub struct Period<'a> {
    pub network: &'a str,
    pub address: IpAddr,
    pub owner: Option<&'a AttachmentId>,
    pub pod: Option<&'a Pod>,
    pub since: Time,
    pub end: End<'a>,
}

pub enum End<'a> {
    NotYet(&'a Judged),
    Freed(&'a Event),
    /// It is over, but another program ended it or the event was lost. It did not outlast `by`.
    Unrecorded {
        by: Option<Time>,
    },
}

impl Period<'_> {
    /// `None` if the address may still be held.
    pub fn latest_end(&self) -> Option<Time> {
        match self.end {
            End::NotYet(_) => None,
            End::Freed(event) => Some(event.time),
            End::Unrecorded { by } => by,
        }
    }
}

/// Any of the history's events may be missing.
pub fn periods<'a>(snapshot: &'a Snapshot<'a>) -> Vec<Period<'a>> {
    let network = snapshot.network.name.as_str();
    let recorded = snapshot.history.iter().flat_map(|event| {
        event.addresses.iter().map(move |&address| Period {
            network,
            address,
            owner: event.owner.as_ref(),
            pod: event.pod.as_ref(),
            since: event.since,
            end: match event.action {
                Action::Release | Action::Reclaim => End::Freed(event),
                Action::Lease | Action::Takeover | Action::Hold => End::Unrecorded { by: None },
            },
        })
    });
    let current = snapshot.entries.iter().map(|(&address, judged)| Period {
        network,
        address,
        owner: judged.entry.owner(),
        pod: judged.pod(),
        since: snapshot.since(judged),
        end: End::NotYet(judged),
    });

    let mut by_address: BTreeMap<IpAddr, Vec<Period<'a>>> = BTreeMap::new();
    for news in recorded.chain(current) {
        add(by_address.entry(news.address).or_default(), news);
    }
    by_address.into_values().flatten().collect()
}

/// Adds to one address's periods: `news` tells more of one that is open, or begins the next.
fn add<'a>(periods: &mut Vec<Period<'a>>, news: Period<'a>) {
    let is_same = |open: &Period<'_>| {
        matches!(open.end, End::Unrecorded { .. })
            && (open.owner, open.since) == (news.owner, news.since)
    };
    // A release by another program may be noticed only after the next holder's lease.
    if let Some(open) = periods.iter_mut().rev().take(2).find(|open| is_same(open)) {
        let pod = news.pod.or(open.pod);
        *open = Period { pod, ..news };
        return;
    }
    if let Some(End::Unrecorded { by }) = periods.last_mut().map(|last| &mut last.end) {
        *by = Some(news.since);
    }
    periods.push(news);
}
