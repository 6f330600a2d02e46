//! Authenticated requests to the API server.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use http::header::{ACCEPT, AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Request, Response, StatusCode};
use kube::client::Body;
use kube::config::Kubeconfig;
use kube::{Client, Config};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::sync::Mutex;
use tokio::{task, time};
use tower::BoxError;

use super::Rejection;
use crate::text;

/// Short, since packets to a service address are dropped until kube-proxy has started.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A little over the API server's own limit for a request.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(65);

/// The server ends each watch after so long. It sends no bookmark while nothing changes.
pub(super) const WATCH_SECONDS: u32 = 80;

/// A watch that is silent for longer has been cut off.
const READ_TIMEOUT: Duration = Duration::from_secs(90);

pub enum Source {
    /// The kubelet replaces both files while the pod runs.
    Files {
        server: String,
        token_file: PathBuf,
        ca_file: PathBuf,
    },
    Kubeconfig,
}

/// A client that reads its credentials again for each request, where kube's own would keep them for
/// a minute. It fails with a [`Rejection`] unless the answer is a success.
pub fn client(source: Source, program: &'static str) -> Client {
    // rustls prefers aws-lc for its post-quantum key exchange, but that is a large C build.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let connection = Arc::new(Connection {
        source,
        program,
        open: Mutex::new(None),
    });
    let send = move |request| {
        let connection = connection.clone();
        async move {
            let sent = connection.send(request).await;
            let response = sent.map_err(|error| format!("{error:#}"))?;
            match response.status().is_success() {
                true => Ok(response),
                false => Err(BoxError::from(Rejection::read(response).await)),
            }
        }
    };
    Client::new(tower::service_fn(send), "default")
}

struct Connection {
    source: Source,
    program: &'static str,
    open: Mutex<Option<Open>>,
}

#[derive(Clone)]
struct Open {
    client: Client,
    server: String,
    /// The text of the CA file, if there is one.
    trusted: Option<String>,
}

impl Connection {
    /// Gives the answer, whatever its status.
    async fn send(&self, mut request: Request<Body>) -> Result<Response<Body>> {
        let headers = request.headers_mut();
        let agent = format!("{}/{}", self.program, env!("CARGO_PKG_VERSION"));
        headers.insert(USER_AGENT, agent.try_into()?);
        (headers.entry(ACCEPT)).or_insert(HeaderValue::from_static("application/json"));
        if let Source::Files { token_file, .. } = &self.source {
            headers.insert(AUTHORIZATION, bearer(token_file)?);
        }
        let Open { client, server, .. } = self.open().await?;
        let sent = time::timeout(ANSWER_TIMEOUT, client.send(request)).await;
        if !matches!(&sent, Ok(Ok(response)) if response.status() != StatusCode::UNAUTHORIZED) {
            // The kubeconfig may have been renewed.
            self.open.lock().await.take();
        }
        let sent = sent.ok().context("the server did not answer in time")?;
        // The errors around the cause only repeat each other.
        sent.map_err(|error| anyhow!("cannot reach {server}: {}", anyhow!(error).root_cause()))
    }

    async fn open(&self) -> Result<Open> {
        let trusted = match &self.source {
            Source::Files { ca_file, .. } => Some(read(ca_file)?),
            Source::Kubeconfig => None,
        };
        let known = self.open.lock().await.clone();
        if let Some(open) = known.filter(|open| open.trusted == trusted) {
            return Ok(open);
        }
        let (config, origin) = match &self.source {
            Source::Files {
                server, ca_file, ..
            } => (
                trusting(server, trusted.as_deref().unwrap_or_default()),
                ca_file.display().to_string(),
            ),
            Source::Kubeconfig => (kubeconfig(), "KUBECONFIG".to_owned()),
        };
        // That may run a kubeconfig's credential plugin, and wait for it.
        let open = task::spawn_blocking(|| Open::new(config?, trusted)).await?;
        let open = open.with_context(|| format!("cannot use {origin}"))?;
        *self.open.lock().await = Some(open.clone());
        Ok(open)
    }
}

impl Open {
    fn new(mut config: Config, trusted: Option<String>) -> Result<Self> {
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.read_timeout = Some(READ_TIMEOUT);
        // The callers back off, and say why.
        config.default_retry = false;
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
    let roots =
        CertificateDer::pem_slice_iter(pem.as_bytes()).map(|root| root.map(|der| der.to_vec()));
    let roots: Vec<_> = roots.collect::<Result<_, _>>()?;
    ensure!(!roots.is_empty(), "it holds no PEM certificate");
    let mut config = Config::new(server.parse()?);
    config.root_cert = Some(roots);
    Ok(config)
}

fn kubeconfig() -> Result<Config> {
    // A parser's error goes on to quote the file, which holds secrets.
    let first_line = |error: kube::config::KubeconfigError| {
        anyhow!("{}", error.to_string().lines().next().unwrap_or_default())
    };
    let file = Kubeconfig::read().map_err(first_line)?;
    let names_proxy = proxy_url(&file).is_some_and(|url| !url.is_empty());
    let mut config = Config::try_from(file).map_err(first_line)?;
    // kube falls back on HTTPS_PROXY. That is set for the sake of the internet, and usually exempts
    // the API server by a CIDR in NO_PROXY, which kube does not read.
    config.proxy_url.take_if(|_| !names_proxy);
    Ok(config)
}

fn proxy_url(file: &Kubeconfig) -> Option<&str> {
    let current = file.current_context.as_ref()?;
    let context = file.contexts.iter().find(|entry| entry.name == *current)?;
    let name = &context.context.as_ref()?.cluster;
    let cluster = file.clusters.iter().find(|entry| entry.name == *name)?;
    cluster.cluster.as_ref()?.proxy_url.as_deref()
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
