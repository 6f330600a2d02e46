//! Authenticated requests to the API server.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use http::header::{ACCEPT, AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Request, Response, StatusCode};
use kube::client::Body;
use kube::config::KubeConfigOptions;
use kube::{Client, Config};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::task;

use crate::text;

/// Short, since packets to a service address are dropped until kube-proxy has started.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Longer than any request waits. It ends the thread that was decoding an abandoned answer.
const READ_TIMEOUT: Duration = Duration::from_secs(120);

pub enum Source {
    /// The kubelet replaces both files while the pod runs.
    Files {
        server: String,
        token_file: PathBuf,
        ca_file: PathBuf,
    },
    Kubeconfig,
}

pub struct Connection {
    source: Source,
    program: &'static str,
    open: RefCell<Option<Open>>,
}

#[derive(Clone)]
struct Open {
    client: Client,
    server: String,
    /// The text of the CA file, if there is one.
    trusted: Option<String>,
}

impl Connection {
    pub fn new(source: Source, program: &'static str) -> Self {
        // rustls prefers aws-lc for its post-quantum key exchange, but that is a large C build.
        #[allow(deprecated)]
        let _ = rustls::crypto::ring::default_provider().install_default();
        Self {
            source,
            program,
            open: RefCell::new(None),
        }
    }

    /// Gives the answer, whatever its status.
    pub async fn send(&self, mut request: Request<Vec<u8>>) -> Result<Response<Body>> {
        let headers = request.headers_mut();
        let agent = format!("{}/{}", self.program, env!("CARGO_PKG_VERSION"));
        headers.insert(USER_AGENT, agent.try_into()?);
        headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        if let Source::Files { token_file, .. } = &self.source {
            headers.insert(AUTHORIZATION, bearer(token_file)?);
        }
        let Open { client, server, .. } = self.open().await?;
        let sent = client.send(request.map(Body::from)).await;
        if !sent
            .as_ref()
            .is_ok_and(|it| it.status() != StatusCode::UNAUTHORIZED)
        {
            // The kubeconfig may have been renewed.
            self.open.take();
        }
        // The errors around the cause only repeat each other.
        sent.map_err(|error| anyhow!("cannot reach {server}: {}", anyhow!(error).root_cause()))
    }

    async fn open(&self) -> Result<Open> {
        let trusted = match &self.source {
            Source::Files { ca_file, .. } => Some(read(ca_file)?),
            Source::Kubeconfig => None,
        };
        if let Some(open) = self
            .open
            .borrow()
            .clone()
            .filter(|it| it.trusted == trusted)
        {
            return Ok(open);
        }
        let (config, origin) = match &self.source {
            Source::Files {
                server, ca_file, ..
            } => (
                trusting(server, trusted.as_deref().unwrap_or_default()),
                ca_file.display().to_string(),
            ),
            Source::Kubeconfig => (kubeconfig().await, "KUBECONFIG".to_owned()),
        };
        // That may run a kubeconfig's credential plugin, and wait for it.
        let open = task::spawn_blocking(|| Open::new(config?, trusted)).await?;
        let open = open.with_context(|| format!("cannot use {origin}"))?;
        self.open.replace(Some(open.clone()));
        Ok(open)
    }
}

impl Open {
    fn new(mut config: Config, trusted: Option<String>) -> Result<Self> {
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.read_timeout = Some(READ_TIMEOUT);
        // The callers back off, and say why.
        config.default_retry = false;
        // Proxy variables are set for the sake of the internet, and usually exempt the API server by
        // a CIDR in NO_PROXY, which kube does not read.
        config.proxy_url = None;
        Ok(Self {
            server: config
                .cluster_url
                .to_string()
                .trim_end_matches('/')
                .to_owned(),
            client: Client::try_from(config)?,
            trusted,
        })
    }
}

fn trusting(server: &str, pem: &str) -> Result<Config> {
    let roots = CertificateDer::pem_slice_iter(pem.as_bytes()).map(|it| it.map(|der| der.to_vec()));
    let roots: Vec<_> = roots.collect::<Result<_, _>>()?;
    ensure!(!roots.is_empty(), "it holds no PEM certificate");
    let mut config = Config::new(server.parse()?);
    config.root_cert = Some(roots);
    Ok(config)
}

async fn kubeconfig() -> Result<Config> {
    let config = Config::from_kubeconfig(&KubeConfigOptions::default()).await;
    // A parser's error goes on to quote the file, which holds secrets.
    config.map_err(|error| anyhow!("{}", error.to_string().lines().next().unwrap_or_default()))
}

fn bearer(token_file: &Path) -> Result<HeaderValue> {
    let text = read(token_file)?;
    let token = text.trim();
    ensure!(
        !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "{} does not hold a token",
        token_file.display()
    );
    let mut value = HeaderValue::try_from(format!("Bearer {token}"))?;
    value.set_sensitive(true);
    Ok(value)
}

fn read(path: &Path) -> Result<String> {
    text::read_file(path, text::MAX_NAMED_FILE)
        .with_context(|| format!("cannot read {}", path.display()))
}
