//! What keeps the Node's condition from flapping.

use std::time::{Duration, Instant};

use crate::report::{Condition, ConditionStatus};

/// How long every look must disagree with the condition before it changes.
const STEADY: Duration = Duration::from_secs(11);

/// Lets a finding become the condition only once it has lasted.
#[derive(Default)]
pub struct Damper {
    current: Option<Condition>,
    /// The status of the findings that have differed from `current`, and since when they have.
    rival: Option<(ConditionStatus, Instant)>,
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
        let is_good_start = self.current.is_none() && found.status == ConditionStatus::False;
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
    use crate::report::Shortage;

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
}
