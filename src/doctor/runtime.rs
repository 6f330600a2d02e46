//! Which configs are in use. A fault in one that nothing uses stops no pod.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::report::problem_if;
use crate::config::file::{Chain, text_at};
use crate::config::listing;
use crate::inventory::{Choice, Chosen, Inventory, Scope, Snapshot};
use crate::rules::State;
use crate::text::Severity;

pub struct Runtime {
    /// The config that a Kubernetes runtime would use for pods.
    pub chosen: Option<Chosen>,
    /// podman and nerdctl pick a network by its name, wherever its file sorts.
    by_name: BTreeSet<PathBuf>,
    with_live_leases: BTreeSet<PathBuf>,
}

impl Runtime {
    pub fn of<'a>(
        scope: Scope<'_>,
        inventory: &Inventory,
        snapshots: impl Iterator<Item = &'a Snapshot<'a>>,
    ) -> Self {
        let by_name = (inventory.files.iter()).filter(|(path, text)| is_picked_by_name(path, text));
        let configs = snapshots.filter(|it| has_live_lease(it));
        let configs = configs.filter_map(|it| it.network.config());
        Self {
            // A file that cannot be loaded has a finding of its own. The next then matters too.
            chosen: match Choice::of(scope.conf_dir, false) {
                Choice::Made(chosen) => Some(chosen),
                Choice::Refused(..) | Choice::Unknown(_) => None,
            },
            by_name: by_name.map(|(path, _)| path.clone()).collect(),
            with_live_leases: configs.map(|it| it.file.clone()).collect(),
        }
    }

    pub fn picks_by_name(&self, file: &Path) -> bool {
        self.by_name.contains(file)
    }

    /// Whether the file is that of Kubernetes's pods, or of the Multus in front of it.
    pub fn is_for_pods(&self, file: &Path) -> bool {
        let chosen = self.chosen.as_ref();
        !self.picks_by_name(file) && chosen.is_some_and(|it| it.first == file || it.file == file)
    }

    pub fn has_chosen(&self, snapshot: &Snapshot<'_>) -> bool {
        let mut configs = snapshot.network.configs.iter();
        configs.any(|config| self.chosen.as_ref().is_some_and(|it| it.is(config)))
    }

    /// With no choice to go by, any file may be in use.
    fn may_load(&self, file: &Path) -> bool {
        self.chosen.is_none()
            || self.is_for_pods(file)
            || self.picks_by_name(file)
            || self.with_live_leases.contains(file)
    }

    pub fn uses(&self, snapshot: &Snapshot<'_>) -> bool {
        let mut configs = snapshot.network.configs.iter();
        has_live_lease(snapshot) || configs.any(|it| self.may_load(&it.file))
    }

    /// For a fault that fails the file's ADDs.
    pub fn severity_in(&self, file: &Path) -> Severity {
        problem_if(self.may_load(file))
    }
}

fn has_live_lease(snapshot: &Snapshot<'_>) -> bool {
    let mut entries = snapshot.entries.values();
    entries.any(|it| it.entry.is_owned_lease() && it.verdict.state() == State::Live)
}

fn is_picked_by_name(path: &Path, text: &str) -> bool {
    let is_podmans = |chain: &Chain<'_>| {
        let mut bridges = chain.plugins.iter().filter_map(|it| text_at(it, "bridge"));
        bridges.any(|it| it.starts_with("cni-podman"))
    };
    listing::is_nerdctls(path) || Chain::all_in(text).iter().flatten().any(is_podmans)
}
