//! The link to which a definition attaches its pods.

use std::fmt;

use serde::Deserialize;

use crate::cluster::Name;

/// Definitions with equal segments put their pods on one link.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Segment {
    base: Base,
    vlan: Option<u16>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Base {
    /// An interface of the node, which may be a bridge.
    Interface(String),
    DefaultRoute,
    /// A device plugin's pool, as for SR-IOV.
    Devices(String),
    /// The config does not say, so it is shared with no other definition.
    Own(Name),
}

/// How far a segment goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// To the other nodes.
    Lan,
    /// The node routes for its pods, so each has a segment of its own.
    Node,
    /// A bridge, for one, may have an uplink.
    Unknown,
}

/// The keys of a main plugin, in lower case.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "a plugin's config")]
pub struct Link {
    r#type: String,
    master: Option<String>,
    linkincontainer: bool,
    device: Option<String>,
    bridge: Option<String>,
    isgateway: bool,
    isdefaultgateway: bool,
    ipmasq: bool,
    #[serde(alias = "vlanid")]
    vlan: u16,
}

impl Link {
    pub fn place(self, definition: &Name, resource: Option<&str>) -> (Segment, Reach) {
        let own = || Base::Own(definition.clone());
        let devices = resource.map(|pool| Base::Devices(pool.to_owned()));
        let is_routed = self.isgateway || self.isdefaultgateway || self.ipmasq;
        let mut vlan = Some(self.vlan).filter(|&id| id != 0);
        let (mut base, reach) = match self.r#type.as_str() {
            _ if self.linkincontainer => (own(), Reach::Unknown),
            "macvlan" | "ipvlan" | "ipoib" | "vlan" => {
                // The others have no such key, and ignore it.
                vlan = vlan.filter(|_| self.r#type == "vlan");
                let master = self.master.map_or(Base::DefaultRoute, Base::Interface);
                (master, Reach::Lan)
            }
            "sriov" | "ib-sriov" | "host-device" => {
                let device = devices.or(self.device.map(Base::Interface));
                (device.unwrap_or_else(own), Reach::Lan)
            }
            "bridge" => (
                Base::Interface(self.bridge.unwrap_or_else(|| "cni0".to_owned())),
                if is_routed {
                    Reach::Node
                } else {
                    Reach::Unknown
                },
            ),
            "ovs" => (
                self.bridge.map_or_else(own, Base::Interface),
                Reach::Unknown,
            ),
            "ptp" => (own(), Reach::Node),
            _ => (own(), Reach::Unknown),
        };
        if let (Base::Interface(name), None) = (&base, vlan)
            && let Some((parent, id)) = split_vlan(name)
        {
            (base, vlan) = (Base::Interface(parent.to_owned()), Some(id));
        }
        (Segment { base, vlan }, reach)
    }
}

/// By custom, `eth1.100` is VLAN 100 on `eth1`.
fn split_vlan(interface: &str) -> Option<(&str, u16)> {
    let (parent, id) = interface.rsplit_once('.')?;
    Some((parent, id.parse().ok()?))
}

impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(id) = self.vlan {
            write!(f, "VLAN {id} of ")?;
        }
        match &self.base {
            Base::Interface(name) => f.write_str(name),
            Base::DefaultRoute => f.write_str("the interface of the default route"),
            Base::Devices(pool) => write!(f, "the devices of {pool}"),
            Base::Own(definition) => write!(f, "the link of {definition}"),
        }
    }
}
