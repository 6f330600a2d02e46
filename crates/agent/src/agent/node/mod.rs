//! Keeping the condition and the taint on the Node.

pub mod clearing;
pub mod daemon_sets;
pub mod patches;

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use podlease_audit::node::Node;
use tokio::sync::watch;
use tokio::time;

use super::events::Events;
use crate::daemon::ChangeLog;
use crate::kubernetes::{Api, Backoff, jittered};
use crate::report::{Condition, ConditionStatus};
use crate::text;
use patches::{condition_patch, next_patch_in, own_part, shown_condition, taint_patch};

/// Before a watch that has failed is first tried again.
const FIRST_PAUSE: Duration = Duration::from_secs(1);

/// Before another program's change is undone, so that two cannot quarrel at full speed.
const RESTRAINT: Duration = Duration::from_secs(3);

/// What the Node should show.
#[derive(Clone)]
pub enum Wish {
    /// Whatever an earlier agent left.
    Undecided,
    Show(Condition),
    Gone,
}

pub struct Keeper<'a> {
    api: &'a Api,
    name: &'a str,
    may_taint: bool,
    events: &'a Events,
}

impl<'a> Keeper<'a> {
    pub fn new(api: &'a Api, name: &'a str, may_taint: bool, events: &'a Events) -> Self {
        Self {
            api,
            name,
            may_taint,
            events,
        }
    }

    /// Returns after the wish has become [`Wish::Gone`].
    pub async fn run(&self, mut wishes: watch::Receiver<Wish>) {
        let fresh_backoff = Backoff::for_writing();
        let (mut backoff, mut log) = (fresh_backoff, ChangeLog::default());
        loop {
            let wish = wishes.borrow_and_update().clone();
            let condition = match wish {
                Wish::Undecided => {
                    let _ = wishes.changed().await;
                    continue;
                }
                Wish::Show(condition) => condition,
                Wish::Gone => return,
            };
            // Never given up half way, or a patch might land after the Node has been cleared.
            let updated = self.update(&condition).await;
            let wait = async {
                match updated {
                    Ok(node) => {
                        (backoff, log) = (fresh_backoff, ChangeLog::default());
                        self.await_need(node, &condition).await;
                    }
                    Err(error) => {
                        log.note(format!("{error:#}; will keep trying"));
                        backoff.wait_after(&error).await;
                    }
                }
            };
            tokio::select! {
                _ = wishes.changed() => {}
                () = wait => {}
            }
        }
    }

    /// Returns when the Node, which was just brought up to date, may need another patch.
    async fn await_need(&self, known: Option<Node>, condition: &Condition) {
        if known.is_none() {
            let name = self.name;
            text::log(format_args!(
                "node {name} is not registered, so it can have no condition"
            ));
        }
        let known_part = known.as_ref().map(own_part);
        let is_changed = async {
            let is_news = |node: Option<&Node>| node.map(own_part) != known_part;
            self.api.await_node(self.name, FIRST_PAUSE, is_news).await;
            time::sleep(jittered(RESTRAINT)).await;
        };
        let due = |node: &Node| next_patch_in(node, condition, self.may_taint, SystemTime::now());
        let _ = time::timeout(known.as_ref().map_or(Duration::MAX, due), is_changed).await;
    }

    /// Gives the Node as it is afterwards.
    async fn update(&self, condition: &Condition) -> Result<Option<Node>> {
        let name = self.name;
        let Some(mut node) = self.api.node(name).await? else {
            return Ok(None);
        };
        let now = SystemTime::now();
        let mut patched = Ok(());
        if let Some(patch) = condition_patch(&node, Some(condition), now) {
            let before = shown_condition(&node);
            patched = self
                .api
                .patch_status(name, patch)
                .await
                .map(|patched| node = patched);
            let is_news = match &before {
                Some(before) => {
                    (before.status, &before.reason) != (condition.status, &condition.reason)
                }
                // Or else every rollout would raise an event on every node.
                None => condition.status == ConditionStatus::True,
            };
            if is_news && patched.is_ok() {
                self.events.condition_changed(condition);
            }
        }
        // Even if that failed: a taint that is not taken off keeps pods from a node that is well.
        let cause = self.may_taint.then_some(condition);
        if let Some(patch) = taint_patch(&node, cause, now) {
            let patched = self.api.patch_node(name, patch).await;
            node = patched.with_context(|| format!("cannot change the taint of node {name}"))?;
            let verb = if node.is_tainted() {
                "tainted"
            } else {
                "took the taint off"
            };
            text::log(format_args!("{verb} node {name}"));
        }
        patched.with_context(|| format!("cannot change the condition of node {name}"))?;
        Ok(Some(node))
    }
}
