//! A stand-in for the API server's Nodes, and `podlease-sync` set up to call it as the node `me`.

use std::collections::BTreeMap;
use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::https::{Authority, Request, Response};
use crate::support::{Process, Program, Ran, podlease_bin};

const OWN_NODE: &str = "/api/v1/nodes/me";

/// May answer a request in the API's place.
type Interception = Box<dyn FnMut(&Request) -> Option<Response> + Send>;

pub struct Cluster {
    pub address: SocketAddr,
    scratch: TempDir,
    shared: Arc<(Mutex<State>, Condvar)>,
}

pub struct State {
    pub token: String,
    /// Each Node as JSON, by name.
    pub nodes: BTreeMap<String, String>,
    pub requests: Vec<Request>,
    interception: Interception,
}

impl Cluster {
    pub fn new() -> Self {
        Self::at(TcpListener::bind("127.0.0.1:0").unwrap(), "127.0.0.1")
    }

    pub fn at(listener: TcpListener, certified_name: &str) -> Self {
        let state = State {
            token: "first".into(),
            nodes: BTreeMap::new(),
            requests: Vec::new(),
            interception: Box::new(|_| None),
        };
        let shared = Arc::new((Mutex::new(state), Condvar::new()));
        let (authority, served) = (Authority::new(), shared.clone());
        let address = authority.serve(listener, certified_name, move |request| {
            let response = served.0.lock().unwrap().answer(request);
            served.1.notify_all();
            response
        });
        let cluster = Self {
            address,
            scratch: TempDir::new().unwrap(),
            shared,
        };
        cluster.write("ca.crt", authority.pem());
        cluster.write("token", "first");
        cluster
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.0.lock().unwrap()
    }

    /// Registers a Node that was created in this second of a minute.
    pub fn register(&self, name: &str, second: u8, cidrs: &[&str]) {
        let mut spec = json!({});
        if let Some(first) = cidrs.first() {
            spec = json!({"podCIDR": first, "podCIDRs": cidrs});
        }
        let node = node(name, second, spec).to_string();
        self.state().nodes.insert(name.into(), node);
    }

    pub fn delete(&self, name: &str) {
        self.state().nodes.remove(name).unwrap();
    }

    pub fn intercept(&self, answer: impl FnMut(&Request) -> Option<Response> + Send + 'static) {
        self.state().interception = Box::new(answer);
    }

    /// The requests so far for pages of the list.
    pub fn pages_asked(&self) -> Vec<Request> {
        let state = self.state();
        state
            .requests
            .iter()
            .filter(|r| is_list(r))
            .cloned()
            .collect()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Replaces a file in one step, as the kubelet does.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path("new"), content).unwrap();
        fs::rename(self.path("new"), self.path(name)).unwrap();
    }

    /// The content of the podCIDRFile, which is `cidrs`.
    #[track_caller]
    pub fn file(&self) -> String {
        fs::read_to_string(self.path("cidrs")).unwrap()
    }

    /// Asserts that the podCIDRFile is a single comment, with this in it.
    #[track_caller]
    pub fn withholds(&self, reason: &str) {
        let file = self.file();
        let only_a_comment = file.starts_with('#') && file.lines().count() == 1;
        assert!(only_a_comment && file.contains(reason), "{file:?}");
    }

    pub fn program(&self) -> Program {
        self.program_writing("cidrs")
    }

    pub fn program_writing(&self, output: &str) -> Program {
        let file = |flag: &str, name| [flag.into(), self.path(name)];
        Program::new(sync_bin())
            .env("NODE_NAME", "me")
            .env("KUBERNETES_SERVICE_HOST", self.address.ip().to_string())
            .env("KUBERNETES_SERVICE_PORT", self.address.port().to_string())
            .args(file("--token-file", "token"))
            .args(file("--ca-file", "ca.crt"))
            .args(file("--output", output))
    }

    pub fn once(&self) -> Ran {
        self.program().arg("--once").run()
    }

    /// Starts it at an interval, and waits for its first round to end.
    pub fn daemon(&self) -> Process {
        let process = self.program().args(["--interval", "10ms"]).spawn();
        self.settle();
        process
    }

    /// Waits until a round has begun and ended, which the beginning of the next one shows.
    #[track_caller]
    pub fn settle(&self) {
        let state = self.state();
        let earlier = state.requests.len();
        let unfinished = |state: &mut State| {
            let since = state.requests[earlier..].iter();
            since.filter(|request| request.target == OWN_NODE).count() < 2
        };
        let deadline = Duration::from_secs(120);
        let waited = self
            .shared
            .1
            .wait_timeout_while(state, deadline, unfinished);
        assert!(!waited.unwrap().1.timed_out(), "podlease-sync fell silent");
    }
}

impl State {
    fn answer(&mut self, request: Request) -> Response {
        self.requests.push(request.clone());
        if let Some(response) = (self.interception)(&request) {
            return response;
        }
        if request.authorization != format!("Bearer {}", self.token) {
            return status(401, "Unauthorized", json!(null));
        }
        if let Some((_, query)) = request.target.split_once('?') {
            return self.page(query);
        }
        let name = request.target.strip_prefix("/api/v1/nodes/").unwrap();
        match self.nodes.get(name) {
            Some(node) => Response::new(200, node),
            None => status(404, "NotFound", json!({"name": name, "kind": "nodes"})),
        }
    }

    fn page(&self, query: &str) -> Response {
        let value = |key| query.split('&').find_map(|pair| pair.strip_prefix(key));
        let limit: usize = value("limit=").unwrap().parse().unwrap();
        // The token has characters that must be escaped to survive in a query.
        let position = |token: &str| token.strip_suffix("%2B%26").unwrap().parse().unwrap();
        let start = value("continue=").map_or(0, position);
        let mut metadata = json!({"resourceVersion": "1"});
        if start + limit < self.nodes.len() {
            metadata["continue"] = format!("{}+&", start + limit).into();
        }
        let nodes = self.nodes.values().skip(start).take(limit);
        let items = nodes.map(String::as_str).collect::<Vec<_>>().join(",");
        let list = format!(r#"{{"kind":"NodeList","metadata":{metadata},"items":[{items}]}}"#);
        Response::new(200, list)
    }
}

/// Cargo and scripts/build.sh both put it beside the plugin.
pub fn sync_bin() -> PathBuf {
    podlease_bin().with_file_name("podlease-sync")
}

pub fn node(name: &str, second: u8, spec: Value) -> Value {
    let created = format!("2030-01-01T00:00:{second:02}Z");
    json!({"metadata": {"name": name, "creationTimestamp": created}, "spec": spec})
}

pub fn status(code: u16, reason: &str, details: Value) -> Response {
    let mut body = json!({"kind": "Status", "code": code, "reason": reason});
    body["message"] = format!("because of {reason}").into();
    if !details.is_null() {
        body["details"] = details;
    }
    Response::new(code, body)
}

pub fn is_list(request: &Request) -> bool {
    request.target.contains('?')
}
