//! The command line.

use std::env;
use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{anyhow, bail};
use clap::Parser;
use ureq::http::Uri;

use crate::daemon;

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
    #[arg(long, value_name = "FILE", default_value = "/run/podlease/pod-cidrs")]
    pub output: PathBuf,

    /// How often to read the Node
    #[arg(long, value_name = "DURATION", default_value = "10s")]
    #[arg(value_parser = daemon::parse_interval)]
    pub interval: Duration,

    /// Update the file once and exit
    #[arg(long, conflicts_with = "interval")]
    pub once: bool,

    /// The API server [default: from KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT]
    #[arg(long, value_name = "URL", value_parser = parse_server)]
    api_server: Option<String>,

    /// The bearer token, read again for every request
    #[arg(long, value_name = "FILE")]
    #[arg(default_value = "/var/run/secrets/kubernetes.io/serviceaccount/token")]
    pub token_file: PathBuf,

    /// The cluster's CA certificates, as PEM. No others are trusted
    #[arg(long, value_name = "FILE")]
    #[arg(default_value = "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt")]
    pub ca_file: PathBuf,
}

impl Options {
    /// The API server's URL, without a final slash.
    pub fn server(&self) -> anyhow::Result<String> {
        if let Some(url) = &self.api_server {
            return Ok(url.clone());
        }
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let Some(host) = variable("KUBERNETES_SERVICE_HOST") else {
            bail!("KUBERNETES_SERVICE_HOST is not set; outside a pod, give --api-server");
        };
        let port = variable("KUBERNETES_SERVICE_PORT").unwrap_or_else(|| "443".to_owned());
        let url = match host.parse::<Ipv6Addr>() {
            Ok(_) => format!("https://[{host}]:{port}"),
            Err(_) => format!("https://{host}:{port}"),
        };
        parse_server(&url).map_err(|problem| {
            anyhow!("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT give {url}: {problem}")
        })
    }
}

fn parse_server(url: &str) -> Result<String, String> {
    let uri: Uri = url.parse().map_err(|error| format!("not a URL: {error}"))?;
    let (Some("https"), Some(authority), None) = (uri.scheme_str(), uri.authority(), uri.query())
    else {
        return Err("must look like https://HOST:PORT".to_owned());
    };
    // Uri takes a port that it cannot read for no port at all, which would mean 443.
    if authority.port().is_none() && authority.as_str() != authority.host() {
        return Err("the port is not a number from 0 to 65535".to_owned());
    }
    Ok(url.trim_end_matches('/').to_owned())
}

fn parse_node_name(name: &str) -> Result<String, &'static str> {
    let letter_or_digit = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let allowed = |c| letter_or_digit(c) || c == '-' || c == '.';
    if name.starts_with(letter_or_digit) && name.chars().all(allowed) {
        Ok(name.to_owned())
    } else {
        Err("a node's name is made of lower-case letters, digits, '-' and '.'")
    }
}
