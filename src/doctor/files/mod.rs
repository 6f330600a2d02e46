//! Whether the runtime can use the config files, and which it uses. These checks hold for any IPAM.

mod bridge_keys;
mod loading;
mod mtu;
mod needs;
mod order;
mod routes;
mod shape;

use std::path::Path;

use super::report::{Check, Findings};
use super::runtime::Runtime;
use crate::config::file::{Chain, NetworkConfig, Object, object_at, text_at};
use crate::inventory::PluginDirs;
use crate::inventory::{Inventory, Scope};

struct File<'a> {
    path: &'a Path,
    own: Chain<'a>,
    /// Multus's.
    delegates: Vec<Chain<'a>>,
}

impl<'a> File<'a> {
    fn parse(path: &'a Path, text: &'a str) -> Option<Self> {
        let mut chains = Chain::all_in(text).ok()?.into_iter();
        Some(Self {
            path,
            own: chains.next()?,
            delegates: chains.collect(),
        })
    }

    fn chains(&self) -> impl Iterator<Item = &Chain<'a>> {
        [&self.own].into_iter().chain(&self.delegates)
    }

    fn plugins(&self) -> impl Iterator<Item = &Object<'a>> {
        self.chains().flat_map(|chain| &chain.plugins)
    }

    /// What `read` finds among the keys of the plugin that makes the network's interfaces.
    /// flannel has those in its `delegate`.
    fn setting<T>(&self, network: &NetworkConfig, read: fn(&Object<'_>) -> T) -> Option<T> {
        let mut chains = self.chains();
        let chain = chains.find(|chain| chain.delegate == network.delegate)?;
        let is_caller = |plugin: &&Object<'_>| {
            text_at(plugin, "type").is_some_and(|name| name == network.plugin_type)
        };
        let plugin = chain.plugins.iter().find(is_caller)?;
        match network.subnet_file {
            Some(_) => object_at(plugin, "delegate").as_ref().map(read),
            None => Some(read(plugin)),
        }
    }

    /// A finding's message.
    fn has(&self, fault: impl std::fmt::Display) -> String {
        format!("{}: {fault}", self.path.display())
    }
}

/// Whether its plugin puts the addresses and routes on the pod's interface just as it is given them.
/// Others, such as Calico and the helper of EKS, may pass over some or all.
pub fn is_applied_as_given(network: &NetworkConfig) -> bool {
    const PLUGINS: [&str; 5] = ["host-device", "ipvlan", "macvlan", "ptp", "vlan"];
    network.bridge.is_some() || PLUGINS.contains(&network.plugin_type.as_str())
}

pub fn check(
    scope: Scope<'_>,
    inventory: &Inventory,
    runtime: &Runtime,
    plugin_dirs: &PluginDirs,
    findings: &mut Findings<'_>,
) {
    let files = inventory.files.iter();
    let files = Vec::from_iter(files.filter_map(|(path, text)| File::parse(path, text)));
    let configs = || inventory.networks.iter().flat_map(|it| &it.configs);
    let is_asked_for =
        |file: &&File<'_>| scope.network.is_none() || configs().any(|it| it.file == file.path);

    loading::unreadable(inventory, runtime, findings);
    loading::passed_over(inventory, findings);
    order::shadowed(&files, runtime, findings);
    for file in files.iter().filter(is_asked_for) {
        findings.is_unused = runtime.is_of_no_pod(file.path);
        loading::misnamed(file, findings);
        loading::not_plain_utf8(file, findings);
        shape::check(file, runtime, findings);
        bridge_keys::check(file, runtime, findings);
        for config in configs().filter(|config| config.file == file.path) {
            routes::check(file, config, runtime, findings);
            mtu::check(file, config, runtime, findings);
        }
        needs::plugins(file, runtime, plugin_dirs, findings);
        needs::files(file, runtime, findings);
    }
    findings.is_unused = false;
    if plugin_dirs.is_empty() && !files.is_empty() {
        findings.note(
            Check::NotChecked,
            "found no plugin directory, so the plugins were not looked for",
            "give --bin-dir",
        );
    }
    if inventory.networks.is_empty() {
        let advice = match &runtime.chosen {
            Some(chosen) => format!(
                "pods use {}, whose addresses only its own IPAM plugin can check",
                chosen.file.display()
            ),
            None => "run as root, on the node itself".to_owned(),
        };
        findings.note(Check::NotChecked, Inventory::NOTHING_FOUND, advice);
    }
}
