//! Whether the plugin and config directories that the agent was given are the runtime's.

use std::path::{Path, PathBuf};

use podlease_core::look::{RuntimeDirs, WrongDirectory};

use super::Question;
use crate::config::file::{self, Chain, Needs};
use crate::config::listing;
use crate::files::node_root::NodeDir;
use crate::files::occupant::{HOST_LOCAL, Occupant};
use crate::inventory::plugin_dirs::Source;
use crate::inventory::{PluginDirs, usual_conf_dir};

/// The directories that the runtime has named, and that can be found on the node.
#[derive(Default)]
pub struct Found {
    /// In the order in which they are searched.
    plugins: Vec<(PathBuf, NodeDir)>,
    /// How well those are known. `None` if none of the runtime's own was found.
    source: Option<Source>,
    configs: Option<(PathBuf, NodeDir)>,
}

impl Found {
    pub fn of(named: &RuntimeDirs) -> Self {
        let open = |path: &PathBuf| Some((path.clone(), NodeDir::open(path).ok()?));
        let configs = open(&named.configs);
        let of_multus = (configs.as_ref()).and_then(|(_, dir)| multus_bin_dir(&dir.path()));
        let own = Vec::from_iter(named.plugins.iter().filter_map(open));
        let source = match own.len() {
            0 => None,
            // The agent may not be seeing the node's root.
            count if count < named.plugins.len() => Some(Source::Partial),
            // Multus's daemon has a plugin directory in settings of its own.
            _ if of_multus.is_some() => Some(Source::First),
            _ => Some(Source::Named),
        };
        Self {
            plugins: of_multus.iter().filter_map(open).chain(own).collect(),
            source,
            // Multus may hand pods on to a config in any directory.
            configs: configs.filter(|_| of_multus.is_none()),
        }
    }

    /// The directory in which the runtime finds host-local, or else the agent's own.
    pub fn dir_of_host_local(&self, question: &Question) -> PathBuf {
        match self.with_host_local() {
            Some((_, dir)) => dir.path(),
            None => question.bin_dir.clone(),
        }
    }

    /// The file in that directory, by the path that the runtime or the agent's flag gives.
    pub fn path_of_host_local(&self, question: &Question) -> PathBuf {
        let dir = self.with_host_local().map(|(path, _)| path);
        dir.unwrap_or(&question.bin_dir).join(HOST_LOCAL)
    }

    pub fn plugin_dirs(&self) -> Option<PluginDirs> {
        let paths = self.plugins.iter().map(|(path, _)| path.clone());
        Some(PluginDirs::known_by(paths.collect(), self.source?).on_node())
    }

    pub fn fault(&self, question: &Question) -> Option<WrongDirectory> {
        let conf_dir = question.conf_dir.as_deref().unwrap_or(usual_conf_dir());
        let configs = self.configs.as_ref().filter(|(_, dir)| !dir.is(conf_dir));
        let of_configs = configs.map(|(path, _)| WrongDirectory::Configs(path.clone()));
        self.plugin_fault(&question.bin_dir).or(of_configs)
    }

    fn plugin_fault(&self, own: &Path) -> Option<WrongDirectory> {
        let (path, first) = self.with_host_local().or(self.plugins.first())?;
        let is_searched = self.plugins.iter().any(|(_, dir)| dir.is(own));
        let has_swap = || matches!(Occupant::of(&own.join(HOST_LOCAL)), Ok(Occupant::Podlease));
        let is_wrong = !is_searched || !first.is(own) && has_swap();
        is_wrong.then(|| WrongDirectory::Plugins(path.clone()))
    }

    fn with_host_local(&self) -> Option<&(PathBuf, NodeDir)> {
        let has_it = |dir: &NodeDir| dir.path().join(HOST_LOCAL).symlink_metadata().is_ok();
        self.plugins.iter().find(|(_, dir)| has_it(dir))
    }
}

/// Where Multus looks before the runtime's directories, if the first config is Multus's.
fn multus_bin_dir(conf_dir: &Path) -> Option<PathBuf> {
    let text = file::read_text(listing::files(conf_dir).ok()?.first()?).ok()?;
    let chains = Chain::all_in(&text).ok()?;
    Needs::of(chains.first()?).multus_dir
}
