//! The agents' NodeReports, which need no right to run anything on a node.

use std::collections::BTreeSet;
use std::time::SystemTime;

use anyhow::{Context, Result};
use podlease_report::{NodeReport, REPORTS_PATH};
use podlease_text::time;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::kubectl::{Forbidden, NotFound};
use super::objects::{Metadata, Node};
use super::{Cluster, Round};

/// One report that cannot be read must not hide the others.
#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
    status: Option<Box<RawValue>>,
}

impl Cluster {
    /// Hands the report of each of `nodes` to `take`, unless it is overdue or tells of a failed look.
    /// `None` if the nodes should be asked instead.
    pub fn read_reports(
        &self,
        nodes: &[Node],
        take: impl FnMut(&str, NodeReport),
    ) -> Result<Option<Round>> {
        if self.live {
            return Ok(None);
        }
        let (mut round, mut missing) = match self.each_report(nodes, take) {
            Err(error) if error.is::<Forbidden>() || error.is::<NotFound>() => return Ok(None),
            read => read.context("cannot read the NodeReports")?,
        };
        // Agents of an earlier version, or with no right to, write none.
        if missing.len() == nodes.len() {
            return Ok(None);
        }
        while let Some(node) = missing.pop_first() {
            round.note_silence(
                node,
                "there is no NodeReport; is an agent running there?".into(),
            );
        }
        Ok(Some(round))
    }

    /// Also gives the nodes that have none.
    fn each_report<'a>(
        &self,
        nodes: &'a [Node],
        mut take: impl FnMut(&str, NodeReport),
    ) -> Result<(Round, BTreeSet<&'a str>)> {
        let mut missing = BTreeSet::from_iter(nodes.iter().map(Node::name));
        let (mut round, now) = (Round::default(), SystemTime::now());
        let mut visit = |object: Object| {
            let Some(node) = missing.take(&*object.metadata.name) else {
                return;
            };
            match fresh(object, now) {
                Ok(report) => {
                    round.note_report(node, report.time);
                    take(node, report);
                }
                Err(error) => round.note_silence(node, format!("{error:#}")),
            }
        };
        match nodes {
            [only] => visit((self.kubectl).get_raw(&format!("{REPORTS_PATH}/{}", only.name()))?),
            _ => self.kubectl.each(REPORTS_PATH, visit)?,
        }
        Ok((round, missing))
    }
}

fn fresh(object: Object, now: SystemTime) -> Result<NodeReport> {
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
