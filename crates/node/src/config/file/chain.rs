//! A config as a runtime sees it: a chain of plugins, whatever their IPAM.

use std::borrow::Cow;

use super::Object;
use crate::cni::{Error, Version};
use crate::config::network_name;

/// The plugins that give a pod an interface with their IPAM plugin's address, wherever they stand.
const INTERFACE_PLUGINS: [&str; 9] = [
    "antrea",
    "bridge",
    "calico",
    "flannel",
    "host-device",
    "ipvlan",
    "macvlan",
    "ptp",
    "vlan",
];

/// The plugins that are called in turn for one network.
pub struct Chain<'a> {
    /// Neither need be valid in a chain that does not call us.
    pub name: Result<String, Error>,
    pub version: Result<Version, Error>,
    /// Its `cniVersion`, if it has one that is known.
    stated_version: Option<Version>,
    /// Whether it has a list of `plugins`, rather than being one.
    pub is_list: bool,
    pub plugins: Vec<Object<'a>>,
    /// As Nomad's does, before the plugin that makes the interface.
    begins_with_loopback: bool,
    /// Its place among Multus's `delegates`, of which the first is the pods' network.
    pub delegate: Option<usize>,
}

impl<'a> Chain<'a> {
    /// A file's own chain, followed by those nested in it.
    pub fn all_in(text: &'a str) -> Result<Vec<Self>, Error> {
        let own = Self::of(Object::parse(text)?, None)?;
        let mut nested = Vec::new();
        // Given a `clusterNetwork`, Multus ignores its `delegates`.
        if let Some(multus) = own.multus().filter(|_| own.cluster_network().is_none()) {
            for (index, item) in multus.get("delegates").items()?.enumerate() {
                if let Some(root) = item.object()? {
                    nested.push(Self::of(root, Some(index))?);
                }
            }
        }
        nested.insert(0, own);
        Ok(nested)
    }

    fn of(root: Object<'a>, delegate: Option<usize>) -> Result<Self, Error> {
        let (name, version) = (network_name(&root), version_of(&root));
        let stated = text_at(&root, "cniVersion");
        let stated_version = stated.and_then(|text| text.parse().ok());
        let list = root.get("plugins");
        let is_list = list.is_given();
        let mut plugins = Vec::from_iter((!is_list).then_some(root));
        for item in list.items()? {
            plugins.extend(item.object()?);
        }
        let first_type = plugins.first().and_then(|plugin| text_at(plugin, "type"));
        Ok(Self {
            name,
            version,
            stated_version,
            is_list,
            begins_with_loopback: first_type.as_deref() == Some("loopback"),
            plugins,
            delegate,
        })
    }

    /// The `type` of the plugin that makes the pod's interface.
    pub fn main_type(&self) -> Option<Cow<'a, str>> {
        text_at(self.plugins.first()?, "type")
    }

    /// The version that its plugins are called with by a runtime that ignores `cniVersions`, and by
    /// one that reads it. `None` if that cannot be told.
    pub fn versions(&self) -> Option<[Version; 2]> {
        let newest = *self.version.as_ref().ok()?;
        let is_left_to_multus = self.delegate.is_some() && self.stated_version.is_none();
        (!is_left_to_multus).then_some([self.stated_version.unwrap_or(newest), newest])
    }

    /// Whether the plugin at `index` only adds to an interface that an earlier one has made, as the
    /// `egress-cni` of EKS does. Its `ipam` then does not give pods their addresses.
    pub fn is_helper(&self, index: usize) -> bool {
        let own_type = (self.plugins.get(index)).and_then(|plugin| text_at(plugin, "type"));
        index > usize::from(self.begins_with_loopback)
            && !own_type.is_some_and(|name| INTERFACE_PLUGINS.contains(&&*name))
    }

    pub fn multus(&self) -> Option<&Object<'a>> {
        let is_multus = matches!(&*self.main_type()?, "multus" | "multus-shim");
        self.plugins.first().filter(|_| is_multus)
    }

    /// The name or the file of the network to which Multus hands pods on.
    pub fn cluster_network(&self) -> Option<Cow<'a, str>> {
        text_at(self.multus()?, "clusterNetwork")
    }
}

/// To other plugins, such as Azure's, the type of `ipam` may be a mode and no program.
const RUN_THEIR_IPAM: [&str; 9] = [
    "bridge",
    "calico",
    "flannel",
    "host-device",
    "ipvlan",
    "macvlan",
    "ptp",
    "sriov",
    "vlan",
];

/// The programs that a call of `plugin` runs: itself, its delegate and its IPAM plugin.
pub fn programs_of(plugin: &Object<'_>) -> Vec<String> {
    let type_in = |key| text_at(&object_at(plugin, key)?, "type");
    let (own, mut ipam, mut delegate) = (text_at(plugin, "type"), type_in("ipam"), None);
    if own.as_deref() == Some("flannel") {
        ipam = ipam.or(Some("host-local".into()));
        delegate = type_in("delegate").or(Some("bridge".into()));
    }
    let ipam = ipam.filter(|name| match (own.as_deref(), &**name) {
        // Antrea runs the one in its own image, and podman writes this word for none.
        (Some("antrea" | "cilium-cni"), _) | (_, "none") => false,
        (_, "host-local" | "podlease") => true,
        (own, _) => own.is_some_and(|own| RUN_THEIR_IPAM.contains(&own)),
    });
    [own, delegate, ipam]
        .into_iter()
        .flatten()
        .map(String::from)
        .collect()
}

/// `None` also where the value is no string.
pub fn text_at<'a>(object: &Object<'a>, key: &str) -> Option<Cow<'a, str>> {
    object.get(key).string().ok()?
}

/// `None` also where the value is no object.
pub fn object_at<'a>(object: &Object<'a>, key: &str) -> Option<Object<'a>> {
    object.get(key).object().ok()?
}

/// A runtime uses the newest that it knows of `cniVersion` and `cniVersions`.
pub fn version_of(root: &Object<'_>) -> Result<Version, Error> {
    let mut newest = None;
    for item in root.get("cniVersions").items()? {
        newest = newest.max(Version::parse(item.string()?.as_deref()).ok());
    }
    let single = Version::parse(root.get("cniVersion").string()?.as_deref());
    single
        .map(|single| newest.unwrap_or(single).max(single))
        .or_else(|error| newest.ok_or(error))
}
