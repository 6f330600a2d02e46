//! The two Kubernetes calls that are needed: get a Node, and list the Nodes.

use std::io::BufReader;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::Body;
use ureq::http::{Response, StatusCode, header};

use super::backoff::{Backoff, Throttled};
use super::node::Node;
use super::transport::Transport;

const NODES: &str = "/api/v1/nodes";
const PAGE_SIZE: &str = "500";

/// How often one page is asked for while the server is throttling. Starting the whole list again
/// instead would add to its load, and might never finish.
const PAGE_ATTEMPTS: usize = 5;

/// The most that is read of an error's body.
const MAX_STATUS: u64 = 64 << 10;

pub struct Api {
    transport: Transport,
}

#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    metadata: PageMetadata,
    items: Vec<Node>,
}

#[derive(Default, Deserialize)]
struct PageMetadata {
    #[serde(rename = "continue")]
    next: Option<String>,
}

/// The body of the API's errors. All empty when the answer came from something else.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    kind: String,
    reason: String,
    message: String,
    details: Option<StatusDetails>,
}

#[derive(Deserialize)]
struct StatusDetails {
    name: Option<String>,
}

impl Api {
    pub fn new(transport: Transport) -> Self {
        Self { transport }
    }

    /// `None` only when the API itself says that there is no such Node.
    pub fn node(&mut self, name: &str) -> anyhow::Result<Option<Node>> {
        let mut get = || {
            let mut response = self.transport.get(&format!("{NODES}/{name}"), &[])?;
            if response.status() == StatusCode::OK {
                let node: Node = decode(response)?;
                ensure!(node.name() == name, "the answer is for {}", node.name());
                return Ok(Some(node));
            }
            let status = Status::read(&mut response);
            if response.status() == StatusCode::NOT_FOUND && status.denies_existence_of(name) {
                return Ok(None);
            }
            Err(failure(&response, &status))
        };
        get().with_context(|| format!("cannot get node {name}"))
    }

    /// Shows every Node to `visit`, holding one page at a time. Any error, an expired continue
    /// token (410) among them, means that some Nodes were not seen.
    pub fn each_node(&mut self, mut visit: impl FnMut(Node)) -> anyhow::Result<()> {
        let mut token = None;
        loop {
            let page = self.page(token.as_deref()).context("cannot list nodes")?;
            page.items.into_iter().for_each(&mut visit);
            let Some(next) = page.metadata.next.filter(|next| !next.is_empty()) else {
                return Ok(());
            };
            ensure!(
                token.as_ref() != Some(&next),
                "cannot list nodes: the server repeats one page"
            );
            token = Some(next);
        }
    }

    fn page(&mut self, token: Option<&str>) -> anyhow::Result<Page> {
        let mut query = vec![("limit", PAGE_SIZE)];
        query.extend(token.map(|token| ("continue", token)));
        let mut backoff = Backoff::starting_at(Duration::from_millis(250));
        let mut attempts = 1;
        loop {
            let mut response = self.transport.get(NODES, &query)?;
            if response.status() == StatusCode::OK {
                return decode(response);
            }
            let status = Status::read(&mut response);
            let error = failure(&response, &status);
            if !error.is::<Throttled>() || attempts == PAGE_ATTEMPTS {
                return Err(error);
            }
            backoff.wait_after(&error);
            attempts += 1;
        }
    }
}

impl Status {
    fn read(response: &mut Response<Body>) -> Self {
        let body = response.body_mut().with_config().limit(MAX_STATUS);
        serde_json::from_reader(BufReader::new(body.reader())).unwrap_or_default()
    }

    /// A load balancer's 404 is no Status. The API server's 404 for a path that it does not serve
    /// is one, but its details name nothing.
    fn denies_existence_of(&self, name: &str) -> bool {
        let names_it = |details: &StatusDetails| details.name.as_deref() == Some(name);
        self.kind == "Status"
            && self.reason == "NotFound"
            && self.details.as_ref().is_none_or(names_it)
    }
}

/// Decodes as the bytes arrive, so that the bulk of each Node is never held.
fn decode<T: DeserializeOwned>(response: Response<Body>) -> anyhow::Result<T> {
    let body = BufReader::new(response.into_body().into_reader());
    serde_json::from_reader(body).context("the answer is not what Kubernetes sends")
}

fn failure(response: &Response<Body>, status: &Status) -> anyhow::Error {
    let code = response.status();
    let mut message = format!("the server answered {code}");
    if !status.message.is_empty() {
        message += &format!(" ({})", status.message);
    }
    message += match code {
        StatusCode::UNAUTHORIZED => "; the token has expired or is not from this cluster",
        StatusCode::FORBIDDEN => "; the service account must be allowed to get and list nodes",
        _ => "",
    };
    let header = response.headers().get(header::RETRY_AFTER);
    let seconds = header.and_then(|value| value.to_str().ok()?.parse().ok());
    match seconds.or((code == StatusCode::TOO_MANY_REQUESTS).then_some(1)) {
        Some(seconds) => {
            let retry_after = Duration::from_secs(seconds);
            anyhow!(Throttled { retry_after }).context(message)
        }
        None => anyhow!(message),
    }
}
