//! The network that the runtime uses for pods.

use super::Question;
use crate::inventory::{Choice, Chosen, Network, PluginDirs};
use crate::report::Shortage;

pub enum PodNetwork<'a> {
    Found(&'a Network, Chosen),
    Broken {
        file_name: String,
        shortage: Shortage,
    },
    /// With the reason.
    None(String),
}

impl<'a> PodNetwork<'a> {
    pub fn find(question: &Question, networks: &'a [Network], dirs: &PluginDirs) -> Self {
        let conf_dir = question.conf_dir.as_deref();
        let choice = match question.runtime_name.as_deref() {
            None | Some("containerd") => Choice::of(conf_dir, true),
            Some(_) => Choice::by_plugins(conf_dir, dirs),
        };
        match choice {
            Choice::Made(chosen) => {
                let is_chosen =
                    |network: &&Network| network.configs.iter().any(|config| chosen.is(config));
                match networks.iter().find(is_chosen) {
                    Some(network) => Self::Found(network, chosen),
                    None => Self::None(format!(
                        "{} uses neither podlease nor host-local for pods",
                        chosen.file.display()
                    )),
                }
            }
            Choice::Refused(path, error) => Self::Broken {
                file_name: path.file_name().unwrap_or_default().display().to_string(),
                shortage: Shortage::invalid_config(format!("{}: {error}", path.display())),
            },
            Choice::Unknown(why) => Self::None(why),
        }
    }

    /// What made `network` the pod network, if it is.
    pub fn choice_of(&self, network: &Network) -> Option<&Chosen> {
        match self {
            Self::Found(found, chosen) if found.location == network.location => Some(chosen),
            _ => None,
        }
    }

    /// Whether it surely is. Its leases may then be taken for the kubelet's.
    pub fn is(&self, network: &Network) -> bool {
        (self.choice_of(network)).is_some_and(|chosen| chosen.doubt.is_none())
    }
}
