//! Finds each node's agent, and runs `podlease` in it.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, anyhow, bail};
use podlease_core::history::LogLine;
use podlease_text::clip;
use serde::de::DeserializeOwned;

use super::kubectl::{self, Forbidden, Kubectl, Reply};
use super::objects::Pod;

const SELECTOR: &str = "--selector=app.kubernetes.io/part-of=podlease";
const CONTAINER: &str = "agent";
const USUAL_NAMESPACE: &str = "kube-system";

/// Far more than the leases and the history of any node.
const MAX_ANSWER: u64 = 64 << 20;

pub struct Agent {
    pub namespace: String,
    pod: String,
    /// Why nothing can be run in it.
    fault: Option<String>,
    is_terminating: bool,
}

/// By the name of the node.
pub type Agents = BTreeMap<String, Agent>;

/// `node` spares the cluster a list of all agents where only one is wanted.
pub fn find(kubectl: &Kubectl, namespace: Option<&str>, node: Option<&str>) -> Result<Agents> {
    let on_node = node.map(|node| format!("--field-selector=spec.nodeName={node}"));
    let list = |scope: &str| {
        let flags = Vec::from_iter([scope, SELECTOR].into_iter().chain(on_node.as_deref()));
        kubectl.list("pods", &flags).map(by_node)
    };
    let list_in = |namespace: &str| list(&format!("--namespace={namespace}"));
    let found = match namespace.map_or_else(|| list("--all-namespaces"), list_in) {
        Err(error) if namespace.is_none() && error.is::<Forbidden>() => {
            let mut likely = vec![USUAL_NAMESPACE.to_owned(), kubectl.namespace_or_default()];
            likely.dedup();
            let has_some = |it: &String| list_in(it).ok().filter(|it| !it.is_empty());
            likely.iter().find_map(has_some).with_context(|| {
                format!(
                    "you may not list pods in all namespaces, and can see none in {}; \
                     give --agent-namespace",
                    likely.join(" or ")
                )
            })
        }
        found => found,
    };
    found.context("cannot find podlease's agents")
}

/// While a DaemonSet is replaced, a node can have two.
pub(super) fn by_node(pods: Vec<Pod>) -> Agents {
    let mut agents = Vec::from_iter(pods.into_iter().filter_map(Agent::of));
    // The last of a node's wins.
    agents.sort_by_key(|(_, it)| (it.fault.is_none(), !it.is_terminating));
    agents.into_iter().collect()
}

impl Agent {
    fn of(pod: Pod) -> Option<(String, Self)> {
        // Anyone can label a pod, but Pod Security lets no tenant's into the node's namespaces.
        let is_on_host = pod.spec.host_network && pod.spec.host_pid;
        if !is_on_host || !pod.spec.containers.iter().any(|it| it.name == CONTAINER) {
            return None;
        }
        let is_running =
            (pod.container_statuses()).any(|it| it.name == CONTAINER && it.is_running());
        let state = pod.stuck_container().map(|(_, waiting)| &waiting.reason);
        let agent = Self {
            fault: (!is_running).then(|| state.unwrap_or(&pod.status.phase).clone()),
            is_terminating: pod.is_terminating(),
            namespace: pod.metadata.namespace,
            pod: pod.metadata.name,
        };
        Some((pod.spec.node_name?, agent))
    }

    /// What `digest` makes of the lines of its log that tell of leases. One that has ended has a log too.
    pub fn read_log<T>(
        &self,
        kubectl: &Kubectl,
        digest: impl FnOnce(&mut dyn Iterator<Item = LogLine>) -> T,
    ) -> Result<Answer<T>> {
        let (pod, namespace) = (
            format!("pod/{}", self.pod),
            format!("--namespace={}", self.namespace),
        );
        let args = [
            "logs",
            &pod,
            &namespace,
            &format!("--container={CONTAINER}"),
        ];
        let value = kubectl.read(&args, |output| {
            let lines = BufReader::new(output.take(MAX_ANSWER)).split(b'\n');
            let lines = lines.map_while(Result::ok);
            Ok(digest(
                &mut lines.filter_map(|line| serde_json::from_slice(&line).ok()),
            ))
        });
        Ok(Answer {
            value: Some(value.map_err(|error| self.unnamed(&error))?),
            status: 0,
            remarks: Vec::new(),
        })
    }

    /// Without the pod's name, nodes that fail alike can share a line.
    fn unnamed(&self, error: &anyhow::Error) -> anyhow::Error {
        anyhow!(format!("{error:#}").replace(&format!("{:?}", self.pod), "of the agent"))
    }

    pub fn ask<T: DeserializeOwned>(
        &self,
        kubectl: &Kubectl,
        request: &Request,
    ) -> Result<Answer<T>> {
        let Self { namespace, pod, .. } = self;
        if let Some(fault) = &self.fault {
            bail!("its agent {namespace}/{pod} is not running ({fault})");
        }
        let target = [
            &*format!("pod/{pod}"),
            &format!("--namespace={namespace}"),
            &format!("--container={CONTAINER}"),
        ];
        let parse = |output: &mut dyn Read| kubectl::json(&mut output.take(MAX_ANSWER));
        let reply = kubectl.exec(&target, &request.words(), request.input.as_deref(), parse);
        Answer::of(reply.map_err(|error| self.unnamed(&error))?)
    }
}

/// A command of `podlease`, which is to answer in JSON.
#[derive(Clone)]
pub struct Request {
    command: &'static str,
    flags: Vec<String>,
    operands: Vec<String>,
    pub input: Option<Vec<u8>>,
}

impl Request {
    pub fn new(command: &'static str) -> Self {
        Self {
            command,
            flags: Vec::new(),
            operands: Vec::new(),
            input: None,
        }
    }

    pub fn switch(mut self, name: &str, is_on: bool) -> Self {
        self.flags.extend(is_on.then(|| format!("--{name}")));
        self
    }

    pub fn flag(mut self, name: &str, values: impl IntoIterator<Item: ToString>) -> Self {
        let words = values
            .into_iter()
            .map(|it| format!("--{name}={}", it.to_string()));
        self.flags.extend(words);
        self
    }

    pub fn operands(mut self, operands: impl IntoIterator<Item: ToString>) -> Self {
        self.operands
            .extend(operands.into_iter().map(|it| it.to_string()));
        self
    }

    /// Values are joined to their flags and operands follow `--`, so none is taken for a flag.
    fn words(&self) -> Vec<&str> {
        let mut words = vec!["podlease", self.command, "--json"];
        words.extend(self.flags.iter().map(String::as_str));
        words.extend(self.operands.first().map(|_| "--"));
        words.extend(self.operands.iter().map(String::as_str));
        words
    }
}

pub struct Answer<T> {
    /// `None` if the command refused before it printed anything.
    pub value: Option<T>,
    pub status: u8,
    /// What it wrote to stderr.
    pub remarks: Vec<String>,
}

impl<T> Answer<T> {
    pub(super) fn of(
        Reply {
            output,
            status,
            stderr,
        }: Reply<T>,
    ) -> Result<Self> {
        let bare = |line: &String| clip(line.trim_start_matches("podlease: "), 2000).to_owned();
        let remarks = Vec::from_iter(stderr.iter().map(bare));
        let is_unknown = |line: &&String| line.starts_with("error: unexpected argument");
        if let Some(line) = remarks.iter().find(is_unknown) {
            bail!("its podlease is older than this plugin, and says: {line}");
        }
        let value = match (output, status) {
            (Ok(value), 0..=2) => Some(value),
            (Err(_), 1 | 2) if !remarks.is_empty() => None,
            (Err(error), 0..=2) => bail!("its answer cannot be read: {error:#}"),
            _ => bail!("podlease ended with status {status} {}", remarks.join(" ")),
        };
        Ok(Self {
            value,
            status,
            remarks,
        })
    }
}
