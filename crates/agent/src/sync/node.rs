//! The little of a Node that matters here.

use std::time::SystemTime;

use ipnet::IpNet;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::config::pod_cidrs::Rival;
use crate::kubernetes::{Metadata, NodeView};
use crate::text::time::parse_rfc3339;

/// The condition that podlease-agent keeps.
const CONDITION: &str = "PodAddressesUnavailable";

#[derive(Deserialize)]
#[serde(from = "Object")]
pub struct Node {
    metadata: Metadata,
    spec: Spec,
    /// It has had its podCIDRs since this time, or for longer.
    pub assigned_by: Option<SystemTime>,
    pub report: Report,
}

/// What the node's agent last said of the podCIDR.
#[derive(PartialEq)]
pub enum Report {
    Serving,
    WithheldFor(Rival),
    Nothing,
}

impl NodeView for Node {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }
}

/// Whether the two have the same claim to the same podCIDRs.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.seniority() == other.seniority() && self.spec == other.spec
    }
}

impl Node {
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn created(&self) -> Option<SystemTime> {
        self.metadata.created
    }

    /// Each podCIDR with its host bits cleared, or its text if that is no CIDR.
    pub fn pod_cidrs(&self) -> impl Iterator<Item = Result<IpNet, &str>> {
        let texts = match &self.spec.all {
            Some(all) if !all.is_empty() => all.as_slice(),
            _ => self.spec.first.as_slice(),
        };
        let given = texts.iter().filter(|text| !text.is_empty());
        given.map(|text| {
            text.parse()
                .map(|cidr| IpNet::trunc(&cidr))
                .or(Err(&**text))
        })
    }

    pub fn is_older_than(&self, other: &Self) -> bool {
        self.seniority() < other.seniority()
    }

    /// How `other` names this node when it withholds a podCIDR for its sake.
    pub fn as_rival_of(&self, other: &Self) -> Rival {
        Rival {
            name: self.name().to_owned(),
            is_older: self.is_older_than(other),
        }
    }

    /// The lesser is the older. Timestamps are whole seconds, so ties are common.
    fn seniority(&self) -> (Option<SystemTime>, &str) {
        (self.created(), self.name())
    }
}

impl From<Object> for Node {
    fn from(object: Object) -> Self {
        let ObjectMetadata { common, managers } = object.metadata;
        let mut conditions = object.status.conditions.iter().flatten();
        let condition = conditions.find(|condition| condition.r#type == CONDITION);
        Self {
            assigned_by: assigned_by(&managers.unwrap_or_default(), common.created),
            report: condition.map_or(Report::Nothing, Condition::report),
            metadata: common,
            spec: object.spec,
        }
    }
}

/// The API server dates each manager's last change to any of its fields. That is no earlier than
/// the assignment for the manager that made it, but may be for one that only shares the field.
fn assigned_by(managers: &[Manager], created: Option<SystemTime>) -> Option<SystemTime> {
    let owners = managers.iter().filter(|manager| manager.owns_pod_cidrs());
    let times: Option<Vec<_>> = owners
        .map(|owner| parse_rfc3339(owner.time.as_ref()?))
        .collect();
    // A Node that was restored from a backup may bring the times of its former self.
    Some(times?.into_iter().max()?.max(created?))
}

/// A Node as the API sends it.
#[derive(Deserialize)]
struct Object {
    metadata: ObjectMetadata,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Deserialize)]
struct ObjectMetadata {
    #[serde(flatten)]
    common: Metadata,
    #[serde(rename = "managedFields")]
    managers: Option<Vec<Manager>>,
}

#[derive(Deserialize)]
struct Manager {
    time: Option<String>,
    #[serde(rename = "fieldsV1")]
    fields: Option<Fields>,
}

#[derive(Deserialize)]
struct Fields {
    #[serde(rename = "f:spec")]
    spec: Option<SpecFields>,
}

#[derive(Deserialize)]
struct SpecFields {
    #[serde(rename = "f:podCIDR")]
    first: Option<IgnoredAny>,
    #[serde(rename = "f:podCIDRs")]
    all: Option<IgnoredAny>,
}

impl Manager {
    fn owns_pod_cidrs(&self) -> bool {
        let spec = self.fields.as_ref().and_then(|fields| fields.spec.as_ref());
        spec.is_some_and(|spec| spec.first.is_some() || spec.all.is_some())
    }
}

#[derive(Default, PartialEq, Deserialize)]
struct Spec {
    #[serde(rename = "podCIDR")]
    first: Option<String>,
    #[serde(rename = "podCIDRs")]
    all: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
struct Status {
    conditions: Option<Vec<Condition>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    reason: String,
    message: String,
}

impl Condition {
    fn report(&self) -> Report {
        match self.reason.as_str() {
            "AddressesAvailable" | "PoolExhausted" | "MaxLeasesReached" => Report::Serving,
            "PodCIDRConflict" => {
                Rival::named_in(&self.message).map_or(Report::Nothing, Report::WithheldFor)
            }
            _ => Report::Nothing,
        }
    }
}
