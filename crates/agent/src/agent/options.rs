//! The command line.

use std::fs;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::Parser;

use super::node::daemon_sets::DaemonSetName;
use crate::claims::controller::NodeGrace;
use crate::config::DEFAULT_BIN_DIR;
use crate::kubernetes::{ApiOptions, parse_node_name};

const AFTER_HELP: &str = "\
Examples:
  podlease-agent                             in a pod, with NODE_NAME and POD_UID set
  KUBECONFIG=admin.conf podlease-agent --observe

The history goes to standard output, as a line of JSON for each event, and the log to standard error.";

/// Frees the leases that the runtime has forgotten, and reports whether this node can start pods
#[derive(Parser)]
#[command(name = super::PROGRAM, version, after_help = AFTER_HELP)]
pub struct Options {
    /// The name of this node's Node object [default: the host's name]
    #[arg(long, env = "NODE_NAME", value_name = "NAME", value_parser = parse_node_name)]
    node_name: Option<String>,

    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "[IP]:PORT", default_value = ":9756", value_parser = parse_listen)]
    pub listen: Listen,

    /// The runtime's CNI configs [default: k3s's directory if it has any, or else /etc/cni/net.d]
    #[arg(long, value_name = "DIR")]
    pub conf_dir: Option<PathBuf>,

    /// The runtime's CNI plugins
    #[arg(long, value_name = "DIR", default_value = DEFAULT_BIN_DIR)]
    pub bin_dir: PathBuf,

    /// The runtime's CRI socket [default: containerd's, CRI-O's, k3s's, k0s's or cri-dockerd's]
    #[arg(long, env = "PODLEASE_RUNTIME_ENDPOINT", value_name = "SOCKET", value_parser = parse_endpoint)]
    pub runtime_endpoint: Option<PathBuf>,

    /// The uid of the agent's own pod. A list of sandboxes that omits it is not believed
    #[arg(long, env = "POD_UID", value_name = "UID")]
    pub pod_uid: Option<String>,

    /// Free no lease that is younger than this
    #[arg(
        long,
        env = "PODLEASE_GRACE",
        value_name = "DURATION",
        default_value = "10m"
    )]
    #[arg(value_parser = crate::text::duration::parse)]
    pub grace: Duration,

    /// Free nothing, and write nothing to this machine's disk
    #[arg(long)]
    pub observe: bool,

    /// Taint the node NoSchedule once it has had no addresses for two minutes
    #[arg(long)]
    pub taint: bool,

    /// Make and return the claims of cluster-wide pools and perNode ranges, even with --observe
    #[arg(long)]
    pub cluster_pools: bool,

    /// Look after no node, but return the claims of the cluster's dead nodes
    #[arg(long, conflicts_with_all = ["cluster_pools", "clear_nodes"])]
    pub claims_controller: bool,

    /// How long that waits once a Node is gone or has another boot id, or "never"
    #[arg(long, value_name = "DURATION", default_value = "10m")]
    pub node_grace: NodeGrace,

    /// The chart's mode, which is only shown in the NodeReport
    #[arg(long, value_name = "NAME")]
    pub mode: Option<String>,

    // For the commands in the agent's container.
    #[arg(long, hide = true)]
    pub list_sandboxes: bool,

    /// Be ready only once the runtime has answered, and the two directories are the ones that it uses
    #[arg(long)]
    pub check_setup: bool,

    /// A DaemonSet that runs agents; may be repeated. A shortage stays on the Node for the next agent
    #[arg(long, value_name = "NAMESPACE/NAME")]
    pub daemon_set: Vec<DaemonSetName>,

    /// Only take from every Node what the agents of those DaemonSets will not keep, and exit
    #[arg(long, requires = "daemon_set")]
    pub clear_nodes: bool,

    #[command(flatten)]
    pub api: ApiOptions,
}

impl Options {
    pub fn node_name(&self) -> Result<String> {
        if let Some(name) = &self.node_name {
            return Ok(name.clone());
        }
        // As the kubelet has it.
        let host = fs::read_to_string("/proc/sys/kernel/hostname").map_err(anyhow::Error::from);
        host.and_then(|it| parse_node_name(&it.trim().to_lowercase()).map_err(|why| anyhow!(why)))
            .context("the host's name will not do for the node's, so give --node-name")
    }
}

/// Addresses to try in turn.
#[derive(Clone, Debug, PartialEq)]
pub struct Listen(pub Vec<SocketAddr>);

/// Brackets suit either family, so that a manifest can put them around the node's address.
fn parse_listen(text: &str) -> Result<Listen, &'static str> {
    let form = "must look like :9756, 192.0.2.1:9756 or [2001:db8::1]:9756";
    let (host, port) = text.rsplit_once(':').ok_or(form)?;
    let port = port
        .parse()
        .or(Err("the port is not a number from 0 to 65535"))?;
    let bracketed = host.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
    let hosts = match (bracketed, host) {
        (Some(address), _) => vec![address.parse().or(Err(form))?],
        (None, "") => vec![Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into()],
        (None, "localhost") => vec![Ipv4Addr::LOCALHOST.into()],
        (None, address) => vec![address.parse::<Ipv4Addr>().or(Err(form))?.into()],
    };
    Ok(Listen(
        hosts
            .into_iter()
            .map(|it| SocketAddr::new(it, port))
            .collect(),
    ))
}

fn parse_endpoint(text: &str) -> Result<PathBuf, &'static str> {
    match text.strip_prefix("unix://").unwrap_or(text) {
        path if path.is_empty() || path.contains("://") => {
            Err("must be a socket's path, with or without unix://")
        }
        path => Ok(path.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_to_listen_on_may_have_brackets_in_either_family() {
        for (text, expected) in [
            (":1", "[::]:1 0.0.0.0:1"),
            ("192.0.2.1:1", "192.0.2.1:1"),
            ("[192.0.2.1]:1", "192.0.2.1:1"),
            ("[2001:db8::1]:1", "[2001:db8::1]:1"),
        ] {
            let expected = expected.split(' ').map(|it| it.parse().unwrap()).collect();
            assert_eq!(parse_listen(text), Ok(Listen(expected)));
        }
        for text in ["", "9756", "2001:db8::1:1", "[]:1", "node:1", ":65536"] {
            assert!(parse_listen(text).is_err(), "{text}");
        }
    }
}
