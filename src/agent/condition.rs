//! The Node's condition `PodAddressesUnavailable`, and what keeps it from flapping.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::inventory::{Shortage, ShortageCause};
use crate::text::{Printable, clip};

/// How long every look must disagree with the condition before it changes.
const STEADY: Duration = Duration::from_secs(11);

/// For each part of a message, so that a long fault cannot push its cure out of an event.
const MAX_PART: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Status {
    True,
    False,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    pub status: Status,
    #[serde(default)]
    pub reason: String,
    #[serde(default)]
    pub message: String,
}

impl Condition {
    pub fn available(network: &str) -> Self {
        let message = format!("network {network} can give a new pod its addresses");
        Self::new(Status::False, "AddressesAvailable", &[&message])
    }

    pub fn unavailable(shortage: &Shortage) -> Self {
        let reason = match shortage.cause {
            ShortageCause::PoolExhausted => "PoolExhausted",
            ShortageCause::MaxLeasesReached => "MaxLeasesReached",
            ShortageCause::NoPodCidr => "NoPodCIDR",
            ShortageCause::PodCidrConflict => "PodCIDRConflict",
            ShortageCause::InvalidConfig => "InvalidConfig",
            ShortageCause::StoreUnreadable => "StoreUnreadable",
            ShortageCause::StoreUnwritable => "StoreUnwritable",
        };
        Self::new(Status::True, reason, &[&shortage.fault, &shortage.cure])
    }

    pub fn no_pod_network(why: &str) -> Self {
        Self::new(Status::Unknown, "NoPodNetwork", &[why])
    }

    pub fn look_failed(why: &str) -> Self {
        Self::new(Status::Unknown, "LookFailed", &[why])
    }

    fn new(status: Status, reason: &str, parts: &[&str]) -> Self {
        let shown = |part: &&str| clip(&Printable(part).to_string(), MAX_PART).to_owned();
        Self {
            status,
            reason: reason.to_owned(),
            message: Vec::from_iter(parts.iter().map(shown)).join("; "),
        }
    }
}

/// Lets a finding become the condition only once it has lasted.
#[derive(Default)]
pub struct Damper {
    current: Option<Condition>,
    /// The status of the findings that have differed from `current`, and since when they have.
    rival: Option<(Status, Instant)>,
}

impl Damper {
    /// Gives the new condition, if it changes.
    pub fn consider(&mut self, found: Condition, now: Instant) -> Option<&Condition> {
        let rival = self
            .rival
            .take()
            .filter(|&(status, _)| status == found.status);
        if self.current.as_ref() == Some(&found) {
            return None;
        }
        let since = rival.map_or(now, |(_, since)| since);
        // Bad news waits even at the start, when podlease-sync may be about to write its file.
        let is_good_start = self.current.is_none() && found.status == Status::False;
        if now - since < STEADY && !is_good_start {
            self.rival = Some((found.status, since));
            return None;
        }
        Some(self.current.insert(found))
    }

    pub fn is_wavering(&self) -> bool {
        self.rival.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One finding every four seconds: `.` is fine, `?` a failed look, and a letter a shortage.
    /// Gives the finding at which each change came.
    fn changes(findings: &str) -> Vec<(usize, char)> {
        let (mut damper, start) = (Damper::default(), Instant::now());
        let changes = |&(index, finding): &(usize, char)| {
            let found = match finding {
                '.' => Condition::available("pods"),
                '?' => Condition::look_failed("it hung"),
                _ => Condition::unavailable(&Shortage::invalid_config(finding.into())),
            };
            let now = start + Duration::from_secs(4 * index as u64);
            damper.consider(found, now).is_some()
        };
        findings.char_indices().filter(changes).collect()
    }

    #[test]
    fn a_finding_that_lasts_is_followed_both_ways() {
        assert_eq!(changes(".aaaaa....."), [(0, '.'), (4, 'a'), (9, '.')]);
        assert_eq!(changes("aaaabbbb"), [(3, 'a'), (7, 'b')]);
    }

    #[test]
    fn one_that_comes_and_goes_changes_nothing() {
        assert_eq!(changes("aa.aaa.aaa.a.aa??aa."), [(2, '.')]);
        assert_eq!(changes("aaaa...a...a.b.b.b.b"), [(3, 'a')]);
    }

    #[test]
    fn a_shortage_whose_cause_keeps_changing_is_still_one() {
        assert_eq!(changes(".abab"), [(0, '.'), (4, 'b')]);
    }

    #[test]
    fn outside_text_stays_text_and_leaves_room_for_the_cure() {
        let fault = format!("\x1b[2J{}", "x".repeat(5000));
        let message = Condition::unavailable(&Shortage::invalid_config(fault)).message;
        assert!(message.starts_with(r"\u{1b}[2J") && message.ends_with("; correct the file"));
        assert!(message.len() < 1024);
    }
}
