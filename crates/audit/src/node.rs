//! The one reader of a Node. It keeps only the fields that some program of podlease uses.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// The condition and the taint that podlease-agent keeps.
pub const CONDITION: &str = "PodAddressesUnavailable";
pub const TAINT: &str = "podlease/pod-addresses-unavailable";

pub const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Node {
    #[serde(deserialize_with = "or_empty")]
    pub metadata: NodeMetadata,
    spec: Option<NodeSpec>,
    #[serde(deserialize_with = "or_empty")]
    status: NodeStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeMetadata {
    #[serde(deserialize_with = "or_empty")]
    pub name: String,
    pub uid: Option<String>,
    pub resource_version: Option<String>,
    #[serde(deserialize_with = "time_or_none")]
    pub creation_timestamp: Option<Timestamp>,
    #[serde(deserialize_with = "or_empty")]
    labels: BTreeMap<String, Option<String>>,
    managed_fields: Option<Vec<Manager>>,
}

#[derive(Clone, Debug, Deserialize)]
struct Manager {
    #[serde(default, deserialize_with = "time_or_none")]
    time: Option<Timestamp>,
    #[serde(rename = "fieldsV1")]
    fields: Option<OwnedFields>,
}

#[derive(Clone, Debug, Deserialize)]
struct OwnedFields {
    #[serde(rename = "f:spec")]
    spec: Option<OwnedSpec>,
}

#[derive(Clone, Debug, Deserialize)]
struct OwnedSpec {
    #[serde(rename = "f:podCIDR")]
    pod_cidr: Option<IgnoredAny>,
    #[serde(rename = "f:podCIDRs")]
    pod_cidrs: Option<IgnoredAny>,
}

/// The aliases are for a `podCIDRFile`, which is read in lower case.
#[derive(Clone, Debug, Deserialize)]
struct NodeSpec {
    #[serde(rename = "podCIDR", alias = "podcidr")]
    pod_cidr: Option<String>,
    #[serde(rename = "podCIDRs", alias = "podcidrs")]
    pod_cidrs: Option<Vec<String>>,
    taints: Option<Vec<Value>>,
}

#[derive(Clone, Debug, Deserialize)]
struct NodeInfo {
    #[serde(rename = "bootID")]
    boot_id: Option<String>,
    #[serde(rename = "machineID")]
    machine_id: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeStatus {
    node_info: Option<NodeInfo>,
    conditions: Option<Vec<StatusCondition>>,
    addresses: Option<Vec<NodeAddress>>,
    allocatable: Option<Resources>,
    capacity: Option<Resources>,
}

#[derive(Clone, Debug, Deserialize)]
struct NodeAddress {
    r#type: Option<String>,
    address: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
struct Resources {
    pods: Option<Value>,
}

/// An entry of a Node's or a Pod's `status.conditions`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StatusCondition {
    #[serde(rename = "type", deserialize_with = "or_empty")]
    pub kind: String,
    #[serde(deserialize_with = "or_empty")]
    pub status: String,
    #[serde(deserialize_with = "or_empty")]
    pub reason: String,
    #[serde(deserialize_with = "or_empty")]
    pub message: String,
    #[serde(deserialize_with = "time_or_none")]
    pub last_transition_time: Option<Timestamp>,
    #[serde(skip_serializing, deserialize_with = "time_or_none")]
    pub last_heartbeat_time: Option<Timestamp>,
}

impl StatusCondition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    /// The reason and the message.
    pub fn in_words(&self) -> String {
        joined(&self.reason, &self.message)
    }
}

pub fn joined(reason: &str, message: &str) -> String {
    match (reason, message.trim()) {
        (only, "") | ("", only) => only.to_owned(),
        (reason, message) => format!("{reason}: {message}"),
    }
}

impl Node {
    /// For a node of which only the name is known.
    pub fn named(name: &str) -> Self {
        let mut node = Self::default();
        name.clone_into(&mut node.metadata.name);
        node
    }

    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.get(key)?.as_deref()
    }

    pub fn is_windows(&self) -> bool {
        self.label("kubernetes.io/os") == Some("windows")
    }

    pub fn has_spec(&self) -> bool {
        self.spec.is_some()
    }

    /// `spec.podCIDRs`, or else the older `spec.podCIDR`, as they are written.
    pub fn pod_cidr_texts(&self) -> impl Iterator<Item = &str> {
        let texts = self.spec.iter().flat_map(|spec| match &spec.pod_cidrs {
            Some(all) if !all.is_empty() => all.as_slice(),
            _ => spec.pod_cidr.as_slice(),
        });
        texts.map(String::as_str).filter(|text| !text.is_empty())
    }

    /// Each podCIDR with its host bits cleared, or its text if that is no CIDR.
    pub fn pod_cidrs(&self) -> impl Iterator<Item = Result<IpNet, &str>> {
        self.pod_cidr_texts().map(parse_cidr)
    }

    /// The same, and `spec.podCIDR` even where it differs. One may come twice.
    pub fn possible_pod_cidrs(&self) -> impl Iterator<Item = Result<IpNet, &str>> {
        let older = self.spec.iter().filter_map(|spec| spec.pod_cidr.as_deref());
        let older = older.filter(|text| !text.is_empty());
        self.pod_cidr_texts().chain(older).map(parse_cidr)
    }

    pub fn has_in_pod_cidr(&self, address: IpAddr) -> bool {
        let mut cidrs = self.possible_pod_cidrs().flatten();
        cidrs.any(|cidr| cidr.contains(&address))
    }

    /// A time since which it has had its podCIDRs.
    ///
    /// The API server dates each manager's last change to any of its fields. That is no earlier than
    /// the assignment for the manager that made it, but may be for one that only shares the field.
    pub fn pod_cidrs_assigned_by(&self) -> Option<Timestamp> {
        let managers = self.metadata.managed_fields.iter().flatten();
        let owners = managers.filter(|manager| manager.owns_pod_cidrs());
        let times: Option<Vec<_>> = owners.map(|owner| owner.time).collect();
        // A Node that was restored from a backup may bring the times of its former self.
        let created = self.metadata.creation_timestamp?;
        Some(times?.into_iter().max()?.max(created))
    }

    /// Its own addresses, the internal ones first. Host names are left out.
    pub fn addresses(&self) -> Vec<IpAddr> {
        let mut listed = Vec::from_iter(self.status.addresses.iter().flatten());
        listed.sort_by_key(|entry| entry.r#type.as_deref() != Some("InternalIP"));
        let parse = |entry: &NodeAddress| entry.address.as_ref()?.parse::<IpAddr>().ok();
        let addresses = listed.into_iter().filter_map(parse);
        addresses.map(|address| address.to_canonical()).collect()
    }

    pub fn has_as_its_own(&self, address: IpAddr) -> bool {
        self.addresses().contains(&address)
    }

    /// How many pods it admits, as a Kubernetes quantity.
    pub fn max_pods(&self) -> Option<&Value> {
        let resources = self.status.allocatable.iter().chain(&self.status.capacity);
        resources.flat_map(|resources| &resources.pods).next()
    }

    /// What the agent says of the node's addresses.
    pub fn address_condition(&self) -> Option<&StatusCondition> {
        self.condition(CONDITION)
    }

    pub fn unreadiness(&self) -> Option<&StatusCondition> {
        self.condition("Ready").filter(|ready| !ready.is_true())
    }

    pub fn is_ready(&self) -> bool {
        self.condition("Ready")
            .is_some_and(StatusCondition::is_true)
    }

    pub fn boot_id(&self) -> Option<&str> {
        let id = self.status.node_info.as_ref()?.boot_id.as_deref();
        id.filter(|id| !id.is_empty())
    }

    pub fn machine_id(&self) -> Option<&str> {
        let id = self.status.node_info.as_ref()?.machine_id.as_deref();
        id.filter(|id| !id.is_empty())
    }

    /// Whether the operator has declared it to be off.
    pub fn is_out_of_service(&self) -> bool {
        self.taints().any(|taint| taint["key"] == OUT_OF_SERVICE)
    }

    /// Drops every condition but the agent's and Ready. Their messages are most of what is kept of a Node.
    pub fn forget_other_conditions(&mut self) {
        let kept = [self.address_condition(), self.condition("Ready")];
        self.status.conditions = Some(kept.into_iter().flatten().cloned().collect());
    }

    /// Drops what only the agent and podlease-sync read, and the conditions that tell of no trouble.
    pub fn keep_only_for_commands(&mut self) {
        let is_windows = self.is_windows();
        (self.metadata.labels).retain(|key, _| is_windows && key == "kubernetes.io/os");
        self.metadata.managed_fields = None;
        let conditions = self
            .address_condition()
            .into_iter()
            .chain(self.unreadiness());
        self.status.conditions = Some(conditions.cloned().collect());
    }

    fn condition(&self, kind: &str) -> Option<&StatusCondition> {
        let mut conditions = self.status.conditions.iter().flatten();
        conditions.find(|condition| condition.kind == kind)
    }

    /// Each is whole, since a patch of one must repeat the others.
    pub fn taints(&self) -> impl Iterator<Item = &Value> {
        let specs = self.spec.iter();
        specs.flat_map(|spec| spec.taints.iter().flatten())
    }

    /// Whether it has the agent's taint.
    pub fn is_tainted(&self) -> bool {
        self.taints().any(|taint| taint["key"] == TAINT)
    }
}

impl Manager {
    fn owns_pod_cidrs(&self) -> bool {
        let spec = self.fields.as_ref().and_then(|fields| fields.spec.as_ref());
        spec.is_some_and(|spec| spec.pod_cidr.is_some() || spec.pod_cidrs.is_some())
    }
}

fn parse_cidr(text: &str) -> Result<IpNet, &str> {
    text.parse().map(|cidr: IpNet| cidr.trunc()).or(Err(text))
}

/// Anyone may give a Node a condition, and the API server admits later times than jiff does. One such
/// Node must not make the list of all unreadable.
fn time_or_none<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    let text: String = or_empty(deserializer)?;
    Ok(text.parse().ok())
}

/// As in Go, null means the type's empty value.
fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_out_of_range_and_a_null_leave_the_rest_of_a_node_readable() {
        let time = "9999-12-31T23:59:59Z";
        let node = serde_json::json!({
            "metadata": {"name": "odd", "creationTimestamp": time, "managedFields": [{"time": time}]},
            "status": {"conditions": [
                {"type": "Odd", "reason": null, "lastTransitionTime": time, "lastHeartbeatTime": time},
            ]},
        });
        let node = Node::deserialize(node).unwrap();
        assert_eq!(
            (node.name(), node.metadata.creation_timestamp),
            ("odd", None)
        );
    }
}
