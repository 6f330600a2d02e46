//! The Kubernetes calls that are needed.

use std::borrow::Cow;
use std::io::{self, BufReader};
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use http_body_util::BodyExt;
use k8s_openapi::ClusterResourceScope;
use k8s_openapi::api::core::v1::Event;
use kube::api::{
    DeleteParams, GetParams, ListParams, ObjectList, ObjectMeta, Patch, PatchParams, PostParams,
};
use kube::client::Body;
use kube::core::GroupVersionKind;
use kube::runtime::watcher;
use kube::{Client, Resource};
use podlease_audit::node::Node;
use serde::Deserialize;
use serde_json::Value;
use tokio::task;
use tokio_util::io::{StreamReader, SyncIoBridge};
use tower::ServiceBuilder;

use super::backoff::patiently;
use super::connection::WATCH_SECONDS;
use super::failure::{Rejection, explain};
use super::{Backoff, Objects, Sighting, mirror};
use crate::daemon::ChangeLog;
use crate::report::REPORTS_PATH;

const PAGE_SIZE: u32 = 500;

/// kube opens a closed watch again at once, so a proxy that closes each would cause a storm. A watch
/// may make only so many requests in each period.
const WATCH_REQUESTS: u64 = 3;
const WATCH_PERIOD: Duration = Duration::from_secs(60);

const READ_NODES: &str = "get and list nodes";

pub struct Api {
    client: Client,
    nodes: kube::Api<NodeResource>,
}

impl Api {
    pub(super) fn new(client: Client) -> Self {
        let nodes = kube::Api::all(client.clone());
        Self { client, nodes }
    }

    /// `None` only when the API itself says that there is no such Node.
    pub async fn node(&self, name: &str) -> Result<Option<Node>> {
        let answer = self.nodes.get(name).await.map_err(explain(READ_NODES));
        let node = match answer {
            Err(error) if Rejection::denies_existence_of(&error, name) => return Ok(None),
            answer => {
                answer
                    .with_context(|| format!("cannot get node {name}"))?
                    .node
            }
        };
        let found = node.name();
        ensure!(
            found == name,
            "cannot get node {name}: the answer is for {found}"
        );
        Ok(Some(node))
    }

    /// Shows every Node to `visit`, holding one page at a time. Any error, an expired continue
    /// token (410) among them, means that some Nodes were not seen.
    pub async fn each_node(&self, mut visit: impl FnMut(Node)) -> Result<()> {
        let mut params = ListParams::default().limit(PAGE_SIZE);
        loop {
            let page = patiently(async || self.list(&params).await)
                .await
                .context("cannot list nodes")?;
            page.items.into_iter().for_each(|item| visit(item.node));
            let Some(next) = page.metadata.continue_.filter(|next| !next.is_empty()) else {
                return Ok(());
            };
            ensure!(
                params.continue_token.as_ref() != Some(&next),
                "cannot list nodes: the server repeats one page"
            );
            params.continue_token = Some(next);
        }
    }

    /// Decodes a page as it arrives. kube's `list` would hold its many megabytes of text twice.
    async fn list(&self, params: &ListParams) -> Result<ObjectList<NodeResource>> {
        let request = kube::core::Request::new(self.nodes.resource_url()).list(params)?;
        let response = self.client.send(request.map(Body::from)).await;
        let body = response.map_err(explain(READ_NODES))?.into_body();
        let chunks = TryStreamExt::map_err(body.into_data_stream(), io::Error::other);
        let text = BufReader::new(SyncIoBridge::new(StreamReader::new(chunks)));
        let decoded = task::spawn_blocking(|| serde_json::from_reader(text)).await?;
        decoded.map_err(explain(READ_NODES))
    }

    /// Returns once `is_news` holds for the Node, which is `None` while there is none. A watch that
    /// fails is started again after `first_pause`, and then ever more seldom.
    pub async fn await_node(
        &self,
        name: &str,
        first_pause: Duration,
        is_news: impl Fn(Option<&Node>) -> bool,
    ) {
        let fresh = || (Backoff::starting_at(first_pause), ChangeLog::default());
        let (mut backoff, mut log) = fresh();
        loop {
            let began = Instant::now();
            let Err(error) = self.watch(name, &is_news).await else {
                return;
            };
            // A watch that has lasted was working, so this failure is a new one.
            if began.elapsed() > 2 * WATCH_PERIOD {
                (backoff, log) = fresh();
            }
            log.note(format!(
                "cannot watch node {name}: {error:#}; will keep trying"
            ));
            backoff.wait_after(&error).await;
        }
    }

    async fn watch(&self, name: &str, is_news: impl Fn(Option<&Node>) -> bool) -> Result<()> {
        let client = self.client.clone();
        let paced = ServiceBuilder::new()
            .rate_limit(WATCH_REQUESTS, WATCH_PERIOD)
            .service_fn(move |request| {
                let client = client.clone();
                async move { client.send(request).await }
            });
        let nodes = kube::Api::<NodeResource>::all(Client::new(paced, "default"));
        let config = watcher::Config::default()
            .fields(&format!("metadata.name={name}"))
            .timeout(WATCH_SECONDS);
        let mut events = pin!(watcher::watcher(nodes, config));
        let (explain, mut is_listed) = (explain("list and watch nodes"), false);
        while let Some(event) = events.try_next().await.map_err(&explain)? {
            let state = match &event {
                watcher::Event::InitApply(resource) | watcher::Event::Apply(resource) => {
                    Some(Some(&resource.node))
                }
                watcher::Event::InitDone if !is_listed => Some(None),
                watcher::Event::Delete(_) => Some(None),
                watcher::Event::Init | watcher::Event::InitDone => None,
            };
            is_listed = matches!(event, watcher::Event::InitApply(_));
            if state.is_some_and(&is_news) {
                break;
            }
        }
        Ok(())
    }

    /// Never returns. With a `name` it follows only that Node.
    pub async fn follow_nodes(&self, name: Option<&str>, mut see: impl FnMut(Sighting<Node>)) {
        let config = watcher::Config {
            field_selector: name.map(|name| format!("metadata.name={name}")),
            ..watcher::Config::default()
        };
        let see = |sighting: Sighting<NodeResource>| see(sighting.map(|resource| resource.node));
        mirror::follow(&self.client, (), config, "list and watch nodes", see).await;
    }

    /// `permission` says what a role must allow for them.
    pub fn objects(&self, kind: GroupVersionKind, permission: &'static str) -> Objects {
        Objects::new(self.client.clone(), &kind, permission)
    }

    /// Gives the Node as the patch has left it.
    pub async fn patch_node(&self, name: &str, patch: Patch<Value>) -> Result<Node> {
        let params = PatchParams::default();
        let patched = self.nodes.patch(name, &params, &patch).await;
        Ok(patched.map_err(explain("patch nodes"))?.node)
    }

    pub async fn patch_status(&self, name: &str, patch: Patch<Value>) -> Result<Node> {
        let params = PatchParams::default();
        let patched = self.nodes.patch_status(name, &params, &patch).await;
        Ok(patched.map_err(explain("patch nodes/status"))?.node)
    }

    /// `None` only when the API itself says that there is no such DaemonSet.
    pub async fn daemon_set(&self, namespace: &str, name: &str) -> Result<Option<Value>> {
        let url = format!("/apis/apps/v1/namespaces/{namespace}/daemonsets");
        let request = kube::core::Request::new(url).get(name, &GetParams::default())?;
        let answer = self.client.request(request).await;
        match answer.map_err(explain("get podlease's daemonsets")) {
            Err(error) if Rejection::denies_existence_of(&error, name) => Ok(None),
            answer => (answer.map(Some))
                .with_context(|| format!("cannot get daemonset {namespace}/{name}")),
        }
    }

    pub async fn apply_report(&self, name: &str, object: &Value) -> Result<()> {
        let params = PatchParams::apply("podlease-agent").force();
        let request =
            kube::core::Request::new(REPORTS_PATH).patch(name, &params, &Patch::Apply(object))?;
        let answer = self.client.request_text(request).await;
        answer
            .map(drop)
            .map_err(explain("create and patch nodereports"))
    }

    pub async fn delete_report(&self, name: &str) -> Result<()> {
        let request =
            kube::core::Request::new(REPORTS_PATH).delete(name, &DeleteParams::default())?;
        let answer = self.client.request_text(request).await;
        answer.map(drop).map_err(explain("delete nodereports"))
    }

    /// Events about a Node belong in the namespace `default`.
    pub async fn create_event(&self, event: &Event) -> Result<()> {
        let events = kube::Api::namespaced(self.client.clone(), "default");
        let created = events.create(&PostParams::default(), event).await;
        let permission = "create events";
        created.map(drop).map_err(explain(permission))
    }
}

/// A [`Node`] in the form that kube needs.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Node")]
struct NodeResource {
    metadata: ObjectMeta,
    node: Node,
}

impl TryFrom<Node> for NodeResource {
    type Error = &'static str;

    fn try_from(mut node: Node) -> Result<Self, Self::Error> {
        if node.name().is_empty() {
            return Err("a Node has no name");
        }
        node.forget_other_conditions();
        let metadata = ObjectMeta {
            resource_version: node.metadata.resource_version.clone(),
            ..ObjectMeta::default()
        };
        Ok(Self { metadata, node })
    }
}

impl Resource for NodeResource {
    type DynamicType = ();
    type Scope = ClusterResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        "Node".into()
    }

    fn group((): &()) -> Cow<'_, str> {
        "".into()
    }

    fn version((): &()) -> Cow<'_, str> {
        "v1".into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        "nodes".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
