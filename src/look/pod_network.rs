//! The network that the runtime uses for pods.

use crate::inventory::{Choice, Chosen, Network};
use crate::report::Shortage;

pub enum PodNetwork<'a> {
    Found(&'a Network, &'a Chosen),
    Broken {
        file_name: String,
        shortage: Shortage,
    },
    /// With the reason.
    None(String),
}

impl<'a> PodNetwork<'a> {
    pub fn find(choice: &'a Choice, networks: &'a [Network]) -> Self {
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
            Choice::Unknown(why) => Self::None(why.clone()),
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
        (self.choice_of(network)).is_some_and(Chosen::is_firm)
    }

    /// For the log, since fewer leases can then be freed.
    pub fn remark(&self) -> Option<String> {
        let Self::Found(network, chosen) = self else {
            return None;
        };
        Some(format!(
            "the runtime passes over {}, so no lease in network {} counts as the kubelet's \
             unless a note or a cached result says so; mend or remove that file",
            chosen.passed_over.as_ref()?.display(),
            network.name
        ))
    }
}
