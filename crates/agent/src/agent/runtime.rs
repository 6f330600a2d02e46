//! Getting the runtime's list of sandboxes, from the right socket and without waiting long.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use podlease_core::rules::OwnPod;
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::cri::{Cri, Failure, PodSandbox};
use crate::kernel;
use crate::look::{ListedSandboxes, RuntimeDirs};

const CRI_DOCKERD: &str = "/run/cri-dockerd.sock";
const SOCKETS: [&str; 5] = [
    "/run/containerd/containerd.sock",
    "/run/crio/crio.sock",
    "/run/k3s/containerd/containerd.sock",
    "/run/k0s/containerd.sock",
    CRI_DOCKERD,
];

/// How long a look waits for the list. A slower answer serves a later look.
const PATIENCE: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(30);
/// How long the other runtimes have, once one has listed the agent's own pod.
const PATIENCE_FOR_OTHERS: Duration = Duration::from_millis(500);
/// The runtime's directories change only when it is restarted, and asking makes it call the plugins.
const DIRECTORIES_PERIOD: Duration = Duration::from_secs(60);
/// So that a plugin that hangs holds up no list.
const TIME_FOR_DIRECTORIES: Duration = Duration::from_secs(5);
pub const SLOW: &str = "the runtime is slow to answer";

pub struct Runtime {
    asker: Arc<Mutex<Asker>>,
    asking: Option<JoinHandle<Result<ListedSandboxes>>>,
    pub told: Told,
}

/// What the runtime last said of itself.
#[derive(Clone, Default)]
pub struct Told {
    pub name: Option<String>,
    /// `None` until it has answered, which it may do without naming any.
    pub directories: Option<Option<RuntimeDirs>>,
}

impl Runtime {
    pub fn new(endpoint: Option<PathBuf>, pod_uid: Option<String>) -> Self {
        Self {
            asker: Arc::new(Mutex::new(Asker::new(endpoint, pod_uid))),
            asking: None,
            told: Told::default(),
        }
    }

    /// `None` while the answer is still awaited. Fails unless only the leases could put it in doubt.
    pub async fn list(&mut self) -> Option<Result<ListedSandboxes>> {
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
        self.told.clone_from(&self.asker.lock().await.told);
        Some(answer.unwrap_or_else(|error| Err(error.into())))
    }
}

pub async fn list_once(
    endpoint: Option<PathBuf>,
    pod_uid: Option<String>,
) -> Result<ListedSandboxes> {
    let mut asker = Asker::new(endpoint, pod_uid);
    // Someone is waiting, perhaps to learn why the runtime hangs.
    let patience = Duration::from_secs(5);
    timeout(patience, asker.ask()).await.ok().context(SLOW)?
}

struct Asker {
    endpoint: Option<PathBuf>,
    own_pod: OwnPod,
    /// One of these that is down may be restarting, and so is still a choice.
    have_served: BTreeSet<PathBuf>,
    told: Told,
    directories_told: Option<Instant>,
}

impl Asker {
    fn new(endpoint: Option<PathBuf>, pod_uid: Option<String>) -> Self {
        Self {
            endpoint,
            own_pod: OwnPod(pod_uid.filter(|uid| !uid.is_empty())),
            have_served: BTreeSet::new(),
            told: Told::default(),
            directories_told: None,
        }
    }

    /// Asks every socket at once, and joins the lists that may be of the kubelet's runtime. After a
    /// change of runtime, the old one may still list the agent's pod too.
    async fn ask(&mut self) -> Result<ListedSandboxes> {
        let asked = kernel::uptime();
        let ask = |(socket, path): (PathBuf, PathBuf)| async move { (socket, list(&path).await) };
        let mut asking = FuturesUnordered::from_iter(self.candidates().into_iter().map(ask));
        let (mut lists, mut faults) = (Vec::new(), Vec::new());
        loop {
            let next = match self.own_pod.is_satisfied_by(lists.len()) {
                true => timeout(PATIENCE_FOR_OTHERS, asking.next())
                    .await
                    .ok()
                    .flatten(),
                false => asking.next().await,
            };
            let Some((socket, listed)) = next else { break };
            let is_expected = self.endpoint.is_some() || self.have_served.contains(&socket);
            match listed {
                Ok((cri, name, sandboxes)) => {
                    self.have_served.insert(socket.clone());
                    let pods = sandboxes.iter().flat_map(|sandbox| &sandbox.metadata);
                    match self
                        .own_pod
                        .may_be_of_kubelet(pods.map(|pod| pod.uid.as_str()))
                    {
                        false => faults.push(format!(
                            "the list from {} omits the agent's own pod",
                            socket.display()
                        )),
                        true => lists.push((socket, cri, name, sandboxes)),
                    }
                }
                Err(Failure::NoCri) if self.endpoint.is_none() => {}
                Err(Failure::NotListening) if !is_expected => {}
                Err(failure) => faults.push(format!(
                    "cannot ask the runtime at {}: {failure}",
                    socket.display()
                )),
            }
        }
        if !faults.is_empty() && !self.own_pod.is_satisfied_by(lists.len()) {
            faults.sort();
            bail!(faults.join("; "));
        }
        let busiest = lists
            .iter_mut()
            .max_by_key(|(socket, .., sandboxes)| (sandboxes.len(), socket.clone()));
        let Some((socket, cri, name, _)) = busiest else {
            bail!(
                "no CRI answers at {}; give --runtime-endpoint",
                SOCKETS.join(", ")
            );
        };
        self.told.name = Some(name.clone());
        self.ask_for_directories(cri).await;
        let is_of_docker = name == "docker" || socket == Path::new(CRI_DOCKERD);
        let sandboxes = lists.into_iter().flat_map(|(.., sandboxes)| sandboxes);
        Ok(ListedSandboxes {
            asked,
            sandboxes: sandboxes.map(|sandbox| sandbox.id).collect(),
            names_own_pod: self.own_pod.0.is_some(),
            is_of_docker,
        })
    }

    async fn ask_for_directories(&mut self, cri: &mut Cri) {
        if (self.directories_told).is_some_and(|then| then.elapsed() < DIRECTORIES_PERIOD) {
            return;
        }
        if let Ok(Ok(directories)) = timeout(TIME_FOR_DIRECTORIES, cri.directories()).await {
            self.told.directories = Some(directories);
            self.directories_told = Some(Instant::now());
        }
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

/// The runtime, its name and its sandboxes.
async fn list(socket: &Path) -> Result<(Cri, String, Vec<PodSandbox>), Failure> {
    let mut cri = Cri::connect(socket).await?;
    let (name, sandboxes) = (cri.runtime_name().await?, cri.sandboxes().await?);
    Ok((cri, name, sandboxes))
}
