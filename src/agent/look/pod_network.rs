//! The network that the runtime uses for pods: the one in the first of its config files.

use std::path::{Path, PathBuf};

use super::Question;
use crate::cni::Code;
use crate::config::{file, listing};
use crate::inventory::{Network, Shortage};

pub enum PodNetwork<'a> {
    Found(&'a Network),
    Broken {
        file_name: String,
        shortage: Shortage,
    },
    /// With the reason.
    None(String),
}

impl<'a> PodNetwork<'a> {
    pub fn find(question: &Question, networks: &'a [Network]) -> Self {
        let dir = question.conf_dir.as_deref().unwrap_or_else(|| usual_dir());
        let files = match configs(dir) {
            Ok(files) => files,
            Err(error) => return Self::None(format!("{error:#}")),
        };
        // CRI-O and cri-dockerd go on to the next file.
        let stops_at_fault = question
            .runtime_name
            .as_deref()
            .is_none_or(|it| it == "containerd");
        for path in files {
            let is_in_file = |it: &&Network| it.config().is_some_and(|it| it.file == path);
            if let Some(network) = networks.iter().find(is_in_file) {
                return Self::Found(network);
            }
            let shown = path.display();
            match file::read(&path) {
                // It may be a link to where the agent's container cannot see.
                Err(error) if error.code == Code::Io => {
                    return Self::None(format!("cannot read {shown}: {error}"));
                }
                Err(error) if stops_at_fault => {
                    return Self::Broken {
                        file_name: path.file_name().unwrap_or_default().display().to_string(),
                        shortage: Shortage::invalid_config(format!("{shown}: {error}")),
                    };
                }
                Err(_) => {}
                // It hands pods on to the config that it was put in front of.
                Ok(_) if file::is_multus(&path) => {}
                Ok(_) => {
                    return Self::None(format!("{shown} uses neither podlease nor host-local"));
                }
            }
        }
        Self::None(format!("{} has no CNI config for pods", dir.display()))
    }

    pub fn is(&self, network: &Network) -> bool {
        matches!(self, Self::Found(it) if it.location == network.location)
    }
}

/// On a node of k3s, whatever is in the usual directory is another runtime's.
fn usual_dir() -> &'static Path {
    let k3s = Path::new(file::K3S_CONF_DIR);
    match configs(k3s) {
        Ok(files) if !files.is_empty() => k3s,
        _ => Path::new(file::DEFAULT_CONF_DIR),
    }
}

fn configs(dir: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = listing::configs(dir)?;
    files.retain(|it| !it.is_dir());
    Ok(files)
}
