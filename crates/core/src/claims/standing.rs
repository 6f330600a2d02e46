//! What a claim is to the node that looks at it.

use podlease_report::{Claim, ClaimHolder, Moment};
use serde::{Deserialize, Serialize};

use super::{Claimant, NodeState};
use crate::cni::AttachmentId;
use crate::facts::{Nonce, Time};

/// Where an agent runs. Two machines may have had one node's name.
#[derive(Clone, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machine {
    pub node: String,
    pub id: Option<String>,
    pub boot: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// This node cannot speak for it.
    Foreign,
    Current,
    /// It is this node's to return.
    Ended,
}

/// What to do about a claim that has the name of the one that is wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contest {
    /// It is the one that is wanted, from a request whose answer was lost.
    Won,
    /// Replace it, on condition that it is still as it was read.
    Replace,
    /// A later ADD of the same attachment has it.
    Overtaken,
    Lost,
}

impl Machine {
    /// `tombstone` is the latest of the holder's attachment.
    pub fn standing(&self, holder: &ClaimHolder, tombstone: Option<Nonce>) -> Standing {
        let is_this_machine = self.id.is_some() && holder.machine_id == self.id;
        if holder.node != self.node || !is_this_machine && !self.is_in_this_boot(holder) {
            Standing::Foreign
        } else if Nonce::of_holder(holder).is_ended_by(tombstone)
            || self.has_booted_since(holder) && !holder.outlasts_boot
        {
            Standing::Ended
        } else {
            Standing::Current
        }
    }

    /// `tombstone` is the latest of the attachment that has `found`.
    pub fn contest(&self, found: &Claim, wanted: &Claimant, tombstone: Option<Nonce>) -> Contest {
        let Some(holder) = &found.holder else {
            return Contest::Replace;
        };
        let is_same =
            holder.network == wanted.network && AttachmentId::of_holder(holder) == wanted.owner;
        let is_of_same_boot = holder.boot_id.as_ref() == wanted.boot.as_ref().map(|boot| &boot.0);
        let order = Nonce::of_holder(holder).cmp(&wanted.note.nonce);
        match self.standing(holder, tombstone) {
            Standing::Ended => Contest::Replace,
            Standing::Foreign => Contest::Lost,
            Standing::Current if !is_same => Contest::Lost,
            Standing::Current if !is_of_same_boot || order.is_lt() => Contest::Replace,
            Standing::Current if order.is_eq() => Contest::Won,
            Standing::Current => Contest::Overtaken,
        }
    }

    pub fn has_booted_since(&self, holder: &ClaimHolder) -> bool {
        self.boot.is_some() && holder.boot_id.is_some() && !self.is_in_this_boot(holder)
    }

    /// Whether a lease that lacks its claim is of this boot. Until the runtime's next call, its store
    /// does not know of a reboot. Where the agent sees another boot id than the plugin, the Node's tells.
    pub fn may_repair(&self, lease: &Claimant, is_live: bool, node: &NodeState) -> bool {
        let boot = lease.boot.as_ref().map(|boot| &boot.0);
        boot == self.boot.as_ref() || boot == node.boot.as_ref() && is_live
    }

    fn is_in_this_boot(&self, holder: &ClaimHolder) -> bool {
        self.boot.is_some() && [&holder.boot_id, &holder.agent_boot_id].contains(&&self.boot)
    }
}

/// What takes the place of a claim that is returned. With `None` it is deleted.
pub fn returned(claim: &Claim, now: Time) -> Option<Claim> {
    (claim.sticky_for.is_some() && claim.holder.is_some()).then(|| Claim {
        holder: None,
        since: Moment(now.into()),
        ..claim.clone()
    })
}
