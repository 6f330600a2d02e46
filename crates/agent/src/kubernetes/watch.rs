//! Waiting for a Node to change: by a watch or, where that fails, by the clock.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use http::StatusCode;
use kube::api::{ListParams, WatchEvent, WatchParams};
use tokio::time::{self, Instant};
use tokio_util::codec::{FramedRead, LinesCodec};

use super::api::{self, Page, READ_NODES, nodes};
use super::{Api, NodeView, Refusal, jittered};
use crate::daemon::ChangeLog;

/// The server sends a bookmark each minute, so a watch that is silent for longer may be cut off.
const SILENCE: Duration = Duration::from_secs(90);

/// The first wait before a watch that has failed is tried again, unless the interval is shorter and
/// the role allows it. It doubles up to the second, so that a server in trouble gets only the polls.
const FIRST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// Above what etcd stores of one object.
const MAX_EVENT: usize = 8 << 20;

pub struct Watcher<'a> {
    api: &'a Api,
    /// How long to wait where there is no watch.
    interval: Duration,
    /// When the watch last failed, and for how long it is not to be tried.
    failed: Cell<Option<(Instant, Duration)>>,
    log: RefCell<ChangeLog>,
}

/// Why one request for a watch is over.
enum End {
    News,
    Closed,
    /// The server no longer has the version that it was to start from.
    Expired,
}

impl<'a> Watcher<'a> {
    pub fn new(api: &'a Api, interval: Duration) -> Self {
        Self {
            api,
            interval,
            failed: Cell::new(None),
            log: RefCell::default(),
        }
    }

    /// Returns once `is_news` holds for the Node, which is `None` while there is none. Where it
    /// cannot be watched, returns when it is time to read it again.
    pub async fn until<N: NodeView>(&self, name: &str, is_news: impl Fn(Option<&N>) -> bool) {
        let mut asked = Duration::ZERO;
        if self.retry_in().is_zero() {
            let Err(error) = self.watch(name, &is_news).await else {
                return;
            };
            let note = format!("cannot watch node {name}, so it is polled: {error:#}");
            self.log.borrow_mut().note(note);
            let first = match Refusal::code_of(&error) {
                Some(StatusCode::FORBIDDEN) => FIRST_PAUSE,
                _ => self.pause(),
            };
            let doubled = self.failed.get().map(|(_, pause)| pause * 2);
            let pause = doubled.unwrap_or_default().clamp(first, LONGEST_PAUSE);
            self.failed.set(Some((Instant::now(), pause)));
            asked = Refusal::pause_asked_by(&error).unwrap_or_default();
        }
        let wait = self.interval.min(self.retry_in());
        time::sleep(jittered(wait.max(asked.min(LONGEST_PAUSE)))).await;
    }

    fn retry_in(&self) -> Duration {
        let failed = self.failed.get();
        failed.map_or(Duration::ZERO, |(at, pause)| {
            pause.saturating_sub(at.elapsed())
        })
    }

    fn pause(&self) -> Duration {
        self.interval.min(FIRST_PAUSE)
    }

    async fn watch<N: NodeView>(
        &self,
        name: &str,
        is_news: &impl Fn(Option<&N>) -> bool,
    ) -> Result<()> {
        // The Node's own version may be too old to start from, and one that is absent has none.
        let selector = format!("metadata.name={name}");
        let list = nodes().list(&ListParams::default().fields(&selector))?;
        let Page { metadata, items } = self.api.call::<Page<N>>(list, READ_NODES).await?;
        if is_news(items.first()) {
            return Ok(());
        }
        let (params, mut version) = (WatchParams::default().fields(&selector), metadata.version);
        loop {
            // Or else a proxy that closes every watch at once would cause a storm of them.
            let pause = time::sleep(jittered(self.pause()));
            match self.follow(&params, &mut version, is_news).await? {
                End::News => return Ok(()),
                End::Closed => pause.await,
                End::Expired => {
                    pause.await;
                    return Ok(());
                }
            }
        }
    }

    /// Keeps `version` at the last that was seen.
    async fn follow<N: NodeView>(
        &self,
        params: &WatchParams,
        version: &mut String,
        is_news: &impl Fn(Option<&N>) -> bool,
    ) -> Result<End> {
        let request = nodes().watch(params, version)?;
        let body = api::within_timeout(self.api.open(request, "watch nodes")).await?;
        let mut lines = FramedRead::new(body, LinesCodec::new_with_max_length(MAX_EVENT));
        while let Ok(Some(line)) = time::timeout(SILENCE, lines.next()).await {
            let event = serde_json::from_str(&line.context("the connection broke")?);
            let (node, exists): (N, _) =
                match event.context("an event is not what Kubernetes sends")? {
                    WatchEvent::Added(node) | WatchEvent::Modified(node) => (node, true),
                    WatchEvent::Deleted(node) => (node, false),
                    WatchEvent::Bookmark(bookmark) => {
                        *version = bookmark.metadata.resource_version;
                        // It works, so the next failure is a new one.
                        self.log.take();
                        self.failed.take();
                        continue;
                    }
                    WatchEvent::Error(status) if status.code == StatusCode::GONE => {
                        return Ok(End::Expired);
                    }
                    WatchEvent::Error(status) => bail!("the server ended it ({})", status.message),
                };
            if is_news(exists.then_some(&node)) {
                return Ok(End::News);
            }
            version.clone_from(&node.metadata().version);
        }
        Ok(End::Closed)
    }
}
