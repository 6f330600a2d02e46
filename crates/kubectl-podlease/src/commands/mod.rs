//! One module for each command, and what several of them need.

pub mod audit;
mod cluster_pools;
pub mod doctor;
pub mod gc;
pub mod history;
pub mod list;
mod obstacle;
mod records;
pub mod release;
mod returning;
mod rows;
pub mod status;
mod subject;
pub mod why;

use podlease_report::Finding;
use podlease_text::{Format, some_of, warn};

use crate::Outcome;
use crate::cluster::{Request, Selection};

/// The flags of the commands that ask any number of nodes.
#[derive(clap::Args)]
struct Common {
    #[command(flatten)]
    nodes: Selection,
    #[command(flatten)]
    network: NetworkFlag,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
struct NetworkFlag {
    /// Only this network
    #[arg(long, value_name = "NAME")]
    network: Option<String>,
}

impl NetworkFlag {
    fn admits(&self, network: &str) -> bool {
        self.network.as_ref().is_none_or(|wanted| wanted == network)
    }

    fn admits_finding(&self, finding: &Finding) -> bool {
        finding
            .network
            .as_ref()
            .is_none_or(|name| self.admits(name))
    }

    /// `nodes` are those whose reports have no pool that was asked about.
    fn warn_of_none(&self, nodes: &[&str]) -> Outcome {
        if nodes.is_empty() {
            return Outcome::Fine;
        }
        let (names, network) = (some_of(nodes, |node| node), self.network.as_deref());
        warn(format_args!(
            "{names}: the report has no readable network {}",
            network.unwrap_or("that uses podlease or host-local")
        ));
        Outcome::Incomplete
    }

    fn request(&self, command: &'static str) -> Request {
        Request::new(command).flag("network", &self.network)
    }
}
