//! What the stand-in holds, and how it answers.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::https::{Request, Response};
use super::status;

/// May answer a request in the API's place.
pub type Interception = Box<dyn FnMut(&Request) -> Option<Response> + Send>;

pub struct State {
    pub token: String,
    /// Each Node as JSON, by name.
    pub nodes: BTreeMap<String, String>,
    /// Those of the namespace `system`, by name.
    pub daemon_sets: BTreeMap<String, Value>,
    pub events: Vec<Value>,
    /// By name. `None` while their CRD is not installed.
    pub reports: Option<BTreeMap<String, Value>>,
    pub requests: Vec<Request>,
    /// The open watches, each with its Node's name.
    pub watches: Vec<(String, Sender<String>)>,
    pub(super) interception: Interception,
    /// Each change of a Node, as its name and a watch's line. A version is a length of this.
    changes: Vec<(String, String)>,
}

impl State {
    pub(super) fn new() -> Self {
        Self {
            token: "first".into(),
            nodes: BTreeMap::new(),
            daemon_sets: BTreeMap::new(),
            events: Vec::new(),
            reports: Some(BTreeMap::new()),
            requests: Vec::new(),
            watches: Vec::new(),
            interception: Box::new(|_| None),
            changes: Vec::new(),
        }
    }

    #[track_caller]
    pub fn node(&self, name: &str) -> Value {
        serde_json::from_str(&self.nodes[name]).unwrap()
    }

    /// Whether a watch of this Node has been asked for from the newest version of all.
    pub fn is_watched_from_now(&self, name: &str) -> bool {
        let (selector, version) = (
            format!("metadata.name%3D{name}"),
            self.changes.len().to_string(),
        );
        self.requests.iter().any(|request| {
            request.query("watch").is_some()
                && request.query("fieldSelector") == Some(&selector)
                && request.query("resourceVersion") == Some(&version)
        })
    }

    pub fn put(&mut self, node: Value) {
        self.change("MODIFIED", node);
    }

    pub fn delete(&mut self, name: &str) {
        self.change("DELETED", self.node(name));
        self.nodes.remove(name);
    }

    fn change(&mut self, kind: &str, mut node: Value) {
        let name = node["metadata"]["name"].as_str().unwrap().to_owned();
        node["metadata"]["resourceVersion"] = (self.changes.len() + 1).to_string().into();
        let line = json!({"type": kind, "object": node}).to_string();
        self.watches
            .retain(|(watched, watch)| *watched != name || watch.send(line.clone()).is_ok());
        self.nodes.insert(name.clone(), node.to_string());
        self.changes.push((name, line));
    }

    pub(super) fn answer(&mut self, request: Request) -> Response {
        self.requests.push(request.clone());
        if let Some(response) = (self.interception)(&request) {
            return response;
        }
        if request.authorization != format!("Bearer {}", self.token) {
            return status(401, "Unauthorized", json!(null));
        }
        let selected = request.query("fieldSelector");
        let selected = selected.map(|it| it.strip_prefix("metadata.name%3D").unwrap());
        let path = Vec::from_iter(request.path().split('/').skip(3));
        match (request.method.as_str(), &path[..], selected) {
            ("GET", ["nodes"], Some(name)) if request.query("watch").is_some() => {
                self.watch(name, &request)
            }
            ("GET", ["nodes"], Some(name)) => self.list(self.nodes.get(name), None),
            ("GET", ["nodes"], None) => self.page(&request),
            (_, ["nodes", name, ..], _) if !self.nodes.contains_key(*name) => {
                status(404, "NotFound", json!({"name": name, "kind": "nodes"}))
            }
            ("GET", ["nodes", name], _) => Response::new(200, &self.nodes[*name]),
            ("PATCH", ["nodes", name], _) => self.patch_taints(name, &request),
            ("PATCH", ["nodes", name, "status"], _) => self.patch_conditions(name, &request),
            ("GET", ["v1", "namespaces", "system", "daemonsets", name], _) => {
                match self.daemon_sets.get(*name) {
                    Some(set) => Response::new(200, set),
                    None => status(404, "NotFound", json!({"name": name})),
                }
            }
            ("POST", ["namespaces", "default", "events"], _) => self.create_event(&request),
            (_, ["v1", "nodereports", name], _) => self.change_report(name, &request),
            _ => status(405, "MethodNotAllowed", json!(null)),
        }
    }

    fn page(&self, request: &Request) -> Response {
        let limit: usize = request.query("limit").unwrap().parse().unwrap();
        // The token has characters that must be escaped to survive in a query.
        let position = |token: &str| token.strip_suffix("%2B%26").unwrap().parse().unwrap();
        let start = request.query("continue").map_or(0, position);
        let next = (start + limit < self.nodes.len()).then(|| format!("{}+&", start + limit));
        self.list(self.nodes.values().skip(start).take(limit), next)
    }

    fn list<'a>(
        &self,
        nodes: impl IntoIterator<Item = &'a String>,
        next: Option<String>,
    ) -> Response {
        let metadata = json!({"resourceVersion": self.changes.len().to_string(), "continue": next});
        let items = Vec::from_iter(nodes.into_iter().map(String::as_str)).join(",");
        let list = format!(r#"{{"kind":"NodeList","metadata":{metadata},"items":[{items}]}}"#);
        Response::new(200, list)
    }

    fn watch(&mut self, name: &str, request: &Request) -> Response {
        let (watch, lines) = mpsc::channel();
        let seen = request.query("resourceVersion").unwrap().parse().unwrap();
        for (_, line) in self.changes.iter().skip(seen).filter(|it| it.0 == name) {
            watch.send(line.clone()).unwrap();
        }
        self.watches.push((name.to_owned(), watch));
        Response {
            stream: Some(Arc::new(Mutex::new(lines))),
            ..Response::new(200, "")
        }
    }

    fn patch_taints(&mut self, name: &str, request: &Request) -> Response {
        let (mut node, patch) = (self.node(name), body(request));
        let version = &patch["metadata"]["resourceVersion"];
        if !version.is_null() && *version != node["metadata"]["resourceVersion"] {
            return status(409, "Conflict", json!(null));
        }
        node["spec"]["taints"] = patch["spec"]["taints"].clone();
        self.put(node);
        Response::new(200, &self.nodes[name])
    }

    /// Only a strategic merge keeps the conditions that it does not name.
    fn patch_conditions(&mut self, name: &str, request: &Request) -> Response {
        let mut node = self.node(name);
        let mut conditions = node["status"]["conditions"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        conditions.retain(|_| request.content_type == "application/strategic-merge-patch+json");
        for patched in body(request)["status"]["conditions"].as_array().unwrap() {
            conditions.retain(|it| it["type"] != patched["type"]);
            conditions.extend((patched["$patch"] != "delete").then(|| patched.clone()));
        }
        node["status"]["conditions"] = conditions.into();
        self.put(node);
        Response::new(200, &self.nodes[name])
    }

    fn change_report(&mut self, name: &str, request: &Request) -> Response {
        let Some(reports) = &mut self.reports else {
            return Response::new(404, "404 page not found");
        };
        // Only a server-side apply creates what it patches.
        match (request.method.as_str(), request.content_type.as_str()) {
            ("PATCH", "application/apply-patch+yaml") => {
                reports.insert(name.to_owned(), body(request));
                Response::new(200, &request.body)
            }
            ("DELETE", _) if reports.remove(name).is_some() => Response::new(200, "{}"),
            _ => status(404, "NotFound", json!({"name": name})),
        }
    }

    fn create_event(&mut self, request: &Request) -> Response {
        let event = body(request);
        if self
            .events
            .iter()
            .any(|it| it["metadata"] == event["metadata"])
        {
            return status(409, "AlreadyExists", json!(null));
        }
        self.events.push(event);
        Response::new(201, &request.body)
    }
}

fn body(request: &Request) -> Value {
    serde_json::from_str(&request.body).unwrap()
}
