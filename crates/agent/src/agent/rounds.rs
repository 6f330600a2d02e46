//! The agent's round: ask the runtime, look at the node, and hand out what was found.

use std::collections::BTreeSet;
use std::future;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use tokio::sync::watch;
use tokio::time;

use super::damper::Damper;
use super::events::Events;
use super::http::Page;
use super::journal::Journal;
use super::looker::Looker;
use super::node::Wish;
use super::options::Options;
use super::runtime::{self, Runtime};
use super::setup::Setup;
use crate::claims::Claims;
use crate::look::Question;
use crate::report::{Condition, Metric, Metrics, NodeReport};
use crate::{kernel, text};

/// With the time for which a finding must last, these keep the condition within 30 seconds.
const PERIOD: Duration = Duration::from_secs(10);
const PERIOD_WHILE_WAVERING: Duration = Duration::from_secs(4);
/// Between the steps of a large job, which leaves the store to the plugin.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

const BUILD_INFO: Metric = ("build_info", "The agent's version.");
const LIST_TRUSTED: Metric = (
    "runtime_list_trusted",
    "Whether the runtime's last list of sandboxes could be acted on.",
);
const LAST_LOOK: Metric = (
    "last_look_timestamp_seconds",
    "When the agent last looked at the node.",
);

pub struct Rounds<'a> {
    question: Question,
    runtime: Runtime,
    pub claims: Option<&'a Claims<'a>>,
    /// If readiness depends on it.
    setup: Option<Setup>,
    looker: Looker,
    damper: Damper,
    journal: Journal,
    page: watch::Sender<Page>,
    events: &'a Events,
    wish: &'a watch::Sender<Wish>,
    report: watch::Sender<Option<NodeReport>>,
    mode: Option<String>,
    /// Why the runtime's last answer could not be acted on.
    doubt: Option<String>,
    /// Those of the last round, which need not be logged again.
    remarks: BTreeSet<String>,
    /// The node's uptime from which the last look has left work for another.
    next_step: Option<Duration>,
}

impl<'a> Rounds<'a> {
    pub fn new(
        options: &Options,
        node_name: &str,
        page: watch::Sender<Page>,
        events: &'a Events,
        wish: &'a watch::Sender<Wish>,
        report: watch::Sender<Option<NodeReport>>,
    ) -> Result<Self> {
        let metrics = encode(Metrics::default());
        page.send_modify(|page| page.metrics = metrics);
        Ok(Self {
            question: Question {
                node_name: node_name.to_owned(),
                conf_dir: options.conf_dir.clone(),
                bin_dir: options.bin_dir.clone(),
                grace: options.grace,
                may_free: !options.observe,
                runtime_name: None,
                runtime_dirs: None,
                listing: None,
                claims: None,
            },
            claims: None,
            runtime: Runtime::new(options.runtime_endpoint.clone(), options.pod_uid.clone()),
            setup: options.check_setup.then(Setup::default),
            looker: Looker::default(),
            damper: Damper::default(),
            journal: Journal::open()?,
            page,
            events,
            wish,
            report,
            mode: options.mode.clone(),
            doubt: Some(runtime::SLOW.to_owned()),
            remarks: BTreeSet::new(),
            next_step: None,
        })
    }

    /// Never returns.
    pub async fn run(&mut self) {
        loop {
            let began = Instant::now();
            let mut remarks = BTreeSet::new();
            let found = self.look(&mut remarks).await.unwrap_or_else(|error| {
                remarks.insert(format!("{error:#}"));
                self.publish(NodeReport {
                    error: Some(format!("{error:#}")),
                    ..NodeReport::empty(SystemTime::now())
                });
                Condition::look_failed(&format!("{error:#}"))
            });
            remarks.difference(&self.remarks).for_each(text::log);
            self.remarks = remarks;
            self.page.send_modify(|page| page.updated = Instant::now());

            if let Some(condition) = self.damper.consider(found, Instant::now()) {
                text::log(format_args!("{}: {}", condition.reason, condition.message));
                self.wish.send_replace(Wish::Show(condition.clone()));
            }
            let period = match self.damper.is_wavering() {
                true => PERIOD_WHILE_WAVERING,
                false => PERIOD,
            };
            // Slow looks must not follow each other without a break.
            let pause = period.saturating_sub(began.elapsed()).max(period / 4);
            let next_step = self
                .next_step
                .take()
                .map(|at| at.saturating_sub(kernel::uptime()));
            let first = next_step.map_or(pause, |wait| wait.max(SHORTEST_PAUSE).min(pause));
            let for_claims = async {
                time::sleep(SHORTEST_PAUSE.saturating_sub(began.elapsed())).await;
                match self.claims {
                    Some(claims) => claims.wants_look.notified().await,
                    None => future::pending().await,
                }
            };
            tokio::select! {
                () = time::sleep(first) => {}
                () = for_claims => continue,
            }
            // A slow reader of stdout must lose no lines to the haste.
            if !self.journal.is_drained() {
                time::sleep(pause - first).await;
            }
        }
    }

    async fn look(&mut self, remarks: &mut BTreeSet<String>) -> Result<Condition> {
        self.question.listing = None;
        match self.runtime.list().await {
            Some(Ok(listing)) => self.question.listing = Some(listing),
            Some(Err(error)) => self.doubt = Some(format!("{error:#}")),
            None => {}
        }
        let told = self.runtime.told.clone();
        self.question.runtime_name = told.name;
        self.question.runtime_dirs = told.directories.clone().flatten();
        self.question.claims = self.claims.map(Claims::question);
        let report = self.looker.look(&self.question).await;
        self.question.claims = None;
        let mut report = report?;
        if let Some(claims) = self.claims {
            claims.hear(report.unclaimed, report.outlived, &mut report.metrics);
        }

        if self.question.listing.is_some() {
            self.doubt = report.doubt;
        }
        self.next_step = (report.has_more_history.then_some(Duration::ZERO)).or(report.next_sweep);
        let doubt = &self.doubt;
        report
            .metrics
            .add(LIST_TRUSTED, &[], doubt.is_none().into());
        report
            .metrics
            .add(LAST_LOOK, &[], (kernel::now().millis() / 1000).into());
        remarks.extend(report.remarks);
        remarks.insert(match doubt {
            Some(doubt) => {
                format!("the runtime's list is in doubt, so leases may be kept: {doubt}")
            }
            None => "the runtime lists its sandboxes".to_owned(),
        });
        let list = match (&self.question.listing, doubt) {
            (None, Some(why)) => Err(why.as_str()),
            _ => Ok(()),
        };
        let unready = (self.setup.as_mut()).and_then(|setup| {
            let of_claims = setup.fault_of_claims(self.claims.is_none_or(Claims::are_watched));
            (setup.fault(list, told.directories.is_some(), report.wrong_directory)).or(of_claims)
        });
        remarks.extend(unready.iter().map(|why| format!("not ready: {why}")));
        self.journal.write(report.history);
        if !report.reclaims.is_empty() {
            text::log(&report.reclaims);
            self.events.reclaimed(report.reclaims);
        }
        let metrics = encode(report.metrics);
        self.page
            .send_modify(|page| (page.metrics, page.unready) = (metrics, unready));
        self.publish(report.node_report);
        Ok(report.condition)
    }

    fn publish(&self, mut report: NodeReport) {
        report.mode.clone_from(&self.mode);
        report.fit();
        self.report.send_replace(Some(report));
    }

    /// Writes out the rest of the history, since the node may not come back.
    pub async fn finish(mut self) {
        drop(self.report);
        self.question.listing = None;
        while let Ok(report) = self.looker.look(&self.question).await {
            self.journal.write(report.history);
            if !report.has_more_history {
                break;
            }
        }
        self.journal.close().await;
    }
}

fn encode(mut metrics: Metrics) -> String {
    metrics.add(BUILD_INFO, &[("version", env!("CARGO_PKG_VERSION"))], 1);
    metrics.to_string()
}
