//! Which configs are in use. A fault in one that nothing uses stops no pod.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::report::problem_if;
use crate::config::file::{Chain, text_at};
use crate::config::listing;
use crate::facts::Time;
use crate::inventory::{Choice, Chosen, Inventory, Network, Scope, Snapshot};
use crate::rules::{Judged, State};
use crate::text::Severity;

const KUBELET_DIR: &str = "/var/lib/kubelet";

pub struct Runtime {
    /// The config that a Kubernetes runtime would use for pods.
    pub chosen: Option<Chosen>,
    /// podman and nerdctl pick a network by its name, wherever its file sorts.
    by_name: BTreeSet<PathBuf>,
    /// Each with the time at which the newest of its running pods started.
    with_live_leases: BTreeMap<PathBuf, Time>,
    /// The files that a new pod depends on, where the runtime is known.
    of_pods: Option<Vec<PathBuf>>,
}

impl Runtime {
    pub fn of<'a>(
        scope: Scope<'_>,
        inventory: &Inventory,
        snapshots: impl Iterator<Item = &'a Snapshot<'a>>,
        choice: Option<&Choice>,
    ) -> Self {
        let by_name = (inventory.files.iter()).filter(|(path, text)| is_picked_by_name(path, text));
        let in_use = snapshots.filter_map(|snapshot| {
            Some((
                snapshot.network.config()?.file.clone(),
                newest_start(snapshot)?,
            ))
        });
        Self {
            // A file that cannot be loaded has a finding of its own. The next then matters too.
            chosen: match Choice::of(scope.conf_dir, false) {
                Choice::Made(chosen) => Some(chosen),
                Choice::Refused(..) | Choice::Unknown(_) => None,
            },
            by_name: by_name.map(|(path, _)| path.clone()).collect(),
            with_live_leases: in_use.collect(),
            of_pods: choice.map(|choice| match choice {
                Choice::Made(chosen) => vec![chosen.first.clone(), chosen.file.clone()],
                Choice::Refused(path, _) => vec![path.clone()],
                Choice::Unknown(_) => {
                    Vec::from_iter(inventory.files.first().map(|(path, _)| path.clone()))
                }
            }),
        }
    }

    /// Whether the file is known to serve none of Kubernetes's pods. Nobody is woken for its faults.
    pub fn is_of_no_pod(&self, file: &Path) -> bool {
        let is_loaded = |files: &Vec<PathBuf>| files.iter().any(|loaded| loaded == file);
        self.of_pods.as_ref().is_some_and(|files| !is_loaded(files))
            && (self.picks_by_name(file) || !self.with_live_leases.contains_key(file))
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

    /// Whether each pod that a kubelet admits takes one of the network's leases.
    pub fn has_kubelet_for(&self, snapshot: &Snapshot<'_>) -> bool {
        let network = snapshot.network;
        let is_for_pods = match network.config() {
            Some(config) => !self.picks_by_name(&config.file),
            None => !network.is_rootless && !is_nomads(network),
        };
        let mut entries = snapshot.entries.values();
        is_for_pods
            && (self.chosen.is_none() || self.has_chosen(snapshot))
            && (entries.any(|judged| judged.pod().is_some()) || Path::new(KUBELET_DIR).is_dir())
    }

    /// With no choice to go by, any file may be in use.
    fn may_load(&self, file: &Path) -> bool {
        self.chosen.is_none()
            || self.is_for_pods(file)
            || self.picks_by_name(file)
            || self.with_live_leases.contains_key(file)
    }

    pub fn uses(&self, snapshot: &Snapshot<'_>) -> bool {
        let mut configs = snapshot.network.configs.iter();
        newest_start(snapshot).is_some() || configs.any(|it| self.may_load(&it.file))
    }

    /// Whether a running pod has started since the file was last written.
    pub fn has_proved(&self, file: &Path) -> bool {
        let written = file.metadata().and_then(|metadata| metadata.modified());
        let times = self.with_live_leases.get(file).zip(written.ok());
        times.is_some_and(|(&started, written)| started > written.into())
    }

    /// For a fault that fails the file's ADDs.
    pub fn severity_in(&self, file: &Path) -> Severity {
        problem_if(self.may_load(file))
    }
}

/// Nomad keeps the config of its bridge in memory.
pub fn is_nomads(network: &Network) -> bool {
    network.location.network == "nomad" && network.configs.is_empty()
}

pub fn is_running(judged: &Judged) -> bool {
    judged.entry.is_owned_lease() && judged.verdict.state() == State::Live
}

fn newest_start(snapshot: &Snapshot<'_>) -> Option<Time> {
    let running = snapshot
        .entries
        .values()
        .filter(|judged| is_running(judged));
    running.map(|judged| snapshot.since(judged)).max()
}

fn is_picked_by_name(path: &Path, text: &str) -> bool {
    let is_podmans = |chain: &Chain<'_>| {
        let mut bridges = chain.plugins.iter().filter_map(|it| text_at(it, "bridge"));
        bridges.any(|it| it.starts_with("cni-podman"))
    };
    listing::is_nerdctls(path) || Chain::all_in(text).iter().flatten().any(is_podmans)
}
