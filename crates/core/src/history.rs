//! Who held each address from when to when, joined from events of which any may be missing.
//!
//! On a node the events are the store's. From elsewhere they are the lines of the agent's log.

use std::collections::BTreeMap;
use std::net::IpAddr;

use podlease_report::{Holder, Moment, Owner, RefusalRow, State, Subject, When};
use serde::{Deserialize, Serialize};

use crate::cni::{AttachmentId, Pod};
use crate::facts::{Action, Event, RefusedAdd, Time};

/// A line of the agent's standard output.
#[derive(Serialize, Deserialize)]
pub struct LogLine {
    #[serde(flatten)]
    pub entry: LogEntry,
    pub node: String,
    pub network: String,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum LogEntry {
    Recorded(Event),
    Noticed(Notice),
}

/// What the agent logs although the store's history has no event for it.
#[derive(Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub enum Notice {
    /// A lease that podlease did not make.
    Seen {
        time: Time,
        addresses: Vec<IpAddr>,
        owner: AttachmentId,
        pod: Option<Pod>,
        since: Time,
    },
    /// Such a lease is no longer there.
    Gone {
        time: Time,
        addresses: Vec<IpAddr>,
        since: Time,
    },
    Refused {
        time: Time,
        #[serde(flatten)]
        refused: RefusedAdd,
    },
}

pub fn owner(attachment: Option<&AttachmentId>, pod: Option<&Pod>) -> Owner {
    Owner {
        pod: pod.cloned().map(|pod| podlease_report::Pod {
            namespace: pod.namespace,
            name: pod.name,
            uid: pod.uid,
        }),
        container_id: attachment.map(|id| id.container.clone()),
        interface: attachment.and_then(|id| id.ifname.clone()),
    }
}

pub fn moment(time: Time) -> Moment {
    Moment(time.into())
}

pub fn refusal_row(network: &str, refused: &RefusedAdd, served: bool) -> RefusalRow {
    RefusalRow {
        node: None,
        network: network.to_owned(),
        owner: owner(Some(&refused.owner), refused.pod.as_ref()),
        cause: refused.cause.clone(),
        first: moment(refused.first),
        last: moment(refused.last),
        count: refused.count,
        message: refused.message.clone(),
        served,
        awaited: refused.awaited.clone(),
    }
}

struct Period {
    holder: Holder,
    /// Whether the history has its end, or the store shows that it has none.
    is_settled: bool,
    /// A time that it did not outlast.
    latest_end: Option<Moment>,
}

/// One node's periods and refusals.
#[derive(Default)]
pub struct History {
    /// By network and address, oldest first.
    periods: BTreeMap<(String, IpAddr), Vec<Period>>,
    pub refusals: Vec<RefusalRow>,
}

impl History {
    pub fn add_event(&mut self, network: &str, event: &Event) {
        let how = match event.action {
            Action::Release => Some("released"),
            Action::Reclaim => Some("reclaimed"),
            Action::Lease | Action::Takeover | Action::Hold => None,
        };
        let owner = owner(event.owner.as_ref(), event.pod.as_ref());
        for &address in &event.addresses {
            let mut holder = begun(network, address, owner.clone(), event.since);
            if let Some(how) = how {
                holder.reason = format!("{how}: {}", event.reason);
                holder.until = Some(moment(event.time));
            }
            self.add(holder, how.is_some());
        }
    }

    /// After all events.
    pub fn add_current(&mut self, holder: Holder) {
        self.add(holder, true);
    }

    /// `news` tells more of a period that is open, or begins the next.
    fn add(&mut self, mut news: Holder, is_settled: bool) {
        let periods = self.periods.entry((news.network.clone(), news.address));
        let periods = periods.or_default();
        let is_same = |open: &Holder| {
            (&open.owner.container_id, &open.owner.interface, open.since)
                == (&news.owner.container_id, &news.owner.interface, news.since)
        };
        // A release by another program may be noticed only after the next holder's lease.
        let open = (periods.iter_mut().rev().take(2))
            .find(|period| !period.is_settled && is_same(&period.holder));
        let latest_end = news.until;
        if let Some(open) = open {
            news.owner.pod = news.owner.pod.or(open.holder.owner.pod.take());
            (open.holder, open.is_settled, open.latest_end) = (news, is_settled, latest_end);
            return;
        }
        if let Some(last) = periods.last_mut().filter(|last| !last.is_settled) {
            last.latest_end.get_or_insert(news.since);
        }
        periods.push(Period {
            holder: news,
            is_settled,
            latest_end,
        });
    }

    /// From the lines of an agent's log, in their order.
    pub fn of_log(lines: impl IntoIterator<Item = LogLine>) -> Self {
        let mut history = Self::default();
        let mut refused = BTreeMap::new();
        for LogLine { entry, network, .. } in lines {
            match entry {
                LogEntry::Recorded(event) => history.add_event(&network, &event),
                LogEntry::Noticed(Notice::Refused { refused: add, .. }) => {
                    let row = refusal_row(&network, &add, false);
                    refused.insert((network, row.owner.pod.clone(), add.cause), row);
                }
                LogEntry::Noticed(Notice::Seen {
                    addresses,
                    owner: id,
                    pod,
                    since,
                    ..
                }) => {
                    for address in addresses {
                        let owner = owner(Some(&id), pod.as_ref());
                        history.add(begun(&network, address, owner, since), false);
                    }
                }
                LogEntry::Noticed(Notice::Gone {
                    time,
                    addresses,
                    since,
                }) => (addresses.into_iter())
                    .for_each(|address| history.end((network.clone(), address), since, time)),
            }
        }
        let last_periods = history.periods.values_mut().flat_map(|all| all.last_mut());
        let mut current = Vec::new();
        for Period { holder, .. } in last_periods.filter(|last| last.latest_end.is_none()) {
            holder.state = Some(State::Unknown);
            "it is still leased, as far as the agent's log tells".clone_into(&mut holder.reason);
            current.push(&*holder);
        }
        for mut refusal in refused.into_values() {
            refusal.served = current.iter().any(|holder| {
                (&holder.network, &holder.owner.pod) == (&refusal.network, &refusal.owner.pod)
                    && holder.owner.pod.is_some()
                    && holder.since >= refusal.last
            });
            history.refusals.push(refusal);
        }
        history
    }

    fn end(&mut self, place: (String, IpAddr), since: Time, time: Time) {
        let periods = self.periods.get_mut(&place).into_iter().flatten();
        let mut latest = periods.rev().take(2);
        let is_it =
            |period: &&mut Period| !period.is_settled && period.holder.since == moment(since);
        if let Some(period) = latest.find(is_it) {
            let end = period.latest_end.get_or_insert(moment(time));
            period.holder.until = Some(*end);
            "its lease file was gone by then".clone_into(&mut period.holder.reason);
        }
    }

    /// What `history` prints for these arguments, both oldest first.
    pub fn select(
        self,
        subject: Option<&Subject>,
        only_refusals: bool,
        when: &When,
    ) -> (Vec<Holder>, Vec<RefusalRow>) {
        let mut held = Vec::from_iter(self.periods.into_values().flatten());
        let mut refusals = self.refusals;
        match subject {
            Some(Subject::Pod(name)) => {
                let holders = held.iter().map(|period| &period.holder.owner);
                let best = name.best_of(holders.chain(refusals.iter().map(|row| &row.owner)));
                held.retain(|period| best.fits(&period.holder.owner));
                refusals.retain(|row| best.fits(&row.owner));
            }
            Some(Subject::Address(address)) => {
                held.retain(|period| period.holder.address == *address);
                refusals.clear();
            }
            None => refusals.retain(|_| only_refusals),
        }
        held.retain(
            |Period {
                 holder, latest_end, ..
             }| {
                !only_refusals && when.overlaps(holder.since.0, latest_end.map(|end| end.0))
            },
        );
        held.sort_by_key(|period| period.holder.since);
        refusals.retain(|row| when.overlaps(row.first.0, Some(row.last.0)));
        refusals.sort_by_key(|row| row.last);
        let holders = held.into_iter().map(|period| period.holder);
        (holders.collect(), refusals)
    }
}

/// A period of which no end is on record.
fn begun(network: &str, address: IpAddr, owner: Owner, since: Time) -> Holder {
    Holder {
        node: None,
        network: network.to_owned(),
        address,
        owner,
        since: moment(since),
        until: None,
        state: None,
        reason: "freed at an unknown time, by host-local or by removing the file".to_owned(),
    }
}
