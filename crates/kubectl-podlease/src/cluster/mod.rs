//! The cluster as the commands see it: its objects, and a way to ask its nodes.

mod agents;
pub mod claims;
mod fleet;
mod kubectl;
pub mod names;
pub mod objects;
mod process;
mod reports;
pub mod standing;
pub mod whereabouts;

use std::num::NonZeroU8;
use std::thread;

use anyhow::{Context, Result, bail, ensure};
use podlease_text as text;

pub use agents::Request;
pub use fleet::{Fleet, Round};
pub use kubectl::{Forbidden, Kubectl};
pub use names::PodName;
use objects::Node;
pub use reports::Dates;

const NODES_PATH: &str = "/api/v1/nodes";

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Cluster {
    #[command(flatten)]
    pub kubectl: Kubectl,
    /// Where podlease is installed [default: wherever its agents are found]
    #[arg(
        long,
        global = true,
        env = "PODLEASE_NAMESPACE",
        value_name = "NAMESPACE"
    )]
    #[arg(value_parser = names::namespace)]
    agent_namespace: Option<String>,
    /// Ask the nodes themselves rather than read their reports. It needs the right to exec
    #[arg(long, global = true)]
    pub live: bool,
    /// How many nodes to ask at a time
    #[arg(long, global = true, value_name = "NODES", default_value = "16")]
    parallel: NonZeroU8,
}

/// Which nodes a command is about.
#[derive(clap::Args)]
pub struct Selection {
    /// Only this node. It can be given several times
    #[arg(long = "node", value_name = "NAME", value_delimiter = ',', value_parser = names::node)]
    pub names: Vec<String>,
    /// Only the nodes with these labels, as for `kubectl get nodes -l`
    #[arg(short = 'l', long, conflicts_with = "names")]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    selector: Option<String>,
}

impl Selection {
    /// That node, or else all.
    pub fn of(node: Option<String>) -> Self {
        Self {
            names: Vec::from_iter(node),
            selector: None,
        }
    }

    pub fn is_everything(&self) -> bool {
        self.names.is_empty() && self.selector.is_none()
    }
}

impl Cluster {
    /// The selected nodes, by name, and never none.
    pub fn nodes(&self, selection: &Selection) -> Result<Vec<Node>> {
        let mut nodes = match self.list_nodes(selection) {
            // The agents' pods tell the nodes' names, which is all that most commands need.
            Err(error) if error.is::<Forbidden>() && selection.selector.is_none() => {
                text::warn(
                    "you may not read Nodes, so their conditions and podCIDRs are not known",
                );
                match &selection.names[..] {
                    [] => self.nodes_with_agents()?.nodes,
                    names => names.iter().map(|it| Node::named(it)).collect(),
                }
            }
            nodes => nodes.context("cannot list the nodes")?,
        };
        nodes.sort_by(|a, b| a.name().cmp(b.name()));
        nodes.dedup_by(|a, b| a.name() == b.name());
        let is_missing = |name: &&String| !nodes.iter().any(|it| it.name() == *name);
        if let Some(name) = selection.names.iter().find(is_missing) {
            bail!("there is no node {name}");
        }
        match &selection.selector {
            Some(selector) => ensure!(!nodes.is_empty(), "no Linux node matches {selector}"),
            None => ensure!(!nodes.is_empty(), "the cluster has no Linux node"),
        }
        Ok(nodes)
    }

    fn list_nodes(&self, selection: &Selection) -> Result<Vec<Node>> {
        if let [name] = &selection.names[..] {
            return self.node(name).map(Vec::from_iter);
        }
        let mut nodes = Vec::new();
        let mut visit = |mut node: Node| {
            let is_wanted = match &selection.names[..] {
                [] => !node.is_windows(),
                names => names.contains(&node.metadata.name),
            };
            node.keep_only_for_commands();
            nodes.extend(is_wanted.then_some(node));
        };
        match &selection.selector {
            Some(selector) => (self
                .kubectl
                .list("nodes", &[&format!("--selector={selector}")])?)
            .into_iter()
            .for_each(&mut visit),
            None => self.kubectl.each(NODES_PATH, visit)?,
        }
        Ok(nodes)
    }

    pub fn node(&self, name: &str) -> Result<Option<Node>> {
        self.kubectl.get(&format!("node/{name}"), &[])
    }

    fn agents(&self, node: Option<&str>) -> Result<agents::Agents> {
        agents::find(&self.kubectl, self.agent_namespace.as_deref(), node)
    }

    /// Finds the agents of these nodes.
    pub fn fleet(&self, nodes: Vec<Node>) -> Result<Fleet<'_>> {
        let agents = self.agents(match &nodes[..] {
            [only] => Some(only.name()),
            _ => None,
        })?;
        Ok(Fleet::new(self, nodes, agents))
    }

    pub fn nodes_with_agents(&self) -> Result<Fleet<'_>> {
        let agents = self.agents(None)?;
        let nodes = agents.keys().map(|it| Node::named(it)).collect();
        Ok(Fleet::new(self, nodes, agents))
    }

    pub fn select(&self, selection: &Selection) -> Result<Fleet<'_>> {
        self.fleet(self.nodes(selection)?)
    }
}

/// Runs both at once, since each mostly waits for kubectl. With no thread to be had, they take turns.
pub fn side_by_side<A: Send, B>(one: impl Fn() -> A + Sync, other: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, &one);
        let other = other();
        let joined = thread.ok().and_then(|thread| thread.join().ok());
        (joined.unwrap_or_else(&one), other)
    })
}

/// As a NodeReport, as the agents' pods, as kubectl's stderr, and as a name that someone has typed.
#[cfg(any(fuzzing, test))]
pub fn fuzz(bytes: &[u8]) {
    if let Ok(object) = serde_json::from_slice(bytes) {
        let _ = reports::fresh(object, std::time::SystemTime::UNIX_EPOCH);
    }
    agents::by_node(serde_json::from_slice(bytes).unwrap_or_default());
    let text = String::from_utf8_lossy(bytes);
    let reply = kubectl::Reply {
        output: Ok(()),
        status: 1,
        stderr: kubectl::said(&text).map(str::to_owned).collect(),
    };
    let _ = agents::Answer::of(reply);
    assert!(!names::node(&text).is_ok_and(|name| name.starts_with('-')));
}
