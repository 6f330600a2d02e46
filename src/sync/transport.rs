//! Authenticated HTTPS requests to the API server.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use ureq::http::Response;
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use ureq::{Agent, Body};

use crate::text;

/// Short, since packets to a service address are dropped until kube-proxy has started.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A little over the API server's own limit for a request.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(65);

pub struct Transport {
    server: String,
    token_file: PathBuf,
    ca_file: PathBuf,
    /// The agent holds the open connection, so it is kept while the CA file's text stays the same.
    trusting: Option<(String, Agent)>,
}

impl Transport {
    pub fn new(server: String, token_file: PathBuf, ca_file: PathBuf) -> Self {
        Self {
            server,
            token_file,
            ca_file,
            trusting: None,
        }
    }

    /// Sends a GET and returns the answer, whatever its status.
    pub fn get(&mut self, path: &str, query: &[(&str, &str)]) -> anyhow::Result<Response<Body>> {
        let token = self.token()?;
        let url = format!("{}{path}", self.server);
        self.agent()?
            .get(url)
            .query_pairs(query.iter().copied())
            .header("Authorization", format!("Bearer {token}"))
            .call()
            .with_context(|| format!("cannot reach {}", self.server))
    }

    fn token(&self) -> anyhow::Result<String> {
        let text = read(&self.token_file)?;
        let token = text.trim();
        ensure!(
            !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "{} does not hold a token",
            self.token_file.display()
        );
        Ok(token.to_owned())
    }

    fn agent(&mut self) -> anyhow::Result<&Agent> {
        let pem = read(&self.ca_file)?;
        let agent = match self.trusting.take() {
            Some((trusted, agent)) if trusted == pem => agent,
            _ => agent_trusting(&pem)
                .with_context(|| format!("cannot use {}", self.ca_file.display()))?,
        };
        Ok(&self.trusting.insert((pem, agent)).1)
    }
}

fn read(path: &Path) -> anyhow::Result<String> {
    text::read_file(path, text::MAX_NAMED_FILE)
        .with_context(|| format!("cannot read {}", path.display()))
}

fn agent_trusting(pem: &str) -> anyhow::Result<Agent> {
    let mut roots = Vec::new();
    for item in ureq::tls::parse_pem(pem.as_bytes()) {
        if let PemItem::Certificate(certificate) = item? {
            roots.push(certificate);
        }
    }
    ensure!(!roots.is_empty(), "it holds no PEM certificate");
    // rustls prefers aws-lc for its post-quantum key exchange, but that is a large C build for
    // everyone who wants only the plugin. After the first time this call fails, harmlessly.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let tls = TlsConfig::builder().root_certs(RootCerts::new_with_certs(&roots));
    let config = Agent::config_builder()
        .tls_config(tls.build())
        // Proxy variables are injected into pods for the sake of the internet, and usually exempt
        // the API server by a CIDR in NO_PROXY, which ureq does not understand.
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .accept("application/json")
        .user_agent(concat!("podlease-sync/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(Some(REQUEST_TIMEOUT));
    Ok(config.build().new_agent())
}
