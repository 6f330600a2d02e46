//! Following a list of objects, and keeping a little of each.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::mem;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::TryStreamExt;
use http::Request;
use kube::client::Body;
use kube::runtime::watcher::{self, Event};
use kube::{Client, Resource};
use serde::de::DeserializeOwned;
use tokio::time;

use super::Backoff;
use super::connection::WATCH_SECONDS;
use super::failure::explain;
use crate::daemon::ChangeLog;

/// kube opens a closed watch again at once, so a proxy that closes each would cause a storm.
const BETWEEN_WATCHES: Duration = Duration::from_secs(5);
/// A watch that has lasted so long was working, and its failure is a new one.
const LASTING: Duration = Duration::from_secs(60);

pub enum Sighting<T> {
    /// What has been seen may be out of date, until the next `ListEnded`.
    ListBegun,
    Listed(T),
    ListEnded,
    Changed(T),
    Gone(T),
}

impl<T> Sighting<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Sighting<U> {
        match self {
            Self::ListBegun => Sighting::ListBegun,
            Self::Listed(object) => Sighting::Listed(change(object)),
            Self::ListEnded => Sighting::ListEnded,
            Self::Changed(object) => Sighting::Changed(change(object)),
            Self::Gone(object) => Sighting::Gone(change(object)),
        }
    }
}

pub struct Mirror<V> {
    pub by_name: BTreeMap<String, V>,
    /// The list that is to take the place of `by_name`.
    next: Option<BTreeMap<String, V>>,
}

impl<V> Default for Mirror<V> {
    fn default() -> Self {
        Self {
            by_name: BTreeMap::new(),
            next: Some(BTreeMap::new()),
        }
    }
}

impl<V> Mirror<V> {
    pub fn is_current(&self) -> bool {
        self.next.is_none()
    }

    /// An object with no value counts as absent. Gives the values of those that have gone.
    pub fn note(&mut self, sighting: Sighting<(String, Option<V>)>) -> Vec<V> {
        match sighting {
            Sighting::ListBegun => self.next = Some(BTreeMap::new()),
            Sighting::Listed((name, value)) => {
                (self.next.get_or_insert_default()).extend(value.map(|value| (name, value)));
            }
            Sighting::ListEnded => {
                let mut earlier =
                    mem::replace(&mut self.by_name, self.next.take().unwrap_or_default());
                earlier.retain(|name, _| !self.by_name.contains_key(name));
                return earlier.into_values().collect();
            }
            Sighting::Changed((name, Some(value))) => _ = self.by_name.insert(name, value),
            Sighting::Changed((name, None)) | Sighting::Gone((name, _)) => {
                return Vec::from_iter(self.by_name.remove(&name));
            }
        }
        Vec::new()
    }
}

/// Never returns. After any failure it lists again, since etcd may have been restored meanwhile.
pub(super) async fn follow<K>(
    client: &Client,
    kind: K::DynamicType,
    config: watcher::Config,
    permission: &'static str,
    mut see: impl FnMut(Sighting<K>),
) where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let config = config.timeout(WATCH_SECONDS);
    let fresh = || (Backoff::for_claims(), ChangeLog::default());
    let (mut backoff, mut log) = fresh();
    loop {
        let began = Instant::now();
        let api = kube::Api::<K>::all_with(paced(client.clone()), &kind);
        let mut events = pin!(watcher::watcher(api, config.clone()));
        let watch = async {
            while let Some(event) = events.try_next().await.map_err(explain(permission))? {
                see(match event {
                    Event::Init => Sighting::ListBegun,
                    Event::InitApply(object) => Sighting::Listed(object),
                    Event::InitDone => Sighting::ListEnded,
                    Event::Apply(object) => Sighting::Changed(object),
                    Event::Delete(object) => Sighting::Gone(object),
                });
            }
            Result::<()>::Ok(())
        };
        let error = watch
            .await
            .err()
            .unwrap_or_else(|| anyhow::anyhow!("the watch ended"));
        see(Sighting::ListBegun);
        if began.elapsed() > LASTING {
            (backoff, log) = fresh();
        }
        log.note(format!(
            "cannot watch {}: {error:#}; will keep trying",
            K::plural(&kind)
        ));
        backoff.wait_after(&error).await;
    }
}

fn paced(client: Client) -> Client {
    let mut next_watch = time::Instant::now();
    let send = move |request: Request<Body>| {
        let (client, mut due) = (client.clone(), time::Instant::now());
        if request
            .uri()
            .query()
            .is_some_and(|query| query.contains("watch=true"))
        {
            due = due.max(next_watch);
            next_watch = due + BETWEEN_WATCHES;
        }
        async move {
            time::sleep_until(due).await;
            client.send(request).await
        }
    };
    Client::new(tower::service_fn(send), "default")
}
