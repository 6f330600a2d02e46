//! Decides which podCIDRs this node may lease from.

use std::future;
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;

use super::conflict::{Claim, Conflict};
use super::file::{self, Verdict};
use super::node::Node;
use crate::kubernetes::{Api, Watcher};

pub struct Publisher<'a> {
    api: &'a Api,
    node_name: String,
    path: PathBuf,
    /// As it was at the last verdict.
    node: Option<Node>,
    /// The node that was in the way last time. While it still is, one get takes a list's place.
    blocker: Option<Node>,
    /// What this process has published. Pods still have those addresses if the file is deleted.
    published: Vec<IpNet>,
    /// Whether there has been no verdict since the node booted, which removed the file.
    is_first_of_boot: bool,
}

impl<'a> Publisher<'a> {
    pub fn new(api: &'a Api, node_name: String, path: PathBuf) -> Self {
        Self {
            api,
            node_name,
            is_first_of_boot: !path.exists(),
            path,
            published: Vec::new(),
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
        self.is_first_of_boot = false;
        self.write(&verdict)?;
        Ok(verdict)
    }

    fn write(&mut self, verdict: &Verdict) -> anyhow::Result<()> {
        let written = file::write(&self.path, verdict);
        match verdict {
            Verdict::Publish(cidrs) if written.is_ok() => self.published.clone_from(cidrs),
            Verdict::Publish(_) => {}
            Verdict::Withhold(_) => self.published.clear(),
        }
        written
    }

    /// Returns when `verdict` may no longer hold, or the file no longer says it.
    pub async fn await_change(&self, verdict: &Verdict, watcher: &Watcher<'_>, interval: Duration) {
        let blocker_changes = async {
            match &self.blocker {
                Some(known) => {
                    let is_same = |rival: &Node| rival == known && rival.report == known.report;
                    let is_news = |rival: Option<&Node>| !rival.is_some_and(is_same);
                    watcher.until(known.name(), is_news).await;
                }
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
    async fn judge(&mut self, node: &Node, blocker: &mut Option<Node>) -> anyhow::Result<Verdict> {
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

        let mut held = file::held(&self.path);
        held.extend(&self.published);
        if given.iter().all(|cidr| held.contains(cidr)) {
            return Ok(Verdict::Publish(given));
        }
        let unchecked =
            format!("podlease-sync has yet to check that no other node has the podCIDR of {name}");
        if held.iter().any(|cidr| !given.contains(cidr)) {
            // Before the list, which may be slow or fail: another node may have the old CIDR.
            self.write(&Verdict::Withhold(unchecked.clone()))?;
        }
        let conflict = self.find_conflict(node).await;
        if let Err(error) = &conflict
            && file::held(&self.path).is_empty()
        {
            // Whatever reason the file gives is no longer the one for which pods wait.
            let reason = format!("{unchecked}: {error:#}");
            self.write(&Verdict::Withhold(reason))?;
        }
        let Some(conflict) = conflict? else {
            return Ok(Verdict::Publish(given));
        };

        // A conflict in one family withholds both. With half of its CIDRs a dual-stack node would
        // start single-stack pods, and nothing would say why.
        let reason = conflict.to_string();
        *blocker = Some(conflict.holder);
        Ok(Verdict::Withhold(reason))
    }

    async fn find_conflict(&self, node: &Node) -> anyhow::Result<Option<Conflict>> {
        let claim = Claim {
            node,
            is_first_of_boot: self.is_first_of_boot,
        };
        if let Some(known) = &self.blocker
            && let Some(blocker) = self.api.node(known.name()).await?
            && let Some(conflict) = claim.conflict_with(blocker)
        {
            return Ok(Some(conflict));
        }
        // Where several nodes wait, all name the oldest, which needs the word of each.
        let mut oldest: Option<Conflict> = None;
        let visit = |other: Node| {
            let known = oldest.as_ref().map(|conflict| &conflict.holder);
            if known.is_none_or(|known| other.is_older_than(known))
                && let Some(conflict) = claim.conflict_with(other)
            {
                oldest = Some(conflict);
            }
        };
        self.api.each_node(visit).await?;
        Ok(oldest)
    }
}
