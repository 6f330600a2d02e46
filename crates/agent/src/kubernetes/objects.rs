//! Custom resources of one kind. Every change is on condition that the object is as it was read.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use http::StatusCode;
use kube::api::{
    DeleteParams, ListParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions,
};
use kube::core::{ApiResource, DynamicResourceScope, GroupVersionKind, Request};
use kube::runtime::watcher;
use kube::{Client, Resource};
use serde::Deserialize;
use serde_json::{Value, json};

use super::backoff::patiently;
use super::failure::{Rejection, explain};
use super::{Sighting, mirror};

const PAGE_SIZE: u32 = 500;

/// One state of one object.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Version {
    pub name: String,
    pub namespace: Option<String>,
    pub uid: String,
    pub resource_version: String,
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Object {
    #[serde(rename = "metadata")]
    pub version: Version,
    #[serde(default)]
    pub spec: Value,
}

pub struct Objects {
    client: Client,
    kind: ApiResource,
    permission: &'static str,
}

impl Objects {
    pub(super) fn new(client: Client, kind: &GroupVersionKind, permission: &'static str) -> Self {
        Self {
            client,
            kind: ApiResource::from_gvk(kind),
            permission,
        }
    }

    /// `None` only when the API itself says that there is no such object.
    pub async fn get(&self, namespace: Option<&str>, name: &str) -> Result<Option<Object>> {
        let request = self.requests(namespace).get(name, &Default::default())?;
        self.send(request, name).await
    }

    /// `None` if there is one of that name. `metadata` has the name, and any namespace.
    pub async fn create(&self, metadata: Value, spec: Value) -> Result<Option<Object>> {
        let requests = self.requests(metadata["namespace"].as_str());
        let request = requests.create(&PostParams::default(), self.body(metadata, spec)?)?;
        self.send(request, "").await
    }

    /// `None` if it has changed or gone.
    pub async fn replace(
        &self,
        old: &Version,
        mut metadata: Value,
        spec: Value,
    ) -> Result<Option<Object>> {
        metadata["uid"] = json!(old.uid);
        metadata["resourceVersion"] = json!(old.resource_version);
        let (requests, body) = (
            self.requests(old.namespace.as_deref()),
            self.body(metadata, spec)?,
        );
        let request = requests.replace(&old.name, &PostParams::default(), body)?;
        self.send(request, &old.name).await
    }

    /// Tells `false` if it has changed or gone.
    pub async fn merge(&self, old: &Version, spec: Value) -> Result<bool> {
        let patch = json!({"metadata": {"resourceVersion": old.resource_version}, "spec": spec});
        let requests = self.requests(old.namespace.as_deref());
        let request = requests.patch(&old.name, &PatchParams::default(), &Patch::Merge(patch))?;
        Ok(self.send(request, &old.name).await?.is_some())
    }

    /// Tells `false` if it has changed or gone.
    pub async fn delete(&self, old: &Version) -> Result<bool> {
        let params = DeleteParams::default().preconditions(Preconditions {
            uid: Some(old.uid.clone()),
            resource_version: Some(old.resource_version.clone()),
        });
        let request = self
            .requests(old.namespace.as_deref())
            .delete(&old.name, &params)?;
        Ok(self.send(request, &old.name).await?.is_some())
    }

    /// Shows `visit` those in all namespaces that have `label`, as they are now.
    pub async fn each(&self, label: &str, visit: impl FnMut(Object)) -> Result<()> {
        self.each_of::<false>(ListParams::default().labels(label), visit)
            .await
    }

    /// They come without their `spec`.
    pub async fn each_name(&self, visit: impl FnMut(Object)) -> Result<()> {
        self.each_of::<true>(ListParams::default(), visit).await
    }

    /// Never returns.
    pub async fn follow(&self, label: Option<String>, see: impl FnMut(Sighting<Object>)) {
        self.follow_as::<false>(label, see).await;
    }

    /// They come without their `spec`.
    pub async fn follow_names(&self, see: impl FnMut(Sighting<Object>)) {
        self.follow_as::<true>(None, see).await;
    }

    async fn each_of<const IS_BARE: bool>(
        &self,
        params: ListParams,
        mut visit: impl FnMut(Object),
    ) -> Result<()> {
        let api = kube::Api::<Listed<IS_BARE>>::all_with(self.client.clone(), &self.kind);
        let mut params = params.limit(PAGE_SIZE);
        loop {
            let page =
                patiently(async || api.list(&params).await.map_err(explain(self.permission)))
                    .await?;
            page.items
                .into_iter()
                .for_each(|listed| visit(listed.object));
            let Some(next) = page.metadata.continue_.filter(|next| !next.is_empty()) else {
                return Ok(());
            };
            ensure!(
                params.continue_token.as_ref() != Some(&next),
                "the server repeats one page"
            );
            params.continue_token = Some(next);
        }
    }

    async fn follow_as<const IS_BARE: bool>(
        &self,
        label_selector: Option<String>,
        mut see: impl FnMut(Sighting<Object>),
    ) {
        let config = watcher::Config {
            label_selector,
            ..watcher::Config::default()
        };
        let see = |sighting: Sighting<Listed<IS_BARE>>| see(sighting.map(|listed| listed.object));
        mirror::follow(
            &self.client,
            self.kind.clone(),
            config,
            self.permission,
            see,
        )
        .await;
    }

    fn requests(&self, namespace: Option<&str>) -> Request {
        Request::new(Listed::<false>::url_path(&self.kind, namespace))
    }

    fn body(&self, metadata: Value, spec: Value) -> serde_json::Result<Vec<u8>> {
        let ApiResource {
            api_version, kind, ..
        } = &self.kind;
        serde_json::to_vec(
            &json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}),
        )
    }

    /// `None` for a conflict, or if there is no object `name`.
    async fn send(&self, request: http::Request<Vec<u8>>, name: &str) -> Result<Option<Object>> {
        let answer = self.client.request(request).await;
        match answer.map_err(explain(self.permission)) {
            Err(error) if Rejection::code_of(&error) == Some(StatusCode::CONFLICT) => Ok(None),
            Err(error) if !name.is_empty() && Rejection::denies_existence_of(&error, name) => {
                Ok(None)
            }
            answer => answer.map(Some),
        }
    }
}

/// An [`Object`] in the form that kube needs.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Object")]
struct Listed<const IS_BARE: bool> {
    metadata: ObjectMeta,
    object: Object,
}

impl<const IS_BARE: bool> From<Object> for Listed<IS_BARE> {
    fn from(object: Object) -> Self {
        let metadata = ObjectMeta {
            resource_version: Some(object.version.resource_version.clone()),
            ..ObjectMeta::default()
        };
        Self { metadata, object }
    }
}

impl<const IS_BARE: bool> Resource for Listed<IS_BARE> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn metadata_api() -> bool {
        IS_BARE
    }

    fn kind(kind: &ApiResource) -> Cow<'_, str> {
        kind.kind.as_str().into()
    }

    fn group(kind: &ApiResource) -> Cow<'_, str> {
        kind.group.as_str().into()
    }

    fn version(kind: &ApiResource) -> Cow<'_, str> {
        kind.version.as_str().into()
    }

    fn plural(kind: &ApiResource) -> Cow<'_, str> {
        kind.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
