//! Decides which podCIDRs this node may lease from.

use std::path::PathBuf;

use ipnet::IpNet;

use super::api::Api;
use super::file::{self, Verdict};
use super::node::{Conflict, Node};

pub struct Publisher {
    api: Api,
    node_name: String,
    path: PathBuf,
    /// The node that was in the way last time. While it still is, one get takes a list's place.
    blocker: Option<String>,
}

impl Publisher {
    pub fn new(api: Api, node_name: String, path: PathBuf) -> Self {
        Self {
            api,
            node_name,
            path,
            blocker: None,
        }
    }

    /// Brings the file up to date. An error costs it no CIDR, unless one is known to be this
    /// node's no longer.
    pub fn sync(&mut self) -> anyhow::Result<Verdict> {
        let verdict = match self.api.node(&self.node_name)? {
            Some(node) => self.judge(&node)?,
            None => Verdict::Withhold(format!(
                "node {} is not registered in the cluster",
                self.node_name
            )),
        };
        file::write(&self.path, &verdict)?;
        Ok(verdict)
    }

    fn judge(&mut self, node: &Node) -> anyhow::Result<Verdict> {
        let name = node.name();
        let given: Vec<IpNet> = match node.pod_cidrs().collect() {
            Ok(given) => given,
            Err(text) => {
                let reason = format!("the podCIDR of node {name}, {text:?}, is not a CIDR");
                return Ok(Verdict::Withhold(reason));
            }
        };
        if given.is_empty() {
            return Ok(Verdict::Withhold(format!(
                "node {name} has no podCIDR; \
                 kube-controller-manager assigns one when run with --allocate-node-cidrs"
            )));
        }

        let held = file::held(&self.path);
        if given.iter().all(|cidr| held.contains(cidr)) {
            return Ok(Verdict::Publish(given));
        }
        let unchecked =
            format!("podlease-sync has yet to check that no other node has the podCIDR of {name}");
        if held.iter().any(|cidr| !given.contains(cidr)) {
            // Before the list, which may be slow or fail: another node may have the old CIDR.
            file::write(&self.path, &Verdict::Withhold(unchecked.clone()))?;
        }
        let conflict = self.find_conflict(node);
        if let Err(error) = &conflict
            && file::held(&self.path).is_empty()
        {
            // Whatever reason the file gives is no longer the one for which pods wait.
            let reason = format!("{unchecked}: {error:#}");
            file::write(&self.path, &Verdict::Withhold(reason))?;
        }
        let conflict = conflict?;

        // A conflict in one family withholds both. With half of its CIDRs a dual-stack node would
        // start single-stack pods, and nothing would say why.
        self.blocker = conflict.as_ref().map(|it| it.holder.name().to_owned());
        Ok(match conflict {
            None => Verdict::Publish(given),
            Some(conflict) => Verdict::Withhold(format!(
                "podCIDR {} of node {name} overlaps {} of the older node {}; \
                 delete that Node if it is gone, or register {name} again",
                conflict.ours,
                conflict.theirs,
                conflict.holder.name(),
            )),
        })
    }

    fn find_conflict(&mut self, node: &Node) -> anyhow::Result<Option<Conflict>> {
        if let Some(name) = &self.blocker
            && let Some(blocker) = self.api.node(name)?
            && let Some(conflict) = node.yields_to(blocker)
        {
            return Ok(Some(conflict));
        }
        let mut conflict = None;
        self.api.each_node(|other| {
            if conflict.is_none() {
                conflict = node.yields_to(other);
            }
        })?;
        Ok(conflict)
    }
}
