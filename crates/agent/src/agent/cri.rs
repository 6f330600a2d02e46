//! The three calls of the Container Runtime Interface that are needed, with the fields that are read.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use http::uri::PathAndQuery;
use prost::Message;
use serde::Deserialize;
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request};
use tonic_prost::ProstCodec;

use crate::look::RuntimeDirs;

/// The kubelet's own limit.
const MAX_ANSWER: usize = 16 << 20;

#[derive(Clone, PartialEq, Message)]
struct VersionResponse {
    #[prost(string, tag = "2")]
    runtime_name: String,
}

#[derive(Clone, PartialEq, Message)]
struct StatusRequest {
    #[prost(bool, tag = "1")]
    verbose: bool,
}

#[derive(Clone, PartialEq, Message)]
struct StatusResponse {
    #[prost(map = "string, string", tag = "2")]
    info: HashMap<String, String>,
}

/// What containerd has under `cniconfig` in that `info`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct CniConfig {
    plugin_dirs: Vec<PathBuf>,
    plugin_conf_dir: PathBuf,
}

fn directories_in(cni_config: &str) -> Option<RuntimeDirs> {
    let config: CniConfig = serde_json::from_str(cni_config).ok()?;
    Some(RuntimeDirs {
        plugins: config.plugin_dirs,
        configs: config.plugin_conf_dir,
    })
}

#[derive(Clone, PartialEq, Message)]
struct ListPodSandboxResponse {
    #[prost(message, repeated, tag = "1")]
    items: Vec<PodSandbox>,
}

#[derive(Clone, PartialEq, Message)]
pub struct PodSandbox {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(message, optional, tag = "2")]
    pub metadata: Option<PodSandboxMetadata>,
}

#[derive(Clone, PartialEq, Message)]
pub struct PodSandboxMetadata {
    #[prost(string, tag = "2")]
    pub uid: String,
}

/// Why a socket gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("nothing listens there")]
    NotListening,
    /// As with the containerd under Docker.
    #[error("it does not serve version 1 of the CRI")]
    NoCri,
    #[error("{0}")]
    Other(String),
}

pub struct Cri(Grpc<Channel>);

impl Cri {
    pub async fn connect(socket: &Path) -> Result<Self, Failure> {
        let connect = async {
            let endpoint = Endpoint::from_shared(format!("unix://{}", socket.display()))?;
            endpoint.connect().await
        };
        let channel = connect.await.map_err(|error| {
            use std::io::ErrorKind::{ConnectionRefused, NotFound};
            let error = anyhow!(error);
            let cause = error.root_cause();
            match cause.downcast_ref::<std::io::Error>().map(|it| it.kind()) {
                Some(ConnectionRefused | NotFound) => Failure::NotListening,
                _ => Failure::Other(cause.to_string()),
            }
        })?;
        Ok(Self(
            Grpc::new(channel).max_decoding_message_size(MAX_ANSWER),
        ))
    }

    /// Such as `containerd` or `cri-o`.
    pub async fn runtime_name(&mut self) -> Result<String, Failure> {
        let method = "/runtime.v1.RuntimeService/Version";
        let answer: VersionResponse = self.call(method, ()).await?;
        Ok(answer.runtime_name)
    }

    /// `None` if the runtime does not say. Only containerd does.
    pub async fn directories(&mut self) -> Result<Option<RuntimeDirs>, Failure> {
        let method = "/runtime.v1.RuntimeService/Status";
        let answer: StatusResponse = self.call(method, StatusRequest { verbose: true }).await?;
        Ok((answer.info.get("cniconfig")).and_then(|config| directories_in(config)))
    }

    /// In every state.
    pub async fn sandboxes(&mut self) -> Result<Vec<PodSandbox>, Failure> {
        let method = "/runtime.v1.RuntimeService/ListPodSandbox";
        let answer: ListPodSandboxResponse = self.call(method, ()).await?;
        Ok(answer.items)
    }

    async fn call<T: Message + Default + 'static>(
        &mut self,
        method: &'static str,
        request: impl Message + 'static,
    ) -> Result<T, Failure> {
        let ready = self.0.ready().await;
        ready.map_err(|error| Failure::Other(error.to_string()))?;
        let path = PathAndQuery::from_static(method);
        match self
            .0
            .unary(Request::new(request), path, ProstCodec::default())
            .await
        {
            Ok(answer) => Ok(answer.into_inner()),
            Err(status) if status.code() == Code::Unimplemented => Err(Failure::NoCri),
            Err(status) => Err(Failure::Other(format!(
                "{:?}: {}",
                status.code(),
                status.message()
            ))),
        }
    }
}

/// As each of the runtime's answers, and as containerd's settings in one of them.
#[cfg(any(fuzzing, test))]
pub fn fuzz(bytes: &[u8]) {
    let _ = VersionResponse::decode(bytes);
    let _ = StatusResponse::decode(bytes);
    let _ = ListPodSandboxResponse::decode(bytes);
    let _ = directories_in(&String::from_utf8_lossy(bytes));
}
