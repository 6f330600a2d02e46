//! The flags that say which networks a command is about.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueHint;

use super::Outcome;
use crate::inventory::{Inventory, Network, Scope, Snapshot};
use crate::text::{self, count};

#[derive(clap::Args)]
#[command(next_help_heading = "Networks")]
pub struct ScopeArgs {
    /// Look for lease directories only here [default: each config's dataDir, and /var/lib/cni/networks]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    data_dir: Option<PathBuf>,
    /// Look for CNI configs only here [default: /etc/cni/net.d, and k3s's]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    conf_dir: Option<PathBuf>,
    /// Only this network
    #[arg(long, value_name = "NAME")]
    network: Option<String>,
}

impl ScopeArgs {
    pub fn scope(&self) -> Scope<'_> {
        Scope {
            data_dir: self.data_dir.as_deref(),
            conf_dir: self.conf_dir.as_deref(),
            network: self.network.as_deref(),
        }
    }

    /// Finds the networks, and says on stderr what stood in the way.
    pub fn networks(&self) -> Result<Vec<Network>> {
        let inventory = Inventory::find(self.scope())?;
        for (path, cause) in &inventory.unreadable {
            text::warn(format_args!("passing over {}: {cause}", path.display()));
        }
        if let Some(error) = &inventory.unlisted {
            text::warn(format_args!("{error:#}"));
        }
        for config in inventory.networks.iter().flat_map(|it| &it.configs) {
            if let Err(error) = &config.network.ipam {
                text::warn(format_args!(
                    "{} is invalid: {error}",
                    config.file.display()
                ));
            }
        }
        if inventory.networks.is_empty() {
            text::warn(Inventory::NOTHING_FOUND);
        }
        Ok(inventory.networks)
    }
}

/// A snapshot of each network that can be read. Says on stderr why any other cannot.
pub fn snapshots(networks: &[Network], with_history: bool) -> (Vec<Snapshot<'_>>, Outcome) {
    let (mut snapshots, mut outcome) = (Vec::new(), Outcome::Fine);
    for (network, taken) in Snapshot::take_all(networks, with_history) {
        match taken {
            Ok(snapshot) => snapshots.push(snapshot),
            Err(error) => outcome = failed(network, &error),
        }
    }
    let with_store = snapshots.iter().find(|it| it.has_store);
    if let Some(closed @ 1..) = with_store.map(Snapshot::closed_namespaces) {
        text::warn(format_args!(
            "cannot enter {}, so a live lease may show as unknown; run as root on the node",
            count(closed, "network namespace")
        ));
    }
    (snapshots, outcome)
}

pub fn failed(network: &Network, error: &anyhow::Error) -> Outcome {
    text::warn(format_args!("network {}: {error:#}", network.name));
    Outcome::Incomplete
}
