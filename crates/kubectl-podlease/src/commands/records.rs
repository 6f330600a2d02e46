//! The nodes' histories: from `podlease history` where the user may exec, or else from the agents' logs.

use std::collections::BTreeSet;

use anyhow::Result;
use podlease_core::history::History;
use podlease_report::{Holder, RefusalRow, Subject, When};

use super::rows::{self, Row};
use super::subject;
use crate::cluster::{Fleet, Request, Round};

pub struct Query<'a> {
    pub subject: Option<&'a Subject>,
    pub network: Option<&'a str>,
    pub when: &'a When,
    pub wants_logs: bool,
    pub wants_holders: bool,
    pub wants_refusals: bool,
}

#[derive(Default)]
pub struct Records {
    pub holders: Vec<Holder>,
    pub refusals: Vec<RefusalRow>,
    pub round: Round,
    /// A log goes back only as far as the kubelet keeps it.
    pub is_from_logs: bool,
}

impl Query<'_> {
    /// Only the nodes that answer stay in `fleet`.
    pub fn put_to(&self, fleet: &mut Fleet<'_>) -> Result<Records> {
        let records = match !self.wants_logs && fleet.may_exec() {
            true => self.ask(fleet)?,
            false => self.read_logs(fleet)?,
        };
        fleet.keep_those_that_answered(&records.round);
        Ok(records)
    }

    fn ask(&self, fleet: &mut Fleet<'_>) -> Result<Records> {
        let request = |refused| {
            // The agent's container has no time zones, so it is given times in UTC.
            (Request::new("history").flag("network", self.network))
                .flag("at", self.when.exact_at())
                .flag("since", self.when.exact_since())
                .switch("refused", refused)
                .operands(self.subject.map(subject::word))
        };
        let mut records = Records::default();
        if self.wants_holders {
            (records.holders, records.round) = rows::gather(fleet, &request(false))?;
            fleet.keep_those_that_answered(&records.round);
        }
        if self.wants_refusals {
            let (refusals, round) = rows::gather(fleet, &request(true))?;
            records.refusals = refusals;
            records.round.merge(round);
        }
        // Each node that never had the address would say that it is not its own.
        if fleet.nodes.len() > 1 && matches!(self.subject, Some(Subject::Address(_))) {
            let homes = records
                .holders
                .iter()
                .filter_map(|holder| holder.node.as_deref());
            records.round.keep_remarks_of(&BTreeSet::from_iter(homes));
        }
        Ok(records)
    }

    fn read_logs(&self, fleet: &Fleet<'_>) -> Result<Records> {
        let (mut holders, mut refusals) = (Vec::new(), Vec::new());
        let round = fleet.read_logs(
            |lines| {
                let lines =
                    lines.filter(|line| self.network.is_none_or(|name| name == line.network));
                History::of_log(lines).select(self.subject, !self.wants_holders, self.when)
            },
            |node, (mut held, mut refused): (Vec<Holder>, Vec<RefusalRow>)| {
                held.iter_mut().for_each(|holder| holder.place(node));
                refused.iter_mut().for_each(|refusal| refusal.place(node));
                holders.extend(held);
                refusals.extend(refused.into_iter().filter(|_| self.wants_refusals));
            },
        )?;
        holders.sort_by(|a, b| a.node.cmp(&b.node));
        refusals.sort_by(|a, b| a.node.cmp(&b.node));
        Ok(Records {
            holders,
            refusals,
            round,
            is_from_logs: true,
        })
    }
}
