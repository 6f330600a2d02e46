//! The network that the runtime uses for pods.

use super::Question;
use crate::inventory::{Choice, Network};
use crate::report::Shortage;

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
        let runtime = question.runtime_name.as_deref();
        let stops_at_fault = runtime.is_none_or(|it| it == "containerd");
        match Choice::of(question.conf_dir.as_deref(), stops_at_fault) {
            Choice::Made(chosen) => {
                let is_chosen = |it: &&Network| it.configs.iter().any(|it| chosen.is(it));
                let file = chosen.file.display();
                networks.iter().find(is_chosen).map_or_else(
                    || {
                        Self::None(format!(
                            "{file} uses neither podlease nor host-local for pods"
                        ))
                    },
                    Self::Found,
                )
            }
            Choice::Refused(path, error) => Self::Broken {
                file_name: path.file_name().unwrap_or_default().display().to_string(),
                shortage: Shortage::invalid_config(format!("{}: {error}", path.display())),
            },
            Choice::Unknown(why) => Self::None(why),
        }
    }

    pub fn is(&self, network: &Network) -> bool {
        matches!(self, Self::Found(it) if it.location == network.location)
    }
}
