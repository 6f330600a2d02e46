//! What a lease's record says of its claims.

use podlease_report::AddressSpace;
use serde::{Deserialize, Serialize};

/// Tells one ADD of an attachment from the others. It is the node's uptime in nanoseconds, so that a
/// tombstone can end the ADDs before it and spare those after it.
#[derive(
    Clone, Copy, Debug, Default, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct Nonce(pub u64);

impl Nonce {
    /// One that is past all of `earlier`, however coarse the clock is.
    pub fn after(earlier: impl IntoIterator<Item = Self>, uptime: Self) -> Self {
        let next = |Self(earlier)| Self(u64::saturating_add(earlier, 1));
        earlier.into_iter().map(next).fold(uptime, Self::max)
    }

    /// A DEL's tombstone, given the next nonce. An ADD that is under way may have that very nonce, since
    /// the nonces of an earlier boot can be ahead of the clock.
    pub fn for_del(self) -> Self {
        Self(self.0.saturating_add(16))
    }

    /// `tombstone` is the attachment's latest.
    pub fn is_ended_by(self, tombstone: Option<Self>) -> bool {
        Some(self) <= tombstone
    }

    /// Whether the attachment has had a DEL since an ADD took this nonce. That ADD must take no other,
    /// since its tombstone could then end the claims of the ADD that followed the DEL.
    pub fn is_passed_by(self, tombstone: Option<Self>) -> bool {
        Some(self) < tombstone
    }
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClaimNote {
    #[serde(rename = "networkName")]
    pub space: AddressSpace,
    pub nonce: Nonce,
    #[serde(rename = "sticky", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_sticky: bool,
}
