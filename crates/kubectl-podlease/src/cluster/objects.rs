//! The few fields of Pods and Events that the commands read.

use anyhow::{Context, Result};
use jiff::Timestamp;
pub use podlease_audit::node::{Node, StatusCondition as Condition, TAINT, joined};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Kubectl, PodName};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub deletion_timestamp: Option<IgnoredAny>,
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "kubernetes.io/config.mirror")]
    static_uid: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Toleration {
    key: String,
    effect: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Metadata,
    pub spec: PodSpec,
    pub status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub node_name: Option<String>,
    pub host_network: bool,
    #[serde(rename = "hostPID")]
    pub host_pid: bool,
    pub containers: Vec<Container>,
    tolerations: Vec<Toleration>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: String,
    pub reason: String,
    pub message: String,
    conditions: Vec<Condition>,
    #[serde(rename = "podIPs")]
    pod_ips: Vec<PodIp>,
    init_container_statuses: Vec<Container>,
    container_statuses: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodIp {
    ip: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Container {
    pub name: String,
    state: ContainerState,
}

#[derive(Default, Deserialize)]
struct ContainerState {
    running: Option<IgnoredAny>,
    waiting: Option<Waiting>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Waiting {
    pub reason: String,
    pub message: String,
}

impl Container {
    pub fn is_running(&self) -> bool {
        self.state.running.is_some()
    }
}

impl Pod {
    /// `None` if there is no such pod.
    pub fn fetch(name: &PodName, kubectl: &Kubectl) -> Result<Option<Self>> {
        let pod = kubectl.get(&format!("pod/{}", name.name), &[&name.namespace_flag()]);
        pod.with_context(|| format!("cannot get pod {name}"))
    }

    /// A static pod has another UID on its node than its copy has in the API.
    pub fn has_uid(&self, uid: &str) -> bool {
        self.metadata.uid == uid || self.metadata.annotations.static_uid.as_deref() == Some(uid)
    }

    pub fn addresses(&self) -> Vec<&str> {
        self.status.pod_ips.iter().map(|it| &*it.ip).collect()
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        let mut conditions = self.status.conditions.iter();
        conditions.find(|condition| condition.kind == kind)
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn is_running(&self) -> bool {
        self.container_statuses().any(Container::is_running)
    }

    pub fn has_finished(&self) -> bool {
        matches!(&*self.status.phase, "Succeeded" | "Failed")
    }

    pub fn container_statuses(&self) -> impl Iterator<Item = &Container> {
        let status = &self.status;
        status
            .init_container_statuses
            .iter()
            .chain(&status.container_statuses)
    }

    /// The first container that waits for more than its turn.
    pub fn stuck_container(&self) -> Option<(&str, &Waiting)> {
        self.container_statuses().find_map(|it| {
            let waiting = it.state.waiting.as_ref()?;
            let is_in_line = matches!(&*waiting.reason, "ContainerCreating" | "PodInitializing");
            (!is_in_line).then_some((&*it.name, waiting))
        })
    }

    pub fn tolerates_the_taint(&self) -> bool {
        let mut tolerations = self.spec.tolerations.iter();
        tolerations
            .any(|it| matches!(&*it.key, "" | TAINT) && matches!(&*it.effect, "" | "NoSchedule"))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    #[serde(rename = "type")]
    pub kind: String,
    pub reason: String,
    pub message: String,
    pub involved_object: Metadata,
    source: Source,
    count: Option<u64>,
    last_timestamp: Option<Timestamp>,
    /// The scheduler fills in these two in place of those above.
    event_time: Option<Timestamp>,
    series: Option<Series>,
}

#[derive(Default, Deserialize)]
struct Source {
    host: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Series {
    count: Option<u64>,
    last_observed_time: Option<Timestamp>,
}

impl Event {
    pub fn last_seen(&self) -> Option<Timestamp> {
        let of_series = self.series.as_ref().and_then(|it| it.last_observed_time);
        of_series.or(self.last_timestamp).or(self.event_time)
    }

    pub fn count(&self) -> u64 {
        let of_series = self.series.as_ref().and_then(|it| it.count);
        of_series.or(self.count).unwrap_or(1)
    }

    /// The node, if a kubelet sent it.
    pub fn node(&self) -> Option<&str> {
        self.source.host.as_deref()
    }
}
