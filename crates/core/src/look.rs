//! What the agent asks of a look at the node, and what it gets back. `podlease` takes each look as
//! the agent's child, and the two exchange JSON on its standard streams.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use podlease_report::{Claim, ClaimRange, Condition, Metrics, NodeReport};
use serde::{Deserialize, Serialize};

use crate::claims::{Claimant, Machine};
use crate::facts::Reclaims;

/// What makes `podlease` take a look.
pub const ARGUMENT: &str = "--internal-look";

/// What makes `podlease-agent` print the runtime's [`ListedSandboxes`], for a command.
pub const LIST_ARGUMENT: &str = "--list-sandboxes";

#[derive(Default, Serialize, Deserialize)]
pub struct Question {
    pub node_name: String,
    pub conf_dir: Option<PathBuf>,
    pub bin_dir: PathBuf,
    pub grace: Duration,
    pub may_free: bool,
    pub runtime_name: Option<String>,
    pub runtime_dirs: Option<RuntimeDirs>,
    pub listing: Option<ListedSandboxes>,
    /// `None` unless the agent serves claims.
    pub claims: Option<OwnClaims>,
}

#[derive(Serialize, Deserialize)]
pub struct OwnClaims {
    pub machine: Machine,
    /// Those that this machine has made, and that no reboot has ended.
    pub current: Vec<Claim>,
    /// The addresses that are leased here and claimed by another, as the agent has found.
    pub conflicts: Vec<Conflict>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Conflict {
    pub network: String,
    pub address: IpAddr,
    /// Who has the lease, and who else has the address.
    pub holders: [String; 2],
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (address, [own, other]) = (self.address, &self.holders);
        write!(
            f,
            "{address} is leased to {own}, but is also held by {other}"
        )
    }
}

/// A lease that should have a claim, and has none that is as new.
#[derive(Serialize, Deserialize)]
pub struct Unclaimed {
    pub claimant: Claimant,
    pub address: IpAddr,
    pub range: Option<ClaimRange>,
    pub is_live: bool,
}

/// Where the runtime says that it looks on the node.
#[derive(Clone, Serialize, Deserialize)]
pub struct RuntimeDirs {
    pub plugins: Vec<PathBuf>,
    pub configs: PathBuf,
}

/// A directory that the runtime uses, where the agent was given another.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub enum WrongDirectory {
    #[error("the runtime runs the plugins in {0}; set the chart's binDir or preset to match")]
    Plugins(PathBuf),
    #[error("the runtime reads the configs in {0}; set the chart's confDir or preset to match")]
    Configs(PathBuf),
}

#[derive(Serialize, Deserialize)]
pub struct ListedSandboxes {
    /// The node's uptime before the call, since a sandbox that was made during it may be missing.
    pub asked: Duration,
    pub sandboxes: Vec<String>,
    pub names_own_pod: bool,
    pub is_of_docker: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub condition: Condition,
    pub metrics: Metrics,
    pub node_report: NodeReport,
    /// The new events, as lines for stdout.
    pub history: String,
    /// Whether the histories have more events than one report takes.
    pub has_more_history: bool,
    pub reclaims: Reclaims,
    /// The node's uptime from which another look would have more to free.
    pub next_sweep: Option<Duration>,
    /// Why the leases speak against the runtime's list.
    pub doubt: Option<String>,
    pub wrong_directory: Option<WrongDirectory>,
    pub unclaimed: Vec<Unclaimed>,
    /// The claims of an earlier boot whose leases are gone.
    pub outlived: Vec<Claim>,
    /// For the log.
    pub remarks: Vec<String>,
}

/// The mount point of a directory that is no longer the node's.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error(
    "the directory at {0} was deleted or renamed on the node; stopping, so that a new container gets the node's"
)]
pub struct LostMount(pub String);
