//! Decides which podCIDRs this node may lease from.

use std::future;
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;

use super::file::{self, Verdict};
use super::node::{Conflict, Node};
use crate::config::pod_cidrs::RIVAL;
use crate::kubernetes::{Api, Watcher};

pub struct Publisher<'a> {
    api: &'a Api,
    node_name: String,
    path: PathBuf,
    /// As it was at the last verdict.
    node: Option<Node>,
    /// The node that was in the way last time. While it still is, one get takes a list's place.
    blocker: Option<Node>,
}

impl<'a> Publisher<'a> {
    pub fn new(api: &'a Api, node_name: String, path: PathBuf) -> Self {
        Self {
            api,
            node_name,
            path,
            node: None,
            blocker: None,
        }
    }

    /// Brings the file up to date. An error costs it no CIDR, unless one is known to be this
    /// node's no longer.
    pub async fn sync(&mut self) -> anyhow::Result<Verdict> {
        let node = self.api.node(&self.node_name).await?;
        let mut blocker = None;
        let verdict = match &node {
            Some(node) => self.judge(node, &mut blocker).await?,
            None => Verdict::Withhold(format!(
                "node {} is not registered in the cluster",
                self.node_name
            )),
        };
        (self.node, self.blocker) = (node, blocker);
        file::write(&self.path, &verdict)?;
        Ok(verdict)
    }

    /// Returns when `verdict` may no longer hold, or the file no longer says it.
    pub async fn await_change(&self, verdict: &Verdict, watcher: &Watcher<'_>, interval: Duration) {
        let blocker_changes = async {
            match &self.blocker {
                Some(known) => watcher.until(known.name(), |it| it != Some(known)).await,
                None => future::pending().await,
            }
        };
        let file_changes = async {
            loop {
                tokio::time::sleep(interval).await;
                if !file::says(&self.path, verdict) {
                    break;
                }
            }
        };
        tokio::select! {
            () = watcher.until(&self.node_name, |it| it != self.node.as_ref()) => {}
            () = blocker_changes => {}
            () = file_changes => {}
        }
    }

    /// Sets `blocker` to the node that is in the way, if one is.
    async fn judge(&self, node: &Node, blocker: &mut Option<Node>) -> anyhow::Result<Verdict> {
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
        let conflict = self.find_conflict(node).await;
        if let Err(error) = &conflict
            && file::held(&self.path).is_empty()
        {
            // Whatever reason the file gives is no longer the one for which pods wait.
            let reason = format!("{unchecked}: {error:#}");
            file::write(&self.path, &Verdict::Withhold(reason))?;
        }
        let Some(Conflict {
            holder,
            theirs,
            ours,
        }) = conflict?
        else {
            return Ok(Verdict::Publish(given));
        };

        // A conflict in one family withholds both. With half of its CIDRs a dual-stack node would
        // start single-stack pods, and nothing would say why.
        let rival = blocker.insert(holder).name();
        Ok(Verdict::Withhold(format!(
            "podCIDR {ours} of node {name} overlaps {theirs} {RIVAL} {rival}; \
             delete that Node if it is gone, or register {name} again"
        )))
    }

    async fn find_conflict(&self, node: &Node) -> anyhow::Result<Option<Conflict>> {
        if let Some(known) = &self.blocker
            && let Some(blocker) = self.api.node(known.name()).await?
            && let Some(conflict) = node.yields_to(blocker)
        {
            return Ok(Some(conflict));
        }
        let mut conflict = None;
        let visit = |other| {
            if conflict.is_none() {
                conflict = node.yields_to(other);
            }
        };
        self.api.each_node(visit).await?;
        Ok(conflict)
    }
}
