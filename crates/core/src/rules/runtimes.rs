//! Which of the node's runtimes may be the kubelet's, whose list alone lets the agent free a lease.

/// The uid of the agent's own pod, if it runs in one. The kubelet's runtime is sure to list that.
#[derive(Clone)]
pub struct OwnPod(pub Option<String>);

impl OwnPod {
    /// Whether a runtime that lists the pods with these `uids` may be the kubelet's.
    pub fn may_be_of_kubelet<'a>(&self, mut uids: impl Iterator<Item = &'a str>) -> bool {
        self.0.as_ref().is_none_or(|own| uids.any(|uid| uid == own))
    }

    /// Whether so many such `lists` will do, although some runtime has not given one. Without a pod
    /// to tell them apart, the silent one may be the kubelet's.
    pub fn is_satisfied_by(&self, lists: usize) -> bool {
        self.0.is_some() && lists > 0
    }
}
