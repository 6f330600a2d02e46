//! `CNI_ARGS`: `KEY=value;KEY=value`. Unknown keys and odd pieces are ignored.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text;

/// Kubernetes' longest name. It bounds what a call can add to the notes.
const MAX_NAME: usize = 253;

#[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl Pod {
    /// Before its version 4, podman gave a container's name for the namespace too, and no uid.
    pub fn is_of_old_podman(&self) -> bool {
        self.namespace == self.name && self.uid.is_empty()
    }
}

impl fmt::Display for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => f.write_str(&self.name),
            namespace => write!(f, "{namespace}/{}", self.name),
        }
    }
}

/// Who had a container started. Only the kubelet's are in the list that a runtime gives by the CRI.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Starter {
    Kubelet,
    Other,
}

#[derive(Clone, Copy)]
pub struct Args<'a>(pub &'a str);

impl<'a> Args<'a> {
    /// The last value of `key`, or "".
    fn get(self, key: &str) -> &'a str {
        let value_of = |piece: &'a str| piece.strip_prefix(key)?.strip_prefix('=');
        self.0.rsplit(';').find_map(value_of).unwrap_or("")
    }

    pub fn pod(self) -> Option<Pod> {
        let field = |key| text::clip(self.get(key), MAX_NAME).to_owned();
        let pod = Pod {
            namespace: field("K8S_POD_NAMESPACE"),
            name: field("K8S_POD_NAME"),
            uid: field("K8S_POD_UID"),
        };
        (!pod.name.is_empty()).then_some(pod)
    }

    /// podman too gives a pod's name, and ids that look like a sandbox's. Since its version 4 it
    /// leaves this key out.
    pub fn starter(self, container: &str) -> Starter {
        let is_podmans = self.pod().is_some_and(|it| it.is_of_old_podman());
        match self.get("K8S_POD_INFRA_CONTAINER_ID") == container && !is_podmans {
            true => Starter::Kubelet,
            false => Starter::Other,
        }
    }

    /// The items of `IP=`, unparsed.
    pub fn ips(self) -> impl Iterator<Item = &'a str> {
        self.get("IP")
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
    }
}
