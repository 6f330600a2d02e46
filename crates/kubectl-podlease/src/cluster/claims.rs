//! The AddressClaims, which tell who has an address without a word from any node.

use std::net::IpAddr;

use anyhow::{Context, Result, ensure};
use podlease_report::{AddressSpace, CLAIMS_PATH, Claim, ClaimRange};
use podlease_text::{count, some_of, warn};
use serde::Deserialize;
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
    spec: Option<Box<RawValue>>,
}

/// The names of the claims that cannot be read. A name alone keeps its address taken.
#[must_use]
#[derive(Default)]
pub struct Unreadable(pub Vec<String>);

impl Unreadable {
    /// For an answer that any claim may bear on.
    pub fn outcome(&self) -> Outcome {
        match self.0.is_empty() {
            true => Outcome::Fine,
            false => Outcome::Incomplete,
        }
    }

    /// Whether one is named for `address`, in any address space.
    pub fn fits(&self, address: IpAddr) -> bool {
        let bare = AddressSpace::default().claim_name(address);
        let mut prefixes = self.0.iter().filter_map(|name| name.strip_suffix(&bare));
        prefixes.any(|prefix| prefix.is_empty() || prefix.ends_with('-'))
    }

    /// The addresses in `range` that they keep, each with its claim's name.
    pub fn within(&self, space: &AddressSpace, range: ClaimRange) -> Vec<(IpAddr, &str)> {
        let kept = self.0.iter().filter_map(|name| {
            let rest = name.strip_prefix(&space.prefix())?;
            let address = rest.replace('-', ":").parse().ok()?;
            (range.contains(address) && space.claim_name(address) == *name)
                .then_some((address, &**name))
        });
        kept.collect()
    }
}

impl Cluster {
    /// Shows each to `visit`, less what only its node can use, which is most of its size.
    /// Names on stderr those that cannot be read.
    pub fn each_claim(&self, mut visit: impl FnMut(StoredClaim)) -> Result<Unreadable> {
        let mut unreadable = Vec::new();
        let listed = (self.kubectl).each_if_defined(CLAIMS_PATH, |Object { metadata, spec }| {
            let claim = spec.and_then(|spec| serde_json::from_str::<Claim>(spec.get()).ok());
            let Some(mut claim) = claim.filter(|claim| claim.name() == metadata.name) else {
                return unreadable.push(metadata.name);
            };
            if let Some(holder) = &mut claim.holder {
                (holder.evidence, holder.store, holder.nonce) = Default::default();
                (holder.machine_id, holder.boot_id, holder.agent_boot_id) = Default::default();
            }
            visit(StoredClaim { metadata, claim });
        });
        listed.context("cannot list the AddressClaims")?;
        if !unreadable.is_empty() {
            let (many, names) = (
                count(unreadable.len(), "AddressClaim"),
                some_of(&unreadable, |name| name),
            );
            warn(format_args!("{many} cannot be read: {names}"));
        }
        Ok(Unreadable(unreadable))
    }

    pub fn ensure_unchanged(&self, StoredClaim { metadata, .. }: &StoredClaim) -> Result<()> {
        let name = &metadata.name;
        let now = self
            .kubectl
            .get_raw::<Object>(&format!("{CLAIMS_PATH}/{name}"));
        let now = now.with_context(|| format!("cannot read AddressClaim {name}"))?;
        ensure!(
            now.metadata.resource_version == metadata.resource_version,
            "AddressClaim {name} has changed"
        );
        Ok(())
    }

    /// Fails if the claim has changed since it was read, as when another pod has taken it.
    pub fn delete_claim(&self, StoredClaim { metadata, .. }: &StoredClaim) -> Result<()> {
        let name = &metadata.name;
        let deleted = (self.kubectl).delete_unchanged(&format!("{CLAIMS_PATH}/{name}"), metadata);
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
