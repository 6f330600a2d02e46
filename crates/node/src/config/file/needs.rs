//! The programs that an ADD of a config runs.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use super::{Chain, programs_of, text_at};
use crate::cni::Version;
use crate::config::DEFAULT_BIN_DIR;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PluginCall {
    pub program: String,
    /// See [`Chain::versions`].
    pub versions: Option<[Version; 2]>,
}

#[derive(Clone, Default)]
pub struct Needs {
    /// Shared, since a file can have thousands of networks in one chain.
    groups: Vec<Rc<[PluginCall]>>,
    /// Where Multus looks besides the runtime's directories, if it makes the calls.
    pub multus_dir: Option<PathBuf>,
    /// Whether the network is podman's, which has plugin directories of its own.
    pub is_podmans: bool,
}

impl Needs {
    /// The plugins that the runtime itself runs for `chain`.
    pub fn of(chain: &Chain<'_>) -> Self {
        let multus_dir = chain.multus().map(|multus| {
            let named = text_at(multus, "binDir");
            named.as_deref().unwrap_or(DEFAULT_BIN_DIR).into()
        });
        let mut bridges = (chain.plugins.iter()).filter_map(|plugin| text_at(plugin, "bridge"));
        let types = (chain.plugins.iter()).filter_map(|plugin| text_at(plugin, "type"));
        Self {
            groups: vec![group(chain, types.map(String::from))],
            multus_dir,
            is_podmans: bridges.any(|bridge| bridge.starts_with("cni-podman")),
        }
    }

    /// Those too that the plugins of `chain` run in their turn.
    pub fn all_of(chain: &Chain<'_>) -> Self {
        (0..chain.plugins.len()).fold(Self::of(chain), |needs, index| needs.with_own(chain, index))
    }

    /// Adds what the plugin at `index` of `chain` runs. A helper may be switched off, and run nothing.
    pub(super) fn with_own(mut self, chain: &Chain<'_>, index: usize) -> Self {
        let plugin = chain.plugins.get(index);
        if let Some(plugin) = plugin.filter(|_| !chain.is_helper(index)) {
            self.groups.push(group(chain, programs_of(plugin)));
        }
        self
    }

    /// Adds those of a chain to which this one hands pods on.
    pub(super) fn then(mut self, delegate: Self) -> Self {
        self.groups.extend(delegate.groups);
        self
    }

    /// In the order of the calls. A program may come more than once.
    pub fn calls(&self) -> impl Iterator<Item = &PluginCall> {
        self.groups.iter().flat_map(|group| group.iter())
    }
}

fn group(chain: &Chain<'_>, programs: impl IntoIterator<Item = String>) -> Rc<[PluginCall]> {
    let mut seen = BTreeSet::new();
    let is_new = |program: &String| !program.is_empty() && seen.insert(program.clone());
    let versions = chain.versions();
    let call = |program| PluginCall { program, versions };
    programs.into_iter().filter(is_new).map(call).collect()
}
