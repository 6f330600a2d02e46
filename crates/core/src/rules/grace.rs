//! How long a lease has been there, and been missing from the runtime's list.
//!
//! A runtime lists a sandbox only some time after its ADD. A file's date cannot tell that time,
//! since the clock may have stepped. So every moment here is a time since the node booted.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;

use super::{Judged, List};
use crate::cni::AttachmentId;
use crate::facts::{FileId, Time};

/// However old a lease seems, lists must omit it for this long, or for the grace if that is less.
pub const OMITTED_FOR: Duration = Duration::from_secs(25);

#[derive(Clone, Copy)]
pub struct Clock {
    pub uptime: Duration,
    /// Only at the agent's first look, when it cannot have seen any lease appear.
    pub date: Option<Time>,
}

/// What the agent remembers of one network's leases, by a hash of each one's address, owner and file.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ages(BTreeMap<u64, Age>);

/// In milliseconds, which keeps many leases small.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
struct Age {
    made: u64,
    omitted: Option<u64>,
}

impl Ages {
    /// `clock` must have been read after `entries` were, and after `list` was asked for.
    pub fn note(&mut self, entries: &BTreeMap<IpAddr, Judged>, list: Option<&List>, clock: Clock) {
        let now = clock.uptime.as_millis() as u64;
        let age = |(&address, judged): (&IpAddr, &Judged)| {
            let (file, owner) = judged.entry.file().zip(judged.entry.owner())?;
            let by_date = |date: Time| date.millis().saturating_sub(file.modified().millis());
            let new = Age {
                made: now.saturating_sub(clock.date.map_or(0, by_date)),
                omitted: None,
            };
            let key = key(address, owner, file);
            let mut age = self.0.get(&key).copied().unwrap_or(new);
            if let Some(list) = list {
                age.omitted = age.omitted.or(Some(now)).filter(|_| !list.has(owner));
            }
            Some((key, age))
        };
        self.0 = entries.iter().filter_map(age).collect();
    }

    /// For an operator's command, which has one list and the files' dates. It must not free by one list.
    pub fn by_dates(entries: &BTreeMap<IpAddr, Judged>, clock: Clock) -> Self {
        let mut ages = Self::default();
        ages.note(entries, None, clock);
        ages.0.values_mut().for_each(|age| age.omitted = Some(0));
        ages
    }

    /// A list speaks for the lease if it was asked for after this moment.
    pub fn end_of_grace(
        &self,
        address: IpAddr,
        owner: &AttachmentId,
        file: FileId,
        grace: Duration,
    ) -> Option<Duration> {
        let age = self.0.get(&key(address, owner, file))?;
        let omitted = Duration::from_millis(age.omitted?) + grace.min(OMITTED_FOR);
        Some(omitted.max(Duration::from_millis(age.made).saturating_add(grace)))
    }
}

fn key(address: IpAddr, owner: &AttachmentId, file: FileId) -> u64 {
    let mut hasher = SipHasher13::new();
    (address, owner, file).hash(&mut hasher);
    hasher.finish()
}
