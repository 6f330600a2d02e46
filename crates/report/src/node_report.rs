//! What each agent publishes about its node, as the `status` of a `NodeReport`.

use std::time::{Duration, SystemTime};

use podlease_text::{Severity, clip};
use serde::{Deserialize, Serialize};

use crate::{Finding, Lease, Moment, Pool, RefusalRow};

pub const REPORTS_PATH: &str = "/apis/podlease.io/v1/nodereports";

/// An agent writes at least every five minutes and a quarter of that, so one write may fail.
const OVERDUE: Duration = Duration::from_secs(10 * 60);

/// With its metadata, the object stays under 16 KiB.
const MAX_SIZE: usize = 13 << 10;
const MAX_ROWS: usize = 32;
const MAX_TEXT: usize = 600;
const MAX_ITEMS: usize = 16;

/// What podlease's agent last saw on its node. A figure that is missing is not known.
// kubectl would show a text that is null as "<no value>".
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NodeReport {
    /// When the agent looked at the node.
    #[cfg_attr(test, schemars(with = "String", extend("format" = "date-time")))]
    pub time: Moment,
    /// The chart's mode for this node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    /// Why the agent could not look at the node. The report then has no rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The network that the runtime uses for pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_network: Option<String>,
    /// The program that gives that network its addresses: podlease or host-local.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The free addresses in that network's fullest range set, up to 4294967295.
    pub free: Option<u32>,
    /// The leased addresses whose pods are gone, in all networks.
    pub leaked: Option<usize>,
    /// How many problems `podlease doctor` finds.
    pub problems: Option<usize>,
    /// The rows of `podlease status`, the pod network's first.
    #[serde(default)]
    #[cfg_attr(test, schemars(schema_with = "tests::rows"))]
    pub pools: Vec<Pool>,
    /// The findings of `podlease doctor`, the most urgent first.
    #[serde(default)]
    #[cfg_attr(test, schemars(schema_with = "tests::rows"))]
    pub findings: Vec<Finding>,
    /// The ADDs that were refused in the last hour, the latest first.
    #[serde(default)]
    #[cfg_attr(test, schemars(schema_with = "tests::rows"))]
    pub refusals: Vec<RefusalRow>,
    /// The leases that are not live, the leaked ones first.
    #[serde(default)]
    #[cfg_attr(test, schemars(schema_with = "tests::rows"))]
    pub leases: Vec<Lease>,
    /// How many rows of each list were left out to keep the report small.
    #[serde(default)]
    pub omitted: Omitted,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Omitted {
    pub pools: usize,
    pub findings: usize,
    pub refusals: usize,
    pub leases: usize,
}

impl NodeReport {
    pub const MAX_ROWS: usize = MAX_ROWS;

    pub fn empty(time: SystemTime) -> Self {
        Self {
            time: Moment(time),
            mode: None,
            error: None,
            pod_network: None,
            server: None,
            free: None,
            leaked: None,
            problems: None,
            pools: Vec::new(),
            findings: Vec::new(),
            refusals: Vec::new(),
            leases: Vec::new(),
            omitted: Omitted::default(),
        }
    }

    /// A report from the future is as doubtful as an old one.
    pub fn is_overdue(&self, now: SystemTime) -> bool {
        let age = now.duration_since(self.time.0);
        age.unwrap_or_else(|ahead| ahead.duration()) > OVERDUE
    }

    /// What makes it worth writing again. A finding's words may tell of ages, which always change.
    pub fn news(&self) -> Vec<u8> {
        let mut news = Self {
            time: Moment(SystemTime::UNIX_EPOCH),
            ..self.clone()
        };
        for finding in &mut news.findings {
            finding.message.clear();
        }
        for lease in news.leases.iter_mut().filter(|lease| lease.held) {
            // A hold that has no note dates from the look.
            lease.since = news.time;
        }
        serde_json::to_vec(&news).unwrap_or_default()
    }

    /// Shortens it, from the ends of its lists, until it fits whatever the node holds.
    pub fn fit(&mut self) {
        self.findings
            .sort_by_key(|finding| (!finding.is_urgent(), finding.severity != Severity::Problem));
        self.omitted.pools += keep(&mut self.pools, MAX_ROWS);
        self.omitted.findings += keep(&mut self.findings, MAX_ROWS);
        self.omitted.refusals += keep(&mut self.refusals, MAX_ROWS);
        self.omitted.leases += keep(&mut self.leases, MAX_ROWS);
        self.shorten_rows();
        while size_of(self) > MAX_SIZE {
            // The pools' figures are worth most, so they give way only to twice their size.
            let sizes = [
                size_of(&self.pools) / 2,
                size_of(&self.findings),
                size_of(&self.refusals),
                size_of(&self.leases),
            ];
            let omitted = &mut self.omitted;
            match (0..sizes.len()).max_by_key(|&list| sizes[list]) {
                Some(0) if self.pools.pop().is_some() => omitted.pools += 1,
                Some(1) if self.findings.pop().is_some() => omitted.findings += 1,
                Some(2) if self.refusals.pop().is_some() => omitted.refusals += 1,
                Some(3) if self.leases.pop().is_some() => omitted.leases += 1,
                _ => return,
            }
        }
    }

    fn shorten_rows(&mut self) {
        let names = [&mut self.mode, &mut self.error, &mut self.pod_network];
        names.into_iter().flatten().for_each(shorten);
        for pool in &mut self.pools {
            for ranges in [&mut pool.ranges, &mut pool.subnets, &mut pool.share_of] {
                ranges.truncate(MAX_ITEMS);
            }
            if let Some(shortage) =
                (pool.shortage.as_mut()).filter(|own| size_of(own) > 4 * MAX_TEXT)
            {
                shorten(&mut shortage.fault);
                shorten(&mut shortage.cure);
                shortage.details = None;
            }
        }
        for finding in &mut self.findings {
            shorten(&mut finding.message);
            finding.addresses.truncate(MAX_ITEMS);
        }
        for refusal in &mut self.refusals {
            shorten(&mut refusal.message);
        }
    }
}

/// Gives how many were dropped.
fn keep<T>(rows: &mut Vec<T>, most: usize) -> usize {
    rows.drain(most.min(rows.len())..).count()
}

fn shorten(text: &mut String) {
    text.truncate(clip(text, MAX_TEXT).len());
}

/// As the API server writes it, which spells some characters out as `\u003c`.
fn size_of(value: &impl Serialize) -> usize {
    let json = serde_json::to_string(value).unwrap_or_default();
    json.len()
        + 5 * json
            .matches(['<', '>', '&', '\u{2028}', '\u{2029}'])
            .count()
}

#[cfg(test)]
mod tests {
    use schemars::{Schema, SchemaGenerator, json_schema};
    use serde_json::{Value, json};

    use super::*;

    /// The commands' own JSON, which a later version may add to.
    pub fn rows(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "array",
            "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
        })
    }

    #[test]
    fn the_charts_schema_is_that_of_the_type() {
        crate::schema::assert_chart_has::<NodeReport>("node-report.json");
    }

    fn crowded(text: &str, rows: usize) -> NodeReport {
        let time = "2030-01-01T00:00:00Z";
        let pod = json!({"namespace": text, "name": text, "uid": text});
        let many = |row: Value| vec![row; rows];
        let report = json!({
            "time": time, "mode": text, "podNetwork": text,
            "pools": many(json!({
                "network": "pods", "ranges": vec!["10.0.0.1-10.0.0.2"; rows],
                "used": 0, "live": 0, "stale": 0, "unknown": 0, "held": 0,
                "shortage": {"cause": "InvalidConfig", "fault": text, "cure": text},
            })),
            "findings": many(json!({"severity": "note", "check": "share", "message": text, "advice": text})),
            "refusals": many(json!({
                "network": text, "pod": pod, "cause": "store", "first": time, "last": time,
                "count": 1, "message": text, "served": false,
            })),
            "leases": many(json!({
                "network": text, "address": "10.0.0.1", "state": "stale", "reason": text,
                "held": false, "pod": pod, "since": time,
            })),
        });
        serde_json::from_value(report).unwrap()
    }

    #[test]
    fn it_fits_whatever_it_is_given_and_counts_what_it_leaves_out() {
        for (text, rows) in [
            ("a".into(), 200),
            ("é".repeat(9_000), 3),
            ("<".repeat(5_000), 40),
        ] {
            let mut report = crowded(&text, rows);
            report.fit();
            assert!(size_of(&report) <= MAX_SIZE, "{}", size_of(&report));
            let Omitted { pools, leases, .. } = report.omitted;
            let totals = [report.pools.len() + pools, report.leases.len() + leases];
            assert_eq!(totals, [rows; 2]);
        }
    }

    #[test]
    fn a_duplicate_address_outlasts_any_number_of_notes() {
        let mut report = crowded("a", 200);
        let duplicate = Finding::new(Severity::Problem, "duplicate-address", "two".into());
        report.findings.push(duplicate);
        report.fit();
        assert_eq!(report.findings[0].message, "two");
        assert!(!report.pools.is_empty());
    }
}
