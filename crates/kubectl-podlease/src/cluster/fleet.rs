//! Asks many nodes the same question, several at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use podlease_core::history::LogLine;
use podlease_report::Moment;
use podlease_text::{self as text, count, some_of, time};
use serde::de::DeserializeOwned;

use super::Cluster;
use super::agents::{Agent, Agents, Answer, Request};
use super::objects::Node;
use crate::Outcome;

pub struct Fleet<'a> {
    cluster: &'a Cluster,
    pub nodes: Vec<Node>,
    agents: Agents,
}

/// How the asking went.
#[derive(Default)]
pub struct Round {
    /// The worst of the nodes' exit statuses, where no answer counts as 2.
    pub outcome: Outcome,
    pub answered: BTreeSet<String>,
    /// The nodes that could not do all that was asked.
    pub partial: BTreeSet<String>,
    /// The nodes that gave no answer, and why.
    pub silent: BTreeMap<String, String>,
    /// Whether claims have given rows, which are worth showing even if no node has answered.
    pub has_claims: bool,
    /// When the oldest of the reports that were read was made.
    pub oldest_report: Option<Moment>,
    /// Each line that was written to stderr, its place there, and the nodes that wrote it.
    remarks: BTreeMap<String, (usize, Vec<String>)>,
}

impl<'a> Fleet<'a> {
    pub(super) fn new(cluster: &'a Cluster, nodes: Vec<Node>, agents: Agents) -> Self {
        Self {
            cluster,
            nodes,
            agents,
        }
    }

    /// So that a node that hangs is waited for only once.
    pub fn keep_those_that_answered(&mut self, round: &Round) {
        self.nodes.retain(|it| round.answered.contains(it.name()));
    }

    pub fn has_agents(&self) -> bool {
        !self.agents.is_empty()
    }

    /// Whether commands can be run in the agents, or must be tried since the user has said so.
    pub fn may_exec(&self) -> bool {
        let Cluster { live, kubectl, .. } = self.cluster;
        let agent = self.agents.values().next();
        *live || agent.is_none_or(|agent| kubectl.may_exec_in(&agent.namespace))
    }

    /// What becomes of a question that no report has answered, if the nodes may not be asked either.
    pub fn silence(&self) -> Option<Round> {
        const CAUSE: &str =
            "there is no NodeReport that you may read, and you may not exec into the agent";
        let mut round = (!self.may_exec()).then(Round::default)?;
        (self.nodes.iter()).for_each(|node| round.note_silence(node.name(), CAUSE.to_owned()));
        Some(round)
    }

    /// Hands each node's answer to `take` as it comes, so only what `take` keeps stays in memory.
    pub fn ask<T: DeserializeOwned + Send>(
        &self,
        request: &Request,
        take: impl FnMut(&str, T),
    ) -> Result<Round> {
        self.ask_each(|_| request.clone(), take)
    }

    pub fn ask_each<T: DeserializeOwned + Send>(
        &self,
        request: impl Fn(&str) -> Request + Sync,
        take: impl FnMut(&str, T),
    ) -> Result<Round> {
        self.visit(
            |agent, node| agent.ask(&self.cluster.kubectl, &request(node)),
            take,
        )
    }

    pub fn read_logs<T: Send>(
        &self,
        digest: impl Fn(&mut dyn Iterator<Item = LogLine>) -> T + Sync,
        take: impl FnMut(&str, T),
    ) -> Result<Round> {
        self.visit(
            |agent, _| agent.read_log(&self.cluster.kubectl, &digest),
            take,
        )
    }

    fn visit<T: Send>(
        &self,
        question: impl Fn(&Agent, &str) -> Result<Answer<T>> + Sync,
        mut take: impl FnMut(&str, T),
    ) -> Result<Round> {
        let next = AtomicUsize::new(0);
        let (sender, answers) = mpsc::sync_channel(0);
        let work = |sender: mpsc::SyncSender<_>| {
            while let Some(node) = self.nodes.get(next.fetch_add(1, Ordering::Relaxed)) {
                let node = node.name();
                let agent = self
                    .agents
                    .get(node)
                    .context("no podlease agent runs there");
                let answer = agent.and_then(|agent| question(agent, node));
                if sender.send((node, answer)).is_err() {
                    return;
                }
            }
        };
        thread::scope(|scope| {
            let wanted = self.nodes.len().min(self.cluster.parallel.get().into());
            let started = (0..wanted).filter_map(|_| {
                let (sender, work) = (sender.clone(), &work);
                thread::Builder::new()
                    .spawn_scoped(scope, move || work(sender))
                    .ok()
            });
            ensure!(started.count() > 0 || wanted == 0, "cannot start a thread");
            drop(sender);

            let (progress, mut round) = (progress(self.nodes.len()), Round::default());
            for (node, answer) in answers {
                if let Some(value) = round.record(node, answer) {
                    take(node, value);
                }
                progress.inc(1);
            }
            progress.finish_and_clear();
            Ok(round)
        })
    }
}

/// It shows only where stderr is a terminal.
fn progress(nodes: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("Asked {pos} of {len} nodes");
    let bar = ProgressBar::new(nodes as u64);
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.tick();
    bar
}

impl Round {
    pub(super) fn note_silence(&mut self, node: &str, cause: String) {
        self.outcome = Outcome::Incomplete;
        self.silent.insert(node.to_owned(), cause);
    }

    pub(super) fn note_report(&mut self, node: &str, time: Moment) {
        self.answered.insert(node.to_owned());
        self.oldest_report = Some(self.oldest_report.map_or(time, |oldest| oldest.min(time)));
    }

    /// A sentence on how old the answers are, with a space before it. It is empty unless they are reports.
    pub fn age_in_words(&self) -> String {
        let Some(oldest) = self.oldest_report else {
            return String::new();
        };
        let age = time::brief(time::between(oldest.0, SystemTime::now()));
        match self.answered.len() {
            1 => format!(" The node's report is {age} old."),
            _ => format!(" The nodes' reports are up to {age} old."),
        }
    }

    fn record<T>(&mut self, node: &str, answer: Result<Answer<T>>) -> Option<T> {
        let answer = match answer {
            Ok(answer) => answer,
            Err(error) => {
                self.note_silence(node, format!("{error:#}"));
                return None;
            }
        };
        self.outcome = self.outcome.max(Outcome::of_status(answer.status));
        self.partial
            .extend((answer.status > 1).then(|| node.to_owned()));
        self.answered
            .extend(answer.value.is_some().then(|| node.to_owned()));
        for (place, remark) in answer.remarks.into_iter().enumerate() {
            let (_, nodes) = self.remarks.entry(remark).or_insert((place, Vec::new()));
            nodes.push(node.to_owned());
        }
        answer.value
    }

    /// Adds a later round, in which the same nodes were asked.
    pub fn merge(&mut self, later: Self) {
        self.outcome = self.outcome.max(later.outcome);
        self.answered.extend(later.answered);
        self.partial.extend(later.partial);
        self.silent.extend(later.silent);
        self.remarks.extend(later.remarks);
        self.oldest_report = self.oldest_report.or(later.oldest_report);
    }

    /// Those of the nodes that failed, in whole or in part, are kept too.
    pub fn keep_remarks_of(&mut self, wanted: &BTreeSet<&str>) {
        let has_failed = |node: &str| self.partial.contains(node) || !self.answered.contains(node);
        self.remarks.retain(|_, (_, nodes)| {
            nodes.retain(|node| wanted.contains(node.as_str()) || has_failed(node));
            !nodes.is_empty()
        });
    }

    /// Passes on what the nodes said on stderr, and names those that did not answer.
    pub fn conclude(self) -> Outcome {
        let sorted = |(remark, (place, mut nodes)): (String, (usize, Vec<String>))| {
            nodes.sort();
            (nodes, place, remark)
        };
        let mut remarks = Vec::from_iter(self.remarks.into_iter().map(sorted));
        remarks.sort_by(|a, b| (a.0.first(), a.1).cmp(&(b.0.first(), b.1)));
        for (nodes, _, remark) in remarks {
            text::warn(format_args!("{}: {remark}", some_of(&nodes, |it| it)));
        }
        let mut by_cause = BTreeMap::<_, Vec<_>>::new();
        for (node, cause) in &self.silent {
            by_cause.entry(cause).or_default().push(node.as_str());
        }
        for (cause, nodes) in by_cause {
            text::warn(match nodes[..] {
                [node] => format!("no answer from {node}: {cause}"),
                _ => {
                    let (many, names) = (count(nodes.len(), "node"), nodes.join(", "));
                    format!("no answer from {many} ({names}): {cause}")
                }
            });
        }
        self.outcome
    }
}
