//! What a lease and its claims have in common, so that either can be made again from the other.

use std::net::IpAddr;

use podlease_report::{self as report, AddressSpace, Claim, ClaimHolder, ClaimRange, Moment};
use serde::{Deserialize, Serialize};

use super::Machine;
use crate::cni::{AttachmentId, Pod, Starter};
use crate::facts::{Attachment, BootId, ClaimNote, Holder, Nonce, Record, Recorder, Sandbox, Time};
use crate::pool::{Division, Pool};
use crate::rules::{Reclaim, Request};

/// One ADD of one attachment.
#[derive(Clone, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Claimant {
    pub network: String,
    /// The lease directory.
    pub store: String,
    pub owner: AttachmentId,
    pub pod: Option<Pod>,
    pub boot: Option<BootId>,
    pub note: ClaimNote,
    pub evidence: Evidence,
}

/// What only the node reads of a claim.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    pub reclaim: Reclaim,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub starter: Option<Starter>,
    #[serde(rename = "perNode", skip_serializing_if = "Vec::is_empty")]
    pub divisions: Vec<Division>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandbox>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorder: Option<Recorder>,
}

impl Evidence {
    pub fn of_add(request: &Request, pool: &Pool, reclaim: Reclaim) -> Self {
        let has_recorder = (request.sandbox.as_ref()).is_some_and(|seen| seen.recorder.is_some());
        Self {
            reclaim,
            starter: Some(request.starter),
            divisions: pool.spec().divisions.clone(),
            sandbox: request.sandbox.clone(),
            recorder: request.recorder.filter(|_| !has_recorder),
        }
    }
}

impl Claimant {
    /// `None` for a lease that should have no claim.
    pub fn of_lease(
        lease: &Attachment,
        network: &str,
        store: &str,
        reclaim: Reclaim,
    ) -> Option<Self> {
        let nonce = lease.nonce()?;
        let of_share = || ClaimNote {
            space: AddressSpace::of_network(network),
            nonce,
            is_sticky: false,
        };
        Some(Self {
            network: network.to_owned(),
            store: store.to_owned(),
            owner: lease.id.clone(),
            pod: lease.pod.clone(),
            boot: lease.boot.clone(),
            note: lease.claim.as_deref().cloned().unwrap_or_else(of_share),
            evidence: Evidence {
                reclaim,
                starter: lease.starter,
                divisions: lease.divisions.clone(),
                sandbox: lease.sandbox.as_deref().cloned(),
                recorder: lease.recorder,
            },
        })
    }

    /// `None` for a claim that is free. Evidence that cannot be read proves nothing.
    pub fn of_claim(claim: &Claim) -> Option<Self> {
        let holder = claim.holder.as_ref()?;
        let pod = |report::Pod {
                       namespace,
                       name,
                       uid,
                   }| Pod {
            namespace,
            name,
            uid,
        };
        Some(Self {
            network: holder.network.clone(),
            store: holder.store.clone(),
            owner: AttachmentId::of_holder(holder),
            pod: holder.pod.clone().map(pod),
            boot: holder.boot_id.clone().map(BootId),
            note: ClaimNote {
                space: claim.network_name.clone(),
                nonce: Nonce::of_holder(holder),
                is_sticky: claim.sticky_for.is_some(),
            },
            evidence: serde_json::from_str(&holder.evidence).unwrap_or_default(),
        })
    }

    pub fn claim(
        &self,
        address: IpAddr,
        range: Option<ClaimRange>,
        machine: &Machine,
        now: Time,
    ) -> Claim {
        let boot_id = self.boot.as_ref().map(|BootId(id)| id.clone());
        let holder = ClaimHolder {
            node: machine.node.clone(),
            machine_id: machine.id.clone(),
            agent_boot_id: (machine.boot.clone()).filter(|_| machine.boot != boot_id),
            boot_id,
            network: self.network.clone(),
            store: self.store.clone(),
            container_id: self.owner.container.clone(),
            interface: self.owner.ifname.clone().unwrap_or_default(),
            pod: crate::history::owner(None, self.pod.as_ref()).pod,
            nonce: self.note.nonce.0.to_string(),
            outlasts_boot: self.evidence.reclaim == Reclaim::Never,
            evidence: serde_json::to_string(&self.evidence).unwrap_or_default(),
        };
        Claim {
            network_name: self.note.space.clone(),
            address,
            range,
            holder: Some(holder),
            sticky_for: self.sticky_for(),
            since: Moment(now.into()),
        }
    }

    pub fn lease(self, addresses: Vec<IpAddr>, since: Time) -> Attachment {
        let record = Record {
            boot: self.boot,
            pod: self.pod,
            starter: self.evidence.starter,
            divisions: self.evidence.divisions,
            claim: Some(self.note.into()),
            sandbox: self.evidence.sandbox,
            recorder: self.evidence.recorder,
            ..Record::new(Holder::Attachment(self.owner.clone()), Vec::new(), since)
        };
        Attachment {
            addresses,
            ..Attachment::from_record(self.owner, record)
        }
    }

    pub fn sticky_for(&self) -> Option<String> {
        let pod = self.pod.as_ref().filter(|_| self.note.is_sticky)?;
        Some(format!("{pod}/{}", self.owner.ifname.as_ref()?))
    }
}

impl AttachmentId {
    pub fn of_holder(holder: &ClaimHolder) -> Self {
        Self {
            container: holder.container_id.clone(),
            ifname: Some(holder.interface.clone()),
        }
    }
}

impl Nonce {
    /// One that cannot be read is ended by the attachment's next DEL.
    pub fn of_holder(holder: &ClaimHolder) -> Self {
        Self(holder.nonce.parse().unwrap_or_default())
    }
}

/// The cluster-wide range that offers `address`.
pub fn range_of(address: IpAddr, pool: &Pool) -> Option<ClaimRange> {
    let index = (pool.set_offering(address)).filter(|_| pool.spec().is_cluster_wide())?;
    let set = &pool.sets()[index];
    let span = set.range_of(address)?.span();
    Some(ClaimRange {
        first: span.first(),
        last: span.last(),
        size: set.size().try_into().unwrap_or(u32::MAX),
    })
}
