//! A stand-in for the API server's Nodes, DaemonSets, Events and NodeReports, on loopback.

mod https;
mod state;

use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::Program;
pub use https::{Authority, Request, Response};
pub use state::State;

pub struct Cluster {
    pub address: SocketAddr,
    scratch: TempDir,
    shared: Arc<(Mutex<State>, Condvar)>,
}

impl Cluster {
    pub fn new() -> Self {
        Self::at(TcpListener::bind("127.0.0.1:0").unwrap(), "127.0.0.1")
    }

    pub fn at(listener: TcpListener, certified_name: &str) -> Self {
        let shared = Arc::new((Mutex::new(State::new()), Condvar::new()));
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
        self.state().put(node(name, second, spec));
    }

    pub fn delete(&self, name: &str) {
        self.state().delete(name);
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

    /// Makes `program` call this server, as a pod on the node `me` would.
    pub fn called_by(&self, program: Program) -> Program {
        let file = |flag: &str, name| [flag.into(), self.path(name)];
        program
            .env("NODE_NAME", "me")
            .env("KUBERNETES_SERVICE_HOST", self.address.ip().to_string())
            .env("KUBERNETES_SERVICE_PORT", self.address.port().to_string())
            .args(file("--token-file", "token"))
            .args(file("--ca-file", "ca.crt"))
    }

    /// Writes a kubeconfig for this server.
    pub fn kubeconfig(&self) -> PathBuf {
        let (address, ca) = (self.address, self.path("ca.crt").display().to_string());
        let text = format!(
            "current-context: c\n\
             contexts: [{{name: c, context: {{cluster: c, user: u}}}}]\n\
             clusters: [{{name: c, cluster: {{server: 'https://{address}', certificate-authority: {ca}}}}}]\n\
             users: [{{name: u, user: {{token: first}}}}]\n"
        );
        self.write("kubeconfig", text);
        self.path("kubeconfig")
    }

    /// Waits for a request after which `holds`.
    #[track_caller]
    pub fn await_state(&self, what: &str, holds: impl Fn(&State) -> bool) {
        let deadline = Duration::from_secs(180);
        let waited = self
            .shared
            .1
            .wait_timeout_while(self.state(), deadline, |it| !holds(it));
        assert!(!waited.unwrap().1.timed_out(), "waited in vain for {what}");
    }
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

/// Whether it is for a page of all the Nodes.
pub fn is_list(request: &Request) -> bool {
    request.query("limit").is_some() && request.query("fieldSelector").is_none()
}
