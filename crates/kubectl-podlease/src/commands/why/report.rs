//! The diagnosis and its evidence, as JSON and for people.

use std::time::SystemTime;

use jiff::Timestamp;
use podlease_report::{Finding, Holder, Moment, RefusalRow};
use podlease_text::{Screen, clip, time};
use serde::Serialize;

use super::diagnosis::Diagnosis;
use super::evidence::Evidence;
use super::rivals::Rival;
use crate::cluster::PodName;
use crate::cluster::objects::{Condition, Event, Node};

/// Of each kind of evidence, people are shown so many.
const MAX_SHOWN: usize = 3;
const MAX_EVENT: usize = 320;
/// In an event, the runtime's own words end with these of libcni's, and the plugin's error follows.
const PLUGIN_FAILED: &str = " failed (add): ";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report<'a> {
    pod: &'a PodName,
    node: Option<&'a str>,
    #[serde(flatten)]
    diagnosis: Diagnosis,
    condition: Option<&'a Condition>,
    events: Vec<Seen<'a>>,
    leases: &'a [Holder],
    refusals: &'a [RefusalRow],
    findings: &'a [Finding],
    holders: Option<&'a [Rival]>,
    /// `None` unless the node's figures and findings are from its report.
    report_time: Option<Moment>,
}

#[derive(Serialize)]
struct Seen<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    reason: &'a str,
    message: &'a str,
    count: u64,
    last: Option<Timestamp>,
}

impl<'a> Report<'a> {
    pub fn new(evidence: &'a Evidence, diagnosis: Diagnosis) -> Self {
        let seen = |event: &'a Event| Seen {
            kind: &event.kind,
            reason: &event.reason,
            message: &event.message,
            count: event.count(),
            last: event.last_seen(),
        };
        Self {
            pod: &evidence.name,
            node: evidence
                .pod
                .as_ref()
                .and_then(|it| it.spec.node_name.as_deref()),
            diagnosis,
            condition: evidence.node.as_ref().and_then(Node::address_condition),
            events: evidence.events.iter().map(seen).collect(),
            leases: &evidence.leases,
            refusals: &evidence.refusals,
            findings: &evidence.findings,
            holders: evidence.rivals.as_deref(),
            report_time: evidence.round.oldest_report,
        }
    }

    pub fn text(&self, screen: Screen) -> String {
        let line = |label: &str, text: &str| screen.hanging(&format!("{label:9}"), text);
        let Diagnosis {
            summary,
            cause,
            next,
            ..
        } = &self.diagnosis;
        let mut answer = screen.prose(summary);
        answer.extend(cause.iter().map(|it| line("Cause:", it)));
        answer.extend(next.iter().map(|it| line("Next:", it)));

        let mut evidence = String::new();
        if let Some((node, it)) = self.node.zip(self.condition) {
            let since = it
                .last_transition_time
                .map(|time| format!(" for {}", age(time)));
            let since = since.unwrap_or_default();
            evidence += &line(
                "Node:",
                &format!(
                    "{node} has had {}={} ({}){since}",
                    it.kind, it.status, it.reason
                ),
            );
        }
        evidence.extend(
            latest(self.leases)
                .iter()
                .map(|it| line("Lease:", &lease(it, self.node.is_none()))),
        );
        evidence.extend(
            latest(self.refusals)
                .iter()
                .map(|it| line("Refused:", &refusal(it))),
        );
        evidence.extend(self.telling_events().iter().map(|it| line("Event:", it)));
        for it in self.findings {
            evidence += &line(
                "Finding:",
                &format!("{} ({}): {}", it.check, it.severity, it.message),
            );
            evidence += &screen.hanging("         -> ", &it.advice);
        }
        if let Some(time) = self.report_time {
            evidence += &line("Report:", &format!("{} old", age(time.0)));
        }
        match evidence.is_empty() {
            true => answer,
            false => answer + "\n" + &evidence,
        }
    }

    /// The last of each reason, since every retry at a sandbox makes an event with a new id in it.
    fn telling_events(&self) -> Vec<String> {
        let mut last_of_each = Vec::<(&Seen<'_>, u64)>::new();
        for event in self.events.iter().rev() {
            match last_of_each
                .iter_mut()
                .find(|(it, _)| it.reason == event.reason)
            {
                Some((_, total)) => *total = total.saturating_add(event.count),
                None => last_of_each.push((event, event.count)),
            }
        }
        let describe = |&(event, total): &(&Seen<'_>, u64)| {
            let when = event
                .last
                .map(|it| format!(", {} ago", age(it)))
                .unwrap_or_default();
            let times = if total > 1 {
                format!(" ({total} times)")
            } else {
                String::new()
            };
            let whole = event
                .message
                .rsplit(PLUGIN_FAILED)
                .next()
                .unwrap_or_default();
            let message = clip(whole, MAX_EVENT);
            let cut = if message.len() < whole.len() {
                "..."
            } else {
                ""
            };
            format!("{}{times}{when}: {message}{cut}", event.reason)
        };
        last_of_each
            .iter()
            .take(MAX_SHOWN)
            .rev()
            .map(describe)
            .collect()
    }
}

fn latest<T>(all: &[T]) -> &[T] {
    &all[all.len().saturating_sub(MAX_SHOWN)..]
}

fn age(time: impl Into<SystemTime>) -> String {
    time::brief(time::between(time, SystemTime::now()))
}

fn lease(lease: &Holder, with_node: bool) -> String {
    let zone = time::local_zone();
    let show = |time: SystemTime| time::short(time, &zone, SystemTime::now());
    let place = lease
        .node
        .as_ref()
        .filter(|_| with_node)
        .map(|it| format!(" on {it}"));
    let span = match (lease.state, lease.until) {
        (Some(state), _) => format!("since {}, {state}", show(lease.since.0)),
        (None, Some(until)) => format!("from {} to {}", show(lease.since.0), show(until.0)),
        (None, None) => format!("from {}", show(lease.since.0)),
    };
    let Holder {
        address,
        network,
        reason,
        ..
    } = lease;
    format!(
        "{address} in network {network}{}, {span}: {reason}",
        place.unwrap_or_default()
    )
}

fn refusal(it: &RefusalRow) -> String {
    let (first, last) = (age(it.first.0), age(it.last.0));
    let when = match it.count {
        1 => format!("once, {last} ago"),
        n => format!("{n} times, from {first} to {last} ago"),
    };
    format!("{when}, by network {} ({})", it.network, it.cause)
}
