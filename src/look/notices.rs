//! The lines of the log for which the store's history has no event: host-local's leases, and refusals.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;

use podlease_core::history::{LogEntry, Notice};
use serde::{Deserialize, Serialize};

use crate::facts::{Origin, RefusedAdd, Time};
use crate::inventory::Snapshot;
use crate::rules::{Judged, State};
use crate::{kernel, store};

/// For each network. It bounds what the agent remembers, and is more than a node has pods.
const MAX_FOLLOWED: usize = 2048;

/// The kubelet's retries would otherwise push all else out of the log.
const REFUSAL_PERIOD_MILLIS: u64 = 5 * 60 * 1000;

/// By lease directory.
#[derive(Default, Serialize, Deserialize)]
pub struct Notices(BTreeMap<PathBuf, Logged>);

#[derive(Default, Serialize, Deserialize)]
struct Logged {
    /// Since when each lease has been there, and whether its pod has been named.
    leases: BTreeMap<IpAddr, (Time, bool)>,
    /// By a fingerprint of the pod and the cause: the count that was logged, and when.
    refusals: BTreeMap<u64, (u64, Time)>,
}

impl Notices {
    /// What is new in the network since the last look.
    pub fn of(&mut self, snapshot: &Snapshot<'_>) -> impl Iterator<Item = LogEntry> + use<> {
        let logged = self.0.entry(snapshot.network.lease_dir()).or_default();
        let (time, mut notices) = (kernel::now(), Vec::new());
        logged.follow_leases(snapshot, time, &mut notices);
        logged.follow_refusals(&snapshot.refused_adds, time, &mut notices);
        notices.into_iter().map(LogEntry::Noticed)
    }
}

impl Logged {
    fn follow_leases(&mut self, snapshot: &Snapshot<'_>, time: Time, notices: &mut Vec<Notice>) {
        let is_foreign = |judged: &Judged| {
            let attachment = judged.entry.attachment();
            judged.entry.is_owned_lease()
                && attachment.is_some_and(|own| own.origin == Some(Origin::TakenOver))
        };
        self.leases.retain(|address, &mut (since, _)| {
            let now = snapshot
                .entries
                .get(address)
                .filter(|judged| is_foreign(judged));
            let is_there = now.is_some_and(|judged| snapshot.since(judged) == since);
            let addresses = vec![*address];
            notices.extend((!is_there).then_some(Notice::Gone {
                time,
                addresses,
                since,
            }));
            is_there
        });
        for (&address, judged) in snapshot
            .entries
            .iter()
            .filter(|(_, judged)| is_foreign(judged))
        {
            let is_news = match self.leases.get(&address) {
                // The runtime writes its cache, which names the pod, only after the ADD.
                Some(&(_, was_named)) => !was_named && judged.pod().is_some(),
                // However many have leaked, each running pod is followed.
                None => self.leases.len() < MAX_FOLLOWED || judged.verdict.state() == State::Live,
            };
            let Some(owner) = judged.entry.owner().filter(|_| is_news) else {
                continue;
            };
            let (since, pod) = (snapshot.since(judged), judged.pod().cloned());
            self.leases.insert(address, (since, pod.is_some()));
            notices.push(Notice::Seen {
                time,
                addresses: vec![address],
                owner: owner.clone(),
                pod,
                since,
            });
        }
    }

    fn follow_refusals(&mut self, all: &[RefusedAdd], time: Time, notices: &mut Vec<Notice>) {
        let earlier = std::mem::take(&mut self.refusals);
        for refused in all {
            let key = store::fingerprint(&(&refused.pod, &refused.cause));
            let logged = earlier.get(&key).filter(|(count, then)| {
                *count == refused.count
                    || time.millis().abs_diff(then.millis()) < REFUSAL_PERIOD_MILLIS
            });
            if logged.is_none() {
                let refused = refused.clone();
                notices.push(Notice::Refused { time, refused });
            }
            self.refusals
                .insert(key, *logged.unwrap_or(&(refused.count, time)));
        }
    }
}
