//! The ADDs that were refused: when, how often and why.

use std::collections::BTreeMap;
use std::time::Duration;

use super::report::{Check, Findings, problem_if};
use crate::facts::{FailureCause, RefusedAdd};
use crate::inventory::{Server, Snapshot};
use crate::kernel;
use crate::report::Advice;
use crate::text::{count, some_of, time};

/// Older refusals are history.
const WORTH_SHOWING: Duration = Duration::from_secs(24 * 60 * 60);
/// The kubelet tries again well within this.
const STILL_TRYING: Duration = Duration::from_secs(5 * 60);

/// One finding for each cause.
pub fn check(snapshot: &Snapshot<'_>, server: Server, findings: &mut Findings<'_>) {
    let mut by_cause: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for refused in snapshot
        .refused_adds
        .iter()
        .rev()
        .filter(|it| age(it) < WORTH_SHOWING)
    {
        by_cause.entry(&refused.cause).or_default().push(refused);
    }
    for refused in by_cause.values() {
        let is_problem = refused.iter().any(|add| goes_on(add, snapshot, server));
        let history = findings.command("history", "--refused", "");
        let advice = match is_problem {
            true => Advice::from("that error says what to do; ") + history + " shows each pod's",
            false => {
                Advice::from("nothing, unless pods are still waiting; ")
                    + history
                    + " shows each pod's refusals"
            }
        };
        findings.add(
            problem_if(is_problem),
            Check::RefusedAdds,
            describe(refused),
            advice,
        );
    }
}

fn age(refused: &RefusedAdd) -> Duration {
    time::between(refused.last, kernel::now())
}

/// Whether the pod's next ADD will probably be refused too.
fn goes_on(refused: &RefusedAdd, snapshot: &Snapshot<'_>, server: Server) -> bool {
    use FailureCause::{Exhausted, MaxLeases, NoPodCidr};
    let is_shortage = [Exhausted, MaxLeases, NoPodCidr]
        .iter()
        .any(|it| it.label() == refused.cause);
    // A shortage can be seen to last. Of other causes, only a retry that failed shows it.
    let lasts = || {
        if is_shortage {
            snapshot.shortage(server).is_some()
        } else {
            refused.count > 1
        }
    };
    age(refused) < STILL_TRYING && !snapshot.has_served(refused) && lasts()
}

/// `refused` has the latest first.
fn describe(refused: &[&RefusedAdd]) -> String {
    let Some(latest) = refused.first() else {
        return String::new();
    };
    let times = (refused.iter()).fold(0, |sum: u64, it| sum.saturating_add(it.count));
    let first = refused
        .iter()
        .map(|it| it.first)
        .min()
        .unwrap_or(latest.first);
    let pods = Vec::from_iter(refused.iter().filter_map(|it| it.pod.as_ref()));
    let whose = match pods.len() {
        0 => String::new(),
        n => format!(" of {} ({})", count(n, "pod"), some_of(&pods, |it| it)),
    };
    format!(
        "refused {}{whose} since {}, the last {} ago: {}",
        count(times, "ADD"),
        time::show(first, &time::local_zone()),
        time::brief(age(latest)),
        latest.message
    )
}
