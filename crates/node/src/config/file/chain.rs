//! A config as a runtime sees it: a chain of plugins, whatever their IPAM.

use std::borrow::Cow;

use super::Object;
use crate::cni::{Error, Version};
use crate::config::network_name;

/// The plugins that are called in turn for one network.
pub struct Chain<'a> {
    /// Neither need be valid in a chain that does not call us.
    pub name: Result<String, Error>,
    pub version: Result<Version, Error>,
    /// Whether it has a list of `plugins`, rather than being one.
    pub is_list: bool,
    pub plugins: Vec<Object<'a>>,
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
        let list = root.get("plugins");
        let is_list = list.is_given();
        let mut plugins = Vec::from_iter((!is_list).then_some(root));
        for item in list.items()? {
            plugins.extend(item.object()?);
        }
        Ok(Self {
            name,
            version,
            is_list,
            plugins,
            delegate,
        })
    }

    /// The `type` of the plugin that makes the pod's interface.
    pub fn main_type(&self) -> Option<Cow<'a, str>> {
        text_at(self.plugins.first()?, "type")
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

/// The programs that a call of `plugin` runs: itself, its delegate and its IPAM plugin.
pub fn programs_of(plugin: &Object<'_>) -> Vec<String> {
    let type_in = |key| text_at(&object_at(plugin, key)?, "type");
    let (own, mut ipam, mut delegate) = (text_at(plugin, "type"), type_in("ipam"), None);
    if own.as_deref() == Some("flannel") {
        ipam = ipam.or(Some("host-local".into()));
        delegate = type_in("delegate").or(Some("bridge".into()));
    }
    // Cilium writes no IPAM plugin's name there, and podman writes this word for none.
    let ipam = ipam.filter(|name| name != "none" && own.as_deref() != Some("cilium-cni"));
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
