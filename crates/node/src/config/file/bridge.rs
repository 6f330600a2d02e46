//! What the `bridge` plugin is told, directly or by flannel.

use super::Object;
use crate::cni::Error;

pub struct Bridge {
    pub name: String,
    /// Whether the plugin gives `gateway_device` the gateway's address.
    pub is_gateway: bool,
    /// The bridge, or its interface for the pods' VLAN.
    pub gateway_device: String,
    /// Whether it removes an address that is in the gateway's way, rather than refuse the pod.
    pub forces_address: bool,
}

impl Bridge {
    /// `None` if `plugin` uses none.
    pub(super) fn of(plugin: &Object<'_>, plugin_type: &str) -> Result<Option<Self>, Error> {
        let is_flannel = plugin_type == "flannel";
        let delegate = plugin.get("delegate").object()?;
        let delegate = delegate.map_or_else(|| Object::parse("{}"), Ok)?;
        let (plugin, default_type) = match is_flannel {
            true => (&delegate, "bridge"),
            false => (plugin, plugin_type),
        };
        if plugin
            .get("type")
            .string()?
            .as_deref()
            .unwrap_or(default_type)
            != "bridge"
        {
            return Ok(None);
        }
        let name = plugin.get("bridge").string()?.unwrap_or("cni0".into());
        let is_gateway = plugin.get("isGateway");
        Ok(Some(Self {
            is_gateway: is_gateway.is_true()
                || is_flannel && !is_gateway.is_given()
                || plugin.get("isDefaultGateway").is_true(),
            gateway_device: match plugin.get("vlan").number::<u16>("a VLAN") {
                Ok(Some(vlan @ 1..)) => format!("{name}.{vlan}"),
                _ => name.to_string(),
            },
            forces_address: plugin.get("forceAddress").is_true(),
            name: name.into_owned(),
        }))
    }
}
