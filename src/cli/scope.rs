//! The flags that say which networks a command is about.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueHint;

use super::Outcome;
use crate::inventory::{Inventory, Network, Scope, Snapshot};
use crate::ipam::{Review, Tenant, Verdict};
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
            text::log(format_args!("passing over {}: {cause}", path.display()));
        }
        for config in inventory.networks.iter().flat_map(|it| &it.configs) {
            if let Err(error) = &config.network.ipam {
                text::log(format_args!(
                    "{} is invalid: {error}",
                    config.file.display()
                ));
            }
        }
        if inventory.networks.is_empty() {
            text::log(Inventory::NOTHING_FOUND);
        }
        Ok(inventory.networks)
    }
}

/// Does `work` for each network, on past any for which it fails.
pub fn for_each<'a, T>(
    networks: &'a [Network],
    mut work: impl FnMut(&'a Network) -> Result<T>,
) -> (Vec<T>, Outcome) {
    let (mut results, mut outcome) = (Vec::new(), Outcome::Fine);
    for network in networks {
        match work(network) {
            Ok(result) => results.push(result),
            Err(error) => {
                text::log(format_args!("network {}: {error:#}", network.name));
                outcome = Outcome::Incomplete;
            }
        }
    }
    (results, outcome)
}

pub fn snapshots(networks: &[Network]) -> (Vec<Snapshot<'_>>, Outcome) {
    let (snapshots, outcome) = for_each(networks, Snapshot::take);
    warn_if_kept_out(snapshots.iter().filter_map(|it| it.review.as_ref()));
    (snapshots, outcome)
}

pub fn warn_if_kept_out<'a>(reviews: impl Iterator<Item = &'a Review>) {
    let closed = reviews.map(|review| review.survey.closed_namespaces());
    if let Some(closed @ 1..) = closed.max() {
        text::log(format_args!(
            "cannot enter {}, so a live lease may show as unknown; run as root on the node",
            count(closed, "network namespace")
        ));
    }
}

/// Whether the lease may show as unknown only because this process was kept out of its namespace.
/// For one of host-local's, an address that is up is the only sign of life.
pub fn may_be_live_unseen(review: &Review, tenant: &Tenant) -> bool {
    tenant.verdict == Verdict::TakenOver && review.survey.closed_namespaces() > 0
}
