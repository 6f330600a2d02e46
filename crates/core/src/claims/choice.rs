//! Choosing in a cluster-wide pool, from what one agent knows. A wrong guess only costs a request.
//!
//! The lowest address comes first, because the top of a range that worked under Whereabouts may belong
//! to other hosts.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use podlease_report::{Claim, Moment};

use crate::pool::RangeSet;

/// For so long after a conflict, other nodes are taken to be choosing too.
const CONTENTION: Duration = Duration::from_secs(1);
/// The most that one ADD's conflicts widen the choice of the next.
const MAX_SHARED_WINDOW: usize = 256;
/// With more conflicts than this, the range is more likely full than busy.
const MAX_BLIND_CONFLICTS: u32 = 16;
const SHORTEST_LIFETIME: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum Taken {
    /// With who has it, if that has been read.
    Held(Option<Box<str>>),
    /// It has been free since then, and is kept for a pod that may come back.
    Kept(Moment),
}

impl From<&Claim> for Taken {
    fn from(claim: &Claim) -> Self {
        match &claim.holder {
            Some(holder) => Self::Held(Some(holder.to_string().into())),
            None => Self::Kept(claim.since),
        }
    }
}

/// Of one address space. Its times are the node's uptime.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Knowledge {
    pub taken: BTreeMap<IpAddr, Taken>,
    /// When the last list that came to its end was begun.
    listed: Option<Duration>,
    /// When the last conflict was, and how many addresses there were to choose from after it.
    contention: Option<(Duration, usize)>,
}

/// What one ADD has met in one range.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Attempts {
    conflicts: u32,
}

impl Knowledge {
    pub fn note_list(&mut self, begun: Duration, taken: BTreeMap<IpAddr, Taken>) {
        (self.listed, self.taken) = (Some(begun), taken);
    }

    /// Only such a list can show that a range is full.
    pub fn has_list_since(&self, time: Duration) -> bool {
        self.listed >= Some(time)
    }

    /// Whether a new list should show what others have returned. A space with many claims has many
    /// nodes too, so the lifetime grows as the square, and the API server's load does not.
    pub fn is_outdated(&self, now: Duration) -> bool {
        let claims = self.taken.len() as u64;
        let lifetime = SHORTEST_LIFETIME + Duration::from_millis(claims.saturating_pow(2) / 10);
        (self.listed).is_some_and(|listed| now.saturating_sub(listed) > lifetime)
    }

    /// `random` gives a number below its argument.
    pub fn choose(
        &self,
        set: &RangeSet,
        attempts: &Attempts,
        now: Duration,
        is_ruled_out: impl Fn(IpAddr) -> bool,
        random: impl FnOnce(usize) -> usize,
    ) -> Option<IpAddr> {
        let own_window = 1 << attempts.conflicts.min(MAX_BLIND_CONFLICTS);
        let is_open =
            |&address: &IpAddr| !self.taken.contains_key(&address) && !is_ruled_out(address);
        let open = set.lap(None).filter(is_open);
        let window = Vec::from_iter(open.take(self.shared_window(now).max(own_window)));
        (!window.is_empty()).then(|| window[random(window.len())])
    }

    /// Tells the time since which the next choice should have a list, if it should have one.
    pub fn note_conflict(
        &mut self,
        address: IpAddr,
        attempts: &mut Attempts,
        now: Duration,
    ) -> Option<Duration> {
        self.taken.entry(address).or_insert(Taken::Held(None));
        let window = (self.shared_window(now) * 2).min(MAX_SHARED_WINDOW);
        self.contention = Some((now, window));
        attempts.conflicts += 1;
        if attempts.conflicts > MAX_BLIND_CONFLICTS {
            *attempts = Attempts::default();
            return Some(now);
        }
        self.listed.is_none().then_some(Duration::ZERO)
    }

    /// The addresses of `set` that are kept for other pods, the longest-free first.
    pub fn kept_in(&self, set: &RangeSet) -> Vec<IpAddr> {
        let kept = self
            .taken_in(set)
            .filter_map(|(address, taken)| match taken {
                Taken::Kept(since) => Some((*since, address)),
                Taken::Held(_) => None,
            });
        let mut kept = Vec::from_iter(kept);
        kept.sort();
        kept.into_iter().map(|(_, address)| address).collect()
    }

    pub fn taken_in(&self, set: &RangeSet) -> impl Iterator<Item = (IpAddr, &Taken)> {
        let spans = set.usable().iter();
        let taken = spans.flat_map(|span| self.taken.range(span.first()..=span.last()));
        taken.map(|(&address, taken)| (address, taken))
    }

    fn shared_window(&self, now: Duration) -> usize {
        match self.contention {
            Some((last, window)) if now.saturating_sub(last) < CONTENTION => window,
            _ => 1,
        }
    }
}
