//! The flags that say how to reach the API server.

use std::env;
use std::net::Ipv6Addr;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use http::Uri;

use super::Api;
use super::connection::{self, Source};

#[derive(clap::Args)]
#[command(next_help_heading = "Kubernetes")]
pub struct ApiOptions {
    /// The API server [default: from KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT, or else KUBECONFIG]
    #[arg(long, value_name = "URL", value_parser = parse_server)]
    api_server: Option<String>,

    /// The bearer token, read again for every request
    #[arg(long, value_name = "FILE")]
    #[arg(default_value = "/var/run/secrets/kubernetes.io/serviceaccount/token")]
    token_file: PathBuf,

    /// The cluster's CA certificates, as PEM. No others are trusted
    #[arg(long, value_name = "FILE")]
    #[arg(default_value = "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt")]
    ca_file: PathBuf,
}

impl ApiOptions {
    pub const NO_SERVER: &str =
        "KUBERNETES_SERVICE_HOST is not set; outside a pod, set KUBECONFIG or give --api-server";

    /// `None` if nothing names a server. `program` is the name by which that logs the requests.
    pub fn api(&self, program: &'static str) -> Result<Option<Api>> {
        let source = match self.server()? {
            Some(server) => Source::Files {
                server,
                token_file: self.token_file.clone(),
                ca_file: self.ca_file.clone(),
            },
            None if variable("KUBECONFIG").is_some() => Source::Kubeconfig,
            None => return Ok(None),
        };
        Ok(Some(Api::new(connection::client(source, program))))
    }

    /// The API server's URL, without a final slash.
    fn server(&self) -> Result<Option<String>> {
        let (None, Some(host)) = (&self.api_server, variable("KUBERNETES_SERVICE_HOST")) else {
            return Ok(self.api_server.clone());
        };
        let port = variable("KUBERNETES_SERVICE_PORT").unwrap_or_else(|| "443".to_owned());
        let url = match host.parse::<Ipv6Addr>() {
            Ok(_) => format!("https://[{host}]:{port}"),
            Err(_) => format!("https://{host}:{port}"),
        };
        parse_server(&url).map(Some).map_err(|problem| {
            anyhow!("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT give {url}: {problem}")
        })
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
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

pub fn parse_node_name(name: &str) -> Result<String, &'static str> {
    let letter_or_digit = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let allowed = |c| letter_or_digit(c) || c == '-' || c == '.';
    if name.starts_with(letter_or_digit) && name.chars().all(allowed) {
        Ok(name.to_owned())
    } else {
        Err("a node's name is made of lower-case letters, digits, '-' and '.'")
    }
}
