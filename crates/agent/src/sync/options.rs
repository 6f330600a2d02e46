//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;

use crate::daemon;
use crate::kubernetes::{ApiOptions, parse_node_name};

const AFTER_HELP: &str = "\
Examples:
  podlease-sync                              in a pod, with NODE_NAME set
  podlease-sync --once --node-name worker-1 --api-server https://192.0.2.1:6443 \\
      --token-file token --ca-file ca.crt

Exit status with --once: 0 published, 1 no podCIDR to publish, 2 failed.";

/// Copies this node's podCIDRs from the Kubernetes API into podlease's podCIDRFile
#[derive(Parser)]
#[command(name = "podlease-sync", version, after_help = AFTER_HELP)]
pub struct Options {
    /// The name of this node's Node object
    #[arg(long, env = "NODE_NAME", value_name = "NAME", value_parser = parse_node_name)]
    pub node_name: String,

    /// The podCIDRFile to write
    #[arg(long, value_name = "FILE", default_value = crate::config::pod_cidrs::DEFAULT_FILE)]
    pub output: PathBuf,

    /// How often to check that the file is as it was written
    #[arg(long, value_name = "DURATION", default_value = "10s")]
    #[arg(value_parser = daemon::parse_interval)]
    pub interval: Duration,

    /// An agent will serve claims on this node, so make perNode networks wait for it
    #[arg(long)]
    pub expect_claims: bool,

    /// Update the file once and exit
    #[arg(long, conflicts_with = "interval")]
    pub once: bool,

    #[command(flatten)]
    pub api: ApiOptions,
}
