//! Getting the runtime's list of sandboxes, from the right socket and without waiting long.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::cri::{Cri, Failure, PodSandbox};
use crate::facts::Time;
use crate::node;
use crate::text::some_of;

const SOCKETS: [&str; 4] = [
    "/run/containerd/containerd.sock",
    "/run/crio/crio.sock",
    "/run/k3s/containerd/containerd.sock",
    "/run/cri-dockerd.sock",
];

/// How long a look waits for the list. A slower answer serves a later look.
const PATIENCE: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(30);
pub const SLOW: &str = "the runtime is slow to answer";

#[derive(Serialize, Deserialize)]
pub struct Listing {
    /// From before the call, since a sandbox that was made during it may be missing.
    pub asked: Time,
    pub sandboxes: Vec<String>,
}

pub struct Runtime {
    asker: Arc<Mutex<Asker>>,
    asking: Option<JoinHandle<Result<Listing>>>,
    /// As the runtime last gave it.
    pub name: Option<String>,
}

impl Runtime {
    pub fn new(endpoint: Option<PathBuf>, pod_uid: Option<String>) -> Self {
        let asker = Asker {
            endpoint,
            pod_uid: pod_uid.filter(|uid| !uid.is_empty()),
            have_served: BTreeSet::new(),
            name: None,
        };
        Self {
            asker: Arc::new(Mutex::new(asker)),
            asking: None,
            name: None,
        }
    }

    /// `None` while the answer is still awaited. Fails unless only the leases could put it in doubt.
    pub async fn list(&mut self) -> Option<Result<Listing>> {
        let asker = self.asker.clone();
        let ask = async move {
            timeout(TIMEOUT, asker.lock().await.ask())
                .await
                .ok()
                .context(SLOW)?
        };
        let asking = self.asking.get_or_insert_with(|| tokio::spawn(ask));
        let answer = timeout(PATIENCE, asking).await.ok()?;
        self.asking = None;
        self.name.clone_from(&self.asker.lock().await.name);
        Some(answer.unwrap_or_else(|error| Err(error.into())))
    }
}

struct Asker {
    endpoint: Option<PathBuf>,
    pod_uid: Option<String>,
    /// One of these that is down may be restarting, and so is still a choice.
    have_served: BTreeSet<PathBuf>,
    name: Option<String>,
}

impl Asker {
    async fn ask(&mut self) -> Result<Listing> {
        let asked = node::now();
        let (socket, mut cri) = self.choose().await?;
        let sandboxes = cri.sandboxes().await.map_err(|it| failed(&socket, it))?;
        let is_own =
            |it: &PodSandbox| it.metadata.as_ref().map(|it| &it.uid) == self.pod_uid.as_ref();
        ensure!(
            self.pod_uid.is_none() || sandboxes.iter().any(is_own),
            "the list from {} omits the agent's own pod",
            socket.display()
        );
        let sandboxes = sandboxes.into_iter().map(|it| it.id).collect();
        Ok(Listing { asked, sandboxes })
    }

    /// The only socket that serves the CRI.
    async fn choose(&mut self) -> Result<(PathBuf, Cri)> {
        let mut choices = Vec::new();
        for (socket, path) in self.candidates() {
            let opened = open(&path).await;
            let is_choice = match &opened {
                Ok(_) => {
                    self.have_served.insert(socket.clone());
                    true
                }
                Err(Failure::NotListening) => self.have_served.contains(&socket),
                Err(Failure::NoCri) => false,
                Err(Failure::Other(_)) => true,
            };
            if is_choice || self.endpoint.is_some() {
                choices.push((socket, opened));
            }
        }
        if choices.len() > 1 {
            let sockets = some_of(&choices, |(socket, _)| socket.display());
            bail!("several sockets may serve the CRI ({sockets}); give --runtime-endpoint");
        }
        let none = || {
            format!(
                "no CRI answers at {}; give --runtime-endpoint",
                SOCKETS.join(", ")
            )
        };
        let (socket, opened) = choices.pop().with_context(none)?;
        let (cri, name) = opened.map_err(|it| failed(&socket, it))?;
        self.name = Some(name);
        Ok((socket, cri))
    }

    /// Each by its usual name, and by the path that leads to it from here.
    fn candidates(&self) -> Vec<(PathBuf, PathBuf)> {
        if let Some(endpoint) = &self.endpoint {
            return vec![(endpoint.clone(), endpoint.clone())];
        }
        // People link k3s's socket to containerd's usual place.
        let mut by_file = BTreeMap::new();
        for socket in SOCKETS.map(Path::new) {
            // A container is better given the node's /run as /var/run.
            let aside = Path::new("/var").join(socket.strip_prefix("/").unwrap_or(socket));
            let file = if socket.exists() {
                socket.to_owned()
            } else {
                aside
            };
            let identity = file.metadata().map(|it| (it.dev(), it.ino()));
            by_file
                .entry(identity.or(Err(socket)))
                .or_insert((socket.to_owned(), file));
        }
        by_file.into_values().collect()
    }
}

async fn open(socket: &Path) -> Result<(Cri, String), Failure> {
    let mut cri = Cri::connect(socket).await?;
    let name = cri.runtime_name().await?;
    Ok((cri, name))
}

fn failed(socket: &Path, failure: Failure) -> anyhow::Error {
    anyhow!("cannot ask the runtime at {}: {failure}", socket.display())
}
