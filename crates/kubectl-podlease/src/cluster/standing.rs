//! Whether the node that has a claim is still there, and what frees the claim if it is not.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use podlease_audit::node::OUT_OF_SERVICE;
use serde::Serialize;

use super::objects::Node;
use super::{Cluster, NODES_PATH, names};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    NotReady,
    Gone,
    OutOfService,
    Ready,
}

impl Standing {
    /// `None` if there is no such Node.
    pub fn of(node: Option<&Node>) -> Self {
        match node {
            None => Self::Gone,
            Some(node) if node.unreadiness().is_none() => Self::Ready,
            Some(node) if node.is_out_of_service() => Self::OutOfService,
            Some(_) => Self::NotReady,
        }
    }

    /// What follows the node's name in a sentence.
    pub fn remark(self) -> &'static str {
        match self {
            Self::NotReady => ", which is not Ready",
            Self::Gone => ", which is gone",
            Self::OutOfService => ", which is out of service",
            Self::Ready => "",
        }
    }

    /// How the claims of a node that may be dead come back.
    pub fn cure(self, node: &str) -> String {
        match self {
            Self::NotReady | Self::Ready => format!(
                "bring {node} back or, only once that machine is really off, run \
                 `kubectl taint node {node} {OUT_OF_SERVICE}=nodeshutdown:NoExecute`"
            ),
            Self::Gone => format!(
                "the claims controller returns the addresses of {node} after clusterPools.nodeGrace, \
                 if it runs and that is not never"
            ),
            Self::OutOfService => format!(
                "the claims controller should have returned the addresses of {node}, so see that it runs"
            ),
        }
    }
}

impl Cluster {
    pub fn standings(&self, nodes: BTreeSet<&str>) -> Result<BTreeMap<String, Standing>> {
        let gone = nodes.iter().map(|&node| (node.to_owned(), Standing::Gone));
        let mut standings = BTreeMap::from_iter(gone);
        let mut visit = |node: Node| {
            if let Some(standing) = standings.get_mut(node.name()) {
                *standing = Standing::of(Some(&node));
            }
        };
        match Vec::from_iter(nodes.iter().filter_map(|node| names::node(node).ok()))[..] {
            [] => Ok(()),
            [ref only] => (self.node(only)).map(|node| node.into_iter().for_each(&mut visit)),
            _ => self.kubectl.each(NODES_PATH, visit),
        }
        .context("cannot read the holders' Nodes")?;
        Ok(standings)
    }
}
