//! The AddressClaims, which tell who has an address without a word from any node.

use anyhow::{Context, Result, ensure};
use podlease_report::{CLAIMS_PATH, Claim};
use podlease_text::{count, warn};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::Cluster;
use super::kubectl::Forbidden;
use super::objects::Metadata;
use crate::Outcome;

pub struct StoredClaim {
    pub metadata: Metadata,
    pub claim: Claim,
}

/// One claim that cannot be read must not hide the others.
#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
    spec: Box<RawValue>,
}

impl Cluster {
    /// Shows each to `visit`, less what only its node can use, which is most of its size.
    pub fn each_claim(&self, mut visit: impl FnMut(StoredClaim)) -> Result<()> {
        let mut unreadable = 0;
        let listed = (self.kubectl).each_if_defined(CLAIMS_PATH, |Object { metadata, spec }| {
            let Ok(mut claim) = serde_json::from_str::<Claim>(spec.get()) else {
                return unreadable += 1;
            };
            if let Some(holder) = &mut claim.holder {
                (holder.evidence, holder.store, holder.nonce) = Default::default();
                (holder.machine_id, holder.boot_id, holder.agent_boot_id) = Default::default();
            }
            visit(StoredClaim { metadata, claim });
        });
        listed.context("cannot list the AddressClaims")?;
        ensure!(
            unreadable == 0,
            "{} cannot be read",
            count(unreadable, "AddressClaim")
        );
        Ok(())
    }

    /// Fails if the claim has changed since it was read, as when another pod has taken it.
    pub fn delete_claim(&self, StoredClaim { metadata, claim }: &StoredClaim) -> Result<()> {
        let name = claim.name();
        let preconditions =
            json!({"uid": metadata.uid, "resourceVersion": metadata.resource_version});
        let options =
            json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": preconditions});
        let deleted = (self.kubectl).delete_raw(&format!("{CLAIMS_PATH}/{name}"), &options);
        deleted.with_context(|| format!("cannot delete AddressClaim {name}"))
    }
}

/// For a command that goes on without them. A role from before there were claims must not fail it.
pub fn warn_of_unknown(error: &anyhow::Error) -> Outcome {
    warn(format_args!(
        "who has the addresses of cluster-wide pools is unknown: {error:#}"
    ));
    match error.is::<Forbidden>() {
        true => Outcome::Fine,
        false => Outcome::Incomplete,
    }
}
