//! The little that the audit remembers of each object.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use serde::Serialize;

/// Objects are keyed by name, so one that is in the input twice counts once, as its last copy.
#[derive(Default)]
pub struct Cluster {
    pub nodes: BTreeMap<Name, Node>,
    pub pods: BTreeMap<Name, Pod>,
    /// Endpoints and EndpointSlices, each with those of its addresses that name a pod.
    pub endpoints: BTreeMap<Name, Vec<Endpoint>>,
    /// How many objects were of other kinds.
    pub skipped: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize)]
pub enum Kind {
    Node,
    Pod,
    EndpointSlice,
    Endpoints,
}

/// Identifies an object, and shows as `namespace/name`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Name {
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<Box<str>>,
    pub name: Box<str>,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

pub struct Node {
    /// With host bits cleared.
    pub pod_cidrs: Vec<IpNet>,
    /// How many pods the node admits.
    pub max_pods: Option<u64>,
}

pub struct Pod {
    pub uid: Option<Box<str>>,
    pub node: Option<Name>,
    pub addresses: Box<[IpAddr]>,
    pub host_network: bool,
    pub stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// Running, or about to: a pod has its addresses before its init containers start.
    Active,
    /// Being deleted. Its status can still show addresses that it has given back.
    Terminating,
    /// Succeeded or failed. Its status keeps the addresses that it once had.
    Finished,
}

impl Pod {
    /// The addresses that the pod may be using now.
    pub fn held(&self) -> &[IpAddr] {
        match self.stage {
            Stage::Active | Stage::Terminating => &self.addresses,
            Stage::Finished => &[],
        }
    }
}

/// An address that a Service sends traffic to, and the pod that is meant to receive it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Endpoint {
    pub address: IpAddr,
    pub pod: Name,
    pub pod_uid: Option<Box<str>>,
    pub ready: bool,
}
