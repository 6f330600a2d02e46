//! Decides which podCIDRs this node may lease from.

use std::future;
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;
use podlease_audit::node::Node;

use super::conflict::{Claim, Conflict};
use super::file::{self, Publication};
use super::standing::{Standing, is_older, is_same_claim};
use crate::kubernetes::Api;

pub struct Publisher<'a> {
    api: &'a Api,
    node_name: String,
    path: PathBuf,
    /// As it was when the file was last decided.
    node: Option<Node>,
    /// The node that was in the way last time. While it still is, one get takes a list's place.
    blocker: Option<Node>,
    /// What this process has published. Pods still have those addresses if the file is deleted.
    published: Vec<IpNet>,
    /// Whether nothing has been decided since the node booted, which removed the file.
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
    pub async fn sync(&mut self) -> anyhow::Result<Publication> {
        let node = self.api.node(&self.node_name).await?;
        let mut blocker = None;
        let publication = match &node {
            Some(node) => self.judge(node, &mut blocker).await?,
            None => Publication::Withhold(format!(
                "node {} is not registered in the cluster",
                self.node_name
            )),
        };
        (self.node, self.blocker) = (node, blocker);
        self.is_first_of_boot = false;
        self.write(&publication)?;
        Ok(publication)
    }

    fn write(&mut self, publication: &Publication) -> anyhow::Result<()> {
        let written = file::write(&self.path, publication);
        match publication {
            Publication::Publish(cidrs) if written.is_ok() => self.published.clone_from(cidrs),
            Publication::Publish(_) => {}
            Publication::Withhold(_) => self.published.clear(),
        }
        written
    }

    /// Returns when `publication` may no longer hold, or the file no longer says it. The file
    /// is checked at each `interval`, and a failed watch is first tried again after `first_pause`.
    pub async fn await_change(
        &self,
        publication: &Publication,
        interval: Duration,
        first_pause: Duration,
    ) {
        let blocker_changes = async {
            match &self.blocker {
                Some(known) => {
                    let is_same = |rival: &Node| {
                        is_same_claim(rival, known) && Standing::of(rival) == Standing::of(known)
                    };
                    let is_news = |rival: Option<&Node>| !rival.is_some_and(is_same);
                    self.api
                        .await_node(known.name(), first_pause, is_news)
                        .await;
                }
                None => future::pending().await,
            }
        };
        let file_changes = async {
            loop {
                tokio::time::sleep(interval).await;
                if !file::says(&self.path, publication) {
                    break;
                }
            }
        };
        let is_news = |node: Option<&Node>| match (node, &self.node) {
            (Some(node), Some(known)) => !is_same_claim(node, known),
            (node, known) => node.is_some() != known.is_some(),
        };
        tokio::select! {
            () = self.api.await_node(&self.node_name, first_pause, is_news) => {}
            () = blocker_changes => {}
            () = file_changes => {}
        }
    }

    /// Sets `blocker` to the node that is in the way, if one is.
    async fn judge(
        &mut self,
        node: &Node,
        blocker: &mut Option<Node>,
    ) -> anyhow::Result<Publication> {
        let name = node.name();
        let given: Vec<IpNet> = match node.pod_cidrs().collect() {
            Ok(given) => given,
            Err(text) => {
                let reason = format!("the podCIDR of node {name}, {text:?}, is not a CIDR");
                return Ok(Publication::Withhold(reason));
            }
        };
        if given.is_empty() {
            return Ok(Publication::Withhold(format!(
                "node {name} has no podCIDR; \
                 kube-controller-manager assigns one when run with --allocate-node-cidrs"
            )));
        }

        let mut held = file::held(&self.path);
        held.extend(&self.published);
        if given.iter().all(|cidr| held.contains(cidr)) {
            return Ok(Publication::Publish(given));
        }
        let unchecked =
            format!("podlease-sync has yet to check that no other node has the podCIDR of {name}");
        if held.iter().any(|cidr| !given.contains(cidr)) {
            // Before the list, which may be slow or fail: another node may have the old CIDR.
            self.write(&Publication::Withhold(unchecked.clone()))?;
        }
        let conflict = self.find_conflict(node).await;
        if let Err(error) = &conflict
            && file::held(&self.path).is_empty()
        {
            // Whatever reason the file gives is no longer the one for which pods wait.
            let reason = format!("{unchecked}: {error:#}");
            self.write(&Publication::Withhold(reason))?;
        }
        let Some(conflict) = conflict? else {
            return Ok(Publication::Publish(given));
        };

        // A conflict in one family withholds both. With half of its CIDRs a dual-stack node would
        // start single-stack pods, and nothing would say why.
        let reason = conflict.to_string();
        *blocker = Some(conflict.holder);
        Ok(Publication::Withhold(reason))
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
            if known.is_none_or(|known| is_older(&other, known))
                && let Some(conflict) = claim.conflict_with(other)
            {
                oldest = Some(conflict);
            }
        };
        self.api.each_node(visit).await?;
        Ok(oldest)
    }
}
