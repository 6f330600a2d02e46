//! What a NetworkAttachmentDefinition says: where its pods are attached, and which addresses they get.

mod ipam;
mod segment;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::cluster::Name;
pub use ipam::{Keeper, Range};
pub use segment::{Reach, Segment};

pub struct Definition {
    pub segment: Segment,
    pub reach: Reach,
    /// None if the config does not tell them, as with DHCP.
    pub ranges: Vec<Range>,
    /// Whether the config lets each pod name its own address.
    pub takes_requests: bool,
}

/// Why nothing is known of a definition.
pub enum Unreadable {
    /// It has no config, so Multus takes one from a file on each node.
    OnTheNodes,
    Invalid(String),
}

impl Definition {
    /// `resource` is the pool of devices that the definition's annotation names.
    pub fn read(name: &Name, config: &str, resource: Option<&str>) -> Result<Self, Unreadable> {
        Self::parse(name, config, resource)
            .map_err(|error| Unreadable::Invalid(format!("{error:#}")))
    }

    fn parse(name: &Name, config: &str, resource: Option<&str>) -> Result<Self> {
        let config = as_go_reads(serde_json::from_str(config).context("it is not JSON")?);
        // The first plugin of a chain that is not loopback makes the interface.
        let mut plugins = config["plugins"].as_array().into_iter().flatten();
        let plugin = (plugins.find(|plugin| plugin["type"] != "loopback")).unwrap_or(&config);
        let (segment, reach) = segment::Link::deserialize(plugin)?.place(name, resource);
        // Multus gives a config with no name that of its definition.
        let network = config["name"].as_str().unwrap_or(&name.name.0);
        Ok(Self {
            segment,
            reach,
            ranges: ipam::ranges(&plugin["ipam"], name, network).context("ipam")?,
            takes_requests: plugin["capabilities"]["ips"] == true,
        })
    }
}

/// The plugins are written in Go, to which a key's case is nothing and an empty value is absent.
fn as_go_reads(value: Value) -> Value {
    match value {
        Value::Object(fields) => (fields.into_iter())
            .filter(|(_, value)| !value.is_null() && value != "")
            .map(|(key, value)| (key.to_lowercase(), as_go_reads(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(as_go_reads).collect(),
        scalar => scalar,
    }
}
