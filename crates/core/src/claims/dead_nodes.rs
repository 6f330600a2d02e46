//! The claims that the controller returns. A node that is only cut off keeps its addresses.

use std::collections::BTreeMap;

use podlease_report::{Claim, ClaimHolder};

/// How many free claims an address space keeps.
pub const MAX_FREE: usize = 1024;

/// What a Node object says.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct NodeState {
    pub boot: Option<String>,
    pub machine: Option<String>,
    pub is_ready: bool,
    /// Whether it has the taint `node.kubernetes.io/out-of-service`. It then makes no claim.
    pub is_out_of_service: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Absence {
    /// The operator says that the machine is off, so the claim goes at once.
    Declared,
    /// The claim goes once this has lasted for the grace.
    Presumed,
}

/// `node` is `None` if there is no such Node.
pub fn absence(holder: &ClaimHolder, node: Option<&NodeState>) -> Option<Absence> {
    let Some(node) = node else {
        return Some(Absence::Presumed);
    };
    let differ = |now: &Option<String>, then: &Option<String>| {
        now.is_some() && then.is_some() && now != then
    };
    let is_reinstalled = differ(&node.machine, &holder.machine_id);
    if node.is_out_of_service && !node.is_ready {
        Some(Absence::Declared)
    } else if differ(&node.boot, &holder.boot_id) && (!holder.outlasts_boot || is_reinstalled) {
        Some(Absence::Presumed)
    } else {
        None
    }
}

/// The oldest of each address space's free claims, beyond [`MAX_FREE`].
pub fn excess_of_free<'a>(claims: impl IntoIterator<Item = &'a Claim>) -> Vec<&'a Claim> {
    let mut by_space = BTreeMap::<_, Vec<_>>::new();
    for claim in claims.into_iter().filter(|claim| claim.holder.is_none()) {
        by_space.entry(&claim.network_name).or_default().push(claim);
    }
    let oldest = |mut free: Vec<&'a Claim>| {
        free.sort_by_key(|claim| claim.since);
        free.truncate(free.len().saturating_sub(MAX_FREE));
        free
    };
    by_space.into_values().flat_map(oldest).collect()
}
