//! The Kubernetes calls that are needed.

use std::io::{self, BufReader};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use http::Request;
use http_body_util::BodyExt;
use kube::api::{GetParams, ListParams, Patch, PatchParams, PostParams};
use kube::client::Body;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use tokio::io::AsyncRead;
use tokio::{task, time};
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::connection::Connection;
use super::{Backoff, Refusal};
use crate::text::time::parse_rfc3339;

const PAGE_SIZE: u32 = 500;

/// How often one page is asked for while the server is throttling. Starting the whole list again
/// instead would add to its load, and might never finish.
const PAGE_ATTEMPTS: usize = 5;

/// A little over the API server's own limit for a request.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(65);

pub(super) const READ_NODES: &str = "get and list nodes";

/// The part of a Node that a program reads. The bulk of each is never held.
pub trait NodeView: DeserializeOwned + Send + 'static {
    fn metadata(&self) -> &Metadata;
}

#[derive(Clone, Default, Deserialize)]
pub struct Metadata {
    pub name: String,
    #[serde(rename = "resourceVersion", default)]
    pub version: String,
    #[serde(rename = "creationTimestamp", default, deserialize_with = "timestamp")]
    pub created: Option<SystemTime>,
}

#[derive(Deserialize)]
pub(super) struct Page<N> {
    #[serde(default)]
    pub metadata: PageMetadata,
    pub items: Vec<N>,
}

#[derive(Default, Deserialize)]
pub(super) struct PageMetadata {
    #[serde(rename = "resourceVersion", default)]
    pub version: String,
    #[serde(rename = "continue")]
    next: Option<String>,
}

pub struct Api {
    connection: Connection,
}

pub(super) fn nodes() -> kube::core::Request {
    kube::core::Request::new("/api/v1/nodes")
}

impl Api {
    pub(super) fn new(connection: Connection) -> Self {
        Self { connection }
    }

    /// `None` only when the API itself says that there is no such Node.
    pub async fn node<N: NodeView>(&self, name: &str) -> Result<Option<N>> {
        let get = async {
            let request = nodes().get(name, &GetParams::default())?;
            let is_absent = |it: &Refusal| it.denies_existence_of(name);
            let node: N = match self.call(request, READ_NODES).await {
                Err(error) if error.downcast_ref().is_some_and(is_absent) => return Ok(None),
                answer => answer?,
            };
            let found = &node.metadata().name;
            ensure!(found == name, "the answer is for {found}");
            Ok(Some(node))
        };
        get.await.with_context(|| format!("cannot get node {name}"))
    }

    /// Shows every Node to `visit`, holding one page at a time. Any error, an expired continue
    /// token (410) among them, means that some Nodes were not seen.
    pub async fn each_node<N: NodeView>(&self, mut visit: impl FnMut(N)) -> Result<()> {
        let mut params = ListParams::default().limit(PAGE_SIZE);
        loop {
            let page = self.page(&params).await.context("cannot list nodes")?;
            page.items.into_iter().for_each(&mut visit);
            let Some(next) = page.metadata.next.filter(|next| !next.is_empty()) else {
                return Ok(());
            };
            ensure!(
                params.continue_token.as_ref() != Some(&next),
                "cannot list nodes: the server repeats one page"
            );
            params.continue_token = Some(next);
        }
    }

    async fn page<N: NodeView>(&self, params: &ListParams) -> Result<Page<N>> {
        let mut backoff = Backoff::starting_at(Duration::from_millis(250));
        for _ in 1..PAGE_ATTEMPTS {
            match self.call(nodes().list(params)?, READ_NODES).await {
                Err(error) if Refusal::pause_asked_by(&error).is_some() => {
                    backoff.wait_after(&error).await;
                }
                answer => return answer,
            }
        }
        self.call(nodes().list(params)?, READ_NODES).await
    }

    /// Gives the Node as the patch has left it.
    pub async fn patch_node<N: NodeView>(&self, name: &str, patch: Patch<Value>) -> Result<N> {
        let request = nodes().patch(name, &PatchParams::default(), &patch)?;
        self.call(request, "patch nodes").await
    }

    pub async fn patch_status<N: NodeView>(&self, name: &str, patch: Patch<Value>) -> Result<N> {
        let request = nodes().patch_subresource("status", name, &PatchParams::default(), &patch)?;
        self.call(request, "patch nodes/status").await
    }

    /// Events about a Node belong in the namespace `default`.
    pub async fn create_event(&self, event: &Value) -> Result<()> {
        let events = kube::core::Request::new("/api/v1/namespaces/default/events");
        let request = events.create(&PostParams::default(), serde_json::to_vec(event)?)?;
        let created = self.call(request, "create events in the namespace default");
        created.await.map(|IgnoredAny| ())
    }

    /// Decodes the answer as its bytes arrive.
    pub(super) async fn call<T: DeserializeOwned + Send + 'static>(
        &self,
        request: Request<Vec<u8>>,
        permission: &'static str,
    ) -> Result<T> {
        within_timeout(async {
            let body = SyncIoBridge::new(self.open(request, permission).await?);
            let decoded = task::spawn_blocking(|| serde_json::from_reader(BufReader::new(body)));
            decoded
                .await?
                .context("the answer is not what Kubernetes sends")
        })
        .await
    }

    /// The body of a successful answer.
    pub(super) async fn open(
        &self,
        request: Request<Vec<u8>>,
        permission: &'static str,
    ) -> Result<impl AsyncRead + Unpin + use<>> {
        let response = self.connection.send(request).await?;
        if !response.status().is_success() {
            return Err(Refusal::read(response, permission).await.into());
        }
        let body: Body = response.into_body();
        Ok(StreamReader::new(TryStreamExt::map_err(
            body.into_data_stream(),
            io::Error::other,
        )))
    }
}

pub(super) async fn within_timeout<T>(request: impl Future<Output = Result<T>>) -> Result<T> {
    let answer = time::timeout(REQUEST_TIMEOUT, request).await;
    answer.ok().context("the server did not answer in time")?
}

fn timestamp<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SystemTime>, D::Error> {
    let text = Option::<String>::deserialize(deserializer)?;
    let parse = |text: String| {
        parse_rfc3339(&text).ok_or_else(|| de::Error::custom(format!("{text:?} is no time")))
    };
    text.map(parse).transpose()
}
