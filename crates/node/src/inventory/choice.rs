//! The config that a Kubernetes runtime uses for pods: the first of its files, or the one to which
//! Multus hands pods on.

use std::path::{Path, PathBuf};

use super::plugin_fault::PluginFault;
use super::{ConfigEntry, PluginDirs};
use crate::cni::{Code, Error};
use crate::config::file::{self, Chain, Needs};
use crate::config::listing;
use crate::report::Fault;

pub enum Choice {
    Made(Chosen),
    /// The runtime cannot load this file, and tries no other.
    Refused(PathBuf, Error),
    /// With the reason.
    Unknown(String),
}

pub struct Chosen {
    /// The file that the runtime loads. It is Multus's if it is not `file`.
    pub first: PathBuf,
    pub file: PathBuf,
    delegate: Option<usize>,
    /// The plugins of `first`.
    needs: Needs,
    /// What is wrong with an earlier file, if the runtime may yet find its plugins and use it.
    pub doubt: Option<Fault>,
    /// The first file that the runtime passes over. It may be one that is only being written.
    pub passed_over: Option<PathBuf>,
}

impl Chosen {
    pub fn is(&self, config: &ConfigEntry) -> bool {
        let network = &config.network;
        config.file == self.file && network.delegate == self.delegate && !network.is_helper
    }

    /// Whether the choice is firm enough for a lease there to be taken for the kubelet's. A file
    /// that is missing for a moment must not make podman's network the pods'.
    pub fn is_firm(&self) -> bool {
        self.passed_over.is_none() && !self.needs.is_podmans && !listing::is_nerdctls(&self.file)
    }

    /// Why the runtime could not run the Multus that is in front of the file.
    pub fn fault_in_front(&self, dirs: &PluginDirs) -> Option<PluginFault> {
        (self.first != self.file).then(|| PluginFault::among(&self.needs, &self.first, dirs))?
    }
}

impl Choice {
    /// That of the runtime which gives this name through the CRI, or else containerd's.
    pub fn under(runtime: Option<&str>, conf_dir: Option<&Path>, dirs: &PluginDirs) -> Self {
        match runtime {
            None | Some("containerd") => Self::of(conf_dir, true),
            Some(_) => Self::by_plugins(conf_dir, dirs),
        }
    }

    /// containerd `stops_at_fault`. CRI-O and cri-dockerd go on to the next file.
    pub fn of(conf_dir: Option<&Path>, stops_at_fault: bool) -> Self {
        Self::among(conf_dir, stops_at_fault, None)
    }

    /// CRI-O and cri-dockerd also pass over a file if one of its plugins is missing or lacks its
    /// version. They do not look for IPAM plugins. If that leaves no file, the first shows why.
    fn by_plugins(conf_dir: Option<&Path>, dirs: &PluginDirs) -> Self {
        match Self::among(conf_dir, false, Some(dirs)) {
            Self::Unknown(_) => Self::of(conf_dir, false),
            choice => choice,
        }
    }

    fn among(conf_dir: Option<&Path>, stops_at_fault: bool, dirs: Option<&PluginDirs>) -> Self {
        let dir = conf_dir.unwrap_or_else(|| usual_conf_dir());
        let files = match listing::files(dir) {
            Ok(files) => files,
            Err(error) => return Self::Unknown(format!("{error:#}")),
        };
        // Multus's file, and the network that it names.
        let mut in_front: Option<(&PathBuf, Option<String>)> = None;
        let (mut needs, mut doubt, mut passed_over) = (Needs::default(), None, None);
        for path in &files {
            let text = file::read_text(path);
            let chains = text.as_ref().map_err(Error::clone);
            let chains = chains.and_then(|text| loaded(path, text));
            let wanted = in_front.as_ref().and_then(|it| it.1.as_deref());
            if wanted.is_some_and(|it| !is_named(it, path, chains.as_deref().unwrap_or_default())) {
                continue;
            }
            // Multus does not check the file to which it hands on.
            if let (None, Ok([own, ..])) = (&in_front, chains.as_deref()) {
                needs = Needs::of(own);
                if let Some(found) = dirs.and_then(|dirs| PluginFault::among(&needs, path, dirs)) {
                    doubt = doubt.or((!found.is_sure).then_some(found.fault));
                    passed_over.get_or_insert_with(|| path.clone());
                    continue;
                }
            }
            let delegate = match chains.as_deref() {
                // It may be a link to where a container cannot see.
                Err(error) if error.code == Code::Io => {
                    return Self::Unknown(format!("cannot read {}: {error}", path.display()));
                }
                Err(error) if stops_at_fault => return Self::Refused(path.clone(), error.clone()),
                Err(_) | Ok([]) => {
                    passed_over.get_or_insert_with(|| path.clone());
                    continue;
                }
                Ok([own]) if own.multus().is_some() => {
                    in_front.get_or_insert((path, own.cluster_network().map(String::from)));
                    continue;
                }
                Ok([_]) => None,
                Ok([_, ..]) => Some(0),
            };
            return Self::Made(Chosen {
                first: in_front.map_or(path, |it| it.0).clone(),
                file: path.clone(),
                delegate,
                needs,
                doubt,
                passed_over,
            });
        }
        Self::Unknown(match in_front {
            Some((path, Some(wanted))) => format!(
                "{} hands pods on to {wanted}, which is not in its directory",
                path.display()
            ),
            _ => format!("{} has no CNI config for pods", dir.display()),
        })
    }
}

fn loaded<'a>(path: &Path, text: &'a str) -> Result<Vec<Chain<'a>>, Error> {
    let chains = Chain::all_in(text)?;
    let misnamed = chains.first().and_then(|it| file::misnamed(path, it));
    if let Some(fault) = misnamed {
        return Err(Error::new(Code::InvalidConfig, fault.to_string()));
    }
    file::parse(text)?;
    Ok(chains)
}

/// Multus's daemon has the directory at a path of its own, so only a file's name is compared.
fn is_named(cluster_network: &str, path: &Path, chains: &[Chain<'_>]) -> bool {
    match cluster_network.starts_with('/') {
        true => Path::new(cluster_network).file_name() == path.file_name(),
        false => {
            (chains.first()).is_some_and(|it| it.name.as_deref().ok() == Some(cluster_network))
        }
    }
}

/// On a node of k3s, whatever is in the usual directory is another runtime's.
pub fn usual_conf_dir() -> &'static Path {
    let k3s = Path::new(file::K3S_CONF_DIR);
    match listing::files(k3s) {
        Ok(files) if !files.is_empty() => k3s,
        _ => Path::new(file::DEFAULT_CONF_DIR),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::inventory::{Inventory, Scope};

    fn network(name: &str, ipam: &str) -> Value {
        json!({"name": name, "type": "ptp", "ipam": {"type": ipam, "subnet": "10.0.0.0/24"}})
    }

    /// The pods' network, where `first` sorts before the files of the networks `a` and `b`.
    fn chosen(first: Value, stops_at_fault: bool) -> Option<String> {
        let dir = tempfile::tempdir().unwrap();
        let [a, b] = ["a", "b"].map(|name| network(name, "podlease"));
        for (file, config) in [("0.conf", first), ("a.conf", a), ("b.conf", b)] {
            std::fs::write(dir.path().join(file), config.to_string()).unwrap();
        }
        let Choice::Made(chosen) = Choice::of(Some(dir.path()), stops_at_fault) else {
            return None;
        };
        let scope = Scope {
            conf_dir: Some(dir.path()),
            data_dir: Some(dir.path()),
            network: None,
        };
        let mut networks = Inventory::find(scope).unwrap().networks;
        networks.retain(|it| it.configs.iter().any(|it| chosen.is(it)));
        assert!(networks.len() < 2);
        networks.pop().map(|it| it.name)
    }

    #[test]
    fn a_secondary_network_of_multus_is_never_taken_for_the_pods() {
        let (ours, foreign) = (network("z", "podlease"), network("y", "calico-ipam"));
        let side = network("b", "podlease");
        for (key, value, expected) in [
            ("logLevel", json!("debug"), Some("a")),
            ("delegates", json!([ours, side]), Some("z")),
            ("delegates", json!([foreign, side]), None),
            (
                "clusterNetwork",
                json!("/host/etc/cni/net.d/b.conf"),
                Some("b"),
            ),
            ("clusterNetwork", json!("b"), Some("b")),
            ("clusterNetwork", json!("kept-in-the-api"), None),
        ] {
            let multus = json!({"name": "multus", "type": "multus", key: value});
            assert_eq!(chosen(multus, true).as_deref(), expected, "{key} {value}");
        }
    }

    #[test]
    fn a_helpers_range_is_not_the_pods_but_a_later_bridges_is() {
        for (first, second, expected) in [
            ("aws-cni", "egress-cni", None),
            ("loopback", "exotic", Some("z")),
            ("exotic", "bridge", Some("z")),
        ] {
            let mut caller = network("z", "host-local");
            caller["type"] = second.into();
            let list = json!({"name": "z", "plugins": [{"type": first}, caller]});
            let multus = json!({"name": "multus", "type": "multus", "delegates": [list]});
            assert_eq!(chosen(multus, true).as_deref(), expected, "{second}");
        }
    }

    #[test]
    fn a_list_in_a_conf_stops_containerd_and_is_passed_over_by_others() {
        let list = json!({"name": "z", "plugins": [network("z", "podlease")]});
        assert_eq!(chosen(list.clone(), true), None);
        assert_eq!(chosen(list, false).as_deref(), Some("a"));
    }
}
