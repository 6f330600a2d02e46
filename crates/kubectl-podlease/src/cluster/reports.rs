//! The agents' NodeReports, which need no right to run anything on a node.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use anyhow::{Context, Result};
use podlease_report::{Moment, NodeReport, REPORTS_PATH};
use podlease_text::time;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::kubectl::{Forbidden, NotFound};
use super::objects::{Metadata, Node};
use super::{Cluster, Round};

/// One report that cannot be read must not hide the others.
#[derive(Deserialize)]
pub(super) struct Object {
    metadata: Metadata,
    status: Option<Box<RawValue>>,
}

/// By node, when its report was made, or why that is no answer.
#[derive(Default)]
pub struct Dates(BTreeMap<String, Result<Moment>>);

impl Cluster {
    /// Hands the report of each of `nodes` to `take`, unless it is overdue or tells of a failed look.
    /// `None` if the nodes should be asked instead.
    pub fn read_reports(
        &self,
        nodes: &[Node],
        take: impl FnMut(&str, NodeReport),
    ) -> Result<Option<Round>> {
        let names = BTreeSet::from_iter(nodes.iter().map(Node::name));
        Ok(self.each_report(&names, take)?.round_of(nodes))
    }

    /// The first half of that, which needs no Nodes. With no `names`, it takes every report.
    pub fn each_report(
        &self,
        names: &BTreeSet<&str>,
        mut take: impl FnMut(&str, NodeReport),
    ) -> Result<Dates> {
        let (mut dates, now) = (Dates::default(), SystemTime::now());
        let visit = |object: Object| {
            let node = object.metadata.name.clone();
            if (names.is_empty() || names.contains(&*node)) && !dates.0.contains_key(&node) {
                let date = fresh(object, now).map(|report| {
                    let time = report.time;
                    take(&node, report);
                    time
                });
                dates.0.insert(node, date);
            }
        };
        let read = match names.first().filter(|_| names.len() == 1) {
            _ if self.live => Ok(()),
            Some(only) => (self.kubectl.get_raw(&format!("{REPORTS_PATH}/{only}"))).map(visit),
            None => self.kubectl.each(REPORTS_PATH, visit),
        };
        match read {
            Err(error) if error.is::<Forbidden>() || error.is::<NotFound>() => Ok(Dates::default()),
            read => read.map(|()| dates).context("cannot read the NodeReports"),
        }
    }
}

impl Dates {
    /// `None` if no node has a report. Agents of an earlier version, or with no right to, write none.
    pub fn round_of(&self, nodes: &[Node]) -> Option<Round> {
        const MISSING: &str = "there is no NodeReport; is an agent running there?";
        let mut names = nodes.iter().map(Node::name);
        let mut round = Round::default();
        for node in names.clone() {
            match self.0.get(node) {
                Some(Ok(time)) => round.note_report(node, *time),
                Some(Err(error)) => round.note_silence(node, format!("{error:#}")),
                None => round.note_silence(node, MISSING.to_owned()),
            }
        }
        names.any(|node| self.0.contains_key(node)).then_some(round)
    }
}

pub(super) fn fresh(object: Object, now: SystemTime) -> Result<NodeReport> {
    let status = object.status.context("the NodeReport is empty")?;
    let report: NodeReport =
        serde_json::from_str(status.get()).context("the NodeReport cannot be read")?;
    anyhow::ensure!(
        !report.is_overdue(now),
        "the NodeReport is overdue, since it is dated {}",
        time::rfc3339_seconds(report.time.0)
    );
    match &report.error {
        Some(error) => anyhow::bail!("the agent cannot look at the node: {error}"),
        None => Ok(report),
    }
}
